"""Jobs in reports, from logs written by hand."""

import json
import re
import resource

import pytest

from logs import START_S, header, read, record, rows

SCHEMAS = """\
SCHEMA job -
FIELD cpu_s count 9
FIELD start_s level 3
FIELD end_s level 3
FIELD owner_uid level 0
FIELD allocated_cpus level 0
FIELD memory_peak_bytes peak 0
FIELD memory_limit_bytes level 0
FIELD INSTRUCTIONS count 0 I -
FIELD CYCLES count 0 C -
METRIC C/I CPI
SCHEMA jobcpu -
FIELD cpu_s count 9
FIELD allocated peak 0
SCHEMA port -
FIELD xmit_bytes count 0
"""
SECOND = 10**9
OWNER = 3999999  # has no name


def job(name, percents, start=0, peak_mib=10, cycles=2000):
    """One second of a job that has a core for each of `percents`, and 100 MiB."""
    busy_ns = [SECOND * percent // 100 for percent in percents]
    return (f"JOB {name} - {SECOND} {sum(busy_ns)} {(START_S + start) * 1000} "
            f"{(START_S + start + 1) * 1000} {OWNER} {len(percents)} {peak_mib << 20} {100 << 20} "
            f"1000 {cycles}\n"
            + "".join(f"JOBCPU {name} {cpu} {SECOND} {ns} 1\n" for cpu, ns in enumerate(busy_ns)))


def write(folder, **hosts):
    for host, lines in hosts.items():
        (folder / f"RUN:1-NODE:{host}.log").write_text(
            header(host, SCHEMAS) + record(1, lines + f"PORT mlx5_0:1 - {SECOND} 5000000\n"))
    return folder


def cells(text, first):
    """The rest of the table row that starts with this cell."""
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    return next(row[1:] for row in table if row[:1] == [first])


@pytest.fixture
def cluster(tmp_path):
    return write(tmp_path, a=job("007", [100, 100]) + job("7", [50]),
                 b=job("007", [100, 90], start=5, cycles=6000), c=job("7", [50]))


def test_the_list_has_each_job_once(cluster):
    text = read(cluster).stdout
    assert cells(text, "007")[:2] == ["2", str(OWNER)] and cells(text, "007")[5] == "3.900"
    assert cells(text, "7")[5] == "1.000"


def test_one_job_across_its_hosts(cluster):
    text = read("--job", "007", cluster).stdout
    assert cells(text, "Event") == ["a", "b", "all"]
    assert cells(text, "CYCLES") == ["2000", "6000", "8000"]
    assert list(map(float, cells(text, "CPI"))) == [2, 6, 4]
    assert cells(text, "a")[:2] == ["0-1", str(OWNER)]
    assert cells(text, "all")[2:4] == [cells(text, "a")[2], cells(text, "b")[3]]
    own, nodes = text.split("The whole of its nodes")
    assert "nothing found" in own and "Port out" in nodes and "Port" not in own


@pytest.mark.parametrize("form", ["csv", "json", "influx", "prom"])
def test_other_formats_leave_other_jobs_out(cluster, form):
    text = read("--job", "007", "--format", form, cluster).stdout
    lines = [line for line in text.splitlines() if "job" in line and not line.startswith("#")]
    assert len(lines) >= 8 and all("007" in line for line in lines)
    if form == "json":
        assert {json.loads(line)["name"] for line in lines} == {"007"}


def test_sums_over_hosts_do_not_add_up_times_or_owners(cluster):
    summed = rows("--group-by", "RUN", "--job", "007", cluster).where(scope="job")
    assert [summed.value(metric=name) for name in ("start_s", "end_s", "owner_uid", "cpu_s")] == [
        START_S, START_S + 6, OWNER, 3.9]


@pytest.mark.parametrize("hosts, finding", [
    (dict(a=job("1", [100, 60])), "core 0 worked 100% of the time, the other core 60%."),
    (dict(a=job("1", [100]), b=job("1", [60, 60])),
     "a worked 100% of the time, the other host 60%."),
    (dict(a=job("1", [100], peak_mib=95)),
     "with its file cache, reached 95% of the limit of 100 MiB."),
])
def test_findings_in_logs_of_the_first_release(tmp_path, hosts, finding):
    assert finding in " ".join(read("--job", "1", write(tmp_path, **hosts)).stdout.split())
    assert finding in read("--job", "1", "--format", "html", tmp_path).stdout


def test_an_id_cannot_steer_the_terminal(tmp_path):
    folder = write(tmp_path, a=job("x%1b[2J%0ay", [100]))
    for options in [], ["--job", "x\x1b[2J\ny"]:
        text = read(*options, folder).stdout
        assert "x?[2J?y" in text and "\x1b" not in text


@pytest.mark.parametrize("options", ["--format text", "--format html", "--group-by host"])
def test_a_list_of_jobs_keeps_no_row_for_each_of_their_cpus(log, options):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (16 << 20, 16 << 20))

    log.write_text(header(schemas=SCHEMAS) + "".join(
        record(number, job(f"j{number}", [100] * 300)) for number in range(1, 1001)))
    assert "j1000" in read("--total", *options.split(), log, preexec_fn=limit).stdout


@pytest.mark.parametrize("form", ["influx", "prom"])
def test_a_running_job_is_in_doubt_only_for_its_counts(tmp_path, form):
    text = read("--format", form, write(tmp_path, a=f"JOB 1 - {SECOND} - - - 0 - - - 5 -\n")).stdout
    assert re.findall(r'^bpfsample_doubt.*metric="?(\w+)', text, re.M) == ["cpu_s", "CYCLES", "CPI"]


def test_a_sampler_restarted_with_other_groups_does_not_double_a_job(log):
    log.write_text(header(schemas=SCHEMAS) + record(1, job("1", [100, 100]))
                   + header(schemas=SCHEMAS.replace("CYCLES", "STALLS"))
                   + record(1, job("1", [100, 100]), start=START_S + 1))
    hosts, *_, busy_cores, cpu_s, peak_mib = cells(read(log).stdout, "1")[:7]
    assert (hosts, busy_cores, cpu_s, peak_mib) == ("1", "2.000", "4.000", "10.00")
