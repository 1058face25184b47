"""Scenarios that train a model. Each returns a digest of its losses and final weights."""

import hashlib

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch_world import World

STEPS = 6
BATCH = 48
WIDTH = 515  # no number of ranks here divides it, so shards are padded
ROUNDING = 1e-4


def make_model(w: World) -> nn.Sequential:
    torch.manual_seed(1)
    blocks = [nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(4)]
    return nn.Sequential(*blocks).to(w.device)


def train(w: World, model: nn.Module, share: slice) -> torch.Tensor:
    """Trains on a share of the same batches, and returns each step's loss."""
    source = torch.Generator().manual_seed(2)
    inputs = torch.randn(BATCH, WIDTH, generator=source).to(w.device)[share]
    optimizer = torch.optim.SGD(model.parameters(), lr=5.0, momentum=0.5)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), inputs.flip(1).tanh())
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def train_and_compare(w: World, model: nn.Module) -> str:
    alone = make_model(w)
    wanted = train(w, alone, slice(None))
    losses = train(w, model, slice(w.rank, None, w.size))
    dist.all_reduce(losses)
    w.expect("losses against one process", losses / w.size, wanted, ROUNDING)
    w.expect_equal("the loss fell by a tenth", bool(wanted[-1] < 0.9 * wanted[0]), True)
    digest = hashlib.sha256(repr(losses.tolist()).encode())
    for shard, reference in zip(model.parameters(), alone.parameters(), strict=True):
        weights = (shard.full_tensor() if hasattr(shard, "full_tensor") else shard).detach()
        w.expect("weights against one process", weights, reference.detach(), ROUNDING)
        digest.update(repr(weights.tolist()).encode())
    return digest.hexdigest()


def ddp(w: World) -> str:
    model = nn.parallel.DistributedDataParallel(make_model(w), bucket_cap_mb=1)
    return train_and_compare(w, model)


def fsdp2(w: World) -> str:
    mesh = init_device_mesh(w.device.type, (w.size,))
    model = make_model(w)
    for block in model:
        fully_shard(block, mesh=mesh)
    return train_and_compare(w, fully_shard(model, mesh=mesh))
