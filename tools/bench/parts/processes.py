"""--with processes among 2,000 processes, and all sources beside a job that fills the node."""

import os
import signal
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import peers
from cgroups import cgroup_root, make_cgroup
from harness import (BPFSAMPLE, PROFILE_HZ, Command, Part, cpu_ns, descriptor_sum, on_cpu, output,
                     pid_of, proc_number, program, running, sleepers, spinner, two_cpus)

PROCESSES = 2000
WORKERS = 4
SECONDS = 10
FAST_TICK_US = 203
BPF_PROG_TYPE_TRACING = 26
# Long enough that the peers' steps of 10 ms are well below the limit.
WORK_S = 1.5


def spent_ns(pid: int) -> int:
    """With the run time of its BPF programs, while the kernel's statistics are on.

    An iterator runs within the sampler's system call, so it counts twice.
    """
    return cpu_ns(pid) + descriptor_sum(pid, "run_time_ns")


def beside_peers(part: Part) -> None:
    log = part.scratch / "processes.log"
    commands: dict[str, Command] = {
        "bpfsample --only processes": [BPFSAMPLE, "--only", "processes", "-i", 1, "-o", log],
        "top -b": ["top", "-b", "-d", 1],
        "pidstat": ["pidstat", 1],
    }
    with ExitStack() as cleanup:
        cleanup.enter_context(sleepers(PROCESSES))
        # With sessions of their own they get their CPU time, and miss no sample.
        tools = {name: pid_of(cleanup.enter_context(running(["setsid", *command], 0.8)))
                 for name, command in commands.items()}
        before = {name: cpu_ns(tool) for name, tool in tools.items()}
        end = time.monotonic() + SECONDS
        workers = [spinner(cleanup) for _ in range(WORKERS)]
        time.sleep(end - time.monotonic())
        us = [part.figure(name, "us a sample", [(cpu_ns(tool) - before[name]) / SECONDS / 1e3])
              for name, tool in tools.items()]
        while min(map(cpu_ns, workers)) < WORK_S * 1e9:
            time.sleep(0.1)
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(1.1)
        pids = ",".join(map(str, workers))
        top = [line.split() for line in output("top", "-b", "-n", 1, "-p", pids).splitlines()]
        top_s = {int(row[0]): 60 * int(row[-2].split(":")[0]) + float(row[-2].split(":")[1])
                 for row in top[-WORKERS:]}
        pidstat = output("pidstat", "-T", "CHILD", "-p", pids).splitlines()
        pidstat_s = {int(row[-5]): (int(row[-4]) + int(row[-3])) / 1e3
                     for row in map(str.split, pidstat[-WORKERS:])}
    totals = peers.our_totals(log)
    part.target("processes / top -b", us[0] / us[1], 0.1)
    part.target("processes / pidstat", us[0] / us[2], 0.05)
    for name, theirs in ("top", top_s), ("pidstat", pidstat_s):
        part.target(f"largest difference from the CPU times of {name}, %", max(
            100 * abs(totals["process", f"sh/{pid}", "cpu_s"] / theirs[pid] - 1)
            for pid in workers), 2)


def interrupt_us() -> list[float]:
    """What a timer with no program takes from a spinning process. Most gaps are its interrupts."""
    cpu = two_cpus()[1]
    with running([program("floor"), "tick", cpu, FAST_TICK_US]):
        runs = [output(*on_cpu(cpu, program("clock_gaps"), 100)).splitlines() for _ in range(5)]
    return [statistics.median(int(line.split()[1]) for line in lines) / 1e3 for lines in runs]


def events_ns(pid: int) -> int:
    """The run time of the programs on tracepoints, which goes by what else the node does."""
    infos = [path for path in Path(f"/proc/{pid}/fdinfo").iterdir()
             if proc_number(path, "prog_type") == BPF_PROG_TYPE_TRACING]
    return sum(proc_number(path, "run_time_ns") for path in infos)


def switches() -> int:
    return int(Path("/proc/stat").read_text().split("\nctxt ")[1].split()[0])


def taken_from_job(part: Part, top: Path) -> None:
    """The job loses all that the sampler and its programs run for, and the timers' interrupts."""
    cpus = sorted(os.sched_getaffinity(0))
    tick_us = part.figure("a timer's interrupt with no program", "us", interrupt_us())
    with ExitStack() as cleanup:
        make_cgroup(top / "job", cleanup)
        for cpu in cpus:
            (top / "job" / "cgroup.procs").write_text(str(spinner(cleanup, *on_cpu(cpu))))
        cleanup.enter_context(running([program("floor"), "stats"]))
        pids = {interval_s: pid_of(cleanup.enter_context(running(
            [BPFSAMPLE, "--with", "all", f"--jobs=/{top.name}/*", "-i", interval_s, "-n", 1000,
             "-o", part.scratch / f"all-{interval_s}.log"], 1.3))) for interval_s in (SECONDS, 1)}
        before = {pid: (spent_ns(pid), events_ns(pid)) for pid in pids.values()}
        switches_before = switches()
        time.sleep(SECONDS)
        part.figure("context switches meanwhile", "a second and core",
                    [(switches() - switches_before) / SECONDS / len(cpus)])
        for interval_s, pid in pids.items():
            own_us, events_us = ((now - then) / SECONDS / 1e3 / len(cpus) for now, then in
                                 zip((spent_ns(pid), events_ns(pid)), before[pid]))
            taken_us = own_us + (PROFILE_HZ + 1 / interval_s) * tick_us
            part.figure(f"all sources, -i {interval_s}", "us a second and core", [taken_us],
                        f"{events_us:.0f} of them on tracepoints and in the iterator")
            part.target(f"taken from a job that fills the node, -i {interval_s}, %",
                        taken_us / 1e4, 0.1)


def measure(part: Part) -> None:
    beside_peers(part)
    taken_from_job(part, cgroup_root() / f"bpfsample-bench-{os.getpid()}")
