"""Ctrl-C, and ranks that die."""

import pickle
import signal
import threading
from array import array
from concurrent.futures import ThreadPoolExecutor

from ranks import PATIENCE_S, Processes, main, need_feature, on_ranks, signal_handler_once

import roundel
from roundel import Communicator

# Rank 0 of two. It says when the signal may come, and then what has ended its wait.
WAITER = """
import signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
device = sys.argv[2] or None
comm = roundel.Communicator.from_id(bytes.fromhex(sys.argv[1]), rank=0, size=2, device=device)

def announce():
    while not comm.busy:
        time.sleep(0.001)
    print("waiting")

threading.Thread(target=announce).start()
try:
    exec(sys.argv[3])
except KeyboardInterrupt:
    print("interrupted")
"""


class Signals(Processes):
    def begin_wait(self, code, device=""):
        identity = roundel.unique_id()
        child = self.start(WAITER, identity.hex(), device, code)
        comm = Communicator.from_id(identity, rank=1, size=2, device=device or None)
        self.assertEqual(child.stdout.readline(), "waiting\n")
        return child, comm

    def test_ctrl_c_ends_every_kind_of_wait(self):
        for device, code in [
            ("", "comm.all_reduce(bytearray(8))"),
            ("", "with roundel.group(): comm.recv(bytearray(8), 1)"),
            ("", "with roundel.background() as request: comm.barrier()\nrequest.wait()"),
            ("", "comm.split(0)"),
            ("cpu", "comm.barrier(); comm.synchronize()"),
            ("cpu", "comm.all_reduce(roundel.empty(1, device='cpu')).to_host()"),
        ]:
            with self.subTest(code):
                child, _comm = self.begin_wait(code + "\n", device)
                child.send_signal(signal.SIGINT)
                self.assertEqual(child.stdout.readline(), "interrupted\n")

    def test_the_peers_hear_of_it(self):
        child, comm = self.begin_wait("comm.recv(bytearray(8), 1)")
        child.send_signal(signal.SIGINT)
        self.assertRaisesRegex(roundel.AbortedError, "rank 0", comm.recv, bytearray(8), 0)

    def test_a_handler_that_returns_lets_the_call_go_on(self):
        child, comm = self.begin_wait(
            "signal.signal(signal.SIGUSR1, lambda *_: print('handled'))\n"
            "print(comm.all_reduce(bytearray([1]))[0])"
        )
        child.send_signal(signal.SIGUSR1)
        self.assertEqual(child.stdout.readline(), "handled\n")
        comm.all_reduce(bytearray([2]))
        self.assertEqual(child.stdout.readline(), "3\n")

    def test_a_handler_may_abort_and_close(self):
        child, _comm = self.begin_wait(
            "signal.signal(signal.SIGTERM, lambda *_: (comm.abort(), comm.close(), sys.exit(7)))\n"
            "comm.barrier()"
        )
        child.terminate()
        self.assertEqual(child.wait(), 7)

    def test_a_handler_cannot_join_the_wait_that_it_interrupts(self):
        comm, _absent = Communicator.create_all(2, timeout=PATIENCE_S)
        with roundel.background() as request:
            comm.barrier()

        def wait_again():
            self.assertFalse(request.done())
            request.wait()

        with signal_handler_once(lambda: request._waiting, wait_again):
            self.assertRaisesRegex(roundel.InvalidUsageError, "signal handler", request.wait)

    def test_start_up_can_be_interrupted(self):
        child = self.start(
            "import signal\n"
            "signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))\n"
            "signal.setitimer(signal.ITIMER_REAL, 0.1)\n"
            "roundel.Communicator.from_id(roundel.unique_id(), rank=0, size=2)"
        )
        self.assertEqual(child.wait(), 7)


# Rank 1, which dies when it is told to.
VICTIM = """
import signal
comm = roundel.Communicator.from_id(bytes.fromhex(sys.argv[1]), rank=1, size=int(sys.argv[2]))
sys.stdin.readline()
signal.raise_signal(signal.SIGKILL)
"""


class Recovery(Processes):
    def test_survivors_shrink_and_a_newcomer_grows_them(self):
        need_feature("transport tcp")
        identity = roundel.unique_id()
        victim = self.start(VICTIM, identity.hex(), 3)
        started = threading.Barrier(2, lambda: print(file=victim.stdin, flush=True))

        def survivor(rank):
            with Communicator.from_id(identity, rank=rank, size=3) as comm:
                started.wait(PATIENCE_S)
                with self.assertRaises((roundel.PeerLostError, roundel.RevokedError)) as raised:
                    comm.barrier()
                self.assertEqual(raised.exception.failed_ranks, (1,))
                rest = comm.shrink()
                self.assertEqual((comm.excluded_ranks, rest.rank, rest.size), ((1,), rank // 2, 2))
            return total(rest.grow(1))

        def total(comm):
            return comm.rank, comm.all_reduce(array("i", [1]))[0]

        with ThreadPoolExecutor(2) as pool:
            survivors = pool.map(survivor, (0, 2))
            self.assertEqual(total(Communicator.join(identity, timeout=PATIENCE_S)), (2, 3))
            self.assertEqual(list(survivors), [(0, 3), (1, 3)])

    def test_a_request_carries_the_failed_ranks(self):
        identity = roundel.unique_id()
        victim = self.start(VICTIM, identity.hex(), 2)
        comm = Communicator.from_id(identity, rank=0, size=2)
        with self.assertRaises(roundel.PeerLostError) as raised:
            with roundel.background() as request:
                comm.recv(bytearray(1), 1)
            print(file=victim.stdin, flush=True)
            request.wait()
        self.assertEqual(pickle.loads(pickle.dumps(raised.exception)).failed_ranks, (1,))

    def test_revoke_and_subset(self):
        def body(comm):
            if comm.rank == 1:
                return comm.revoke()
            self.assertRaises(roundel.RevokedError, comm.barrier)
            part = comm.subset([2, 0])
            return part.rank, part.all_reduce(array("i", [comm.rank]))[0]

        self.assertEqual(on_ranks(3, body), [(1, 2), None, (0, 2)])


class Timeouts(Processes):
    def test_the_error_names_who_is_missing(self):
        comm, _absent = Communicator.create_all(2, timeout=0.05)
        self.assertRaisesRegex(TimeoutError, "rank 1 is missing", comm.all_reduce, array("f", [1]))
        self.assertRaises(roundel.TimedOutError, comm.check)


if __name__ == "__main__":
    main()
