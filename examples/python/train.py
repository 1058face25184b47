"""Trains a language model on a text with PyTorch's DDP or FSDP2, and prints each step's loss.

    torchrun --standalone --nproc-per-node 2 train.py README.md --backend roundel gloo

Only the name that is given to init_process_group() differs between back ends. With several, it
trains with each in turn, and fails unless their losses agree within rounding.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

BATCH, CONTEXT = 4, 32
TOLERANCE = 1e-4


def small_model(text: str) -> tuple[nn.Module, list[nn.Module], list[int]]:
    """Guesses each byte from the one before. Returns the model, its layers and the tokens."""
    layers = [nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(256, 64), *layers, nn.Linear(64, 256))
    return model, layers, list(text.encode())


def pretrained_model(text: str, name: str) -> tuple[nn.Module, list[nn.Module], list[int]]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(name).train()
    layers = next(part for part in model.modules() if isinstance(part, nn.ModuleList))
    return model, list(layers), AutoTokenizer.from_pretrained(name)(text, verbose=False).input_ids


def parallelize(model: nn.Module, layers: list[nn.Module], how: str, device: str) -> nn.Module:
    if how == "ddp":
        return nn.parallel.DistributedDataParallel(model.to(device))
    mesh = init_device_mesh(device, (dist.get_world_size(),))
    for part in (*layers, model.to(device)):
        fully_shard(part, mesh=mesh)
    return model


def train(options: argparse.Namespace, how: str) -> list[float]:
    torch.manual_seed(0)
    text = options.text.read_text(errors="replace")
    model, layers, tokens = (
        pretrained_model(text, options.model) if options.model else small_model(text)
    )
    model = parallelize(model, layers, how, options.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5 if options.model else 1e-2)
    windows = torch.tensor(tokens).unfold(0, CONTEXT + 1, 1)
    draws = torch.Generator().manual_seed(dist.get_rank())
    losses, began = [], time.perf_counter()
    for _ in range(options.steps):
        batch = windows[torch.randint(len(windows), (BATCH,), generator=draws)].to(options.device)
        output: Any = model(batch[:, :-1])
        logits = output.logits if options.model else output
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(total := loss.detach())
        losses.append(float(total) / dist.get_world_size())
    if dist.get_rank() == 0:
        pace = f"{(time.perf_counter() - began) / options.steps * 1e3:.0f} ms a step"
        print(f"{how} on {dist.get_backend()}, {pace}:", *(f"{loss:.5f}" for loss in losses))
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--backend", nargs="+", default=["roundel"])
    parser.add_argument("--parallel", nargs="+", choices=["ddp", "fsdp2"], default=["ddp"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", help="a pretrained one, such as distilbert/distilgpt2")
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    runs = []
    for backend in options.backend:
        dist.init_process_group(backend)
        runs.append(torch.tensor([train(options, how) for how in options.parallel]))
        dist.destroy_process_group()
    difference = max(float((run - runs[0]).abs().max()) for run in runs)
    if len(runs) > 1 and os.environ["RANK"] == "0":
        print(f"the losses differ by at most {difference:.1e}")
    sys.exit(0 if difference <= TOLERANCE else "the back ends disagree")


if __name__ == "__main__":
    main()
