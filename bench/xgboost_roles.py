"""XGBoost's own federated server and client, as programs.

xgboost_roles.py server WORKERS [CERTIFICATE KEY CLIENT_CA]   prints its address
xgboost_roles.py rank                                         as federated_rank.c
"""

import ctypes
import socket
import sys
import time
from typing import Any

import numpy
import xgboost
import xgboost.federated


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serve(workers: int, files: list[str]) -> None:
    names = ("server_cert_path", "server_key_path", "client_cert_path")
    paths: dict[str, Any] = dict(zip(names, files, strict=False))
    # Given port 0, it tells which it took only on a host that has a route to the internet.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tracker = xgboost.federated.FederatedTracker(workers, port, secure=bool(files), **paths)
    tracker.start()
    # gRPC's clients would back off for a second, which has no place in a test or a timing.
    while not is_listening(port):
        time.sleep(0.01)
    print(f"127.0.0.1:{port}", flush=True)
    tracker.wait_for()


def sum_in_place(values: Any) -> None:
    """xgboost.collective.allreduce() would add a copy to the time."""
    collective: Any = xgboost.collective
    address = values.ctypes.data_as(ctypes.c_void_p)
    kind = collective._map_dtype(values.dtype)
    status = collective._LIB.XGCommunicatorAllreduce(
        address, values.size, kind, int(collective.Op.SUM)
    )
    collective._check_call(status)


def time_rounds(count: int, rounds: int) -> float:
    size = xgboost.collective.get_world_size()
    indices = numpy.arange(count, dtype=numpy.uint32)
    values = indices + numpy.uint32(xgboost.collective.get_rank())
    ready = numpy.zeros(1, dtype=numpy.uint32)
    sum_in_place(ready)
    start = time.perf_counter()
    for _ in range(rounds):
        sum_in_place(values)
    sum_in_place(ready)
    seconds = time.perf_counter() - start
    first_sum = indices * numpy.uint32(size) + numpy.uint32(size * (size - 1) // 2)
    if not numpy.array_equal(values, first_sum * numpy.uint32(pow(size, rounds - 1, 1 << 32))):
        sys.exit("the result is wrong")
    return seconds


def work() -> None:
    with xgboost.collective.CommunicatorContext(dmlc_communicator="federated"):
        for line in sys.stdin:
            size, rounds = map(int, line.split())
            print(time_rounds(size // 4, rounds), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "server":
        serve(int(sys.argv[2]), sys.argv[3:])
    else:
        work()
