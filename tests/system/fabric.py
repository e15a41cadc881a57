"""RDMA ports for tests: a fabric simulated by ibsim, and sysfs trees of adapters not to be had."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from lab import records, report, run, wait_until

SIMULATED = "ibsim0:1"
TOPOLOGY = """Switch 8 "Switch1"
[1] "Hca1"[1]

Hca 2 "Hca1"
[1] "Switch1"[1]
"""


class Fabric:
    """ibsim and opensm in a network namespace of their own. Clients see the port ibsim0:1."""

    def __init__(self, folder):
        self.preload = next(Path("/usr/lib").glob("**/umad2sim/libumad2sim.so"), None)
        if not (self.preload and all(map(shutil.which, ("ibsim", "opensm", "perfquery")))):
            pytest.skip("needs ibsim, umad2sim, opensm and perfquery")
        self.folder = folder
        self.output = folder / "ibsim.out"
        self.processes = []

    def start(self):
        (self.folder / "topology").write_text(TOPOLOGY)
        with self.output.open("w") as output:
            self.simulator = subprocess.Popen(
                ["nice", "-n", "-15", "unshare", "-n", "ibsim", "-s", "topology"], cwd=self.folder,
                text=True, stdin=subprocess.PIPE, stdout=output, stderr=output)
        self.processes.append(self.simulator)
        wait_until(lambda: "sim>" in self.output.read_text())
        self.processes.append(subprocess.Popen(
            [*self.prefix(SIM_HOST="Switch1", OSM_CACHE_DIR=".", OSM_TMP_DIR="."),
             "opensm", "-F", "/dev/null", "-f", "opensm.log", "-s", "0"],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.wait_for_state("Active")

    def stop(self):
        for process in reversed(self.processes):
            process.kill()
            process.communicate()

    def prefix(self, preload="", **environment):
        """What to put before a command to run it on the simulated node."""
        environment = {"SIM_HOST": "Hca1", "LD_PRELOAD": f"{preload} {self.preload}", **environment}
        return ["nsenter", f"--target={self.simulator.pid}", "--net", f"--wd={self.folder}", "env",
                *(f"{name}={value}" for name, value in environment.items())]

    def run(self, *command, **environment):
        return run(*self.prefix(**environment), *command).stdout

    def wait_for_state(self, state):
        wait_until(lambda: f"State: {state}" in self.run("ibstat"))

    def console(self, line):
        prompts = self.output.read_text().count("sim>")
        print(line, file=self.simulator.stdin, flush=True)
        wait_until(lambda: self.output.read_text().count("sim>") > prompts)

    def set(self, attribute="PortCountersExtended", **counters):
        for name, value in counters.items():
            self.console(f'PerformanceSet "Hca1"[1] {attribute}.{name}={value}')

    def freeze(self):
        self.simulator.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.simulator.send_signal(signal.SIGCONT)


def write_files(folder, files):
    """Overwrites in place and in one step, so that an open file always holds a whole value."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, f"{content}\n".ljust(24, "\n").encode())
        os.close(descriptor)


def in_folder(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


class Sysfs:
    """A tree that a command sees as /sys/class, after `prefix` or with `options`."""

    def __init__(self, folder):
        self.root = folder / "sys/class"
        self.root.mkdir(parents=True)
        self.options = ["--root", folder, "--only", "ports"]
        self.adapters = self.root / "infiniband"
        self.prefix = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /sys/class && exec "$@"',
                       self.root]

    def folder(self, port):
        return self.adapters / port.replace(":", "/ports/")

    def add(self, port, counters=None, hw_counters=None, **files):
        self.set(port, counters, hw_counters,
                 **{"lid": "0x19", "link_layer": "InfiniBand", "state": "4: ACTIVE", **files})

    def set(self, port, counters=None, hw_counters=None, **files):
        write_files(self.folder(port), {**files, **in_folder("counters", counters or {}),
                                        **in_folder("hw_counters", hw_counters or {})})


def last_record(log):
    return unquote(records(log.read_bytes())[-1])


def port_rows(log, *options):
    return report(log, *options).where(scope="port")


def messages(stderr):
    return [line for line in stderr.splitlines() if re.match(r"bpfsample: .*\bports?\b", line)]


def settle(sampler, port=SIMULATED):
    """Waits for a record that began after this call and in which the port was read; gives it."""
    def is_read():
        return re.search(rf"^PORT {port} - [1-9]\d* (?!.*partial)", last_record(sampler.log), re.M)

    sampler.wait_for_records()
    return wait_until(is_read).string
