import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from punctum import _core
from punctum.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of other groups' recordings, which is not part of the project."""
    folder = os.environ.get("PUNCTUM_TEST_DATA")
    if not folder:
        pytest.skip("PUNCTUM_TEST_DATA is not set")
    return Path(folder).resolve()  # tests change the working folder, and on Windows with it the drive


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd(request):
    """Runs a test once on each instruction set that the machine has."""
    before = _core.active_simd()
    _core.cap_simd(request.param)
    if _core.active_simd() != request.param:
        _core.cap_simd(before)
        pytest.skip(f"this processor has no {request.param}")
    yield request.param
    _core.cap_simd(before)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process, and returns its status and what it printed."""
    monkeypatch.setattr("punctum.cli.progress.FIRST_WAIT", 3600)  # a busy computer must not add lines

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=printed.out, err=printed.err)

    return run
