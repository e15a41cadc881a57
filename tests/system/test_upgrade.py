"""Logs that an older release began, and a newer one went on with."""

import pytest

from logs import START_S, header, read, record, rows

OLD = "SCHEMA disk -\n" + "".join(
    f"FIELD {name} count 0\n" for name in ("read_bytes", "reads", "writes"))
OLD += "FIELD queue level 0\n"
NEW = OLD.replace("FIELD queue", "FIELD read_s count 0\nFIELD write_s count 0\nFIELD queue")


def one_run(schemas, second, host="a"):
    values = "1000000 2 3 1 1 7" if schemas == NEW else "3000000 20 30 9"
    return header(host, schemas) + record(1, f"DISK sda - 1000000000 {values}\n",
                                          start=START_S + second)


def by_metric(found):
    table = {row["metric"]: (row["value"], row["state"]) for row in found}
    assert len(table) == len(found)
    return table


@pytest.mark.parametrize("order", [(OLD, NEW), (NEW, OLD)], ids=["upgrade", "downgrade"])
def test_a_total_runs_on_when_a_source_gains_fields(order):
    text = "".join(one_run(schemas, 5 * i) for i, schemas in enumerate(order))
    assert by_metric(rows("--total", "-", input=text)) == {
        "read_bytes": ("4000000", "ok"), "reads": ("22", "ok"), "writes": ("33", "ok"),
        "read_s": ("1", "partial"), "write_s": ("1", "partial"),
        "queue": ("7" if order[1] == NEW else "9", "ok"), "Disk read [MB/s]": ("2", "ok"),
        # The time of 5 requests is not that of all 55.
        "Disk await [ms]": ("", "missing")}


@pytest.mark.parametrize("order", [(OLD, NEW), (NEW, OLD)], ids=["old first", "new first"])
def test_a_group_adds_up_hosts_of_both_releases(tmp_path, order):
    (tmp_path / "NN:2").mkdir()
    for host, schemas in zip("ab", order):
        (tmp_path / "NN:2" / f"{host}.log").write_text(one_run(schemas, 0, host))
    found = by_metric(rows("--group-by", "NN", "--scope", "disk", tmp_path))
    assert (found["reads"], found["queue"], found["read_s"]) == (
        ("22", "ok"), ("16", "ok"), ("1", "partial"))


def test_prometheus_counters_run_on():
    text = read("--format", "prom", "-", input=one_run(OLD, 0) + one_run(NEW, 5)).stdout
    assert 'bpfsample_disk_reads_total{host="a",name="sda"} 22\n' in text
    assert "doubt{" not in text
