"""Starting and stopping."""

import subprocess
import time
from pathlib import Path

from harness import BPFSAMPLE, Part, output, private_network


def start_and_exit_ms(sampler: Path = BPFSAMPLE) -> tuple[float, float]:
    """The header is written after the first reading."""
    began = time.perf_counter()
    with subprocess.Popen([sampler], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise RuntimeError("bpfsample did not start; see 'bpfsample check'")
        ready = time.perf_counter()
        time.sleep(0.2)
        stopped = time.perf_counter()
        process.terminate()
        process.stdout.read()
    return (ready - began) * 1e3, (time.perf_counter() - stopped) * 1e3


def measure(part: Part) -> None:
    with private_network():
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        times = part.interleave({"ours": start_and_exit_ms}, 15)["ours"]
    for column, name in enumerate(["start to first reading", "SIGTERM to exit"]):
        part.target(f"{name}, ms", part.figure(name, "ms", [pair[column] for pair in times]), 100)
