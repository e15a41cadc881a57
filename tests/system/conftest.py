import glob
import os
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("browser", "explained", "lab")

import quick  # noqa: E402
from lab import PROGRAMS, run  # noqa: E402
from network import Namespace  # noqa: E402

# After `sudo make test`, bpfsample would run the tests' commands as sudo's caller.
for name in "SUDO_UID", "SUDO_GID", "SUDO_USER":
    os.environ.pop(name, None)
# After `make test &` in a script, every program that the tests start would ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
# Ubuntu's perf and bpftool on PATH only look for those of the running kernel, and may find none.
os.environ["PATH"] = ":".join([*sorted(glob.glob("/usr/lib/linux-tools/*"))[-1:],
                               os.environ["PATH"], "/usr/sbin"])


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs an idle machine, or would upset other tests; "
                            "`make test` runs these last, one at a time")
    if os.environ.get("QUICK_TESTS"):
        config.pluginmanager.register(quick)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "run.log"


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Compiles tests/programs/NAME.c for this machine and gives the program's path."""
    folder = tmp_path_factory.mktemp("programs")

    def build(name, *flags):
        if not (folder / name).exists():
            run("cc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / f"{name}.c", "-o",
                folder / name, *flags)
        return folder / name

    return build


@pytest.fixture
def namespace():
    """Makes network namespaces that end with the test."""
    made = []

    def make():
        made.append(Namespace())
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def open_folder():
    """A folder that any user can reach and write to."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)
