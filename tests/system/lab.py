"""Running bpfsample here and in guests, and reading what it wrote."""

import csv
import io
import itertools
import os
import re
import select
import signal
import subprocess
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BPFSAMPLE = ROOT / "build" / "bpfsample"
PROGRAMS = ROOT / "tests" / "programs"
REFERENCE = ROOT.parent / "shared" / "reference" / "data"
SIGTIMEDWAIT = {"x86_64": "128", "aarch64": "137"}
# For what has deadlines to meet while the other tests keep all CPUs busy.
PROMPTLY = ["nice", "-n", "-15"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF programs needs root")


def run(*command, status=0, timeout=120, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("text", True)
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                          **options)
    assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
    return done


def bpfsample(*arguments, **options):
    return run(BPFSAMPLE, *arguments, **options)


def make(*arguments, **options):
    """One at a time, as test files run side by side."""
    return run("flock", ROOT / "Makefile", "make", "-C", ROOT, *arguments, timeout=900, **options)


def guest(script, *vm_options, **options):
    """Runs a shell script in a guest; see tools/vm --help."""
    return run(ROOT / "tools" / "vm", *vm_options, "--", script, timeout=900, **options)


def sections(text):
    """A script's output, by the lines `== HEADING` in it."""
    parts = re.split(r"^== (.*)\n", text, flags=re.M)
    return {heading: body.strip() for heading, body in zip(parts[1::2], parts[2::2])}


def guest_files(folder, script, *vm_options):
    """Runs a script in a guest, stopping at its first failure, and fetches the files it made."""
    done = guest(f"set -ex; mkdir /out; cd /out; {{\n{script}\n}} >&2; tar -c .", *vm_options,
                 text=False, status=None)
    assert done.returncode == 0, done.stderr[-3000:].decode(errors="replace")
    run("tar", "-x", "-C", folder, input=done.stdout, text=False)
    return folder


def reference(name):
    """A file of other tools' real output, which is kept outside the project."""
    if not (REFERENCE / name).exists():
        pytest.skip(f"the reference file {name} is absent")
    return REFERENCE / name


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def steal_meter():
    """Gives a function for the most seconds that a hypervisor can have taken from all CPUs since.

    A task's CPU time leaves those out, and a clock does not.
    """
    def ticks():
        return int(Path("/proc/stat").read_text().split()[8])

    before = ticks()
    return lambda: (ticks() + 1 - before) / os.sysconf("SC_CLK_TCK")


class Rows(list):
    """The rows of `report --format csv`, as dictionaries."""

    @classmethod
    def parse(cls, text):
        return cls(csv.DictReader(io.StringIO(text)))

    def where(self, **wanted):
        return Rows(row for row in self
                    if all(row[key] == str(value) for key, value in wanted.items()))

    def column(self, key):
        return [row[key] for row in self]

    def states(self):
        """In order, without repeats."""
        return [state for state, _ in itertools.groupby(self.column("state"))]

    def numbers(self):
        return [int(text) if text.isdigit() else float(text)
                for text in self.column("value") if text]

    def value(self, cpu="", state="ok", **wanted):
        """The number in the one row that matches; by default the whole node's."""
        rows = self.where(cpu=cpu, **wanted)
        assert len(rows) == 1, f"{len(rows)} rows for {wanted}"
        assert state in (None, rows[0]["state"]), rows[0]
        return rows.numbers()[0]


def report(log, *options, **run_options):
    return Rows.parse(bpfsample("report", "--format", "csv", *options, log, **run_options).stdout)


def records(data):
    """The finished records in a log's bytes, each checked against its CRC."""
    found = []
    for match in re.finditer(rb"^(TIMESTAMP .*?\n)END \d+ ([0-9a-f]{8})\n", data, re.M | re.S):
        assert zlib.crc32(match[1]) == int(match[2], 16)
        found.append(match[0].decode(errors="replace"))
    return found


class Sampler:
    """bpfsample in the background, for a `with` block; ready once its log has grown."""

    def __init__(self, log, *arguments, prefix=(), **options):
        self.log = Path(log)
        size = self.log.stat().st_size if self.log.exists() else 0
        self.stderr = ""
        self.process = subprocess.Popen(
            [str(word) for word in (*PROMPTLY, *prefix, BPFSAMPLE, "-o", log, *arguments)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        wait_until(lambda: self.process.poll() is not None
                   or self.log.exists() and self.log.stat().st_size > size)
        assert self.process.poll() in (None, 0), self.process.stderr.read()

    def record_count(self):
        return run("zcat", "-f", self.log, text=False, status=None).stdout.count(b"\nEND ")

    @contextmanager
    def between_records(self):
        """Holds the sampler while it sleeps."""
        folder = Path(f"/proc/{self.process.pid}")

        def caught_asleep():
            self.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: "State:\tT" in (folder / "status").read_text())
            if (folder / "syscall").read_text().split()[0] == SIGTIMEDWAIT[os.uname().machine]:
                return True
            self.process.send_signal(signal.SIGCONT)

        wait_until(caught_asleep)
        yield
        self.process.send_signal(signal.SIGCONT)

    def wait_for_records(self, count=2):
        """Waits for so many more records. The second is the first that began after this call."""
        goal = self.record_count() + count
        wait_until(lambda: self.record_count() >= goal)

    def wait_for_message(self, text):
        while text not in self.stderr:
            assert select.select([self.process.stderr], [], [], 60)[0], self.stderr
            more = os.read(self.process.stderr.fileno(), 4096)
            assert more, self.stderr
            self.stderr += more.decode()

    def stop(self, status=0):
        self.process.terminate()
        self.stdout, last_messages = self.process.communicate(timeout=60)
        self.stderr += last_messages
        assert self.process.returncode == status, self.stderr

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
            self.process.communicate()
        elif self.process.returncode is None:
            self.stop()
