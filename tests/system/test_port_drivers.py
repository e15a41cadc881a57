"""Each RDMA driver's widths, units and unused files, on sysfs trees with the driver's names."""

import ctypes
import os
import re
import struct

import pytest

from fabric import Sysfs, messages, port_rows, settle
from lab import Sampler

WRAP = 2**32
IN_ACCESS = 1
DATA = {"xmit_bytes": "port_xmit_data", "rcv_bytes": "port_rcv_data"}
PACKETS = {"xmit_packets": "port_xmit_packets", "rcv_packets": "port_rcv_packets"}
UNICAST = {name: name for name in ("unicast_xmit_packets", "unicast_rcv_packets")}
STANDARD = {
    **DATA, **PACKETS, **UNICAST,
    "multicast_xmit_packets": "multicast_xmit_packets",
    "multicast_rcv_packets": "multicast_rcv_packets",
    "symbol_errors": "symbol_error",
    "link_error_recoveries": "link_error_recovery",
    "link_downed": "link_downed",
    "rcv_errors": "port_rcv_errors",
    "rcv_remote_physical_errors": "port_rcv_remote_physical_errors",
    "rcv_switch_relay_errors": "port_rcv_switch_relay_errors",
    "xmit_discards": "port_xmit_discards",
    "xmit_constraint_errors": "port_xmit_constraint_errors",
    "rcv_constraint_errors": "port_rcv_constraint_errors",
    "local_link_integrity_errors": "local_link_integrity_errors",
    "excessive_buffer_overruns": "excessive_buffer_overrun_errors",
    "vl15_dropped": "VL15_dropped",
    "xmit_wait": "port_xmit_wait",
}


@pytest.fixture
def sysfs(tmp_path):
    return Sysfs(tmp_path)


def add_adapter(sysfs, name, driver, **files):
    sysfs.add(f"{name}:1", **files)
    (sysfs.adapters / name / "device").mkdir()
    if driver:
        (sysfs.adapters / name / "device/driver").symlink_to(f"../../bus/pci/drivers/{driver}")


def run_across(sysfs, log, change):
    """One record, which holds the whole change. Gives its rows."""
    with Sampler(log, "-i", "1h", "-n", 1, *sysfs.options) as sampler:
        change()
    assert not messages(sampler.stderr)
    return port_rows(log)


def results(rows, port):
    rows = rows.where(name=port)
    return {metric: int(value) if state == "ok" else state for metric, value, state
            in zip(rows.column("metric"), rows.column("value"), rows.column("state"))}


def test_only_files_that_the_driver_fills_have_numbers(sysfs, log):
    """The adapters have names that udev gives, so only their drivers tell them apart."""
    everything, traffic = set(STANDARD), {*DATA, *PACKETS}
    adapters = {
        "ibp1s0": ("mlx5_core", "InfiniBand", 4, everything),
        "ibp2s0": ("mlx4_core", "InfiniBand", 4, everything),
        "ibp2s0v1": ("mlx4_core", "InfiniBand", 4, traffic),
        "rocep3s0": ("mlx4_core", "Ethernet", 4, traffic),
        "fabric0": ("hfi1", "InfiniBand", 8, everything - {
            *UNICAST, "symbol_errors", "rcv_switch_relay_errors", "vl15_dropped", "xmit_wait"}),
        "ibp4s0": ("ib_qib", "InfiniBand", 4, everything - {
            "rcv_switch_relay_errors", "xmit_constraint_errors", "rcv_constraint_errors",
            "xmit_wait"}),
        "rocep5s0": ("bnxt_en", "Ethernet", 4, traffic | set(UNICAST)),
        "rocep6s0": ("be2net", "Ethernet", 4, set(PACKETS)),
        "soft": (None, "Ethernet", 4, traffic),
        "opaque": ("of_the_future", "Ethernet", 4, everything),
    }
    for name, (driver, layer, _, _) in adapters.items():
        add_adapter(sysfs, name, driver, counters=dict.fromkeys(STANDARD.values(), 1),
                    link_layer=layer)
    (sysfs.adapters / "ibp2s0v1/device/physfn").mkdir()
    sysfs.set("soft:1", hw_counters={"rcvd_pkts": 0})

    def change():
        for name in adapters:
            sysfs.set(f"{name}:1", dict.fromkeys(STANDARD.values(), 4))

    rows = run_across(sysfs, log, change)
    for name, (_, _, data_unit, filled) in adapters.items():
        found = results(rows, f"{name}:1")
        assert {metric: found[metric] for metric in STANDARD} == {
            metric: "missing" if metric not in filled else 3 * data_unit if metric in DATA else 3
            for metric in STANDARD}, name


# For each driver: a file of hw_counters, its two readings, and the metrics that they give.
DRIVER_FILES = {
    "mlx5_core": [
        ("rx_write_requests", WRAP - 296, 704, {"rx_write_requests": 1000}),
        ("rx_read_requests", 5, WRAP - 1, {"rx_read_requests": WRAP - 6}),
        # The kernel adds the counter sets that are bound to queue pairs.
        ("out_of_buffer", 3 * WRAP - 1, 2 * WRAP + 6, {"out_of_buffer": 7}),
        ("packet_seq_err", 1000, 3, {"packet_seq_err": "reset"}),
        ("np_cnp_sent", WRAP - 296, 704, {"np_cnp_sent": "reset"}),
        ("rx_icrc_encapsulated", 1, 2 * WRAP + 1, {"rx_icrc_encapsulated": 2 * WRAP})],
    "mlx4_core": [("sq_num_rnr", WRAP - 1, 0, {"sq_num_rnr": 1})],
    "hfi1": [
        ("TxFlowStall,32", WRAP - 2, 3, {"TxFlowStall": 5}),
        ("RcResend", WRAP - 2, 3, {"RcResend": "reset"}),
        ("TxWait", 1, 10, {"TxWait": 9, "xmit_wait": 9}),
        ("RcvHdrOvr7", 1, 2, {"RcvHdrOvr7": None})],
    "bnxt_en": [
        ("rx_write_requests", WRAP - 296, 704, {"rx_write_requests": "reset"}),
        ("rx_roce_errors", 65530, 65540, {"rcv_errors": 10}),
        ("tx_roce_discards", 0, 70000, {"xmit_discards": 70000}),
        ("watermark_qps", 4, 6, {"watermark_qps": 6}),
        ("db_fifo_register", 9, 2, {"db_fifo_register": None})],
    "efa": [("rx_bytes", 1, WRAP + 2, {"rcv_bytes": WRAP + 1}),
            ("rx_pkts", 1, 3, {"rcv_packets": 2}), ("send_bytes", 0, 9, {"xmit_bytes": "missing"})],
    "erdma": [("rx_bytes_cnt", 1, 8, {"rcv_bytes": 7}),
              ("tx_packets_cnt", 1, 3, {"xmit_packets": 2})],
    "ice": [("ip4InOctets", 0, 5, {}), ("ip6InOctets", 0, 6, {"rcv_bytes": 11}),
            ("ip4InMcastOctets", 0, 2, {})],
    "hns3": [("tx_pkt", 1, 4, {"xmit_packets": 3}), ("rx_pkt", 1, 5, {"rcv_packets": 4}),
             ("rx_rc_pkt", 1, 5, {})],
    "mana": [("tx_packets", 1, 4, {"xmit_packets": 3}),
             ("current_rate", 90, 40, {"current_rate": 40})],
    "rxe": [("sent_bytes", 1, 4, {"xmit_bytes": 3})],
    "of_the_future": [
        ("a b", 0, 1, {"a_b": 1}), ("a,b", 0, 2, {"hw_a_b": 2}), ("a.b", 0, 3, {"hw2_a_b": 3}),
        ("rcv_errors", 0, 4, {"hw_rcv_errors": 4}), ("n" * 250, 0, 5, {"n" * 200: 5})],
}


def test_drivers_files_have_their_width_and_meaning(sysfs, log):
    for number, (driver, files) in enumerate(DRIVER_FILES.items()):
        add_adapter(sysfs, f"rdma{number}", driver, link_layer="Ethernet",
                    hw_counters={name: before for name, before, _, _ in files})

    def change():
        for number, files in enumerate(DRIVER_FILES.values()):
            sysfs.set(f"rdma{number}:1", hw_counters={name: after for name, _, after, _ in files})

    rows = run_across(sysfs, log, change)
    for number, (driver, files) in enumerate(DRIVER_FILES.items()):
        found = results(rows, f"rdma{number}:1")
        expected = {metric: value for *_, metrics in files for metric, value in metrics.items()}
        assert {metric: found.get(metric) for metric in expected} == expected, driver


def test_drivers_byte_counters_declare_their_unit(sysfs, log):
    sysfs.add("irdma0:1", hw_counters={"ip4InOctets": 1, "rx_bytes_cnt": 1, "ip4InPkts": 1})
    run_across(sysfs, log, lambda: None)
    header = log.read_text()
    assert [bool(re.search(rf"^FIELD {name} .*unit=bytes", header, re.M))
            for name in ("xmit_bytes", "ip4InOctets", "rx_bytes_cnt", "ip4InPkts")] == [1, 1, 1, 0]


def test_a_count_that_may_have_wrapped_unseen_is_partial(sysfs, log):
    def fill(packets, requests):
        sysfs.add("mlx5_0:1", {"port_rcv_packets": packets}, link_layer="Ethernet",
                  hw_counters={"rx_write_requests": requests, "packet_seq_err": requests})

    fill(0, 0)
    found = results(run_across(sysfs, log, lambda: fill(WRAP + 50, 50)), "mlx5_0:1")
    assert (found["rx_write_requests"], found["packet_seq_err"]) == ("partial", 50)


def files_read(events):
    names = []
    while events:
        length, = struct.unpack_from("I", events, 12)
        names.append(events[16:16 + length].rstrip(b"\0").decode())
        events = events[16 + length:]
    return [name for name in names if name]


@pytest.mark.parametrize("prefix", ["", "vport_"])
def test_mlx5s_cache_is_filled_before_the_other_files_are_read(sysfs, log, prefix):
    """Each file that is read before the driver's first costs up to three firmware commands."""
    names = [prefix + name for name in ("rx_write_requests", "duplicate_request", "out_of_buffer",
                                        "rx_read_requests", "z_of_the_future")]
    add_adapter(sysfs, "rocep1s0", "mlx5_core", link_layer="Ethernet",
                hw_counters=dict.fromkeys(names, 0))
    folder = sysfs.folder("rocep1s0:1") / "hw_counters"
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as watch:
        assert libc.inotify_add_watch(watch.fileno(), bytes(folder), IN_ACCESS) > 0
        with Sampler(log, "-i", "100ms", *sysfs.options) as sampler:
            settle(sampler, "rocep1s0:1")
        order = files_read(watch.read(1 << 20))
    readings = [order[at:at + len(names)] for at in range(0, len(order) - len(names), len(names))]
    assert len(readings) >= 2
    assert all(reading[0] == names[0] and sorted(reading) == sorted(names) for reading in readings)
