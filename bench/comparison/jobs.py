"""Runs the measuring programs, and keeps each cell as it comes."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

from .peers import Peer
from .results import Cell, Results
from .suites import ACTOR_ROWS, Call, Suite
from .verdict import describe

FLOORS = ("copy", "loop", "socket", "switch")
LEAST_BATCHES = 3
MOST_CELLS = 1024  # that a program takes
MOST_FAILURES = 3  # of a job
# What the MPIs say of themselves besides their names and versions.
WORDINESS = re.compile(r"\(R\)| Library| for Linux.*| Version:|(?<= )v(?=\d)")
PATIENCE_S = 120  # for a cell, besides its own time


class ProgramFailedError(Exception):
    """Holds the reason, and all that the program said."""


@dataclass(frozen=True)
class Job:
    """One suite, beside one peer, with one number of ranks."""

    suite: Suite
    peer: Peer
    ranks: int

    @property
    def is_of_actors(self) -> bool:
        return self.suite.peer == "actors"

    def missing(self, results: Results) -> list[Call]:
        """A cell that was given less time is measured again."""

        def is_missing(call: Call) -> bool:
            key = self.suite.name, self.peer.device, self.ranks, self.peer.path, call
            return key not in results.cells or results.cells[key].seconds < self.suite.seconds

        rows = [Call(row, "", 64) for row in ACTOR_ROWS]
        return list(filter(is_missing, rows if self.is_of_actors else self.suite.calls()))

    def command(self, calls: list[Call]) -> list[str]:
        command = [*self.peer.command(self.ranks), "--time", f"{self.suite.seconds * 1e6:.0f}us"]
        if self.is_of_actors:
            return command
        cells = ",".join(call.text for call in calls[:MOST_CELLS])
        return [*command, "--batches", str(LEAST_BATCHES), "--cells", cells]

    def cell(self, call: Call, algorithm: str, times: dict[str, float]) -> Cell:
        ours = times.pop("Roundel")
        floors = {name: times.pop(name) for name in FLOORS if name in times}
        peer, theirs = times.popitem() if times else (None, None)
        place = self.suite.name, self.peer.device, self.ranks, self.peer.path
        return Cell(*place, *call, self.suite.seconds, algorithm, ours, peer, theirs, floors)

    def parse(self, line: str, calls: list[Call]) -> Cell | None:
        """Launchers and transports print their notices on the same stream."""
        words = line.split() if self.is_of_actors else line.rstrip("\n").split("\t")
        for call in calls:
            if self.is_of_actors and words[:1] == [call.operation]:
                return self.cell(call, "", {"Roundel": float(words[2])})
            if words[:2] == ["cell", call.text]:
                names = (WORDINESS.sub("", name) for name in words[3::2])
                times = dict(zip(names, map(float, words[4::2]), strict=True))
                return self.cell(call, words[2], times)
        return None

    def launch(self, calls: list[Call]) -> Generator[Cell, None, None]:
        """The program starts in an empty folder, which its ranks may use."""
        patience = PATIENCE_S + 20 * self.suite.seconds
        said = []
        with (
            tempfile.TemporaryDirectory() as folder,
            subprocess.Popen(
                self.command(calls),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            ) as program,
        ):
            assert program.stdout
            watchdog = Watchdog(program, patience)
            try:
                for line in program.stdout:
                    if cell := self.parse(line, calls):
                        watchdog.last_news = time.monotonic()
                        yield cell
                    else:
                        said.append(line)
                program.wait()
            finally:
                watchdog.end_program()
        if watchdog.has_barked or program.returncode != 0:
            reason = f"nothing for {patience:.0f} s" if watchdog.has_barked else "an error"
            raise ProgramFailedError(f"{reason}\n{''.join(said)}".strip())


class Watchdog:
    """Ends a program that has stalled. A launcher passes the signal on to its ranks."""

    def __init__(self, program: "subprocess.Popen[str]", patience: float) -> None:
        self.program = program
        self.last_news = time.monotonic()
        self.has_barked = False
        self.over = threading.Event()
        threading.Thread(target=self.watch, args=(patience,), daemon=True).start()

    def watch(self, patience: float) -> None:
        while not self.over.wait(self.last_news + patience - time.monotonic()):
            if time.monotonic() >= self.last_news + patience:
                self.has_barked = True
                self.end_program()

    def end_program(self) -> None:
        self.over.set()
        self.program.terminate()
        try:
            self.program.wait(5)
        except subprocess.TimeoutExpired:
            self.program.kill()


class Runner:
    def __init__(self, jobs: list[Job], results: Results) -> None:
        self.jobs = jobs
        self.results = results
        self.total = sum(len(job.missing(results)) for job in jobs)
        self.done = 0
        self.start = time.monotonic()
        self.has_failed = False

    def keep(self, cell: Cell) -> None:
        self.results.add(cell)
        self.done += 1
        progress = f"{self.done:{len(str(self.total))}}/{self.total}"
        elapsed = time.monotonic() - self.start
        print(f"[{progress} {elapsed:4.0f} s] {describe(cell)}", file=sys.stderr)

    def launch(self, job: Job, calls: list[Call]) -> None:
        """Takes out of `calls` those that it measures."""
        asked = calls[:MOST_CELLS]
        with closing(job.launch(asked)) as cells:
            for cell in cells:
                calls.remove(cell.call)
                self.keep(cell)
        if calls and calls[0] in asked:
            raise ProgramFailedError("no result")

    def finish(self, job: Job) -> None:
        """After a failure, it goes on with the next operation or type."""
        calls = job.missing(self.results)
        failures = 0
        while calls and failures < MOST_FAILURES:
            try:
                self.launch(job, calls)
            except ProgramFailedError as error:
                self.has_failed = True
                failures += 1
                who = f"{job.suite.name}, {job.ranks} ranks, {job.peer.path or job.peer.device}"
                where = calls[0].text if calls else "its end"
                print(f"{who} failed at {where}, with {error}", file=sys.stderr)
                calls = [call for call in calls if call[:2] != calls[0][:2]]

    def run(self) -> None:
        for job in self.jobs:
            self.finish(job)
