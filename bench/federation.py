"""Starts federated servers and workers on this host, for the benchmark and the tests."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
# .ci/xgboost makes this.
XGBOOST_PYTHON = BENCH.parent / "build-xgboost" / "bin" / "python"
XGBOOST_ROLES = (XGBOOST_PYTHON, BENCH / "xgboost_roles.py")

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    authority: Path  # of the other end


def start(command: Command, env: dict[str, str], log: int | None = None) -> subprocess.Popen[str]:
    # gRPC would send even loopback through a proxy.
    stray = re.compile(r"(ROUNDEL|FEDERATED)_.*|.*_proxy", re.IGNORECASE)
    kept = {name: value for name, value in os.environ.items() if not stray.fullmatch(name)}
    pipe = subprocess.PIPE
    env = kept | {"ROUNDEL_TRACE_DIR": "off"} | env
    return subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=log, text=True)


def end(process: subprocess.Popen[str]) -> None:
    with process:
        process.kill()


def worker_variables(
    address: str, rank: int, size: int, identity: Identity | None = None
) -> dict[str, str]:
    """Both Roundel's and XGBoost's."""
    pairs = {
        ("ROUNDEL_SERVER", "FEDERATED_SERVER_ADDRESS"): address,
        ("RANK", "FEDERATED_RANK"): str(rank),
        ("WORLD_SIZE", "FEDERATED_WORLD_SIZE"): str(size),
    }
    if identity:
        pairs |= {
            ("ROUNDEL_TLS_CERTIFICATE", "FEDERATED_CLIENT_CERT_PATH"): str(identity.certificate),
            ("ROUNDEL_TLS_KEY", "FEDERATED_CLIENT_KEY_PATH"): str(identity.key),
            ("ROUNDEL_TLS_CA", "FEDERATED_SERVER_CERT_PATH"): str(identity.authority),
        }
    return {name: value for names, value in pairs.items() for name in names}


class Server:
    """A program that prints its address first."""

    def __init__(self, command: Command) -> None:
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 (close() closes it)
        self.process = start(command, {}, self._log.fileno())
        assert self.process.stdout
        self.address = self.process.stdout.readline().strip()
        if not self.address:
            raise RuntimeError(f"the server did not start: {self.log()}")
        self.port = int(self.address.rsplit(":", 1)[1])

    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()

    def memory(self, field: str) -> int:
        """In bytes: VmRSS now, or VmHWM at the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) << 10

    def close(self) -> None:
        end(self.process)
        self._log.close()


def roundel_server(
    program: Path, size: int, identity: Identity | None = None, *options: str
) -> Server:
    security: Command = ("--insecure",)
    if identity:
        files = ("--cert", identity.certificate, "--key", identity.key)
        security = (*files, "--client-ca", identity.authority)
    place = ("--listen", "127.0.0.1:0", "--world-size", str(size))
    return Server((program, "serve", *place, *security, *options))


def xgboost_server(size: int, identity: Identity | None = None) -> Server:
    """It listens on every interface, so it runs only under hosts.sh."""
    if not Path("/run/uts/host0").exists():
        raise RuntimeError("XGBoost's server listens on every interface: use bench/hosts.sh 1")
    files = (identity.certificate, identity.key, identity.authority) if identity else ()
    return Server((*XGBOOST_ROLES, "server", str(size), *files))


class Workers:
    """A job of programs that behave as federated_rank.c, one command a rank."""

    def __init__(
        self, commands: Sequence[Command], address: str, identity: Identity | None = None
    ) -> None:
        self.processes = [
            start(command, worker_variables(address, rank, len(commands), identity))
            for rank, command in enumerate(commands)
        ]

    def time(self, size: int, rounds: int) -> float:
        """The seconds that a round takes, for the slowest worker."""
        for process in self.processes:
            print(size, rounds, file=process.stdin, flush=True)
        lines = [process.stdout.readline() for process in self.processes if process.stdout]
        if not all(lines):
            raise RuntimeError("a worker has failed")
        return max(map(float, lines)) / rounds

    def close(self) -> None:
        for process in self.processes:
            end(process)
