"""One rank of those suites of compare.py that call from Python. It takes `--cells` and prints them
as `roundel bench` does. Each peer's libraries are loaded only when it is asked for."""

import argparse
import ctypes
from array import array
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from comparison.suites import REDUCTIONS, Call
from turns import CPUS, Contender, Task, Team

import roundel

Match = tuple[list[Contender], Task]
ROOT = 0
POISON = -1


class Rank:
    def __init__(self, options: argparse.Namespace) -> None:
        self.device: str = options.device
        self.comm = comm = roundel.Communicator.from_env()
        self.team = Team(
            comm.rank,
            comm.size,
            comm.barrier,
            lambda own: comm.all_reduce(array("d", [own]), op="max")[0],
            float(options.time.removesuffix("us")) / 1e6,
            options.batches,
        )

    def count(self, call: Call) -> int:
        """The call's argument, which for most operations is the length of one rank's block."""
        blocks = 1 if call.operation in ("all_reduce", "reduce", "broadcast") else self.team.size
        return max(1, call.bytes // (2 if call.type == "bfloat16" else 4) // blocks)

    def task(self, operation: str, send: Any, recv: Any) -> Task:
        """Each buffer has a row for each of its blocks. Sums of up to 85 ranks are exact."""
        rank, ranks = self.team.rank, self.team.size

        def value(number: int, source: int, block: int) -> int:
            return (number + source + 2 * block) % 4

        def prepare(number: int) -> None:
            if recv is not send:
                recv[:] = POISON
            for block in range(len(send)):
                send[block] = value(number, rank, block)
            if self.device == "cuda":
                send[0, 0].item()  # Waits for the stream.

        def expected(number: int, row: int) -> int:
            block = rank if len(send) > 1 else 0
            if operation in REDUCTIONS:
                return sum(value(number, source, block) for source in range(ranks))
            return value(number, row if len(recv) > 1 else ROOT, block)

        def is_right(number: int) -> bool:
            rows = enumerate(recv)
            right = all(row.min() == row.max() == expected(number, at) for at, row in rows)
            return right or (operation in ("reduce", "gather") and rank != ROOT)

        return Task(prepare, is_right)

    def mpi4py(self, call: Call) -> Match:
        import numpy
        from mpi4py import MPI

        values = numpy.empty((1, self.count(call)), call.type)
        name, version = MPI.get_vendor()
        calls = {
            "Roundel": partial(self.comm.all_reduce, values),
            f"mpi4py on {name} {'.'.join(map(str, version))}": partial(
                MPI.COMM_WORLD.Allreduce, MPI.IN_PLACE, values
            ),
        }
        rivals = [Contender(*named, self.team.own_cpu) for named in calls.items()]
        return rivals, self.task(call.operation, values, values)

    def beside_c(self, send: Any, recv: Any, address: Callable[[Any], int]) -> Match:
        comm, cpus = self.comm, self.team.own_cpu
        library = ctypes.CDLL(str(Path(roundel.__file__).parent / "lib/liball_reduce_loop.so"))
        library.all_reduce_loop.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_size_t] * 2
        arguments = comm._handle, address(send), address(recv), len(send[0])
        in_c = partial(library.all_reduce_loop, *arguments)

        def in_python(calls: int) -> None:
            for _ in range(calls):
                comm.all_reduce(send, recv, op="sum")

        loops: dict[str, Callable[[int], object]] = {"Roundel": in_python, "a loop in C": in_c}
        rivals = [Contender(name, partial(loop, 1), cpus, loop) for name, loop in loops.items()]
        return rivals, replace(self.task("all_reduce", send, recv), synchronize=lambda: None)

    def numpy_loop(self, call: Call) -> Match:
        import numpy

        send, recv = numpy.empty((2, 1, self.count(call)), call.type)
        return self.beside_c(send, recv, lambda values: values.ctypes.data)

    def torch_loop(self, call: Call) -> Match:
        import torch

        send, recv = torch.empty((2, 1, self.count(call)))
        return self.beside_c(send, recv, torch.Tensor.data_ptr)

    def torch_call(self, operation: str, send: Any, recv: Any, group: Any) -> Callable[[], object]:
        import torch
        import torch.distributed as dist

        def listed(rows: Any) -> list[Any] | None:
            """Each has a storage of its own. Rows of one tensor would spare Roundel a copy."""
            return list(map(torch.from_dlpack, rows)) if self.team.rank == ROOT else None

        flat_send, flat_recv = send.view(-1), recv.view(-1)
        function, *arguments = {
            "all_reduce": (dist.all_reduce, flat_send),
            "reduce": (dist.reduce, flat_send, ROOT),
            "broadcast": (dist.broadcast, flat_send, ROOT),
            "reduce_scatter": (dist.reduce_scatter_tensor, flat_recv, flat_send),
            "all_gather": (dist.all_gather_into_tensor, flat_recv, flat_send),
            "all_to_all": (dist.all_to_all_single, flat_recv, flat_send),
            "gather": (dist.gather, flat_send, listed(recv), ROOT),
            "scatter": (dist.scatter, flat_recv, listed(send), ROOT),
        }[operation]
        return partial(function, *arguments, group=group)

    def gloo(self, call: Call) -> Match:
        import torch
        import torch.distributed as dist

        def blocks(*whole_in: str) -> Any:
            shape = self.team.size if call.operation in whole_in else 1, self.count(call)
            return torch.empty(shape, dtype=getattr(torch, call.type), device=self.device)

        if not dist.is_initialized():
            # A store in a file, since the usual one listens on every interface.
            store = Path("store").absolute().as_uri()
            dist.init_process_group("gloo", store, rank=self.team.rank, world_size=self.team.size)
            self.group = dist.new_group(backend="roundel")
        send = blocks("reduce_scatter", "scatter", "all_to_all")
        in_place = call.operation in ("all_reduce", "reduce", "broadcast")
        recv = send if in_place else blocks("all_gather", "gather", "all_to_all")
        ours, theirs = (self.torch_call(call.operation, send, recv, g) for g in (self.group, None))
        # Gloo has several threads a rank, and is faster unbound.
        rivals = [
            Contender("Roundel", ours, self.team.own_cpu),
            Contender(f"Gloo of PyTorch {torch.__version__}", theirs, CPUS),
        ]
        wait = torch.cuda.synchronize if self.device == "cuda" else None
        return rivals, replace(self.task(call.operation, send, recv), synchronize=wait)

    def measure(self, peer: str, call: Call) -> None:
        rivals, task = getattr(self, peer.replace("-", "_"))(call)
        times = self.team.take_turns(rivals, task)
        algorithm = "-"
        if self.device == "cpu":
            algorithm = self.comm.algorithm(call.operation, self.count(call), call.type)
        if self.team.rank == 0:
            named = (f"{who.name}\t{time:.6g}" for who, time in zip(rivals, times, strict=True))
            print("\t".join(["cell", call.text, algorithm, *named]), flush=True)

    def close(self) -> None:
        if hasattr(self, "group"):
            import torch.distributed as dist

            dist.destroy_process_group()
        self.comm.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["gloo", "mpi4py", "numpy-loop", "torch-loop"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--time", required=True, help="such as 200000us")
    parser.add_argument("--batches", type=int, required=True)
    parser.add_argument("--cells", required=True)
    options = parser.parse_args()
    rank = Rank(options)
    for cell in options.cells.split(","):
        operation, kind, size = cell.split(":")
        rank.measure(options.peer, Call(operation, kind, int(size)))
    rank.close()


if __name__ == "__main__":
    main()
