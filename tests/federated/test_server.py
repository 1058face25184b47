"""`roundel serve`, as any gRPC client finds it."""

import ctypes
import itertools
import operator
import random
import struct
from functools import reduce

import support
from grpc_peer import END_HEADERS, HEADERS, PREFACE, SETTINGS, Call, Peer, framed, message, request
from rig import (
    ABORTED,
    ALREADY_EXISTS,
    DEADLINE_EXCEEDED,
    FAILED_PRECONDITION,
    INVALID_ARGUMENT,
    RESOURCE_EXHAUSTED,
    UNAVAILABLE,
    UNIMPLEMENTED,
    FederatedCase,
)
from support import ROUNDEL

HALF, FLOAT, DOUBLE, LONG_DOUBLE, INT32 = 0, 1, 2, 3, 6
MAX, MIN, SUM, AND = 0, 1, 2, 3
CODES = "efd?bhiqBHIQ"  # struct's letter for each of XGBoost's types
OPERATORS = (max, min, operator.add, operator.and_, operator.or_, operator.xor)
MIB = 1 << 20
POST_TO_ROOT = b"\x83\x86\x84\x01\x01a"  # the shortest request in HPACK


def pack(kind: int, values: list[int]) -> bytes:
    if kind == LONG_DOUBLE:
        return b"".join(bytes(ctypes.c_longdouble(value)) for value in values)
    if kind < LONG_DOUBLE:
        return struct.pack(f"{len(values)}{CODES[kind]}", *values)
    size = struct.calcsize(CODES[kind])
    return b"".join((value % (1 << 8 * size)).to_bytes(size, "little") for value in values)


def unpack(kind: int, data: bytes) -> list[int]:
    if kind == LONG_DOUBLE:
        count = len(data) // ctypes.sizeof(ctypes.c_longdouble)
        return list((ctypes.c_longdouble * count).from_buffer_copy(data))
    return [value for (value,) in struct.iter_unpack(CODES[kind], data)]


class Results(FederatedCase):
    def test_every_type_and_operator(self) -> None:
        self.serve(3)
        peers, draw, sequence = self.peers(3), random.Random(1), itertools.count()
        for kind, op in itertools.product(range(len(CODES)), range(len(OPERATORS))):
            if kind <= LONG_DOUBLE and op >= AND:
                continue
            most = 500 if kind <= LONG_DOUBLE else 1 << 64
            inputs = [pack(kind, [draw.randint(-most, most) for _ in range(37)]) for _ in peers]
            columns = zip(*(unpack(kind, data) for data in inputs), strict=True)
            expected = unpack(kind, pack(kind, [reduce(OPERATORS[op], c) for c in columns]))
            number = next(sequence)
            calls = [
                peer.call("Allreduce", request(number, rank, inputs[rank], kind, op))
                for rank, peer in enumerate(peers)
            ]
            for call in calls:
                self.assertEqual(unpack(kind, call.payload()), expected, (kind, op))

    def test_the_order_of_arrival_changes_no_bit(self) -> None:
        self.serve(4)
        peers, sequence = self.peers(4), itertools.count()
        # (0 + 1) + (2 + 3) loses both ones. Most other orders keep one or both.
        for kind, order in itertools.product(
            (FLOAT, DOUBLE, LONG_DOUBLE), itertools.permutations(range(4))
        ):
            inputs, number, calls = [1 << 100, 1, -(1 << 100), 1], next(sequence), []
            for rank in order:
                data = request(number, rank, pack(kind, [inputs[rank]]), kind, SUM)
                calls.append(peers[rank].call("Allreduce", data))
                peers[rank].settle()
            self.assertEqual([unpack(kind, call.payload()) for call in calls], [[0]] * 4)

    def test_copies(self) -> None:
        self.serve(3)
        peers, large = self.peers(3), random.Random(1).randbytes(MIB + 3)
        rounds = [
            ("AllgatherV", [b"abc", b"", b"de"], 0, b"abcde"),
            ("AllgatherV", [b"a", large, large[:20000]], 0, b"a" + large + large[:20000]),
            ("Broadcast", [b"", b"", large], 2, large),
            ("Broadcast", [b"", b"", b""], 0, b""),
            ("Allgather", [b"", b"", b""], 0, b""),
            ("Allreduce", [b"", b"", b""], FLOAT, b""),
        ]
        for number, (method, inputs, fourth, expected) in enumerate(rounds):
            calls = [
                peer.call(method, request(number, rank, inputs[rank], fourth))
                for rank, peer in enumerate(peers)
            ]
            self.assertTrue(all(call.payload() == expected for call in calls), number)

    def test_a_hundred_workers(self) -> None:
        self.serve(100)
        self.gather_works(self.peers(100), 0)

    def test_ranks_may_share_a_connection_and_keep_it_for_the_next_job(self) -> None:
        self.serve(3)
        shared = [self.peer()] * 3
        for sequence in (0, 1, 0, 0, 1):
            self.gather_works(shared, sequence)

    def test_a_worker_may_connect_again_between_calls(self) -> None:
        self.serve(2)
        peers = self.peers(2)
        self.gather_works(peers, 0)
        peers[1].close()
        self.gather_works([peers[0], self.peer()], 1)


class Checks(FederatedCase):
    def test_requests_that_differ(self) -> None:
        self.serve(2)
        eight = bytes(8)
        cases = {
            "size|8 bytes|16 bytes": [("Allreduce", eight, 1, 2), ("Allreduce", bytes(16), 1, 2)],
            "size|8 bytes|0 bytes": [("Allgather", eight, 0, 0), ("Allgather", b"", 0, 0)],
            "method|Allgather|Broadcast": [("Allgather", eight, 0, 0), ("Broadcast", eight, 0, 0)],
            "type|float32|int32": [("Allreduce", eight, FLOAT, 2), ("Allreduce", eight, INT32, 2)],
            "operator|sum|max": [("Allreduce", eight, 1, SUM), ("Allreduce", eight, 1, MAX)],
            "root|root 0|root 1": [("Broadcast", eight, 0, 0), ("Broadcast", eight, 1, 0)],
        }
        for (words, sides), number in itertools.product(cases.items(), (0, 1)):
            peers = self.peers(2)
            if number == 1:
                self.gather_works(peers, 0)
            calls = [
                peers[rank].call(method, request(number, rank, data, fourth, op))
                for rank, (method, data, fourth, op) in enumerate(sides)
            ]
            what, first, second = words.split("|")
            says = f"the {what} differs in round {number}: rank 0 sent {first}, but rank 1 sent "
            for call in calls:
                self.ends_with(call, FAILED_PRECONDITION, says + second)
        self.gather_works(self.peers(2), 0)

    def test_a_latecomer_hears_of_a_mismatch(self) -> None:
        self.serve(3)
        for number in (0, 1):
            peers = self.peers(3)
            if number == 1:
                self.gather_works(peers, 0)
            calls = []
            for rank, peer in enumerate(peers):
                calls.append(peer.call("Allgather", request(number, rank, bytes(1 + rank % 2))))
                peer.settle()
            for call in calls:
                self.ends_with(call, FAILED_PRECONDITION, "the size differs")

    def test_requests_that_make_no_sense(self) -> None:
        self.serve(2)
        cases = {
            "99 is not a type": ("Allreduce", request(1, 1, bytes(4), 99, SUM)),
            "-1 is not an operator": ("Allreduce", request(1, 1, bytes(4), FLOAT, -1)),
            "and does not take float32": ("Allreduce", request(1, 1, bytes(4), FLOAT, AND)),
            "6 bytes are not a whole number": ("Allreduce", request(1, 1, bytes(6), FLOAT, SUM)),
            "the root is 2": ("Broadcast", request(1, 1, b"", 2)),
            "rank 1 sent 7, but the job is at 1": ("Allreduce", request(7, 1, bytes(4), 1, SUM)),
        }
        for says, (method, data) in cases.items():
            peers = self.peers(2)
            self.gather_works(peers, 0)
            waiting = peers[0].call("Allreduce", request(1, 0, bytes(4), FLOAT, SUM))
            code = FAILED_PRECONDITION if "sent 7" in says else INVALID_ARGUMENT
            self.ends_with(peers[1].call(method, data), code, says, "rank 1")
            self.ends_with(waiting, code, says)

    def test_strangers_are_refused_while_a_job_finishes(self) -> None:
        self.serve(2, "--max-message", "64K")
        peers, stranger, sound = self.peers(2), self.peer(), request(0, 1, b"payload")
        self.gather_works(peers, 0)
        waiting = peers[0].call("Allgather", request(1, 0, b"a"))
        cases = [
            (request(0, 2), INVALID_ARGUMENT, "the rank is 2, but the server's are 0 to 1"),
            (request(0, -1), INVALID_ARGUMENT, "the rank is -1"),
            (sound, ALREADY_EXISTS, "rank 1 is taken"),
            (request(5, 1), FAILED_PRECONDITION, "rank 1 sent 5"),
            (sound[:-1], INVALID_ARGUMENT, "truncated"),
            (sound[:3], INVALID_ARGUMENT, "truncated"),
            (framed(sound[5:-1]), INVALID_ARGUMENT, "truncated"),
            (b"", INVALID_ARGUMENT, "no message"),
            (sound + sound, INVALID_ARGUMENT, "only one message"),
            (b"\1" + sound[1:], UNIMPLEMENTED, "compressed"),
            (framed(message({9: bytes(2000)})), INVALID_ARGUMENT, "more than 1024 bytes"),
            (request(0, 1, bytes(65537)), RESOURCE_EXHAUSTED, "65537 bytes is over"),
            (request(0, 1, bytes(MIB)), RESOURCE_EXHAUSTED, "limit of 65536"),
        ]
        for data, code, says in cases:
            self.ends_with(stranger.call("Allgather", data), code, says)
        self.ends_with(stranger.call("Scatter", sound), UNIMPLEMENTED, "no such method")
        # The prefix is enough for a refusal.
        oversized = stranger.call("Allgather", struct.pack(">BI", 0, 0xFFFFFFFF), end=False)
        self.ends_with(oversized, RESOURCE_EXHAUSTED, "4294967295")
        other = self.silent_peer()
        other.socket.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertRaises(ConnectionError, other.settle)
        self.assertEqual(peers[1].call("Allgather", request(1, 1, b"b")).payload(), b"ab")
        self.assertEqual(waiting.payload(), b"ab")
        self.assertNotIn("has failed", self.server.log())


class Failures(FederatedCase):
    def test_a_lost_worker_is_named_and_the_next_job_runs(self) -> None:
        self.serve(3, "--grace", "50ms")
        peers = self.peers(3)
        self.gather_works(peers, 0)
        waiting = peers[0].call("Allgather", request(1, 0))
        peers[1].close()
        self.ends_with(waiting, UNAVAILABLE, "rank 1 is lost", "50 ms")
        following = self.peers(3)
        self.gather_works(following, 0)
        self.ends_with(peers[2].call("Allgather", request(1, 2)), UNAVAILABLE, "rank 1 is lost")
        self.gather_works(following, 1)

    def test_a_timeout_names_who_is_awaited(self) -> None:
        self.serve(3, "--timeout", "200ms")
        shared = self.peer()
        with shared.all_at_once():
            call = shared.call("Allgather", request(0, 1))
        self.ends_with(call, DEADLINE_EXCEEDED, "the start has waited 200 ms for ranks 0, 2")
        with shared.all_at_once():
            for rank in range(3):
                shared.call("Allgather", request(0, rank))
            calls = [shared.call("Allgather", request(1, rank)) for rank in (0, 1)]
        for call in calls:
            self.ends_with(call, DEADLINE_EXCEEDED, "round 1 has waited 200 ms for rank 2")

    def test_a_new_job_gets_nothing_of_a_dead_worker(self) -> None:
        self.serve(2)
        dead = self.peer()
        dead.call("Allgather", request(0, 0, b"old"))
        dead.close()
        self.await_log("rank 0 has disconnected")
        peers = self.peers(2)
        early = peers[1].call("Allgather", request(0, 1, b"two"))
        peers[1].settle()
        self.assertEqual(peers[0].call("Allgather", request(0, 0, b"one")).payload(), b"onetwo")
        self.assertEqual(early.payload(), b"onetwo")

    def test_a_new_job_never_gets_the_old_answer(self) -> None:
        self.serve(2)
        for data in (b"a", b"b", b"c"):
            peers = self.peers(2)
            calls = [peers[rank].call("Allgather", request(0, rank, data)) for rank in (0, 1)]
            self.assertEqual([call.payload() for call in calls], [data * 2] * 2)
            for peer in peers:
                peer.close()

    def test_a_worker_that_starts_again_ends_the_old_job(self) -> None:
        self.serve(2)
        peers = self.peers(2)
        self.gather_works(peers, 0)
        waiting = peers[0].call("Allgather", request(1, 0))
        peers[1].close()
        self.peer().call("Allgather", request(0, 1))
        self.ends_with(waiting, UNAVAILABLE, "rank 1 has started again")

    def test_sigterm_tells_those_who_wait(self) -> None:
        self.serve(2)
        peer = self.peer()
        waiting = peer.call("Allgather", request(0, 0))
        peer.settle()
        self.server.process.terminate()
        self.ends_with(waiting, UNAVAILABLE, "shutting down")

    def test_the_log_has_ranks_and_no_payloads(self) -> None:
        self.serve(3)
        for rank, peer in enumerate(self.peers(3)):
            peer.call("Allgather", request(0, rank, b"secret"))
            peer.settle()
        self.assertRegex(self.server.log(), r"rank 0 has joined from 127.*; awaiting ranks 1, 2")
        self.assertIn("job 1 has started", self.server.log())
        self.assertNotIn("secret", self.server.log())


class Incarnations(FederatedCase):
    def join(self, rank: int, incarnation: str, resuming: bool = False) -> tuple[Peer, Call]:
        peer = self.peer()
        return peer, peer.call(
            "Join", framed(message({2: rank, 103: 2, 104: resuming})), incarnation
        )

    def add(self, peer: Peer, rank: int, incarnation: str, value: int) -> Call:
        call = peer.call(
            "Allreduce", request(0, rank, pack(INT32, [value]), INT32, SUM), incarnation
        )
        peer.settle()
        return call

    def test_a_repeated_request_counts_once(self) -> None:
        self.serve(2)
        (first, _), (second, _) = self.join(0, "a0"), self.join(1, "a1")
        self.await_log("has started")
        self.add(first, 0, "a0", 1)
        # The server may not know yet that the old connection is dead.
        again, _ = self.join(0, "a0", resuming=True)
        replaced, repeated = self.add(again, 0, "a0", 1), self.add(again, 0, "a0", 1)
        self.ends_with(replaced, ABORTED, "sent again")
        self.assertEqual(unpack(INT32, self.add(second, 1, "a1", 10).payload()), [11])
        self.assertEqual(unpack(INT32, repeated.payload()), [11])

        # The answer outlasts its round and the job's other worker, but is not for the next job.
        second.call("Leave", framed(message({2: 1})), "a1").payload()
        again.close()
        third, _ = self.join(0, "a0", resuming=True)
        self.assertEqual(unpack(INT32, self.add(third, 0, "a0", 1).payload()), [11])
        (first, _), (second, _) = self.join(0, "b0"), self.join(1, "b1")
        self.await_log("job 2 has started")
        calls = [self.add(first, 0, "b0", 1), self.add(second, 1, "b1", 20)]
        self.assertEqual([unpack(INT32, call.payload()) for call in calls], [[21]] * 2)

    def test_a_job_that_the_server_never_had_cannot_resume(self) -> None:
        self.serve(2)
        self.ends_with(self.join(0, "a0", resuming=True)[1], UNAVAILABLE, "was restarted")

    def test_a_workers_text_cannot_forge_a_line(self) -> None:
        self.serve(2)
        peer, joined = self.join(0, "a0")
        peer.call("Leave", framed(message({101: b"100% bad\nforged ", 105: ABORTED})), "a0")
        self.ends_with(joined, ABORTED, "100% bad?forged ")
        self.assertNotIn("\nforged", self.server.log())


class Limits(FederatedCase):
    def is_closed(self, peer: Peer) -> None:
        with self.assertRaises(ConnectionError):
            peer.read(MIB)

    def test_connections(self) -> None:
        self.serve(2, "--max-connections", "2")
        idle = self.peer()
        peers = self.peers(2)
        self.is_closed(idle)
        self.gather_works(peers, 0)
        self.is_closed(self.silent_peer())
        self.await_log("the limit of 2 connections is reached", 2)
        self.gather_works(peers, 1)

    def test_connections_outside_the_job_make_way(self) -> None:
        self.serve(2, "--max-connections", "3")
        stalled = self.peer()
        stalled.call("Allgather", request(0, 0, b"half")[:7], end=False)
        stalled.settle()
        former = self.peers(2)
        self.gather_works(former, 0)
        self.ends_with(former[0].call("Allgather", request(7, 0)), FAILED_PRECONDITION)
        calls = []
        for rank, closed in enumerate((stalled, former[0])):
            peer = self.peer()
            self.is_closed(closed)
            calls.append(peer.call("Allgather", request(0, rank, b"a")))
            peer.settle()
        self.assertEqual([call.payload() for call in calls], [b"aa"] * 2)

    def test_a_client_that_never_reads_its_refusals(self) -> None:
        self.serve(1)
        peer, streams = self.silent_peer(), itertools.count(1, 2)
        peer.socket.sendall(PREFACE)
        peer.send_frame(SETTINGS, 0, 0, b"")
        # Until the server's settings are acknowledged, a call too many ends only that call.
        with self.assertRaises(ConnectionError):
            for _ in range(200):
                with peer.all_at_once():
                    for stream in itertools.islice(streams, 20000):
                        peer.send_frame(HEADERS, END_HEADERS, stream, POST_TO_ROOT)
        self.gather_works([self.peer()], 0)

    def test_unfinished_handshakes(self) -> None:
        self.serve(2, "--max-handshakes", "3")
        silent = [self.silent_peer() for _ in range(5)]
        self.is_closed(silent[0])
        self.is_closed(silent[1])
        self.await_log("the limit of 3 unfinished handshakes is reached")
        self.gather_works(self.peers(2), 0)

    def test_slow_handshakes(self) -> None:
        self.serve(2, "--handshake-timeout", "20ms")
        self.is_closed(self.silent_peer())
        self.await_log("its handshake takes too long")

    def test_a_message_that_never_ends(self) -> None:
        self.serve(2, "--timeout", "20ms")
        peer = self.peer()
        peer.call("Allgather", request(0, 0, bytes(100))[:50], end=False)
        self.is_closed(peer)
        self.await_log("a message has outlasted the timeout")

    def test_messages_on_their_way(self) -> None:
        self.serve(1, "--max-message", "1 MiB")
        worker, stranger = self.peer(), self.peer()
        self.gather_works([worker], 0)
        calls = [
            stranger.call("Allgather", struct.pack(">BI", 0, MIB), end=False) for _ in range(4)
        ]
        self.ends_with(calls[-1], RESOURCE_EXHAUSTED, "too many large messages")
        self.assertEqual(worker.call("Allgather", request(1, 0, bytes(MIB))).payload(), bytes(MIB))

    def test_slow_workers_stall_nobody(self) -> None:
        self.serve(2)
        peers, large = self.peers(2), bytes(12 * MIB)
        self.peer().call("Allgather", request(0, 0, bytes(1000))[:500], end=False)
        unread = peers[0].call("Broadcast", request(0, 0, large))
        # Rank 0 reads nothing, and its answer is more than the sockets hold.
        self.assertTrue(peers[1].call("Broadcast", request(0, 1)).payload() == large)
        self.peer().settle()
        self.assertTrue(unread.payload() == large)

    def test_an_answer_may_be_cancelled_halfway(self) -> None:
        self.serve(1)
        peer = self.peer()
        call = peer.call("Broadcast", request(0, 0, bytes(12 * MIB)))
        while not call.body:
            peer.read_frame()
        call.cancel()
        self.gather_works([peer], 1)


class CommandLine(FederatedCase):
    def test_bad_input(self) -> None:
        place = "--listen 127.0.0.1:0 --world-size 2"
        causes = {
            "--insecure --world-size 2": "--listen HOST:PORT is needed",
            "--insecure --listen 127.0.0.1:0": "--world-size N is needed",
            place: "for plaintext, give --insecure",
            f"{place} --cert a --key b": "mutual TLS needs",
            f"{place} --insecure --cert a": "cannot go with",
            f"{place} --cert absent.pem --key b --client-ca c": '"absent.pem", the certificate',
            f"{place} --cert a --key b --client-ca c --rank-names x": "has 1 names",
            f"{place} --insecure --world-size 1025": "from 1 to 1024",
            f"{place} --insecure --max-message 2G": "1 KiB to 2047 MiB",
            f"{place} --insecure --max-connections 1": "at least the world size",
            f"{place} --insecure --grace soon": '"soon"',
            f"{place} --insecure --timeout 0": "--timeout must be a time from 1ms up, or never",
            f"{place} --insecure --listen 127.0.0.1": "not HOST:PORT",
        }
        self.refuses_each(causes, ROUNDEL, "serve")

    def test_a_port_in_use(self) -> None:
        self.serve(2)
        options = ("--insecure", "--world-size=2", "--listen", self.server.address)
        self.fails(support.FAILED, "Address already in use", ROUNDEL, "serve", *options)

    def test_info_lists_it(self) -> None:
        self.assertTrue(support.info_says(r"^ +federated +yes"))


if __name__ == "__main__":
    support.main()
