#!/usr/bin/env python3
"""Compares Roundel's float32 all-reduce over TCP with that of PyTorch's Gloo.

Run it with a Python that has torch. Both libraries are called from the same processes, in place on
the same tensors, in alternating batches. Their times include Python's part of a call.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile

from comparison import add_sizes, check_options, make_parser, roundel_over_tcp, tcp_interface


def main() -> None:
    parser = make_parser(__doc__)
    add_sizes(parser)
    parser.add_argument("--store", help=argparse.SUPPRESS)
    options = parser.parse_args()
    roundel = check_options(parser, options, "roundel")
    if options.store:
        import versus_gloo  # Loading torch takes seconds, and only the ranks need it.

        return versus_gloo.compare(options)
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"{parser.prog}: {sys.executable} has no torch")
    settings = roundel_over_tcp() | {"GLOO_SOCKET_IFNAME": tcp_interface(), "OMP_NUM_THREADS": "1"}
    # `roundel run` would put its ranks on loopback, so they get their settings after it.
    assignments = [f"{name}={value}" for name, value in settings.items()]
    launcher = [str(roundel), "run", "-n", str(options.n), "--bind", "none"]
    with tempfile.TemporaryDirectory() as folder:
        rank = ["env", *assignments, sys.executable, "-B", *sys.argv, "--store", f"{folder}/store"]
        try:
            sys.exit(subprocess.run([*launcher, *rank], check=False).returncode)
        except KeyboardInterrupt:
            sys.exit(130)


if __name__ == "__main__":
    main()
