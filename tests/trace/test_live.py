"""`roundel trace` on jobs that are still there."""

import os
import signal
from pathlib import Path

from support import FAILED, ROUNDEL, main, run
from tracing import JOB, SUM_OF_8, TCP, TraceCase, has_network

# Each rank is in two of three pairs, and calls first on the pair that it shares with the next.
TRIANGLE = (
    "split:0 split:-1 split:0 sum:1:8 sync:1",
    "split:0 split:0 split:-1 sum:2:8 sync:2",
    "split:-1 split:0 split:0 sum:3:8 sync:3",
)


class Live(TraceCase):
    def start(self, *scripts, ranks="processes", place="host", env=None):
        return self.spawn(JOB, ranks, place, *scripts, env=env or {})

    def everywhere(self, *scripts):
        """The jobs run side by side."""
        networks = [{}, TCP] if has_network() else [{}]
        jobs = [
            self.start(*scripts, ranks=ranks, place=place, env=env)
            for ranks in ("processes", "threads")
            for place in ("host", "cpu")
            for env in (networks if ranks == "processes" else [{}])
        ]
        for job in jobs:
            yield job
            job.kill()

    def test_names_the_missing_rank_and_its_last_call(self):
        waits = "sum:0:4 sync sum:0:8 sum:0:8 sync"
        for job in self.everywhere(waits, "sum:0:4 sync hold", waits):
            story = self.comes_to_say(
                job.pid,
                f"Ranks 0, 2 have waited ... in call 2 {SUM_OF_8}: rank 1 is missing.",
                "Rank 1 (process ...) is running. It has been outside Roundel for ..., since "
                "call 1 (all_reduce of 4 float32 by sum).",
            )
            self.assertNotIn("cycle", story)

    def test_names_the_rank_that_a_shrink_waits_for(self):
        self.comes_to_say(
            self.start("shrink", "hold", "shrink").pid,
            "Ranks 0, 2 are in a shrink, and rank 1 has not come.",
            "Rank 1 (process ...) is running.",
        )

    def test_finds_a_cycle_of_receives(self):
        script = "( send:0:{0}:2 recv:0:{1}:2 ) recv:0:{1}:5 sync"
        scripts = [script.format((rank + 2) % 3, (rank + 1) % 3) for rank in range(3)]
        for job in self.everywhere(*scripts):
            self.comes_to_say(
                job.pid,
                "These wait for each other in a cycle:",
                "Rank 0 has waited ... in a recv of 5 float32 from rank 1, which has not made the "
                "matching send.",
                "rank 2 of communicator 1, waits in a recv of 5 float32 from rank 0 for rank 0",
            )

    def test_finds_a_cycle_across_communicators(self):
        for job in self.everywhere(*TRIANGLE):
            self.comes_to_say(
                job.pid,
                "Communicator 4: 2 ranks, ..., made from communicator 1",
                "It is itself waiting in call 1 ..., as rank ... of communicator",
                "These wait for each other in a cycle:\n  Process ...\n  Process ...\n  Process ",
            )

    def test_one_stopped_rank_leads_to_the_whole_job(self):
        job = self.start(*(f"say {script}" for script in TRIANGLE))
        pids = [int(job.stdout.readline().split()[1]) for _ in TRIANGLE]
        self.comes_to_say(job.pid, "in a cycle")
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        story = self.comes_to_say(pids[0], "Ranks 0-2 are stopped.", "Communicator 4", "in a cycle")
        self.says(story, "is stopped. It is itself waiting")
        saved = self.folder() / "stuck.calls"
        self.trace(str(pids[0]), "--save", saved)
        job.kill()
        self.says(self.trace(saved), "Ranks 0-2 are stopped.", "in a cycle")

    def test_names_the_late_rank_and_leaves_the_job_alone(self):
        job = self.start("sum:0:8 say hold", "hold sum:0:8 say hold")
        self.comes_to_say(job.pid, "rank 1 is missing", "It has made no call.")
        job.stdin.write(b".")
        self.assertEqual(sorted(job.stdout.readline()[:2] for _ in range(2)), [b"0 ", b"1 "])
        story = self.trace(str(job.pid))
        self.says(story, "Nobody is waiting.", "Rank 1 (process ...) was late for 1 of the last 1")
        self.assertNotIn("Rank 0", story)

    def test_shows_the_failure_of_a_part(self):
        job = self.start("split sum:0:1 hold", "split sum:0:1 abort:1 hold")
        self.comes_to_say(job.pid, "Communicator 2...\n  It has failed: rank 1 aborted")

    def test_the_timeline_has_every_call_with_its_end(self):
        script = "sum:0:8 ( send:0:{0}:3 recv:0:{0}:3 ) sum:0:0 sum:0:200000 sync say hold"
        for job in self.everywhere(script.format(1), script.format(0)):
            for _ in range(2):
                job.stdout.readline()
            slices = [event for event in self.timeline(str(job.pid)) if event["ph"] == "X"]
            names = ["all_reduce", "send", "recv", "all_reduce", "all_reduce"]
            self.assertEqual([event["name"] for event in slices], names * 2)
            self.assertEqual({event["cat"] for event in slices}, {"call"})
            self.assertEqual([event["args"]["rank"] for event in slices], [0] * 5 + [1] * 5)

    def test_with_no_argument_it_looks_at_the_host_and_then_in_the_folder(self):
        alone = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
        if run(*alone, "true").status != 0:
            self.skipTest("this user cannot make a namespace of processes")
        folder = self.folder()
        script = """
            "$1" trace 2>&1
            mkfifo "$3/in" "$3/out"
            "$2" processes host "say hold sum:0:1" "say hold isum:0:1" <"$3/in" >"$3/out" &
            exec 3>"$3/in" 4<"$3/out"
            read -r _ <&4 && read -r _ <&4 && "$1" trace
            exec 3>&-
            wait
            "$1" trace"""
        env = {"ROUNDEL_TRACE_DIR": str(folder / "records")}
        story = self.succeeds(*alone, "sh", "-c", script, "sh", ROUNDEL, JOB, folder, env=env)
        self.says(story, "no job is running ... no records in", "Nobody is waiting", "type differs")

    def test_refuses_what_is_no_job(self):
        beyond = str(int(Path("/proc/sys/kernel/pid_max").read_text()))
        self.fails(FAILED, "there is no process", ROUNDEL, "trace", beyond)
        idle = self.spawn("cat", env={})
        self.fails(FAILED, "has a communicator", ROUNDEL, "trace", str(idle.pid))
        causes = {"--timeline": "needs a value", "--colour": "--colour"}
        self.refuses_each(causes, ROUNDEL, "trace")


if __name__ == "__main__":
    main()
