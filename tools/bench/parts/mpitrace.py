"""Time added to an MPI call by `bpfsample mpitrace`."""

import time
from functools import partial

from harness import (BPFSAMPLE, Command, Part, added, on_cpu, output, private_network, program,
                     two_cpus)

CALLS = 150000
KINDS = {"exchange": "MPI_Irecv, MPI_Send or MPI_Wait", "poll": "MPI_Test that finds nothing"}


def job(tracer: Command, kind: str, calls: int) -> str:
    """The tracer fails unless it has seen every call."""
    return output(*tracer, "mpirun.mpich", "-n", 1,
                  *on_cpu(two_cpus()[1], program("mpi_loop"), kind, calls))


def floor_ns(kind: str) -> float:
    return float(output(*on_cpu(two_cpus()[1], program("empty_mpi_probes"), "libmpich.so.12",
                                program("mpi_loop"), kind, CALLS)))


def call_ns(tracer: Command, kind: str) -> float:
    return float(job(tracer, kind, CALLS).split()[0])


def job_ms(tracer: Command) -> float:
    start = time.monotonic()
    job(tracer, "poll", 1)
    return (time.monotonic() - start) * 1e3


def measure(part: Part) -> None:
    tracers: dict[str, Command] = {
        "bare": [],
        "traced": on_cpu(two_cpus()[0], BPFSAMPLE, "mpitrace", "-o", part.scratch, "--"),
    }
    with private_network():
        for kind, title in KINDS.items():
            runs = {name: partial(call_ns, tracer, kind) for name, tracer in tracers.items()}
            ns = part.interleave({**runs, "floor": partial(floor_ns, kind)}, 9)
            part.figure(f"{title}, untraced", "ns", ns["bare"])
            ours = part.figure(f"{title}, traced", "ns added", added(ns, "traced", "bare"))
            floor = part.figure(f"{title}, empty probes", "ns added", added(ns, "floor", "bare"))
            part.figure(f"{title}, traced / empty probes", "times", [ours / floor])
        ms = part.interleave({name: partial(job_ms, tracer)
                              for name, tracer in tracers.items()}, 5)
    part.figure("start and end of a job of one rank", "ms added", added(ms, "traced", "bare"))
