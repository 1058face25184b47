"""One rank of a PyTorch job that knows nothing of Roundel. It prints a line for each scenario."""

import argparse
import faulthandler
import json
import os
import signal
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

import torch
import torch.distributed as dist
import torch_calls
import torch_training
from torch_world import World

PATIENCE_S = 40

SCENARIOS: list[Callable[[World], str | None]] = [
    torch_calls.collectives,
    torch_training.ddp,
    torch_training.fsdp2,
    torch_calls.scaled_sums,
    torch_calls.objects,
    torch_calls.all_to_all,
    torch_calls.messages,
    torch_calls.subgroups,
    torch_calls.reallocation,
    torch_calls.captured_graph,
]


def tell(**facts: object) -> None:
    """One short write, so that the lines of several ranks do not mix."""
    os.write(1, f"{json.dumps(facts)}\n".encode())


def run_scenarios(w: World) -> None:
    for scenario in SCENARIOS:
        signal.alarm(PATIENCE_S)
        w.faults.clear()
        digest = None
        try:
            digest = scenario(w)
        except Exception:
            w.faults.append(traceback.format_exc()[-1500:])
        tell(scenario=scenario.__name__, rank=w.rank, faults=w.faults[:2], digest=digest)


def outlive_the_last_rank(w: World) -> NoReturn:
    x = w.values(w.rank)
    try:
        for step in range(1_000_000):
            if step == 20 and w.rank == w.size - 1:
                tell(rank=w.rank, killed_at=time.monotonic())
                os.kill(os.getpid(), signal.SIGKILL)
            dist.all_reduce(x.zero_())
            x.sum().item()
    except RuntimeError as error:
        tell(rank=w.rank, heard_at=time.monotonic(), message=str(error))
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloo", action="store_true", help="try the scenarios themselves on CPUs")
    parser.add_argument("--eager", action="store_true", help="connect at once, and split groups")
    parser.add_argument("--no-destroy", action="store_true", help="leave the group to the exit")
    parser.add_argument("--kill", action="store_true", help="the last rank kills itself")
    options = parser.parse_args()

    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(PATIENCE_S)
    device = torch.device("cpu")
    if not options.gloo:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group(
        "gloo" if options.gloo else "nccl", device_id=device if options.eager else None
    )
    world = World(dist.get_rank(), dist.get_world_size(), device)
    if options.kill:
        outlive_the_last_rank(world)
    run_scenarios(world)
    if not options.no_destroy:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
