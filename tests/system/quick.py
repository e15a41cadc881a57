"""The tier of `make check`, as a pytest plugin that QUICK_TESTS=1 turns on.

Tests carry no mark for it. One is left to `make test` if it needs root, or as soon as it starts a
program that is not ours and not among those below: a guest, a server, a browser or a peer.
"""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from lab import ROOT, needs_root

# Every machine that can build has these. None of them starts a further program for us, as sh,
# env or nice would.
BASIC_PROGRAMS = {"cc", "cat", "gzip", "zcat", "tar", "getconf", Path(sys.executable).name}


def is_built_here(program):
    """By make, or by a test. The checkout may itself lie in the temporary folder."""
    return program.is_relative_to(ROOT / "build" if program.is_relative_to(ROOT)
                                  else tempfile.gettempdir())


def skip_other_programs(event, arguments):
    if event != "subprocess.Popen" or "PYTEST_CURRENT_TEST" not in os.environ:
        return
    program = Path(os.fsdecode(arguments[0]))
    if program.name not in BASIC_PROGRAMS and not is_built_here(program):
        pytest.skip(f"left to `make test`, as it runs {program.name}")


def pytest_configure():
    sys.addaudithook(skip_other_programs)


def pytest_runtest_setup(item):
    if needs_root.mark in item.iter_markers():
        pytest.skip("left to `make test`, as it needs root")
