"""Campaigns: groups of repeated runs, their scatter, and one table of them all."""

import statistics

import pytest

from lab import Rows, bpfsample, needs_root, report
from logs import START_S, closed, header, write

TIMES = {1: [10.0, 10.4, 9.9], 2: [5.1, 5.0, 5.5], 4: [5.3, 4.9, 5.2]}


def one_run(number, seconds, own=None, host="a"):
    start, ns = START_S + 100 * number, round(seconds * 1e9)
    own = own or f"COUNTER G 0 {ns} 1000 {round(200 * seconds)}\n"
    return header(host) + closed(
        f"TIMESTAMP {start}\nPERFQUERY 0 {start}000\n"
        f"PERFQUERY {round(seconds)} {start * 1000 + ns // 10**6}\nRECORD {ns} 0\n{own}", "END 1")


@pytest.fixture
def campaign(tmp_path):
    for processes, times in TIMES.items():
        for repeat, seconds in enumerate(times):
            write(tmp_path / f"NP:{processes}" / f"REP:{repeat}" / "a.log",
                  one_run(10 * processes + repeat, seconds))
    return tmp_path


def wide(*arguments):
    return Rows.parse(bpfsample("report", "--format", "wide", *arguments).stdout)


def repeats(*arguments, **options):
    rows = Rows.parse(bpfsample("compare", "--format", "csv", *arguments, **options).stdout)
    return {row["row"]: row for row in rows}


@pytest.mark.parametrize("options, baseline", [
    ([], 1), (["--baseline", "NP:2"], 2), (["--baseline", "np=4"], 4)])
def test_groups_have_runs_mean_spread_and_speed_up(campaign, options, baseline):
    rows = report(campaign, "--group-by", "NP", *options).where(scope="campaign")
    text = bpfsample("report", "--group-by", "NP", *options, campaign).stdout
    for processes, times in TIMES.items():
        wanted = [statistics.mean(times), 3, statistics.stdev(times),
                  statistics.mean(TIMES[baseline]) / statistics.mean(times)]
        assert [rows.value(host=f"NP:{processes}", metric=metric) for metric in (
            "mean_time_s", "runs", "spread_s", "speedup")] == pytest.approx(wanted, abs=1e-6)
        line = next(line for line in text.splitlines() if f" NP:{processes} " in line)
        assert [float(cell) for cell in line.split("|")[3:7]] == pytest.approx(wanted, abs=0.006)


def test_one_run_has_no_spread_and_a_wrong_baseline_is_refused(campaign):
    rows = report(campaign, "--group-by", "NP,REP").where(metric="spread_s")
    assert len(rows) == 9 and rows.states() == ["undefined"]
    for baseline, count in ("NP:3", 0), ("NP:1", 3):
        done = bpfsample("report", "--group-by", "NP,REP", "--baseline", baseline, campaign,
                         status=1)
        assert f"{count} groups match" in done.stderr and "NP:1-REP:0" in done.stderr
        assert not done.stdout


def test_wide_has_a_row_for_each_run_with_its_labels(campaign):
    rows = wide("--total", campaign)
    assert [(row["NP"], row["REP"], float(row["time_s"])) for row in rows] == [
        (str(processes), str(repeat), seconds)
        for processes, times in TIMES.items() for repeat, seconds in enumerate(times)]
    assert set(rows.column("counter.G.INSTRUCTIONS")) == {"1000"}
    assert float(rows[0]["counter.G.CPI"]) == 2
    groups = wide("--group-by", "NP", campaign)
    assert groups.column("NP") == ["1", "2", "4"] and set(groups.column("campaign.runs")) == {"3"}


def test_wide_fills_late_columns_names_doubts_and_keeps_text(tmp_path):
    write(tmp_path / "a.log", one_run(1, 1))
    write(tmp_path / 'CMD:=1+1,"x"' / "a.log",
          one_run(2, 1, "COUNTER G 0 1000000000 7/partial -\nMEMORY - - 1 5\n"))
    first, second = wide(tmp_path)
    assert None not in [*first, *first.values(), *second, *second.values()]
    assert (first["CMD"], first["memory.available_bytes"], first["doubts"]) == ("", "", "")
    assert (second["CMD"], second["memory.available_bytes"]) == ("'=1+1,\"x\"", "5")
    assert second["counter.G.CYCLES"] == ""
    assert second["doubts"] == "counter.G.INSTRUCTIONS=partial"


def test_wide_totals_runs_without_labels_as_one_host(log):
    log.write_text(one_run(1, 1) + one_run(2, 1))
    assert wide("--total", log).column("counter.G.INSTRUCTIONS") == ["2000"]
    assert len(wide(log)) == 2


def test_compare_says_whether_a_difference_is_beyond_the_scatter(campaign):
    time = repeats(campaign / "NP:1", campaign / "NP:2")["Time [s]"]
    assert time["verdict"] == "beyond scatter"
    assert float(time["percent"]) == pytest.approx(100 * (5.2 / 10.1 - 1))
    # Both variances are 0.07, so there are 4 degrees of freedom.
    assert float(time["margin_percent"]) == pytest.approx(100 * 2.776 * (0.14 / 3) ** 0.5 / 10.1)
    alike = repeats(campaign / "NP:2", campaign / "NP:4", "--tolerance", 0.1)
    assert {row["verdict"] for row in alike.values()} == {"within scatter"}
    done = bpfsample("compare", campaign / "NP:1", campaign / "NP:2", "--tolerance", 3, status=1)
    assert "3 runs" in done.stdout and "beyond their scatter" in done.stderr


def test_compare_takes_unlabelled_repeats_when_told(tmp_path):
    for number, name in enumerate(["a/1", "a/2", "b/1", "b/2"]):
        write(tmp_path / f"{name}.log", one_run(number, 1 + number))
    assert repeats("--repeats", tmp_path / "a", tmp_path / "b")["Time [s]"]["b_mean"] == "3.5"
    assert "scatter" not in bpfsample("compare", tmp_path / "a", tmp_path / "b").stdout
    assert "two runs or more" in bpfsample("compare", "--repeats", tmp_path / "a",
                                           tmp_path / "b/1.log", status=1).stderr


@needs_root
def test_the_sampler_makes_the_folders_of_a_label_path(tmp_path):
    bpfsample("-g", "SOFT", "-o", tmp_path / "runs/NP:4/REP:1/a.log", "--", "true")
    assert wide("--total", tmp_path).column("NP") == ["4"]
    bpfsample("-g", "SOFT", "-o", tmp_path / "mistyped/a.log", "--", "true", status=1)


def perf_run(second, seconds):
    return (f"# started on Tue Nov 14 22:13:{second:02} 2023\n\n"
            " Performance counter stats for './app':\n\n"
            f"    1,000      page-faults\n\n    {seconds:.9f} seconds time elapsed\n")


@pytest.mark.parametrize("starts, seconds, runs, is_guess", [
    ((0, 2, 5), 2.9, 3, False), ((0, 1, 1), 2.9, 1, False), ((0, 1, 1), 0.3, 1, True)])
def test_files_of_perf_are_repeats_if_one_ran_after_the_other(tmp_path, starts, seconds, runs,
                                                              is_guess):
    for number, start in enumerate(starts):
        write(tmp_path / "NP:1" / f"{number}.txt", perf_run(start, seconds))
    done = bpfsample("report", "--group-by=NP", "--format=csv", tmp_path)
    assert Rows.parse(done.stdout).value(metric="page-faults") == 3000 / runs
    assert ("REP:1" in done.stderr) == is_guess


def test_a_tolerance_for_repeats_is_of_the_selected_rows(campaign, tmp_path_factory):
    sides = campaign / "NP:1", campaign / "NP:2"
    assert "Time [s]" in repeats(*sides, "--tolerance=3", "--metric=INSTRUCTIONS")
    repeats(*sides, "--tolerance=3", "--metric=CYCLES", status=1)
    other = tmp_path_factory.mktemp("perf")
    for repeat, seconds in enumerate(TIMES[1]):
        write(other / f"REP:{repeat}" / "perf.txt", perf_run(15 * repeat, seconds))
    assert "nothing to check" in bpfsample("compare", "--tolerance=3", sides[0], other,
                                           status=1).stderr


def test_the_margin_has_welchs_fractional_degrees_of_freedom(tmp_path):
    for side, times in enumerate([(9, 10, 11), (18, 20, 22)]):
        for repeat, seconds in enumerate(times):
            write(tmp_path / f"N:{side}/REP:{repeat}/a.log", one_run(3 * side + repeat, seconds))
    # 50 / 17 degrees of freedom, for which t is 3.219.
    time = repeats(tmp_path / "N:0", tmp_path / "N:1")["Time [s]"]
    assert float(time["margin_percent"]) == pytest.approx(10 * 3.219 * (5 / 3) ** 0.5, rel=0.005)


def test_groups_that_agree_have_no_worst(campaign):
    assert "Worst group" in bpfsample("report", "--group-by=NP", campaign).stdout
    for processes in 1, 2:
        write(campaign / f"alike/NP:{processes}/a.log", one_run(processes, 1))
    assert "Worst group" not in bpfsample("report", "--group-by=NP", campaign / "alike").stdout


@pytest.mark.parametrize("starts, seconds", [((0, 3, 6), 2.9), ((0, 0, 1), 0.3)])
def test_runs_that_perf_appended_are_repeats(tmp_path, starts, seconds):
    write(tmp_path / "NP:1.txt", "".join(perf_run(start, seconds) for start in starts))
    rows = report(tmp_path, "--group-by=NP")
    assert [rows.value(metric=name) for name in ("page-faults", "runs", "mean_time_s")] == [
        1000, 3, seconds]
    assert wide("--total", tmp_path).column("counter.perf.page-faults") == ["1000"] * 3


def test_a_campaigns_rows_can_be_selected_alone(campaign):
    rows = report(campaign, "--group-by=NP", "--scope=campaign")
    assert len(rows) == 12 and set(rows.column("scope")) == {"campaign"}
    assert report(campaign, "--group-by=NP", "--metric=runs").numbers() == [3] * 3
    assert list(wide("--group-by=NP", "--metric=speedup", campaign)[0])[4:] == [
        "NP", "campaign.speedup", "doubts"]
