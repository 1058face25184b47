"""One rank of compare_python.py."""

import argparse
import ctypes
import importlib.util
import json
import os
import sys
import time
from array import array
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from statistics import median
from typing import Any

import numpy
from comparison import Cell
from turns import CPUS, Contender, Team

import roundel

LOOP_CALLS, LOOP_ROUNDS, LARGEST_IN_A_LOOP = 2000, 21, 2048


class Match:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.comm = comm = roundel.Communicator.from_env()
        self.team = Team(
            comm.rank, comm.size, lambda own: comm.all_reduce(array("d", [own]), op="max")[0]
        )

    def cell(self, name: str, size: int, ours: float, peer: str, theirs: float) -> Cell:
        algorithm = self.comm.algorithm("all_reduce", size // 4)
        return Cell(name, size, algorithm, ours, peer, theirs, theirs / ours)

    def sweep(self, rivals: list[Contender], peer: str, make: Callable[[int], Any]) -> list[Cell]:
        cells = []
        for size in self.options.sizes:
            ours, theirs = self.team.take_turns(rivals, make(size // 4), self.options.seconds)
            cells.append(self.cell("all_reduce", size, ours, peer, theirs))
        return cells

    def gloo(self) -> list[Cell]:
        import torch
        import torch.distributed as dist

        # A store in a file, since the usual one listens on every interface.
        store = f"file://{self.options.folder}/store"
        dist.init_process_group("gloo", store, rank=self.comm.rank, world_size=self.comm.size)
        # Gloo has several threads a rank, and is faster unbound. Both start from the same barrier.
        rivals = [
            Contender(partial(dist.all_reduce, group=group), self.comm.barrier, cpus)
            for group, cpus in (
                (dist.new_group(backend="roundel"), self.team.own_cpu),
                (None, CPUS),
            )
        ]
        cells = self.sweep(rivals, f"Gloo of PyTorch {torch.__version__}", torch.empty)
        dist.destroy_process_group()
        return cells

    def mpi4py(self) -> list[Cell]:
        from mpi4py import MPI

        calls = self.comm.all_reduce, partial(MPI.COMM_WORLD.Allreduce, MPI.IN_PLACE)
        rivals = [Contender(call, self.comm.barrier, self.team.own_cpu) for call in calls]
        name, version = MPI.get_vendor()
        peer = f"mpi4py on {name} {'.'.join(map(str, version))}"
        return self.sweep(rivals, peer, lambda count: numpy.empty(count, "float32"))

    def time_loop(self, loop: Callable[[], object], recv: Any) -> float:
        recv[:] = 0
        self.comm.barrier()
        start = time.perf_counter()
        loop()
        spent = time.perf_counter() - start
        if not recv.min() == recv.max() == self.comm.size:
            sys.exit(f"rank {self.comm.rank}: a wrong sum of {len(recv)} elements")
        return self.team.greatest(spent / LOOP_CALLS * 1e6)

    def loops(self, name: str, wrap: Callable[[Any], Any]) -> Iterator[Cell]:
        comm = self.comm
        library = ctypes.CDLL(str(self.options.build / "lib" / "liball_reduce_loop.so"))
        library.all_reduce_loop.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_size_t] * 2

        def in_python(send: object, recv: object) -> None:
            for _ in range(LOOP_CALLS):
                comm.all_reduce(send, recv, op="sum")

        for size in (size for size in self.options.sizes if size <= LARGEST_IN_A_LOOP):
            send, recv = numpy.ones((2, size // 4), "float32")
            call = comm._handle, send.ctypes.data, recv.ctypes.data, len(send), LOOP_CALLS
            both = (
                partial(in_python, wrap(send), wrap(recv)),
                partial(library.all_reduce_loop, *call),
            )
            rounds = [[self.time_loop(loop, recv) for loop in both] for _ in range(LOOP_ROUNDS)]
            ours, theirs = map(median, zip(*rounds, strict=True))
            yield self.cell(name, size, ours, "a loop in C", theirs)

    def c(self) -> list[Cell]:
        os.sched_setaffinity(0, self.team.own_cpu)
        cells = list(self.loops("numpy", numpy.asarray))
        if importlib.util.find_spec("torch"):
            import torch

            cells += self.loops("torch", torch.from_numpy)
        return cells


def compare(options: argparse.Namespace) -> None:
    match = Match(options)
    cells = getattr(match, options.peer)()
    if match.comm.rank == 0:
        (options.folder / "cells").write_text(json.dumps(list(map(asdict, cells))))
    match.comm.close()
