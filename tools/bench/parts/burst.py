"""A minute at -i 10ms with every CPU busy."""

import os
from contextlib import ExitStack

import peers
from harness import BPFSAMPLE, Part, on_cpu, output, running


def measure(part: Part) -> None:
    cpus = os.sched_getaffinity(0)
    seconds = 60 * min(part.effort, 1)
    log = part.scratch / "run.log"
    with ExitStack() as loads:
        for cpu in cpus:
            loads.enter_context(running(on_cpu(cpu, "sh", "-c", "while :; do :; done"), 0))
        output(BPFSAMPLE, "-i", "10ms", "-S", seconds, "-o", log)
    totals = peers.our_totals(log)
    lost = part.figure("lost records", "records", [totals["sampler", "", "lost_records"]])
    forced = part.figure("forced reads", "% of readings",
                         [totals["sampler", "", "forced_reads"] / len(cpus) / seconds])
    part.target("lost records", lost, 0)
    part.target("forced reads, %", forced, 1)
