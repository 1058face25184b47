"""Collectives among sites that can reach only a server, which speaks XGBoost's federated protocol.

server = Server("0.0.0.0:9091", 3, certificate="server.pem", key="server.key", ca="sites.pem")
comm = connect("hub:9091", rank=0, size=3, certificate="a.pem", key="a.key", ca="server.pem")
"""

import ctypes
import logging
import os
import weakref
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p

from roundel._communicator import Communicator
from roundel._library import Setting, Sized, ask, encode, fetch, optional_time, text_of

__all__ = ["Server", "connect"]

PemFile = str | os.PathLike[str] | None

_LogFunction = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_logger = logging.getLogger(__name__)


class _ServerOptions(Sized):
    c_name = "rdl_server_options"
    _fields_ = (
        ("struct_size", c_size_t),
        ("listen", c_char_p),
        ("world_size", c_int),
        *((name, c_char_p) for name in ("certificate", "key", "client_ca")),
        ("insecure", c_bool),
        ("rank_names", ctypes.POINTER(c_char_p)),
        *((name, c_int64) for name in ("grace_ns", "timeout_ns", "handshake_timeout_ns")),
        ("max_message_bytes", c_size_t),
        ("max_connections", c_int),
        ("max_handshakes", c_int),
        ("log", _LogFunction),
        ("log_context", c_void_p),
    )


_log_line = _LogFunction(lambda _context, line: _logger.info("%s", text_of(line)))


def _stop(handle: c_void_p, owner: int) -> None:
    if os.getpid() == owner:  # A forked child lacks the server's thread.
        ask(None, "rdl_server_stop", handle)


class Server:
    """Serves one job of `size` workers after another, on a thread of its own, until it is closed.

    It needs three PEM files for mutual TLS, or else insecure=True. The other options are those of
    `roundel serve`, with times in seconds: None is the default, and math.inf is never. Events go
    to the logger "roundel.federated", as INFO.
    """

    def __init__(
        self,
        listen: str,
        size: int,
        *,
        certificate: PemFile = None,
        key: PemFile = None,
        ca: PemFile = None,
        insecure: bool = False,
        rank_names: Sequence[str] | None = None,
        grace: float | None = None,
        timeout: float | None = None,
        handshake_timeout: float | None = None,
        max_message_bytes: int = 0,
        max_connections: int = 0,
        max_handshakes: int = 0,
    ) -> None:
        if rank_names is not None and (isinstance(rank_names, str) or len(rank_names) != size):
            raise ValueError(f"`rank_names` must be a list of {size} names")
        files = {"certificate": certificate, "key": key, "client_ca": ca}
        options = _ServerOptions(
            listen=encode(listen),
            world_size=size,
            **{name: encode(path) for name, path in files.items() if path is not None},
            insecure=insecure,
            rank_names=(c_char_p * size)(*map(encode, rank_names)) if rank_names else None,
            grace_ns=optional_time("grace", grace),
            timeout_ns=optional_time("timeout", timeout),
            handshake_timeout_ns=optional_time("handshake_timeout", handshake_timeout),
            max_message_bytes=max_message_bytes,
            max_connections=max_connections,
            max_handshakes=max_handshakes,
            log=_log_line,
        )
        handle = fetch(c_void_p, "rdl_server_start", byref(options))
        # This also runs at exit, while the log can still call Python.
        self._stop = weakref.finalize(self, _stop, handle, os.getpid())
        self.address: str = text_of(ask(c_char_p, "rdl_server_address", handle))
        """Where it listens. With port 0, the kernel has picked one."""

    def close(self) -> None:
        """Fails the calls that wait, and stops."""
        self._stop()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def connect(
    server: str,
    *,
    rank: int,
    size: int,
    certificate: PemFile = None,
    key: PemFile = None,
    ca: PemFile = None,
    **settings: Setting,
) -> Communicator:
    """A communicator whose calls go through the server at HOST:PORT.

    With the three PEM files it uses mutual TLS, and without any, plaintext.
    """
    files = {"tls_certificate": certificate, "tls_key": key, "tls_ca": ca}
    chosen: dict[str, Setting] = {name: path for name, path in files.items() if path is not None}
    chosen |= {"backend": "federated", "server": server} | settings
    return Communicator._start("rdl_comm_create", None, chosen, None, size, rank)
