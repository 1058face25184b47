"""Records written here, by the format in src/join/snapshot.h: jobs that are too large or too exact
to run, and files that are wrong."""

import os
import struct

from support import FAILED, ROUNDEL, main, run
from tracing import TraceCase

MS = 1_000_000
NOW = 1_800_000_000_000 * MS
EXACT = 1
ALL_REDUCE, BARRIER, SEND, RECV = 0, 10, 11, 12
FLOAT32 = 10
TIMEOUT = 8


def mix(hashed, word):
    hashed = (hashed ^ word) * 0x9E3779B97F4A7C15 % 2**64
    return hashed ^ hashed >> 29


def sealed(body, version=1):
    checksum = mix(0, len(body))
    for (word,) in struct.iter_unpack("<Q", body):
        checksum = mix(checksum, word)
    return b"RDLCALLS" + struct.pack("<3Q", version, len(body), checksum) + body


def call(number, began, ended=None, *, kind=ALL_REDUCE, count=8, peer=0, signature=1):
    """Its times are milliseconds before the record. A message's signature is its ordinal."""
    details = kind | FLOAT32 << 8 | peer << 24
    times = (NOW - began * MS + EXACT, 0 if ended is None else NOW - ended * MS)
    return struct.pack("<4Q2q", number, signature, count, details, *times)


def rank(index, size, calls=(), messages=(), peers=(), *, comm=1, host=b"a", failure=b""):
    made = struct.unpack_from("<Q", calls[-1])[0] if calls else 0
    about = struct.pack("<3Qq2i72s48s", comm, 0, 0, comm, index, size, host, b"")
    counts = (TIMEOUT if failure else 0, len(calls), len(messages), len(peers))
    head = struct.pack("<2QqQi5I512s", index, 0, NOW, made, 100 + index, 0, *counts, failure)
    posted = (struct.pack("<Q2I", *peer) for peer in peers)
    return b"".join((about, head, *calls, *messages, *posted))


class MadeUp(TraceCase):
    def file(self, contents):
        path = self.folder() / "made-up.calls"
        path.write_bytes(contents)
        return path

    def story(self, *ranks):
        return self.trace(self.file(sealed(b"".join(ranks))))

    def test_groups_ranks_by_what_they_called(self):
        def calls(odd):
            return [call(6, 900, 900), call(7, 800, count=8 + odd, signature=2 + odd)]

        ranks = (rank(r, 64, calls(r in (9, 40)), host=b"h%d" % (r // 8)) for r in range(64))
        self.says(
            self.story(*ranks),
            "64 ranks, using host memory, on h0 and 7 more",
            "The count differs in call 7:\n    ranks 0-8, 10-39, 41-63 called all_reduce of 8 ...\n"
            "    ranks 9, 40 called all_reduce of 9 ",
        )

    def test_a_difference_older_than_the_records(self):
        ranks = (rank(r, 2, [call(5000, 9, 9, signature=r)]) for r in range(2))
        self.says(self.story(*ranks), "The calls differ at or before call 5000")

    def test_lateness_needs_no_common_clock(self):
        def calls(skew, *stays):
            ends = (skew + 9000, skew + 6000, skew + 3000)
            return [call(n + 1, ends[n] + stay, ends[n]) for n, stay in enumerate(stays)]

        story = self.story(
            rank(0, 3, calls(0, 100, 0, 300)),
            rank(1, 3, calls(70_000, 99, 0, 299)),
            rank(2, 3, calls(0, 0, 0, 0)),
        )
        self.says(
            story,
            "Rank 2 (process 102 on a) was late for 2 of the last 3 calls that need every rank: "
            "by 200 ms on average, and by 300 ms for call 3.",
        )
        self.assertEqual(story.count("late"), 1)

    def test_a_long_cycle_is_found_and_cut_short(self):
        size = 1024
        waits = ([call(1, 5000, kind=RECV, peer=(r + 1) % size)] for r in range(size))
        story = self.story(*(rank(r, size, messages=wait) for r, wait in enumerate(waits)))
        self.says(story, "There are 1012 more waits.", "The cycle has 1008 more.")
        self.assertLess(story.count("\n"), 60)

    def test_matched_and_brief_waits_make_no_cycle(self):
        def pair(began, posted):
            for r in range(2):
                receive = call(1, began, kind=RECV, peer=1 - r)
                yield rank(r, 2, messages=[receive], peers=[(1 - r, 1, posted)])

        self.assertIn("cycle", self.story(*pair(5000, 0)))
        matched = self.story(*pair(5000, 1))
        self.assertIn("which has made the matching send", matched)
        self.assertNotIn("cycle", matched + self.story(*pair(100, 0)))

    def test_a_failed_call_that_its_rank_has_left_behind_makes_no_cycle(self):
        def story(failed_call_began):
            return self.story(
                rank(0, 2, [call(1, failed_call_began)], failure=b"timed out"),
                rank(1, 2, failure=b"timed out"),
                rank(0, 2, [call(1, 2000, 2000)], comm=2),
                rank(1, 2, [call(1, 2000, 2000), call(2, 1000)], comm=2),
            )

        self.assertIn("cycle", story(1000))
        self.assertNotIn("cycle", story(9000))

    def test_of_one_rank_the_failure_and_the_later_run_count(self):
        healthy, failed = rank(0, 1), rank(0, 1, failure=b"first")
        later = bytearray(rank(0, 1, failure=b"rerun"))
        struct.pack_into("<q", later, 24, 5)  # when it was made
        struct.pack_into("<Q", later, 160, 77)  # its process
        self.says(self.story(healthy, failed, healthy), "It has failed: first")
        self.says(self.story(failed, later, failed), "It has failed: rerun")

    def test_texts_stay_text(self):
        path = self.file(sealed(rank(0, 1, host=b'"\xff\x1b[2J', failure=b"a\nb" + b"c" * 509)))
        self.says(self.trace(path), 'on "??[2J\n  It has failed: a?bccc')
        self.assertIn('on "??[2J', self.timeline(path)[1]["args"]["name"])

    def test_calls_that_overlap_get_tracks_of_their_own(self):
        messages = [call(n, 50 - n, 10, kind=SEND, signature=n) for n in range(1, 4)]
        events = self.timeline(self.file(sealed(rank(0, 1, [call(1, 9, 8)], messages))))
        slices = [event for event in events if event["ph"] == "X"]
        self.assertEqual([event["tid"] - slices[0]["tid"] for event in slices], [0, 1, 2, 0])
        self.assertEqual([round(event["dur"], -3) for event in slices], [39000, 38000, 37000, 1000])

    def test_wrong_files_get_a_clear_error(self):
        body = rank(0, 2, [call(1, 9, 9)])
        good = sealed(body)
        causes = {
            b"": "is not a record of Roundel's calls",
            b"RDLACTOR" + good[8:]: "is not a record of Roundel's calls",
            sealed(body, version=2): "has version 2, and this library reads 1",
            good[:20]: "is truncated",
            good[:-8]: "is truncated",
            good + b"\0": "is damaged",
            good[:-1] + b"\1": "is damaged: its checksum",
            sealed(body[:-8]): "made-up.calls: the record is damaged: it ends within an item",
            sealed(rank(2, 2)): "a rank that could not be",
            sealed(rank(0, 2, [call(1, 9, kind=77)])): "a call that could not be",
            sealed(rank(0, 2, messages=[call(1, 9, kind=SEND, peer=2)])): "call that could not be",
            sealed(rank(0, 2, [call(2, 9), call(2, 9, kind=BARRIER)])): "out of order",
            sealed(b""): "there are no records",
        }
        for contents, cause in causes.items():
            with self.subTest(cause):
                self.fails(FAILED, cause, ROUNDEL, "trace", self.file(contents))
        folder = self.file(good).parent
        os.mkfifo(folder / "pipe.calls")
        self.fails(FAILED, "is not a record", ROUNDEL, "trace", folder / "pipe.calls")
        self.fails(FAILED, "No such file", ROUNDEL, "trace", folder / "none")
        self.fails(FAILED, "cannot make a file", ROUNDEL, "trace", folder, "--save", folder / "a/b")
        outcome = run(ROUNDEL, "trace", folder)
        self.says(outcome.err, "warning: ...pipe.calls is not a record")
        self.says(outcome.out, "There is no record of rank 1.")


if __name__ == "__main__":
    main()
