from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias, TypeVar, overload

from roundel._operators import PremulSum

_A = TypeVar("_A")
_Op: TypeAlias = str | PremulSum
_Counts: TypeAlias = Iterable[SupportsIndex]
_Reply: TypeAlias = tuple[bytes, int, int, int, tuple[int, int] | None]

ELEMENTS: dict[str, tuple[int, int]]  # by dtype: the library's type, and the size in bytes

class Block:
    def __new__(
        cls: type[_A],
        owner: object,
        address: int,
        dtype: str,
        shape: tuple[int, ...],
        dlpack_device: tuple[int, int],
        in_stream_order: bool,
        /,
    ) -> _A: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def _capsule(self, versioned: bool, /) -> object: ...

class Comm:
    def __new__(cls: type[_A], handle: int, rank: int, size: int, device_kind: int, /) -> _A: ...
    @property
    def _handle(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    def _synchronize(self) -> None: ...
    def _destroy(self) -> None: ...
    @overload
    def all_reduce(
        self, send: _A, recv: None = None, *, op: _Op = "sum", stream: object = None
    ) -> _A: ...
    @overload
    def all_reduce(
        self, send: object, recv: _A, *, op: _Op = "sum", stream: object = None
    ) -> _A: ...
    def reduce(
        self,
        send: object,
        recv: object = None,
        *,
        op: _Op = "sum",
        root: int = 0,
        stream: object = None,
    ) -> Any: ...
    @overload
    def broadcast(
        self, send: _A, recv: None = None, *, root: int = 0, stream: object = None
    ) -> _A: ...
    @overload
    def broadcast(
        self, send: object = None, recv: _A = ..., *, root: int = 0, stream: object = None
    ) -> _A: ...
    @overload
    def all_gather(self, send: _A, recv: None = None, *, stream: object = None) -> _A: ...
    @overload
    def all_gather(self, send: object, recv: _A, *, stream: object = None) -> _A: ...
    def all_gather_v(
        self, send: object, recv: _A, counts: _Counts, *, stream: object = None
    ) -> _A: ...
    @overload
    def reduce_scatter(
        self, send: _A, recv: None = None, *, op: _Op = "sum", stream: object = None
    ) -> _A: ...
    @overload
    def reduce_scatter(
        self, send: object, recv: _A, *, op: _Op = "sum", stream: object = None
    ) -> _A: ...
    def gather(
        self, send: object, recv: object = None, *, root: int = 0, stream: object = None
    ) -> Any: ...
    @overload
    def scatter(
        self, send: _A, recv: None = None, *, root: int = 0, stream: object = None
    ) -> _A: ...
    @overload
    def scatter(
        self, send: object = None, recv: _A = ..., *, root: int = 0, stream: object = None
    ) -> _A: ...
    @overload
    def all_to_all(self, send: _A, recv: None = None, *, stream: object = None) -> _A: ...
    @overload
    def all_to_all(self, send: object, recv: _A, *, stream: object = None) -> _A: ...
    def all_to_all_v(
        self,
        send: object,
        recv: _A,
        send_counts: _Counts,
        recv_counts: _Counts,
        *,
        send_offsets: _Counts | None = None,
        recv_offsets: _Counts | None = None,
        stream: object = None,
    ) -> _A: ...
    def barrier(self, *, stream: object = None) -> None: ...
    def send(self, send: object, peer: int, *, stream: object = None) -> None: ...
    def recv(self, recv: _A, peer: int, *, stream: object = None) -> _A: ...

# Gives an array's address, size in bytes and dtype, and what keeps its memory in place.
def locate(
    array: object, name: str, writable: bool, device_kind: int, /
) -> tuple[int, int, str, object]: ...
def learn_tensor_type(tensor_type: type, /) -> None: ...
def group_start() -> None: ...
def group_end(discard: bool, /) -> None: ...
def group_submit() -> object: ...
def in_group() -> bool: ...
def work_is_done(work: object, /) -> bool: ...
def work_wait(work: object, /) -> None: ...
def actor_send(
    target: int,
    is_topic: bool,
    batch: tuple[object, ...],
    tag: int,
    flags: int,
    timeout: int,
    ids: list[int],
    /,
) -> None: ...
def actor_call(
    actor: int, data: object, id: int, tag: int, flags: int, timeout: int, /
) -> _Reply: ...
def actor_receive(actor: int, most: int, message_bytes: int, timeout: int, /) -> list[_Reply]: ...
