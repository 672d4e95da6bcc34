"""A real SLURM on this machine: two nodes on loopback, with two stand-in GPUs each.

As a program, it runs the command that it is given while the cluster is up.
"""

import os
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT CPUs=4 RealMemory=64000 Gres=gpu:standin:2 Feature=fast
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]}
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=accelerated Nodes=ALL MaxTime=INFINITE State=UP
PartitionName=urgent Nodes=ALL MaxTime=INFINITE State=UP PriorityTier=9
"""
NODES = ("one", "two")


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{os.environ['PATH']}:/usr/sbin",
            "GLOO_SOCKET_IFNAME": "lo",
            "no_proxy": "127.0.0.1",
        }

    def ask(self, *command):
        environment = os.environ | self.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def jobs(self):
        """What scontrol knows of every job so far."""
        lines = self.ask("scontrol", "show", "job", "--oneliner").splitlines()
        return [
            dict(w.split("=", 1) for w in line.split() if "=" in w) for line in lines if "=" in line
        ]


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return result


@contextmanager
def running_cluster():
    assert os.geteuid() == 0, "a test cluster needs root"
    assert shutil.which("srun"), "apt-get install slurmctld slurmd slurm-client munge"
    with ExitStack() as stack:
        cluster = Cluster(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        folder = cluster.folder
        _configure(folder)

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("a"))
            environment = os.environ | cluster.environment
            daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", f"--socket={folder}/munge.sock", *files)
        wait_for((folder / "munge.sock").exists, "munged", 30)
        start("slurmctld", "-D")
        for node in NODES:
            start("slurmd", "-D", "-N", node)
        wait_for(lambda: "2 idle\n" in cluster.ask("sinfo", "-h", "-o", "%D %T"), "the nodes", 60)
        try:
            yield cluster
        finally:
            cluster.ask("scancel", "--user=root")
            wait_for(lambda: not cluster.ask("squeue", "--noheader"), "the jobs to end")


def _configure(folder):
    folder.chmod(0o755)
    for name in ("state", "spool", *(f"spool/{node}" for node in NODES)):
        (folder / name).mkdir()
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o400)
    for number in range(2):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (folder / "gres.conf").write_text(f"Name=gpu Type=standin File={folder}/gpu[0-1]\n")
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [each.getsockname()[1] for each in servers]
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host, ports=ports))


if __name__ == "__main__":
    with running_cluster() as running:
        code = subprocess.call(sys.argv[1:], env=os.environ | running.environment)
    sys.exit(code)
