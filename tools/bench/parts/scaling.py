"""System calls and instructions as the CPUs grow, in arm64 guests."""

import re
import statistics

from harness import ROOT, Part, output

CPU_COUNTS = 2, 16, 128
SAMPLER = "bpfsample -i 1 -n 8 -I lo -o /tmp/run.log"


def per_sample(cpus: int) -> tuple[list[float], list[float]]:
    text = output(ROOT / "tools/vm", "--arch", "arm64", "--cpus", cpus, "--skip-idle", "--timeout",
                  900, "--add", ROOT / "tools/bench/programs/own_instructions.c", "--",
                  f"""own_instructions {SAMPLER} 2>&1 >/dev/null
                      strace -o /tmp/trace {SAMPLER} >/dev/null; cat /tmp/trace""")
    samples = re.split(r'^write\(\d+, "TIMESTAMP.*\n', text, flags=re.M)[2:-1]
    calls = [sample.count("\n") + 1.0 for sample in samples if "TEST_RUN" not in sample]
    instructions = [float(count) for count in re.findall(r"^instructions (\d+)$", text, re.M)]
    if not calls or len(instructions) < 3:
        raise RuntimeError(f"no sample without a forced read on {cpus} CPUs")
    return calls, instructions[1:]


def measure(part: Part) -> None:
    results = {cpus: per_sample(cpus) for cpus in CPU_COUNTS}
    calls = [part.figure(f"{cpus} CPUs", "system calls a sample", results[cpus][0])
             for cpus in CPU_COUNTS]
    instructions = [part.figure(f"{cpus} CPUs", "user instructions a sample", results[cpus][1])
                    for cpus in CPU_COUNTS]
    part.figure("slope", "instructions a CPU",
                [statistics.linear_regression(CPU_COUNTS, instructions).slope])
    part.target("system calls, most / fewest", max(calls) / min(calls), 1)
