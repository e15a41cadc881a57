"""bpfsample compare, on made-up inputs and on a real run beside perf."""

import json
import os
import shutil

import pytest

from lab import ROOT, Rows, bpfsample, needs_root
from logs import START_S, closed, header, record

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def compare(tmp_path):
    """Compares two texts."""
    def with_texts(a, b, *options, **run_options):
        (tmp_path / "a").write_text(a)
        return bpfsample("compare", *options, tmp_path / "a", "-", input=b,
                         env={**os.environ, "TZ": "UTC"}, **run_options)
    return with_texts


@pytest.fixture
def table(compare):
    """Gives metric, A, B and percent of the node's rows."""
    def with_texts(a, b, *options):
        done = compare(a, b, "--format", "csv", "--node-only", *options)
        return [(row["metric"], row["a"], row["b"], row["percent"])
                for row in Rows.parse(done.stdout)]
    return with_texts


def counts(instructions, cycles=200):
    return f"COUNTER G 0 1000000000 {instructions} {cycles}\n"


def log_of(*instructions, host="a", first=1):
    return header(host) + "".join(record(first + i, counts(count))
                                  for i, count in enumerate(instructions))


def perf(**events):
    return "".join(f"{count},,{name},2000000,100.00,,\n" for name, count in events.items())


def test_largest_first_and_then_what_one_side_has(table):
    assert table(log_of(100), perf(instructions=101, cs=5, cycles=150)) == [
        ("CYCLES", "200", "150", "-25"), ("INSTRUCTIONS", "100", "101", "1"),
        ("CPI", "2", "", ""), ("cs", "", "5", "")]


def test_text(compare):
    lines = compare(log_of(100), perf(instructions=101, cs=5)).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[2:]] == [
        "", "Scope Name CPU Metric A B Difference Percent",
        "counter G = perf all INSTRUCTIONS = instructions 100 101 1 +1.00",
        "", "Only in A:", "counter G: INSTRUCTIONS (single CPUs), CYCLES, CPI",
        "", "Only in B:", "counter perf: cs"]


def test_json_is_exact_and_names_stay_text(compare):
    a, b = (header(host="=x") + record(1, counts(2**63 + more)) for more in (0, 1))
    first = json.loads(compare(a, b, "--format=json", "--metric=INSTR*").stdout.splitlines()[0])
    assert (first["host"], first["b"], first["difference"]) == ("=x", 2**63 + 1, 1)
    assert "\n'=x," in compare(a, b, "--format=csv").stdout


def test_tolerance(compare):
    a, b = log_of(100), perf(instructions=101, cycles=150)
    compare(a, b, "--tolerance", "25")
    assert "1 of 2 rows" in compare(a, b, "--tolerance", "1%", status=1).stderr
    compare(a, b, "--tolerance", "1", "--metric", "instructions")
    assert "A is 0" in compare(log_of(0), b, "--tolerance", "1000", status=1).stdout
    compare(a, b, "--tolerance", "much", status=2)


def test_no_row_in_common(compare):
    for b in (perf(cs=1), perf(**{"cycles:k": 1}), perf(cycles="<not counted>")):
        assert "no row in common" in compare(log_of(100), b, status=1).stderr


def test_modes(compare, table):
    likwid = (FIXTURES / "likwid.txt").read_text()
    assert "A counts user mode only" in compare(likwid, log_of(1)).stdout
    assert "B counts user mode only" in compare(log_of(1), perf(**{"cycles:u": 1})).stdout
    assert "modes differ" not in compare(likwid, perf(**{"cycles:u": 1})).stdout
    assert table(log_of(1), perf(**{"cycles:u": 1, "cycles": 2}))[0][:3] == ("CYCLES", "200", "2")


def test_a_stand_in_is_matched_only_where_nothing_closer_is_left(table):
    assert table(log_of(1), perf(ACTUAL_CPU_CLOCK=5, **{"cycles:u": 7}))[0][1:3] == ("200", "7")
    assert table(log_of(1), perf(ACTUAL_CPU_CLOCK=5))[0][1:3] == ("200", "5")


def test_node_only_still_says_that_the_sums_are_over_other_cpus(compare):
    b = header() + record(1, counts(1) + "COUNTER G 1 1000000000 1 1\n")
    assert "over 1 CPUs in A, and 2 in B" in compare(log_of(1), b, "--node-only").stdout


def test_regions_match_only_themselves(compare):
    likwid = (FIXTURES / "likwid.txt").read_text()
    compare(likwid, (FIXTURES / "likwid.csv").read_text(), "--tolerance", "0")
    compare(likwid, likwid.replace("solve", "setup"), status=1)
    compare(likwid + likwid.replace("solve", "setup"), log_of(1), status=1)


def test_same_host_is_compared_over_the_overlap(table):
    a, b = log_of(1, 20, 300), log_of(20, 300, 4000, first=2)
    assert ("INSTRUCTIONS", "320", "320", "0") in table(a, b)
    assert table(a, b, "--whole")[0][:3] == ("INSTRUCTIONS", "321", "4320")
    assert table(a, log_of(20, 300, 4000, first=2, host="b"))[0][1:3] == ("321", "4320")
    with_gap = log_of(1) + log_of(300, first=3)
    assert ("INSTRUCTIONS", "301", "301", "0") in table(a, with_gap)


def test_long_records_are_not_cut_where_short_ones_can_be(table):
    # A burst comes just before the shorter records start, in a long record that they half cover.
    halves = "".join(
        closed(f"TIMESTAMP {ms // 1000}\nPERFQUERY 0 {ms}\nPERFQUERY 1 {ms + 500}\n"
               f"RECORD 500000000 0\n{counts(50)}", f"END {number}")
        for number, ms in enumerate(range(START_S * 1000 + 500, (START_S + 3) * 1000, 500), 1))
    a, b = log_of(9000, 100, 100), header() + halves
    for first, second in (a, b), (b, a):
        assert ("INSTRUCTIONS", "200", "200", "0") in table(first, second)


def test_perf_is_placed_within_its_second(compare):
    b = "# started on Tue Nov 14 22:13:20 2023\n1.500000000,150,,instructions,9,100.00,,\n"
    done = compare(log_of(100, 100), b, "--format", "csv", "--tolerance", "0")
    assert "about 1.5 s from 2023-11-14T22:13:20Z" in done.stderr
    assert "uncertain by a second" in done.stderr
    assert Rows.parse(done.stdout)[0]["a_state"] == "scaled"


def perf_intervals(*instructions):
    return "# started on Tue Nov 14 22:13:20 2023\n" + "".join(
        f"{second}.000000000,{count},,instructions,1000000000,100.00,,\n"
        for second, count in enumerate(instructions, 1))


def test_a_burst_at_the_edge_is_within_the_uncertainty(compare):
    # perf started at .9, so it has in its last second what the log has in the next.
    a = log_of(100, 100, 100, 100, 100, 9000, 100, 100, first=0)
    b = perf_intervals(100, 100, 100, 8110)
    assert "  agree\n" in compare(a, b, "--tolerance=1", "--node-only").stdout
    row = Rows.parse(compare(a, b, "--format=csv").stdout)[0]
    assert float(row["uncertainty"]) >= float(row["difference"]) > 1000


def test_a_burst_before_the_log_began_is_left_out(compare):
    done = compare(log_of(*[100] * 9), perf_intervals(9000, *[100] * 8), "--tolerance=0",
                   "--format=csv")
    assert float(Rows.parse(done.stdout)[0]["uncertainty"]) <= 1


def test_the_uncertainty_hides_no_difference_of_a_steady_load(compare):
    compare(log_of(*[1000] * 5), perf_intervals(*[1040] * 5), "--tolerance=3", status=1)


def test_small_rows_come_late_and_zeros_are_folded(compare, table):
    a, b = perf(cs=1, faults=0, cycles=10**9), perf(cs=2, faults=0, cycles=11 * 10**8)
    assert [row[0] for row in table(a, b)] == ["cycles", "cs", "faults"]
    text = compare(a, b).stdout
    assert "faults" not in text and "1 row is 0 on both sides" in text


def test_the_two_kinds_of_core_of_a_hybrid_cpu_are_summed(table):
    hybrid = perf(**{"cpu_atom/instructions/u": 30, "cpu_core/instructions/u": 70})
    assert table(log_of(100), hybrid)[0] == ("INSTRUCTIONS", "100", "100", "0")
    assert len(table(hybrid, hybrid)) == 2


def test_damage_is_told_once_and_fails(compare):
    done = compare(log_of(1, 20, 300).replace(" 300 ", " 301 "), log_of(20, first=2), status=1)
    assert done.stderr.count("CRC") == 1 and "+0.00" in done.stdout


def test_damage_in_standard_input_is_told_under_its_name(compare):
    done = compare(log_of(1), log_of(1, 20).replace(" 20 ", " 21 "), status=1)
    assert "bpfsample: -:" in done.stderr


def test_hosts_are_matched_by_name(compare):
    a, b = log_of(1) + log_of(2, host="b"), log_of(3, host="b") + log_of(4, host="c")
    found = Rows.parse(compare(a, b, "--format=csv").stdout).where(cpu="", metric="INSTRUCTIONS")
    assert [(row["host"], row["a"], row["b"]) for row in found] == [
        ("b", "2", "3"), ("a", "1", ""), ("c", "", "4")]
    compare(a, perf(instructions=2), "--host=b", "--tolerance=0")


def test_snapshot_against_a_log(table):
    schemas = "SCHEMA port -\nFIELD xmit_bytes count 0\n"
    a = header(schemas=schemas) + record(1, "PORT mlx5_0:1 - 1000000000 202\n",
                                         "cpu0 100 0 30 4000 5 0 1 0 0 0\n", start=START_S + 9)
    found = table(a, (FIXTURES / "snapshot.txt").read_text())
    assert [row[0] for row in found if row[3]] == ["xmit_bytes", "Port out [MB/s]"]
    assert ("xmit_bytes", "202", "404", "100") in found


@needs_root
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.alone
def test_a_log_agrees_with_perf_beside_it(log, tmp_path):
    # A million switches drown those of other programs. perf states its start to the second, so a
    # second's rest on each side keeps the load inside the overlap.
    load = (f"sleep 1; nice -n -10 taskset -c {max(os.sched_getaffinity(0))} "
            "perf bench sched pipe -l 500000; sleep 1")
    counted = tmp_path / "perf.csv"
    bpfsample("-i", "100ms", "-g", "SOFT", "-o", log, "--", "perf", "stat", "-a", "-A", "-x,",
              "-I", "100", "-e", "cpu-clock,cs", "-o", counted, "sh", "-c", load)
    done = bpfsample("compare", "--format", "csv", "--node-only", "--tolerance", "5", log, counted)
    found = Rows.parse(done.stdout).where(b_name="perf")
    assert "overlap" in done.stderr
    assert sorted(found.column("metric")) == ["CONTEXT_SWITCHES", "CPU_CLOCK"]
    assert int(found.where(b_metric="cs")[0]["a"]) > 400000
    # Only the switches have the wide tolerance: another test's may fall across the overlap's edge.
    [clock] = found.where(metric="CPU_CLOCK")
    assert float(clock["b"]) == pytest.approx(float(clock["a"]), rel=0.01)
