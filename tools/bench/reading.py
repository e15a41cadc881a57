"""What the parts that measure `bpfsample report` share."""

import subprocess
import time
from pathlib import Path

from harness import BPFSAMPLE, BUILD, Command, Part

GENERATOR = BUILD / "synthetic-log"
WEEK_RECORDS = 7 * 24 * 360


def seconds(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def report(log: Path, *options: object) -> Command:
    return [BPFSAMPLE, "report", *options, log]


def peak_mib(part: Part, name: str, command: Command) -> float:
    usage = part.scratch / "usage"
    took_s = seconds("time", "-f", "%M", "-o", usage, *command)
    return part.figure(name, "MiB", [int(usage.read_text()) / 1024], f"in {took_s:.1f} s")
