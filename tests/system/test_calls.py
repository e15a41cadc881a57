"""bpfsample calls, on programs whose calls are known."""

import json
import os
import platform
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import BPFSAMPLE, PROGRAMS, Rows, bpfsample, guest, needs_root, run, wait_until

pytestmark = needs_root

# For each way to run them: (succ, fail, lost) under --fail negative.
KNOWN = {
    "threads": {"transfer": (2520, 280, 0), "forward": (2160, 240, 0), "descend": (2000, 0, 0),
                "choose": (2000, 400, 0)},
    "family": {"transfer": (900, 100, 0)},
    "deep": {"descend": (256, 0, 744)},
    "jumps": {"maybe_jump": (75, 0, 25), "protect": (75, 25, 0), "end_thread": (0, 0, 4)},
    "libc": {"ask_libc": (50, 0, 0), "close_if_odd": (50, 50, 0), "forward_close": (25, 25, 0),
             "close_by_pointer": (0, 50, 0), "never_back": (0, 0, 50)},
    "headless": {"transfer": (180, 20, 0)},
}


def outcomes(json_lines):
    rows = [json.loads(line) for line in json_lines.splitlines()]
    assert all(row["total"] == row["succ"] + row["fail"] + row["lost"] for row in rows)
    return {row["function"]: (row["succ"], row["fail"], row["lost"]) for row in rows}


def count(*arguments, rule="negative", **options):
    return outcomes(
        bpfsample("calls", "--format", "json", "--fail", rule, *arguments, **options).stdout)


@contextmanager
def started(*command):
    with subprocess.Popen([str(word) for word in command], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def obeying(*command):
    with started(*command, "obey") as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def make_1100_calls(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@contextmanager
def attached(pid, *arguments):
    with started(BPFSAMPLE, "calls", "--format", "json", "--fail", "negative", "-p", pid,
                 *arguments) as tracer:
        assert "counting calls" in tracer.stderr.readline()
        yield tracer


def code_is_untouched(pid, path):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        addresses, permissions, offset, *_, name = line.split()
        if name == str(path) and "x" in permissions:
            start, end = (int(address, 16) for address in addresses.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory:
                code = os.pread(memory.fileno(), end - start, start)
            return code == path.read_bytes()[int(offset, 16):][:len(code)]
    raise AssertionError(f"{path} is not mapped")


@pytest.fixture
def known(program):
    return program("known_calls")


@pytest.fixture(scope="module")
def exceptions(tmp_path_factory):
    path = tmp_path_factory.mktemp("cxx") / "exceptions"
    run("g++", "-O2", PROGRAMS / "exceptions.cpp", "-o", path)
    return path


@pytest.mark.parametrize("way", KNOWN)
def test_counts_are_exact(known, way):
    assert count(*(f"{known}:{name}" for name in KNOWN[way]), "--", known, way) == KNOWN[way]


def test_return_addresses_are_as_without_tracing(program):
    path = program("own_caller")
    assert count(f"{path}:*sees*", "--", path) == {
        "sees_caller": (2, 0, 0), "jumps_to_one_that_sees": (1, 0, 0),
        "has_callee_that_sees": (1, 0, 0)}


@pytest.mark.parametrize("arch, kernel", [("x86_64", "6.1"), ("arm64", "5.10")])
def test_counts_are_exact_without_links(arch, kernel):
    script = "".join(
        "bpfsample calls --format json --fail negative "
        f"{' '.join(f'known_calls:{name}' for name in counts)} -- /work/known_calls {way}"
        " && echo END\n"
        for way, counts in KNOWN.items()) + "cat /sys/kernel/tracing/uprobe_events"
    *outputs, left_defined = guest(script, "--arch", arch, "--kernel", kernel,
                                   "--add", PROGRAMS / "known_calls.c").stdout.split("END\n")
    assert [outcomes(text) for text in outputs] == list(KNOWN.values())
    assert left_defined == ""


def test_counts_of_many_threads_are_exact(known):
    assert count(f"{known}:transfer", "--", known, "crowd") == {"transfer": (54000, 6000, 0)}


def test_failure_rules(known):
    assert count(f"{known}:transfer", "--", known, "leaf", rule="nonzero") == {
        "transfer": (40, 60, 0)}
    # The other pointers have 0 in their lower half.
    assert count(f"{known}:look_up", "--", known, "threads", rule="null") == {
        "look_up": (1800, 600, 0)}


def test_text_line_and_times(known):
    text = bpfsample("calls", "--fail", "negative", f"{known}:nap", "--", known, "naps").stdout
    line = re.fullmatch(r"nap=\[succ:20, fail:0, total:20, max:(\d+\.\d\d) us, min:(\d+\.\d\d) us,"
                        r" avg:(\d+\.\d\d) us, p50:(\d+) us, p99:(\d+) us\]\n", text)
    longest, shortest, mean, p50, p99 = map(float, line.groups())
    assert 2000 <= shortest <= p50 + 1 and p50 < 50000 <= p99 == pytest.approx(longest, abs=1)
    assert 6800 <= mean < longest


def test_what_is_unknown_is_left_out(known, tmp_path):
    words = [f"{known}:transfer", f"{known}:nap", "--", known, "leaf"]
    assert re.fullmatch(r"transfer=\[total:100, max:.*\]\nnap=\[total:0\]\n",
                        bpfsample("calls", *words).stdout)
    (tmp_path / "old.csv").write_text("x" * 9999)
    assert bpfsample("calls", "--format", "csv", "-o", tmp_path / "old.csv", *words).stdout == ""
    rows = Rows.parse((tmp_path / "old.csv").read_text())
    assert [(row["function"], row["succ"], row["total"], bool(row["avg_us"])) for row in rows] == [
        ("transfer", "", "100", True), ("nap", "", "0", False)]


def test_intervals_accumulate(known):
    with obeying(known) as target, attached(target.pid, "-i", "10ms",
                                            f"{known}:transfer") as tracer:
        for total in 0, 1100, 2200:
            while (row := json.loads(tracer.stdout.readline()))["total"] < total:
                assert row["lost"] == 0
            assert row["total"] == total
            make_1100_calls(target)


def test_jump_into_a_library(known):
    assert count("known_calls:ask_libc", "libc:getppid", "--", known, "libc") == {
        "ask_libc": (50, 0, 0), "getppid": (50, 0, 0)}


def test_jump_within_a_stripped_library(tmp_path):
    library, path = tmp_path / "libknown.so.1", tmp_path / "app"
    run("cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-s", "-Wl,-soname,libknown.so.1",
        PROGRAMS / "known_calls.c", "-o", library)
    run("cc", library, "-Wl,-rpath,$ORIGIN", "-o", path)
    assert count("known:forward", "--", path, "threads") == {"forward": (2160, 240, 0)}


def test_exceptions_pass_through(exceptions):
    assert count(f"{exceptions}:solver::*", "libc.so.6:qsort", "--", exceptions) == {
        "solver::step(int)": (80, 0, 20), "solver::step(double)": (80, 0, 0),
        "solver::attempt(int)": (80, 20, 0), "qsort": (0, 0, 10)}


@pytest.mark.parametrize("pattern, names", [
    ("solver::step", {"solver::step(int)", "solver::step(double)"}),
    ("solver::step(int)", {"solver::step(int)"}),
    ("_ZN6solver4stepEd", {"solver::step(double)"})])
def test_ways_to_name_a_cxx_function(exceptions, pattern, names):
    assert set(count(f"{exceptions}:{pattern}", "--", exceptions)) == names


def test_every_function_at_once(known):
    counts = count(f"{known}:*", "libc:*", "--", known, "jumps")
    assert counts["protect"] == (75, 25, 0) and sum(counts["switch_to"]) == 20
    assert sum(counts["pthread_create"]) == 4
    # That is how we start the command, and none of its business.
    assert sum(counts["execvp"]) == 0


def test_other_processes_are_neither_counted_nor_touched(known):
    with obeying(known) as target, obeying(known) as other:
        with attached(target.pid, "known_calls:transfer") as tracer:
            assert not code_is_untouched(target.pid, known)
            assert code_is_untouched(other.pid, known)
            make_1100_calls(other)
            make_1100_calls(target)
            tracer.send_signal(signal.SIGINT)
            assert outcomes(tracer.stdout.read()) == {"transfer": (990, 110, 0)}
            assert tracer.wait() == 0
        assert code_is_untouched(target.pid, known)
        make_1100_calls(target)


def test_deleted_program_at_a_low_address_is_found_by_name(tmp_path):
    path = tmp_path / "replaced"
    run("cc", "-O2", "-D_GNU_SOURCE", "-no-pie", "-pthread", PROGRAMS / "known_calls.c",
        "-o", path)
    with obeying(path) as process:
        # It runs itself by its name, so the file comes back under that.
        os.link(path, tmp_path / "kept")
        path.unlink()
        (tmp_path / "kept").rename(path)
        with attached(process.pid, "replaced:transfer") as tracer:
            make_1100_calls(process)
            tracer.terminate()
            assert outcomes(tracer.stdout.read()) == {"transfer": (990, 110, 0)}


def test_children_that_ran_before_are_followed_to_the_end(known):
    with obeying("sh", "-c", '"$@"; exit 3', "sh", known) as shell:
        with attached(shell.pid, f"{known}:transfer") as tracer:
            make_1100_calls(shell)
            shell.stdin.close()
            assert outcomes(tracer.stdout.read()) == {"transfer": (990, 110, 0)}
            assert (tracer.wait(), shell.wait()) == (0, 3)


def test_target_outlives_a_killed_tracer_and_obeys_job_control(known):
    with obeying(known) as target, attached(target.pid, f"{known}:*") as tracer:
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        target.send_signal(signal.SIGCONT)
        make_1100_calls(target)
        tracer.kill()
        tracer.wait()
        make_1100_calls(target)
        target.stdin.close()
        assert target.wait() == 0


def test_process_under_another_tracer_is_refused(known):
    with obeying(known) as target, attached(target.pid, f"{known}:transfer"):
        assert "detach any debugger" in bpfsample("calls", f"{known}:transfer", "-p", target.pid,
                                                  status=1).stderr


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -USR1 $$"], 128 + signal.SIGUSR1),
    (["no-such-command"], 127)])
def test_status_is_the_commands(known, command, status):
    bpfsample("calls", f"{known}:transfer", "--", *command, status=status)


def test_a_mistyped_command_leaves_earlier_results(known, tmp_path):
    (tmp_path / "out").write_text("earlier")
    bpfsample("calls", "-o", tmp_path / "out", f"{known}:transfer", "--", "./absent", status=127)
    assert (tmp_path / "out").read_text() == "earlier"


def test_stop_signal_reaches_the_command(known):
    with obeying(BPFSAMPLE, "calls", f"{known}:transfer", "--", known) as tracer:
        make_1100_calls(tracer)
        tracer.terminate()
        wait_until(lambda: tracer.poll() == 128 + signal.SIGTERM)
        assert tracer.stdout.read().startswith("transfer=[total:1100,")


def test_leak_sanitizer_does_not_fail_the_run(tmp_path):
    path = tmp_path / "sanitized"
    run("cc", "-fsanitize=address", "-D_GNU_SOURCE", PROGRAMS / "known_calls.c", "-o", path)
    assert count(f"{path}:transfer", "--", path, "leaf") == {"transfer": (90, 10, 0)}


def test_functions_with_awkward_first_instructions(program):
    if platform.machine() != "x86_64" or "avx" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("the functions are x86-64 code with AVX")
    path = program("awkward_starts")
    done = bpfsample("calls", "--format", "json", "--fail", "negative", f"{path}:starts_*", "--",
                     path)
    assert outcomes(done.stdout) == {"starts_with_avx": (10, 0, 0), "starts_with_lock": (10, 0, 0)}
    assert "cannot count starts_with_loop: it starts with a loop" in done.stderr
    assert "cannot count starts_with_padded_push: the kernel cannot probe" in done.stderr


@pytest.mark.parametrize("column, rule", enumerate(["negative", "nonzero", "null"]))
def test_moved_probes_see_the_same_results(program, tmp_path, column, rule):
    if platform.machine() != "x86_64":
        pytest.skip("probes are moved on x86-64 only")
    path = program("moved_probes")
    text = bpfsample("calls", "--format", "json", "--fail", rule, "-o", tmp_path / "out",
                     f"{path}:f_*", "--", path).stdout
    failures = {name: int(counts[column]) for name, *counts in map(str.split, text.splitlines())}
    assert outcomes((tmp_path / "out").read_text()) == {
        name: (10 - failed, failed, 0) for name, failed in failures.items()}


def test_full_output_is_a_failure(known):
    assert "cannot write to /dev/full" in bpfsample(
        "calls", "-o", "/dev/full", f"{known}:transfer", "--", known, "leaf", status=1).stderr


def test_go_is_refused(known, tmp_path):
    run("objcopy", "--add-section", f".go.buildinfo={__file__}", known, tmp_path / "go")
    assert "is a Go program" in bpfsample("calls", f"{tmp_path}/go:main", "--", "true",
                                          status=1).stderr


@pytest.mark.parametrize("words, status, message", [
    ("KNOWN:tranfser -- echo ran", 1, "the nearest are transfer,"),
    ("KNOWN:usleep -- echo ran", 1, "name the library that defines it"),
    ("libc:strlen -- echo ran", 1, "a variant that suits the CPU"),
    ("libabsent:f -- echo ran", 1, "no program or library named libabsent"),
    ("/etc/passwd:f -- echo ran", 1, "not a 64-bit program"),
    ("KNOWN:nap -p 2000000000", 1, "there is no process"),
    ("nap -- echo ran", 2, "is not BINARY:FUNCTION"),
    ("KNOWN:nap", 2, "either -p PID or -- COMMAND"),
    ("--fail often KNOWN:nap -- echo ran", 2, "negative, nonzero or null")])
def test_wrong_input(known, words, status, message):
    done = bpfsample("calls", *words.replace("KNOWN", str(known)).split(), status=status)
    assert message in done.stderr and done.stdout == ""
