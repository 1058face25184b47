"""CuPy's NCCL binding, in processes that their parent spawns with its unique id."""

import multiprocessing
import signal
import sys

import cupy
import numpy
from cupy.cuda import nccl

RANKS = 3
COUNT = 100_003
PATIENCE_S = 40


def expect(got: cupy.ndarray, wanted: cupy.ndarray) -> None:
    numpy.testing.assert_array_equal(got.get(), wanted.get())


def be_rank(unique_id: bytes, rank: int) -> None:
    signal.alarm(PATIENCE_S)
    cupy.cuda.Device(0).use()
    comm = nccl.NcclCommunicator(RANKS, unique_id, rank)
    assert (comm.rank_id(), comm.size(), comm.device_id()) == (rank, RANKS, 0)
    everyones = cupy.arange(RANKS * RANKS * COUNT, dtype="int32").reshape(RANKS, RANKS, COUNT)
    own = everyones[rank]
    got = cupy.zeros_like(own)
    send, recv, amount = own.data.ptr, got.data.ptr, (COUNT, nccl.NCCL_INT32)
    stream = cupy.cuda.get_current_stream().ptr

    comm.allReduce(send, recv, *amount, nccl.NCCL_SUM, stream)
    expect(got[0], everyones[:, 0].sum(0))
    comm.reduce(send, recv, *amount, nccl.NCCL_MAX, 1, stream)
    if rank == 1:
        expect(got[0], everyones[-1, 0])
    comm.bcast(recv, *amount, 1, stream)
    expect(got[0], everyones[-1, 0])
    comm.broadcast(send, recv, *amount, 0, stream)
    expect(got[0], everyones[0, 0])
    comm.reduceScatter(send, recv, *amount, nccl.NCCL_SUM, stream)
    expect(got[0], everyones[:, rank].sum(0))
    comm.allGather(send, recv, *amount, stream)
    expect(got, everyones[:, 0])
    nccl.groupStart()
    for peer in range(RANKS):
        comm.send(own[peer].data.ptr, *amount, peer, stream)
        comm.recv(got[peer].data.ptr, *amount, peer, stream)
    nccl.groupEnd()
    expect(got, everyones[:, rank])
    try:
        comm.bcast(recv, *amount, RANKS, stream)
    except nccl.NcclError as error:
        assert "INVALID_ARGUMENT" in str(error), error
    else:
        raise AssertionError("a root beyond the last rank was accepted")
    comm.check_async_error()
    comm.destroy()


def main() -> int:
    unique_id = nccl.get_unique_id()
    spawn = multiprocessing.get_context("spawn")
    ranks = [spawn.Process(target=be_rank, args=(unique_id, rank)) for rank in range(RANKS)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    return any(process.exitcode != 0 for process in ranks)


if __name__ == "__main__":
    sys.exit(main())
