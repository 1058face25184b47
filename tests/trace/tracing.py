"""What the tests of `roundel trace` share. The scripts are those of job.c."""

import json
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

from jobs import JobCase
from support import PATIENCE_S, ROUNDEL, TEST_BIN, Word, info_says, run

JOB = TEST_BIN / "trace_job"
TCP = {"ROUNDEL_TRANSPORT": "tcp"}
SUM_OF_8 = "(all_reduce of 8 float32 by sum)"


def pattern(text: str) -> str:
    """In `text`, "..." stands for anything within a line."""
    return re.escape(text).replace(re.escape("..."), ".*")


@cache
def has_network() -> bool:
    return not info_says(r"^ +transport tcp +no")


class TraceCase(JobCase):
    def says(self, story: str, *texts: str) -> None:
        for text in texts:
            self.assertRegex(story, pattern(text))

    def trace(self, *arguments: Word) -> str:
        return self.succeeds(ROUNDEL, "trace", *arguments)

    def comes_to_say(self, pid: int, *texts: str) -> str:
        deadline = time.monotonic() + PATIENCE_S / 2
        while True:
            outcome = run(ROUNDEL, "trace", str(pid))
            if all(re.search(pattern(text), outcome.out) for text in texts):
                return outcome.out
            self.assertLess(time.monotonic(), deadline, f"{texts}\n{outcome.out}{outcome.err}")
            time.sleep(0.03)

    def timeline(self, *arguments: Word) -> list[dict[str, Any]]:
        """The events, once it is checked that no two slices of a thread overlap."""
        self.need_json()
        path: Path = self.folder() / "timeline.json"
        self.trace("--timeline", path, *arguments)
        events: list[dict[str, Any]] = json.loads(path.read_text())
        free_from: dict[int, int] = {}
        for event in (event for event in events if event["ph"] == "X"):
            self.assertGreaterEqual(event["ts"], free_from.get(event["tid"], 0))
            self.assertGreaterEqual(event["dur"], 0)
            free_from[event["tid"]] = event["ts"] + event["dur"]
        return events
