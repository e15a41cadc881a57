"""Hardware counters, in the arm64 guest, whose PMU counts exactly."""

import re

import pytest

from lab import PROGRAMS, guest_files, report
from network import NETDEV_COLUMNS

LOOP = 200_000_000
LONG_LOOP = 1_000_000_000  # starting a program takes a quarter of a million
GROUP_FILE = "icache_on_any_pmu.txt"
ARM64 = ["--arch", "arm64", "--skip-idle", "--add", PROGRAMS / "loop.c"]


@pytest.fixture(scope="module", params=["5.10", "6.1", "6.12"])
def main_job(request, tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), f"""
        bpfsample --user -g instructions,cycles -o exact -- loop {LONG_LOOP}
        bpfsample -i 0.1 -I lo -o default -- sh -c 'loop {LOOP}; ping -qc 9 -i 0.01 127.0.0.1' >out
        five=instructions,r08,cycles,r11,cpu-cycles
        bpfsample --user -i 0.1 -g $five -g $five -g $five -o once -- loop {LOOP} 2>once.err
        bpfsample --user -i 0.1 -g $five,r01,r02 -g $five,r03,r04 -g $five -o shared \\
            -- loop {LOOP} >shared.out 2>shared.err
        strace -y -e trace=read,write -o reads bpfsample -i 0.1 -n 5 -I none >/dev/null
        bpfsample check >check || true
        bpfsample -i 1 -I none -o wide -- sh -c '
            grep arm-pmu /proc/interrupts; sleep 10; grep arm-pmu /proc/interrupts' >wide.out
        """, *ARM64, "--kernel", request.param)


def test_known_loop_is_counted_within_a_thousandth(main_job):
    rows = report(main_job / "exact", "--total").where(scope="counter", name="CUSTOM")
    assert rows.value(metric="instructions") == pytest.approx(LONG_LOOP, rel=0.001)
    assert rows.value(metric="cycles") == pytest.approx(2 * LONG_LOOP, rel=0.001)
    assert "\nMODE user\n" in (main_job / "exact").read_text()


def test_default_group_gives_cpi_from_the_tick(main_job):
    assert re.search(r"\| +CPI +\| +\d+\.\d+ \|", (main_job / "out").read_text())
    total = report(main_job / "default", "--total")
    counts = total.where(name="ICACHE_LITE")
    assert LOOP < counts.value(metric="INSTRUCTIONS") < 1.2 * LOOP
    assert counts.value(metric="CPI") == (counts.value(metric="CYCLES")
                                          / counts.value(metric="INSTRUCTIONS"))
    assert total.value(metric="forced_reads") == 1, "only the last reading is off the beat"


def test_a_group_is_read_once_and_only_where_bpf_cannot_read_its_times(main_job):
    samples = re.split(r'^write\(.*"TIMESTAMP', (main_job / "reads").read_text(), flags=re.M)[1:-1]
    reads = 1 if "refuses bpf_perf_event_read_value" in (main_job / "check").read_text() else 0
    assert [sample.count("[perf_event]") for sample in samples] == [reads] * 4


def test_cycles_have_64_bits_and_so_cost_no_interrupts(main_job):
    """With 32 bits there would be one every two seconds. The guest's cycles are nanoseconds."""
    before, after = re.findall(r"^ *\d+: +(\d+) .*arm-pmu", (main_job / "wide.out").read_text(),
                               re.M)
    assert before == after
    total = report(main_job / "wide", "--total").where(scope="counter")
    assert 9.9e9 < total.value(metric="CYCLES") < 20e9


def test_traffic_equals_proc_net_dev(main_job):
    total = report(main_job / "default", "--total").where(name="lo")
    assert total.value(scope="traffic", metric="rx_packets") == 18
    for metric in NETDEV_COLUMNS:
        assert (total.value(scope="traffic", metric=metric)
                == total.value(scope="netdev", metric=metric))


def test_multiplexed_counts_are_scaled_and_marked(main_job):
    total = report(main_job / "shared", "--total").where(metric="instructions", cpu="")
    assert total.column("name") == ["CUSTOM", "CUSTOM2", "CUSTOM3"]
    assert total.numbers() == pytest.approx([LOOP] * 3, rel=0.05)
    states = report(main_job / "shared").where(metric="instructions").column("state")
    assert "scaled" in states and set(states[:-6]) == {"scaled"}
    assert "NOTE scaled" in (main_job / "shared.out").read_text()
    assert "multiplexed" in (main_job / "shared.err").read_text()


def test_equal_events_share_a_counter_if_that_avoids_multiplexing(main_job):
    total = report(main_job / "once", "--total").where(metric="instructions", cpu="")
    assert total.column("state") == ["ok"] * 3
    assert total.numbers() == pytest.approx([LOOP] * 3, rel=0.005)
    assert "multiplexed" not in (main_job / "once.err").read_text()


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), f"""
        group=/work/{GROUP_FILE}
        bpfsample --user -g $group -o formulas -- loop {LOOP}
        bpfsample -g ICACHE -o never 2>icache.err || echo $? >>icache.err

        hold_counters 4 bpfsample check >check.out
        hold_counters 4 bpfsample --user -g $group -o some -- loop {LOOP} 2>some.err
        hold_counters 6 bpfsample -g r08 -o never 2>none.err || echo $? >>none.err
        bpfsample -i 0.1 -g r08 -o taken -- sh -c '
            sleep 0.35; hold_counters 6 sleep 0.5; sleep 0.4'

        bpfsample pause
        hold_counters 4 bpfsample -g $group -o late -- sh -c 'bpfsample resume; sleep 1'

        bpfsample -i 0.1 -o paused 2>paused.err & sampler=$!
        events() {{ ls -l /proc/$sampler/fd | grep -c perf_event >>events || true; }}
        sleep 2; events
        bpfsample pause; events
        bpfsample -i 0.1 -n 2 -o born_paused
        sleep 0.5; bpfsample resume; sleep 0.5; events
        touch /var/run/likwid.lock; sleep 0.5; events
        chown nobody /var/run/likwid.lock; sleep 0.5; events
        chown root /var/run/likwid.lock; sleep 0.5; events
        kill -STOP $sampler; bpfsample pause 2>stuck.err || echo $? >>stuck.err
        kill -CONT $sampler; bpfsample resume; sleep 0.5; kill $sampler; wait $sampler

        as_capable='setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+bpf,+perfmon
                    --ambient-caps=+bpf,+perfmon'
        $as_capable bpfsample -i 0.1 -n 1 2>paranoid.err || true
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        $as_capable bpfsample -i 0.1 -n 1 -I lo >capable
        """, *ARM64, "--add", PROGRAMS / "hold_counters.c", "--add", PROGRAMS / GROUP_FILE)


def test_icache_formulas_over_real_counters(awkward):
    rows = report(awkward / "formulas", "--total").where(scope="counter")
    expected = {"CPI": 2, "L1I request rate": 1, "L1I miss rate": 2, "L1I miss ratio": 2,
                "L1I stalls": 2 * LOOP}
    for name, number in expected.items():
        assert rows.value(metric=name) == pytest.approx(number, rel=0.005)


def test_named_group_that_cannot_be_counted_is_an_error(awkward):
    message, status = (awkward / "icache.err").read_text().splitlines()
    assert "ICACHE" in message and status == "1"
    message, status = (awkward / "none.err").read_text().splitlines()
    assert "gets no counters" in message and status == "1"
    assert not (awkward / "never").exists()


def test_group_that_fits_only_on_paper_is_multiplexed(awkward):
    assert "2 on a CPU are not pinned" in (awkward / "check.out").read_text()
    assert "holds counters" in (awkward / "some.err").read_text()
    count = report(awkward / "some", "--total").value(metric="instructions", state="scaled")
    assert count == pytest.approx(LOOP, rel=0.05)
    assert report(awkward / "late").value(metric="instructions", state="partial") > 0


def test_counters_taken_by_another_tool_are_missing_not_zero(awkward):
    rows = report(awkward / "taken").where(metric="r08", cpu=0)
    # The hold's ends can fall where under 5% of an interval is counted, but not both.
    assert " ".join(rows.states()) in ("ok scaled missing scaled ok", "ok scaled missing ok",
                                       "ok missing scaled ok")
    assert set(rows.where(state="missing").column("value")) == {""}


def test_pause_releases_the_counters_before_it_returns(awkward):
    # What stays is the kprobe that watches for jobs' events, which takes no counter.
    assert (awkward / "events").read_text().split() == ["4", "1", "4", "4", "1", "4"]
    rows = report(awkward / "paused")
    # An interval is `partial` only if counting resumed before its last 5%.
    assert re.match(r"ok( missing( partial)? ok){2}",
                    " ".join(rows.where(metric="INSTRUCTIONS", cpu=0).states()))
    assert set(rows.where(scope="time").column("state")) == {"ok"}
    assert "likwid.lock" in (awkward / "paused.err").read_text()
    assert set(report(awkward / "born_paused").where(scope="counter").column("value")) == {""}
    assert re.search(r"still holds the counters.*\n1\n", (awkward / "stuck.err").read_text())


def test_capabilities_on_a_debian_kernel(awkward):
    assert "perf_event_paranoid=2" in (awkward / "paranoid.err").read_text()
    assert report(awkward / "capable").value(metric="INSTRUCTIONS") > 0
