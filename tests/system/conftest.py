import pytest

pytest.register_assert_rewrite("lab")

from lab import PROGRAMS, run  # noqa: E402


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
