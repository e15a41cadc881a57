"""--jobs under Debian's own Slurm, in a guest."""

import os
import platform
import re
import shutil

import pytest

from lab import guest, report, run

PACKAGES = ["slurmd", "slurmctld", "slurm-client", "slurm-wlm-basic-plugins", "libhwloc15",
            "libdbus-1-3"]
LIBRARIES = "usr/lib/x86_64-linux-gnu"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=n1(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MailProg=/bin/true
MessageTimeout=60
StateSaveLocation=/tmp/state
SlurmdSpoolDir=/tmp/spool
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
NodeName=n1 NodeAddr=127.0.0.1 CPUs=1 RealMemory=500
PartitionName=all Nodes=n1 Default=YES
"""
CGROUP_CONF = "IgnoreSystemd=yes\nConstrainCores=yes\nConstrainRAMSpace=yes"

# Slurm overlooks the last controller in the list, and glibc resolves no IPv4 name while the only
# address is 127.0.0.1. The job outlasts an interval, since Slurm makes its CPU set last.
SCRIPT = """
    cp -a slurm/usr/bin/srun slurm/usr/sbin/* /bin
    mkdir -p /usr/lib; cp -a slurm/usr/lib/* /usr/lib
    mkdir -p /etc/slurm /var/run; cp slurm/*.conf /etc/slurm; cd /tmp; chmod 1777 .
    hostname n1; echo 127.0.0.1 localhost n1 >/etc/hosts; ip address add 127.0.0.2/8 dev lo
    C=/sys/fs/cgroup; echo CgroupPlugin=cgroup/$version >>/etc/slurm/cgroup.conf
    if [ $version = v1 ]; then
        umount $C; mount -t tmpfs none $C; home=$C/freezer; jobs="$C/*/slurm*/uid_*"
        for tree in freezer cpuset memory devices cpu,cpuacct; do
            mkdir $C/$tree; mount -t cgroup -o $tree none $C/$tree
        done
    else
        home=$C/system.slice/slurmd.service; jobs="$C/system.slice/*slurmstepd.scope"
        mkdir -p $home
        for cgroup in $C $C/system.slice; do
            echo +cpuset +cpu +memory +pids >$cgroup/cgroup.subtree_control
        done
    fi
    slurmctld; sh -c "echo 0 >$home/cgroup.procs; slurmd"
    bpfsample --jobs -i 1 -o log -- sh -ec '
        timeout 200 srun --uid=nobody --mem=64 \\
            sh -c "dd if=/dev/zero of=/dev/null bs=40M count=1; sleep 3"
        while [ -n "$(ls -d $0/job_1 2>/dev/null)" ]; do sleep 0.1; done' "$jobs" >&2 && cat log
"""


@pytest.fixture
def slurm(tmp_path):
    """Unpacked, not installed: that would start its daemons here."""
    release = platform.freedesktop_os_release()
    if (release["ID"], release.get("VERSION_ID"), platform.machine()) != ("debian", "12", "x86_64"):
        pytest.skip("Slurm's libraries are taken from this machine, which must be like the guest")
    if run("apt-get", "-qq", "download", *PACKAGES, cwd=tmp_path, status=None).returncode:
        pytest.skip("Slurm's packages cannot be downloaded")
    root = tmp_path / "slurm"
    for package in tmp_path.glob("*.deb"):
        run("dpkg-deb", "--extract", package, root)
    shutil.rmtree(root / "usr/share")
    plugins = root / LIBRARIES / "slurm-wlm"
    for daemon in list((root / "usr/sbin").iterdir()):
        daemon.with_name(daemon.name.removesuffix("-wlm")).symlink_to(daemon.name)
    for plugin in plugins.glob("mpi_pmix*"):
        plugin.unlink()
    folders = f"{root / LIBRARIES}:{root}/lib/x86_64-linux-gnu:{plugins}"
    needed = run("ldd", *(root / "usr/sbin").iterdir(), plugins / "cgroup_v2.so",
                 plugins / "task_cgroup.so", env={**os.environ, "LD_LIBRARY_PATH": folders}).stdout
    for path in set(re.findall(r"=> (/\S+)", needed)):
        if f"{root}/usr" not in path and "/libc.so" not in path:
            shutil.copy(path, root / LIBRARIES)
    (root / "slurm.conf").write_text(SLURM_CONF)
    (root / "cgroup.conf").write_text(CGROUP_CONF + "\n")
    return root


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_real_slurm_job(version, slurm, log):
    log.write_text(guest(f"version={version}" + SCRIPT, "--add", slurm).stdout)
    rows = report(log, "--total").where(scope="job")
    assert set(rows.column("name")) == {"1", "other"}
    job = rows.where(name="1")
    assert job.value(metric="owner_uid") == 65534
    assert job.value(metric="allocated_cpus") == 1
    assert 40 << 20 < job.value(metric="memory_peak_bytes") < 64 << 20
    assert 0 < job.value(metric="cpu_s") < job.value(metric="end_s") - job.value(metric="start_s")
