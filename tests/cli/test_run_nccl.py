"""`roundel run --nccl`."""

import shutil
import sys

from support import BUILD, FAILED, ROUNDEL, Case, has_gpu, main

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
SHOW_PLACE = ("sh", "-c", "echo $RANK $LOCAL_RANK")

# A client that was built against some libnccl, and one that opens it by its link's name.
CLIENT = (
    sys.executable,
    "-c",
    """
import ctypes
for library in (ctypes.CDLL(None), ctypes.CDLL("libnccl.so")):
    library.ncclGetErrorString.restype = ctypes.c_char_p
    print(library.ncclGetErrorString(3).decode())
""",
)


class InThePlaceOfNccl(Case):
    def test_every_rank_gets_our_library(self) -> None:
        out = self.succeeds(ROUNDEL, "run", "--nccl", "-n", "2", *CLIENT)
        self.assertEqual(out.count("internal error in Roundel"), 4)

    def test_without_a_count_the_command_runs_once_and_is_no_rank(self) -> None:
        self.assertEqual(self.succeeds(ROUNDEL, "run", "--nccl", *SHOW_PLACE), "\n")
        self.fails(5, "", ROUNDEL, "run", "--nccl", "sh", "-c", "exit 5")
        self.fails(127, "no-such-program", ROUNDEL, "run", "--nccl", "no-such-program")

    def test_what_the_loader_was_told_is_kept(self) -> None:
        env = {"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/elsewhere"}
        script = "echo $LD_PRELOAD $LD_LIBRARY_PATH"
        out = self.succeeds(ROUNDEL, "run", "--nccl", "sh", "-c", script, env=env)
        self.assertRegex(out, r"libnccl\.so\.2:libm\.so\.6 /.*/lib/roundel:/elsewhere\n")

    def yields(self, *options: str, env: dict[str, str]) -> bool:
        out = self.succeeds(ROUNDEL, "run", *options, "sh", "-c", "echo $LD_PRELOAD", env=env)
        return "libroundel-yield.so" in out

    def test_without_a_gpu_processes_yield_only_on_request(self) -> None:
        self.assertFalse(self.yields("--nccl", "-n", "2", "--gpus=1", env=NO_GPU))
        self.assertTrue(self.yields("-n", "2", "--yield", "ON", env=NO_GPU))

    def test_yielding_alone_leaves_nccl_as_it_is(self) -> None:
        show = ("sh", "-c", "echo $LD_PRELOAD; ls $LD_LIBRARY_PATH")
        out = self.succeeds(ROUNDEL, "run", "--yield=on", *show, env={"LD_LIBRARY_PATH": ""})
        self.assertRegex(out, r"^[^:]*/libroundel-yield\.so\nlibroundel-yield\.so\n$")

    def test_an_inner_run_can_turn_yielding_off(self) -> None:
        outer = (ROUNDEL, "run", "--yield=on")
        inner = (ROUNDEL, "run", "-n", "1", "--yield=off", "sh", "-c", "echo $LD_PRELOAD")
        for given, kept in (
            ("", ""),
            ("libm.so.6 libroundel-yield.so::libdl.so.2", "libm.so.6:libdl.so.2"),
        ):
            env = {"LD_PRELOAD": given, "LD_LIBRARY_PATH": f"{BUILD}/lib/roundel/yield"}
            self.assertEqual(self.succeeds(*outer, *inner, env=env), f"{kept}\n")

    def test_nccl_programs_yield_a_shared_gpu(self) -> None:
        if not has_gpu():
            self.skipTest("this needs a GPU")
        one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
        self.assertTrue(self.yields("--nccl", env=one_gpu))
        self.assertTrue(self.yields("--nccl", "-n", "2", "--gpus=2", env=one_gpu))
        self.assertFalse(self.yields("--nccl", "--yield=off", env=one_gpu))
        self.assertFalse(self.yields("-n", "2", env=one_gpu))

    def test_local_ranks_fold_onto_the_gpus(self) -> None:
        job = (ROUNDEL, "run", "--nccl", "-n", "3")
        for options, env, places in (
            (["--gpus", "2"], {"ROUNDEL_GPUS": "1"}, ["0 0", "1 1", "2 0"]),
            ([], {"ROUNDEL_GPUS": "1"}, ["0 0", "1 0", "2 0"]),
            ([], NO_GPU, ["0 0", "1 1", "2 2"]),
        ):
            out = self.succeeds(*job, *options, *SHOW_PLACE, env=env)
            self.assertCountEqual(out.splitlines(), places)

    def test_they_fold_under_another_launcher_too(self) -> None:
        launcher = ("env", "RANK=7", "LOCAL_RANK=7")
        rank = (sys.executable, "-c", "import os; print(os.environ['LOCAL_RANK'])")
        out = self.succeeds(ROUNDEL, "run", "--nccl", "--gpus=4", *launcher, *rank)
        self.assertEqual(out, "3\n")

    def test_a_tree_that_was_moved(self) -> None:
        tree = self.folder() / "with a space"
        shutil.copytree(BUILD / "lib", tree / "lib", symlinks=True)
        (tree / "bin").mkdir()
        moved = shutil.copy(ROUNDEL, tree / "bin")
        self.assertIn("in Roundel", self.succeeds(moved, "run", "--nccl", *CLIENT))
        shutil.rmtree(tree / "lib" / "roundel")
        self.fails(FAILED, "with a space/lib/roundel/libnccl.so.2", moved, "run", "--nccl", "true")

    def test_bad_command_lines(self) -> None:
        causes = {
            "--nccl": "a program is needed",
            "--gpus 1 -n 2 true": "--gpus needs --nccl",
            "--nccl --gpus 0 true": "gpus",
            "--nccl --yield often true": "auto, on",
        }
        self.refuses_each(causes, ROUNDEL, "run")


if __name__ == "__main__":
    main()
