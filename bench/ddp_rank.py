"""One rank of compare_ddp.py: times ResNet-50 steps for several variants in turns."""

import argparse
import json
import time
from collections.abc import Callable
from statistics import median

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torchvision.models import resnet50

WARM_UP_STEPS = 4  # DDP settles its buckets in the second


def make_model(variant: str, device: torch.device, gloo: dist.ProcessGroup) -> nn.Module:
    torch.manual_seed(0)
    model = resnet50().to(device)
    if variant == "alone":
        return model
    model = nn.parallel.DistributedDataParallel(
        model, process_group=gloo if variant == "gloo" else None
    )
    if variant == "silent":
        model.register_comm_hook(None, noop_hook)
    return model


def make_step(model: nn.Module, images: torch.Tensor) -> Callable[[], None]:
    labels = torch.arange(len(images), device=images.device) % 1000
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def when_idle(gloo: dist.ProcessGroup) -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    dist.barrier(gloo)
    return time.perf_counter()


def milliseconds(step: Callable[[], None], count: int, gloo: dist.ProcessGroup) -> float:
    start = when_idle(gloo)
    for _ in range(count):
        step()
    return (when_idle(gloo) - start) * 1000 / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="+", choices=("nccl", "silent", "alone", "gloo"))
    for name in ("batch", "pixels", "steps", "rounds"):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()

    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    gloo = dist.new_group(backend="gloo")
    images = torch.randn(options.batch, 3, options.pixels, options.pixels, device=device)
    steps = {name: make_step(make_model(name, device, gloo), images) for name in options.variants}
    for step in steps.values():
        milliseconds(step, WARM_UP_STEPS, gloo)
    rounds = [
        {name: milliseconds(step, options.steps, gloo) for name, step in steps.items()}
        for _ in range(options.rounds)
    ]
    if dist.get_rank() == 0:
        print(json.dumps({name: median(times[name] for times in rounds) for name in steps}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
