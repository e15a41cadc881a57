"""What the real sar, sadf and collectl write, and our log beside it."""

import itertools
import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lab import BPFSAMPLE, PROMPTLY, Rows, bpfsample, needs_root, run
from logs import read

SADC = shutil.which("sadc", path="/usr/lib/sysstat:/usr/lib64/sa")
TABLES = "-u", "ALL", "-P", "ALL", "-n", "DEV", "-d", "-p"
SECONDS = 9
# Two totals that are each this far off, of the 7 s compared, are still within 3% of each other.
LAG_MAX_S = 0.1

pytestmark = pytest.mark.skipif(not SADC or not shutil.which("collectl"),
                                reason="needs sysstat and collectl")


def test_each_form_of_sar_gives_the_same(tmp_path):
    sa = tmp_path / "sa"
    run(SADC, "-S", "DISK", 1, 1, sa)
    time.sleep(1.1)  # as sar's times are whole seconds
    run(SADC, 1, 1, sa)
    run(SADC, sa)  # a restart
    env = {**os.environ, "TZ": "IST-5:30", "LC_ALL": "C", "S_TIME_FORMAT": "ISO"}
    tables = "-u", "-P", "ALL", "-b", "-r", "-n", "DEV"

    def sadf(*options):
        text = run("sadf", *options, sa, "--", *tables, env=env).stdout
        return sorted(read("--format=csv", "-", input=text, env=env).stdout.splitlines())

    expected = sadf("-d")
    assert any("rx_packets" in line for line in expected)
    for options in [], ["-U"], ["-T"], ["-dh"], ["-dU"], ["-dT"], ["-dC"], ["-j"], ["-jT"]:
        assert sadf(*options) == expected, options

    (tmp_path / "plain").write_text(run("sar", "-f", sa, *tables, env=env).stdout)
    for options in ["-h"], ["--pretty"], ["--human", "--dec=0"], ["--dec=1"], ["-A"], ["-A", "-h"]:
        done = bpfsample("compare", "--whole", "--tolerance=0.1", "--format=csv",
                         "--metric=user_s,idle_s,free_bytes", tmp_path / "plain", "-",
                         input=run("sar", "-f", sa, *tables, *options, env=env).stdout)
        assert all(row["a"] and row["b"] for row in Rows.parse(done.stdout)), options

    assert "sadf -d FILE" in read(sa, status=1).stderr
    for command in (("sadf", "-x", sa), ("sadf", "-r", sa), ("sar", "-q", "-f", sa)):
        assert "sadf -d FILE" in read("-", input=run(*command, env=env).stdout, status=1).stderr
    text = run("sadf", "-dh", sa, "--", "-n", "DEV,EDEV").stdout
    assert "run sadf without -h" in read("-", input=text, status=1).stderr


def test_the_screen_output_of_collectl_is_refused_with_the_right_command():
    assert "collectl -P" in read("-", input=run("collectl", "-i0.1", "-c1").stdout, status=1).stderr


@pytest.mark.parametrize("command, cure", [
    ("sar 0", "give an interval"), ("sar -A 0", "give an interval"), ("mpstat", "give an interval"),
    ("mpstat -I SUM", "mpstat -P ALL"), ("mpstat -o JSON", "without -o JSON"),
    ("iostat -o JSON", "without -o JSON"),
    *((command, "record the node with 'sar") for command in (
        "iostat", "iostat -xdt", "iostat -dm", "vmstat", "vmstat -w", "pidstat -p 1",
        "pidstat -urdh -p 1", "pidstat -wt -p 1"))])
def test_related_tools_are_refused_with_a_cure(command, cure):
    if not shutil.which(command.split()[0]):
        pytest.skip("it is not installed")
    said = read("-", input=run(*command.split()).stdout, status=1).stderr
    assert cure in said.splitlines()[-1] and "damaged" not in said


def test_mpstat_gives_the_cpus():
    for text in [tool.communicate()[0] for tool in [
            subprocess.Popen(["mpstat", *options, "2", "1"], stdout=subprocess.PIPE, text=True)
            for options in (["-P", "ALL"], ["-A"], ["-T", "-P", "ALL"])]]:
        found = Rows.parse(read("--format=csv", "--metric=idle_s", "-", input=text).stdout)
        assert {str(cpu) for cpu in os.sched_getaffinity(0)} <= set(found.column("cpu"))
        assert len(found.where(cpu="")) == 1


@pytest.fixture
def disk():
    with open(os.memfd_create("disk"), "wb") as backing:
        backing.truncate(1 << 20)
        made = subprocess.run(["losetup", "--find", "--show", f"/dev/fd/{backing.fileno()}"],
                              pass_fds=[backing.fileno()], capture_output=True, text=True)
    if made.returncode:
        pytest.skip(f"no loop device: {made.stderr}")
    yield Path(made.stdout.strip())
    run("losetup", "--detach", made.stdout.strip())


def kernel_counts(load, disk):
    ticks = Path("/proc/stat").read_text().split()
    return {"clock": time.monotonic(), "user": int(ticks[1]), "system": int(ticks[3]),
            "packets": int(re.search(r"lo: *\d+ +(\d+)",
                                     Path(f"/proc/{load.pid}/net/dev").read_text())[1]),
            "sectors": int(Path(f"/sys/block/{disk.name}/stat").read_text().split()[6])}


def unsteadiness(readings, rate):
    """How the kernel's own counts strayed from what the load was to do, or None."""
    first, last = readings[0], readings[-1]
    gap = max(b["clock"] - a["clock"] for a, b in itertools.pairwise(readings))
    if gap > 2 * LAG_MAX_S:
        return f"the machine stood still for {gap:.2f} s"
    ticks = os.sysconf("SC_CLK_TCK") * len(os.sched_getaffinity(0))
    system = (last["system"] - first["system"] + 1) / (last["clock"] - first["clock"])
    for name, per_s in (("user", ticks * rate / 400), ("system", system), ("packets", rate),
                        ("sectors", 32 * rate)):
        lags = [counts["clock"] - counts[name] / per_s for counts in readings]
        if max(lags) - min(lags) > LAG_MAX_S:
            return f"{name} strayed by {max(lags) - min(lags):.2f} s"
    return None


def try_load(folder, space, load_program, disk, rate, with_tools):
    """Records one load. Returns why that is of no use, or None."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with ExitStack() as stack:
        def start(*command, **options):
            process = space.call(lambda: subprocess.Popen([*PROMPTLY, *map(str, command)],
                                                          start_new_session=True, **options))
            stack.callback(process.wait)
            stack.callback(process.terminate)
            # A kernel that groups by session weighs other sessions' work by this alone.
            with suppress(OSError):
                Path(f"/proc/{process.pid}/autogroup").write_text(PROMPTLY[-1])
            return process

        load = start(load_program, disk, rate)
        sampler = BPFSAMPLE, "--only=snapshot,disk", "-i100ms", "-o", folder / "log"
        waited = [start(*sampler, "-S", SECONDS + with_tools)]
        if with_tools:
            waited += [start(SADC, "-S", "DISK", 1, SECONDS + 1, folder / "sa"),
                       start("collectl", "-P", "-sCDN", "-i1", f"-c{SECONDS}", "--rawdskfilt",
                             "loop", stdout=stack.enter_context(open(folder / "collectl", "w")))]
        stack.callback(os.setpriority, os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0))
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, int(PROMPTLY[-1]))
        readings = [kernel_counts(load, disk)]
        while any(process.poll() is None for process in waited):
            assert readings[-1]["clock"] < readings[0]["clock"] + 120
            time.sleep(LAG_MAX_S / 4)
            readings.append(kernel_counts(load, disk))
        assert load.poll() is None and not any(process.returncode for process in waited)
    # The tools' files are to be as long as the other load's log, by the times that they state.
    for text, count in ((run("sar", "-f", folder / "sa").stdout, SECONDS + 1),
                        ((folder / "collectl").read_text(), SECONDS)) if with_tools else ():
        seconds = [int(second) for second in re.findall(r"\d\d:\d\d:(\d\d)", text)]
        if [(b - a) % 60 for a, b in itertools.pairwise(seconds)] != [1] * (count - 1):
            return f"a tool's lines are not a second apart: {seconds}"
    return unsteadiness(readings, rate)


@needs_root
@pytest.mark.alone
def test_a_log_agrees_with_the_tools_on_a_steady_load_and_not_on_a_tenth_more(
        tmp_path, namespace, program, disk):
    space, same, more = namespace(), tmp_path / "same", tmp_path / "more"
    space.ip("link set lo up")
    faults = []
    for folder, rate in (same, 200), (more, 220):
        while fault := try_load(folder, space, program("steady_load"), disk, rate, folder == same):
            faults.append(fault)
            if len(faults) == 4:
                pytest.skip(f"this machine keeps no load steady: {'; '.join(faults)}")

    def compare(folder, text, *options, status):
        done = bpfsample("compare", "--tolerance=3", "--format=csv", "--node-only", *options,
                         folder / "log", "-", input=text, status=status)
        return Rows.parse(done.stdout)[0]

    for text in (run("sar", "-f", same / "sa", *TABLES).stdout,
                 run("sadf", "-d", same / "sa", "--", *TABLES).stdout,
                 run("sadf", "-j", same / "sa", "--", *TABLES).stdout,
                 (same / "collectl").read_text()):
        assert float(compare(same, text, "--scope=time", "--metric=system_s", status=0)["b"]) > 0
        for options in (("--scope=time", "--metric=user_s"), ("--name=lo", "--metric=rx_packets"),
                        (f"--name={disk.name}", "--metric=write_bytes")):
            row = compare(same, text, *options, status=0)
            assert float(row["uncertainty"]) < 0.06 * float(row["b"])
            assert -14 < float(compare(more, text, *options, status=1)["percent"]) < -4
