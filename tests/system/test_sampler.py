"""The main job on this machine: records, their timing, and the numbers in them."""

import os
import re
import shutil
import signal
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import pytest

from lab import (BPFSAMPLE, Sampler, bpfsample, needs_root, records, report, run, wait_until)

pytestmark = needs_root


def times_ms(record):
    return [int(ms) for ms in re.findall(r"^PERFQUERY \d+ (\d+)$", record, re.M)]


def test_record_has_the_older_parts_in_order(log):
    done = bpfsample("-i", "0.1", "-n", 2, "-I", "lo", "-P", "none", "-g", "SOFT", "-o", log)
    assert log.read_text().startswith("BPFSAMPLE 1\n")
    first, second = records(log.read_bytes())
    assert re.fullmatch(
        r"TIMESTAMP (\d+)\nPERFQUERY 0 \1\d{3}\nPERFQUERY \d+ \d+\nInter-\|.*\n face \|.*\n"
        r"( *\S+:( +\d+){16}\n)+ +total +used +free +shared +buff/cache +available\n"
        r"Mem:( +\d+){6}\nSwap:( +\d+){3}\ncpu  .*\n(cpu\d+ .*\n)+intr .*\n([a-z_]+ .*\n)+"
        r"([A-Z]+ .*\n)+-{80}\n(?s:.*)Group 1: SOFT\n(?s:.*)Group 2: TRAFFIC\n(?s:.*)"
        r"END 1 [0-9a-f]{8}\n", first)
    assert times_ms(first)[1] == times_ms(second)[0]
    assert done.stdout.count("Group 1: SOFT") == 1
    assert done.stdout in bpfsample("report", "--total", log).stdout
    assert done.stderr == ""


def test_no_tables_and_stdout():
    done = bpfsample("-i", "10ms", "-n", 3, "--no-tables", text=False)
    assert len(records(done.stdout)) == 3
    assert b"+--" not in done.stdout


def test_a_thousand_records_have_no_gap_and_no_drift(log):
    bpfsample("-i", "10ms", "-n", 1000, "-I", "lo", "-o", log)
    found = records(log.read_bytes())
    assert [int(record.split()[-2]) for record in found] == list(range(1, 1001))
    spans = [times_ms(record) for record in found]
    assert all(earlier[1] == later[0] for earlier, later in zip(spans, spans[1:]))

    rows, total = report(log), report(log, "--total")
    # A busy machine may make a record late, or one cover two intervals, but the beat stays.
    lost = rows.where(metric="lost_records").numbers()
    lateness = [end - spans[0][0] - 10 * (i + 1 + sum(lost[:i + 1]))
                for i, (_, end) in enumerate(spans)]
    assert abs(min(lateness[-200:])) <= 5

    sums = {}
    for row in rows:
        key = row["scope"], row["name"], row["cpu"], row["metric"]
        sums[key] = sums.get(key, 0) + Decimal(row["value"] or 0)
    counts = [row for row in total if row["value"] and (
        row["scope"] in ("traffic", "netdev", "time", "sampler", "disk", "pressure")
        or row["scope"] == "counter" and re.fullmatch("[A-Z0-9_]{4,}", row["metric"]))]
    assert {row["scope"] for row in counts} >= {"counter", "traffic", "netdev", "time", "sampler"}
    for row in counts:
        assert Decimal(row["value"]) == sums[row["scope"], row["name"], row["cpu"], row["metric"]]


def test_readings_come_from_the_tick(log):
    def mostly_by_ticks():
        forced = [int(line.split()[5]) for line in log.read_text().rpartition("\nEND ")[0]
                  .splitlines() if line.startswith("SAMPLER ")]
        return len(forced) >= 50 and forced[-50:].count(0) >= 48

    # A busy machine holds ticks up now and then, so wait for a calm stretch.
    with Sampler(log, "-i", "30ms", "--no-tables"):
        wait_until(mostly_by_ticks)
    assert report(log).where(metric="forced_reads").numbers().count(0) >= 48


def test_endless_run_lines_up_with_the_wall_clock(log):
    def records_on_time():
        return sum(times_ms(record)[1] % 250 <= 5 for record in records(log.read_bytes()))

    with Sampler(log, "-i", "0.25"):
        wait_until(lambda: records_on_time() >= 3, timeout=20)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_writes_a_last_short_record(log, number):
    with Sampler(log, "-i", "1h", "-n", 5) as sampler:
        sampler.process.send_signal(number)
        assert "Group 1" in sampler.process.communicate(timeout=20)[0]
        assert sampler.process.returncode == 0
    assert len(records(log.read_bytes())) == 1


@pytest.mark.parametrize("duration_ms, count", [(1000, 2), (1400, 3)])
def test_duration(log, duration_ms, count):
    bpfsample("-i", "0.5", "-S", f"{duration_ms}ms", "-o", log)
    found = records(log.read_bytes())
    assert len(found) <= count <= len(found) + report(log, "--total").value(metric="lost_records")
    assert times_ms(found[-1])[1] - times_ms(found[0])[0] > duration_ms - 100


def test_cpu_list_limits_counters_but_not_traffic(log):
    bpfsample("-c", 0, "-I", "lo", "-o", log, "--", "true")
    rows = report(log)
    assert set(rows.where(scope="counter").column("cpu")) == {"0", ""}
    assert len(set(rows.where(scope="traffic").column("cpu"))) == os.cpu_count() + 1


def test_all_cpus_are_counted_from_inside_a_narrow_cpuset(log):
    run("taskset", "-c", 0, BPFSAMPLE, "-i", "20ms", "-n", 3, "-g", "SOFT", "-o", log)
    clocks = report(log, "--total").where(metric="CPU_CLOCK")
    assert clocks.column("state") == ["ok"] * (os.cpu_count() + 1)


needs_perf = pytest.mark.skipif(run("sh", "-c", "perf version", status=None).returncode != 0,
                                reason="there is no perf for this kernel")


def beside_perf(log, group, events, load):
    """Our totals, and those of perf stat run around us and inside us."""
    def perf(name):
        return ["perf", "stat", "-a", "-x,", "-e", events, "-o", log.with_name(name), "--"]

    run(*perf("outer"), BPFSAMPLE, "-i", "0.1", "-g", group, "-o", log, "--", *perf("inner"), *load)
    outer, inner = ({line.split(",")[2]: float(line.split(",")[0])
                     for line in log.with_name(name).read_text().splitlines()[2:]}
                    for name in ("outer", "inner"))
    return inner, report(log, "--total").where(scope="counter"), outer


@needs_perf
def test_soft_counts_agree_with_perf_stat(log, program):
    inner, ours, outer = beside_perf(
        log, "SOFT", "cpu-clock,context-switches,cpu-migrations,page-faults",
        ["sh", "-c", f"perf bench sched pipe -l 50000; {program('touch_pages')} 500000"])
    for event in inner:
        count = ours.value(metric=event.upper().replace("-", "_"))
        assert inner[event] <= count / (1e6 if event == "cpu-clock" else 1) <= outer[event]
    assert inner["page-faults"] > 500000


@needs_perf
def test_hardware_counts_agree_with_perf_stat(log, program):
    if "not supported" in run("perf", "stat", "-e", "instructions", "true", status=None).stderr:
        pytest.skip("this machine has no PMU")
    inner, ours, outer = beside_perf(log, "instructions", "instructions",
                                     [program("loop"), 5000000000])
    count = ours.value(metric="instructions", state=None)
    assert 0.99 * inner["instructions"] <= count <= 1.01 * outer["instructions"]


def test_memory_agrees_with_free(log):
    before = bpfsample("--no-tables", "-o", log, "--", "free", "-b").stdout.splitlines()[1].split()
    after = run("free", "-b").stdout.splitlines()[1].split()
    rows = report(log).where(scope="memory")
    least, most = sorted(int(words[6]) for words in (before, after))
    assert rows.value(metric="total_bytes") == int(after[1])
    assert 0.9 * least < rows.value(metric="available_bytes") < 1.1 * most


def test_resident_memory_is_small(log):
    with Sampler(log, "-i", "10ms", "-I", "lo") as sampler:
        sampler.wait_for_records(20)
        status = Path(f"/proc/{sampler.process.pid}/status").read_text()
    assert int(re.search(r"VmRSS:\s+(\d+)", status)[1]) <= 6 * 1024


@pytest.mark.alone
def test_a_sample_opens_and_allocates_nothing(log, tmp_path, namespace):
    namespace().run("strace", "-o", tmp_path / "trace", BPFSAMPLE, "-i", "50ms", "-n", 20, "-I",
                    "lo", "-P", "none", "-o", log)
    samples = re.split(r'write\(\d+, "TIMESTAMP.*', (tmp_path / "trace").read_text())[5:-1]
    calls = {name for sample in samples for name in re.findall(r"^(\w+)\(", sample, re.M)}
    assert "pread64" in calls
    assert not calls & {"openat", "mmap", "clone", "clone3", "socket"}
    assert "BPF_MAP" not in "".join(samples)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_commands_status_becomes_ours(log, script, status):
    bpfsample("-o", log, "--", "sh", "-c", script, status=status)
    assert len(records(log.read_bytes())) == 1


def test_command_that_does_not_exist(log):
    done = bpfsample("-g", "SOFT", "-o", log, "--", "no-such-program", status=127)
    assert "cannot run no-such-program" in done.stderr


def test_command_does_not_run_if_we_cannot_start(tmp_path):
    bpfsample("-o", tmp_path / "no" / "log", "--", "touch", tmp_path / "ran", status=1)
    assert not (tmp_path / "ran").exists()


def test_command_gets_our_sigterm(log):
    started = log.with_name("started")
    with Sampler(log, "--", "sh", "-c", 'touch "$0"; exec sleep 100', started) as sampler:
        wait_until(started.exists)
        sampler.stop(status=128 + signal.SIGTERM)
    assert len(records(log.read_bytes())) == 1


def test_command_runs_as_sudos_caller_and_inherits_nothing(log):
    # While it starts a program the shell blocks all signals, so the last takes its place.
    script = "id -u; id -G; ls /proc/$$/fd; exec grep -E '^(Cap[IPEA]|Sig[BI])' /proc/$$/status"
    plain = run("setpriv", "--reuid=65534", "--regid=65534", "--init-groups", "sh", "-c", script)
    ours = bpfsample("--no-tables", "-I", "lo", "-o", log, "--", "sh", "-c", script,
                     env=os.environ | {"SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert ours.stdout == plain.stdout
    assert ours.stdout.startswith("65534\n")


def test_two_capabilities_suffice_and_the_command_gets_none(open_folder):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel demands CAP_SYS_ADMIN for perf events")
    shutil.copy(BPFSAMPLE, open_folder)
    done = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
               "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon", "./bpfsample",
               "-I", "lo", "--no-tables", "-o", "run.log", "--", "grep", "^Cap[IPEA]",
               "/proc/self/status", cwd=open_folder)
    assert {int(line.split()[1], 16) for line in done.stdout.splitlines()} == {0}
    assert set(report(open_folder / "run.log").where(scope="traffic").column("state")) == {"ok"}


def test_nothing_stays_in_the_kernel_after_a_kill(log):
    def exists(kind, number):
        # The exit status of bpftool 7.5 does not tell.
        return run("bpftool", kind, "show", "id", number, status=None).stdout != ""

    with Sampler(log, "-I", "lo") as sampler:
        described = "".join(path.read_text()
                            for path in Path(f"/proc/{sampler.process.pid}/fdinfo").iterdir())
        ours = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", described, re.M))
        assert {kind for kind, _ in ours} == {"prog", "map", "link"}
        assert all(exists(*each) for each in ours)
        sampler.process.kill()
        sampler.process.communicate()
    for each in ours:
        wait_until(lambda: not exists(*each))


def test_stopped_sampler_covers_the_gap_with_one_record(log):
    with Sampler(log, "-i", "20ms", "-g", "SOFT") as sampler:
        sampler.wait_for_records()
        sampler.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        sampler.process.send_signal(signal.SIGCONT)
        sampler.wait_for_records(3)
    total = report(log, "--total")
    assert total.value(metric="lost_records") >= 20
    length_s = float(total[0]["end"]) - float(total[0]["start"])
    assert total.value(metric="CPU_CLOCK", cpu=0) / 1e9 == pytest.approx(length_s, rel=0.1)


def test_reader_of_stdout_going_away_ends_the_run():
    with subprocess.Popen([BPFSAMPLE, "-i", "10ms"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(timeout=20) == 1


def test_decimal_comma_locale_changes_nothing(tmp_path, log):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8")
    german = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE.UTF-8"}
    assert run("/usr/bin/printf", "%.1f", 1, env=german).stdout == "1,0"
    done = bpfsample("-i", "0.05", "-n", 2, "-o", log, env=german)
    assert not re.search(r"\| +\d+,\d", done.stdout)
    assert report(log, env=german) == report(log)
