"""Draws results: for each suite a map of ratios, and for each number of ranks the times."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from .options import size_text
from .ratios import (
    MESSAGES_A_MICROSECOND,
    Ratio,
    best_peer,
    floor,
    grouped,
    in_order,
    main_reference,
    ratios,
    series,
)
from .results import HOST, Cell, Origin
from .suites import SUITES
from .targets import NEAR_COPY, NEAR_LOOP, NEAR_SWITCH
from .verdict import mean, ratio_text

RED, BLUE = "#c1121f", "#1f5fa8"
SHADES = LinearSegmentedColormap.from_list("ratios", ["#f08a7a", "white", "#6aa9dd"])
PEER_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#8c564b", "#56b4e9", "#7f3fbf")
FLOOR_STYLES = {"copy": ":", "loop": "--", "socket": "--", "switch": "--"}
FLOOR_NAMES = {"loop": "bare loop", "socket": "bare loop"}
# Beside a floor, a cell is marked only below this.
PAR = {"gpu": NEAR_COPY, "gpu-kernel": NEAR_SWITCH}


@dataclass(frozen=True)
class Row:
    label: str
    found: list[Ratio]
    par: float


def short_size(size: int) -> str:
    return size_text(size).replace(" ", "").replace("iB", "") if size else "none"


def heading(cells: list[Cell], origin: Origin) -> str:
    device = {HOST: "", "cpu": ", the cpu device"}.get(cells[0].device, f", {cells[0].device}")
    return f"{SUITES[cells[0].suite].title}: {origin.cpus} CPUs of {origin.processor}{device}"


def footnote(cells: list[Cell]) -> str:
    peers = sorted({cell.peer for cell in cells if cell.peer})
    notes = ["; ".join(peers)] if peers else []
    if any("MPI" in (cell.peer or "") and cell.type == "bfloat16" for cell in cells):
        notes.append("MPI sums bfloat16 with a user's operator, on Roundel's own vector loop.")
    if cells[0].suite == "nccl":
        notes.append("NCCL under MPS is not measured here, and may be far faster.")
    return "\n".join(notes)


def rows_of(cells: list[Cell]) -> list[Row]:
    suite = cells[0].suite
    main = grouped(ratios(cells, main_reference(suite)), lambda ratio: series(ratio.cell))
    rows = [Row(label, found, PAR.get(suite, 1)) for label, found in main.items()]
    bare = ratios(cells, floor("loop")) + ratios(cells, floor("socket"))
    return rows + ([Row("all_reduce beside bare loop", bare, NEAR_LOOP)] if bare else [])


def draw_square(axes: Any, x: float, y: int, value: float, par: float, widest: float) -> None:
    loses = value < par
    steps = math.log2(value / par)
    shade = SHADES(Normalize(-1, 1)(steps - 0.25 if loses else steps / widest))
    edge = {"edgecolor": RED, "linewidth": 1.4, "zorder": 2} if loses else {"linewidth": 0}
    axes.add_patch(Rectangle((x - 0.46, y - 0.44), 0.92, 0.88, facecolor=shade, **edge))
    weight = "bold" if loses else "normal"
    axes.text(x, y, ratio_text(value), ha="center", va="center", size=8, weight=weight)


def draw_map(axes: Any, rows: list[Row], sizes: list[int], widest: float) -> None:
    for y, row in enumerate(rows):
        for ratio in row.found:
            x = sizes.index(ratio.cell.bytes) if ratio.cell.bytes in sizes else 0
            draw_square(axes, x, y, ratio.value, row.par, widest)
        draw_square(axes, len(sizes) + 0.3, y, mean(row.found), row.par, widest)
    axes.set_xticks([*range(len(sizes)), len(sizes) + 0.3], [*map(short_size, sizes), "mean"])
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    axes.set(xlim=(-0.55, len(sizes) + 0.85), ylim=(len(rows) - 0.45, -0.55), frame_on=False)
    axes.tick_params(length=0, labelsize=8.5)


def ratio_figure(cells: list[Cell], origin: Origin) -> Figure:
    by_ranks = {n: rows_of(part) for n, part in sorted(grouped(cells, lambda c: c.ranks).items())}
    sizes = sorted({cell.bytes for cell in cells} - {0}) or [0]
    most = max(ratio.value for rows in by_ranks.values() for row in rows for ratio in row.found)
    across = min(2, len(by_ranks))
    down = math.ceil(len(by_ranks) / across)
    height = 0.27 * max(map(len, by_ranks.values())) + 0.6
    width = max(8.5, across * (0.45 * len(sizes) + 2.6))
    figure = Figure((width, down * height + 1.1), layout="constrained")
    for index, (ranks, rows) in enumerate(by_ranks.items()):
        axes = figure.add_subplot(down, across, index + 1)
        draw_map(axes, rows, sizes, max(2, math.log2(most)))
        axes.set_title(f"{ranks} ranks", size=10)
    suite = cells[0].suite
    meaning = (
        f"The floor's time over Roundel's. Red: below {PAR[suite]:.2f}."
        if suite in PAR
        else "The best peer's time over Roundel's. Red: a peer wins"
    )
    if suite not in PAR:
        has_loop = any(row.par == NEAR_LOOP for rows in by_ranks.values() for row in rows)
        meaning += ", or the bare loop by over 15%." if has_loop else "."
    figure.suptitle(f"{heading(cells, origin)}\n{meaning}", size=11)
    figure.supxlabel(footnote(cells), size=8)
    return figure


def draw_line(axes: Any, points: list[tuple[int, float]], label: str, **style: Any) -> None:
    """Where several runs give a point, their median."""
    sizes = sorted(grouped(points, lambda point: point[0]).items())
    times = [median(time for _, time in same) for _, same in sizes]
    marker = "o" if len(sizes) == 1 else None
    axes.plot([size for size, _ in sizes], times, label=label, marker=marker, ms=3, **style)


def draw_times(axes: Any, cells: list[Cell], peers: list[str]) -> None:
    for index, peer in enumerate(peers):
        points = [
            (cell.bytes, cell.peer_us) for cell in cells if cell.peer == peer and cell.peer_us
        ]
        draw_line(axes, points, peer, color=PEER_COLOURS[index % len(PEER_COLOURS)], lw=1)
    for name, style in FLOOR_STYLES.items():
        if points := [(c.bytes, c.floors_us[name]) for c in cells if name in c.floors_us]:
            label = f"floor: {FLOOR_NAMES.get(name, name)}"
            draw_line(axes, points, label, color="black", ls=style, lw=1, zorder=3)
    draw_line(axes, [(cell.bytes, cell.time_us) for cell in cells], "Roundel", color=BLUE, lw=2)
    if lost := [ratio.cell for ratio in ratios(cells, best_peer) if ratio.value < 1]:
        places = [cell.bytes for cell in lost], [cell.time_us for cell in lost]
        axes.plot(*places, "o", mfc="none", mec=RED, mew=1.6, ms=9, label="a peer wins", zorder=4)
    sizes = sorted({cell.bytes for cell in cells})
    ticks = sizes[:: math.ceil(len(sizes) / 5)]
    axes.set(xscale="log", yscale="log")
    # Flat lines would otherwise lie between two labels, and show neither.
    low, high = map(math.log10, axes.get_ylim())
    if high - low < 2:
        axes.set_ylim(10 ** math.floor(low), 10 ** math.ceil(high))
    axes.set_xticks(ticks, map(short_size, ticks))
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.grid(color="gainsboro")


def time_figure(cells: list[Cell], origin: Origin) -> Figure:
    panels = grouped(cells, series)
    across = min(4, len(panels))
    down = math.ceil(len(panels) / across)
    figure = Figure((max(8, 2.7 * across) + 2, 2.2 * down + 0.9), layout="constrained")
    legend: dict[str, Any] = {}
    for index, (name, part) in enumerate(panels.items()):
        axes = figure.add_subplot(down, across, index + 1)
        draw_times(axes, part, sorted({cell.peer for cell in cells if cell.peer}))
        axes.set_title(name, size=10)
        legend |= {line.get_label(): line for line in axes.get_lines()}
    figure.legend(legend.values(), legend, loc="outside right center", fontsize=8, frameon=False)
    figure.suptitle(f"{heading(cells, origin)}, {cells[0].ranks} ranks", size=11)
    figure.supylabel("µs a call", size=10)
    figure.supxlabel(footnote(cells), size=8)
    return figure


def actor_figure(cells: list[Cell], origin: Origin) -> Figure:
    figure = Figure((8.5, 2.6), layout="constrained")
    axes = figure.add_subplot()
    rates = [1 / cell.time_us for cell in cells]
    bars = axes.barh([cell.operation for cell in cells], rates, color=BLUE)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(MESSAGES_A_MICROSECOND, color=RED, ls="--")
    axes.set_xlabel("Million 64-byte messages a second. Dashed: the target across a runtime.")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    figure.suptitle(heading(cells, origin), size=11)
    return figure


def figures(cells: list[Cell], origin: Origin) -> Iterator[tuple[str, Figure]]:
    for (suite, device), part in grouped(in_order(cells), lambda c: (c.suite, c.device)).items():
        name = f"{suite}-cpu" if device == "cpu" else suite
        if suite == "actors":
            yield name, actor_figure(part, origin)
            continue
        yield name, ratio_figure(part, origin)
        sized = (cell for cell in part if cell.bytes)
        for ranks, some in grouped(sized, lambda cell: cell.ranks).items():
            yield f"{name}-times-{ranks}", time_figure(some, origin)


def draw(cells: list[Cell], origin: Origin, folder: Path) -> Iterator[Path]:
    """Yields each file once it is written. A palette makes them a third as large."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures(cells, origin):
        figure.savefig(raw := io.BytesIO(), format="png", dpi=100)
        image = Image.open(raw).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        image.save(path := folder / f"{name}.png", optimize=True)
        yield path
