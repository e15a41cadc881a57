"""A job is found without reading the rest, and the number of cores changes no byte."""

import gzip
import os
import random
import re
import shutil
import subprocess
import zlib

import pytest

from logs import READER, START_S, read, rows, synthetic

CPUS = sorted(os.sched_getaffinity(0))
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="one CPU starts no threads")


def outcome(*arguments, cpus=CPUS):
    done = subprocess.run(["taskset", "-c", ",".join(map(str, cpus)), READER, *map(str, arguments)],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)
    return done.returncode, done.stdout


def members(data):
    while data:
        unpacker = zlib.decompressobj(31)
        unpacker.decompress(data)
        yield data[:len(data) - len(unpacker.unused_data)]
        data = unpacker.unused_data


def piped(log, *options):
    """A pipe cannot seek, so all of it is decoded."""
    data = log.read_bytes()
    return rows(*options, "-",
                input=(gzip.decompress(data) if log.suffix == ".gz" else data).decode())


@pytest.mark.parametrize("seed", range(8))
def test_a_job_is_what_reading_it_all_gives(tmp_path, seed):
    rng = random.Random(seed)
    records, length = rng.randrange(300, 900), rng.choice([1, 3, 50, 256])
    runs = ["--run-records", rng.choice([200, 256, 257])] if seed & 2 else []
    synthetic("--records", records, "--jobs", 2, "--job-records", length, "-o", tmp_path,
              "-i", rng.choice(["250ms", "10"]), *runs, *["--gzip"] * (seed & 1))
    log, = tmp_path.iterdir()
    last = 2 * ((records - 1) // length + 1)
    for job in 1, last, last + 1, 2 * (256 // length) + 1, *rng.choices(range(1, last), k=2):
        for options in [], ["--total"], ["--total", "--to", START_S + rng.randrange(5, 5000)]:
            found = rows("--job", job, *options, log)
            assert found == piped(log, "--job", job, *options)
            assert options or bool(found) == (job <= last)


@pytest.mark.parametrize("options", [
    ["--tables"], ["--gzip", "--tables"], ["--gzip", "--run-records", 700]], ids=str)
def test_the_rest_is_not_decoded(tmp_path, options):
    synthetic("--records", 2000, "--hosts", 2, "--jobs", 1, "--job-records", 4, "--job-hosts", 1,
              "-o", tmp_path, *options)
    wanted = [outcome(command, "--job", 20, tmp_path) for command in ("report", "explain")]
    assert [status for status, _ in wanted] == [0, 0]
    for log in tmp_path.iterdir():
        data = bytearray(log.read_bytes())
        data[len(data) * 4 // 5] ^= 0xff
        log.write_bytes(data)
    assert read("--total", tmp_path, status=1).stderr.count("damaged") == 2
    assert [outcome(command, "--job", 20, tmp_path) for command in ("report", "explain")] == wanted


def test_more_jobs_than_an_index_joins(tmp_path):
    synthetic("--records", 70, "--jobs", 300, "-o", tmp_path)
    log = tmp_path / "node0001.log"
    assert max(map(len, re.findall("^INDEX.*", log.read_text(), flags=re.M))) < 30000
    for job in 1, 301, 9000, 21000:
        found = rows("--job", job, log)
        assert found and found == piped(log, "--job", job)


@pytest.mark.parametrize("change", ["unpacked", "repacked", "crlf", "inserted", "cut", "damaged"])
def test_a_changed_file_hides_no_job(tmp_path, change):
    synthetic("--records", 600, "--jobs", 1, "--gzip", "-o", tmp_path)
    log = tmp_path / "node0001.log.gz"
    writes = list(members(log.read_bytes()))
    text = gzip.decompress(b"".join(writes))
    log.write_bytes({
        "unpacked": text,
        "repacked": gzip.compress(text),
        "crlf": text.replace(b"\n", b"\r\n"),
        "inserted": b"".join([*writes[:300], gzip.compress(b"a note\n", mtime=0), *writes[300:]]),
        "cut": b"".join(writes[:300] + writes[310:]),
        "damaged": b"".join([*writes[:512], bytes(len(writes[512])), *writes[513:]]),
    }[change])
    for job in 1, 100, 400, 600:
        _, output = outcome("report", "--job", job, "--format=csv", "--metric=cpu_s", log)
        assert output.count(f",job,{job},".encode()) == 1


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With damage, copies, a file of two hosts, a host hidden in another's file, and a stray."""
    folder = tmp_path_factory.mktemp("fleet")
    options = "--hosts", 12, "--records", 300, "--jobs", 2, "--job-records", 70, "--cpus", 8
    synthetic(*options, "--job-hosts", 9, "-o", folder / "NN:1")
    synthetic(*options, "--start", START_S + 9000, "--gzip", "-o", folder / "NN:2")
    plain, packed = (sorted((folder / name).iterdir()) for name in ("NN:1", "NN:2"))
    for log in plain[1], plain[7], packed[2], packed[10]:
        data = bytearray(log.read_bytes())
        data[len(data) // 3] ^= 0xff
        log.write_bytes(data)
    for log in plain[3], plain[9]:
        shutil.copy(log, f"{log}.copy")
    plain[4].write_bytes(plain[4].read_bytes() + plain[6].read_bytes())
    plain[6].unlink()
    own, other = (list(members(packed[host].read_bytes())) for host in (0, 11))
    packed[0].write_bytes(b"".join(own[:100] + other[:20] + own[:1] + own[100:]))
    packed[11].unlink()
    (folder / "notes").write_text("not a log\n")
    return folder


@needs_two_cpus
@pytest.mark.parametrize("command", [
    "report", "report --total", "report --total --format csv", "report --format csv --node-only",
    "report --format json --job 3", "report --job 3", "report --total --format csv --job 5",
    "report --group-by NN", "report --format html", "report --format prom", "report --fine",
    "report --total --from -10m", "report --host none", "report --metric CPI --host node000[12]",
    "explain", "explain --job 3"])
def test_the_cores_change_no_byte_message_or_status(fleet, command):
    status, output = outcome(*command.split(), fleet, cpus=CPUS[:1])
    assert status in (0, 1) and b"left out" in output
    assert outcome(*command.split(), fleet) == (status, output)


def test_a_host_in_the_middle_of_anothers_file_is_counted(fleet):
    _, output = outcome("report", "--total", "--format=csv", "--scope=job", "--metric=cpu_s",
                        fleet / "NN:2")
    assert output.count(b",node0012,") == 2


@needs_two_cpus
def test_hosts_that_wait_for_their_turn_take_little_memory(tmp_path):
    synthetic("--hosts", 4, "--cpus", 128, "--records", 800, "--gzip", "-o", tmp_path / "logs")
    subprocess.run(["time", "-f", "%M", "-o", tmp_path / "kib", READER, "report", "--format=prom",
                    tmp_path / "logs"], stdout=subprocess.DEVNULL, check=True)
    assert int((tmp_path / "kib").read_text()) < 32 << 10


@pytest.mark.parametrize("format", ["text", "html"])
def test_hosts_that_are_packed_away_lose_no_core(tmp_path, format):
    """Among over 32 hosts, only one at a time has its CPUs' rows unpacked."""
    synthetic("--hosts", 40, "--cpus", 6, "--records", 8, "--slow-host", 35, "-o", tmp_path)
    logs = [log.read_text() for log in sorted(tmp_path.iterdir())]
    whole = read("--total", "--format", format, tmp_path).stdout
    assert re.search(r'Worst core(: +node0035 core 5,|","host":"node0035","cpu":5,)', whole)
    # In a pipe, each host comes back after all the others.
    halves = [log[:log.index(f"TIMESTAMP {START_S + 40}")] for log in logs]
    assert read("--total", "--format", format, "-", input="".join(halves + logs)).stdout == whole
