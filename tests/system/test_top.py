"""bpfsample top in tmux, read off the screen."""

import gzip
import os
import re
import shlex
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lab import BPFSAMPLE, Sampler, bpfsample, needs_root, run, wait_until
from logs import READER, START_S, closed, header, record, stat, synthetic

SIZES = pytest.mark.parametrize("size", [(80, 24), (200, 60)], ids=["80x24", "200x60"])
BARS = "▁▂▃▄▅▆▇"
SCHEMAS = """\
BOOT_ID b
INTERVAL_NS 1000000000
SCHEMA memory -
FIELD available_bytes level 0
FIELD oom_kills count 0
SCHEMA port -
FIELD xmit_bytes count 0
FIELD rcv_bytes count 0
FIELD symbol_errors count 0
SCHEMA fs -
FIELD read_bytes count 0
FIELD write_bytes count 0
SCHEMA gpu -
FIELD busy_s count 3
FIELD memory_bytes level 0
SCHEMA disk -
FIELD read_bytes count 0
FIELD write_bytes count 0
SCHEMA job -
FIELD cpu_s count 3
FIELD oom_kills count 0
SCHEMA process -
FIELD cpu_s count 3
FIELD rss_bytes level 0
FIELD write_bytes count 0
FIELD job_number level 0
"""
SPIKE = 35


def interval(number, first=START_S):
    """256 CPUs of which the first 64 work. In one interval a backup writes, and errors come."""
    spike = number == SPIKE
    written = 900 * 10**6 if spike else number * 10**6
    own = [("MEMORY -", 3 * 2**30, 0), ("PORT mlx5_0:1", 50 * 10**6, 0, 3 * spike),
           ("FS /scratch", 7 * 10**6, 0), ("GPU gpu0", 250, 2**31), ("DISK sda", 0, written),
           ("JOB 4711", 64000, int(number == 38)), ("PROCESS solver/10", 64000, 2**30, 0, 4711),
           ("PROCESS backup/20", 10, 2**20, written, "-/missing")]
    return record(number, "".join(f"{name} - {10**9} {' '.join(map(str, values))}\n"
                                  for name, *values in own), cpus(number), first + number - 1)


def cpus(number):
    return "".join(stat(cpu, 100 * number * (cpu < 64), 100 * number * (cpu >= 64))
                   for cpu in range(256))


def node_log(numbers=range(1, 41), host="n07", first=START_S):
    """Each record says how far back its header is, as the sampler's do."""
    text = header(host, SCHEMAS, cpus(numbers[0] - 1))
    for number in numbers:
        body, _, _ = interval(number, first).rpartition("END ")
        text += closed(body.replace(f"RECORD {10**9} 0", f"RECORD {10**9} {len(text)}"),
                       f"END {number}")
    return text


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", folder / ".tmux"]

    def tmux(self, *words, **options):
        return run(*self.command, *words, **options).stdout

    def start(self, *arguments, size=(80, 24), prefix=(), program=BPFSAMPLE):
        """The shell then says how it ended, and whether the terminal is as it was."""
        words = shlex.join(map(str, [
            "env", "TZ=UTC", "LC_ALL=C.UTF-8", f"TMPDIR={self.folder}", *prefix, "sh", "-c",
            'echo $$ >"$0"; exec "$@"', self.folder / ".pid", program, "top", *arguments]))
        self.tmux("new", "-d", "-x", size[0], "-y", size[1], "sh", "-c",
                  f'trap : INT; echo before; a=$(stty -g); {words}; s=$?; '
                  '[ "$a" = "$(stty -g)" ] && echo "restored, status $s"; exec sleep 600')
        return self

    @property
    def pid(self):
        return int((self.folder / ".pid").read_text())

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, *patterns):
        """Gives a screen that has them all. It is seen twice, as tmux may be halfway through."""
        screens = [None]

        def has_settled():
            screens.append(self.screen())
            return screens[-1] == screens[-2] and all(re.search(each, screens[-1], re.M)
                                                      for each in patterns)

        with suppress(AssertionError):
            wait_until(has_settled, 30)
        for each in patterns:
            assert re.search(each, screens[-1], re.M), f"no {each} in\n{screens[-1]}"
        return screens[-1]

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
        return self


@pytest.fixture
def terminal(open_folder):
    terminal = Terminal(open_folder)
    yield terminal
    terminal.tmux("kill-server", status=None)


@pytest.fixture
def node(log):
    log.write_text(node_log())
    return log


def test_a_later_attempt_of_a_job_has_its_findings(terminal, log):
    log.write_text(header("n07", SCHEMAS) + record(1, f"JOB 4711/2 - {10**9} 1000 1\n"))
    terminal.start(log).shows(r"^4711/2 +100\n  in 1 s: oom_kill")


@SIZES
def test_one_screen_has_it_all(terminal, node, size):
    screen = terminal.start(node, size=size).shows(
        r"^n07  2023-11-14 22:14:00 UTC  1 s +END OF LOG", r"CPU busy +25.0 %",
        rf"Disk write +40.0 MB/s +[{BARS}]+▇▂▂▂▂▂( |$)",
        r"mlx5_0:1 +50.0 +0", r"/scratch +7.00 +0", r"gpu0 +25.0 +2.00G", r"sda +0 +40.0",
        r"^4711 +6400\n  in 10 s: .*oom_kill", r"^solver/10 +6400 +1.00G +0 +4711",
        r"ALARM at 22:13:55: port mlx5_0:1 symbol_errors 3", "q quit")
    strip = "".join(re.findall(rf"^ +\d+ ([{BARS} ]+)$", screen, re.M)).replace(" ", "")
    assert strip == "▇" * 64 + "▁" * 192


@SIZES
@pytest.mark.parametrize("packing", ["plain", "members", "whole"])
def test_keys_move_in_time_across_files(terminal, tmp_path, size, packing):
    if size != (80, 24) and packing != "plain":
        size = (100, 30)
    for name, numbers in ("b", range(1, 21)), ("a", range(21, 41)), ("copy", range(15, 25)):
        text = node_log(numbers)
        parts = re.findall(r".*?^END .*?\n", text, re.S | re.M) if packing == "members" else [text]
        (tmp_path / name).write_bytes(text.encode() if packing == "plain" else b"".join(
            gzip.compress(part.encode(), 1) for part in parts))

    def is_at(number, *patterns):
        clock = time.strftime("%T", time.gmtime(START_S + number))
        terminal.shows(f"^n07 .* {clock} ", rf"Disk write +{number}\.0+ ", "CPU busy +25.0",
                       *patterns)

    terminal.start(tmp_path, size=size)
    is_at(40)
    terminal.press("t").shows("This is the newest record")
    terminal.press("T" * 26)
    is_at(14, "PAUSED")
    terminal.press("t" * 13)
    is_at(27)
    terminal.press("b", "22:13:25", "Enter")
    is_at(5)
    terminal.press("b", "+10s", "Enter")
    is_at(15)
    terminal.press("b", "noon", "Enter")
    is_at(15, "'noon' is not a time; write it as 14:05")
    terminal.press("b", "2020-01-01", "Enter")
    is_at(1, "There is no record of 2020-01-01")
    terminal.press("End", "Left", "Left")
    is_at(38)
    terminal.press("Space")
    is_at(40, "END OF LOG")


@SIZES
def test_one_key_shows_who_made_the_spike(terminal, node, size):
    terminal.start(node, size=size).shows("Disk write")
    terminal.press(*["Down"] * 5, "s").shows(
        "22:13:55.*PAUSED", r"Disk write +900 ", r"^backup/20 +1.00 +1.00M +900 +-\nsolver/10")
    terminal.press("<", "<").shows(r"^solver/10.*\nbackup/20")
    terminal.press("Escape").shows("mlx5_0:1 +50.0")


def test_filter_panels_and_help(terminal, node):
    terminal.start(node).shows("solver")
    assert "solver" not in terminal.press("/", "BACK", "Enter").shows("Filter: BACK  ", "backup/20")
    assert "backup" not in terminal.press("/", "C-u", "4711", "Enter").shows("4711  ", "solver/10",
                                                                             "Filter: 4711  ")
    terminal.press("/", "x", "Enter").shows("No name matches")
    terminal.press("Escape").shows("/scratch")
    assert "/scratch" not in terminal.press("Tab").shows("Esc back", "^mlx5_0:1 +50.0")
    terminal.press("?").shows("go to a time")
    terminal.press("x").shows("^mlx5_0:1 +50.0")


@SIZES
def test_a_folder_starts_with_a_row_a_host(terminal, tmp_path, size):
    (tmp_path / "a").write_text(node_log(host="n2"))
    (tmp_path / "b").write_text(node_log(range(1, 31), "n10"))
    (tmp_path / "c").write_text(node_log(range(1, 31), "n3", START_S + 10))
    terminal.start(tmp_path, size=size).shows(
        "^3 hosts  2023-11-14 22:14:00", r"^n2 +25.0 .* 40.0 .*\nn3 .* 30.0 .*\n"
        r"n10 +no record since 2023-11-14 22:13:50")
    terminal.press(*"TTTTT").shows("22:13:55", r"^n2 +! .* 900 ", r"^n3 .* 25.0 .* 25.0 ")
    terminal.press("Down", "Enter").shows("^n3  2023-11-14 22:13:55", "Disk write +25.0")
    terminal.press("T", "Escape").shows("^3 hosts  2023-11-14 22:13:54")
    terminal.press("b", "22:13:40", "Enter", *">>>>>>").shows(r"^n2 .*\nn10 .*\nn3 .* 10.0 ")


@pytest.mark.parametrize("rotation", ["renamed", "emptied", "new name"])
def test_it_follows_a_log_that_rotates(terminal, tmp_path, rotation):
    first, log = int(time.time()), tmp_path / "now.log"
    whole = node_log(range(1, 4), first=first)
    cut = whole.rindex("TIMESTAMP") + 100
    log.write_text(whole[:cut])
    terminal.start(tmp_path if rotation == "new name" else log).shows("Disk write +2.00")
    with log.open("a") as file:
        file.write(whole[cut:])
    terminal.shows("Disk write +3.00")
    if rotation == "renamed":
        log.rename(tmp_path / "old")
    (tmp_path / "next" if rotation == "new name" else log).write_text(
        node_log(range(4, 6), first=first))
    terminal.shows("Disk write +5.00")


def test_any_size_of_terminal(terminal, node):
    terminal.start(node).shows("solver")
    for width, height in (1, 1), (9, 3), (30, 5), (45, 12), (300, 2):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.press("Tab", "w", "w", "T", "t").shows("^n" if width > 1 else "")
    terminal.tmux("resize-window", "-x", 150, "-y", 40)
    terminal.shows(r"^n07.{141}PAUSED", "^ 128 ", "backup/20")


@pytest.mark.parametrize("setting, is_ascii, has_colour", [
    ("TERM=xterm", False, True), ("NO_COLOR=1", False, False), ("LC_ALL=C", True, True),
    ("TERM=vt100", True, False)])
def test_plain_terminals(terminal, log, setting, is_ascii, has_colour):
    log.write_text(node_log(host="n%1B[31m%C3%A9"))
    screen = terminal.start(log, prefix=[setting]).shows(r"^n\?\[31m", "solver", "q quit")
    assert screen.isascii() == is_ascii == ("######## ########" in screen)
    assert bool(re.search(r"\x1b\[(\d+;)*3[1-7]m", terminal.screen("-e"))) == has_colour


@pytest.mark.parametrize("end, status", [
    ("q", 0), ("C-c", 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGSEGV, 139)])
def test_the_terminal_is_restored(terminal, node, end, status):
    terminal.start(node, prefix=["prlimit", "--core=0"]).shows("solver")
    terminal.press(end) if isinstance(end, str) else os.kill(terminal.pid, end)
    assert "solver" not in terminal.shows("^before", f"restored, status {status}")
    assert terminal.tmux("display", "-p", "#{cursor_flag}#{alternate_on}") == "10\n"


def test_damage_is_told(terminal, log):
    log.write_text(node_log().replace(" 39000000", " 39000001"))
    terminal.start(log).shows("Damaged records were skipped")
    terminal.press("T").shows("Disk write +38.0")


def test_what_it_cannot_show_is_refused(node, tmp_path):
    assert "--format line" in bpfsample("top", node, status=1).stderr
    assert "cannot open" in bpfsample("top", tmp_path / "none", status=1).stderr
    assert "is no log" in bpfsample("top", __file__, status=1).stderr
    assert "to keep a log" in bpfsample("top", "--", "-o", node, status=2).stderr
    assert "is a pipe" in bpfsample("top", "-", input=synthetic(), status=1).stderr


def test_a_sampler_that_cannot_start_says_why(terminal):
    terminal.start("--", "-i", "soon").shows("'soon'", "restored, status 1")
    assert not list(terminal.folder.glob("bpfsample-top*"))


def test_the_sampler_does_not_link_ncurses():
    assert b"libncurses" in READER.read_bytes() and b"libncurses" not in BPFSAMPLE.read_bytes()


@needs_root
@SIZES
def test_root_gets_a_sampler_of_its_own(terminal, size):
    spin = "import ctypes; ctypes.CDLL(None).prctl(15, b'top-test-spin')\nwhile True: pass"
    spinner = os.spawnlp(os.P_NOWAIT, "nice", "nice", "-n", "-10", sys.executable, "-c", spin)
    try:
        terminal.start("--", "-i", "0.2", "-I", "lo", "--fine", "10ms", size=size).shows("LIVE")
        terminal.shows(r"CPU busy +[\d.]+ %", r"interval's \d+ fine steps")
        terminal.press("/", "top-test", "Enter").shows(rf"^top-test-spin/{spinner} +[1-9]")
    finally:
        os.kill(spinner, signal.SIGKILL)
        os.waitpid(spinner, 0)
    paused = terminal.press("Space").shows("PAUSED").splitlines()[0]
    log, = terminal.folder.glob("bpfsample-top*/*.log")
    count = log.read_bytes().count(b"\nEND ")
    wait_until(lambda: log.read_bytes().count(b"\nEND ") > count + 1)
    assert terminal.screen().startswith(paused)
    assert paused[:-6] not in terminal.press("Space").shows("LIVE")
    sampler, = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text().split()
    terminal.press("q").shows("restored, status 0")
    assert not Path("/proc", sampler).exists() and not log.parent.exists()


@needs_root
@pytest.mark.parametrize("has_service", [True, False])
def test_other_users_follow_the_services_log(terminal, open_folder, has_service):
    logs = open_folder / "log" / "bpfsample"
    logs.mkdir(parents=True)
    (logs / "other-host.log").write_text(node_log())
    for program in BPFSAMPLE, READER:
        shutil.copy(program, open_folder)
    prefix = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /var/log && exec "$@"', logs.parent,
              "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    if not has_service:
        terminal.start(prefix=prefix, program=open_folder / "bpfsample")
        terminal.shows("LIVE", "No service's log is live", "Available")
        return
    with Sampler(logs / "today.log.gz", "-i", 0.2, "--no-tables") as service:
        service.wait_for_records()
        terminal.start(prefix=prefix, program=open_folder / "bpfsample")
        title = terminal.shows(f"^{os.uname().nodename[:24]} .*LIVE", "q quit").splitlines()[0]
        wait_until(lambda: not terminal.screen().startswith(title))
        assert not list(open_folder.glob("bpfsample-top*"))
