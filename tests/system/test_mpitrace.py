"""bpfsample mpitrace on real MPICH and Open MPI, with SimGrid as the oracle."""

import os
import platform
import re
import shutil
import signal
import subprocess
from collections import Counter
from functools import lru_cache
from pathlib import Path

import pytest

from lab import BPFSAMPLE, PROGRAMS, ROOT, bpfsample, guest, needs_root, run, wait_until

TOOLS = ("mpicc.mpich", "mpicc.openmpi", "smpirun", "gfortran", "g++")
pytestmark = [needs_root, pytest.mark.skipif(not all(map(shutil.which, TOOLS)),
                                             reason=f"needs {', '.join(TOOLS)}")]
both_libraries = pytest.mark.parametrize("library", ["mpich", "openmpi"])

# MPI runtimes listen on every interface that they find.
ISOLATED = ("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", "env",
            "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
            "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_mpi_yield_when_idle=1",
            "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_btl_tcp_if_include=lo")
SIMGRID = ROOT / "contrib" / "simgrid"
TYPE_BYTES = {0: 8, 1: 4, 2: 1, 5: 4, 6: 1}
STAND_IN = PROGRAMS / "mpi_stand_in.c"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @lru_cache(maxsize=None)
    def compiled(compiler, source, *flags):
        path = tmp_path_factory.mktemp("mpi") / "app"
        run(compiler, "-O1", "-w", PROGRAMS / source, "-o", path, *flags)
        return path

    return compiled


@pytest.fixture
def job(build, library):
    """The command for a case of tests/programs/mpi_NAME.c."""
    return lambda name, *arguments, ranks=2: (
        f"mpirun.{library}", "-n", ranks, build(f"mpicc.{library}", f"mpi_{name}.c"), *arguments)


def mpitrace(*command, options=(), **run_options):
    return run(*ISOLATED, BPFSAMPLE, "mpitrace", "-o", "out", *options, "--", *command,
               **run_options)


def read_actions(index="out/index.txt", compute=False):
    """For each rank, its lines without the rank."""
    ranks = []
    for rank, path in enumerate(Path(index).read_text().splitlines()):
        lines = [line.strip().split(" ", 1) for line in Path(path).read_text().splitlines()]
        assert {number for number, _ in lines} == {str(rank)}
        ranks.append([text for _, text in lines if compute or not text.startswith("compute")])
    return ranks


def read_profile():
    """(calls, bytes to send, bytes to receive, seconds) by rank and function."""
    rows = re.findall(r"^(\d+) +MPI_(\w+) +(\d+) +(\S+) +(\S+) +(\S+)$",
                      Path("out/profile.txt").read_text(), re.M)
    return {(int(rank), name): tuple(None if cell == "-" else float(cell) for cell in cells)
            for rank, name, *cells in rows}


def smpirun(ranks, *arguments):
    done = run("smpirun", "-np", ranks, "-platform", SIMGRID / "platform.xml",
               "-hostfile", SIMGRID / "hosts.txt", *arguments)
    return done.stdout + done.stderr


def replay(index="out/index.txt"):
    """The simulated time. A deadlock shows only in the log."""
    log = smpirun(len(Path(index).read_text().splitlines()), "-replay", index)
    assert not re.search("Deadlock|CRITICAL|WARNING", log), log
    return float(re.search(r"Simulation time (\S+)", log)[1])


def replay_without_compute():
    for rank, actions in enumerate(read_actions()):
        Path(f"bare-{rank}.txt").write_text("".join(f"{rank} {text}\n" for text in actions))
        with open("bare.txt", "a") as index:
            print(f"bare-{rank}.txt", file=index)
    return replay("bare.txt")


def in_bytes(action):
    """An action with its counts multiplied out. Both sides have one type in our programs."""
    name, *fields = action.split()
    numbers = [int(float(field)) for field in fields]
    if name in ("send", "isend", "recv", "irecv"):
        return name, *numbers[:2], numbers[2] * TYPE_BYTES[numbers[3]]
    if not numbers:
        return (name,)
    size = TYPE_BYTES[numbers.pop()]
    if re.search("gather|^scatter|alltoall", name):
        numbers.pop()
    root = numbers.pop() if re.fullmatch("bcast|reduce|(gather|scatter)v?", name) else None
    return name, root, [number * size for number in numbers]


def transfers(ranks):
    return [[in_bytes(text) for text in actions if not text.startswith("wait")]
            for actions in ranks]


def trace_in_simgrid(build, *patterns):
    smpirun(4, "-trace-ti", "-trace-file", "theirs.txt", "--cfg=smpi/simulate-computation:no",
            build("smpicc", "mpi_patterns.c"), *patterns)


def assert_equals_simgrid(build, *patterns):
    trace_in_simgrid(build, *patterns)
    assert transfers(read_actions()) == transfers(read_actions("theirs.txt"))
    assert replay() > replay_without_compute() == replay("theirs.txt") > 0


def assert_refused(done, message):
    assert done.returncode == 1 and re.search(message, done.stderr), done.stderr
    assert "came to its end" in done.stdout
    assert os.listdir("out") == ["profile.txt"]


@both_libraries
@pytest.mark.parametrize("pattern", ["ring", "halo", "alltoallv", "collectives"])
def test_a_c_program_gives_simgrids_own_trace(build, job, pattern):
    mpitrace(*job("patterns", pattern, ranks=4))
    assert_equals_simgrid(build, pattern)


@both_libraries
@pytest.mark.parametrize("module", ["-DF90", "-DF08"])
def test_a_fortran_program_gives_the_same(build, library, module):
    patterns = "ring", "halo", "alltoallv"
    mpitrace(f"mpirun.{library}", "-n", 4, build(f"mpif90.{library}", "mpi_patterns.F90", module),
             *patterns)
    assert_equals_simgrid(build, *patterns)


@both_libraries
def test_a_halo_by_sendrecv_takes_simgrids_own_time(build, job):
    mpitrace(*job("patterns", "shift", ranks=4))
    trace_in_simgrid(build, "shift")
    assert replay_without_compute() == replay("theirs.txt") > 0


@both_libraries
def test_the_profile_and_the_index(job):
    done = mpitrace(*job("patterns", "ring", "alltoallv"))
    profile = read_profile()
    assert done.stdout == Path("out/profile.txt").read_text() and done.stderr == ""
    assert Path("out/index.txt").read_text().split() == [
        f"{Path.cwd()}/out/rank-{rank}.txt" for rank in (0, 1)]
    assert profile[1, "Send"][:3] == (5, 22222 * 8, 0)
    assert profile[1, "Recv"][:3] == (5, 0, 22222 * 8)
    assert profile[1, "Alltoall"][:3] == (2, 16, 16)
    assert profile[1, "Alltoallv"][:3] == (2, 3 * 207 * 4, 3 * 114 * 4)


@both_libraries
def test_the_profile_sums_up_the_ranks_by_time(job):
    text = mpitrace(*job("features", "compute"), options=("--compute", "time")).stdout
    ranks = read_profile()
    run_s, in_mpi = map(float, re.search(r"Run: (\S+) s .*; (\S+)% in MPI", text).groups())
    rows = [(name, *map(float, cells.split()))
            for name, cells in re.findall(r"^MPI_(\w+) +(.*)", text, re.M)]
    assert {name for name, *_ in rows} == {name for _, name in ranks}
    assert [row[4] for row in rows] == sorted((row[4] for row in rows), reverse=True)
    for name, calls, share, *times in rows:
        each = [ranks.get((rank, name), (0, 0, 0, 0)) for rank in (0, 1)]
        seconds = sorted(cells[3] for cells in each)
        assert calls == sum(cells[0] for cells in each)
        assert times == pytest.approx([seconds[0], sum(seconds) / 2, seconds[1]], abs=2e-6)
        assert share == pytest.approx(100 * times[1] / run_s, abs=0.3)
    # One rank computes for 0.1 s between two barriers.
    assert run_s * (1 - in_mpi / 100) > 0.04
    assert 0 < float(re.search(r"^Probes: at least \S+% of the run, at (\S+) us", text, re.M)[1])
    assert "explain" not in text


@pytest.mark.alone
def test_the_profile_says_when_the_probes_slow_the_job():
    run("mpicc.mpich", "-O2", ROOT / "tools/bench/mpi_loop.c", "-o", "polls")
    text = mpitrace("mpirun.mpich", "-n", 1, "./polls", "poll", 200000).stdout
    assert re.search(r"^Function .*\nMPI_Test +200000 ", text, re.M)
    assert float(re.search(r"^Probes: at least (\S+)%", text, re.M)[1]) > 5
    assert "bpfsample explain" in text


@both_libraries
def test_compute_is_cpu_time_outside_mpi(job):
    done = mpitrace(*job("features", "compute"), options=("--compute", "time"))
    between = [int(actions[actions.index("barrier") + 1].split()[1])
               for actions in read_actions(compute=True)]
    assert "Compute: CPU time in ns" in done.stdout
    assert between[0] < 50e6 and 95e6 < between[1] < 500e6
    assert read_profile()[0, "Barrier"][3] > 0.3


@both_libraries
def test_wildcards_get_their_real_source_and_tag_however_they_complete(job):
    mpitrace(*job("features", "completions"))
    actions = read_actions()[0]
    assert [text for text in actions if "recv" in text] == [
        *(f"irecv 1 {tag} 8 6" for tag in range(14)), "recv 1 14 8 6"]
    assert Counter(text for text in actions if "wait" in text) == Counter(
        f"wait 1 0 {tag}" for tag in range(14))
    replay()


EXPECTED = {
    "requests": [[*["irecv 1 1 16 6", "isend 1 1 16 6", "wait 1 0 1", "wait 0 1 1"] * 2,
                  "isend 1 3 20 6", "wait 0 1 3", "recv 1 3 20 6", "isend 1 4 24 6",
                  "irecv 1 5 24 6", "wait 0 1 4", "wait 1 0 5", "send 1 6 28 6"], None],
    "datatypes": [[f"bcast {2 * size} 0 6" for size in (12, 10, 48, 20, 56, 26, 48, 5)]] * 2,
    "in_place": [[gatherv, "scatter 16 16 1 6 6", "allgather 24 24 6 6",
                  "alltoallv 16 8 8 16 8 8 6 6", "reducescatter 28 28 0 6"]
                 for gatherv in ("gatherv 12 0 0 1 6 6", "gatherv 20 12 20 1 6 6")],
    "communicators": [["gatherv 4 0 0 0 0 3 6 6", "recv 2 2000000000 1 6",
                       "send 2 2000000001 2 6"],
                      ["gatherv 3 0 0 0 0 3 6 6", "recv 3 2000000002 1 6"],
                      ["gatherv 2 0 0 0 0 3 6 6", "send 0 2000000000 1 6",
                       "recv 0 2000000001 2 6"],
                      ["gatherv 1 4 3 2 1 3 6 6", "send 1 2000000002 1 6"]],
    "large": [["send 1 0 12 6"], ["recv 0 0 1500000000 3"]],
}


@both_libraries
@pytest.mark.parametrize("case", EXPECTED)
def test_calls_are_rewritten_in_replays_terms(job, case):
    mpitrace(*job("features", case, ranks=len(EXPECTED[case])))
    for actions, expected in zip(read_actions(), EXPECTED[case]):
        assert expected is None or actions == ["init", *expected, "finalize"]
    replay()


REFUSALS = {
    "subgroup": "MPI_Allreduce: replay has no collectives on 2 of 3 ranks",
    "reversed_scan": "MPI_Scan: .* order",
    "nonblocking": "MPI_Ibarrier: .* non-blocking collectives",
    "neighbour": "MPI_Neighbor_allgather: .* neighbour collectives",
    "reordered": "MPI_Barrier: .* may have reordered",
    "unknown_members": "MPI_Barrier: the members .* are unknown",
    "intercommunicator": "MPI_Intercomm_create: .* intercommunicators",
    "spawn": "MPI_Comm_spawn: .* spawned",
    "one_sided": "MPI_Win_allocate: .* one-sided",
    "file": "MPI_File_open: .* MPI-IO",
    "cancel": "MPI_Cancel: ",
    "unlisted": "MPI_Mprobe: replay has no action",
    "thread": "MPI_Barrier: a second thread",
    "wildcard": "MPI_Recv: .*MPI_ANY_SOURCE.*; pass a status",
    "odd_size": "MPI_Sendrecv: replay cannot count 3000000003 bytes",
    "long_array": "MPI_Waitall: its arrays are above 64 KiB",
    "failure": "MPI_Send: it failed",
    "buffered": "MPI_Bsend: replay buffers no send",
    "dropped": "MPI_Request_free: replay cannot drop",
    "pending": "MPI_Finalize: 1 of its requests",
    "unreceived": "no receive matches 1 of its sends",
    "deadlock": "'wait 0 1 0' would never end",
}


@both_libraries
@pytest.mark.parametrize("case", REFUSALS)
def test_what_replay_cannot_express_is_refused(job, case):
    Path("out").mkdir()
    Path("out/index.txt").write_text("/of/an/earlier/run/rank-0.txt\n")
    ranks = 3 if case == "subgroup" else 2
    assert_refused(mpitrace(*job("refusals", case, ranks=ranks), status=None),
                   f"rank 0: {REFUSALS[case]}")
    profile = read_profile()
    assert all(profile[rank, "Finalize"][0] == 1 for rank in range(ranks))
    if case == "file":
        assert {name for _, name in profile} == {
            "Init_thread", "Comm_rank", "File_open", "File_write_at_all", "File_close", "Finalize"}
        assert profile[0, "File_write_at_all"][:3] == (1, None, None)


@pytest.mark.parametrize("library", ["mpich"])
def test_a_type_of_unknown_size_is_refused(job):
    assert_refused(mpitrace(*job("refusals", "unknown_size"), status=None),
                   "rank 1: MPI_Bcast: the size of its data is unknown")
    assert read_profile()[0, "Bcast"][:2] == (1, None)


@pytest.mark.parametrize("library", ["mpich"])
def test_a_rank_without_finalize_is_refused(job):
    assert_refused(mpitrace(*job("refusals", "no_finalize", ranks=1), status=None),
                   "rank 0: MPI_Finalize: the rank never")


@pytest.mark.parametrize("flag, message", [("-DMOVED_SIZE", "cannot confirm where"),
                                           ("-DFOREIGN", "neither MPICH nor Open MPI")])
def test_a_library_of_unknown_layout_gets_only_a_profile(build, flag, message):
    assert_refused(mpitrace(build("cc", STAND_IN, flag), status=None),
                   f"rank 0: MPI_Init: .*{message}")
    assert read_profile()[0, "Sendrecv"][:3] == (1, None, None)


@pytest.mark.parametrize("script, message", [
    ("PMI_RANK=1 PMI_SIZE=2 $0", "rank 0: MPI_Init: not seen.*--part"),
    ("$0; $0", "rank 0: MPI_Init: the processes are not of one job")])
def test_missing_and_doubled_ranks_are_refused(build, script, message):
    assert_refused(mpitrace("sh", "-c", script, build("cc", STAND_IN), status=None), message)


def test_a_rank_that_its_environment_belies_is_refused(build):
    app = build("mpicc.openmpi", "mpi_features.c")
    swap = 'OMPI_COMM_WORLD_RANK=$((1 - OMPI_COMM_WORLD_RANK)) exec "$0" large'
    assert_refused(mpitrace("mpirun.openmpi", "-n", 2, "sh", "-c", swap, app, status=None),
                   "rank 0: MPI_Comm_rank: it gave 1 where 0 was expected")


def start_gated(job, *options):
    tracer = subprocess.Popen(
        [str(word) for word in (*ISOLATED, BPFSAMPLE, "mpitrace", "-o", "out", *options, "--",
                                *job("features", "gated"))],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(Path("ready").exists)
    return tracer


def finish(tracer):
    stdout, stderr = tracer.communicate(timeout=60)
    assert stdout.count("came to its end") == 2
    return subprocess.CompletedProcess([], tracer.returncode, stdout, stderr)


@pytest.mark.parametrize("library", ["mpich"])
def test_lost_calls_are_refused_but_still_counted(job):
    tracer = start_gated(job, "--buffer", "1")
    tracer.send_signal(signal.SIGSTOP)
    try:
        Path("go").touch()
        wait_until(Path("done").exists)
    finally:
        tracer.send_signal(signal.SIGCONT)
    assert_refused(finish(tracer), r"rank \d: \d+ calls were lost, the first being MPI_Send")
    assert read_profile()[0, "Send"][:2] == (20000, None)


@both_libraries
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_the_job_outlives_the_tracer(job, stop):
    tracer = start_gated(job)
    tracer.send_signal(stop)
    wait_until(lambda: tracer.poll() is not None or Path("out/profile.txt").exists())
    Path("go").touch()
    done = finish(tracer)
    if stop == signal.SIGKILL:
        assert os.listdir("out") == []
    else:
        assert_refused(done, "stopped on a signal")


@pytest.mark.parametrize("library", ["mpich"])
def test_a_full_disk_does_not_stop_the_job(job):
    Path("go").touch()
    Path("out").mkdir()
    done = run(*ISOLATED, "unshare", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=64k none out; "$@"; echo "status $?" $(ls out)', "sh",
               BPFSAMPLE, "mpitrace", "-o", "out", "--", *job("features", "gated"))
    assert "No space left on device" in done.stderr
    assert done.stdout.count("came to its end") == 2
    assert done.stdout.endswith("status 1 profile.txt\n")


@both_libraries
def test_parts_join_to_the_same_trace(job):
    *launcher, app, case = job("features", "communicators", ranks=4)
    run(*ISOLATED, *launcher, BPFSAMPLE, "mpitrace", "-o", "out", "--part", "--", app, case)
    part = next(Path("out").glob("*.calls"))
    whole = part.read_bytes()
    for damaged, message in ((whole[:-9], "unfinished"), (b"\xff" * 64 + whole[64:], "damaged")):
        part.write_bytes(damaged)
        assert message in bpfsample("mpitrace", "-o", "out", "--join", status=1).stderr
    part.write_bytes(whole)
    bpfsample("mpitrace", "-o", "out", "--join")
    assert "has no *.calls" in bpfsample("mpitrace", "-o", "out", "--join", status=1).stderr
    assert [actions[1:-1] for actions in read_actions()] == EXPECTED["communicators"]


@both_libraries
def test_a_program_that_catches_exceptions_gives_the_same_trace(build, library):
    app = build(f"mpicxx.{library}", "mpi_exceptions.cpp")
    mpitrace(f"mpirun.{library}", "-n", 1, app)
    assert read_actions() == [["init", "isend 0 1 8 6", "irecv 0 1 8 6", "wait 0 0 1", "wait 0 0 1",
                               "isend 0 2 4 6", "recv 0 2 4 6", "wait 0 0 2", "finalize"]]
    for name in "Send", "Start", "Win_lock":
        assert_refused(mpitrace(f"mpirun.{library}", "-n", 1, app, name.lower(), status=None),
                       f"rank 0: MPI_{name}: an exception")
        assert read_profile()[0, "Sendrecv_replace"][0] == 1


@pytest.mark.parametrize("library", ["mpich"])
def test_a_library_of_a_c_program_may_catch_exceptions(build, library):
    solver = build(f"mpicxx.{library}", "mpi_exceptions.cpp", "-shared", "-fPIC")
    run("cc", "-o", "app", solver)
    assert_refused(mpitrace(f"mpirun.{library}", "-n", 1, "./app", "send", status=None),
                   "rank 0: MPI_Send: an exception")


def test_a_function_that_takes_no_probe_is_refused(build):
    if platform.machine() != "x86_64":
        pytest.skip("the function is x86-64 code")
    done = mpitrace(build("cc", STAND_IN, "-DPADDED"), status=1)
    assert "MPI_Barrier: the kernel cannot probe" in done.stderr and "its end" in done.stdout


def test_a_mistyped_command_leaves_the_last_trace(build):
    mpitrace(build("cc", STAND_IN))
    assert "--part" not in mpitrace("./absent", status=127).stderr
    assert len(read_actions()) == 1


def test_a_new_folder_in_the_callers_own_is_theirs():
    for parent, owner in ("theirs", 54321), ("roots", 0):
        Path(parent).mkdir()
        os.chown(parent, owner, owner)
        run("env", "SUDO_UID=54321", BPFSAMPLE, "mpitrace", "-o", f"{parent}/out", "--", "true",
            status=1)
        assert Path(parent, "out").stat().st_uid == owner


def test_a_library_opened_late_is_found():
    script = ("import ctypes; mpi = ctypes.CDLL('libmpich.so.12'); mpi.MPI_Init(0, 0); "
              "mpi.MPI_Barrier(0x44000000); mpi.MPI_Finalize()")
    mpitrace("mpirun.mpich", "-n", 2, "/usr/bin/python3", "-c", script)
    assert read_actions() == [["init", "barrier", "finalize"]] * 2


def test_the_commands_status_is_ours_and_a_pid_namespace_is_no_obstacle(build):
    run("unshare", "--pid", "--fork", "--mount-proc", BPFSAMPLE, "mpitrace", "-o", "out", "--",
        "sh", "-c", "$0; exit 7", build("cc", STAND_IN), status=7)
    assert len(read_actions()) == 1


@pytest.mark.parametrize("arguments, status, message", [
    ("-- true", 2, "-o"),
    ("-o out", 2, "command"),
    ("-o out mpirun", 2, "put '--'"),
    ("-o out --compute flops -- true", 2, "instructions or time"),
    ("-o out --buffer 3 -- true", 2, "power of two"),
    ("-o out --join -- true", 2, "--join"),
    ("-o /dev/null/out -- touch ran", 1, "cannot write"),
    ("-o out -- true", 1, "no process .* made an MPI call"),
    ("-o out -- ./absent", 127, "cannot run ./absent"),
])
def test_wrong_use(arguments, status, message):
    assert re.search(message, bpfsample("mpitrace", *arguments.split(), status=status).stderr)
    assert not Path("ran").exists()


def test_instructions_are_exact_on_arm64_without_multi_uprobe_links():
    lines = guest("bpfsample mpitrace -o out --compute instructions -- mpi_stand_in && "
                  "cat out/rank-0.txt", "--arch", "arm64", "--kernel", "6.1", "--add",
                  STAND_IN).stdout.splitlines()
    counts = [int(line.split()[2]) for line in lines if line.startswith("0 compute")]
    assert "Compute: instructions" in lines
    assert "0 isend 0 7 12 6" in lines and "0 irecv 0 7 20 6" in lines
    assert counts == [pytest.approx(2000000, abs=50), pytest.approx(6000000, abs=50)]


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_a_start_that_ends_with_a_jump_keeps_its_return_address(arch):
    lines = guest("bpfsample mpitrace -o out --compute time -- mpi_stand_in_with_start && "
                  "cat out/rank-0.txt", "--arch", arch, "--kernel", "5.10", "--add",
                  STAND_IN.with_name("mpi_stand_in_with_start.c")).stdout.splitlines()
    assert {"came to its end", "0 isend 0 8 4 6", "0 wait 0 0 8"} <= set(lines)
    assert ["0", "MPI_Start", "1", "4", "0", "-"] in map(str.split, lines)
