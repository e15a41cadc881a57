"""Reading a fleet."""

import functools
import os
import resource
import shutil
from pathlib import Path

from harness import BPFSAMPLE, Command, Part, output, two_cpus
from reading import GENERATOR, report, seconds

HOSTS = 16
DAY_S = 24 * 3600
# A record each 2 minutes keeps the part short. With more records, finding a job costs no more.
INTERVAL_S = 120
DAY_RECORDS = DAY_S // INTERVAL_S
JOB_RECORDS = 5


def write_weeks(folder: Path, *options: object) -> None:
    """One file a host. Each job runs for 10 minutes on 4 of them, beside another."""
    output(GENERATOR, "--hosts", HOSTS, "--cpus", 32, "-i", INTERVAL_S, "--records",
           7 * DAY_RECORDS, "--jobs", 2, "--job-records", JOB_RECORDS, "--job-hosts", 4,
           "-o", folder, *options)


def times(command: Command) -> tuple[float, float]:
    """The wall time, and the CPU time of all threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall_s = seconds(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_folder(part: Part, name: str, folder: Path) -> float:
    """Gives the time for all of it on two cores."""
    first, last = two_cpus()
    one, two = ["taskset", "-c", first], ["taskset", "-c", f"{first},{last}"]
    job = 2 * (3 * DAY_RECORDS // JOB_RECORDS) + 1
    commands: dict[str, Command] = {
        "--total, one core": [*one, *report(folder, "--total")],
        "--total, two cores": [*two, *report(folder, "--total")],
        "report --job": [*two, *report(folder, "--job", job)],
        "explain --job": [*two, BPFSAMPLE, "explain", "--job", job, folder],
    }
    if output(*commands["--total, one core"]) != output(*commands["--total, two cores"]):
        raise RuntimeError("the report depends on the number of cores")
    found = output(*report(folder, "--job", job, "--format=csv", "--scope=job", "--metric=cpu_s"))
    if found.count("\n") != 1 + 4 * JOB_RECORDS:
        raise RuntimeError("the job's records were not found")
    results = part.interleave({what: functools.partial(times, command)
                               for what, command in commands.items()}, 5)
    alone, whole, *finding = (
        part.figure(f"{name}: {what}", "ms", [1000 * wall_s for wall_s, _ in runs],
                    f"CPU {1000 * min(cpu_s for _, cpu_s in runs):.0f} ms")
        for what, runs in results.items())
    part.target(f"{name}: one job over all {HOSTS} hosts' weeks", max(finding) / whole, 0.05)
    part.target(f"{name}: --total, one core over two", alone / whole, 1.7, at_least=True)
    return whole


def measure(part: Part) -> None:
    whole = {}
    for name in "plain", "gzip":
        folder = part.scratch / name
        write_weeks(folder, *(["--gzip"] if name == "gzip" else []))
        os.sync()
        whole[name] = measure_folder(part, name, folder)
        shutil.rmtree(folder)
    part.target("--total, gzip over plain", whole["gzip"] / whole["plain"], 1.5)
