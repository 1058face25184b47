"""Calls in stream order, on the cpu device and on CUDA."""

import threading
import weakref
from array import array

from ranks import Case, Processes, main, need_gpu, on_ranks

import roundel
from roundel import Communicator, _foreign

# Rank 1 of two, which makes each all-reduce when it is told to. Until then, rank 0's stream waits.
PEER = """
from array import array
comm = roundel.Communicator.from_id(bytes.fromhex(sys.argv[1]), rank=1, size=2, device=sys.argv[2])
for line in sys.stdin:
    comm.all_reduce(roundel.array(array("i", [10] * 4), comm.device)).to_host()
"""


class OnCpu(Processes):
    device = "cpu"

    def on_device(self, *values):
        return roundel.array(array("i", values), self.device)

    def with_slow_peer(self):
        identity = roundel.unique_id()
        self.peer = self.start(PEER, identity.hex(), self.device)
        comm = Communicator.from_id(identity, rank=0, size=2, device=self.device)
        self.addCleanup(comm.abort)
        return comm

    def let_peer_call(self):
        print(file=self.peer.stdin, flush=True)

    def soon(self, action):
        """The test passes whenever this happens, but shows more if it is late."""
        timer = threading.Timer(0.05, action)
        timer.start()
        self.addCleanup(timer.join)

    def test_calls_chain_on_a_stream(self):
        def body(comm):
            stream = roundel.Stream(comm.device)
            own, whole = self.on_device(comm.rank + 1), roundel.empty(3, "int32", comm.device)
            comm.all_gather(own, whole, stream=stream)
            comm.all_reduce(whole)
            with comm.premul_sum(self.on_device(2)) as doubled:
                comm.reduce_scatter(whole, own, op=doubled, stream=stream)
            with roundel.group():
                comm.send(own, (comm.rank + 1) % 3, stream=stream)
                got = comm.recv(self.on_device(0), (comm.rank - 1) % 3, stream=stream)
            stream.synchronize()
            return got.tolist()

        self.assertEqual(on_ranks(3, body, self.device), [[54], [18], [36]])

    def test_a_call_returns_before_its_peer_and_reading_waits(self):
        comm, values = self.with_slow_peer(), self.on_device(1, 2, 3, 4)
        comm.all_reduce(values, stream=roundel.Stream(self.device))
        self.assertTrue(comm.busy)
        self.soon(self.let_peer_call)
        self.assertEqual(values.tolist(), [11, 12, 13, 14])

    def test_a_read_inside_a_group_leaves_the_next_one_to_wait(self):
        comm, values = self.with_slow_peer(), self.on_device(1, 2, 3, 4)
        with roundel.group():
            comm.all_reduce(values, stream=roundel.Stream(self.device))
            self.assertEqual(values.tolist(), [1, 2, 3, 4])
        self.soon(self.let_peer_call)
        self.assertEqual(values.tolist(), [11, 12, 13, 14])

    def test_the_host_waits_for_its_own_array_too(self):
        if self.device != "cpu":
            self.skipTest("only the cpu device takes host memory")
        comm, host = self.with_slow_peer(), Communicator.from_env()
        for read in (memoryview, roundel.array, lambda x: host.all_reduce(x, array("i", [0] * 4))):
            values = comm.all_reduce(roundel.array(array("i", [1, 2, 3, 4])))
            self.soon(self.let_peer_call)
            self.assertEqual(read(values).tolist(), [11, 12, 13, 14])

    def test_closing_lets_go_of_the_arrays(self):
        with Communicator.from_env(self.device) as comm:
            alive = weakref.ref(comm.all_reduce(self.on_device(1)))
        self.assertIsNone(alive())

    def test_an_input_lives_until_its_call_is_complete(self):
        comm, values = self.with_slow_peer(), self.on_device(1, 2, 3, 4)
        total = comm.all_reduce(values, self.on_device(0, 0, 0, 0))
        alive = weakref.ref(values)
        del values
        self.assertIsNotNone(alive())
        self.let_peer_call()
        comm.synchronize()
        self.assertIsNone(alive())
        self.assertEqual(total.tolist(), [11, 12, 13, 14])

    def test_another_communicators_stream_waits_for_the_array(self):
        alone = Communicator.from_env(self.device)
        comm, values, copy = self.with_slow_peer(), *(self.on_device(1, 1, 1, 1) for _ in "ab")
        first, second = roundel.Stream(self.device), roundel.Stream(self.device)
        comm.all_reduce(values, stream=first)
        self.soon(self.let_peer_call)
        self.assertEqual(alone.all_reduce(values, copy, stream=second).tolist(), [11] * 4)

    def test_dlpack_waits_unless_the_consumer_is_on_the_same_stream(self):
        comm, values, stream = self.with_slow_peer(), self.on_device(1, 1, 1, 1), None
        comm.all_reduce(values, stream=(stream := roundel.Stream(self.device)))
        values.__dlpack__(stream=stream.handle)
        self.assertTrue(comm.busy)
        self.soon(self.let_peer_call)
        values.__dlpack__()
        self.assertFalse(comm.busy)

    def test_the_result_of_a_failed_call_cannot_be_read(self):
        comm, values = self.with_slow_peer(), self.on_device(1, 1, 1, 1)
        comm.all_reduce(values)
        self.peer.kill()
        self.assertRaises(roundel.PeerLostError, values.tolist)

    def test_wrong_streams_and_direct_reads_are_refused(self):
        comm = Communicator.from_env(self.device)
        self.assertRaisesRegex(ValueError, "of cpu:1", comm.barrier, stream=roundel.Stream("cpu:1"))
        self.assertRaises(TypeError, comm.barrier, stream="default")
        self.assertRaisesRegex(BufferError, "to_host", memoryview, self.on_device(1))


class OnCuda(OnCpu):
    device = "cuda"

    def setUp(self):
        need_gpu()


class OnGpu:
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, **_newer):
        return stream


class Devices(Case):
    def test_names_as_people_type_them(self):
        self.assertEqual(roundel.Device(" CPU : 1 "), roundel.Device("cpu:1"))
        self.assertEqual(str(roundel.Device("cpu")), "cpu:0")
        for name in ("tpu", "cpu:x", "cpu:99"):
            self.assertRaises((ValueError, roundel.Error), roundel.Device, name)

    def test_a_missing_gpu_is_explained(self):
        if roundel.device_count("cuda") > 0:
            self.skipTest("there is a GPU")
        cuda = roundel.features()["cuda"]
        self.assertFalse(cuda.available)
        with self.assertRaises(roundel.UnsupportedError) as raised:
            roundel.Device("cuda")
        self.assertIn(cuda.detail, str(raised.exception))

    def test_an_array_of_another_gpu_is_refused(self):
        _foreign.check_gpu(OnGpu(), "send", "cuda", 0)
        with self.assertRaisesRegex(ValueError, "is on cuda:0"):
            _foreign.check_gpu(OnGpu(), "send", "cuda", 1)

    def test_a_gpu_array_is_told_which_stream_will_read_it(self):
        self.assertEqual([_foreign.for_stream(OnGpu(), "send", False, s) for s in (0, 64)], [1, 64])


if __name__ == "__main__":
    main()
