"""Logs for the reader's tests: written by hand from docs/log-format.md, or by the generator."""

import functools
import gzip
import os
import zlib

from lab import ROOT, Rows, make, run

READER = ROOT / "build" / "bpfsample-report"
START_S = 1700000000

SCHEMAS = """\
SCHEMA counter G
FIELD INSTRUCTIONS count 0 I -
FIELD CYCLES count 0 C -
METRIC C/I CPI
SCHEMA memory -
FIELD available_bytes level 0
"""
JOB_SCHEMAS = SCHEMAS + """\
SCHEMA job -
FIELD cpu_s count 0
FIELD start_s level 3
FIELD end_s level 3
"""


def read(*arguments, **options):
    return run(READER, "report", *arguments, **options)


def rows(*arguments, **options):
    return Rows.parse(read("--format", "csv", *arguments, **options).stdout)


@functools.cache
def generator():
    if "MAKELEVEL" not in os.environ:  # or else make has built it
        make("build/synthetic-log")
    return ROOT / "build" / "synthetic-log"


def synthetic(*options):
    """The generator's log, unless it is told to write a folder; see its --help."""
    return run(generator(), *options).stdout


def closed(text, closing):
    return f"{text}{closing} {zlib.crc32(text.encode()):08x}\n"


def netdev(name, received, sent=0):
    return f"{name}: {received} 1 0 0 0 0 0 0 {sent} 1 0 0 0 0 0 0\n"


def stat(cpu, user, idle=0, iowait=0):
    return f"cpu{cpu} {user} 0 0 {idle} {iowait} 0 0 0 0 0\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def header(host="a", schemas=SCHEMAS, opening="", version=1):
    """`opening` has lines made by netdev() and stat()."""
    values = "".join(f"OPENING_STAT {line}" if line.startswith("cpu")
                     else f"OPENING_NETDEV {line.replace(':', '')}"
                     for line in opening.splitlines(keepends=True))
    return closed(f"BPFSAMPLE {version}\nHOST {host}\nTICKS_PER_S 100\n{schemas}{values}", "BEGIN")


def record(sequence, own="COUNTER G 0 1000000000 100 200\n", proc="", start=None):
    """One second, by default the run's `sequence`th."""
    start = START_S + sequence - 1 if start is None else start
    return closed(f"TIMESTAMP {start}\nPERFQUERY 0 {start}000\nPERFQUERY 1 {start + 1}000\n"
                  f"{proc}RECORD 1000000000 0\n{own}", f"END {sequence}")
