"""bpfsample explain -- COMMAND: what it counts, and that the command notices nothing."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import BPFSAMPLE, bpfsample, needs_root, report, run, steal_meter, wait_until

CPU = max(os.sched_getaffinity(0))
NOBODY = 65534
QUIET = ["explain", "-o", "/dev/null"]
# Says which signals come, until SIGRTMAX.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGRTMIN,
          signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


def job_of(log):
    rows = report(log, "--total").where(scope="job", cpu="")
    name, = set(rows.column("name")) - {"other"}
    return rows.where(name=name)


def state_of(pid):
    """None once it has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == "Z" else state


@contextmanager
def listening(*options, listener=LISTENER, **popen_options):
    """Gives our process, in a process group of its own, and the command's pid."""
    with subprocess.Popen([BPFSAMPLE, *QUIET, *options, "--", sys.executable, "-c", listener],
                          stdout=subprocess.PIPE, text=True, preexec_fn=os.setpgrp,
                          **popen_options) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


@needs_root
@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork", "--mount-proc"]],
                         ids=["host", "pid namespace"])
def test_the_job_is_the_command_and_all_its_descendants(prefix, log, program):
    spin = f"{program('spin_in')} self 0.3"
    stolen_s = steal_meter()
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as stranger:
        try:
            # The second loses its parent and its session. cat waits for it.
            done = run(*prefix, "taskset", "-c", CPU, BPFSAMPLE, "explain", "--log", log,
                       "--format=json", "--", "sh", "-c", f"{spin}; (setsid {spin} &) | cat")
        finally:
            stranger.kill()
    job = job_of(log)
    assert 0.5 < job.value(metric="cpu_s", state=None) < 0.74 + stolen_s()
    assert job.value(metric="allocated_cpus") == 1
    assert "\nINFO jobs.kind command\n" in log.read_text()
    assert job.value(metric="end_s") - job.value(metric="start_s") > 0.6
    assert {json.loads(line)["job"] for line in done.stdout.splitlines()} == {job[0]["name"]}
    assert {"profile", "process", "memory"} <= set(report(log).column("scope"))


@needs_root
def test_the_command_starts_as_it_would_without_us(tmp_path):
    look = ["sh", "-c", "cat; cat /proc/self/limits /proc/self/cgroup; ls /proc/self/fd; nice; env;"
            "umask; grep -E '^(Sig[BIC]|Cpus_all|[UG]id|Cap|NoNew)' /proc/self/status"]

    def unusual():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 5000))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (1 << 16, 1 << 20))
        os.sched_setaffinity(0, {CPU})
        os.nice(1)

    def unusual_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    for command, prepare in (look, unusual), (["grep", "^Sig[BI]", "/proc/self/status"],
                                              unusual_signals):
        options = {"preexec_fn": prepare, "input": "for the command\n"}
        assert bpfsample(*QUIET, "--", *command, **options).stdout == run(*command,
                                                                          **options).stdout


@needs_root
def test_under_sudo_the_command_is_the_callers(log):
    done = bpfsample("explain", "--log", log, "--", "id", "-u", cwd="/",
                     env={**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    first, *screen = done.stdout.splitlines()
    assert first == str(NOBODY) and job_of(log)[0]["name"] in "".join(screen)
    assert job_of(log).value(metric="owner_uid") == NOBODY


@needs_root
@pytest.mark.parametrize("script, status", [("exit 42", 42), ("exit 127", 127),
                                            ("kill -TERM $$", -signal.SIGTERM),
                                            ("kill -KILL $$", -signal.SIGKILL)])
def test_we_end_as_the_command_did_after_the_screen(script, status):
    assert "sh." in bpfsample("explain", "--", "sh", "-c", script, status=status).stdout


@needs_root
def test_a_signal_that_comes_too_late_for_the_command_does_not_cost_the_screen():
    with subprocess.Popen([BPFSAMPLE, "explain", "--", "sh", "-c", "echo $$; exec cat"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        command = int(process.stdout.readline())
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        process.stdin.close()
        wait_until(lambda: not state_of(command))
        process.send_signal(signal.SIGRTMIN)
        process.send_signal(signal.SIGCONT)
        assert f"Job sh.{command}" in process.stdout.read() and process.wait() == 0


@needs_root
def test_each_signal_arrives_once_and_sampling_goes_on(log):
    with listening("--log", log, "-i", "0.1") as (process, command):
        # Real-time signals are queued, so one that came twice would show.
        for send, number in [(os.kill, signal.SIGTERM), (os.kill, signal.SIGHUP),
                             (os.killpg, signal.SIGRTMIN), (os.kill, signal.SIGRTMIN),
                             (os.killpg, signal.SIGINT), (os.killpg, signal.SIGQUIT)]:
            send(process.pid, number)
            assert int(process.stdout.readline()) == number
        for send in os.kill, os.killpg:
            send(process.pid, signal.SIGTSTP)
            wait_until(lambda: state_of(process.pid) == state_of(command) == "T")
            send(process.pid, signal.SIGCONT)
            wait_until(lambda: state_of(process.pid) == state_of(command) == "S")
        records = log.read_bytes().count(b"\nEND ")
        wait_until(lambda: log.read_bytes().count(b"\nEND ") > records + 1)
        process.send_signal(signal.SIGRTMAX)
        assert process.stdout.read() == "" and process.wait() == 0


@needs_root
def test_we_do_not_stop_while_the_command_runs_on():
    with listening(listener=LISTENER.replace("SIGHUP", "SIGTSTP")) as (process, _):
        process.send_signal(signal.SIGTSTP)
        assert int(process.stdout.readline()) == signal.SIGTSTP
        process.send_signal(signal.SIGRTMAX)
        assert process.wait(timeout=60) == 0


@needs_root
def test_the_command_has_the_terminal_and_ctrl_c_still_gives_the_screen():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(BPFSAMPLE, ["bpfsample", "explain", "--", "sed", "s/^/got /"])
    os.write(terminal, b"typed\n")
    shown = b""
    while b"got typed" not in shown:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    while b"sed." not in shown:
        shown += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)


@needs_root
def test_nothing_is_left_after_a_kill(tmp_path):
    with listening(env={**os.environ, "TMPDIR": str(tmp_path)}) as (process, command):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(children) == 4 and str(command) in children
        process.kill()
        wait_until(lambda: not any(map(state_of, children)))
    assert not list(tmp_path.iterdir())


@needs_root
def test_a_long_run_needs_no_disk_space():
    def allow_no_file():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    done = bpfsample("explain", "-i", "0.02", "--", "sleep", "1", preexec_fn=allow_no_file)
    assert "Job sleep." in done.stdout and "the records" not in done.stdout
    assert "cannot write" not in done.stderr


@needs_root
def test_the_terminal_is_the_commands_alone_while_it_runs():
    pid, terminal = pty.fork()
    if not pid:
        os.execv(BPFSAMPLE, ["bpfsample", "explain", "-i", "0.01", "--", "sh", "-c",
                             "stty tostop; sleep 1.5"])
    shown = b""
    while b"Not checked" not in shown:
        shown += os.read(terminal, 4096)
    assert os.waitpid(pid, 0)[1] == 0 and b"\033" not in shown
    os.close(terminal)


@needs_root
def test_the_command_outlives_a_sampler_that_is_killed():
    with listening(stderr=subprocess.PIPE) as (process, command):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        sampler, = (int(pid) for pid in children if os.getsid(int(pid)) == int(pid))
        os.kill(sampler, signal.SIGKILL)
        os.kill(command, signal.SIGRTMIN)
        assert int(process.stdout.readline()) == signal.SIGRTMIN
        os.kill(command, signal.SIGRTMAX)
        assert "the sampler has failed" in process.stderr.read() and process.wait() == 1


@needs_root
def test_a_command_that_cannot_run_gets_no_screen():
    done = bpfsample("explain", "--", "/no/such/program", status=127)
    assert done.stdout == "" and "cannot run /no/such/program" in done.stderr


@needs_root
def test_a_kept_log_takes_further_runs(tmp_path):
    for _ in range(2):
        done = bpfsample("explain", "--log", "-100%.log.gz", "--format=json", "--", "true",
                         cwd=tmp_path)
        assert len({json.loads(line)["job"] for line in done.stdout.splitlines()}) == 1
    rows = report(tmp_path / "-100%.log.gz", "--total").where(scope="job")
    assert len(set(rows.column("name"))) == 3


@pytest.mark.parametrize("options, status, message", [
    (["--format", "csv"], 2, "choose text, json or html"),
    (["--log", "-"], 2, "could not be read again"),
    (["--log", "/dev/null"], 2, "could not be read again"),
    (["--log", "x", "-o", "x"], 2, "the same file"),
    (["-o", "no/folder"], 2, "cannot write no/folder"),
    (["--without", "jobs"], 2, "leaves out jobs"),
    (["a.log"], 2, "give logs to read, or a command"),
    (["--log", "no/folder"], 1, "create its folder first" if os.geteuid() == 0 else "as root"),
])
def test_what_would_fail_afterwards_is_refused_before_the_command_runs(options, status, message,
                                                                       tmp_path):
    done = bpfsample("explain", *options, "--", "touch", "ran", status=status, cwd=tmp_path)
    assert message in done.stderr and not list(tmp_path.iterdir())
