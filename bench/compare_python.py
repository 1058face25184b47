#!/usr/bin/env python3
"""Compares a float32 all-reduce through the Python package with a peer's, on one host.

gloo    through torch.distributed, beside its Gloo back end (needs torch)
mpi4py  on NumPy arrays, beside mpi4py on each --mpi (needs numpy and mpi4py)
c       small calls back to back, beside the same loop in C (needs numpy; torch adds a row)

Run it with the Python that configured the build tree, or any other from 3.11.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from comparison import Cell, Report, add_sizes, check_options, make_parser
from mpi_installation import UnusableMpiError, find_installation


def run_ranks(launcher: list[str], settings: dict[str, str], build: Path) -> list[Cell]:
    settings |= {"PYTHONPATH": str(build.absolute() / "python"), "OMP_NUM_THREADS": "1"}
    settings |= {"GLOO_SOCKET_IFNAME": "lo", "ROUNDEL_TRANSPORT": "shm"}
    with tempfile.TemporaryDirectory() as folder:
        command = [*launcher, sys.executable, "-B", *sys.argv, "--folder", folder]
        if status := subprocess.run(command, env=os.environ | settings, check=False).returncode:
            sys.exit(status)
        return [Cell(**cell) for cell in json.loads(Path(folder, "cells").read_text())]


def run_on_mpi(prefix: Path, options: argparse.Namespace) -> list[Cell]:
    try:
        mpi = find_installation(prefix, over_tcp=False)
    except UnusableMpiError as error:
        sys.exit(str(error))
    launcher = [str(mpi.launcher), *mpi.family.options, "-n", str(options.n)]
    settings = mpi.settings(options.n) | {"MPI4PY_LIBMPI": str(mpi.library)}
    # mpi4py asks for MPI_THREAD_MULTIPLE by default, which has its price.
    return run_ranks(launcher, settings | {"MPI4PY_RC_THREAD_LEVEL": "single"}, options.build)


def main() -> None:
    parser = make_parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("peer", type=str.lower, choices=["gloo", "mpi4py", "c"])
    parser.add_argument("--mpi", type=Path, nargs="+", default=[Path("/usr")], metavar="PREFIX")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    add_sizes(parser)
    options = parser.parse_args()
    roundel = check_options(parser, options, "roundel")
    if options.folder:
        import versus_python  # Only the ranks need the libraries.

        return versus_python.compare(options)
    if options.peer == "mpi4py":
        runs = [run_on_mpi(prefix, options) for prefix in options.mpi]
    else:
        launcher = [str(roundel), "run", "-n", str(options.n), "--bind", "none"]
        runs = [run_ranks(launcher, {}, options.build)]
    Report(options.peer, options.n, len(os.sched_getaffinity(0)), False, runs).show(options.json)


if __name__ == "__main__":
    main()
