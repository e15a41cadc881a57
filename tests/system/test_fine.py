"""--fine, --peaks and report --fine, against loads whose shape is known."""

import bisect
import cmath
import re
import statistics
import time
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

import logs
from lab import (BPFSAMPLE, PROGRAMS, PROMPTLY, Rows, Sampler, bpfsample, guest_files, needs_root,
                 records, report)
from network import connect

ARM64 = ["--arch", "arm64", "--skip-idle", "--add", PROGRAMS / "square_wave.c",
         "--add", PROGRAMS / "loop.c", "--add", PROGRAMS / "own_counters.c"]
STEPPED = ["--scope", "counter,traffic"]


def seconds(row):
    return float(Decimal(row["end"]) - Decimal(row["start"]))


def sums(rows):
    """The counts, which are the metrics without a blank in their name."""
    found = Counter()
    for row in rows:
        if row["value"] and " " not in row["metric"] and row["metric"] != "CPI":
            found[row["scope"], row["name"], row["cpu"], row["metric"]] += int(row["value"])
    return found


def check_steps(log):
    """Each CPU's steps and the node's add up to the intervals, and a CPU's never overlap."""
    steps = report(log, "--fine", *STEPPED)
    assert sums(steps) == sums(report(log, *STEPPED)) != Counter()
    assert (sums(report(log, "--fine", "--total", *STEPPED))
            == sums(report(log, "--total", *STEPPED)))
    ends = defaultdict(Decimal)
    for row in steps:
        key = row["name"], row["cpu"], row["metric"]
        if row["cpu"] and row["state"] == "ok":
            assert ends[key] <= Decimal(row["start"]) + Decimal("0.000001"), row
            ends[key] = Decimal(row["end"])
    return steps


def strongest_period_ms(rows):
    """By a Fourier transform over the steps' own times."""
    origin = Decimal(rows[0]["start"])
    steps = [(float(Decimal(row["start"]) - origin) + seconds(row) / 2, seconds(row),
              int(row["value"])) for row in rows]
    mean = sum(step[2] for step in steps) / sum(step[1] for step in steps)
    return max(range(4, 50), key=lambda period_ms: abs(sum(
        (count - mean * length) * cmath.exp(2000j * cmath.pi * at / period_ms)
        for at, length, count in steps)))


@pytest.fixture
def wave(program, namespace, log):
    """Samples a square wave in packets, and gives the time of each."""
    def sample(period_ms, periods, *options):
        home = namespace()
        home.ip("link set lo up")
        done = home.run(*PROMPTLY, BPFSAMPLE, "-I", "lo", "--no-tables", "-o", log, *options, "--",
                        program("square_wave"), "packets", period_ms, periods)
        return [int(line) / 1e6 for line in done.stdout.split()]

    return sample


@needs_root
@pytest.mark.alone
def test_square_wave_in_packets_is_recovered(wave, log):
    sent = wave(14, 70, "-i", "0.3", "--fine", "1ms")
    steps = check_steps(log)
    packets = steps.where(metric="tx_packets", cpu="")
    assert sum(packets.numbers()) == len(sent)
    assert strongest_period_ms(packets) == 14
    assert statistics.median(map(seconds, packets)) == pytest.approx(0.001, rel=0.01)
    # CPU_CLOCK counts nanoseconds, so it is a second measure of each step's length.
    for cpu in set(steps.column("cpu")) - {""}:
        clock = steps.where(metric="CPU_CLOCK", cpu=cpu)
        assert 0 not in clock.numbers()
        assert statistics.median(abs(int(row["value"]) / 1e9 - seconds(row))
                                 for row in clock) < 20e-6
        assert clock.column("start")[1:] == clock.column("end")[:-1]
    so_far, errors = 0, []
    for row in packets:
        so_far += int(row["value"])
        errors.append(abs(so_far - bisect.bisect(sent, float(row["end"]))))
    assert statistics.median(errors) <= 2, "of 20 in a step"


@needs_root
@pytest.mark.alone
def test_peak_of_a_burst_is_right(wave, log):
    sent = wave(1400, 1, "-i", 10, "--peaks")
    # The truth depends a little on where the steps begin.
    truths = [10 * max(Counter(int((at - sent[0] + shift / 100) * 10) for at in sent).values())
              for shift in range(10)]
    peaks = report(log).where(scope="peak", name="lo")
    peak = peaks.value(metric="tx_packets_peak_per_s", state=None)
    assert 0.95 * min(truths) <= peak <= 1.05 * max(truths)
    assert peaks.value(metric="tx_bytes_peak_per_s", state=None) == pytest.approx(1000 * peak, 1e-3)
    assert "\nSTEPS " not in log.read_text()
    assert sum(map(len, re.findall(r"^PEAK .*\n", records(log.read_bytes())[0], re.M))) <= 200


@needs_root
@pytest.mark.alone
def test_peak_is_of_the_sum_over_cpus_and_interfaces_at_one_time(namespace, log):
    near, far = namespace(), namespace()
    connect(near, far)
    near.ip("link set lo up")
    with (near.discard(), far.discard(),
          Sampler(log, "-i", 60, "-n", 1, "-I", "lo", "-I", "ib0", "--peaks=50ms",
                  prefix=near.prefix)):
        for cpu, address in (0, "127.0.0.1"), (1, "10.0.0.2"):
            time.sleep(0.2)
            near.send(address, 100, 10, cpu=cpu)
        time.sleep(0.2)
    rows = report(log)
    assert sum(rows.where(scope="traffic", metric="tx_packets", cpu="").numbers()) == 200
    assert 0 < rows.value(metric="tx_packets_peak_per_s", name="", state=None) <= 1.05 * 100 / 0.05


@needs_root
@pytest.mark.alone
def test_stalled_sampler_marks_lost_steps_and_keeps_its_totals(namespace, log):
    home = namespace()
    home.ip("link set lo up")
    with home.discard(), Sampler(log, "-i", "0.1", "-I", "lo", "--fine", "1ms", "--peaks=10ms",
                                 prefix=home.prefix) as sampler:
        sampler.wait_for_records()
        with sampler.between_records():
            home.send("127.0.0.1", 50, 10, cpu=0)
            home.run(*PROMPTLY, "taskset", "-c", 0, "timeout", 1, "sh", "-c", "while :; do :; done",
                     status=124)
        sampler.wait_for_records()
    assert "fine steps were overwritten" in sampler.stderr
    rows = report(log)
    assert rows.where(scope="traffic").states() == ["ok"]
    assert max(rows.where(metric="lost_steps").numbers()) > 100
    assert "partial" in rows.where(metric="tx_packets_peak_per_s").states()
    assert report(log, "--total").where(metric="tx_packets_peak_per_s").states() == ["partial"]
    steps = check_steps(log).where(metric="tx_packets", cpu=0)
    assert steps.states()[:3] == ["ok", "partial", "ok"]
    lost = steps.where(state="partial")[0]
    assert seconds(lost) > 0.1 and lost["value"] == "50"


@needs_root
def test_interfaces_that_come_and_go_keep_true_steps(namespace, log):
    near, far = namespace(), namespace()
    with far.discard(), Sampler(log, "-i", "0.2", "-I", "ib*", "--fine", "5ms", "--peaks=20ms",
                                prefix=near.prefix) as sampler:
        near.ip("link add ib8 type veth peer name ib9")
        for _ in range(2):
            connect(near, far)
            sampler.wait_for_records()
            near.send("10.0.0.2", 30, 10)
            sampler.wait_for_records()
            near.ip("link del ib0")
        sampler.wait_for_records()
    steps = check_steps(log).where(name="ib0", metric="tx_packets")
    busy = Rows(row for row in steps if row["cpu"] and row["value"] != "0")
    assert sum(busy.numbers()) == 60 and busy.states() == ["ok"]
    assert min(map(seconds, busy)) < 0.1


@needs_root
def test_steps_that_cannot_fit_are_refused_before_the_log_is_made(log):
    done = bpfsample("-i", "1h", "--fine", "1ms", "-o", log, status=1)
    assert "MiB" in done.stderr or "do not fit" in done.stderr
    assert "steps fit" in done.stderr and not log.exists()


@pytest.mark.parametrize("options, status, cause", [
    ("--fine 0.5ms", 2, "1ms or more"),
    ("-i 1 --fine 1", 2, "shorter than the interval"),
    ("-i 0.1 --peaks", 2, "shorter than the interval"),
    ("--fine 10ms --peaks=1ms", 2, "no shorter than"),
    ("--only memory --peaks", 1, "need counters or traffic"),
])
def test_senseless_steps_are_refused(options, status, cause):
    assert cause in bpfsample(*options.split(), "-n", 1, status=status).stderr


# CPU 1 skips the tick at half a second.
STEPS = """\
COUNTER G 0 1000000000 100 200
COUNTER G 1 1000000000 80 -
FINE 250000000 0 1699999995000000000
TICKS 0 0 5250000 250000 250000
TICKS 1 0 5250000 500000
STEPS counter G 0 5000000000 10,200 0*2 90
STEPS counter G 1 5000000000 10 60 10
"""


def test_a_skipped_tick_makes_one_longer_step(log):
    log.write_text(logs.header() + logs.record(1, STEPS))
    steps = logs.rows("--fine", "--metric", "INSTRUCTIONS", log)
    assert [(seconds(row), row["value"]) for row in steps.where(cpu=1)] == [
        (0.25, "10"), (0.5, "60"), (0.25, "10")]
    node = steps.where(cpu="")
    assert node.numbers() == [20, 30, 30, 100]
    assert node.column("state") == ["ok", "scaled", "scaled", "ok"]
    assert logs.rows("--fine", "--metric", "INSTRUCTIONS", "--node-only", log) == node
    assert logs.rows("--fine", "--metric", "INSTRUCTIONS", "--node-only", "--from",
                     f"{logs.START_S}.75", log) == node[3:]


def test_steps_that_do_not_add_up_are_left_out_with_a_message(log):
    log.write_text(logs.header() + logs.record(1, STEPS.replace(" 60 ", " 61 ")))
    done = logs.read("--fine", "--format", "csv", log, status=1)
    assert "do not add up" in done.stderr
    assert Rows.parse(done.stdout).value(metric="INSTRUCTIONS", state="partial") == 180
    assert logs.rows(log).value(metric="INSTRUCTIONS") == 180


def test_a_log_without_steps_says_so(log):
    log.write_text(logs.header() + logs.record(1))
    assert "no fine steps" in logs.read("--fine", log, status=1).stderr


def test_summarys_highest_is_the_peak(log):
    schemas = ("SCHEMA traffic -\nFIELD tx_bytes count 0\n"
               "SCHEMA peak -\nFIELD tx_bytes_peak_per_s peak 0 - - across=max\n")
    log.write_text(logs.header(schemas=schemas) + "".join(
        logs.record(number, f"TRAFFIC ib0 0 1000000000 {mean}000000\n"
                            f"PEAK ib0 - 1000000000 {peak}000000\n")
        for number, mean, peak in ((1, 87, 836), (2, 13, 20))))
    cells = re.search(r"IP out \[MB/s\](.*)", logs.read("--total", log).stdout)[1].split("|")
    assert [float(cells[i]) for i in (1, 2, 4)] == [50, 13, 836]
    assert "tx_bytes_peak_per_second{" in logs.read("--format", "prom", log).stdout


@pytest.fixture(scope="module", params=["5.10", "6.12"])
def arm64(request, tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), """
        sleep 3  # The kernel's threads still have work from the boot, and would take the CPU.
        bpfsample -i 0.1 --user -g instructions --fine 1ms -o wave -- square_wave instructions 14 15
        seven=instructions,r08,cycles,r11,r01,r02,r03
        bpfsample -i 0.1 --user -g $seven -g r04,r05,r06,r07 --fine 10ms -o shared -- loop 150000000
        bpfsample -i 0.1 --fine 5ms --peaks=20ms -o yield -- sh -c '
            sleep 0.25; own_counters 6 0.2; sleep 0.7'
        """, *ARM64, "--kernel", request.param)


def test_square_wave_in_instructions_is_recovered(arm64):
    steps = check_steps(arm64 / "wave").where(metric="instructions", cpu=0)
    assert strongest_period_ms(steps) == 14
    rates = sorted(int(row["value"]) / seconds(row) for row in steps)
    assert rates[len(rates) // 4] == 0
    assert rates[len(rates) * 3 // 4] == pytest.approx(rates[len(rates) * 9 // 10], rel=0.02)


def test_multiplexed_steps_are_estimates_that_add_up(arm64):
    steps = check_steps(arm64 / "shared").where(metric="instructions", cpu=0, state="scaled")
    rates = [int(row["value"]) / seconds(row) for row in steps[1:8]]
    assert len(rates) == 7 and max(rates) < 1.3 * min(rates)


def test_steps_are_missing_while_the_group_yields(arm64):
    steps = check_steps(arm64 / "yield").where(metric="INSTRUCTIONS", cpu=0)
    assert steps.states() == ["ok", "missing", "partial", "ok"]
    assert 0 not in steps.numbers()
    peaks = report(arm64 / "yield").where(metric="INSTRUCTIONS_peak_per_s")
    assert "missing" in peaks.states() and 0 not in peaks.numbers()


@pytest.mark.alone
def test_steps_go_on_after_a_cpu_was_offline(tmp_path):
    guest_files(tmp_path, """
        count() { cat log 2>/dev/null | grep -c ^END || true; }
        await() { goal=$(($(count) + $1)); until [ $(count) -ge $goal ]; do sleep 0.1; done; }
        bpfsample -i 0.3 -I lo --fine 20ms --peaks=60ms -o log & await 2
        echo 0 >/sys/devices/system/cpu/cpu1/online; await 2
        echo 1 >/sys/devices/system/cpu/cpu1/online; await 3
        taskset -c 1 ping -qc 5 -i 0.05 127.0.0.1; await 2
        kill $!; wait $!
        """, "--cpus", 2)
    steps = check_steps(tmp_path / "log")
    clock = steps.where(metric="CPU_CLOCK", cpu=1)
    assert clock.states() == ["ok", "missing", "ok"] and 0 not in clock.numbers()
    assert steps.where(metric="CPU_CLOCK", cpu="", state="partial")
    pings = [row for row in steps.where(metric="tx_packets", cpu=1) if row["value"] != "0"]
    assert sum(Rows(pings).numbers()) == 10 and min(map(seconds, pings)) < 0.1


@needs_root
def test_lines_of_steps_show_milliseconds(log):
    bpfsample("-g", "SOFT", "-i", 1, "--fine", "10ms", "-o", log, "--", "sleep", 0.1)
    text = bpfsample("report", "--fine", "--format", "line", log).stdout
    assert re.search(r"^\d\d:\d\d:\d\d\.\d{3}\b", text, re.M)


def test_steps_and_peaks_of_16_cpus_add_up(tmp_path):
    senders = 3, 15
    files = guest_files(tmp_path, f"""
        bpfsample -i 0.1 -I lo --no-tables --fine 1ms --peaks=1ms -o wave -- sh -c '
            for cpu in {" ".join(map(str, senders))}; do
                taskset -c $cpu square_wave packets 20 8 >sent$cpu &
            done; wait'
        """, *ARM64, "--cpus", 16)
    packets = check_steps(files / "wave").where(metric="tx_packets")
    sent = {cpu: len((files / f"sent{cpu}").read_text().split()) for cpu in senders}
    assert [sum(packets.where(cpu=cpu).numbers()) for cpu in range(16)] == [
        sent.get(cpu, 0) for cpu in range(16)]
    peak = report(files / "wave", "--total").value(metric="tx_packets_peak_per_s", state=None)
    # Slivers at the ends of intervals are left out of a peak.
    rates = [(int(row["value"]) / seconds(row), seconds(row)) for row in packets.where(cpu="")
             if seconds(row)]
    assert 0.95 * max(rate for rate, length in rates if length > 0.0009) <= peak
    assert peak <= 1.05 * max(rates)[0]
