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
from pathlib import Path

from comparison import Cell, Report, check_options, make_parser
from mpi_installation import Installation, UnusableMpiError, find_installation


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


def prefix_on_path() -> Path:
    launcher = shutil.which("mpiexec")
    if launcher is None:
        raise UnusableMpiError("there is no mpiexec on the PATH: install an MPI, or give --mpi")
    return Path(launcher).parent.resolve().parent


def compare(options: argparse.Namespace, program: Path, arguments: list[str]) -> None:
    prefixes = options.mpi or [prefix_on_path()]
    installations = [find_installation(prefix, options.tcp) for prefix in prefixes]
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
        Report("mpi", options.n, len(os.sched_getaffinity(0)), options.tcp, runs).show(options.json)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "--mpi",
        type=Path,
        action="append",
        metavar="PREFIX",
        help="a folder that holds bin/mpiexec; may be repeated (the MPI on the PATH)",
    )
    parser.add_argument("--tcp", action="store_true", help="use TCP in place of shared memory")
    parser.add_argument("--show", action="store_true", help="print the commands and run none")
    options, arguments = parser.parse_known_args()
    program = check_options(parser, options, "roundel-vs-mpi")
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
