"""What the federated tests in Python share: servers, workers and certificates of their own."""

import ssl
import subprocess
import time
from pathlib import Path

import federation
from federation import Identity, Server
from grpc_peer import PATIENCE_S, Call, Peer, request
from support import BIN, ROUNDEL, Case, Outcome

RANK = BIN / "roundel-federated-rank"

DEADLINE_EXCEEDED, ALREADY_EXISTS, PERMISSION_DENIED, RESOURCE_EXHAUSTED = 4, 6, 7, 8
INVALID_ARGUMENT, FAILED_PRECONDITION, ABORTED, UNIMPLEMENTED, UNAVAILABLE = 3, 9, 10, 12, 14


class Authority:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificate, self.key = self.make("authority", "-x509", "-days", "2")

    def make(self, name: str, *options: str) -> tuple[Path, Path]:
        files = (self.folder / f"{name}.pem", self.folder / f"{name}.key")
        new_key = ("-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
        where = ("-out", files[0], "-keyout", files[1])
        self.openssl("req", *new_key, "-subj", f"/CN={name}", *where, *options)
        return files

    def issue(self, name: str, days: int = 2) -> Identity:
        """Its name is in CN alone, as is usual among XGBoost's users."""
        certificate, key = self.make(name, "-new")
        signer = ("-CA", self.certificate, "-CAkey", self.key, "-days", str(days))
        self.openssl("x509", "-req", "-in", certificate, "-out", certificate, *signer)
        return Identity(certificate, key, self.certificate)

    @staticmethod
    def openssl(*words: str | Path) -> None:
        subprocess.run(("openssl", *words), check=True, capture_output=True)


def tls_context(authority: Path, identity: Identity | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(authority)
    context.set_alpn_protocols(["h2"])
    if identity:
        context.load_cert_chain(identity.certificate, identity.key)
    return context


class FederatedCase(Case):
    server: Server

    def serve(self, size: int, *options: str, identity: Identity | None = None) -> None:
        self.server = federation.roundel_server(ROUNDEL, size, identity, *options)
        self.addCleanup(self.stop, self.server)

    def stop(self, server: Server) -> None:
        """So every test also checks a clean end, which is when a sanitizer reports."""
        server.process.terminate()
        status, log = server.process.wait(PATIENCE_S), server.log()
        server.close()
        self.assertEqual(status, 0, log)
        self.assertTrue(log.endswith(" stopped\n"), log)

    def await_log(self, part: str, count: int = 1) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self.server.log().count(part) < count:
            self.assertLess(time.monotonic(), deadline, f"no {part!r} in {self.server.log()}")
            time.sleep(0.002)

    def silent_peer(self, tls: ssl.SSLContext | None = None) -> Peer:
        peer = Peer(self.server.port, tls)
        self.addCleanup(peer.close)
        return peer

    def peer(self, tls: ssl.SSLContext | None = None) -> Peer:
        peer = self.silent_peer(tls)
        peer.greet()
        return peer

    def peers(self, count: int) -> list[Peer]:
        return [self.peer() for _ in range(count)]

    def gather_works(self, peers: list[Peer], sequence: int) -> None:
        calls = [
            peer.call("Allgather", request(sequence, rank, bytes([rank])))
            for rank, peer in enumerate(peers)
        ]
        for call in calls:
            self.assertEqual(call.payload(), bytes(range(len(peers))))

    def ends_with(self, call: Call, code: int, *parts: str) -> None:
        actual, text = call.status()
        self.assertEqual(actual, code, text)
        for part in parts:
            self.assertIn(part, text)

    def start_worker(
        self, env: dict[str, str], command: federation.Command = (RANK,), work: str = ""
    ) -> subprocess.Popen[str]:
        process = federation.start(command, env, subprocess.PIPE)
        self.addCleanup(federation.end, process)
        if work:
            print(work, file=process.stdin, flush=True)
        return process

    def outcome(self, process: subprocess.Popen[str]) -> Outcome:
        out, err = process.communicate(timeout=PATIENCE_S)
        return Outcome(process.returncode, out, err)

    def all_succeed(self, processes: list[subprocess.Popen[str]]) -> list[str]:
        outcomes = [self.outcome(process) for process in processes]
        for outcome in outcomes:
            self.assertEqual(outcome.status, 0, outcome.err)
            self.assertTrue(outcome.out)
        return [outcome.out for outcome in outcomes]
