"""What the drivers of the comparisons share: their options, and their tables."""

import argparse
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

FORMAT_VERSION = 1
UNITS = {"": 0, "K": 10, "M": 20, "G": 30}


@dataclass(frozen=True)
class Cell:
    """One size of one operation, as Roundel and one peer ran it in the same processes."""

    operation: str
    bytes: int
    algorithm: str
    time_us: float
    peer: str
    peer_us: float
    ratio: float  # the peer's time over Roundel's


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("-n", type=int, default=2, help="the number of ranks (2)")
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parent.parent / "build",
        metavar="DIR",
        help="Roundel's build tree (build)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    return parser


def parse_size(text: str) -> int:
    typed = text.strip().upper().removesuffix("B").removesuffix("I")
    digits = typed.rstrip("KMG")
    if typed[len(digits) :] not in UNITS or int(digits) << UNITS[typed[len(digits) :]] < 4:
        raise ValueError(text)
    return int(digits) << UNITS[typed[len(digits) :]]


def size_list(text: str) -> list[int]:
    return [parse_size(part) for part in text.split(",")]


def add_sizes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sizes",
        type=size_list,
        default=[8 << shift for shift in range(0, 25, 2)],
        help="a list such as 8,64K,16M (8 B to 128 MiB by a factor of 4)",
    )
    parser.add_argument("--seconds", type=float, default=0.5, help="the time for a size (0.5)")


def check_options(parser: argparse.ArgumentParser, options: argparse.Namespace, name: str) -> Path:
    """Returns the path of the built program with that name."""
    program: Path = (options.build / "bin" / name).absolute()
    if not 2 <= options.n <= 1024:
        parser.error(f"-n is {options.n}, but must be from 2 to 1024")
    if not program.is_file():
        parser.error(f"there is no {program}: run `make`, or give --build")
    return program


def tcp_interface() -> str:
    """The one that every library is held to. with_delay.sh sets the variable."""
    return os.environ.get("ROUNDEL_INTERFACE", "").strip("= ") or "lo"


def roundel_over_tcp() -> dict[str, str]:
    return {"ROUNDEL_TRANSPORT": "tcp", "ROUNDEL_INTERFACE": tcp_interface()}


def hardest_cells(runs: list[list[Cell]]) -> list[Cell]:
    """The machine's speed drifts between runs, so the best peer is the one with the least ratio."""
    return [min(rivals, key=lambda cell: cell.ratio) for rivals in zip(*runs, strict=True)]


def size_text(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def summary(cells: list[Cell]) -> str:
    worst = min(cells, key=lambda cell: cell.ratio)
    mean = geometric_mean(cell.ratio for cell in cells)
    where = f"{size_text(worst.bytes)} ({worst.operation})"
    return f"geometric mean {mean:.2f}, worst {worst.ratio:.2f} at {where}"


@dataclass(frozen=True)
class Report:
    family: str  # of the peers, in lower case
    ranks: int
    cpus: int
    over_tcp: bool
    runs: list[list[Cell]]  # one for each peer

    def print_table(self) -> None:
        best = hardest_cells(self.runs)
        layout = "{:<14} {:>9} {:>10} {:>12} {:>12} {:>6}  {}"
        theirs = f"{self.family}_us"
        way = f", over TCP on {tcp_interface()}" if self.over_tcp else ""
        print(f"# {self.ranks} ranks on {self.cpus} CPUs{way}; ratio = {theirs} / roundel_us")
        headings = ("# operation", "size", "algorithm", "roundel_us", theirs, "ratio", "peer")
        print(layout.format(*headings))
        for cell in best:
            figures = (f"{cell.time_us:.2f}", f"{cell.peer_us:.2f}", f"{cell.ratio:.2f}")
            size = size_text(cell.bytes)
            print(layout.format(cell.operation, size, cell.algorithm, *figures, cell.peer))
        for run in self.runs:
            print(f"# against {run[0].peer}: {summary(run)}")
        if len(self.runs) > 1:
            print(f"# against the best at each size: {summary(best)}")

    def print_json(self) -> None:
        best = hardest_cells(self.runs)
        document = {
            "format": f"roundel-compare-{self.family}",
            "version": FORMAT_VERSION,
            "ranks": self.ranks,
            "cpus": self.cpus,
            "transport": "tcp" if self.over_tcp else "shm",
            "ratio_geometric_mean": geometric_mean(cell.ratio for cell in best),
            "ratio_minimum": min(cell.ratio for cell in best),
            "best": [asdict(cell) for cell in best],
            "results": [asdict(cell) for run in self.runs for cell in run],
        }
        print(json.dumps(document, indent=2))

    def show(self, as_json: bool) -> None:
        (self.print_json if as_json else self.print_table)()
