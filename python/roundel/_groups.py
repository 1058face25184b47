"""Calls that start together, and those that go on in the background."""

import threading
import time
from collections.abc import Callable

from roundel import _core
from roundel._errors import InvalidUsageError, TimedOutError
from roundel._library import nanoseconds


class Group:
    def __enter__(self) -> None:
        _core.group_start()

    def __exit__(self, exception: object, *_details: object) -> None:
        _core.group_end(exception is not None)


def group() -> Group:
    """`with group():` notes this thread's calls, and runs them together at its end.

    Groups nest, and may span communicators. After an exception inside one, none of its calls runs.
    """
    return Group()


def poll(is_done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic_ns() + nanoseconds(seconds)
    pause = 1e-5
    while not is_done():
        if time.monotonic_ns() >= deadline:
            raise TimedOutError(f"the work is not done after {seconds} s")
        time.sleep(pause)
        pause = min(2 * pause, 1e-3)


class Request:
    """The calls of a `with background()` block. Any thread may ask about them or wait."""

    def __init__(self) -> None:
        self._work: object = None
        self._error: BaseException | None = None
        # A signal handler may come here on the thread that holds the lock.
        self._lock = threading.RLock()
        self._waiting = False

    def __enter__(self) -> "Request":
        if _core.in_group() or self._work:
            raise InvalidUsageError("a request is made once, and outside any group")
        _core.group_start()
        return self

    def __exit__(self, exception: object, *_details: object) -> None:
        if exception is None:
            self._work = _core.group_submit()
        else:
            _core.group_end(True)

    def _started(self) -> object:
        if not self._work:
            raise InvalidUsageError("the request has not started: its `with` block must end first")
        return self._work

    def done(self) -> bool:
        """Whether wait() would return or raise at once. Never blocks."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            return not self._waiting and _core.work_is_done(self._started())
        finally:
            self._lock.release()

    def wait(self, timeout: float | None = None) -> None:
        """Raises the calls' error, if any. After `timeout` seconds they go on regardless."""
        if timeout is not None:
            poll(self.done, timeout)
        with self._lock:
            if self._error:
                raise self._error
            if self._waiting:
                raise InvalidUsageError("a signal handler cannot join the wait that it interrupts")
            work = self._started()
            try:
                self._waiting = True
                _core.work_wait(work)
            except BaseException as error:
                self._error = error
                raise
            finally:
                self._waiting = False


def background() -> Request:
    """`with background() as request:` is a group of host calls that nobody waits for at its end.

    Their arrays are in use until the request is done, and are kept alive until then.
    """
    return Request()
