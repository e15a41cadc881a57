"""The service as `make install` gives it, under systemd as PID 1 in a guest."""

import os
import shutil
import zlib

import pytest

from fabric import Fabric
from lab import PROGRAMS, Rows, Sampler, guest, make, needs_root, records, sections

CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    stage = tmp_path_factory.mktemp("service") / "stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/usr/local")
    # The guest has its own build of the programs in the same place.
    shutil.rmtree(stage / "usr/local/bin")
    done = guest("service.sh", "--systemd", "--add", stage, "--add", PROGRAMS / "service.sh",
                 "--kernel", "5.10", "--qemu", "-rtc base=2035-06-07T12:00:00")
    assert "waited in vain" not in done.stderr, done.stderr
    return sections(done.stdout)


def capabilities(line):
    return int(line.split()[1], 16)


def test_start_returns_once_the_log_of_the_day_exists(seen):
    assert "guest-2035-06-07.log.gz" in seen["ready"].split()


def test_log_has_whole_records_and_no_tables(seen):
    log = seen["log"] + "\n"
    assert len(records(log.encode())) == log.count("\nTIMESTAMP ") >= 4
    assert "+---" not in log


def test_sandbox_hides_no_source(seen):
    rows = Rows.parse(seen["rows"])
    for scope in "counter", "traffic", "netdev", "time", "memory", "pressure", "job":
        assert rows.where(scope=scope, state="ok"), scope
    assert rows.where(scope="traffic", name="veth0", state="ok")
    assert sum(rows.where(scope="job", name="lab.service", metric="cpu_s").numbers()) > 0


def test_sandbox_lets_only_adapters_and_the_log_through(seen):
    umad, disk, etc, run_folder = seen["sandbox"].splitlines()
    assert umad.endswith("No such device or address")
    assert disk.endswith("Operation not permitted")
    assert etc.endswith("Read-only file system") and run_folder.endswith("Read-only file system")


def test_sys_admin_is_needed_only_above_paranoid_level_2(seen):
    assert capabilities(seen["capabilities"]) == CAP_BPF | CAP_PERFMON | CAP_SYS_ADMIN
    assert "failed" in seen["paranoid-3"]
    assert "kernel.perf_event_paranoid=2" in seen["journal"]
    assert capabilities(seen["least-capabilities"]) == CAP_BPF | CAP_PERFMON
    assert seen["least-counting"] == seen["counting"]


def test_pause_and_likwid_lock_reach_into_the_sandbox(seen):
    assert int(seen["paused"]) < int(seen["counting"])
    assert int(seen["likwid-taken"]) < int(seen["counting"])
    assert seen["resumed"] == seen["likwid-returned"] == seen["counting"]
    assert Rows.parse(seen["rows"]).where(scope="counter", state="missing")


def test_counters_come_back_when_the_last_job_that_asked_ends(seen):
    assert seen["shared-node"].splitlines() == ["0 counting"] + 4 * ["0 paused"] + ["0 counting"]


def test_epilog_leaves_the_admins_pause(seen):
    assert seen["admin-pause"].splitlines() == 3 * ["0 paused"] + ["0 counting"]


def test_failure_in_prolog_or_epilog_is_logged_and_drains_nothing(seen):
    assert seen["failing-prolog"].splitlines() == 2 * ["0 counting"]
    assert "job 6 may have to share the counters" in seen["journal"]


def test_reload_keeps_the_process_and_its_log(seen):
    assert seen["reloaded"].endswith(".log.gz")
    assert "Reloaded bpfsample.service" in seen["journal"]
    assert seen["restarts-while-healthy"] == "0"


def test_watchdog_replaces_a_stopped_sampler(seen):
    assert "Watchdog timeout" in seen["journal"]
    assert seen["restarts"] == "1"


def test_stop_is_clean(seen):
    assert set(seen["stopped"].split()) == {"Result=success", "ExecMainStatus=0"}


def test_retention_deletes_old_logs_only_once_turned_on(seen):
    before, after = set(seen["retention-off"].split()), set(seen["retention-on"].split())
    assert before - after == {"old.log.gz"}
    assert "recent.log.gz" in after


def test_wrong_options_stop_the_service_with_their_cause(seen):
    assert set(seen["wrong-options"].split()) == {"ActiveState=failed", "ExecMainStatus=2"}
    assert seen["journal"].count("'never' is not a time") == 1


@needs_root
def test_record_with_a_port_takes_at_most_2_kib_and_100_bytes_a_cpu(tmp_path):
    log, fabric = tmp_path / "run.log.gz", Fabric(tmp_path)
    try:
        fabric.start()
        with Sampler(log, "--no-tables", "-I", "lo", "-i", 0.3, prefix=fabric.prefix()) as sampler:
            sampler.wait_for_records(4)
    finally:
        fabric.stop()
    rest, sizes = log.read_bytes(), []
    while rest:
        member = zlib.decompressobj(wbits=31)
        text = member.decompress(rest)
        if text.startswith(b"TIMESTAMP") and b"PortXmitData" in text:
            sizes.append(len(rest) - len(member.unused_data))
        rest = member.unused_data
    assert sizes[-1] <= 2048 + 100 * os.cpu_count()
