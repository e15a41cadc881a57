"""explain on real processes in a guest, for scenes that need controllers or cores that are idle."""

import time

import pytest

from explained import Verdicts
from lab import PROGRAMS, guest_files, steal_meter

# The guest's two CPUs share one thread of ours, so any other load shows in it as lost time.
pytestmark = pytest.mark.alone

SCENES = """
C=/sys/fs/cgroup
echo '+cpu +cpuset +memory' >$C/cgroup.subtree_control
cp /work/sick_job /work/app; cp /work/sick_job /work/backupd
truncate -s 96M /tmp/swap; losetup /dev/loop0 /tmp/swap; mkswap /dev/loop0
bpfsample -o log -i 0.5 --no-tables -I none --jobs='/*' --with processes & sampler=$!
until [ -s log ]; do sleep 0.05; done
job() {
    name=$1 script=$2; shift 2; mkdir $C/$name
    for setting; do echo "${setting#*=}" >"$C/$name/${setting%%=*}"; done
    sh -c "echo 0 >$C/$name/cgroup.procs; $script" >$name || true
    [ $name != both ] || cp $C/$name/cpu.stat $name.stat; rmdir $C/$name
}
job throttled 'exec app spin 3' cpuset.cpus=0-1 'cpu.max=30000 100000'
job serial 'exec app spin 4' cpuset.cpus=0-1
job asleep 'exec sleep 1.5' cpuset.cpus=1
job pinned 'taskset -c 1 app spin 6 & taskset -c 1 app spin 6; wait' cpuset.cpus=0-1
taskset -c 1 backupd spin 100 & daemon=$!; echo $daemon >daemon
job both 'exec app spin 3' cpuset.cpus=1 'cpu.max=30000 100000'; kill $daemon
job killed 'echo $$; exec app leak 20 30' cpuset.cpus=1 memory.max=32M
job full 'exec app sweep 2 29' cpuset.cpus=1 memory.max=32M
swapon /dev/loop0
job swaps 'exec app sweep 2 24' cpuset.cpus=1 memory.max=16M
kill $sampler; wait $sampler
"""


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Played again if a hypervisor took enough from this machine to show as such lost time."""
    for _ in range(3):
        stolen_s, started_s = steal_meter(), time.monotonic()
        folder = guest_files(tmp_path_factory.mktemp("scenes"), SCENES, "--cpus", 2,
                             "--module", "loop", "--add", PROGRAMS / "sick_job.c")
        if stolen_s() < 0.03 * (time.monotonic() - started_s):
            break
    return folder


def truth(played, job):
    """The first PID, and the sums of seconds running and waiting."""
    lines = [line.split() for line in (played / job).read_text().splitlines()]
    return lines[0][0], *(sum(float(line[column]) for line in lines) for column in (1, 2))


def test_throttling_is_neither_a_neighbour_nor_idleness(played):
    verdicts = Verdicts("throttled", played / "log")
    _, run_s, wait_s = truth(played, "throttled")
    assert "of 0.3 CPUs" in verdicts.check("throttled", wait_s / (run_s + wait_s), "cpu.max")
    assert verdicts.found() == ["throttled"]
    assert "follows from throttled" in verdicts["idle_cores"]["text"]


def test_throttling_and_a_neighbour_at_once(played):
    verdicts = Verdicts("both", played / "log")
    _, run_s, wait_s = truth(played, "both")
    stat = dict(map(str.split, (played / "both.stat").read_text().splitlines()))
    throttled_s = int(stat["throttled_usec"]) / 1e6
    assert set(verdicts.found()) == {"throttled", "neighbour"}
    verdicts.check("throttled", throttled_s / (run_s + wait_s), rank=verdicts["throttled"]["rank"])
    verdicts.check("neighbour", (wait_s - throttled_s) / (run_s + wait_s),
                   f"backupd/{(played / 'daemon').read_text().strip()}",
                   rank=verdicts["neighbour"]["rank"])


def test_serial_code(played):
    verdicts = Verdicts("serial", played / "log")
    assert "serial" in verdicts.check("idle_cores")
    assert verdicts.found() == ["idle_cores"]


def test_true_idleness(played):
    verdicts = Verdicts("asleep", played / "log")
    assert "serial" not in verdicts.check("idle_cores", None, "core 1")


def test_bad_pinning_is_not_idleness(played):
    verdicts = Verdicts("pinned", played / "log")
    _, run_s, wait_s = truth(played, "pinned")
    verdicts.check("bad_pinning", wait_s / (run_s + wait_s), "core 1")
    assert verdicts.found() == ["bad_pinning"]


def test_a_kill_for_lack_of_memory(played):
    verdicts = Verdicts("killed", played / "log")
    victim = f"app/{(played / 'killed').read_text().strip()}"
    assert "Its limit was 32 MiB" in verdicts.check("oom_kill", None, victim)
    assert "memory_limit" not in verdicts.found()


def test_memory_near_its_limit(played):
    verdicts = Verdicts("full", played / "log")
    verdicts.check("memory_limit", None, f"app/{truth(played, 'full')[0]}")


def test_swapping(played):
    verdicts = Verdicts("swaps", played / "log")
    verdicts.check("swapping", None, f"app/{truth(played, 'swaps')[0]}")
    assert not {"io_wait", "idle_cores"} & set(verdicts.found())
