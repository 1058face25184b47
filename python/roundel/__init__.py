"""Collective communication on CPUs and GPUs.

    with roundel.Communicator.from_env() as comm:
        comm.all_reduce(values)

Arrays are those of NumPy, PyTorch, CuPy or JAX, or anything else with the buffer protocol or
DLPack. They are never copied. See also `roundel.actors` and `roundel.federated`.
"""

from roundel._about import Feature, features, include_dir, library_path, nccl_path, version
from roundel._arrays import Array, array, empty
from roundel._communicator import Communicator, unique_id
from roundel._devices import Device, Stream, device_count
from roundel._errors import (
    AbortedError,
    BadCheckpointError,
    DeviceError,
    Error,
    HandlerFailedError,
    InvalidArgumentError,
    InvalidUsageError,
    MismatchError,
    NameInUseError,
    NotFoundError,
    OutOfMemoryError,
    PeerLostError,
    RevokedError,
    SystemCallError,
    TimedOutError,
    UnsupportedError,
)
from roundel._groups import Request, background, group
from roundel._operators import PremulSum

__version__ = version()

__all__ = [
    "AbortedError",
    "Array",
    "BadCheckpointError",
    "Communicator",
    "Device",
    "DeviceError",
    "Error",
    "Feature",
    "HandlerFailedError",
    "InvalidArgumentError",
    "InvalidUsageError",
    "MismatchError",
    "NameInUseError",
    "NotFoundError",
    "OutOfMemoryError",
    "PeerLostError",
    "PremulSum",
    "Request",
    "RevokedError",
    "Stream",
    "SystemCallError",
    "TimedOutError",
    "UnsupportedError",
    "array",
    "background",
    "device_count",
    "empty",
    "features",
    "group",
    "include_dir",
    "library_path",
    "nccl_path",
    "unique_id",
]
