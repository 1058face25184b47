"""The records that failed communicators leave, and those that must not be left."""

import os
import socket

from support import main, run
from tracing import JOB, SUM_OF_8, TCP, TraceCase, has_network

MISMATCH = ("sum:0:4 sync sum:0:8 sync", "sum:0:4 sync isum:0:8 sync")


class Records(TraceCase):
    def setUp(self):
        self.records = self.folder() / "records"

    def job(self, *scripts, ranks="processes", place="host", env=None):
        env = {"ROUNDEL_TRACE_DIR": str(self.records)} | (env or {})
        outcome = run(JOB, ranks, place, *scripts, env=env)
        self.assertEqual(outcome.status, 0, outcome.err)
        return outcome

    def files(self):
        return sorted(self.records.iterdir())

    def test_a_mismatch_leaves_one_record_that_the_warning_names(self):
        for count, (ranks, place) in enumerate((("processes", "cpu"), ("threads", "host")), 1):
            warning = self.job(*MISMATCH, ranks=ranks, place=place).err
            self.assertEqual(len(self.files()), count)
            self.says(warning, f"`roundel trace` explains its record, {self.files()[-1]}\n")
            self.says(
                self.trace(self.files()[-1]),
                "The type differs in call 2:\n    rank 0 called all_reduce of 8 float32 by sum\n"
                "    rank 1 called all_reduce of 8 int32 by sum\n",
            )
        story = self.trace(self.records)
        self.says(story, "using host memory", "1 record of other jobs is left out")
        self.assertNotIn("Communicator 2", story)

    def test_messages_that_differ(self):
        self.job("send:0:1:2 send:0:1:3 sum:0:1", "recv:0:0:2 recv:0:0:4")
        self.says(
            self.trace(self.records),
            "The count differs in message 2 from rank 0 to rank 1:\n"
            "    rank 0 called send of 3 float32 to rank 1\n"
            "    rank 1 called recv of 4 float32 from rank 0\n",
        )

    def test_the_survivor_records_the_dead_rank_too(self):
        self.job("recv:0:1:2 sum:0:8", "send:0:0:2 die")
        self.says(
            self.trace(self.records),
            "Rank 1 (process ...) has died. ... since a send of 2 float32 to rank 0.",
        )

    def test_a_timeout_records_the_other_communicators_too(self):
        scripts = ("split:0:150 sum:0:1 sum:1:8", "split:0:150 sum:0:1 recv:0:0:1")
        # On a loaded machine the split itself may run out of time.
        for _ in range(20):
            if "start-up" not in self.job(*scripts).out:
                break
            self.setUp()
        self.says(
            self.trace(self.files()[0]),
            "Communicator 2: ... made from communicator 1\n  It has failed: timed out after 150 ms",
            f"Rank 0 has waited ... in call 1 {SUM_OF_8}: rank 1 is missing.",
        )
        events = self.timeline(self.files()[0])
        self.assertIn("failure", [event["name"] for event in events])
        self.assertIn("unfinished", [event.get("cat") for event in events])

    def test_the_records_of_several_hosts_merge(self):
        if not has_network():
            self.skipTest("this build has no network")
        self.job(*MISMATCH, env=TCP)
        self.assertEqual(len(self.files()), 2)
        self.says(self.trace(self.files()[0]), "There is no record of rank")
        for story in (self.trace(*self.files(), *self.files()), self.trace(self.records)):
            self.says(story, "rank 0 called ... float32", "rank 1 called ... int32")
            self.assertNotRegex(story, "no record|left out|Communicator 2")

    def test_success_an_abort_and_off_leave_nothing(self):
        self.assertEqual(self.job("sum:0:8 destroy", "sum:0:8").err, "")
        self.assertIn("aborted", self.job("sum:0:8 sum:0:8", "sum:0:8 abort destroy").out)
        off = {"ROUNDEL_TRACE_DIR": " OFF ", "TMPDIR": str(self.records.parent)}
        self.assertNotIn("record", self.job(*MISMATCH, env=off).err)
        self.assertEqual(list(self.records.parent.iterdir()), [])

    def test_the_usual_folder_is_private_and_no_link(self):
        usual = {"ROUNDEL_TRACE_DIR": "", "TMPDIR": str(self.records.parent)}
        made = self.records.parent / f"roundel-{os.geteuid()}"
        self.job(*MISMATCH, env=usual)
        self.assertEqual(made.stat().st_mode & 0o777, 0o700)
        made.rename(self.records)
        made.symlink_to(self.records)
        self.assertIn("is not a folder of this user's", self.job(*MISMATCH, env=usual).err)
        self.assertEqual(len(self.files()), 1)

    def test_a_folder_that_cannot_be_written_only_warns(self):
        self.records.write_text("")
        outcome = self.job(*MISMATCH)
        self.says(outcome.err, "has no record (ROUNDEL_TRACE_DIR): ...Not a directory")
        self.assertIn("the type differs", outcome.out)

    def test_only_this_hosts_oldest_records_are_removed(self):
        self.records.mkdir()
        own = [self.records / f"{socket.gethostname()}@2020{day:04}.calls" for day in range(40)]
        others = [self.records / "another@2019.calls", self.records / "notes"]
        for path in own + others:
            path.touch()
        self.job(*MISMATCH)
        self.assertEqual([path.exists() for path in own + others], [False] * 9 + [True] * 33)

    def test_one_death_among_many_communicators_leaves_few_records(self):
        splits = "split " * 12
        group = " ".join(f"sum:{comm}:1" for comm in range(13))
        self.job(f"{splits} sum:0:1 ( {group} )", f"{splits} sum:0:1 die")
        self.assertIn(len(self.files()), range(1, 8))
        self.says(self.trace(self.files()[0]), "Communicator 13:")

    def test_the_warning_of_a_long_wait_names_the_command(self):
        env = {"ROUNDEL_WARN_AFTER": "30ms", "ROUNDEL_TRACE_DIR": str(self.records)}
        job = self.spawn("sh", "-c", 'exec "$@" 2>&1', "sh", JOB, "threads", "host",
                         "sum:0:8", "hold sum:0:8", env=env)  # fmt: skip
        while b"rank 1 is missing" not in (line := job.stdout.readline()):
            self.assertTrue(line)
        self.assertIn(f"`roundel trace {job.pid}`", line.decode())
        job.stdin.close()
        self.assertEqual(job.wait(), 0)
        self.assertFalse(self.records.exists())


if __name__ == "__main__":
    main()
