"""roundel-vs-mpi, and its driver."""

import json
import os
import shutil
import sys
from pathlib import Path

from support import (
    BIN,
    BRIEFLY,
    BUILD,
    FAILED,
    REFUSED,
    SOURCE,
    Case,
    Word,
    info_says,
    main,
    table_rows,
)

DRIVER = (sys.executable, "-B", SOURCE / "bench" / "compare_mpi.py", "--build", BUILD, *BRIEFLY)

MOCK_LAUNCHER = """#!/bin/sh
[ "$1" = --version ] && exec echo 'mpiexec (Open MPI) 9'
echo 'A notice from the launcher.'
cat "$0.json"
"""


class WithMpi(Case):
    """Beside the MPI on the PATH."""

    def setUp(self) -> None:
        if not shutil.which("mpiexec"):
            self.skipTest("there is no MPI")
        self.need_json()

    def test_every_operation(self) -> None:
        report = self.document(*DRIVER, "all", "-n", "3", "--size", "6K")
        self.assertEqual(len({cell["operation"] for cell in report["best"]}), 12)
        self.assertIn("MPI", report["best"][0]["peer"])

    def test_in_place_in_shared_buffers(self) -> None:
        options = ("--in-place", "--memory", "alloc", "--type", "int64", "--op", "xor")
        out = self.succeeds(*DRIVER, "all", "--size", "256K", *options)
        self.assertEqual(len(table_rows(out)), 10)

    def test_over_tcp(self) -> None:
        if info_says("transport tcp +no"):
            self.skipTest("this build has no network")
        report = self.document(*DRIVER, "--tcp", "--sizes", "8,1M")
        self.assertEqual((report["transport"], len(report["best"])), ("tcp", 2))


class Driver(Case):
    def setUp(self) -> None:
        self.need_json()

    def mock_mpi(self, name: str, times: list[tuple[float, float]]) -> tuple[Word, Path]:
        """Options for an MPI whose run gives these times of Roundel's and its own, one a size."""
        prefix = self.folder()
        for folder in ("bin", "lib"):
            (prefix / folder).mkdir()
        (prefix / "lib/libmpi.so.40").touch()
        (prefix / "bin/mpiexec").write_text(MOCK_LAUNCHER)
        (prefix / "bin/mpiexec").chmod(0o700)
        rows = [
            {"operation": "all_reduce", "algorithm": "direct", "bytes": 1024 << index}
            | {"time_us": ours, "peer_us": theirs, "ratio": theirs / ours}
            for index, (ours, theirs) in enumerate(times)
        ]
        document = json.dumps({"peer": name, "results": rows}, indent=2)
        (prefix / "bin/mpiexec.json").write_text(document)
        return "--mpi", prefix

    def test_each_size_is_held_against_its_best_peer(self) -> None:
        peers = (*self.mock_mpi("A", [(4, 8), (1, 9)]), *self.mock_mpi("B", [(1, 3), (1, 8)]))
        out = self.succeeds(*DRIVER, *peers)
        self.assertEqual([row[-2:] for row in table_rows(out)], [["2.00", "A"], ["8.00", "B"]])
        self.assertIn("best at each size: geometric mean 4.00, worst 2.00 at 1 KiB", out)
        report = self.document(*DRIVER, *peers)
        self.assertEqual((report["version"], report["ratio_minimum"]), (1, 2))
        self.assertEqual(len(report["results"]), 4)

    def test_peers_get_their_best_settings(self) -> None:
        show = (*DRIVER, *self.mock_mpi("A", []), "--show")
        crowd = str(len(os.sched_getaffinity(0)) + 1)
        out = self.succeeds(*show, "-n", crowd)
        self.assertIn("MALLOC_MMAP_MAX_=0 ", out)
        self.assertIn("yield_when_idle=1 ", out)
        for setting in ("btl=self,tcp ", "btl_tcp_if_include=lo ", "ROUNDEL_TRANSPORT=tcp "):
            self.assertNotIn(setting, out)
            self.assertIn(setting, self.succeeds(*show, "--tcp"))
        own = {"OMPI_MCA_mpi_yield_when_idle": "0"}
        self.assertIn("yield_when_idle=0 ", self.succeeds(*show, "-n", crowd, env=own))

    def test_bad_installations(self) -> None:
        option, prefix = self.mock_mpi("A", [])
        breakages = (
            ("bin/mpiexec.json", "failed"),
            ("lib/libmpi.so.40", "there is no libmpi.so.40"),
            ("bin/mpiexec", "cannot run"),
        )
        for part, cause in breakages:
            (prefix / part).unlink()
            self.assertNotIn("Traceback", self.fails(FAILED, cause, *DRIVER, option, prefix).err)

    def test_bad_command_lines(self) -> None:
        causes = {
            "-n 1": "from 2 to 1024",
            "--size big": '"big"',
            "--type bfloat16": "no floats below float32",
            "--op average": "no average",
            "--size 8G": "elements a call",
            "--device cuda": '"--device"',
            f"--build {self.folder()}": "run `make`",
        }
        self.refuses_each(causes, *DRIVER)

    def test_bad_libraries(self) -> None:
        program = BIN / "roundel-vs-mpi"
        self.fails(REFUSED, "--library is needed", program)
        self.fails(FAILED, "not an MPI library", program, "--library", BUILD / "lib/libroundel.so")


if __name__ == "__main__":
    main()
