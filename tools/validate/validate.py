"""Checks this CPU's groups against loops of known work and perf stat, and the ports against
perfquery. Run it as root on an idle node. The status is 1 if a check fails or none can be made."""
# It keeps to Python 3.6, which Enterprise Linux 8 has.

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Dict, Iterator, List, NamedTuple, Tuple

# Other work on the node only adds to a count, so the best of a few tries is taken.
TRIES = 3
PEER_TOLERANCE = 0.10
# At scale 1, fewer events than this are mostly those of starting the loop.
FEWEST_EVENTS = {"SOFT": 10_000}
FEWEST_HARDWARE_EVENTS = 1_000_000
PERF_UNITS = {"msec": 1e6, "MiB": 2**20 / 64}


class Known(NamedTuple):
    """An amount that a loop prints, and the rows that may show it, of which the first wins."""
    amount: str
    rows: List[str]
    tolerance: float
    factor: float = 1


INSTRUCTIONS = Known("instructions", ["INSTR_RETIRED_ANY", "RETIRED_INSTRUCTIONS", "INST_RETIRED",
                                      "INSTRUCTIONS"], 0.02)
BRANCHES = Known("branches", ["BR_INST_RETIRED_ALL_BRANCHES", "RETIRED_BRANCH_INSTR", "BR_RETIRED",
                              "BRANCHES"], 0.02)


def volume(*names: str) -> Known:
    return Known("bytes", [f"{name} data volume [GBytes]" for name in names], 0.2, 1e9)


ANY_GROUP = ("code", [INSTRUCTIONS])
LOOPS = {
    "BRANCH": ("branches", [INSTRUCTIONS, BRANCHES]),
    "FLOPS_DP": ("doubles", [Known("flops", ["DP [MFLOP/s]"], 0.02, 1e6)]),
    "FLOPS_SP": ("singles", [Known("flops", ["SP [MFLOP/s]"], 0.02, 1e6)]),
    "L2": ("cache", [volume("L2D load", "L2")]),
    "L3": ("memory", [volume("L3 load", "L3")]),
    "MEM": ("memory", [volume("Memory read", "Memory")]),
    "SOFT": ("kernel", [Known("faults", ["PAGE_FAULTS"], 0.05)]),
}

# Our metric, perfquery's counter, and the bytes in one of its units.
TRAFFIC = [("xmit_bytes", "PortXmitData", 4), ("rcv_bytes", "PortRcvData", 4),
           ("xmit_packets", "PortXmitPkts", 1), ("rcv_packets", "PortRcvPkts", 1)]
FAULTS = [("xmit_wait", "PortXmitWait", 1), ("xmit_discards", "PortXmitDiscards", 1),
          ("symbol_errors", "SymbolErrorCounter", 1), ("rcv_errors", "PortRcvErrors", 1),
          ("link_downed", "LinkDownedCounter", 1)]


class Result(NamedTuple):
    subject: str
    what: str
    against: str
    ours: str
    theirs: str
    verdict: str


def unchecked(subject: str, what: str, against: str, reason: object) -> Result:
    return Result(subject, what, against, "", "", f"not checked: {reason}")


class Unavailable(Exception):
    """A program is missing or failed. The text says why."""


def run(*command: object) -> "subprocess.CompletedProcess[str]":
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              errors="replace", timeout=300)
    except FileNotFoundError:
        raise Unavailable(f"{words[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{words[0]} did not end") from None
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
        # perf names the cause first and then prints its usage. The others end with the cause.
        cause = lines[0 if words[0] == "perf" else -1].strip()
        raise Unavailable(f"{Path(words[0]).name}: {cause}")
    return done


class Run(NamedTuple):
    """One run of a loop under the sampler."""
    amounts: Dict[str, float]
    values: Dict[str, float]
    seconds: float


class Validator:
    def __init__(self, options: argparse.Namespace, folder: Path):
        self.options = options
        self.log = folder / "log"
        self.bpfsample = options.programs / "bpfsample"
        self.cpu = options.cpu
        self.codes = dict(line.split() for line in
                          run(self.bpfsample, "groups", "--events").stdout.splitlines())

    def sampler(self, *arguments: object) -> List[str]:
        if self.log.exists():
            self.log.unlink()
        return [str(word) for word in (self.bpfsample, "-i", "1h", "--no-tables", "-o", self.log,
                                       *arguments)]

    def rows(self, scope: str) -> List[Dict[str, str]]:
        text = run(self.bpfsample, "report", "--total", "--format", "csv", self.log).stdout
        return [row for row in csv.DictReader(text.splitlines()) if row["scope"] == scope]

    def loop(self, name: str) -> List[object]:
        return [self.options.programs / "known_work", name, self.cpu, self.options.scale]

    def is_shared(self, name: str) -> bool:
        """True for what is counted for a socket, and not for the loop's CPU."""
        return name.startswith("Memory") or bool(
            re.match(r"(?!cpu|msr)\w+/", self.codes.get(name, name)))

    def sample(self, group: str, loop: str) -> Run:
        printed = run(*self.sampler("--only", "counters", "-g", group, "--", *self.loop(loop)))
        rows = self.rows("counter")
        values = {row["metric"]: float(row["value"]) for row in rows
                  if row["state"] in ("ok", "scaled") and row["value"]
                  and row["cpu"] == ("" if self.is_shared(row["metric"]) else str(self.cpu))}
        amounts = re.findall(r"^(\w+) (\d+)$", printed.stdout, re.M)
        seconds = [float(row["end"]) - float(row["start"]) for row in rows[:1]]
        return Run({name: float(amount) for name, amount in amounts}, values,
                   values.get("Runtime (RDTSC) [s]", sum(seconds)))

    def perf(self, event: str, loop: str) -> Tuple[float, float]:
        """The count in our units, and the seconds that it took. perf encodes the event itself."""
        is_generic = event not in self.codes and "/" not in event
        code = event.lower().replace("_", "-") if is_generic else self.codes.get(event, event)
        code = code.replace("l1-", "L1-").replace("+", ",")
        where = ["-a"] if self.is_shared(event) else ["-C", str(self.cpu)]
        text = run("perf", "stat", "-x;", *where, "-e", f"{code},duration_time", "--",
                   *self.loop(loop)).stderr
        rows = [line.split(";") for line in text.splitlines() if line.count(";") >= 4]
        counts = [row for row in rows if row[2] != "duration_time"]
        if not counts or len(counts) == len(rows) or any(row[0][:1] == "<" for row in rows):
            raise Unavailable(f"perf does not count {code}")
        return (sum(float(row[0]) * PERF_UNITS.get(row[1], 1) for row in counts),
                max(float(row[0]) for row in rows if row not in counts) / 1e9)

    def check_group(self, group: str) -> Iterator[Result]:
        loop, knowns = LOOPS.get(group, ANY_GROUP)
        runs = [self.sample(group, loop)]

        def attempt(number: int) -> Run:
            if number == len(runs):
                runs.append(self.sample(group, loop))
            return runs[number]

        for known in knowns:
            row = next((row for row in known.rows if row in runs[0].values), "")
            if not row:
                yield unchecked(group, known.amount, "known work", "the group gave no such number")
                continue

            def against_loop(number: int) -> Tuple[float, float]:
                ours = attempt(number)
                seconds = ours.seconds if row.endswith("/s]") else 1
                return ours.values.get(row, 0) * known.factor * seconds, ours.amounts[known.amount]

            yield judge(group, known.amount, "known work", against_loop, known.tolerance, 0)

        events = run(self.bpfsample, "groups", group).stdout.split("\n\n")[1]
        for event in re.findall(r"^  \S+ +(\S+)", events, re.M):
            # These grow with the time that a run takes, whatever it does.
            is_rate = event == "CPU_CLOCK" or event.endswith("_ENERGY")

            def against_perf(number: int) -> Tuple[float, float]:
                ours, (count, seconds) = attempt(number), self.perf(event, loop)
                if is_rate:
                    return ours.values.get(event, 0) / ours.seconds, count / seconds
                return ours.values.get(event, 0), count

            fewest = FEWEST_EVENTS.get(group, FEWEST_HARDWARE_EVENTS) * self.options.scale
            try:
                yield judge(group, event + " a second" * is_rate, "perf stat", against_perf,
                            PEER_TOLERANCE, 0 if is_rate else fewest)
            except Unavailable as reason:
                yield unchecked(group, event, "perf stat", reason)

    def check_groups(self, wanted: List[str]) -> Iterator[Result]:
        countable, _, refused = run(self.bpfsample, "groups").stdout.partition("Not countable")
        groups = re.findall(r"^  (\S+)", countable, re.M)
        reasons = dict(re.findall(r"^  (\S+) +(.*)", refused, re.M))
        for group in wanted or [*groups, *reasons]:
            if group == "ports":
                continue
            if group not in groups:
                yield unchecked(group, "", "", reasons.get(group, "this CPU has no such group"))
                continue
            try:
                yield from self.check_group(group)
            except Unavailable as reason:
                yield Result(group, "", "", "", "", f"FAILED: {reason}")

    def check_ports(self) -> Iterator[Result]:
        run(*self.sampler("--only", "ports", "--", "sleep", "0.5"))
        ports = sorted({row["name"] for row in self.rows("port")})
        if not ports:
            yield unchecked("ports", "", "", "there are none in /sys/class/infiniband")
        readings: Dict[str, List[Dict[str, int]]] = {port: [] for port in ports}
        refusals: List[Result] = []

        def read_all() -> None:
            for port in list(readings):
                try:
                    readings[port].append(perfquery(port))
                except Unavailable as reason:
                    del readings[port]
                    refusals.append(unchecked(port, "", "perfquery", reason))

        # perfquery reads just outside and just inside our run, so the truth lies between the two.
        read_all()
        if readings:
            command = self.sampler("--only", "ports", "--", "sh", "-c", "echo; cat")
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ours:
                assert ours.stdout
                ours.stdout.readline()
                read_all()
                run("sh", "-c", self.options.load)
                read_all()
            read_all()
        yield from refusals
        values = {(row["name"], row["metric"]): row for row in self.rows("port")}
        for port, (before, first, last, after) in readings.items():
            for metric, counter, unit in TRAFFIC + FAULTS:
                row = values.get((port, metric), {"state": "missing"})
                if counter not in before or row["state"] in ("saturated", "reset"):
                    yield unchecked(port, metric, "perfquery", f"it is {row['state']}"
                                    if counter in before else "perfquery lacks it")
                    continue
                least = (last[counter] - first[counter]) * unit
                most = (after[counter] - before[counter]) * unit
                count = row.get("value", "")
                verdict = ("FAILED" if not count or not least <= int(count) <= most else
                           "ok" if least else "not checked: it stood still" + "; give --load" * (
                               (metric, counter, unit) in TRAFFIC))
                yield Result(port, metric, "perfquery", count or row["state"],
                             str(least) if least == most else f"{least} to {most}", verdict)


def perfquery(port: str) -> Dict[str, int]:
    """The 64-bit counters replace the narrow ones of the same name."""
    adapter, number = port.rsplit(":", 1)
    text = "".join(run("perfquery", "-C", adapter, "-P", number, *extended.split()).stdout
                   for extended in ("", "-x"))
    return {name: int(count) for name, count in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}


def judge(subject: str, what: str, against: str, measure: Callable[[int], Tuple[float, float]],
          tolerance: float, fewest: float) -> Result:
    tries = []
    for number in range(TRIES):
        ours, theirs = measure(number)
        shown = [f"{value:.0f}" if value >= 1000 else f"{value:.4g}" for value in (ours, theirs)]
        if max(ours, theirs) <= fewest:
            return Result(subject, what, against, shown[0], shown[1],
                          "not checked: the loop causes too few")
        error = ours / theirs - 1 if theirs else float("inf")
        word = "ok" if abs(error) <= tolerance else "FAILED"
        tries.append((abs(error), Result(subject, what, against, shown[0], shown[1],
                                         f"{word}: {error:+.2%}, limit {tolerance:.0%}")))
        if word == "ok":
            break
    return min(tries)[1]


def print_table(results: List[Result]) -> None:
    """In Markdown, which reads as plain text too."""
    rows = [Result("Subject", "Count", "Against", "bpfsample", "Reference", "Result"), *results]
    widths = [max(len(row[column]) for row in rows) for column in range(5)] + [6]
    for cells in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("|", " | ".join(cell.replace("|", "/").ljust(width)
                              for cell, width in zip(cells, widths)), "|")


def describe_machine(bpfsample: Path) -> str:
    model = run(bpfsample, "groups").stdout.splitlines()[0].split()[-1].rstrip(":")
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    try:
        perf = run("perf", "--version").stdout.strip()
    except Unavailable as reason:
        perf = str(reason)
    return (f"{run(bpfsample, '--version').stdout.splitlines()[0]}, Linux {os.uname().release}, "
            f"{perf}\n{name[1] if name else os.uname().machine} (model {model}), "
            f"{os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="validate", description=__doc__)
    parser.add_argument("subjects", nargs="*", metavar="GROUP|ports", help="default: all")
    parser.add_argument("--programs", type=Path, default=Path("build"), metavar="DIR",
                        help="the folder with bpfsample and known_work")
    parser.add_argument("--cpu", type=int, default=max(os.sched_getaffinity(0)),
                        help="the CPU that runs the loops; default: the last")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the loops' lengths")
    parser.add_argument("--load", default="sleep 5", metavar="COMMAND",
                        help="runs while the ports are counted, to move their counters")
    options = parser.parse_args()
    options.programs = options.programs.resolve()
    if os.geteuid():
        parser.error("counting on all CPUs needs root: use sudo")
    if not options.scale > 0 or options.cpu not in os.sched_getaffinity(0):
        parser.error("--scale must be above 0, and --cpu one that this shell may use")

    os.environ["LC_ALL"] = "C"
    # The sampler would run the loops as sudo's caller, who may not raise their priority.
    for name in "SUDO_UID", "SUDO_GID":
        os.environ.pop(name, None)

    results: List[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            validator = Validator(options, Path(folder))
            print(describe_machine(validator.bpfsample), flush=True)
            results += validator.check_groups(options.subjects)
            if not options.subjects or "ports" in options.subjects:
                results += validator.check_ports()
        except Unavailable as reason:
            results.append(Result("", "", "", "", "", f"FAILED: {reason}"))
    print_table(results)
    ok, failed, left = (sum(result.verdict.startswith(word) for result in results)
                        for word in ("ok", "FAILED", "not checked"))
    print(f"\n{ok} ok, {failed} failed, {left} not checked")
    return 1 if failed or not ok else 0


if __name__ == "__main__":
    sys.exit(main())
