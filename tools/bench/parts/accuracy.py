"""Totals under one known load."""

import json
import re
import time

import peers
from harness import BPFSAMPLE, Part, output, private_network, program, running

PACKETS = 200000
PACKET_BYTES = 20 + 8 + 64
PAGES = 500000


def exporter_count(name: str) -> float:
    found = re.search(f"^{re.escape(name)} (.*)$", peers.scrape(), re.M)
    if not found:
        raise RuntimeError(f"node_exporter has no {name}")
    return float(found[1])


def measure(part: Part) -> None:
    ours, perf, sar = (part.scratch / name for name in ("run.log", "perf", "sa"))
    with private_network(), running(peers.node_exporter(), 1):
        faults_before = exporter_count("node_vmstat_pgfault")
        with running([BPFSAMPLE, "-i", 1, "-g", "SOFT", "-I", "lo", "-o", ours], 0), \
                running(["perf", "stat", "-a", "-x,", "-e", "page-faults", "-o", perf], 0), \
                running(peers.sadc(sar), 1.5):
            output(program("udp_loop"), PACKETS)
            output(program("touch_pages"), PAGES)
            time.sleep(1.5)
        exporter_faults = exporter_count("node_vmstat_pgfault") - faults_before
    totals = peers.our_totals(ours)
    sadf = json.loads(output("sadf", "-j", sar, "--", "-B", "-n", "DEV"))
    seconds = sadf["sysstat"]["hosts"][0]["statistics"]

    part.figure("packets: the truth", "packets", [PACKETS])
    part.figure("packets: bpfsample", "packets", [totals["traffic", "lo", "rx_packets"]])
    part.figure("packets: sadc", "packets", [sum(
        device["rxpck"] * second["timestamp"]["interval"] for second in seconds
        for device in second["network"]["net-dev"] if device["iface"] == "lo")], "rates x time")
    part.figure("bytes: the truth", "bytes", [PACKETS * PACKET_BYTES])
    part.figure("bytes: bpfsample", "bytes", [totals["traffic", "lo", "rx_bytes"]])
    part.figure("page faults: the load alone", "faults", [PAGES],
                "the tools also count their own and the rest of the node's")
    part.figure("page faults: bpfsample", "faults", [totals["counter", "SOFT", "PAGE_FAULTS"]])
    part.figure("page faults: perf stat", "faults",
                [float(perf.read_text().splitlines()[-1].split(",")[0])])
    part.figure("page faults: sadc", "faults", [sum(
        second["paging"]["fault"] * second["timestamp"]["interval"] for second in seconds)])
    part.figure("page faults: node_exporter", "faults", [exporter_faults],
                "includes the other tools' start")
