"""Measures bpfsample beside its peers, and prints Markdown. Needs root and a quiet machine."""

import argparse
import dataclasses
import importlib
import json
import os
import platform
import signal
import sys
import tempfile
from pathlib import Path

from harness import BPFSAMPLE, BUILD, Part, output

PARTS = sorted(path.stem for path in Path(__file__).with_name("parts").glob("*.py"))


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(part: Part) -> str:
    lines = [f"### {part.title} (`{part.name}`)", "",
             "| What | Median | Range | Unit | Note |", "|---|--:|--:|---|---|"]
    for figure in part.figures:
        low, high = min(figure.values), max(figure.values)
        spread = f"{number(low)} to {number(high)}" if low != high else ""
        lines.append(f"| {figure.name} | {number(figure.median)} | {spread} | {figure.unit} "
                     f"| {figure.note} |")
    if part.targets:
        lines += ["", "| Target | Measured | Limit | |", "|---|--:|--:|---|"]
    for target in part.targets:
        limit = f"at {'least' if target.at_least else 'most'} {number(target.limit)}"
        lines.append(f"| {target.name} | {number(target.value)} | {limit} "
                     f"| {'met' if target.met else 'MISSED'} |")
    return "\n".join(lines) + "\n"


def measure(name: str, effort: float) -> Part:
    module = importlib.import_module(f"parts.{name}")
    # Not in /tmp, which may be in memory: writing to a disk is part of the cost.
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        part = Part(name, str(module.__doc__).splitlines()[0].rstrip("."), Path(scratch), effort)
        module.measure(part)
    return part


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--effort", type=float, default=1, help="multiplies the rounds")
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part {unknown.pop()}; choose from {' '.join(PARTS)}")
    if os.geteuid() != 0:
        parser.error("the benchmark loads BPF programs; run it with sudo")

    # Started in the background, we and so the tools would ignore the signal that stops them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cpu = json.loads(output(BPFSAMPLE, "info", "--format", "json"))["cpu"]
    machine = f"{cpu['model']}, {cpu['threads']} CPUs, Linux {platform.release()}"
    print(f"Machine: {machine}\n", flush=True)
    results, status = [], 0
    for name in options.parts or PARTS:
        try:
            part = measure(name, options.effort)
        except (OSError, RuntimeError) as failure:
            print(f"The part {name} could not be measured: {failure}\n", file=sys.stderr)
            status = 1
            continue
        print(markdown(part), flush=True)
        results.append({
            "part": name,
            "figures": [dict(dataclasses.asdict(row), median=row.median) for row in part.figures],
            "targets": [dict(dataclasses.asdict(row), met=row.met) for row in part.targets],
        })
    options.json.write_text(json.dumps({"machine": machine, "parts": results}, indent=1) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
