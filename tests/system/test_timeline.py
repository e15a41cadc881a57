"""One timeline a host: however known runs are stored, their report is that of a simple model."""

import collections
import dataclasses
import gzip
import random
import re
import subprocess
import time

import pytest

from lab import Rows, bpfsample, needs_root, wait_until
from logs import READER, SCHEMAS, START_S, closed, header, read, rows, stat

MS = 10**6
DAY_MS = 86400_000
JOB_SCHEMAS = SCHEMAS + """\
SCHEMA job -
FIELD cpu_s count 0
FIELD start_s level 3
FIELD end_s level 3
SCHEMA disk -
FIELD reads count 0
"""


@dataclasses.dataclass(frozen=True)
class Run:
    """Times are ms since the boot. Each CPU counts `rate` instructions in each of them."""
    start: int
    count: int
    interval: int = 1000
    rate: int = 1
    host: str = "a"
    boot: int = 0
    cpus: tuple = (0,)

    @property
    def end(self):
        return self.start + self.count * self.interval

    def text(self, first=0, end=None, clock=lambda ms: 0, own=lambda ms: "", old=False, noise=0):
        """These records as the sampler writes them. `clock` gives the wall clock's error."""
        text, since_header, last_ms = "", 0, None
        for index in range(first, self.count if end is None else end):
            start = self.start + index * self.interval
            wall = START_S * 1000 + 10 * DAY_MS * self.boot + start + clock(start + self.interval)
            if last_ms is None or wall < last_ms:
                opening = header(self.host, f"BOOT_ID {self.boot}\nINTERVAL_NS "
                                 f"{self.interval * MS}\n{JOB_SCHEMAS}", stat(0, start // 10))
                text, since_header = text + opening, len(opening)
            last_ms, length = wall + self.interval, self.interval * MS
            place = "" if old else f" {start * MS} {self.start * MS}"
            record = closed(
                f"TIMESTAMP {wall // 1000}\nPERFQUERY 0 {wall}\nPERFQUERY 1 {last_ms}\n"
                f"{stat(0, (start + self.interval) // 10)}RECORD {length} {since_header}{place}\n"
                + "".join(f"COUNTER G {cpu} {length} {self.rate * self.interval} 1\n"
                          for cpu in self.cpus)
                + own(start) + f"NOISE {random.Random(start).randbytes(noise).hex()}\n",
                f"END {index + 1}")
            text, since_header = text + record, since_header + len(record)
        return text


def pack(text):
    """A member for each write."""
    return b"".join(gzip.compress(part.encode(), 1)
                    for part in re.findall(r".*?^END .*?\n", text, re.S | re.M))


def instructions(*arguments, **options):
    return rows("--metric", "INSTRUCTIONS", "--node-only", *arguments, **options)


def model(runs):
    """Each host's instructions and time. A moment belongs to the run that started first."""
    rates = {}
    for run in sorted(runs, key=lambda run: run.start):
        for moment in range(run.start, run.end, 100):
            rates.setdefault((run.host, run.boot, moment), run.rate)
    counts, times = collections.Counter(), collections.Counter()
    for (host, _, _), rate in rates.items():
        counts[host] += 100 * rate
        times[host] += 100
    return counts, times


def random_pieces(rng, runs, steps, old):
    pieces = []
    noise = rng.choice([0, 0, 4000])  # Large files are indexed in other ways.
    for run in runs:
        cuts = sorted({0, run.count, *rng.choices(range(run.count), k=rng.randrange(3))})
        spans = [*zip(cuts, cuts[1:])]
        if rng.random() < 0.3:
            first = rng.randrange(run.count)
            spans.append((first, rng.randint(first + 1, run.count)))
        pieces += [run.text(*span, old=old, noise=noise,
                            clock=lambda ms: sum(by for at, by in steps if at <= ms))
                   for span in spans]
    rng.shuffle(pieces)
    return pieces


def store(rng, pieces, folder):
    folder.mkdir()
    while pieces:
        count = rng.randint(1, len(pieces))
        text, pieces = "".join(pieces[:count]), pieces[count:]
        (folder / str(rng.random())).write_bytes(
            rng.choice([str.encode, pack, lambda text: gzip.compress(text.encode(), 1)])(text))
    return folder


@pytest.mark.parametrize("seed", [*range(60), 1071, 1113])
def test_any_split_join_repeat_packing_overlap_or_step_gives_the_models_totals(tmp_path, seed):
    rng = random.Random(seed)
    old = seed % 4 == 0  # As 0.2.0 wrote them: only the wall clock places their overlaps.
    runs = [Run(100 * start, rng.randint(1, 30), rng.choice([200, 500, 1000]), rng.randint(1, 99),
                rng.choice("aab"), rng.choice([0, 0, 1]))
            for start in rng.sample(range(10, 400), rng.randint(1, 6))]
    steps = [(rng.randrange(50_000), rng.choice([-DAY_MS, -3000, 700, DAY_MS]))
             for _ in range(0 if old else rng.randrange(4))]
    counts, times = model(runs)
    pieces = random_pieces(rng, runs, steps, old)
    one = store(rng, pieces, tmp_path / "one")
    other = store(rng, random_pieces(rng, runs, steps, old), tmp_path / "other")

    totals = instructions("--total", one)
    assert dict(zip(totals.column("host"), totals.numbers())) == counts
    assert set(totals.states()) <= {"ok", "scaled"}
    if not old:  # Their runs are not named, so a copy of a run's middle may pass for another.
        assert instructions(one) == instructions(other)
    # A pipe cannot be put in order, but each of its moments counts once too.
    piped = instructions("-", input="".join(pieces))
    for host in times:
        assert sum(round(1000 * (float(row["end"]) - float(row["start"])))
                   for row in piped.where(host=host)) == times[host]


@pytest.mark.parametrize("old", [False, True], ids=["new", "0.2.0"])
@pytest.mark.parametrize("noise", [0, 8000], ids=["small", "large"])
@pytest.mark.parametrize("encode", [str.encode, pack], ids=["plain", "packed"])
def test_file_names_that_recur(tmp_path, encode, noise, old):
    march, april = Run(1000, 20), Run(31 * DAY_MS, 20, rate=2)
    for name, span in ("sa05", (0, 10)), ("sa06", (10, 20)):
        (tmp_path / name).write_bytes(
            encode("".join(run.text(*span, old=old, noise=noise) for run in (march, april))))
    assert instructions("--from", START_S + 86400, tmp_path).numbers() == [2000] * 20
    assert instructions(tmp_path).numbers() == [1000] * 20 + [2000] * 20


@pytest.mark.parametrize("old", [False, True], ids=["new", "0.2.0"])
def test_the_clock_steps_back_over_midnight(tmp_path, old):
    run = Run(1000, 10)
    style = {"clock": lambda ms: -4000 * (ms > 7000), "old": old,
             "own": lambda ms: f"DISK sda - 1 {ms // 1000}\n"}
    (tmp_path / "05").write_text(run.text(0, 3, **style) + run.text(6, 7, **style))
    (tmp_path / "06").write_text(run.text(3, 6, **style) + run.text(7, 10, **style))
    assert rows("--metric", "reads", tmp_path).numbers() == [*range(1, 11)]


def test_a_second_sampler_leaves_no_hole(tmp_path):
    (tmp_path / "mine").write_text(Run(1000, 6, 200).text())
    (tmp_path / "service").write_text(Run(2000, 2, 2000, rate=10).text())
    found = instructions(tmp_path)
    assert found.numbers() == [200] * 6 + [18000, 20000]
    assert found.column("state")[-3:] == ["ok", "scaled", "ok"]
    assert found.column("start")[1:] == found.column("end")[:-1]


def test_only_the_needed_packed_files_are_read(tmp_path):
    run = Run(1000, 300)
    for first in 0, 100, 200:
        (tmp_path / str(first)).write_bytes(pack(run.text(first, first + 100, noise=12000)))
    done = subprocess.run(["sh", "-c", '"$@" >/dev/null; cat /proc/$$/io', "sh", READER, "report",
                           "--from", "-5s", tmp_path], capture_output=True, text=True, check=True)
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert int(re.search(r"rchar: (\d+)", done.stdout)[1]) < 0.75 * size
    assert len(instructions("--from", "-5s", tmp_path)) == 5


def test_a_packed_file_in_reverse_order_is_read_whole(log):
    log.write_bytes(pack("".join(Run(2000 * start, 1).text() for start in range(50, 0, -1))))
    assert instructions("--total", log).numbers() == [50_000]


def last_record_s(text):
    return float(re.search(r"^bpfsample_last_record\S+ (\S+)", text, re.M)[1]) - START_S


def test_the_latest_record_is_not_the_last_one_read(tmp_path):
    first, second, third = (Run(start, 2).text() for start in (1000, 5000, 9000))
    (tmp_path / "a").write_text(first + third)
    (tmp_path / "b").write_text(second)
    for done in (read("--format", "prom", tmp_path),
                 read("--format", "prom", "-", input=first + third + second)):
        assert last_record_s(done.stdout) == 11 and 'INSTRUCTIONS"} 6000' in done.stdout


def test_a_host_whose_clock_is_ahead_hides_no_other(tmp_path):
    (tmp_path / "a").write_text(Run(1000, 5).text())
    (tmp_path / "b").write_text(Run(1000, 1, host="b").text(clock=lambda ms: 10**13))
    assert instructions("--from", "-2s", tmp_path).column("host") == ["a", "a", "b"]


@pytest.fixture
def follow(tmp_path):
    """Starts to follow the folder `logs`, and gives a function that reads the output."""
    processes, out = [], tmp_path / "out"
    (tmp_path / "logs").mkdir()

    def start(*options):
        processes.append(subprocess.Popen([READER, "report", "--follow", "-o", out, *options,
                                           tmp_path / "logs"]))
        wait_until(lambda: out.exists() and out.stat().st_size)
        return out.read_text

    yield start
    for process in processes:
        process.terminate()
        assert process.wait(20) == 0


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_record_from_the_future_does_not_freeze_the_exporter(tmp_path, follow):
    run, log = Run(1000, 9), tmp_path / "logs" / "log"
    log.write_text(run.text(0, 2, clock=lambda ms: 7200_000) + run.text(2, 4))
    output = follow("--format", "prom", "--from", "-1m")
    assert last_record_s(output()) == 5
    append(log, run.text(4, 5, clock=lambda ms: 7200_000) + run.text(5, 6))
    wait_until(lambda: last_record_s(output()) == 7)
    append(log, run.text(6, 7, clock=lambda ms: -7200_000))
    wait_until(lambda: last_record_s(output()) == 8 - 7200)


def test_following_gives_what_reading_at_once_gives(tmp_path, follow):
    service, mine, logs = Run(1000, 2, 20_000), Run(30_000, 20, rate=7), tmp_path / "logs"
    (logs / "service").write_text(service.text(0, 1))
    output = follow("--format", "csv", "--metric", "INSTRUCTIONS", "--node-only")
    # The faster sampler's records come first. Another host's shows that they have been seen.
    (logs / "mine").write_text(mine.text(0, 10))
    (logs / "z").write_text(Run(1000, 1, host="z").text())
    wait_until(lambda: ",z," in output())
    append(logs / "service", service.text(1, 2))
    append(logs / "mine", mine.text(10, 20))
    # A run ends with a short record.
    append(logs / "service", dataclasses.replace(service, interval=500).text(80, 81).replace(
        header("a", f"BOOT_ID 0\nINTERVAL_NS {500 * MS}\n{JOB_SCHEMAS}", stat(0, 4100)), ""))
    expected = instructions("--host", "a", logs)
    assert expected.numbers() == [20000, 20000, 500, 3500] + [7000] * 8
    wait_until(lambda: len(Rows.parse(output()).where(host="a")) >= len(expected))
    assert Rows.parse(output()).where(host="a") == expected


def total_states(text, *options, **wanted):
    return rows("--total", *options, "-", input=text).where(**wanted).column("state")


def test_a_restart_with_other_options_is_partial():
    text = Run(1000, 2).text() + Run(5000, 1, cpus=(0, 1)).text(own=lambda ms: "DISK sda - 1 5\n")
    assert total_states(text, metric="INSTRUCTIONS") == ["ok", "partial", "partial"]
    assert total_states(text, "--node-only", metric="INSTRUCTIONS") == ["partial"]
    assert total_states(text, metric="reads") == ["partial"]


def test_a_device_that_comes_within_a_run_is_whole():
    text = Run(1000, 3).text(own=lambda ms: "DISK sda - 1 5\n" * (ms > 1000))
    assert total_states(text, metric="reads") == ["ok"]


def test_a_cpu_that_comes_online_within_a_run_is_whole():
    text = Run(1000, 3).text(0, 1) + Run(1000, 3, cpus=(0, 1)).text(1, 3)
    assert total_states(text, metric="INSTRUCTIONS") == ["ok"] * 3


def test_a_run_that_lacks_records_is_partial_unless_another_has_their_time():
    run = Run(1000, 5)
    text = run.text(0, 2) + run.text(3, 5)
    assert total_states(text, metric="INSTRUCTIONS", cpu="") == ["partial"]
    assert total_states(text + Run(2000, 3).text(), metric="INSTRUCTIONS", cpu="") == ["ok"]


@pytest.mark.parametrize("runs, start, end, state", [
    ([Run(1000, 9)], 2500, 7500, "ok"),
    ([Run(1000, 4)], 2500, 7500, "ok"),
    ([Run(1000, 4), Run(4000, 6)], 2500, 7500, "ok"),
    ([Run(1000, 3), Run(6000, 4)], 2500, 7500, "partial"),
    ([Run(1000, 3), Run(9000, 2)], 2500, 7500, "partial"),
    ([Run(1000, 3), Run(9000, 2, boot=1)], 2500, 7500, "partial"),
    ([Run(4000, 6)], 2500, 7500, "partial"),
], ids=["whole", "running", "two samplers", "downtime", "ends in downtime", "crash", "older"])
def test_a_total_that_covers_less_than_its_jobs_life_is_partial(runs, start, end, state):
    def text(run):
        def own(ms):
            dates = [START_S * 1000 + date if run.start < date < ms + 1000 else "-"
                     for date in (start, end)]
            return f"JOB 7 - {1000 * MS} 1 {dates[0]} {dates[1]}\n" * (start - 1000 < ms < end)
        return run.text(own=own)
    for options in (), ("--job", "7"), ("--scope", "job"):
        assert total_states("".join(map(text, runs)), *options, scope="job",
                            metric="cpu_s") == [state]


def test_a_group_is_the_mean_of_its_runs(tmp_path):
    for path, runs in {
            "NP:1-REP:1": [Run(1000, 3)], "NP:1-REP:2": [Run(9000, 3)],
            "NP:1-REP:3": [Run(9000, 3, host="b", rate=4)],
            "NP:2": [Run(start, 4, host=host) for start in (20_000, 30_000) for host in "ab"],
    }.items():
        (tmp_path / path).write_text("".join(run.text() for run in runs))
    assert instructions("--group-by", "NP", tmp_path).numbers() == [6000, 8000]
    assert rows("--group-by", "NP", tmp_path).where(metric="runs").numbers() == [3, 2]
    table = re.findall(r"^\| *(NP:\d) *\| *(\d) *\| *([\d.]+) *\| *(\d) ",
                       read("--group-by", "NP", tmp_path).stdout, re.M)
    assert [(name, int(hosts), float(seconds), int(runs)) for name, hosts, seconds, runs in table
            ] == [("NP:1", 1, 3, 3), ("NP:2", 2, 4, 2)]


@pytest.mark.parametrize("runs, expected", [
    ([Run(1000, 4), Run(1100, 4, host="b"), Run(9000, 4, host="c"), Run(9100, 4, host="d")],
     (8000, "ok", 2, 4, 2)),
    ([Run(1000, 4), Run(1000, 4, host="b"), Run(9000, 4), Run(9000, 4, host="c")],
     (8000, "ok", 2, 4, 2)),
    ([Run(1000, 4), Run(1500, 4, host="b"), Run(5100, 4), Run(5600, 4, host="b")],
     (8000, "ok", 2, 4, 2)),
    ([Run(1000, 3), Run(6000, 5), Run(1000, 10, host="b")], (18000, "partial", 2, 9, 1)),
    ([Run(1000, 4), Run(9000, 4, cpus=(0, 1))], (6000, "partial", 1, 4, 2)),
], ids=["on other hosts", "on one other host", "back to back", "a restart", "other CPUs"])
def test_a_run_of_a_group_is_the_hosts_that_were_sampled_together(tmp_path, runs, expected):
    (tmp_path / "NP:2").write_text("".join(run.text() for run in runs))
    (row,) = instructions("--group-by", "NP", tmp_path)
    (tmp_path / "NP:1").write_text(Run(1000, 1).text())
    cells = re.search(r"^\| *NP:2 *\| *(\d) *\| *([\d.]+) *\| *(\d) ",
                      read("--group-by", "NP", tmp_path).stdout, re.M).groups()
    assert (int(row["value"]), row["state"], *map(float, cells)) == expected


def test_ranks_are_the_hosts_of_a_run_and_no_repeats(tmp_path):
    for rank, host in enumerate("ab"):
        (tmp_path / f"NP:2-RANK:{rank}").write_text(Run(1000, 4, host=host).text())
    assert instructions("--group-by", "NP", tmp_path).numbers() == [8000]


def test_ranks_that_perf_counted_on_one_host_run_side_by_side(tmp_path):
    for rank in range(3):
        (tmp_path / f"NP:3-HOST:a-RANK:{rank}").write_text(
            " Performance counter stats for 'x':\n\n 1000 instructions\n\n"
            " 5.000000000 seconds time elapsed\n")
    assert rows("--group-by", "NP", tmp_path).where(metric="instructions").numbers() == [3000]
    assert ", 5.000 s, 3 hosts, mean of 1 run" in read("--group-by", "NP", tmp_path).stdout


def test_a_services_restarts_are_no_repeats(tmp_path):
    (tmp_path / "a.log").write_text(Run(1000, 3).text() + Run(9000, 5).text())
    assert instructions("--group-by", "host", tmp_path).numbers() == [8000]


@needs_root
def test_the_sampler_places_its_records_by_the_monotonic_clock(log):
    before_ns = time.monotonic_ns()
    bpfsample("-g", "SOFT", "-i", "10ms", "-n", "3", "-o", log)
    lines = re.findall("^RECORD .*", log.read_text(), re.M)
    words = [[*map(int, line.split()[1:])] for line in lines]
    at_ns = run_ns = words[0][3]
    for length_ns, _, *starts in words:
        assert starts == [at_ns, run_ns]
        at_ns += length_ns
    assert before_ns < run_ns < at_ns < time.monotonic_ns()
