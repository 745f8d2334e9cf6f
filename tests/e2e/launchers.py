"""The real Slurm, Open MPI and torchrun, on the nodes of a testbed."""

import contextlib
import itertools
import os
import shlex
import subprocess
import time
from pathlib import Path

from testbed import SCRATCH, find, finish

CPUS_PER_NODE = 8
OPEN_MPI_5 = Path(__file__).resolve().parents[2] / "build/openmpi-5/bin/mpirun"
PORTS = itertools.count(29500)

SLURM_CONF = """
ClusterName=testbed
SlurmctldHost=n1
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
StateSaveLocation={scratch}/slurm-state
SlurmdSpoolDir={scratch}/slurm-spool
SlurmctldPidFile={scratch}/slurmctld.pid
SlurmdPidFile={scratch}/slurmd.pid
SlurmdParameters=config_overrides
# Jobs and steps share a node by CPUs alone, and start at once.
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
# A node that a test cuts off must serve the next test.
SlurmdTimeout=0
ReturnToService=2
NodeName={nodes} CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def missing(*programs):
    absent = [program for program in programs if not find(program)]
    return f"needs {', '.join(absent)}: see ci/setup-launchers.sh" if absent else None


def slurm_unavailable():
    return missing("slurmctld", "slurmd", "srun")


def mpirun_unavailable(release=4):
    return missing("mpirun.openmpi", "orted") if release == 4 else missing(str(OPEN_MPI_5))


def torchrun_unavailable():
    if "ASSAY_PYTHON" not in os.environ:
        return "needs a Python with torch, named by ASSAY_PYTHON"
    return None


class Slurm:
    """slurmctld on n1 and slurmd on every node."""

    def __init__(self, bed):
        self.bed = bed
        self.conf = bed.files / "slurm.conf"
        self.log = bed.files / "slurm.log"

    def __enter__(self):
        nodes = self.bed.nodes
        conf = SLURM_CONF.format(scratch=SCRATCH, nodes=",".join(nodes), cpus=CPUS_PER_NODE)
        self.conf.write_text(conf)
        self.log.write_text("")
        self._daemons = []
        with contextlib.ExitStack() as self._stack:
            self._stack.callback(self._stop)
            self._daemon("n1", "slurmctld", "-i")
            # A slurmd or a client that finds no controller sleeps before it tries again.
            self._wait(lambda: "Running as primary controller" in self.log.read_text())
            for node in nodes:
                self._daemon(node, "slurmd")
            self.wait_until_idle()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *argv, env=None, **options):
        """Starts a client, such as srun, salloc or sbatch, on n1."""
        env = {"SLURM_CONF": str(self.conf)} | (env or {})
        return self.bed.start("n1", *argv, env=env, **options)

    def run(self, *argv, env=None):
        return finish(self.start(*argv, env=env))

    def wait_until_idle(self):
        idle = ["idle"] * len(self.bed.nodes)
        self._wait(lambda: self.run("sinfo", "-h", "-N", "-o", "%T").stdout.split() == idle)

    def _daemon(self, node, program, *args):
        argv = find(program), "-D", "-c", *args
        env = {"SLURM_CONF": str(self.conf)}
        with self.log.open("a") as log:
            self._daemons.append(
                self.bed.start(node, *argv, env=env, stdout=log, stderr=subprocess.STDOUT)
            )

    def _wait(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline or any(d.poll() is not None for d in self._daemons):
                raise RuntimeError(f"Slurm is not ready:\n{self.log.read_text()}")
            time.sleep(0.05)

    def _stop(self):
        """Has no state worth saving. What is left of a job ends with the testbed."""
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()


def mpirun(bed, per_node, *argv, env=None, nodes=None, release=4):
    """Starts mpirun on n1. `argv` may begin with further options of mpirun."""
    nodes = nodes or bed.nodes
    # In place of ssh. Unlike ssh it passes the whole environment on, and with it the test's mark.
    agent = bed.files / "remote-shell"
    cases = (f'{node}) exec {shlex.join(bed.enter(node))} sh -c "$*" ;;' for node in bed.nodes)
    script = "\n".join(
        ["#!/bin/sh", "node=$1", "shift", "case $node in", *cases, "esac", "exit 255"]
    )
    # Another job may be running it.
    if not agent.exists() or agent.read_text() != script:
        agent.write_text(script)
        agent.chmod(0o755)
    program, *settings = {
        4: [
            find("mpirun.openmpi"),
            *("--mca", "plm", "rsh", "--mca", "plm_rsh_agent", agent),
            *("--mca", "orte_tmpdir_base", SCRATCH),
        ],
        5: [
            OPEN_MPI_5,
            *("--prtemca", "plm", "ssh", "--prtemca", "plm_ssh_agent", agent),
            *("--prtemca", "prte_tmpdir_base", SCRATCH),
        ],
    }[release]
    return bed.start(
        "n1",
        *(program, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *settings),
        *("--host", ",".join(f"{node}:{per_node}" for node in nodes)),
        *("-n", per_node * len(nodes)),
        *argv,
        env=env,
    )


def torchrun(bed, per_node, *argv, env=None, rendezvous="static"):
    """Starts one agent on each node. `argv` may begin with further options of torchrun."""
    port = next(PORTS)

    def agent(rank, node):
        meeting = {
            "static": [f"--node-rank={rank}", "--master-addr=n1", f"--master-port={port}"],
            "c10d": ["--rdzv-backend=c10d", f"--rdzv-endpoint=n1:{port}", f"--rdzv-id=job{port}"],
        }
        return bed.start(
            node,
            *(os.environ["ASSAY_PYTHON"], "-m", "torch.distributed.run", "--no-python"),
            *(f"--nnodes={len(bed.nodes)}", f"--nproc-per-node={per_node}"),
            f"--log-dir={SCRATCH}/torchrun",
            *meeting[rendezvous],
            *argv,
            env=env,
        )

    return [agent(rank, node) for rank, node in enumerate(bed.nodes)]
