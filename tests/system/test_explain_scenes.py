"""explain on real processes, whose own measure of the same run is the truth."""

import os
import re
import shutil
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest

from explained import Verdicts
from lab import PROGRAMS, ROOT, Sampler, run
from test_jobs import tree  # noqa: F401

pytestmark = [pytest.mark.alone,
              pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")]

A, B = (sorted(os.sched_getaffinity(0)) * 2)[:2]
BOTH = f"{A},{B}"
MPIRUN = {
    "openmpi": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none "
               "--mca mpi_yield_when_idle 0 --mca btl self,vader --mca oob_tcp_if_include lo -n 2",
    "mpich": "mpirun.mpich -hosts 127.0.0.1 -n 2",
}
# With autogroups, a nice value counts only within a session. MPICH gives each rank one of its own.
AHEAD = """#!/bin/sh
[ ! -e /proc/self/autogroup ] || echo -20 >/proc/self/autogroup
exec nice -n -40 "$@"
"""
NOTICEABLE = 0.05  # of a CPU
TAKES = 3
Truth = namedtuple("Truth", "pid run wait elapsed")


def cpu_times():
    """The seconds that the scenes' CPUs have been busy, and that were stolen from them."""
    lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    return [sum(int(words[column]) for words in lines if words[0] in (f"cpu{A}", f"cpu{B}")
                for column in columns) / os.sysconf("SC_CLK_TCK")
            for columns in ((1, 2, 3, 6, 7), (8,))]


class Stage:
    """Runs shell scripts as jobs, ahead of whatever else the machine does."""

    def __init__(self, cgroups, folder):
        self.tree, self.folder, self.log = cgroups, folder, folder / "run.log"

    def start(self, cpus, script, job=None):
        procs = job and self.tree.make(job) / "cgroup.procs"
        self.tree.processes.append(subprocess.Popen(
            [self.folder / "ahead", "taskset", "-c", str(cpus), "sh", "-c", script],
            cwd=self.folder, stdout=subprocess.PIPE, text=True, start_new_session=True,
            env={**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"},
            preexec_fn=lambda: procs and procs.write_text("0")))
        return self.tree.processes[-1]

    def play(self, cpus, script, beside=None, sources="processes,profile"):
        """`beside` has the arguments of a second start. Gives the verdicts and all output."""
        # Time that strangers or a hypervisor take changes every share, and so the scene.
        for _ in range(TAKES):
            output, foreign, stolen = self.take(cpus, script, beside, sources)
            if foreign < 3 * NOTICEABLE and stolen < NOTICEABLE / 2:
                break
        verdicts = Verdicts("scene", self.log)
        # The machine that runs the tests may have real neighbours, and steal that lasts.
        if foreign > NOTICEABLE and not beside:
            verdicts.set_aside("neighbour")
        if stolen >= NOTICEABLE / 2:
            verdicts.set_aside("steal")
        return verdicts, output

    def take(self, cpus, script, beside, sources):
        """Gives all output, and the CPUs that strangers and a hypervisor took on average."""
        self.log.unlink(missing_ok=True)
        with Sampler(self.log, "--no-tables", "-I", "none", "-i", "0.25", self.tree.option,
                     *["--with", sources] * bool(sources), prefix=[self.folder / "ahead"],
                     start_new_session=True):
            before, before_s = cpu_times(), time.monotonic()
            started = [self.start(*each) for each in [(cpus, script, "scene"), beside] if each]
            output = started[0].communicate(timeout=120)[0]
            busy_s, stolen_s = (now - then for now, then in zip(cpu_times(), before))
            foreign_s = busy_s - self.tree.cpu_s("scene")
            elapsed_s = time.monotonic() - before_s
            (self.tree.top / "scene").rmdir()
            output += "".join(each.communicate(timeout=120)[0] for each in started[1:])
        assert [each.returncode for each in started] == [0] * len(started), output
        foreign_s -= truths(output)[-1].run if beside else 0
        return output, foreign_s / elapsed_s, stolen_s / elapsed_s


@pytest.fixture
def stage(tree, tmp_path, program):  # noqa: F811
    for name in "app", "backupd":
        shutil.copy(program("sick_job"), tmp_path / name)
    (tmp_path / "ahead").write_text(AHEAD)
    (tmp_path / "ahead").chmod(0o755)
    return Stage(tree, tmp_path)


def truths(output):
    return [Truth(int(pid), *map(float, rest))
            for pid, *rest in map(str.split, output.splitlines())]


def wanted_s(processes):
    return sum(each.run + each.wait for each in processes)


def waiting(processes):
    return sum(each.wait for each in processes) / wanted_s(processes)


def test_a_neighbour_is_named_with_its_core_and_time(stage):
    verdicts, output = stage.play(
        BOTH, f"taskset -c {A} app spin 3 & taskset -c {B} app spin 3; wait",
        beside=(B, "sleep 0.8; exec backupd spin 1.5"))
    *ranks, daemon = truths(output)
    text = verdicts.check("neighbour", waiting(ranks), f"backupd/{daemon.pid}")
    assert f"on core {B}, from " in text
    assert verdicts.found() == ["neighbour"]


def test_another_job_is_named_without_processes(stage):
    verdicts, output = stage.play(A, "app spin 1.5", (A, "app spin 1.5", "4712"), sources="")
    verdicts.check("neighbour", waiting(truths(output)[:1]), "job 4712")
    assert verdicts["mpi_wait"]["state"] == "not_checked"
    assert "--with profile" in verdicts["mpi_wait"]["text"]


def test_oversubscription(stage):
    verdicts, output = stage.play(BOTH, "for i in 1 2 3 4 5 6; do app spin 1.5 & done; wait")
    ranks = truths(output)
    verdicts.check("oversubscribed", 1 - 2 * ranks[0].elapsed / wanted_s(ranks), "app")
    assert verdicts.found() == ["oversubscribed"]


def test_bad_pinning(stage):
    verdicts, output = stage.play(BOTH, f"for i in 1 2; do taskset -c {B} app spin 2 & done; wait")
    ranks = truths(output)
    text = verdicts.check("bad_pinning", 1 - ranks[0].elapsed / wanted_s(ranks), f"core {B}")
    assert f"left core {A} unused" in text
    assert verdicts.found() == ["bad_pinning"]


def test_two_causes_at_once(stage):
    verdicts, output = stage.play(A, "app spin 2 & app spin 2; wait", (A, "exec backupd spin 2"))
    *ranks, daemon = truths(output)
    taken = daemon.run / wanted_s(ranks)
    verdicts.check("oversubscribed", waiting(ranks) - taken)
    verdicts.check("neighbour", taken, f"backupd/{daemon.pid}", rank=2)


def test_a_straggler_among_ranks_that_sleep(stage):
    verdicts, output = stage.play(
        BOTH, f"taskset -c {A} app duty 2 30 & taskset -c {B} app spin 2; wait")
    light, heavy = sorted(truths(output), key=lambda each: each.run)
    verdicts.check("imbalance", (1 - light.run / heavy.run) / 2, f"app/{heavy.pid}")
    assert verdicts.found() == ["imbalance"]


def play_ranks(stage, library, *work_s):
    if not shutil.which(f"mpicc.{library}"):
        pytest.skip(f"{library} is not installed")
    run(f"mpicc.{library}", "-O2", PROGRAMS / "mpi_straggler.c", "-o", stage.folder / "solver")
    verdicts, output = stage.play(BOTH, f"{MPIRUN[library]} ahead solver {work_s[0]} {work_s[1]}")
    return verdicts, sorted((float(work), float(cpu), pid)
                            for pid, work, cpu in map(str.split, output.splitlines()))


@pytest.mark.parametrize("library", MPIRUN)
def test_a_straggler_among_ranks_that_spin(stage, library):
    verdicts, [(light_s, spun_s, _), (heavy_s, busy_s, pid)] = play_ranks(stage, library, 0.6, 2)
    assert spun_s > 0.8 * busy_s
    verdicts.check("imbalance", (1 - light_s / heavy_s) / 2, f"solver/{pid}")
    assert verdicts.found() == ["imbalance"]


def test_ranks_that_all_stay_in_mpi(stage):
    verdicts, ranks = play_ranks(stage, "openmpi", 1, 1)
    work_s, cpu_s = (sum(rank[column] for rank in ranks) for column in (0, 1))
    verdicts.check("mpi_wait", (1 - work_s / cpu_s) * (1 - (verdicts["neighbour"]["share"] or 0)))
    assert verdicts.found() == ["mpi_wait"]


def disk_of(path):
    device = path.stat().st_dev
    folder = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    if not folder.exists():
        pytest.skip("the temporary folder is on no block device")
    return {folder.name, folder.parent.name, *(each.name for each in folder.glob("slaves/*"))}


def test_waiting_for_a_disk(stage):
    disks = disk_of(stage.folder)
    verdicts, output = stage.play(A, "app sync 2 file")
    [writer] = truths(output)
    verdicts.check("io_wait", 1 - wanted_s([writer]) / writer.elapsed)
    assert verdicts["io_wait"]["culprit"] in disks
    assert not {"idle_cores", "small_io"} & set(verdicts.found())


def test_small_writes(stage):
    verdicts, output = stage.play(A, "app drip 1 file")
    assert "writes of 64 bytes" in verdicts.check("small_io", None, f"app/{truths(output)[0].pid}")


def test_a_leak(stage):
    verdicts, output = stage.play(A, "app leak 3 40")
    text = verdicts.check("memory_growth", None, f"app/{truths(output)[0].pid}")
    assert float(text.split(" by ")[1].split(" MiB a second")[0]) == pytest.approx(40, rel=0.1)


LAMMPS = """
units lj
lattice fcc 0.8442
region box block 0 20 0 20 0 20
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 1.4 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix 1 all nve
thermo 50
timer timeout 0:0:4 every 10
run 1000000
"""
# Two lines of titles, and then HPL's settings: one problem, on 1 x 2 ranks.
HPCC = ["", "", "out", 8, 1, 1800, 1, 128, 0, 1, 1, 2, 16, 1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2,
        64, 0, 0, 1, 8, "", 0, 0, 0, 0]
HEALTHY = {
    "lmp": f"{MPIRUN['openmpi']} lmp -in in.lj -screen none",
    "hpcc": f"{MPIRUN['openmpi']} hpcc",
    "fio": "fio --name=f --directory=. --size=64M --bs=1M --rw=read --numjobs=2 --invalidate=0 "
           "--time_based --runtime=3 --fallocate=none --create_fsync=0",
    "make": f"rm -rf b; env -u MAKEFLAGS CCACHE_DISABLE=1 make -s -j2 -C {ROOT} BUILD=$PWD/b "
            "SKELETONS= $PWD/b/libshared.a",
}


def lammps_waited(folder):
    """By its own timers. A virtual CPU that shares its core can hold the other rank up."""
    text = (folder / "log.lammps").read_text()
    comm, other = map(float, re.findall(r"^(?:Comm|Other) .*\| *(\S+)$", text, re.M))
    return comm + other > 8


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_programs(stage, name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    (stage.folder / "in.lj").write_text(LAMMPS)
    (stage.folder / "hpccinf.txt").write_text("".join(f"{line}\n" for line in HPCC))
    verdicts, _ = stage.play(BOTH, f"export OMP_NUM_THREADS=1; {HEALTHY[name]}")
    # Half of hpcc's benchmarks measure communication, so it does spend its time in MPI. Its
    # "Single" ones run on one rank while the other waits.
    waited = name == "hpcc" or name == "lmp" and lammps_waited(stage.folder)
    true = {"mpi_wait", "imbalance"} if waited else set()
    assert set(verdicts.found()) <= true, verdicts.screen
    assert "not_checked" not in {verdicts[each]["state"] for each in ("idle_cores", "imbalance")}
