"""`bpfsample info`, against lscpu, free, df and dmidecode."""

import base64
import json
import os
import platform
import re
import struct
from collections import Counter

import pytest

from lab import BPFSAMPLE, bpfsample, guest, run

ORACLES = ("lscpu", "lscpu --parse=cpu,core,socket,node", "lscpu --caches --bytes --json",
           "free --bytes", "uname -r")
needs_mounts = pytest.mark.skipif(os.geteuid() != 0, reason="mounting a stand-in /sys needs root")


def info(**options):
    return json.loads(bpfsample("info", "--format", "json", **options).stdout)


def spec(text):
    """The notes and the fields, after checking that every line is one or the other."""
    pairs = [re.fullmatch(r"(\w+) = (.*)", line).groups() for line in text.split("\n")[:-1]]
    notes = [value for key, value in pairs if key.startswith("notes")]
    assert [key for key, _ in pairs[:len(notes)]] == [
        f"notes_plat_sysinfo_{5 * i:03}" for i in range(len(notes))]
    return [" ".join(note.split()) for note in notes], dict(pairs[len(notes):])


def outputs_in_guest(commands, *vm_options):
    return guest("set -e; " + "; echo @@@; ".join(commands), *vm_options).stdout.split("@@@\n")


def check_against_oracles(node, summary, topology, caches, free, release):
    cpu, memory = node["cpu"], node["memory"]
    summary = dict(re.findall(r"^ *(.+?): +(.*)$", summary, re.M))
    rows = [line.split(",") for line in topology.splitlines() if not line.startswith("#")]
    assert cpu["threads"] == len(rows)
    assert cpu["cores"] == len({(row[1], row[2]) for row in rows})
    assert cpu["sockets"] == len({row[2] for row in rows})
    assert cpu["flags"] == summary["Flags"]
    assert node["host"]["architecture"] == summary["Architecture"]
    if summary["Architecture"] == "x86_64":
        assert cpu["model"] == summary["Model name"]
    assert memory.get("numa_domains", 0) == int(summary.get("NUMA node(s)", 0))
    assert len(cpu["vulnerabilities"]) == sum(key.startswith("Vulnerability") for key in summary)
    ours = Counter()
    for cache in cpu.get("caches", []):
        ours[cache["name"]] += cache["count"] * cache.get("size_bytes", 0)
    assert ours == Counter({cache["name"]: int(cache["all-size"] or 0)
                            for cache in json.loads(caches or "{}").get("caches", [])})
    assert memory["total_bytes"] == int(re.search(r"Mem: +(\d+)", free)[1])
    assert memory["swap_bytes"] == int(re.search(r"Swap: +(\d+)", free)[1])
    assert node["kernel"]["release"] == release.strip()


def check_against_dmidecode(memory, table, folder):
    entry = bytearray(struct.pack("<5s7BIQ", b"_SM3_", 0, 24, 3, 3, 0, 1, 0, len(table), 32))
    entry[5] = -sum(entry) % 256
    (folder / "dump").write_bytes(entry.ljust(32, b"\0") + table)
    text = run("dmidecode", "--from-dump", folder / "dump", "--type", "17").stdout
    devices = [dict(re.findall(r"\t(.+?): (.*?) *$", part, re.M))
               for part in text.split("Memory Device\n")[1:]]
    filled = [device for device in devices if device["Size"] != "No Module Installed"]
    assert memory["empty_slots"] == len(devices) - len(filled)

    def number(words):
        value, _, unit = words.partition(" ")
        shift = {"kB": 10, "MB": 20, "GB": 30}.get(unit.replace("iB", "B"), 0)
        return int(value) << shift if value.isdigit() else None

    assert filled and Counter(
        (device["Manufacturer"], device["Part Number"], device["Type"],
         *(number(device[key]) for key in ("Size", "Rank", "Speed", "Configured Memory Speed")))
        for device in filled
    ) == {tuple(module.get(key) for key in ("maker", "part", "type", "size_bytes", "ranks",
                                            "rated_mt_per_s", "configured_mt_per_s")):
          module["count"] for module in memory["modules"]}


def test_this_machine():
    node = info()
    check_against_oracles(node, *(run(*command.split(), env={**os.environ, "LC_ALL": "C"}).stdout
                                  for command in ORACLES))
    assert node["os"]["name"] == platform.freedesktop_os_release()["PRETTY_NAME"]
    text = bpfsample("info").stdout
    assert re.search(rf"^   model: +{re.escape(node['cpu']['model'])}$", text, re.M)
    assert re.findall(r"^(\w+):$", text, re.M) == list(node)


def test_reference_clock_is_the_kernels_tsc_rate():
    found = re.findall(r"tsc: (?:Detected|Refined.*:) ([\d.]+) MHz",
                       run("dmesg", status=None).stdout)
    if not found:
        pytest.skip("the kernel's log does not give the TSC's rate")
    assert info()["cpu"]["reference_clock_hz"] == pytest.approx(float(found[-1]) * 1e6, rel=2e-5)


def test_spec_format():
    node = info()
    notes, fields = spec(bpfsample("info", "--format", "spec").stdout)
    assert f"model name : {' '.join(node['cpu']['model'].split())}" in notes
    assert f"{node['cpu']['threads']} \"processors\"" in notes
    assert f"MemTotal: {node['memory']['total_bytes'] // 1024} kB" in notes
    assert notes[-1] == "(End of data from sysinfo program)"
    assert fields["hw_memory001"] == f"{node['memory']['total_bytes'] / 2**30:.3f} GB"
    assert fields["hw_nchips"] == str(node["cpu"]["sockets"])
    assert fields["sw_os001"] == platform.release()


def test_an_odd_directory_name_stays_text(tmp_path):
    folder = os.fsencode(tmp_path) + b'/a"\nsubmit = $[x] %{y} \xff\\'
    os.mkdir(folder)
    assert info(cwd=folder)["file_system"]["directory"] == folder.decode(errors="replace")
    notes, _ = spec(bpfsample("info", "--format", "spec", cwd=folder, errors="replace").stdout)
    assert f'SPEC is set to: {tmp_path}/a"?submit = ?[x] ?{{y}} \ufffd?' in notes


@pytest.mark.parametrize("arguments, message", [
    (["--format", "xml"], "unknown format 'xml'; choose text, spec or json"),
    (["json"], "unexpected 'json'"),
])
def test_wrong_usage(arguments, message):
    done = bpfsample("info", *arguments, status=2)
    assert message in done.stderr and not done.stdout


def test_a_full_disk_is_an_error():
    assert "No space left" in run("sh", "-c", '"$0" info >/dev/full', BPFSAMPLE, status=1).stderr


def test_guest_with_two_sockets_smt_and_an_offline_cpu(tmp_path):
    _, described, unprivileged, config, text, trace, table, df, *oracles = outputs_in_guest(
        ["echo 0 >/sys/devices/system/cpu/cpu2/online; echo 3 >/proc/sys/vm/nr_hugepages;"
         "ip link add v0 type veth; ip link set v0 up; ip link set veth0 up;"
         "rdma link add rxe0 type rxe netdev v0;"
         "mkdir '/a b'; mount -t tmpfs -o size=1500M scratch '/a b'; mkdir '/a b/c';"
         "head -c 3000000 /dev/zero >'/a b/c/file'",
         "bpfsample info --format json",
         "setpriv --reuid nobody --regid nogroup --clear-groups bpfsample info --format json",
         "SPEC='/a b/c' bpfsample info --format spec", "bpfsample info",
         "strace -f -e trace=execve bpfsample info 2>&1 >/dev/null",
         "base64 /sys/firmware/dmi/tables/DMI", "df -k '/a b'", *ORACLES],
        "--cpus", "8", "--memory", "1G", "--module", "crc32_generic", "--module", "rdma_rxe",
        "--append", "mitigations=off token=SECRET", "--qemu",
        "-smp sockets=2,cores=2,threads=2 -cpu max,vendor=GenuineIntel"
        " -object memory-backend-ram,id=a,size=512M -numa node,memdev=a,cpus=0-3"
        " -object memory-backend-ram,id=b,size=512M -numa node,memdev=b,cpus=4-7"
        " -smbios type=1,manufacturer=Maker,product=Box#1,serial=SECRET"
        " -smbios type=17,manufacturer=Chips,part=P1,speed=3200,serial=SECRET,asset=SECRET")
    node = json.loads(described)
    cpu, memory = node["cpu"], node["memory"]
    check_against_oracles(node, *oracles)
    check_against_dmidecode(memory, base64.b64decode(table), tmp_path)
    assert [cpu[key] for key in ("sockets", "cores", "threads", "offline", "smt")] == [
        2, 4, 7, "2", "on"]
    assert [numa["cpus"] for numa in memory["numa_nodes"]] == ["0-1,3", "4-7"]
    assert "mitigations=off" in node["kernel"]["parameters"].split()
    assert [(adapter["name"], adapter["ports"][0]["link_layer"])
            for adapter in node["adapters"]] == [("rxe0", "Ethernet")]
    assert "SECRET" not in described + config + text
    assert trace.count("execve(") == 1

    del memory["modules"], memory["empty_slots"]
    assert json.loads(unprivileged)["memory"] == memory

    notes, fields = spec(config)
    assert df.split()[8:10] == ["1536000", "2932"]
    assert {"scratch tmpfs 1.5G 2.9M 1.5G 1% /a b", "1x Chips P1 1 GB 3200 MT/s",
            "HugePages_Total: 3", "physical 1: cores 0 1"} <= set(notes)
    assert (fields["hw_model"], fields["hw_ncoresperchip"]) == (r"Box\#1", "2")
    assert "hw_nthreadspercore" not in fields


def test_arm64_guest():
    described, config, *oracles = outputs_in_guest(
        ["bpfsample info --format json", "bpfsample info --format spec", *ORACLES],
        "--arch", "arm64")
    node = json.loads(described)
    check_against_oracles(node, *oracles)
    assert "reference_clock_hz" not in node["cpu"]
    assert spec(config)[1]["hw_cpu_name"] == node["cpu"]["model"]


def info_with_sys(folder, files):
    """For hardware that no guest has: these files stand in for all of /sys."""
    for name, content in files.items():
        path = folder / "sys" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
    return run("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /sys && exec "$@"',
               folder / "sys", BPFSAMPLE, "info", "--format", "json").stdout


@needs_mounts
def test_frequency_settings_and_adapters(tmp_path):
    cpus, adapter = "devices/system/cpu", "class/infiniband/mlx5_0"
    text = info_with_sys(tmp_path, {
        f"{cpus}/online": "0-2", f"{cpus}/intel_pstate/no_turbo": 1,
        f"{cpus}/cpu0/cpufreq/scaling_governor": "performance",
        f"{cpus}/cpu1/cpufreq/scaling_governor": "powersave",
        f"{cpus}/cpu2/cpufreq/scaling_governor": "performance",
        f"{cpus}/cpu0/cpufreq/base_frequency": 2100000,
        f"{adapter}/fw_ver": "20.31.1014", f"{adapter}/node_guid": "0c42:a103:0a1b:2c3d",
        f"{adapter}/device/numa_node": -1,
        f"{adapter}/ports/1/state": "4: ACTIVE", f"{adapter}/ports/1/rate": "200 Gb/sec (4X HDR)",
        f"{adapter}/ports/2/state": "1: DOWN", f"{adapter}/ports/2/rate": "10 Gb/sec (4X SDR)",
        "class/net/enx0a1b2c3d4e5f/device/numa_node": 1, "class/net/enx0a1b2c3d4e5f/speed": -1})
    node = json.loads(text)
    assert [node["cpu"].get(key) for key in ("governor", "turbo", "base_hz", "cores")] == [
        "performance powersave", "off", 2_100_000_000, None]
    assert node["adapters"] == [{"name": "mlx5_0", "firmware": "20.31.1014", "ports": [
        {"port": 1, "state": "ACTIVE", "rate": "200 Gb/sec (4X HDR)"},
        {"port": 2, "state": "DOWN"}]}]
    assert node["interfaces"] == [{"name": "enx", "numa_node": 1}]
    assert "0a1b" not in text


@needs_mounts
def test_memory_modules_of_every_kind(tmp_path):
    table = b""
    kinds = (0x03, 0x07, 0x0f, 0x12, 0x13, 0x18, 0x1a, 0x1d, 0x1e, 0x1f, 0x20, 0x21, 0x22, 0x23)
    for kind in kinds * 2:
        for size, speed in (0, 0), (0x8200, 0), (0x4000, 4800), (0x7fff, 0xffff):
            table += struct.pack("<BBH8xH4xBHH5BIH50xII", 17, 0x5c, len(table), size, kind, 0,
                                 speed, 1, 2, 2, 3, 4, 131072, speed, 70000, 66000)
            table += b"Chips\0SECRET\0P1  \0\0"
    table += b"\x7f\x04\xff\xff\0\0"
    text = info_with_sys(tmp_path, {"firmware/dmi/tables/DMI": table})
    check_against_dmidecode(json.loads(text)["memory"], table, tmp_path)
    assert "SECRET" not in text
