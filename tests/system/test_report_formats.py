"""The formats of `report`, and its limits."""

import csv
import gzip
import json
import os
import re
import select
import resource
import subprocess
import time
from decimal import Decimal

import pytest

from lab import ROOT
from logs import READER, START_S, closed, generator, header, read, record, rows, synthetic

FIXTURES = ROOT / "tests" / "fixtures"
MEMORY_CAP_BYTES = 64 << 20


def test_rows_of_a_port_reach_back_over_missed_readings(log):
    schemas = "SCHEMA port -\nFIELD xmit_bytes count 0\nSCHEMA disk -\nFIELD reads count 0\n"
    readings = ["1002000000 100", "0 -", "0 -", "3000000000 300/partial"]
    log.write_text(header(schemas=schemas) + "".join(
        record(i + 1, f"PORT p:1 - {reading}\nDISK sda - 1000000000 5\n")
        for i, reading in enumerate(readings)))
    for scope, starts in ("port", [0, 1, 2, 1]), ("disk", [0, 1, 2, 3]):
        assert rows(log).where(scope=scope).column("start") == [
            f"{START_S + start}.000" for start in starts]


def test_version_1_as_the_sampler_first_wrote_it():
    found = rows("--total", FIXTURES / "version-1.log")
    assert set(found.column("host")) == {"node"}
    assert {"counter", "traffic", "netdev", "time", "memory", "sampler"} <= set(
        found.column("scope"))
    written = re.findall(r"^COUNTER SOFT \d+ \d+ (\d+)", (FIXTURES / "version-1.log").read_text(),
                         re.M)
    assert found.value(metric="CPU_CLOCK") == sum(map(int, written)) > 0
    assert found.value(scope="traffic", metric="tx_packets") == 10
    assert found.value(scope="netdev", name="lo", metric="tx_bytes") == 1280


def test_json_has_the_rows_of_csv(log):
    log.write_text(synthetic("--records", 2) + header() + record(1, "COUNTER G 0 1 0 -/reset\n"))
    lines = read("--format", "json", log).stdout.splitlines()
    assert [{key: "" if cell is None else str(cell) for key, cell in row.items()}
            for row in (json.loads(line, parse_float=str) for line in lines)] == rows(log)


DOUBTFUL = (header() + record(1, "COUNTER G 0 1000000000 1 2\nCOUNTER G 1 1000000000 3 4\n"
                                 "MEMORY - - 1000000000 9\n")
            + record(2, "COUNTER G 0 1000000000 10 20\nCOUNTER G 1 1000000000 30/scaled -\n"
                        "MEMORY - - 1000000000 8\n"))


def test_influx(log):
    log.write_text(DOUBTFUL)
    text = read("--format", "influx", "--from", START_S + 1, log).stdout
    lines = text.replace(f" {START_S + 2}000000000\n", "\n").splitlines()
    assert lines[:2] == [
        "bpfsample_counter,host=a,name=G,cpu=0 INSTRUCTIONS=10i,CYCLES=20i,CPI=2,"
        "interval_s=1.000000000",
        "bpfsample_counter,host=a,name=G,cpu=1 INSTRUCTIONS=30i,interval_s=1.000000000"]
    assert ("bpfsample_doubt,host=a,name=G,cpu=1,scope=counter,metric=CYCLES,state=missing "
            "flag=1i") in lines


def series(text):
    return {name: Decimal(value) for name, value in re.findall(r"^(\w.*) (\S+)$", text, re.M)}


def test_prom_sums_counts_and_drops_what_has_no_number_now(log):
    log.write_text(DOUBTFUL)
    found = series(read("--format", "prom", log).stdout)
    events = 'bpfsample_group_events_total{host="a",name="G",cpu="%d",metric="%s"}'
    assert {name: value for name, value in found.items() if "events" in name} == {
        events % (0, "INSTRUCTIONS"): 11, events % (0, "CYCLES"): 22,
        events % (1, "INSTRUCTIONS"): 33}
    assert found['bpfsample_memory_available_bytes{host="a"}'] == 8
    assert found['bpfsample_group_metric_per_cpu{host="a",name="G",cpu="0",metric="CPI"}'] == 2
    assert found['bpfsample_doubt{host="a",name="G",cpu="1",scope="counter",metric="CYCLES",'
                 'state="missing"}'] == 1
    log.write_text(DOUBTFUL + record(3))
    assert "memory" not in read("--format", "prom", log).stdout


def test_names_stay_text(log):
    log.write_text(header('=a,"b\\%0a%1b<%ffé', "SCHEMA job -\nFIELD @x%20y count 0\n")
                   + record(1, "JOB -1+1 - 1000000000 5\n"))
    row, = rows(log)
    assert [row[key] for key in ("host", "name", "metric")] == [
        "'=a,\"b\\??<\ufffdé", "'-1+1", "'@x y"]
    assert json.loads(read("--format", "json", log).stdout)["host"] == '=a,"b\\\n\x1b<\ufffdé'
    assert read("--format", "influx", log).stdout.startswith(
        r"bpfsample_job,host=\=a\,%22b%5c%0a%1b<%ffé,name=-1+1,cpu=all @x\ y=5i,")
    assert ('bpfsample_job_events_total{host="=a,\\"b\\\\\\n%1b<%ffé",name="-1+1",metric="@x y"} 5'
            in read("--format", "prom", log).stdout)
    assert b"\x1b" not in read(log, text=False).stdout


def jobs_named(*names):
    return header(schemas="SCHEMA job -\nFIELD n count 0\n") + record(
        1, "".join(f"JOB {name} - 1000000000 5\n" for name in names))


@pytest.mark.parametrize("form", ["influx", "prom"])
def test_different_names_never_make_one_series(log, form):
    names = ["m%fcller", "m%f6ller", "a%01", "a%02", "a?", "a%2501", "a\\", 'a"']
    log.write_text(jobs_named(*names))
    lines = re.findall(r"^bpfsample_job.*", read("--format", form, log).stdout, re.M)
    assert len(set(lines)) == len(names)


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(log, separator):
    log.write_text(jobs_named("a;=1+1;", 'a;"=1+1', "a;%20@x", "＝1+1"))
    lines = read("--format", "csv", log).stdout.splitlines()
    cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert len(lines) == 5
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=@＝"))]


def test_influx_gives_each_field_a_key_of_its_own(log):
    log.write_text(header(schemas="SCHEMA counter G\nFIELD x count 0 A -\n"
                          "FIELD interval_s count 0\nFIELD host count 0\nMETRIC A/2 x\n")
                   + record(1, "COUNTER G - 1000000000 1 2 3\n"))
    assert read("--format", "influx", log).stdout.split()[1] == (
        "x=1i,interval_s_=2i,host_=3i,interval_s=1.000000000")


def test_influx_keeps_a_brief_last_record_from_replacing_the_one_before(log):
    end = START_S + 1
    log.write_text(header() + record(1) + closed(
        f"TIMESTAMP {end}\nPERFQUERY 0 {end}000\nPERFQUERY 0 {end}000\nRECORD 400000 0\n"
        "COUNTER G 0 400000 1 2\n", "END 2"))
    assert re.findall(r"cpu=0 .* (\d+)", read("--format", "influx", log).stdout) == [
        f"{end}000000000", f"{end}000400000"]


def test_influx_warns_of_lines_with_no_time():
    likwid = FIXTURES / "likwid.txt"
    assert "has no times" in read("--format", "influx", likwid).stderr
    assert not read("--format", "influx", "--total", likwid).stderr


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_a_replaced_file_keeps_its_mode(log, tmp_path, mode):
    log.write_text(DOUBTFUL)
    (tmp_path / "out").touch()
    (tmp_path / "out").chmod(mode)
    read("--format", "prom", "-o", tmp_path / "out", log, umask=0o027)
    assert (tmp_path / "out").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("form", ["text", "json", "influx"])
def test_an_empty_report_replaces_an_earlier_one(log, tmp_path, form):
    log.write_text(DOUBTFUL)
    for selection in [], ["--host", "b"]:
        read("--format", form, *selection, "-o", tmp_path / "out", log)
        assert bool((tmp_path / "out").read_text()) == (not selection)


@pytest.mark.parametrize("name", ["likwid.txt", "perf-stat.csv", "snapshot.txt"])
def test_the_output_never_replaces_another_tools_file(log, tmp_path, name):
    log.write_text(DOUBTFUL)
    (tmp_path / name).write_bytes((FIXTURES / name).read_bytes())
    assert "would be lost" in read("-o", tmp_path / name, log, status=1).stderr
    assert (tmp_path / name).read_bytes() == (FIXTURES / name).read_bytes()


@pytest.mark.parametrize("disks, megabytes", [
    ("sda sdb md0 dm-0 loop0 zram0", 2), ("nvme0c0n1 nvme0n1 nvme1n1", 2), ("dm-0", 1)])
def test_a_disk_that_lies_on_others_is_not_counted_again(log, disks, megabytes):
    log.write_text(header(schemas="SCHEMA disk -\nFIELD read_bytes count 0\n") + record(
        1, "".join(f"DISK {name} - 1000000000 1000000\n" for name in disks.split())))
    assert re.search(rf"Disk read \[MB/s\] +\| +{megabytes}.000 \|", read(log).stdout)


def test_a_page_gives_its_room_to_the_selected_hosts(tmp_path):
    synthetic("--hosts", 100, "--records", 1, "-o", tmp_path)
    (tmp_path / "long.log").write_text(header() + "".join(record(i + 1) for i in range(1000)))
    assert '"node":{"stride":0,' in read("--format", "html", "--name", "G", tmp_path).stdout


def test_text_for_one_host_ends_with_a_summary(log):
    log.write_text(header() + record(1) + record(2, "COUNTER G 0 1000000000 300 150\n"))
    for options, table_count in ([], 2), (["--total"], 1):
        text = read(*options, log).stdout
        assert text.count("Group 1: G") == table_count
        assert re.search(r"CPI +\| +0.875 \| +0.500 \| 2023-11-14T22:13:21Z \| +2.000 ", text)


def test_text_for_many_hosts_names_the_slow_one(tmp_path):
    synthetic("--hosts", 5, "--slow-host", 4, "--records", 20, "-o", tmp_path)
    text = read(tmp_path).stdout
    deviations = dict(re.findall(r"^\| (node\d+) \| +200.0 \| [\d.]+ +([-+]\d+)%", text, re.M))
    assert [host for host, percent in deviations.items() if abs(int(percent)) > 3] == ["node0004"]
    assert len(deviations) == 5 and "Group 1" not in text
    assert re.search(r"Worst core: +node0004 core 3,", text)
    assert re.search(r"Worst interval: node0004 from 2023-11-14T22:15:00Z", text)


def test_text_names_nothing_that_all_hosts_share():
    text = "".join(header(host) + "".join(record(
        i + 1, f"COUNTER G 0 1000000000 100 {900 if i == 3 else 100}\n"
        "COUNTER G 1 1000000000 10 500\n") for i in range(8)) for host in "abc")
    assert read("-", "--total", input=text).stdout.endswith(
        "\nNo host, core or interval stands out.\n")


def test_a_slow_core_is_found_beside_one_that_is_slower_on_all_hosts():
    text = "".join(header(host) + record(1, f"COUNTER G 0 1000000000 100 {cycles}\n"
                                         "COUNTER G 1 1000000000 100 9000\n")
                   for host, cycles in [("a", 100), ("b", 300), ("c", 100)])
    assert "Worst core:     b core 0, CPI 3.000 against a median of 1.000 for that core" in read(
        "-", "--total", input=text).stdout


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


@pytest.mark.parametrize("make, message", [
    (lambda: b"x" * (80 << 20), "longer than 4 MiB"),
    (lambda: gzip.compress(b"\n" * (8 << 20)) * 1000, "times its size"),
    (lambda: record(2).encode()[:60] + (b"x" * 999 + b"\n") * 80000, "longer than 16 MiB"),
    (lambda: record(2, "COUNTER a - 1 1 1\nCOUNTER b - 1 1 1\n" * 300000).encode(), "limit"),
], ids=["long line", "gzip bomb", "endless record", "too many names"])
def test_absurd_input_is_refused_under_a_memory_cap(log, make, message):
    start = (header(schemas="SCHEMA counter -\nFIELD a count 0\n") + record(1)).encode()
    rest = make()
    log.write_bytes((gzip.compress(start) if rest[0] == 0x1f else start) + rest)
    done = read("--format", "csv", log, status=1, preexec_fn=cap_memory)
    assert message in done.stderr and ",a,100,ok" in done.stdout


@pytest.mark.parametrize("options", ["text", "text --total", "csv", "json", "influx", "prom"])
def test_memory_does_not_grow_with_the_log(options):
    def peak_kib(records):
        with subprocess.Popen([generator(), "--records", str(records)],
                              stdout=subprocess.PIPE) as source:
            reader = subprocess.Popen([READER, "report", "--format", *options.split(), "-"],
                                      stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            reader.stdin.writelines(source.stdout)
            reader.stdin.flush()
            with open(f"/proc/{reader.pid}/status") as status:
                peak = int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])
            reader.communicate()
        assert reader.returncode == 0
        return peak

    assert peak_kib(20000) < peak_kib(1000) + 1024


def test_long_work_shows_progress_on_a_terminal():
    screen, terminal = os.openpty()
    with subprocess.Popen([READER, "report", "--total", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=terminal, text=True) as process:
        os.close(terminal)
        process.stdin.write(synthetic("--records", 300))
        time.sleep(1.1)
        process.communicate(synthetic("--records", 300, "--start", START_S + 3000))
    # A terminal hands its bytes on in pieces, some after the writer has gone.
    shown = b""
    while not shown.endswith(b"\r\x1b[K") and select.select([screen], [], [], 5)[0]:
        shown += os.read(screen, 4096)
    assert re.fullmatch(rb"(\x1b\[Kbpfsample: read \d+ MB\r)+\x1b\[K", shown)
    os.close(screen)


def test_a_disk_that_came_and_went_adds_its_bytes_and_not_its_rate(log):
    def disk(name, megabytes):
        return f"DISK {name} - 1000000000 {megabytes * 10**6}\n"

    log.write_text(header(schemas="SCHEMA disk -\nFIELD read_bytes count 0\n")
                   + record(1, disk("sda", 1) + disk("sdb", 500))
                   + "".join(record(number, disk("sda", 1)) for number in range(2, 11)))
    assert re.search(r"Disk read \[MB/s\] +\| +51.00 \|", read("--total", log).stdout)
