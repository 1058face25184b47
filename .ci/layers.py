#!/usr/bin/env python3
"""Checks every #include against the tables of folders and exceptions in docs/architecture.md.

Usage: layers.py [CHECKOUT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

RULES = "docs/architecture.md"
CLIENTS = ("src/nccl", "cli", "python", "bench", "examples")  # of the public API alone
SEARCHED = ("include", "src", "cli")
SUFFIXES = (".c", ".h", ".cu", ".cuh", ".cpp")
ENGINE = "include/roundel/engine/"

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def table(text: str, first_heading: str) -> list[list[list[str]]]:
    """For each row and cell, the words that are set as code."""
    found = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    if not found:
        sys.exit(f'{RULES} has no table whose first column is "{first_heading}"')
    rows = (row.split("|")[1:-1] for row in found[1].splitlines())
    return [[re.findall(r"`([^`]+)`", cell) for cell in row] for row in rows]


def folder_of(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "src" else parts[0]


def includes(root: Path) -> Iterator[tuple[str, int, str]]:
    """Each file, line and header, where the header is one of the checkout's."""
    files = (path for top in {"include", "src", *CLIENTS} for path in (root / top).rglob("*"))
    for path in sorted({path for path in files if path.suffix in SUFFIXES}):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (named := INCLUDE.match(line)):
                continue
            places = (path.parent, *(root / folder for folder in SEARCHED))
            candidates = ((place / named[1]).resolve() for place in places)
            header = next(filter(Path.is_file, candidates), None)
            if header and header.is_relative_to(root):
                yield str(path.relative_to(root)), number, str(header.relative_to(root))


def objection(file: str, header: str, layers: list[str]) -> str | None:
    user, used = folder_of(file), folder_of(header)
    if user == used:
        return None
    if user in CLIENTS:
        public = used == "include" and not header.startswith(ENGINE)
        return None if public else f"{user} may use the public API alone"
    order = ["include", *layers]
    if user in order and used in order[: order.index(user)]:
        return None
    return f"{user} may use only the folders above it"


def faults(root: Path) -> Iterator[str]:
    rules = (root / RULES).read_text()
    layers = [f"src/{row[0][0]}" for row in table(rules, "folder")]
    folders = {f"src/{path.name}" for path in (root / "src").iterdir() if path.is_dir()}
    for folder in sorted(folders ^ set(layers)):
        yield f"{folder} is {'not in the table' if folder in folders else 'listed, but absent'}"

    rows = table(rules, "as an exception")
    exceptions = {(user, used) for users, uses, _ in rows for user in users for used in uses}
    needed = set()
    for file, line, header in includes(root):
        if not (rule := objection(file, header, layers)):
            continue
        excuses = {e for e in exceptions if file.startswith(e[0]) and header.startswith(e[1])}
        needed |= excuses
        if not excuses:
            yield f"{file}:{line} includes {header}, but {rule}"
    for user, used in sorted(exceptions - needed):
        yield f"{user} no longer needs its exception for {used}"


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    if found := list(faults(root)):
        sys.exit("\n".join([*found, f"The folders' order and the exceptions are in {RULES}."]))
    print("The folders depend one way")


if __name__ == "__main__":
    main()
