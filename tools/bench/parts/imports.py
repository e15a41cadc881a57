"""Reading other tools' files, in CPU time against the tool that writes them."""

import functools
import resource
import subprocess
from pathlib import Path

from harness import Command, Part, output
from parts.reader import write_sadc_file
from reading import report

TABLES = "-u ALL -P ALL -r -n DEV,EDEV -d".split()
PERF_EVENTS = ",".join(["cs", "faults", "migrations", "cpu-clock"] * 8)

# LIKWID cannot count on most machines. This does only what it must do at least: print the numbers.
TIMELINE = """BEGIN {
    printf "# HWThreads: 0"; for (i = 1; i < cpus; i++) printf "|%d", i
    printf "\\n# GID|MetricsCount|CpuCount|Total runtime [s]|Runtime (RDTSC) [s]"
    for (i = 1; i < 10; i++) printf "|Metric %d", i
    for (line = 1; line <= 100000 / cpus; line++) {
        printf "\\n1 10 %d %.14g", cpus, line + rand() / 1000
        for (i = 0; i < 10 * cpus; i++) printf " %.14g", rand()
    }
}"""


def cpu_seconds(command: Command, into: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with into.open("w") as file:
        subprocess.run([str(word) for word in command], stdout=file, stderr=subprocess.DEVNULL,
                       check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(part: Part) -> None:
    sa, raw, text = (part.scratch / name for name in ("sa", "raw", "text"))
    write_sadc_file(sa)
    raw.mkdir()
    output("collectl", "-sCDNm", "-i0.05", "-c200", "-f", raw)
    writers: dict[str, Command] = {
        "sar": ["sar", "-f", sa, *TABLES],
        "sadf": ["sadf", sa, "--", *TABLES],
        "sadf -dh": ["sadf", "-dh", sa, "--", *"-u ALL -P ALL -r -n DEV".split()],
        "sadf -d": ["sadf", "-d", sa, "--", *TABLES],
        "sadf -j": ["sadf", "-j", sa, "--", *TABLES],
        "collectl -P": ["collectl", "-p", next(raw.iterdir()), "-P", "-om"],
        "perf stat": ["perf", "stat", "--log-fd=1", "-aA", "-I2", "-e", PERF_EVENTS, "sleep", "1"],
        **{f"timeline of {cpus} CPUs": ["awk", "-v", f"cpus={cpus}", TIMELINE]
           for cpus in (1, 128)},
    }
    for name, writer in writers.items():
        results = part.interleave({
            "writing": functools.partial(cpu_seconds, writer, text),
            "reading": functools.partial(cpu_seconds, report(text, "--total", "--format=csv"),
                                         part.scratch / "rows")}, 3)
        writing, reading = (part.figure(f"{name}: {what}", "CPU s", values)
                            for what, values in results.items())
        part.target(f"writing over reading, {name}", writing / reading, 1, at_least=True)
