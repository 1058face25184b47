"""The examples, and the demo that runs them."""

import re
import subprocess
from pathlib import Path

from support import (
    BIN,
    BUILD,
    FAILED,
    REFUSED,
    ROUNDEL,
    SOURCE,
    TEST_BIN,
    Case,
    environment,
    has_gpu,
    info_says,
    main,
)

TRAIN = (ROUNDEL, "run", "-n", "3", BIN / "example-train")
DEMO = SOURCE / "examples" / "demo.sh"
VERSE = b"Round and round the garden, like a teddy bear; one step, two step.\n"
AGREED = "All ranks ended with the same weights."


def losses(output: str) -> list[float]:
    return [float(loss) for loss in re.findall(r"loss +(\S+) bits", output)]


def hashes(output: str) -> list[str]:
    return re.findall(r"rank \d+ +([0-9a-f]{16})", output)


class Examples(Case):
    def file_of(self, content: bytes) -> Path:
        path = self.folder() / "a text.txt"
        path.write_bytes(content)
        return path

    def test_all_reduce(self) -> None:
        program = BIN / "example-all-reduce"
        out = self.succeeds(ROUNDEL, "run", "-n", "4", program)
        self.assertEqual(out.count("there are 4 ranks, and their numbers add up to 6\n"), 4)
        self.assertIn("there are 1 ranks", self.succeeds(program))
        self.fails(FAILED, "WORLD_SIZE", program, env={"RANK": "0"})

    def test_training_learns_a_verse(self) -> None:
        out = self.succeeds(*TRAIN, self.file_of(VERSE), "200")
        self.assertAlmostEqual(losses(out)[0], 8, delta=0.2)
        self.assertLess(losses(out)[-1], 0.1)
        # Each rank saw only a third of it.
        self.assertIn(VERSE.decode().strip(), out)
        self.assertEqual(hashes(out), hashes(out)[:1] * 3)

    def test_training_goes_on_through_a_kill(self) -> None:
        program = (BIN / "example-elastic", self.file_of(VERSE), "200", "30")
        out = self.succeeds(ROUNDEL, "run", "-n", "3", "--keep-going", *program)
        self.assertIn("lost rank 0", out)
        self.assertLess(losses(out)[-1], 0.3)
        self.assertIn("2 ranks ended with the same weights.", out)

    def test_training_takes_in_a_replacement(self) -> None:
        if not info_says(r"transport tcp +yes"):
            self.skipTest("this build has no network")
        # It has far more steps to go than the replacement needs to come.
        program = (BIN / "example-elastic", self.file_of(VERSE), "100000000", "30")
        command = (ROUNDEL, "run", "-n", "3", "--replace", "1", *program)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as job:
            assert job.stdout
            lines = [job.stdout.readline().split(maxsplit=2)[2] for _ in range(4)]
            job.terminate()
        sizes = [f"training in {size} ranks\n" for size in (3, 2, 3)]
        self.assertEqual(lines, [sizes[0], "lost rank 0\n", *sizes[1:]])

    def test_training_gives_the_same_bits_with_any_algorithm(self) -> None:
        job = (*TRAIN, self.file_of(VERSE), "5")
        tree, two_shot = (
            hashes(self.succeeds(*job, env={"ROUNDEL_ALGORITHM": name}))
            for name in ("tree", "two_shot")
        )
        self.assertEqual((len(tree), tree), (3, two_shot))

    def test_weights_that_differ_are_reported(self) -> None:
        job = (*TRAIN[:-1], TEST_BIN / "example-train-faulty", self.file_of(VERSE), "8")
        self.assertIn("weights differ", self.fails(FAILED, "rank 0", *job).out)

    def test_odd_files(self) -> None:
        for content in (b"x", b"\x1b[2J\0\xff" + bytes(range(256))):
            out = self.succeeds(*TRAIN, self.file_of(content), "10")
            self.assertLess(losses(out)[-1], losses(out)[0])
            self.assertIn(AGREED, out)
            self.assertTrue(out.replace("\n", "").isprintable())
        self.assertIn("(4 bytes)", self.succeeds(*TRAIN, "/dev/stdin", "1", stdin="pipe"))
        self.assertIn("its first 16777216 bytes", self.succeeds(*TRAIN, "/dev/zero", "1"))

    def test_files_that_cannot_be_used(self) -> None:
        causes = {
            self.file_of(b""): "it is empty",
            self.folder(): "Is a directory",
            self.folder() / "missing": "No such file",
        }
        for path, cause in causes.items():
            self.assertEqual(self.fails(FAILED, cause, *TRAIN, path).err.count(str(path)), 1)
        self.fails(FAILED, "usage", *TRAIN)
        self.fails(FAILED, "STEPS", *TRAIN, self.file_of(VERSE), "many")

    def test_demo(self) -> None:
        out = self.succeeds(DEMO, BUILD, self.file_of(VERSE), env={"DEMO_STEPS": "10"})
        self.assertIn(AGREED, out)
        on_cpu, _, on_gpu = out.partition("share one GPU")
        self.assertRegex(on_cpu, r"\nall_reduce +16777216 ")
        self.assertIn("all_reduce" if has_gpu() else "Left out: ", on_gpu)

    def test_demo_with_bad_input(self) -> None:
        self.fails(REFUSED, "usage", DEMO)
        self.fails(REFUSED, "run make", DEMO, self.folder())
        self.fails(FAILED, "it is empty", DEMO, BUILD, self.file_of(b""))


if __name__ == "__main__":
    main()
