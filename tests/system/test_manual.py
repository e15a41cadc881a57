"""The manual: its commands run as they are written, and its links lead somewhere.

A command is a line of an indented block that starts with `$ `, or with one of PROGRAMS. The lines
after a `$` command are its output. Each page runs from top to bottom in a folder of its own.
"""

import functools
import os
import re
import shutil
from dataclasses import dataclass

import pytest

from lab import BPFSAMPLE, PROGRAMS as SOURCES, ROOT, bpfsample, needs_root, run
from logs import synthetic

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = r"(sudo|bpfsample|make|tools/\S+|s?mpirun|curl|sadf|collectl) "
# A page's commands run on the machine of whoever tests, so only these may.
MAY_RUN = r"(sudo )?(bpfsample|perf stat) |for \w+ in "
CANNOT_RUN = {
    r"(sudo )?(make|tools/)": "it builds, installs or starts a guest",
    r"sudo (systemctl|cp) |.*bpfsample (pause|resume)|.* /var/|sadf ":
        "it needs or changes this machine's services",
    r"(sudo )?bpfsample top": "it needs a terminal; see test_top.py",
    r".*curl ": "it needs a server; see test_fleet.py",
    r".* /shared/": "it needs a cluster",
    r"smpirun ": "it needs a platform of the user's; see test_mpitrace.py",
    r"collectl ": "it runs until Ctrl-C",
    r".*(-g|groups) (FLOPS_DP|MEM)(?!.*--cpu)": "it needs the PMU of a server",
}


@dataclass
class Command:
    text: str
    shown: list


def commands(page):
    found = []
    for block in re.findall(r"(?<=\n\n)(?:    .*\n|\n(?=    ))+", page.read_text()):
        last = None
        for line in (line[4:] for line in block.splitlines()):
            in_loop = last and last.text.startswith("for ") and not last.text.endswith("done")
            if in_loop or last and not last.shown and last.text.endswith(("\\", "|")):
                last.text += "\n" + line
            elif line.startswith("$ ") or re.match(PROGRAMS, line):
                found.append(last := Command(line.removeprefix("$ "), []))
            elif last:
                last.shown.append(line)
    return found


def reason_to_skip(command):
    for pattern, reason in CANNOT_RUN.items():
        if re.match(pattern, command.text, re.S):
            return reason
    for program in "perf", "mpirun.mpich":
        if f" {program} " in command.text and not shutil.which(program):
            return f"{program} is not installed"
    return None


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    """Gives each page a folder with the programs and logs that the manual takes for granted."""
    common = tmp_path_factory.mktemp("manual")
    script(common / "sudo", 'exec "$@"')
    script(common / "app", "seq 300000 | gzip -${1:-6} >/dev/null")
    run("cc", "-O2", SOURCES / "loop.c", "-o", common / "loop")
    if shutil.which("mpicc.mpich"):
        run("mpicc.mpich", "-O2", SOURCES / "mpi_late_rank.c", "-o", common / "solver")
    bpfsample("-i", "100ms", "-n", 3, "-o", common / "run.log")
    synthetic("--hosts", 3, "--slow-host", 3, "-o", common / "logs")
    return functools.cache(lambda page: shutil.copytree(common, common.with_name(page.stem)))


def headings_of_output(lines):
    """Those of CSV and of boxed tables, which are the same on any machine."""
    for line in lines:
        if re.fullmatch(r"[a-z_]+(,[a-z_]+)+", line):
            yield line
        elif line.startswith("|") and not re.search(r"\d", line):
            yield from (cell.strip() for cell in line.strip("|. ").split("|"))


EVERY_COMMAND = [pytest.param(page, command, id=f"{page.stem}-{number}")
                 for page in PAGES for number, command in enumerate(commands(page), 1)]


@needs_root
@pytest.mark.parametrize("page, command", EVERY_COMMAND)
def test_command_runs(folder_of, page, command):
    if reason := reason_to_skip(command):
        pytest.skip(reason)
    assert re.match(MAY_RUN, command.text), "add it to MAY_RUN or CANNOT_RUN"
    folder = folder_of(page)
    # Whether two tools agree within a tolerance depends on the load; test_compare.py judges that.
    done = run("sh", "-ec", command.text, cwd=folder,
               status=None if "--tolerance" in command.text else 0,
               env={**os.environ, "PATH": f"{folder}:{BPFSAMPLE.parent}:{os.environ['PATH']}"})
    assert done.stdout or not command.shown, done.stderr
    for heading in headings_of_output(command.shown):
        assert heading in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_options_in_commands_exist(page):
    """This reaches the commands that cannot run here, too."""
    for command in commands(page):
        text = command.text.replace("\\\n", "")
        for name, rest in re.findall(r"(?<![\w/])bpfsample((?: [a-z]+)?) ([^|#\n]*)", text):
            described = bpfsample(*name.split(), "--help").stdout
            for option in re.findall(r" (--?[a-zA-Z][a-z-]*)", f" {rest}".split(" -- ")[0]):
                assert re.search(rf"[ \[]{option}\b", described), f"{option} in: {command.text}"


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.is_file(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_readme_names_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}
