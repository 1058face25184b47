"""Actors and topics, and their messages."""

import ctypes
from collections.abc import Iterable
from ctypes import byref, c_int64, c_uint64, c_void_p
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

from roundel import _core
from roundel._arrays import HOST
from roundel._errors import Error
from roundel._library import call, interruptibly, nanoseconds, size_t, text_of
from roundel.actors import _structures as c

if TYPE_CHECKING:
    from roundel.actors._runtime import Runtime

MOST_IN_A_BATCH = 1 << 20


class Reply(NamedTuple):
    data: bytes
    id: int  # of the message that caused it
    tag: int
    stamp: int  # 0 unless that message was stamped
    reference: tuple[int, int] | None  # the address and size, if it came by reference


@dataclass(frozen=True)
class ActorInfo:
    state: str  # launched, active, deactivated, terminated or failed
    resident: bool
    handler_error: int  # what a failed handler returned
    rank: int
    team_size: int
    processed: int
    waiting: int  # messages that it has yet to handle
    replies: int  # that the host has yet to receive
    leases: int


def _label(tag: int, by_reference: bool, stamped: bool) -> tuple[int, int]:
    if not 0 <= tag < 1 << 32:
        raise ValueError(f"`tag` is {tag}, but must fit in 32 bits")
    return tag, c.MESSAGE_REFERENCE * by_reference | c.MESSAGE_STAMPED * stamped


class _Receiver:
    """What messages are sent to."""

    def __init__(self, runtime: "Runtime", handle: int) -> None:
        self.runtime = runtime
        self._number = handle
        self._handle = c_void_p(handle)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Receiver) and self._number == other._number

    def __hash__(self) -> int:
        return self._number

    def _lend(self, array: object) -> tuple[int, int]:
        place, holds = self.runtime._locate(array)
        self.runtime._lent[place] = holds
        return place

    def _send(
        self, batch: Iterable[object], label: tuple[int, int], timeout: float | None
    ) -> list[int]:
        lends = label[1] & c.MESSAGE_REFERENCE
        messages = tuple(map(self._lend, batch) if lends else batch)
        ids: list[int] = []
        try:
            is_topic = isinstance(self, Topic)
            _core.actor_send(self._number, is_topic, messages, *label, nanoseconds(timeout), ids)
        except Error as error:
            error.sent = tuple(ids)
            raise
        return ids


class Actor(_Receiver):
    """A message is any array on the host, whose bytes are copied.

    With `by_reference`, it is a writable array that the device reaches, and only its address
    travels. The runtime then keeps it alive until Runtime.release() or its own end.
    """

    def __init__(self, runtime: "Runtime", handle: int) -> None:
        super().__init__(runtime, handle)
        self.name = text_of(self._facts().name)

    def __repr__(self) -> str:
        return f"<roundel.actors.Actor {self.name!r}>"

    def send(
        self,
        data: object = b"",
        *,
        tag: int = 0,
        by_reference: bool = False,
        stamped: bool = False,
        timeout: float | None = None,
    ) -> int:
        """Returns the message's id. It waits while the queue is full."""
        return self._send((data,), _label(tag, by_reference, stamped), timeout)[0]

    def send_batch(
        self,
        batch: Iterable[object],
        *,
        tag: int = 0,
        by_reference: bool = False,
        stamped: bool = False,
        timeout: float | None = None,
    ) -> list[int]:
        """Returns their ids. After a timeout, the error's `sent` has those of the first ones."""
        return self._send(batch, _label(tag, by_reference, stamped), timeout)

    def call(
        self,
        data: object = b"",
        *,
        tag: int = 0,
        by_reference: bool = False,
        stamped: bool = False,
        timeout: float | None = None,
    ) -> Reply:
        """Sends, and takes that message's reply."""
        label = _label(tag, by_reference, stamped)
        message = self._lend(data) if by_reference else data
        return Reply._make(_core.actor_call(self._number, message, 0, *label, nanoseconds(timeout)))

    def receive(self, message_id: int | None = None, *, timeout: float | None = None) -> Reply:
        """Takes the reply to that message, or else the oldest that no call waits for."""
        if message_id is None:
            return self.receive_batch(1, timeout=timeout)[0]
        if not 0 < message_id < 1 << 64:
            raise ValueError(f"{message_id} is not the id of a message")
        limit = nanoseconds(timeout)
        return Reply._make(_core.actor_call(self._number, None, message_id, 0, 0, limit))

    def receive_batch(self, most: int = 1024, *, timeout: float | None = None) -> list[Reply]:
        """Waits for one reply, and takes as many more as are there."""
        if not 1 <= most <= MOST_IN_A_BATCH:
            raise ValueError(f"`most` is {most}, but must be from 1 to {MOST_IN_A_BATCH}")
        _, room = self.runtime._sizes.get(self.name, (0, c.MAX_MESSAGE_BYTES))
        replies = _core.actor_receive(self._number, most, room, nanoseconds(timeout))
        return list(map(Reply._make, replies))

    def connect(self, receiver: "Actor | Topic", port: int = 0) -> None:
        """What the handler sends on `port` goes there, on the device."""
        if isinstance(receiver, Topic):
            call("rdl_topic_add_publisher", receiver._handle, self._handle, port)
        else:
            call("rdl_actor_connect", self._handle, port, receiver._handle)

    def _facts(self) -> c.ActorFacts:
        call("rdl_actor_get_info", self._handle, byref(facts := c.ActorFacts()))
        return facts

    def info(self) -> ActorInfo:
        facts = self._facts()
        counts = (getattr(facts, field.name) for field in fields(ActorInfo)[1:])
        return ActorInfo(c.STATES[facts.state], *counts)

    def check(self) -> None:
        """Raises the reason why the actor failed, if it has."""
        call("rdl_actor_error", self._handle)

    def _await(self, function: str, *arguments: object, timeout: float | None) -> None:
        limit = c_int64(nanoseconds(timeout))
        interruptibly(lambda: call(function, self._handle, *arguments, limit))

    def activate(self) -> None:
        call("rdl_actor_activate", self._handle)

    def deactivate(self, *, timeout: float | None = None) -> None:
        """Returns once the handler no longer runs. Sends still fill the queues."""
        self._await("rdl_actor_deactivate", timeout=timeout)

    def terminate(self, *, drain: bool = True, timeout: float | None = None) -> int:
        """Stops it for good, and returns how many messages were not handled."""
        left, limit = c_uint64(), c_int64(nanoseconds(timeout))
        interruptibly(
            lambda: call("rdl_actor_terminate", self._handle, not drain, limit, byref(left))
        )
        return left.value

    def destroy(self, *, timeout: float | None = None) -> None:
        """Terminates it without draining, and frees it and its name."""
        self._await("rdl_actor_destroy", timeout=timeout)

    def read_state(
        self, offset: int = 0, nbytes: int | None = None, *, timeout: float | None = None
    ) -> bytes:
        """Copies the state from `offset`, by default to its end, between two messages."""
        rest = max(self.runtime._sizes[self.name][0] - offset, 0)
        if nbytes is not None and not 0 <= nbytes <= rest:
            raise ValueError(f"`nbytes` is {nbytes}, but the state has {rest} from that offset")
        copy = ctypes.create_string_buffer(rest if nbytes is None else nbytes)
        self._await(
            "rdl_actor_read_state", size_t(offset), copy, size_t(len(copy)), timeout=timeout
        )
        return copy.raw

    def write_state(self, data: object, offset: int = 0, *, timeout: float | None = None) -> None:
        address, nbytes, _, _holds = _core.locate(data, "data", False, HOST)
        copy = ctypes.string_at(address, nbytes)  # The call may outlast a Ctrl-C.
        self._await("rdl_actor_write_state", size_t(offset), copy, size_t(nbytes), timeout=timeout)


class Topic(_Receiver):
    """Gives each message to every subscriber. It lasts as long as its runtime."""

    def subscribe(self, actor: Actor) -> None:
        call("rdl_topic_subscribe", self._handle, actor._handle)

    def unsubscribe(self, actor: Actor) -> None:
        call("rdl_topic_unsubscribe", self._handle, actor._handle)

    def publish(
        self,
        data: object = b"",
        *,
        tag: int = 0,
        by_reference: bool = False,
        stamped: bool = False,
        timeout: float | None = None,
    ) -> int:
        """Returns the message's id. Every subscriber gets it, or none does."""
        return self._send((data,), _label(tag, by_reference, stamped), timeout)[0]
