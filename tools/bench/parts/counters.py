"""CPU time for a sample of the counters alone, each second."""

import peers
from harness import BPFSAMPLE, Part, program
from parts.sample import side_by_side


def measure(part: Part) -> None:
    # With -n the samples keep the phase of the start, and not that of the wall clock.
    costs = side_by_side({
        "bpfsample": [BPFSAMPLE, "-i", 1, "-n", 10**6, "--only", "counters", "--no-tables", "-o",
                      part.scratch / "run.log"],
        "perf stat": peers.perf_stat(1000, part.scratch / "perf"),
        "floor: waking and writing to a log":
            [program("floor"), "copy", part.scratch / "copy", "/proc/sys/kernel/ostype", 10**6],
    }, round(40 * part.effort))
    us = {name: part.figure(name, "us a sample", [cost.cpu_us for cost in seconds])
          for name, seconds in costs.items()}
    part.target("--only counters --no-tables / perf stat", us["bpfsample"] / us["perf stat"], 0.35)
