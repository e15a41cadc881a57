"""The source fs against Linux's own NFS server and client, under the service in a guest."""

import json
import re
import shutil

import pytest

from lab import PROGRAMS, Rows, guest, make, sections


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    stage = tmp_path_factory.mktemp("nfs") / "stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/usr/local")
    # The guest has its own build of the programs in the same place.
    shutil.rmtree(stage / "usr/local/bin")
    modules = [word for name in ("nfsd", "nfsv3", "nfsv4", "autofs4", "drm")
               for word in ("--module", name)]
    return sections(guest("nfs.sh", "--systemd", "--package", "nfs-kernel-server", *modules,
                          "--add", stage, "--add", PROGRAMS / "nfs_server.sh",
                          "--add", PROGRAMS / "nfs.sh").stdout)


def counts(text, name="/home/u"):
    return {row["metric"]: float(row["value"])
            for row in Rows.parse(text).where(scope="fs", name=name) if row["value"]}


@pytest.mark.parametrize("phase, expected", [
    ("writes", {"writes": 32, "write_bytes": 32 << 16, "reads": 0, "read_bytes": 0}),
    ("reads", {"reads": 48, "read_bytes": 48 << 15, "writes": 0, "write_bytes": 0}),
    ("stats", {"metadata_ops": 100, "reads": 0, "writes": 0})])
def test_known_calls_are_counted_once_though_the_mount_is_bound(seen, phase, expected):
    assert counts(seen[phase]).items() >= expected.items()
    rows = Rows.parse(seen[phase])
    assert "/bound" not in rows.column("name")
    assert rows.where(name="/home/u").states() == ["ok"]


@pytest.mark.parametrize("kind", ["read", "write"])
def test_the_service_sees_home_and_agrees_with_nfsiostat(seen, kind):
    ours, age = counts(seen["totals"]), int(seen["age"].split()[1])
    # ops/s, kB/s, kB/op, retransmissions, their share, round trip and time of a call in ms.
    theirs = re.search(rf"^{kind}:.*\n(.*)", seen["nfsiostat"], re.M)[1].split()
    calls = ours[f"{kind}s"]
    assert calls == round(float(theirs[0]) * age) == {"read": 48, "write": 33}[kind]
    assert 1000 * ours[f"{kind}_s"] / calls == pytest.approx(float(theirs[6]), abs=0.001)
    # It counts the headers of each call and reply as well, and the 4 KiB that were sent again.
    headers = float(theirs[2]) * 1024 * calls - ours[f"{kind}_bytes"] - 4096 * int(theirs[3])
    assert 0 < headers < 512 * calls
    assert int(theirs[3]) == (ours["retransmissions"] if kind == "write" else 0)


def test_metadata_and_retransmissions_are_the_kernels(seen):
    kernel = {line.split(":")[0].strip(): [int(word) for word in line.split()[1:]]
              for line in seen["mountstats"].splitlines()}
    metadata = [row for name, row in kernel.items()
                if name not in ("NULL", "READ", "WRITE", "COMMIT")]
    ours = counts(seen["totals"])
    assert ours["metadata_ops"] == sum(row[0] for row in metadata) > 100
    assert ours["metadata_s"] == pytest.approx(sum(row[7] for row in metadata) / 1000)
    assert ours["retransmissions"] == sum(row[1] - row[0] for name, row in kernel.items()
                                          if name != "NULL") > 0
    assert ours["timeouts"] == sum(row[2] for row in kernel.values())


def test_a_dead_server_delays_no_record(seen):
    assert seen["writers"] == "1"
    rows = Rows.parse(seen["rows"])
    ends = sorted(set(rows.column("end")))[int(seen["dead-from"]) + 1:int(seen["dead-until"])]
    assert len(ends) >= 5
    assert any(rows.where(end=end, name="/home/u", metric="writes", value=0, state="ok")
               for end in ends)
    assert counts(seen["totals"])["write_s"] > 2


def test_explain_names_the_mount(seen):
    first = json.loads(seen["findings"].splitlines()[0])
    assert (first["finding"], first["state"], first["culprit"]) == ("io_wait", "found", "/home/u")


def test_an_automount_is_followed_and_not_set_off(seen):
    assert seen["not-triggered"] == "1"
    states = Rows.parse(seen["rows"]).where(name="/scratch", metric="writes").states()
    assert states[0] == "partial" and states[-1] == "missing"
    assert counts(seen["totals"], "/scratch")["write_bytes"] == 40960


def test_the_sandbox_lets_debugfs_and_the_gpus_helper_through(seen):
    rows = Rows.parse(seen["rows"])
    assert rows.where(name="lfs-ffff0001", metric="read_bytes", state="ok")
    assert rows.where(scope="gpu", name="card0", metric="memory_bytes", value=4096)
    assert (seen["helpers"], seen["helpers-paused"]) == ("1", "0")
