"""One rank of compare_gloo.py."""

import argparse
import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

import torch
import torch.distributed as gloo
from comparison import Cell, Report
from turns import CPUS, Contender, Team

# From roundel.h.
RDL_ALL_REDUCE = 0
RDL_FLOAT32 = 10
RDL_SUM = 0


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


def greatest(own: float) -> float:
    gloo.all_reduce(value := torch.tensor(own), gloo.ReduceOp.MAX)
    return float(value)


def measure(roundel: Roundel, count: int, seconds: float) -> Cell:
    team = Team(gloo.get_rank(), gloo.get_world_size(), greatest)
    # Roundel is bound, as under `roundel run`. Gloo has several threads a rank, and is faster free.
    rivals = (
        Contender(roundel.all_reduce, roundel.barrier, team.own_cpu),
        Contender(gloo.all_reduce, gloo.barrier, CPUS),
    )
    ours, theirs = team.take_turns(rivals, torch.empty(count), seconds)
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
