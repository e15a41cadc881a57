"""Several logs in one file, as cat leaves them."""

import gzip

import pytest

from lab import Rows
from logs import START_S, header, read, record, stat, synthetic


def log_of(count, host="a", start=START_S, ticks=0):
    return header(host, opening=stat(0, ticks)) + "".join(
        record(number + 1, proc=stat(0, ticks + 100 * (number + 1)), start=start + number)
        for number in range(count))


def total(text):
    done = read("--format", "csv", "--total", "-", input=text)
    found = Rows.parse(done.stdout).where(host="a", cpu="")
    assert found.value(metric="user_s") * 100 == found.value(metric="INSTRUCTIONS")
    return found.value(metric="user_s"), done.stderr


@pytest.mark.parametrize("lengths", [(3, 3), (2, 3), (3, 2), (1, 2, 3, 3)])
def test_a_copy_counts_once(lengths):
    seconds, message = total(log_of(2, "b").join(map(log_of, lengths)))
    assert seconds == 3 and message.count("\n") == 1 and "counted already" in message


def test_a_copy_counts_once_when_packed_or_sought(log):
    text = synthetic("--records", 300, "--gap-at", 100)
    for options in ["--total"], ["--from", START_S + 900, "--to", START_S + 2500]:
        expected = read("--format", "csv", *options, "-", input=text).stdout
        shorter = text[:text.index(f"TIMESTAMP {START_S + 2000}")]
        for content in ((text * 2).encode(), (shorter + text).encode(),
                        gzip.compress(text.encode()) * 2):
            log.write_bytes(content)
            assert read("--format", "csv", *options, log).stdout == expected


def test_runs_in_any_order_are_no_copies():
    assert total("".join(log_of(2, start=START_S + start) for start in (0, 20, 10))) == (6, "")


def test_a_run_after_a_step_of_the_clock_is_known_by_its_uptime():
    text = log_of(3) + log_of(3, ticks=300)
    assert total(text) == (6, "")
    assert total(text * 2)[0] == 6
