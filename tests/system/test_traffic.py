"""The tracepoint programs, against known traffic and /proc/net/dev."""

import os
import socket
import struct
import time
import threading

import pytest

from lab import Sampler, needs_root, report, run, wait_until
from network import ARPHRD_INFINIBAND, IFF_VNET_HDR, NETDEV_COLUMNS, connect

pytestmark = needs_root

HEADERS = 14 + 20 + 8
TCP_HEADERS = 14 + 20 + 32  # With timestamps, which a new namespace has on.
UDP_SEGMENT = 103


@pytest.fixture
def pair(namespace):
    near, far = namespace(), namespace()
    with near.discard(), far.discard():
        yield near, far


def totals(log, name, scope="traffic", cpu="", state="ok"):
    rows = report(log, "--total").where(scope=scope, name=name)
    return {metric: rows.value(metric=metric, cpu=cpu, state=state) for metric in NETDEV_COLUMNS}


def counts(received, received_size, sent, sent_size):
    return {"rx_packets": received, "rx_bytes": received * (received_size + HEADERS),
            "tx_packets": sent, "tx_bytes": sent * (sent_size + HEADERS)}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_datagrams_are_counted_exactly_on_the_right_cpus(log, pair):
    near, far = pair
    first, second = sorted(os.sched_getaffinity(0))[:2]
    connect(near, far)
    with Sampler(log, "-i", "50ms", prefix=near.prefix) as sampler:
        near.send("10.0.0.2", 3000, 100, first)
        near.send("10.0.0.2", 7000, 1000, second)
        far.send("10.0.0.1", 500, 1, first)
        far.send("10.0.0.1", 1100, 1472, second)
    assert totals(log, "ib0", cpu=first) == counts(500, 1, 3000, 100)
    assert totals(log, "ib0", cpu=second) == counts(1100, 1472, 7000, 1000)
    assert totals(log, "ib0") == near.netdev("ib0") == totals(log, "ib0", "netdev")
    assert "ib0_TX_PACKETS STAT |   NET3  |   10000 |" in sampler.stdout
    # Scripts for the older format find each record's line of /proc/net/dev, and nothing else.
    assert log.read_text().count("ib0:") == sampler.record_count()


def test_same_name_and_index_in_another_namespace_is_not_counted(log, pair, namespace):
    near, far = pair
    other = namespace()
    connect(near, far, index="index 77")
    other.ip("link add ib0 index 77 type veth peer name p0", "addr add 10.0.0.1/24 dev ib0",
             "link set ib0 up", "link set p0 up",
             "neigh add 10.0.0.2 lladdr 02:00:00:00:00:09 dev ib0")
    other.wait_until_up("ib0")
    with Sampler(log, prefix=near.prefix):
        other.send("10.0.0.2", 1000, 100)
        near.send("10.0.0.2", 10, 100)
    assert other.netdev("ib0")["tx_packets"] > 0
    assert totals(log, "ib0") == counts(0, 0, 10, 100)


def test_default_goes_by_infiniband_link_type(log, pair):
    near, far = pair
    connect(near, far, "ibex")
    with near.tun("fabric", link_type=ARPHRD_INFINIBAND) as tun:
        near.ip("addr add 10.1.0.1/24 dev fabric", "link set fabric up")
        with Sampler(log, prefix=near.prefix):
            near.send("10.1.0.2", 100, 200)
            for _ in range(40):
                tun.write(tun.read(2000))
        sent = {"tx_packets": 100, "tx_bytes": 100 * 228}
        assert totals(log, "fabric") == near.netdev("fabric") | sent
    assert totals(log, "fabric")["rx_packets"] == 40
    assert set(report(log).where(scope="traffic").column("name")) == {"fabric"}


def tcp_info(connection):
    """Payload bytes acknowledged, and the segments and payload bytes sent, repeats included."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 208)
    return struct.unpack("=120xQ8xI60xQ", info)


def transfer(client, server, size):
    """Gives the segments and payload bytes that it took, which depend on how the two were run."""
    acknowledged, segments, payload = tcp_info(client)
    sender = threading.Thread(target=client.sendall, args=[bytes(size)])
    sender.start()
    left = size
    while left:
        left -= len(server.recv(1 << 20))
    sender.join()
    wait_until(lambda: tcp_info(client)[0] == acknowledged + size)
    return tcp_info(client)[1] - segments, tcp_info(client)[2] - payload


@pytest.mark.parametrize("offloads", ["on", "off"])
@pytest.mark.parametrize("direction", ["tx", "rx"])
def test_offloads_do_not_change_the_count(tmp_path, pair, direction, offloads):
    near, far = pair
    connect(near, far)
    for namespace, device in (near, "ib0"), (far, "peer0"):
        namespace.run("ethtool", "-K", device, "tso", offloads, "gso", offloads)
    source, sink, address = (
        (near, far, "10.0.0.2") if direction == "tx" else (far, near, "10.0.0.1"))
    with sink.socket(socket.SOCK_STREAM) as listener, source.socket(socket.SOCK_STREAM) as client:
        # The window fits a CPU's backlog, so that no segment is dropped between the two ends.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 200_000)
        listener.bind((address, 0))
        listener.listen()
        client.connect(listener.getsockname())
        with listener.accept()[0] as server:
            # TCP also sends from interrupts, and some hosts run no BPF program in those that hit
            # their own tasks. That loses packets now and then; a miscount would be in every round.
            for attempt in range(10):
                log = tmp_path / str(attempt)
                with Sampler(log, prefix=near.prefix):
                    segments, payload = transfer(client, server, 20 << 20)
                ours = totals(log, "ib0")
                if ours[f"{direction}_packets"] >= segments:
                    break
    assert ours[f"{direction}_packets"] == segments
    assert ours[f"{direction}_bytes"] == payload + segments * TCP_HEADERS
    buffers = totals(log, "ib0", "netdev")[f"{direction}_packets"]
    assert buffers < segments / 2 if offloads == "on" else buffers == segments


def test_udp_segments_count_exactly(log, pair):
    near, far = pair
    connect(near, far)
    with Sampler(log, prefix=near.prefix):
        for namespace, address, size in (near, "10.0.0.2", 100), (far, "10.0.0.1", 1000):
            with namespace.socket() as sender:
                sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, size)
                sender.sendto(bytes(size * 7), (address, 9))
    assert near.netdev("ib0")["tx_packets"] == 1
    assert totals(log, "ib0") == counts(7, 1000, 7, 100)


def test_buffer_merged_by_the_device_counts_as_its_segments(log, namespace):
    near = namespace()
    ip = struct.pack("!BBH5xB2x4B4B", 0x45, 0, 40 + 2500, 6, 10, 1, 0, 2, 10, 1, 0, 1)
    tcp = struct.pack("!12xB7x", 5 << 4)
    tcp_in_segments_of_1000 = struct.pack("=BBHH4x", 0, 1, 40, 1000)
    with near.tun("ib0", IFF_VNET_HDR) as tun:
        near.ip("link set ib0 up")
        with Sampler(log, prefix=near.prefix):
            tun.write(tcp_in_segments_of_1000 + ip + tcp + bytes(2500))
    assert totals(log, "ib0") == {"rx_packets": 3, "rx_bytes": 2500 + 3 * 40,
                                  "tx_packets": 0, "tx_bytes": 0}


def test_stacked_device_has_no_receive_count(log, pair):
    near, far = pair
    connect(near, far)
    if near.run("ip", "link", "add", "up0", "link", "ib0", "type", "macvlan", status=None).stderr:
        pytest.skip("this kernel has no macvlan")
    with Sampler(log, "-I", "up0", prefix=near.prefix):
        pass
    rows = report(log).where(scope="traffic", cpu="")
    assert set(rows.where(metric="rx_bytes").column("state")) == {"undefined"}
    assert set(rows.where(metric="tx_bytes").column("state")) == {"ok"}


def attached_programs(sampler):
    folder = f"/proc/{sampler.process.pid}/fd"
    return run("ls", "-l", folder, status=None).stdout.count("bpf_link")


def test_interface_that_comes_is_renamed_and_goes(log, pair):
    near, far = pair
    with Sampler(log, "-i", "20ms", "-I", "ib*", prefix=near.prefix) as sampler:
        assert attached_programs(sampler) == 0
        connect(near, far)
        sampler.wait_for_records()
        assert attached_programs(sampler) == 2
        near.send("10.0.0.2", 100, 10)
        near.ip("link set ib0 down", "link set ib0 name ib1", "link set ib1 up",
                "neigh replace 10.0.0.2 lladdr 02:00:00:00:00:02 dev ib1")
        near.wait_until_up("ib1")
        sampler.wait_for_records(3)
        near.send("10.0.0.2", 30, 10)
        near.ip(f"link set ib1 netns {far.holder.pid}")
        sampler.wait_for_records()
        assert attached_programs(sampler) == 0
    assert totals(log, "ib0", state="partial") == counts(0, 0, 100, 10)
    assert totals(log, "ib1", state="partial") == counts(0, 0, 30, 10)
    states = report(log).where(scope="traffic", name="ib0", metric="tx_bytes", cpu="")
    assert states[0]["state"] == states[-1]["state"] == "partial"
    assert sampler.stderr.count("no interface matches 'ib*'") == 1


@pytest.mark.parametrize("watched", ["ib0", "none"])
def test_new_device_under_an_old_name_is_never_subtracted_from(log, pair, watched):
    near, far = pair
    connect(near, far)
    near.send("10.0.0.2", 5, 10)
    with Sampler(log, "-i", "1h", "-n", 1, "-I", watched, prefix=near.prefix) as sampler:
        near.send("10.0.0.2", 20, 10)
        near.ip("link del ib0")
        wait_until(lambda: attached_programs(sampler) == 0)
        connect(near, far)
        wait_until(lambda: watched == "none" or attached_programs(sampler) == 2)
        near.send("10.0.0.2", 300, 10)
    rows = report(log).where(name="ib0", metric="tx_packets", cpu="")
    assert rows.where(scope="netdev").column("state") == ["reset"]
    assert rows.where(scope="traffic").numbers() == ([320] if watched == "ib0" else [])


@pytest.mark.parametrize("sources", ["snapshot,traffic", "snapshot"])
def test_device_replaced_while_the_sampler_is_stopped(log, pair, sources):
    near, far = pair
    connect(near, far)
    with Sampler(log, "-i", "20ms", "--only", sources, prefix=near.prefix) as sampler:
        sampler.wait_for_records()
        with sampler.between_records():
            before = sampler.record_count()
            near.ip("link del ib0")
            connect(near, far)
            near.send("10.0.0.2", 300, 10)
            time.sleep(0.03)
        sampler.wait_for_records()
    rows = report(log).where(name="ib0", metric="tx_packets", cpu="")
    if "traffic" in sources:
        assert rows.where(scope="traffic")[before]["state"] == "partial"
    assert rows.where(scope="netdev")[before]["state"] == "reset"


@pytest.mark.alone
def test_a_storm_of_interfaces_overflows_nothing(log, pair):
    near, far = pair
    with Sampler(log, "-i", "100ms", "-I", "a*", "-I", "ib0", prefix=near.prefix) as sampler:
        # Stopped, it must lose announcements and list the interfaces anew.
        with sampler.between_records():
            near.ip(*(f"link add a{i} group 5 type veth peer name b{i}" for i in range(300)))
        sampler.wait_for_records(3)
        # So ib0 always comes while the interfaces that have gone still hold every slot.
        with sampler.between_records():
            near.ip("link del group 5")
            connect(near, far)
        sampler.wait_for_records(3)
        near.send("10.0.0.2", 50, 10)
    assert totals(log, "ib0", state="partial") == counts(0, 0, 50, 10)
    assert len(set(report(log).where(scope="traffic").column("name"))) >= 65
    assert sampler.stderr.count("at most 64 can be watched") == 1
    assert sampler.stderr.count("watched again") == 1
