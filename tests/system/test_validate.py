"""`make validate` passes right counts, fails wrong ones, and says what it cannot check."""

import sys
import threading

import pytest

from fabric import SIMULATED, Fabric
from lab import BPFSAMPLE, ROOT, make, needs_root, run, wait_until

pytestmark = needs_root


def verdicts(text):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    return {tuple(row[:3]): row[5] for row in rows if row}


@pytest.fixture
def validate(tmp_path):
    """Runs the tool on a bpfsample whose reports give ten times the true value of one metric."""
    make("-s", "build/known_work")
    (tmp_path / "known_work").symlink_to(ROOT / "build" / "known_work")

    def falsified(metric, *arguments, prefix=()):
        (tmp_path / "bpfsample").write_text(
            f'#!/bin/sh\n[ "$1" = report ] || exec {BPFSAMPLE} "$@"\n'
            f'{BPFSAMPLE} "$@" | sed -E "s/,{metric},[0-9]+/&0/"\n')
        (tmp_path / "bpfsample").chmod(0o755)
        return verdicts(run(*prefix, sys.executable, "-B", ROOT / "tools/validate/validate.py",
                            "--programs", tmp_path, *arguments, status=1).stdout)

    return falsified


@pytest.mark.alone
def test_right_counts_pass_and_the_rest_has_a_reason():
    # Other tests' tasks may upset the count of switches, and with it the status.
    seen = verdicts(make("-s", "validate", "VALIDATE=--scale 0.2 SOFT NONE", status=None).stdout)
    assert seen["SOFT", "faults", "known work"].startswith("ok")
    assert seen["SOFT", "PAGE_FAULTS", "perf stat"].startswith("ok")
    assert seen["NONE", "", ""] == "not checked: this CPU has no such group"


def test_a_wrong_count_fails_both_checks(validate):
    seen = validate("PAGE_FAULTS", "--scale", "0.02", "SOFT")
    assert seen["SOFT", "faults", "known work"].startswith("FAILED")
    assert seen["SOFT", "PAGE_FAULTS", "perf stat"].startswith("FAILED")


def test_a_port_is_held_to_perfquery(validate, tmp_path):
    fabric = Fabric(tmp_path)

    def send():
        wait_until((tmp_path / "loading").exists)
        fabric.set(PortXmitData=2**40, PortRcvData=500, PortXmitPkts=7)
        fabric.set("PortCounters", SymbolErrorCounter=3)
        (tmp_path / "loaded").touch()

    try:
        fabric.start()
        fabric.set(PortXmitData=0, PortRcvData=0, PortXmitPkts=0, PortRcvPkts=0)
        threading.Thread(target=send, daemon=True).start()
        seen = validate("rcv_bytes", "ports", "--load",
                        "touch loading; until [ -e loaded ]; do sleep 0.05; done",
                        prefix=fabric.prefix())
    finally:
        fabric.stop()
    expected = {"xmit_bytes": "ok", "xmit_packets": "ok", "symbol_errors": "ok",
                "rcv_bytes": "FAILED", "link_downed": "not checked: it stood still"}
    assert {metric: seen[SIMULATED, metric, "perfquery"] for metric in expected} == expected
