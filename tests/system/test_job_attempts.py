"""A requeued job, or a reused id, in logs written by hand."""

import pwd

import pytest

from logs import START_S, header, read, record, rows

SCHEMAS = """\
SCHEMA job -
FIELD cpu_s count 9
FIELD start_s peak 3
FIELD end_s level 3
FIELD owner_uid level 0
SCHEMA jobcpu -
FIELD cpu_s count 9
FIELD allocated peak 0
"""


def job(cpu_s, start, end, owner, name="7", seconds=1):
    """Times are seconds from START_S, or None."""
    start, end = ("-" if at is None else round((START_S + at) * 1000) for at in (start, end))
    return (f"JOB {name} - {seconds * 10**9} {cpu_s * 10**9} {start} {end} {owner}\n"
            f"JOBCPU {name} 0 {seconds * 10**9} {cpu_s * 10**9} 1\n")


def run_of(*records, host="a", at=0, boot=""):
    """One run of the sampler, with a record for each second from `at`."""
    return header(host, (boot and f"BOOT_ID {boot}\n") + SCHEMAS) + "".join(
        record(number + 1, lines, start=START_S + at + number)
        for number, lines in enumerate(records))


def uid_of(owner):
    return int(owner) if owner.isdigit() else pwd.getpwnam(owner).pw_uid


def listed(*arguments):
    """Each job in the text's list: its hosts, owner and CPU time."""
    table = [[cell.strip() for cell in line.split("|")[1:-1]]
             for line in read(*arguments).stdout.split("Jobs; --job")[1].splitlines()]
    return {row[0]: (int(row[1]), uid_of(row[2]), float(row[6].strip("*~ ")))
            for row in table if row and row[0] != "Job"}


TWO = {"7": (3, 1000), "7/2": (12, 2000)}
ONE = {"7": (15, 1000)}
ONE_HOST = {
    "ends, then starts": (TWO, run_of(job(1, 0, None, 1000), job(2, 0, 1.5, 1000),
                                      job(4, 2.5, None, 2000), job(8, 2.5, None, 2000))),
    "both in one record": (TWO, run_of(
        job(1, 0, None, 1000), job(2, 0, 1.2, 1000) + job(4, 1.4, None, 2000, "7/2"),
        job(8, 1.4, None, 2000, "7/2"))),
    "an end is logged twice": (TWO, run_of(
        job(1, 0, 0.999, 1000) + job(4, 1, None, 2000, "7/2"),
        job(2, 0, 0.999, 1000) + job(8, 1, None, 2000, "7/2"))),
    "the sampler forgets the number": (TWO, run_of(
        job(3, 0, 0.5, 1000) + job(4, 0.6, None, 2000, "7/2"))
        + run_of(job(8, None, None, 2000), at=5)),
    "the end was not seen": (TWO, run_of(job(3, 0, None, 1000))
                             + run_of(job(12, 5.5, None, 2000), at=5)),
    "neither end nor start was seen": (TWO, run_of(job(3, 0, None, 1000))
                                       + run_of(job(12, None, None, 2000), at=5)),
    "the node booted": ({"7": (3, 1000), "7/2": (12, 1000)}, run_of(
        job(3, 0, None, 1000), boot="1") + run_of(job(12, None, None, 1000), at=5, boot="2")),
    "only the sampler restarted": (ONE, run_of(job(3, 0, None, 1000))
                                   + run_of(job(12, None, None, 1000), at=5)),
    "the first of two cgroups goes": (ONE, run_of(job(3, 0, None, 1000),
                                                  job(12, 0.5, None, 1000))),
}


@pytest.mark.parametrize("case", ONE_HOST)
def test_attempts_on_one_host(case, log):
    expected, text = ONE_HOST[case]
    log.write_text(text)
    total = rows("--total", "--job", "7", log)
    assert set(total.where(scope="job").column("name")) == set(expected)
    for name, (cpu_s, owner) in expected.items():
        for scope in "job", "jobcpu":
            assert total.value(scope=scope, name=name, metric="cpu_s", state=None) == cpu_s
        assert total.value(scope="job", name=name, metric="owner_uid") == owner
    assert total.value(scope="job", name="7", metric="start_s") < START_S + 1
    assert listed(log) == {name: (1, owner, cpu_s) for name, (cpu_s, owner) in expected.items()}


def stay(host, start, end, cpu_s, owner=1000):
    return run_of(job(cpu_s, start, end, owner, seconds=end - start), host=host, at=start)


@pytest.mark.parametrize("stays, expected", [
    # Requeued to other hosts, and to some of the same.
    ([("a", 0, 100, 1), ("b", 300, 400, 2), ("c", 301, 400, 4)],
     {"7": (1, 1000, 1), "7/2": (2, 1000, 6)}),
    ([("a", 0, 100, 1), ("b", 0, 101, 2), ("a", 101, 200, 4), ("c", 102, 200, 8)],
     {"7": (2, 1000, 3), "7/2": (2, 1000, 12)}),
    # Another user's job gets the id at once.
    ([("b", 0, 100, 1), ("a", 101, 200, 2, 2000)], {"7": (1, 1000, 1), "7/2": (1, 2000, 2)}),
    # Two steps of one job use b, while its script runs on a.
    ([("a", 0, 900, 1), ("b", 10, 100, 2), ("b", 500, 600, 4)], {"7": (2, 1000, 7)}),
])
def test_attempts_across_hosts(stays, expected, tmp_path):
    for number, each in enumerate(stays):
        (tmp_path / f"{number}.log").write_text(stay(*each))
    assert listed(tmp_path) == expected
    lines = read("--job", "7", tmp_path).stdout.splitlines()
    assert [line for line in lines if line.startswith("Job ")] == [f"Job {n}" for n in expected]
