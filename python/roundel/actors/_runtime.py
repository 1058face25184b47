"""Runtimes, their handlers, and launching."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_bool, c_char_p, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from roundel import _core
from roundel._about import include_dir, library_path
from roundel._arrays import HOST, Array
from roundel._devices import KINDS, Device, device_at, synchronize_stream
from roundel._errors import InvalidArgumentError, NotFoundError, UnsupportedError
from roundel._foreign import for_stream, is_on_gpu
from roundel._library import (
    ask,
    call,
    encode,
    fetch,
    interruptibly,
    nanoseconds,
    optional_time,
    size_t,
)
from roundel.actors import _structures as c
from roundel.actors._actor import Actor, Topic

if TYPE_CHECKING:
    from typing_extensions import Unpack

SHUTDOWN_SECONDS = 10.0

# What was lent to a runtime whose shutdown has not succeeded. Its handlers may still be running.
_in_use: dict[object, object] = {}


def _backend_number(backend: str) -> int:
    if (name := backend.strip().lower()) not in c.BACKENDS:
        raise ValueError(f"{backend!r} is not a back end: there are {', '.join(c.BACKENDS)}")
    return c.BACKENDS.index(name)


def backend_available(backend: str) -> bool:
    return bool(ask(c_bool, "rdl_backend_available", _backend_number(backend)))


@dataclass(frozen=True)
class Handler:
    """Code for any number of actors. It lasts as long as its runtime."""

    name: str
    _handle: c_void_p


@dataclass(frozen=True)
class Metrics:
    live: int  # actors that are neither terminated nor failed
    active: int
    resident: int
    launched: int
    processed: int
    leases: int  # kernel launches


class LaunchOptions(TypedDict, total=False):
    """Those of rdl_actor_options, with the same defaults."""

    state: object  # an array with the first state, which also gives its size
    state_bytes: int  # or the size of a state that starts as zeros
    on_demand: bool
    blocks: int
    threads: int
    queue_capacity: int
    message_bytes: int
    max_sends: int
    shared_bytes: int


def _compile_for_cpu(source: str, options: Sequence[str], output: Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    command = [*compiler, "-O2", "-fPIC", "-shared", f"-I{include_dir()}", *options]
    command += ["-x", "c", "-", "-x", "none", str(library_path()), "-lm", "-o", str(output)]
    try:
        ended = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    except OSError as error:
        raise UnsupportedError(f"a handler for cpu needs a C compiler: {error}") from error
    if ended.returncode != 0:
        raise InvalidArgumentError(f"the handler does not compile:\n{ended.stderr}")


class Runtime:
    """The actors of one device. "auto" takes a GPU if there is one. Times are in seconds."""

    _handle: c_void_p | None = None

    def __init__(
        self,
        backend: str = "auto",
        ordinal: int = 0,
        *,
        lease: float | None = None,
        idle: float | None = None,
    ) -> None:
        options = c.RuntimeOptions(
            backend=_backend_number(backend),
            ordinal=ordinal,
            lease_ns=optional_time("lease", lease),
            idle_ns=optional_time("idle", idle),
        )
        self._sizes: dict[str, tuple[int, int]] = {}  # of each actor's state, and its messages
        self._lent: dict[tuple[int, int], object] = {}
        self._handle = fetch(c_void_p, "rdl_runtime_create", byref(options))
        self.device: Device = device_at(fetch(c_void_p, "rdl_runtime_device", self._handle))

    def _open(self) -> c_void_p:
        if not self._handle:
            raise ValueError("the runtime is closed")
        return self._handle

    def _create_handler(self, name: str, **code: object) -> Handler:
        described = byref(c.HandlerCode(name=encode(name), **code))
        return Handler(name, fetch(c_void_p, "rdl_handler_create", self._open(), described))

    def compile(self, name: str, source: str, options: Sequence[str] = ()) -> Handler:
        """Builds the RDL_HANDLER() of that name: by NVRTC for a GPU, and by $CC or cc for cpu."""
        if isinstance(options, str):
            raise TypeError("`options` must be a list of words")
        if self.device.kind != "cpu":
            words = (c_char_p * (len(options) + 1))(*map(encode, options))
            return self._create_handler(name, source=encode(source), compile_options=words)
        # The loader knows a library by its path, so no two get the same.
        with tempfile.TemporaryDirectory(prefix="roundel-") as folder:
            _compile_for_cpu(source, options, built := Path(folder, "handler.so"))
            return self.load(name, built)

    def load(self, name: str, path: str | os.PathLike[str]) -> Handler:
        """Takes a built handler: from a cubin, a fatbin or PTX, or on cpu from a shared library."""
        if self.device.kind != "cpu":
            image = Path(path).read_bytes()
            return self._create_handler(name, image=image, image_bytes=len(image))
        try:
            function = ctypes.CDLL(str(Path(path).absolute()))[name]
        except AttributeError:
            raise NotFoundError(f"the code has no handler named {name!r}") from None
        return self._create_handler(name, function=ctypes.cast(function, c_void_p))

    def _launch(
        self, name: str, handler: Handler, team: int | None, active: bool, given: LaunchOptions
    ) -> list[Actor]:
        if unknown := given.keys() - LaunchOptions.__annotations__.keys():
            raise TypeError(f"there is no option {min(unknown)!r}")
        chosen = dict(given)
        if (state := chosen.pop("state", None)) is not None:
            chosen["initial_state"], nbytes, _, _holds = _core.locate(state, "state", False, HOST)
            if chosen.setdefault("state_bytes", nbytes) != nbytes:
                raise ValueError(f"`state` has {nbytes} bytes, which is not `state_bytes`")
        options = c.ActorOptions(mode=bool(chosen.pop("on_demand", False)), **chosen)
        common = self._open(), name, handler._handle, byref(options)
        handles = (c_void_p * c.MAX_TEAM)()
        if team is None:
            call("rdl_actor_launch", *common, handles)
        else:
            call("rdl_actor_launch_team", *common, team, handles)
        actors = [Actor(self, handle or 0) for handle in handles[: team or 1]]
        for actor in actors:
            self._sizes[actor.name] = options.state_bytes, options.message_bytes or 64
        if active:
            actors[0].activate()
        return actors

    def launch(
        self,
        name: str,
        handler: Handler,
        *,
        active: bool = True,
        **options: "Unpack[LaunchOptions]",
    ) -> Actor:
        """An actor that is not `active` accepts messages, and handles them after activate()."""
        return self._launch(name, handler, None, active, options)[0]

    def launch_team(
        self,
        name: str,
        handler: Handler,
        size: int,
        *,
        active: bool = True,
        **options: "Unpack[LaunchOptions]",
    ) -> list[Actor]:
        """Actors NAME.0, NAME.1 and so on, which share a lifecycle and make collective calls."""
        return self._launch(name, handler, size, active, options)

    def find(self, name: str) -> Actor:
        return Actor(self, fetch(c_void_p, "rdl_actor_find", self._open(), name).value)

    def actors(self) -> list[Actor]:
        """In the order of their launch."""
        room = 0
        while True:
            handles = (c_void_p * room)()
            count = fetch(c_size_t, "rdl_actor_list", self._open(), handles, size_t(room)).value
            if count <= room:
                return [Actor(self, handle or 0) for handle in handles[:count]]
            room = count

    def topic(self, name: str) -> Topic:
        """Finds the topic of that name, or makes it."""
        return Topic(self, fetch(c_void_p, "rdl_topic_open", self._open(), name).value)

    def metrics(self) -> Metrics:
        call("rdl_runtime_get_metrics", self._open(), byref(found := c.RuntimeMetrics()))
        return Metrics(*(getattr(found, field.name) for field in fields(Metrics)))

    def checkpoint(self, path: str | os.PathLike[str], *, timeout: float | None = None) -> None:
        """Saves every actor's state and queues as one cut, and replaces `path` atomically."""
        limit = c_int64(nanoseconds(timeout))
        interruptibly(lambda: call("rdl_runtime_checkpoint", self._open(), path, limit))

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Fills the actors of the same names, which must be launched with active=False."""
        call("rdl_runtime_restore", self._open(), path)

    def _locate(self, array: object) -> tuple[tuple[int, int], object]:
        """A handler runs on no stream, so the work that makes the array is finished first."""
        if isinstance(array, Array):
            array._settle()
        elif self.device.kind != "cpu" and is_on_gpu(array):
            array = for_stream(array, "data", True, 0)
            synchronize_stream(self.device, 0)
        address, nbytes, _, holds = _core.locate(array, "data", True, KINDS.index(self.device.kind))
        return (address, nbytes), holds

    def release(self, array: object) -> None:
        """Stops keeping alive an array that was sent by reference, and that no actor still uses."""
        self._lent.pop(self._locate(array)[0], None)

    def close(self, *, timeout: float | None = SHUTDOWN_SECONDS) -> None:
        """Stops every actor without draining it, and frees all that the runtime holds."""
        limit = c_int64(nanoseconds(timeout))
        handle, self._handle = self._handle, None
        if handle:
            lent = _in_use[handle.value] = self._lent
            call("rdl_runtime_shutdown", handle, limit)
            del _in_use[handle.value]
            lent.clear()

    def __enter__(self) -> "Runtime":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        with suppress(Exception):
            self.close()
