"""Devices and their streams."""

import ctypes
import operator
import re
from contextlib import suppress
from ctypes import byref, c_void_p
from typing import Any

from roundel._library import Sized, ask, call, fetch, interruptibly, text_of

KINDS = ("cpu", "cuda", "hip")


class DeviceInfo(Sized):
    c_name = "rdl_device_info"
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("kind", ctypes.c_int),
        ("ordinal", ctypes.c_int),
        ("name", ctypes.c_char * 128),
        ("architecture", ctypes.c_char * 32),
        ("capability_major", ctypes.c_int),
        ("capability_minor", ctypes.c_int),
        ("multiprocessors", ctypes.c_int),
        ("persistent_kernels", ctypes.c_bool),
        ("memory_bytes", ctypes.c_uint64),
    )


def _kind_number(kind: str) -> int:
    if (name := kind.strip().lower()) not in KINDS:
        raise ValueError(f"{kind!r} is not a kind of device: there are {', '.join(KINDS)}")
    return KINDS.index(name)


def device_count(kind: str = "cuda") -> int:
    """How many devices of a kind can be used. Without a driver, that is 0."""
    return int(ask(ctypes.c_int, "rdl_device_count", _kind_number(kind)))


class Device:
    """A device such as "cuda:0". "cpu" is a real one, whose streams are threads."""

    def __init__(self, device: "DeviceLike") -> None:
        parts = re.fullmatch(r"([^:]*)(?::\s*(\d+)\s*)?", str(device))
        if not parts:
            raise ValueError(f"{device!r} is not a device such as 'cuda:0'")
        kind, ordinal = _kind_number(parts[1]), int(parts[2] or 0)
        self._handle: c_void_p = fetch(c_void_p, "rdl_device_get", kind, ordinal)
        info = describe(self._handle)
        self.kind: str = KINDS[kind]
        self.ordinal: int = ordinal
        self.name: str = text_of(info.name)
        self.architecture: str = text_of(info.architecture)
        self.multiprocessors: int = info.multiprocessors
        self.memory_bytes: int = info.memory_bytes

    def __str__(self) -> str:
        return f"{self.kind}:{self.ordinal}"

    def __repr__(self) -> str:
        return f"Device('{self}')"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


DeviceLike = Device | str


def describe(handle: c_void_p) -> DeviceInfo:
    info = DeviceInfo()
    call("rdl_device_get_info", handle, byref(info))
    return info


def device_at(handle: c_void_p) -> Device:
    info = describe(handle)
    return Device(f"{KINDS[info.kind]}:{info.ordinal}")


def optional_device(device: DeviceLike | None) -> Device | None:
    return None if device is None else Device(device)


def synchronize_stream(device: Device, handle: int) -> None:
    call("rdl_stream_synchronize", device._handle, c_void_p(handle))


class Stream:
    """A queue of work on a device. It is destroyed when nothing refers to it."""

    handle: int = 0
    """On a GPU, a cudaStream_t or a hipStream_t."""

    def __init__(self, device: DeviceLike) -> None:
        self.device = Device(device)
        self.handle = fetch(c_void_p, "rdl_stream_create", self.device._handle).value

    def synchronize(self) -> None:
        """Waits for the work so far. Communicator.synchronize() also reports its failure."""
        interruptibly(lambda: synchronize_stream(self.device, self.handle))

    def __cuda_stream__(self) -> tuple[int, int]:
        if self.device.kind != "cuda":
            raise TypeError(f"this is a stream of {self.device}")
        return 0, self.handle

    def __del__(self) -> None:
        with suppress(Exception):
            if self.handle:
                call("rdl_stream_destroy", self.device._handle, c_void_p(self.handle))


def stream_handle(stream: Any, device: Device) -> int:
    """Takes our own streams, and on a GPU those of PyTorch and CuPy, or a bare handle."""
    if isinstance(stream, Stream):
        if stream.device != device:
            raise ValueError(f"the stream is of {stream.device}, but the call is on {device}")
        return stream.handle
    if device.kind == "cpu":
        raise TypeError(f"a stream of {device} must be a roundel.Stream, not {stream!r}")
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
