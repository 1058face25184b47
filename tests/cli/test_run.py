"""`roundel run`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from support import (
    BIN,
    PATIENCE_S,
    ROUNDEL,
    TEST_BIN,
    Case,
    Outcome,
    environment,
    info_says,
    main,
    run,
)

ALL_REDUCE = BIN / "example-all-reduce"
# A rank starts a helper in a session of its own, and prints the ids of self, parent and helper.
FAMILY = "setsid sleep 300 >/dev/null 2>&1 & echo $$ $PPID $!; "


def is_alive(process: int) -> bool:
    try:
        status = Path(f"/proc/{process}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
    return status.rpartition(")")[2].split()[0] != "Z"


def restore_signals() -> None:
    """A test run in the background, or under nohup, inherits ignored signals."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def shell_ranks(ranks: int, script: str, *options: str) -> list[str]:
    return [str(ROUNDEL), "run", "-n", str(ranks), *options, "sh", "-c", script]


class KeepingGoing(Case):
    # Rank 1 fails at once, and rank 0 goes on until the supervisor has reaped it.
    OUTLIVES = """
        [ "$RANK" = 1 ] && { echo $$ >"$0.new"; mv "$0.new" "$0"; exit 7; }
        until [ -s "$0" ] && ! kill -0 "$(cat "$0")" 2>/dev/null; do sleep 0.01; done
        sleep 0.1; exit "$1"
    """

    def outlive(self, status: int, *options: str) -> Outcome:
        job = shell_ranks(2, self.OUTLIVES, "--grace", "1ms", *options)
        return run(*job, self.folder() / "pid", str(status))

    def test_the_others_may_succeed(self) -> None:
        outcome = self.outlive(0, "--keep-going")
        self.assertEqual(outcome.status, 0)
        self.assertIn("rank 1 failed: it exited with status 7; the others go on", outcome.err)

    def test_if_they_fail_too_the_first_failure_counts(self) -> None:
        self.assertEqual(self.outlive(3, "--keep-going").status, 7)

    def test_a_failure_after_a_success_counts(self) -> None:
        script = self.OUTLIVES.replace("exit 7", "exit 0")
        self.fails(3, "rank 0", *shell_ranks(2, script, "--keep-going"), self.folder() / "pid", "3")

    def test_a_short_soak(self) -> None:
        if not info_says(r"transport tcp +yes"):
            self.skipTest("this build has no network")
        soak = (BIN / "roundel-soak", "--for=1s", "--kill-every=50ms", "--reign=3", "--pairs")
        outcome = run(ROUNDEL, "run", "-n", "5", "--replace", "1000", *soak)
        self.assertRegex(outcome.out, r" [1-9]\d* growths, no wrong result")
        for line in outcome.err.splitlines():
            self.assertRegex(line, "killed by signal 9|starting a replacement|could not join")
        self.assertEqual(outcome.status, 0)

    def test_until_the_job_starts_a_rank_starts_as_before(self) -> None:
        script = """
            [ "$RANK" = 1 ] && echo "join=$ROUNDEL_JOIN" >>"$0"
            [ "$RANK" = 1 ] && [ "$(wc -l <"$0")" -lt 3 ] && exit 7
            exec "$1"
        """
        log = self.folder() / "log"
        out = self.succeeds(*shell_ranks(2, script, "--replace", "2"), log, ALL_REDUCE)
        self.assertEqual(log.read_text().split(), ["join="] * 3)
        self.assertEqual(out.count("there are 2 ranks"), 2)

    def test_replacements_are_counted_and_end_with_the_job(self) -> None:
        script = """
            [ "$ROUNDEL_JOIN" ] || "$1"
            [ "$RANK" = 1 ] && echo "join=$ROUNDEL_JOIN" >>"$0"
            [ "$RANK" = 1 ] && [ "$(wc -l <"$0")" = "$2" ] && exec sleep 300
            [ "$RANK" = 1 ] && exit 7
            until [ "$(wc -l <"$0")" = 3 ]; do sleep 0.01; done; sleep 0.4
        """
        for waits_in_turn in ("3", "never"):
            log = self.folder() / "log"
            log.touch()
            run(*shell_ranks(2, script, "--replace", "2"), log, ALL_REDUCE, waits_in_turn)
            self.assertEqual(log.read_text().split(), ["join=", "join=on", "join=on"])


class Starting(Case):
    def test_ranks_learn_their_place(self) -> None:
        script = "echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $MASTER_ADDR"
        lines = self.succeeds(*shell_ranks(3, script), env={"RANK": "9"}).splitlines()
        self.assertCountEqual(lines, [f"{rank} {rank} 3 3 127.0.0.1" for rank in range(3)])

    def test_a_job_has_one_port_and_its_own_token(self) -> None:
        job = shell_ranks(2, "echo $MASTER_PORT $ROUNDEL_TOKEN")
        first, second = self.succeeds(*job).splitlines()
        self.assertRegex(first, r"^\d+ [0-9a-f]{32}$")
        self.assertEqual(first, second)
        self.assertNotIn(first.split()[1], self.succeeds(*job))
        self.assertIn(" mine\n", self.succeeds(*job, env={"ROUNDEL_TOKEN": "mine"}))

    def test_ranks_learn_their_place_among_hosts(self) -> None:
        script = "echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR $MASTER_PORT $ROUNDEL_TOKEN"
        third = ("--nnodes", "3", "--node_rank=2")
        out = self.succeeds(*shell_ranks(2, script, *third, "--rendezvous", "[fd00::1]:99"))
        self.assertCountEqual(out.splitlines(), ["4 0 6 fd00::1 99", "5 1 6 fd00::1 99"])
        given = {"ROUNDEL_RENDEZVOUS": "head", "ROUNDEL_TOKEN": "mine"}
        out = self.succeeds(*shell_ranks(1, script, *third), env=given)
        self.assertEqual(out, "2 0 3 head 29500 mine\n")
        self.fails(7, "rank 2 failed", *shell_ranks(1, "exit 7", *third), env=given)

    def test_arguments_after_the_program_are_its_own(self) -> None:
        out = self.succeeds(ROUNDEL, "run", "-n1", "printf", "[%s]", "--help", "a b", "", "-n")
        self.assertEqual(out, "[--help][a b][][-n]")

    def test_only_rank_0_reads_the_input(self) -> None:
        out = self.succeeds(*shell_ranks(2, 'echo "$RANK:$(cat)"'), stdin="words")
        self.assertCountEqual(out.split(), ["0:words", "1:"])

    def test_bad_command_lines(self) -> None:
        causes = {
            "true": "number of ranks",
            "-n 2": "a program is needed",
            "-n 0 true": "from 1 to 1024",
            "-n two true": '"two"',
            "-n 99999999999999999999 true": "from 1 to 1024",
            "-n 2 --bind tight true": "none, auto",
            "-n 2 --grace soon true": '"soon"',
            "-n 2 --nnodes 2 --rendezvous a true": "needs --node-rank",
            "-n 2 --nnodes 2 --node-rank 1 true": "needs --rendezvous",
            "-n 2 --nnodes 2 --node-rank 2 true": "less than --nnodes",
            "-n 2 --rendezvous a:b true": "HOST or HOST:PORT",
            "-n 2 --fast true": '"--fast"',
        }
        self.refuses_each(causes, ROUNDEL, "run")

    def test_a_program_that_cannot_start_is_named_once(self) -> None:
        missing = self.folder() / "missing"
        for program, status in ((missing, 127), (missing.parent, 126)):
            outcome = self.fails(status, str(program), ROUNDEL, "run", "-n", "4", program)
            self.assertEqual(outcome.err.count("\n"), 1)


class Binding(Case):
    cpus = os.sched_getaffinity(0)

    def shares(self, program: Path, ranks: int, *options: str) -> list[set[int]]:
        report = "import os; os.write(1, b'%a\\n' % ' '.join(map(str, os.sched_getaffinity(0))))"
        out = self.succeeds(program, "run", f"-n{ranks}", *options, sys.executable, "-c", report)
        return [{int(cpu) for cpu in line.strip("'").split()} for line in out.splitlines()]

    def test_ranks_get_cpus_of_their_own(self) -> None:
        if len(self.cpus) < 2:
            self.skipTest("there is one CPU")
        for program in (ROUNDEL, TEST_BIN / "roundel-bare"):
            first, second = self.shares(program, 2)
            self.assertFalse(first & second)
            self.assertLessEqual(first | second, self.cpus)

    def test_bind_none(self) -> None:
        self.assertEqual(self.shares(ROUNDEL, 2, "--bind", "none"), [self.cpus] * 2)

    def test_a_crowd_is_left_unbound(self) -> None:
        few = set(sorted(self.cpus)[:2])
        os.sched_setaffinity(0, few)
        self.addCleanup(os.sched_setaffinity, 0, self.cpus)
        self.assertEqual(self.shares(ROUNDEL, 3), [few] * 3)


class Ending(Case):
    def start(self, script: str, *options: str) -> tuple[subprocess.Popen[str], list[int]]:
        """Returns a job of two ranks once both have printed a line, and the numbers in those."""
        job = subprocess.Popen(
            shell_ranks(2, script, *options),
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=restore_signals,  # noqa: PLW1509 (this process has one thread)
        )
        self.addCleanup(job.communicate)
        self.addCleanup(job.kill)
        assert job.stdout
        return job, [int(word) for _ in range(2) for word in job.stdout.readline().split()]

    def assert_all_end(self, processes: list[int]) -> None:
        self.assertEqual(len(processes), 6)
        deadline = time.monotonic() + PATIENCE_S
        while alive := list(filter(is_alive, processes)):
            self.assertLess(time.monotonic(), deadline, f"still alive: {alive}")
            time.sleep(0.01)

    def test_the_first_rank_to_fail_gives_the_status(self) -> None:
        job = shell_ranks(3, "[ $RANK = 2 ] && exit 7; exec sleep 300", "--grace", "0")
        self.fails(7, "rank 2 failed first: it exited with status 7", *job)

    def test_a_killed_rank_is_named(self) -> None:
        job = shell_ranks(2, "[ $RANK = 0 ] || kill -9 $$")
        self.fails(137, "rank 1 failed first: it was killed by signal 9", *job)

    def test_others_get_time_to_report_a_failure(self) -> None:
        job = shell_ranks(2, "[ $RANK = 1 ] && exit 3; sleep 0.2; echo seen", "--grace", "100s")
        self.assertEqual(self.fails(3, "rank 1", *job).out, "seen\n")

    def test_signals_reach_every_rank(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            with self.subTest(number.name):
                trap = f"trap 'echo got $RANK; exit' {number.value}; "
                job, _ = self.start(trap + FAMILY + "wait", "--grace", "100s")
                job.send_signal(number)
                out, _ = job.communicate(timeout=PATIENCE_S)
                self.assertCountEqual(out.splitlines(), ["got 0", "got 1"])

    def test_ranks_that_ignore_signals_are_killed(self) -> None:
        job, processes = self.start("trap '' TERM; " + FAMILY + "wait", "--grace", "0")
        job.terminate()
        self.assertEqual(job.wait(PATIENCE_S), 128 + signal.SIGTERM)
        self.assert_all_end(processes)

    def test_a_job_that_succeeds_leaves_nothing(self) -> None:
        job, processes = self.start(FAMILY)
        self.assertEqual(job.wait(PATIENCE_S), 0)
        self.assert_all_end(processes)

    def test_a_killed_job_leaves_nothing(self) -> None:
        ways: dict[str, Callable[[int, int], None]] = {
            "launcher": lambda launcher, _: os.kill(launcher, signal.SIGKILL),
            "process group": lambda launcher, _: os.killpg(launcher, signal.SIGKILL),
            "supervisor": lambda _, supervisor: os.kill(supervisor, signal.SIGKILL),
        }
        for victim, kill in ways.items():
            with self.subTest(victim):
                job, processes = self.start(FAMILY + "wait")
                supervisor = processes[1]
                while os.getpgid(supervisor) == job.pid:
                    time.sleep(0.01)
                kill(job.pid, supervisor)
                self.assertNotEqual(job.wait(PATIENCE_S), 0)
                self.assert_all_end(processes)


if __name__ == "__main__":
    main()
