"""Time taken from a busy core that the tool does not run on."""

import statistics
from functools import partial

import peers
from harness import BPFSAMPLE, Command, Part, added, on_cpu, output, program, running, two_cpus

INTERVAL_MS = 10
WINDOW_MS = 20
WINDOWS = 25


def stolen_us(command: Command, cpu: int) -> float:
    """Gaps seen by a loop that reads the clock. The median leaves out other tasks' visits."""
    with running(command):
        gaps_ns = output(*on_cpu(cpu, program("clock_gaps"), WINDOWS)).split()
    return statistics.median(map(int, gaps_ns)) / 1e3 / (WINDOW_MS / INTERVAL_MS)


def measure(part: Part) -> None:
    home, busy = two_cpus()
    floor = program("floor")
    commands: dict[str, Command] = {
        "bpfsample": [BPFSAMPLE, "-i", f"{INTERVAL_MS}ms", "-o", part.scratch / "run.log"],
        "perf stat": peers.perf_stat(INTERVAL_MS, part.scratch / "perf"),
        "a cpu-clock tick with no program": [floor, "tick", busy, INTERVAL_MS],
        "a forced read with an empty program": [floor, "forced", busy, INTERVAL_MS],
        "a pinned bpf_timer with an empty callback": [floor, "timer", busy, INTERVAL_MS],
    }
    runs = {name: partial(stolen_us, on_cpu(home, *command), busy)
            for name, command in commands.items()}
    try:
        runs["a pinned bpf_timer with an empty callback"]()
    except RuntimeError:  # before Linux 6.7
        del runs["a pinned bpf_timer with an empty callback"]
    results = part.interleave({"nothing": partial(stolen_us, [], busy), **runs}, 21)
    us = {name: part.figure(name, "us a sample", added(results, name, "nothing")) for name in runs}

    part.target("bpfsample / perf stat", us["bpfsample"] / us["perf stat"], 1)
    part.target("bpfsample / bare tick",
                us["bpfsample"] / us["a cpu-clock tick with no program"], 1.25)
    part.target("bpfsample / perf stat (stretch)", us["bpfsample"] / us["perf stat"], 0.5)
