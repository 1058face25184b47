"""Finds an MPI under a prefix, and knows how to start it at its fastest on one host."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path


class UnusableMpiError(Exception):
    """A prefix holds no MPI that the comparison can run."""


@dataclass(frozen=True)
class Family:
    """What the releases of one MPI have in common. Messages go through shared memory only."""

    banners: tuple[str, ...]  # `mpiexec --version` prints one of these
    libraries: tuple[str, ...]
    options: tuple[str, ...]
    settings: dict[str, str]  # "{prefix}" stands for the installation's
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
    crowded_settings={"OMPI_MCA_mpi_yield_when_idle": "1"},
)

MPICH = Family(
    banners=("HYDRA",),
    libraries=("libmpi.so.12", "libmpich.so.12"),
    options=("-launcher", "fork", "-iface", "lo"),
    settings={"UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo"},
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

    def command(self, ranks: int, program: Path) -> list[str]:
        launch = [str(self.launcher), *self.family.options, "-n", str(ranks)]
        return [*launch, str(program), "--library", str(self.library)]

    def settings(self, ranks: int) -> dict[str, str]:
        """The best settings that we know. The caller's environment overrides them."""
        crowded = ranks > len(os.sched_getaffinity(0))
        best = MALLOC_SETTINGS | self.family.settings
        best |= self.family.crowded_settings if crowded else {}
        return {
            name: os.environ.get(name, value.format(prefix=self.prefix))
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


def find_installation(prefix: Path) -> Installation:
    prefix = prefix.absolute()
    launcher = prefix / "bin" / "mpiexec"
    family = find_family(launcher)
    return Installation(prefix, launcher, find_library(prefix, family), family)
