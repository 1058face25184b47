"""What the tests of the Python package share."""

import importlib
import importlib.util
import os
import signal
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from support import PATIENCE_S, SOURCE, Case, environment, main

import roundel

__all__ = ["PATIENCE_S", "SOURCE", "Case", "main"]

PYTHON = (sys.executable, "-B")
ROUNDEL = (*PYTHON, "-m", "roundel")


def need(module):
    """Imports a library, or skips the test. NEEDED lists those whose absence is a failure."""
    if importlib.util.find_spec(module) is None and module not in os.environ.get("NEEDED", ""):
        raise unittest.SkipTest(f"there is no {module}")
    return importlib.import_module(module)


def need_feature(name):
    if not (feature := roundel.features()[name]).available:
        raise unittest.SkipTest(feature.detail)


def need_gpu():
    if roundel.device_count("cuda") == 0 and "cuda" not in os.environ.get("NEEDED", ""):
        raise unittest.SkipTest("there is no GPU")


def on_ranks(size, body, device=None, **settings):
    """Runs `body` on a thread for each rank, and returns what each returned."""
    comms = roundel.Communicator.create_all(size, device, timeout=PATIENCE_S, **settings)

    def play(comm):
        try:
            return body(comm)
        except BaseException:
            comm.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        outcomes = [pool.submit(play, comm) for comm in comms]
    errors = [outcome.exception() for outcome in outcomes if outcome.exception()]
    for error in sorted(errors, key=lambda error: isinstance(error, roundel.AbortedError)):
        raise error
    return [outcome.result() for outcome in outcomes]


@contextmanager
def signal_handler_once(is_time, action):
    """Has a signal handler run `action`, as soon as it finds that `is_time`."""

    def handle(*_details):
        if is_time():
            action()
        else:
            signal.setitimer(signal.ITIMER_REAL, 0.01)

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


class Processes(Case):
    def start(self, code, *arguments):
        """Starts a Python that has imported roundel and sys, with pipes both ways."""
        child = subprocess.Popen(
            [*PYTHON, "-u", "-c", f"import roundel, sys\n{code}", *map(str, arguments)],
            env=environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child
