"""The sources that read /proc and /sys: impossible readings, and `numa` and `tcp`."""

import json
import os
import re
import socket

import pytest

from lab import Sampler, bpfsample, needs_root, report, run, wait_until
from logs import header, netdev, read, record, rows, stat

NODES = "sys/devices/system/node"


def put(root, files):
    """In place, as the sampler keeps its files open."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def sample(tmp_path, sources, before, after):
    """Gives a log, and its rows of the interval in which the files changed."""
    root, log = tmp_path / "root", tmp_path / "run.log"
    put(root, before)
    with Sampler(log, "-i", "50ms", "--root", root, "--only", sources) as sampler:
        with sampler.between_records():
            index = sampler.record_count()
            put(root, after)
        sampler.wait_for_records()
    found = report(log)
    return log, found.where(end=list(dict.fromkeys(found.column("end")))[index])


def diskstats(reads, busy_ms, name="dm-3", number="250 0"):
    return f"{number} {name} {reads} 0 {8 * reads} 7 0 0 0 0 0 {busy_ms} 0 0 0 0 0 0 0\n"


@pytest.mark.parametrize("is_new, reads", [(True, ("", "reset")), (False, ("10", "ok"))])
def test_a_disk_that_is_made_again_and_passes_its_old_counts(tmp_path, is_new, reads):
    device = tmp_path / "root/sys/dev/block/250:0"
    put(tmp_path, {"root/proc/diskstats": diskstats(10, 5), "root/sys/dev/block/250:0/dev": "",
                   "successor/dev": ""})
    log = tmp_path / "run.log"
    with Sampler(log, "-i", "50ms", "--root", tmp_path / "root", "--only", "disk") as sampler:
        with sampler.between_records():
            index = sampler.record_count()
            put(tmp_path, {"root/proc/diskstats": diskstats(20, 9)})
            if is_new:
                device.rename(tmp_path / "removed")
                (tmp_path / "successor").rename(device)
        sampler.wait_for_records(2)
    found = [(row["value"], row["state"]) for row in report(log).where(metric="reads")]
    assert found[index] == reads and set(found[index + 1:]) == {("0", "ok")}


@pytest.mark.parametrize("before_ms, after_ms, reads, busy", [
    (300, 12, ("", "reset"), ("", "reset")),
    (2**32 - 10, 12, ("10", "ok"), ("0.022", "ok")),
    (300, 10**9, ("10", "ok"), ("", "missing"))])
def test_busy_time_that_falls_wraps_or_leaps(tmp_path, before_ms, after_ms, reads, busy):
    _, found = sample(tmp_path, "disk", {"proc/diskstats": diskstats(10, before_ms)},
                      {"proc/diskstats": diskstats(20, after_ms)})
    values = {row["metric"]: (row["value"], row["state"]) for row in found.where(scope="disk")}
    assert (values["reads"], values["busy_s"]) == (reads, busy)


def test_volume_lies_on_the_disks_of_its_partitions_and_gains_a_path(tmp_path):
    block = tmp_path / "root/sys/devices/block"
    put(block, {"cciss!c0d0/cciss!c0d0p2/partition": "2\n", "sdx/size": "1\n"})
    for link, target in {"dm-3/slaves/dm-1": "../../dm-1", "../../dev/block/250:0": block / "dm-3",
                         "dm-1/slaves/cciss!c0d0p2": "../../cciss!c0d0/cciss!c0d0p2"}.items():
        (block / link).parent.mkdir(parents=True, exist_ok=True)
        (block / link).symlink_to(target)
    log = tmp_path / "run.log"
    put(tmp_path / "root", {"proc/diskstats": diskstats(1, 1)})
    with Sampler(log, "-i", "50ms", "--root", tmp_path / "root", "--only", "disk") as sampler:
        with sampler.between_records():
            (block / "dm-3/slaves/sdx").symlink_to("../../sdx")
            put(tmp_path / "root",
                {"proc/diskstats": diskstats(1, 1) + diskstats(1, 1, "sdx", "8 0")})
        sampler.wait_for_records(3)
    assert [set(lower.split()) for lower in re.findall("LAYER disk dm-3 (.*)", log.read_text())] \
        == [{"dm-1", "cciss/c0d0"}, {"dm-1", "cciss/c0d0", "sdx"}]


def test_memory_of_a_container_with_its_hosts_cache(tmp_path):
    kib = dict(MemTotal=2000, MemFree=1900, MemAvailable=9000, Buffers=0, Cached=6, SwapTotal=0,
               SwapFree=8, Dirty=1, Shmem=1, SReclaimable=900)
    files = {"proc/meminfo": "".join(f"{key}: {size} kB\n" for key, size in kib.items())}
    _, found = sample(tmp_path, "memory", files, files)
    states = {row["metric"]: row["state"] for row in found.where(scope="memory")}
    assert {states[f"{name}_bytes"] for name in ("total", "free", "dirty", "swap_total")} == {"ok"}
    assert {states[f"{name}_bytes"]
            for name in ("used", "cache", "available", "swap_used", "swap_free")} == {"missing"}


def test_leaps_in_an_older_log_get_no_number(log):
    schemas = ("SCHEMA pressure -\nFIELD some_s count 6\nFIELD full_s count 6\n"
               "SCHEMA traffic -\nFIELD rx_bytes count 0\nFIELD tx_bytes count 0\n")
    log.write_text(header(schemas=schemas, opening=netdev("eth0", 0) + stat(0, 0))
                   + record(1, f"PRESSURE io - 1000000000 {10**9} 900000\n"
                            f"TRAFFIC eth0 - 1000000000 {2**63} {10**11}\n",
                            netdev("eth0", 2**63, 5) + f"cpu0 8 0 0 92 0 0 0 {10**12} 0 0\n"))
    found = rows(log).where(cpu="")
    assert {(row["scope"], row["metric"]) for row in found.where(state="missing")
            if row["scope"] != "figure"} == {
        ("pressure", "some_s"), ("traffic", "rx_bytes"), ("netdev", "rx_bytes"),
        ("time", "steal_s")}
    assert (found.value(metric="full_s"), found.value(metric="idle_s")) == (0.9, 0.92)


@needs_root
@pytest.mark.parametrize("form", ["prom", "influx"])
def test_a_healthy_node_has_no_doubt(log, namespace, form):
    near = namespace()
    near.ip("link add ib0 type veth peer name p0")
    near.run("ip", "link", "add", "ib1", "link", "ib0", "type", "macvlan", status=None)
    with Sampler(log, "-i", "100ms", "-n", 2, "-g", "SOFT", "-P", "none", "--with", "numa,tcp",
                 prefix=near.prefix) as sampler:
        sampler.process.wait(60)
    text = read("--format", form, log).stdout
    assert "bpfsample_traffic" in text and not re.findall("^bpfsample_doubt.*", text, re.M)


def numa_node(number, free_kib, local, remote):
    return {f"{NODES}/node{number}/meminfo":
            f"Node {number} MemTotal:  4096 kB\nNode {number} MemFree:  {free_kib} kB\n"
            f"Node {number} MemUsed:  {4096 - free_kib} kB\nNode {number} Active:  0 kB\n",
            f"{NODES}/node{number}/numastat":
            f"numa_hit {local + remote}\nnuma_miss 0\nnuma_foreign 0\ninterleave_hit 0\n"
            f"local_node {local}\nother_node {remote}\n"}


def test_numa_nodes_with_a_gap_and_one_that_comes(tmp_path):
    _, found = sample(
        tmp_path, "numa",
        {f"{NODES}/online": "0,2\n"} | numa_node(0, 1024, 100, 5) | numa_node(2, 96, 0, 0),
        {f"{NODES}/online": "0,2,10\n"} | numa_node(0, 512, 130, 5) | numa_node(2, 96, 0, 70)
        | numa_node(10, 4096, 0, 3))
    assert found.where(metric="free_bytes").numbers() == [512 << 10, 96 << 10, 4096 << 10]
    assert found.value(name="node0", metric="local_allocations") == 30
    assert found.value(name="node2", metric="remote_allocations") == 70
    assert found.where(name="node10", metric="remote_allocations").states() == ["missing"]


def test_numa_counts_that_the_kernel_does_not_keep_are_missing(tmp_path):
    files = {f"{NODES}/online": "0\n"} | numa_node(0, 1024, 0, 0)
    _, found = sample(tmp_path, "numa", files, files)
    assert found.where(metric="remote_allocations").states() == ["missing"]


@pytest.mark.skipif(not os.path.exists(f"/{NODES}"), reason="this kernel knows no NUMA")
def test_numa_adds_up_to_the_nodes_memory(log):
    bpfsample("--only", "numa,memory", "-o", log, "--", "dd", "if=/dev/zero", "of=/dev/null",
              "bs=64M", "count=1")
    found = report(log, "--total")
    assert sum(found.where(scope="numa", metric="total_bytes").numbers()) == found.value(
        scope="memory", metric="total_bytes")
    assert sum(found.where(scope="numa", metric="local_allocations").numbers()) >= 32


@pytest.mark.parametrize("source", ["numa", "tcp"])
def test_a_source_without_its_file_names_it(tmp_path, log, source):
    done = bpfsample("--root", tmp_path, "--only", source, "-n", 1, "-o", log, status=1)
    assert re.search(r"cannot read /\S+/(online|snmp): No such file", done.stderr)


@needs_root
def test_tcp_equals_nstat_after_lost_segments(log, namespace):
    near = namespace()
    near.ip("link set lo up", "link add d0 type veth peer name d1", "link set d0 up",
            "link set d1 up", "addr add 10.0.0.1/24 dev d0",
            "neigh add 10.0.0.2 lladdr 02:00:00:00:00:02 dev d0")

    def nstat():
        return {key: int(count) for key, count in re.findall(
            r"^Tcp(\w+) +(\d+)", run(*near.prefix, "nstat", "-asz").stdout, re.M)}

    with Sampler(log, "-i", "100ms", "--only", "tcp", prefix=near.prefix):
        with near.socket(socket.SOCK_STREAM) as refused:
            assert refused.connect_ex(("127.0.0.1", 9))
        with near.socket(socket.SOCK_STREAM) as unanswered:
            unanswered.setblocking(False)
            unanswered.connect_ex(("10.0.0.2", 9))
            wait_until(lambda: nstat()["RetransSegs"])
    found, wanted = report(log, "--total").where(scope="tcp"), nstat()
    for metric, key in {"retransmissions": "RetransSegs", "tx_segments": "OutSegs",
                        "rx_segments": "InSegs", "tx_resets": "OutRsts",
                        "failed_connects": "AttemptFails"}.items():
        assert found.value(metric=metric) == wanted[key] > 0


REMOTE, RETRANSMISSIONS = "Remote allocations [%]", "TCP retransmissions [1/s]"


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """Two hosts' logs with the sampler's own schemas. The second has twice the trouble."""
    folder = tmp_path_factory.mktemp("hosts")
    real, _ = sample(tmp_path_factory.mktemp("real"), "numa,tcp",
                     {f"{NODES}/online": "0\n", "proc/net/snmp": ""} | numa_node(0, 1, 1, 1), {})
    schemas = "".join(re.findall(r"^SCHEMA (?:numa|tcp) .*\n(?:FIELD .*\n)+", real.read_text(),
                                 re.M))
    for host, factor in ("a", 1), ("b", 2):
        (folder / f"{host}.log").write_text(header(host, schemas) + "".join(
            record(n, f"NUMA node0 - 1000000000 4096 {1000 * n} {4096 - 1000 * n} 0 900 0\n"
                   f"NUMA node1 - 1000000000 4096 96 4000 0 {100 - 20 * n * factor} "
                   f"{20 * n * factor}\nTCP - - 1000000000 500 600 {10 * n * factor} 0 0 0 {n}\n")
            for n in (1, 2)))
    return folder


def cells(text, first):
    """The cells of the table's row that starts with this one."""
    line = re.search(rf"^\| *{re.escape(first)} *\|(.*)\|$", text, re.M)[1]
    return [cell.strip() for cell in line.split("|")]


def test_new_sources_in_text_and_totals(hosts):
    text = read("--total", hosts / "a.log").stdout
    assert re.search(r"^numa node1 .*\n? *.*remote_allocations 60", text, re.M)
    assert re.search(r"^tcp .*retransmissions 30", text, re.M)
    assert [float(cells(text, REMOTE)[i]) for i in (0, 1, 3)] == [3, 2, 4]
    assert [float(cells(text, RETRANSMISSIONS)[i]) for i in (0, 1, 3)] == [15, 10, 20]
    total = rows("--total", hosts / "a.log")
    assert total.value(name="node0", metric="free_bytes") == 2000
    assert total.value(metric="connections") == 2
    assert total.value(scope="figure", metric=REMOTE) == pytest.approx(3)


def test_new_sources_in_host_tables(hosts):
    text = read("--total", hosts).stdout
    table = dict(zip(cells(text, "Host"), cells(text, "b")))
    assert [float(table[title].split()[0]) for title in (REMOTE, RETRANSMISSIONS)] == [6, 30]


def test_new_sources_in_charts(hosts):
    page = read("--format", "html", hosts / "a.log").stdout
    data = json.dumps(json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1]))
    assert f'"chart": "{REMOTE}"' in data and f'"chart": "{RETRANSMISSIONS}"' in data
    assert "[2, 4]" in data and "[10, 20]" in data


def test_new_sources_in_prom_and_influx(hosts):
    prom = read("--format", "prom", hosts / "b.log").stdout.splitlines()
    assert {'bpfsample_numa_remote_allocations_total{host="b",name="node1"} 120',
            'bpfsample_numa_free_bytes{host="b",name="node0"} 2000',
            'bpfsample_tcp_retransmissions_total{host="b"} 60',
            f'bpfsample_figure_metric{{host="b",metric="{RETRANSMISSIONS}"}} 40'} <= set(prom)
    influx = read("--format", "influx", hosts / "b.log").stdout
    assert re.findall(r"^bpfsample_numa,.*node1.*remote_allocations=(\d+)i", influx,
                      re.M) == ["40", "80"]
    assert re.findall(r"^bpfsample_tcp,.*retransmissions=(\d+)i", influx, re.M) == ["20", "40"]


def test_new_sources_in_compare(hosts):
    text = bpfsample("compare", hosts / "a.log", hosts / "b.log").stdout
    assert re.search(r"^numa +node1 +all +remote_allocations +60 +120 ", text, re.M)
    assert re.search(r"^tcp +all +retransmissions +30 +60 ", text, re.M)
