"""roundel-vs-mpi."""

import shlex
import sys

from support import (
    BIN,
    BRIEFLY,
    BUILD,
    FAILED,
    SOURCE,
    Case,
    info_says,
    main,
    program,
    table_rows,
)

PROGRAM = BIN / "roundel-vs-mpi"


class WithMpi(Case):
    """Beside the MPI on the PATH."""

    def command(self, suite: str, ranks: int) -> list[str]:
        """As compare.py would start it, less the floors."""
        launcher = program("mpiexec")
        driver = (sys.executable, "-B", SOURCE / "bench" / "compare.py", "--build", BUILD)
        shown = self.succeeds(*driver, suite, "-n", str(ranks), "--mpi", launcher, "--show")
        return [*shlex.split(shown.partition("--floors")[0]), *BRIEFLY]

    def test_every_operation_on_bfloat16(self) -> None:
        out = self.succeeds(*self.command("shm", 3), "all", "--size", "6K", "--type", "bfloat16")
        self.assertEqual(len({row[0] for row in table_rows(out)}), 12)
        self.assertRegex(out, "# peer: .*MPI")

    def test_in_place_in_shared_buffers(self) -> None:
        options = ("--size", "256K", "--in-place", "--type", "int64", "--op", "xor")
        out = self.succeeds(*self.command("alloc", 2), "all", *options)
        self.assertEqual(len(table_rows(out)), 10)

    def test_over_tcp(self) -> None:
        if info_says("transport tcp +no"):
            self.skipTest("this build has no network")
        out = self.succeeds(*self.command("tcp", 2), "--sizes", "8,1M")
        self.assertEqual([row[1] for row in table_rows(out)], ["8", "1048576"])


class BadInput(Case):
    def test_bad_command_lines(self) -> None:
        causes = {
            "": "--library is needed",
            "--size big": '"big"',
            "--type float16": "only our sum of bfloat16",
            "--type bfloat16 --op max": "only our sum of bfloat16",
            "--op average": "no average",
            "--size 8G": "elements a call",
            "--device cuda": '"--device"',
        }
        self.refuses_each(causes, PROGRAM)

    def test_a_bad_library(self) -> None:
        self.fails(FAILED, "not an MPI library", PROGRAM, "--library", BUILD / "lib/libroundel.so")


if __name__ == "__main__":
    main()
