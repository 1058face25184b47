"""The interface check, on a tiny library with one change at a time."""

import shutil
import unittest
from pathlib import Path

from abi import Headers, gcc, type_faults
from interface import Fact, fact_faults, python_facts, written
from support import Case, main

HEADER = """
#define API __attribute__((visibility("default")))
#define RDL_NONE (-1)
#define RDL_PAIR(a, b) {a, b}
enum { RDL_PORTS = 8 };
typedef enum rdl_mode { RDL_SLOW = 0, RDL_FAST = 1 } rdl_mode;
typedef struct rdl_thing rdl_thing;
typedef struct rdl_point { int x; int y; } rdl_point;
typedef struct rdl_options { long struct_size; int width; int height; rdl_mode mode; } rdl_options;
API int rdl_open(const rdl_options *options, rdl_thing **thing);
API int rdl_move(rdl_thing *thing, rdl_point *to, int rank, int size);
API void rdl_close(rdl_thing *thing);
"""
CLOSE = "API void rdl_close(rdl_thing *thing);"

BREAKS = {
    "a removed function": (CLOSE, "", "rdl_close"),
    "a changed argument": ("int rank", "long rank", "rdl_move"),
    "an added argument": ("int size)", "int size, int more)", "rdl_move"),
    "swapped arguments": ("int rank, int size", "int size, int rank", "arguments of rdl_move"),
    "a lost const": ("const rdl_options", "rdl_options", "rdl_open"),
    "a changed result": ("int rdl_move", "void rdl_move", "rdl_move"),
    "a moved field": ("int width; int height;", "int height; int width;", "offset changed"),
    "a renamed field": ("int width;", "int breadth;", "fields of rdl_options"),
    "an inserted field": ("int height;", "int height; long depth;", "rdl_options"),
    "a field in the old padding": ("mode; }", "mode; int depth; }", "rdl_options"),
    "a changed field beside growth": ("rdl_mode mode;", "float mode; long more;", "to 'float'"),
    "growth without a size": ("int y;", "int y; int z;", "rdl_point"),
    "a changed enumerator": ("RDL_FAST = 1", "RDL_FAST = 2", "from value '1' to '2'"),
    "a removed enumerator": (", RDL_FAST = 1", "", "RDL_FAST is gone"),
    "a changed constant": ("RDL_PORTS = 8", "RDL_PORTS = 9", 'RDL_PORTS was "8", and is "9"'),
    "a changed macro": ("(-1)", "(-2)", 'RDL_NONE was "-1", and is "-2"'),
    "a macro with another argument": ("PAIR(a, b)", "PAIR(a, b, c)", "RDL_PAIR was"),
}

GROWTH = (
    (CLOSE, CLOSE + "\n#define RDL_ALL 3\nAPI int rdl_reset(rdl_thing *thing, rdl_mode mode);"),
    ("RDL_FAST = 1", "RDL_FAST = 1, RDL_FASTER = 2"),
    ("mode; }", "mode; long depth; rdl_point corner; }"),
    ("int size)", "int count)"),
)


@unittest.skipUnless(shutil.which("abidiff") and shutil.which("gcc"), "needs libabigail and GCC")
class Library(Case):
    def built(self, header: str, private: str = "") -> tuple[Headers, Path]:
        folder = self.folder()
        (folder / "tiny.h").write_text(header)
        bodies = (line[:-1] + " {}" for line in header.splitlines() if line.startswith("API"))
        source = "\n".join(["#include <tiny.h>", private, *bodies])
        gcc(source, f"-I{folder}", "-shared", "-fPIC", "-fvisibility=hidden", "-o", folder / "so")
        return Headers(folder, ["tiny.h"]), folder / "so"

    def setUp(self) -> None:
        headers, _ = self.built(HEADER, "struct rdl_thing { int secret; };")
        self.types, self.names = headers.types(), written(headers.constants())

    def faults(self, header: str, private: str = "") -> str:
        headers, library = self.built(header, private)
        found = [*headers.export_faults(library), *type_faults(self.types, headers.types())]
        return "\n".join([*found, *fact_faults(self.names, headers.constants())])

    def test_growth_passes_and_opaque_types_are_free(self) -> None:
        header = HEADER
        for old, new in GROWTH:
            self.assertIn(old, header)
            header = header.replace(old, new)
        self.assertEqual(self.faults(header, "struct rdl_thing { double other[9]; };"), "")

    def test_each_break_is_named(self) -> None:
        for case, (old, new, words) in BREAKS.items():
            with self.subTest(case):
                self.assertIn(words, self.faults(HEADER.replace(old, new)))

    def test_the_exports_are_the_declarations(self) -> None:
        self.assertIn("leak is exported", self.faults(HEADER, "API int leak;"))
        self.assertIn("rdl_close is declared", self.faults(HEADER.replace(CLOSE, " " + CLOSE)))

    def test_a_description_has_no_path(self) -> None:
        self.assertNotRegex(self.types, r"'[^'>]*/[^'>]*'")


class Names(Case):
    def breaks(self, old: list[Fact], new: list[Fact]) -> bool:
        return any(fact_faults(written(old), new))

    def test_settings_and_options_may_come_but_not_go(self) -> None:
        few: list[Fact] = [("setting log", []), ("command run", ["-n"])]
        more: list[Fact] = [("setting log", []), ("setting tls", []), ("command run", ["-n", "-x"])]
        self.assertFalse(self.breaks(few, more))
        self.assertTrue(self.breaks(more[:2], few))
        self.assertTrue(self.breaks(more[2:], few))

    def test_a_python_call_that_worked_must_still_work(self) -> None:
        old = list(python_facts("f", lambda a, b=0, *, c=0: 0))
        cases = (
            (False, lambda a=0, b=0, d=0, *, c=0, e=0: 0),
            (True, lambda b, a=0, *, c=0: 0),
            (True, lambda a, b, *, c=0: 0),
            (True, lambda a, b=0, *, d=0: 0),
            (True, lambda a, b=0, *, c=0, d: 0),
        )
        for broken, new in cases:
            self.assertEqual(self.breaks(old, list(python_facts("f", new))), broken)


if __name__ == "__main__":
    main()
