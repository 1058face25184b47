"""The back end of torch.distributed, under torchrun."""

import re
from pathlib import Path

from ranks import PYTHON, SOURCE, Case, main, need, need_gpu

TORCHRUN = (*PYTHON, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1")
SETTINGS = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


class OnCpu(Case):
    device = "cpu"
    compared = ("ddp", "fsdp2")

    def setUp(self):
        need("torch")

    def launch(self, ranks, *command):
        return self.succeeds(*TORCHRUN, "--nproc-per-node", str(ranks), *command, env=SETTINGS)

    def train(self, *options):
        script = SOURCE / "examples" / "python" / "train.py"
        output = self.launch(2, script, SOURCE / "LICENSE", "--device", self.device, *options)
        runs = re.findall(r"^(\w+) on (\w+), .*: (.*)", output, re.MULTILINE)
        return {(how, backend): list(map(float, losses.split())) for how, backend, losses in runs}

    def test_every_call(self):
        self.launch(3, Path(__file__).with_name("torch_ranks.py"), self.device)

    def test_training_matches_gloo(self):
        runs = self.train("--backend", "roundel", "gloo", "--parallel", *self.compared)
        for how in self.compared:
            ours, theirs = runs[how, "roundel"], runs[how, "gloo"]
            self.assertLess(ours[-1], ours[0] - 1)
            for own, other in zip(ours, theirs, strict=True):
                self.assertAlmostEqual(own, other, delta=1e-4)


class OnCuda(OnCpu):
    device = "cuda"
    compared = ("ddp",)

    def setUp(self):
        need_gpu()
        super().setUp()

    def test_fsdp2_matches_ddp(self):
        runs = self.train("--parallel", "ddp", "fsdp2")
        for own, other in zip(runs["fsdp2", "roundel"], runs["ddp", "roundel"], strict=True):
            self.assertAlmostEqual(own, other, delta=1e-3)


if __name__ == "__main__":
    main()
