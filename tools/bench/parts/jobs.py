"""Time added to a context switch by --jobs."""

import os
import statistics
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cgroups import TASKS, cgroup_root, make_cgroup
from harness import BPFSAMPLE, Command, Part, added, output, program, running, two_cpus

# The same on both sides: those of the group SOFT.
EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults"


def switch_ns(log: Path, command: Command, *places: object) -> float:
    log.unlink(missing_ok=True)
    with running(command, 0.25) as process:
        while process and log in command and not log.exists() and process.poll() is None:
            time.sleep(0.05)
        # Each process has a speed of its own, so several short runs say more than a long one.
        return statistics.median(float(output(program("switch_loop"), *places)) for _ in range(7))


def sample_us(log: Path, command: Command) -> list[float]:
    log.unlink(missing_ok=True)
    output(*command, "-i", 0.1, "-n", 30)
    rows = output(BPFSAMPLE, "report", "--format=csv", "--scope=sampler", "--metric=cpu_s", log)
    return [1e6 * float(row.split(",")[-2]) for row in rows.splitlines()[3:]]


def measure(part: Part) -> None:
    other_cpu, cpu = two_cpus()
    top = f"bpfsample-bench-{os.getpid()}"
    first, sibling, stranger = (cgroup_root() / top / task for task in TASKS)
    log = part.scratch / "run.log"
    plain: Command = [BPFSAMPLE, "-o", log, "-g", EVENTS]
    ours = [*plain, f"--jobs=/{top}/job_*"]
    empty = [program("floor"), "tracepoints", "sched_switch"]
    perf = ["perf", "stat", "-a", "-e", EVENTS, "--for-each-cgroup", f"{top}/job_1,{top}/job_2"]
    within, between = (first, cpu, sibling, cpu), (first, cpu, stranger, cpu)
    runs = {
        "bare": partial(switch_ns, log, [], *within),
        "without --jobs": partial(switch_ns, log, plain, *within),
        "empty": partial(switch_ns, log, empty, *within),
        "within": partial(switch_ns, log, ours, *within),
        "between": partial(switch_ns, log, ours, *between),
        "perf": partial(switch_ns, log, perf, *between),
        "idle without --jobs": partial(switch_ns, log, plain, first, cpu, sibling, other_cpu),
        "idle": partial(switch_ns, log, ours, first, cpu, sibling, other_cpu),
    }
    with ExitStack() as cleanup:
        for task in first, sibling, stranger:
            make_cgroup(task, cleanup)
        results = part.interleave({name: runs[name] for name in runs if "idle" not in name}, 21)
        results |= part.interleave({name: runs[name] for name in runs if "idle" in name}, 9)
        samples = sample_us(log, plain), sample_us(log, ours)

    def cost(title: str, name: str, base: str, note: str = "") -> float:
        return part.figure(title, "ns added", added(results, name, base), note)

    part.figure("a switch, with its write and read", "ns", results["bare"])
    cost("bpfsample without --jobs", "without --jobs", "bare", "the kernel counts the switch")
    empty_ns = cost("an empty sched_switch program", "empty", "bare")
    within_ns = cost("--jobs, within a job", "within", "without --jobs", "over no --jobs")
    between_ns = cost("bpfsample --jobs, between jobs", "between", "bare")
    perf_ns = cost("perf stat --for-each-cgroup, between jobs", "perf", "bare")
    cost("--jobs, job to idle and back", "idle", "idle without --jobs", "over no --jobs")
    part.figure("a sample without --jobs", "us", samples[0])
    part.figure("a sample with two jobs", "us", samples[1])

    part.target("within a job / empty program", within_ns / empty_ns, 1.3)
    part.target("between jobs / perf stat", between_ns / perf_ns, 0.5)
