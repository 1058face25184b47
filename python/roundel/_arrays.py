"""Arrays in Roundel's own memory."""

import ctypes
import math
import operator
import weakref
from collections.abc import Iterable
from contextlib import suppress
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, SupportsIndex

from roundel import _core
from roundel._devices import Device, DeviceLike, optional_device, synchronize_stream
from roundel._foreign import DL_CPU, DL_GPUS, dlpack_stream, dtype_name
from roundel._library import ask, call, fetch, interruptibly, size_t

if TYPE_CHECKING:
    from roundel._communicator import Communicator

HOST = -1  # in place of a kind of device


class _Allocation:
    def __init__(self, nbytes: int, device: Device | None) -> None:
        self.free = "rdl_buffer_destroy" if device else "rdl_free"
        if device:
            self.handle = fetch(c_void_p, "rdl_buffer_create", device._handle, size_t(nbytes))
            self.address: int = ask(c_void_p, "rdl_buffer_address", self.handle)
        else:
            self.handle = fetch(c_void_p, "rdl_alloc", size_t(max(nbytes, 1)))
            self.address = self.handle.value

    def __del__(self) -> None:
        with suppress(Exception):
            call(self.free, self.handle)


class Use(NamedTuple):
    """The latest call that was enqueued on an array."""

    comm: "weakref.ref[Communicator]"
    device: Device
    handle: int
    stream: object  # kept alive, so that the handle stays good


class Array(_core.Block):
    """Contiguous memory from empty() or array(), for other libraries to compute on.

    numpy.asarray(), torch.from_dlpack() and their like share it, and keep it alive.
    """

    shape: tuple[int, ...]
    dtype: str
    device: Device | None
    _memory: _Allocation
    _use: Use | None  # in the base class, which calls _settle() before the host gets the memory

    def __new__(cls, *_arguments: object, **_options: object) -> "Array":
        raise TypeError("use roundel.empty() or roundel.array()")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * _core.ELEMENTS[self.dtype][1]

    @property
    def address(self) -> int:
        return self._memory.address

    def copy_from(self, source: object) -> None:
        """Fills it from host memory of the same dtype and size."""
        address, nbytes, dtype, _holds = _core.locate(source, "source", False, HOST)
        if (dtype, nbytes) != (self.dtype, self.nbytes):
            raise ValueError(
                f"`source` has {nbytes} bytes of {dtype}, not {self.nbytes} of {self.dtype}"
            )
        self._settle()
        if self.device:
            buffer = self._memory.handle
            call("rdl_buffer_write", buffer, size_t(0), c_void_p(address), size_t(nbytes))
        else:
            ctypes.memmove(self.address, address, nbytes)

    def to_host(self) -> "Array":
        """Waits for the calls that use it, and returns it, or its copy if it is on a device."""
        self._settle()
        if not self.device:
            return self
        copy = empty(self.shape, self.dtype)
        to = c_void_p(copy.address)
        call("rdl_buffer_read", self._memory.handle, size_t(0), to, size_t(self.nbytes))
        return copy

    def tolist(self) -> Any:
        """The values, for the dtypes that a memoryview can read."""
        return memoryview(self.to_host()).tolist()

    def _settle(self) -> None:
        if not (use := self._use):
            return
        comm = use.comm()
        if comm and comm.busy:
            interruptibly(lambda: synchronize_stream(use.device, use.handle), comm.abort)
        else:
            synchronize_stream(use.device, use.handle)
        if not _core.in_group():  # The call may be one of the group's, which is yet to start.
            self._use = None
        if comm and not comm.closed:
            comm.check()  # A failure frees the stream too.

    def _note_use(self, use: Use) -> None:
        """One stream's work is in order, and so is one communicator's."""
        last = self._use
        if last and last.comm != use.comm and (last.device, last.handle) != use[1:3]:
            self._settle()
        self._use = use

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack_device(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a roundel.Array is shared where it is, and never copied")
        unordered = stream == -1  # The consumer says that it needs no waiting.
        if self._use and not unordered and stream != dlpack_stream(self, self._use.handle):
            self._settle()
        return self._capsule(max_version is not None and max_version[0] >= 1)

    def __array__(self, *_arguments: object, **_options: object) -> NoReturn:
        """NumPy comes here if it gets no buffer, and would otherwise make an array of objects."""
        raise TypeError(
            f"NumPy cannot share {self!r}: it is on a device, NumPy lacks its dtype, "
            "or its last call has failed"
        )

    def __repr__(self) -> str:
        return f"roundel.Array(shape={self.shape}, dtype={self.dtype}, device={self.device})"


def _dlpack_device(device: Device | None) -> tuple[int, int]:
    if device and device.kind in DL_GPUS:
        return DL_GPUS[device.kind], device.ordinal
    return DL_CPU, 0


def empty(
    shape: SupportsIndex | Iterable[SupportsIndex],
    dtype: object = "float32",
    device: DeviceLike | None = None,
) -> Array:
    """A new array. Without a device it is zeros, which ranks on this host read in place."""
    lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    if any(length < 0 for length in lengths):
        raise ValueError(f"no array has the shape {lengths}")
    name, place = dtype_name(dtype), optional_device(device)
    memory = _Allocation(math.prod(lengths) * _core.ELEMENTS[name][1], place)
    where = _dlpack_device(place), place is not None
    made = _core.Block.__new__(Array, memory, memory.address, name, lengths, *where)
    made.shape, made.dtype, made.device, made._memory = lengths, name, place, memory
    return made


def array(source: object, device: DeviceLike | None = None) -> Array:
    """A copy of an array in host memory, in memory as from empty()."""
    _, nbytes, dtype, _ = _core.locate(source, "source", False, HOST)
    made = empty(getattr(source, "shape", nbytes // _core.ELEMENTS[dtype][1]), dtype, device)
    made.copy_from(source)
    return made
