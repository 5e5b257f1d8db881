import pytest
import tifffile

from scenes.spots import record


@pytest.fixture(scope="session")
def frames():
    return record(shape=(400, 64, 96), per_frame=6)[0]


@pytest.fixture
def path(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("cell.tif", frames)
    return tmp_path / "cell.tif"


@pytest.fixture
def small_steps(monkeypatch):
    """Blocks and tasks of a few frames, and a piece on disk after each."""
    monkeypatch.setattr("punctum.localization.source._BLOCK_PIXELS", 2**17)
    monkeypatch.setattr("punctum.localization.scheduler._TASK_PIXELS", (2**16, 2**16))
    monkeypatch.setattr("punctum.pipelines.journal._MOST_ROWS", 0)
