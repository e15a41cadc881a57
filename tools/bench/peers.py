"""The command lines that give each tool the same work, as far as it can do it."""

import csv
import functools
import io
import urllib.request
from pathlib import Path

from harness import BPFSAMPLE, Command, output

SOFT_EVENTS = "cpu-clock,context-switches,cpu-migrations,page-faults"
SADC_ACTIVITIES = ("A_NULL,A_CPU,A_PCSW,A_MEMORY,A_PAGE,A_SWAP,A_NET_DEV,A_NET_EDEV,A_DISK,"
                   "A_PSI_CPU,A_PSI_IO,A_PSI_MEM")
EXPORTER_COLLECTORS = "cpu stat meminfo vmstat netdev diskstats pressure infiniband".split()
EXPORTER_ADDRESS = "127.0.0.1:19100"


@functools.cache
def default_events() -> str:
    """The events of our default group on this machine, as perf names them."""
    header = output(BPFSAMPLE, "-n", 1, "-i", "10ms", "-I", "none", "-P", "none")
    if "\nSCHEMA counter SOFT\n" in header:
        return SOFT_EVENTS
    group = header.split("\nSCHEMA ")[1]
    # perf's cost goes by the number of hardware events, not by their codes.
    count = group.count("\nFIELD ")
    return ",".join(["instructions", "cycles", "branches", "branch-misses", "cache-misses",
                     "cache-references"][:count])


def perf_stat(interval_ms: int, log: Path, events: str = "") -> Command:
    return ["perf", "stat", "-a", "-A", "-I", interval_ms, "-e", events or default_events(),
            "-o", log]


def sadc(log: Path, activities: str = SADC_ACTIVITIES) -> Command:
    return ["/usr/lib/sysstat/sadc", "-S", activities, 1, 100000, log]


def collectl(log: Path) -> Command:
    return ["collectl", "-i", 1, "-sCmND", "-f", log]


def node_exporter() -> Command:
    return ["prometheus-node-exporter", f"--web.listen-address={EXPORTER_ADDRESS}",
            "--web.disable-exporter-metrics", "--collector.disable-defaults",
            *(f"--collector.{name}" for name in EXPORTER_COLLECTORS)]


def scrape() -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return str(opener.open(f"http://{EXPORTER_ADDRESS}/metrics").read().decode())


def shell_loop(samples: int, log: Path) -> Command:
    return ["sh", "-c", f"""for i in $(seq {samples}); do date '+TIMESTAMP %s'
        cat /proc/net/dev; free -m; cat /proc/stat; sleep 1; done >"$0" """, log]


def our_totals(log: Path) -> dict[tuple[str, str, str], float]:
    """The node's totals in one of our logs, by scope, name and metric."""
    text = output(BPFSAMPLE, "report", "--format", "csv", "--total", log)
    return {(row["scope"], row["name"], row["metric"]): float(row["value"])
            for row in csv.DictReader(io.StringIO(text)) if row["value"] and not row["cpu"]}
