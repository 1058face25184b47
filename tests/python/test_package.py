"""The parts of the package, and what it assumes of the C headers."""

import ctypes
import os

from ranks import PYTHON, ROUNDEL, SOURCE, Case, main

import roundel
import roundel.federated
from roundel import _communicator, _devices, _library, _operators
from roundel.actors import _structures

ENUMERATIONS = {
    "RDL_": (_communicator.COLLECTIVES, _operators.NAMES),
    "RDL_DEVICE_": (_devices.KINDS,),
    "RDL_BACKEND_": (_structures.BACKENDS,),
    "RDL_ACTOR_": (_structures.STATES,),
}
STATUS_NAMES = {"SystemCall": "SYSTEM_ERROR", "Device": "DEVICE_ERROR", "TimedOut": "TIMEOUT"}


def assumptions():
    for kind in _library.Sized.__subclasses__():
        yield f"sizeof({kind.c_name})", ctypes.sizeof(kind)
        for name, _ in kind._fields_:
            yield f"offsetof({kind.c_name}, {name})", getattr(kind, name).offset
            yield f"sizeof((({kind.c_name} *)0)->{name})", getattr(kind, name).size
    for prefix, lists in ENUMERATIONS.items():
        for names in lists:
            yield from ((prefix + name.upper(), number) for number, name in enumerate(names))
    for kind in roundel.Error.__subclasses__():
        name = kind.__name__.removesuffix("Error")
        words = "".join(f"_{letter}" if letter.isupper() else letter for letter in name)[1:]
        yield "RDL_" + STATUS_NAMES.get(name, words.upper()), kind.status
    for name in ("MESSAGE_REFERENCE", "MESSAGE_STAMPED"):
        yield f"RDL_{name}", getattr(_structures, name)
    for name in ("MAX_MESSAGE_BYTES", "MAX_TEAM"):
        yield f"RDL_ACTOR_{name}", getattr(_structures, name)
    yield "sizeof(rdl_unique_id)", _communicator.ID_BYTES


class Package(Case):
    def test_its_structures_and_numbers_are_the_headers(self):
        headers = sorted((roundel.include_dir() / "roundel").glob("*.h"))
        lines = [f"#include <roundel/{header.name}>" for header in headers]
        lines += [f'_Static_assert({c} == {ours}, "");' for c, ours in assumptions()]
        compiler = os.environ.get("CC", "cc"), f"-I{roundel.include_dir()}", "-fsyntax-only"
        self.succeeds(*compiler, "-x", "c", "-", stdin="\n".join(lines))

    def test_it_holds_the_libraries_and_the_command(self):
        self.assertIn(roundel.__version__, self.succeeds(*ROUNDEL, "--version"))
        self.assertTrue(roundel.library_path().is_file())
        number = ctypes.c_int()
        self.assertEqual(ctypes.CDLL(roundel.nccl_path()).ncclGetVersion(ctypes.byref(number)), 0)
        self.assertGreater(number.value, 20000)

    def test_it_imports_no_framework(self):
        code = "import sys, roundel.torch; print({'numpy', 'torch'} & set(sys.modules))"
        self.assertEqual(self.succeeds(*PYTHON, "-c", code), "set()\n")

    def test_four_processes(self):
        example = SOURCE / "examples" / "python" / "all_reduce.py"
        self.assertIn("4 ranks", self.succeeds(*ROUNDEL, "run", "-n", "4", *PYTHON, example))


if __name__ == "__main__":
    main()
