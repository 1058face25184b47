#!/usr/bin/env python3
"""Times a PyTorch DDP step of ResNet-50 with every rank on one GPU, in milliseconds.

Roundel, Gloo, DDP with a hook that communicates no gradients, and the model without DDP take turns
in the same processes. A process has only one libnccl, so NVIDIA's runs next, in others.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHAPE = {"batch": 16, "pixels": 224, "steps": 8, "rounds": 5}
COLUMNS = {
    "alone": "no DDP",
    "silent": "silent hook",
    "nccl": "Roundel",
    "peer": "NCCL",
    "gloo": "Gloo",
}


def measure(
    options: argparse.Namespace, launcher: list[str], variants: list[str], env: dict[str, str]
) -> dict[str, float]:
    """A run that fails says so and yields nothing, which leaves the others their figures."""
    shape = [f"--{name}={getattr(options, name)}" for name in SHAPE]
    command = [options.roundel, "run", *launcher, sys.executable, HERE / "ddp_rank.py"]
    try:
        ended = subprocess.run(
            [*command, *variants, *shape],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"} | env,
            stdout=subprocess.PIPE,
            text=True,
            timeout=options.timeout,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        print(f"compare_ddp.py: {error}", file=sys.stderr)
        return {}
    lines = [line for line in ended.stdout.splitlines() if line.startswith("{")]
    return dict(json.loads(lines[-1]))


def compare(options: argparse.Namespace, ranks: int) -> dict[str, float]:
    launcher = ["-n", str(ranks)]
    ours = [*launcher, "--nccl", "--yield", options.yields]
    times = measure(options, ours, ["nccl", "silent", "alone", "gloo"], {})
    if options.nccl:
        env = {"LD_PRELOAD": str(options.nccl.absolute()), "NCCL_MULTI_RANK_GPU_ENABLE": "1"}
        if theirs := measure(options, launcher, ["nccl"], env):
            times["peer"] = theirs["nccl"]
    return times


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", dest="ranks", type=positive, nargs="+", default=[2, 4])
    parser.add_argument("--nccl", type=Path, help="NVIDIA's libnccl.so.2, 2.32 or later")
    parser.add_argument("--roundel", type=Path, default=HERE.parent / "build/bin/roundel")
    parser.add_argument("--yield", dest="yields", default="auto", help="as for `roundel run`")
    parser.add_argument("--timeout", type=positive, default=120, help="seconds for each launch")
    for name, default in SHAPE.items():
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"({default})")
    options = parser.parse_args()
    if options.nccl and not options.nccl.is_file():
        parser.error(f"there is no file {options.nccl}")

    columns = {key: title for key, title in COLUMNS.items() if key != "peer" or options.nccl}
    print("ranks", *(f"{title:>12}" for title in columns.values()), " Roundel / silent", flush=True)
    complete = True
    for ranks in options.ranks:
        times = compare(options, ranks)
        cells = [f"{times[key]:12.1f}" if key in times else f"{'failed':>12}" for key in columns]
        ratio = f"{times['nccl'] / times['silent']:17.3f}" if "nccl" in times else ""
        print(f"{ranks:5}", *cells, ratio, flush=True)
        complete &= len(times) == len(columns)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
