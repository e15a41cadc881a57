"""The source fs on a folder of files, as --root reads it. test_fs_guest.py has the real NFS."""

import re
from unittest.mock import ANY

import pytest

from lab import Sampler, bpfsample, reference, report

FIELDS = ("read_bytes", "write_bytes", "reads", "writes", "metadata_ops", "read_s", "write_s",
          "metadata_s", "retransmissions", "timeouts")
DEBUGFS, PROCFS = "sys/kernel/debug/lustre/llite", "proc/fs/lustre/llite"
CLEARED = "snapshot_time 1.0 secs.nsecs\n"


class Node:
    def __init__(self, folder):
        self.root, self.log = folder / "root", folder / "run.log"
        self.mount("")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(text)
        (self.root / "new").rename(self.root / path)

    def mount(self, stats, device=lambda number, source: number):
        """Each mount is a superblock of its own, unless `device` says otherwise."""
        mounts = re.findall(r"^device (\S+) mounted on (\S+) with fstype (\S+)", stats, re.M)
        self.write("proc/self/mountinfo", "".join(
            f"{i} 1 0:{device(i, source)} / {path} rw shared:1 - {kind} {source} rw\n"
            for i, (source, path, kind) in enumerate(mounts)))
        self.write("proc/self/mountstats", stats)

    def run(self, *changes):
        """Samples, with records before and after each change."""
        with Sampler(self.log, "--root", self.root, "--only", "fs", "-i", "100ms") as sampler:
            for change in changes:
                sampler.wait_for_records()
                with sampler.between_records():
                    change()
            sampler.wait_for_records()
        self.stderr = sampler.stderr
        return report(self.log, "--scope", "fs")

    def totals(self):
        rows = report(self.log, "--scope", "fs", "--total")
        return {name: tuple((rows.where(name=name, metric=field).numbers() or [None])[0]
                            for field in FIELDS) for name in rows.column("name")}


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def nfs(path, reads=0, age=1000, source="server:/export", sent=None, extra=""):
    return (f"device {source} mounted on {path} with fstype nfs4 statvers=1.1\n\tage:\t{age}\n"
            f"\tbytes:\t1 2 3 4 {reads * 4096} 0 7 8 \n{extra}\tper-op statistics\n"
            f"\t        READ: {reads} {reads if sent is None else sent} 0 1 1 1 1 {reads * 2} 0\n"
            "\t       WRITE: 0 0 0 0 0 0 0 0 0\n\t     GETATTR: 1 1 0 0 0 0 0 0 0\n\n")


def lustre(source, path):
    return f"device {source} mounted on {path} with fstype lustre\n"


def llite(reads, start=""):
    return (CLEARED + (start and f"start_time {start} secs.nsecs\n")
            + f"read_bytes {reads} samples [bytes] 1 1 {reads * 10} 1\n"
            + f"read {reads} samples [usecs] 1 1 {reads} 1\n")


def ms(*times):
    return sum(times) / 1000


def us(*times):
    return sum(times) / 1000000


# In the order of FIELDS. Sums follow the order of the file's lines.
LUSTRE_FILES = {
    "llite_2.10.txt": (PROCFS, (
        4194304, 93813797294080, 1, 89467810, 136 + 96 + 12 + 134 + 41 + 85 + 134,
        0, 0, 0, None, None)),
    "llite_2.14_no_bytes.txt": (DEBUGFS, (
        0, 0, 0, 0,
        2 * 35955554 + 60 + 35955647 + 17977752 + 17987059 + 17987079 + 17977752 + 17864 + 1, 0, 0,
        us(3393651645, 5402095148, 34741, 2317024138, 3846291010, 23731812831, 37000527306,
           4144162753, 10257950, 8760), None, None)),
    "llite_start_time_usecs.txt": (DEBUGFS, (
        96, 176653, 3, 45, 45 + 45 + 12 + 28 + 19 + 9 + 215 + 32 + 5 + 2 + 35 + 8 + 7 + 9,
        us(4188), us(10405),
        us(18140, 55704, 108250, 5480, 89449, 49177, 119527, 43056, 13328, 2770, 57732, 15970,
           18169, 12041), None, None)),
    # LNet's line is of the network, and no mount's.
    "lnet_stats_2.10.txt": (DEBUGFS, (0, 0, 0, 0, 0, 0, 0, 0, None, None)),
}
MIB = 1 << 20
NFS_FILES = {
    "mountstats_v3_v40_v41_v42.txt": {
        "/mnt/nfsv4.2": (0, MIB, 0, 2, 11, 0, ms(15), ms(6, 3, 1), 0, 0),
        "/mnt/nfsv4.1": (0, MIB, 0, 2, 11, 0, ms(7), ms(6, 3, 1, 1), 0, 0),
        "/mnt/nfsv4.0": (0, MIB, 0, 4, 12, 0, ms(14), ms(11, 2, 1), 0, 0),
        "/mnt/nfsv3": (0, MIB, 0, 8, 12, 0, ms(125), ms(3, 9, 6, 1, 1), 0, 0)},
    "mountstats_v42_home.txt": {
        "/home": (4406481497, 5911215386, 38821, 137939,
                  92411 + 8 + 92413 + 32778 + 1 + 69477 + 141246 + 6126 + 32777 + 2 + 1 + 5219 + 1
                  + 5 + 1725 + 2 + 2 + 1 + 9 + 10, ms(869033), ms(70664356),
                  ms(1490116, 8, 144862, 378298, 116052, 186058, 4632, 424382, 8, 3, 17650, 12,
                     3503, 2, 8, 23, 24), 1 + 2 + 2, 3 + 13 + 14)},
    "mountstats_v3_shared_superblock.txt": {
        "/mnt/dir1": (167, 0, 1, 0, 4125 + 4010 + 1421 + 83 + 3432 + 144 + 10 + 1, ms(4), 0,
                      ms(347664, 1861, 636, 306, 28273, 9326, 4), 197 + 9, 1),
        "/mnt/dir2": (0, 0, 0, 0, 278 + 2 + 2 + 16 + 2 + 1, 0, 0, ms(338, 9), 0, 0)},
    # Three mount points have two superblocks each.
    "mountstats_v3_rdma_nconnect.txt": {
        "/storage/prod": (5086 + 317803, 0, 3 + 32, 0, 21 + 216327 + 45 + 494 + 1 + 2 + 11 + 2,
                          ms(1, 30), 0, ms(17, 11, 5, 6, 48809, 32, 169, 3, 8, 6), 0, 0),
        "/storage/test": (0, 0, 0, 0, 2 + 11 + 6 + 6 + 12 + 2, 0, 0, ms(6, 178, 37, 102, 116, 6),
                          0, 0),
        "/storage/site": (2555904 + 3117996888, 0, 49 + 106156, 0,
                          26 + 1504197 + 47852 + 79076 + 331 + 972 + 130 + 5863 + 120 + 2,
                          ms(17, 106716), 0,
                          ms(11, 19, 18, 5, 346757, 23896, 18515, 121, 1875, 260, 7339, 88, 5),
                          0, 0),
        "/storage/group": (1730835995062, 212213971093, 36019499, 3304938,
                           359470 + 21554 + 116511 + 64375 + 736 + 77879 + 2201 + 4 + 15039 + 1859
                           + 6525 + 5842 + 9028 + 113 + 2, ms(27160896), ms(1246575394),
                           ms(77464, 18914, 44033, 15459, 269, 303286, 7669, 13, 26057, 3127,
                              13918, 7470, 17575, 162, 6), 0, 0),
        "/storage/home": (13941630626, 2386575218, 420683, 87100,
                          1431711 + 134526 + 105669 + 228039 + 1627 + 29307 + 7156 + 446 + 5852
                          + 2417 + 2882 + 212 + 26 + 46977 + 2784 + 2, ms(270435), ms(540345),
                          ms(318138, 65101, 41336, 53250, 391, 50330, 11613, 688, 13133, 3357,
                             26407, 425, 82, 58039, 4047, 5), 0, 0),
        "/storage/work": (23191576124, 14729236454, 371033, 390214,
                          963419 + 8104 + 42796 + 45471 + 14 + 14579 + 2317 + 903 + 1 + 1691 + 71
                          + 4 + 6573 + 49 + 2, ms(283119), ms(6351526),
                          ms(213618, 11970, 15832, 10504, 3, 47475, 9302, 1364, 2, 3057, 92, 28,
                             8194, 99, 6), 0, 0),
        "/storage/data": (1319950703, 2143394964, 20198, 57666,
                          6699 + 878 + 1631 + 952 + 826 + 15 + 715 + 2 + 700 + 684 + 2, ms(9069),
                          ms(120554), ms(1700, 409, 413, 241, 1378, 32, 995, 3, 602, 794, 5),
                          0, 0)},
}


@pytest.mark.parametrize("name", LUSTRE_FILES)
def test_real_lustre_files_from_zero(node, name):
    (folder, expected), text = LUSTRE_FILES[name], reference(f"lustre/{name}").read_text()
    node.mount(lustre("10.0.0.1@o2ib:10.0.0.2@o2ib:/my-fs/users", "/lustre"))
    node.write(f"{folder}/my-fs-ffff01/stats", CLEARED)
    rows = node.run(lambda: node.write(f"{folder}/my-fs-ffff01/stats", text))
    # A reader takes 94 TB in a tenth of a second for a broken counter.
    if name == "llite_2.10.txt":
        assert f" {expected[1]} " in node.log.read_text()
        assert rows.where(metric="write_s").states()[-1] == "missing"
        expected = (expected[0], ANY, *expected[2:])
    if name.startswith("lnet"):
        assert rows.where(metric="reads").states()[-1] == "missing"
    assert node.totals() == {"/lustre": expected}


@pytest.mark.parametrize("name", NFS_FILES)
def test_real_nfs_files_from_zero(node, name):
    text = reference(f"nfs/{name}").read_text()
    zeros = re.sub(r"(?m)^(\s+(?:bytes|[A-Z_]+):)(.*)",
                   lambda match: match[1] + re.sub(r"\d+", "0", match[2]), text)

    def device(number, source):
        return 999 if "/vol1/" in source else number

    node.mount(zeros, device)
    node.run(lambda: node.mount(text, device))
    expected = NFS_FILES[name]
    if "/storage/group" in expected:  # likewise, 1.7 TB
        assert f" {expected['/storage/group'][0]} " in node.log.read_text()
        expected = {**expected, "/storage/group": (ANY, *expected["/storage/group"][1:])}
    assert node.totals() == expected


def reads(rows, name):
    """What is not a plain zero, in order. On a busy machine a reading can be missing."""
    return [(row["value"], row["state"]) for row in rows.where(name=name, metric="reads")
            if row["value"] != "0" and row["state"] != "missing"]


def values(rows, name):
    return [value for value, _ in reads(rows, name)]


def test_mounts_come_and_go(node):
    rows = node.run(lambda: node.mount(nfs(r"/my\040data", 5, age=0)),
                    lambda: node.mount(nfs(r"/my\040data", 7, age=0)), lambda: node.mount(""))
    assert values(rows, "/my data") == ["5", "2"]
    states = rows.where(name="/my data", metric="reads").states()
    assert (states[0], states[-1]) == ("partial", "missing")


def test_a_new_superblock_with_the_old_number_counts_from_zero(node):
    node.mount(nfs("/a", 100))
    assert reads(node.run(lambda: node.mount(nfs("/a", 150, age=0))), "/a") == [("150", "partial")]


def test_an_old_superblock_that_comes_into_view_brings_no_counts(node):
    rows = node.run(lambda: node.mount(nfs("/a", 100)), lambda: node.mount(nfs("/a", 103)))
    assert values(rows, "/a") == ["3"]


def test_counts_go_on_under_another_mount_of_the_superblock(node):
    node.mount(nfs("/a", 1) + nfs("/b", 1), lambda *_: 7)
    rows = node.run(lambda: node.mount(nfs("/a", 4) + nfs("/b", 5), lambda *_: 7),
                    lambda: node.mount(nfs("/b", 10), lambda *_: 7))
    assert (values(rows, "/a"), values(rows, "/b")) == (["3"], ["6"])


def test_a_call_that_was_never_sent_is_no_reset(node):
    node.mount(nfs("/a", 10, sent=12))
    rows = node.run(lambda: node.mount(nfs("/a", 11, sent=12)))
    assert "reset" not in rows.column("state")
    assert node.totals()["/a"][FIELDS.index("retransmissions")] == 0


def test_stray_lines_cost_nothing(node):
    strays = "\timpl_id:\tname='Linux\n#1 SMP: 12',date='0,0'\n\txprt:\trdma 0 0 1\n\tnew: 1 2\n"
    node.mount(nfs("/a", 1, extra=strays))
    node.run(lambda: node.mount(nfs("/a", 3, extra=strays)))
    assert node.totals() == {"/a": (8192, 0, 2, 0, 0, 0.004, 0, 0, 0, 0)}


@pytest.mark.parametrize("before, after", [(llite(50), llite(20)),
                                           (llite(50, "7.1"), llite(60, "9.1"))])
def test_cleared_lustre_counters_are_a_reset(node, before, after):
    path = f"{DEBUGFS}/fs-ffff01/stats"
    node.write(path, before)
    rows = node.run(lambda: node.write(path, after))
    assert reads(rows, "fs-ffff01") == [("", "reset")]


def test_lustre_is_named_by_instance_where_two_mounts_share_a_name(node):
    node.mount(lustre("mgs@tcp:/two", "/a") + lustre("mgs@tcp:/two", "/b")
               + lustre("mgs@tcp:/one", "/c") + lustre("/dev/sdb", "/mnt/ost"))
    for instance in "two-ffff01", "two-ffff02", "one-ffff03":
        node.write(f"{DEBUGFS}/{instance}/stats", llite(1))
    assert set(node.run().column("name")) == {"two-ffff01", "two-ffff02", "/c"}


def test_lustre_without_debugfs_is_missing_and_said_once(node):
    node.write("sys/fs/lustre/llite/fs-ffff01/uuid", "")
    rows = node.run(lambda: node.write(f"{DEBUGFS}/fs-ffff01/stats", llite(9)))
    assert rows.where(metric="reads").states()[0] == "missing" and not reads(rows, "fs-ffff01")
    assert rows.where(metric="reads", state="ok")
    assert node.stderr.count("mount -t debugfs") == 1


def test_a_node_with_no_client(tmp_path):
    root = ["--root", tmp_path, "-i", "10ms", "-n", 1]
    assert "no NFS or Lustre client" in bpfsample(*root, "--only", "fs", status=1).stderr
    done = bpfsample(*root, "--without", "counters,traffic")
    assert "SCHEMA fs" not in done.stdout and "NFS" not in done.stderr


def test_rows_reach_the_summary_and_the_figures(node):
    node.mount(nfs("/a", 0))
    node.run(lambda: node.mount(nfs("/a", 500)))
    figures = report(node.log, "--total", "--scope", "figure")
    assert [float(row["value"]) for row in figures if "FS await" in row["metric"]] == [2]
    assert "FS read [MB/s]" in bpfsample("report", node.log).stdout
    assert "FS read" in bpfsample("report", "--format", "html", node.log).stdout
