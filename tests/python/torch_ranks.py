"""One rank of the torch.distributed tests. Usage, under torchrun: torch_ranks.py DEVICE [NAME...]

Every rank runs the same cases in the same order. The first failure ends the job.
"""

import faulthandler
import os
import sys
import threading
import time
import unittest
import warnings
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from ranks import signal_handler_once
from torch.distributed import ReduceOp
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

import roundel

PATIENCE_S = 100  # less than that of the test which starts it
DEVICE = sys.argv.pop(1)
RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
RANKS = range(SIZE)
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE
TRIANGLE = SIZE * (SIZE + 1) // 2
on_the_host = unittest.skipUnless(DEVICE == "cpu", "this is how the host behaves")


def full(value, *shape, dtype=torch.float32):
    return torch.full(shape or (3,), value, device=DEVICE).to(dtype)


def tensor(values):
    return torch.tensor(values, device=DEVICE, dtype=torch.float32)


class Case(unittest.TestCase):
    def same(self, actual, expected):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)


class Blocking(Case):
    def call(self, function, *arguments, **options):
        self.assertIsNone(function(*arguments, **options))

    def test_all_reduce(self):
        floats = torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64
        for dtype in (*floats, torch.int8, torch.uint8, torch.int32, torch.int64, torch.bool):
            self.call(dist.all_reduce, values := full(RANK + 1, dtype=dtype))
            self.same(values, full(TRIANGLE, dtype=dtype))
        for op, result in [
            (ReduceOp.MIN, 1),
            (ReduceOp.MAX, SIZE),
            (ReduceOp.AVG, TRIANGLE / SIZE),
        ]:
            self.call(dist.all_reduce, values := full(RANK + 1), op)
            self.same(values, full(result))
        for op, result in [(ReduceOp.BOR, 2**SIZE - 1), (ReduceOp.BAND, 0)]:
            self.call(dist.all_reduce, values := full(1 << RANK, dtype=torch.int32), op)
            self.same(values, full(result, dtype=torch.int32))

    def test_premultiplied_sum(self):
        self.call(dist.all_reduce, values := full(2), dist._make_nccl_premul_sum(RANK + 1.0))
        self.same(values, full(2 * TRIANGLE))

    def test_awkward_tensors(self):
        whole = full(RANK + 1, 2, 4)
        self.call(dist.all_reduce, whole[:, ::2].t())
        self.same(whole, tensor([[TRIANGLE, RANK + 1] * 2] * 2))
        self.call(dist.broadcast, weight := torch.nn.Parameter(full(RANK, 2, 3).t()), SIZE - 1)
        self.same(weight.data, full(SIZE - 1, 3, 2))
        self.call(dist.all_reduce, torch.empty(0, device=DEVICE))
        self.call(dist.all_reduce, scalar := tensor(1))
        self.same(scalar, tensor(SIZE))

    def test_an_input_that_shares_memory_with_an_output(self):
        blocks = [full(RANK) for _ in RANKS]
        self.call(dist.all_gather, blocks, blocks[0])
        self.same(blocks, [full(r) for r in RANKS])
        self.call(dist.reduce_scatter, blocks[RIGHT], blocks)
        self.same(blocks[RIGHT], full(SIZE * RANK))
        whole = full(RANK, SIZE)
        self.call(dist.all_gather_into_tensor, whole, whole[:1])
        self.same(whole, tensor(RANKS))
        self.call(dist.reduce_scatter_tensor, whole[:1], whole)
        self.same(whole[:1], full(SIZE * RANK, 1))
        row = tensor(range(SIZE + 1)) + 10 * RANK
        self.call(dist.all_to_all_single, row[1:], row[:-1])
        self.same(row[1:], 10 * tensor(RANKS) + RANK)

    def test_reduce(self):
        self.call(dist.reduce, values := full(RANK + 1), 1)
        self.same(values, full(TRIANGLE if RANK == 1 else RANK + 1))

    def test_all_gather(self):
        self.call(dist.all_gather, uneven := [full(0, r + 1) for r in RANKS], full(RANK, RANK + 1))
        self.same(uneven, [full(r, r + 1) for r in RANKS])
        self.call(dist.all_gather_into_tensor, whole := full(0, SIZE, 3), full(RANK))
        self.same(whole, torch.stack([full(r) for r in RANKS]))

    def test_reduce_scatter(self):
        blocks = [full(r + RANK + 1) for r in RANKS]
        self.call(dist.reduce_scatter, own := full(0), blocks)
        self.same(own, full(TRIANGLE + SIZE * RANK))
        self.call(dist.reduce_scatter_tensor, own, torch.cat(blocks), ReduceOp.MAX)
        self.same(own, full(SIZE + RANK))

    def test_gather_and_scatter(self):
        blocks = [full(0, 2, 2) for _ in RANKS] if RANK == 1 else None
        self.call(dist.gather, full(RANK + 5, 2, 2), blocks, 1)
        if blocks:
            self.same(blocks, [full(r + 5, 2, 2) for r in RANKS])
        self.call(dist.scatter, own := full(0, 2, 2), blocks, 1)
        self.same(own, full(RANK + 5, 2, 2))

    def test_lists_that_are_pieces_of_one_tensor(self):
        def grid():
            return tensor(range((SIZE + 2) * 4)).view(-1, 4) + 100 * RANK

        layouts = {
            "consecutive": lambda whole: list(whole[1:-1]),
            "reversed": lambda whole: list(whole[1:-1])[::-1],
            "with gaps": lambda whole: list(whole[1:-1, :2]),
            "transposed": lambda whole: [row.view(2, 2).t() for row in whole[1:-1]],
            "storages side by side": lambda whole: list(map(torch.from_dlpack, whole[1:-1])),
        }

        def outcome(function, layout, own_at):
            """The root's own tensor is a piece of its list, and separate copies set the result."""
            whole, expected = grid(), grid()
            pieces = layout(whole)
            copies = [piece.contiguous().clone() for piece in layout(expected)]
            for blocks, own in ((pieces, pieces[own_at]), (copies, copies[own_at].clone())):
                self.call(function, own, blocks if RANK == 1 else None, 1)
            if function is dist.scatter:
                copies[own_at] = own
            for place, copy in zip(layout(expected), copies, strict=True):
                place.copy_(copy)
            return whole, expected

        for name, layout in layouts.items():
            for function in (dist.gather, dist.scatter):
                for own_at in (0, 1):
                    with self.subTest(name, function=function.__name__, own_at=own_at):
                        self.same(*outcome(function, layout, own_at))

    def test_lists_of_unusual_tensors(self):
        kinds = {
            "plain": lambda value: full(value, 3),
            "scalar": tensor,
            "transposed": lambda value: (tensor(range(6)).view(2, 3) + value).t(),
            "parameter": lambda value: torch.nn.Parameter(full(value, 2, 3)),
            "negative": lambda value: full(value * 1j, 1, dtype=torch.complex64).conj().imag,
            "conjugate": lambda value: full(value * 1j, 3, dtype=torch.complex64).conj(),
            "bytes": lambda value: full(value, 3, dtype=torch.uint8),
        }
        for name, make in kinds.items():
            with self.subTest(name):
                blocks = [make(0) for _ in RANKS] if RANK == 0 else None
                self.call(dist.gather, make(RANK + 1), blocks)
                if blocks:
                    self.same(blocks, [make(r + 1) for r in RANKS])
                if name != "conjugate":  # PyTorch's scatter() refuses it.
                    self.call(dist.scatter, own := make(0), blocks)
                    self.same(own, make(RANK + 1))

    def test_all_to_all_between_pieces_of_one_tensor(self):
        for shift in (0, 1):
            row = tensor(range(SIZE + 1)) + 10 * RANK
            got = row[shift : shift + SIZE]
            self.call(dist.all_to_all, list(got.split(1)), list(row[:SIZE].split(1)))
            self.same(got, 10 * tensor(RANKS) + RANK)
        given = torch.cat([full(10 * RANK + r, r) for r in RANKS]).split(list(RANKS))
        got = full(0, SIZE, RANK)
        self.call(dist.all_to_all, list(got), list(given))
        self.same(got, torch.stack([full(10 * r + RANK, RANK) for r in RANKS]))

    @on_the_host
    def test_consecutive_pieces_are_not_copied(self):
        for blocks, copied in (
            (list(full(0, SIZE, 3)), False),
            ([full(0) for _ in RANKS], True),
        ):
            with torch.profiler.profile() as profile:
                self.call(dist.gather, own := full(RANK), blocks if RANK == 0 else None)
                self.call(dist.scatter, own, blocks if RANK == 0 else None)
            names = {event.name for event in profile.events()}
            for joining in ("aten::new_empty", "aten::cat"):
                self.assertEqual(joining in names, copied and RANK == 0, joining)

    def test_all_to_all(self):
        self.call(dist.all_to_all_single, got := full(0, SIZE), tensor(RANKS) + 10 * RANK)
        self.same(got, 10 * tensor(RANKS) + RANK)
        given = [full(10 * RANK + r, r, 2) for r in RANKS]
        expected = [full(10 * r + RANK, RANK, 2) for r in RANKS]
        self.call(dist.all_to_all, got := [full(0, RANK, 2) for _ in RANKS], given)
        self.same(got, expected)
        got = full(0, SIZE * RANK, 2)
        self.call(dist.all_to_all_single, got, torch.cat(given), [RANK] * SIZE, list(RANKS))
        self.same(got, torch.cat(expected))

    def test_coalesced(self):
        self.call(dist.all_reduce_coalesced, both := [full(1), full(2, 5)])
        self.same(both, [full(SIZE), full(2 * SIZE, 5)])
        lists = [[full(0), full(0, 5)] for _ in RANKS]
        self.call(dist.all_gather_coalesced, lists, [full(RANK), full(-RANK, 5)])
        self.same(lists, [[full(r), full(-r, 5)] for r in RANKS])

    def test_barrier(self):
        store = dist.distributed_c10d._get_default_store()
        store.add(self.id(), 1)
        self.call(dist.barrier)
        self.assertEqual(store.add(self.id(), 0), SIZE)


class Asynchronous(Blocking):
    def call(self, function, *arguments, **options):
        function(*arguments, **options, async_op=True).wait()


class ByFutures(Blocking):
    def call(self, function, *arguments, **options):
        work = function(*arguments, **options, async_op=True)
        (work.get_future() if isinstance(work, dist.Work) else work).wait()


class Overlap(Case):
    @on_the_host
    def test_a_call_completes_while_its_caller_does_something_else(self):
        """Rank 0 returns before the others have called, and they finish before it looks again."""
        store = dist.distributed_c10d._get_default_store()
        values = full(1, 1 << 20)
        if RANK == 0:
            work = dist.all_reduce(values, async_op=True)
            self.assertFalse(work.is_completed())
            self.assertRaises(TimeoutError, work.wait, timedelta(milliseconds=1))
            store.set("started", "")
            store.wait([f"finished {r}" for r in RANKS[1:]])
            self.same(work.result(), [full(SIZE, 1 << 20)])
            self.assertTrue(work.is_completed() and work.is_success())
        else:
            store.wait(["started"])
            dist.all_reduce(values)
            store.set(f"finished {RANK}", "")

    def test_a_mere_sender_may_overwrite_its_input_after_its_future(self):
        count = 1 << 23  # Too many for the slots, so the receiver reads the sender's tensor.
        for delay in (0, 0.1):  # The first round connects the pair.
            blocks, got = [full(-1, count) for _ in RANKS], full(-1, count)
            if RANK == 0:
                time.sleep(delay)
                dist.gather(full(0, count), blocks)
                self.same(blocks, [full(r, count) for r in RANKS])
                time.sleep(delay)
                dist.recv(got, 1)
                self.same(got, full(1, count))
                continue
            dist.gather(own := full(RANK, count), async_op=True).get_future().wait()
            own.fill_(-2)
            if RANK == 1:
                dist.isend(own := full(1, count), 0).get_future().wait()
                own.fill_(-2)

    @unittest.skipUnless(DEVICE == "cuda", "it needs CUDA's streams")
    def test_the_callers_stream_does_not_rewrite_a_lazy_tensor(self):
        """That could undo the result, and would show as a copy that a blocking call lacks."""

        def allocations(lazily, asynchronous):
            own, *blocks = (lazily(full(1j, dtype=torch.complex64)) for _ in range(SIZE + 1))
            before = torch.cuda.memory_stats()["allocation.all.allocated"]
            if work := dist.gather(own, blocks if RANK == 0 else None, async_op=asynchronous):
                work.wait()
            return torch.cuda.memory_stats()["allocation.all.allocated"] - before

        for lazily in (torch.conj, lambda values: values.conj().imag):
            self.assertEqual(allocations(lazily, True), allocations(lazily, False))

    def test_a_barrier_stands_for_a_wait(self):
        column, blocks = full(1, 3, 2)[:, 0], [full(-1) for _ in RANKS]
        dist.all_reduce(column, async_op=True)
        dist.all_to_all(blocks, [full(RANK)] * SIZE, async_op=True)
        dist.barrier()
        self.same([column, *blocks], [full(value) for value in (SIZE, *RANKS)])

    def test_a_callback_may_make_the_next_call(self):
        def again(future):
            return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

        self.same(
            dist.all_reduce(full(1), async_op=True).get_future().then(again).wait(), full(SIZE**2)
        )

    @unittest.skipUnless(DEVICE == "cuda", "it needs CUDA's streams")
    def test_a_call_follows_the_work_of_the_callers_stream(self):
        with torch.cuda.stream(torch.cuda.Stream()):
            values = full(0, 1 << 22)
            torch.cuda._sleep(100_000_000)
            dist.all_reduce(values.add_(1), async_op=True).wait()
            self.same(values, full(SIZE, 1 << 22))


class Messages(Case):
    def test_send_and_recv(self):
        if RANK == 0:
            dist.send(full(7), 1, tag=3)
        elif RANK == 1:
            self.assertEqual(dist.recv(got := full(0), 0, tag=3), 0)
            self.same(got, full(7))

    def test_a_batch_around_a_ring_and_to_oneself(self):
        got, own = full(-1, 1 << 20), full(-1)
        batch = [
            dist.P2POp(dist.isend, full(RANK, 1 << 20), RIGHT),
            dist.P2POp(dist.irecv, got, LEFT),
            dist.P2POp(dist.irecv, own, RANK),
            dist.P2POp(dist.isend, full(9), RANK),
        ]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        self.same([got, own], [full(LEFT, 1 << 20), full(9)])

    def test_coalescing(self):
        got = full(-1, 1 << 20)
        with dist._coalescing_manager(device=got.device):
            dist.isend(full(RANK, 1 << 20), RIGHT)
            dist.irecv(got, LEFT)
            dist.all_reduce(total := full(1))
        self.same([got, total], [full(LEFT, 1 << 20), full(SIZE)])

    @on_the_host
    def test_sends_need_no_batch_and_no_wait(self):
        dist.isend(full(RANK, 1 << 20), RIGHT)
        dist.recv(got := full(-1, 1 << 20), LEFT)
        self.same(got, full(LEFT, 1 << 20))

    @on_the_host
    def test_a_wrong_tag_and_any_source_are_errors(self):
        sending = dist.isend(full(0), RIGHT, tag=1)
        self.assertRaisesRegex(RuntimeError, "sent tag 1", dist.recv, full(0), LEFT, tag=2)
        sending.wait()
        self.assertRaisesRegex(RuntimeError, "needs the source", dist.recv, full(0))

    def test_objects(self):
        dist.all_gather_object(gathered := [None] * SIZE, {"rank": "x" * RANK})
        self.assertEqual(gathered, [{"rank": "x" * r} for r in RANKS])
        dist.broadcast_object_list(objects := [RANK, "text"], 1)
        self.assertEqual(objects, [1, "text"])
        dist.scatter_object_list(own := [None], gathered if RANK == 0 else None)
        self.assertEqual(own, [gathered[RANK]])


class Groups(Case):
    def test_a_subgroup(self):
        pair = dist.new_group([0, SIZE - 1])
        if RANK in (0, SIZE - 1):
            self.assertEqual(dist.get_backend(pair), "roundel")
            dist.all_reduce(values := full(RANK + 1), group=pair)
            self.same(values, full(SIZE + 1))
            dist.broadcast(values := full(RANK), SIZE - 1, group=pair)
            self.same(values, full(SIZE - 1))
            dist.destroy_process_group(pair)

    @on_the_host
    def test_a_mismatch_fails_futures_too(self):
        group = dist.new_group()
        with self.assertRaisesRegex(RuntimeError, "the count differs"):
            dist.all_reduce(full(1, RANK + 1), group=group, async_op=True).get_future().wait()
        self.assertRaises(roundel.MismatchError, dist.barrier, group)
        dist.destroy_process_group(group)

    @on_the_host
    def test_abort_ends_a_wait(self):
        group = dist.new_group()
        dist.barrier()
        if RANK == 0:
            threading.Timer(0.02, group.abort).start()
        self.assertRaises(roundel.AbortedError, dist.recv, full(0), LEFT, group)

    @on_the_host
    def test_a_signal_handlers_call_inside_another_is_an_error(self):
        group = dist.new_group()
        dist.barrier()
        if RANK == 0:
            with signal_handler_once(lambda: group._host.comm.busy, lambda: dist.barrier(group)):
                self.assertRaises(roundel.InvalidUsageError, dist.all_reduce, full(1), group=group)
        dist.barrier()

    def test_a_call_inside_one_of_roundels_groups_is_an_error(self):
        with roundel.group():
            self.assertRaises(roundel.InvalidUsageError, dist.all_reduce, full(1))
            self.assertRaises(roundel.InvalidUsageError, dist.broadcast, full(1), 0)

    def test_the_groups_own_short_forms(self):
        dist.group.WORLD.allreduce(values := full(RANK), ReduceOp.MAX).wait()
        dist.group.WORLD.broadcast(values.add_(RANK), 1).wait()
        self.same(values, full(SIZE))

    def test_ddp_with_a_hook_and_uneven_inputs(self):
        model = DistributedDataParallel(torch.nn.Linear(3, 1, bias=False, device=DEVICE))
        model.register_comm_hook(None, fp16_compress_hook)
        with model.join():
            for _ in range(1 + RANK):
                model.zero_grad()
                model(full(SIZE)).backward()
                gradient = model.module.weight.grad.clone()
        self.same(gradient, full(SIZE - RANK, 1, 3))

    def test_functional_collectives(self):
        world = dist.group.WORLD
        self.same(functional.all_reduce(full(1), "sum", world) + 0, full(SIZE))
        self.same(functional.all_gather_tensor(full(RANK, 1), 0, world) + 0, tensor(RANKS))
        self.same(
            functional.reduce_scatter_tensor(tensor(RANKS), "avg", 0, world) + 0, full(RANK, 1)
        )
        self.same(
            functional.all_to_all_single(full(RANK, SIZE), None, None, world) + 0, tensor(RANKS)
        )
        self.same(functional.broadcast(full(RANK), 1, world) + 0, full(1))

    def test_dtensor(self):
        mesh = init_device_mesh(DEVICE, (SIZE,))
        whole = torch.arange(35.0, device=DEVICE).reshape(7, 5)
        rows = distribute_tensor(whole, mesh, [Shard(0)])
        self.same((rows.t() @ rows).full_tensor(), whole.t() @ whole)
        self.same(rows.redistribute(mesh, [Replicate()]).to_local(), whole)
        self.same(rows.redistribute(mesh, [Shard(1)]).full_tensor(), whole)
        parts = DTensor.from_local(whole, mesh, [Partial()])
        self.same(parts.redistribute(mesh, [Shard(0)]).full_tensor(), SIZE * whole)

    def test_a_mesh_of_two_dimensions(self):
        mesh = init_device_mesh(DEVICE, (1, SIZE), mesh_dim_names=("copies", "shards"))
        whole = torch.arange(12.0, device=DEVICE).reshape(3, 4)
        self.same(distribute_tensor(whole, mesh, [Shard(1), Shard(0)]).full_tensor(), whole)


def main():
    faulthandler.dump_traceback_later(PATIENCE_S, exit=True)
    warnings.simplefilter("ignore", FutureWarning)
    if DEVICE == "cuda":
        torch.cuda.set_device(RANK % torch.cuda.device_count())
    for _ in range(2):  # The second meets the first one's keys in the store.
        if dist.is_initialized():
            dist.destroy_process_group()
        dist.init_process_group("roundel", timeout=timedelta(seconds=60))
    result = unittest.main(exit=False, failfast=True, warnings=False).result
    if not result.wasSuccessful():
        sys.exit(1)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
