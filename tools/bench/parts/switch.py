"""A context switch under --jobs, beside an earlier build that $BASELINE names."""

import os
from contextlib import ExitStack
from functools import partial

from harness import BPFSAMPLE, Command, Part, added, two_cpus
from parts.jobs import EVENTS, TASKS, cgroup_root, make_cgroup, switch_ns


def measure(part: Part) -> None:
    if "BASELINE" not in os.environ:
        part.figure("not measured", "", [0], "set BASELINE to the bpfsample of release 0.2.0")
        return
    cpu = two_cpus()[1]
    top = f"bpfsample-bench-{os.getpid()}"
    first, sibling, stranger = (cgroup_root() / top / task for task in TASKS)
    log = part.scratch / "run.log"
    plain: Command = ["-o", log, "-g", EVENTS]
    jobs = [*plain, f"--jobs=/{top}/job_*"]
    builds: dict[str, Command] = {"the baseline": [os.environ["BASELINE"], *jobs],
                                  "this build": [BPFSAMPLE, *jobs, "--with", "processes"]}
    places = {"within a job": (first, cpu, sibling, cpu),
              "between jobs": (first, cpu, stranger, cpu)}
    runs = {f"{build}, {place}": partial(switch_ns, log, builds[build], *places[place])
            for place in places for build in builds}
    runs["without --jobs"] = partial(switch_ns, log, [BPFSAMPLE, *plain], *places["within a job"])
    with ExitStack() as cleanup:
        for task in first, sibling, stranger:
            make_cgroup(task, cleanup)
        results = part.interleave(runs, 17)
    for place in places:
        old, new = (part.figure(f"{build}, {place}", "ns added",
                                added(results, f"{build}, {place}", "without --jobs"))
                    for build in builds)
        part.target(f"this build / the baseline, {place}", new / old, 1.2)
