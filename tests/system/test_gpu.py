"""The source gpu, against a stand-in for NVML and a folder of AMD's files. No GPU is used."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from lab import BPFSAMPLE, PROGRAMS, Sampler, bpfsample, needs_root, report, run, wait_until
from test_jobs import tree  # noqa: F401

GIB = 1 << 30
HEALTHY = {"busy": 40, "memory": f"{80 * GIB} {GIB} {20 * GIB}", "energy": 300, "power": 111000,
           "temperature": 61, "clock": 1410, "reasons": 0}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    for name, flags in ("new", []), ("old", ["-DOLD_DRIVER"]):
        (folder / name).mkdir()
        run("cc", "-shared", "-fPIC", *flags, PROGRAMS / "nvml_stand_in.c", "-o",
            folder / name / "libnvidia-ml.so.1")
    return folder


class Node:
    """Two healthy GPUs of NVIDIA, to begin with."""

    def __init__(self, folder, libraries):
        self.root, self.log, self.libraries = folder / "root", folder / "run.log", libraries
        self.write(".", count=2)
        for gpu in "gpu0", "gpu1":
            self.write(gpu, **HEALTHY)

    def write(self, folder, **files):
        """None removes a file."""
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self.root / "new").write_text(str(content))
            (self.root / "new").rename(self.root / folder / name)
            if content is None:
                (self.root / folder / name).unlink()

    def environment(self, driver="new"):
        return {**os.environ, "NVML_STAND_IN": str(self.root),
                "LD_LIBRARY_PATH": str(self.libraries / driver)}

    def sampler(self, *options, driver="new", interval="100ms", **more):
        return Sampler(self.log, "--root", self.root, "--only", "gpu", "-i", interval, *options,
                       env=self.environment(driver), **more)

    def latest(self, name, scope="gpu"):
        rows = report(self.log).where(scope=scope, name=name)
        return rows.where(end=rows[-1]["end"]) if rows else rows

    def await_state(self, name, state, metric="busy_s", scope="gpu"):
        """Gives the rows of a record of full length in which the metric has that state."""
        return wait_until(lambda: (rows := self.latest(name, scope)).where(
            metric=metric, state=state) and seconds(rows) > 0.08 and rows)


@pytest.fixture
def node(tmp_path, libraries):
    return Node(tmp_path, libraries)


def seconds(rows):
    """A record's time, which is known to a millisecond."""
    return float(rows[0]["end"]) - float(rows[0]["start"])


def share(rows, metric):
    return rows.value(metric=metric, state="scaled") / seconds(rows)


def helpers(sampler):
    pid = sampler.process.pid
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("driver, used_gib", [("new", 20), ("old", 21)])
def test_values_and_units(node, driver, used_gib):
    node.write("gpu1", reasons=0x4)
    with node.sampler(driver=driver) as sampler:
        rows = node.await_state("gpu1", "scaled")
        sampler.wait_for_records(4)
        assert "libnvidia" not in Path(f"/proc/{sampler.process.pid}/maps").read_text()
    assert share(rows, "busy_s") == pytest.approx(0.4, abs=0.03)
    assert share(rows, "power_throttled_s") == pytest.approx(1, abs=0.03)
    assert [rows.value(metric=metric) for metric in (
        "memory_bytes", "memory_total_bytes", "temperature_celsius", "clock_hz")] == [
        used_gib * GIB, 80 * GIB, 61, 1410000000]
    # The counter is believed, not the last second's power.
    assert rows.value(metric="power_watts") > 0
    powers = sorted(report(node.log).where(metric="power_watts", state="ok").numbers())
    assert powers[len(powers) // 2] == pytest.approx(300, rel=0.3)
    assert "Stand-in, GPU-of-gpu1, at 00000000:3B:00.0" in node.log.read_text()
    assert sampler.stderr == ""


@pytest.mark.parametrize("reasons, causes", [
    (0x1 | 0x2 | 0x100, ""), (0x8 | 0x80, "power"), (0x8 | 0x40, "thermal"), (0x8, "other"),
    (0x20 | 0x4 | 0x10, "power thermal other")])
def test_reasons_for_throttling(node, reasons, causes):
    node.write("gpu0", reasons=reasons)
    with node.sampler():
        rows = node.await_state("gpu0", "scaled")
    assert [cause for cause in ("power", "thermal", "other")
            if rows.value(metric=f"{cause}_throttled_s", state="scaled")] == causes.split()


def test_the_last_second_does_not_stand_for_the_interval(node):
    """Busy for the first polls, and idle at the sample."""
    node.write("gpu0", busy=100, energy=None, power=300000)
    (node.root / "gpu0/polled").write_text("")
    script = f"sleep 2.5; printf 0 >{node.root}/gpu0/polled; mv {node.root}/gpu0/polled " \
             f"{node.root}/gpu0/busy; sleep 2"
    bpfsample("--only", "gpu", "-i", 60, "-o", node.log, "--", "sh", "-c", script,
              env=node.environment())
    rows = node.latest("gpu0")
    assert 0.2 < share(rows, "busy_s") < 0.7
    assert rows.value(metric="power_watts", state="scaled") == pytest.approx(300, abs=0.1)


def test_mig_has_no_busy_time_and_that_is_no_fault(node):
    node.write("gpu0", busy="error 3", memory="error 4", processes="error 4")
    with node.sampler() as sampler:
        rows = node.await_state("gpu0", "ok", "energy_joules")
    assert rows.where(state="missing").column("metric") == [
        "busy_s", "memory_bytes", "memory_total_bytes"]
    assert sampler.stderr == ""


@pytest.mark.parametrize("fault, message", [
    ("error 15", "values of gpu0 are missing: NVML says: the GPU has fallen off the bus"),
    ("hang", "values of gpu0 are missing: no answer comes in time")])
def test_a_lost_or_hung_gpu_costs_only_its_own_values(node, fault, message):
    with node.sampler() as sampler:
        node.await_state("gpu0", "scaled")
        node.write("gpu0", all=fault)
        sampler.wait_for_message(message)
        sampler.wait_for_records()
        assert node.latest("gpu0").states() == ["missing"]
        node.await_state("gpu1", "scaled")
        node.write("gpu0", all=None)
        node.await_state("gpu0", "scaled")
    assert sampler.stderr.count("gpu0 are missing") == sampler.stderr.count("gpu0 is read") == 1


def test_a_gpu_that_is_lost_from_the_start(node):
    node.write("gpu0", handle="error 15")
    with node.sampler() as sampler:
        node.await_state("gpu1", "scaled")
        sampler.wait_for_message("fallen off the bus")
    assert node.latest("gpu0").states() == ["missing"]


def test_a_hung_helper_does_not_outlive_the_sampler(node):
    with node.sampler() as sampler:
        node.write("gpu0", all="hang")
        node.await_state("gpu0", "missing")
        status = Path(f"/proc/{helpers(sampler)[0]}/status")
        sampler.process.kill()
        sampler.process.communicate()
    wait_until(lambda: "sleeping" not in run("cat", status, status=None).stdout)


def test_a_helper_that_dies_is_replaced(node):
    with node.sampler() as sampler:
        node.await_state("gpu0", "scaled")
        os.kill(helpers(sampler)[0], signal.SIGKILL)
        sampler.wait_for_message("the GPUs are read again")
        assert len(helpers(sampler)) == 1
        sampler.wait_for_records()
        node.await_state("gpu0", "scaled")
    assert "has died" in sampler.stderr


def test_a_driver_that_hangs_at_the_start_is_read_once_it_answers(node):
    node.write(".", count="hang")
    with node.sampler() as sampler:
        sampler.wait_for_message("does not answer yet")
        sampler.wait_for_records()
        node.write(".", count=1)
        node.await_state("gpu0", "scaled")


@pytest.mark.parametrize("count, message", [
    ("error 9", "the driver is not loaded"), ("error 18", "differ in version"),
    (0, "NVML counts none")])
def test_no_gpu_is_an_error_that_names_its_cause(node, count, message):
    node.write(".", count=count)
    done = bpfsample("--root", node.root, "--only", "gpu", "-n", 1, env=node.environment(),
                     status=1)
    assert "no GPU was found" in done.stderr and message in done.stderr


@needs_root
def test_explain_of_a_command_takes_in_gpus_and_is_silent_without(node):
    def explain():
        return bpfsample("explain", "--log", node.log, "--", "true", env=node.environment()).stderr

    assert "GPU" not in explain() and report(node.log).where(scope="gpu", name="gpu1")
    node.write(".", count=0)
    assert "GPU" not in explain()


def add_amd_card(node, pid=1):
    node.write(".", count="error 9")
    device = "sys/class/drm/card1/device"
    node.write("sys/class/drm/card0/device", vendor="0x1a03\n")
    node.write("sys/class/drm/card1-DP-1/device", vendor="0x1002\n")
    node.write(device, vendor="0x1002\n", device="0x74a1\n", gpu_busy_percent="75\n",
               mem_info_vram_used=f"{GIB}\n", mem_info_vram_total=f"{64 * GIB}\n")
    node.write(f"{device}/hwmon/hwmon4", power1_input="300000000\n", temp2_input="45500\n",
               freq1_input="1700000000\n")
    node.write(f"{device}/drm/renderD129", dev="226:129\n")
    for number, minor, gpu_id in (0, 0, 0), (1, 128, 11), (2, 129, 22):
        node.write(f"sys/class/kfd/kfd/topology/nodes/{number}", gpu_id=f"{gpu_id}\n",
                   properties=f"cpu_cores_count 0\ndrm_render_minor {minor}\nhive_id 0\n")
    node.write(f"sys/class/kfd/kfd/proc/{pid}", vram_11="5\n", vram_22="4096\n")
    return device


def test_amd_and_its_suspension(node):
    device = add_amd_card(node)
    with node.sampler():
        rows = node.await_state("card1", "scaled")
        node.write(f"{device}/power", runtime_status="suspended\n")
        asleep = node.await_state("card1", "missing", "energy_joules")
    assert set(report(node.log, "--scope", "gpu").column("name")) == {"card1"}
    assert share(rows, "busy_s") == pytest.approx(0.75, abs=0.03)
    assert rows.value(metric="power_watts", state="scaled") == pytest.approx(300, abs=0.1)
    assert [rows.value(metric=metric) for metric in (
        "memory_bytes", "temperature_celsius", "clock_hz")] == [GIB, 45.5, 1700000000]
    assert asleep.where(metric="temperature_celsius", state="missing")
    assert asleep.where(metric="busy_s").numbers() in ([0], [])


def jobs_sampler(node, cgroups):
    return Sampler(node.log, "--root", node.root, "--only", "gpu,jobs", cgroups.option, "-i",
                   "100ms", env=node.environment())


@needs_root
@pytest.mark.parametrize("entry_bytes", [24, 32])
def test_the_job_that_holds_each_gpu(node, tree, entry_bytes):  # noqa: F811
    first, second, third = (tree.start(job, "sleep", 600).pid for job in ("7", "7", "8"))
    node.write("gpu0", processes=f"{entry_bytes} {first} 100 {second} 20 {os.getpid()} 3")
    node.write("gpu1", processes=f"{entry_bytes} {third} {2**64 - 1}")
    with jobs_sampler(node, tree):
        rows = node.await_state("7/gpu0", "scaled", scope="jobgpu")
        unknown = node.await_state("8/gpu1", "scaled", scope="jobgpu")
    assert (rows.value(metric="memory_bytes"), rows.value(metric="processes")) == (120, 2)
    assert rows.value(metric="busy_s", state="scaled") / rows.value(
        metric="held_s", state="scaled") == pytest.approx(0.4, abs=0.001)
    assert unknown.where(metric="memory_bytes", state="missing")
    assert set(report(node.log, "--scope", "jobgpu").column("name")) == {
        "7/gpu0", "other/gpu0", "8/gpu1"}
    assert set(report(node.log, "--scope", "jobgpu", "--job", 7).column("name")) == {"7/gpu0"}


@needs_root
def test_explain_names_the_idle_gpu_of_a_job(node, tree):  # noqa: F811
    node.write("gpu0", busy=95)
    node.write("gpu1", busy=2)
    with jobs_sampler(node, tree) as sampler:
        for job in 0, 1:
            node.write(f"gpu{job}", processes=f"24 {tree.start(f'j{job}', 'sleep', 600).pid} 1")
        sampler.wait_for_records(25)
    found = [json.loads(line)
             for line in bpfsample("explain", "--format", "json", node.log).stdout.splitlines()]
    assert {(it["job"], it["state"], it["culprit"]) for it in found
            if it["finding"] == "idle_gpu"} == {("j0", "clear", None), ("j1", "found", "gpu1")}


@needs_root
def test_the_job_that_holds_a_gpu_of_amd(node, tree):  # noqa: F811
    add_amd_card(node, tree.start("7", "sleep", 600).pid)
    with jobs_sampler(node, tree):
        assert node.await_state("7/card1", "ok", "memory_bytes", "jobgpu").where(value=4096)


@needs_root
@pytest.mark.parametrize("sources", ["gpu", "counters,gpu"])
def test_pause_returns_only_once_the_gpus_are_closed(node, sources):
    private_run = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    with Sampler(node.log, "--only", sources, "-i", "100ms", env=node.environment(),
                 prefix=private_run) as sampler:
        inside = ["nsenter", "-m", "-t", sampler.process.pid, BPFSAMPLE]
        node.write("gpu0", all="hang")
        node.await_state("gpu0", "missing")
        helper, = helpers(sampler)
        # A traced process cannot be reaped, like one that is stuck in the driver.
        with subprocess.Popen(["strace", "-qq", "-o", "/dev/null", "-p", str(helper)]) as tracer:
            wait_until(lambda: f"TracerPid:\t{tracer.pid}" in
                       Path(f"/proc/{helper}/status").read_text())
            tracer.send_signal(signal.SIGSTOP)
            with subprocess.Popen([str(word) for word in (*inside, "pause")]) as pause:
                sampler.wait_for_message("paused: the GPUs are missing")
                sampler.wait_for_records()
                is_waiting = pause.poll() is None
                tracer.kill()
        assert is_waiting and pause.returncode == 0 and helpers(sampler) == []
        assert node.latest("gpu1").states() == ["missing"]
        node.write("gpu0", all=None)
        run(*inside, "resume")
        node.await_state("gpu0", "scaled")


def test_rows_reach_the_summary_and_the_figures(node):
    node.write("gpu1", busy=80, temperature=70)
    with node.sampler():
        rows = node.await_state("", "scaled", "GPU busy [%]", "figure")
    figures = {row["metric"]: float(row["value"]) for row in rows if row["value"]}
    assert figures["GPU busy [%]"] == pytest.approx(60, abs=0.01)
    assert (figures["GPU memory [GiB]"], figures["GPU temperature [C]"]) == (40, 70)
    assert "GPU busy [%]" in bpfsample("report", node.log).stdout
    assert "GPU busy" in bpfsample("report", "--format", "html", node.log).stdout


def test_our_declarations_agree_with_nvidias_header():
    """NVML_INCLUDE may name its folder; conda-forge's cuda-nvml-dev has it."""
    folders = [Path(folder) for folder in (os.environ.get("NVML_INCLUDE", "/usr/include"),
                                           "/usr/local/cuda/include")]
    found = [folder for folder in folders if (folder / "nvml.h").exists()]
    if not found or "nvmlTemperature_t" not in (found[0] / "nvml.h").read_text():
        pytest.skip("there is no nvml.h of CUDA 13 or later; NVML_INCLUDE can name its folder")
    run("cc", "-fsyntax-only", "-I", found[0], PROGRAMS / "nvml_layouts.c")
