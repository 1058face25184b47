"""Unmodified PyTorch and CuPy under `roundel run --nccl`, with all ranks on one GPU."""

import json
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from support import ROUNDEL, Case, Outcome, Word, has_gpu, main, run

HERE = Path(__file__).resolve().parent
RANK = HERE / "torch_rank.py"
PYTHON = (sys.executable, "-B")
TORCHRUN = (*PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
SCENARIOS = 10
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
NON_BLOCKING = {"TORCH_NCCL_USE_COMM_NONBLOCKING": "1"}


def ranks(count: int, *options: str) -> tuple[Word, ...]:
    return ("-n", str(count), *PYTHON, RANK, *options)


# For each job: its ranks, what follows `roundel run --nccl`, and its environment.
JOBS: dict[str, tuple[int, tuple[Word, ...], dict[str, str]]] = {
    "2 ranks": (2, ranks(2, "--no-destroy"), {}),
    "2 ranks, torchrun, expandable": (2, (*TORCHRUN, "--nproc-per-node=2", RANK), EXPANDABLE),
    "2 ranks over TCP": (2, ranks(2), {"ROUNDEL_TRANSPORT": "tcp"}),
    "4 ranks, eager": (4, ranks(4, "--eager"), {}),
    "4 ranks, non-blocking, expandable": (4, ranks(4, "--eager"), EXPANDABLE | NON_BLOCKING),
}


def need(module: str) -> None:
    if not find_spec(module) or not has_gpu():
        raise unittest.SkipTest(f"this needs a GPU and {module}")


def launch(command: tuple[Word, ...], env: dict[str, str]) -> Outcome:
    quiet = {"NCCL_DEBUG": "WARN", "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return run(ROUNDEL, "run", "--nccl", "--bind=none", "--gpus=1", *command, env=quiet | env)


def reports(outcome: Outcome) -> list[dict[str, Any]]:
    return [json.loads(line) for line in outcome.out.splitlines() if line.startswith("{")]


class PyTorch(Case):
    outcomes: ClassVar[dict[str, Outcome]]

    @classmethod
    def setUpClass(cls) -> None:
        """Importing torch takes longer than the scenarios do, so the jobs run side by side."""
        need("torch")
        with ThreadPoolExecutor(len(JOBS)) as pool:
            ended = pool.map(lambda job: launch(job[1], job[2]), JOBS.values())
        cls.outcomes = dict(zip(JOBS, ended, strict=True))

    def test_each_scenario_is_right(self) -> None:
        for job, outcome in self.outcomes.items():
            first_faults = {r["scenario"]: r for r in reversed(reports(outcome)) if r["faults"]}
            for scenario, report in first_faults.items():
                with self.subTest(job=job, scenario=scenario, rank=report["rank"]):
                    self.fail("\n".join(report["faults"]))

    def test_each_job_ends_cleanly(self) -> None:
        for job, outcome in self.outcomes.items():
            with self.subTest(job):
                done = [report["scenario"] for report in reports(outcome) if report["rank"] == 0]
                story = f"rank 0 got through {done}\n{outcome.err[-2500:]}"
                self.assertEqual(outcome.status, 0, story)
                self.assertEqual(len(reports(outcome)), SCENARIOS * JOBS[job][0], story)
                self.assertTrue("played by Roundel" in outcome.err, story)
                self.assertFalse("NCCL WARN" in outcome.err, story)

    def test_two_runs_agree_bit_for_bit(self) -> None:
        digests: dict[tuple[int, str], list[str]] = {}
        for job, outcome in self.outcomes.items():
            for report in reports(outcome):
                if report["digest"]:
                    key = (JOBS[job][0], report["scenario"])
                    digests.setdefault(key, []).append(report["digest"])
        self.assertCountEqual(digests, [(2, "ddp"), (2, "fsdp2"), (4, "ddp"), (4, "fsdp2")])
        for (size, scenario), found in digests.items():
            count = sum(job[0] for job in JOBS.values() if job[0] == size)
            self.assertEqual(found, found[:1] * count, f"{scenario} on {size} ranks")


class KilledRank(Case):
    def test_the_others_name_it_within_two_seconds(self) -> None:
        need("torch")
        outcome = launch(ranks(3, "--kill"), {})
        by_rank = {report["rank"]: report for report in reports(outcome)}
        self.assertCountEqual(by_rank, range(3), outcome.err[-2500:])
        for survivor in (by_rank[0], by_rank[1]):
            delay = survivor["heard_at"] - by_rank[2]["killed_at"]
            print(f"rank {survivor['rank']} heard after {delay:.2f} s", file=sys.stderr)
            self.assertRegex(survivor["message"], r"rank 2 \(process \d+\) died")
            self.assertLess(delay, 2)


class CuPy(Case):
    def test_its_collectives(self) -> None:
        need("cupy")
        outcome = launch((*PYTHON, HERE / "cupy_ranks.py"), {})
        self.assertEqual(outcome.status, 0, outcome.err[-2500:])
        self.assertIn("played by Roundel", outcome.err)


if __name__ == "__main__":
    main()
