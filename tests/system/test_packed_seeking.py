"""Times are found in the sampler's gzip logs without unpacking the rest."""

import gzip
import random

import pytest

from logs import START_S, closed, header, read, rows, stat, synthetic


def random_writes(rng):
    """With restarts, steps of the clock, new fields, and records of uneven size."""
    writes, wall, uptime, sequence, run_start, back, fields = [], START_S, 1, 0, 1, 0, 1
    changes = rng.sample(range(1, 600), rng.choice([0, 1, 2, 5])) + [rng.choice([0, 3])]
    scale = rng.choice([1, 1, 10])  # A member may be longer than a read.
    noise = 1000 * scale
    for index in range(600):
        text = ""
        if index == 0 or index in changes:
            kind = rng.choice(["fields", "fields", "restart", "step"])
            fields += 1
            wall -= 50 * (kind == "step")
            if kind == "restart":
                uptime, wall, sequence, run_start = uptime + 9, wall + 9, 0, uptime + 9
            text = header(schemas="BOOT_ID b\nINTERVAL_NS 1000000000\nSCHEMA disk -\n" + "".join(
                f"FIELD f{field} count 0\n" for field in range(fields)), opening=stat(0, uptime))
            back = 0
        if rng.random() < 0.02:
            noise = rng.choice([700, 1000, 1500]) * scale
        sequence += 1
        text += closed(
            f"TIMESTAMP {wall}\nPERFQUERY 0 {wall}000\nPERFQUERY 1 {wall + 1}000\n"
            f"{stat(0, uptime + 1)}RECORD {10**9} {back + len(text)} {uptime * 10**9} "
            f"{run_start * 10**9}\nDISK a - {10**9}{f' {index}' * fields}\n"
            f"NOISE {rng.randbytes(noise).hex()}\n", f"END {sequence}")
        back, wall, uptime = back + len(text), wall + 1, uptime + 1
        writes.append(text.encode())
    return writes


@pytest.mark.parametrize("seed", range(8))
def test_any_time_of_a_packed_log_is_what_reading_it_all_gives(tmp_path, seed):
    rng = random.Random(seed)
    writes = random_writes(rng)
    log = tmp_path / "log.gz"
    log.write_bytes(b"".join(gzip.compress(text, 1, mtime=0) for text in writes))
    options = "--scope", "disk,time", "--metric", "f*,user_s"
    whole = rows(*options, "-", input=b"".join(writes).decode())
    assert rows(*options, log) == whole
    for start in START_S, *rng.sample(range(START_S, START_S + 600), 6):
        assert rows(*options, "--from", start, "--to", start + 3, log) == [
            row for row in whole if start <= float(row["start"]) < start + 3]


@pytest.mark.parametrize("runs", [[], ["--run-records", 700]], ids=["one run", "restarts"])
def test_what_is_not_asked_for_is_not_unpacked(tmp_path, runs):
    synthetic("--gzip", "--records", 2000, *runs, "-o", tmp_path)
    log = tmp_path / "node0001.log.gz"
    wanted = rows("--from", "-1m", log)
    data = bytearray(log.read_bytes())
    data[len(data) * 4 // 5] ^= 0xff
    log.write_bytes(data)
    assert len(set(wanted.column("end"))) == 6 and rows("--from", "-1m", log) == wanted
    # Damage within the time is named by its line in the whole file.
    named = read("--total", log, status=1).stderr
    assert read("--total", "--from", START_S + 9000, log, status=1).stderr == named
