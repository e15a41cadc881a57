"""Fine steps: their CPU time, what they take from a busy node, and the size of --peaks."""

import os
import re
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import peers
from harness import (BPFSAMPLE, Command, Part, added, cpu_ns, descriptor_sum, on_cpu, output,
                     private_network, program, running)

INTERVAL_S = 1
WINDOW_MS = 10


def ours(step_ms: int, log: Path) -> Command:
    return [BPFSAMPLE, "-i", INTERVAL_S, "-n", 1000, "-I", "lo", "--fine", f"{step_ms}ms",
            "-o", log]


def steps_per_s(log: Path) -> float:
    """Those that the tool has delivered: perf misses many at 1 ms, and idle CPUs skip ticks."""
    text = log.read_text()
    log.unlink()
    if ticks := re.findall(r"^TICKS \d+ \d+ \d+(.*)", text, re.M):
        lengths_us = [int(word) for line in ticks for word in line.split()]
        return 1e6 * len(lengths_us) / sum(lengths_us)
    times = sorted(set(map(float, re.findall(r"^ *(\d+\.\d+) CPU", text, re.M))))
    return (len(times) - 1) / (times[-1] - times[0])


def cpu_us_a_step(command: Command, log: Path) -> float:
    with running(command, settle_s=1.5 * INTERVAL_S) as process:
        assert process
        before_ns = cpu_ns(process.pid) + descriptor_sum(process.pid, "run_time_ns")
        start = time.monotonic()
        time.sleep(INTERVAL_S)
        used_ns = cpu_ns(process.pid) + descriptor_sum(process.pid, "run_time_ns") - before_ns
        length_s = time.monotonic() - start
    return used_ns / 1e3 / length_s / steps_per_s(log)


def median_gaps_us(text: str) -> float:
    """For a second, by the median window: other tasks take many times what we measure."""
    gaps = [[int(word) for word in line.split()] for line in text.splitlines()]
    windows = [0] * (1000 * INTERVAL_S // WINDOW_MS)
    for at_ns, length_ns, _ in gaps:
        windows[min((at_ns - gaps[0][0]) // (WINDOW_MS * 10**6), len(windows) - 1)] += length_ns
    return statistics.median(windows) / WINDOW_MS


def taken_us(command: Command, log: Path, rates: list[float]) -> float:
    """The gaps that a loop on each CPU sees in a second."""
    with running(command, settle_s=0.5) as process:
        before_ns = cpu_ns(process.pid) if process else 0
        loops = [subprocess.Popen(list(map(str, on_cpu(cpu, program("clock_gaps"),
                                                       1000 * INTERVAL_S))),
                                  stdout=subprocess.PIPE, text=True)
                 for cpu in os.sched_getaffinity(0)]
        texts = [loop.communicate()[0] for loop in loops]
        # Our sampler runs in one window only, which the median leaves out.
        own_ns = cpu_ns(process.pid) - before_ns if process and command[0] == BPFSAMPLE else 0
    if command:
        rates.append(steps_per_s(log))
    return sum(map(median_gaps_us, texts)) + own_ns / 1e3 / INTERVAL_S


def record_bytes(*options: str) -> int:
    """Of the lines that the options add, while loopback is busy."""
    text = output(BPFSAMPLE, "-i", INTERVAL_S, "-n", 1, "-I", "lo", "-o", "-", *options, "--",
                  "sh", "-c",
                  f"{program('udp_loop')} 100000 >/dev/null; sleep {INTERVAL_S}")
    return sum(map(len, re.findall(r"^(?:PEAK|FINE|TICKS|STEPS|SAMPLER fine) .*\n", text, re.M)))


def measure(part: Part) -> None:
    log = part.scratch / "log"
    with private_network():
        for step_ms in 10, 1:
            with running([program("floor"), "stats"]):
                costs = part.interleave({
                    "bpfsample": partial(cpu_us_a_step, ours(step_ms, log), log),
                    "perf stat": partial(cpu_us_a_step, peers.perf_stat(step_ms, log), log)}, 3)
            us = {name: part.figure(f"{name} at {step_ms} ms", "us of CPU time a step", values)
                  for name, values in costs.items()}
            part.target(f"CPU time a step at {step_ms} ms / perf stat",
                        us["bpfsample"] / us["perf stat"], 0.1)

        commands: dict[str, Command] = {"nothing": [], "bpfsample": ours(1, log),
                                        "perf stat": peers.perf_stat(1, log)}
        rates: dict[str, list[float]] = {name: [] for name in commands}
        taken = part.interleave({name: partial(taken_us, command, log, rates[name])
                                 for name, command in commands.items()}, 5)
        us = {name: part.figure(f"{name} at 1 ms, all CPUs busy", "us taken a step",
                                [us / rate for us, rate in zip(added(taken, name, "nothing"),
                                                               rates[name])],
                                f"{min(rates[name]):.0f} steps a second or more")
              for name in list(commands)[1:]}
        part.target("time taken from a busy node / perf stat",
                    us["bpfsample"] / us["perf stat"], 0.2)

        part.figure("--fine 1ms", "bytes a CPU and step",
                    [record_bytes("--fine", "1ms") / 1000 / INTERVAL_S / (os.cpu_count() or 1)])
        part.target("bytes that --peaks adds to a record", record_bytes("--peaks"), 200)
