"""The smallest example under real launchers, with no flags of ours. Run it under
`bench/hosts.sh 4`, which also keeps the launchers' own ports off the machine's network.

The variables OPEN_MPI, HYDRA and TORCHRUN may give other launchers than those on the PATH.
"""

import getpass
import os
import re
import shutil
from pathlib import Path

from jobs import ON_HOST, JobCase, on_host, soon
from support import BIN, ROUNDEL, Word, main, program, run

EXAMPLE = BIN / "example-all-reduce"
ENV = {
    "ROUNDEL_INTERFACE": "",
    "ROUNDEL_TIMEOUT": "30s",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
# Takes the place of ssh, whose options it skips.
REMOTE_SHELL = f"""#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
exec "{ON_HOST}" "$host" sh -c "$*"
"""
SLURM_CONF = """ClusterName=test
SlurmctldHost=host0
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}
SlurmdSpoolDir={0}/%n
SlurmdPidFile={0}/%n.pid
SlurmctldDebug=fatal
SlurmdDebug=error
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=host[0-2] CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


class LauncherCase(JobCase):
    def file_of(self, name: str, text: str) -> Path:
        path = self.folder() / name
        path.write_text(text)
        path.chmod(0o700)
        return path

    def check_output(self, out: str, size: int) -> None:
        said = re.findall(r"rank (\d+): there are (\d+) ranks, .*? add up to (\d+)", out)
        total = size * (size - 1) // 2
        self.assertCountEqual(said, [(str(rank), str(size), str(total)) for rank in range(size)])

    def check(self, size: int, *command: Word, env: dict[str, str] | None = None) -> None:
        self.check_output(self.succeeds(*command, EXAMPLE, env=ENV | (env or {})), size)

    def check_mpi(self, *launcher: Word) -> None:
        """`launcher` ends with the option that takes a list of hosts."""
        self.check(3, *launcher, "host0:3", "-n", "3")
        self.check(5, *launcher, "host0:2,host1:1,host2:2", "-n", "5")
        elsewhere = (*launcher, "host1:1,host2:2", "-n", "3")
        # Hydra lets the other ranks wait on, and Open MPI ends rank 0 if they give up first.
        outcome = run(*elsewhere, "env", "ROUNDEL_TIMEOUT=2s", EXAMPLE, env=ENV)
        self.assertNotEqual(outcome.status, 0)
        self.assertIn("set ROUNDEL_RENDEZVOUS", outcome.err)
        self.check(3, *elsewhere, "env", "ROUNDEL_RENDEZVOUS=host1")
        # Rank 1 of the first job is late, and those of the second must not take its place.
        late = '[ "${PMI_RANK:-$PMIX_RANK}" = 0 ] || sleep 1; exec "$0"'
        first = self.spawn(*launcher, "host0:2", "-n", "2", "sh", "-c", late, EXAMPLE, env=ENV)
        self.check(3, *launcher, "host0:3", "-n", "3")
        self.check_output(first.communicate()[0].decode(), 2)


class Mpi(LauncherCase):
    def test_open_mpi(self) -> None:
        shell = ("--mca", "plm_rsh_agent", self.file_of("shell", REMOTE_SHELL))
        mpirun = program("mpirun.openmpi", "OPEN_MPI")
        # Container images often set the launcher that starts nothing on other hosts.
        self.check_mpi(mpirun, "--mca", "plm", "^isolated", *shell, "--bind-to", "none", "--host")

    def test_hydra(self) -> None:
        shell = ("-launcher", "ssh", "-launcher-exec", self.file_of("shell", REMOTE_SHELL))
        self.check_mpi(program("mpiexec.hydra", "HYDRA"), *shell, "-hosts")


class Torchrun(LauncherCase):
    def setUp(self) -> None:
        self.torchrun = (program("torchrun", "TORCHRUN"), "--no-python", "--nproc-per-node=2")

    def test_a_restart(self) -> None:
        script = '[ "$TORCHELASTIC_RESTART_COUNT$RANK" != 01 ] || { sleep 0.3; exit 1; }; exec "$0"'
        self.check(2, *self.torchrun, "--standalone", "--max-restarts=1", "sh", "-c", script)

    def test_two_hosts(self) -> None:
        job = (*self.torchrun, "--nnodes=2", "--rdzv-backend=c10d", "--rdzv-endpoint=host0")
        agents = [self.spawn(*on_host(host, *job, EXAMPLE), env=ENV) for host in range(2)]
        self.check_output("".join(agent.communicate()[0].decode() for agent in agents), 4)


class Slurm(LauncherCase):
    def start_cluster(self) -> dict[str, str]:
        munged, slurmctld, slurmd = map(program, ("munged", "slurmctld", "slurmd"))
        if getpass.getuser() != "root" or Path("/proc/self/setgroups").read_text() == "deny\n":
            self.skipTest("Slurm needs root")
        folder = self.folder()
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder))
        # No task is put in a control group, but slurmd would still look for them.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        env = ENV | {"SLURM_CONF": str(folder / "slurm.conf")}
        key = self.file_of("key", os.urandom(32).hex())
        files = [f"--{name}={folder}/munge.{name}" for name in ("socket", "pid-file", "seed-file")]
        self.spawn(munged, "--foreground", "--force", f"--key-file={key}", *files, env=env)
        soon((folder / "munge.socket").exists)
        self.spawn(slurmctld, "-D", env=env)
        for host in range(3):
            (folder / f"host{host}").mkdir()
            self.spawn(*on_host(host, slurmd, "-D"), env=env)
        soon(lambda: run("sinfo", "-h", "-o", "%D %t", env=env).out == "3 idle\n")
        return env

    def batch(self, env: dict[str, str], script: str) -> str:
        """Unlike `sbatch --wait`, this does not ask at long intervals."""
        log = self.folder() / "log"
        wrapped = f"{script} {EXAMPLE}; echo ended"
        self.succeeds("sbatch", "-N2", "-n4", "-o", log, "--wrap", wrapped, env=env)
        soon(lambda: log.exists() and "ended" in log.read_text())
        return log.read_text()

    def test_srun_and_what_runs_inside_it(self) -> None:
        env = self.start_cluster()
        self.check(3, "srun", "-N1", "-n3", env=env)
        self.check(5, "srun", "-N3", "-n5", env=env)
        self.check(4, "srun", "-w", "host[1-2]", "-n4", "-m", "cyclic", "--mpi=pmi2", env=env)
        self.check(3, "srun", "-n1", ROUNDEL, "run", "-n", "3", env=env)
        self.check(1, "salloc", "-N2", "-n4", env=env)
        self.check_output(self.batch(env, ""), 1)
        self.check_output(self.batch(env, "WORLD_SIZE=4 srun"), 4)
        for name in ("mpirun.openmpi --bind-to none", "mpiexec.hydra"):
            if shutil.which(name.split()[0]):
                self.check(4, "salloc", "-N2", "-n4", *name.split(), env=env)


if __name__ == "__main__":
    main()
