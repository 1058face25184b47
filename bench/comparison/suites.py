"""What each suite measures unless the command line says otherwise."""

from dataclasses import dataclass, replace
from typing import NamedTuple

MIB = 1 << 20
TYPES = ("float32", "bfloat16")
REDUCTIONS = ("all_reduce", "reduce_scatter", "reduce")
EVEN_COPIES = ("all_gather", "all_to_all", "broadcast", "gather", "scatter")
OPERATIONS = (*REDUCTIONS, *EVEN_COPIES, "all_gather_v", "all_to_all_v", "sendrecv", "barrier")
ACTOR_ROWS = ("stream_one_by_one", "stream_in_runs", "runtime_one_by_one", "runtime_in_runs")

HOST_SIZES = tuple(8 << shift for shift in range(0, 25, 2))
GPU_SIZES = (*HOST_SIZES[:-1], 256 * MIB)
# Between processes that share a GPU, a peer's call can take a sixth of a second at any size.
FEW_GPU_SIZES = (*HOST_SIZES[:-1:2], 256 * MIB)


class Call(NamedTuple):
    operation: str
    type: str
    bytes: int  # as asked for; 0 for a barrier

    @property
    def text(self) -> str:
        """As in `roundel bench --cells`."""
        return f"{self.operation}:{self.type}:{max(self.bytes, 1)}"


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    peer: str  # the kind, as peers.py knows it
    options: tuple[str, ...] = ()  # of the measuring program
    over_tcp: bool = False
    on_device: bool = False
    ranks: tuple[int, ...] = (2, 3, 8, 16)
    operations: tuple[str, ...] = OPERATIONS
    types: tuple[str, ...] = TYPES
    sizes: tuple[int, ...] = HOST_SIZES
    seconds: float = 0.04  # a cell

    def calls(self) -> list[Call]:
        """Only a reduction looks at its elements. The others copy bytes, so one type will do."""
        return [
            Call(operation, kind, size)
            for operation in self.operations
            for kind in (self.types if operation in REDUCTIONS else self.types[:1])
            for size in ((0,) if operation == "barrier" else self.sizes)
        ]


GPU = Suite("gpu", "One device, beside its copy bandwidth", "none", ("--floors", "copy"))
GPU = replace(GPU, on_device=True, operations=OPERATIONS[:-1], sizes=GPU_SIZES, seconds=0.05)
SLOW_GPU = replace(GPU, options=(), ranks=(2, 3, 8), sizes=FEW_GPU_SIZES)
GLOO_OPERATIONS = (*REDUCTIONS, *EVEN_COPIES)

USUAL_SUITES = (
    Suite("shm", "Shared memory", "mpi", ("--floors", "copy,loop")),
    Suite(
        "alloc",
        "Buffers from rdl_alloc",
        "mpi",
        ("--memory", "alloc", "--floors", "copy"),
        operations=OPERATIONS[:-1],
        sizes=(MIB, *(size for size in HOST_SIZES if size > MIB)),
    ),
    Suite("tcp", "TCP", "mpi", ("--floors", "socket"), over_tcp=True),
    GPU,
    replace(
        GPU,
        name="gpu-kernel",
        title="One device, with a kernel between calls",
        options=("--floors", "copy,switch", "--between", "kernel"),
        sizes=FEW_GPU_SIZES,
        seconds=0.2,  # A call among 8 takes over a millisecond, and a batch needs several.
    ),
    replace(SLOW_GPU, name="nccl", title="One device, beside NCCL", peer="nccl"),
    replace(
        SLOW_GPU,
        name="gloo",
        title="One device, through torch.distributed",
        peer="gloo",
        operations=GLOO_OPERATIONS,
    ),
    Suite("actors", "Actors", "actors", seconds=0.2),
)

PYTHON = Suite("", "", "", ranks=(2,), operations=("all_reduce",), types=TYPES[:1], seconds=0.5)
TORCH = replace(PYTHON, peer="gloo", operations=GLOO_OPERATIONS, types=TYPES, seconds=0.2)
LOOP = replace(PYTHON, sizes=HOST_SIZES[:5])
PYTHON_SUITES = (
    replace(TORCH, name="gloo-shm", title="torch.distributed, Roundel on shared memory"),
    replace(TORCH, name="gloo-tcp", title="torch.distributed over TCP", over_tcp=True),
    replace(PYTHON, name="mpi4py", title="NumPy arrays", peer="mpi4py"),
    replace(LOOP, name="numpy-loop", title="Calls back to back on arrays", peer="numpy-loop"),
    replace(LOOP, name="torch-loop", title="Calls back to back on tensors", peer="torch-loop"),
)

SUITES = {suite.name: suite for suite in (*USUAL_SUITES, *PYTHON_SUITES)}
