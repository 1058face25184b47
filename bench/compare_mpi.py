#!/usr/bin/env python3
"""Compares Roundel with the best of several MPIs at each size.

Other arguments go to roundel-vs-mpi: an operation, --type, --sizes, --min, --max, --factor,
--memory alloc, --time and the rest of `roundel bench --help` that describes calls.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

from mpi_installation import Installation, UnusableMpiError, find_installation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Cell:
    """One size of one operation, as Roundel and one MPI ran it in the same processes."""

    operation: str
    bytes: int
    algorithm: str
    time_us: float
    peer: str
    peer_us: float
    ratio: float  # the peer's time over Roundel's


def read_cells(document: str) -> list[Cell]:
    run = json.loads(document)
    names = ("operation", "bytes", "algorithm", "time_us", "peer_us", "ratio")
    return [Cell(peer=run["peer"], **{name: row[name] for name in names}) for row in run["results"]]


def measure(mpi: Installation, ranks: int, command: list[str]) -> list[Cell]:
    environment = os.environ | mpi.settings(ranks)
    ended = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False
    )
    output = ended.stdout.decode(errors="replace")
    if ended.returncode != 0:
        raise UnusableMpiError(f"the run under {mpi.launcher} failed\n{output}".strip())
    # Launchers and transports print their notices on the same stream.
    _, opening, rest = ("\n" + output).partition("\n{\n")
    body, closing, _ = rest.partition("\n}")
    try:
        return read_cells(opening + body + closing)
    except ValueError as error:
        raise UnusableMpiError(f"the run under {mpi.launcher} gave no results\n{output}") from error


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


def print_table(ranks: int, runs: list[list[Cell]]) -> None:
    best = hardest_cells(runs)
    layout = "{:<14} {:>9} {:>10} {:>12} {:>12} {:>6}  {}"
    print(f"# {ranks} ranks on {len(os.sched_getaffinity(0))} CPUs; ratio = mpi_us / roundel_us")
    print(layout.format("# operation", "size", "algorithm", "roundel_us", "mpi_us", "ratio", "MPI"))
    for cell in best:
        figures = (f"{cell.time_us:.2f}", f"{cell.peer_us:.2f}", f"{cell.ratio:.2f}")
        size = size_text(cell.bytes)
        print(layout.format(cell.operation, size, cell.algorithm, *figures, cell.peer))
    for run in runs:
        print(f"# against {run[0].peer}: {summary(run)}")
    if len(runs) > 1:
        print(f"# against the best at each size: {summary(best)}")


def print_json(ranks: int, runs: list[list[Cell]]) -> None:
    best = hardest_cells(runs)
    document = {
        "format": "roundel-compare-mpi",
        "version": FORMAT_VERSION,
        "ranks": ranks,
        "cpus": len(os.sched_getaffinity(0)),
        "ratio_geometric_mean": geometric_mean(cell.ratio for cell in best),
        "ratio_minimum": min(cell.ratio for cell in best),
        "best": [asdict(cell) for cell in best],
        "results": [asdict(cell) for run in runs for cell in run],
    }
    print(json.dumps(document, indent=2))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("-n", type=int, default=2, help="the number of ranks (2)")
    parser.add_argument(
        "--mpi",
        type=Path,
        action="append",
        metavar="PREFIX",
        help="a folder that holds bin/mpiexec; may be repeated (the MPI on the PATH)",
    )
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(__file__).resolve().parent.parent / "build",
        metavar="DIR",
        help="Roundel's build tree (build)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--show", action="store_true", help="print the commands and run none")
    return parser


def prefix_on_path() -> Path:
    launcher = shutil.which("mpiexec")
    if launcher is None:
        raise UnusableMpiError("there is no mpiexec on the PATH: install an MPI, or give --mpi")
    return Path(launcher).parent.resolve().parent


def compare(options: argparse.Namespace, program: Path, arguments: list[str]) -> None:
    installations = [find_installation(prefix) for prefix in options.mpi or [prefix_on_path()]]
    runs = []
    for mpi in installations:
        command = [*mpi.command(options.n, program), *arguments]
        if options.show:
            settings = (f"{name}={value}" for name, value in mpi.settings(options.n).items())
            print(shlex.join(["env", *settings, *command]))
        else:
            print(f"measuring beside {mpi.library}", file=sys.stderr)
            runs.append(measure(mpi, options.n, [*command, "--json"]))
    if runs:
        (print_json if options.json else print_table)(options.n, runs)


def main() -> None:
    parser = make_parser()
    options, arguments = parser.parse_known_args()
    program = (options.build / "bin" / "roundel-vs-mpi").absolute()
    if not 2 <= options.n <= 1024:
        parser.error(f"-n is {options.n}, but must be from 2 to 1024")
    if not program.is_file():
        parser.error(f"there is no {program}: run `make`, or give --build")
    # Hear of a bad argument once and at once, not from every rank under a launcher's banners.
    checked = subprocess.run([program, *arguments, "--json", "--check"], check=False)
    if checked.returncode != 0:
        sys.exit(checked.returncode)
    try:
        compare(options, program, arguments)
    except UnusableMpiError as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
