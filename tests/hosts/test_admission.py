"""Who gets into a job over TCP, and that nobody else disturbs it. All of it is on loopback."""

import contextlib
import random
import select
import socket
import threading
from pathlib import Path

from jobs import JobCase, Rank, soon, tell
from support import PATIENCE_S, main

TOKEN = "the secret of this job"
TLS = {"ROUNDEL_TLS": "on"}
# In the first bytes that a listener sends. Every version keeps it there.
VERSION_OFFSET = 8


class Relay(threading.Thread):
    """Stands in for rank 0 before one caller, at the same port of another loopback address."""

    def __init__(self, target: int, version_change: int = 0) -> None:
        super().__init__(daemon=True)
        self.listener = socket.create_server(("127.0.0.2", target))
        self.setting = {"MASTER_ADDR": "127.0.0.2"}
        self.target = target
        self.version_change = version_change
        self.from_caller = bytearray()
        self.from_target = bytearray()
        self.start()

    def run(self) -> None:
        with (
            self.listener,
            self.listener.accept()[0] as caller,
            socket.create_connection(("127.0.0.1", self.target)) as target,
            contextlib.suppress(ConnectionError),
        ):
            while self.forward(caller, target):
                pass

    def forward(self, caller: socket.socket, target: socket.socket) -> bool:
        source = select.select([caller, target], [], [])[0][0]
        data = bytearray(source.recv(65536))
        record = self.from_caller if source is caller else self.from_target
        if source is target and 0 <= (at := VERSION_OFFSET - len(record)) < len(data):
            data[at] += self.version_change
        record += data
        (target if source is caller else caller).sendall(data)
        return bool(data)


class LoopbackCase(JobCase):
    def setUp(self) -> None:
        self.job = {
            "WORLD_SIZE": "2",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(self.reserve_port().getsockname()[1]),
            "ROUNDEL_TRANSPORT": "tcp",
            "ROUNDEL_TOKEN": TOKEN,
            "ROUNDEL_TIMEOUT": "30s",
        }

    def joining(self, index: int, changes: dict[str, str] | None = None) -> Rank:
        rank = self.start_rank(self.job | {"RANK": str(index)} | (changes or {}))
        rank.tell("join")
        return rank

    def meeting_port(self, first: Rank) -> int:
        base = int(self.job["MASTER_PORT"])
        return soon(lambda: [port for _, port in first.listeners() if 0 < port - base <= 8])[0]

    def job_works(self, *joining: Rank) -> None:
        self.all_say_ok(list(joining))
        self.all_do(list(joining), "sum 100000", "exchange")


class Strangers(LoopbackCase):
    def call(self, port: int, words: bytes = b"") -> socket.socket:
        client = socket.create_connection(("127.0.0.1", port))
        self.addCleanup(client.close)
        with contextlib.suppress(ConnectionError):
            client.sendall(words)
        return client

    def pester(self, port: int) -> None:
        """The clients that stay connected are more than a rank has room for."""
        self.call(port).close()
        self.call(port, b"GET / HTTP/1.1\r\n\r\n")
        self.call(port, b"half a greeting").shutdown(socket.SHUT_WR)
        for size in (1, 300, 20000):
            for junk in (bytes(size), b"\xff" * size, random.Random(size).randbytes(size)):
                self.call(port, junk)
        for _ in range(300):
            self.call(port)

    def check_strays(self) -> None:
        self.job["WORLD_SIZE"] = "6"
        first = self.joining(0)
        newcomer = self.start_rank(self.job | {"RANK": "0", "ROUNDEL_JOIN": "on"})
        self.pester(self.meeting_port(first))
        ranks = [first, *(self.joining(index) for index in range(1, 6))]
        self.all_say_ok(ranks)
        # No data has moved, so the ranks have yet to call each other through this crowd.
        for _, port in soon(ranks[2].listeners):
            self.pester(port)
        self.all_do(ranks, "sum 100000", "exchange")
        # The same crowd waits at its door, and another at the port for newcomers.
        self.all_do(ranks, "shrink")
        tell(ranks, "grow")
        self.pester(self.meeting_port(first))
        newcomer.tell("join")
        self.job_works(*ranks, newcomer)

    def test_strays_disturb_neither_start_up_nor_the_job(self) -> None:
        self.check_strays()

    def test_nor_do_they_under_tls(self) -> None:
        self.job |= TLS
        self.check_strays()

    def test_a_wrong_secret_is_turned_away(self) -> None:
        first = self.joining(0)
        for token in (TOKEN + "!", ""):
            self.all_fail([self.joining(1, {"ROUNDEL_TOKEN": token})], "ROUNDEL_TOKEN")
        self.job_works(first, self.joining(1))

    def test_another_version_is_turned_away(self) -> None:
        first = self.joining(0)
        relay = Relay(self.meeting_port(first), version_change=1)
        self.all_fail([self.joining(1, relay.setting)], "version")
        self.job_works(first, self.joining(1))

    def test_a_handshake_neither_holds_the_secret_nor_serves_twice(self) -> None:
        first = self.joining(0)
        relay = Relay(self.meeting_port(first))
        self.job_works(first, self.joining(1, relay.setting))
        self.assertNotIn(TOKEN.encode(), relay.from_caller + relay.from_target)
        # The same job starts again. Taken at its word, the recording would be its rank 1.
        first = self.joining(0)
        echo = self.call(self.meeting_port(first), bytes(relay.from_caller))
        echo.settimeout(PATIENCE_S / 4)
        with contextlib.suppress(ConnectionError):
            while echo.recv(65536):
                pass
        self.job_works(first, self.joining(1))

    def test_ranks_must_agree_on_tls(self) -> None:
        first = self.joining(0, TLS)
        self.all_fail([self.joining(1)], "TLS|tls")
        self.job_works(first, self.joining(1, TLS))

    def test_other_programs_may_hold_the_first_ports(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.job["MASTER_PORT"] = str(silent.getsockname()[1] - 1)
            self.job_works(self.joining(1), self.joining(0))


class Certificates(LoopbackCase):
    def make_pair(self, name: str, *signing: str | Path) -> tuple[Path, Path]:
        certificate, key = self.folder() / "certificate.pem", self.folder() / "key.pem"
        request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = ("-out", certificate, "-keyout", key)
        self.succeeds(*request.split(), "-subj", f"/CN={name}", *files, *signing)
        return certificate, key

    def issue(self, authority: tuple[Path, Path]) -> dict[str, str]:
        leaf = ("-addext", "basicConstraints=critical,CA:FALSE")
        made = self.make_pair("rank", "-CA", authority[0], "-CAkey", authority[1], *leaf)
        return {"ROUNDEL_TLS_CERTIFICATE": str(made[0]), "ROUNDEL_TLS_KEY": str(made[1])}

    def setUp(self) -> None:
        super().setUp()
        self.authority = self.make_pair("ours")
        self.job |= {"ROUNDEL_TOKEN": "", "ROUNDEL_TLS_CA": str(self.authority[0])}
        self.job |= self.issue(self.authority)

    def test_only_our_authority_admits(self) -> None:
        first = self.joining(0)
        foreign = self.issue(self.make_pair("theirs"))
        missing = {f"ROUNDEL_TLS_{name}": "" for name in ("CERTIFICATE", "KEY", "CA")}
        for changes in (foreign, missing, missing | TLS):
            self.all_fail([self.joining(1, changes)], "TLS|tls|certificate")
        self.job_works(first, self.joining(1, self.issue(self.authority)))

    def test_a_foreign_rank_0_is_refused(self) -> None:
        self.joining(0, self.issue(self.make_pair("theirs")))
        self.all_fail([self.joining(1)], "certificate")

    def test_files_that_cannot_be_used_are_named(self) -> None:
        absent = str(self.folder() / "absent.pem")
        for name in ("CERTIFICATE", "KEY", "CA"):
            self.all_fail([self.joining(0, {f"ROUNDEL_TLS_{name}": absent})], "absent.pem")
            self.all_fail([self.joining(0, {f"ROUNDEL_TLS_{name}": ""})], f"tls_{name.lower()}")
        self.all_fail([self.joining(0, {"ROUNDEL_TLS_KEY": str(self.authority[1])})], "key")


class Mistakes(LoopbackCase):
    def test_a_rank_joins_twice(self) -> None:
        self.job["WORLD_SIZE"] = "3"
        self.all_fail([self.joining(index) for index in (0, 1, 1)], "rank 1.*twice")

    def test_sizes_disagree(self) -> None:
        self.all_fail([self.joining(0), self.joining(1, {"WORLD_SIZE": "3"})], "size")

    def test_nobody_listens(self) -> None:
        self.all_fail([self.joining(1, {"ROUNDEL_TIMEOUT": "300ms"})], r"127\.0\.0\.1")

    def test_there_is_no_such_interface(self) -> None:
        self.all_fail([self.joining(0, {"ROUNDEL_INTERFACE": "nonesuch"})], "nonesuch.* lo 127")

    def test_a_job_starts_again_on_its_port(self) -> None:
        for _ in range(3):
            ranks = [self.joining(1), self.joining(0)]
            self.job_works(*ranks)
            tell(ranks[1:], "watch")
            ranks[0].orders.close()


if __name__ == "__main__":
    main()
