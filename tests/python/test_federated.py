"""The federated server and its workers, on loopback."""

import math
import signal
from array import array
from concurrent.futures import ThreadPoolExecutor

from ranks import PATIENCE_S, Processes, main, need_feature

import roundel
from roundel.federated import Server, connect

LOOPBACK = "127.0.0.1:0"


class Federated(Processes):
    def setUp(self):
        need_feature("federated")

    def sums(self, server, **tls):
        def site(rank):
            with connect(server.address, rank=rank, size=2, timeout=PATIENCE_S, **tls) as comm:
                counts = comm.all_gather_counts(rank + 1)
                return counts, comm.all_reduce(array("d", [rank + 1, 0.5])).tolist()

        with ThreadPoolExecutor(2) as pool:
            self.assertEqual(list(pool.map(site, range(2))), [([1, 2], [3, 1])] * 2)

    def test_plaintext_and_the_log(self):
        with self.assertLogs("roundel.federated"), Server(LOOPBACK, 2, insecure=True) as server:
            self.sums(server)
        server.close()

    def test_mutual_tls(self):
        folder = self.folder()
        tls = {"certificate": folder / "pem", "key": folder / "key", "ca": folder / "pem"}
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site"
        self.succeeds("openssl", *request.split(), "-out", tls["ca"], "-keyout", tls["key"])
        with Server(LOOPBACK, 2, rank_names=["site"] * 2, timeout=math.inf, **tls) as server:
            self.sums(server, server_name="site", **tls)

    def test_refusals(self):
        self.assertRaises(roundel.InvalidArgumentError, Server, LOOPBACK, 2)
        self.assertRaisesRegex(ValueError, "2 names", Server, LOOPBACK, 2, rank_names=["a"])
        self.assertRaisesRegex(ValueError, "range", Server, LOOPBACK, 2**32 + 2, insecure=True)
        for name in ("grace", "timeout", "handshake_timeout"):
            with self.assertRaisesRegex(ValueError, f"`{name}` must be more than 0"):
                Server(LOOPBACK, 2, insecure=True, **{name: 0})
            with self.assertRaisesRegex(roundel.InvalidArgumentError, "at least 1 ms"):
                Server(LOOPBACK, 2, insecure=True, **{name: 0.0005})

    def test_ctrl_c_ends_a_wait_for_another_site(self):
        with Server(LOOPBACK, 2, insecure=True) as server, ThreadPoolExecutor(1) as pool:
            other = pool.submit(connect, server.address, rank=1, size=2)
            comm = connect(server.address, rank=0, size=2)
            other.result()
            previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
            self.addCleanup(signal.signal, signal.SIGALRM, previous)
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                comm.barrier()

    def test_a_server_that_is_left_open_ends_with_python(self):
        code = f"import roundel.federated as f; s = f.Server('{LOOPBACK}', 2, insecure=True)"
        self.assertEqual(self.start(code).wait(), 0)


if __name__ == "__main__":
    main()
