"""--with profile on busy CPUs, beside perf record at the same rate."""

import os
import resource
import time
from contextlib import ExitStack

from harness import (BPFSAMPLE, PROFILE_HZ, Command, Part, cpu_ns, descriptor_sum, on_cpu, output,
                     pid_of, program, running, spinner)

SECONDS = 10


def command_ms(*command: object) -> float:
    """The CPU time of a command and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e3 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def measure(part: Part) -> None:
    log, data = part.scratch / "profile.log", part.scratch / "perf.data"
    ours: Command = [BPFSAMPLE, "--only", "profile", "-i", 1, "-o", log]
    perf: Command = ["perf", "record", "-a", "-e", "cpu-clock", "-F", PROFILE_HZ, "-o", data]
    with ExitStack() as cleanup:
        for cpu in os.sched_getaffinity(0):
            spinner(cleanup, *on_cpu(cpu))
        cleanup.enter_context(running([program("floor"), "stats"]))
        sampler = pid_of(cleanup.enter_context(running(ours, 1.5)))

        def readings() -> tuple[int, int, int]:
            return (cpu_ns(sampler), descriptor_sum(sampler, "run_time_ns"),
                    descriptor_sum(sampler, "run_cnt"))

        before = readings()
        time.sleep(SECONDS)
        own_ns, tick_ns, ticks = (now - then for now, then in zip(readings(), before))
        part.figure("the tick's program", "us a run", [tick_ns / ticks / 1e3])
        part.figure("the sampler", "us a record", [own_ns / SECONDS / 1e3])
        for name, commands in {
            "bpfsample, with its report": [[*ours, "-S", SECONDS],
                                           [BPFSAMPLE, "report", "--total", "--format=csv", log]],
            "perf record and report": [[*perf, "sleep", SECONDS],
                                       ["perf", "report", "-i", data, "--sort=pid,dso"]],
        }.items():
            log.unlink(missing_ok=True)
            part.figure(name, f"ms of CPU for {SECONDS} s",
                        [sum(command_ms(*command) for command in commands)])
    part.figure("bpfsample explain -- true", "ms of CPU",
                [command_ms(BPFSAMPLE, "explain", "--", "true") for _ in range(5)])
