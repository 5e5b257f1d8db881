"""Runs the examples as the manual prints them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.simulation.tables import ring_sites, simulate_table

MANUAL = Path(__file__).parents[2] / "docs/clusters.md"


def run_example(heading, **names):
    code = re.search(f"### {heading}\n.*?```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    names |= {"np": np, "pt": pt}
    exec(code, names)
    return names


@pytest.mark.filterwarnings("ignore::DeprecationWarning:trackpy")  # pandas warns of how trackpy calls it
def test_trackpy_finds_the_tracks_and_their_diffusion():
    rng, frames, molecules, step = np.random.default_rng(1), 60, 30, 60
    walks = rng.normal(0, step, (frames, molecules, 2)).cumsum(axis=0) + 5000 * np.arange(molecules)[:, None]
    table = pd.DataFrame(rng.normal(walks, 10).reshape(-1, 2), columns=["x", "y"])
    table = table.assign(frame=np.arange(frames).repeat(molecules), x_error=10.0, y_error=10.0)
    found = run_example("Tracking with trackpy", table=table, frame_time=0.02)
    assert found["tracks"]["particle"].nunique() == molecules
    assert found["diffusion"] == pytest.approx((step / 1000) ** 2 / (2 * 0.02), rel=6 / np.sqrt(len(table)))


def test_locan_finds_the_spacing_and_the_size_of_rings():
    table = simulate_table(ring_sites(20, 8000, seed=2), 4000, 20_000, precision=(2, 3), seed=3)
    found = run_example("Spatial statistics with locan", table=table)
    assert len(found["nearest"]) == 160
    assert found["nearest"].median() == pytest.approx(100 * np.sin(np.pi / 8), abs=1)
    assert found["ripley"].iloc[:, 0].idxmax() == 120  # the first radius that spans a ring
