"""Ranks that a test leads step by step (see stepper.c), on loopback or the hosts of hosts.sh."""

import re
import select
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, TypeVar

from support import PATIENCE_S, SOURCE, TEST_BIN, Case, Word, environment, program, run

STEPPER = TEST_BIN / "hosts_stepper"
ON_HOST = SOURCE / "bench" / "on_host.sh"
Found = TypeVar("Found")


def on_host(host: int, *command: Word) -> list[Word]:
    return [ON_HOST, f"host{host}", *command]


def soon(look: Callable[[], Found | None]) -> Found:
    """Looks until there is something."""
    deadline = time.monotonic() + PATIENCE_S / 4
    while not (found := look()):
        if time.monotonic() > deadline:
            raise AssertionError("what the test waits for does not happen")
        time.sleep(0.005)
    return found


def tcp_sockets(pid: int, state: str) -> list[tuple[str, int]]:
    """The local address and port of each of the process's sockets in a state of `ss`."""
    beside = Path(f"/proc/{pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink()
    enter = () if beside else ("nsenter", f"--net=/proc/{pid}/ns/net")
    lines = run(*enter, program("ss"), "-Htnp", "state", state).out.splitlines()
    places = (line.split()[2].rpartition(":") for line in lines if f"pid={pid}," in line)
    return [(re.sub(r"^\[(::ffff:)?|\]$", "", host), int(port)) for host, _, port in places]


class Rank:
    def __init__(self, pid: int, orders: IO[bytes], answers: IO[bytes]) -> None:
        self.pid = pid
        self.orders = orders
        self.answers = answers

    def tell(self, step: str) -> None:
        self.orders.write(f"{step}\n".encode())

    def answer(self) -> str:
        if not select.select([self.answers], [], [], PATIENCE_S / 2)[0]:
            return "no answer"
        return self.answers.readline().decode().strip()

    def is_silent(self) -> bool:
        return not select.select([self.answers], [], [], 0)[0]

    def listeners(self) -> list[tuple[str, int]]:
        return tcp_sockets(self.pid, "listening")


def tell(ranks: Iterable[Rank], step: str) -> None:
    for rank in ranks:
        rank.tell(step)


class JobCase(Case):
    def spawn(self, *command: Word, env: dict[str, str]) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        # A stopped rank in the group of other tests could make the kernel hang up on them all.
        process = subprocess.Popen(
            command, 0, stdin=pipe, stdout=pipe, env=environment(env), start_new_session=True
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def start_rank(self, env: dict[str, str], *wrapper: Word) -> Rank:
        process = self.spawn(*wrapper, STEPPER, env=env)
        assert process.stdin and process.stdout
        return Rank(process.pid, process.stdin, process.stdout)

    def reserve_port(self) -> socket.socket:
        """Holds a port, as torchrun's store does."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.bind(("127.0.0.1", 0))
        return holder

    def all_say_ok(self, ranks: list[Rank]) -> None:
        self.assertEqual([rank.answer() for rank in ranks], ["ok"] * len(ranks))

    def all_do(self, ranks: list[Rank], *steps: str) -> None:
        for step in steps:
            tell(ranks, step)
            self.all_say_ok(ranks)

    def all_fail(self, ranks: list[Rank], cause: str) -> None:
        for rank in ranks:
            self.assertRegex(rank.answer(), f"^error: .*({cause})")
