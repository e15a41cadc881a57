"""What fields mean, and the figures made from them."""

import pytest

from lab import Rows, bpfsample, run
from logs import READER, header, read, record, rows, stat, synthetic

GIB = 1 << 30


def figures(*arguments, text):
    found = rows("--scope", "figure", *arguments, "-", input=text)
    return {row["metric"]: float(row["value"]) if row["value"] else row["state"] for row in found}


def summary_line(text, title):
    line = next(line for line in text.splitlines() if title in line)
    return [cell.strip() for cell in line.split("|")[2:-1]]


def memory_log(readings, host="a"):
    """Each reading is its seconds and its available GiB."""
    return header(host) + "".join(
        record(i + 1, f"MEMORY - - {seconds}000000000 {gib if gib == '-' else gib * GIB}\n")
        for i, (seconds, gib) in enumerate(readings))


def test_a_level_has_its_last_reading_in_its_row_and_its_mean_in_the_figure():
    text = memory_log([(3, 2), (1, 10)])
    assert rows("--total", "-", input=text).value(metric="available_bytes") == 10 * GIB
    assert figures("--total", text=text) == {"Available [GiB]": 4}
    overall, lowest, _, highest, _ = summary_line(read("-", input=text).stdout, "[GiB]")
    assert (overall, lowest, highest) == ("4.000", "2.000", "10.00")


def test_a_mean_leaves_out_the_intervals_with_no_number_and_says_so():
    found = rows("--total", "--scope", "figure", "-",
                 input=memory_log([(5, "-"), (1, 2), (9, "-"), (1, 4), (1, "-")]))
    assert [(row["value"], row["state"]) for row in found] == [("3", "partial")]


def test_a_group_has_the_mean_of_its_hosts_means(tmp_path):
    (tmp_path / "NN:2").mkdir()
    for host, readings in ("a", [(1, 2), (1, 4)]), ("b", [(1, 20), (1, 10)]):
        (tmp_path / "NN:2" / f"{host}.log").write_text(memory_log(readings, host))
    found = rows("--group-by", "NN", tmp_path)
    assert found.value(metric="Available [GiB]") == 9
    assert found.value(metric="available_bytes") == 14 * GIB


@pytest.mark.parametrize("word, value, state", [
    ("", "130", "ok"), ("across=mean", "65", "ok"), ("across=max", "80", "ok"),
    ("across=none", "", "undefined"), ("across=median", "", "undefined"),
    ("colour=red", "130", "ok")])
def test_cpus_combine_as_the_header_says(word, value, state):
    schemas = f"SCHEMA cpu_temp2 -\nFIELD t level 0 - - unit=celsius {word}\n"
    text = header(schemas=schemas) + record(
        1, "CPU_TEMP2 - 0 1000000000 50\nCPU_TEMP2 - 1 1000000000 80\n")
    assert [(row["value"], row["state"]) for row in rows("--node-only", "-", input=text)] == [
        (value, state)]


def test_an_impossible_value_gets_no_number():
    schemas = ("SCHEMA nfs4 -\nFIELD free level 0 - - at_most=size\nFIELD size level 0\n"
               "FIELD busy count 3 - - at_most=time\n")
    found = rows("-", input=header(schemas=schemas) + record(1, "NFS4 m - 1000000000 5 5 1000\n")
                 + record(2, "NFS4 m - 1000000000 6 5 1001\n"))
    assert found.column("value") == ["5", "5", "1.000", "", "5", ""]


def test_load_comes_from_the_text_of_proc_stat():
    text = header(opening=stat(0, 0)) + "".join(
        record(i + 1, "", stat(0, 25 * (i + 1), 70 * (i + 1), 5 * (i + 1))
               + f"procs_running {running}\nprocs_blocked {blocked}\n")
        for i, (running, blocked) in enumerate([(1, 3), (9, 0)]))
    assert figures("--total", text=text) == pytest.approx({
        "CPU busy [%]": 25, "I/O wait [%]": 5,
        "Active [tasks]": 5.5, "Run queue [tasks]": 4, "Blocked [tasks]": 1.5})


def test_await_is_of_all_requests_and_undefined_without_any():
    start = header(schemas="SCHEMA disk -\nFIELD reads count 0\nFIELD writes count 0\n"
                           "FIELD read_s count 3\nFIELD write_s count 3\n")
    busy = record(1, "DISK sda - 1000000000 90 9 90 10\nDISK sdb - 1000000000 0 1 0 100\n"
                     "DISK sdc - 1000000000 500 0 - -\nDISK dm-0 - 1000000000 9 9 900 900\n")
    assert figures(text=start + busy) == {"Disk await [ms]": pytest.approx(2)}
    assert figures(text=start + record(1, "DISK sda - 1000000000 0 0 0 0\n")) == {
        "Disk await [ms]": "undefined"}


def test_of_several_regions_the_longest_gives_the_cpi():
    schemas = "SCHEMA counter -\nFIELD I count 0 I -\nFIELD C count 0 C -\nMETRIC C/I CPI\n"
    text = header(schemas=schemas) + record(
        1, "COUNTER setup 0 100000000 10 100\nCOUNTER solve 0 900000000 100 100\n")
    assert summary_line(read("--total", "-", input=text).stdout.partition("Summary")[2],
                        "CPI") == ["1.000*"]


def test_figures_reach_every_machine_format_and_can_be_selected(log):
    log.write_text(synthetic("--records", 2))
    everything = rows(log)
    busy = everything.where(scope="figure", metric="CPU busy [%]").column("value")
    assert len(busy) == 2
    assert rows("--metric", "cpu busy*", log).column("value") == busy
    assert "figure" not in rows("--metric", "CPI", log).column("scope")
    assert set(rows("--scope", "figure,time", log).column("scope")) == {"figure", "time"}
    assert rows("--scope", "figure", "--metric", "CPI", log).column("value") == rows(
        "--node-only", "--metric", "CPI", log).column("value")
    assert f'bpfsample_figure_metric{{host="node0001",metric="CPU busy [%]"}} {busy[1]}\n' in read(
        "--format", "prom", log).stdout
    assert f"CPU\\ busy\\ [%]={busy[0]}," in read("--format", "influx", log).stdout
    assert "CPU busy [%] " in read("--metric", "cpu busy*", log).stdout


def test_compare_has_the_figures(tmp_path):
    a, b = tmp_path / "a.log", tmp_path / "b.log"
    a.write_text(memory_log([(1, 2), (1, 8)]))
    b.write_text(memory_log([(1, 4), (1, 8)]))
    found = Rows.parse(run(READER, "compare", "--format", "csv", a, b).stdout)
    assert [(row["metric"], row["a"], row["b"]) for row in found.where(scope="figure")] == [
        ("Available [GiB]", "5", "6")]
    run(READER, "compare", "--tolerance", 1, a, b)
    run(READER, "compare", "--tolerance", 1, "--scope", "figure", a, b, status=1)


def test_a_low_cost_is_never_the_worst():
    text = "".join(header(host, "SCHEMA tcp -\nFIELD retransmissions count 0\n")
                   + record(1, f"TCP - - 1000000000 {count}\n")
                   for host, count in [("a", 2), ("b", 90)])
    assert "Worst host:     b, TCP retransmissions [1/s] 90.00 " in read("-", input=text).stdout


def test_text_does_not_list_idle_or_empty_blocks_one_by_one():
    text = read("--total", "-", input=header(schemas="SCHEMA link -\nFIELD n count 0\n") + record(
        1, "LINK busy - 1000000000 7\n" + "".join(
            f"LINK idle{i} - 1000000000 0/partial\nLINK new{i} - 0 -/reset\n"
            for i in range(50)))).stdout
    assert "link busy" in text and "idle" not in text
    assert "No number: link new0 (reset), " in text and " and 42 more\n" in text


def test_the_samplers_own_fields_give_their_figures(log):
    bpfsample("--only", "snapshot,memory,tcp", "-i", "50ms", "-n", 2, "-o", log)
    assert set(rows("--scope", "figure", log).column("metric")) == {
        "CPU busy [%]", "I/O wait [%]", "Available [GiB]", "Active [tasks]", "Run queue [tasks]",
        "Blocked [tasks]", "TCP retransmissions [1/s]"}
    assert "TCP retransmissions [1/s] |" in read("--total", log).stdout


def test_a_temperature_of_likwid_is_never_summed():
    rule = "+------+------+\n"
    text = (f"Group 1: ENERGY\n{rule}| Event | Counter | HWThread 0 | HWThread 1 |\n{rule}"
            f"| TEMP_CORE | TMP0 | 50 | 52 |\n{rule}\n")
    assert rows("-", input=text).value(metric="TEMP_CORE") == 52
    assert summary_line(read("-", input=text).stdout, "STAT") == ["TMP0", "-", "50", "52", "51"]


def test_a_cpu_that_never_idles_is_exactly_100_percent_busy():
    text = header(opening=stat(0, 0)) + "".join(
        record(i, "", stat(0, i * (i + 1) // 2)) for i in range(1, 100))
    assert set(rows("--metric", "CPU busy*", "-", input=text).column("value")) == {"100"}


@pytest.mark.parametrize("form", ["influx", "prom"])
def test_a_polled_value_is_no_doubt(form):
    text = header("a", "SCHEMA gpu -\nFIELD busy_s count 0\nSCHEMA disk -\nFIELD busy_s count 0\n")
    text += record(1, "GPU gpu0 - 1000000000 1/scaled\nDISK sda - 1000000000 1/scaled\n")
    lines = read("--format", form, "-", input=text).stdout.splitlines()
    assert any("GPU" in line and "busy" in line for line in lines)
    doubts = [line for line in lines if line.startswith("bpfsample_doubt")]
    assert len(doubts) == 1 and "sda" in doubts[0]
