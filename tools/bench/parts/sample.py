"""CPU time and memory for a sample each second."""

import os
import resource
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Mapping

import peers
from harness import (BPFSAMPLE, Command, Part, cpu_ns, descriptor_sum, output, pid_of,
                     private_network, proc_number, program, running)

SAMPLES = 8
LEAVES_OUT = {
    "bpfsample": "tables on; with the BPF tick's run time",
    "bpfsample as a service": "gzip, no tables",
    "perf stat": "only the counters",
    "sadc": "no counters, no per-CPU traffic",
    "collectl": "no counters, no per-CPU traffic, no pressure",
    "node_exporter": "no counters, no per-CPU traffic; the scraper is not counted",
    "shell loop": "only date, /proc/net/dev, free and /proc/stat",
    "sadc with all its defaults": "more work than ours, so not in the targets",
    "floor: sleeping and waking": "",
    "floor: copying our /proc files to a log": "no counters, parsing, tables or checksum",
}


@dataclass
class Cost:
    cpu_us: float
    resident_mib: float = 0
    locked_mib: float = 0


def spent_ns(pid: int) -> int:
    return cpu_ns(pid) + descriptor_sum(pid, "run_time_ns")


def cost_since(pid: int, before_ns: int, samples: int) -> Cost:
    return Cost((spent_ns(pid) - before_ns) / samples / 1e3,
                proc_number(Path(f"/proc/{pid}/status"), "VmRSS") / 1024,
                descriptor_sum(pid, "memlock") / 2**20)


def side_by_side(commands: Mapping[str, Command], samples: int) -> dict[str, list[Cost]]:
    """The cost of each second. The commands run at once, but sample at different moments."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    with private_network(), running([program("floor"), "stats"]), ExitStack() as cleanup:
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        start = time.monotonic()
        pids = {name: pid_of(cleanup.enter_context(running(command, settle_s=0.3)))
                for name, command in commands.items()}
        before: dict[str, int] = {}
        for second in range(2, samples + 3):
            time.sleep(max(0, start + second + 0.9 - time.monotonic()))
            for name, pid in pids.items():
                if name in before:
                    costs[name].append(cost_since(pid, before[name], 1))
                before[name] = spent_ns(pid)
    return costs


def steady_cost(command: Command, each_second: Callable[[], object] = lambda: None,
                stop: int = signal.SIGINT) -> Cost:
    """Leaves out the first samples, and looks at the process halfway between two."""
    time.sleep(1 - time.time() % 1)
    with running(command, settle_s=2.5, stop=stop) as process:
        assert process
        pid = process.pid
        each_second()
        start = time.monotonic()
        before_ns = spent_ns(pid)
        for second in range(SAMPLES):
            each_second()
            time.sleep(max(0, start + second + 1 - time.monotonic()))
        return cost_since(pid, before_ns, SAMPLES)


def shell_cost(log: Path) -> Cost:
    def children_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before_s = children_s()
    output(*peers.shell_loop(SAMPLES, log))
    return Cost((children_s() - before_s) / SAMPLES * 1e6)


def proc_files() -> list[str]:
    """What the sampler reads: of /proc/vmstat, only up to its last line of interest."""
    vmstat_bytes = Path("/proc/vmstat").read_text().index("\noom_kill ") + len("\noom_kill 0\n")
    return ["/proc/net/dev", "/proc/stat", "/proc/meminfo", f"/proc/vmstat:{vmstat_bytes}",
            "/proc/diskstats",
            *filter(os.path.exists, (f"/proc/pressure/{name}" for name in ("cpu", "memory", "io")))]


def measure(part: Part) -> None:
    folder = part.scratch
    ours = [BPFSAMPLE, "-i", 1]
    copy = [program("floor"), "copy"]
    runs: dict[str, Callable[[], Cost]] = {
        "bpfsample": partial(steady_cost, [*ours, "-o", folder / "run.log"]),
        "bpfsample as a service":
            partial(steady_cost, [*ours, "--no-tables", "-o", folder / "%h-%Y%m%d.log.gz"]),
        "perf stat": partial(steady_cost, peers.perf_stat(1000, folder / "perf")),
        "sadc": partial(steady_cost, peers.sadc(folder / "sa")),
        "collectl": partial(steady_cost, peers.collectl(folder / "collectl"), stop=signal.SIGTERM),
        "node_exporter": partial(steady_cost, peers.node_exporter(), peers.scrape),
        "shell loop": partial(shell_cost, folder / "shell"),
        "sadc with all its defaults": partial(steady_cost, peers.sadc(folder / "sa-all", "DISK")),
        "floor: sleeping and waking": partial(steady_cost, [*copy, os.devnull, os.devnull, 10**6]),
        "floor: copying our /proc files to a log":
            partial(steady_cost, [*copy, folder / "copy", *proc_files(), 10**6]),
    }
    with private_network(), running([program("floor"), "stats"]):
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        costs = part.interleave(runs, 3)
    us = {name: part.figure(name, "us a sample", [cost.cpu_us for cost in costs[name]], note)
          for name, note in LEAVES_OUT.items()}
    mib = {name: part.figure(name, "MiB resident", [cost.resident_mib for cost in costs[name]])
           for name in list(runs)[:list(runs).index("shell loop")]}
    part.figure("bpfsample", "MiB locked in the kernel",
                [cost.locked_mib for cost in costs["bpfsample"]], f"{os.cpu_count()} CPUs")

    both_us = us["perf stat"] + us["sadc"]
    part.figure("floor / (perf stat + sadc)", "ratio",
                [us["floor: copying our /proc files to a log"] / both_us])
    part.figure("bpfsample / (perf stat + sadc with all its defaults)", "ratio",
                [us["bpfsample"] / (us["perf stat"] + us["sadc with all its defaults"])])
    part.target("bpfsample / (perf stat + sadc)", us["bpfsample"] / both_us, 0.2)
    part.target("bpfsample / node_exporter", us["bpfsample"] / us["node_exporter"], 0.1)
    part.target("bpfsample / perf stat (stretch)", us["bpfsample"] / us["perf stat"], 0.5)
    part.target("service / (perf stat + sadc)", us["bpfsample as a service"] / both_us, 0.3)
    part.target("resident MiB", mib["bpfsample"], 6)
