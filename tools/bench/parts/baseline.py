"""A default sample, beside that of the build that $BASELINE names."""

import itertools
import os
import re
from functools import partial
from pathlib import Path

from harness import BPFSAMPLE, Part, output, private_network
from parts.sample import side_by_side
from parts.start import start_and_exit_ms

RECORDS = 20


def system_calls(sampler: Path, folder: Path) -> list[float]:
    """Of each sample that needed no forced read."""
    output("strace", "-o", folder / "trace", sampler, "-i", 0.1, "-n", RECORDS, "-o",
           folder / "trace.log")
    samples = re.split(r'^write\(\d+, "TIMESTAMP.*\n', (folder / "trace").read_text(), flags=re.M)
    return [sample.count("\n") + 1.0 for sample in samples[2:-1] if "TEST_RUN" not in sample]


def instructions(sampler: Path, folder: Path) -> float:
    """In user mode, of one record; a short run takes out what only the first ones cost."""
    def total(records: int) -> int:
        output("valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/calls",
               "--toggle-collect=recorder_sample", "--toggle-collect=recorder_write", sampler,
               "-i", "50ms", "-n", records, "-o", folder / "calls.log")
        return int((folder / "calls").read_text().split("\ntotals:")[1].split()[0])

    return (total(2 + RECORDS) - total(2)) / RECORDS


def measure(part: Part) -> None:
    if "BASELINE" not in os.environ:
        part.figure("not measured", "", [0], "set BASELINE to the bpfsample of release 0.2.0")
        return
    builds = {"ours": BPFSAMPLE, "baseline": Path(os.environ["BASELINE"])}
    commands = {name: [path, "-i", 1, "-n", 10**6, "-o", part.scratch / f"{name}.log"]
                for name, path in builds.items()}
    # Each is first once, as its place in the second matters a little.
    rounds = [side_by_side(dict(order), round(15 * part.effort))
              for order in itertools.permutations(commands.items())]
    costs = {name: [cost for seconds in rounds for cost in seconds[name]] for name in builds}
    with private_network():
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        starts = part.interleave({name: partial(start_and_exit_ms, path)
                                  for name, path in builds.items()}, 9)
        figures = {name: {
            "us a sample": [cost.cpu_us for cost in costs[name]],
            "system calls a sample": system_calls(path, part.scratch),
            "user instructions a sample": [instructions(path, part.scratch)],
            "MiB resident": [costs[name][-1].resident_mib],
            "ms to start": [start for start, _ in starts[name]],
        } for name, path in builds.items()}
    for unit in figures["ours"]:
        ours, baseline = (part.figure(name, unit, figures[name][unit]) for name in builds)
        if unit.endswith("a sample"):
            part.target(f"{unit}, over the baseline's", ours / baseline, 1)
