"""Where the time of jobs and processes went, against the kernel's other accounts of it."""

import json
import os
import resource
import stat
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

import test_jobs
from lab import (BPFSAMPLE, PROGRAMS, PROMPTLY, Sampler, bpfsample, needs_root, report, run,
                 steal_meter, wait_until)
from test_jobs import CPU, NOBODY, SPIN, counted, guest_logs

tree = test_jobs.tree
BOTH = ["--only", "jobs,processes", "-i", "0.1"]
ON_CPU = ["taskset", "-c", CPU]


def inside(cgroup, *command):
    return [str(word) for word in
            ("sh", "-c", 'echo 0 >"$0/cgroup.procs"; exec "$@"', cgroup, *command)]


@contextmanager
def held(command):
    """A load that says when it is ready, and ends with its stdin."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def of_job(rows, number):
    """The rows of a job's processes, from totals."""
    names = set(rows.where(scope="process", metric="job_number", value=number).column("name"))
    return type(rows)(row for row in rows.where(scope="process") if row["name"] in names)


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def held_objects(pid, kind):
    """The BPF programs or maps that a process holds, by name."""
    ids = {line.split()[1] for path in Path(f"/proc/{pid}/fdinfo").iterdir()
           for line in path.read_text().splitlines() if line.startswith(f"{kind}_id")}
    return {json.loads(run("bpftool", "-j", kind, "show", "id", number).stdout).get("name"): number
            for number in ids}


def io_waiters(pid):
    number = held_objects(pid, "map")["io_waits"]
    return len(json.loads(run("bpftool", "-j", "map", "dump", "id", number).stdout))


@pytest.mark.alone
def test_time_and_waits_of_two_that_share_a_cpu(tree, log):
    with Sampler(log, *BOTH, tree.option) as sampler:
        user = tree.start("11", *ON_CPU, "setpriv", f"--reuid={NOBODY}", "sh", "-c", SPIN)
        system = tree.start("12", *ON_CPU, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
        wait_until(lambda: min(tree.cpu_s("11"), tree.cpu_s("12")) > 0.6)
        for process in user, system:
            run("kill", "-STOP", process.pid)
            wait_until(lambda: "State:\tT" in Path(f"/proc/{process.pid}/status").read_text())
        sampler.wait_for_records()
    rows = report(log, "--total")
    for number, process, name, mode in (11, user, "sh", "user_s"), (12, system, "dd", "system_s"):
        cpu_ns, wait_ns, _ = map(int, Path(f"/proc/{process.pid}/schedstat").read_text().split())
        job = rows.where(scope="job", name=number)
        own = rows.where(scope="process", name=f"{name}/{process.pid}")
        both = of_job(rows, number)
        assert wait_ns > 0.4e9
        # Before its move, a sample may have met it outside the job.
        assert sum(both.where(metric="cpu_s").numbers()) == pytest.approx(cpu_ns / 1e9, rel=0.02)
        assert counted(job, metric="wait_s") == pytest.approx(wait_ns / 1e9, rel=0.1)
        assert counted(job, metric=mode) > 0.8 * counted(job, metric="cpu_s")
        assert counted(job, metric="user_s") + counted(job, metric="system_s") == pytest.approx(
            counted(job, metric="cpu_s"), abs=1e-8)
        assert counted(own, metric=mode) > 0.8 * counted(own, metric="cpu_s")
        assert own.value(metric="last_cpu") == CPU and own.value(metric="allowed_cpus") == 1
        assert job.value(metric="threads") == job.value(metric="allowed_cpus") == 1
        assert counted(job, metric="io_wait_s") < 0.5 * wait_ns / 1e9
        on_cpu = rows.where(scope="jobcpu", name=number, cpu=CPU)
        assert on_cpu.where(metric="allowed").numbers() == [1]
        assert on_cpu.where(metric="wait_s").numbers()[0] > 0.8 * wait_ns / 1e9
    assert rows.value(scope="process", name=f"sh/{user.pid}", metric="owner_uid") == NOBODY


@pytest.mark.alone
def test_reads_and_the_time_blocked_on_them(tree, log, tmp_path, program):
    data, blocks = tmp_path / "data", 3000
    if run("dd", "if=/dev/urandom", f"of={data}", "bs=4k", "count=1", "oflag=direct",
           status=None).returncode or run("stat", "-f", "-c%T", tmp_path).stdout == "tmpfs\n":
        pytest.skip("the folder for tests is on no disk")
    load = program("task_load")
    with Sampler(log, *BOTH, tree.option) as sampler:
        stolen_s = steal_meter()
        times = run(*inside(tree.make("7"), load, "direct", blocks, data)).stdout
        stolen = stolen_s()
        waiters = io_waiters(sampler.process.pid)
        run("sh", "-c", f"for i in $(seq 200); do {load} direct 3 {data}; done")
        wait_until(lambda: io_waiters(sampler.process.pid) < waiters + 50)
        run(*inside(tree.make("8"), "dd", "if=/dev/zero", "of=/dev/null", "bs=100", "count=5000",
                    "status=none"))
    wall_s, cpu_s, wait_s = map(float, times.split())
    rows = report(log, "--total")
    job = rows.where(scope="job", name=7)
    blocked_s = wall_s - cpu_s - wait_s
    assert counted(job, metric="io_wait_s") == pytest.approx(
        blocked_s, abs=0.2 * max(blocked_s, cpu_s) + stolen)
    assert blocks <= counted(job, metric="reads") < blocks + 100
    for metric in "file_read_bytes", "storage_read_bytes":
        assert counted(job, metric=metric) == pytest.approx(blocks * 4096, rel=0.1)
    assert sum(of_job(rows, 7).where(metric="read_bytes").numbers()) == pytest.approx(
        blocks * 4096, rel=0.01)
    job = rows.where(scope="job", name=8)
    assert 5000 <= counted(job, metric="writes") <= 5001
    assert 500000 <= counted(job, metric="file_write_bytes") <= 500002
    assert counted(job, metric="storage_write_bytes") == 0
    assert job.value(metric="allowed_cpus") == len(os.sched_getaffinity(0))


@pytest.mark.alone
def test_short_processes_lose_no_time_and_take_no_room(tree, log, program):
    load = program("task_load")
    with Sampler(log, *BOTH, "-i", "1h", "-n", 1, tree.option) as sampler:
        run(*inside(tree.make("1"), *PROMPTLY, load, "short", 8000))
        before = resident_bytes(sampler.process.pid)
        run(*inside(tree.make("1"), *PROMPTLY, load, "short", 20000))
        assert resident_bytes(sampler.process.pid) < before + (2 << 20)
    rows = report(log, "--total")
    times = of_job(rows, 1).where(metric="cpu_s")
    assert sum(times.numbers()) == pytest.approx(tree.cpu_s("1"), rel=0.02)
    assert "task_load/many@1" in times.column("name") and len(times) <= 15
    assert rows.value(scope="tasklimit", metric="lost_tasks") == 0


@pytest.mark.alone
def test_a_record_says_when_exits_were_lost(tree, log, program):
    load = program("task_load")
    with Sampler(log, *BOTH, tree.option) as sampler:
        with sampler.between_records():
            run(*inside(tree.make("1"), *PROMPTLY, load, "short", 15000))
        sampler.wait_for_records(3)
    rows = report(log)
    assert sum(rows.where(scope="tasklimit").numbers()) > 0
    assert rows.where(scope="job", name="other", metric="reads").states()[-2:] == ["partial", "ok"]
    assert "ended faster than they were read" in sampler.stderr


@needs_root
def test_the_record_after_a_failed_walk_is_partial_too(log):
    """It gets what the threads did in both intervals."""
    with Sampler(log, "--only", "processes", "-i", "0.1") as sampler:
        with sampler.between_records():
            limits = resource.prlimit(sampler.process.pid, resource.RLIMIT_NOFILE)
            resource.prlimit(sampler.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        sampler.wait_for_records(2)
        with sampler.between_records():
            resource.prlimit(sampler.process.pid, resource.RLIMIT_NOFILE, limits)
        sampler.wait_for_records(3)
    rest = report(log).where(scope="process", name="rest@other")
    levels, counts = (rest.where(metric=name).column("state") for name in ("threads", "cpu_s"))
    mended = levels.index("ok", levels.index("partial"))
    assert counts[mended:mended + 2] == ["partial", "ok"]


@pytest.mark.alone
def test_rows_are_few_and_add_up(tree, log, program):
    load = program("task_load")
    with Sampler(log, *BOTH, tree.option) as sampler, \
            held(inside(tree.make("1"), load, "processes", 300)), \
            held(inside(tree.make("2"), load, "threads", 3000)), \
            held(inside(tree.make("3"), load, "leaderless", 64)):
        sampler.wait_for_records(3)
        sampler.stop()
    rows = report(log)
    sums = {"job": Counter(), "process": Counter()}
    # A job that begins during a sample has its first row in the next record, with all its counts.
    begun = rows.where(scope="job", name=3)[0]["start"]
    for row in rows:
        if row["scope"] in sums and (row["metric"] in ("reads", "wait_s") or (
                row["metric"] in ("threads", "rss_bytes") and row["start"] >= begun)):
            sums[row["scope"]][max(row["start"], begun), row["metric"]] += float(row["value"])
    assert sums["process"] == pytest.approx(sums["job"])
    last = rows.where(start=rows[-1]["start"])
    assert [last.value(scope="job", name=job, metric="threads") for job in "123"] == [301, 3001, 2]
    assert 64 << 20 <= last.value(scope="job", name=3, metric="rss_bytes") < 80 << 20
    assert len(of_job(last, 1).where(metric="threads")) <= 15
    assert last.value(scope="process", name="rest@1", metric="threads") > 280
    table = bpfsample("report", "--total", log).stdout.split("Processes: the busiest 15 of")[1]
    times = [float(line.split("|")[2].strip(" *"))
             for line in table.split("\n\n")[0].splitlines()[4:-1]]
    assert len(times) == 15 and times == sorted(times, reverse=True)


def test_memory_that_a_child_of_vfork_borrows_counts_once(tree, log, program):
    with held(inside(tree.make("1"), program("task_load"), "vfork", 64)):
        run(BPFSAMPLE, *BOTH, tree.option, "-n", 1, "-o", log)
    job = report(log).where(scope="job", name=1)
    assert job.value(metric="threads") == 2
    assert 63 << 20 <= job.value(metric="rss_bytes") < 80 << 20


def test_a_total_that_lacks_records_of_a_process_is_partial(tree, log, program):
    load = program("task_load")
    with Sampler(log, *BOTH, tree.option) as sampler:
        # The two with most memory have a row while they sleep.
        with held(inside(tree.make("1"), load, "leaderless", 16)) as small:
            sampler.wait_for_records()
            with held(inside(tree.make("1"), load, "leaderless", 32)), \
                    held(inside(tree.make("1"), load, "leaderless", 32)):
                sampler.wait_for_records(4)
                with sampler.between_records():
                    brief = tree.start("2", "dd", "if=/dev/zero", "of=/dev/null", "count=20000",
                                       "status=none")
                    brief.wait()
                sampler.wait_for_records()
                sampler.stop()
    rows = report(log, "--total").where(scope="process", metric="cpu_s")
    assert rows.where(name=f"task_load/{small.pid}").states() == ["partial"]
    assert rows.where(name=f"dd/{brief.pid}").states() == ["ok"]


@needs_root
@pytest.mark.alone
def test_names_stay_text(log, tmp_path):
    names = ["<b>&\"'</script>", "=1+cmd|' /C'!A0", "\x1b[2J\x1b]0;x\x07", "a b\nEND 1,%41",
             "\udcff/\\"]
    work = ("import ctypes, os, sys, time; ctypes.CDLL(None).prctl(15, os.fsencode(sys.argv[1]))\n"
            "while time.process_time() < 0.2: pass")
    with Sampler(log, "--only", "processes", "-i", "0.1"):
        children = [subprocess.Popen(["python3", "-c", work, name, "secret-argument"])
                    for name in names]
        assert [child.wait() for child in children] == [0] * len(names)
    assert b"secret-argument" not in log.read_bytes() and b"\x1b" not in log.read_bytes()
    shown = {name: bpfsample("report", "--format", name, log, errors="replace").stdout
             for name in ("text", "csv", "json", "html", "prom", "influx")}
    assert [name for name, text in shown.items() if "\x1b" in text or "\x07" in text] == []
    assert names[0] not in shown["html"] and f",'{names[1]}/" in shown["csv"]
    found = {json.loads(line).get("name") for line in shown["json"].splitlines()}
    assert {f"{name}/{child.pid}" for name, child in zip(names[:4], children)} <= found


@needs_root
@pytest.mark.parametrize("hidepid, source, mode", [
    (2, "processes", 0o600), (1, "processes", 0o600), (0, "processes", 0o644),
    (2, "memory", 0o644)])
def test_a_log_with_names_is_as_private_as_proc(tmp_path, hidepid, source, mode):
    script = f"""mount -t proc -o hidepid={hidepid} proc /proc; umask 022; : >old.log
                 "$@" -o new.log; "$@" -o old.log; "$@" >shell.log"""
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 8):
        pytest.skip("before Linux 5.8 all mounts of /proc share their options")
    run("unshare", "-m", "sh", "-ec", script, "sh", BPFSAMPLE, "--only", source, "-n", 1, "-i",
        "10ms", cwd=tmp_path)
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*.log")} == {
        "new.log": mode, "old.log": mode, "shell.log": mode}


@needs_root
def test_processes_add_nothing_to_a_context_switch(log):
    with Sampler(log, "--only", "processes") as sampler:
        names = set(held_objects(sampler.process.pid, "prog"))
    assert {"list_tasks", "on_task_exit"} <= names and "on_switch" not in names


def test_check_names_the_controllers_that_the_node_lacks(tree):
    present = (tree.top.parent / "cgroup.controllers").read_text().split()
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    present += [name for words in mounts if words[2] == "cgroup" for name in words[3].split(",")]
    line = next(line for line in bpfsample("check").stdout.splitlines() if " controllers " in line)
    for name in "cpuset", "cpu", "memory", "io":
        assert (f" {name} (" in line) == (name not in present)


def test_the_services_capabilities_are_enough(tree, log):
    run("setpriv", "--bounding-set=-all,+bpf,+perfmon", "--inh-caps=-all", BPFSAMPLE, *BOTH,
        tree.option, "-n", 1, "-o", log)
    assert report(log).value(scope="job", name="other", metric="rss_bytes") > 0


@needs_root
def test_in_a_pid_namespace_the_rows_are_partial(log):
    run("unshare", "-p", "-f", BPFSAMPLE, "--only", "processes", "-n", 1, "-i", "10ms", "-o", log)
    assert report(log).where(scope="process", metric="cpu_s").states() == ["partial"]


@pytest.mark.parametrize("kernel", ["5.10", "6.12"])
def test_throttling_swap_and_victims_in_a_guest(kernel, tmp_path):
    guest_logs(f"""
        echo +cpu >$C/cgroup.subtree_control
        truncate -s 1M image; losetup /dev/loop0 image; mkswap /dev/ram0 >&2
        bpfsample --only processes -n 1 -i 10ms >/dev/null || exit
        start log -i 0.5 --only jobs,processes --jobs='/*'
        mkdir $C/1 $C/2 $C/3; echo 25000 100000 >$C/1/cpu.max
        echo 8M >$C/2/memory.max; echo 6M >$C/3/memory.max
        job 1 timeout 1 sh -c '{SPIN}'
        job 2 dd if=/dev/zero of=/dev/null bs=32M count=1
        mkdir $C/4; echo 7:0 riops=100 >$C/4/io.max; job 4 task_load direct 60 /dev/loop0 >times
        swapon /dev/ram0
        mkfifo end; job 3 task_load leaderless 12 <end >ready & exec 3>end
        until [ -s ready ]; do kill -0 $! || exit; sleep 0.1; done; await 2
        stop; echo ==stat; cat $C/1/cpu.stat; echo ==times; cat times
    """, tmp_path, "--kernel", kernel, "--module", "loop",
               "--module", "brd", "--add", PROGRAMS / "task_load.c")
    rows = report(tmp_path / "log", "--total")
    jobs = rows.where(scope="job")
    truth = dict(line.split() for line in (tmp_path / "stat").read_text().strip().splitlines())
    assert jobs.value(name=1, metric="throttled_s") == pytest.approx(
        int(truth["throttled_usec"]) / 1e6, rel=0.1) and int(truth["throttled_usec"]) > 2e5
    assert jobs.value(name=1, metric="quota_cpus") == 0.25
    assert jobs.value(name=2, metric="throttled_s") == 0
    assert [jobs.value(name=job, metric="oom_kills") for job in "123"] == [0, 1, 0]
    victim = rows.where(scope="victim", metric="job_number")
    assert victim.numbers() == [2] and victim.column("name")[0].startswith("dd/")
    swapped = jobs.value(name=3, metric="swap_bytes")
    assert swapped > 5 << 20
    assert swapped + jobs.value(name=3, metric="rss_bytes") == pytest.approx(13 << 20, rel=0.15)
    wall_s, cpu_s, wait_s = map(float, (tmp_path / "times").read_text().split())
    assert jobs.value(name=4, metric="io_wait_s") == pytest.approx(wall_s - cpu_s - wait_s, rel=0.1)
    assert wall_s > 0.3 and jobs.value(name=1, metric="io_wait_s") == 0
