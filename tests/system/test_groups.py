"""Groups and events, against Linux's event tables, LIKWID's group files and real kernels."""

import collections
import functools
import json
import operator
import os
import re
from pathlib import Path

import pytest

from lab import BPFSAMPLE, ROOT, bpfsample, guest, needs_root, reference, report, run

# Our name, its folder among Linux's tables, and that among the groups of Debian's LIKWID.
MODELS = [
    ("sandybridge", "x86/sandybridge", "sandybridge"),
    ("sandybridge-ep", "x86/jaketown", "sandybridgeEP"),
    ("ivybridge", "x86/ivybridge", "ivybridge"),
    ("ivybridge-ep", "x86/ivytown", "ivybridgeEP"),
    ("haswell", "x86/haswell", "haswell"),
    ("haswell-ep", "x86/haswellx", "haswellEP"),
    ("broadwell", "x86/broadwell", "broadwell"),
    ("broadwell-d", "x86/broadwellde", "broadwellD"),
    ("broadwell-ep", "x86/broadwellx", "broadwellEP"),
    ("skylake", "x86/skylake", "skylake"),
    ("skylake-sp", "x86/skylakex", "skylakeX"),
    ("cascadelake", "x86/cascadelakex", "CLX"),
    ("icelake", "x86/icelake", "ICL"),
    ("icelake-sp", "x86/icelakex", "ICX"),
    ("sapphirerapids", "x86/sapphirerapids", "SPR"),
    ("emeraldrapids", "x86/emeraldrapids", None),
    ("graniterapids", "x86/graniterapids", "GNR"),
    ("zen1", "x86/amdzen1", "zen"),
    ("zen2", "x86/amdzen2", "zen2"),
    ("zen3", "x86/amdzen3", "zen3"),
    ("zen4", "x86/amdzen4", "zen4"),
    ("zen5", "x86/amdzen5", None),
    ("neoverse-n1", "arm64/arm/neoverse-n1", "arm8_n1"),
    ("neoverse-v1", "arm64/arm/neoverse-v1", None),
    ("neoverse-v2", "arm64/arm/neoverse-n2-v2", "nvidia_grace"),
    ("a64fx", "arm64/fujitsu/a64fx", "arm64fx"),
]
# Where each term of perf lies in a config, and its key in Linux's tables.
TERMS = {"umask": (8, "UMask"), "rdwrmask": (8, "RdWrMask"), "edge": (18, "EdgeDetect"),
         "any": (21, "AnyThread"), "inv": (23, "Invert"), "cmask": (24, "CounterMask")}


@pytest.fixture(scope="module")
def sources():
    return Path(run(ROOT / "tools" / "event-sources", timeout=900).stdout.strip())


def x86_config(terms):
    event = terms.get("event", 0)
    return event & 0xff | event >> 8 << 32 | sum(
        terms.get(term, 0) << shift for term, (shift, _) in TERMS.items())


def parse_terms(terms):
    return {name: int(value or "1", 0) for name, _, value in (t.partition("=") for t in terms)}


@functools.cache
def linux_configs(linux, folder):
    """Names, with _ for dots, and their configs."""
    def entries(files):
        return [entry for file in files for entry in json.loads(file.read_text())
                if isinstance(entry, dict)]

    common = {entry.get("EventName"): entry for entry in entries(linux.glob("arm64/*.json"))}
    # The driver gives this code to a unit's fixed counter, and refuses it where there is none.
    configs = {"FIXED": 0xff}
    for entry in entries((linux / folder).glob("*.json")):
        entry = common.get(entry.get("ArchStdEvent", ""), entry)
        if "EventName" not in entry or "," in entry.get("EventCode", ""):
            continue
        terms = {term: int(entry.get(key, "0"), 0) for term, (_, key) in TERMS.items()}
        terms["event"] = int(entry.get("EventCode", "0"), 0)
        configs[entry["EventName"].upper().replace(".", "_")] = (
            x86_config(terms) if folder.startswith("x86") else terms["event"])
    return configs


def witness_config(witness, configs):
    names, *modifiers = witness.split(":")
    event = names.split(".")[0]
    parts = [configs.get((event + name if name[0] == "." else name).replace(".", "_"))
             for name in names.split("+")]
    if None in parts:
        return None
    return functools.reduce(operator.or_, parts, x86_config(parse_terms(modifiers)))


@functools.cache
def witnesses():
    tables = (ROOT / "user" / "lib" / "pmu" / "data" / "events").glob("*.txt")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    found = collections.defaultdict(list)
    for row in rows:
        if len(row) == 4:
            found[row[0], row[2]] += row[3].split("|")
    return found


def covers(models, model):
    """For a list such as "`haswell` to `skylake`, `zen2`"."""
    order = [row[0] for row in MODELS].index
    ranges = [re.findall(r"`(.*?)`", item) for item in models.split(", ")]
    return any(order(ends[0]) <= order(model) <= order(ends[-1]) for ends in ranges)


def test_the_tests_know_every_model():
    listed = bpfsample("groups", "--cpu", "vax", status=2).stderr
    assert ", ".join(model for model, _, _ in MODELS) in listed
    assert listed.split("the models are")[1].count(", ") == len(MODELS) - 1


@pytest.mark.parametrize("model,folder", [row[:2] for row in MODELS])
def test_every_code_is_in_linuxs_tables(sources, model, folder):
    configs = linux_configs(sources / "linux", folder)
    checked = 0
    for line in bpfsample("groups", "--cpu", model, "--events").stdout.splitlines():
        name, code = line.split()
        if re.fullmatch("r[0-9a-f]+", code):
            ours = [int(code[1:], 16)]
        elif "=" in code:
            ours = [x86_config(parse_terms(part.split("/")[1].split(",")))
                    for part in code.split("+")]
        else:
            continue  # the running kernel supplies the code for this name
        names = [name, *witnesses()[name, code]]
        older = [witness.split("/") for witness in names if "/" in witness]
        if older and "(unconfirmed)" in bpfsample("groups", "--cpu", model, name).stdout:
            [(other, witness)] = older
            assert ours == [witness_config(witness, linux_configs(
                sources / "linux", {row[0]: row[1] for row in MODELS}[other]))], line
            assert not [taken for taken, config in configs.items() if [config] == ours
                        and not taken.startswith(("UNC_", "LLC_", "UPI_", "QPI_"))], line
            continue
        assert len(set(ours)) == len(ours), line
        assert set(ours) <= {witness_config(witness, configs) for witness in names}, line
        checked += 1
    assert checked >= 15


@pytest.mark.parametrize("model,folder", [row[::2] for row in MODELS if row[2]])
def test_likwids_groups_resolve_or_name_their_obstacle(sources, model, folder):
    resolved, refused = set(), set()
    for file in (sources / "likwid" / folder).glob("*.txt"):
        text = file.read_text(errors="replace")
        done = bpfsample("groups", "--cpu", model, file, status=None, errors="replace")
        if done.returncode == 0:
            resolved.add(file.stem)
            written = re.search(r"^EVENTSET\s+(.*?)^METRICS\s+(.*?)(^LONG|\Z)", text, re.M | re.S)
            events = re.findall(r"^(\w\S*)[ \t]+(?!MERGE)(\w+)", written[1], re.M)
            assert re.findall(r"^  (\S+) +(\w+)", done.stdout.split("\n\n")[1], re.M) == events
            formulas = re.findall(r"^[^#\n].*[ \t](\S+)[ \t]*$", written[2], re.M)
            formulas = [re.sub(r"TMA\d", r"(\g<0>/FIXC3)", formula) for formula in formulas]
            assert re.findall(r"(\S+)$", done.stdout.split("\n\n")[2], re.M)[1:] == formulas
            continue
        refused.add(file.stem)
        refusal = re.fullmatch(
            r"bpfsample: group file \S+: line (\d+): "
            r"(?:unknown event '|event |formula '|a blank cuts the formula before ')(\w+).*; .+\n",
            done.stderr)
        assert done.returncode == 1 and refusal, done.stderr
        assert refusal[2] in text.splitlines()[int(refusal[1]) - 1]
    assert "BRANCH" in resolved
    # Each row of the manual's table has groups, then the models on which they are refused.
    listed = re.findall(r"^\| (`[A-Z].*?) \| (.*?) \| .* \|$", (ROOT / "docs" / "groups.md")
                        .read_text().split("## LIKWID's own groups")[1], re.M)
    assert refused == (resolved | refused) & {
        group for groups, models in listed for group in re.findall(r"\w+", groups)
        if covers(models, model)}


def test_haswells_icache_has_likwids_rows():
    table = reference("likwid/rebuilt_seed002.txt").read_text().split("\n\n")
    explained = bpfsample("groups", "ICACHE", "--cpu", "haswell").stdout.split("\n\n")
    events = re.findall(r"^\| +(\S+) +\| +(\w+\d) ", table[0], re.M)
    assert re.findall(r"^  (\S+) +(\S+)", explained[1], re.M) == [row[::-1] for row in events]
    metrics = re.findall(r"^\| +(.*?) +\|", table[2], re.M)[1:]
    assert re.findall(r"^  (.*?)  ", explained[2], re.M) == metrics


@needs_root
def test_the_list_needs_no_privilege():
    done = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", BPFSAMPLE, "groups")
    assert re.search(r"^  SOFT +The kernel's", done.stdout, re.M)


@needs_root
def test_a_group_file_is_counted_and_its_formulas_hold(tmp_path, log):
    group = tmp_path / "FAULTS.txt"
    group.write_bytes(b"EVENTSET\r\nSW0 page-faults\r\nSW1 cs\r\n\r\n"
                      b"METRICS\r\nBoth | twice [n] 2*(SW0+SW1)\r\n")
    bpfsample("-g", group, "-o", log, "--", "sleep", "0.1")
    rows = report(log, "--total").where(scope="counter", name="FAULTS")
    faults, switches = rows.value(metric="page-faults"), rows.value(metric="cs")
    assert faults > 0 and switches > 0
    assert rows.value(metric="Both | twice [n]") == 2 * (faults + switches)


@needs_root
def test_user_mode_shows_no_false_zero(log):
    bpfsample("-g", "SOFT", "--user", "-o", log, "--", "sleep", "0.1")
    rows = report(log, "--total").where(scope="counter", cpu="")
    assert rows.value(metric="PAGE_FAULTS") > 0
    for metric in "CPU_CLOCK", "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "Context switches [1/s]":
        assert rows.where(metric=metric).column("state") == ["missing"]


@needs_root
def test_a_sockets_events_stand_under_their_owner(tmp_path, log):
    """Made-up PMUs that are really the kernel's CPU clock: 5 nJ and one access a nanosecond."""
    owner = max(os.sched_getaffinity(0))
    common = {"type": "1", "cpumask": owner, "format/event": "config:0-7"}
    energy = {"events/energy-pkg": "event=0", "events/energy-pkg.unit": "Joules",
              "events/energy-pkg.scale": "5e-9"}
    pmus = {"power": common | energy, "uncore_imc_0": common, "uncore_imc_1": common,
            "uncore_cha_0": common, "uncore_cha_1": common}
    for pmu, files in pmus.items():
        for name, text in files.items():
            (tmp_path / "pmus" / pmu / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "pmus" / pmu / name).write_text(f"{text}\n")
    group = tmp_path / "SOCKET.txt"
    group.write_text("EVENTSET\nPWR0 power/energy-pkg/\nMBOXC0 uncore_imc/event=0/\nSW0 cs\n"
                     + "".join(f"CBOX{box}C0 uncore_cha/event=0/\n" for box in range(3)) +
                     "METRICS\nPower [W] PWR0/time\nChannels 1.E-09*MBOXC0/time\n"
                     "Slices 1.E-09*(CBOX0C0+CBOX1C0+CBOX2C0)/time\n")
    run("unshare", "--mount", "sh", "-c",
        'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"', tmp_path / "pmus",
        BPFSAMPLE, "-g", group, "-o", log, "-i", "0.5", "-n", "1")
    rows = report(log).where(scope="counter")
    assert sorted(rows.where(metric="Power [W]").column("cpu")) == ["", str(owner)]
    for cpu in owner, "":
        assert rows.value(cpu, metric="Power [W]") == pytest.approx(5, rel=0.1)
        assert rows.value(cpu, metric="Channels") == pytest.approx(2, rel=0.1)
        assert rows.value(cpu, metric="Slices") == pytest.approx(2, rel=0.1)


def test_a_neoverse_without_cache_events_falls_back_or_refuses():
    """QEMU's PMU opens any code, and counts 0 for those that it lacks."""
    done = guest("bpfsample groups; bpfsample groups ICACHE; bpfsample groups INST_RETIRED;"
                 "bpfsample -i 0.1 -n 1",
                 "--arch", "arm64", "--qemu", "-cpu neoverse-n1")
    assert "Groups for the CPU model neoverse-n1" in done.stdout
    assert "group ICACHE: this CPU cannot count L1I_CACHE" in done.stderr
    assert re.search(r"PMC0 +INST_RETIRED +raw:0x8", done.stdout)
    assert re.search(r"^\| +CPI +\| +\d", done.stdout, re.M)
