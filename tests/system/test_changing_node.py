"""What may be done only to a guest: CPUs taken offline, clock steps, remounts and lockdown."""

import re

import pytest

from lab import guest, guest_files, records, report

# Emulation is slow and uneven, so scripts wait for records rather than for time.
FUNCTIONS = """
    count() { cat $1 2>/dev/null | grep -c ^END || true; }
    await() { goal=$(($(count $1) + $2)); until [ $(count $1) -ge $goal ]; do sleep 0.1; done; }
    start() { log=$1; shift; bpfsample -i 0.2 -o $log "$@" 2>$(basename $log).err & sampler=$!; }
    stop() { kill $sampler; wait $sampler; }
    online() { echo $2 >/sys/devices/system/cpu/cpu$1/online; }
"""


@pytest.fixture(scope="module", params=["5.10", "6.12"])
def hotplug(request, tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), FUNCTIONS + """
        online 1 0
        start cpus -I lo; await cpus 3
        online 2 0; await cpus 3
        kill -STOP $sampler; online 2 1; online 1 1; kill -CONT $sampler; await cpus 4
        taskset -c 1 ping -qc 5 -i 0.01 127.0.0.1
        kill -STOP $sampler; online 2 0; online 2 1; kill -CONT $sampler; await cpus 25
        stop

        # A made-up PMU of two sockets, which is really the CPU clock.
        mkdir -p /tmp/pmus/socket/format; echo 1 >/tmp/pmus/socket/type
        mount --bind /tmp/pmus /sys/bus/event_source/devices
        owners() { echo $1 >/tmp/pmus/socket/cpumask; }
        owners 0,1; start owners -c 0 -g socket/config=0/ -I none; await owners 2
        owners 0,2; online 1 0; await owners 4
        owners 0; online 2 0; await owners 4
        owners 0,1; online 1 1; await owners 4
        stop

        ulimit -l 4
        setpriv --bounding-set=-sys_resource \
            bpfsample --with counters,traffic -o small -- true 2>memlock.err || true
        """, "--kernel", request.param, "--cpus", 3, "--qemu", "-smp 3,maxcpus=8")


def test_cpu_that_leaves_and_returns(hotplug):
    rows = report(hotplug / "cpus").where(metric="CPU_CLOCK")
    assert set(rows.column("cpu")) == {"0", "1", "2", ""}
    assert rows.where(cpu=0).states() == ["ok"]
    assert rows.where(cpu=1).states() == ["missing", "ok"]
    assert rows.where(cpu=2).states() == ["ok", "missing", "ok", "missing", "ok"]
    assert rows.where(cpu="").states() == ["ok", "partial", "ok", "partial", "ok"]
    assert all(count > 0 for count in rows.numbers())
    assert (hotplug / "cpus.err").read_text().count("CPU 2 went offline") == 2


def test_returned_cpu_is_back_in_phase_and_counts_traffic(hotplug):
    assert 0 in report(hotplug / "cpus").where(metric="forced_reads").numbers()[-20:]
    total = report(hotplug / "cpus", "--total")
    assert total.value(scope="traffic", metric="tx_packets", cpu=1) == 10


def test_a_sockets_events_follow_their_owner(hotplug):
    rows = report(hotplug / "owners").where(scope="counter")
    assert rows.where(cpu=0).states() == ["ok"]
    assert rows.where(cpu=2).states() == ["partial", "ok", "missing"]
    assert rows.where(cpu=1).states() == ["ok", "missing", "partial", "ok"]
    assert rows.where(cpu="").states() == ["ok", "partial", "ok", "partial", "ok"]
    for row in rows.where(cpu="", state="ok"):
        assert len(rows.where(end=row["end"], state="ok")) == 3, "each socket once, and the sum"


def test_little_locked_memory_is_enough_or_is_named(hotplug):
    assert (hotplug / "small").exists() != ("ulimit -l" in (hotplug / "memlock.err").read_text())


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), FUNCTIONS + """
        date -s '2030-01-31 12:00:00'
        start steps; await steps 8
        date -s '2030-01-31 13:00:00'; await steps 8
        date -s '2030-01-31 11:00:00'; await steps 8
        stop

        date -s '2030-01-31 23:58:00'
        start day-%Y%m%d-%H; await day-20300131-23 2
        date -s '2030-01-31 23:59:59'; await day-20300201-00 3
        stop

        start sleep; await sleep 3
        # An alarm that came while a slow guest was still going to sleep would never wake it.
        echo +8 >/sys/class/rtc/rtc0/wakealarm; echo mem >/sys/power/state; await sleep 6
        stop

        mkdir /mnt; truncate -s 32M /tmp/image; losetup /dev/loop0 /tmp/image
        bpfsample -o disk -- dd if=/dev/zero of=/dev/loop0 bs=64k count=100 oflag=direct
        mkfs.ext4 -q /dev/loop0; mount -t ext4 /dev/loop0 /mnt
        start /mnt/log; await /mnt/log 2
        sync; echo u >/proc/sysrq-trigger
        until grep -q ' /mnt ext4 ro' /proc/mounts; do sleep 0.1; done
        # Only a forced remount succeeds under a writer, and it spares files that are open.
        kill -HUP $sampler
        until grep -q 'counting goes on' log.err; do sleep 0.1; done; sleep 1
        mount -o remount,rw /mnt; await /mnt/log 2
        stop; cp /mnt/log remounted

        mkdir /sys/fs/cgroup/small; echo +memory >/sys/fs/cgroup/cgroup.subtree_control
        echo 8M >/sys/fs/cgroup/small/memory.max
        bpfsample -o oom -- sh -c 'echo $$ >/sys/fs/cgroup/small/cgroup.procs
            exec dd if=/dev/zero of=/dev/null bs=64M count=1' || true

        mount -t securityfs none /sys/kernel/security
        echo integrity >/sys/kernel/security/lockdown
        bpfsample -I lo -o integrity -- true
        echo confidentiality >/sys/kernel/security/lockdown
        bpfsample --with traffic -I lo -S 1 -o never 2>lockdown.err || echo $? >>lockdown.err
        """, "--module", "loop", "--module", "crc32c_generic", "--module", "ext4")


def assert_lengths_are_true(log):
    """Neither a negative nor a spike for those who divide by end minus start."""
    rows = report(log).where(metric="Runtime (RDTSC) [s]", cpu=0)
    lengths = [float(row["end"]) - float(row["start"]) for row in rows]
    assert min(lengths) >= 0
    assert sum(lengths) == pytest.approx(sum(rows.numbers()), rel=0.2)
    assert set(rows.column("state")) == {"ok"}
    return rows


def test_wall_clock_steps_both_ways(changes):
    rows = assert_lengths_are_true(changes / "steps")
    ends_ms = [int(end.replace(".", "")) for end in rows.column("end")]
    for hour in 11, 12, 13:
        in_hour = [end for end in ends_ms if end // 3600_000 % 24 == hour]
        assert min(end % 200 for end in in_hour[1:]) < 40, "not lined up with the new clock"
    assert (changes / "steps.err").read_text().count("has stepped") == 2


def test_suspend(changes):
    rows = assert_lengths_are_true(changes / "sleep")
    assert max(float(later["start"]) - float(earlier["end"])
               for earlier, later in zip(rows, rows[1:])) > 0.5


def test_each_dated_file_is_readable_alone(changes):
    old, new = (report(changes / name) for name in ("day-20300131-23", "day-20300201-00"))
    assert old[-1]["end"] == new[0]["start"]
    assert int(float(old[-1]["start"])) < 1896134400 <= float(new[0]["start"])
    assert set(new.where(scope="time").column("state")) == {"ok"}


def test_read_only_remount(changes):
    found = records((changes / "remounted").read_bytes())
    assert [int(record.split()[-2]) for record in found] == list(range(1, len(found) + 1))
    assert report(changes / "remounted", "--total").value(metric="lost_records") >= 2
    messages = (changes / "log.err").read_text()
    assert messages.count("Read-only") == messages.count("written again") == 1


def test_disk_paging_and_pressure(changes):
    rows = report(changes / "disk")
    assert rows.value(name="loop0", metric="write_bytes") == 100 * 65536
    assert rows.value(name="loop0", metric="writes") == 100
    assert rows.value(metric="page_out_bytes") == 100 * 65536
    assert rows.value(scope="pressure", name="cpu", metric="some_s") > 0
    assert report(changes / "oom").value(metric="oom_kills") == 1


def test_lockdown(changes):
    assert len(records((changes / "integrity").read_bytes())) == 1
    message, status = (changes / "lockdown.err").read_text().splitlines()
    assert "locked down" in message and "lockdown=integrity" in message and status == "1"
    assert not (changes / "never").exists()


def test_more_descriptors_than_the_default_limit_and_isolated_cpus():
    """Eight CPUs with 160 events need as many as 256 CPUs with four."""
    groups = " -g SOFT" * 40
    done = guest(f"""ulimit -Sn 1024; ulimit -Hn 8192; echo 4096 >/proc/sys/fs/nr_open
        taskset -c 0-7 bpfsample -i 1 -I none --no-tables {groups} -o log -- sh -c '
            ls /proc/$PPID/fd | wc -l; grep -h Cpus_allowed_list /proc/$PPID/status /proc/$$/status'
        grep -c '^COUNTER SOFT40 . [0-9 ]*$' log""", "--cpus", 8, "--append", "isolcpus=2-7")
    descriptors, ours, commands, rows = re.findall(r"[\d-]+", done.stdout)
    assert int(descriptors) > 1280 and int(rows) >= 8
    assert (ours, commands) == ("0-1", "0-7")
