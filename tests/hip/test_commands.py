"""The program and the Python package on hip: against the TEST DOUBLE, and with no GPU."""

import os
import re
import struct
import sys
from ctypes.util import find_library

from support import BRIEFLY, BUILD, FAILED, ROUNDEL, Case, info_says, main, table_rows

DOUBLE = {"LD_PRELOAD": os.environ["HIP_DOUBLE"]}
BENCH = (ROUNDEL, "bench", *BRIEFLY, "--device", "hip", "--sizes", "1K,1M")

PREPARE = """
import ctypes, sys
library, stack = ctypes.CDLL(sys.argv[1]), ctypes.c_size_t()
for budget in (int(sys.argv[3]) - 1, int(sys.argv[3])):
    name = sys.argv[2].encode()
    print(library.rdl_device_prepare(name, ctypes.c_size_t(budget), ctypes.byref(stack)) == 0)
print(stack.value)
"""

RANK = """
import array, roundel
with roundel.Communicator.from_env(device="hip:0") as comm:
    values = roundel.array(array.array("i", [comm.rank + 1] * 3), "hip:0")
    comm.all_reduce(values)
    comm.synchronize()
    found = memoryview(values.to_host())
    print(f"{values.__dlpack_device__()} {found.tolist()}")
"""


def greatest_note(image, key):
    """The notes, in MessagePack, repeat what the descriptors that the library reads say."""
    found = []
    for match in re.finditer(re.escape(key), image):
        form = {0xCC: ">B", 0xCD: ">H", 0xCE: ">I"}.get(first := image[match.end()])
        found.append(struct.unpack_from(form, image, match.end() + 1)[0] if form else first)
    return max(found)


class Commands(Case):
    def test_figures_are_those_of_the_code_objects(self):
        library = BUILD / "lib/libroundel.so"
        for name in ("gfx906", "gfx90a", "gfx942"):
            image = (BUILD / f"src/device/hip_kernels/{name}.hsaco").read_bytes()
            shared = greatest_note(image, b".group_segment_fixed_size")
            stack = greatest_note(image, b".private_segment_fixed_size")
            out = self.succeeds(sys.executable, "-c", PREPARE, library, name, str(shared))
            self.assertEqual(out.split(), ["False", "True", str(stack)])

    def test_without_a_driver_the_error_is_clear(self):
        nowhere = {"ROCM_PATH": str(self.folder()), "LD_LIBRARY_PATH": ""}
        if find_library("amdhip64"):
            self.skipTest("AMD's runtime is installed")
        for command in (BENCH, (ROUNDEL, "bench", "actors", "--device", "hip")):
            self.fails(FAILED, "there is no AMD driver", *command, env=nowhere)

    def test_the_real_runtime_has_every_function(self):
        if info_says(r"^ +hip 0 |no AMD driver"):
            self.skipTest("this needs AMD's runtime, and no GPU")
        self.assertIn("the AMD driver offers no GPU", self.succeeds(ROUNDEL, "info"))

    def test_a_broken_runtime_is_named(self):
        if find_library("amdhip64"):
            self.skipTest("AMD's runtime is installed")
        root = self.folder()
        (root / "lib").mkdir()
        (broken := root / "lib/libamdhip64.so.6").write_text("no library")
        there = {"ROCM_PATH": str(root), "LD_LIBRARY_PATH": ""}
        self.fails(FAILED, f"does not load: {broken}", *BENCH, env=there)

    def test_double_is_listed(self):
        self.assertRegex(self.succeeds(ROUNDEL, "info", env=DOUBLE), r"hip 1 .*Test double.*gfx942")

    def test_double_is_benchmarked(self):
        for placing in (("-n", "2"), ("-n", "3", "--devices", "2")):
            rows = table_rows(self.succeeds(*BENCH, *placing, env=DOUBLE))
            self.assertGreaterEqual(len(rows), 2)

    def test_double_gets_rccl(self):
        command = (ROUNDEL, "run", "--nccl", "printenv", "LD_PRELOAD", "ROUNDEL_GPUS")
        out = self.succeeds(*command, env=DOUBLE | {"CUDA_VISIBLE_DEVICES": ""})
        self.assertRegex(out, r"librccl\.so\.1:.*\n4\n")

    def test_double_serves_python(self):
        if not (BUILD / "python/roundel/_core.abi3.so").exists():
            self.skipTest("this build has no Python package")
        out = self.succeeds(ROUNDEL, "run", "-n", "2", sys.executable, "-c", RANK, env=DOUBLE)
        self.assertEqual(out.count("(10, 0) [3, 3, 3]"), 2)


main()
