"""What Enterprise Linux 8 lacks: a new glibc, a new libbpf, and cookies for uprobes."""

import os
import platform
import re
import shutil
import tarfile

import pytest

from lab import BPFSAMPLE, ROOT, Rows, guest, make, needs_root, run, sections

PROGRAMS = ["bpfsample", "bpfsample-report", "bpfsample-trace"]
LAB = ROOT / os.environ.get("BPFSAMPLE_LAB", "build/lab")
GLIBC = LAB / f"glibc-2.28-{platform.machine()}"


def newest_version(library, *files):
    symbols = run("objdump", "-T", *files).stdout
    return max(tuple(map(int, version)) for version in
               re.findall(rf"\*UND\*.*{library}_(\d+)\.(\d+)", symbols))


def test_the_spec_asks_for_the_libbpf_that_is_used():
    if not shutil.which("objdump"):
        pytest.skip("objdump is not installed")
    asked = re.search(r"libbpf-devel >= (\d+)\.(\d+)",
                      (ROOT / "packaging/bpfsample.spec").read_text()).groups()
    used = newest_version("LIBBPF", *(BPFSAMPLE.with_name(name) for name in PROGRAMS))
    assert used == tuple(map(int, asked))


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    if not GLIBC.exists():
        pytest.skip("glibc 2.28 is not in the lab; 'make portable' fetches it")
    archive = make("-s", "portable").stdout.split()[-1]
    assert re.search(rf"/packages/bpfsample-[\d.]+-portable-{platform.machine()}.tar.gz$", archive)
    folder = tmp_path_factory.mktemp("any where")
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    top, = folder.iterdir()
    return top


@needs_root
def test_portable_programs_run_in_a_root_with_only_glibc(portable, program, tmp_path):
    assert (portable / "lib/systemd/system/bpfsample.service").exists()
    assert (portable / "share/man/man1/bpfsample.1").exists()
    assert newest_version("GLIBC", *portable.glob("bin/*"), *portable.glob("lib/*.so*")) <= (2, 28)
    root = tmp_path / "root"
    shutil.copytree(portable, root / "some/where")
    for name in "lib", "lib64":
        shutil.copytree(GLIBC / "lib64", root / name, symlinks=True, ignore=lambda _, names: [
            name for name in names if ".so" not in name])
    run("cc", "-static", "-xc", "-", "-o", root / "app",
        input="int f(void) { return 0; } int main(void) { return f() + f() + f(); }")

    def inside(*words):
        return run("unshare", "-m", "sh", "-c", 'cd "$0" && mkdir -p proc sys dev && '
                   'for d in proc sys dev; do mount --rbind /$d $d; done && exec chroot . "$@"',
                   root, "/some/where/bin/bpfsample", *words)

    inside("-g", "SOFT", "-i", "0.1", "-n", 3, "--with", "all", "-o", "run.log.gz")
    rows = Rows.parse(inside("report", "--format", "csv", "--total", "run.log.gz").stdout)
    seconds = float(rows[0]["end"]) - float(rows[0]["start"])
    assert rows.value(scope="counter", metric="CPU_CLOCK") == pytest.approx(
        seconds * 1e9 * os.cpu_count(), rel=0.2)
    called = inside("calls", "/app:f", "--", "/app")
    assert "total:3" in called.stdout + called.stderr


def test_a_kernel_that_cannot_tell_uprobes_apart_is_named():
    """Linux 5.10 has no attach cookies either. We hide the type that stands in for them there."""
    done = sections(guest("""
        echo == before; bpfsample check | grep uprobes
        sed s/fetch_insn/fetch_gone/g /sys/kernel/btf/vmlinux >btf
        mount --bind btf /sys/kernel/btf/vmlinux
        echo == check; bpfsample check | grep uprobes
        echo == calls; bpfsample calls ./loop:main -- ./loop 1 2>&1; echo status $?
        echo == mpitrace; bpfsample mpitrace -o trace -- true 2>&1; echo status $?
        echo == sampler; bpfsample -g SOFT -i 0.1 -n 1 --with counters,traffic | grep -c ^END
        """, "--kernel", "5.10", "--add", ROOT / "tests/programs/loop.c").stdout)
    assert done["before"].startswith("ok ") and done["check"].startswith("warn ")
    for part in "check", "calls", "mpitrace":
        assert "Enterprise Linux 8 has no attach cookies" in done[part]
    assert done["calls"].endswith("status 1") and done["mpitrace"].endswith("status 1")
    assert done["sampler"] == "1"
