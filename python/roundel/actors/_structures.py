"""The structures and enumerations of <roundel/actor.h>."""

from ctypes import (
    POINTER,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)

from roundel._library import Sized

BACKENDS = ("auto", "cpu", "cuda", "hip")
STATES = ("launched", "active", "deactivated", "terminated", "failed")
MESSAGE_REFERENCE, MESSAGE_STAMPED = 1, 2
MAX_MESSAGE_BYTES = 4096
MAX_TEAM = 64


class RuntimeOptions(Sized):
    c_name = "rdl_runtime_options"
    _fields_ = (
        ("struct_size", c_size_t),
        ("backend", c_int),
        ("ordinal", c_int),
        ("lease_ns", c_int64),
        ("idle_ns", c_int64),
    )


class RuntimeMetrics(Sized):
    c_name = "rdl_runtime_metrics"
    _fields_ = (
        ("struct_size", c_size_t),
        ("backend", c_int),
        *((name, c_uint32) for name in ("live", "active", "resident")),
        *((name, c_uint64) for name in ("launched", "processed", "leases")),
    )


class HandlerCode(Sized):
    c_name = "rdl_handler_code"
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("function", c_void_p),
        ("image", c_char_p),
        ("image_bytes", c_size_t),
        ("source", c_char_p),
        ("compile_options", POINTER(c_char_p)),
        ("log", c_void_p),
        ("log_bytes", c_size_t),
    )


class ActorOptions(Sized):
    c_name = "rdl_actor_options"
    _fields_ = (
        ("struct_size", c_size_t),
        ("mode", c_int),
        *((name, c_uint32) for name in ("blocks", "threads", "queue_capacity", "message_bytes")),
        ("max_sends", c_uint32),
        ("shared_bytes", c_size_t),
        ("state_bytes", c_size_t),
        ("initial_state", c_void_p),
    )


class ActorFacts(Sized):
    c_name = "rdl_actor_info"
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char * 64),
        ("mode", c_int),
        ("state", c_int),
        ("resident", c_bool),
        ("handler_error", c_int),
        ("rank", c_uint32),
        ("team_size", c_uint32),
        *((name, c_uint64) for name in ("processed", "waiting", "replies", "leases")),
    )
