#!/usr/bin/env python3
"""Fails if a build has changed or lost any of the interface in .ci/baseline. Additions pass."""

import argparse
import ctypes
import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from abi import Headers, output, type_faults

SOURCE = Path(__file__).resolve().parent.parent
TYPES = SOURCE / ".ci/baseline/types.xml"
NAMES = SOURCE / ".ci/baseline/names.txt"

# It is compiled into users' GPU handlers, which a later library must still be able to run.
ENGINE_LAYOUT = "roundel/engine/layout.h"
MODULES = ("roundel", "roundel.actors", "roundel.federated")
NOT_MADE_BY_USERS = ("Actor", "ActorInfo", "Handler", "Metrics", "PremulSum", "Topic")

# A name, and words that must stay true of it. A word that ends in REQUIRED may go, but not come.
Fact = tuple[str, list[str]]
REQUIRED = "!"


def library_facts(library: Path) -> Iterator[Fact]:
    yield "soname", re.findall(r"SONAME\s+(\S+)", output("objdump", "-p", library))
    key_at = ctypes.CDLL(str(library)).rdl_config_key_at
    key_at.restype = ctypes.c_bool
    index, key = 0, ctypes.c_char_p()
    while key_at(ctypes.c_size_t(index), ctypes.byref(key), None):
        yield f"setting {(key.value or b'').decode()}", []
        index += 1


def command_facts(program: Path) -> Iterator[Fact]:
    for command in re.findall(r"^  (\w+)  ", output(program, "--help"), re.MULTILINE):
        options = re.findall(r"(?<![\w-])--?[a-z][\w-]*", output(program, command, "--help"))
        yield f"command {command}", sorted(set(options))


def parameters(thing: object) -> Iterator[str]:
    """Each name, after its place if it may be given by place."""
    if not inspect.isroutine(thing):
        return
    listed = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    for place, p in enumerate(listed):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield "*" if p.kind == p.VAR_POSITIONAL else "**"
            continue
        yield p.name if p.kind == p.KEYWORD_ONLY else f"{place}={p.name}"
        if p.default is p.empty:
            yield p.name + REQUIRED


def python_facts(path: str, thing: object) -> Iterator[Fact]:
    if not isinstance(thing, type):
        yield path, list(parameters(thing))
        return
    own = [base for base in thing.__mro__ if base.__module__.startswith("roundel")]
    makers = (vars(base)["__init__"] for base in own if "__init__" in vars(base))
    yield path, [] if thing.__name__ in NOT_MADE_BY_USERS else list(parameters(next(makers, None)))
    if issubclass(thing, Exception):
        own = [thing]  # what they inherit is listed once
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for name in names:
        if not name.startswith("_"):
            yield f"{path}.{name}", list(parameters(getattr(thing, name, None)))


def build_facts(build: Path) -> Iterator[Fact]:
    yield from library_facts(build / "lib/libroundel.so")
    yield from command_facts(build / "bin/roundel")
    sys.path.insert(0, str(build / "python"))
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from python_facts(f"{module.__name__}.{name}", getattr(module, name))


def written(facts: Iterable[Fact]) -> str:
    return "".join(" ".join([f"{name}:", *words]) + "\n" for name, words in sorted(facts))


def fact_faults(baseline: str, current: Iterable[Fact]) -> Iterator[str]:
    now = dict(current)
    for line in baseline.splitlines():
        name, _, words = line.partition(":")
        if name not in now:
            yield f"{name} is gone"
            continue
        old, new = set(words.split()), set(now[name])
        lost = any(not word.endswith(REQUIRED) for word in old - new)
        if lost or any(word.endswith(REQUIRED) for word in new - old):
            yield f'{name} was "{words.strip()}", and is "{" ".join(now[name])}"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a tree that `make` has built")
    parser.add_argument("--renew", action="store_true", help="make this build the baseline")
    options = parser.parse_args()
    build = options.build.resolve()

    public = sorted(f"roundel/{path.name}" for path in SOURCE.glob("include/roundel/*.h"))
    headers = Headers(SOURCE / "include", [*public, ENGINE_LAYOUT])
    types, facts = headers.types(), [*headers.constants(), *build_facts(build)]
    if options.renew:
        TYPES.write_text(types)
        NAMES.write_text(written(facts))
    faults = [
        *headers.export_faults(build / "lib/libroundel.so"),
        *type_faults(TYPES.read_text(), types),
        *fact_faults(NAMES.read_text(), facts),
    ]
    if faults:
        sys.exit("\n".join([*faults, "The interface has broken: see docs/compatibility.md."]))
    print("The interface is compatible with its baseline")


if __name__ == "__main__":
    main()
