"""No command destroys data: damaged logs, shared descriptors, and what -o may replace."""

import fcntl
import gzip
import os
import random
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from lab import BPFSAMPLE, PROGRAMS, bpfsample, needs_root, records, report, run, wait_until

pytestmark = needs_root
QUICK = ["-i", "10ms", "-I", "none", "-g", "SOFT"]
both_forms = pytest.mark.parametrize("name", ["a.log", "a.log.gz"])


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sample(name, count=2, **options):
    return bpfsample(*QUICK, "-n", count, "-o", name, **options)


def count(path):
    return len(report(path, status=None).where(scope="sampler", metric="cpu_s"))


def shell(script, **options):
    """`sampler` and `bpfsample` are commands there."""
    return run("bash", "-c", f'bpfsample() {{ "$0" "$@"; }}; '
               f'sampler() {{ "$0" {" ".join(QUICK)} "$@"; }}; {script}', BPFSAMPLE, **options)


def test_repacked_log_with_a_damaged_end_is_moved_aside():
    sample("plain", 10)
    packed = gzip.compress(Path("plain").read_bytes())
    Path("plain").unlink()
    flipped = packed[:-5] + bytes([packed[-5] ^ 1]) + packed[-4:]
    for turn, damaged in enumerate([packed[:-60], packed[:-6], flipped], 1):
        Path("a.log.gz").write_bytes(damaged)
        assert f"a.log.gz.damaged-{turn}" in sample("a.log.gz").stderr
        assert Path(f"a.log.gz.damaged-{turn}").read_bytes() == damaged
        assert len(records(gzip.decompress(Path("a.log.gz").read_bytes()))) == 2
    assert count("a.log.gz.damaged-2") == 10


@pytest.mark.parametrize("name, lacking, note", [
    ("a.log", 1, b""), ("a.log", 1, b"node was slow\n"), ("a.log.gz", 6, b"")])
def test_record_that_lacks_only_its_last_bytes_is_kept(name, lacking, note):
    sample(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-lacking] + note)
    sample(name)
    assert count(".") == 4


@both_forms
def test_no_byte_is_lost_whatever_the_end(name):
    sample(name, 3)
    whole, choices = Path(name).read_bytes(), random.Random(13)
    for turn in range(12):
        folder = Path(str(turn))
        folder.mkdir()
        before = (whole[:choices.randrange(len(whole) // 2, len(whole))] + bytes(turn % 2 * 600)
                  + b"node was slow" + b"\n" * (turn % 3))
        (folder / name).write_bytes(before)
        readable = count(folder)
        sample(folder / name, 1)
        after = {path.name: path.read_bytes() for path in folder.iterdir()}
        torn = after.get(f".{name}.torn-1", b"")
        assert before.endswith(torn)
        assert after.get(f"{name}.damaged-1", after[name]).startswith(before.removesuffix(torn))
        assert count(folder) == readable + 1


def test_appended_snapshots_are_no_torn_record():
    sample("a.log")
    with open("a.log", "a") as log:
        log.write("TIMESTAMP 1545269519\nPERFQUERY 0\n" * 2)
    before = Path("a.log").read_bytes()
    sample("a.log")
    assert Path("a.log").read_bytes().startswith(before)


@pytest.mark.parametrize("pattern", ["a.log", "a.gz", "%h"])
def test_log_of_zeros_is_moved_aside(pattern):
    name = pattern.replace("%h", os.uname().nodename)
    Path(name).write_bytes(bytes(9000))
    assert "starts with zeros" in sample(pattern).stderr
    assert Path(f"{name}.damaged-1").read_bytes() == bytes(9000)
    assert count(".") == 2


@both_forms
@pytest.mark.parametrize("start", [bytes(500), bytes(6 << 20), b"\xa5" * 500],
                         ids=["zeros", "many zeros", "garbage"])
def test_records_behind_a_damaged_start_are_read(name, start):
    sample(name)
    sample(name, 3)
    damaged = start + Path(name).read_bytes()[500:]
    Path(name).write_bytes(damaged)
    assert len(report(name, status=1).where(scope="sampler", metric="cpu_s")) == 3
    assert count(".") == 3
    Path("good").mkdir()
    sample("good/b.log")
    assert "would be lost" in bpfsample("report", "-o", name, "good", status=1).stderr
    assert Path(name).read_bytes() == damaged


def test_zeros_within_a_log_cost_no_later_record():
    sample("a.log")
    os.truncate("a.log", 6 << 20)
    shell("sampler -n 3 >>a.log")
    assert count("a.log") == 5
    bpfsample("report", "/dev/zero", status=1)


def test_archive_of_logs_is_no_damaged_log():
    sample("a.log.gz")
    with tarfile.open("old.tar", "w") as archive:
        archive.add("a.log.gz")
    assert "left out ./old.tar" in bpfsample("report", ".").stderr


@pytest.mark.parametrize("words", [
    "-o /dev/stdout >a.log", "-o /dev/fd/3 3>a.log >&3", "-o link >a.log", "-o a.log >a.log",
    "-o a.log &>a.log", "-o a.log 2>a.log", "-o /dev/stdout | cat >a.log"])
def test_log_that_is_stdout_or_stderr_stays_whole(words):
    os.symlink("/dev/stdout", "link")
    options, target = words.split()[:2], " ".join(words.split()[2:])
    shell(f"sampler -n 3 {' '.join(options)} -- sh -c 'echo to out; echo to err >&2; "
          f"until grep -q \"^END 3 \" a.log; do sleep 0.01; done' {target}")
    text = Path("a.log").read_text()
    assert len(report("a.log").where(scope="sampler", metric="cpu_s")) == 3
    assert text.startswith("BPFSAMPLE 1\n") and "+--" not in text.rsplit("\nEND ", 1)[1]
    assert ("to err" if "2>" in target else "to out") in text


@pytest.mark.parametrize("stderr", [None, subprocess.STDOUT], ids=["stdout", "stderr too"])
def test_command_that_shares_a_slow_pipe_loses_and_breaks_nothing(stderr):
    script = ("i=0; until [ -e stop ]; do head -c 20000 /dev/zero | tr '\\0' @ >&$0; i=$((i+1)); "
              "done; echo $i >turns")
    with subprocess.Popen([BPFSAMPLE, *QUICK, "--", "sh", "-c", script, "2" if stderr else "1"],
                          stdout=subprocess.PIPE, stderr=stderr, bufsize=0) as sampler:
        fcntl.fcntl(sampler.stdout, fcntl.F_SETPIPE_SZ, 4096)
        data = b""
        while more := sampler.stdout.read(2048):
            data += more
            time.sleep(0.001)
            if data.count(b"\nEND ") >= 10 and b"@@" in data:
                Path("stop").touch()
    Path("a.log").write_bytes(data)
    assert len(report("a.log").where(scope="sampler", metric="cpu_s")) == data.count(b"\nEND ") > 9
    headers = data[:data.index(b"\nBEGIN ")]
    assert data.count(b"@") - headers.count(b"@") == 20000 * int(Path("turns").read_text())


def test_pipe_that_another_program_made_non_blocking_breaks_no_record():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(writer, False)
    with subprocess.Popen([BPFSAMPLE, *QUICK, "-n", "5"], stdout=writer) as sampler:
        os.close(writer)
        with open(reader, "rb") as pipe:
            assert len(records(pipe.read())) == 5
    assert sampler.returncode == 0


def test_command_keeps_its_output_if_the_sampler_is_killed():
    script = "touch started; read line; echo last words"
    with subprocess.Popen([BPFSAMPLE, "-i", "1h", "--", "sh", "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sampler:
        wait_until(Path("started").exists)
        sampler.kill()
        sampler.wait()
        assert sampler.communicate(b"\n")[0].endswith(b"last words\n")


def test_command_learns_that_the_reader_has_gone():
    assert shell("sampler -- yes | head -c 1 >/dev/null; echo ${PIPESTATUS[0]}").stdout == "141\n"


@pytest.fixture
def commands(program):
    """Each writes a result to the file that follows it."""
    known = program("known_calls")
    sample("input.log")
    return [f"bpfsample calls {known}:transfer -o {{}} -- {known} leaf",
            *(f"bpfsample report --format {form} input.log -o {{}}" for form in ("csv", "prom"))]


def test_result_replaces_no_log_and_no_binary_file(commands):
    sample("a.log")
    sample("a.log.gz")
    shell("cp /bin/true program; sed 's/$/\\r/' a.log | tail -n +9 >headless")
    for name in "a.log", "a.log.gz", "program", "headless":
        before = Path(name).read_bytes()
        for command in commands:
            assert "would be lost" in shell(command.format(name), status=1).stderr
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", ["/dev/stdout", "all", "-"])
def test_result_on_an_appended_stdout_keeps_what_was_there(commands, name):
    for command in commands:
        Path("all").write_text("earlier\n")
        shell(command.format(name) + " >>all")
        assert Path("all").read_text().startswith("earlier\n") and os.path.getsize("all") > 50


@pytest.mark.parametrize("name", ["likwid.txt", "perf-stat.txt", "perf-stat.csv", "sar.txt"])
def test_result_replaces_no_file_of_another_tool(commands, name):
    before = (PROGRAMS.parent / "fixtures" / name).read_bytes()
    Path(name).write_bytes(before)
    for command in commands:
        assert "would be lost" in shell(f"trap '' CHLD; {command.format(name)}", status=1).stderr
    assert "would be lost" in bpfsample("explain", "-o", name, "--", "touch", "ran",
                                        status=2).stderr
    assert Path(name).read_bytes() == before and not Path("ran").exists()


def test_calls_replaces_its_own_results(program):
    known = program("known_calls")
    for form in "text", "csv", "json", "text":
        bpfsample("calls", "--format", form, "-o", "out", f"{known}:transfer", "--", known, "leaf")
    assert len(Path("out").read_text().splitlines()) == 1


def test_result_follows_no_link_of_another_user(commands):
    Path("victim").write_text("precious")
    os.symlink("victim", "link")
    os.lchown("link", 65534, 65534)
    for command in commands:
        assert "made by user 65534" in shell(command.format("link"), status=1).stderr
    assert Path("victim").read_text() == "precious"


def test_log_begun_while_calls_runs_is_not_emptied(program):
    done = bpfsample("calls", "-o", "a.log", f"{program('known_calls')}:transfer", "--",
                     BPFSAMPLE, *QUICK, "-n", 2, "-o", "a.log", status=1)
    assert "would be lost" in done.stderr and count("a.log") == 2


@pytest.mark.parametrize("name, text", [
    ("index.txt", "my notes\n"), ("profile.txt", "my notes\n"), ("rank-7.txt", "my notes\n"),
    ("rank-0.txt", "0 init\n0 finalize\n")])
def test_mpitrace_removes_no_file_of_the_users(name, text):
    Path(name).write_text(text)
    for words in ["--", "touch", "ran"], ["--join"]:
        assert name in bpfsample("mpitrace", "-o", ".", *words, status=1).stderr
    assert os.listdir() == [name] and Path(name).read_text() == text


def test_mpitrace_replaces_its_own_trace_but_no_file_of_the_job():
    run("cc", "-O1", "-w", PROGRAMS / "mpi_stand_in.c", "-o", "app")
    for _ in range(2):
        bpfsample("mpitrace", "-o", "out", "--", "./app")
    assert sorted(os.listdir("out")) == ["index.txt", "profile.txt", "rank-0.txt"]
    bpfsample("mpitrace", "-o", "out", "--", "sh", "-c", "./app; echo mine >out/rank-0.txt",
              status=1)
    assert Path("out/rank-0.txt").read_text() == "mine\n"
