"""The default group beside a job's own counters, and beside a tool that writes the registers."""

import pytest

from lab import PROGRAMS, guest_files, report

# The guest has six counters and one for cycles. Its default group takes one of each kind.
ARM64 = ["--arch", "arm64", "--skip-idle", "--add", PROGRAMS / "own_counters.c"]


def states(log, metric="INSTRUCTIONS"):
    return report(log).where(scope="counter", metric=metric, cpu=0).states()


def share(file):
    return float(file.read_text())


@pytest.fixture(scope="module", params=["5.10", "6.1", "6.12"])
def kernel(request, tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), """
        bpfsample -i 0.1 -o big 2>big.err -- sh -c '
            sleep 0.35; own_counters 6 0.5 >big.share; sleep 0.8'
        bpfsample -i 0.1 -o small -- sh -c 'own_counters 5 0.2 >small.share'
        bpfsample -i 0.1 -o pinned -- sh -c 'own_counters 5 1 pinned >pinned.share'
        """, *ARM64, "--kernel", request.param)


def test_default_group_yields_and_returns(kernel):
    assert share(kernel / "big.share") >= 0.95
    assert states(kernel / "big") == ["ok", "missing", "partial", "ok"]
    first, second = (kernel / "big.err").read_text().splitlines()
    assert "needs the hardware counters" in first and "read again" in second


def test_default_group_stays_beside_events_that_fit(kernel):
    assert share(kernel / "small.share") == 1
    assert states(kernel / "small") == ["ok"]


def test_default_group_stays_beside_a_job_that_pins_the_cycle_counter(kernel):
    """Ours then go to another counter, and with 64 bits they would need two."""
    assert share(kernel / "pinned.share") == 1
    rows = report(kernel / "pinned").where(scope="counter", metric="CYCLES", cpu=0)
    assert len(rows.where(state="ok")) >= 6


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), """
        bpfsample -i 0.1 -g instructions -o named -- sh -c 'own_counters 6 0.1 >named.share'
        bpfsample -i 0.1 -g cycles,instructions -o beside -- own_counters 5 0.5 pinned
        bpfsample -i 0.1 -o software -- own_counters 9 0.1 software
        hold_counters 1 bpfsample -i 10 -o watchdog -- sh -c 'own_counters 5 0.5 >watchdog.share'
        sleep 2  # A node's first event of a task waits for RCU after the probe has fired.
        hold_counters 5 bpfsample -i 10 -o single -- sh -c 'own_counters 1 1 >single.share'

        own_counters 6 30 & early=$!
        sleep 0.1; kill -STOP $early
        bpfsample -i 0.1 -o early -- sh -c "sleep 0.35; bpfsample pause; bpfsample resume
            sleep 0.3; kill -KILL $early; sleep 0.8"

        mkdir /sys/fs/cgroup/job_1
        bpfsample -i 0.1 --jobs='/job_*' -o jobs -- sh -c '
            echo $$ >/sys/fs/cgroup/job_1/cgroup.procs; own_counters 6 0.5'

        echo 2 >/proc/sys/kernel/perf_event_paranoid
        setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+bpf,+perfmon \\
            --ambient-caps=+bpf,+perfmon bpfsample -i 10 >capable & sampler=$!
        sleep 5; own_counters 6 0.5 >capable.share; kill $sampler; wait $sampler

        swap_counter jump 1 20 0.3 & sleep 18
        bpfsample -i 0.1 -n 30 -o jump 2>jump.err; wait
        swap_counter stop 0 2 1 &
        bpfsample -i 0.1 -n 35 -o stop 2>stop.err; wait
        cp /work/swap_counter /tmp/likwid-lua
        /tmp/likwid-lua stop 0 2 1 &
        bpfsample -i 0.1 -n 35 -o likwid 2>likwid.err; wait
        swap_counter stop 0 2 5 &
        bpfsample --user -i 0.2 -o user 2>user.err -- sh -c '
            sleep 2.5; own_counters 1 0.7 software; sleep 0.5'
        """, *ARM64, "--add", PROGRAMS / "hold_counters.c", "--add", PROGRAMS / "swap_counter.c")


def test_named_group_does_not_yield(cases):
    assert share(cases / "named.share") == 0
    assert states(cases / "named", "instructions") == ["ok"]


def test_named_group_stays_beside_a_job_that_pins_the_cycle_counter(cases):
    assert states(cases / "beside", "cycles") == ["ok"]


def test_software_events_take_nothing(cases):
    assert states(cases / "software") == ["ok"]


def test_pinned_counters_count_and_no_sample_is_awaited(cases):
    assert share(cases / "watchdog.share") >= 0.95
    assert share(cases / "single.share") >= 0.95


def test_events_older_than_the_sampler_or_a_pause_are_found(cases):
    assert states(cases / "early") == ["missing", "partial", "ok"]


def test_jobs_keep_their_cpu_time_meanwhile(cases):
    rows = report(cases / "jobs").where(scope="job", name="job_1")
    assert rows.where(metric="cpu_s").states() == ["ok"]
    assert sum(rows.where(metric="cpu_s").numbers()) == pytest.approx(0.5, abs=0.1)
    assert rows.where(metric="INSTRUCTIONS").states() == ["missing"]


def test_yielding_needs_no_more_than_the_services_capabilities(cases):
    assert share(cases / "capable.share") >= 0.95


@pytest.mark.parametrize("name", ["jump", "stop", "likwid", "user"])
def test_tampered_counters_have_no_number_and_are_reopened(cases, name):
    assert (cases / f"{name}.err").read_text().count("jumped or stopped") == 1
    assert states(cases / name, "CYCLES") == ["ok", "missing", "partial", "ok"]
    rows = report(cases / name).where(scope="counter", cpu=0)
    assert max(rows.where(metric="CYCLES").numbers()) < 3e8
    assert name == "user" or min(rows.where(metric="INSTRUCTIONS").numbers()) > 0


def test_counters_are_not_reopened_under_likwids_hands(cases):
    def gaps(name):
        return len(report(cases / name).where(metric="CYCLES", cpu=0, state="missing"))

    assert gaps("stop") == 1
    assert gaps("likwid") >= 8
