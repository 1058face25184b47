"""Tests of the simulation itself: a seed gives one run, and planted faults are found.

Usage: test_simulation.py CLASS SIMULATION KERNEL OBJECT_LIST COMPILER [FLAG...]
"""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SIMULATION, KERNEL, OBJECT_LIST, *COMPILER = sys.argv[2:]
MOST_RUNS = 10000


def simulate(*options):
    command = [SIMULATION, *map(str, options)]
    return subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)


def hashes(first, runs):
    printed = simulate("--seed", first, "--runs", runs, "--hashes").stdout
    return dict(re.findall(r"seed (\d+) has the hash (\w+)", printed))


class Replay(unittest.TestCase):
    def test_a_run_depends_on_its_seed_alone(self):
        """Not on the runs before it, nor on where the loader has put things."""
        longer, shorter = hashes(1, 60), hashes(21, 40)
        self.assertEqual(len(set(longer.values())), 60)
        self.assertEqual(len(shorter), 40)
        self.assertEqual(shorter, {seed: longer[seed] for seed in shorter})

    def test_tracing_changes_nothing(self):
        traced = simulate("--seed", 7, "--trace", "--hashes").stdout
        self.assertIn("player 0 begins stage 0", traced)
        self.assertIn(f"seed 7 has the hash {hashes(7, 1)['7']}", traced)


class PlantedFaults(unittest.TestCase):
    def build(self, file, old, new):
        """Links an image in which a changed copy of the file takes the place of the original."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        copy, changed, listing, image = (
            Path(folder.name, name) for name in ("copy.c", "copy.o", "objects.txt", "image.so")
        )
        source = (ROOT / file).read_text()
        self.assertEqual(source.count(old), 1, f"{file} has changed: plant the fault anew")
        copy.write_text(source.replace(old, new))
        flags = ["-std=c11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden"]
        flags += [f"-I{ROOT}/include", f"-I{ROOT}/src", "-include", HERE / "image/steps.h"]
        subprocess.run([*COMPILER, *flags, "-c", copy, "-o", changed], check=True)
        objects = Path(OBJECT_LIST).read_text().splitlines()
        listing.write_text(
            "".join(f"{changed if o.endswith(f'/{file}.o') else o}\n" for o in objects)
        )
        command = [HERE / "image/link.sh", image, KERNEL, listing, *COMPILER]
        return image, subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True)

    def assert_found(self, verdict, file, old, new):
        image, linking = self.build(file, old, new)
        self.assertEqual(linking.returncode, 0, linking.stderr)
        search = simulate("--image", image, "--runs", MOST_RUNS)
        self.assertEqual(search.returncode, 1, search.stdout)
        finding = search.stdout.splitlines()[0]
        print(f"\n{file}: {finding}", file=sys.stderr)
        self.assertRegex(finding, rf"^seed \d+: ({verdict})")
        seed = finding.split()[1].rstrip(":")
        self.assertIn(finding, simulate("--image", image, "--seed", seed).stdout)
        self.assertEqual(simulate("--seed", seed).returncode, 0, "it fails without the fault too")

    def test_a_call_returns_while_a_peer_reads_its_buffer(self):
        self.assert_found(
            "wrong success.* wrong data",
            "src/exec/host/collective.c",
            "at->has_lent = true;",
            "at->has_lent = false;",
        )

    def test_half_of_the_ranks_count_as_a_majority(self):
        self.assert_found(
            "wrong success.* both go on",
            "src/join/council.c",
            "2 * rest > r->size",
            "2 * rest >= r->size",
        )

    def test_only_keepalive_finds_a_cut(self):
        self.assert_found("hang|too late", "src/link/tcp.c", "return TCP_IS_CUT;", "(void)0;")

    def test_a_rank_drops_its_life_before_it_says_that_it_leaves(self):
        self.assert_found(
            "an error without a fault.* died|a live rank is named dead",
            "src/comm/watchdog.c",
            "roster_leave(r);\n    roster_drop_life(r);",
            "roster_drop_life(r);\n    roster_leave(r);",
        )

    def test_a_call_that_is_not_simulated_does_not_link(self):
        _, linking = self.build("src/base/wait.c", "(void)sched_yield();", "(void)pause();")
        self.assertNotEqual(linking.returncode, 0)
        self.assertIn("simulated_pause", linking.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:2], verbosity=2)
