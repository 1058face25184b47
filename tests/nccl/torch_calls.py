"""Scenarios that make torch.distributed's calls directly."""

import torch
import torch.distributed as dist
from torch_world import World

LARGE = 3_000_001


def collectives(w: World) -> None:
    everyones = w.everyones()
    for dtype in (torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8):
        x = w.values(w.rank).to(dtype)
        dist.all_reduce(x)
        w.expect(f"sum of {dtype}", x, everyones.sum(0).to(dtype))
    x = w.values(w.rank)
    dist.all_reduce(x, dist.ReduceOp.MAX)
    w.expect("max", x, everyones.amax(0))
    x = w.values(w.rank)
    dist.broadcast(x, 1)
    w.expect("broadcast", x, everyones[1])
    x = w.values(w.rank)
    dist.reduce(x, 1)
    if w.rank == 1:
        w.expect("reduce", x, everyones.sum(0))
    gathered = torch.zeros_like(everyones)
    dist.all_gather_into_tensor(gathered.view(-1), w.values(w.rank))
    w.expect("all_gather", gathered, everyones)
    dist.reduce_scatter_tensor(x, gathered.view(-1))
    w.expect("reduce_scatter", x, everyones[w.rank] * w.size)
    dist.scatter(x, list(everyones) if w.rank == 0 else None, 0)
    w.expect("scatter", x, everyones[w.rank])
    gathered.zero_()
    dist.gather(x, list(gathered) if w.rank == 1 else None, 1)
    w.expect("gather", gathered, everyones * (w.rank == 1))
    dist.all_reduce(x[:0])
    dist.barrier()


def scaled_sums(w: World) -> None:
    x = w.values(w.rank)
    dist.all_reduce(x, dist.ReduceOp.AVG)
    w.expect("average", x, w.everyones().mean(0), slack=1e-6)
    for factor in (0.5, torch.tensor([0.5], device=w.device)):
        x = w.values(w.rank)
        dist.all_reduce(x, dist._make_nccl_premul_sum(factor))
        w.expect(f"sum times {factor!r}", x, w.everyones().sum(0) / 2)


def subgroups(w: World) -> None:
    memberships = [range(0, w.size, 2), range(1, w.size, 2), range(1, w.size), range(w.size)]
    pending = []
    groups = [(members, dist.new_group(list(members))) for members in memberships]
    for members, group in groups:
        if w.rank in members:
            x = w.values(w.rank)
            pending.append((members, x, dist.all_reduce(x, group=group, async_op=True)))
    for members, x, work in pending:
        work.wait()
        w.expect(f"sum over {members}", x, w.everyones()[list(members)].sum(0))


def all_to_all(w: World) -> None:
    given = w.everyones() * (w.rank + 1)
    wanted = torch.stack([w.values(w.rank) * (peer + 1) for peer in range(w.size)])
    got = torch.zeros_like(given)
    dist.all_to_all_single(got, given)
    w.expect("even blocks", got, wanted)
    counts = [(w.rank + peer) % 3 * 100 for peer in range(w.size)]
    ragged = torch.zeros(sum(counts), device=w.device)
    parts = [row[:count] for row, count in zip(given, counts, strict=True)]
    dist.all_to_all_single(ragged, torch.cat(parts), counts, counts)
    parts = [row[:count] for row, count in zip(wanted, counts, strict=True)]
    w.expect("uneven blocks", ragged, torch.cat(parts))
    dist.all_to_all(list(got.zero_()), list(given))
    w.expect("lists", got, wanted)


def messages(w: World) -> None:
    after, before = (w.rank + 1) % w.size, (w.rank - 1) % w.size
    for count in (1, LARGE):
        got = torch.zeros(count, device=w.device)
        send = dist.P2POp(dist.isend, w.values(w.rank, count), after)
        for work in dist.batch_isend_irecv([send, dist.P2POp(dist.irecv, got, before)]):
            work.wait()
        w.expect(f"ring of {count}", got, w.values(before, count))
    x = w.values(w.rank)
    if w.rank == 0:
        dist.send(x, 1)
    elif w.rank == 1:
        dist.recv(x, 0)
        w.expect("a lone message", x, w.values(0))


def objects(w: World) -> None:
    wanted = [{"rank": rank, "text": "x" * 1000 * rank} for rank in range(w.size)]
    gathered: list[object] = [None] * w.size
    dist.all_gather_object(gathered, wanted[w.rank])
    w.expect_equal("all_gather_object", gathered, wanted)
    one: list[object] = [wanted[w.rank]]
    dist.broadcast_object_list(one, 1)
    w.expect_equal("broadcast_object_list", one, [wanted[1]])
    dist.scatter_object_list(one, wanted if w.rank == 0 else None, 0)
    w.expect_equal("scatter_object_list", one, [wanted[w.rank]])
    gathered = [None] * w.size
    dist.gather_object(one[0], gathered if w.rank == 0 else None, 0)
    w.expect_equal("gather_object", gathered, wanted if w.rank == 0 else [None] * w.size)


def reallocation(w: World) -> None:
    """The allocator hands memory back to the driver, and may get the same addresses again."""
    for turn in range(4):
        x = w.values(w.rank, LARGE * (1 + turn % 2)) + turn
        dist.all_reduce(x)
        w.expect(f"turn {turn}", x, w.everyones(len(x)).sum(0) + turn * w.size)
        del x
        torch.cuda.empty_cache()


def captured_graph(w: World) -> None:
    given = w.values(w.rank)

    def step() -> torch.Tensor:
        doubled = given * 2
        dist.all_reduce(doubled)
        gathered = torch.empty(w.size * len(given), device=w.device)
        dist.all_gather_into_tensor(gathered, doubled + w.rank)
        return gathered.view(w.size, -1)

    step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()
    ranks = torch.arange(w.size, device=w.device).unsqueeze(1)
    for turn in range(4):
        given.copy_(w.values(w.rank) + turn)
        graph.replay()
        eager = step()
        wanted = 2 * (w.everyones() + turn).sum(0) + ranks
        w.expect(f"replay {turn}", result, wanted)
        w.expect(f"eager call after replay {turn}", eager, wanted)
