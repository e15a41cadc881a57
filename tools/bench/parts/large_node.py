"""All instructions of a sample at 128 CPUs, the kernel's included, in an arm64 guest."""

import re
import shlex
import statistics
from pathlib import Path

import peers
from harness import ROOT, Command, Part, output

CPUS = 128
SECONDS = 40
OURS = ["bpfsample", "-i", 1, "-I", "lo"]
# The default group's events on the guest's CPU.
EVENTS = "instructions,cycles"
FILES = [f"/proc/{name}" for name in ("stat net/dev meminfo vmstat diskstats pressure/cpu "
                                      "pressure/memory pressure/io").split()]
PROGRAMS = ROOT / "tools/bench/programs"
RUNS: dict[str, tuple[Command, str]] = {
    "idle": ([], "taken off the others"),
    "bpfsample": ([*OURS, "-o", "/tmp/run.log"], "tables on"),
    "bpfsample --no-tables": ([*OURS, "--no-tables", "-o", "/tmp/bare.log"], ""),
    "perf stat": (peers.perf_stat(1000, Path("/tmp/perf"), EVENTS),
                  "includes waiting for emulated CPUs"),
    "sadc": (peers.sadc(Path("/tmp/sa")), ""),
    "floor: a tick on each CPU": (["./node_floor", "ticks"],
                                  "no program; counters open, but not read"),
    "floor: reading our /proc files": (["./node_floor", *FILES], "no parsing, no log"),
}


def measure(part: Part) -> None:
    script = "".join(f"./guest_instructions {shlex.join(map(str, [name, SECONDS, *command]))}\n"
                     for name, (command, _) in RUNS.items())
    text = output(ROOT / "tools/vm", "--arch", "arm64", "--cpus", CPUS, "--skip-idle", "--timeout",
                  900, "--systemd", "--package", "linux-perf", "--package", "sysstat",
                  "--add", PROGRAMS / "guest_instructions.c", "--add", PROGRAMS / "node_floor.c",
                  "--", "set -e\n" + script)
    counts = {name: [float(count) for count in line.split()]
              for name, line in re.findall(r"^(.+): ([\d ]+)$", text, re.M)}
    idle = statistics.median(counts["idle"])
    cost = {name: part.figure(name, "instructions a second",
                              [count - (idle if command else 0) for count in counts[name]], note)
            for name, (command, note) in RUNS.items()}
    both = cost["perf stat"] + cost["sadc"]
    part.figure("floors / (perf stat + sadc)", "ratio",
                [sum(count for name, count in cost.items() if name.startswith("floor")) / both])
    part.target("bpfsample / (perf stat + sadc)", cost["bpfsample"] / both, 0.03)
