"""Calls the C library through ctypes, which releases the GIL, for all that need not be quick."""

import ctypes
import math
import operator
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

from roundel import _core
from roundel._errors import fail

T = TypeVar("T")
Setting = str | int | float | bool | timedelta | os.PathLike[str] | None

FOREVER = 2**63 - 1

# A library's handle also finds the symbols of those that it needs.
_library = ctypes.CDLL(_core.__file__)


class Sized(ctypes.Structure):
    """A structure that starts with its own size. `c_name` is its name in the headers."""

    c_name: ClassVar[str]

    def __init__(self, **fields: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)
        for name, value in fields.items():
            if isinstance(value, int) and value and getattr(self, name) != value:
                raise ValueError(f"`{name}` is {value}, which is out of range")


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"there is a NUL in {text!r}")
    return encoded


def text_of(encoded: bytes | None) -> str:
    return (encoded or b"").decode(errors="replace")


def _fitting(kind: Any, number: int) -> Any:
    """ctypes itself would drop the bits that do not fit."""
    converted = kind(operator.index(number))
    if converted.value != number:
        raise ValueError(f"{number} is out of range")
    return converted


def size_t(number: int) -> object:
    return _fitting(c_size_t, number)


def _argument(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return encode(value)
    return _fitting(c_int, operator.index(value)) if hasattr(value, "__index__") else value


def ask(result: Any, function: str, *arguments: object) -> Any:
    """Calls a function that returns a `result`. A Python integer is passed as an int."""
    callee = getattr(_library, function)
    callee.restype = result
    return callee(*map(_argument, arguments))


def call(function: str, *arguments: object, party: object = None) -> None:
    """Calls a function that returns a status. `party` is the communicator that it concerns."""
    if status := ask(c_int, function, *arguments):
        fail(status, ask(c_char_p, "rdl_last_error"), party)


def fetch(result: Any, function: str, *arguments: object, party: object = None) -> Any:
    """The same for one whose last argument gets a `result`."""
    answer = result()
    call(function, *arguments, byref(answer), party=party)
    return answer


def nanoseconds(seconds: float | None) -> int:
    """None means for ever."""
    if seconds is None:
        return FOREVER
    if math.isnan(seconds) or seconds < 0:
        raise ValueError(f"a time cannot be {seconds} seconds")
    return int(min(seconds * 1e9, FOREVER))


def optional_time(name: str, seconds: float | None) -> int:
    """For a structure's field, where 0 takes the default. Here None does, and 0 is an error."""
    if seconds is None:
        return 0
    if not (span := nanoseconds(seconds)):
        raise ValueError(f"`{name}` must be more than 0 seconds, or None for the default")
    return span


def _setting_text(value: Setting) -> str | None:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if value is None else str(value)


@contextmanager
def configuration(settings: Mapping[str, Setting]) -> Iterator[c_void_p | None]:
    """An rdl_config with these settings, or NULL if there are none."""
    config = fetch(c_void_p, "rdl_config_create") if settings else None
    try:
        for key, value in settings.items():
            call("rdl_config_set", config, key, _setting_text(value))
        yield config
    finally:
        ask(None, "rdl_config_destroy", config)


def interruptibly(work: Callable[[], T], cancel: Callable[[], object] = lambda: None) -> T:
    """Runs a call that may wait long on a thread of its own, so that this one can hear Ctrl-C.

    After an interruption, `cancel` is called, and whatever `work` still returns is dropped.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []
    ended = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        ended.set()

    try:
        threading.Thread(target=run, name="roundel-wait", daemon=True).start()
        while not ended.wait(0.25):  # A signal that reaches another thread ends no wait here.
            pass
    except BaseException:
        cancel()
        raise
    if errors:
        raise errors.pop()
    return results.pop()
