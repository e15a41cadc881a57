"""The rows that `report` makes of our own logs, whole and damaged."""

import collections
import gzip
from decimal import Decimal

import pytest

from lab import Rows
from logs import SCHEMAS, START_S, header, netdev, read, record, rows, stat, synthetic


def cells(found):
    return [row["value"] or row["state"] for row in found]


def seconds_read(text):
    found = Rows.parse(text).where(metric="CPI", cpu="")
    return [int(float(end)) - START_S for end in found.column("end")]


def packed(*parts):
    return b"".join(gzip.compress(part.encode(), mtime=0) for part in parts)


def test_rows_of_cpus_and_of_the_node(log):
    log.write_text(header() + record(1, "COUNTER G 0 1000000000 100 200\n"
                                        "COUNTER G 1 1000000000 300/scaled 200\n"
                                        "COUNTER G 2 1000000000 0 -/elsewhere\n"
                                        "MEMORY - - 1000000000 -\n"))
    start = f"{START_S}.000,{START_S + 1}.000,a,"
    assert read("--format", "csv", log).stdout.replace(start, "").splitlines() == [
        "start,end,host,scope,name,cpu,metric,value,state",
        "counter,G,0,INSTRUCTIONS,100,ok",
        "counter,G,0,CYCLES,200,ok",
        "counter,G,0,CPI,2,ok",
        "counter,G,1,INSTRUCTIONS,300,scaled",
        "counter,G,1,CYCLES,200,ok",
        "counter,G,1,CPI,0.66666666666666663,scaled",
        "counter,G,2,INSTRUCTIONS,0,ok",
        "counter,G,,INSTRUCTIONS,400,scaled",
        "counter,G,,CYCLES,400,ok",
        "counter,G,,CPI,1,scaled",
        "memory,,,available_bytes,,missing",
        "figure,,,Available [GiB],,missing"]


def test_intervals_sum_to_the_total_exactly(log):
    log.write_text(synthetic("--records", 50, "--gap-at", 20, "--tables"))
    sums = collections.defaultdict(Decimal)
    for row in rows(log):
        sums[row["scope"], row["cpu"], row["metric"]] += Decimal(row["value"])
    counts = [row for row in rows("--total", log)
              if row["scope"] not in ("counter", "memory", "figure")
              or row["metric"].isupper() and "_" in row["metric"]]
    assert {row["scope"] for row in counts} == {"counter", "traffic", "netdev", "port", "time",
                                                "sampler"}
    for row in counts:
        assert Decimal(row["value"]) == sums[row["scope"], row["cpu"], row["metric"]]
    assert sums["traffic", "", "tx_bytes"] == sums["netdev", "", "tx_bytes"] > 0
    assert {metric for scope, _, metric in sums if scope == "traffic"} == {
        "rx_bytes", "rx_packets", "tx_bytes", "tx_packets"}


def test_interfaces_count_from_the_reading_before(log):
    log.write_text(header(opening=netdev("ib0", 100))
                   + record(1, proc=netdev("ib0", 150))
                   + record(2, proc=netdev("ib0", 20))
                   + record(3, "NEWLINK ib0\n", proc=netdev("ib0", 500))
                   + record(4, proc=netdev("ib0", 507))
                   + record(6, proc=netdev("ib0", 600))
                   + record(7)
                   + record(8, proc=netdev("ib0", 700))
                   + record(9, proc=netdev("ib0", 701)))
    assert cells(rows(log).where(metric="rx_bytes")) == [
        "50", "reset", "reset", "7", "missing", "missing", "missing", "1"]
    assert rows("--total", log).value(metric="rx_bytes", state="partial") == 58


def test_cpu_times_hold_their_highest_and_miss_absent_cpus(log):
    log.write_text(header(opening=stat(0, 0, iowait=50) + stat(1, 0))
                   + record(1, proc=stat(0, 10, iowait=47) + stat(1, 20))
                   + record(2, proc=stat(0, 20, iowait=55))
                   + record(3, proc=stat(0, 30, iowait=55) + stat(1, 30))
                   + record(4, proc=stat(0, 40, iowait=56) + stat(1, 35)))
    found = rows(log)
    assert cells(found.where(metric="iowait_s", cpu=0)) == ["0.00", "0.05", "0.00", "0.01"]
    assert cells(found.where(metric="user_s", cpu=1)) == ["0.20", "missing", "missing", "0.05"]
    assert found.where(metric="user_s", cpu="").column("state") == [
        "ok", "partial", "partial", "ok"]


WHOLE = header() + record(1) + record(2)
LATER = header() + record(1, start=START_S + 10)


@pytest.mark.parametrize("data", [
    WHOLE + LATER,
    "\ufeff" + (WHOLE + LATER).replace("\n", "\r\n"),
    (WHOLE + LATER).replace("\n", "  \n"),
    (WHOLE + LATER).rstrip(),
    WHOLE + LATER + record(2)[:-5],
    WHOLE + LATER + record(2)[:40],
    header() + "TIMESTAMP 5\nEND\n" + record(1) + "no newline" + record(2) + "50%" + LATER,
    header(schemas=SCHEMAS + "NEWS 1\n") + record(1) + record(2)
    + header() + record(1, "NEWS x\nCOUNTER G 0 1000000000 1 2 more\n", start=START_S + 10),
    packed(WHOLE, LATER),
    packed(WHOLE, LATER) + packed(record(2))[:30],
], ids=["runs", "crlf", "trailing blanks", "no last newline", "unfinished end", "unfinished",
        "command output", "additions", "gzip", "unfinished gzip"])
def test_ordinary_logs_are_read_in_silence(log, data):
    log.write_bytes(data if isinstance(data, bytes) else data.encode())
    done = read("--format", "csv", log)
    assert (seconds_read(done.stdout), done.stderr) == ([1, 2, 11], "")


@pytest.mark.parametrize("damaged", [
    record(3).replace(" 200", " 201"),
    record(3)[:50],
    record(3)[:25],
    record(3)[:70] + "\0" * 5000,
    record(3, "COUNTER G 99999999 1 1 1\n"),
    record(3, proc=stat(99999999, 1)),
    record(3, "COUNTER G 0 1 1\n"),
], ids=["crc", "torn", "torn early", "zeros", "absurd cpu", "absurd cpu in stat",
        "too few values"])
def test_a_damaged_record_is_named_and_the_rest_read(log, damaged):
    log.write_text(WHOLE + damaged + LATER)
    done = read("--format", "csv", log, status=1)
    assert seconds_read(done.stdout) == [1, 2, 11]
    line = WHOLE.count("\n") + 1
    assert done.stderr.startswith(f"bpfsample: {log}:{line}: skipped a damaged record")
    assert done.stderr.count("\n") == 1


def test_a_gzip_member_torn_anywhere_costs_only_its_record(log):
    torn = packed(record(3))
    for length in range(1, len(torn) - 12, 3):
        log.write_bytes(packed(header(), record(1), record(2)) + torn[:length] + packed(LATER))
        done = read("--format", "csv", log, status=1)
        assert seconds_read(done.stdout) == [1, 2, 11], length
        assert f"{log}:" in done.stderr


def test_records_are_not_read_by_another_runs_header(log):
    log.write_text(WHOLE + header("b").replace("HOST", "HAST") + record(1, start=START_S + 5)
                   + LATER)
    assert seconds_read(read("--format", "csv", log, status=1).stdout) == [1, 2, 11]


def test_a_newer_version_is_refused_by_name(log):
    log.write_text(header(version=2) + record(1))
    done = read(log, status=1)
    assert "format version 2" in done.stderr and not done.stdout


def test_output_never_replaces_an_input(log, tmp_path):
    log.write_text(WHOLE)
    (tmp_path / "link").symlink_to(log)
    assert "is a log" in read("-o", tmp_path / "link", log, status=1).stderr
    (tmp_path / "other.log").write_text(LATER)
    assert "is a log" in read("-o", log, tmp_path / "other.log", status=1).stderr
    read("-o", tmp_path / "out.csv", tmp_path / "absent", status=1)
    assert not (tmp_path / "out.csv").exists()
    assert log.read_text() == WHOLE
    read("--format", "csv", "-o", tmp_path / "out.csv", log)
    assert seconds_read((tmp_path / "out.csv").read_text()) == [1, 2]


def test_text_makes_the_tables_again(log):
    log.write_text(synthetic("--records", 3))
    text = read(log).stdout
    with_tables = synthetic("--records", 3, "--tables")
    tables = [part[part.index("-" * 80):] for part in with_tables.split("END ")[:-1]]
    assert len(tables) == 3 and all(table in text for table in tables)
