"""Describes the C interface of a library, and compares two descriptions with libabigail.

A release build has no debug information, and that of a debug build is mostly private. So the types
come from a stub: the headers, with an empty body for each function. The compiler holds the real
definitions to the same headers, and the real library must export just the stub's functions.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

PREFIX = "rdl_"
EXPORTED = re.compile(r'(__attribute__\(\(visibility\("default"\)\)\)[^;(]*?(\w+)\s*\([^;]*);')
# These have no `struct_size`, but only the library makes them, so they may grow too.
MADE_BY_THE_LIBRARY = {"rdl_turn"}
# Where it was built, and for what, would make two descriptions differ.
NO_PLACES = "--no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed"
EVERY_CHANGE = "--harmless --no-default-suppression --no-added-syms"
ABIDIFF_FAILED = 3  # the bits of its status that are not about changes


def output(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def gcc(source: str, *options: str | Path) -> str:
    return output("gcc", "-std=c11", "-w", "-x", "c", "-", *options, stdin=source)


class Headers:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        includes = "".join(f"#include <{name}>\n" for name in names)
        self.code = gcc(includes, f"-I{folder}", "-E", "-P")
        self.macros = gcc(includes, f"-I{folder}", "-E", "-dM")
        self._includes, self._folder = includes, folder

    def export_faults(self, library: Path) -> Iterator[str]:
        declared = {name for _, name in EXPORTED.findall(self.code)}
        symbols = output("nm", "--dynamic", "--defined-only", "--format=posix", library)
        exported = {line.split()[0] for line in symbols.splitlines()}
        yield from (f"{name} is declared, but not exported" for name in sorted(declared - exported))
        yield from (f"{name} is exported, but not declared" for name in sorted(exported - declared))

    def types(self) -> str:
        """libabigail's XML, with a line for each function and type."""
        structures = re.findall(rf"\bstruct\b[^;{{}}]*?\b({PREFIX}\w+)\s*\{{", self.code)
        stub = EXPORTED.sub(r"\1 {}", self.code)
        stub += "".join(f"struct {name} *struct_{name};\n" for name in structures)
        with tempfile.TemporaryDirectory() as scratch:
            gcc(stub, "-g", "-shared", "-fPIC", "-nostdlib", "-o", built := Path(scratch, "stub"))
            xml = output("abidw", *NO_PLACES.split(), "--type-id-style", "hash", built)
        # Elements nest by two spaces a level, and declarations are at the second.
        return re.sub(r"\n( {5,}| {4}(?=</))", "", xml)

    def constants(self) -> Iterator[tuple[str, list[str]]]:
        """The value of each enumerator and numeric macro, and the arguments of other macros."""
        upper = PREFIX.upper()
        numbers = set(re.findall(rf"\b{upper}\w+", self.code))
        pattern = rf"^#define ({upper}(?!VERSION_)\w+)(\(.*?\))? ?(.*)"
        for name, arguments, body in re.findall(pattern, self.macros, re.MULTILINE):
            if arguments:
                yield name, [f"arguments={arguments.count(',') + 1}"]
            elif re.fullmatch(r"[-+*/|<>~()\dA-Z_ xa-f]+", body):
                numbers.add(name)
            else:
                yield name, []
        prints = "".join(f'printf("{name} %lld\\n", (long long)({name}));' for name in numbers)
        with tempfile.TemporaryDirectory() as scratch:
            program = f"{self._includes}#include <stdio.h>\nint main(void) {{ {prints} }}"
            gcc(program, f"-I{self._folder}", "-o", built := Path(scratch, "print"))
            yield from (
                (name, [value]) for name, value in map(str.split, output(built).splitlines())
            )


def structures_of(corpus: Element) -> dict[str, Element]:
    return {s.attrib["name"]: s for s in corpus.iter("class-decl") if s.get("size-in-bits")}


def field_names(structure: Element) -> list[str]:
    return [field.attrib["name"] for field in structure.findall("data-member/var-decl")]


def cut_growth(old: Element, new: Element) -> None:
    """Takes from `new` the added enumerators, and fields past the end of structures that may grow.

    All other changes then count. libabigail's own ways to allow these two let too much pass, such
    as an enumeration that has become a float.
    """
    known = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enumeration in new.iter("enum-decl"):
        for enumerator in enumeration.findall("enumerator"):
            if enumerator.get("name") not in known:
                enumeration.remove(enumerator)
    after = structures_of(new)
    for name, before in structures_of(old).items():
        may_grow = name in MADE_BY_THE_LIBRARY or field_names(before)[0] == "struct_size"
        end = int(before.attrib["size-in-bits"])
        if not may_grow or name not in after or int(after[name].attrib["size-in-bits"]) <= end:
            continue
        after[name].set("size-in-bits", str(end))
        for member in after[name].findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= end:
                after[name].remove(member)


def name_faults(old: Element, new: Element) -> Iterator[str]:
    """What leaves the types as they were, but breaks a program or its source."""
    after = structures_of(new)
    for name, before in structures_of(old).items():
        if name in after and field_names(before) != field_names(after[name]):
            yield f"the fields of {name} were {', '.join(field_names(before))}"

    def arguments(corpus: Element) -> dict[str, list[str]]:
        return {
            function.attrib["name"]: [p.get("name", "") for p in function.findall("parameter")]
            for function in corpus.iter("function-decl")
        }

    now = arguments(new)
    for name, were in arguments(old).items():
        are = now.get(name, were)
        if any(was in are and are.index(was) != place for place, was in enumerate(were)):
            yield f"the arguments of {name} were {', '.join(were)}"


def type_faults(baseline: str, current: str) -> Iterator[str]:
    old, new = ElementTree.fromstring(baseline), ElementTree.fromstring(current)
    cut_growth(old, new)
    yield from name_faults(old, new)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("old.xml", "new.xml")]
        for file, corpus in zip(files, (old, new), strict=True):
            ElementTree.indent(corpus)
            file.write_text(ElementTree.tostring(corpus, "unicode"))
        command = ["abidiff", *EVERY_CHANGE.split(), *map(str, files)]
        ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if ended.returncode & ABIDIFF_FAILED or ended.returncode < 0:
        ended.check_returncode()
    if ended.returncode:
        yield ended.stdout
