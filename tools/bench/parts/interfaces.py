"""A sample beside 2,000 interfaces that are not watched."""

import time
from functools import partial

from harness import (BPFSAMPLE, Command, Part, added, cpu_ns, output, private_network, program,
                     running)

INTERVAL_MS = 100
SAMPLES = 20


def sample_us(command: Command) -> float:
    with running(command, settle_s=0.55) as process:
        assert process
        before_ns = cpu_ns(process.pid)
        time.sleep(SAMPLES * INTERVAL_MS / 1000)
        return (cpu_ns(process.pid) - before_ns) / SAMPLES / 1e3


def measure(part: Part) -> None:
    runs = {
        "bpfsample": partial(sample_us, [BPFSAMPLE, "-i", f"{INTERVAL_MS}ms", "-n", 1000, "-o",
                                         part.scratch / "run.log"]),
        "copy": partial(sample_us, [program("floor"), "copy", part.scratch / "copy",
                                    "/proc/net/dev", INTERVAL_MS * 1000]),
    }
    batch = part.scratch / "links"
    batch.write_text("".join(f"link add a{i} type veth peer name b{i}\n" for i in range(1000)))
    with private_network():
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        results = {f"{name}, few": values for name, values in part.interleave(runs, 5).items()}
        output("ip", "-batch", batch)
        results.update(part.interleave(runs, 5))
    ours = part.figure("bpfsample", "us added", added(results, "bpfsample", "bpfsample, few"))
    floor = part.figure("copying /proc/net/dev to a file", "us added",
                        added(results, "copy", "copy, few"), "with no checksum")
    part.figure("bpfsample / copying", "ratio", [ours / floor])
