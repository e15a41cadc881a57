"""The log under faults, plain and compressed."""

import gzip
import os
import random
import re
import resource
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from lab import BPFSAMPLE, Sampler, bpfsample, needs_root, records, report, run, wait_until

pytestmark = needs_root


@pytest.fixture(params=["run.log", "run.log.gz"])
def log(request, tmp_path):
    return tmp_path / request.param


def text_of(log):
    return run("zcat", "-f", log, text=False).stdout


def whole_records(log):
    """Fails unless zcat and the reader take the whole file, and agree."""
    found = records(text_of(log))
    assert text_of(log).count(b"TIMESTAMP") == len(found)
    assert len(report(log).where(metric="forced_reads")) == len(found)
    return found


def two_records(log):
    return bpfsample("-i", "10ms", "-n", 2, "-I", "none", "-g", "SOFT", "-o", log)


def test_killing_at_random_moments_loses_no_finished_record(log):
    moments = random.Random(5)
    for turn in range(200):
        before = log.read_bytes() if log.exists() else b""
        with subprocess.Popen([BPFSAMPLE, "-i", "10ms", "-I", "none", "-o", log],
                              stderr=subprocess.PIPE, text=True) as process:
            # On a slow machine, all kills would otherwise come before the first record.
            if turn % 2:
                wait_until(lambda: log.exists() and log.stat().st_size > len(before))
            time.sleep(moments.uniform(0, 0.05))
            process.kill()
            message = process.stderr.read()
        assert process.returncode == -signal.SIGKILL, message
        if before and not log.read_bytes().startswith(before):
            cut = subprocess.run(["zcat", "-f"], input=before, capture_output=True).stdout
            assert all(record.encode() in text_of(log) for record in records(cut)[:-1])
    two_records(log)
    assert len(whole_records(log)) > 20


def test_restart_cuts_a_torn_end_wherever_it_is(log):
    two_records(log)
    whole = log.read_bytes()
    two_records(log)
    longer = log.read_bytes()
    cuts = [1, 2, 5, 11, 30, len(whole) + 1, len(whole) + 700, len(longer) - 60]
    for size, padding in [*((cut, 0) for cut in cuts), (len(longer) - 300, 5000)]:
        log.write_bytes(longer[:size] + bytes(padding))
        assert "unfinished" in two_records(log).stderr
        assert len(whole_records(log)) == 2 + (size > len(whole)) * 2 + (size > len(longer) - 500)
        assert size < len(whole) or log.read_bytes().startswith(whole)


def test_restart_keeps_what_a_user_added_or_compressed(tmp_path):
    log, packed = tmp_path / "run.log", tmp_path / "run.log.gz"
    two_records(log)
    with log.open("a") as file:
        file.write("node was slow here")
    two_records(log)
    assert "\nnode was slow here\nBPFSAMPLE 1\n" in log.read_text()
    run("gzip", log)
    two_records(packed)
    assert len(whole_records(packed)) == 6


@pytest.mark.parametrize("fault", ["moved", "deleted", "emptied", "halved"])
def test_log_taken_away_is_begun_again(log, fault):
    old = log.with_name("old-" + log.name)
    with Sampler(log, "-i", "20ms") as sampler:
        sampler.wait_for_records(4)
        with sampler.between_records():
            if fault == "moved":
                log.rename(old)
            elif fault == "deleted":
                log.unlink()
            else:
                os.truncate(log, 0 if fault == "emptied" else log.stat().st_size // 2)
        sampler.wait_for_records(3)
    assert text_of(log).startswith(b"BPFSAMPLE 1\n")
    numbers = [int(record.split()[-2]) for record in whole_records(log)]
    assert set(report(log).where(scope="time").column("state")) == {"ok"}
    if fault == "moved":
        assert numbers[0] == len(whole_records(old)) + 1


def test_sighup_reopens(log):
    opens = log.with_name("opens")
    with Sampler(log, "-i", "20ms", prefix=["strace", "-Do", opens, "-e", "openat"]) as sampler:
        sampler.wait_for_records()
        before = opens.read_text().count(log.name)
        sampler.process.send_signal(signal.SIGHUP)
        sampler.wait_for_records(3)
        assert opens.read_text().count(log.name) > before
    assert text_of(log).count(b"BPFSAMPLE") == 1
    assert len(whole_records(log)) >= 3


def assert_gap_is_covered(log, sampler, cause, most_gaps=1):
    assert 1 <= sampler.stderr.count(cause) == sampler.stderr.count("written again") <= most_gaps
    numbers = [int(record.split()[-2]) for record in whole_records(log)]
    assert numbers == list(range(1, len(numbers) + 1))
    total = report(log, "--total")
    assert total.value(metric="lost_records") >= 5
    for scope in "traffic", "netdev":
        assert total.value(scope=scope, name="lo", metric="tx_packets") == 200


def send_while_failing(network, sampler):
    sampler.wait_for_message("counting goes on")
    network.ip("link set lo up")
    with network.discard():
        for _ in range(20):
            network.send("127.0.0.1", 10, 100)
            time.sleep(0.02)


def send_while_size_is_limited(network, sampler, log):
    with sampler.between_records():
        resource.prlimit(sampler.process.pid, resource.RLIMIT_FSIZE,
                         (log.stat().st_size + 100, resource.RLIM_INFINITY))
    send_while_failing(network, sampler)
    resource.prlimit(sampler.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    sampler.wait_for_records()


def test_file_size_limit(log, namespace):
    network = namespace()
    with Sampler(log, "-i", "20ms", "-I", "lo", prefix=network.prefix) as sampler:
        send_while_size_is_limited(network, sampler, log)
    assert_gap_is_covered(log, sampler, "File too large")


def test_record_torn_on_stdout_costs_no_counts(tmp_path, namespace):
    network, log = namespace(), tmp_path / "stdout.log"
    prefix = [*network.prefix, "sh", "-c", 'exec "$@" -o - >"$0"', log]
    with Sampler(log, "-i", "20ms", "-I", "lo", prefix=prefix) as sampler:
        send_while_size_is_limited(network, sampler, log)
    total = report(log, "--total", status=1)
    for scope in "traffic", "netdev":
        assert total.value(scope=scope, name="lo", metric="tx_packets") == 200


@pytest.fixture
def small_disk(tmp_path):
    run("mount", "-t", "tmpfs", "-o", "size=8m", "test", tmp_path)
    yield tmp_path
    run("umount", tmp_path)


def test_full_disk(small_disk, log, namespace):
    network = namespace()
    with Sampler(log, "-i", "20ms", "-I", "lo", prefix=network.prefix) as sampler:
        run("dd", "if=/dev/zero", f"of={small_disk}/ballast", "bs=4k", status=1)
        send_while_failing(network, sampler)
        (small_disk / "ballast").unlink()
        sampler.wait_for_records()
    # After one record has failed, a shorter one may still fit into the file's last page.
    assert_gap_is_covered(log, sampler, "No space left", most_gaps=2)


def test_end_that_cannot_be_written_is_a_failure(log):
    with Sampler(log, "-i", "1h", "-n", 1) as sampler:
        resource.prlimit(sampler.process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 9,) * 2)
        sampler.stop(status=1)
    assert whole_records(log) == []


@pytest.mark.parametrize("stderr_too", [False, True])
def test_stalled_pipe_neither_grows_memory_nor_blocks_sigterm(stderr_too):
    with subprocess.Popen([BPFSAMPLE, "-i", "10ms"], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT if stderr_too else None) as process:
        def resident():
            return re.search("RssAnon.*", Path(f"/proc/{process.pid}/status").read_text())[0]

        wait_until(lambda: "pipe_write" in Path(f"/proc/{process.pid}/wchan").read_text())
        before = resident()
        time.sleep(0.5)
        assert resident() == before
        process.terminate()
        assert process.wait(timeout=15) != 0


def test_name_takes_the_host_and_makes_changing_folders(tmp_path):
    bpfsample("-n", 1, "-i", "10ms", "-o", tmp_path / "%h/%Y/100%%.log.gz")
    [path] = tmp_path.glob(f"{socket.gethostname()}/2???/100%.log.gz")
    assert len(records(gzip.decompress(path.read_bytes()))) == 1


def test_unreadable_proc_file_costs_only_its_own_values(log):
    script = 'mount --bind /proc/$$/mem /proc/meminfo; exec "$@"'
    done = run("unshare", "-m", "sh", "-c", script, "sh", BPFSAMPLE, "-i", "10ms", "-n", 9,
               "-o", log)
    assert done.stderr.count("cannot read /proc/meminfo") == 1
    rows = report(log)
    assert set(rows.where(metric="total_bytes").column("state")) == {"missing"}
    assert set(rows.where(metric="page_faults").column("state")) == {"ok"}
    assert b"Mem:" not in text_of(log)
