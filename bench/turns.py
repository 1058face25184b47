"""Times several libraries in the same Python processes, as cli/measure/timing.h does in C."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

CPUS = os.sched_getaffinity(0)
MOST_BATCHES = 21


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[], object]
    cpus: set[int]  # for the calling thread
    loop: Callable[[int], object] | None = None  # makes that many calls, faster than we could


@dataclass(frozen=True)
class Task:
    """One rank's buffers. The number of a call makes its inputs new."""

    prepare: Callable[[int], object]
    is_right: Callable[[int], bool]
    # With this, a batch is queued in one span that it ends. Without, each call has its own.
    synchronize: Callable[[], object] | None = None


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    barrier: Callable[[], object]
    greatest: Callable[[float], float]  # over all ranks
    seconds: float  # for a cell
    least_batches: int

    @property
    def own_cpu(self) -> set[int]:
        return {sorted(CPUS)[self.rank % len(CPUS)]}

    def time_checked_call(self, who: Contender, task: Task, number: int) -> float:
        task.prepare(number)
        self.barrier()
        start = time.perf_counter()
        who.call()
        spent = time.perf_counter() - start
        if not task.is_right(number):
            sys.exit(f"wrong result from {who.name} on rank {self.rank}")
        return spent

    def time_queued_calls(self, who: Contender, wait: Callable[[], object], calls: int) -> float:
        call = who.call
        self.barrier()
        start = time.perf_counter()
        if who.loop:
            who.loop(calls)
        else:
            for _ in range(calls):
                call()
        wait()
        return time.perf_counter() - start

    def time_batch(self, who: Contender, task: Task, calls: int) -> float:
        """The slowest rank's mean, in seconds."""
        os.sched_setaffinity(0, who.cpus)
        if task.synchronize:
            # In place, queued calls feed on each other, so only a call of its own can be checked.
            self.time_checked_call(who, task, calls)
            spent = self.time_queued_calls(who, task.synchronize, calls)
        else:
            spent = sum(self.time_checked_call(who, task, number) for number in range(calls))
        return self.greatest(spent / calls)

    def calls_that_fill(self, who: Contender, task: Task, seconds: float) -> int:
        """Also warms up. The first call at a size may be far slower than the next."""
        self.time_checked_call(who, task, 0)
        calls = 1
        while True:
            start = time.perf_counter()
            each = self.time_batch(who, task, calls)
            spent = each * calls if task.synchronize else self.greatest(time.perf_counter() - start)
            if 2 * spent >= seconds:
                return calls
            calls *= 2

    def take_turns(self, rivals: Sequence[Contender], task: Task) -> list[float]:
        """Each one's median time in microseconds."""
        batch = self.seconds / self.least_batches / len(rivals) / 2
        lanes = [(who, self.calls_that_fill(who, task, batch)) for who in rivals]
        rounds: list[list[float]] = []
        end = time.perf_counter() + self.seconds
        while len(rounds) < self.least_batches or (
            len(rounds) < MOST_BATCHES and self.greatest(time.perf_counter() - end) < 0
        ):
            rounds.append([self.time_batch(who, task, calls) for who, calls in lanes])
        return [median(times) * 1e6 for times in zip(*rounds, strict=True)]
