"""Ctrl-C, and ranks that die."""

import signal
from array import array

from ranks import Processes, main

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

    def test_start_up_can_be_interrupted(self):
        child = self.start(
            "import signal\n"
            "signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))\n"
            "signal.setitimer(signal.ITIMER_REAL, 0.1)\n"
            "roundel.Communicator.from_id(roundel.unique_id(), rank=0, size=2)"
        )
        self.assertEqual(child.wait(), 7)


class Timeouts(Processes):
    def test_the_error_names_who_is_missing(self):
        comm, _absent = Communicator.create_all(2, timeout=0.05)
        self.assertRaisesRegex(TimeoutError, "rank 1 is missing", comm.all_reduce, array("f", [1]))
        self.assertRaises(roundel.TimedOutError, comm.check)


if __name__ == "__main__":
    main()
