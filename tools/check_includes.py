"""Checks that includes point down only. Usage: check_includes.py FOLDER

Each folder directly in FOLDER is a program, but for lib. A program may include its own headers and
lib's, lib only its own, and no folders may include each other, directly or through others.
"""

import graphlib
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(top: Path) -> Iterator[tuple[Path, Path, str]]:
    """Yields the including folder, the included one, and where that is written."""
    for source in sorted(top.rglob("*.[ch]")):
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            for folder in source.parent, top:
                header = Path(os.path.normpath(folder / match[1]))
                if header.is_file() and header.is_relative_to(top):
                    yield (source.parent.relative_to(top), header.parent.relative_to(top),
                           f"{source}:{number}: includes {match[1]}")
                    break


def faults(top: Path) -> Iterator[str]:
    used: defaultdict[Path, dict[Path, str]] = defaultdict(dict)
    for folder, other, where in includes(top):
        if other.parts[:1] not in (folder.parts[:1], ("lib",)):
            yield f"{where}, which is another program's; move what both need to lib"
        elif other != folder:
            used[folder].setdefault(other, where)
    try:
        graphlib.TopologicalSorter(used).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield "these folders include each other; move what they share to the lower one:"
        yield from (f"  {used[folder][other]}" for other, folder in zip(cycle, cycle[1:]))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
