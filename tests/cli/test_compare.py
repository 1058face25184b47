"""bench/compare.py: with the real programs on a few small calls, and with MPIs that are scripts."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from support import BUILD, FAILED, SOURCE, TEST_BIN, Case, Word, environment, main, run

# `make deps` puts matplotlib there.
TOOLS_PYTHON = SOURCE / ".venv" / "bin" / "python"
PYTHON = TOOLS_PYTHON if TOOLS_PYTHON.exists() else Path(sys.executable)
COMPARE = (PYTHON, "-B", SOURCE / "bench" / "compare.py", "--build", BUILD)
TWO_SIZES = ("shm", "-n", "2", "--sizes", "1K,2K", "--operations", "reduce,gather")

# It answers each cell from its table. At one that the table lacks, it runs its `ending`.
MOCK_LAUNCHER = r"""#!/bin/sh
[ "$1" = --version ] && exec echo 'mpiexec (Open MPI) 9'
echo 'A notice from the launcher.'
for cells; do :; done
for cell in $(echo "$cells" | tr , ' '); do
    grep -F "$cell" "$0.table" || . "$0.ending"
done
"""


def lines_of(folder: Path) -> list[Any]:
    return list(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))


def squeezed(text: str) -> str:
    return re.sub(" +", " ", text)


class CompareCase(Case):
    def setUp(self) -> None:
        self.out = self.folder()
        self.compare = (*COMPARE, "--out", self.out, "--seconds", "0", "--no-plots")

    def mock_mpi(self, name: str, times: dict[str, tuple[float, float]]) -> Path:
        """`times` has Roundel's and the MPI's for each cell. Returns the prefix."""
        prefix = self.out / name
        for folder in ("bin", "lib"):
            (prefix / folder).mkdir(parents=True, exist_ok=True)
        (prefix / "lib/libmpi.so.40").touch()
        (prefix / "bin/mpiexec").write_text(MOCK_LAUNCHER)
        (prefix / "bin/mpiexec").chmod(0o700)
        rows = (
            f"cell\t{cell}\tdirect\tRoundel\t{ours}\t{name}\t{theirs}\tcopy\t0.5\n"
            for cell, (ours, theirs) in times.items()
        )
        (prefix / "bin/mpiexec.table").write_text("".join(rows))
        (prefix / "bin/mpiexec.ending").write_text("echo out of luck; exit 3")
        return prefix

    def measure(self, *prefixes: Path) -> tuple[Word, ...]:
        return (*self.compare, *TWO_SIZES, "--types", "float32", "--mpi", *prefixes)


CELLS = [f"{name}:float32:{size}" for name in ("reduce", "gather") for size in (1024, 2048)]
EVEN = dict.fromkeys(CELLS, (1.0, 2.0))


class RealPrograms(CompareCase):
    def test_suites_are_measured_and_then_drawn_from_the_file_alone(self) -> None:
        launcher = shutil.which("mpiexec")
        suites = ("shm", "gpu", "gpu-kernel", "nccl", "actors")
        peers = ("--mpi", launcher or "none", "--nccl", TEST_BIN / "libmock_nccl.so")
        chosen = ("-n", "2", "--operations", "all_reduce", "--sizes", "8,64K", "--device", "cpu")
        self.succeeds(*self.compare, *suites, *peers, *chosen)
        heading, *cells = lines_of(self.out)
        self.assertEqual((heading["format"], heading["version"]), ("roundel-compare", 1))
        found = {(cell["suite"], cell["type"], *cell["floors_us"]) for cell in cells}
        expected: set[tuple[str, ...]] = {("actors", "")}
        for kind in ("float32", "bfloat16"):
            expected |= {("gpu", kind, "copy"), ("gpu-kernel", kind, "copy", "switch")}
            expected |= {("nccl", kind)}
        if launcher:
            expected |= {("shm", "float32", "copy", "loop"), ("shm", "bfloat16", "copy")}
        self.assertEqual(found, expected)

        if run(PYTHON, "-c", "import matplotlib").status != 0:
            self.skipTest("there is no matplotlib")
        elsewhere = self.folder()
        moved = shutil.copy(self.out / "results.jsonl", elsewhere)
        self.succeeds(*COMPARE, "--build", elsewhere, "--draw", moved, "nccl", "actors")
        drawn = {path.name: path.read_bytes()[:4] for path in elsewhere.glob("*.png")}
        names = ("nccl-cpu.png", "nccl-cpu-times-2.png", "actors-cpu.png")
        self.assertEqual(drawn, dict.fromkeys(names, b"\x89PNG"))


class Driver(CompareCase):
    def test_each_cell_is_held_against_its_best_peer(self) -> None:
        first = self.mock_mpi("A", EVEN | {CELLS[0]: (4, 8), CELLS[1]: (1, 9), CELLS[2]: (2, 1)})
        second = self.mock_mpi("B", EVEN | {CELLS[0]: (1, 3), CELLS[1]: (1, 8)})
        out = squeezed(self.succeeds(*self.measure(first, second), "--worst", "1"))
        self.assertIn(
            "MISSED shm 2 0.95x best MPI 1 of 4 cells 2.00 0.50 gather 1 KiB\n"
            "MISSED shm 2 1.5x best MPI 1 of 2 means 2.00 1.00 gather\n",
            out,
        )
        self.assertIn("other\n1.5 0.50 shm 2 gather 1 KiB direct 2 1 A\n\n", out)
        self.assertIn("\nreduce float32 4.00\ngather 1.00\nall 2.00\n", out)
        self.assertIn("Not measured: shm 2x Open MPI;", out)
        only = self.succeeds(*self.compare, "--draw", self.out / "results.jsonl", "--sizes", "2K")
        self.assertIn("\nmet shm 2 1.5x best MPI 0 of 2 means 4.00", squeezed(only))

    def test_an_interrupted_run_goes_on(self) -> None:
        prefix = self.mock_mpi("A", {CELLS[0]: (1, 7)})
        (prefix / "bin/mpiexec.ending").write_text("exec sleep 100")
        command = self.measure(prefix)
        with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as driver:
            assert driver.stderr
            self.assertTrue(any(line.startswith(b"[1/4") for line in driver.stderr))
            driver.send_signal(signal.SIGTERM)
            self.assertIn(b"interrupted", driver.stderr.read())
        with (self.out / "results.jsonl").open("a") as file:
            file.write('{"suite": "sh')
        self.succeeds(*self.measure(self.mock_mpi("A", EVEN)))
        self.assertEqual([cell["peer_us"] for cell in lines_of(self.out)[1:]], [7, 2, 2, 2])
        self.assertIn("4 cells to measure", run(*command, "--seconds", "1").err)

    def test_a_failure_loses_one_operation_only(self) -> None:
        prefix = self.mock_mpi("A", {cell: EVEN[cell] for cell in CELLS[1:]})
        outcome = self.fails(FAILED, f"failed at {CELLS[0]}", *self.measure(prefix))
        self.assertIn("out of luck", outcome.err)
        self.assertEqual([cell["operation"] for cell in lines_of(self.out)[1:]], ["gather"] * 2)

    def test_absent_peers_are_skipped(self) -> None:
        broken = self.mock_mpi("B", {})
        (broken / "lib/libmpi.so.40").unlink()
        command = (*self.measure(self.mock_mpi("A", EVEN), broken, self.out / "C"), "--table")
        outcome = run(*command, "gpu", "nccl", env={"CUDA_VISIBLE_DEVICES": ""})
        self.assertEqual((outcome.status, len(lines_of(self.out))), (0, 5), outcome.err)
        for cause in ("there is no libmpi.so.40", "cannot run", "gpu: skipped", "nccl: skipped"):
            self.assertIn(cause, outcome.err)
        self.fails(FAILED, "there is no --nccl", *self.compare, "nccl", "--device", "cpu")

    def test_peers_get_their_best_settings(self) -> None:
        crowd = str(len(os.sched_getaffinity(0)) + 1)
        show = (*self.compare, "-n", crowd, "--mpi", self.mock_mpi("A", {}), "--show")
        out = self.succeeds(*show, "shm")
        self.assertIn("MALLOC_MMAP_MAX_=0 ", out)
        self.assertIn("yield_when_idle=1 ", out)
        over_tcp = self.succeeds(*show, "tcp", env={"OMPI_MCA_mpi_yield_when_idle": "0"})
        for setting in ("btl=self,tcp ", "btl_tcp_if_include=lo ", "TRANSPORT=tcp ", "idle=0 "):
            self.assertNotIn(setting, out)
            self.assertIn(setting, over_tcp)

    def test_files_that_do_not_fit(self) -> None:
        command = self.measure(self.mock_mpi("A", EVEN))
        self.succeeds(*command)
        path = self.out / "results.jsonl"
        good = path.read_text()
        for old, new, cause in (
            ('"version": 1', '"version": 2', "version 2"),
            ('sha256": "', 'sha256": "0', "another library_sha256"),
            ('"time_us": 1.0', '"time_us": "soon"', "line 2 "),
        ):
            path.write_text(good.replace(old, new))
            self.assertNotIn("Traceback", self.fails(FAILED, cause, *command).err)

    def test_bad_command_lines(self) -> None:
        causes = {
            "quick": "one of shm,",
            "-n 2,1": "from 2 to 1024",
            "--sizes big": '"big"',
            "--seconds nan": "from 0 to 3600",
            f"--build {self.out}": "run `make`",
        }
        self.refuses_each(causes, *self.compare)


if __name__ == "__main__":
    main()
