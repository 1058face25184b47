"""Finds the peers that run on this machine, and knows the command that measures beside each."""

import argparse
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import mpi
from .options import BENCH, roundel_transport, tcp_interface
from .results import HOST
from .suites import Suite

PYTHON_RANK = (sys.executable, "-B", str(BENCH / "versus_python.py"))


class AbsentError(Exception):
    """Says what a suite lacks on this machine."""


@dataclass(frozen=True)
class Peer:
    path: str
    device: str
    command: Callable[[int], list[str]]  # for a number of ranks; it lacks only cells and times


def with_settings(settings: dict[str, str], *command: object) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in settings.items()), *map(str, command)]


class Finder:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.bin: Path = options.build / "bin"
        self.roundel = str(self.bin / "roundel")
        self.info = subprocess.run(
            [self.roundel, "info"], stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        found = re.search(r"^ +cuda 0 +(.*?),.*multiprocessors", self.info, re.MULTILINE)
        self.gpu = found[1] if found and options.device == "cuda" else None

    def device_of(self, suite: Suite) -> str:
        if not suite.on_device:
            return HOST
        if self.options.device == "cuda" and not self.gpu:
            raise AbsentError("there is no usable GPU (--device cpu rehearses without one)")
        return self.gpu or "cpu"

    def stream_options(self, suite: Suite) -> list[str]:
        if self.gpu:
            return ["--device", "cuda", *suite.options]
        # The cpu device has no kernels of an application's.
        options = ("sync" if word == "kernel" else word for word in suite.options)
        return ["--device", "cpu-stream", *options]

    def python_settings(self, *modules: str) -> dict[str, str]:
        package = self.options.build / "python"
        for module in modules:
            if importlib.util.find_spec(module) is None:
                raise AbsentError(f"{sys.executable} has no {module}")
        if not (package / "roundel" / "_core.abi3.so").exists():
            raise AbsentError("this build has no Python package")
        path = os.pathsep.join([str(package), *filter(None, [os.environ.get("PYTHONPATH")])])
        return {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": tcp_interface()}

    def on_mpi(self, suite: Suite, found: mpi.Installation) -> Peer:
        program = [self.bin / "roundel-vs-mpi", "--library", found.library, *suite.options]
        settings = roundel_transport(suite.over_tcp)
        if suite.peer == "mpi4py":
            program = [*PYTHON_RANK, "mpi4py"]
            # mpi4py asks for MPI_THREAD_MULTIPLE by default, which has its price.
            settings |= {"MPI4PY_LIBMPI": str(found.library), "MPI4PY_RC_THREAD_LEVEL": "single"}
            settings |= self.python_settings("numpy", "mpi4py")
        return Peer(
            str(found.library),
            HOST,
            lambda ranks: with_settings(
                settings | found.settings(ranks, suite.over_tcp), *found.launch(ranks), *program
            ),
        )

    def on_mpis(self, suite: Suite) -> Iterator[Peer]:
        places = self.options.mpi or mpi.launchers_on_path()
        if not places:
            raise AbsentError("there is no mpiexec on the PATH, and no --mpi")
        for place in places:
            try:
                yield self.on_mpi(suite, mpi.find_installation(place))
            except mpi.UnusableMpiError as error:
                print(f"{suite.name}: skipping an MPI: {error}", file=sys.stderr)

    def in_python(self, suite: Suite, device: str) -> Peer:
        needs = ("numpy",) if suite.peer == "numpy-loop" else ("torch",)
        settings = self.python_settings(*needs) | roundel_transport(suite.over_tcp)
        tensors = "cpu" if device in (HOST, "cpu") else "cuda"
        # `roundel run` would put its ranks on loopback, so they get their settings after it.
        rank = with_settings(settings, *PYTHON_RANK, suite.peer, "--device", tensors)
        launch = (self.roundel, "run", "--bind", "none", "-n")
        return Peer(sys.executable, device, lambda ranks: [*launch, str(ranks), *rank])

    def in_streams(self, suite: Suite, device: str) -> Peer:
        program, path = [self.roundel, "bench"], ""
        if suite.peer == "nccl":
            if not self.options.nccl or not self.options.nccl.is_file():
                raise AbsentError(f"there is no {self.options.nccl or '--nccl'}")
            path = str(self.options.nccl.absolute())
            program = [str(self.bin / "roundel-vs-nccl"), "--library", path]
        options = self.stream_options(suite)
        return Peer(path, device, lambda ranks: [*program, "-n", str(ranks), *options])

    def actors(self, device: str) -> Peer:
        kind = "cpu" if device == "cpu" else "cuda"
        return Peer("", device, lambda _: [self.roundel, "bench", "actors", "--device", kind])

    def peers(self, suite: Suite) -> list[Peer]:
        device = self.device_of(suite)
        if suite.over_tcp and re.search(r"transport tcp +no", self.info):
            raise AbsentError("this build has no network")
        if suite.peer == "actors":
            return [self.actors(name) for name in ("cpu", self.gpu) if name]
        if suite.peer in ("mpi", "mpi4py"):
            return list(self.on_mpis(suite))
        if suite.peer in ("none", "nccl"):
            return [self.in_streams(suite, device)]
        return [self.in_python(suite, device)]
