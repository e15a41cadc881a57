"""Devices that lie on others: each byte counts once in a node's figures."""

import re
import socket

import pytest

from fabric import Sysfs
from lab import Sampler, guest_files, needs_root, report, wait_until
from logs import header, read, record, rows
from network import connect

DISKS = "SCHEMA disk -\nFIELD read_bytes count 0\nFIELD write_bytes count 0\n"
TRAFFIC = "SCHEMA traffic -\nFIELD rx_bytes count 0\nFIELD tx_bytes count 0\n"


def megabytes(log, title, *options):
    """The node's figure of the whole log, times its length."""
    text = read("--total", *options, log).stdout
    row = rows("--total", log)[0]
    rate = float(re.search(rf"{title} \[MB/s\] *\| *([\d.e-]+)", text)[1])
    return pytest.approx(rate * (float(row["end"]) - float(row["start"])), rel=0.02)


def lines(scope, **sizes):
    return "".join(f"{scope} {name} - 1000000000 {size}000000 {size}000000\n"
                   for name, size in sizes.items())


@pytest.mark.parametrize("sizes, once", [
    ({"sda": 1, "sdb": 2, "dm-0": 3, "md127": 3, "loop0": 5, "zram0": 7}, 3),
    ({"emcpowera": 3, "sdb": 1, "sdc": 2, "VxDMP1": 3, "sddlmaa": 3}, 3),
    ({"nvme0n1": 3, "nvme0c0n1": 1, "nvme0c12n1": 2, "nvme1c1n1": 10, "nvme2n1": 20}, 33),
    ({"loop0": 1, "loop1": 2}, 3),
    ({"rbd0": 1, "mmcblk0": 2, "nbd0": 4}, 7)])
def test_names_tell_the_disks_of_a_log_without_layers(log, sizes, once):
    log.write_text(header(schemas=DISKS) + record(1, lines("DISK", **sizes)))
    assert megabytes(log, "Disk read") == once


def test_names_tell_a_bond_from_a_partition_key_child(log):
    sizes = {"ib0": 1, "ib1": 2, "bond0": 3, "ib0.8001": 4, "eth0.100": 1}
    log.write_text(header(schemas=TRAFFIC) + record(1, lines("TRAFFIC", **sizes)))
    assert megabytes(log, "IP out") == 7


def test_layers_outrank_names_and_follow_the_selection(log):
    layers = "LAYER traffic fast ib0 ib1\nLAYER traffic bond0 -\nLAYER disk ib0 bond0\n"
    log.write_text(header(schemas=TRAFFIC + layers)
                   + record(1, lines("TRAFFIC", ib0=1, ib1=2, fast=3, bond0=10)))
    assert megabytes(log, "IP out") == 13
    assert megabytes(log, "IP out", "--name", "fast", "--name", "bond0") == 13
    assert megabytes(log, "IP out", "--node") == 13
    assert re.search(r"IP out.*?\| *13\.0", read("--group-by", "host", log).stdout)


def test_a_total_keeps_the_layers_of_a_device_that_is_gone(log):
    log.write_text(header(schemas=DISKS + "LAYER disk fast sda\n")
                   + record(1, lines("DISK", sda=4, fast=4))
                   + header(schemas=DISKS) + record(2, lines("DISK", sda=2)))
    assert megabytes(log, "Disk write") == 6


def test_a_circle_of_layers_still_gives_a_number(log):
    log.write_text(header(schemas=DISKS + "LAYER disk a b\nLAYER disk b a\n")
                   + record(1, lines("DISK", a=1, b=2)))
    assert megabytes(log, "Disk read") == 3


def layers_of(log):
    """The last word on each device."""
    return {name: set(lower.split())
            for name, lower in re.findall(r"^LAYER \w+ (\S+) (.*)", log.read_text(), re.M)}


@needs_root
@pytest.mark.parametrize("stack, watched, lower", [
    (["link add top link ib0 type macvlan"], "*", {"ib0"}),
    (["link add top type bridge mcast_snooping 0", "link set ib0 master top"], "*", {"ib0"}),
    (["link add mid type bridge mcast_snooping 0", "link set ib0 master mid", "link set mid up",
      "link add top link mid type macvlan"], "[it]*", {"ib0"}),
    (["link add top type vxlan id 1 remote 10.0.0.2 dstport 9"], "*", {"*"})])
def test_stack_made_while_sampling_counts_once(log, namespace, stack, watched, lower):
    near, far = namespace(), namespace()
    connect(near, far)
    with far.discard(), Sampler(log, "-i", "50ms", "-I", watched, prefix=near.prefix) as sampler:
        if near.run("ip", "-batch", "-", input="\n".join(stack) + "\n", status=None).returncode:
            pytest.skip("this kernel lacks that kind of interface")
        near.ip("link set top up", "addr add 10.1.0.1/24 dev top",
                "neigh add 10.1.0.2 lladdr 02:00:00:00:00:02 dev top")
        wait_until(lambda: near.send("10.1.0.2", 1, 1) or near.netdev("top")["tx_packets"])
        sampler.wait_for_records()
        near.send("10.1.0.2", 2000, 958)
        near.ip("link del top")
        sampler.wait_for_records(10)
    assert layers_of(log)["top"] == lower
    assert report(log, "--total").value(scope="traffic", name="top", metric="tx_bytes",
                                        state=None) >= 2e6
    assert megabytes(log, "IP out") == near.netdev("ib0")["tx_bytes"] / 1e6
    assert log.read_text().count("\nBEGIN ") <= 1 + len(stack)


@needs_root
def test_a_veths_peer_is_no_layer(log, namespace):
    near = namespace()
    near.ip("link add ib0 type veth peer name ib1")
    with Sampler(log, prefix=near.prefix):
        pass
    assert not layers_of(log)


@needs_root
@pytest.mark.parametrize("hands_back", [True, False])
def test_packets_that_the_driver_hands_back_are_marked(log, namespace, hands_back):
    near, far = namespace(), namespace()
    connect(near, far)

    def flood():
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_SOCKET, 32, 1 << 26)  # SO_SNDBUFFORCE
            for _ in range(30000):
                sender.sendto(bytes(958), ("10.0.0.2", 9))

    def queue():
        return near.run("tc", "-s", "qdisc", "show", "dev", "ib0").stdout

    if hands_back:
        # The peer takes packets from a ring, on a thread that the sender outruns.
        far.run("ethtool", "-K", "peer0", "gro", "on")
        near.run("ethtool", "-K", "ib0", "tso", "off", "gso", "off")
        far.run("unshare", "-m", "sh", "-c",
                "mount -t sysfs none /sys && echo 1 >/sys/class/net/peer0/threaded")
    near.run("tc", "qdisc", "add", "dev", "ib0", "root", "pfifo", "limit", "100000")
    with far.discard(), Sampler(log, "-i", "1h", "-S", "1h", prefix=near.prefix):
        near.call(flood)
        wait_until(lambda: "backlog 0b" in queue())
    total = report(log, "--total").where(scope="traffic", name="ib0", metric="tx_packets", cpu="")
    sent = near.netdev("ib0")["tx_packets"]
    if not hands_back:
        assert total.numbers() == [sent]
        assert "scaled" not in log.read_text()
    elif total.numbers()[0] <= 1.002 * sent:
        pytest.skip("this kernel's veth handed too few packets back")
    else:
        assert total.states() == ["scaled"]


@pytest.mark.parametrize("driver, link_layer, once", [
    ("mlx4", "InfiniBand", 12), ("mlx4", "Ethernet", 16), ("mlx5", "InfiniBand", 16)])
def test_port_beside_its_virtual_function(tmp_path, log, driver, link_layer, once):
    sysfs = Sysfs(tmp_path)
    words = {f"{driver}_0:1": 3000000, f"{driver}_1:1": 1000000}
    for number, port in enumerate(words):
        sysfs.add(port, {"port_xmit_data": 0}, link_layer=link_layer)
        (tmp_path / f"function{number}").mkdir()
        (sysfs.adapters / f"{driver}_{number}/device").symlink_to(tmp_path / f"function{number}")
    (tmp_path / "function1/physfn").symlink_to("../function0")
    with Sampler(log, "-i", "100ms", *sysfs.options) as sampler:
        sampler.wait_for_records(3)
        with sampler.between_records():
            for port, count in words.items():
                sysfs.set(port, {"port_xmit_data": count})
        sampler.wait_for_records(3)
    assert megabytes(log, "Port out") == once


def test_a_port_is_in_doubt_when_it_fails_and_not_for_what_it_lacks(log):
    schema = "SCHEMA port -\nFIELD xmit_packets count 0\nFIELD xmit_wait count 0\n"
    log.write_text(header(schemas=schema) + record(
        1, "PORT well:1 - 1000000000 5 -\nPORT dead:1 - 0 - -\n"
        "PORT full:1 - 1000000000 5 -/saturated\n"))
    text = read("--format", "prom", "--scope", "port", log).stdout
    assert re.findall(r'^bpfsample_doubt.*name="(\w+)', text, re.M) == ["dead", "full"]


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return guest_files(tmp_path_factory.mktemp("guest"), """
        sysctl -w net.ipv6.conf.default.disable_ipv6=1
        ip link add ib0 type veth peer name p0; ip link add ib1 type veth peer name p1
        ip link add fast type bond mode balance-rr
        for i in 0 1; do ip link set ib$i master fast; ip link set p$i up; done
        ip link add top link fast type vlan id 7; ip link set fast up; ip link set top up
        ip addr add 10.0.0.1/24 dev top; ip neigh add 10.0.0.2 lladdr 02:00:00:00:00:02 dev top
        bpfsample -I 'ib*' -I fast -I top -o bond -- sh -c 'ping -c 20 -i 0.05 -W 1 10.0.0.2; :'

        echo md0 >/sys/module/md_mod/parameters/new_array; md=/sys/block/md0/md
        echo none >$md/metadata_version; echo raid1 >$md/level; echo 2 >$md/raid_disks
        echo 8192 >$md/component_size; echo none >$md/resync_start
        for i in 0 1; do
            truncate -s 16M /tmp/$i; losetup /dev/loop$i /tmp/$i; echo 7:$i >$md/new_dev
            echo $i >$md/dev-loop$i/slot
        done
        echo active >$md/array_state
        bpfsample -o raid -- sh -c 'dd if=/dev/zero of=/dev/md0 bs=50k count=100 oflag=direct
            sleep 1'

        echo +io >/sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/job_1
        losetup /dev/loop2 /dev/nullb0
        bpfsample --jobs='/job_*' -o job -- sh -c 'echo $$ >/sys/fs/cgroup/job_1/cgroup.procs
            dd if=/dev/zero of=/dev/loop2 bs=64k count=100 oflag=direct conv=fsync
            cat /sys/fs/cgroup/job_1/io.stat >io.stat; sleep 1'
        """, *(word for name in ("bonding", "8021q", "loop", "raid1", "null_blk")
               for word in ("--module", name)))


def test_vlan_on_a_bond(stacks):
    log = stacks / "bond"
    assert layers_of(log) == {"fast": {"ib0", "ib1"}, "top": {"fast", "ib0", "ib1"}}
    sent = {name: report(log, "--total").value(scope="traffic", name=name, metric="tx_bytes")
            for name in ("ib0", "ib1", "fast", "top")}
    assert all(sent.values())
    assert megabytes(log, "IP out") == (sent["ib0"] + sent["ib1"]) / 1e6
    assert "\nbpfsample_doubt" not in read("--format", "prom", "--scope", "traffic", log).stdout


def test_mirror_on_loop_devices(stacks):
    assert layers_of(stacks / "raid") == {"md0": {"loop0", "loop1"}}
    assert megabytes(stacks / "raid", "Disk write", "--name", "[ml]*") == 2 * 5.12
    # Their files are in memory, and the one disk was idle.
    assert megabytes(stacks / "raid", "Disk write") == 0


def test_a_jobs_io_through_a_loop_device(stacks):
    assert (stacks / "io.stat").read_text().count("wbytes=6553600") == 2
    job = report(stacks / "job", "--total").where(name="job_1", metric="write_bytes")
    assert job.value(state="partial") == 6553600  # Its cgroup is older than the sampler.
    assert megabytes(stacks / "job", "Disk write") == 6.5536
