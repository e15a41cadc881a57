"""Time taken from a busy core that the tool does not run on."""

import statistics
from collections import Counter
from functools import partial

import peers
from harness import BPFSAMPLE, Command, Part, added, on_cpu, output, program, running, two_cpus

# No multiple of a millisecond, so that samples wander past the machine's own ticks.
INTERVAL_US = 10310
SPIN_MS = 600
BIN_US = 10
BINS = 1000 // BIN_US


def stolen_us(command: Command, cpu: int) -> float:
    """The gaps that a loop reading the clock sees in the median interval.

    The scheduler's and the hypervisor's ticks take many times what we measure, and vary. They
    come at fixed places in the millisecond, so gaps at those places are left out, unless another
    task ran in them: perf stat moves itself to each CPU, and may get it only at a tick.
    """
    with running(command):
        lines = output(*on_cpu(cpu, program("clock_gaps"), SPIN_MS)).splitlines()
    gaps = [(int(at) // 1000, int(ns) / 1e3, int(switches))
            for at, ns, switches in map(str.split, lines)]
    intervals = [0.0] * (SPIN_MS * 1000 // INTERVAL_US)
    places = Counter(step % BINS for step in {gap[0] // BIN_US for gap in gaps})
    # A tool can hit one place once an interval at most, as perf's whole milliseconds do.
    ticks = {(place + near) % BINS for place, count in places.items() for near in (-1, 0, 1)
             if count > 1.2 * len(intervals)}
    tick_us = statistics.median([gap_us for at_us, gap_us, switches in gaps
                                 if at_us // BIN_US % BINS in ticks and not switches] or [0.0])
    for at_us, gap_us, switches in gaps:
        index = (at_us - gaps[0][0]) // INTERVAL_US
        at_tick = at_us // BIN_US % BINS in ticks
        if index < len(intervals) and (switches or not at_tick):
            intervals[index] += gap_us - at_tick * tick_us
    return statistics.median(intervals)


def measure(part: Part) -> None:
    home, busy = two_cpus()
    floor = program("floor")
    commands: dict[str, Command] = {
        "bpfsample": [BPFSAMPLE, "-i", f"{INTERVAL_US}us", "-o", part.scratch / "run.log"],
        "perf stat": peers.perf_stat(INTERVAL_US // 1000, part.scratch / "perf"),
        "a cpu-clock tick with no program": [floor, "tick", busy, INTERVAL_US],
        "a forced read with an empty program": [floor, "forced", busy, INTERVAL_US],
        "a pinned bpf_timer with an empty callback": [floor, "timer", busy, INTERVAL_US],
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
