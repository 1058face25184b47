"""What the command lines of the comparisons share."""

import argparse
import os
import re
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
SHIFTS = {"": 0, "K": 10, "M": 20, "G": 30}


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument(
        "--build",
        type=lambda text: Path(text).absolute(),
        default=BENCH.parent / "build",
        metavar="DIR",
        help="Roundel's build tree (build)",
    )
    return parser


def find_program(parser: argparse.ArgumentParser, build: Path, name: str) -> Path:
    program = build / "bin" / name
    if not program.is_file():
        parser.error(f"there is no {program}: run `make`, or give --build")
    return program


def rank_count(text: str) -> int:
    if not text.strip().isdecimal() or not 2 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f'"{text}" is not from 2 to 1024')
    return int(text)


def parse_size(text: str) -> int:
    found = re.fullmatch(r"\s*(\d+)\s*([KMG]?)I?B?\s*", text.upper())
    size = int(found[1]) << SHIFTS[found[2]] if found else 0
    if not 4 <= size <= 1 << 31:
        raise argparse.ArgumentTypeError(f'"{text}" is no size from 4 B to 2 GiB, such as 64K')
    return size


def size_text(size: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift} {unit}"
    return f"{size} B"


def tcp_interface() -> str:
    """The one that every library is held to. with_delay.sh sets the variable."""
    return os.environ.get("ROUNDEL_INTERFACE", "").strip("= ") or "lo"


def roundel_transport(over_tcp: bool) -> dict[str, str]:
    return {"ROUNDEL_TRANSPORT": "tcp" if over_tcp else "shm", "ROUNDEL_INTERFACE": tcp_interface()}
