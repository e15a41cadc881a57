"""Time added to a UDP packet that is sent and received on loopback."""

from functools import partial

from harness import (BPFSAMPLE, Command, Part, added, on_cpu, output, private_network, program,
                     running, two_cpus)

TRACEPOINTS = ["netif_receive_skb", "net_dev_start_xmit"]
BPFTRACE = """tracepoint:net:netif_receive_skb { @rx[cpu] = sum(args->len); }
              tracepoint:net:net_dev_start_xmit { @tx[cpu] = sum(args->len); }"""


def packet_ns(command: Command, settle_s: float, cpu: int) -> float:
    with running(command, settle_s):
        return float(output(*on_cpu(cpu, program("udp_loop"), 100000)))


def with_tracefs(*command: object) -> Command:
    return ["unshare", "-m", "sh", "-c",
            'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh", *command]


def measure(part: Part) -> None:
    _, cpu = two_cpus()
    ours = [BPFSAMPLE, "-o", part.scratch / "run.log", "-I"]
    tools: dict[str, tuple[Command, float]] = {
        "two empty tp_btf programs": ([program("floor"), "tracepoints", *TRACEPOINTS], 0.2),
        "bpfsample, watched": ([*ours, "lo"], 0.2),
        "bpfsample, unwatched": ([*ours, "ib0"], 0.2),
        "bpfsample -I none": ([*ours, "none"], 0.2),
        "perf stat (packets only)": (with_tracefs(
            "perf", "stat", "-a", "-e", ",".join(f"net:{name}" for name in TRACEPOINTS)), 0.3),
        "bpftrace (bytes only)": (with_tracefs("bpftrace", "-e", BPFTRACE), 1),
    }
    runs = {name: partial(packet_ns, *tool, cpu) for name, tool in tools.items()}
    with private_network():
        output("ip", "link", "add", "ib0", "type", "veth", "peer", "name", "peer0")
        results = part.interleave({"bare": partial(packet_ns, [], 0, cpu), **runs}, 21)
    part.figure("the packet itself", "ns", results["bare"])
    ns = {name: part.figure(name, "ns added", added(results, name, "bare")) for name in runs}

    part.target("watched / two empty programs",
                ns["bpfsample, watched"] / ns["two empty tp_btf programs"], 1.2)
    part.target("unwatched / watched", ns["bpfsample, unwatched"] / ns["bpfsample, watched"], 1)
