"""The check of the includes' direction, which `make lint` runs."""

import sys

import pytest

from lab import ROOT, run

SOUND = {"lib/base/a.h": "stdio.h", "lib/log/b.h": "lib/base/a.h", "one/main.h": "one/x/c.h",
         "one/x/c.h": "one/y/d.h", "one/y/d.h": "lib/log/b.h", "two/e.h": "lib/base/a.h"}


@pytest.mark.parametrize("changes, faults", [
    ({}, []),
    ({"two/e.h": "one/x/c.h"}, ["two/e.h:1: includes one/x/c.h, which is another program's"]),
    ({"two/e.h": "../one/main.h"}, ["two/e.h:1: includes ../one/main.h"]),
    ({"lib/base/a.h": "two/e.h"}, ["lib/base/a.h:1: includes two/e.h"]),
    ({"lib/base/a.h": "lib/log/b.h"}, ["include each other", "a.h:1", "b.h:1"]),
    ({"one/y/d.h": "one/main.h"}, ["include each other", "main.h:1", "c.h:1", "d.h:1"]),
])
def test_includes_point_down(tmp_path, changes, faults):
    for name, header in (SOUND | changes).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    done = run(sys.executable, ROOT / "tools" / "check_includes.py", tmp_path,
               status=int(bool(faults)))
    assert [fault for fault in faults if fault not in done.stderr] == []
