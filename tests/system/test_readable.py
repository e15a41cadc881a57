"""What people read: a line an interval, the sampler on a terminal, and the text report."""

import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
from contextlib import contextmanager, suppress

import pytest

from lab import BPFSAMPLE, bpfsample, needs_root, records, wait_until
from logs import READER, header, read, record, rows, synthetic

UTC = {**os.environ, "TZ": "UTC"}
LINE = r"^\d\d:\d\d:\d\d[ .].*"
QUICK = "--only", "memory,snapshot", "-i", 0.05
SICK = """\
SCHEMA memory -
FIELD total_bytes level 0
FIELD available_bytes level 0
FIELD oom_kills count 0
SCHEMA port -
FIELD xmit_bytes count 0
FIELD symbol_errors count 0
FIELD xmit_wait count 0
"""


def sick_log(host="a"):
    return header(host, SICK) + "".join(
        record(number, f"MEMORY - - {10**9} 25273532416 {2**30} {int(number == 2)}\n"
                       f"PORT p:1 - {10**9} 5000000 {7 * (number > 1)} 9\n")
        for number in (1, 2, 3))


@contextmanager
def on_terminal(*command, columns=80):
    """Gives the process, whose controlling terminal it is, and the other side as a file."""
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen([str(word) for word in command], stdin=terminal, stdout=terminal,
                          start_new_session=True,
                          preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY)) as process:
        os.close(terminal)
        with open(screen) as text:
            try:
                yield process, text
            except BaseException:
                process.kill()
                raise


def rest_of(screen):
    lines = []
    with suppress(OSError):  # The last writer has gone.
        for line in screen:
            lines.append(line)
    return "".join(lines)


def shown(*command, **options):
    with on_terminal(*command, **options) as (process, screen):
        text = rest_of(screen)
    assert process.returncode == 0
    return text


def test_lines_have_the_figures_under_a_repeated_heading(log):
    log.write_text(synthetic("--records", 100))
    text = read("--format", "line", log, env=UTC).stdout
    lines = re.findall(LINE, text, re.M)
    assert lines[0].startswith("22:13:30") and text.count("Nov 14") == 3
    figures = rows("--scope", "figure", log)
    for column, name in (1, "CPI"), (2, "CPU busy [%]"), (4, "Port out [MB/s]"):
        assert [float(line.split()[column]) for line in lines] == pytest.approx(
            figures.where(metric=name).numbers(), rel=0.01)
    assert len({len(line) for line in lines + text.splitlines()[:1]}) == 1
    assert shown(READER, "report", "--format", "line", log).count("busy") == 5
    chosen = read("--format", "line", "--total", "--metric", "Clock*", log).stdout.splitlines()
    assert [line.split()[-1] for line in chosen[::2]] == ["Clock", "MHz"] and len(chosen) == 4


def test_lines_name_hosts_and_alarms():
    lines = re.findall(LINE, read("--format", "line", "-",
                                  input=sick_log() + sick_log("b")).stdout, re.M)
    assert "!" not in lines[0] and lines[3].split()[1] == "b"
    assert lines[1].endswith("  ! memory oom_kills 1  ! port p:1 symbol_errors 7")


def test_the_summary_and_alarms_come_first_and_sizes_have_units(log):
    log.write_text(sick_log())
    text = read(log).stdout
    assert re.match(r"Total of a .*3 records\nALARM memory oom_kills 1\n"
                    r"ALARM port p:1 symbol_errors 14\n\+-.*\n\| +Summary", text)
    assert "total 23.5 GiB, available 1.00 GiB" in text and "25273532416" not in text
    assert text.count("\nInterval of a") == 3
    assert "total_bytes 25273532416" in read("--metric", "total_bytes", log).stdout
    log.write_text(sick_log() + sick_log("b"))
    assert "\nALARM on b: memory oom_kills 1\n" in read(log).stdout


def cells(text):
    found = set()
    for table in re.findall(r"^(?:[+|].*\n)+", text, re.M):
        heading, *body = [[cell.strip() for cell in line.split("|")[1:-1]]
                          for line in table.splitlines() if line[0] == "|"]
        found |= {(row[0], *pair) for row in body for pair in zip(heading, row)}
    return found


@pytest.mark.parametrize("columns", [80, 133])
def test_tables_of_128_cores_fit_a_terminal_and_lose_no_cell(log, columns):
    log.write_text(synthetic("--cpus", 128, "--records", 3))
    piped = read("--total", log).stdout
    fitted = shown(READER, "report", "--total", log, columns=columns)
    assert max(map(len, piped.splitlines())) > 1900
    assert max(len(line) for line in fitted.splitlines()[1:]) <= columns
    assert cells(fitted.partition("Group 1")[2]) == cells(piped.partition("Group 1")[2])


@pytest.mark.parametrize("has_log", [False, True])
def test_the_sampler_shows_lines_on_a_terminal(log, has_log):
    text = shown(BPFSAMPLE, *QUICK, "-n", 3, *["-o", log] * has_log)
    assert len(re.findall(LINE, text, re.M)) == 3 and "TIMESTAMP" not in text
    assert not has_log or re.findall(LINE, text, re.M) == re.findall(
        LINE, read("--format", "line", log).stdout, re.M)


def test_pipes_and_a_dash_get_the_log():
    assert len(records(shown(BPFSAMPLE, *QUICK, "-n", 2, "-o", "-").encode())) == 2
    assert len(records(bpfsample(*QUICK, "-n", 2, text=False).stdout)) == 2


@needs_root
def test_ctrl_c_gives_the_last_line_and_then_the_tables(log):
    with on_terminal(BPFSAMPLE, "-i", 0.1, "-o", log) as (process, screen):
        text = "".join(screen.readline() for _ in range(5))
        os.write(screen.fileno(), b"\3")
        lines, _, tables = (text + rest_of(screen)).replace("^C", "").partition("CPU name:")
    assert len(re.findall(LINE, lines, re.M)) == len(records(log.read_bytes()))
    assert process.returncode == 0 and "Group 1" in tables and not re.search(LINE, tables, re.M)


def test_a_stalled_terminal_does_not_stall_the_log(log):
    with on_terminal(BPFSAMPLE, *QUICK, "-i", 0.01, "-o", log) as (process, screen):
        os.write(screen.fileno(), b"\x13")
        # With a header each, these are more than the pipe holds.
        wait_until(lambda: log.exists() and log.read_bytes().count(b"\nEND ") > 400)
        os.write(screen.fileno(), b"\x11")
        process.send_signal(signal.SIGTERM)
        assert re.search(LINE, rest_of(screen), re.M)
    assert process.returncode == 0


def test_a_sampler_with_no_log_ends_with_its_terminal():
    with on_terminal(BPFSAMPLE, *QUICK) as (process, screen):
        screen.readline()
        screen.close()
        assert process.wait(60) == 1
