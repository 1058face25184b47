"""What PyTorch's calls return: a handle on work that may still be under way."""

import atexit
import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

import roundel
from roundel._groups import poll

Step = Callable[[], object]


def _seconds(timeout: timedelta | None) -> float | None:
    """For PyTorch, a timeout of 0 is none."""
    return timeout.total_seconds() if timeout else None


class Work(dist.Work):
    """Work that is complete, or is on the stream that was current."""

    def __init__(self, outputs: Sequence[torch.Tensor] = ()) -> None:
        super().__init__()
        self._outputs = list(outputs)

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def exception(self) -> BaseException | None:
        try:
            if self.is_completed():
                self.wait()
        except roundel.Error as error:
            return error
        return None

    def is_success(self) -> bool:
        return self.exception() is None

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> Any:
        future = torch.futures.Future()
        future.set_result(self._outputs)
        return future


_completing: set[int] = set()  # the threads that are inside one of PyTorch's futures


def _complete(step: Step) -> None:
    _completing.add(threading.get_ident())
    try:
        step()
    finally:
        _completing.discard(threading.get_ident())


@atexit.register
def _let_futures_return() -> None:
    """Python ends its daemon threads by unwinding them, which aborts inside PyTorch's C++."""
    with suppress(roundel.TimedOutError):
        poll(lambda: not _completing, 1)


def complete_apart(step: Step) -> None:
    threading.Thread(target=_complete, args=(step,), name="roundel-future", daemon=True).start()


class Completer:
    """A thread that waits for work in turn, on behalf of those who hold only its future."""

    def __init__(self) -> None:
        self._steps: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="roundel-futures", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while step := self._steps.get():
            _complete(step)
            del step  # It holds tensors.

    def add(self, step: Step) -> None:
        """A future's callback runs on this thread, and may wait for the step that it adds."""
        if threading.current_thread() is self._thread:
            complete_apart(step)
        else:
            self._steps.put(step)

    def finish(self) -> None:
        self._steps.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()


class HostWork(Work):
    """A request that the library's own thread drives. `after` then moves results into place."""

    def __init__(
        self,
        outputs: Sequence[torch.Tensor],
        request: roundel.Request,
        after: list[Step],
        complete_later: Callable[[Step], None],
        forget: Step,
    ) -> None:
        super().__init__(outputs)
        self._request = request
        self._after = after
        self._complete_later = complete_later
        self._forget = forget
        self._lock = threading.Lock()
        self._future: Any = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._request.wait(_seconds(timeout))
        if self._after:
            with self._lock:
                try:
                    for step in self._after:
                        step()
                finally:
                    self._forget()
                self._after = []
        return True

    def is_completed(self) -> bool:
        done = self._request.done()
        if done and self._after:
            with suppress(roundel.Error):
                self.wait()
        return done

    def get_future(self) -> Any:
        if self._future is None:
            # Only an exception in a callback makes a future that C++ too sees as failed.
            trigger = torch.futures.Future()
            self._future = trigger.then(lambda _: self.result())
            if self._request.done():
                trigger.set_result(None)
            else:
                self._complete_later(lambda: trigger.set_result(None))
        return self._future


class StreamWork(Work):
    """Work on a CUDA stream. As with NCCL, to wait is to have the current stream wait."""

    def __init__(
        self, outputs: Sequence[torch.Tensor], comm: roundel.Communicator, stream: Any
    ) -> None:
        super().__init__(outputs)
        self._comm = comm
        self._stream = stream
        self._end = stream.record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        torch.cuda.current_stream(self._stream.device).wait_event(self._end)
        if timeout:
            poll(self._end.query, timeout.total_seconds())
        if not self._comm.closed:
            self._comm.check()
        return True

    def is_completed(self) -> bool:
        return bool(self._end.query())

    def get_future(self) -> Any:
        future = torch.futures.Future(devices=[self._stream.device])
        with torch.cuda.stream(self._stream):
            future.set_result(self._outputs)
        return future
