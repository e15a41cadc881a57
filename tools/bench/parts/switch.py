"""The program of --jobs at a context switch, beside that of the build that $BASELINE names."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cgroups import TASKS, cgroup_root, make_cgroup
from harness import BPFSAMPLE, Command, Part, output, proc_number, program, running, two_cpus
from peers import SOFT_EVENTS


def busiest_program(pid: int) -> tuple[int, int]:
    """How often it has run, and for how long."""
    return max((proc_number(path, "run_cnt"), proc_number(path, "run_time_ns"))
               for path in Path(f"/proc/{pid}/fdinfo").iterdir())


def run_ns(pids: list[int], *places: object) -> list[float]:
    before = [busiest_program(pid) for pid in pids]
    for _ in range(3):
        output(program("switch_loop"), *places)
    after = [busiest_program(pid) for pid in pids]
    return [(now[1] - then[1]) / (now[0] - then[0]) for now, then in zip(after, before)]


def measure(part: Part) -> None:
    """Both run at once, so that they meet the same switches. Each is attached first in turn."""
    if "BASELINE" not in os.environ:
        part.figure("not measured", "", [0], "set BASELINE to the bpfsample of release 0.2.0")
        return
    cpu = two_cpus()[1]
    top = f"bpfsample-bench-{os.getpid()}"
    first, sibling, stranger = (cgroup_root() / top / task for task in TASKS)
    options = ["-o", os.devnull, "-g", SOFT_EVENTS, "-I", "none", f"--jobs=/{top}/job_*"]
    builds: dict[str, Command] = {"the baseline": [os.environ["BASELINE"], *options],
                                  "this build": [BPFSAMPLE, *options, "--with", "processes"]}
    places = {"within a job": (first, cpu, sibling, cpu),
              "between jobs": (first, cpu, stranger, cpu)}
    times: dict[tuple[str, str], list[float]] = {}
    with ExitStack() as cleanup:
        for task in first, sibling, stranger:
            make_cgroup(task, cleanup)
        cleanup.enter_context(running([program("floor"), "stats"]))
        for order in list(builds), list(builds)[::-1]:
            with ExitStack() as samplers:
                started = [samplers.enter_context(running(builds[name], 1.5)) for name in order]
                pids = [process.pid for process in started if process]
                runs = {place: partial(run_ns, pids, *where) for place, where in places.items()}
                for place, rounds in part.interleave(runs, 9).items():
                    for name, values in zip(order, zip(*rounds)):
                        times.setdefault((name, place), []).extend(values)
    for place in places:
        old, new = (part.figure(f"{name}, {place}", "ns a run", times[name, place],
                                "with the kernel's timing of it") for name in builds)
        part.target(f"this build / the baseline, {place}", new / old, 1.2)
