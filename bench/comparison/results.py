"""The results file: a line of JSON that says where they come from, and then one for each cell."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from .suites import SUITES, Call

FORMAT = {"format": "roundel-compare", "version": 1}
HOST = "host"


class BadResultsError(Exception):
    """A file cannot be read, or cannot be added to."""


@dataclass(frozen=True)
class Origin:
    """Times may only be compared while all of this stays the same."""

    processor: str
    cpus: int
    interface: str
    library_sha256: str


@dataclass(frozen=True)
class Cell:
    """One call, as Roundel, one peer and the floors ran it in the same processes."""

    suite: str
    device: str  # HOST, "cpu", or a GPU's name
    ranks: int
    peer_path: str  # tells installations apart
    operation: str
    type: str
    bytes: int
    seconds: float
    algorithm: str
    time_us: float
    peer: str | None
    peer_us: float | None
    floors_us: dict[str, float]

    @property
    def call(self) -> Call:
        return Call(self.operation, self.type, self.bytes)

    @property
    def key(self) -> tuple[str, str, int, str, Call]:
        return self.suite, self.device, self.ranks, self.peer_path, self.call


def known_fields(kind: Any, record: Any) -> dict[str, Any]:
    """New fields may appear within a version."""
    return {field.name: record[field.name] for field in fields(kind)}


def parse_cell(line: str) -> Cell:
    cell = Cell(**known_fields(Cell, json.loads(line)))
    times = [cell.time_us, *cell.floors_us.values(), *([cell.peer_us or 0] if cell.peer else [])]
    if cell.suite not in SUITES or min(times) <= 0:
        raise ValueError(line)
    return cell


class Results:
    def __init__(self, path: Path) -> None:
        """A last line without its end was cut short, and does not count."""
        self.path = path
        self.cells: dict[tuple[object, ...], Cell] = {}
        number = 1
        try:
            heading, *lines, _ = path.read_text().split("\n")
            first = json.loads(heading)
            if {name: first[name] for name in FORMAT} != FORMAT:
                found = f"{first['format']} version {first['version']}"
                raise BadResultsError(f"{path} is {found}, but this reads {FORMAT}")
            self.origin = Origin(**known_fields(Origin, first))
            for line in lines:
                number += 1
                cell = parse_cell(line)
                self.cells[cell.key] = cell
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BadResultsError(f"line {number} of {path} is not from compare.py") from error

    @classmethod
    def resume(cls, path: Path, origin: Origin) -> "Results":
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(FORMAT | asdict(origin)) + "\n")
        results = cls(path)
        for name, value in asdict(results.origin).items():
            if value != getattr(origin, name):
                raise BadResultsError(
                    f"{path} was measured with another {name} ({value}): "
                    "remove it, or give another --out"
                )
        with path.open("rb+") as file:
            file.truncate(file.read().rindex(b"\n") + 1)
        return results

    def add(self, cell: Cell) -> None:
        self.cells[cell.key] = cell
        with self.path.open("a") as file:
            file.write(json.dumps(asdict(cell)) + "\n")
