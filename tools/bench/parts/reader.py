"""Reading logs."""

import functools
import re
import struct
import zlib
from pathlib import Path

import peers
from harness import BPFSAMPLE, Command, Part, output
from reading import GENERATOR, WEEK_RECORDS, peak_mib, report, seconds

SADF_ACTIVITIES = "-u ALL -P ALL -w -r ALL -B -W -n DEV,EDEV -d -q PSI".split()
SADF_KEYS = {"hostname", "interval", "timestamp", "CPU", "IFACE", "DEV"}
RECORDS = 30000


def write_sadc_file(path: Path) -> None:
    """sadc takes a second a record, so one is repeated with later times.

    The rates are then zero, which sadf prints fastest.
    """
    sadc = peers.sadc(path)[:-3]
    output(*sadc, 1, 1, path)
    head_bytes = path.stat().st_size
    output(*sadc, 1, 1, path)
    data = path.read_bytes()
    uptime_cs, unix_s = struct.unpack_from("QQ", data, head_bytes)
    path.write_bytes(data[:head_bytes] + b"".join(
        struct.pack("QQ", uptime_cs + 100 * step, unix_s + step) + data[head_bytes + 16:]
        for step in range(1, RECORDS + 1)))


def sadf_values(path: Path) -> int:
    count = per_line = 0
    for line in output("sadf", "-d", path, "--", *SADF_ACTIVITIES).splitlines():
        if line.startswith("# "):
            per_line = len(set(line[2:].split(";")) - SADF_KEYS)
        else:
            count += per_line
    return count


def postponed(log: str, by_s: int) -> str:
    def later(time: re.Match[str]) -> str:
        return f"{time[1]} {int(time[2]) + by_s * (1 if time[1] == 'TIMESTAMP' else 1000)}"

    def later_in_boot(line: re.Match[str]) -> str:
        return f"{line[1]} {int(line[2]) + by_s * 10**9} {int(line[3]) + by_s * 10**9}"

    def resealed(record: re.Match[str]) -> str:
        text = re.sub(r"^(TIMESTAMP|PERFQUERY \d+) (\d+)", later, record[1], flags=re.M)
        text = re.sub(r"^(RECORD \d+ \d+) (\d+) (\d+)", later_in_boot, text, flags=re.M)
        return f"{text}{record[2]} {zlib.crc32(text.encode()):08x}"

    return re.sub(r"^(TIMESTAMP .*?\n)(END \d+) \w+", resealed, log, flags=re.M | re.S)


def write_our_log(path: Path, *options: str) -> None:
    """A short real run, many times over with later times: a mere copy would count once."""
    output(BPFSAMPLE, "-i", "10ms", "-n", 300, "-o", path, *options)
    log = path.read_text()
    path.write_text("".join(postponed(log, 60 * copy) for copy in range(RECORDS // 300)))
    rows = output(*report(path, "--format=json", "--scope=sampler", "--metric=cpu_s"))
    if rows.count("\n") != RECORDS:
        raise RuntimeError("the reader left records out")


def our_values(log: Path) -> int:
    return int(output("sh", "-c", '"$@" | wc -l', "sh", *report(log, "--format", "json")))


def measure_speed(part: Part) -> None:
    sar, bare, tables, wide = (part.scratch / name for name in ("sa", "bare", "tables", "wide"))
    write_sadc_file(sar)
    write_our_log(bare, "--no-tables")
    write_our_log(tables)
    wide.write_text(output(GENERATOR, "--cpus", 128, "--records", 2000))
    logs = {"this node": bare, "this node, log with tables": tables, "128 CPUs, synthetic": wide}
    counts = {log: our_values(log) for log in logs.values()} | {sar: sadf_values(sar)}

    def rate(log: Path, command: Command) -> float:
        return counts[log] / seconds(*command) / 1e6

    for ours, flag in ("csv", "-d"), ("json", "-j"):
        commands = {f"{ours}: {name}": (log, report(log, "--format", ours))
                    for name, log in logs.items()}
        commands[f"sadf {flag}"] = sar, ["sadf", flag, sar, "--", *SADF_ACTIVITIES]
        results = part.interleave({name: functools.partial(rate, *arguments)
                                   for name, arguments in commands.items()}, 5)
        medians = [part.figure(name, "M values/s", rates) for name, rates in results.items()]
        part.target(f"{ours} over sadf {flag}, this node", medians[0] / medians[-1], 2,
                    at_least=True)


def measure_size(part: Part) -> None:
    week, fleet = part.scratch / "week", part.scratch / "fleet"
    output(GENERATOR, "--cpus", 128, "--records", WEEK_RECORDS, "-o", week)
    peaks = [peak_mib(part, f"a week of 128 CPUs at 10 s: {options}",
                      report(week, "--format", *options.split()))
             for options in ("text --total", "csv", "json", "influx", "prom")]
    part.target("memory for that week, MiB", max(peaks), 64)
    part.figure("its last minute as csv", "ms", [
        1000 * seconds(*report(week, "--format", "csv", "--from", "-1m")) for _ in range(5)])
    output(GENERATOR, "--cpus", 128, "--records", 30, "--hosts", 1000, "-o", fleet)
    peak_mib(part, "5 minutes of 1,000 such hosts: text",
             ["prlimit", "--nofile=1024", *report(fleet)])


def measure(part: Part) -> None:
    measure_speed(part)
    measure_size(part)
