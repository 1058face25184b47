"""A gRPC client that sends exactly what a test says, sound or not. It shares no code with Roundel.
Only HPACK's decoding is nghttp2's."""

import ctypes
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import unquote

XGBOOST = "/xgboost.collective.federated.Federated/"
SESSION = "/roundel.federated.v1.Session/"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
PATIENCE_S = 60

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
FRAME_BYTES = 1 << 14
WINDOW_BYTES = 1 << 30


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    rest = varint(number >> 7) if number > 127 else b""
    return bytes([number & 127 | (128 if rest else 0)]) + rest


def message(fields: dict[int, int | bytes]) -> bytes:
    """Protobuf, which leaves zeros out."""
    return b"".join(
        varint(number << 3 | 2) + varint(len(value)) + value
        if isinstance(value, bytes)
        else varint(number << 3) + varint(value)
        for number, value in fields.items()
        if value
    )


def framed(body: bytes) -> bytes:
    return struct.pack(">BI", 0, len(body)) + body


def request(sequence: int, rank: int, payload: bytes = b"", fourth: int = 0, op: int = 0) -> bytes:
    return framed(message({1: sequence, 2: rank, 3: payload, 4: fourth, 5: op}))


class Header(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_void_p),
        ("value", ctypes.c_void_p),
        ("name_bytes", ctypes.c_size_t),
        ("value_bytes", ctypes.c_size_t),
        ("flags", ctypes.c_uint8),
    )


class Hpack:
    library = ctypes.CDLL("libnghttp2.so.14")
    FINAL, EMIT = 1, 2

    def __init__(self) -> None:
        self.state = ctypes.c_void_p()
        self.library.nghttp2_hd_inflate_new(ctypes.byref(self.state))

    def decode(self, block: bytes) -> dict[str, str]:
        headers = {}
        header, flags = Header(), ctypes.c_int()
        results = (ctypes.byref(header), ctypes.byref(flags))
        while not flags.value & self.FINAL:
            size = ctypes.c_size_t(len(block))
            used = self.library.nghttp2_hd_inflate_hd2(self.state, *results, block, size, 1)
            assert used >= 0
            if flags.value & self.EMIT:
                name = ctypes.string_at(header.name, header.name_bytes).decode()
                headers[name] = ctypes.string_at(header.value, header.value_bytes).decode()
            block = block[used:]
        self.library.nghttp2_hd_inflate_end_headers(self.state)
        return headers


@dataclass
class Call:
    peer: "Peer"
    stream: int
    body: bytearray = field(default_factory=bytearray)
    headers: dict[str, str] = field(default_factory=dict)
    over: bool = False

    def send(self, data: bytes, end: bool = True) -> None:
        for at in range(0, max(len(data), 1), FRAME_BYTES):
            last = end and at + FRAME_BYTES >= len(data)
            self.peer.send_frame(DATA, END_STREAM * last, self.stream, data[at : at + FRAME_BYTES])

    def cancel(self) -> None:
        self.peer.send_frame(RST_STREAM, 0, self.stream, struct.pack(">I", 8))

    def status(self) -> tuple[int, str]:
        while not self.over:
            self.peer.read_frame()
        return int(self.headers["grpc-status"]), unquote(self.headers.get("grpc-message", ""))

    def payload(self) -> bytes:
        assert self.status() == (0, ""), self.status()
        start = 6
        while start < len(self.body) and self.body[start] > 127:
            start += 1
        payload = bytes(self.body[start + 1 :])
        assert self.body == framed(message({1: payload}))
        return payload


class Peer:
    """One connection. ConnectionError and ssl.SSLError say that the server has ended it."""

    def __init__(self, port: int, tls: ssl.SSLContext | None = None) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.calls: dict[int, Call] = {}
        self.hpack = Hpack()
        self.pongs = 0
        self.held: list[bytes] | None = None

    def greet(self) -> None:
        self.socket.sendall(PREFACE)
        self.send_frame(SETTINGS, 0, 0, struct.pack(">HI", 4, WINDOW_BYTES))
        self.send_frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW_BYTES))
        self.settle()

    def settle(self) -> None:
        """Returns once the server has dealt with all that was sent."""
        wanted = self.pongs + 1
        self.send_frame(PING, 0, 0, bytes(8))
        while self.pongs < wanted:
            self.read_frame()

    def close(self) -> None:
        self.socket.close()

    def send_frame(self, kind: int, flags: int, stream: int, body: bytes) -> None:
        head = len(body).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        if self.held is None:
            self.socket.sendall(head + body)
        else:
            self.held.append(head + body)

    @contextmanager
    def all_at_once(self) -> Iterator[None]:
        """No time passes at the server between the frames that are sent within."""
        self.held = []
        yield
        self.socket.sendall(b"".join(self.held))
        self.held = None

    def read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            more = self.socket.recv(count - len(data))
            if not more:
                raise ConnectionError("the server has closed the connection")
            data += more
        return data

    def read_frame(self) -> None:
        head = self.read(9)
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        body = self.read(int.from_bytes(head[:3], "big"))
        if kind == GOAWAY:
            raise ConnectionError(body[8:].decode())
        if kind == SETTINGS and not flags & ACK:
            self.send_frame(SETTINGS, ACK, 0, b"")
        self.pongs += kind == PING
        if kind == DATA:
            self.calls[stream].body += body
        if kind == HEADERS:
            self.calls[stream].headers |= self.hpack.decode(body)
        if kind == RST_STREAM or (kind in (DATA, HEADERS) and flags & END_STREAM):
            self.calls[stream].over = True

    def call(self, method: str, data: bytes, incarnation: str = "", end: bool = True) -> Call:
        path = (SESSION if method in ("Join", "Leave") else XGBOOST) + method
        headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        headers |= {"content-type": "application/grpc", "te": "trailers"}
        headers |= {"roundel-incarnation": incarnation} if incarnation else {}
        block = b"".join(
            b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in pair)
            for pair in headers.items()
        )
        call = Call(self, 2 * len(self.calls) + 1)
        self.calls[call.stream] = call
        self.send_frame(HEADERS, END_HEADERS, call.stream, block)
        call.send(data, end)
        return call
