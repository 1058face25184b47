"""The operators of reductions."""

from ctypes import c_int, c_void_p
from typing import TYPE_CHECKING

from roundel import _core
from roundel._arrays import Array
from roundel._foreign import is_on_gpu
from roundel._library import call, fetch

if TYPE_CHECKING:
    from roundel._communicator import Communicator

NAMES = ("sum", "product", "min", "max", "average", "and", "or", "xor")
_ALIASES = {"prod": "product", "avg": "average", "mean": "average"}


class PremulSum:
    """An operator from Communicator.premul_sum(). It lasts until it or its communicator closes."""

    def __init__(self, comm: "Communicator", scalar: object) -> None:
        address, nbytes, dtype, self._holds = _core.locate(scalar, "scalar", False, comm._kind)
        kind, element_bytes = _core.ELEMENTS[dtype]
        if nbytes != element_bytes or dtype.startswith(("complex", "bool")):
            raise ValueError("`scalar` must be an array of one real number")
        on_device = scalar.device is not None if isinstance(scalar, Array) else is_on_gpu(scalar)
        self._comm = comm
        self._number: int | None = fetch(
            c_int, "rdl_op_create_premul_sum", comm._open(), c_void_p(address), kind, on_device
        ).value

    def close(self) -> None:
        """May come as soon as the calls that use it are made."""
        if self._number is not None and not self._comm.closed:
            call("rdl_op_destroy", self._comm._open(), self._number)
        self._number = None

    def __enter__(self) -> "PremulSum":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def number_of(op: object) -> int:
    if isinstance(op, PremulSum):
        if op._number is None:
            raise ValueError("the operator is closed")
        op._comm._keep(op._holds)
        return op._number
    typed = op.strip().lower() if isinstance(op, str) else ""
    if (name := _ALIASES.get(typed, typed)) not in NAMES:
        raise ValueError(f"{op!r} is not an operator: there are {', '.join(NAMES)}")
    return NAMES.index(name)
