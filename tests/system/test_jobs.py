"""--jobs against real cgroups, here and in guests."""

import os
import re
import resource
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from lab import (BPFSAMPLE, PROGRAMS, Rows, Sampler, bpfsample, guest, needs_root, report, run,
                 steal_meter, wait_until)

CPU = max(os.sched_getaffinity(0))
SOFT_EVENTS = ["CPU_CLOCK", "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "PAGE_FAULTS"]
QUICK = ["-g", "SOFT", "--no-tables", "-I", "none"]
JOBS_MAX = 2000
SPIN = "while :; do :; done"
NOBODY = 65534


class Tree:
    """Cgroups of our own, below one that is removed at the end."""

    def __init__(self, mount):
        self.top = mount / f"bpfsample-test-{os.getpid()}"
        self.option = f"--jobs=/{self.top.name}/*"
        self.processes = []
        self.top.mkdir()

    def make(self, path):
        (self.top / path).mkdir(parents=True, exist_ok=True)
        return self.top / path

    def start(self, path, *command):
        procs = self.make(path) / "cgroup.procs"
        self.processes.append(subprocess.Popen([str(word) for word in command],
                                               preexec_fn=lambda: procs.write_text("0")))
        return self.processes[-1]

    def cpu_s(self, path):
        return int((self.top / path / "cpu.stat").read_text().split()[1]) / 1e6

    def kill_all(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def remove(self):
        self.kill_all()
        for folder, _, _ in os.walk(self.top, topdown=False):
            os.rmdir(folder)


@pytest.fixture
def tree():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    usable = [words[1] for words in mounts
              if words[2] == "cgroup2" and os.access(words[1], os.W_OK)]
    if not usable or os.geteuid() != 0:
        pytest.skip("needs root and a writable cgroup v2")
    made = Tree(Path(usable[0]))
    yield made
    made.remove()


def assert_jobs_sum_to_node(rows, events):
    """In each record."""
    node, jobs = Counter(), Counter()
    for row in rows:
        if row["metric"] in events and not row["cpu"] and row["value"]:
            sums = node if row["scope"] == "counter" else jobs
            sums[row["start"], row["end"], row["metric"]] += int(row["value"])
    assert node and jobs == node


def counted(rows, **wanted):
    """On a host that does not trace every switch, the first such one can make a job partial."""
    assert rows.where(cpu="", **wanted).column("state") in (["ok"], ["partial"])
    return rows.value(state=None, **wanted)


def assert_faults(rows, least, most):
    slice_faults = 5000 if rows.column("state") == ["partial"] else 0
    assert least - slice_faults <= counted(rows) < most


def job_names(rows):
    return set(rows.where(scope="job").column("name"))


@pytest.mark.alone
def test_cpu_time_and_faults_of_jobs_on_one_cpu(tree, log, program):
    on_cpu = ["taskset", "-c", CPU]
    touch_pages = program("touch_pages")
    tree.make("early/step")
    stolen_s = steal_meter()
    with Sampler(log, *QUICK, tree.option, "-i", "0.1"):
        started_s = time.time()
        tree.start("early/step/task", *on_cpu, "sh", "-c", SPIN)
        tree.start("naps", *on_cpu, "python3", "-c",
                   "import time\nwhile True: sum(range(200000)); time.sleep(0.005)")
        tree.start("faults", *on_cpu, "setpriv", f"--reuid={NOBODY}", "sh", "-c", SPIN)
        tree.start("faults", *on_cpu, touch_pages, 100000).wait()
        wait_until(lambda: tree.cpu_s("naps") > 0.5)
        tree.kill_all()
    stolen = stolen_s()
    assert_jobs_sum_to_node(report(log), SOFT_EVENTS)
    rows = report(log, "--total").where(scope="job")
    assert job_names(rows) == {"early", "naps", "faults", "other"}
    for name in "early", "naps", "faults":
        truth_s = tree.cpu_s(name)
        assert 0.98 * truth_s < counted(rows, name=name, metric="cpu_s") < 1.02 * truth_s + stolen
    assert_faults(rows.where(name="faults", metric="PAGE_FAULTS"), 100000, 102000)
    assert_faults(rows.where(name="early", metric="PAGE_FAULTS"), 0, 2000)
    assert rows.value(name="faults", metric="owner_uid") == NOBODY
    assert rows.value(name="early", metric="owner_uid") == 0
    assert started_s - 0.01 < rows.value(name="naps", metric="start_s") < time.time()
    assert rows.where(name="early", metric="start_s").column("state") == ["missing"]


def test_a_jobs_start_outlives_a_restart_of_the_sampler(tree, log):
    with Sampler(log, *QUICK, tree.option):
        tree.make("long")
    started_s = report(log, "--total").value(name="long", metric="start_s")
    bpfsample(*QUICK, tree.option, "-i", "10ms", "-n", "1", "-o", log)
    assert report(log, "--total").value(name="long", metric="start_s") == started_s


def footprint(pid):
    """Resident KiB without shared pages, open files, and the entries of each BPF hash map."""
    status = Path(f"/proc/{pid}/status").read_text()
    infos = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    hashes = [info.split("map_id:")[1].split()[0] for info in infos if "map_type:\t1\n" in info]
    # That one holds the whole node's live threads.
    hashes = [number for number in hashes
              if "name io_waits" not in run("bpftool", "map", "show", "id", number).stdout]
    entries = sum(run("bpftool", "-j", "map", "dump", "id", number).stdout.count('"key"')
                  for number in hashes)
    assert hashes
    return int(status.split("RssAnon:")[1].split()[0]), len(infos), entries


@pytest.mark.alone
def test_a_thousand_short_jobs_are_reported_and_forgotten(tree, log, program):
    burst = program("job_burst")
    with Sampler(log, *QUICK, tree.option, "-i", "0.25") as sampler:
        # The buffers of the fullest record stay, so make one that is fuller than any below.
        with sampler.between_records():
            run(burst, tree.top, 1000, 300, 0)
        sampler.wait_for_records(3)
        kib, files, entries = footprint(sampler.process.pid)
        stolen_s = steal_meter()
        streams = [subprocess.Popen([burst, tree.top, str(first), "125", "20"],
                                    stdout=subprocess.PIPE, text=True)
                   for first in range(0, 1000, 125)]
        truth_us = dict(line.split() for stream in streams
                        for line in stream.communicate()[0].splitlines())
        stolen = stolen_s()
        sampler.wait_for_records(3)
        kib_after, files_after, entries_after = footprint(sampler.process.pid)
    assert kib_after < kib + 128 and files_after == files
    assert entries_after <= entries + 3 * os.cpu_count()
    assert_jobs_sum_to_node(report(log), SOFT_EVENTS)
    rows = Rows(row for row in report(log, "--total").where(scope="job")
                if not re.fullmatch(r"1\d{3}", row["name"]))
    seconds = {row["name"]: float(row["value"]) for row in rows.where(metric="cpu_s")}
    rows = rows.where(state="ok")
    assert len(rows.where(metric="cpu_s")) > 990  # The rest met a switch that was not traced.
    assert len(truth_us) == 1000 and seconds.keys() == truth_us.keys() | {"other"}
    assert len(rows.where(metric="start_s")) == len(rows.where(metric="end_s")) == 1000
    del seconds["other"]
    truth_s = sum(map(int, truth_us.values())) / 1e6
    assert min(seconds.values()) > 0
    # cpu.stat is read before the last of a job's exit, and has the time before its move.
    assert 0.9 * truth_s < sum(seconds.values()) < 1.1 * truth_s + stolen


@pytest.mark.alone
def test_a_job_that_is_gone_before_the_sampler_hears_of_it(tree, log, program):
    burst = program("job_burst")
    with Sampler(log, *QUICK, tree.option, "-i", "1h", "-n", 1) as sampler:
        with sampler.between_records():
            runs = [run(burst, tree.top, 7, 1, 300).stdout for _ in range(2)]
    rows = report(log, "--total").where(scope="job")
    for name, text in zip(["7", "7/2"], runs):
        job = rows.where(name=name)
        assert counted(job, metric="cpu_s") > 0.9 * int(text.split()[1]) / 1e6
        assert job.value(metric="end_s") - job.value(metric="start_s") >= 0.299


@pytest.mark.parametrize("meeting", ["in one record", "in an unwritten record", "not at all"])
def test_a_reused_id_is_another_attempt(tree, log, program, meeting):
    touch_pages = program("touch_pages")
    timing = ["-i", "1h", "-n", 1] if meeting == "in one record" else ["-i", "50ms"]
    with Sampler(log, *QUICK, tree.option, *timing) as sampler:
        pid, unlimited = sampler.process.pid, resource.RLIM_INFINITY
        if meeting == "in an unwritten record":
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, unlimited))
        for owner, pages in (1001, 40000), (1002, 20000):
            tree.start("7", "sh", "-c", f"{touch_pages} {pages}; "
                       f"exec setpriv --reuid={owner} sleep 0.2").wait()
            (tree.top / "7").rmdir()
            if meeting == "not at all":
                sampler.wait_for_records(4)
            else:
                time.sleep(0.2)  # Lets samples pass where there are any.
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    rows = report(log, "--total", "--job", "7").where(scope="job")
    first, second = rows.where(name="7"), rows.where(name="7/2")
    assert job_names(rows) == {"7", "7/2"}
    assert [job.value(metric="owner_uid") for job in (first, second)] == [1001, 1002]
    assert first.value(metric="end_s") <= second.value(metric="start_s")
    assert_faults(first.where(metric="PAGE_FAULTS"), 40000, 42000)
    assert_faults(second.where(metric="PAGE_FAULTS"), 20000, 22000)


def test_cgroups_with_one_id_at_one_time_are_one_job(tree, log):
    with Sampler(log, *QUICK, f"{tree.option}/job", "-i", "50ms") as sampler:
        tree.make("a/job")
        tree.make("b/job")
        sampler.wait_for_records()
        (tree.top / "a/job").rmdir()
        tree.make("c/job")
        sampler.wait_for_records(3)
    assert job_names(report(log, "--total")) == {"job", "other"}


@pytest.mark.alone
def test_jobs_without_the_counters(tree, log):
    stolen_s = steal_meter()
    with Sampler(log, "--only", "jobs", tree.option, "-i", "50ms"):
        tree.start("spin", "sh", "-c", SPIN)
        wait_until(lambda: tree.cpu_s("spin") > 0.3)
        tree.kill_all()
    rows, truth_s = report(log, "--total"), tree.cpu_s("spin")
    assert not rows.where(scope="counter")
    assert 0.95 * truth_s < counted(rows, scope="job", name="spin", metric="cpu_s") < (
        1.05 * truth_s + stolen_s())


@pytest.mark.alone
def test_jobs_past_the_limit_go_to_other(tree, log):
    for number in range(JOBS_MAX):
        tree.make(str(number))
    with Sampler(log, *QUICK, tree.option, "-i", "1h", "-n", 1) as sampler:
        tree.start("late", "true").wait()
    rows = report(log, "--total")
    assert job_names(rows) == {*map(str, range(JOBS_MAX)), "other"}
    assert rows.value(scope="joblimit", metric="refused_jobs") == 1
    assert_jobs_sum_to_node(rows, SOFT_EVENTS)
    assert f"more than {JOBS_MAX} jobs" in sampler.stderr
    assert "ALARM joblimit refused_jobs 1" in bpfsample("report", log).stdout


@pytest.mark.alone
def test_a_full_map_is_owned_up_to(tree, log):
    for number in range(100):
        tree.start(str(number), "perl", "-e", "select undef, undef, undef, 0.005 while 1")
    with Sampler(log, *QUICK, tree.option, "-i", "10ms") as sampler:
        # The ticks go on, and nothing takes their accumulators out.
        sampler.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: footprint(sampler.process.pid)[2] >= max(8192, 128 * os.cpu_count()),
                   timeout=60)
        time.sleep(0.1)
        sampler.process.send_signal(signal.SIGCONT)
        sampler.wait_for_records(5)
    rows = report(log)
    assert_jobs_sum_to_node(rows, SOFT_EVENTS)
    unplaced_s = rows.where(metric="unplaced_s").numbers()
    assert max(unplaced_s) > 0.05 and unplaced_s[-1] == 0
    states = rows.where(scope="job", name="0", metric="cpu_s").column("state")
    assert states[unplaced_s.index(max(unplaced_s))] == "partial"
    assert "too many jobs" in sampler.stderr and "counted again" in sampler.stderr
    text = bpfsample("report", log).stdout
    assert "ALARM joblimit unplaced_s" in text and "refused_jobs" not in text


@pytest.mark.alone
def test_lost_events_are_made_up_for_by_a_scan(tree, log):
    with Sampler(log, *QUICK, f"{tree.option}/job", "-i", "0.2") as sampler:
        sampler.process.send_signal(signal.SIGSTOP)
        for _ in range(1000):
            tree.make("a/" + "x" * 250).rmdir()
        tree.make("b" * 250 + "/job")
        sampler.process.send_signal(signal.SIGCONT)
        sampler.wait_for_records()
    assert "events of cgroups were lost" in sampler.stderr
    assert job_names(report(log)) == {"job", "other"}


def test_no_job_is_lost_while_the_log_cannot_be_written(tree, log, program):
    burst = program("job_burst")
    with Sampler(log, *QUICK, tree.option, "-i", "50ms") as sampler:
        resource.prlimit(sampler.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        run(burst, tree.top, 0, 8, 40)
        resource.prlimit(sampler.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        sampler.wait_for_records()
    assert_jobs_sum_to_node(report(log), SOFT_EVENTS)
    rows = report(log, "--total")
    assert rows.value(scope="sampler", metric="lost_records") > 1
    for number in range(8):
        job = rows.where(scope="job", name=number)
        assert job.value(metric="end_s") - job.value(metric="start_s") >= 0.039
        assert counted(job, metric="cpu_s") > 0


@pytest.mark.alone
def test_ticks_and_forced_reads_racing_with_switches(tree, log):
    with Sampler(log, *QUICK, tree.option, "-i", "10ms") as sampler:
        fifo = log.with_name("fifo")
        os.mkfifo(fifo)
        tree.start("writer", "taskset", "-c", CPU, "dd", "if=/dev/zero", f"of={fifo}", "bs=1M")
        tree.start("reader", "taskset", "-c", CPU, "dd", f"if={fifo}", "of=/dev/null")
        sampler.wait_for_records(100)
    rows = report(log)
    assert_jobs_sum_to_node(rows, SOFT_EVENTS)
    assert set(rows.where(metric="unplaced_s").numbers()) == {0}
    # Time that was booked twice would make the jobs' clocks outrun the CPUs'.
    totals = report(log, "--total").where(scope="job")
    for name in "reader", "writer":
        assert counted(totals, name=name, metric="CPU_CLOCK") == pytest.approx(
            1e9 * counted(totals, name=name, metric="cpu_s"), rel=0.02)


def test_several_groups_user_mode_and_some_cpus(tree, log, program):
    touch_pages = program("touch_pages")
    with Sampler(log, "-g", "minor-faults", *QUICK, "-g", "SOFT", "--user", "-c", CPU, tree.option):
        tree.start("other", "taskset", "-c", CPU, touch_pages, 20000).wait()
    rows = report(log, "--total", "--job", "/other")
    assert set(rows.where(scope="jobcpu").column("cpu")) == {str(CPU), ""}
    job = rows.where(scope="job")
    for metric in "minor-faults", "PAGE_FAULTS", "SOFT2 PAGE_FAULTS":
        assert_faults(job.where(metric=metric), 20000, 21000)
    assert counted(job, metric="SOFT2 Page faults [1/s]") == pytest.approx(
        counted(job, metric="SOFT2 PAGE_FAULTS") / counted(job, metric="Runtime (RDTSC) [s]"))
    assert job.where(metric="CONTEXT_SWITCHES").column("state") == ["missing"]


def test_in_a_cgroup_namespace(tree, log, tmp_path):
    (tmp_path / "v2").mkdir()
    script = f"""cd {tmp_path}; umount -a -l -t cgroup2,cgroup; mount -t cgroup2 none v2
        {BPFSAMPLE} -o {log} --jobs='/in*' -- sh -c 'mkdir v2/inner
            echo 0 >v2/inner/cgroup.procs'"""
    assert tree.start("box", "unshare", "-C", "-m", "sh", "-ec", script).wait() == 0
    assert counted(report(log, "--total"), scope="job", name="inner", metric="cpu_s") > 0


@needs_root
def test_nothing_is_attached_without_the_option(log):
    with Sampler(log, *QUICK) as sampler:
        infos = [path.read_text() for path in Path(f"/proc/{sampler.process.pid}/fdinfo").iterdir()]
    assert any("prog_id" in info for info in infos)
    assert not any("link_id" in info for info in infos)
    assert "job" not in log.read_text().split("SCHEMA", 1)[1].lower()


def test_it_says_when_nothing_matches(tree):
    stderr = bpfsample(*QUICK, tree.option, "-n", 1, "-i", "10ms").stderr
    assert f"matches /{tree.top.name}/*; any that appears will be counted" in stderr


@needs_root
def test_without_cgroups():
    unmounted = ["unshare", "-m", "sh", "-c", 'umount -a -l -t cgroup2,cgroup; exec "$@"', "sh",
                 BPFSAMPLE]
    cure = "cgroup v2, or v1 with freezer, cpuset, memory, cpuacct or cpu, and none is mounted; run"
    assert cure in run(*unmounted, "--jobs", "-n", 1, status=1).stderr
    assert f"warn  cgroups        --jobs needs {cure}" in run(*unmounted, "check").stdout


def test_check_tries_the_programs(tree, tmp_path):
    assert "ok    BPF jobs" in bpfsample("check").stdout
    (tmp_path / "tree").mkdir()
    only_ours = ["unshare", "-m", "sh", "-c",
                 'mount --bind "$0" "$1" && umount -l "$(dirname "$0")" && exec "$2" check',
                 tree.top, tmp_path / "tree", BPFSAMPLE]
    assert "warn  BPF jobs       the cgroups at" in run(*only_ours).stdout


@pytest.mark.parametrize("glob", ["job_*", "/a//b", "/a/", "/sys/fs/cgroup/a/*", "/a" * 17, ""])
def test_bad_patterns(glob):
    assert f"'{glob}'" in bpfsample(f"--jobs={glob}", status=2).stderr


GUEST_TOOLS = """
cd /tmp; C=/sys/fs/cgroup
echo '+memory +cpuset +io' >$C/cgroup.subtree_control
job() { cgroup=$1; shift; mkdir -p $C/$cgroup
        sh -c 'echo 0 >$0/cgroup.procs; exec "$@"' $C/$cgroup "$@"; }
start() { log=$1; shift; bpfsample -o $log --no-tables -I none "$@" & sampler=$!
          until [ -s $log ]; do sleep 0.05; done; }
count() { grep -c ^END $log; }
await() { goal=$(($(count) + $1)); until [ $(count) -ge $goal ]; do sleep 0.1; done; }
stop() { kill $sampler; wait $sampler; echo "==$log"; cat $log; }
"""


def guest_logs(script, folder, *vm_options):
    """Runs a script whose `stop` prints a log, and saves each in `folder`. Gives stderr."""
    done = guest(GUEST_TOOLS + script, "--add", PROGRAMS / "loop.c", *vm_options)
    for text in ("\n" + done.stdout).split("\n==")[1:]:
        name, content = text.split("\n", 1)
        (folder / name).write_text(content + "\n")
    return done.stderr


@pytest.mark.parametrize("kernel", ["5.10", "6.12"])  # The other guests run 6.1.
def test_instructions_and_memory_in_a_guest(kernel, tmp_path):
    guest_logs("""
        start exact -i 0.1 --user -g instructions,cycles --jobs='/j*'
        job j1 loop 50000000 & first=$!
        job j2/step loop 150000000; wait $first
        mkdir $C/j3; echo 10M >$C/j3/memory.max; echo 0 >$C/j3/cpuset.cpus
        job j3 dd if=/dev/zero of=/dev/null bs=8M count=1; rmdir $C/j3
        stop
        start scaled -i 0.2 --user --jobs='/j*' -g instructions -g cycles $(
            for i in 1 2 3 4 5 9; do echo -g r0$i; done; echo -g instructions)
        job j1 loop 20000000; job j2 loop 150000000
        stop
    """, tmp_path, "--arch", "arm64", "--kernel", kernel, "--skip-idle")
    assert_jobs_sum_to_node(report(tmp_path / "exact"), ["instructions", "cycles"])
    rows = report(tmp_path / "exact", "--total").where(scope="job")
    assert rows.value(name="j1", metric="instructions") == pytest.approx(50e6, rel=0.01)
    assert rows.value(name="j2", metric="instructions") == pytest.approx(150e6, rel=0.01)
    assert 8 << 20 <= rows.value(name="j3", metric="memory_peak_bytes") <= 10 << 20
    assert rows.value(name="j3", metric="end_s") > rows.value(name="j3", metric="start_s")

    rows = report(tmp_path / "scaled", "--total")
    job = rows.where(scope="job", name="j2", metric="instructions")
    assert job.column("state") in (["scaled"], ["partial"])
    assert job.numbers()[0] == pytest.approx(150e6, rel=0.1)
    assert_jobs_sum_to_node(rows, ["cycles"])


LAYOUTS = {
    "41": "system.slice/slurmstepd.scope/job_41/step_batch/user/task_0",
    "42": "system.slice/node7_slurmstepd.scope/job_42/step_0/slurm",
    "sEKNKTV3WPV500": "system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_extern/user/task_special",
    "9025.1": "pbs_jobs.service/jobs/9025.1/3",
    "77[2].head": "pbs_jobs.service/jobid/77[2].head",
}
NO_JOBS = ["system.slice/slurmstepd.scope/system", "system.slice/cron.service/job_9"]


def test_layouts_moves_io_pause_and_hotplug_in_a_guest(tmp_path):
    paths = " ".join(f"'{path}'" for path in [*LAYOUTS.values(), *NO_JOBS])
    guest_logs(f"""
        start layouts -i 0.2 --jobs
        for path in {paths}; do job "$path" true; done
        stop

        mkdir $C/from $C/to $C/disk; echo 0-1 >$C/to/cpuset.cpus
        taskset -c 1 sh -c '{SPIN}' & spinner=$!
        echo $spinner >$C/from/cgroup.procs
        taskset -p 1 $$ >/dev/null
        start moved -i 1h -n 1 --jobs='/*'
        used() {{ read key us <$C/$1/cpu.stat; }}
        work() {{ used $1; end=$((us + $2)); until used $1; [ $us -gt $end ]; do sleep .1; done; }}
        work from 600000; echo $spinner >$C/to/cgroup.procs; work to 1200000
        truncate -s 8M image; losetup /dev/loop0 image
        job disk dd if=/dev/zero of=/dev/loop0 bs=1M count=3 oflag=direct
        sleep 0.2; rmdir $C/disk
        stop

        taskset -p 2 $spinner >/dev/null  # Joining a CPU set has undone its pinning.
        start gaps -i 0.2 --jobs='/*'
        await 2; bpfsample pause >&2; await 3; bpfsample resume >&2; await 4
        online=/sys/devices/system/cpu/cpu1/online
        # One record must hold both the job's last time on the CPU and the CPU's end.
        kill -STOP $sampler; sleep 0.3; echo 0 >$online; sleep 0.3; kill -CONT $sampler; await 3
        # A CPU set gets its CPU back a moment later.
        echo 1 >$online; until taskset -p 2 $spinner >/dev/null; do sleep 0.1; done; await 5
        stop
    """, tmp_path, "--cpus", 2, "--module", "loop")
    rows = report(tmp_path / "layouts", "--total").where(scope="job", metric="cpu_s")
    assert job_names(rows) == {*LAYOUTS, "other"} and min(rows.numbers()) > 0

    rows = report(tmp_path / "moved", "--total").where(scope="job")
    older = rows.where(state="partial")  # They are older than the sampler.
    assert counted(older, name="from", metric="cpu_s") > 0.55
    assert counted(older, name="to", metric="cpu_s") > 1.1
    assert rows.value(name="to", metric="allocated_cpus") == 2
    assert counted(older, name="disk", metric="write_bytes") == 3 << 20
    text = bpfsample("report", "--job", "to", tmp_path / "moved").stdout
    assert "The time of its threads" in text and " 0-1 " in text

    rows = report(tmp_path / "gaps")
    assert_jobs_sum_to_node(rows, SOFT_EVENTS)
    states = rows.where(scope="job", name="to", metric="cpu_s").column("state")
    after_pause = states[states.index("missing"):]
    assert states[0] == "ok" and "ok" in after_pause
    # Missing, if the job has not yet run on the CPU that stayed online.
    assert {"partial", "missing"} & set(after_pause[after_pause.index("ok"):])
    assert sum(rows.where(scope="jobcpu", name="to", metric="cpu_s", cpu=1).numbers()[-4:]) > 0.15
