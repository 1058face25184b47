"""Prints cells, and how they stand against the targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .options import size_text
from .ratios import Ratio, grouped, in_order, main_reference, ratios, series
from .results import HOST, Cell
from .targets import TARGETS, Target


def place_text(cell: Cell) -> str:
    return cell.suite if cell.device == HOST else f"{cell.suite} on {cell.device}"


def call_text(cell: Cell) -> str:
    return f"{series(cell)} {size_text(cell.bytes)}" if cell.bytes else series(cell)


def time_text(microseconds: float) -> str:
    return f"{microseconds:.3g}" if microseconds < 100 else f"{microseconds:.0f}"


def ratio_text(value: float) -> str:
    """A loss never reads as 1.00."""
    shown = min(value, 0.99) if round(value, 9) < 1 else value
    return f"{shown:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def describe(cell: Cell) -> str:
    others = ({cell.peer: cell.peer_us} if cell.peer and cell.peer_us else {}) | cell.floors_us
    beside = "".join(
        f", {name} {ratio_text(time / cell.time_us)}x" for name, time in others.items()
    )
    return (
        f"{place_text(cell)}, n={cell.ranks}, {call_text(cell)}: "
        f"{time_text(cell.time_us)} us{beside}"
    )


def mean(found: Iterable[Ratio]) -> float:
    return geometric_mean(ratio.value for ratio in found)


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    print(f"\n# {title}")
    for row in (headings, *rows):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@dataclass(frozen=True)
class Finding:
    """A target, on one device with one number of ranks."""

    target: Target
    found: list[Ratio]

    def judged(self) -> dict[str, float]:
        name = series if self.target.of_means else call_text
        parts = grouped(self.found, lambda ratio: name(ratio.cell))
        return {text: mean(part) for text, part in parts.items()}

    def share_reached(self) -> float:
        return min(self.judged().values()) / self.target.least

    def row(self) -> list[str]:
        judged, cell = self.judged(), self.found[0].cell
        worst = min(judged, key=judged.__getitem__)
        # Rounding in a mean of equal ratios must not make a miss.
        misses = sum(round(value / self.target.least, 9) < 1 for value in judged.values())
        return [
            "MISSED" if misses else "met",
            place_text(cell),
            str(cell.ranks),
            f"{self.target.least:.3g}x {self.target.text}",
            f"{misses} of {len(judged)} {'means' if self.target.of_means else 'cells'}",
            ratio_text(mean(self.found)),
            f"{ratio_text(judged[worst])} {worst}",
        ]


def findings(cells: list[Cell]) -> list[Finding]:
    every = []
    for target in TARGETS:
        covered = (cell for cell in cells if cell.suite == target.suite and target.covers(cell))
        parts = grouped(ratios(covered, target.reference), lambda r: (r.cell.device, r.cell.ranks))
        every += [Finding(target, part) for part in parts.values()]
    return sorted(every, key=Finding.share_reached)


CELL_HEADINGS = ("ratio", "suite", "ranks", "call", "algorithm", "roundel_us", "other_us", "other")


def cell_row(ratio: Ratio) -> list[str]:
    cell = ratio.cell
    where = place_text(cell), str(cell.ranks), call_text(cell), cell.algorithm or "-"
    times = time_text(cell.time_us), time_text(ratio.reference_us)
    return [ratio_text(ratio.value), *where, *times, ratio.name]


def print_worst_cells(every: list[Finding], count: int) -> None:
    """Each appears once, with the target of which it reaches the least."""
    pairs = [(ratio, finding.target.least) for finding in every for ratio in finding.found]
    pairs.sort(key=lambda pair: pair[0].value / pair[1])
    calls = grouped(pairs, lambda pair: tuple(cell_row(pair[0])[1:4]))
    rows = [[f"{least:.3g}", *cell_row(ratio)] for (ratio, least), *_ in calls.values()]
    print_table("The cells furthest from their targets", ("target", *CELL_HEADINGS), rows[:count])


def main_ratios(cells: list[Cell]) -> list[Ratio]:
    suites = grouped(cells, lambda cell: cell.suite)
    return [
        r for name, part in suites.items() for r in ratios(in_order(part), main_reference(name))
    ]


def print_means(cells: list[Cell]) -> None:
    for place, found in grouped(main_ratios(cells), lambda r: place_text(r.cell)).items():
        counts = sorted({ratio.cell.ranks for ratio in found})
        rows = []
        for name, part in (grouped(found, lambda r: series(r.cell)) | {"all": found}).items():
            by_ranks = grouped(part, lambda ratio: ratio.cell.ranks)
            rows.append(
                [name, *(ratio_text(mean(by_ranks[n])) if n in by_ranks else "-" for n in counts)]
            )
        names = sorted({ratio.name for ratio in found})
        beside = f"the best of {', '.join(names)}" if len(names) > 1 else names[0]
        print_table(
            f"{place}: geometric means, beside {beside}", ["ranks", *map(str, counts)], rows
        )


def print_cells(cells: list[Cell]) -> None:
    print_table("Every cell", CELL_HEADINGS, list(map(cell_row, main_ratios(cells))))


def print_verdict(cells: list[Cell], worst_count: int) -> None:
    if every := findings(cells):
        headings = ("verdict", "suite", "ranks", "target", "misses", "mean", "worst")
        title = "Targets, the worst first. A ratio is the other's time over Roundel's."
        print_table(title, headings, [finding.row() for finding in every])
        print_worst_cells(every, worst_count)
    print_means(cells)
    judged = [finding.target for finding in every]
    if absent := [f"{t.suite} {t.least:.3g}x {t.text}" for t in TARGETS if t not in judged]:
        print(f"\n# Not measured: {'; '.join(absent)}")
