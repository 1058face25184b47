"""The speeds that Roundel aims at."""

from collections.abc import Callable
from dataclasses import dataclass

from .ratios import Reference, best_peer, floor, main_reference, message_rate, open_mpi
from .results import Cell
from .suites import MIB

NEAR_LOOP = 1 / 1.15
NEAR_COPY = 0.9
NEAR_SWITCH = 1 / 1.2


@dataclass(frozen=True)
class Target:
    suite: str
    text: str
    reference: Reference
    least: float
    of_means: bool = False  # it holds for each operation's geometric mean, and not for each cell
    covers: Callable[[Cell], bool] = lambda _: True


def up_to_8(cell: Cell) -> bool:
    return cell.ranks <= 8


TARGETS = (
    Target("shm", "best MPI", best_peer, 1.5, True, lambda cell: cell.ranks == 2),
    Target("shm", "Open MPI", open_mpi, 2, True, lambda cell: cell.ranks in (8, 16)),
    Target("shm", "best MPI", best_peer, 0.95),
    Target("shm", "bare loop", floor("loop"), NEAR_LOOP),
    Target("alloc", "Open MPI", open_mpi, 4, True, lambda c: c.ranks == 8 and c.bytes >= MIB),
    Target("tcp", "best MPI", best_peer, 1.25, True),
    Target(
        "gpu",
        "copy, 256 MiB",
        floor("copy"),
        NEAR_COPY,
        covers=lambda cell: up_to_8(cell) and cell.bytes == 256 * MIB,
    ),
    Target(
        "gpu-kernel", "switch + copy", main_reference("gpu-kernel"), NEAR_SWITCH, covers=up_to_8
    ),
    Target("nccl", "NCCL", best_peer, 10, covers=up_to_8),
    Target("gloo", "Gloo", best_peer, 10, covers=up_to_8),
    Target("actors", "50 M a second", message_rate, 1, covers=lambda c: "runtime" in c.operation),
)
