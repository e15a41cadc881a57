"""Each refusal is one message with cause and cure, and leaves existing files as they were."""

import gzip
import os
import resource
import shutil

import pytest

from lab import BPFSAMPLE, Sampler, bpfsample, needs_root, records, run

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def assert_one_message(done, *words):
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert done.stderr.startswith("bpfsample: ") and "; " in done.stderr
    for word in words:
        assert word in done.stderr


def test_help_and_version():
    assert "--no-tables" in bpfsample("--help").stdout
    assert bpfsample("--version").stdout.startswith("bpfsample 0.")


@pytest.mark.parametrize("arguments, word", [
    ("-i 0", "above zero"), ("-i 5ms", "10ms to 1h"), ("-i 2h", "10ms to 1h"), ("-i -1", "'-1'"),
    ("-i fast", "100ms"), ("-i 1,5", "0.5"), ("-i nan", "'nan'"), ("-i 0x10", "'0x10'"),
    ("-i", "needs an argument"), ("-c 3-1", "0,2,4-6"), ("-c 0,,1", "0,2,4-6"),
    ("-c 99999999999", "0,2,4-6"), ("-n 0", "whole number"), ("-n 1.5", "whole number"),
    ("-S never", "'never'"), ("--frob", "unknown option --frob"), ("sleep 1", "after --"),
    ("reprot run.log", "'report'"),
    ("--", "no command"), ("-o %q.log", "%%"), ("-I none -I lo", "none"), ("check now", "'now'"),
])
def test_wrong_usage(arguments, word, tmp_path):
    assert_one_message(bpfsample(*arguments.split(), status=2, cwd=tmp_path), word)
    assert not os.listdir(tmp_path)


@needs_root
@pytest.mark.parametrize("arguments, word", [
    ("-g ICACHEE", "ICACHE"), ("-g page-faults,context-swiches", "context-switches"),
    ("-g ./absent.txt", "absent.txt"), ("-c 8000", "no CPU 8000"),
])
def test_what_cannot_be_counted(arguments, word, log):
    assert_one_message(bpfsample(*arguments.split(), "-o", log, status=1), word)
    assert not log.exists()


@needs_root
def test_without_privilege(open_folder):
    bpfsample("-o", open_folder / "old.log", "--", "true")
    for name in "bpfsample", "bpfsample-report":
        shutil.copy(BPFSAMPLE.with_name(name), open_folder)
    done = run(*AS_NOBODY, "./bpfsample", "--with", "counters", "-o", "new.log", status=1,
               cwd=open_folder)
    assert_one_message(done, "root", "CAP_BPF")
    assert not (open_folder / "new.log").exists()
    assert "Group 1" in run(*AS_NOBODY, "./bpfsample", "report", "old.log", cwd=open_folder).stdout
    assert_one_message(run(*AS_NOBODY, "./bpfsample", "pause", status=1, cwd=open_folder), "root")

    check = run(*AS_NOBODY, "./bpfsample", "check", status=1, cwd=open_folder).stdout
    assert check.startswith("FAIL  privilege") and "\nok    BTF" in check


@needs_root
def test_without_btf(log):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; '
              'for d in /boot /lib/modules /usr/lib/debug; do '
              '[ ! -d $d ] || mount -t tmpfs none $d; done; exec "$@"', "sh", BPFSAMPLE]
    assert_one_message(run(*hidden, "--with", "traffic", "-o", log, status=1),
                       "no BTF", "CONFIG_DEBUG_INFO_BTF")
    assert not log.exists()
    assert "libbpf: " in run(*hidden, "--with", "traffic", "--verbose", status=1).stderr
    assert "FAIL  BTF" in run(*hidden, "check", status=1).stdout
    run(*hidden, "-I", "none", "-n", 1, "-i", "10ms")


@needs_root
def test_check_passes_here():
    lines = bpfsample("check").stdout.splitlines()
    assert {line[:4] for line in lines} <= {"ok  ", "warn"}
    assert all("; " in line for line in lines if line.startswith("warn"))
    assert {"privilege", "BTF", "BPF", "PMU", "interfaces"} <= {line.split()[1] for line in lines}


@needs_root
def test_descriptor_limits():
    def limited(soft, hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    done = bpfsample("-g", "SOFT", status=1, preexec_fn=limited(40, 40))
    assert_one_message(done, f"need {64 + 5 * os.cpu_count()} open files", "ulimit -n")
    done = bpfsample("-g", "SOFT", "--no-tables", "-o", os.devnull,
                     "--", "sh", "-c", "ulimit -n", preexec_fn=limited(12, 4096))
    assert done.stdout == "12\n"


@needs_root
@pytest.mark.parametrize("path, word", [("/no/such/folder/run.log", "folder"), ("/tmp", "a file"),
                                        ("/dev/full", "space"), ("/proc/run.log", "/proc")])
def test_unwritable_log(path, word):
    assert_one_message(bpfsample("-o", path, status=1), word)


@needs_root
@pytest.mark.parametrize("name, content", [
    ("notes.log", b"my results\n"), ("one.log", b"B\n"), ("notes.gz", gzip.compress(b"results\n")),
    ("plain.gz", b"BPFSAMPLE 1\n"), ("packed.log", gzip.compress(b"BPFSAMPLE 1\n")),
    ("disk.img", bytes(40000) + b"data"), ("zeros.img", bytes(1 << 20)),
    ("zeros.gz", gzip.compress(bytes(100) + b"data")), ("old.log", b"TIMESTAMP 1545269519\n"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_file_that_is_not_our_log(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert_one_message(bpfsample("-o", tmp_path / name, "--", "true", status=1), "is not a")
    assert (tmp_path / name).read_bytes() == content


@needs_root
@pytest.mark.alone
def test_disk_is_not_overwritten(tmp_path):
    """A new disk makes the other tests' samplers open files and write a new header."""
    image, content = tmp_path / "image", b"data" * 16384
    image.write_bytes(content)
    device = run("losetup", "--find", "--show", image, status=None).stdout.strip()
    if not device:
        pytest.skip("this machine has no loop devices")
    try:
        done = bpfsample("-o", device, "--", "true", status=None)
    finally:
        run("losetup", "--detach", device)
    assert_one_message(done, "is a disk")
    assert done.returncode == 1 and image.read_bytes() == content


@needs_root
def test_log_in_use(log):
    with Sampler(log, "-i", "1h", "-n", 1):
        before = log.read_bytes()
        assert_one_message(bpfsample("-o", log, status=1), "another sampler")
        assert log.read_bytes() == before
    assert len(records(log.read_bytes())) == 1


@needs_root
def test_links_planted_by_another_user_are_not_followed(open_folder, tmp_path):
    victim = tmp_path / "victim"
    victim.touch()
    for name, target in ("file", victim), ("folder", tmp_path), ("new", tmp_path / "new"):
        (open_folder / name).symlink_to(target)
        os.lchown(open_folder / name, 65534, 65534)
    (open_folder / "ours").symlink_to("file")
    os.link(victim, open_folder / "hard")
    for path in "file", "folder/victim", "new", "ours", "hard":
        assert_one_message(bpfsample("-o", open_folder / path, status=1), "link")
    assert os.listdir(tmp_path) == ["victim"] and victim.read_bytes() == b""

    # The user who ran sudo is not another user, and root's own links work.
    bpfsample("-n", 1, "-i", "10ms", "-o", open_folder / "folder/mine",
              env=os.environ | {"SUDO_UID": "65534"})
    assert len(records((tmp_path / "mine").read_bytes())) == 1
    assert "\nEND 1 " in bpfsample("-n", 1, "-i", "10ms", "-o", "/dev/stdout").stdout
