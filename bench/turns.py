"""Times several all-reduces in the same processes, in alternating batches."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

BATCHES = 5
CPUS = os.sched_getaffinity(0)


@dataclass(frozen=True)
class Contender:
    all_reduce: Callable[[Any], object]  # sums in place
    barrier: Callable[[], object]
    cpus: set[int]  # for the calling thread


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    greatest: Callable[[float], float]  # over all ranks

    @property
    def own_cpu(self) -> set[int]:
        return {sorted(CPUS)[self.rank % len(CPUS)]}

    def time_batch(self, who: Contender, values: Any, calls: int) -> float:
        """The slowest rank's mean, in seconds. Each call has new inputs, and is checked."""
        os.sched_setaffinity(0, who.cpus)
        spent = 0.0
        for number in range(calls):
            values[:] = number % 100 + self.rank
            who.barrier()
            start = time.perf_counter()
            who.all_reduce(values)
            spent += time.perf_counter() - start
            expected = number % 100 * self.size + self.size * (self.size - 1) // 2
            if not values.min() == values.max() == expected:
                sys.exit(f"rank {self.rank}: a wrong sum of {len(values)} elements")
        return self.greatest(spent / calls)

    def take_turns(self, rivals: Sequence[Contender], values: Any, seconds: float) -> list[float]:
        """Each one's median time in microseconds, on a NumPy array or a tensor."""
        start = time.perf_counter()
        for who in rivals:
            self.time_batch(who, values, 2)
        calls = max(1, int(seconds / BATCHES / self.greatest((time.perf_counter() - start) / 2)))
        rounds = [[self.time_batch(who, values, calls) for who in rivals] for _ in range(BATCHES)]
        return [median(times) * 1e6 for times in zip(*rounds, strict=True)]
