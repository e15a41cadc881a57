"""The files of sar and collectl, small ones of our own making."""

import bz2
import json
import lzma
import os
import re
import shutil

import pytest

from lab import ROOT, Rows, bpfsample
from logs import START_S, header, read, record, rows

FORMS = ["sar.txt", "sadf.csv", "sadf.txt", "sadf-h.csv", "sadf.json", "collectl.txt"]
IN_UTC = {**os.environ, "TZ": "UTC"}
TOTALS = {"user_s": 15, "system_s": 5, "idle_s": 20, "free_bytes": 3000 * 1024,
          "read_bytes": 309760, "write_bytes": 15360, "rx_packets": 3001, "tx_bytes": 7680,
          "CPU busy [%]": 50}


def fixture(name):
    return (ROOT / "tests" / "fixtures" / name).read_text()


def reading(text, *options, zone="UTC", status=0):
    done = read("--format=csv", *options, "-", input=text, env={**os.environ, "TZ": zone},
                status=status)
    return Rows.parse(done.stdout), done.stderr


def periods(found):
    return sorted({(float(row["start"]) - START_S, float(row["end"]) - START_S) for row in found})


def check_whole(text):
    found = reading(text, "--total", "--node-only")[0]
    assert {name: float(found.where(metric=name)[0]["value"]) for name in TOTALS} == TOTALS
    assert set(found.column("host")) == {"a"} and found.states() == ["ok"]
    assert periods(reading(text)[0]) == [(0, 10), (10, 20)]


@pytest.mark.parametrize("name", FORMS)
def test_as_written_saved_or_pasted(name):
    text = fixture(name)
    for variant in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), "\ufeff" + text,
                    "Run 7\n\n$ cat file\n" + text, text.replace("\n", "\n\n"), text.rstrip(),
                    re.sub("[ \t]+", " ", text), re.sub("(?m)^", "    ", text)):
        check_whole(variant)


def with_commas(text):
    return re.sub(r"(\d)\.(\d\d)\b", r"\1,\2", text)


def test_locales_of_sar():
    text = fixture("sar.txt")
    check_whole(re.sub(r"22:(\S+)", r"10:\1 PM", text).replace("/23", "/2023"))
    check_whole(with_commas(text).replace("11/14/23", "14.11.2023")
                .replace("Average:", "Durchschn.:"))
    check_whole(re.sub(r"22:(..):(..)", r"22時\1分\2秒", text).replace("11/14/23", "2023年11月14日"))
    check_whole(re.sub(r"(\d+\.\d\d)\b", "\x1b[34;1m\\1\x1b[0m", text))
    check_whole(with_commas(fixture("sadf.csv")))


def test_a_date_that_may_be_either_way():
    text = fixture("sar.txt").replace("11/14/23", "11/12/23")
    found, said = reading(text)
    assert periods(found)[0][0] == -2 * 86400 and "month first, as 2023-11-12" in said
    found, said = reading(with_commas(text))
    assert periods(found)[0][0] == 27 * 86400 and "month first" not in said


def test_other_separators_and_layouts():
    check_whole(fixture("sadf.csv").replace(";", ","))
    check_whole(re.sub(r"[^;\n]+", r'"\g<0>"', fixture("sadf.csv")).replace(";", "\t"))
    check_whole(re.sub(r"(?m)^(#Date|2023).*", lambda line: line[0].replace(" ", ","),
                       fixture("collectl.txt")))
    for options in {"separators": (",", ":")}, {"indent": 1, "sort_keys": True}:
        check_whole(json.dumps(json.loads(fixture("sadf.json")), **options))


def sar(date, *times, heading="IFACE rxpck/s", row="ib0 1.00"):
    return (f"Linux 6.1 (a) {date} _x86_64_ (2 CPU)\n{times[0]} {heading}\n"
            + "".join(f"{time} {row}\n" for time in times[1:]))


def test_midnight_restarts_and_the_hour_that_autumn_repeats():
    text = sar("2023-11-14", "23:40:00", "23:50:00", "00:00:00")
    found = reading(text + "00:05:00 LINUX RESTART (2 CPU)\n00:10:00 IFACE rxpck/s\n"
                    "00:20:00 ib0 1.00\n", "--scope=netdev")[0]
    assert periods(found) == [(5200, 5800), (5800, 6400), (7000, 7600)]
    text = sar("2023-10-29", "01:50:00", "02:20:00", "02:50:00", "02:20:00", "02:50:00", "03:20:00")
    found = reading(text, "--scope=netdev", zone="CET-1CEST,M3.5.0,M10.5.0/3")[0]
    assert found.numbers() == [1800] * 5


def test_lines_without_a_banner_have_lengths_but_no_times():
    found = reading(fixture("sar.txt").split("\n", 1)[1], "--total")[0]
    assert set(found.column("start")) == {""}
    assert found.value(name="(mean)", metric="user_s") == 7.5


def test_guests_units_and_impossible_shares():
    times = "2023-11-14", "22:13:20", "22:13:30"
    found = reading(sar(*times, heading="CPU %usr %guest %idle", row="0 10.0 20.0 655.3"))[0]
    assert found.value(cpu="0", metric="user_s") == 3
    assert found.where(metric="idle_s").states() == ["missing"]
    found = reading(sar(*times, heading="rxkB/s IFACE", row="1.5M ib0"))[0]
    assert found.value(name="ib0", metric="rx_bytes") == 15 << 20


def test_collectl_on_a_terminal():
    heading = "#UTC [NET]RxPktTot\n"
    lines = "".join(f"{START_S + second} 10\n" for second in (1, 1, 2, 2, 3))
    assert reading("waiting for 0.5 second sample...\n" + heading + lines,
                   "--scope=netdev")[0].numbers() == [5] * 5
    found, said = reading(heading + lines, "--scope=netdev")
    assert found.numbers() == [10, 10] and "left out this first line" in said


def test_a_file_for_each_table_is_no_copy_but_another_form_is(tmp_path):
    banner, *tables = fixture("sar.txt").split("\n\n")
    for number, table in enumerate(tables):
        (tmp_path / str(number)).write_text(f"{banner}\n{table}\n")
    shutil.copy(tmp_path / "3", tmp_path / "copy")
    found = rows("--total", tmp_path, env=IN_UTC)
    assert found.value(metric="rx_packets") == 3001 and found.value(metric="user_s") == 15
    whole = read("--total", "-", input=fixture("sar.txt"), env=IN_UTC).stdout
    seconds = re.search(r", [\d.]+ s, ", whole)[0]
    assert seconds in read("--total", tmp_path, env=IN_UTC).stdout


@pytest.mark.parametrize("part, whole", ["ab", "ba"])
def test_a_table_that_two_files_have_counts_once(tmp_path, part, whole):
    banner, *tables = fixture("sar.txt").split("\n\n")
    (tmp_path / whole).write_text(fixture("sar.txt"))
    for table in tables:
        (tmp_path / part).write_text(f"{banner}\n{table}\n")
        found = rows("--total", "--node-only", tmp_path, env=IN_UTC)
        assert {name: found.where(metric=name).numbers() for name in TOTALS} == {
            name: [number] for name, number in TOTALS.items()}


def test_a_folder_of_collectl_has_one_cpu_time_and_names_a_column_once(tmp_path):
    for host in "ab":
        start = f"# Collectl: V4.3.1\n# Host: {host}\n# NumCPUs: 2\n# Interval: 10\n#UTC "
        (tmp_path / f"{host}.cpu").write_text(
            f"{start}[CPU:0]User% [CPU:1]User% [CPU:1]Totl%\n{START_S} 10 30 30\n")
        (tmp_path / f"{host}.tab").write_text(
            f"{start}[CPU]User% [CPU]Totl% [MEM]Free\n{START_S} 20 20 1\n")
    for options in [], ["--total"], ["--node-only"]:
        done = read("--format=csv", *options, tmp_path)
        found = Rows.parse(done.stdout)
        assert found.where(metric="user_s", cpu="").numbers() == [4, 4]
        assert found.where(metric="free_bytes").numbers() == [1024, 1024]
        [said] = done.stderr.splitlines()
        assert said.endswith("no rows of ours: Totl%")


@pytest.mark.parametrize("name", FORMS)
def test_what_is_not_read_is_named(name):
    found, said = reading(fixture(name).replace("200.00", "2?0.00"), status=1)
    assert "skipped" in said and found.where(metric="rx_packets").numbers() == [1001]


def test_numbers_that_a_spreadsheet_has_changed():
    check_whole(fixture("sadf.csv").replace("200.00", "2.0000E+02"))
    assert "thousands" in reading(fixture("sadf.csv").replace("6000", "6,000"), status=1)[1]


def test_json_with_the_host_last():
    whole = json.loads(fixture("sadf.json"))
    whole["sysstat"]["hosts"] = [dict(reversed(whole["sysstat"]["hosts"][0].items()))]
    check_whole(json.dumps(whole))


def left_out(text):
    [line] = reading(text)[1].splitlines()
    return line.split("no rows of ours: ")[1]


def test_unread_columns_and_tables_are_named_once():
    more = "22:13:20 proc/s cswch/s\n22:13:30 1.00 2.00\n"
    assert left_out(fixture("sar.txt") + more + more) == "%memused tps proc/s"
    for name in "sadf.csv", "sadf.txt", "sadf-h.csv":
        assert left_out(fixture(name)) == "%memused tps"
    assert left_out(fixture("sadf.json").replace(
        '"memory": {', '"paging": {"pgpgin": 1, "fault": 2}, "memory": {"cached": 1, ')) == (
        "paging cached")
    assert left_out("waiting for 1 second sample...\n#UTC [NET:a]Name [NET:a]RxPkt [NET:a]RxCmp "
                    f"[NET:b]RxCmp [TCP]IpErr [TCP]TcpErr\n{START_S} a 1 2 3 4 5\n") == "RxCmp TCP"
    many = left_out(fixture("sadf.txt") + "".join(f"a\t10\t{START_S}\t-\tc{n}/s\t1\n"
                                                  for n in range(300)))
    assert len(many) < 540 and len(many.split()) - 3 + int(many.split()[-2]) == 302


@pytest.mark.parametrize("name, above", [
    ("sar.txt", "all 50.00 0.00 12.50 0.00 0.00 37.50"),
    ("sar.txt", "Average: all 50.00 0.00 12.50 0.00 0.00 37.50"),
    ("sadf.csv", "a;10;2023-11-14 22:13:20 UTC;-1;50.00;0.00;12.50;0.00;0.00;37.50"),
    ("sadf.txt", "22:13:20 UTC\tall\t%user\t50.00"),
    ("collectl.txt", "20231114 23:13:20 50.00 0.00 12.50 0.00 0.00 37.50")])
def test_a_row_that_was_pasted_above_its_heading_is_named(name, above):
    found, said = reading(f"{above}\n{fixture(name)}", status=1)
    assert "-:1: skipped" in said and periods(found) == [(0, 10), (10, 20)]


def test_live_output_has_the_tables_in_turn_and_headings_above_the_averages():
    banner, *tables = (table.splitlines() for table in fixture("sar.txt").split("\n\n"))
    live = "".join(f"\n{time}{table[0][8:]}\n{table[row]}\n"
                   for row, time in enumerate(("22:13:20", "22:13:30", "Average:"), 1)
                   for table in tables)
    check_whole(f"{banner[0]}\n{live}")
    assert "averages" not in reading(f"{banner[0]}\n{live}")[1]
    for text in (live[live.index("Average:"):],
                 re.sub(r"22:13:[34]0.*\n", "", fixture("sar.txt"))):
        found, said = reading(text, "--total")
        assert "their counts are for 100 s" in said and set(found.column("start")) == {""}
        assert found.where(metric="CPU busy [%]").numbers() == [50]
        assert found.where(metric="rx_packets").numbers() == [15005]
        assert found.where(metric="rx_packets").states() == ["scaled"]


def test_a_horizontal_row_must_fit_its_heading():
    text = fixture("sadf-h.csv")
    found, said = reading(text.replace(";200.00", ""), status=1)
    assert "does not fit" in said and periods(found) == [(0, 10)]


def test_the_rest_of_a_broken_line_is_no_restart():
    assert "skipped" in reading(fixture("sadf.csv").replace("-14 22", "-14\n22", 1), status=1)[1]


@pytest.mark.parametrize("heading, row, cure", [
    ("  UID       PID    %usr CPU Command", "0 7 50.00 1 sh", "record the node with 'sar"),
    ("NODE    %usr", "1 50.00", "mpstat -P ALL")])
def test_processes_and_numa_nodes_are_not_the_node(heading, row, cure):
    other = sar("2023-11-14", "22:13:20", "22:13:30", heading=heading, row=row)
    assert cure in reading(other, status=1)[1]
    cpus = sar("2023-11-14", "22:13:20", "22:13:30", heading="CPU %usr", row="all 10.00")
    found, said = reading(cpus + other)
    assert found.where(metric="user_s").numbers() == [2] and heading.split()[0] in said


@pytest.mark.parametrize("start, words", [
    (b"\x96\xd5\x75\x21\x0c\x06\x01\0", "sadf -d FILE"),
    (b"\xef\xbe\xed\xfe\x08\x82\0\0", "atop; no command converts"),
    (b"\0\0\0\x84\x50\x05\x26\x02", "PCP; no command converts"),
    (b"# Collectl: V4.3.1\n>>> 1700000000.001 <<<\n", "collectl -p FILE -P")])
def test_binary_and_raw_files(start, words, log):
    log.write_bytes(start + bytes(range(256)))
    assert words in read(log, status=1).stderr


@pytest.mark.parametrize("save, words", [
    (lambda text: text.encode("utf-16"), "iconv -f utf-16"),
    (lambda text: lzma.compress(text.encode()), "xz -dk"),
    (lambda text: bz2.compress(text.encode()), "bzip2 -dk"),
    (lambda text: re.sub("(?m)^", "n07: ", text).encode(), "take off any prefix"),
    (lambda text: re.sub(" +", ",", text).encode(), "keep blanks")])
def test_a_form_that_is_not_read_gets_its_cure(save, words, log):
    log.write_bytes(save(fixture("sar.txt")))
    assert words in read(log, status=1).stderr


def steady_log(user_ticks):
    """20 s in which both CPUs have 12.5% of system time and interrupts."""
    def stat(n):
        return "".join(f"cpu{cpu} {n * user_ticks} 0 {n * 10} {n * (87 - user_ticks)} 0 "
                       f"{n * 2} {n // 2} 0 0 0\n" for cpu in (0, 1))
    return header() + "".join(record(n, "", stat(n)) for n in range(1, 41))


@pytest.mark.parametrize("name", FORMS)
def test_cpu_time_that_differs_by_a_tenth_fails(name, log):
    text = re.sub(r"\b(25|75)\.00", "50.00", fixture(name))
    text = re.sub(r".*UTC(;[01];|\tcpu).*\n|;0;50.*?(?=;[34]000;)", "", text)
    for user_ticks, status in (50, 0), (55, 1):
        log.write_text(steady_log(user_ticks))
        done = bpfsample("compare", "--tolerance=3", "--metric=user_s,system_s", "--node-only", log,
                         "-", input=text, env=IN_UTC, status=status)
        assert "system_s+irq_s+softirq_s" in done.stdout and "user_s" in done.stdout


BUSY, IDLE = (100, 0, 0), (4, 5, 100)


def ticks_log(seconds):
    """From the user, system and idle ticks of each CPU in each second."""
    def stat(n):
        return "".join("cpu{} {} 0 {} {} 0 0 0 0 0 0\n".format(
            cpu, *(sum(second[cpu][mode] for second in seconds[:n]) for mode in range(3)))
            for cpu in (0, 1))
    return header(opening=stat(0)) + "".join(record(n, "", stat(n))
                                             for n in range(1, len(seconds) + 1))


def shares_of(seconds, step, tool, by_cpu):
    """The same ticks as the tool would give them, every `step` seconds."""
    text = (f"# Collectl: V4\n# Interval: {step} NumCPUs: 2\n" if tool == "collectl" else "")
    for end in range(step, len(seconds) + 1, step):
        shares = {}
        for name, cpus in ({"0": [0], "1": [1]} if by_cpu else {"all": [0, 1]}).items():
            ticks = [sum(second[cpu][mode] for second in seconds[end - step:end] for cpu in cpus)
                     for mode in range(3)]
            shares[name] = [f"{100 * count / sum(ticks):.2f}" for count in ticks]
        if tool == "collectl":
            text += "#UTC" + "".join(f" [CPU{f':{name}' * by_cpu}]{mode}%" for name in shares
                                     for mode in ("User", "Sys", "Idle"))
            text += f"\n{START_S + end}.000 {' '.join(sum(shares.values(), []))}\n"
        else:
            text += "# hostname;interval;timestamp;CPU;%user;%system;%idle\n" + "".join(
                f"a;{step};{START_S + end};{name};{';'.join(row)}\n"
                for name, row in shares.items())
    return text


@pytest.mark.parametrize("tool", ["sar", "collectl"])
@pytest.mark.parametrize("by_cpu", [False, True])
def test_ticks_that_add_up_to_more_than_the_time_are_no_difference(tool, by_cpu, log):
    """An idle CPU has 109 ticks a second here, and a busy one 100."""
    def compare(ours, theirs, step, *options, status=0):
        log.write_text(ticks_log(ours))
        done = bpfsample("compare", "--format=csv", *options, log, "-", status=status,
                         input=shares_of(theirs, step, tool, by_cpu))
        assert "share of the kernel's ticks" in done.stderr
        return [row for row in Rows.parse(done.stdout) if row["a"] and row["b"]]

    idle = [(IDLE, IDLE)] * 40
    for seconds in idle, [(BUSY, IDLE)] * 40, ([(BUSY, BUSY)] * 5 + idle[:5]) * 4:
        for step in 1, 5, 10:
            assert len(compare(seconds, seconds, step, "--tolerance=0.1", "--whole")) >= 3
    assert len(compare(idle, idle, 1, "--tolerance=0.1")) >= 3
    [row] = compare([((10, 0, 99),) * 2] * 40, [((11, 0, 98),) * 2] * 40, 1, "--tolerance=9",
                    "--node-only", "--metric=user_s", status=1)
    assert float(row["percent"]) == pytest.approx(10, abs=0.1)


def test_a_sum_of_interfaces_is_set_beside_ours(log):
    def netdev(n):
        return "".join(f"{name}: 0 {n * packets}{' 0' * 14}\n"
                       for name, packets in (("lo", 999), ("ib0", 100), ("eth0", 20)))
    log.write_text(header() + "".join(record(n, "", netdev(n)) for n in range(1, 11)))
    text = "#UTC [NET]RxPktTot\n" + "".join(f"{START_S + n} 120\n" for n in range(10))
    done = bpfsample("compare", "--tolerance=0", "--format=csv", log, "-", input=text)
    [row] = Rows.parse(done.stdout).where(name="(total)")
    assert row["a"] == row["b"] != "0"


def test_rounding_is_no_difference(log):
    def collectl(packets):
        return f"waiting for 1000 second sample...\n#UTC [NET:ib0]RxPkt\n{START_S} {packets}\n"
    log.write_text(collectl("2.49"))
    for packets, status in ("2", 0), ("2.00", 1), ("3.0", 1):
        bpfsample("compare", "--whole", "--tolerance=0", log, "-", input=collectl(packets),
                  status=status)
