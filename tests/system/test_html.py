"""report --format html, in Chromium."""

import base64
import json
import re
import resource
import shutil
import socket
import statistics
import struct
import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest

import logs
from browser import Browser
from lab import BPFSAMPLE, ROOT, Sampler, bpfsample, needs_root, run, wait_until
from test_jobs import SPIN, tree  # noqa: F401

BLUE, ORANGE = (0x2f, 0x7e, 0xd8), (0xd9, 0x62, 0x0f)
PALEST, DARKEST, NO_DATA = (253, 246, 214), (74, 18, 92), (0xd5, 0xda, 0xe0)
BRIGHTEST_IN_THE_DARK = (252, 240, 170)
TAB, ENTER, SHIFT, LEFT, RIGHT, DOWN = "\ue004", "\ue007", "\ue008", "\ue012", "\ue014", "\ue015"
FLEET = ["--hosts", 16, "--cpus", 32, "--records", 720]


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


@pytest.fixture(scope="module")
def fleet_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    logs.synthetic(*FLEET, "--slow-host", 11, "-o", folder / "logs")
    logs.read("--format", "html", "-o", folder / "page.html", folder / "logs")
    return folder / "page.html"


@pytest.fixture
def fleet(browser, fleet_page):
    """The browser, on two hours of 16 hosts. node0011 is slow, above all in its middle record."""
    browser.open(fleet_page)
    yield browser
    browser.check_console()


def view_of(browser):
    """The seconds in view, from the start of the logs; None for all."""
    kept = dict(parse_qsl(urlsplit(browser.driver.current_url).fragment))
    return [float(kept[key]) - logs.START_S for key in ("from", "to")] if "to" in kept else None


def zoomed(start_s, end_s):
    return f"#from={logs.START_S + start_s}&to={logs.START_S + end_s}"


def chosen_host(browser):
    """By the menu, with which the panels and the tables must agree."""
    host, = browser.texts("#host :checked")
    assert f"Cores of {host}" in browser.texts("h3") and f"Totals of {host}" in browser.texts("h2")
    return host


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


@pytest.mark.parametrize("starts", ["a short first record", "hosts apart"])
def test_the_median_is_that_of_the_time_at_the_cursor(browser, show, tmp_path, starts):
    if starts == "hosts apart":
        for late_s in range(3):
            made = tmp_path / "made"
            logs.synthetic("--hosts", 3, "--records", 60, "--start", logs.START_S + 3 * late_s,
                           "-o", made)
            (tmp_path / "logs").mkdir(exist_ok=True)
            (made / f"node000{late_s + 1}.log").rename(tmp_path / "logs" / f"{late_s}.log")
            run("rm", "-r", made)
    else:
        logs.synthetic(*FLEET, "--slow-host", 11, "-o", tmp_path / "logs")
        logs.synthetic(*FLEET[:4], "--start", logs.START_S - 5, "-i", 5, "--records", 1,
                       "-o", tmp_path / "logs" / "first")
    title = "Port out [MB/s]"
    rows = logs.rows("--scope", "figure", "--node-only", "--to", logs.START_S + 120,
                     tmp_path / "logs").where(metric=title)
    browser.open(show(tmp_path / "logs"), zoomed(20, 80))
    heights, medians = [], []
    pixels = browser.pixels(title)
    for second in 31.5, 38, 41.5, 44.5, 48, 51.5, 58, 61.5:
        medians.append(statistics.median(
            float(row["value"]) for row in rows
            if float(row["start"]) <= logs.START_S + second < float(row["end"])))
        browser.aim(title, (second - 20) / 60).perform()
        assert float(browser.values(title)[0].split()[0]) == pytest.approx(medians[-1], rel=1e-3)
        column = round(56 + (len(pixels[0]) - 61) * (second - 20) / 60)
        heights.append([y for y, row in enumerate(pixels) if row[column][3] > 150])
    assert max(medians) > 10 * min(medians)
    top = float(browser.script("return arguments[0].textContent", browser.panel(
        title).find_elements("css selector", ".dygraph-axis-label-y")[-1]))
    for median, drawn in zip(medians, heights):
        assert any(0.75 * median / top - 0.03 < 1 - y / len(pixels) < median / top + 0.03
                   for y in drawn)


def test_the_view_survives_back_reload_and_a_copied_address(fleet, fleet_page):
    def view():
        return (chosen_host(fleet), fleet.texts("#moment"), fleet.texts(".heat :checked"),
                fleet.texts(".scale"), fleet.texts("#tables [open] summary"))

    first = view()
    fleet.drag("CPI", [0.25], [0.5])
    fleet.script("[...document.querySelectorAll('#tables summary')]"
                 ".find(title => title.textContent === 'Memory').click()")
    wait_until(lambda: "Memory=open" in fleet.driver.current_url)
    fleet.choose(fleet.find("select", fleet.panel("Hosts")), "Port in [MB/s]")
    fleet.choose(fleet.find("#host"), "node0003")
    fleet.actions().move_to_element(fleet.find("h1")).perform()
    chosen, address = view(), fleet.driver.current_url
    assert chosen[0] == "node0003" and "Memory" in chosen[-1]
    assert all(now != before for now, before in zip(chosen, first))
    assert view_of(fleet) == pytest.approx([1800, 3600], abs=20)
    fleet.driver.get("about:blank")
    fleet.driver.back()
    assert view() == chosen
    fleet.driver.refresh()
    assert view() == chosen
    fleet.driver.get(fleet_page.as_uri() + "#host=gone&from=x&to=1&hosts=nothing")
    wait_until(lambda: view() == first)
    fleet.driver.get(address)
    wait_until(lambda: view() == chosen)


def test_a_drag_downwards_moves_no_row(fleet):
    for title, rows, name in ("Cores of node0011", 32, "core 2"), ("Hosts", 16, "node0003"):
        fleet.drag(title, [0.5, 0.5], [0.51, 0.9])
        fleet.aim(title, 0.3, 2.5 / rows).perform()
        assert fleet.find(".entry span", fleet.panel(title)).text == name
    assert (view_of(fleet), chosen_host(fleet)) == (None, "node0011")
    fleet.actions().click().perform()
    wait_until(lambda: fleet.texts("#host :checked") == ["node0003"])


def test_a_shift_drag_pans_within_the_logs(fleet, fleet_page):
    fleet.open(fleet_page, zoomed(1000, 2000))
    for start, end, view in (0.8, 0.3, [1500, 2500]), (0, 0.99, [510, 1510]), (0, 0.99, [0, 1000]):
        fleet.actions().key_down(SHIFT).perform()
        fleet.drag("Hosts", [start], [end])
        fleet.actions().key_up(SHIFT).perform()
        assert view_of(fleet) == pytest.approx(view, abs=10)


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_double_click_shows_all_and_keeps_the_host(fleet, fleet_page, is_slow):
    fleet.open(fleet_page, zoomed(1000, 2000))
    x, y = fleet.place("Hosts", 0.5, 2.5 / 16)
    for count in 1, 2:
        for kind in "mousePressed", "mouseReleased":
            fleet.devtools("Input.dispatchMouseEvent",
                           dict(type=kind, x=x, y=y, button="left", clickCount=count))
        if is_slow and count == 1:
            wait_until(lambda: fleet.texts("#host :checked") == ["node0003"])
    # Timers run in order, so a click's has run by then if it is still to run.
    fleet.driver.execute_async_script("setTimeout(arguments[0], DOUBLE_CLICK_MS)")
    assert (view_of(fleet), chosen_host(fleet)) == (None, "node0011")


def test_a_picture_is_saved_with_its_words(fleet, tmp_path):
    fleet.devtools("Browser.setDownloadBehavior",
                   dict(behavior="allow", downloadPath=str(tmp_path)))
    saved = tmp_path / "bpfsample.png"
    fleet.script("""window.words = [];
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function(text, ...rest) {
            words.push(text);
            fillText.call(this, text, ...rest);
        }""")
    for button, part in (fleet.find("#save"), fleet.find("#over-time")), (
            fleet.find(".save", fleet.panel("Hosts")), fleet.panel("Hosts")):
        fleet.script("arguments[0].click()", button)
        wait_until(lambda: saved.exists() and saved.stat().st_size)
        picture = saved.read_bytes()
        saved.unlink()
        assert struct.unpack(">2I", picture[16:24]) == pytest.approx(
            (part.size["width"] + 20, part.size["height"] + 48), abs=1)
    assert {"Hosts", "node0016", "23:00", "median"} <= set(fleet.script("return words"))
    assert fleet.driver.execute_async_script("""const [text, colour, done] = arguments;
        const image = Object.assign(new Image(), { src: `data:image/png;base64,${text}` });
        image.decode().then(() => {
            const copy = new OffscreenCanvas(image.width, image.height).getContext("2d");
            copy.drawImage(image, 0, 0);
            const { data } = copy.getImageData(0, 0, image.width, image.height);
            done(data.filter((_, i) => colour.every((part, k) => data[i + k] === part)).length);
        });""", base64.b64encode(picture).decode(), DARKEST) > 1000


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs pdftoppm, of poppler-utils")
def test_all_fits_on_paper_in_light_colours(fleet, fleet_page):
    with fleet.device(scheme="dark"):
        fleet.open(fleet_page)
        fleet.script("""addEventListener("beforeprint", () => {
            const shown = selector => [...document.querySelectorAll(selector)]
                .filter(element => element.checkVisibility());
            window.printed = {
                right: Math.max(...shown("canvas, td, th, .tile, .dygraph-axis-label-y").map(it =>
                    it.getBoundingClientRect().right - document.body.getBoundingClientRect().left)),
                headings: shown("th").map(heading => heading.textContent),
                paper: getComputedStyle(shown(".panel")[0]).backgroundColor,
            };
        })""")
        pdf = fleet.devtools("Page.printToPDF",
                             dict(paperWidth=8.27, paperHeight=11.69, pageRanges="2"))["data"]
        sheet = run("pdftoppm", "-r", 40, input=base64.b64decode(pdf), text=False).stdout
        dots = [(*dot, 255) for dot in struct.iter_unpack("3B", sheet.split(b"\n", 3)[3])]
        assert len(places([dots], PALEST)) > 5000
        printed = fleet.script("return printed")
        assert 600 < printed["right"] <= 700 and printed["paper"] == "rgb(255, 255, 255)"
        assert {"Memory available [GiB]", "Core 31"} <= set(printed["headings"])
        assert fleet.texts(".fold") == []
        assert fleet.find(".plot canvas").size["width"] > 1200


def test_merged_intervals_state_their_step(fleet, fleet_page):
    fleet.open(fleet_page, zoomed(3400, 3800))
    assert fleet.step("CPI") == fleet.step("Hosts") == "steps of 10 s"
    assert fleet.step("Cores of node0011") == "steps of 80 s"
    fleet.aim("Cores of node0011", (3670 - 3400) / 400).perform()
    low, high = map(float, re.findall(r"[\d.]+", fleet.values("Cores of node0011")[0])[1:])
    assert high > 2 * low


def test_a_healthy_fleet_has_no_alarm(browser, show, tmp_path):
    logs.synthetic(*FLEET, "-o", tmp_path / "logs")
    show(tmp_path / "logs")
    assert browser.texts(".finding, .stands-out") == []
    assert "No host, core or interval stands out." in browser.texts("#summary p")


def test_a_core_or_time_that_is_slow_on_all_hosts_is_no_alarm(browser, show):
    show(text="".join(logs.header(host) + "".join(logs.record(
        i + 1, f"COUNTER G 0 1000000000 100 {900 if i == 3 else 100}\n"
        "COUNTER G 1 1000000000 10 500\n") for i in range(8)) for host in "abc"))
    assert browser.texts(".finding") == []


def test_the_worst_tiles_lead_to_what_they_name(fleet):
    def follow(heading):
        fleet.choose(fleet.find("#host"), "node0002")
        tile = fleet.script("return [...document.querySelectorAll('.finding')]"
                            ".find(tile => tile.textContent.startsWith(arguments[0]))", heading)
        tile.send_keys(ENTER)
        assert chosen_host(fleet) == "node0011"
        return tile.text, fleet.script("""
            const box = document.activeElement.getBoundingClientRect();
            return box.top > 0 && box.bottom < innerHeight && document.activeElement.ariaLabel""")

    words, panel = follow("Worst interval")
    assert (panel, view_of(fleet)) == ("CPI", [3500, 3710])
    median, own = fleet.values("CPI")
    assert f"CPI {own} against a median of {median.split()[0]} at that time" in words
    assert follow("Worst core")[1] == "Cores of node0011"
    assert fleet.legend("Cores of node0011").startswith("core 31")
    assert (follow("Worst host")[1], view_of(fleet)) == ("CPI", None)


def test_where_the_chosen_host_has_no_log_is_shaded(browser, show):
    page = show(text=cpi_log([2] * 10, "a") + cpi_log([2] * 5, "b")
                + cpi_log([None] * 5 + [2] * 5, "c"))
    for host, expected in ("a", [False, False]), ("b", [False, True]), ("c", [True, False]):
        browser.open(page, f"#host={host}")
        top = browser.pixels("CPI")[2]
        assert [top[round(share * len(top))][3] > 50 for share in (0.3, 0.8)] == expected
    browser.aim("CPI", 0.25).perform()
    assert browser.values("CPI") == ["2", "no data"]


@needs_root
@pytest.mark.alone
def test_a_real_job_shows_when_it_was_busy(browser, show, log, tree):  # noqa: F811
    tree.make("early")
    options = ["-i", "100ms", "-I", "none", tree.option, "--with", "processes,profile"]
    with Sampler(log, *options) as it:
        it.wait_for_records(4)
        tree.start("early", "sh", "-c", SPIN)
        wait_until(lambda: tree.cpu_s("early") > 0.4)
        tree.kill_all()
        it.wait_for_records(4)
    rows = logs.rows("--scope", "job", log).where(name="early", metric="cpu_s")
    first, last = float(rows[0]["start"]), float(rows[-1]["end"])
    show(log)
    pixels = browser.pixels("Jobs")
    for row, is_busy in (max(rows, key=lambda row: float(row["value"])), True), (rows[2], False):
        start, end = float(row["start"]), float(row["end"])
        across = ((start + end) / 2 - first) / (last - first)
        browser.aim("Jobs", across).perform()
        cores = re.match(r"early: ([\d.]+)\*? cores busy; began before the log;",
                         browser.legend("Jobs"))[1]
        assert float(cores) == pytest.approx(float(row["value"]) / (end - start), rel=0.05)
        assert (pixels[24][round(56 + across * (len(pixels[0]) - 61))][3] > 100) == is_busy
    cells = browser.texts("#tables td")
    assert "before the log" in cells and "after the log" in cells and "missing" not in cells
    for title, name in ("Processes", r"sh/"), ("Samples by process and binary", r"early/sh/\d+/"):
        browser.script("[...document.querySelectorAll('#tables summary')]"
                       ".find(title => title.textContent === arguments[0]).click()", title)
        wait_until(lambda: any(re.match(name, cell) for cell in browser.texts("td, th")))


def test_a_job_goes_on_over_a_restart_of_the_sampler(browser, show):
    def run_of(start, known):
        return logs.header(schemas=logs.JOB_SCHEMAS) + logs.record(
            1, f"COUNTER G 0 1000000000 100 200\n{known}", start=logs.START_S + start)

    show(text=run_of(0, f"JOB 7 - 1000000000 1 {logs.START_S}000 -\n")
         + run_of(9, "JOB 7 - 1000000000 1 - -\nJOB 8 - 1000000000 2 - -\n"))
    browser.aim("Jobs", 0.95, 0.25).perform()
    assert browser.legend("Jobs").startswith("7: 1 cores busy; seen 2023-11-14 22:13:20 to")
    browser.aim("Jobs", 0.95, 0.75).perform()
    assert "8: 2 cores busy; began before 2023-11-14 22:13:29 UTC;" in browser.legend("Jobs")


@pytest.mark.parametrize("width", [1120, 960, 360])
def test_all_values_are_readable_in_a_narrow_window(fleet, fleet_page, width):
    with fleet.device(width):
        fleet.open(fleet_page)
        height = fleet.script("return document.body.offsetHeight")
        fleet.aim("Cores of node0011", 0.52).perform()
        assert len([text for text in fleet.texts(".legend b") if text]) == 2 * len(
            fleet.texts(".chart")) + 1
        assert fleet.script("""return [...document.querySelectorAll(".legend b, .panel header > *")]
            .filter(it => it.scrollWidth > it.clientWidth + 1 || it.getBoundingClientRect().right
                > it.parentElement.getBoundingClientRect().right + 1).map(it => it.textContent)
            """) == []
        assert fleet.script("return document.documentElement.scrollWidth") <= width
        assert fleet.script("return document.body.offsetHeight") == height


def test_the_keyboard_alone(fleet):
    fleet.find("#host").send_keys(TAB)
    fleet.press(*[TAB] * 4)
    assert fleet.driver.switch_to.active_element.accessible_name == "Hosts"
    fleet.press("+", "+", DOWN, DOWN)
    assert view_of(fleet) == [2700, 4500] and fleet.legend("Hosts").startswith("node0003")
    fleet.press(ENTER, RIGHT, RIGHT, LEFT)
    assert chosen_host(fleet) == "node0003"
    assert fleet.texts("#moment") == ["2023-11-14 23:13:30 UTC"]
    assert fleet.values("Hosts") == fleet.values("CPI")[1:] != [""]
    fleet.actions().key_down(SHIFT).send_keys(RIGHT).key_up(SHIFT).perform()
    assert view_of(fleet) == [3150, 4950]
    fleet.press("-")
    assert view_of(fleet) == [2240, 5840]
    fleet.press("0")
    assert view_of(fleet) is None


def test_touch(fleet, fleet_page):
    with fleet.device(400, touch=True):
        fleet.open(fleet_page)
        # Before the swipe: Chromium takes a tap soon after one as the end of a fling.
        fleet.touch("Hosts", [0.5, 2.5 / 16])
        wait_until(lambda: fleet.texts("#host :checked") == ["node0003"])
        fleet.touch("CPI", [0.3])
        wait_until(lambda: all(fleet.values("Clock [MHz]")))
        fleet.touch("CPI", [0.25], [0.4], [0.5])
        assert wait_until(lambda: view_of(fleet)) == pytest.approx([1800, 3600], abs=40)


def test_the_dark_theme_follows_the_system(fleet):
    def brightness(name):
        return sum(map(int, re.findall(r"\d+", fleet.find("h3").find_element(
            "xpath", "../..").value_of_css_property(name))[:3])) / 3

    with fleet.device(scheme="dark"):
        assert brightness("background-color") < 60 and brightness("color") > 200
        wait_until(lambda: places(fleet.pixels("Hosts")[250:260], BRIGHTEST_IN_THE_DARK))
        assert not places(fleet.pixels("Hosts")[:10], PALEST)


@pytest.mark.parametrize("percents", [[150, 250], [-20, -30]])
def test_a_percentage_past_its_usual_range_has_its_line(browser, show, percents):
    schemas = "SCHEMA counter G\nFIELD A count 0 A -\nMETRIC A-100 Share [%]\n"
    show(text=logs.header(schemas=schemas) + "".join(
        logs.record(i + 1, f"COUNTER G 0 1000000000 {percent + 100}\n")
        for i, percent in enumerate(percents)))
    pixels = browser.pixels("Share [%]")
    assert len({x for x, _ in places(pixels, BLUE)}) > 0.9 * len(pixels[0])


@needs_root
@pytest.mark.alone
def test_zooming_shows_a_real_logs_fine_steps(browser, show, log, tmp_path, tree):  # noqa: F811
    def step_ms(panel):
        number, unit = browser.step(panel).split()[2:]
        return float(number) * {"ms": 1, "s": 1000}[unit]

    title = "IP traffic [MB/s]"
    tree.start("busy", "sh", "-c", SPIN)  # Idle CPUs skip ticks, which would leave too few steps.
    with Sampler(log, "-i", "500ms", "-I", "lo", "--fine", "5ms", "--peaks") as sampler, \
            socket.socket(type=socket.SOCK_DGRAM) as burst:
        burst.bind(("127.0.0.1", 0))
        sampler.wait_for_records()
        for _ in range(50):
            burst.sendto(bytes(60000), burst.getsockname())
        sampler.wait_for_records(7)
    tree.kill_all()
    steps = logs.rows("--fine", "--scope", "figure", "--node-only", log).where(
        metric="IP out [MB/s]")
    highest = max(steps, key=lambda row: float(row["value"] or 0))
    middle = (float(highest["start"]) + float(highest["end"])) / 2
    page = show(log)
    assert step_ms(title) > 250 and "out, peak" in browser.legend(title)
    assert data_of(page.read_text())["hosts"][0]["records"] == sampler.record_count()
    browser.open(page, f"#from={middle - 0.02}&to={middle + 0.02}")
    browser.aim(title, 0.5).perform()
    assert float(browser.values(title)[0].rstrip("~*")) == pytest.approx(float(highest["value"]),
                                                                         rel=1e-3)
    assert step_ms(title) < step_ms("CPU [%]") / 2
    # Among 32 hosts it has room for 568 steps, and the highest is kept.
    logs.synthetic("--hosts", 31, "--records", 1, "-o", tmp_path / "others")
    data = data_of(logs.read("--format", "html", log, tmp_path / "others").stdout)
    fine, = (host["fine"]["node"] for host in data["hosts"] if host["fine"]["node"]["slots"])
    track = fine["tracks"][[track["title"] for track in data["tracks"]].index("IP out [MB/s]")]
    assert len(fine["slots"]) <= 568 < len(steps)
    assert max(filter(None, track["high"])) == pytest.approx(float(highest["value"]), rel=1e-3)


def test_file_systems_gpus_and_alarms(browser, show):
    schemas = ("SCHEMA fs -\nFIELD read_bytes count 0\nFIELD timeouts count 0\n"
               "SCHEMA gpu -\nFIELD busy_s count 3 - - across=mean\nFIELD memory_bytes level 0\n")
    show(text=logs.header(schemas=schemas) + "".join(logs.record(
        i + 1, "FS /home - 1000000000 5000000 1\nGPU gpu0 - 1000000000 800 1073741824\n"
        "GPU gpu1 - 1000000000 400 1073741824\n") for i in range(3)))
    browser.aim("GPUs [%]", 0.5).perform()
    assert [browser.values(title) for title in (
        "NFS and Lustre [MB/s]", "GPUs [%]", "GPU memory [GiB]")] == [["5"], ["60"], ["2"]]
    assert browser.texts(".finding span") == ["Alarm", "fs /home timeouts 3"]
    assert browser.texts("#tables summary") == ["File systems", "GPUs"]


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
    assert found == [
        "", "41: 1 cores busy; ran 2023-11-14 22:13:21.000 to 22:13:24.000 UTC", "",
        "42: 1 cores busy; seen 2023-11-14 22:13:26.000 to 22:13:30.000 UTC; ends after the log"]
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
