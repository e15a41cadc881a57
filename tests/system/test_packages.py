"""What `make install`, `make deb` and `make rpm` give, and the man page and completion in it."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from lab import ROOT, Rows, bpfsample, guest, make, needs_root, run, sections

FILES = ["bin/bpfsample", "bin/bpfsample-report", "bin/bpfsample-trace",
         "share/bash-completion/completions/bpfsample",
         "share/bpfsample/retention.conf", "share/bpfsample/bpfsample-nodes.json",
         "share/bpfsample/slurm/prolog", "share/bpfsample/slurm/epilog",
         "share/doc/bpfsample/docs/cluster.md"]


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    needs("dh")
    build = tmp_path_factory.mktemp("deb")
    make("deb", f"BUILD={build}")
    return next(build.glob("packages/bpfsample_*.deb"))


@pytest.fixture(scope="module")
def rpm(tmp_path_factory):
    needs("rpmbuild")
    build = tmp_path_factory.mktemp("rpm")
    # Unoptimised, to save time.
    make("rpm", f"BUILD={build}", "RPMFLAGS=--nodeps --define 'optflags -O0'")
    return next(build.glob("packages/bpfsample-[0-9]*.rpm"))


@pytest.fixture(scope="module", params=["make install", "deb", "rpm"])
def installed(request, tmp_path_factory):
    """The prefix of each way to install; packages are only unpacked."""
    if request.param == "make install":
        return request.getfixturevalue("prefix")
    package, root = request.getfixturevalue(request.param), tmp_path_factory.mktemp("root")
    if request.param == "deb":
        run("dpkg-deb", "--extract", package, root)
    else:
        run("cpio", "-id", input=run("rpm2cpio", package, text=False).stdout, text=False, cwd=root)
    assert (root / "etc/default/bpfsample").exists()
    unit, = root.glob("**/systemd/system/bpfsample.service")
    assert "ExecStart=/usr/bin/bpfsample " in unit.read_text()
    return root / "usr"


def test_every_file_is_installed(installed):
    assert [name for name in FILES if not (installed / name).exists()] == []
    assert list(installed.glob("share/man/man1/bpfsample.1*"))


@needs_root
def test_samples_and_reports_outside_the_checkout_with_nothing_else_on_path(installed, tmp_path):
    alone = {"cwd": tmp_path, "env": {"PATH": str(installed / "bin")}}
    run("bpfsample", "-i", "50ms", "-n", 2, "-I", "lo", "-o", "run.log.gz", **alone)
    rows = Rows.parse(run("bpfsample", "report", "--format", "csv", "run.log.gz", **alone).stdout)
    assert len(set(rows.column("end"))) == 2
    assert rows.where(scope="counter", state="ok") and rows.where(scope="traffic", state="ok")


def test_install_fills_in_paths_and_keeps_the_admins_options(tmp_path):
    options = tmp_path / "opt/b/etc/default/bpfsample"
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/b")
    options.write_text("BPFSAMPLE_OPTIONS=-i30\n")
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/b")
    assert options.read_text() == "BPFSAMPLE_OPTIONS=-i30\n"
    unit = (tmp_path / "opt/b/lib/systemd/system/bpfsample.service").read_text()
    assert "=/opt/b/bin/bpfsample " in unit and "=-/opt/b/etc/default/bpfsample" in unit
    run("grep", "-rIE", f"@[A-Z]+@|{tmp_path}", tmp_path, status=1)


def test_uninstall_leaves_only_the_admins_options(tmp_path):
    for target in "install", "uninstall":
        make(target, f"DESTDIR={tmp_path}", "PREFIX=/opt/b")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [
        tmp_path / "opt/b/etc/default/bpfsample"]


@needs_root
def test_sudo_leaves_a_build_folder_that_the_checkouts_owner_can_use(tmp_path):
    """The checkout is links to this one, so that nothing is compiled again."""
    for name in "Makefile", "README.md", "bpf", "contrib", "docs", "include", "packaging", "user":
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").mkdir()
    programs = [shutil.copy(ROOT / "build" / Path(name).name, tmp_path / "build")
                for name in FILES if name.startswith("bin/")]
    os.chown(tmp_path, 65534, 65534)
    run("make", "install", "PREFIX=installed", *(f"--old-file=build/{Path(path).name}"
                                                 for path in programs),
        cwd=tmp_path, env=os.environ | {"SUDO_UID": "65534"})
    assert (tmp_path / "build/man/bpfsample.1").stat().st_uid == 65534
    assert (tmp_path / "installed/bin/bpfsample").stat().st_uid == 0


def test_systemd_finds_no_fault_in_the_unit(prefix):
    needs("systemd-analyze")
    unit = prefix / "lib/systemd/system/bpfsample.service"
    assert "bpfsample" not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    # The threshold is in tenths of the exposure level.
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)


def test_packages_have_the_programs_version(deb, rpm):
    version = bpfsample("--version").stdout.split()[1]
    assert deb.name.startswith(f"bpfsample_{version}_")
    assert rpm.name.startswith(f"bpfsample-{version}-")


def test_deb_is_lintian_clean(deb):
    needs("lintian")
    assert run("lintian", "--fail-on", "error,warning", deb).stdout == ""


def test_deb_samples_only_when_told_and_keeps_the_logs(deb):
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("the guest has Debian 12's libraries, and the package needs this host's")
    script = f"""
        set -e
        rm /usr/local/bin/*
        state() {{ echo "== $1"; systemctl show -p ActiveState -p UnitFileState bpfsample; }}
        pid() {{ echo "== $1"; systemctl show --value -p MainPID bpfsample; }}
        dpkg -i {deb.name} >&2; state installed
        echo 'BPFSAMPLE_OPTIONS="-i 100ms"' >/etc/default/bpfsample
        systemctl enable --now bpfsample; pid before
        dpkg -i {deb.name} >&2; state upgraded; pid after
        echo == rows; bpfsample report --format csv /var/log/bpfsample
        dpkg --purge bpfsample >&2; state purged
        echo == left; find /etc /var/log -name '*bpfsample*' -o -name '*.log.gz'
        """
    arch = "arm64" if platform.machine() == "aarch64" else "x86_64"
    seen = sections(guest(script, "--systemd", "--arch", arch, "--add", deb).stdout)
    assert set(seen["installed"].split()) == {"ActiveState=inactive", "UnitFileState=disabled"}
    assert set(seen["upgraded"].split()) == {"ActiveState=active", "UnitFileState=enabled"}
    assert seen["before"] != seen["after"]
    assert Rows.parse(seen["rows"]).where(scope="counter", state="ok")
    assert "ActiveState=inactive" in seen["purged"]
    assert [Path(name).suffix for name in seen["left"].split()] == ["", ".gz"]


def commands():
    words = re.findall(r"^  bpfsample (\S+) ", bpfsample("--help").stdout, re.M)
    assert {"report", "pause"} <= set(words)
    return words


def options_in(text):
    """The spellings in the lines that introduce an option."""
    pairs = re.findall(r"^ {2,7}(?:(-\w), )?(--\w[\w-]*)", text, re.M)
    return {spelling for pair in pairs for spelling in pair if spelling}


def complete(prefix, *words):
    """What bash offers for the last word."""
    script = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                _bpfsample "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    done = run("bash", "-c", script, prefix / "share/bash-completion/completions/bpfsample",
               prefix / "bin/bpfsample", *words)
    assert done.stderr == ""
    return set(done.stdout.split())


def test_help_man_page_and_completion_have_the_same_options(prefix):
    needs("man")
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/bpfsample.1",
               env={"PATH": os.environ["PATH"], "MANWIDTH": "1000", "LC_ALL": "C.UTF-8"})
    assert page.stderr == ""
    parts = re.split(r"^ {0,3}(\S.*)\n", page.stdout, flags=re.M)
    described = dict(zip(parts[1::2], parts[2::2]))
    for command in [[]] + [[word] for word in commands()]:
        options = options_in(bpfsample(*command, "--help").stdout)
        assert "--help" in options
        heading = f"bpfsample {command[0]}" if command else "SAMPLING"
        assert options_in(described[heading]) == options, heading
        assert complete(prefix, *command, "-") == options, heading


def test_completion_of_commands_and_values(prefix):
    assert complete(prefix, "") == set(commands())
    assert complete(prefix, "info", "--format", "") == {"text", "spec", "json"}
    assert complete(prefix, "report", "--format", "=", "c") == {"csv"}
    assert complete(prefix, "-g", "SO") == complete(prefix, "groups", "SO") == {"SOFT"}
    assert {"lo", "none"} <= complete(prefix, "-i", "1", "-I", "")
    assert {"all", "memory", "jobs"} <= complete(prefix, "--with", "")
    assert complete(prefix, "--only", "disk,mem") == {"disk,memory"}
    assert "sleep" in complete(prefix, "--", "slee")
    # With no offer, bash completes file names.
    assert complete(prefix, "-o", "") == complete(prefix, "report", "") == set()


def test_completion_offers_only_formats_that_exist(prefix):
    for command in commands():
        if "--format" not in complete(prefix, command, "--"):
            continue
        names = complete(prefix, command, "--format", "")
        assert "text" in names
        for name in names:
            bpfsample(command, "--format", name, "--help")
