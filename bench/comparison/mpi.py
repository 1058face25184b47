"""Finds an MPI, and knows how to start it at its fastest on one host."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .options import tcp_interface


class UnusableMpiError(Exception):
    """A prefix holds no MPI that the comparison can run."""


@dataclass(frozen=True)
class Family:
    """What the releases of one MPI have in common."""

    banners: tuple[str, ...]  # `mpiexec --version` prints one of these
    libraries: tuple[str, ...]
    options: tuple[str, ...]
    settings: dict[str, str]  # for shared memory alone; "{prefix}" stands for the installation's
    tcp_settings: dict[str, str]  # on top, to use TCP alone on "{interface}"
    crowded_settings: dict[str, str]  # on top, when ranks outnumber CPUs


OPEN_MPI = Family(
    banners=("Open MPI", "OpenRTE"),
    libraries=("libmpi.so.40",),
    # Open MPI counts cores, not CPUs, and ranks bind themselves as under `roundel run`.
    options=("--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    settings={
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_mpi_yield_when_idle": "0",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        # Without this, version 4 will not start on a host that has no ssh.
        "OMPI_MCA_plm_rsh_agent": "false",
    },
    tcp_settings={"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "{interface}"},
    crowded_settings={"OMPI_MCA_mpi_yield_when_idle": "1"},
)

MPICH = Family(
    banners=("HYDRA",),
    libraries=("libmpi.so.12", "libmpich.so.12"),
    options=("-launcher", "fork", "-iface", "lo"),
    settings={"UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo"},
    tcp_settings={
        "MPIR_CVAR_NOLOCAL": "1",
        "UCX_TLS": "self,tcp",
        "UCX_NET_DEVICES": "{interface}",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "{interface}",
    },
    # The ch3 device heeds the first of these, and ch4 the other two.
    crowded_settings={
        "MPIR_CVAR_POLLS_BEFORE_YIELD": "1",
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
        "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "8",
    },
)

INTEL_MPI = Family(
    banners=("Intel(R) MPI",),
    libraries=("libmpi.so.12",),
    options=("-launcher", "fork", "-iface", "lo"),
    settings={"I_MPI_ROOT": "{prefix}", "I_MPI_FABRICS": "shm"},
    tcp_settings={
        "I_MPI_FABRICS": "ofi",
        # Its collectives would still go through shared memory.
        "I_MPI_COLL_INTRANODE": "pt2pt",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "{interface}",
    },
    crowded_settings={"I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"},
)

# An MPI allocates scratch space in each large call. Keeping it mapped halves Open MPI's time.
MALLOC_SETTINGS = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


@dataclass(frozen=True)
class Installation:
    """One MPI on this machine."""

    prefix: Path
    launcher: Path
    library: Path
    family: Family

    def launch(self, ranks: int) -> list[str]:
        return [str(self.launcher), *self.family.options, "-n", str(ranks)]

    def settings(self, ranks: int, over_tcp: bool) -> dict[str, str]:
        """The best settings that we know. The caller's environment overrides them."""
        crowded = ranks > len(os.sched_getaffinity(0))
        best = MALLOC_SETTINGS | self.family.settings
        if over_tcp:
            best |= self.family.tcp_settings
            # MPICH prefers UCX, but libfabric is faster, and a build without it fails if asked.
            if self.family is MPICH and b"libfabric.so" in self.library.read_bytes():
                best["MPIR_CVAR_CH4_NETMOD"] = "ofi"
        best |= self.family.crowded_settings if crowded else {}
        return {
            name: os.environ.get(name, value.format(prefix=self.prefix, interface=tcp_interface()))
            for name, value in best.items()
        }


def find_family(launcher: Path) -> Family:
    try:
        answer = subprocess.run(
            [launcher, "--version"], capture_output=True, text=True, timeout=30, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnusableMpiError(f"cannot run {launcher}: {error}") from error
    for family in (OPEN_MPI, MPICH, INTEL_MPI):
        if any(banner in answer.stdout for banner in family.banners):
            return family
    raise UnusableMpiError(f"{launcher} is not from Open MPI, MPICH or Intel MPI")


def find_library(prefix: Path, family: Family) -> Path:
    for folder in ("lib", "lib64", "lib/release", "lib/*-linux-gnu"):
        for name in family.libraries:
            for library in sorted(prefix.glob(f"{folder}/{name}")):
                return library
    raise UnusableMpiError(f"there is no {' or '.join(family.libraries)} under {prefix}/lib")


def find_installation(place: Path) -> Installation:
    """`place` is a prefix, or a launcher in its bin."""
    launcher = place.absolute() if place.is_file() else place.absolute() / "bin" / "mpiexec"
    prefix = launcher.parent.resolve().parent
    family = find_family(launcher)
    return Installation(prefix, launcher, find_library(prefix, family), family)


def launchers_on_path() -> list[Path]:
    """Debian installs each MPI's under a name of its own, and links mpiexec to one of them."""
    found = map(shutil.which, ("mpiexec", "mpiexec.openmpi", "mpiexec.mpich"))
    return list({Path(path).resolve(): Path(path) for path in found if path}.values())
