"""Communicators. The methods that move data are those of the base class, in C."""

import ctypes
import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from ctypes import byref, c_bool, c_char_p, c_int, c_void_p
from typing import cast

from roundel import _core, _foreign
from roundel._arrays import HOST, Array, Use
from roundel._devices import KINDS, Device, DeviceLike, Stream, optional_device, stream_handle
from roundel._errors import Error, InvalidUsageError
from roundel._library import (
    Setting,
    ask,
    call,
    configuration,
    fetch,
    interruptibly,
    size_t,
    text_of,
)
from roundel._operators import PremulSum

ID_BYTES = 128
NO_COLOR = -1
MOST_RANKS = 4096
MOST_KEPT = 4096  # arrays of calls in flight, beyond which a call first waits for those

COLLECTIVES = (
    *("all_reduce", "reduce", "broadcast", "all_gather", "all_gather_v", "reduce_scatter"),
    *("gather", "scatter", "all_to_all", "all_to_all_v", "barrier", "send", "recv"),
)


def unique_id(**settings: Setting) -> bytes:
    """Names a new communicator, and holds its secret. Send it to every rank."""
    with configuration(settings) as config:
        return bytes(fetch(ctypes.c_ubyte * ID_BYTES, "rdl_unique_id_create", config))


def _id_argument(identity: bytes | None) -> object:
    if identity is None:
        return None
    if len(identity) != ID_BYTES:
        raise ValueError(f"an id has {ID_BYTES} bytes, not {len(identity)}")
    return (ctypes.c_ubyte * ID_BYTES).from_buffer_copy(identity)


def _device_argument(device: Device | None) -> c_void_p | None:
    return device._handle if device else None


class Communicator(_core.Comm):
    """One rank of a group of processes or threads, which all make the same calls in order.

    Without a device, a call works on host memory, and returns when it is complete. With one, it is
    enqueued on a stream. Given one array, a call is in place. It returns the array that it writes.
    Keyword `settings` are those of the library, such as timeout="30s".
    """

    device: Device | None
    _kind: int
    _kept: list[object]

    def __new__(cls, *_arguments: object, **_options: object) -> "Communicator":
        raise TypeError("use Communicator.from_env(), from_id(), create_all() or join()")

    @classmethod
    def _adopt(cls, handle: c_void_p, device: Device | None) -> "Communicator":
        rank, size = (fetch(c_int, f"rdl_comm_{what}", handle).value for what in ("rank", "size"))
        kind = KINDS.index(device.kind) if device else HOST
        comm = _core.Comm.__new__(cls, handle.value or 0, rank, size, kind)
        comm.device, comm._kind, comm._kept = device, kind, []
        return comm

    @classmethod
    def _start(
        cls,
        function: str,
        device: DeviceLike | None,
        settings: Mapping[str, Setting],
        *first: object,
    ) -> "Communicator":
        place = optional_device(device)

        def start() -> Communicator:
            with configuration(settings) as config:
                handle = fetch(c_void_p, function, *first, _device_argument(place), config)
            return cls._adopt(handle, place)

        return interruptibly(start)

    @classmethod
    def from_env(cls, device: DeviceLike | None = None, **settings: Setting) -> "Communicator":
        """Joins the job of `roundel run`, torchrun, mpirun or srun. Alone, it has one rank."""
        return cls._start("rdl_comm_create_from_env", device, settings)

    @classmethod
    def from_id(
        cls,
        identity: bytes,
        *,
        rank: int,
        size: int,
        device: DeviceLike | None = None,
        **settings: Setting,
    ) -> "Communicator":
        """Joins the ranks that have the same unique_id(), and returns when all have joined."""
        return cls._start("rdl_comm_create", device, settings, _id_argument(identity), size, rank)

    @classmethod
    def create_all(
        cls,
        size: int,
        device: DeviceLike | Sequence[DeviceLike] | None = None,
        **settings: Setting,
    ) -> "list[Communicator]":
        """Makes every rank in this process, for threads or for one thread's groups."""
        if not 1 <= size <= MOST_RANKS:
            raise ValueError(f"`size` is {size}, but must be from 1 to {MOST_RANKS}")
        named = [device] * size if isinstance(device, Device | str | None) else device
        places = [optional_device(each) for each in named]
        if len(places) != size:
            raise ValueError(f"there are {len(places)} devices for {size} ranks")
        table = c_void_p * size
        devices = table(*map(_device_argument, places)) if any(places) else None
        with configuration(settings) as config:
            call("rdl_comm_create_all", size, devices, config, handles := table())
        return [cls._adopt(c_void_p(h), place) for h, place in zip(handles, places, strict=True)]

    @classmethod
    def join(
        cls,
        identity: bytes | None = None,
        *,
        key: int = 0,
        device: DeviceLike | None = None,
        **settings: Setting,
    ) -> "Communicator":
        """Waits for the grow() of a running job, at that id or else at the launcher's address."""
        return cls._start("rdl_comm_join", device, settings, _id_argument(identity), key)

    def _open(self) -> c_void_p:
        if self.closed:
            raise ValueError("the communicator is closed")
        return c_void_p(self._handle)

    def _derive(
        self, function: str, settings: Mapping[str, Setting], *first: object
    ) -> "Communicator | None":
        """Makes a collective call that yields another communicator, or none."""
        if _core.in_group():
            raise InvalidUsageError("a communicator cannot be made inside a group")
        own = self._open()

        def derive() -> Communicator | None:
            with configuration(settings) as config:
                handle = fetch(c_void_p, function, own, *first, config, party=self)
            return self._adopt(handle, self.device) if handle else None

        return interruptibly(derive, self.abort)

    def split(self, color: int | None, key: int = 0, **settings: Setting) -> "Communicator | None":
        """Ranks of one `color` get a new communicator, ordered by `key`. None gets None."""
        if color is not None and color < 0:
            raise ValueError(f"`color` is {color}, but must be None or at least 0")
        return self._derive("rdl_comm_split", settings, NO_COLOR if color is None else color, key)

    def revoke(self) -> None:
        """As abort(), but with RevokedError, and this rank stays for the shrink()."""
        call("rdl_comm_revoke", self._open())

    @property
    def failed_ranks(self) -> tuple[int, ...]:
        """The ranks that this one knows to be lost. Its peers may know of others."""
        ranks, count = (c_int * self.size)(), c_int()
        # A closed communicator knows of none.
        ask(c_int, "rdl_comm_failed_ranks", c_void_p(self._handle), ranks, self.size, byref(count))
        return tuple(ranks[: count.value])

    @property
    def excluded_ranks(self) -> tuple[int, ...]:
        """The ranks that shrink() has left out, which are the same on every rank."""
        ranks = (c_int * self.size)()
        count = fetch(c_int, "rdl_comm_excluded_ranks", self._open(), ranks, self.size)
        return tuple(ranks[: count.value])

    def shrink(self, **settings: Setting) -> "Communicator":
        """Revokes this communicator, and makes one of the ranks that call this, in their order."""
        return cast(Communicator, self._derive("rdl_comm_shrink", settings))

    def subset(self, ranks: Iterable[int], **settings: Setting) -> "Communicator":
        """Makes a communicator of the listed ranks, which alone call this, also after a failure."""
        listed = list(ranks)
        if not all(0 <= rank < self.size for rank in listed):
            raise ValueError(f"`ranks` is {listed}, but the ranks are 0 to {self.size - 1}")
        table = (c_int * len(listed))(*listed)
        return cast(Communicator, self._derive("rdl_comm_subset", settings, table, len(listed)))

    def grow(
        self,
        least: int = 1,
        most: int | None = None,
        *,
        identity: bytes | None = None,
        **settings: Setting,
    ) -> "Communicator | None":
        """Admits from `least` to `most` ranks that are in join(), or `least` without a `most`.

        They follow the old ranks in the result, which is None if `least` is 0 and none has come.
        """
        most = least if most is None else most
        return self._derive("rdl_comm_grow", settings, _id_argument(identity), least, most)

    def all_gather_counts(self, count: int) -> list[int]:
        """Every rank's `count`, as all_gather_v() needs them. It blocks, also on a device."""
        if _core.in_group():
            raise InvalidUsageError("all_gather_counts() cannot be part of a group")
        arguments = ctypes.c_size_t * (self.size + 1), "rdl_all_gather_offsets", self._open()
        offsets = interruptibly(lambda: fetch(*arguments, size_t(count), party=self), self.abort)
        return [end - start for start, end in itertools.pairwise(offsets)]

    def premul_sum(self, scalar: object) -> PremulSum:
        """An operator that sums each rank's input times its own `scalar`, a one-element array.

        A scalar on the host is read now, and one on the device each time that a call runs.
        """
        return PremulSum(self, scalar)

    def algorithm(self, collective: str, count: int, dtype: object = "float32") -> str:
        """The name of the algorithm that such a call would use."""
        if (name := collective.strip().lower()) not in COLLECTIVES:
            raise ValueError(f"{collective!r} is not one of {', '.join(COLLECTIVES)}")
        kind = _core.ELEMENTS[_foreign.dtype_name(dtype)][0]
        asked = self._open(), COLLECTIVES.index(name), size_t(count), kind
        return text_of(fetch(c_char_p, "rdl_comm_algorithm", *asked).value)

    def synchronize(self) -> None:
        """Waits for this rank's enqueued calls and requests, and raises their error."""
        self._synchronize()
        self._kept.clear()

    def check(self) -> None:
        """Raises the error that the communicator holds, if any. Never blocks."""
        call("rdl_comm_error", self._open(), party=self)

    @property
    def busy(self) -> bool:
        """Whether this rank is in a call, or has work that may still wait for a peer."""
        return not self.closed and fetch(c_bool, "rdl_comm_busy", self._open()).value

    def abort(self) -> None:
        """Fails the communicator on every rank, which ends every wait. Any thread may call it."""
        if not self.closed:
            call("rdl_comm_abort", self._open())

    @property
    def closed(self) -> bool:
        return not self._handle

    def close(self) -> None:
        """Waits for outstanding work and leaves. It raises a failure that no call has reported."""
        lost = self.failed_ranks
        try:
            self._destroy()
        except Error as error:
            error.failed_ranks = lost
            raise
        finally:
            if self.closed:
                self._kept.clear()

    def __enter__(self) -> "Communicator":
        return self

    def __exit__(self, exception: object, *_details: object) -> None:
        if exception is None:
            self.close()
            return
        if self.busy:
            self.abort()
        with suppress(Error):
            self.close()

    def __del__(self) -> None:
        with suppress(Exception):
            self._destroy()

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"on {self.device or 'the host'}"
        return f"<roundel.Communicator: rank {self.rank} of {self.size}, {state}>"

    def _keep(self, thing: object) -> None:
        """Keeps it alive until the calls that are enqueued by then are complete."""
        if self.device:
            self._kept.append(thing)

    def _drop_what_is_done(self) -> None:
        if not self._kept or _core.in_group():
            return
        if len(self._kept) >= MOST_KEPT or not self.busy:
            self.synchronize()

    def _order(
        self, stream: object, send: object, recv: object, recv_name: str
    ) -> tuple[int, object, object]:
        """Precedes each call on a device. Returns its stream, and what stands for its arrays."""
        assert self.device
        self._drop_what_is_done()
        if stream is None:
            handle, stream = _own_stream(self.device, (recv, send))
        else:
            handle = stream_handle(stream, self.device)
        if isinstance(stream, Stream):
            self._keep(stream)
        use = Use(weakref.ref(self), self.device, handle, stream)
        output = self._enlist(recv, recv_name, True, use)
        return handle, output if send is recv else self._enlist(send, "send", False, use), output

    def _enlist(self, array: object, name: str, writable: bool, use: Use) -> object:
        if array is None:
            return None
        if use.device.kind != "cpu":
            _foreign.check_gpu(array, name, use.device.kind, use.device.ordinal)
        if isinstance(array, Array):
            array._note_use(use)
            ready: object = array
        else:
            ready = _foreign.for_stream(array, name, writable, use.handle)
        # PyTorch and CuPy reuse freed memory only in the order of their own stream.
        if _foreign.current_stream(array) != use.handle:
            self._keep(_core.locate(ready, name, writable, self._kind))
        return ready


def _own_stream(device: Device, arrays: Sequence[object]) -> tuple[int, object]:
    """The stream that the first of these arrays to have one is on, or else the default stream."""
    for array in arrays:
        if isinstance(array, Array) and array._use and array._use.device == device:
            return array._use.handle, array._use.stream
        if device.kind != "cpu" and (handle := _foreign.current_stream(array)) is not None:
            return handle, None
    return 0, None
