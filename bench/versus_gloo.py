"""One rank of compare_gloo.py."""

import argparse
import ctypes
import os
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import torch
import torch.distributed as gloo
from comparison import Cell, Report

# From roundel.h.
RDL_ALL_REDUCE = 0
RDL_FLOAT32 = 10
RDL_SUM = 0

BATCHES = 5
CPUS = os.sched_getaffinity(0)


class Roundel:
    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build / "lib" / "libroundel.so"))
        self.library.rdl_last_error.restype = c_char_p
        self.library.rdl_all_reduce.argtypes = [c_void_p] * 3 + [c_size_t, c_int, c_int, c_void_p]
        self.comm = c_void_p()
        self.must(self.library.rdl_comm_create_from_env(None, None, byref(self.comm)))

    def must(self, status: int) -> None:
        if status != 0:
            sys.exit(self.library.rdl_last_error().decode())

    def all_reduce(self, values: torch.Tensor) -> None:
        at, count = values.data_ptr(), values.numel()
        self.must(self.library.rdl_all_reduce(self.comm, at, at, count, RDL_FLOAT32, RDL_SUM, None))

    def barrier(self) -> None:
        self.must(self.library.rdl_barrier(self.comm, None))

    def algorithm(self, count: int) -> str:
        name = c_char_p()
        call = (RDL_ALL_REDUCE, c_size_t(count), RDL_FLOAT32)
        self.must(self.library.rdl_comm_algorithm(self.comm, *call, byref(name)))
        return (name.value or b"").decode()

    def destroy(self) -> None:
        self.must(self.library.rdl_comm_destroy(self.comm))


@dataclass(frozen=True)
class Contender:
    all_reduce: Callable[[torch.Tensor], object]
    barrier: Callable[[], object]
    cpus: set[int]  # for the calling thread


def time_batch(who: Contender, values: torch.Tensor, calls: int) -> float:
    """The slowest rank's mean, in seconds. Each call has new inputs, and its result is checked."""
    rank, ranks = gloo.get_rank(), gloo.get_world_size()
    os.sched_setaffinity(0, who.cpus)
    spent = 0.0
    for number in range(calls):
        values.fill_(number % 100 + rank)
        who.barrier()
        start = time.perf_counter()
        who.all_reduce(values)
        spent += time.perf_counter() - start
        expected = number % 100 * ranks + ranks * (ranks - 1) // 2
        if any(extreme != expected for extreme in values.aminmax()):
            sys.exit(f"rank {rank}: a wrong sum of {values.numel()} elements")
    slowest = torch.tensor(spent / calls)
    gloo.all_reduce(slowest, gloo.ReduceOp.MAX)
    return float(slowest)


def measure(roundel: Roundel, count: int, seconds: float) -> Cell:
    values = torch.empty(count)
    # Roundel is bound, as under `roundel run`. Gloo has several threads a rank, and is faster free.
    own_cpu = sorted(CPUS)[gloo.get_rank() % len(CPUS)]
    contenders = (
        Contender(roundel.all_reduce, roundel.barrier, {own_cpu}),
        Contender(gloo.all_reduce, gloo.barrier, CPUS),
    )
    round_seconds = sum(time_batch(who, values, 2) for who in contenders)
    calls = max(1, int(seconds / BATCHES / round_seconds))
    rounds = [[time_batch(who, values, calls) * 1e6 for who in contenders] for _ in range(BATCHES)]
    ours, theirs = (median(times) for times in zip(*rounds, strict=True))
    peer = f"Gloo of PyTorch {torch.__version__}"
    return Cell(
        "all_reduce", 4 * count, roundel.algorithm(count), ours, peer, theirs, theirs / ours
    )


def compare(options: argparse.Namespace) -> None:
    rank = int(os.environ["RANK"])
    # A store in a file, since the usual one listens on every interface.
    gloo.init_process_group("gloo", f"file://{options.store}", rank=rank, world_size=options.n)
    roundel = Roundel(options.build)
    cells = [measure(roundel, size // 4, options.seconds) for size in options.sizes]
    if rank == 0:
        Report("gloo", options.n, len(CPUS), True, [cells]).show(options.json)
    roundel.destroy()
    gloo.destroy_process_group()
