"""Time added to a function call by `bpfsample calls`."""

import re
from functools import partial

from harness import BPFSAMPLE, Command, Part, added, on_cpu, output, program, two_cpus

CALLS = 100000
LIBRARY_CALLS = 20000
# Picked by name, not by their code; but malloc is here because it starts with a push.
FUNCTIONS = {"libz.so.1": ["crc32", "adler32"], "libm.so.6": ["cbrt", "tgamma"],
             "libstdc++.so.6": ["_Znwm", "_ZSt11_Hash_bytesPKvmm"],
             "libc.so.6": ["snprintf", "strtod", "malloc"]}
TITLES = {"_Znwm": "operator new", "_ZSt11_Hash_bytesPKvmm": "std::_Hash_bytes"}
SHARES = ["no single step at the entry", "none at any return", "no more than the empty pair"]
BPFTRACE = """uprobe:PROGRAM:traced /pid == cpid/ { @start[tid] = nsecs; }
              uretprobe:PROGRAM:traced /@start[tid]/ {
                  $ns = nsecs - @start[tid]; delete(@start[tid]);
                  @stats = stats($ns); @min = min($ns); @max = max($ns); @hist = hist($ns);
                  if ((int32)retval < 0) { @fail = count(); } }"""


def loop_ns(command: Command, proof: str) -> float:
    """`proof` is what a tool prints when it has seen every call."""
    text = output(*on_cpu(two_cpus()[1], *command))
    found = re.search(r"^\d+\.\d$", text, re.M)
    if not found or not re.search(proof, text):
        raise RuntimeError(f"{command[0]} missed calls: {text}")
    return float(found[0])


def ours(*arguments: object) -> Command:
    return [BPFSAMPLE, "calls", "--fail", "negative", f"{program('call_loop')}:traced", "--",
            program("call_loop"), *arguments]


def measure_own_function(part: Part) -> None:
    loop = [program("call_loop"), "calls", CALLS]
    script = BPFTRACE.replace("PROGRAM", str(loop[0]))
    floor = "an empty uprobe and uretprobe"
    tools: dict[str, tuple[Command, str]] = {
        floor: ([program("empty_uprobes"), loop[0], "traced", *loop], ""),
        "bpfsample, worst case": (ours(*loop[1:]), f"succ:{CALLS},"),
        "bpftrace": (["bpftrace", "-e", script, "-c", " ".join(map(str, loop))],
                     f"count {CALLS},"),
    }
    runs = {name: partial(loop_ns, *tool) for name, tool in tools.items()}
    results = part.interleave({"bare": partial(loop_ns, loop, ""), **runs}, 15)
    ns = {name: part.figure(name, "ns added", added(results, name, "bare")) for name in runs}

    forks = part.interleave({"bare": partial(loop_ns, [loop[0], "forks", 50], ""),
                             "traced": partial(loop_ns, ours("forks", 50), "")}, 5)
    part.figure("bpfsample, starting a process", "ms added",
                [value / 1e6 for value in added(forks, "traced", "bare")])

    # The peers replace the return address, which is not safe, so these ratios have no limit.
    for peer in floor, "bpftrace":
        part.figure(f"worst case / {peer}", "times", [ns["bpfsample, worst case"] / ns[peer]])


def measure_library_function(part: Part, library: str, function: str) -> None:
    loop = [program("library_loop"), library, function, LIBRARY_CALLS]
    title = TITLES.get(function, function)
    runs = {
        "empty pair": partial(loop_ns, [program("empty_uprobes"), library, function, *loop], ""),
        # The loader and the C library make a few calls of their own.
        "bpfsample": partial(loop_ns, [BPFSAMPLE, "calls", "--fail", "null",
                                       f"{library}:{function}", "--", *loop],
                             rf"total:{LIBRARY_CALLS // 10}\d, max"),
    }
    results = part.interleave({"bare": partial(loop_ns, loop, ""), **runs}, 5)
    pair_ns, our_ns = (part.figure(f"{title}, {name}", "ns added", added(results, name, "bare"))
                       for name in runs)
    part.figure(f"{title} / empty pair", "times", [our_ns / pair_ns])


def measure(part: Part) -> None:
    measure_own_function(part)
    for library, functions in FUNCTIONS.items():
        for function in functions:
            measure_library_function(part, library, function)
        for name, share in zip(SHARES, output(program("probe_steps"), library).split()):
            part.figure(f"{library}, {name}", "% of functions", [float(share)])
