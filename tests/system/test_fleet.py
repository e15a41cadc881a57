"""The prom and influx formats, through the real servers on loopback, and the Grafana dashboard."""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request

import pytest

import logs
import test_fs
from lab import ROOT, Sampler, needs_root, run, wait_until

DASHBOARD = ROOT / "contrib" / "grafana" / "bpfsample-nodes.json"
# So long that `--follow` does not take the made-up nodes for silent while the tests run.
INTERVAL_S = 600
ODD_HOST = 'a "b", c=d\\e} é'
ODD_EVENT = "cpu/event=0x3c,umask=0/"
ODD_SCHEMAS = f"""\
SCHEMA counter G
FIELD {ODD_EVENT} count 0 I -
FIELD CYCLES count 0 C -
METRIC C/I Cycles, "each" [1]
"""


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Server:
    """Something that speaks HTTP on a free port of loopback."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"

    def fetch(self, path, body=None, **parameters):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address}{path}?{urllib.parse.urlencode(parameters)}"
        with opener.open(url, body, timeout=20) as reply:
            return reply.read().decode()

    def await_start(self, process, path):
        def answers():
            assert process.poll() is None, "the server has ended"
            with contextlib.suppress(OSError):
                self.fetch(path)
                return True

        wait_until(answers, timeout=60)

    def query(self, expression, **parameters):
        reply = self.fetch("/api/v1/query", query=expression, **parameters)
        return json.loads(reply)["data"]["result"]

    def numbers(self, expression, **parameters):
        return [float(series["value"][1]) for series in self.query(expression, **parameters)]


def odd_log(start):
    """Awkward names, an estimate and a value with no number."""
    return logs.header(ODD_HOST, ODD_SCHEMAS) + logs.record(
        1, "COUNTER G 0 1000000000 100 250/scaled\nCOUNTER G 1 1000000000 7 -\n", start=start)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Recent logs of two made-up nodes and one with odd names."""
    path = tmp_path_factory.mktemp("logs")
    start = int(time.time()) - 20 * INTERVAL_S - 600
    logs.synthetic("--hosts", 2, "--records", 20, "-i", INTERVAL_S, "--start", start, "-o", path)
    (path / "odd.log").write_text(odd_log(start))
    return path


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Where tests put logs that grow."""
    return tmp_path_factory.mktemp("live")


@pytest.fixture(scope="module")
def prometheus(folder, live, tmp_path_factory):
    """Scrapes node_exporter, whose file `report --follow` keeps up with the folders."""
    home = tmp_path_factory.mktemp("prometheus")
    exporter, server = Server(), Server()
    (home / "config.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "node", "scrape_interval": "1s",
         "static_configs": [{"targets": [exporter.address]}]}]}))
    with running(logs.READER, "report", "--format", "prom", "--follow",
                 "-o", home / "bpfsample.prom", folder, live), \
        running(installed("prometheus-node-exporter"), "--collector.disable-defaults",
                "--collector.textfile", f"--collector.textfile.directory={home}",
                f"--web.listen-address={exporter.address}") as exporting, \
        running(installed("prometheus"), f"--config.file={home}/config.yml",
                f"--storage.tsdb.path={home}/data",
                f"--web.listen-address={server.address}") as serving:
        exporter.await_start(exporting, "/")
        server.await_start(serving, "/-/ready")
        wait_until(lambda: len(server.query("bpfsample_last_record_timestamp_seconds")) == 3, 60)
        yield server


@pytest.fixture(scope="module")
def victoria(folder, tmp_path_factory):
    """Holds the folder's influx lines."""
    server = Server()
    with running(installed("victoria-metrics"), f"-httpListenAddr={server.address}",
                 f"-storageDataPath={tmp_path_factory.mktemp('victoria')}",
                 "-memory.allowedBytes=200MB", "-search.disableCache") as serving:
        server.await_start(serving, "/health")
        server.fetch("/write", logs.read("--format", "influx", folder).stdout.encode())

        def has_all_hosts():
            server.fetch("/internal/force_flush")
            return len(server.query("count by (host) (last_over_time({host!=''}[1d]))")) == 3

        wait_until(has_all_hosts, 60)
        yield server


def check_with_promtool(*paths):
    done = run(installed("promtool"), "check", "metrics",
               input=logs.read("--format", "prom", *paths).stdout)
    assert done.stdout + done.stderr == ""


def test_promtool_accepts_made_up_nodes_and_odd_names(folder):
    check_with_promtool(folder)


@needs_root
def test_promtool_accepts_a_real_log(log):
    with Sampler(log, "-i", "50ms", "-I", "lo") as sampler:
        sampler.wait_for_records()
    check_with_promtool(log)


def test_promtool_accepts_jobs(log):
    log.write_text(logs.header(schemas=logs.JOB_SCHEMAS)
                   + logs.record(1, f"JOB 41 - 1000000000 1 {logs.START_S}000 -\n"))
    check_with_promtool(log)


def test_prometheus_gives_the_logs_values(prometheus, folder):
    totals = logs.rows("--total", folder).where(host="node0002")
    intervals = logs.rows(folder).where(host="node0002", cpu="")
    node = 'host="node0002"'
    expected = {
        f'sum(bpfsample_group_events_total{{{node},metric="INSTR_RETIRED_ANY"}})':
            totals.value(metric="INSTR_RETIRED_ANY"),
        f'bpfsample_port_xmit_bytes_total{{{node},name="mlx5_0:1"}}':
            totals.value(metric="xmit_bytes"),
        f'bpfsample_traffic_tx_bytes_total{{{node},cpu="3"}}':
            totals.value(scope="traffic", metric="tx_bytes", cpu=3),
        f'bpfsample_time_user_seconds_total{{{node},cpu="1"}}':
            totals.value(metric="user_s", cpu=1),
        f'bpfsample_group_metric{{{node},metric="CPI"}}':
            intervals.where(metric="CPI").numbers()[-1],
        f"bpfsample_memory_available_bytes{{{node}}}":
            intervals.where(metric="available_bytes").numbers()[-1],
        "node_textfile_scrape_error": 0,
    }
    assert {query: prometheus.numbers(query) for query in expected} == {
        query: [value] for query, value in expected.items()}


def test_prometheus_keeps_odd_names_and_has_no_series_for_no_number(prometheus):
    found = prometheus.query(f"bpfsample_group_events_total{{host={json.dumps(ODD_HOST)}}}")
    assert {(it["metric"]["metric"], it["metric"]["cpu"], it["value"][1]) for it in found} == {
        (ODD_EVENT, "0", "100"), (ODD_EVENT, "1", "7"), ("CYCLES", "0", "250")}
    assert prometheus.numbers('bpfsample_doubt{metric="CYCLES",cpu="1",state="missing"}') == [1]


def test_prometheus_follows_a_growing_log(prometheus, live):
    query = 'bpfsample_group_events_total{host="growing",metric="CYCLES"}'
    log = live / "growing.log"
    log.write_text(logs.header("growing") + logs.record(1))
    wait_until(lambda: prometheus.numbers(query) == [200])
    with log.open("a") as file:
        file.write(logs.record(2))
    wait_until(lambda: prometheus.numbers(query) == [400])


@needs_root
def test_every_query_of_the_dashboard_finds_data(prometheus, live, tmp_path):
    """Made-up nodes bring counters and ports, a fixture NFS and a GPU, this machine its disks."""
    node, calls = test_fs.Node(tmp_path), itertools.count()
    for name, text in {"vendor": "0x1002", "gpu_busy_percent": "5", "mem_info_vram_used": "1",
                       "hwmon/hwmon0/power1_input": "1"}.items():
        node.write(f"sys/class/drm/card0/device/{name}", text)

    def has_history(host):
        node.mount(test_fs.nfs("/home", next(calls)))
        return prometheus.query(f'count_over_time({series}{{host="{host}"}}[1m]) > 2')

    dashboard = json.loads(DASHBOARD.read_text())
    hosts = dashboard["templating"]["list"][1]
    series, label = hosts["query"].removeprefix("label_values(").removesuffix(")").split(", ")
    queries = [target["expr"].replace("$host", hosts["allValue"]).replace("$__rate_interval", "1m")
               for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(queries) >= len(dashboard["panels"]) > 0
    renamed = ["unshare", "-u", "sh", "-c", 'hostname fixture && exec "$@"', "sh"]
    with Sampler(live / "real.log", "-i", "200ms"), \
            Sampler(live / "fixture.log", "--root", node.root, "--only", "fs,gpu", "-i", 1,
                    prefix=renamed):
        wait_until(lambda: has_history("fixture") and has_history(os.uname().nodename))
        # A scrape may have met a record that lacks a value.
        for query in queries:
            wait_until(lambda: has_history("fixture") and prometheus.query(query))
    assert "node0001" in [it["metric"][label] for it in prometheus.query(series)]


def test_victoria_metrics_gives_every_value_of_the_log(victoria, folder):
    stored = {}
    for line in victoria.fetch("/api/v1/export", **{"match[]": '{host="node0001"}'}).splitlines():
        series = json.loads(line)
        labels = series["metric"]
        for end_ms, value in zip(series["timestamps"], series["values"]):
            if not labels["__name__"].endswith("_interval_s"):
                stored[labels["__name__"], labels.get("name", ""), labels["cpu"], end_ms] = value
    expected = {(f"bpfsample_{row['scope']}_{row['metric']}", row["name"], row["cpu"] or "all",
                 int(row["end"].replace(".", ""))): float(row["value"])
                for row in logs.rows(folder).where(host="node0001", state="ok")}
    assert len(expected) > 2000
    # VictoriaMetrics keeps about 12 digits.
    assert stored == pytest.approx(expected, rel=1e-11)


def test_a_query_of_victoria_metrics_gives_the_logs_rate(victoria, folder):
    port = logs.rows("--total", folder).where(host="node0002", metric="xmit_bytes")[0]
    assert victoria.numbers(
        'sum_over_time(bpfsample_port_xmit_bytes{host="node0002"}[1d])'
        ' / sum_over_time(bpfsample_port_interval_s{host="node0002"}[1d])'
    ) == [pytest.approx(int(port["value"]) / (20 * INTERVAL_S))]


def test_victoria_metrics_keeps_odd_names_and_has_no_point_for_no_number(victoria):
    lines = victoria.fetch("/api/v1/export", **{"match[]": '{name="G",cpu="1"}'}).splitlines()
    found = [json.loads(line) for line in lines]
    assert {series["metric"]["host"] for series in found} == {"a %22b%22, c=d%5ce} é"}
    assert {series["metric"]["__name__"]: series["values"] for series in found} == {
        f"bpfsample_counter_{ODD_EVENT}": [7], "bpfsample_counter_interval_s": [1],
        "bpfsample_doubt_flag": [1]}
