#!/usr/bin/env python3
"""Times an all-reduce through `roundel serve` beside XGBoost's server, or measures its memory.

.ci/xgboost && bench/hosts.sh 1 bench/compare_federated.py
bench/compare_federated.py --memory
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

from comparison.options import find_program, make_parser, rank_count, size_text
from federation import (
    XGBOOST_PYTHON,
    XGBOOST_ROLES,
    Server,
    Workers,
    roundel_server,
    xgboost_server,
)

KIB = 1 << 10
MIB = 1 << 20
SIZES = [KIB << shift for shift in range(0, 17, 2)]
TURNS = 5
Row = dict[str, float]


def rounds_for(size: int) -> int:
    return max(2, min(200, 16 * MIB // size))


def compare(roundel: Path, rank: Path, workers: int, sizes: list[int]) -> Iterator[Row]:
    stock = (*XGBOOST_ROLES, "rank")
    with ExitStack() as stack:
        jobs = []
        for client, ours in ((stock, False), (stock, True), ((rank,), True)):
            server = roundel_server(roundel, workers) if ours else xgboost_server(workers)
            stack.enter_context(closing(server))
            jobs.append(stack.enter_context(closing(Workers([client] * workers, server.address))))
        for size in sizes:
            # The first turn lets gRPC open its windows.
            turns = [[job.time(size, rounds_for(size)) for job in jobs] for _ in range(1 + TURNS)]
            theirs, mixed, own = (median(times) * 1e6 for times in zip(*turns[1:], strict=True))
            yield {
                "bytes": size,
                "xgboost_us": theirs,
                "our_server_us": mixed,
                "server_ratio": theirs / mixed,
                "our_pair_us": own,
                "pair_ratio": theirs / own,
            }


@contextmanager
def own_job(roundel: Path, rank: Path, workers: int) -> Iterator[tuple[Server, Workers]]:
    with (
        closing(roundel_server(roundel, workers)) as server,
        closing(Workers([(rank,)] * workers, server.address)) as job,
    ):
        yield server, job


def measure_memory(roundel: Path, rank: Path, workers: int) -> Iterator[Row]:
    cases = [(workers, size, 10) for size in (MIB, 16 * MIB, 64 * MIB)]
    for count, size, rounds in [*cases, (100, KIB, 100), (100, MIB, 10), (workers, KIB, 100_000)]:
        with own_job(roundel, rank, count) as (server, job):
            job.time(size, max(2, rounds // 100))
            early = server.memory("VmRSS")
            began = time.perf_counter()
            job.time(size, rounds)
            yield {
                "bytes": size,
                "workers": count,
                "rounds": rounds,
                "round_us": (time.perf_counter() - began) / rounds * 1e6,
                "early_mib": early / MIB,
                "late_mib": server.memory("VmRSS") / MIB,
                "peak_mib": server.memory("VmHWM") / MIB,
                "bound_mib": (count + 2) * size / MIB + 32,
            }


def print_table(rows: Iterator[Row]) -> None:
    for index, row in enumerate(rows):
        size = size_text(int(row.pop("bytes")))
        if index == 0:
            print("#   size", *(f"{name:>13}" for name in row))
        figures = (f"{v:>13}" if isinstance(v, int) else f"{v:>13.2f}" for v in row.values())
        print(f"{size:>8}", *figures, flush=True)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("-n", type=rank_count, default=3, help="the number of workers (3)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--memory", action="store_true", help="measure the server's memory")
    parser.add_argument("--bytes", type=int, nargs="+", default=SIZES, help="1 KiB to 64 MiB")
    options = parser.parse_args()
    roundel = find_program(parser, options.build, "roundel")
    rank = find_program(parser, options.build, "roundel-federated-rank")
    if min(options.bytes) < 4:
        parser.error("--bytes must be at least 4")
    if not options.memory and not XGBOOST_PYTHON.exists():
        parser.error("XGBoost is not installed: run .ci/xgboost")
    if options.memory:
        rows = measure_memory(roundel, rank, options.n)
    else:
        rows = compare(roundel, rank, options.n, options.bytes)
    if options.json:
        document = {"format": "roundel-compare-federated", "version": 1, "results": list(rows)}
        print(json.dumps(document, indent=2))
    else:
        print_table(rows)


if __name__ == "__main__":
    main()
