from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from bench.realistic.diffusion import simulate_diffusing
from punctum import theory
from punctum.errors import InputError, PunctumWarning
from punctum.tables.points import Points
from punctum.tracking.moving import moving_rows
from scenes.rings import FRAMES, rings


@cache
def wandering():
    """Long tracks of slow molecules, which look like sites that drift."""
    return simulate_diffusing(0, [0.05], error=8, lifetime=200, frames=300, density=0.02)


def on_a_line(frames):
    """Blinks of one frame, crowded on a filament."""
    rng = np.random.default_rng(1)
    x, y = rng.uniform(0, 5000, len(frames)), rng.normal(0, 20, len(frames))
    return pd.DataFrame({"frame": frames, "x": x, "y": y, "x_error": 10.0, "y_error": 10.0})


def test_structures_are_not_taken_to_move():
    still = simulate_diffusing(2, [0], frames=100, density=0.2)
    evenly = np.arange(6000) // 10
    for table in (
        still.assign(x_error=still["x_error"] / 4, y_error=still["y_error"] / 4),
        still.drop(columns=["x_error", "y_error"]),
        on_a_line(evenly),
        on_a_line(evenly + 20 * (evenly // 3)),  # in bursts of three frames
    ):
        assert moving_rows(Points(table)) is None


def test_a_stage_that_drifts_fast_or_shakes_moves_no_molecules():
    still = simulate_diffusing(2, [0], frames=100, error=8)
    for shift in (40 * still["frame"], 60 * np.sin(0.7 * still["frame"])):
        assert moving_rows(Points(still.assign(x=still["x"] + shift))) is None


def test_merge_joins_the_still_molecules_only():
    table = simulate_diffusing(3, [0, 0.5], [0.5, 0.5], error=15, lifetime=20, frames=200, density=0.03)
    with pytest.warns(PunctumWarning, match="molecules that move"):
        merged = pt.merge(table)
    rows_per_blink = merged.groupby("state")["detections"].mean()
    assert rows_per_blink[0] > 12 and rows_per_blink[1] < 1.03 and merged["detections"].sum() == len(table)
    assert len(pt.merge(table, radius=500)) < len(table) / 10


def test_undrift_does_not_follow_molecules_that_move():
    with pytest.warns(PunctumWarning, match="molecules that move.*fiducials"):
        corrected, _ = pt.undrift(wandering())
    pd.testing.assert_frame_equal(corrected, wandering())


def test_undrift_finds_the_structure_among_them():
    structure = rings(drift=60)
    moving = simulate_diffusing(4, [0.3], error=8, frames=FRAMES, density=len(structure) / FRAMES / 400)
    both = pd.concat([structure, moving])[["frame", "x", "y", "x_error", "y_error"]]
    assert moving_rows(Points(both)) is not None
    (corrected, drift), (_, alone) = pt.undrift(both), pt.undrift(structure)
    assert corrected["x"].notna().all()
    assert (drift["x"] - alone["x"]).std() < 2 * alone["x_error"].median()


def test_the_report_says_that_they_move_and_gives_no_resolution():
    report = pt.report(wandering())
    assert "molecules that move" in report.findings[0].text
    assert not any("errors are too small" in finding.text for finding in report.findings)
    assert report.frc is None and report.skipped["frc"] == "the molecules move"


SETUP = theory.Setup(pt.Gaussian(130), pt.Camera(110), photons=800, background=10, exposure=0.02, diffusion=3)


def test_the_limit_of_a_diffusing_emitter_is_that_of_its_wider_spot_and_its_path():
    path = 1000 * np.sqrt(2 * 3 * 0.02 / 100) * np.random.default_rng(5).normal(size=(5000, 100)).cumsum(axis=1)
    assert SETUP.blur == pytest.approx(path.var(axis=1).mean(), rel=4 / np.sqrt(5000))
    width = np.sqrt(130**2 + SETUP.blur)
    expected = np.hypot(width / np.sqrt(800), 0.09 * SETUP.blur / width)
    assert theory.limits(SETUP).loc["flam", "x"] == pytest.approx(expected)
    pd.testing.assert_frame_equal(*(theory.limits(replace(SETUP, diffusion=own)) for own in (0, None)))


def test_a_longer_exposure_is_not_always_better(cli):
    exposure, limit = theory.best_exposure(SETUP)
    around = theory.sweep_limits(SETUP, "exposure", exposure * np.array([0.5, 1, 2]))["plam_x"]
    assert around.idxmin() == 1 and around[1] == pytest.approx(limit, rel=0.01)
    assert theory.needed(SETUP, 1.1 * limit, "exposure").loc["plam", "x"] < exposure
    assert theory.needed(SETUP, 0.9 * limit, "exposure").loc["plam", "x"] == np.inf
    options = "--sigma 130 --pixel-size 110 --photons 800 --background 10 --exposure 0.02 --diffusion 3"
    assert f"the best exposure is {exposure:.3g} s" in cli("limits", *options.split()).out


def test_diffusion_is_refused_where_its_blur_is_not_known():
    for wrong in ({"exposure": None}, {"distance": 50}, {"psf": pt.BornWolf(520, 1.3, 1.5)}, {"diffusion": -1}):
        with pytest.raises(InputError, match="diffusion"):
            replace(SETUP, **wrong)
    with pytest.raises(InputError, match="diffusion"):
        pt.study.compare(SETUP, n=10)
