"""What this build offers, and where its parts are."""

from ctypes import byref, c_bool, c_char_p, c_size_t
from pathlib import Path
from typing import NamedTuple

from roundel import _core
from roundel._library import ask, text_of

PACKAGE = Path(_core.__file__).parent


class Feature(NamedTuple):
    available: bool
    detail: str  # what was found, or why it is missing


def version() -> str:
    return text_of(ask(c_char_p, "rdl_version"))


def features() -> dict[str, Feature]:
    """What this build and this machine offer, as `roundel info` lists it."""
    found: dict[str, Feature] = {}
    name, available, detail = c_char_p(), c_bool(), c_char_p()
    answers = byref(name), byref(available), byref(detail)
    while ask(c_bool, "rdl_feature_at", c_size_t(len(found)), *answers):
        found[text_of(name.value)] = Feature(available.value, text_of(detail.value))
    return found


def include_dir() -> Path:
    """The folder for a C compiler's -I option."""
    return PACKAGE / "include"


def library_path() -> Path:
    """The C library that this package runs on."""
    return PACKAGE / "lib" / f"libroundel.so.{version().split('.')[0]}"


def nccl_path() -> Path:
    """The library that stands in for NCCL."""
    return PACKAGE / "lib" / "roundel" / "libnccl.so.2"
