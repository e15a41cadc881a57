"""Other tools' files: small ones of our own making, real ones if present, and perf itself."""

import collections
import gzip
import json
import os
import re
import resource
import shutil
from decimal import Decimal

import pytest

from lab import ROOT, Rows, needs_root, reference, run
from logs import START_S, read, rows, synthetic

FIXTURES = ROOT / "tests" / "fixtures"
NAMES = ["snapshot.txt", "likwid.txt", "likwid.csv", "likwid-mpirun.txt", "perf-stat.csv",
         "perf-stat.txt", "likwid-timeline.txt",
         "perf-stat.json"]
IN_UTC = {**os.environ, "TZ": "UTC"}


def fixture(name):
    return (FIXTURES / name).read_text()


def rows_of(text, *options):
    return rows(*options, "-", input=text, env=IN_UTC)


def damaged(text):
    done = read("--format", "csv", "-", input=text, status=1)
    return Rows.parse(done.stdout), done.stderr


def cells(found):
    return [row["value"] or row["state"] for row in found]


def times(found):
    return sorted({(row["start"], row["end"]) for row in found})


@pytest.mark.parametrize("name", NAMES)
def test_saved_or_pasted_files_read_alike(name, log):
    text = fixture(name)
    clean = rows_of(text)
    assert clean
    pasted = "Results of the run\n61 lines  7.3 KiB\n\n" + re.sub(" +", " ", text)
    for changed in (pasted, text.replace("\n", "\n\n"), text.replace(" ", "\xa0"),
                    "\ufeff" + text.replace("\n", "\r\n"), text.rstrip(), text.replace("\n", "\r"),
                    "\x1b[0m" + text.replace("\n", "\n\x1b[1;34m")):
        log.write_bytes(gzip.compress(changed.encode()))
        assert rows(log, env=IN_UTC) == clean


@pytest.mark.parametrize("name", ["likwid.csv", "perf-stat.csv"])
def test_files_from_a_spreadsheet_read_alike(name):
    text = fixture(name)
    quoted = "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())
    for changed in (quoted, text.replace(",", ";"), text.replace(",", "\t")):
        assert rows_of(changed) == rows_of(text)


@pytest.mark.parametrize("form", ["text", "json", "influx", "prom", "html"])
def test_each_format_takes_each_kind(form):
    shown = read("--format", form, *(FIXTURES / name for name in NAMES)).stdout
    assert "n2" in shown


def test_snapshot_has_an_interval_for_ports_alone(tmp_path):
    path = tmp_path / "HOST:node-07-PID:12"
    path.write_text(fixture("snapshot.txt"))
    found = rows(path)
    assert set(found.column("host")) == {"node-07"}
    port = found.where(scope="port", name="lid7:1")
    assert cells(port)[:5] == ["404", "2000", "3", "reset", "missing"]
    assert times(port) == [(f"{START_S}.250", f"{START_S + 2}.300")]
    assert times(found.where(scope="netdev") + found.where(scope="time")) == [
        ("", f"{START_S + 2}.300")]
    assert found.value(name="ib0", metric="rx_bytes") == 123456789
    assert found.value(metric="idle_s", cpu=1) == 50
    assert found.value(metric="available_bytes") == 6800 << 20


def test_readings_since_boot_are_not_summed():
    text = fixture("snapshot.txt")
    found = rows_of(text + text.replace("17000000", "17000001"), "--total")
    assert found.value(metric="xmit_bytes") == 808
    assert found.value(name="ib0", metric="rx_bytes") == 123456789


def test_snapshot_that_a_file_holds_twice_counts_once():
    text = fixture("snapshot.txt")
    done = read("--format", "csv", "--total", "-", input=text * 3 + text.replace("Lid 7", "Lid 8"))
    assert Rows.parse(done.stdout).where(metric="xmit_bytes").numbers() == [404, 404]
    assert done.stderr.count("holds twice") == 1 and ":41:" in done.stderr


def test_snapshot_that_is_cut_or_damaged():
    text = fixture("snapshot.txt")
    found, message = damaged(text[:text.index("2500") + 3])
    assert cells(found)[:2] == ["404", "missing"] and ":15:" in message
    found, message = damaged(text.replace("cpu1 200 0 40 5000", "cpu1 200 0 40 50x0"))
    assert not found.where(scope="time", cpu=1) and ":27:" in message
    found = rows_of(text[:text.index("PERFQUERY 2")])
    assert found.value(metric="rcv_bytes", start="", end=f"{START_S}.250") == 8000


def test_old_free_has_other_columns():
    text = fixture("snapshot.txt").replace("buff/cache   available", "buffers cached")
    found = rows_of(text).where(scope="memory")
    assert cells(found)[:6] == [str(8000 << 20), "missing", str(6000 << 20), str(50 << 20),
                                "missing", "missing"]


def test_free_without_m_is_not_taken_for_mib():
    found, message = damaged(fixture("snapshot.txt").replace(" 8000 ", " 131072000 "))
    assert found.where(scope="port") and not found.where(scope="memory")
    assert ":23:" in message and "free with -m" in message


def test_damage_to_gzip_casts_doubt_on_what_was_read(log):
    log.write_bytes(gzip.compress(fixture("perf-stat.csv").encode(), 0).replace(b"6000", b"6001"))
    assert "may be wrong" in read(log, status=1).stderr


def test_narrow_port_counters_stop_at_their_top():
    found = rows_of("# Port counters: Lid 3 port 2\nPortXmitData:....4294967295\n"
                    "PortRcvData:.....5\n")
    assert cells(found)[:2] == ["saturated", "20"]


def test_log_without_its_header_is_no_other_kind():
    text = synthetic("--records", 1, "--cpus", 1024, "--tables")
    text = text[text.index("TIMESTAMP"):]
    assert len(text) > 1 << 16
    found, message = damaged(text)
    assert not found and "header" in message


def test_likwid_text_and_csv():
    found = rows_of(fixture("likwid.txt"))
    assert found == rows_of(fixture("likwid.csv"))
    assert found == rows_of(fixture("likwid.txt").replace("HWThread", "Core"))
    assert set(found.column("name")) == {"ENERGY@solve"} and times(found) == [("", "")]
    assert cells(found.where(cpu=4)) == ["3", "1000000000000", "500000000000", "45.062500", "1.5",
                                         "0.5", "30.0417", "undefined"]
    assert cells(found.where(cpu=2)) == ["5", "3000", "1500", "missing", "2.5", "0.5", "missing",
                                         "-0.25"]
    assert cells(found.where(cpu="")) == ["8", "1000000003000", "500000001500", "45.062500", "2",
                                          "0.5"]


def test_stated_metrics_are_not_summed_over_runs():
    twice = fixture("likwid.txt") + fixture("likwid.csv")
    assert len(rows_of(twice).where(cpu=4, metric="Power [W]")) == 2
    found = rows_of(twice, "--total")
    assert not found.where(metric="Power [W]")
    assert cells(found.where(cpu=2)) == ["10", "6000", "3000", "missing", "5", "0.5"]


@pytest.mark.parametrize("form", ["text", "csv"])
def test_likwid_mpirun_gives_each_host_its_columns(form):
    text = fixture("likwid-mpirun.txt")
    if form == "csv":
        text = re.sub(r"(?m)^\+.*\n|^\| *| *\|$", "", text)
        text = re.sub(r" *\| *", ",", text).replace(": ", ",")
    found = rows_of(text).where(name="Group1@halo")
    assert cells(found.where(host="n1", metric="INSTR_RETIRED_ANY")) == ["100", "400", "500"]
    assert cells(found.where(host="n2", cpu=0)) == ["2", "200", "2"]


@pytest.mark.parametrize("title, name", [("Group 1 L3: Region a b", "L3@a b"),
                                         ("Measuring group L3\nRegion: a", "L3@a"),
                                         ("Group 2: Custom", "Custom"), ("", "Custom")])
def test_titles_of_other_likwid_versions(title, name):
    rule = "+-------+--------+\n"
    found = rows_of(f"{title}\n{rule}| Event | core 1 |\n{rule}| L2 | 9.26208e+08 |\n{rule}")
    assert found.value(name=name, cpu=1, metric="L2") == 926208000


@pytest.mark.parametrize("name, word, names, lacking", [
    ("likwid.txt", "Group 1", {"ENERGY@solve", "done"}, ": no title.* the region"),
    ("likwid.csv", "TABLE", {"ENERGY@solve", "Custom"}, ": no title.* the group"),
    ("likwid-mpirun.txt", "Region:", {"Group1@halo", "Group1"}, ":26: no title.* the region"),
    ("likwid-mpirun.txt", "Group:", {"Group1@halo", "Custom@halo"}, ":26: no title.* the group"),
])
def test_garbled_title_is_named_and_lends_no_other_name(name, word, names, lacking):
    text = fixture(name)
    assert "no title" not in read("-", input=text * 2).stderr
    done = read("--format", "csv", "-", input=text + text.replace(word, "?" + word[1:]))
    assert set(Rows.parse(done.stdout).column("name")) == names
    assert re.search(lacking, done.stderr)


def test_interleaved_tables_are_named_and_left_out():
    lines = fixture("likwid-mpirun.txt").splitlines(keepends=True)
    for lag in range(2, 7):
        first, second = lines[:9], [line.replace("n1", "n3") for line in lines[3:9]]
        mixed = first[:lag + 1] + [line for pair in zip(second, first[lag + 1:] + [""] * 9)
                                   for line in pair]
        done = read("--format", "csv", "-", input="".join(mixed) + fixture("likwid.txt"),
                    status=1)
        found = Rows.parse(done.stdout)
        assert found.where(name="ENERGY@solve") == rows_of(fixture("likwid.txt"))
        assert "interleaved" in done.stderr
        assert not found.where(host="n1"), lag


@pytest.mark.parametrize("name", ["likwid.txt", "likwid.csv"])
def test_likwid_table_that_is_cut_or_damaged(name):
    text = fixture(name)
    for changed in (text[:text.index("PWR_PKG")], text.replace("3000", "3O00")):
        found, message = damaged(changed)
        assert not found and re.search(r":\d+: skipped", message)


def test_perf_intervals():
    text = fixture("perf-stat.csv")
    found = rows_of(text)
    assert times(found) == [(f"{START_S}.000", f"{START_S + 1}.000"),
                            (f"{START_S + 1}.000", f"{START_S + 2}.001")]
    assert found.where(metric="instructions").column("state") == [
        "scaled", "missing", "partial", "ok", "ok", "ok"]
    assert cells(found.where(metric="imc/event=0x04,umask=0x0f/")) == ["77", "77", "88", "88"]
    total = rows_of(text, "--total")
    assert total.value(metric="cpu-clock", cpu=0) == 2000950000
    assert total.value(metric="power/energy-pkg/ [Joules]") == 25.75
    assert times(rows_of(text.split("\n", 1)[1])) == [("", "")]


def test_perf_json_is_exact():
    found = rows_of(fixture("perf-stat.json"))
    assert cells(found) == ["8250000", "9007199254740993", "missing"]
    assert times(found) == [("", "")]


def test_perf_damage_costs_its_interval():
    text = fixture("perf-stat.csv")
    found, message = damaged(text.replace(",5000,", ",5?00,"))
    assert times(found) == times(rows_of(text))[1:] and ":5:" in message
    found, message = damaged(text.replace(",1000.46,", ",1000.46,a program's output\n"))
    assert times(found) == times(rows_of(text))[1:] and ":4:" in message
    for broken in ('"1,000,450,000"', "1.000.450.000", ""):
        found, message = damaged(text.replace("1000450000", broken, 1))
        assert times(found) == times(rows_of(text))[1:] and ":3:" in message
    assert times(rows_of(text[:text.index("7000") + 2])) == times(rows_of(text))[:1]


@pytest.mark.parametrize("count", ["8.25,msec", "8.250000,", "8250000,", "8250000,ns"])
def test_perf_clocks_are_in_nanoseconds(count):
    found = rows_of(f"{count},task-clock:u,8250000,100.00,,\n")
    assert found.value(metric="task-clock:u") == 8250000


@pytest.mark.parametrize("line", ["8.25E+11,,cycles,8250000,100.00,,",
                                  "8,25E+11;;cycles;8250000;100;;",
                                  "CPU0,7,,cycles,1.2E+11,100,,"])
def test_perf_counts_that_a_spreadsheet_rounded_are_refused(line):
    found, message = damaged(f"\n{line}\n")
    assert not found and "a spreadsheet has rounded the numbers of line 2" in message


def test_perf_names_keep_their_pmu_only_where_it_tells_rows_apart():
    found = rows_of("".join(f"CPU0,1,,{event},2000000,100.00,,\n" for event in (
        "cs:u [software]", "cycles [cpu]", "br [armv8_pmuv3_0]", "cas [uncore_imc_0]")))
    assert found.where(cpu=0).column("metric") == ["cs:u", "cycles", "br", "cas [uncore_imc_0]"]
    text = fixture("perf-stat.json")
    assert rows_of(text.replace(':u"', ':u [software]"')) == rows_of(text)


def test_perf_units_that_are_unknown():
    text = fixture("perf-stat.csv")
    assert not read("--format", "csv", "-", input=text).stderr
    found, message = damaged(text.replace("msec", "mses", 1))
    assert times(found) == times(rows_of(text))[1:] and ":3:" in message
    done = read("--format", "csv", "-", input=text.replace("Joules", "Watts"))
    assert Rows.parse(done.stdout).where(metric="power/energy-pkg/ [Watts]").numbers()[0] == 12.25
    assert done.stderr.count("unknown") == 1 and ":9: the unit 'Watts'" in done.stderr


def test_perf_with_a_decimal_comma():
    for line in ("0,94,msec,cpu-clock,944121,100,00,0,164,CPUs utilized",
                 "0,94;msec;cpu-clock;944121;100,00;0,164;CPUs utilized"):
        assert cells(rows_of(line)) == ["940000"]


def test_perf_repeats():
    run_lines = "1,,a,2000000,100.00,,\n2,,b,2000000,100.00,,\n"
    assert cells(rows_of(run_lines * 2, "--total")) == ["2", "4"]
    found = rows_of(run_lines.replace("100.00", "50.00") * 2)
    assert found.column("metric") == ["a", "b", "a #2", "b #2"]
    assert not read("-", input=run_lines * 3).stderr
    assert ":3: 'a' comes again" in read("-", input=run_lines + run_lines.replace("b", "c")).stderr


def test_perf_sums_sockets_but_not_an_event_given_twice():
    run_lines = "".join(f"S{socket},8,{count},,{event},2000000,100.00,,\n" for socket in (0, 1)
                        for event, count in (("a", 10), ("b", 1), ("a", 11)))
    found = rows_of(run_lines)
    assert (found.column("metric"), found.numbers()) == (["a", "b", "a #2"], [20, 2, 22])
    run_lines = "S0,8,1,,a,2000000,100.00,,\nS1,8,2,,a,2000000,100.00,,\n"
    assert rows_of(run_lines * 2).numbers() == [3, 3]


@needs_root
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.parametrize("options", [
    ["-x,"], ["-x;", "-r2"], ["-x ", "-a", "-A"], ["-x\t", "-a", "-I20", "--summary"],
    ["-x::", "-a", "-A", "-I20"], ["-x|", "-a", "--per-core"], ["-j"], ["-j", "-a", "-A", "-I20"],
    ["-j", "-a", "-I20", "--summary"], ["-j", "-a", "--per-socket"]], ids=" ".join)
@pytest.mark.alone
def test_real_perf(options, log):
    run("perf", "stat", *options, "-e", "page-faults:u,cpu-clock", "-o", log, "sleep", "0.05")
    lines = [line for line in log.read_text().splitlines() if "page-faults" in line]
    if "--summary" in options:
        lines = [line for line in lines if re.match(r' *\d+\.|{"interval', line)]
    counts = [int(re.search(r'(\d+)(\.0+", "unit" : "", "event" : "|\W+)page-faults', line)[1])
              for line in lines]
    assert rows("--total", log).value(metric="page-faults:u") == sum(counts) > 0


@pytest.mark.parametrize("text, limit", [
    ("PERFQUERY 0 1\ncpu4000000000 1 2 3 4\n", "8192 CPUs"),
    ("Event,Counter,Core 99999999999999999999999\n", "8192 CPUs"),
    ("CPU8192,1,,cs,1,100.00,,\n", "8192 CPUs"),
    ("Event,Counter" + ",Core 1" * 70000 + "\n", "65536 columns"),
    ("Event,Counter,Core 1\n" + "".join(f"E{i},C,1\n" for i in range(9999)), "250 events"),
    ("".join(f"1,,e{i},1,100.00,,\n" for i in range(9999)), "256 events"),
    ("".join(f"# Port counters: Lid {i} port 1\n" for i in range(9999)), "1024 ports"),
    (fixture("likwid.txt") + "|" * (5 << 20), "4 MiB"),
    (fixture("snapshot.txt") + "1" * (5 << 20), "4 MiB"),
    (fixture("perf-stat.csv") + "," * (5 << 20), "4 MiB"),
], ids=range(10))
def test_limits(text, limit, log):
    log.write_text(text)
    done = read("--format", "csv", log, status=1,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (64 << 20,) * 2))
    assert limit in done.stderr


def test_real_snapshot():
    text = reference("snapshot/rebuilt_seed000.txt").read_text()
    found = rows_of(text)
    assert cells(found.where(name="lid25:1"))[:4] == ["2692", "27644", "11", "199"]
    assert found.value(name="ib0", metric="tx_bytes", start="") == 51638180959658
    assert found.value(cpu=15, metric="iowait_s", start="") == 4195190.58
    assert rows_of("A title\n" + re.sub(r"(?m)^ +|(?<= ) +", "", text)) == found


@pytest.mark.parametrize("name", ["capmask2", "two_ports", "capmask5300"])
def test_real_perfquery(name):
    path = reference(f"snapshot/parts/perfquery_x_{name}.txt")
    written = [int(count) * (4 if label.endswith("Data") else 1)
               for label, count in re.findall(r"(?m)^(\w+):\.+(\d+)$", path.read_text())
               if label != "PortSelect"]
    assert rows(path).numbers() == written


def test_other_perfquery_block_is_refused():
    assert not read(reference("snapshot/parts/perfquery_rcv_error_details.txt"), status=1).stdout


def likwid_cells(text):
    """The numbers in the tables for each CPU and row, by a reading simpler than the product's."""
    found, cpus = collections.defaultdict(list), []
    for line in text.splitlines():
        row = [cell.strip() for cell in re.split("[|,]", line) if cell.strip()]
        if row and row[0] in ("Event", "Metric", "Region Info"):
            cpus = re.findall(r"(?:Core|HWThread|GPU) (\d+)", line)
        elif (line.startswith("|") or "," in line) and len(row) - len(cpus) in (1, 2) \
                and not re.match("TABLE|STRUCT|CPU |RDTSC|Region |Thread", row[0]):
            for cpu, cell in zip(cpus, row[-len(cpus):]):
                found[cpu, row[0]].append(None if cell in ("-", "inf") else Decimal(cell))
    return found


@pytest.mark.parametrize("name", [
    "csv_core_region_stat_power9.csv", "csv_core_region_stat_zen1.csv",
    "csv_core_regions_one_cpu.csv", "rebuilt_seed002.txt", "text_core_dash_inf_zen2.txt",
    "text_core_interleaved_zen2.txt", "text_core_stat_haswell.txt", "text_cpu_and_gpu_regions.txt",
    "text_hwthread_region_stat_clx.txt", "text_hwthread_region_zen3.txt"])
def test_real_likwid(name):
    path = reference(f"likwid/{name}")
    is_interleaved = "interleaved" in name
    done = read("--format", "csv", path, status=int(is_interleaved))
    assert ("interleaved, so" in done.stderr) == is_interleaved
    written, found = likwid_cells(path.read_text()), collections.defaultdict(list)
    for row in Rows.parse(done.stdout):
        if row["cpu"]:
            found[row["cpu"], row["metric"].split(":")[0]].append(row["value"])
    assert found.keys() == written.keys()
    for key, values in found.items():
        for value, cell in zip(values, written[key], strict=True):
            lacks_input = is_interleaved and cell == 0 and not value
            assert lacks_input or (value and float(value)) == ("" if cell is None else float(cell))


@pytest.mark.parametrize("name", ["160cpu_multiplexed.csv", "icelake_64cpu_tab.txt",
                                  "vm_no_pmu.csv", "vm_no_pmu.json"])
def test_real_perf_files(name):
    path = reference(f"perfstat/{name}")
    written, found = collections.defaultdict(list), collections.defaultdict(list)
    for line in path.read_text().splitlines():
        if line.startswith("{"):
            cpu, count, unit, event, _, percent = list(json.loads(line).values())[1:7]
        elif line.startswith(" "):
            _, cpu, count, unit, event, _, percent, *_ = line.split("\t" if "\t" in line else ",")
        else:
            continue
        state = "missing" if "<" in count else "scaled" if float(percent) < 100 else "ok"
        value = "" if "<" in count else str(int(Decimal(count) * (10**6 if unit == "msec" else 1)))
        written[cpu.removeprefix("CPU"), event].append((value, state))
    for row in rows(path):
        if row["cpu"]:
            found[row["cpu"], row["metric"]].append((row["value"], row["state"]))
    assert found == written


def test_files_that_name_no_host_are_not_summed_as_one(tmp_path):
    (tmp_path / "N:2").mkdir()
    for name in "a", "b":
        (tmp_path / "N:2" / name).write_text("100,,cycles,2000000,100.00,,\n")
    found = rows("--total", tmp_path)
    assert (found.column("host"), found.numbers()) == (["a", "b"], [100, 100])
    assert rows("--host", "b", tmp_path).numbers() == [100]
    assert rows("--group-by", "N", tmp_path).numbers() == [200]


def test_snapshots_that_name_no_host_go_by_their_port(tmp_path):
    text = fixture("snapshot.txt")
    (tmp_path / "first").write_text(text)
    (tmp_path / "later").write_text(text.replace("17000000", "17000001"))
    (tmp_path / "elsewhere").write_text(text.replace("Lid 7", "Lid 8"))
    found = rows("--total", "--metric", "xmit_bytes", tmp_path)
    assert (found.column("host"), found.numbers()) == (["lid7:1", "lid8:1"], [808, 404])


def test_perf_table():
    text = fixture("perf-stat.txt")
    german = text.translate(str.maketrans(".,", ",."))
    for variant in (text, german, text.replace(",", ""), text.replace(",", "\u202f"),
                    text.replace(",", "\u2019"), text.replace("5,000,", "50,00,")):
        found = rows_of(variant, "--scope=counter")
        assert cells(found) == ["1980250000", "5000000", "2500000", "missing", "12.500000",
                                "1900000000", "80000000"]
        assert found.where(state="scaled").column("metric") == ["cycles"]
        assert times(found) == [(f"{START_S}.000", f"{START_S + 1}.000")]
    assert cells(rows_of(text.split(":\n")[1] * 2, "--total", "--metric=cycles")) == ["5000000"]


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@needs_root
@pytest.mark.parametrize("options", [
    [], ["-r2"], ["-a", "-A"], ["-a", "-A", "-I20", "--summary"], ["-a", "--per-core"],
    ["-a", "--per-thread"], ["-a", "--per-thread", "-I20"], ["-a", "--per-thread", "-x,"]],
    ids=" ".join)
@pytest.mark.alone
def test_real_perf_tables(options):
    # perf gives up if any thread of the machine ends while it lists them.
    tries = (run("perf", "stat", *options, "-e", "cs,cpu-clock", "sleep", "0.07", status=None)
             for _ in range(20))
    text = next(done.stderr for done in tries if not done.returncode)
    intervals = text.split("Performance")[0] if "--summary" in options else text
    written = sum(map(int, re.findall(r"[ ,](\d+)(?: +|,,)cs\b", intervals)))
    assert cells(rows_of(text, "--total", "--node-only", "--metric=cs")) == [str(written)]


def test_perf_lines_that_used_to_be_lost():
    tail = ",1000000000,100.00,,\n"
    text = "".join(f"{end}.000000000,S0-D0-C0,36,,cpu/event=0x3c,percore=1/{tail}"
                   f"{end}.000000000,CPU0,7,,cs{tail}" for end in (1, 2))
    assert cells(rows_of(text, "--total", "--node-only")) == ["14", "72"]
    said = read("-", input=f"7,,cs{tail}9,,cycles\n").stderr
    assert "-:2: left out this line" in said
    assert cells(rows_of(f"{2**64 - 5},,cs{tail}")) == ["reset"]
    rounded = "# started on Tue Nov 14 22:13:20 2023\n2000,00;msec;task-clock;2000000000;100,00;1;"
    assert times(rows_of(rounded + "CPUs utilized\n")) == [("", "")]


def test_likwid_timeline():
    text = fixture("likwid-timeline.txt")
    for variant in text, text.replace(",", " "), text.replace("|", ",").replace("s: 4", "s,4"):
        found = rows_of(variant, "--scope=counter")
        assert cells(found.where(metric="CPI", cpu="4")) == ["1.25", "1.75"]
        assert cells(found.where(metric="CPI", cpu="2")) == ["missing", "2.5"]
        assert cells(found.where(name="Group2", cpu="")) == ["1000", "0.75"]
    assert "lacks a number" in damaged(text + "1,2,2,2.0,0.5,0.5,1\n")[1]
    found = damaged(text.replace(",1.25,-", ",1.25"))[0]
    assert cells(found.where(name="Group2", cpu="")) == ["1000", "0.75"]


# As likwid-perfctr 5.1 to 5.4 print it. With -o, the headings have the separator of the numbers.
TIMELINE = """# HWThreads: 0|1
# GID|MetricsCount|CpuCount|Total runtime [s]|Runtime (RDTSC) [s]|CPI|DP [MFLOP/s]
# GID|EventCount|CpuCount|Total runtime [s]|CAS_RD|CAS_RD|PWR_PKG_ENERGY|TEMP_CORE|RETIRING
1 3 2 0.10008401877172 0.1 0.1 0.5 - 1.5e+03 3.25e-05
2 5 2 0.20009817902725 4 0 7 0 12 0 41 42 0.25 0.75
2 5 2 0.30018209025072 1 0 2 0 12.25 0 41 42 0.25 0.75
"""


def test_likwid_timeline_of_events_names_no_counters():
    found = rows_of(TIMELINE, "--total", "--node-only").where(name="Group2")
    assert list(zip(found.column("metric"), found.numbers()))[:5] == [
        ("CAS_RD", 5), ("CAS_RD #2", 9), ("PWR_PKG_ENERGY", 24.25), ("TEMP_CORE", 42),
        ("RETIRING", 0.5)]


def test_likwid_timeline_from_a_spreadsheet():
    text = re.sub(r"\||: |(?<=[\d-]) ", ",", TIMELINE)
    quoted = "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())
    with_points = re.sub(r"(?<![.\w+-])(\d+),", r"\1.0,", text)
    for changed in text, quoted, text.replace(",", ";"), with_points:
        assert rows_of(changed) == rows_of(TIMELINE)


def test_likwid_timeline_guesses_no_length_after_a_lost_time():
    found, message = damaged(TIMELINE.replace("0.20009817902725", "n/a"))
    assert cells(found.where(name="Group2", cpu=0, metric="Runtime (RDTSC) [s]")) == ["missing"]
    assert ":5: skipped" in message


def test_likwid_timeline_whose_metrics_cannot_be_told_apart():
    with_blanks = TIMELINE.replace("|", " ").replace(":", "")
    assert rows_of(with_blanks).where(name="Group2") == rows_of(TIMELINE).where(name="Group2")
    for text in with_blanks, re.sub("# GID.*\n", "", TIMELINE).replace("HWThreads", "CORES"):
        done = read("--format", "csv", "-", input=text)
        assert Rows.parse(done.stdout).value(name="Group1", cpu=0, metric="Metric #3") == 1500
        assert done.stderr.count("go by their place") == 1


@pytest.mark.parametrize("pattern, new, cure", [
    ("#.*\n", "", "stdout too"), ("^(?=.)", "n1:", "--outprefix"),
    (r"^\d.*\n", "", "go to stderr")])
def test_likwid_timeline_that_lacks_a_part(pattern, new, cure):
    found, message = damaged(re.sub(pattern, new, TIMELINE, flags=re.M))
    assert not found and cure in message


def test_likwid_mpirun_names_a_region_only_once():
    text = "".join(f"TABLE,Region {name},Group 1 Raw,MEM,1\nEvent,Counter,n:0:0\nE,PMC0,1\n"
                   f"TABLE,Region nil,Group 1 Metric,MEM,1\nMetric,n:0:0\nM,{value}\n"
                   for name, value in (("pack", 3), ("solve", 4)))
    found = rows_of(text, "--metric=M", "--node-only")
    assert [(row["name"], row["value"]) for row in found] == [("MEM@pack", "3"), ("MEM@solve", "4")]
