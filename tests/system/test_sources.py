"""Choosing sources, doing without those that fail, and reading a fixture."""

import os
import re
import shutil

import pytest

from lab import BPFSAMPLE, Sampler, bpfsample, needs_root, report, run

ONCE = ["-n", 1, "-i", "10ms"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def scopes(log):
    return set(report(log).column("scope")) - {"figure"}


@pytest.fixture
def unprivileged(open_folder):
    """Runs the sampler once as a plain user. Its log is `open_folder`/log."""
    shutil.copy(BPFSAMPLE, open_folder)
    prefix = AS_NOBODY if os.geteuid() == 0 else []
    return lambda *options, **more: run(*prefix, "./bpfsample", *ONCE, "-o", "log", *options,
                                        cwd=open_folder, **more)


@pytest.mark.parametrize("options", [
    "--only memory,pressure --without disk --only MEMORY", "--only memory --with pressure",
    "--without all --with memory,pressure"])
def test_ways_to_choose_the_same_sources(options, log, tmp_path):
    (tmp_path / "proc/pressure").mkdir(parents=True)
    for name in "cpu", "memory", "io":
        (tmp_path / "proc/pressure" / name).write_text("some total=1\nfull total=1\n")
    bpfsample(*ONCE, *options.split(), "--root", tmp_path, "-o", log)
    assert scopes(log) == {"memory", "pressure", "sampler"}


@pytest.mark.parametrize("options, message", [
    ("--with memroy", "no source 'memroy'; choose from counters, jobs,"),
    ("--only memory,,disk", "no source ''"), ("--without sampler", "no source 'sampler'"),
    ("--with disk --without disk", "leaves out disk, which another option asks for"),
    ("-g SOFT --without counters", "leaves out counters"), ("--jobs --without jobs", "out jobs"),
    ("-I eth0 --without traffic", "leaves out traffic"), ("--without all", "leaves no source"),
    ("--root /no/such/folder", "is not a folder")])
def test_wrong_choices(options, message):
    assert message in bpfsample(*ONCE, *options.split(), status=2).stderr


def test_sources_without_bpf_need_no_privilege(unprivileged, open_folder):
    assert unprivileged("--only", "memory, snapshot").stderr == ""
    assert {"memory", "time", "netdev"} <= scopes(open_folder / "log")


@pytest.mark.parametrize("options, left_out", [
    ([], "counters, traffic"),
    (["--with", "all"], "counters, jobs, traffic, profile, processes")])
def test_a_source_that_is_not_named_is_left_out(unprivileged, open_folder, options, left_out):
    messages = [line for line in unprivileged(*options).stderr.splitlines() if "BPF" in line]
    assert len(messages) == 1 and f"leaving out {left_out}: no permission" in messages[0]
    found = scopes(open_folder / "log")
    assert {"memory", "time"} <= found and not {"counter", "traffic", "job"} & found


@pytest.mark.parametrize("options", [
    "--with counters", "--only all,traffic", "-g SOFT", "--user", "-c 0", "-I lo", "--jobs",
    "--without REST"])
def test_a_source_that_is_named_or_the_last_must_work(unprivileged, open_folder, options):
    rest = re.search("by default: counters, (.*)", bpfsample("--help").stdout)[1]
    options = options.replace("REST", rest.replace(" ", ""))
    assert "run it as root" in unprivileged(*options.split(), status=1).stderr
    assert not (open_folder / "log").exists()


@needs_root
def test_a_source_that_fails_late_leaves_no_schema(log):
    done = run("prlimit", "--nofile=40:40", BPFSAMPLE, *ONCE, "-I", "none", "-o", log)
    assert "leaving out counters: these CPUs and events need" in done.stderr
    assert "SCHEMA counter" not in log.read_text() and "memory" in scopes(log)


@needs_root
def test_without_leaves_the_other_sources(log, tmp_path):
    bpfsample(*ONCE, "-o", tmp_path / "whole")
    bpfsample(*ONCE, "--without", "counters,memory", "-o", log)
    assert scopes(tmp_path / "whole") - scopes(log) == {"counter", "memory"}


def test_a_fixture_is_read_in_place_of_the_node(log, tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/meminfo").write_text("MemTotal: 4000 kB\nMemFree: 1000 kB\n")
    (tmp_path / "proc/vmstat").write_text("pgfault 10\n")
    with Sampler(log, "--only", "memory", "--root", tmp_path, "-i", "1h", "-n", 1):
        (tmp_path / "proc/vmstat").write_text("pgfault 52\n")
    rows = report(log, "--total").where(scope="memory")
    assert rows.value(metric="total_bytes") == 4000 * 1024
    assert rows.value(metric="page_faults") == 42
    assert re.search(f"bpfsample.root +{tmp_path}\n", log.read_text())
