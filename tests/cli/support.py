"""What the tests of the programs share. BUILD_DIR names the build tree."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_DIR", SOURCE / "build")).absolute()
BIN = BUILD / "bin"
TEST_BIN = BUILD / "tests" / "bin"
ROUNDEL = BIN / "roundel"

PATIENCE_S = 120
SKIPPED = 77
FAILED = 1
REFUSED = 2

# The least that a benchmark will measure.
BRIEFLY = ("--time", "0")

Word = str | Path


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    """The caller's, less anything that would make it a rank or change Roundel's settings."""
    stray = re.compile(r"(ROUNDEL|MASTER|SLURM)_.*|(LOCAL_)?(RANK|WORLD_SIZE)")
    kept = {name: value for name, value in os.environ.items() if not stray.fullmatch(name)}
    return kept | {"ROUNDEL_INTERFACE": "lo", "ROUNDEL_TRACE_DIR": "off"} | (extra or {})


def run(*command: Word, env: dict[str, str] | None = None, stdin: str = "") -> Outcome:
    ended = subprocess.run(
        command,
        env=environment(env),
        input=stdin,
        capture_output=True,
        errors="replace",
        timeout=PATIENCE_S,
        check=False,
    )
    return Outcome(ended.returncode, ended.stdout, ended.stderr)


def program(name: str, variable: str = "") -> str:
    """Its path, or that of the one which `variable` names. Without it the test is skipped."""
    found = shutil.which(os.environ.get(variable, name), path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise unittest.SkipTest(f"there is no {name}")
    return found


def info_says(pattern: str) -> bool:
    return re.search(pattern, run(ROUNDEL, "info").out, re.MULTILINE) is not None


def has_gpu() -> bool:
    return info_says(r"^ +cuda 0 .*multiprocessors")


def table_rows(output: str) -> list[list[str]]:
    return [line.split() for line in output.splitlines() if not line.startswith("#")]


class Case(unittest.TestCase):
    def succeeds(self, *command: Word, env: dict[str, str] | None = None, stdin: str = "") -> str:
        outcome = run(*command, env=env, stdin=stdin)
        self.assertEqual(outcome.status, 0, f"{command}\n{outcome.out}{outcome.err}")
        return outcome.out

    def fails(
        self, status: int, cause: str, *command: Word, env: dict[str, str] | None = None
    ) -> Outcome:
        outcome = run(*command, env=env)
        self.assertEqual(outcome.status, status, f"{command}\n{outcome.out}{outcome.err}")
        self.assertIn(cause, outcome.err)
        return outcome

    def refuses_each(self, causes: dict[str, str], *command: Word) -> None:
        """`causes` maps further arguments to what the error has to say."""
        for arguments, cause in causes.items():
            with self.subTest(arguments):
                self.assertEqual(self.fails(REFUSED, cause, *command, *arguments.split()).out, "")

    def need_json(self) -> None:
        if info_says(r"^ +jansson +no"):
            self.skipTest("this build lacks jansson")

    def document(self, *command: Word) -> Any:
        self.need_json()
        return json.loads(self.succeeds(*command, "--json"))

    def folder(self) -> Path:
        made = tempfile.TemporaryDirectory()
        self.addCleanup(made.cleanup)
        return Path(made.name)


def main() -> NoReturn:
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(FAILED)
    sys.exit(SKIPPED if len(result.skipped) >= result.testsRun else 0)
