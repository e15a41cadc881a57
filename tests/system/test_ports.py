"""RDMA ports: against ibsim, Soft-RoCE in a guest, and sysfs trees of other adapters."""

import os
import re
from pathlib import Path

import pytest

from fabric import (SIMULATED, Fabric, Sysfs, in_folder, last_record, messages, port_rows, settle,
                    write_files)
from lab import (BPFSAMPLE, PROGRAMS, Rows, Sampler, guest, needs_root, reference, report, run,
                 wait_until)

pytestmark = needs_root

OPTIONS = ("-i", "100ms", "-I", "none", "--no-tables")
TOP_32 = 2**32 - 1
TRAFFIC = {"port_xmit_data": 1000, "port_rcv_data": 2000, "port_xmit_packets": 30,
           "port_rcv_packets": 40}


@pytest.fixture
def fabric(tmp_path):
    simulated = Fabric(tmp_path)
    try:
        simulated.start()
        yield simulated
    finally:
        simulated.stop()


@pytest.fixture
def sysfs(tmp_path):
    return Sysfs(tmp_path)


@pytest.fixture
def other_adapter(program):
    return program("other_adapter", "-shared", "-fPIC", "-ldl", "-libumad")


def closing_blocks(record):
    return re.search(r"^PERFQUERY 0 .*?^PERFQUERY .*?\n(.*?)^Inter-", record, re.M | re.S)[1]


def total(log, port, metric):
    """A port that came back with other counters has a row for each of its lives."""
    numbers = port_rows(log, "--total").where(name=port, metric=metric).numbers()
    assert numbers
    return sum(numbers)


def states(log, port, metric):
    return port_rows(log).where(name=port, metric=metric).column("state")


def sample(log, prefix, *options, answering=None):
    """Takes a few records, and gives the messages about ports."""
    with Sampler(log, *OPTIONS, *options, prefix=prefix) as sampler:
        sampler.wait_for_records(3)
        if answering:
            settle(sampler, answering)
    return messages(sampler.stderr)


def port_threads(sampler):
    return [task for task in Path(f"/proc/{sampler.process.pid}/task").iterdir()
            if (task / "comm").read_text() == "bpfsample-port\n"]


def assert_on_schedule(log):
    """A port that held up the sampler would cost many records in a row."""
    rows = report(log).where(scope="sampler", metric="lost_records")
    assert max(rows.numbers()) < 5


def check_lines(prefix):
    return run(*prefix, BPFSAMPLE, "check").stdout


# ibsim


@pytest.mark.parametrize("masks", [{}, {"CAP_MASK": 0x5300, "CAP_MASK2": 2}, {"CAP_MASK": 0x400}],
                         ids=["ibsim", "wide-errors", "no-casts"])
def test_block_equals_perfquery(fabric, other_adapter, log, masks):
    fabric.set(PortXmitData=1311768467463790320, PortRcvData=2**40, PortXmitPkts=3, PortRcvPkts=4,
               PortUnicastXmitPkts=5, PortUnicastRcvPkts=6, PortMultiCastXmitPkts=7,
               PortMultiCastRcvPkts=8)
    with Sampler(log, *OPTIONS, prefix=fabric.prefix(other_adapter, **masks)) as sampler:
        blocks = closing_blocks(settle(sampler))
    assert blocks == fabric.run("perfquery", "-x", preload=other_adapter, **masks)
    assert "1311768467463790320" in blocks
    assert ("QP1Dropped" in blocks) == ("CAP_MASK2" in masks)


def test_counts_are_exact_and_data_is_in_bytes(fabric, log):
    fabric.set(PortXmitData=2**50, PortRcvData=0, PortXmitPkts=0, PortRcvPkts=0)
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        fabric.set(PortXmitData=2**50 + 123456789012, PortRcvData=5, PortXmitPkts=7, PortRcvPkts=9)
        fabric.set("PortCounters", SymbolErrorCounter=11, LinkDownedCounter=2, PortXmitDiscards=13,
                   PortXmitWait=17)
        settle(sampler)
    expected = {"xmit_bytes": 4 * 123456789012, "rcv_bytes": 20, "xmit_packets": 7,
                "rcv_packets": 9, "symbol_errors": 11, "link_downed": 2, "xmit_discards": 13,
                "xmit_wait": 17, "rcv_errors": 0}
    assert {metric: total(log, SIMULATED, metric) for metric in expected} == expected
    assert f"{2**50 + 123456789012}\n" in fabric.run("perfquery", "-x")


def test_a_reset_costs_one_interval(fabric, log):
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        fabric.run("perfquery", "-x", "-R")
        settle(sampler)
        fabric.set(PortXmitData=10)
        settle(sampler)
    assert states(log, SIMULATED, "xmit_bytes").count("reset") == 1
    assert total(log, SIMULATED, "xmit_bytes") == 40


def test_an_agent_with_narrow_counters_saturates(fabric, other_adapter, log):
    fabric.set("PortCounters", PortXmitData=0, PortRcvData=0)
    with Sampler(log, *OPTIONS, prefix=fabric.prefix(other_adapter, CAP_MASK=0x100)) as sampler:
        settle(sampler)
        fabric.set("PortCounters", PortXmitData=TOP_32, PortRcvData=6, SymbolErrorCounter=70000)
        settle(sampler)
    for metric in "xmit_bytes", "symbol_errors":
        assert states(log, SIMULATED, metric).count("saturated") >= 2
    assert total(log, SIMULATED, "rcv_bytes") == 24
    assert set(states(log, SIMULATED, "xmit_wait")) == {"missing"}


@pytest.mark.parametrize("fault", ["silence", "timeouts"])
def test_a_dead_port_delays_nothing_and_recovers(fabric, log, fault):
    fabric.set(PortXmitData=0)
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        if fault == "silence":
            fabric.freeze()
        else:
            fabric.console('Error "Hca1"[1] 100')
        sampler.wait_for_records(12)
        during = last_record(log)
        if fault == "silence":
            fabric.thaw()
            fabric.set(PortXmitData=1000)
        else:
            fabric.set(PortXmitData=1000)
            fabric.console('Error "Hca1"[1] 0')
        settle(sampler)
    assert "# Port" not in during
    assert_on_schedule(log)
    assert total(log, SIMULATED, "xmit_bytes") == 4000
    assert states(log, SIMULATED, "xmit_bytes").count("missing") >= 10
    # The first counts after the gap carry its length, and do not pass for one interval's.
    gaps_ns = re.findall(r"^PORT \S+ - (\d+) \d+/partial", log.read_text(), re.M)
    assert max(map(int, gaps_ns)) > 10**9
    began, ended = messages(sampler.stderr)
    assert "missing" in began and "read again" in ended


def test_exit_does_not_wait_for_a_silent_port(fabric, log):
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        fabric.freeze()
    assert states(log, SIMULATED, "xmit_bytes")[-1] == "missing"


def test_start_does_not_wait_for_a_silent_fabric(fabric, log):
    fabric.freeze()
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        sampler.wait_for_records()
        fabric.thaw()
        settle(sampler)
    fabric.freeze()
    assert len(sample(log, fabric.prefix())) == 1
    assert_on_schedule(log)


def test_a_port_that_always_takes_a_second_is_missing(fabric, other_adapter, log):
    prefix = fabric.prefix(other_adapter, SEND_DELAY_MS=500)
    with Sampler(log, *OPTIONS, prefix=prefix) as sampler:
        sampler.wait_for_records(30)
    assert_on_schedule(log)
    assert set(states(log, SIMULATED, "xmit_bytes")) == {"missing"}
    assert len(messages(sampler.stderr)) == 1


def test_a_failing_port_is_asked_less_often(fabric, other_adapter, log):
    fabric.console('Error "Hca1"[1] 100 29')
    with Sampler(log, *OPTIONS, "-i", "10ms", prefix=fabric.prefix(other_adapter)) as sampler:
        sampler.wait_for_records(100)
    assert 6 < sampler.stderr.count("query sent") < 100
    assert len(messages(sampler.stderr)) == 1


def test_error_counters_fail_alone(fabric, log):
    fabric.console('Error "Hca1"[1] 100 18')
    told, = sample(log, fabric.prefix(), answering=SIMULATED)
    assert "no error counters" in told
    assert "ok" in states(log, SIMULATED, "xmit_bytes")
    assert set(states(log, SIMULATED, "symbol_errors")) == {"missing"}


def test_a_link_that_is_down_is_still_read(fabric, log):
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        fabric.console('Unlink "Hca1"[1]')
        fabric.wait_for_state("Down")
        fabric.set(PortXmitData=77777)
        assert "..77777\n" in closing_blocks(settle(sampler))
        fabric.console('ReLink "Hca1"[1]')
        fabric.wait_for_state("Active")
        settle(sampler)
    assert total(log, SIMULATED, "rcv_packets") > 0


def test_a_new_lid_is_followed(fabric, log):
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        fabric.console('Baselid "Hca1"[1] 25')
        wait_until(lambda: "Lid 25 port 1" in closing_blocks(last_record(log)))
    assert "reset" not in states(log, SIMULATED, "xmit_bytes")


def descriptors(sampler):
    return run("ls", "-l", f"/proc/{sampler.process.pid}/fd", status=None).stdout


def test_sysfs_stands_in_for_an_agent_that_stops(fabric, log):
    """The files count something else than the agent, as mlx5's can."""
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        seen = fabric.folder / f"sys-{sampler.process.pid}/sys/class/infiniband/ibsim0/ports/1"
        with sampler.between_records():
            write_files(seen, in_folder("counters", {**TRAFFIC, "port_xmit_data": 10**12})
                        | in_folder("hw_counters", {"out_of_buffer": 0}))
        wait_until(lambda: "out_of_buffer" in descriptors(sampler))
        assert "CapMask" in closing_blocks(settle(sampler))
        fabric.console('Error "Hca1"[1] 100')
        wait_until(lambda: "port 1\n" in closing_blocks(settle(sampler)))
        write_files(seen, {"counters/port_xmit_data": 10**12 + 10**6})
        settle(sampler)
    assert total(log, SIMULATED, "xmit_bytes") == pytest.approx(4 * 10**6, rel=0.1)


def test_port_threads_block_all_signals(fabric, log):
    with Sampler(log, *OPTIONS, prefix=fabric.prefix()) as sampler:
        settle(sampler)
        masks = [int(re.search(r"SigBlk:\s+(\w+)", (task / "status").read_text())[1], 16)
                 for task in port_threads(sampler)]
    assert masks and all(mask & 0x7ffbfeff == 0x7ffbfeff for mask in masks)


def test_check_names_the_agent(fabric):
    assert re.search(r"ibsim0:1.*ACTIVE.*performance agent", check_lines(fabric.prefix()))


def test_a_root_folders_port_is_not_read_from_this_nodes_agent(fabric, sysfs, log):
    sysfs.add(SIMULATED, TRAFFIC, lid=re.search(r"Base lid: (\d+)", fabric.run("ibstat"))[1])
    with Sampler(log, "-i", "100ms", *sysfs.options, prefix=fabric.prefix()) as sampler:
        record = settle(sampler)
    assert "..1000\n" in record and "CapMask" not in record


# sysfs


def test_real_adapters_files(sysfs, log):
    lines = reference("snapshot/parts/sys_class_infiniband.tsv").read_text().splitlines()
    files = dict(line.split("\t") for line in lines)
    write_files(sysfs.adapters, files)
    with Sampler(log, *OPTIONS, prefix=sysfs.prefix) as sampler:
        settle(sampler, "mlx5_0:1")
        write_files(sysfs.adapters, {name: int(text) + 3 for name, text in files.items()
                                     if "counters/" in name})
        settle(sampler, "mlx5_0:1")
    totals = port_rows(log, "--total")
    assert totals.value(name="hfi1_0:1", metric="xmit_bytes", state=None) == 24
    for port in "mlx4_0:1", "mlx4_0:2", "mlx5_0:1":
        for metric, rise in {"xmit_bytes": 12, "rcv_bytes": 12, "rcv_packets": 3, "xmit_wait": 3,
                             "symbol_errors": 3, "link_downed": 3, "xmit_discards": 3}.items():
            assert totals.value(name=port, metric=metric, state=None) == rise
    for metric in "local_ack_timeout_err", "roce_adp_retrans", "roce_slow_restart_cnps":
        assert totals.value(name="mlx5_0:1", metric=metric, state=None) == 3
    assert not totals.where(metric="lifespan")
    assert not messages(sampler.stderr)
    assert re.search(r"hfi1_0:1.*Omni-Path", check_lines(sysfs.prefix))


def test_sysfs_block_has_no_cap_mask(sysfs, log):
    sysfs.add("mlx4_0:2", {**TRAFFIC, "symbol_error": 1}, state="1: DOWN")
    assert not sample(log, sysfs.prefix)
    assert ("# Port extended counters: Lid 25 port 2\n"
            "PortSelect:......................2\n"
            "CounterSelect:...................0x0000\n"
            "PortXmitData:....................1000\n"
            "PortRcvData:.....................2000\n"
            "PortXmitPkts:....................30\n"
            "PortRcvPkts:.....................40\nInter-") in log.read_text()


def test_an_unreadable_counter_costs_no_other(sysfs, log):
    sysfs.add("mlx5_0:1", {**TRAFFIC, "port_rcv_data": "N/A (no PMA)"})
    # Reading this file of the kernel's fails with EINVAL.
    invalid = "/sys/devices/virtual/net/lo/speed"
    (sysfs.folder("mlx5_0:1") / "counters/symbol_error").symlink_to(invalid)
    sysfs.add("mlx5_1:1", {**TRAFFIC, "port_rcv_data": "N/A (no PMA)"})
    with Sampler(log, *OPTIONS, prefix=sysfs.prefix) as sampler:
        settle(sampler, "mlx5_0:1")
        sysfs.set("mlx5_0:1", {"port_xmit_data": 1001})
        sysfs.set("mlx5_1:1", {"port_rcv_data": 10**12})
        settle(sampler, "mlx5_1:1")
    for metric in "rcv_bytes", "symbol_errors":
        assert set(states(log, "mlx5_0:1", metric)) == {"missing"}
    assert total(log, "mlx5_0:1", "xmit_bytes") == 4
    assert total(log, "mlx5_1:1", "rcv_bytes") == 0
    told = messages(sampler.stderr)
    assert len(told) == 3 and "port_rcv_data" in told[0] and "mlx5_1:1 is read again" in told[2]


def test_a_failing_file_is_read_less_often(sysfs, log):
    sysfs.add("mlx5_0:1", {"port_xmit_data": 1, "symbol_error": "N/A (no PMA)"},
              link_layer="Ethernet")
    with Sampler(log, "-i", "50ms", "-I", "none", prefix=sysfs.prefix) as sampler:
        sampler.wait_for_records(40)
        reads = sum(int(re.search(r"syscr: (\d+)", (task / "io").read_text())[1])
                    for task in port_threads(sampler))
    assert 20 < reads < 1.75 * sampler.record_count()


def test_narrow_counters_saturate_and_wide_ones_do_not(sysfs, log):
    sysfs.add("mthca0:1", {**TRAFFIC, "link_downed": 254})
    sysfs.add("mlx5_0:1", {**TRAFFIC, "unicast_xmit_packets": 1})
    with Sampler(log, *OPTIONS, prefix=sysfs.prefix) as sampler:
        settle(sampler, "mlx5_0:1")
        sysfs.set("mthca0:1", {"port_xmit_data": TOP_32, "link_downed": 255})
        sysfs.set("mlx5_0:1", {"port_xmit_data": TOP_32})
        sampler.wait_for_records(4)
    for metric in "xmit_bytes", "link_downed":
        seen = states(log, "mthca0:1", metric)
        assert "ok" not in seen[seen.index("saturated"):]
    assert total(log, "mlx5_0:1", "xmit_bytes") == 4 * (TOP_32 - 1000)
    assert "link_downed is saturated" in check_lines(sysfs.prefix)


def test_drivers_own_counters_stand_in(sysfs, log):
    def counters(step):
        return {"efa_0:1": {"tx_bytes": 5 * step}, "erdma_0:1": {"tx_bytes_cnt": 5 * step},
                "irdma0:1": {"ip4OutOctets": 2 * step, "ip6OutOctets": 3 * step},
                "bnxt_re0:1": {"tx_bytes": 5 * step, "active_qps": 9 - step}}

    for port, files in counters(1).items():
        sysfs.add(port, hw_counters=files, link_layer="Ethernet")
    with Sampler(log, *OPTIONS, prefix=sysfs.prefix) as sampler:
        settle(sampler, "irdma0:1")
        for port, files in counters(2).items():
            sysfs.set(port, hw_counters=files)
        settle(sampler, "irdma0:1")
    assert {total(log, port, "xmit_bytes") for port in counters(1)} == {5}
    assert port_rows(log).where(metric="active_qps").numbers()[-1] == 7
    assert "# Port" not in log.read_text()


def test_ports_without_counters_or_that_block_cost_no_other(sysfs, log):
    sysfs.add("a_stuck:1", TRAFFIC)
    os.mkfifo(sysfs.folder("a_stuck:1") / "counters/symbol_error")
    sysfs.add("mlx5_0:1", TRAFFIC)
    sysfs.add("siw0:1", link_layer="Ethernet")
    told = sample(log, sysfs.prefix, answering="mlx5_0:1")
    assert len(told) == 2 and "in time" in told[0] and "no counters" in told[1]
    assert "ok" in states(log, "mlx5_0:1", "xmit_bytes")
    assert set(states(log, "a_stuck:1", "xmit_bytes")) == {"missing"}
    assert_on_schedule(log)
    lines = check_lines(sysfs.prefix)
    assert re.search(r"mlx5_0:1.*sysfs", lines)
    assert "siw0:1" in lines and "no counters" in lines and "in time" in lines


def test_adapters_come_and_go(sysfs, log, tmp_path):
    def plug_in(name, counters, **files):
        (tmp_path / name).mkdir()
        staged = Sysfs(tmp_path / name)
        staged.add("mlx5_0:1", counters, **files)
        sysfs.adapters.mkdir(exist_ok=True)
        if (sysfs.adapters / "mlx5_0").exists():
            (sysfs.adapters / "mlx5_0").rename(staged.root / "old")
        (staged.adapters / "mlx5_0").rename(sysfs.adapters / "mlx5_0")
        wait_until(lambda: f"..{counters['port_xmit_data']}\n" in last_record(log))
        settle(sampler, "mlx5_0:1")

    with Sampler(log, *OPTIONS, prefix=sysfs.prefix) as sampler:
        sampler.wait_for_records()
        assert closing_blocks(last_record(log)) == ""
        plug_in("first", TRAFFIC, hw_counters={"np_cnp_sent": 1})
        sysfs.set("mlx5_0:1", {"port_xmit_data": 1002}, {"np_cnp_sent": 6})
        settle(sampler, "mlx5_0:1")
        plug_in("reloaded", {**TRAFFIC, "port_xmit_data": 10**9},
                hw_counters={"np_cnp_sent": 99, "of_the_new_driver": 0})
        sysfs.adapters.rename(tmp_path / "unplugged")
        wait_until(lambda: "mlx5_0" not in last_record(log))
    assert total(log, "mlx5_0:1", "xmit_bytes") == 8
    assert total(log, "mlx5_0:1", "np_cnp_sent") == 5
    assert [line.split()[-1] for line in messages(sampler.stderr)] == ["appeared", "gone"] * 2


@pytest.mark.parametrize("patterns, chosen, notices", [
    ([], ["mlx5_2:1", "mlx5_2:2", "mlx5_10:1"], 0),
    (["mlx5_2:2"], ["mlx5_2:2"], 0),
    (["mlx5_2"], ["mlx5_2:1", "mlx5_2:2"], 0),
    (["*:1", "mlx5_10"], ["mlx5_2:1", "mlx5_10:1"], 0),
    (["none"], [], 0),
    (["mlx4*", "mlx5_10"], ["mlx5_10:1"], 1),
])
def test_patterns_choose_ports(sysfs, log, patterns, chosen, notices):
    for port in "mlx5_2:1", "mlx5_2:2", "mlx5_10:1":
        sysfs.add(port, TRAFFIC)
    told = sample(log, sysfs.prefix, *(f"-P{pattern}" for pattern in patterns))
    assert re.findall(r"^PORT (\S+)", last_record(log), re.M) == chosen
    assert len(told) == notices


# The kernel's own RDMA core


def test_soft_roce():
    output = guest("""
        set -e
        ip link add eth0 type veth peer name eth1
        sysctl -qw net.ipv6.conf.all.disable_ipv6=1
        ip address add 192.0.2.1/24 dev eth0; ip link set eth0 up; ip link set eth1 up
        bpfsample -i 200ms -I none --no-tables -o run.log & sampler=$!
        until [ -s run.log ]; do sleep 0.1; done
        readings() { grep -c '^PORT rxe0[^ ]* - [1-9]' run.log || true; }
        settle() { n=$(readings); until [ $(readings) -gt $((n + 1)) ]; do sleep 0.1; done; }
        counters() { (cd /sys/class/infiniband/rxe0/ports/1/hw_counters
                      echo $(cat sent_pkts rcvd_pkts link_downed)); }
        rdma link add rxe0 type rxe netdev eth0
        settle; counters
        rdma_knock 192.0.2.1; ip link set eth0 down
        settle; counters
        rdma link delete rxe0
        until tail -n 30 run.log | grep -q ^RECORD && ! tail -n 30 run.log | grep -q rxe0; do
            sleep 0.1
        done
        kill $sampler; wait $sampler >/dev/null
        echo CSV; bpfsample report --format csv --total run.log
        """, "--add", PROGRAMS / "rdma_knock.c",
                   "--module", "crc32_generic", "--module", "rdma_rxe", "--module", "rdma_ucm")
    lines, table = output.stdout.split("CSV\n")
    before, after = (map(int, line.split()) for line in lines.splitlines()[:2])
    rises = [late - early for early, late in zip(before, after)]
    rows = Rows.parse(table).where(scope="port", name="rxe0:1")
    assert all(rises)
    assert [rows.value(metric=metric, state=None)
            for metric in ("xmit_packets", "rcv_packets", "link_downed")] == rises
    assert rows.value(metric="completer_retry_err", state=None) == 0
    assert rows.where(metric="symbol_errors").column("state") == ["missing"]
    if not rows.where(metric="sent_bytes"):
        assert rows.where(metric="xmit_bytes").column("state") == ["missing"]
    assert "rxe0:1 is gone" in output.stderr
