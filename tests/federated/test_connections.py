"""Mutual TLS, and connections that drop, with Roundel's client."""

import select
import signal
import socket
import ssl
import tempfile
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import support
from federation import Identity, worker_variables
from grpc_peer import request
from rig import PERMISSION_DENIED, RANK, Authority, FederatedCase, tls_context

MIB = 1 << 20


class Tls(FederatedCase):
    ours: Authority
    own: Identity
    sites: list[Identity]
    unwelcome: dict[str, Identity]

    @classmethod
    def setUpClass(cls) -> None:
        folders = [tempfile.TemporaryDirectory() for _ in range(2)]
        for folder in folders:
            cls.addClassCleanup(folder.cleanup)
        cls.ours, theirs = (Authority(Path(folder.name)) for folder in folders)
        cls.own = cls.ours.issue("localhost")
        cls.sites = [cls.ours.issue(name) for name in ("north.example", "South Clinic")]
        cls.unwelcome = {
            "certificate has expired": cls.ours.issue("late", days=-1),
            "certificate signature failure": replace(
                theirs.issue("north.example"), authority=cls.ours.certificate
            ),
        }

    def variables(self, rank: int, identity: Identity | None) -> dict[str, str]:
        return worker_variables(f"localhost:{self.server.port}", rank, 2, identity)

    def worker_fails(self, env: dict[str, str], cause: str) -> None:
        outcome = self.outcome(self.start_worker(env))
        self.assertEqual(outcome.status, support.FAILED)
        self.assertRegex(outcome.err, cause)

    def test_only_our_authority_admits_while_a_job_finishes(self) -> None:
        self.serve(2, identity=self.own)
        first = self.start_worker(self.variables(0, self.sites[0]), work=f"{MIB} 2")
        self.await_log("rank 0 has joined")
        for logged, identity in self.unwelcome.items():
            self.worker_fails(self.variables(1, identity), "TLS failed: .*alert")
            self.await_log(logged)
        self.worker_fails(self.variables(1, None), "takes only mutual TLS")
        self.await_log("it does not use TLS")
        with self.assertRaises((ssl.SSLError, ConnectionError)):
            self.peer(tls_context(self.ours.certificate, None))
        self.await_log("peer did not return a certificate")
        second = self.start_worker(self.variables(1, self.sites[1]), work=f"{MIB} 2")
        self.all_succeed([first, second])

    def test_the_client_checks_the_server(self) -> None:
        self.serve(1, identity=self.own)
        env = worker_variables(self.server.address, 0, 1, self.sites[0])
        self.worker_fails(env, "IP address mismatch")
        self.worker_fails(env | {"ROUNDEL_SERVER_NAME": "other.example"}, "hostname mismatch")
        env["ROUNDEL_SERVER_NAME"] = "localhost"
        self.worker_fails(env | {"ROUNDEL_TLS_CA": str(self.sites[1].certificate)}, "TLS failed")
        self.all_succeed([self.start_worker(env, work="8 1")])

    def test_a_client_with_certificates_never_falls_back_to_plaintext(self) -> None:
        self.serve(2)
        self.worker_fails(self.variables(0, self.sites[0]), "TLS failed")

    def test_a_stop_is_heard(self) -> None:
        self.serve(2, identity=self.own)
        # In a shared process group, a stopped member could draw a hang-up on all of them.
        worker = self.start_worker(self.variables(0, self.sites[0]), ("setsid", RANK))
        self.await_log("rank 0 has joined")
        # So that it reads the server's last words and the connection's end together.
        worker.send_signal(signal.SIGSTOP)
        self.server.process.terminate()
        self.server.process.wait()
        worker.send_signal(signal.SIGCONT)
        self.assertIn("the server is shutting down", self.outcome(worker).err)

    def test_ranks_are_tied_to_names(self) -> None:
        self.serve(2, "--rank-names", " NORTH.example, South Clinic", identity=self.own)
        contexts = [tls_context(self.ours.certificate, site) for site in self.sites]
        contexts[1].maximum_version = ssl.TLSVersion.TLSv1_2
        peers = [self.peer(context) for context in contexts]
        self.gather_works(peers, 0)
        for sequence in (0, 1):
            call = peers[0].call("Allgather", request(sequence, 1))
            self.ends_with(call, PERMISSION_DENIED, "does not bear rank 1's name")
        self.worker_fails(self.variables(0, self.sites[1]), "does not bear rank 0's name")
        self.gather_works(peers, 1)


class Relay(threading.Thread):
    """Passes connections on to a port, one at a time. It cuts each of the first ones once it has
    passed a number of bytes: to the server if that is positive, and else from it."""

    def __init__(self, port: int, cuts: list[int]) -> None:
        super().__init__(daemon=True)
        self.port, self.cuts = port, cuts
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.start()

    def pass_on(self, client: socket.socket, server: socket.socket) -> None:
        watched = None if not self.cuts else client if self.cuts[0] > 0 else server
        left = abs(self.cuts[0]) if self.cuts else 0
        while True:
            for source in select.select([client, server], [], [])[0]:
                data = source.recv(min(left, MIB) if source is watched else MIB)
                (server if source is client else client).sendall(data)
                left -= len(data) if source is watched else 0
                if watched and left == 0:
                    self.cuts.pop(0)
                if not data or (watched and left == 0):
                    return

    def run(self) -> None:
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.port))
                with client, server, suppress(ConnectionError):
                    self.pass_on(client, server)

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Drops(FederatedCase):
    def test_a_dropped_call_is_sent_again_and_counted_once(self) -> None:
        """The calls are in place and feed each other, so any slip spoils the last result."""
        self.serve(3)
        # In the greeting, in the Join, in a request, in an answer, and in that answer again.
        cuts = [10, 150, MIB // 2, -MIB // 2, -MIB // 3, MIB + MIB // 2, -MIB - MIB // 2]
        with closing(Relay(self.server.port, cuts)) as relay:
            addresses = [self.server.address, relay.address, self.server.address]
            workers = [
                self.start_worker(worker_variables(address, rank, 3), work=f"{MIB} 8")
                for rank, address in enumerate(addresses)
            ]
            self.all_succeed(workers)
        self.assertEqual(cuts, [])
        self.await_log("rank 1 is back", 5)
        self.await_log("has ended after 10 rounds")

    def test_a_restarted_server_is_not_taken_for_the_old_one(self) -> None:
        self.serve(2)
        with closing(Relay(self.server.port, [MIB // 2])) as relay:
            workers = [
                self.start_worker(worker_variables(address, rank, 2))
                for rank, address in enumerate((relay.address, self.server.address))
            ]
            self.await_log("has started")
            self.serve(2)
            relay.port = self.server.port
            for worker in workers:
                print(MIB, 1, file=worker.stdin, flush=True)
            self.assertIn("the server was restarted", self.outcome(workers[0]).err)


if __name__ == "__main__":
    support.main()
