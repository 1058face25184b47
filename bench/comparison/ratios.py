"""Holds Roundel's time against a reference. Above 1, Roundel is the faster."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from .results import Cell
from .suites import OPERATIONS, REDUCTIONS

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
MESSAGES_A_MICROSECOND = 50


@dataclass(frozen=True)
class Ratio:
    cell: Cell
    name: str  # of the reference
    reference_us: float

    @property
    def value(self) -> float:
        return self.reference_us / self.cell.time_us


# It gets the cells of one call, of which there is one for each peer.
Reference = Callable[[list[Cell]], Ratio | None]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def best_peer(cells: list[Cell]) -> Ratio | None:
    """The machine's speed drifts between runs, so the best peer is the one with the least ratio."""
    found = (Ratio(cell, cell.peer, cell.peer_us) for cell in cells if cell.peer and cell.peer_us)
    return min(found, key=lambda ratio: ratio.value, default=None)


def open_mpi(cells: list[Cell]) -> Ratio | None:
    return best_peer([cell for cell in cells if "Open MPI" in (cell.peer or "")])


def floor(*names: str) -> Reference:
    """Their sum. It ran beside each peer, and the run with the middle ratio counts."""

    def reference(cells: list[Cell]) -> Ratio | None:
        found = [
            Ratio(cell, " + ".join(names), sum(cell.floors_us[name] for name in names))
            for cell in cells
            if cell.floors_us.keys() >= set(names)
        ]
        found.sort(key=lambda ratio: ratio.value)
        return found[(len(found) - 1) // 2] if found else None

    return reference


def message_rate(cells: list[Cell]) -> Ratio | None:
    return Ratio(cells[0], "50 million a second", 1 / MESSAGES_A_MICROSECOND)


def main_reference(suite: str) -> Reference:
    special = {"gpu": floor("copy"), "gpu-kernel": floor("switch", "copy"), "actors": message_rate}
    return special.get(suite, best_peer)


def ratios(cells: Iterable[Cell], reference: Reference) -> list[Ratio]:
    calls = grouped(cells, lambda cell: (cell.suite, cell.device, cell.ranks, cell.call))
    return [ratio for rivals in calls.values() if (ratio := reference(rivals))]


def series(cell: Cell) -> str:
    """Names the calls that differ only in size."""
    plain = cell.operation not in REDUCTIONS and cell.type in ("float32", "")
    return cell.operation if plain else f"{cell.operation} {cell.type}"


def in_order(cells: Iterable[Cell]) -> list[Cell]:
    place = {name: index for index, name in enumerate(OPERATIONS)}
    return sorted(
        cells, key=lambda c: (place.get(c.operation, 0), c.type != "float32", c.ranks, c.bytes)
    )
