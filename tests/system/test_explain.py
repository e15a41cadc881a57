"""explain on logs written by hand: hardware that cannot be had, many hosts, and the formats."""

import json
import os
import pty
import pwd
import random
import re
import resource
import subprocess
import termios

import pytest

from explained import Verdicts, explain
from logs import READER, START_S, header, read, record, stat
from test_html import browser  # noqa: F401

SECOND = 10**9
COMMAND = "INFO jobs.kind command\n"
JOB_FIELDS = dict(cpu_s=9, start_s=3, end_s=3, owner_uid=0, wait_s=9, throttled_s=9, system_s=9,
                  io_wait_s=9, blocked_threads=0, file_read_bytes=0, file_write_bytes=0, reads=0,
                  writes=0, oom_kills=0, rss_bytes=0, swap_bytes=0, memory_peak_bytes=0,
                  memory_limit_bytes=0, allowed_cpus=0, major_faults=0)
FIELDS = {
    "job": JOB_FIELDS,
    "jobcpu": dict(cpu_s=9, wait_s=9, allocated=0, allowed=0),
    "process": dict(cpu_s=9, wait_s=9, job_number=0, last_cpu=0, allowed_cpus=0),
    "profile": dict(samples=0),
    "port": dict(xmit_bytes=0, xmit_wait=0, symbol_errors=0, link_downed=0),
    "gpu": dict(busy_s=3, memory_bytes=0),
    "jobgpu": dict(busy_s=3, held_s=3),
    "fs": dict(read_s=3, write_s=3, metadata_s=3),
    "disk": dict(read_s=3, write_s=3),
}
SCHEMAS = """\
CLOCK_HZ 2000000000
SCHEMA counter G
FIELD CYCLES count 0 C -
METRIC 1e-6*C/time Clock [MHz]
""" + "".join(f"SCHEMA {scope} -\n" + "".join(f"FIELD {name} count {decimals}\n"
                                              for name, decimals in fields.items())
              for scope, fields in FIELDS.items()).replace("_s count 3", "_s level 3", 2)
SCHEMAS = SCHEMAS.replace("owner_uid count", "owner_uid level")
NAMES = """neighbour oversubscribed bad_pinning throttled steal idle_cores imbalance mpi_wait
    io_wait small_io oom_kill memory_growth memory_limit swapping idle_gpu low_clock
    link_errors""".split()


def line(scope, name, cpu="-", **values):
    """A row of one second. What is not given is 0, and None is missing."""
    numbers = ("-" if values.get(field, 0) is None else round(values.get(field, 0) * 10**decimals)
               for field, decimals in FIELDS[scope].items())
    return f"{scope.upper()} {name} {cpu} {SECOND} {' '.join(map(str, numbers))}\n"


def job(name=7, run=(1, 1), wait=(0, 0), first_cpu=0, **values):
    """It has a core for each of `run`."""
    values = {"start_s": START_S, "end_s": None, "memory_limit_bytes": None, **values}
    return line("job", name, cpu_s=sum(run), wait_s=sum(wait), **values) + "".join(
        line("jobcpu", name, first_cpu + cpu, cpu_s=each, wait_s=waited, allocated=1, allowed=1)
        for cpu, (each, waited) in enumerate(zip(run, [*wait, *[0] * len(run)])))


def clocks(*mhz):
    return "".join(f"COUNTER G {cpu} {SECOND} {each * 10**6}\n" for cpu, each in enumerate(mhz))


def rank(pid, cpu, in_mpi):
    return (line("process", f"app/{pid}", cpu_s=1, job_number=7, last_cpu=cpu, allowed_cpus=1)
            + line("profile", f"7/app/{pid}/app", samples=20 - in_mpi)
            + line("profile", f"7/app/{pid}/libmpi.so.40", samples=in_mpi))


@pytest.fixture
def write(tmp_path):
    """`rows` is each record's text, or a function of its number. `idle` has a share a CPU."""
    def write_host(rows, host="a", idle=(0, 0), steal=0, seconds=10, facts=""):
        def times(n):
            return "".join(stat(cpu, round(n * 100 * (1 - share - steal)), round(n * 100 * share))
                           [:-len("0 0 0\n")] + f"{round(n * 100 * steal)} 0 0\n"
                           for cpu, share in enumerate(idle))

        (tmp_path / f"{host}.log").write_text(header(host, facts + SCHEMAS, times(0)) + "".join(
            record(n, rows(n) if callable(rows) else rows, times(n))
            for n in range(1, seconds + 1)))
        return tmp_path

    return write_host


def daemon_for_a_while(name="backupd"):
    return lambda n: (job(run=(1, 0.5), wait=(0, 0.5), owner_uid=65534) + line(
        "process", f"{name}/99", cpu_s=0.5, job_number=None, last_cpu=1, allowed_cpus=1)
        if 3 <= n <= 8 else job(owner_uid=65534))


def test_a_line_for_each_check_found_ones_first(write):
    write(job(), "a")
    text = explain("--format", "json", write(daemon_for_a_while(), "b")).stdout
    first, *rest = lines = [json.loads(each) for each in text.splitlines()]
    assert first.pop("advice") and first == dict(
        job="7", host="b", finding="neighbour", state="found", rank=1, share=0.075,
        culprit="backupd/99", text="It lost 8% of its CPU time to backupd/99 on core 1 of b, "
                                   "from 22:13:22 to 22:13:28 UTC.")
    assert sorted(each["finding"] for each in lines) == sorted(NAMES)
    assert {(each["state"], each["rank"], each["share"]) for each in rest} == {
        ("clear", None, None), ("not_checked", None, None)}


def test_report_has_the_same_findings_whatever_it_selects(write):
    logs = write(daemon_for_a_while())
    heading, screen = explain("--job", 7, logs).stdout.split("\n\n", 1)
    assert heading.startswith(f"Job 7: {pwd.getpwuid(65534).pw_name}, 2 cores on a, 10 s from")
    for options in [], ["--scope", "job"], ["--node-only"], ["--total"]:
        assert screen in read("--job", 7, *options, logs).stdout
    assert "to backupd/99" in read("--job", 7, "--format", "html", logs).stdout


def test_the_list_has_the_sickest_first(write):
    logs = write(job(1, [1]) + job(2, [0.2], [0.8], 1) + job(3, [0.8], [0.2], 1))
    _, *lines = explain(logs).stdout.splitlines()
    assert [each.split()[0] for each in lines[:3]] == ["2", "3", "1"]
    assert lines[0].endswith("neighbour 80% (job 3)") and "nothing found in" in lines[2]


def test_one_core_of_many_counts(write):
    verdicts = Verdicts(7, write(job(run=[0.5] + [1] * 63, wait=[0.5]), idle=[0] * 64))
    assert "that was 50% of the time" in verdicts.check("neighbour", 0.008, "core 0")
    assert verdicts.found() == ["neighbour"]


def test_a_sleeping_job_is_not_slowed_by_short_waits(write):
    assert Verdicts(7, write(job(run=[0.005], wait=[0.01]))).found() == []


def test_a_short_jobs_launch_is_not_idleness(write):
    assert Verdicts(7, write(job(run=[0.78] * 2), idle=[0.22] * 2, seconds=2)).found() == []
    Verdicts(7, write(job(run=[0.78] * 2), idle=[0.22] * 2, seconds=60)).check("idle_cores")


def test_steal(write):
    Verdicts(7, write(job(), steal=0.3)).check("steal", 0.3, "cores 0-1")


def test_a_limit_that_the_log_does_not_show_is_not_put_down_to_the_user(write):
    verdicts = Verdicts(7, write(job(run=[0.3], wait=[0.7], throttled_s=None), idle=(0.7, 1)))
    assert verdicts.found() == []
    assert "as under a quota" in verdicts["throttled"]["text"]


def test_what_was_not_counted_is_not_called_idle_or_clear(write):
    verdicts = Verdicts(7, write(line("job", 7, **dict.fromkeys(JOB_FIELDS)), idle=(1, 1)))
    assert {each["state"] for each in verdicts.values()} == {"not_checked"}
    assert "nothing could be checked" in verdicts.screen


def test_a_straggler_on_one_of_many_hosts(write):
    for host in "abcd":
        logs = write(job() + rank(10, 0, 10) + rank(11, 1, 0 if host == "c" else 10), host)
    verdicts = Verdicts(7, logs)
    verdicts.check("imbalance", 7 / 16, "app/11")
    assert verdicts["imbalance"]["host"] == "c" and verdicts.found() == ["imbalance"]


def test_a_host_that_works_longer(write):
    for host in "abcd":
        in_mpi = 0 if host == "c" else 10
        logs = write(job() + rank(10, 0, in_mpi) + rank(11, 1, in_mpi), host)
    Verdicts(7, logs).check("imbalance", 3 / 8, "c")


@pytest.mark.parametrize("processes, found", [
    ([(0.15, 0.03), (0.35, 0.55), (0.35, 0.55)], ["neighbour"]),
    ([(0.11, 0.3), (0.36, 0.54), (0.36, 0.54)], ["neighbour"]),
    ([(0.05, 0.42), (0.36, 0.54), (0.36, 0.54)], ["neighbour"]),
    ([(0.36, 0.64), (1, 0)], ["neighbour"]),
    ([(0.15, 0.15), (0.5, 0.5)], ["neighbour", "imbalance"])])
def test_a_neighbour_neither_makes_nor_hides_an_imbalance(write, processes, found):
    """Each process has its CPU time and its wait. Of three, the first only starts the others."""
    run, wait = (sum(times) for times in zip(*processes))
    logs = write(job(run=[run / 2] * 2, wait=[wait / 2] * 2) + "".join(
        line("process", f"fio/{10 + i}", cpu_s=cpu_s, wait_s=wait_s, job_number=7, allowed_cpus=2)
        for i, (cpu_s, wait_s) in enumerate(processes)))
    assert Verdicts(7, logs).found() == found


def test_the_noise_of_sampling_makes_no_straggler(write):
    chance = random.Random(1)
    logs = write(lambda n: job(run=[1] * 128) + "".join(
        rank(cpu + 1, cpu, sum(chance.random() < 0.5 for _ in range(20))) for cpu in range(128)),
        idle=[0] * 128, seconds=3)
    assert Verdicts(7, logs).found() == ["mpi_wait"]


@pytest.mark.parametrize("waits", [dict(io_wait_s=0.9), dict(blocked_threads=1)])
def test_the_busiest_mount_is_named(write, waits):
    logs = write(job(run=[0.1], **waits) + line("fs", "/scratch", write_s=0.5, metadata_s=0.4)
                 + line("disk", "sda", write_s=0.6), idle=(0.9, 1))
    verdicts = Verdicts(7, logs)
    verdicts.check("io_wait", 0.9, "/scratch")
    assert verdicts.found() == ["io_wait"]


@pytest.mark.parametrize("found, mib", [
    (True, lambda n: 1000 + 3 * n + n % 5 * 20),
    (False, lambda n: min(n, 40) * 50),
    (False, lambda n: 1000 + 900 * (n > 150)),
    (False, lambda n: 1000 + n % 100 * 10),
])
def test_only_steady_growth_is_a_finding(write, found, mib):
    logs = write(lambda n: job(rss_bytes=mib(n) << 20), seconds=300)
    assert Verdicts(7, logs).found() == ["memory_growth"] * found


def test_file_cache_at_the_limit_is_no_finding(write):
    logs = write(job(rss_bytes=1e8, memory_peak_bytes=1e9, memory_limit_bytes=1e9,
                     file_write_bytes=1e8))
    assert Verdicts(7, logs)["memory_limit"]["state"] == "clear"


def test_an_idle_gpu(write):
    logs = write(job() + line("gpu", "gpu0", busy_s=0.9) + line("gpu", "gpu1", busy_s=0.1)
                 + line("gpu", "gpu2") + line("jobgpu", "7/gpu0", busy_s=0.9, held_s=1)
                 + line("jobgpu", "7/gpu1", busy_s=0.1, held_s=1))
    assert "10% of the time. Of its 2 GPUs" in Verdicts(7, logs).check("idle_gpu", None, "gpu1")


def test_a_gpu_that_is_not_its_own(write):
    logs = write(job(run=[1]) + line("gpu", "gpu0"))
    assert Verdicts(7, logs)["idle_gpu"]["state"] == "clear"


def test_a_core_below_the_base_clock(write):
    text = Verdicts(7, write(clocks(2100, 1000) + job())).check("low_clock", 0.25, "core 1")
    assert text == "Core 1 ran at 1000 MHz, against a base clock of 2000 MHz."


def test_a_host_slower_than_the_others(write):
    for host, mhz in dict(a=3000, b=2100, c=3000).items():
        logs = write(clocks(mhz, mhz) + job(), host)
    assert "Its cores on b ran at 2100 MHz" in Verdicts(7, logs).check("low_clock", 0.1)


def test_a_sleeping_core_may_be_slow(write):
    logs = write(clocks(2100, 800) + job(run=(1, 0.1)), idle=(0, 0.9))
    assert Verdicts(7, logs)["low_clock"]["state"] == "clear"


@pytest.mark.parametrize("counts, words", [
    (dict(symbol_errors=30, link_downed=1), "counted 10 link_downed, 300 symbol_errors."),
    (dict(xmit_wait=1e9), "was congested"),
    (dict(xmit_wait=1e6), None),
])
def test_link_errors(write, counts, words):
    verdicts = Verdicts(7, write(job() + line("port", "mlx5_0:1", xmit_bytes=1e9)
                                 + line("port", "mlx5_1:1", xmit_bytes=1e9, **counts)))
    if words:
        assert words in verdicts.check("link_errors", None, "mlx5_1:1")
    else:
        assert verdicts["link_errors"]["state"] == "clear"


def test_a_name_cannot_steer_the_terminal(write):
    logs = write(daemon_for_a_while("x%1b[2J%0ay"))
    for options in [], ["--job", 7]:
        assert "x?[2J?y/99" in explain(*options, logs).stdout
    assert Verdicts(7, logs)["neighbour"]["culprit"] == "x\x1b[2J\ny/99"


def test_no_job_is_an_error_with_its_cure(write):
    assert "no job '8'; without --job" in explain("--job", 8, write(job()), status=1).stderr
    assert "sample with --jobs" in explain(write(clocks(1)), status=1).stderr


def test_what_is_no_job_or_no_log_is_called_so(write):
    logs = write(job() + job("other"))
    assert "outside all jobs" in explain("--job", "other", logs, status=1).stderr
    for program in "/bin/sh", "mpirun":
        assert "put -- before it" in explain(program, status=1).stderr
    assert "put --" not in explain(logs / "lost.log", status=1).stderr


def test_a_job_that_slept_is_not_said_to_have_waited(write):
    screen = Verdicts(7, write(job(run=[0.001], wait=[0.003]))).screen
    assert "It slept nearly all the time" in screen and "waiting" not in screen


def test_time_is_not_divided_where_the_wait_is_unknown(write):
    rows = line("job", 7, cpu_s=0.3, wait_s=None, io_wait_s=None, throttled_s=None, end_s=None)
    screen = Verdicts(7, write(rows)).screen
    assert "It kept 0.3 cores busy" in screen and "100%" not in screen


def test_the_text_report_has_only_the_top_of_a_profile(write):
    logs = write(job() + "".join(line("profile", f"7/cc/{pid}/libc.so.6", samples=pid)
                                 for pid in range(1, 201)))
    text = read("--total", logs).stdout
    assert "the busiest 15 of 200" in text
    assert re.findall(r"7/cc/(\d+)/", text) == [str(pid) for pid in range(200, 185, -1)]


def test_a_symptom_is_not_listed_as_clear(write):
    screen = Verdicts(7, write(job(run=(1, 0.2)), idle=(0, 0.8))).screen
    assert "imbalance: It lost" in screen and "Explained by the above: idle_cores\n" in screen
    assert screen.count("idle_cores") == 1


def test_the_screen_fits_the_terminal(write):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([READER, "explain", "--job", "7", write(daemon_for_a_while())], stdout=theirs,
                   check=True)
    shown = ""
    while "link_errors" not in shown:
        shown += os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "backupd/99" in shown and max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("facts, state", [("", "found"), (COMMAND, "clear")])
def test_a_command_has_not_asked_for_its_hosts_gpus(write, facts, state):
    logs = write(job() + line("gpu", "gpu0", memory_bytes=2 << 30), facts=facts)
    assert Verdicts(7, logs)["idle_gpu"]["state"] == state


def test_a_command_has_not_asked_for_its_hosts_cores(write):
    verdicts = Verdicts(7, write(job(run=(1, 0)), idle=(0, 1), facts=COMMAND))
    assert "that it could run on" in verdicts.check("idle_cores")
    assert "ask for" not in verdicts["idle_cores"]["advice"]


@pytest.mark.parametrize("wait, found", [(0, []), (0.6, ["throttled"])])
def test_a_command_loses_only_its_own_wait_to_a_shared_quota(write, wait, found):
    logs = write(job(run=[0.001], wait=[wait], throttled_s=0.6), facts=COMMAND)
    assert Verdicts(7, logs).found() == found


@pytest.mark.parametrize("mib, state", [(50, "clear"), (95, "found"), (150, "not_checked")])
def test_a_command_near_the_memory_limit_around_it(write, mib, state):
    logs = write(job(rss_bytes=mib << 20, memory_peak_bytes=None, memory_limit_bytes=100 << 20),
                 facts=COMMAND)
    verdict = Verdicts(7, logs)["memory_limit"]
    assert verdict["state"] == state and (state != "found" or "95% of" in verdict["text"])


def test_memory_does_not_grow_with_a_jobs_processes_or_the_cpus_of_past_jobs(write):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))

    logs = write(lambda n: job() + job(1000 + n, [0] * 128, start_s=START_S + n - 1,
                                       end_s=START_S + n) + "".join(
        line("process", f"cc/{n * 100 + i}", cpu_s=0.02, job_number=7) for i in range(100)),
        seconds=700)
    assert len(explain(logs, preexec_fn=limit).stdout.splitlines()) == 704


@pytest.mark.parametrize("seed", range(20))
def test_any_numbers_give_sound_output(write, seed):
    chance = random.Random(seed)
    usual = {field: chance.choice([None, 0, 0.3, 1, 7, 1e4, 1e10])
             for fields in FIELDS.values() for field in fields}

    def row(scope, name, cpu="-"):
        return line(scope, name, cpu, **{
            field: usual[field] if chance.random() < 0.8 else chance.choice([None, 0, 0.6, 1e10])
            for field in FIELDS[scope] if field not in ("start_s", "end_s")})

    for host in "ab":
        logs = write(lambda n: clocks(chance.randrange(3000), 0) + "".join(row(*each) for each in [
            ("job", 7), ("jobcpu", 7, 0), ("jobcpu", 7, 5), ("process", "a/1"), ("process", "a/2"),
            ("profile", "7/a/1/libmpi.so.40"), ("profile", "7/a/2/a"), ("port", "p"), ("fs", "/"),
            ("gpu", "g"), ("jobgpu", "7/g")]), host, idle=(chance.random() / 2, 0), steal=0.2)
    verdicts = Verdicts(7, logs)
    assert not re.search(r"\b(nan|inf|null)\b| -\d+(%|\.| )", verdicts.screen)
    assert all(0 <= (each["share"] or 0) <= 1 for each in verdicts.values())
    page = explain("--job", 7, "--format", "html", logs).stdout
    assert json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["jobs"]


def test_the_page(write, browser, tmp_path_factory):  # noqa: F811
    page = tmp_path_factory.mktemp("page") / "job.html"
    name = "<img/src=x>"
    write(job() + rank(10, 0, 0) + rank(11, 1, 1), "a")
    logs = write(lambda n: daemon_for_a_while(name)(n) + rank(12, 0, 2), "b")
    explain("--job", 7, "--format", "html", "-o", page, logs)
    browser.open(page)
    assert f"to {name}/99 on core 1 of b" in browser.texts(".finding")[0]
    assert browser.texts(".panel h3") == ["Events", "CPU [cores]", "Waiting [threads]",
                                          "Memory [MiB]", "I/O [MB/s]"]
    browser.aim("CPU [cores]", 0.45).perform()
    assert browser.legend("CPU [cores]") == "running3.5its cores4"
    assert browser.texts("#tables td:first-child")[:3] == ["a app/10", "a app/11", "b app/12"]
    browser.script("const menu = document.getElementById('host'); menu.selectedIndex = 2;"
                   "menu.dispatchEvent(new Event('change'))")
    browser.aim("CPU [cores]", 0.45).perform()
    assert browser.legend("CPU [cores]") == "running1.5its cores2"
    read("--job", 7, "--format", "html", "-o", page, logs)
    browser.open(page)
    assert f"to {name}/99 on core 1 of b" in browser.texts(".verdict")[0]
    explain("--format", "html", "-o", page, logs)
    browser.open(page)
    assert name in browser.texts("td")[1] and not browser.texts("img")
