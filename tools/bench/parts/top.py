"""bpfsample top: opening a week's log, a step, and a live screen beside top's."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

from harness import (BPFSAMPLE, Command, Part, cpu_ns, output, proc_number, program, running,
                     sleepers)
from reading import GENERATOR, WEEK_RECORDS

ROWS, COLUMNS = 60, 200
PROCESSES = 2000
STEPS = 100
SECONDS = 10
# The key that redraws the whole screen, and the last words on it.
REDRAW, LAST_WORDS = b"\f", b"q quit"


@contextmanager
def on_terminal(command: Command) -> Iterator[tuple[int, int]]:
    """Gives the process's id and the terminal's other side."""
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    with subprocess.Popen([str(word) for word in command], stdin=terminal, stdout=terminal,
                          env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"}) as process:
        os.close(terminal)
        try:
            yield process.pid, screen
        finally:
            process.terminate()
            drain([screen], 0.3)
            os.close(screen)


def drain(screens: list[int], seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for screen in select.select(screens, [], [], left)[0]:
            try:
                os.read(screen, 1 << 16)
            except OSError:
                return


def await_screen(screen: int) -> None:
    text = b""
    while LAST_WORDS not in text:
        text += os.read(screen, 1 << 16)


def replay(part: Part, name: str, log: Path) -> None:
    """A step is timed with a second, whole drawing, whose end can be seen."""
    opening, steps, steps_cpu = [], [], []
    for keys in b"T", b"T", b"T", b"T", b"t":
        start = time.perf_counter()
        with on_terminal([BPFSAMPLE, "top", *["--from", "-3d"] * (keys == b"t"), log]) as opened:
            pid, screen = opened
            await_screen(screen)
            opening.append(time.perf_counter() - start)
            for _ in range(STEPS):
                start, before_ns = time.perf_counter(), cpu_ns(pid)
                os.write(screen, keys + REDRAW)
                await_screen(screen)
                steps.append(1e3 * (time.perf_counter() - start))
                steps_cpu.append((cpu_ns(pid) - before_ns) / 1e6)
    part.target(f"opening {name}, s", part.figure(f"{name}: opening", "s", opening), 0.2)
    part.figure(f"{name}: a step's CPU time", "ms", steps_cpu)
    part.figure(f"{name}: a step", "ms", steps)
    part.target(f"a step in {name}, 95th percentile, ms", sorted(steps)[len(steps) * 95 // 100], 20)


def live_ns(pid: int) -> int:
    """An iterator runs within the sampler's system call, and must not count twice."""
    infos = list(Path(f"/proc/{pid}/fdinfo").iterdir())
    iterators = {proc_number(path, "prog_id") for path in infos
                 if "link_type:\titer" in path.read_text()}
    return cpu_ns(pid) + sum(proc_number(path, "run_time_ns") for path in infos
                             if proc_number(path, "prog_id") not in iterators)


def live(part: Part) -> None:
    with ExitStack() as cleanup:
        cleanup.enter_context(sleepers(PROCESSES))
        cleanup.enter_context(running([program("floor"), "stats"]))
        ours = cleanup.enter_context(on_terminal([BPFSAMPLE, "top"]))
        theirs = cleanup.enter_context(on_terminal(["top", "-d", 1]))
        drain([ours[1], theirs[1]], 4)
        pids = {"the screen": ours[0], "top": theirs[0], "its sampler, with the BPF programs":
                int(Path(f"/proc/{ours[0]}/task/{ours[0]}/children").read_text())}
        before = {name: live_ns(pid) for name, pid in pids.items()}
        drain([ours[1], theirs[1]], SECONDS)
        screen, top, sampler = (
            part.figure(f"live: {name}", "us a second",
                        [(live_ns(pid) - before[name]) / SECONDS / 1e3])
            for name, pid in pids.items())
    part.target("the screen alone, as on the service's log / top", screen / top, 0.1)
    part.target("with its own sampler / top", (screen + sampler) / top, 0.1)


def measure(part: Part) -> None:
    weeks: dict[str, list[str]] = {"a week of 128 CPUs": [], "the same in gzip": ["--gzip"]}
    for name, options in weeks.items():
        folder = part.scratch / f"week{len(options)}"
        output(GENERATOR, "--cpus", 128, "--records", WEEK_RECORDS, *options, "-o", folder)
        replay(part, name, folder)
    live(part)
