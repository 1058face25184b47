"""An exception for each status of the library."""

from collections.abc import Iterable
from typing import NoReturn


class Error(RuntimeError):
    """The base of every error that comes from the library."""

    status = 11
    failed_ranks: tuple[int, ...] = ()
    """The ranks of the failed communicator that are known to be lost."""
    sent: tuple[int, ...] = ()
    """The ids of the messages that a batch for an actor had sent by then."""


class InvalidArgumentError(Error, ValueError):
    """Nothing was done, so the peers still await the call."""

    status = 1


class InvalidUsageError(Error):
    """The call is not allowed at this point."""

    status = 2


class UnsupportedError(Error):
    """This build or this machine lacks what was asked for."""

    status = 3


class OutOfMemoryError(Error, MemoryError):
    status = 4


class SystemCallError(Error):
    """The operating system refused something."""

    status = 5


class DeviceError(Error):
    """The GPU's driver refused something."""

    status = 6


class PeerLostError(Error):
    """A rank died, or left while it was needed."""

    status = 7


class TimedOutError(Error, TimeoutError):
    status = 8


class MismatchError(Error):
    """Two ranks made different calls, or hold different settings."""

    status = 9


class AbortedError(Error):
    status = 10


class NameInUseError(Error):
    status = 12


class NotFoundError(Error, LookupError):
    status = 13


class HandlerFailedError(Error):
    status = 14


class BadCheckpointError(Error):
    status = 15


class RevokedError(Error):
    """A rank has revoked the communicator, so that the survivors can shrink it."""

    status = 16


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


def _lost_ranks(parties: Iterable[object]) -> tuple[int, ...]:
    return next(filter(None, (getattr(party, "failed_ranks", ()) for party in parties)), ())


def fail(status: int, text: bytes, parties: object = None) -> NoReturn:
    """`parties` is the call's communicator, or a list that has those of a group."""
    error = _BY_STATUS.get(status, Error)(text.decode(errors="replace"))
    error.status = status
    error.failed_ranks = _lost_ranks(parties if isinstance(parties, list) else [parties])
    try:
        raise error
    finally:
        del error  # A cycle through this frame would keep the call's arrays alive.
