"""Every command that needs no privilege, on usual inputs and on ten times as much."""

import functools
import gzip
import os
import subprocess
from pathlib import Path

from harness import BPFSAMPLE, Command, Part, output
from reading import GENERATOR

# The generator's options. {} is the number that grows.
SHAPES = {
    "records": ("--cpus 32 --records {}", 360),
    "CPUs": ("--cpus {} --records 60", 128),
    "hosts": ("--cpus 32 --records 6 --hosts {}", 40),
    "jobs": ("--cpus 32 --jobs 50 --records {}", 60),
    "hosts of a job": ("--cpus 32 --records 6 --jobs 1 --job-records 6 --hosts {}", 40),
    "records of a job": ("--cpus 32 --jobs 1 --job-records {0} --records {0}", 360),
    "devices": ("--cpus 32 --records 30 --devices {}", 200),
    "ports": ("--records 100 --ports {}", 8),
    "runs": ("--run-records 1 --records {}", 400),
    "gzip files": ("--run-records 1 --records {}", 200),
}
FORMATS = ["text", "line", "csv", "json", "influx", "prom", "html"]
COMMANDS = {
    **{name: f"report --format {name} LOGS" for name in FORMATS},
    "wide": "report --format wide --scope counter,port,figure LOGS",
    "--total": "report --total --format csv LOGS",
    "--metric": "report --metric CPI,*_bytes --node-only --format csv LOGS",
    "--job": "report --job 1 LOGS",
    "--group-by": "report --group-by NN LOGS",
    "--from": "report --from -1m --format csv LOGS",
    "compare": "compare LOGS LOGS",
    "compare csv": "compare --format csv LOGS LOGS",
}
# These refuse logs without jobs.
JOB_COMMANDS = {
    "explain": "explain LOGS",
    "explain json": "explain --format json LOGS",
    "explain html": "explain --job 1 --format html LOGS",
}
# With these, one start of the program is nearly all the cost.
BRIEF = ["report LOGS", "report --format html LOGS", "compare LOGS LOGS", "info",
         "info --format json", "groups", "groups SOFT", "check"]


def cpu_ms(command: Command) -> float:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"failed: {' '.join(map(str, command))}")
    return 1000 * float(usage.ru_utime + usage.ru_stime)


def command_for(words: str, logs: Path) -> Command:
    return [BPFSAMPLE, *(logs if word == "LOGS" else word for word in words.split())]


def write_logs(scratch: Path, shape: str, factor: int) -> Path:
    options, usual = SHAPES[shape]
    folder = scratch / shape / f"NN:{factor}"
    folder.parent.mkdir(exist_ok=True)
    output(GENERATOR, *options.format(factor * usual).split(), "-o", folder)
    if shape == "gzip files":
        log, = folder.iterdir()
        for number, run in enumerate(log.read_bytes().split(b"BPFSAMPLE 1\n")[1:]):
            (folder / f"{number}.gz").write_bytes(gzip.compress(b"BPFSAMPLE 1\n" + run))
        log.unlink()
    return folder


def measure(part: Part) -> None:
    tiny = part.scratch / "tiny"
    output(GENERATOR, "-o", tiny)
    for name, times in part.interleave({words: functools.partial(cpu_ms, command_for(words, tiny))
                                        for words in BRIEF}, 5).items():
        part.figure(name.replace("LOGS", "TEN_RECORDS"), "ms of CPU", times)
    growth = {}
    for shape, (options, _) in SHAPES.items():
        folders = {size: write_logs(part.scratch, shape, factor)
                   for size, factor in (("usual", 1), ("tenfold", 10))}
        for name, words in (COMMANDS | JOB_COMMANDS if "--jobs" in options else COMMANDS).items():
            results = part.interleave({size: functools.partial(cpu_ms, command_for(words, folder))
                                       for size, folder in folders.items()}, 1)
            usual_ms = min(results["usual"])
            growth[f"{shape}, {name}"] = min(results["tenfold"]) / usual_ms
            part.figure(f"tenfold {shape}: {name}", "ms of CPU", results["tenfold"],
                        f"usual: {usual_ms:.0f}")
    steepest = max(growth, key=lambda name: growth[name])
    part.target(f"tenfold input over usual, at worst ({steepest})", growth[steepest], 15)
