"""report --format html, in Chromium."""

import json
import re
import resource
import subprocess

import pytest

import logs
from browser import Browser
from lab import BPFSAMPLE, ROOT, bpfsample, needs_root, run, wait_until

BLUE, ORANGE = (0x1f, 0x66, 0xb3), (0xd9, 0x62, 0x0f)
PALEST, DARKEST, NO_DATA = (253, 246, 214), (74, 18, 92), (0xd5, 0xda, 0xe0)


@pytest.fixture(scope="module")
def browser():
    chromium = Browser()
    yield chromium
    chromium.driver.quit()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a log's text, or of the arguments."""
    def open_page(*arguments, text=None):
        page = tmp_path / "page.html"
        logs.read("--format", "html", "-o", page, *(arguments or ["-"]), input=text)
        browser.open(page)
        return page

    yield open_page
    browser.check_console()


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])


def places(pixels, *colours):
    """The (column, row) of each pixel that is nearly opaque and nearly of one of these colours."""
    near = {pixel for pixel in set().union(*pixels) for colour in colours
            if pixel[3] > 150 and all(abs(a - b) < 12 for a, b in zip(pixel, colour))}
    return [(x, y) for y, row in enumerate(pixels) for x, pixel in enumerate(row) if pixel in near]


def cpi_log(cpis, host="a"):
    """A record a second; None is a second with no record, and a text stands for the cycles."""
    return logs.header(host) + "".join(
        logs.record(i + 1, f"COUNTER G 0 1000000000 100 {cpi if str(cpi) == cpi else 100 * cpi}\n")
        for i, cpi in enumerate(cpis) if cpi is not None)


def test_one_host_has_summary_charts_tables_and_system(browser, show, log):
    log.write_text(logs.synthetic("--records", 60))
    page = show(log)
    totals = logs.rows("--total", log)
    assert browser.texts("h1") == ["node0001"]
    assert browser.texts(".tile strong")[0] == f"{totals.value(metric='CPI'):.3f}"
    for title in ("CPU [%]", "CPI", "L1I miss rate", "Port traffic, RDMA included [MB/s]",
                  "IP traffic [MB/s]", "Memory [GiB]"):
        pixels = browser.pixels(title)
        assert len({x for x, _ in places(pixels, BLUE, ORANGE)}) > len(pixels[0]) / 2, title
    assert places(browser.pixels("Cores"), DARKEST)
    assert f"{totals.value(metric='INSTR_RETIRED_ANY', cpu=3):,}" in browser.texts("#tables td")
    assert "6.1.0-synthetic" in browser.texts("#system td")
    assert "Permission is hereby granted" in browser.texts("footer pre")[0]
    assert {url for url in browser.requests() if not url.startswith("data:")} == {page.as_uri()}


@needs_root
def test_a_real_log(browser, show, log):
    bpfsample("-i", "50ms", "-n", 6, "-I", "lo", "-o", log)
    show(log)
    assert places(browser.pixels("Memory [GiB]"), BLUE)
    assert "6 records" in browser.texts("#subtitle")[0]


@pytest.mark.parametrize("hole", [None, "-"])
def test_gaps_stay_empty(browser, show, hole):
    show(text=cpi_log([2] * 4 + [hole] * 2 + [2] * 4))
    columns = {x for x, _ in places(browser.pixels("CPI"), BLUE)}
    left, width = min(columns), max(columns) - min(columns)
    empty = [(x - left) / width for x in range(left, left + width) if x not in columns]
    assert (min(empty), max(empty)) == pytest.approx((0.4, 0.6), abs=0.01)
    assert places(browser.pixels("Cores"), NO_DATA)
    browser.aim("CPI", 0.5).perform()
    assert browser.legend("CPI") == "no data"


def test_thinning_keeps_a_peak_a_dip_and_a_short_gap(browser, show):
    cpis = [2] * 30000
    cpis[7001], cpis[15003], cpis[22005] = 9, 1, None
    node = data_of(show(text=cpi_log(cpis)).read_text())["hosts"][0]["node"]
    assert len(node["slots"]) < 5000
    assert (min(node["tracks"][0]["low"]), max(node["tracks"][0]["high"])) == (1, 9)
    assert [(a[1], b[0]) for a, b in zip(node["slots"], node["slots"][1:]) if a[1] != b[0]] == [
        ((logs.START_S + 22005) * 1000, (logs.START_S + 22006) * 1000)]
    assert float(browser.texts(".chart .dygraph-axis-label-y")[-1]) >= 8
    chart = browser.pixels("CPI")
    assert any(pixel[3] and pixel[2] > pixel[0] + 100 for pixel in chart[len(chart) // 4])
    cores = browser.pixels("Cores")
    assert 1 <= len({x for x, _ in places(cores, DARKEST)}) <= 2
    assert 1 <= len({x for x, _ in places(cores, NO_DATA)}) <= 2


def test_cursor_and_zoom_are_shared(browser, show):
    show(text=cpi_log([1, 2, "300/scaled", 4] * 5))
    browser.aim("Cores", 2.5 / 20).perform()
    assert (browser.legend("CPI"), browser.legend("Cores")) == ("3~", "core 03~")
    assert browser.texts(".cursor[hidden]") == []
    browser.aim("CPI", 4.2 / 20).click_and_hold().perform()
    browser.aim("CPI", 4.8 / 20).release().perform()
    wait_until(lambda: not places(browser.pixels("Cores"), DARKEST))
    assert places(browser.pixels("Cores"), PALEST)
    browser.find("#unzoom").click()
    assert places(browser.pixels("Cores"), DARKEST)


def test_the_slow_host_stands_out_and_others_can_be_chosen(browser, show, tmp_path):
    logs.synthetic("--hosts", 16, "--slow-host", 7, "--records", 20, "-o", tmp_path / "logs")
    show(tmp_path / "logs")
    assert browser.texts(".finding strong")[:2] == ["node0007", "node0007 core 3"]
    assert browser.texts("tr:has(.stands-out) button") == ["node0007"]
    hosts = browser.pixels("Hosts")
    assert {y * 16 // len(hosts) for _, y in places(hosts, DARKEST)} == {6}
    assert places(browser.pixels("CPI"), ORANGE)
    assert browser.panel("Cores of node0007")
    browser.aim("Hosts", 0.5, 2.5 / 16).click().perform()
    wait_until(lambda: "Cores of node0003" in browser.texts("h3"))
    assert "Totals of node0003" in browser.texts("h2")


def test_a_thousand_hosts(browser, show, tmp_path):
    logs.synthetic("--hosts", 1000, "--slow-host", 777, "--records", 3, "-o", tmp_path / "logs")
    show(tmp_path / "logs")
    assert len(browser.texts("#summary tbody tr")) == 1000
    assert browser.texts(".finding strong")[0] == "node0777"
    assert "--host" in browser.texts("#over-time .note")[0]


def test_groups(browser, show, tmp_path):
    for nodes in 2, 3:
        logs.synthetic("--hosts", nodes, "-o", tmp_path / f"NN:{nodes}")
    show("--group-by", "NN", tmp_path)
    assert browser.texts("h1") == ["2 groups"]
    assert browser.texts("#summary td:nth-child(2)") == ["2", "3"]


@pytest.mark.parametrize("name", ["snapshot.txt", "likwid.txt", "likwid-mpirun.txt",
                                  "perf-stat.csv"])
def test_other_tools_files_show_their_counts(browser, show, name):
    path = ROOT / "tests" / "fixtures" / name
    show(path)
    counts = [row["value"] for row in logs.rows("--total", path)
              if row["value"].isdigit() and row["host"] in ("", *browser.texts("#host :checked"))]
    assert max(counts, key=int) in [text.replace(",", "") for text in browser.texts("#tables td")]


def test_short_runs_far_apart_can_be_seen(browser, show):
    show(text="".join(logs.header() + logs.record(1, start=logs.START_S + day * 86400)
                      for day in (0, 3, 9)))
    columns = {x for x, _ in places(browser.pixels("CPI"), BLUE)}
    assert len([x for x in columns if x - 1 not in columns]) == 3


def test_jobs_are_marked_from_start_to_end(browser, show):
    def job(name, start, end):
        times = [(logs.START_S + time) * 1000 if time else "-" for time in (start, end)]
        return f"JOB {name} - 1000000000 1 {times[0]} {times[1]}\n"

    show(text=logs.header(schemas=logs.JOB_SCHEMAS) + "".join(
        logs.record(second + 1, "COUNTER G 0 1000000000 100 200\n" + job("other", 0, 0)
                    + job("41", 1, 4 * (second == 3)) * (1 <= second <= 3)
                    + job("42", 6, 0) * (second >= 6))
        for second in range(10)))
    found = []
    for second in 0.5, 2.5, 5, 8:
        browser.aim("Jobs", second / 10).perform()
        found.append(browser.legend("Jobs"))
    assert found == ["", "41: ran 2023-11-14 22:13:21.000 to 22:13:24.000 UTC",
                     "", "42: seen 2023-11-14 22:13:26.000 to 22:13:30.000 UTC"]
    assert places(browser.pixels("Jobs"), (0xbc, 0xd6, 0xf0))
    assert len({x for x, _ in places(browser.pixels("CPI")[:8], (0x8a, 0x96, 0xa3))}) == 3


def test_the_longest_of_very_many_jobs_are_kept():
    start_ms = logs.START_S * 1000
    text = logs.header(schemas=logs.JOB_SCHEMAS) + "".join(logs.record(second + 1, "".join(
        f"JOB j{second}.{i} - {length}000000 1 {start_ms} {start_ms + length}\n"
        for i, length in enumerate([900] + [5] * 99))) for second in range(50))
    host = data_of(logs.read("--format", "html", "-", input=text).stdout)["hosts"][0]
    longest = {f"j{second}.0" for second in range(50)}
    assert len(host["jobs"]) <= 2000 and len(host["jobs"]) + host["jobsLeftOut"] == 5000
    assert (len(host["total"]["blocks"]), host["total"]["leftOut"]) == (2000, 3000)
    assert longest <= {job["name"] for job in host["jobs"]}
    assert longest <= {block["name"] for block in host["total"]["blocks"]}


@pytest.mark.parametrize("host_count", [1, 2])
def test_names_stay_text(browser, show, host_count):
    name = "</script><!--<img/src=x/onerror=alert(1)>&amp;\"'\\,:@DATA@$&\u2028"
    schemas = (f"INFO {name} {name}\nSCHEMA counter {name}\nFIELD {name} count 0 I -\n"
               f"METRIC I {name}\nMETRIC I CPI\nSCHEMA job -\nFIELD {name} count 0\n")
    show(text="".join(
        logs.header(name + "2" * i, schemas) + logs.record(
            1, f"COUNTER {name} 0 1000000000 {5 - i}\nJOB {name} - 1000000000 1\n")
        for i in range(host_count)))
    browser.aim(name, 0.5).perform()
    assert name in browser.legend(name)
    for selector in "h1" if host_count == 1 else ".finding strong", "#tables td", "#system td":
        assert name in browser.texts(selector)
    assert browser.texts("img") == [] and len(browser.texts("script")) == 2


def test_a_log_with_no_record_yet(browser, show):
    show(text=logs.header())
    assert browser.texts("#summary") == ["There is no record to show."]


def test_follow_replaces_the_page(log, tmp_path):
    def record_count():
        return page.exists() and data_of(page.read_text())["hosts"][0]["records"]

    page = tmp_path / "page.html"
    log.write_text(cpi_log([1]))
    with subprocess.Popen([logs.READER, "report", "--format", "html", "-f", "-o", page, log]) as it:
        try:
            wait_until(lambda: record_count() == 1)
            with log.open("a") as file:
                file.write(logs.record(2))
            wait_until(lambda: record_count() == 2)
        finally:
            it.terminate()


def test_a_long_log_of_128_cpus_fits_the_limits():
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    with subprocess.Popen([logs.generator(), "--cpus", "128", "--records", "4500"],
                          stdout=subprocess.PIPE) as writer:
        page = logs.read("--format", "html", "-", stdin=writer.stdout, preexec_fn=cap_memory).stdout
    host = data_of(page)["hosts"][0]
    assert host["node"]["stride"] and host["cores"]["stride"]
    assert len(page) < 5e6


def test_only_the_reader_holds_the_chart_library():
    assert b"Dygraph" in logs.READER.read_bytes()
    assert b"Dygraph" not in BPFSAMPLE.read_bytes()


def test_a_build_without_the_chart_library_names_its_package(tmp_path):
    done = run("make", "-C", ROOT, f"BUILD={tmp_path}", f"DYGRAPHS={tmp_path}/absent",
               tmp_path / "page.html", status=2)
    assert "install the package libjs-dygraphs" in done.stderr
