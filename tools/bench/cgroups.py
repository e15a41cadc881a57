"""Cgroups that stand for jobs."""

from contextlib import ExitStack
from pathlib import Path

# As Slurm lays them out: each task has a cgroup three levels below its job's.
TASKS = ["job_1/step_0/user/task_0", "job_1/step_0/user/task_1", "job_2/step_0/user/task_0"]


def cgroup_root() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        if line.split()[2] == "cgroup2":
            return Path(line.split()[1])
    raise RuntimeError("cgroup v2 is not mounted")


def make_cgroup(path: Path, cleanup: ExitStack) -> None:
    if not path.exists():
        make_cgroup(path.parent, cleanup)
        path.mkdir()
        cleanup.callback(path.rmdir)
