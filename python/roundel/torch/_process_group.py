"""A process group in Python, so that one wheel serves every version of PyTorch.

The methods have the names under which PyTorch calls them, of which some have changed over time.
"""

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta
from types import FrameType, SimpleNamespace
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor

import roundel
from roundel._core import in_group
from roundel._foreign import torch_gpu_kind
from roundel._library import Setting
from roundel.torch import NAME
from roundel.torch._lanes import HostLane, Lane, Planner, StreamLane, join
from roundel.torch._plan import Plan, Tensors, operator_name
from roundel.torch._work import Work

_SUM = dist.ReduceOp.SUM
_DEFAULTS = SimpleNamespace(reduceOp=_SUM, rootRank=0, asyncOp=True)
_DONE = Work()


def _only(tensors: Tensors) -> Tensor:
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise ValueError(f"the back end roundel takes one tensor a rank, not {len(tensors)}")
    return tensors[0]


def _calling_batch() -> FrameType | None:
    """The frame of the batch_isend_irecv() that has called isend() or irecv(), if one has.

    PyTorch hands a batch to a Python group one message at a time, and does not say that they belong
    together. But on a stream they can only progress side by side if they are enqueued as one group.
    """
    frame: FrameType | None = sys._getframe()
    for _ in ("_message", "send or recv", "isend or irecv", "its caller"):
        frame = frame and frame.f_back
    return frame if frame and frame.f_code is dist.batch_isend_irecv.__code__ else None


class _Gathering(threading.local):
    """What one thread has begun with several calls."""

    planners: list[Planner] | None = None  # while it coalesces
    batch: tuple[FrameType, Work] | None = None
    left_in_batch = 0


class ProcessGroup(dist.ProcessGroup):
    """It joins the host's communicator at once, and a GPU's with its first tensor there."""

    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._store, self._rank, self._size = store, rank, size
        self._name, self._description = "", "undefined"
        self._settings: dict[str, Setting] = {}
        if "ROUNDEL_TIMEOUT" not in os.environ:
            self._settings["timeout"] = timeout
        self._host = HostLane(join(store, "host", rank, size, None, self._settings))
        self._host_lock, self._host_all_reduce = self._host.lock, self._host.comm.all_reduce
        self._gpus: dict[tuple[int, int | None], StreamLane] = {}
        self._gathering = _Gathering()

    def _lane(self, tensor: Tensor, peer: int | None = None) -> Lane:
        """As with NCCL, a pair of ranks has its own lane on a GPU, which needs no other rank."""
        if tensor.is_cpu:
            return self._host
        if not tensor.is_cuda:
            raise TypeError(f"the back end roundel takes CPU and CUDA tensors, not {tensor.device}")
        if (place := (tensor.get_device(), peer)) not in self._gpus:
            key, rank, size = "cuda", self._rank, self._size
            if peer is not None:
                key, rank, size = f"cuda/{min(rank, peer)}-{max(rank, peer)}", int(rank > peer), 2
            device = f"{torch_gpu_kind()}:{tensor.get_device()}"
            comm = join(self._store, key, rank, size, device, self._settings)
            self._gpus[place] = StreamLane(comm, tensor.device)
        return self._gpus[place]

    def _run(self, tensor: Tensor, opts: Any, planner: Planner) -> Work:
        if self._gathering.planners is not None:
            self._gathering.planners.append(planner)
            return _DONE
        return self._lane(tensor).run(planner, opts.asyncOp)

    def _at_once(self, opts: Any, method: Any, *tensors: Tensor, **options: object) -> bool:
        """Tries a blocking call on the host without a plan, which costs more than a small call.

        The library refuses, having done nothing, just those tensors that need one.
        """
        if opts.asyncOp or not tensors[0].is_cpu or in_group():
            return False
        try:
            with self._host.lock:
                method(*tensors, **options)
        except (ValueError, TypeError):
            return False
        return True

    def allreduce(self, tensors: Tensors, opts: Any = _DEFAULTS) -> Work:
        # As _at_once(), written out for the commonest call. Each look at one of PyTorch's objects
        # costs as much as the exchange does, so a group without GPUs does not ask for the device.
        if not (
            getattr(opts, "asyncOp", True) or (self._gpus and tensors[0].is_cuda) or in_group()
        ):
            try:
                (tensor,) = tensors
                with self._host_lock:
                    if (op := opts.reduceOp) == _SUM:
                        self._host_all_reduce(tensor)
                    else:
                        self._host_all_reduce(tensor, op=operator_name(op))
                return _DONE
            except (ValueError, TypeError):
                pass
        if isinstance(opts, dist.ReduceOp | dist.ReduceOp.RedOpType):  # The group's short form.
            opts = SimpleNamespace(reduceOp=opts, asyncOp=True)
        return self.allreduce_coalesced([_only(tensors)], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = _DEFAULTS) -> Work:
        return self._run(tensors[0], opts, lambda plan: plan.all_reduce(tensors, opts.reduceOp))

    def reduce(self, tensors: Tensors, opts: Any = _DEFAULTS) -> Work:
        own = _only(tensors)
        return self._run(own, opts, lambda plan: plan.reduce(own, opts.reduceOp, opts.rootRank))

    def broadcast(self, tensors: Tensors, opts: Any = _DEFAULTS) -> Work:
        own = _only(tensors)
        if isinstance(opts, int):  # The group's short form.
            opts = SimpleNamespace(rootRank=opts, asyncOp=True)
        if self._at_once(opts, self._host.comm.broadcast, own, root=opts.rootRank):
            return _DONE
        return self._run(own, opts, lambda plan: plan.broadcast(own, opts.rootRank))

    def allgather(self, lists: Sequence[Tensors], inputs: Tensors, opts: Any = _DEFAULTS) -> Work:
        return self._run(inputs[0], opts, lambda plan: plan.all_gather_lists(lists, inputs))

    def allgather_coalesced(
        self, by_rank: Sequence[Tensors], inputs: Tensors, opts: Any = _DEFAULTS
    ) -> Work:
        return self.allgather(list(zip(*by_rank, strict=True)), inputs, opts)

    def all_gather_single(self, output: Tensor, own: Tensor, opts: Any = _DEFAULTS) -> Work:
        if self._at_once(opts, self._host.comm.all_gather, own, output):
            return _DONE
        return self.all_gather_single_coalesced([output], [own], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = _DEFAULTS
    ) -> Work:
        return self._run(inputs[0], opts, lambda plan: plan.all_gather(outputs, inputs))

    def reduce_scatter(
        self, outputs: Tensors, lists: Sequence[Tensors], opts: Any = _DEFAULTS
    ) -> Work:
        op = opts.reduceOp
        return self._run(
            outputs[0], opts, lambda plan: plan.reduce_scatter_lists(outputs, lists, op)
        )

    def reduce_scatter_single(self, output: Tensor, whole: Tensor, opts: Any = _DEFAULTS) -> Work:
        op = operator_name(opts.reduceOp)
        if self._at_once(opts, self._host.comm.reduce_scatter, whole, output, op=op):
            return _DONE
        return self.reduce_scatter_single_coalesced([output], [whole], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Any = _DEFAULTS
    ) -> Work:
        op = opts.reduceOp
        return self._run(inputs[0], opts, lambda plan: plan.reduce_scatter(outputs, inputs, op))

    def gather(self, lists: Sequence[Tensors], inputs: Tensors, opts: Any = _DEFAULTS) -> Work:
        own = _only(inputs)
        return self._run(own, opts, lambda plan: plan.gather(lists, own, opts.rootRank))

    def scatter(self, outputs: Tensors, lists: Sequence[Tensors], opts: Any = _DEFAULTS) -> Work:
        own = _only(outputs)
        return self._run(own, opts, lambda plan: plan.scatter(own, lists, opts.rootRank))

    def all_to_all_single(
        self,
        output: Tensor,
        source: Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = _DEFAULTS,
    ) -> Work:
        rows = output_rows, input_rows
        return self._run(source, opts, lambda plan: plan.all_to_all(output, source, *rows))

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = _DEFAULTS) -> Work:
        return self._run(inputs[0], opts, lambda plan: plan.all_to_all_lists(outputs, inputs))

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def barrier(self, opts: Any = _DEFAULTS) -> Work:
        """It also waits for the group's collectives on GPUs, and raises their errors."""
        for (_, peer), lane in self._gpus.items():
            if peer is None:
                lane.synchronize()
        return self._host.barrier(opts.asyncOp)

    def _message(self, tensor: Tensor, peer: int, tag: int, sends: bool) -> Work:
        if not 0 <= peer < self._size:
            raise ValueError(f"the peer is {peer}, but the ranks are 0 to {self._size - 1}")
        if self._gathering.planners is not None:
            return self._run(tensor, _DEFAULTS, lambda plan: plan.message(tensor, peer, tag, sends))
        if frame := _calling_batch():
            return self._batch(frame)
        if peer == self._rank:
            raise ValueError("a message to oneself needs batch_isend_irecv()")
        lane = self._lane(tensor, peer)
        peer = peer if lane is self._host else 1 - lane.comm.rank
        return lane.run(lambda plan: plan.message(tensor, peer, tag, sends), True, in_turn=False)

    def _batch(self, frame: FrameType) -> Work:
        """The first message starts them all, and the others share its work."""
        state = self._gathering
        if not state.batch or state.batch[0] is not frame:
            batch = frame.f_locals["p2p_op_list"]

            def planner(plan: Plan) -> None:
                for each in batch:
                    plan.message(each.tensor, each.group_peer, each.tag, each.op is dist.isend)

            state.batch = frame, self._lane(batch[0].tensor).run(planner, True, in_turn=False)
            state.left_in_batch = len(batch)
        work = state.batch[1]
        state.left_in_batch -= 1
        if state.left_in_batch == 0:
            state.batch = None
        return work

    def _start_coalescing(self, device: torch.device) -> None:
        self._gathering.planners = []

    def _end_coalescing(self, device: torch.device) -> Work:
        planners, self._gathering.planners = self._gathering.planners or [], None

        def planner(plan: Plan) -> None:
            for each in planners:
                each(plan)

        return self._lane(torch.empty(0, device=device)).run(planner, True, in_turn=False)

    def send(self, tensors: Tensors, peer: int, tag: int = 0) -> Work:
        return self._message(_only(tensors), peer, tag, True)

    def recv(self, tensors: Tensors, peer: int, tag: int = 0) -> Work:
        return self._message(_only(tensors), peer, tag, False)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> NoReturn:
        raise roundel.UnsupportedError("the back end roundel needs the source of a receive")

    def shutdown(self) -> None:
        with ExitStack() as closing:
            for lane in (self._host, *self._gpus.values()):
                closing.callback(lane.close)

    def abort(self) -> None:
        for lane in (self._host, *self._gpus.values()):
            lane.comm.abort()

    # The base class keeps these in its C++ back ends, and this group has none.

    def getBackendName(self) -> str:
        return NAME

    name = _get_backend_name = getBackendName

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    group_name, _set_group_name = property(getGroupName), setGroupName
    group_desc, _set_group_desc = property(getGroupDesc), setGroupDesc

    def get_group_store(self) -> Any:
        return self._store

    @property
    def _device_types(self) -> list[torch.device]:
        kinds = ("cpu", "cuda") if torch.cuda.is_available() else ("cpu",)
        return [torch.device(kind) for kind in kinds]

    def _get_backend(self, device: torch.device) -> Any:
        return self

    supports_coalescing = supports_splitting = supports_time_estimate = False

    def _has_hooks(self) -> bool:
        return False

    def _set_sequence_number_for_group(self) -> None:
        """The library numbers calls by itself."""
