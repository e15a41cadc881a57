"""Which files and records `report` reads: folders, times, filters, labels and --follow."""

import contextlib
import gzip
import re
import resource
import subprocess
import time

import pytest

from lab import Rows, run, wait_until
from logs import (READER, SCHEMAS, START_S, closed, header, netdev, read, record, rows, synthetic,
                  write)


def ends(found):
    return [int(float(end)) - START_S for end in found.where(metric="CPI", cpu="").column("end")]


def test_folders_are_read_once_each_in_the_order_of_time(tmp_path):
    write(tmp_path / "run.log", header() + record(3))
    write(tmp_path / "old" / "run.log.1", header() + record(2))
    write(tmp_path / "old" / "run.log.2.gz", header() + record(1))
    write(tmp_path / "notes.txt", "nothing to read\n")
    (tmp_path / "again").symlink_to("old")
    (tmp_path / "old" / "loop").symlink_to("..")
    done = read("--format", "csv", tmp_path, tmp_path / "run.log")
    assert ends(Rows.parse(done.stdout)) == [1, 2, 3]
    assert done.stderr.count("\n") == 1 and "notes.txt" in done.stderr
    assert "no known kind" in read(tmp_path / "notes.txt", status=1).stderr
    assert "is a log" in read("-o", tmp_path / "run.log", tmp_path, status=1).stderr
    assert "is an input" in run("sh", "-c", '"$0" report . >>run.log', READER, cwd=tmp_path,
                                status=1).stderr


@pytest.mark.parametrize("options", [[], ["--total"], ["--group-by", "host"]])
def test_a_report_saved_among_the_logs_is_not_counted_and_can_be_replaced(tmp_path, options):
    synthetic("-o", tmp_path)
    alone = rows(tmp_path)
    for _ in range(2):
        read(*options, "-o", tmp_path / "report.txt", tmp_path)
    assert rows(tmp_path) == alone


def test_standard_input():
    text = header() + record(1) + record(2)
    assert ends(rows("-", input=text)) == [1, 2]
    done = read("--format", "csv", "-", input=gzip.compress(text.encode()), text=False)
    assert ends(Rows.parse(done.stdout.decode())) == [1, 2]
    assert "pipe" in read("--from", "-1h", "-", input=text, status=1).stderr


def test_a_copy_beside_a_log_counts_once(tmp_path):
    write(tmp_path / "copy.gz", header() + record(1) + record(2))
    write(tmp_path / "run.log", header() + record(1) + record(2) + record(3))
    assert rows("--total", tmp_path).value(metric="INSTRUCTIONS", cpu="") == 300
    assert read(tmp_path).stderr.count("left out") == 1


def test_each_group_may_have_the_same_time(tmp_path):
    for path in "N:1/run.log", "N:2/run.log", "N:2/copy.gz":
        write(tmp_path / path, header() + record(1) + record(2))
    assert rows("--group-by", "N", tmp_path).where(metric="INSTRUCTIONS").numbers() == [200, 200]


def test_a_second_sampler_counts_only_where_the_first_did_not(tmp_path):
    service = header(schemas="INTERVAL_NS 1000000000\n" + SCHEMAS)
    write(tmp_path / "1.log", service + record(1) + record(2))
    write(tmp_path / "2.log", service + record(3) + record(4))
    write(tmp_path / "own.log", header() + "".join(
        record(number, "COUNTER G 0 1000000000 7 7\n", start=START_S + number)
        for number in range(1, 5)))
    assert rows(tmp_path).where(metric="INSTRUCTIONS", cpu="").numbers() == [100] * 4 + [7]


def test_times_that_repeat_in_one_run_or_another_boot_are_kept(tmp_path):
    write(tmp_path / "1.log", header() + record(1) + record(2))
    write(tmp_path / "2.log", header() + record(3) + record(4, start=START_S))
    write(tmp_path / "3.log", header(schemas="BOOT_ID b\n" + SCHEMAS)
          + record(1, start=START_S + 2))
    assert rows("--total", tmp_path).value(metric="INSTRUCTIONS", cpu="") == 500


@pytest.mark.parametrize("options, expected", [
    (["--from", START_S + 2, "--to", f"{START_S + 4}.001"], [3, 4]),
    (["--from", "2023-11-14T22:13:23Z"], [4, 5]),
    (["--to", "2023-11-14t23:13:22.2+01:00"], [1, 2]),
    (["--from", "2023-11-14 17:13:24"], [5]),
    (["--from", "-3s", "--to", "-1"], [3, 4]),
    (["--from", "2024-01-01"], []),
])
def test_times(log, options, expected):
    log.write_text(header() + "".join(record(number) for number in range(1, 6)))
    assert ends(rows(*options, log, env={"TZ": "EST5"})) == expected


@pytest.mark.parametrize("text", ["yesterday", "20231114", "2023-02-30", "01/02/2024", "2h"])
def test_what_is_no_time_is_refused(log, text):
    assert "is not a time" in read("--from", text, log, status=2).stderr


def stepped_back(text, seconds):
    """The log with its wall clock set back from the middle on."""
    def change(match):
        body = match[1]
        if int(match[2]) > 150:
            body = re.sub(r"(PERFQUERY \d+) (\d+)",
                          lambda line: f"{line[1]} {int(line[2]) - 1000 * seconds}", body)
        return closed(body, f"END {match[2]}")
    return re.sub(r"^(TIMESTAMP .*?)^END (\d+) \w+\n", change, text, flags=re.M | re.S)


@pytest.mark.parametrize("make", [
    lambda: synthetic("--records", 300, "--gap-at", 100),
    lambda: synthetic("--records", 300, "--hosts", 3),
    lambda: synthetic("--records", 300).replace("\n", "\r\n"),
    lambda: synthetic("--records", 300).replace("\nTIMESTAMP", "\nthe job's outputTIMESTAMP", 9),
    lambda: stepped_back(synthetic("--records", 300), 1000),
], ids=["two runs", "hosts joined", "crlf", "command output", "clock stepped back"])
def test_seeking_gives_what_scanning_gives(log, make):
    log.write_bytes(make().encode())
    for first, last in (0, 25), (990, 1400), (1210, 1220), (1900, 4000):
        options = "--format", "csv", "--from", START_S + first, "--to", START_S + last
        assert read(*options, log).stdout == read(*options, "-", input=log.read_text()).stdout


def test_seeking_reads_little_and_still_names_the_right_line(log):
    text = synthetic("--records", 10000)
    start = text.index(f"TIMESTAMP {START_S + 99980}")
    log.write_text(text[:start] + text[start:].replace("RECORD", "RECORT", 1))
    done = read("--format", "csv", "--from", "-1m", log, status=1)
    assert f"{log}:{text.count(chr(10), 0, start) + 1}: skipped" in done.stderr
    # A shell's counts take in those of the children that it has waited for.
    done = run("sh", "-c", '"$@" >/dev/null; cat /proc/$$/io', "sh", READER, "report",
               "--from", START_S + 50000, "--to", START_S + 50100, log)
    assert int(re.search(r"rchar: (\d+)", done.stdout)[1]) < len(text) / 4


def test_only_the_needed_files_of_a_run_are_unpacked(tmp_path):
    start = header(schemas="INTERVAL_NS 1000000000\n" + SCHEMAS)
    write(tmp_path / "1.gz", start + record(1) + record(2).replace(" 200", " 999") + record(3))
    write(tmp_path / "2.gz", start + record(4) + record(5))
    write(tmp_path / "3.gz", start + record(6))
    assert ends(rows("--from", "-2s", tmp_path)) == [5, 6]
    assert ends(rows("--from", "-4s", "--to", "-2s", tmp_path, status=1)) == [3, 4]


def test_filters(log):
    log.write_text(synthetic("--hosts", 3, "--records", 1))

    def kinds(key, *options):
        return set(rows(*options, log).column(key))

    assert kinds("host", "--host", "node*[13]") == {"node0001", "node0003"}
    assert kinds("scope", "--scope", "PORT,memory", "--scope", "time") == {"port", "memory", "time"}
    assert kinds("scope", "--name", "ib0") == {"traffic", "netdev"}
    assert kinds("metric", "--metric", "Clock [MHz],cpi") == {"Clock [MHz]", "CPI"}
    assert rows("--node-only", log) == rows(log).where(cpu="")
    for option in "--host", "--scope", "--name", "--metric", "--job", "--from":
        assert f"nothing matches {option}" in read(option, 2 * START_S, log).stderr


def test_a_job_selects_its_records(log):
    log.write_text(header(schemas="SCHEMA job -\nFIELD cpu_s count 0\n")
                   + record(1, "JOB 7 - 1 1\n") + record(2, "JOB 7 - 1 2\nJOB 8 - 1 4\n"))
    found = rows("--job", 8, log)
    assert (found.column("name"), found.numbers()) == (["8"], [4])


def test_a_campaign_is_summed_by_the_labels_in_its_paths(tmp_path):
    for number, (path, host, instructions) in enumerate([
            ("NN:2-API:MPI-IO-PPN:1/a.log", "a", 100), ("NN:2-API:MPI-IO-PPN:1/b.log", "b", 100),
            ("NN:2-API:MPI-IO-PPN:8/a.log", "a", 600), ("NN:16#API:POSIX.log.gz", "a", 50)]):
        write(tmp_path / path, header(host) + record(
            1, f"COUNTER G 0 1000000000 {instructions} 200\nMEMORY - - 1 7\n",
            start=START_S + max(number, 1)))
    found = rows("--group-by", "nn,API", tmp_path)
    assert found.where(metric="CPI").column("host") == ["NN:2-API:MPI-IO", "NN:16-API:POSIX"]
    assert found.where(metric="CPI").numbers() == [600 / 800, 4]
    assert found.where(metric="available_bytes").numbers() == [7, 7]
    assert found.where(metric="INSTRUCTIONS").numbers() == [(100 + 100 + 600) / 2, 50]
    assert rows("--group-by", "PPN", tmp_path).value(host="PPN:1", metric="available_bytes") == 14
    assert rows("--total", "--label", "PPN=8", tmp_path).value(metric="INSTRUCTIONS") == 600
    assert "2 groups" in read("--group-by", "NN", tmp_path).stdout
    assert "NN, API, PPN" in read("--group-by", "NODES", tmp_path, status=1).stderr


@pytest.mark.parametrize("later_host, options", [("a", ["--total"]), ("b", ["--group-by", "N"])])
@pytest.mark.parametrize("schemas, own, states", [
    (SCHEMAS, "COUNTER G 0 1 2 2\n", ["ok"]),
    (SCHEMAS.replace("counter G", "counter H"), "COUNTER H 0 1 1 1\n", ["partial"]),
    (SCHEMAS.replace("CYCLES", "STALLS"), "COUNTER G 0 1 1 1\n", ["partial"]),
    ("MODE user\n" + SCHEMAS, "COUNTER G 0 1 1 1\n", ["partial"]),
], ids=["alike", "other group", "other events", "other mode"])
def test_a_sum_over_unlike_runs_is_partial(tmp_path, later_host, options, schemas, own, states):
    write(tmp_path / "N:1" / "1.log", header() + record(1))
    write(tmp_path / "N:1" / "2.log", header(later_host, schemas) + record(2, own))
    assert rows(*options, tmp_path).where(scope="counter").states() == states
    overall_cpi = re.search(r"Summary.*?CPI +\| +(\S+)", read(*options, tmp_path).stdout, re.S)[1]
    assert overall_cpi.endswith("*") == (states == ["partial"])


def test_each_row_of_a_thing_whose_fields_changed_is_partial(log):
    disk = "SCHEMA disk -\nFIELD reads count 0\n"
    log.write_text(header(schemas=disk + "FIELD trims count 0\n")
                   + record(1, "DISK sda - 1 5 1\n")
                   + header(schemas=disk + "FIELD flushes count 0\n")
                   + record(2, "DISK sda - 1 6 7\n"))
    found = rows("--total", log).where(metric="reads")
    assert (found.numbers(), found.states()) == ([5, 6], ["partial"])


@contextlib.contextmanager
def following(*arguments, **options):
    process = subprocess.Popen([READER, "report", "--follow", *map(str, arguments)],
                               stderr=subprocess.PIPE, text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        errors = process.communicate(timeout=20)[1]
    assert process.returncode == 0, errors


def append(path, text, packed=False):
    with path.open("ab") as file:
        file.write(gzip.compress(text.encode()) if packed else text.encode())


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("named", ["run.log", "."])
def test_follow_loses_and_repeats_nothing_across_rotation(tmp_path, named, packed):
    log, out = tmp_path / "logs" / "run.log", tmp_path / "out.csv"
    log.parent.mkdir()

    def add(path, number, opens=False):
        append(path, (header(opening=netdev("ib0", number - 1)) if opens else "")
               + record(number, proc=netdev("ib0", number)), packed)

    def wait_for(count):
        wait_until(lambda: out.exists() and len(ends(Rows.parse(out.read_text()))) >= count)

    add(log, 1, opens=True)
    with following("--format", "csv", "-o", out, log.parent / named):
        wait_for(1)
        moved = log.rename(log.with_suffix(".1"))
        add(moved, 2)
        add(log, 3, opens=True)
        wait_for(3)
        log.write_bytes(b"")
        add(log, 4, opens=True)
        add(log, 5)
        wait_for(5)
        (tmp_path / "copy").write_bytes(log.read_bytes())
        add(tmp_path / "copy", 6)
        (tmp_path / "copy").rename(log)
        wait_for(6)
    found = Rows.parse(out.read_text())
    assert ends(found) == [1, 2, 3, 4, 5, 6]
    assert found.where(metric="rx_bytes").numbers() == [1] * 6


def test_follow_waits_for_the_rest_of_a_record(log, tmp_path):
    out = tmp_path / "out.prom"
    log.write_text(header() + record(1) + record(2)[:-3])
    with following("--format", "prom", "-o", out, log):
        wait_until(out.exists)
        with out.open() as first_version:
            append(log, record(2)[-3:])
            wait_until(lambda: 'metric="CYCLES"} 400' in out.read_text())
            assert 'metric="CYCLES"} 200' in first_version.read()
    assert sorted(tmp_path.iterdir()) == [out, log]


def test_prom_drops_the_values_of_a_host_that_has_fallen_silent(log, tmp_path):
    out = tmp_path / "out.prom"
    log.write_text(header(schemas="INTERVAL_NS 500000000\n" + SCHEMAS) + record(1))
    with following("--format", "prom", "-o", out, log):
        wait_until(lambda: out.exists() and "CPI" not in out.read_text())
        assert f'timestamp_seconds{{host="a"}} {START_S + 1}' in out.read_text()
        append(log, record(2, start=int(time.time())))
        wait_until(lambda: 'metric="CYCLES"} 400' in out.read_text())


def test_a_live_pipe_is_passed_on_at_once():
    with subprocess.Popen([READER, "report", "--format", "csv", "-"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(header() + record(1))
        process.stdin.flush()
        assert process.stdout.readline().startswith("start,")
        assert "INSTRUCTIONS" in process.stdout.readline()


def test_more_hosts_than_descriptors(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    logs, out = tmp_path / "logs", tmp_path / "out.prom"
    synthetic("--hosts", 1000, "--records", 2, "--cpus", 1, "-o", logs)
    assert "1000 hosts" in read(logs, preexec_fn=limit).stdout
    with following("--format", "prom", "--scope", "memory", "-o", out, logs, preexec_fn=limit):
        wait_until(out.exists)
        append(logs / "node1000.log", record(3, "MEMORY - - 1 5 6\n", start=START_S + 20))
        wait_until(lambda: 'total_bytes{host="node1000"} 5\n' in out.read_text())
        assert out.read_text().count("total_bytes{") == 1000
