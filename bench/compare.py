#!/usr/bin/env python3
"""Times Roundel beside its peers and the floors, draws the results, and holds them against the
targets. A run adds to the results that --out already holds, so an interrupted one can go on."""

import argparse
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from comparison import verdict
from comparison.jobs import Job, Runner
from comparison.options import find_program, make_parser, parse_size, rank_count, tcp_interface
from comparison.peers import AbsentError, Finder
from comparison.results import BadResultsError, Cell, Origin, Results
from comparison.suites import OPERATIONS, SUITES, TYPES, USUAL_SUITES, Suite

Item = TypeVar("Item")
FAILED, INTERRUPTED = 1, 130


def one_of(names: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for name in names:
            if name.replace("-", "_") == text.strip().lower().replace("-", "_"):
                return name
        raise argparse.ArgumentTypeError(f'"{text}" is not one of {", ".join(names)}')

    return parse


def list_of(parse: Callable[[str], Item]) -> Callable[[str], tuple[Item, ...]]:
    return lambda text: tuple(dict.fromkeys(map(parse, text.split(","))))


def command_line() -> argparse.ArgumentParser:
    parser = make_parser(__doc__)
    add = parser.add_argument
    usual = ", ".join(suite.name for suite in USUAL_SUITES)
    further = ", ".join(name for name, suite in SUITES.items() if suite not in USUAL_SUITES)
    suites = f"by default {usual}; also {further}"
    add("suites", nargs="*", type=one_of(SUITES), metavar="SUITE", help=suites)
    add("-n", "--ranks", type=list_of(rank_count), help="a list, such as 2,8")
    add("--operations", type=list_of(one_of(OPERATIONS)), help=f"of {', '.join(OPERATIONS)}")
    add("--types", type=list_of(one_of(TYPES)), help="of float32, bfloat16; copies take the first")
    add("--sizes", type=list_of(parse_size), help="a list, such as 8,64K,16M")
    add("--seconds", type=float, help="the time for a cell (0.04 to 0.5, by the suite)")
    mpis = "prefixes, or launchers (those on the PATH)"
    add("--mpi", type=Path, nargs="+", action="extend", metavar="PATH", help=mpis)
    add("--nccl", type=Path, metavar="PATH", help="a libnccl.so.2")
    add("--device", type=one_of(("cuda", "cpu")), default="cuda", help="cuda, or cpu to rehearse")
    add("--out", type=Path, metavar="DIR", help="for results.jsonl and the plots (BUILD/compare)")
    add("--draw", type=Path, metavar="FILE", help="measure nothing, and report on these results")
    add("--no-plots", action="store_true", help="draw nothing")
    add("--table", action="store_true", help="print every cell")
    add("--worst", type=int, default=10, metavar="N", help="how many of the worst cells (10)")
    add("--show", action="store_true", help="print the measuring commands, and run none")
    return parser


def narrowed(suite: Suite, options: argparse.Namespace) -> Suite:
    """Ranks and sizes may lie beyond a suite's own, but its peer has no further operations."""
    return replace(
        suite,
        ranks=(1,) if suite.peer == "actors" else options.ranks or suite.ranks,
        operations=tuple(o for o in options.operations or OPERATIONS if o in suite.operations),
        types=tuple(kind for kind in options.types or TYPES if kind in suite.types),
        sizes=options.sizes or suite.sizes,
        seconds=suite.seconds if options.seconds is None else options.seconds,
    )


def plan(options: argparse.Namespace) -> list[Job]:
    finder = Finder(options)
    jobs = []
    for name in dict.fromkeys(options.suites or [suite.name for suite in USUAL_SUITES]):
        suite = narrowed(SUITES[name], options)
        try:
            if not suite.calls():
                raise AbsentError("it has none of these operations and types")
            peers = finder.peers(suite)
            jobs += [Job(suite, peer, ranks) for ranks in suite.ranks for peer in peers]
        except AbsentError as error:
            print(f"{name}: skipped, since {error}", file=sys.stderr)
    return jobs


def origin_here(build: Path) -> Origin:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    digest = hashlib.sha256((build / "lib" / "libroundel.so").read_bytes()).hexdigest()
    processor = model[1] if model else platform.machine()
    return Origin(processor, len(os.sched_getaffinity(0)), tcp_interface(), digest)


def is_chosen(cell: Cell, options: argparse.Namespace) -> bool:
    wishes: list[tuple[object, Collection[object] | None]] = [(cell.suite, options.suites)]
    if cell.suite != "actors":
        wishes += [(cell.ranks, options.ranks), (cell.operation, options.operations)]
        wishes += [(cell.type, options.types), (cell.bytes, options.sizes if cell.bytes else None)]
    return all(value in wish for value, wish in wishes if wish)


def report(results: Results, cells: list[Cell], options: argparse.Namespace) -> None:
    if not cells:
        raise BadResultsError(f"{results.path} has no cells to report on")
    print(f"# {results.path}: {results.origin.cpus} CPUs of {results.origin.processor}")
    if options.table:
        verdict.print_cells(cells)
    verdict.print_verdict(cells, options.worst)
    sys.stdout.flush()
    if options.no_plots:
        return
    if importlib.util.find_spec("matplotlib") is None:
        hint = f"use --draw {results.path} with a Python that has"
        print(f"no plots, since {sys.executable} has no matplotlib: {hint}", file=sys.stderr)
        return
    from comparison import plots

    for path in plots.draw(cells, results.origin, options.out or results.path.parent):
        print(f"drew {path}", file=sys.stderr)


def measure(options: argparse.Namespace) -> int:
    jobs = plan(options)
    if options.show:
        print(*(shlex.join(job.peer.command(job.ranks)) for job in jobs), sep="\n")
        return 0
    if not jobs:
        raise BadResultsError("there is nothing to measure")
    folder = options.out or options.build / "compare"
    results = Results.resume(folder / "results.jsonl", origin_here(options.build))
    runner = Runner(jobs, results)
    print(f"{runner.total} cells to measure; {len(results.cells)} are kept", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        runner.run()
    except KeyboardInterrupt:
        print(f"interrupted: the same command goes on from {results.path}", file=sys.stderr)
        return INTERRUPTED
    # All of a suite's cells, so that measuring a few more does not narrow its plots.
    suites = {job.suite.name for job in jobs}
    report(results, [cell for cell in results.cells.values() if cell.suite in suites], options)
    return FAILED if runner.has_failed else 0


def main() -> int:
    parser = command_line()
    options = parser.parse_intermixed_args()
    if options.seconds is not None and not 0 <= options.seconds <= 3600:
        parser.error("--seconds must be from 0 to 3600")
    if options.worst < 0:
        parser.error("--worst must not be negative")
    try:
        if not options.draw:
            find_program(parser, options.build, "roundel")
            return measure(options)
        results = Results(options.draw)
        report(results, [c for c in results.cells.values() if is_chosen(c, options)], options)
    except (BadResultsError, OSError, subprocess.CalledProcessError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main())
