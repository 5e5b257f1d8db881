import numpy as np
import pytest
import tifffile

from scenes.spots import record
from scenes.upsets import fading_glow


@pytest.fixture(scope="session")
def frames():
    """Several stretches, each with a background of its own, so that one learnt from the wrong frames shows."""
    shape = (400, 64, 96)
    background = fading_glow(np.random.default_rng(0), shape, level=10, grain=5)
    return record(shape=shape, per_frame=6, background=background)[0]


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
