"""Actors: kernels that stay on a device, and run a handler that is written in C on each message.

    with Runtime() as runtime:
        actor = runtime.launch("sum", runtime.compile("add", source), state_bytes=8)
        total = actor.call(term).data

Any thread may make any call. A timeout is in seconds: 0 only tries, and None waits for ever.
"""

from roundel.actors._actor import Actor, ActorInfo, Reply, Topic
from roundel.actors._runtime import Handler, Metrics, Runtime, backend_available

__all__ = [
    "Actor",
    "ActorInfo",
    "Handler",
    "Metrics",
    "Reply",
    "Runtime",
    "Topic",
    "backend_available",
]
