"""A lane is one communicator with a way to run plans on it: on the host, or on a GPU's streams."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

import roundel
from roundel._core import in_group
from roundel._foreign import torch_stream
from roundel._library import Setting
from roundel.torch._plan import Plan
from roundel.torch._work import Completer, HostWork, Step, StreamWork, Work, complete_apart

Planner = Callable[[Plan], None]


def join(
    store: Any, key: str, rank: int, size: int, device: str | None, settings: dict[str, Setting]
) -> roundel.Communicator:
    """The id goes through PyTorch's store. It is deleted, as a later group may have this name."""
    if rank == 0:
        store.set(key, roundel.unique_id(**settings))
    comm = roundel.Communicator.from_id(
        store.get(key), rank=rank, size=size, device=device, **settings
    )
    if rank == 0:
        store.delete_key(key)
    comm.all_gather_counts(0)  # A barrier that needs no stream.
    return comm


class Lane(ABC):
    def __init__(self, comm: roundel.Communicator) -> None:
        self.comm = comm
        # A future's callback may make calls, and the library takes one thread at a time.
        # A signal handler may too, on the thread that holds the lock, and must get an error.
        self.lock = threading.RLock()

    def _issue(self, planner: Planner, request: roundel.Request | None, **how: object) -> Plan:
        if in_group():  # The call would return before it has run.
            raise roundel.InvalidUsageError("torch.distributed cannot be called inside a group")
        plan = Plan(self.comm)
        with self.lock:
            try:
                planner(plan)
                with request or (roundel.group() if len(plan.calls) > 1 else nullcontext()):
                    for call in plan.calls:
                        call(**how)
            finally:
                for operator in plan.operators:
                    operator.close()
        return plan

    @abstractmethod
    def run(self, planner: Planner, asynchronous: bool, in_turn: bool = True) -> Work:
        """Work that is not `in_turn` may complete before or after that of other calls."""

    def close(self) -> None:
        self.comm.close()


class HostLane(Lane):
    def __init__(self, comm: roundel.Communicator) -> None:
        super().__init__(comm)
        self._completer: Completer | None = None
        # Collectives whose results are yet to be copied into place, oldest first.
        self._unplaced: dict[roundel.Request, HostWork] = {}

    def run(self, planner: Planner, asynchronous: bool, in_turn: bool = True) -> Work:
        if asynchronous:
            plan = self._issue(planner, request := roundel.background())
            later = self._complete_in_turn if in_turn else complete_apart
            forget = partial(self._unplaced.pop, request, None)
            work = HostWork(plan.outputs, request, plan.after, later, forget)
            if plan.after and in_turn:
                self._place_what_is_done()
                self._unplaced[request] = work
            return work
        plan = self._issue(planner, None)
        for step in plan.after:
            step()
        return Work(plan.outputs)

    def barrier(self, asynchronous: bool) -> Work:
        """As with Gloo, earlier collectives have their results by its end, waited for or not."""
        waits = [work.wait for work in list(self._unplaced.values())]
        return self.run(lambda plan: plan.barrier(*waits), asynchronous)

    def _place_what_is_done(self) -> None:
        for work in list(self._unplaced.values()):
            if not work.is_completed():
                break

    def _complete_in_turn(self, step: Step) -> None:
        self._completer = self._completer or Completer()
        self._completer.add(step)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._unplaced.clear()
            if self._completer:
                self._completer.finish()
                self._completer = None


def _memory_of(tensor: torch.Tensor) -> torch.Tensor:
    """On a lazy conjugate or negative, record_stream() records a copy, and writes that back."""
    if not (tensor.is_conj() or tensor.is_neg()):
        return tensor
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


class StreamLane(Lane):
    """Asynchronous work goes on a stream of its own, so that the caller's stream can compute."""

    def __init__(self, comm: roundel.Communicator, device: torch.device) -> None:
        super().__init__(comm)
        self._device = device
        self._side = torch.cuda.Stream(device, priority=-1)

    def run(self, planner: Planner, asynchronous: bool, in_turn: bool = True) -> Work:
        if not asynchronous:
            return Work(self._enqueue(planner, torch_stream(self._device.index)).outputs)
        self._side.wait_stream(torch.cuda.current_stream(self._device))
        # A plan's own tensors are made on that stream too, so they can be dropped at once.
        with torch.cuda.stream(self._side):
            plan = self._enqueue(planner, self._side.cuda_stream)
        for tensor in plan.touched:
            _memory_of(tensor).record_stream(self._side)
        # A future orders streams only on its tensors' devices, so a mere sender's holds the inputs.
        return StreamWork(plan.outputs or plan.touched, self.comm, self._side)

    def _enqueue(self, planner: Planner, stream: int) -> Plan:
        plan = self._issue(planner, None, stream=stream)
        for step in plan.after:
            step()
        return plan

    def synchronize(self) -> None:
        with self.lock:
            self.comm.synchronize()
        self._side.synchronize()  # for the copies that follow the calls
