"""--jobs where the scheduler keeps its jobs in cgroup v1, in a guest with the oldest kernel."""

import pytest

from lab import guest_files, report

# A job has the same path in each tree that it is given. It spins until it has used 0.3 s.
SCRIPT = """
    for tree in freezer cpuset memory cpu,cpuacct; do
        mkdir -p /v1/$tree; mount -t cgroup -o $tree none /v1/$tree
    done
    echo 1 >/v1/cpuset/cgroup.clone_children; echo 1 >/v1/memory/memory.use_hierarchy
    start() {
        log=$1; shift; bpfsample --only jobs,processes -i 0.2 -o $log "$@" & sampler=$!
        until [ -s $log ]; do kill -0 $sampler; sleep 0.1; done
    }
    await() {
        goal=$(($(grep -c ^END $log || true) + $1))
        until [ $(grep -c ^END $log) -ge $goal ]; do sleep 0.1; done
    }
    stop() { kill $sampler; wait $sampler; }
    make() { path=$1; shift; trees=$*; for tree in $trees; do mkdir -p /v1/$tree/$path/step; done; }
    work() {
        sh -c "for tree in $trees; do echo 0 >/v1/\\$tree/$path/step/cgroup.procs; done
            dd if=/dev/zero of=/dev/null bs=20M count=1
            until read ns rest </proc/self/schedstat; [ \\$ns -gt 300000000 ]; do :; done"
    }
    remove() { for tree in $trees; do rmdir /v1/$tree/$path/step /v1/$tree/$path; done; }

    start both --jobs
    make slurm_n1/uid_7/job_5 cpuset freezer memory cpu,cpuacct
    echo 64M >/v1/memory/$path/memory.limit_in_bytes
    echo 50000 >/v1/cpu,cpuacct/$path/cpu.cfs_quota_us
    await 2; work; await 2
    cat /v1/cpu,cpuacct/$path/cpuacct.usage >usage_ns; cp /v1/cpu,cpuacct/$path/cpu.stat .
    cat /v1/memory/$path/memory.max_usage_in_bytes >peak_bytes
    remove
    make user.slice/user-7.slice/session-1.scope memory; work
    make pbs_jobs.service/jobid/9.head memory cpu,cpuacct; await 2; work; remove
    mkdir -p /sys/fs/cgroup/system.slice/slurmstepd.scope/job_6; await 2
    sh -c 'echo 0 >/sys/fs/cgroup/system.slice/slurmstepd.scope/job_6/cgroup.procs; ls'
    stop

    mkdir /v1/cpu,cpuacct/slow /v1/cpu,cpuacct/slow/below /v1/memory/small
    echo 20000 >/v1/cpu,cpuacct/slow/cpu.cfs_quota_us
    echo 100M >/v1/memory/small/memory.limit_in_bytes
    bpfsample explain --log limited -i 0.2 -- sh -c 'echo 0 >/v1/memory/small/cgroup.procs
        echo 0 >/v1/cpu,cpuacct/slow/below/cgroup.procs; sleep 1
        until read ns rest </proc/self/schedstat; [ $ns -gt 400000000 ]; do :; done' >screen
    cp /v1/cpu,cpuacct/slow/cpu.stat limited.stat

    umount /sys/fs/cgroup
    make torque/3.head freezer
    start glob '--jobs=/torque/*'; work; stop
    make slurm/uid_7/job_8 freezer
    bpfsample check >check || true
    bpfsample --only profile -n 1 2>refusal && exit 1
    bpfsample explain --log command -- dd if=/dev/zero of=/dev/null bs=20M count=1
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("v1"), SCRIPT, "--kernel", "5.10")


def jobs_in(log):
    return report(log, "--total").where(scope="job", cpu="")


def test_a_job_in_several_trees_is_one_job_with_all_its_files(files):
    job = jobs_in(files / "both").where(name="5")
    used_s = int((files / "usage_ns").read_text()) / 1e9
    assert job.value(metric="cpu_s") == pytest.approx(used_s, rel=0.1)
    assert job.value(metric="allocated_cpus") == 1
    assert job.value(metric="memory_limit_bytes") == 64 << 20
    assert job.value(metric="memory_peak_bytes") == int((files / "peak_bytes").read_text())
    assert job.value(metric="quota_cpus") == 0.5
    throttled_s = int((files / "cpu.stat").read_text().split()[-1]) / 1e9
    # It is missing in records that came before the job had a cgroup in that tree.
    throttled = report(files / "both").where(scope="job", name="5", metric="throttled_s")
    assert sum(throttled.numbers()) == pytest.approx(throttled_s, abs=1e-5) != 0
    assert job.value(metric="end_s") > job.value(metric="start_s")


def test_jobs_are_found_in_whichever_tree_they_appear(files):
    jobs = jobs_in(files / "both")
    assert set(jobs.column("name")) == {"5", "9.head", "6", "other"}
    assert jobs.value(name="9.head", metric="cpu_s") > 0.25
    assert jobs.value(name="9.head", metric="memory_peak_bytes") > 20 << 20
    assert jobs.where(name="9.head", metric="memory_limit_bytes").column("state") == ["missing"]
    assert jobs.value(name="6", metric="cpu_s") > 0


def test_a_command_has_the_limits_of_the_cgroups_around_it(files):
    job, = set(jobs_in(files / "limited").column("name")) - {"other"}
    rows = jobs_in(files / "limited").where(name=job)
    throttled_s = int((files / "limited.stat").read_text().split()[-1]) / 1e9
    assert rows.value(metric="throttled_s") == pytest.approx(throttled_s, abs=0.25)
    assert rows.value(metric="quota_cpus") == 0.2
    assert rows.value(metric="memory_limit_bytes") == 100 << 20
    assert "1. throttled" in (files / "screen").read_text()


def test_a_node_without_cgroup_v2(files):
    assert jobs_in(files / "glob").value(name="3.head", metric="cpu_s", state="partial") > 0.25
    assert "v1 is at /v1/freezer, as --jobs needs; jobs of Slurm or PBS now: 1" in (
        files / "check").read_text()


def test_this_old_kernel_follows_a_command_but_has_no_profile(files):
    assert "no bpf_find_vma" in (files / "refusal").read_text()
    assert "Linux 5.17" in (files / "check").read_text()
    job, = (row for row in jobs_in(files / "command").where(metric="file_read_bytes")
            if row["name"].startswith("dd."))
    assert int(job["value"]) >= 20 << 20
