"""Turns each of PyTorch's collectives into calls of the library, with any copies around them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

import roundel
from roundel.torch._work import Step

Tensors = Sequence[Tensor]

_OPERATORS = {
    int(ReduceOp.SUM): "sum",
    int(ReduceOp.AVG): "average",
    int(ReduceOp.PRODUCT): "product",
    int(ReduceOp.MIN): "min",
    int(ReduceOp.MAX): "max",
    int(ReduceOp.BAND): "and",
    int(ReduceOp.BOR): "or",
    int(ReduceOp.BXOR): "xor",
}


# What every PyTorch can copy as a list. Beyond this size the launches are no cost to speak of.
_LIST_DTYPES = {torch.float16, torch.bfloat16, torch.float32, torch.int32, torch.int64}
_MOST_LIST_ELEMENTS = 1 << 24


def operator_name(op: Any) -> str:
    """It is empty for a pre-multiplied sum."""
    return _OPERATORS.get(getattr(op, "op", op).value, "")


def _is_plain(tensor: Tensor) -> bool:
    if tensor.layout is not torch.strided:
        raise TypeError(f"the back end roundel takes dense tensors, not {tensor.layout}")
    return bool(tensor.is_contiguous()) and not (tensor.is_conj() or tensor.is_neg())


def _copy(target: Tensor, source: Tensor) -> None:
    """A parameter or an inference tensor is written to like any other, on whichever thread."""
    with torch.inference_mode():
        target.copy_(source)


def _deal_out(targets: Tensors, joined: Tensor, counts: list[int]) -> None:
    """As _copy(), from consecutive pieces of `joined`. On a GPU, most lists take one launch."""
    dtype = joined.dtype
    at_once = dtype in _LIST_DTYPES and joined.numel() <= _MOST_LIST_ELEMENTS
    with torch.inference_mode():
        pieces = list(joined.split_with_sizes(counts))
        for index, to in enumerate(targets):
            at_once = at_once and to.dtype == dtype and not to.is_neg()
            if to.dim() != 1:
                pieces[index] = pieces[index].view_as(to)
        if at_once:
            torch._foreach_copy_(list(targets), pieces)
        else:
            for to, piece in zip(targets, pieces, strict=True):
                to.copy_(piece)


def _apart(source: Tensor, target: Tensor, in_place_at: int | None) -> Tensor:
    """A copy of `source` if writing to `target` would spoil it, unless it lies so many bytes in."""
    offset = source.data_ptr() - target.data_ptr()
    overlaps = -source.nbytes < offset < target.nbytes
    return source.clone() if overlaps and offset != in_place_at else source


def _as_one(tensors: Tensors) -> Tensor | None:
    """A view of them all, if they are consecutive pieces of one tensor, as from chunk()."""
    first, start, end = None, 0, 0
    for piece in filter(Tensor.numel, tensors):
        if type(piece) is not Tensor or not _is_plain(piece):
            return None
        if first is None:
            first, start = piece, piece.data_ptr()
        elif piece.data_ptr() != end or piece.dtype != first.dtype:
            return None
        end = piece.data_ptr() + piece.nbytes
    if first is None:
        return None
    # An allocator may put separate tensors side by side.
    storage = first.untyped_storage()
    if end > storage.data_ptr() + storage.nbytes():
        return None
    return first.detach().as_strided([(end - start) // first.itemsize], [1])


class Plan:
    """`calls` run as one group. `after` runs once they are complete, or in stream order."""

    def __init__(self, comm: roundel.Communicator) -> None:
        self.comm = comm
        self.calls: list[Callable[..., object]] = []
        self.after: list[Step] = []
        self.outputs: list[Tensor] = []
        self.touched: list[Tensor] = []
        self.operators: list[roundel.PremulSum] = []

    def _add(self, method: Any, *arguments: object, **options: object) -> None:
        self.calls.append(partial(method, *arguments, **options))

    def _input(self, tensor: Tensor) -> Tensor:
        self.touched.append(tensor)
        return tensor if _is_plain(tensor) else tensor.resolve_conj().resolve_neg().contiguous()

    def _output(self, tensor: Tensor) -> Tensor:
        """It starts with the tensor's values, so that it serves in place too."""
        self.outputs.append(tensor)
        plain = self._input(tensor)
        if plain is not tensor:
            self.after.append(partial(_copy, tensor, plain))
        return plain

    def _joined_input(self, tensors: Tensors) -> Tensor:
        self.touched += tensors
        if (whole := _as_one(self._one_each(tensors))) is not None:
            return whole
        return torch.cat(
            [each if each.dim() == 1 else each.reshape(-1) for each in tensors]
        ).detach()

    def _joined_output(self, tensors: Tensors) -> Tensor:
        self.outputs += tensors
        self.touched += tensors
        if (whole := _as_one(self._one_each(tensors))) is not None:
            return whole
        counts = [tensor.numel() for tensor in tensors]
        joined = tensors[0].new_empty(sum(counts))
        self.after.append(partial(_deal_out, tensors, joined, counts))
        return joined

    def _one_each(self, tensors: Tensors) -> Tensors:
        if len(tensors) != self.comm.size:
            raise ValueError(f"the list has {len(tensors)} tensors for {self.comm.size} ranks")
        return tensors

    def _blocks(self, tensors: Tensors, own: Tensor) -> Tensors:
        if any(tensor.numel() != own.numel() for tensor in tensors):
            raise ValueError(f"every tensor of the list must have {own.numel()} elements")
        return tensors

    def _operator(self, op: Any, tensor: Tensor) -> str | roundel.PremulSum:
        if name := operator_name(op):
            return name
        factor = torch.as_tensor(op.__getstate__()[1], dtype=tensor.dtype.to_real())
        self.touched += [factor] if factor.is_cuda else []
        self.operators.append(self.comm.premul_sum(factor))
        return self.operators[-1]

    def all_reduce(self, tensors: Tensors, op: Any) -> None:
        for tensor in tensors:
            self._add(self.comm.all_reduce, self._output(tensor), op=self._operator(op, tensor))

    def reduce(self, tensor: Tensor, op: Any, root: int) -> None:
        self._add(self.comm.reduce, self._output(tensor), op=self._operator(op, tensor), root=root)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        self._add(self.comm.broadcast, self._output(tensor), root=root)

    def all_gather(self, outputs: Tensors, inputs: Tensors) -> None:
        for output, own in zip(outputs, inputs, strict=True):
            whole = self._output(output)
            source = _apart(self._input(own), whole, self.comm.rank * own.nbytes)
            self._add(self.comm.all_gather, source, whole)

    def all_gather_lists(self, lists: Sequence[Tensors], inputs: Tensors) -> None:
        """A broadcast from each rank needs no copy, and allows any sizes."""
        for outputs, own in zip(lists, inputs, strict=True):
            source, blocks = self._input(own), list(map(self._output, self._one_each(outputs)))
            for root, block in enumerate(blocks):
                source = _apart(source, block, 0 if root == self.comm.rank else None)
            for root, block in enumerate(blocks):
                self._add(self.comm.broadcast, source, block, root=root)

    def reduce_scatter(self, outputs: Tensors, inputs: Tensors, op: Any) -> None:
        for output, whole in zip(outputs, inputs, strict=True):
            own = self._output(output)
            source = _apart(self._input(whole), own, -self.comm.rank * own.nbytes)
            self._add(self.comm.reduce_scatter, source, own, op=self._operator(op, whole))

    def reduce_scatter_lists(self, outputs: Tensors, lists: Sequence[Tensors], op: Any) -> None:
        for output, inputs in zip(outputs, lists, strict=True):
            own, operator = self._output(output), self._operator(op, output)
            for root, block in enumerate(self._one_each(inputs)):
                source = _apart(self._input(block), own, 0 if root == self.comm.rank else None)
                self._add(self.comm.reduce, source, own, op=operator, root=root)

    def gather(self, lists: Sequence[Tensors], own: Tensor, root: int) -> None:
        source, joined = self._input(own), None
        if root == self.comm.rank:
            joined = self._joined_output(self._blocks(lists[0], own))
            source = _apart(source, joined, root * own.nbytes)
        self._add(self.comm.gather, source, joined, root=root)

    def scatter(self, own: Tensor, lists: Sequence[Tensors], root: int) -> None:
        target, joined = self._output(own), None
        if root == self.comm.rank:
            joined = self._joined_input(self._blocks(lists[0], own))
            joined = _apart(joined, target, -root * own.nbytes)
        self._add(self.comm.scatter, joined, target, root=root)

    def _counts(self, tensor: Tensor, rows: Sequence[int]) -> list[int]:
        length = tensor.shape[0] if tensor.dim() else 1
        rows = rows or [length // self.comm.size] * self.comm.size
        if sum(rows) != length:
            raise ValueError(f"{length} rows cannot be split as {list(rows)}")
        return [count * (tensor.numel() // max(length, 1)) for count in rows]

    def all_to_all(
        self, output: Tensor, source: Tensor, output_rows: Sequence[int], input_rows: Sequence[int]
    ) -> None:
        """A rank without splits may meet one with them, so all make the same kind of call."""
        counts = self._counts(source, input_rows), self._counts(output, output_rows)
        self._exchange(self._input(source), self._output(output), *counts)

    def all_to_all_lists(self, outputs: Tensors, inputs: Tensors) -> None:
        counts = ([tensor.numel() for tensor in side] for side in (inputs, outputs))
        self._exchange(self._joined_input(inputs), self._joined_output(outputs), *counts)

    def _exchange(self, source: Tensor, target: Tensor, sent: list[int], taken: list[int]) -> None:
        source = _apart(source, target, 0 if sent == taken else None)
        self._add(self.comm.all_to_all_v, source, target, sent, taken)

    def barrier(self, *after: Step) -> None:
        self._add(self.comm.barrier)
        self.after += after

    def message(self, tensor: Tensor, peer: int, tag: int, sends: bool) -> None:
        """Messages are matched in order. On the host a tag travels ahead, and is checked."""
        method = self.comm.send if sends else self.comm.recv
        if tag and not self.comm.device:
            carried = torch.tensor([tag], dtype=torch.int32, device="cpu").view(torch.uint16)
            self._add(method, carried, peer)
            self.after += [] if sends else [partial(self._check_tag, carried, tag, peer)]
        self._add(method, self._input(tensor) if sends else self._output(tensor), peer)

    def _check_tag(self, carried: Tensor, tag: int, peer: int) -> None:
        if (found := int(carried.view(torch.int32))) != tag:
            raise roundel.MismatchError(
                f"rank {peer} sent tag {found} where tag {tag} was awaited: "
                "the back end roundel matches messages in the order of their calls"
            )
