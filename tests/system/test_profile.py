"""--with profile, against programs that know where they spend their time."""

import json
import os
import re
import shutil
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import pytest

from lab import (BPFSAMPLE, PROGRAMS, PROMPTLY, ROOT, Sampler, bpfsample, guest_files, needs_root,
                 report, run)
from test_jobs import CPU, tree  # noqa: F401

pytestmark = needs_root
HZ = 19
ONLY = ["--only", "profile,jobs", "-i", "0.5"]
# A load that moves between CPUs meets their timers by chance; one that stays meets every tick.
PINNED = [*PROMPTLY, "taskset", "-c", CPU]
MPI_PATTERNS = [pattern
                for line in (ROOT / "user/lib/model/binary_kinds.txt").read_text().splitlines()
                if line.startswith("mpi ") for pattern in line.split()[1:]]


def samples(log, *options):
    """By job, pid and binary."""
    found = Counter()
    for line in bpfsample("report", "--format=json", "--scope=profile", *options,
                          log).stdout.splitlines():
        row = json.loads(line)
        job, *_, pid, binary = row["name"].split("/")
        found[job, int(pid), binary] += row["value"]
    return found


def binaries_of(found, pid):
    return Counter({binary: count for (_, its, binary), count in found.items() if its == pid})


@pytest.mark.alone
def test_samples_by_job_process_and_binary(tree, log, program):  # noqa: F811
    places = {"self": "spin_in", "anon": "[anon]", "kernel": "[kernel]", "vdso": "[vdso]"}
    spin_in = program("spin_in")
    with Sampler(log, *ONLY, tree.option):
        started = {}
        for place in places:
            started[place] = tree.start(place, *PINNED, spin_in, place, 1.2)
            assert started[place].wait() == 0
    found = samples(log)
    for place, binary in places.items():
        assert binaries_of(found, started[place].pid).most_common(1)[0][0] == binary
        assert found[place, started[place].pid, binary]
    ours = sum(count for (job, _, _), count in found.items() if job != "other")
    assert ours == pytest.approx(HZ * sum(map(tree.cpu_s, places)), rel=0.3)
    assert {job for job, _, _ in samples(log, "--job", "anon")} == {"anon"}


@pytest.mark.parametrize("library", ["openmpi", "mpich"])
@pytest.mark.alone
def test_a_rank_that_spins_is_in_mpi_and_the_late_one_is_not(library, log, tmp_path):
    if not shutil.which(f"mpicc.{library}"):
        pytest.skip(f"needs mpicc.{library}")
    run(f"mpicc.{library}", "-O1", PROGRAMS / "mpi_late_rank.c", "-o", tmp_path / "app")
    # MPI runtimes listen on every interface that they find.
    done = run("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *PROMPTLY,
               BPFSAMPLE, "--only", "profile", "-i", "1", "-o", log, "--no-tables", "--",
               f"mpirun.{library}", "-n", 2, tmp_path / "app", 2.4,
               env={**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_MCA_pml": "ob1",
                    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_btl": "self,vader",
                    "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_mpi_yield_when_idle": "0"})
    found = samples(log)
    assert len(done.stdout.splitlines()) == 2
    for _, pid, cpu_s, work_s in map(str.split, done.stdout.splitlines()):
        binaries = binaries_of(found, int(pid))
        in_mpi = sum(count for binary, count in binaries.items()
                     if any(fnmatch(binary, pattern) for pattern in MPI_PATTERNS))
        worked = float(work_s) / float(cpu_s)
        assert binaries["app"] / binaries.total() == pytest.approx(worked, abs=0.2), binaries
        assert in_mpi / binaries.total() == pytest.approx(1 - worked, abs=0.25), binaries


@pytest.mark.alone
def test_hostile_names_stay_names(tree, log, program, tmp_path):  # noqa: F811
    name, file_name = "=1/2 \x1b[2J\n<b>", "[kernel] \nEND 1" + "x" * 100
    shutil.copy(program("spin_in"), tmp_path / file_name)
    with Sampler(log, *ONLY, tree.option):
        process = tree.start("a job", *PINNED, tmp_path / file_name, "self", 0.5, name)
        assert process.wait() == 0
    names = {json.loads(line)["name"] for line in bpfsample(
        "report", "--format=json", "--scope=profile", log).stdout.splitlines()}
    assert f"a job/{name}/{process.pid}/?{file_name[1:63]}" in names
    assert "\x1b" not in bpfsample("report", "--scope=profile", log).stdout + log.read_text()


@pytest.mark.alone
def test_short_processes_share_rows(tree, log, program):  # noqa: F811
    spin_in = program("spin_in")
    with Sampler(log, *ONLY, tree.option, "-i", "1h", "-n", 1):
        tree.start("build", *PINNED, "sh", "-c",
                   f"for i in $(seq 150); do {spin_in} self 0.01; done; sleep 1.5").wait()
    found = {key: count for key, count in samples(log).items() if key[0] == "build"}
    assert sum(found.values()) == pytest.approx(HZ * tree.cpu_s("build"), rel=0.4)
    assert max(found, key=found.get) == ("build", 0, "spin_in")


def pretend_keys_are_taken(sampler, count):
    """Filling the kernel's map would take minutes, so this sets its count of keys."""
    for info in Path(f"/proc/{sampler.process.pid}/fdinfo").iterdir():
        for number in re.findall(r"map_id:\s*(\d+)", info.read_text()):
            shown = run("bpftool", "map", "show", "id", number).stdout
            if re.search(r"name profile\S*\.bss", shown):
                return run("bpftool", "map", "update", "id", number, "key", 0, 0, 0, 0, "value",
                           *count.to_bytes(8, "little"))
    pytest.fail("the sampler has no such map")


@pytest.mark.parametrize("taken, binary", [(8192, "spin_in"), (9216, "[rest]")])
@pytest.mark.alone
def test_a_full_map_loses_detail_but_no_sample(taken, binary, tree, log, program):  # noqa: F811
    spin_in = program("spin_in")
    with Sampler(log, *ONLY, tree.option, "-i", "1h", "-n", 1) as sampler:
        pretend_keys_are_taken(sampler, taken)
        tree.start("late", *PINNED, spin_in, "self", 1).wait()
    found = Counter({key: count for key, count in samples(log).items() if key[0] == "late"})
    assert found.most_common(1)[0][0] == ("late", 0, binary)
    assert found.total() == pytest.approx(HZ, rel=0.5)


def test_a_cpu_that_is_idle_for_long_puts_no_sample_in_doubt(tmp_path):
    """The low rate makes the kernel throttle that CPU's timer at once, not after seconds."""
    guest_files(tmp_path, """
        echo 500 >/proc/sys/kernel/perf_event_max_sample_rate
        taskset -p 1 $$
        while :; do :; done & bpfsample --only profile -i 0.5 -n 20 -o log; kill $!
    """, "--cpus", 4, "--append", "tsc=reliable nowatchdog")
    assert set(report(tmp_path / "log").where(scope="profile").column("state")) == {"ok"}


def test_a_cpu_that_comes_back_is_sampled_again_on_arm64(tmp_path):
    guest_files(tmp_path, """
        bpfsample --only profile -i 0.5 -o log & sampler=$!
        await() { goal=$(($(grep -c ^END log || true) + $1))
                  until [ $(grep -c ^END log) -ge $goal ]; do sleep 0.1; done; }
        until [ -s log ]; do kill -0 $sampler; sleep 0.1; done
        online=/sys/devices/system/cpu/cpu1/online
        await 3; grep -c partial log >before || true
        echo 0 >$online; echo 1 >$online
        taskset -c 1 loop 90000000000 & await 7; kill $sampler; wait $sampler
    """, "--arch", "arm64", "--cpus", 2, "--add", PROGRAMS / "loop.c")
    assert (tmp_path / "before").read_text() == "0\n"
    rows = report(tmp_path / "log").where(scope="profile")
    assert "partial" in rows.column("state")
    last = [row for row in rows if row["name"].endswith("/loop")][-1]
    assert last["state"] == "ok"
