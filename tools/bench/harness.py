"""What every part of the benchmark uses: interleaved runs, their figures, and processes."""

import ctypes
import os
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterator, Mapping, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
BPFSAMPLE = BUILD / "bpfsample"
PROFILE_HZ = 19
CLONE_NEWNET = 0x40000000

Command = Sequence[object]
Result = TypeVar("Result")


@dataclass
class Figure:
    name: str
    unit: str
    values: list[float]
    note: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)


@dataclass
class Target:
    name: str
    value: float
    limit: float
    at_least: bool

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit


@dataclass
class Part:
    """A file in parts/ has `def measure(part: Part) -> None`; its docstring is the title."""

    name: str
    title: str
    scratch: Path
    effort: float
    figures: list[Figure] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def figure(self, name: str, unit: str, values: Sequence[float], note: str = "") -> float:
        """Adds a row, and gives its median."""
        self.figures.append(Figure(name, unit, list(values), note))
        return self.figures[-1].median

    def target(self, name: str, value: float, limit: float, at_least: bool = False) -> None:
        self.targets.append(Target(name, value, limit, at_least))

    def interleave(self, runs: Mapping[str, Callable[[], Result]],
                   rounds: int) -> dict[str, list[Result]]:
        """Calls each in turn, round after round, so that a machine's moods hit all alike."""
        results: dict[str, list[Result]] = {name: [] for name in runs}
        names = list(runs)
        for _ in range(max(1, round(rounds * self.effort))):
            for name in names:
                results[name].append(runs[name]())
            names = names[1:] + names[:1]
        return results


def added(results: Mapping[str, list[float]], name: str, base: str) -> list[float]:
    """What one run cost more than another, round by round."""
    return [value - bare for value, bare in zip(results[name], results[base])]


def program(name: str) -> Path:
    """Built from programs/NAME.c."""
    return BUILD / "bench" / name


def output(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}: {done.stderr}")
    return done.stdout


def on_cpu(cpu: int, *command: object) -> Command:
    return ["taskset", "-c", cpu, *command]


def two_cpus() -> tuple[int, int]:
    """One for the tools, and one for the load that they disturb."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        raise RuntimeError("this part needs two CPUs")
    return allowed[0], allowed[-1]


@contextmanager
def running(command: Command, settle_s: float = 0.3,
            stop: int = signal.SIGINT) -> Iterator["subprocess.Popen[bytes] | None"]:
    """Keeps a command, if there is one, running in the background."""
    if not command:
        yield None
        return
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        time.sleep(settle_s)
        yield process
        if process.poll() is not None:
            raise RuntimeError(f"ended early: {' '.join(map(str, command))}")
    finally:
        process.send_signal(stop)
        process.wait()


def pid_of(process: "subprocess.Popen[bytes] | None") -> int:
    assert process
    return process.pid


def spinner(cleanup: ExitStack, *prefix: object) -> int:
    process = subprocess.Popen([*map(str, prefix), "sh", "-c", "while :; do :; done"])
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    return process.pid


@contextmanager
def sleepers(count: int) -> Iterator[None]:
    with subprocess.Popen([program("task_load"), "processes", str(count)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as load:
        assert load.stdout
        load.stdout.readline()
        yield


@contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and what it starts, into a new namespace with only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net", "rb") as home:
        if libc.unshare(CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        try:
            output("ip", "link", "set", "lo", "up")
            yield
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


def cpu_ns(pid: int) -> int:
    """The CPU time of all threads of a process."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def proc_number(path: Path, key: str) -> int:
    """The number after "key:" in a file like /proc/PID/status; 0 without that line."""
    for line in path.read_text().splitlines():
        if line.startswith(key + ":"):
            return int(line.split()[1])
    return 0


def descriptor_sum(pid: int, key: str) -> int:
    """Sums a line of fdinfo, such as memlock or run_time_ns, over a process's descriptors."""
    return sum(proc_number(path, key) for path in Path(f"/proc/{pid}/fdinfo").iterdir())
