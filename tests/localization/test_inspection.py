from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.localization.inspection import frame_background, frame_table, spot_at
from punctum.localization.job import Job
from punctum.options.localizing import LocalizeSettings
from punctum.simulation.movies import simulate_movie

CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1, em_gain=1)
PSF = pt.Gaussian(130)


@pytest.fixture(scope="module")
def movie():
    """A close pair in the right half, and a spot at the edge."""
    truth = pd.DataFrame({"frame": 1, "x": [4400, 4700, 120], "y": [1000, 1100, 2950], "photons": 5000})
    return simulate_movie(truth, PSF, CAMERA, (3, 31, 64), 20, seed=0)


@pytest.mark.parametrize(("split", "x"), [(None, [4400, 4700]), ("left-right-mirrored", [2000, 1700])])
def test_a_spot_is_modelled_with_its_neighbour_and_refitted_in_the_tables_coordinates(movie, split, x):
    spot = spot_at(Job(movie, CAMERA, PSF, LocalizeSettings(split=split)), 1, x[0] + 40, 960, box=11)
    assert spot.row.x == pytest.approx(x[0], abs=4 * float(spot.row.x_error)) and len(spot.emitters) == 2
    assert spot.centre == pytest.approx({"x": x[0], "y": 1000}, abs=60)
    model = spot.model()
    chi2 = np.mean((CAMERA.to_photons(spot.counts) - model) ** 2 / (model + 1))
    assert chi2 == pytest.approx(1, abs=4 * np.sqrt(2 / model.size))
    pair, _ = spot.refit(PSF, pair=True)
    assert pair.distance == pytest.approx(np.hypot(300, 100), abs=4 * float(pair.distance_error))
    assert sorted([pair.x1, pair.x2]) == pytest.approx(sorted(x), abs=4 * float(pair.x1_error))


def test_edges_empty_places_and_frames_beyond_the_movie(movie):
    run = Job(movie, CAMERA, PSF)
    edge = spot_at(run, 1, 100, 3000)
    assert edge.counts.shape == (7, 7) and edge.refit(PSF)[0].y == pytest.approx(2950, abs=4 * float(edge.row.y_error))
    assert spot_at(run, 1, 2000, 2000).row is None
    assert spot_at(run, 1, -1, 2000) is None and spot_at(run, 3, 100, 100) is None
    assert [len(frame_table(run, frame)) for frame in (-2, -1, 0, 1, 3)] == [0, 0, 0, 3, 0]


def test_a_refit_stays_on_its_spot_beside_a_brighter_one():
    truth = pd.DataFrame({"frame": 0, "x": [1500, 2200], "y": 1500, "photons": [3000, 6000]})
    run = Job(simulate_movie(truth, PSF, CAMERA, (3, 31, 40), 20, seed=0), CAMERA, PSF)
    assert spot_at(run, 0, 1500, 1500, box=19).refit(PSF)[0].x == pytest.approx(1500, abs=50)


def test_where_the_gain_is_unknown_no_photons_are_claimed(movie):
    run = Job(movie, pt.Camera(100), PSF)
    spot = spot_at(run, 1, 120, 2950)
    fit, model = spot.refit(PSF)
    assert not spot.knows_photons and np.isnan(fit.photons)
    assert fit.counts == pytest.approx(10_000, abs=4 * float(fit.counts_error))
    np.testing.assert_allclose(spot.model(), model, atol=0.02 * model.max())


@pytest.fixture(scope="module")
def on_a_slope():
    """Each half has one spot in frame 1, on a background that rises by 12 photons a pixel."""
    truth = pd.DataFrame({"frame": 1, "x": [1630, 4440], "y": 1520, "photons": 3000})
    background = 150 + 100 * np.sin(0.12 * np.arange(31) - 1.8)[:, None] + np.arange(64)
    return simulate_movie(truth, PSF, CAMERA, (32, 31, 64), background, seed=0), background


@pytest.mark.parametrize(("split", "x"), [(None, 4440), ("left-right-mirrored", 1960)])
def test_the_model_and_a_refit_include_the_learnt_background(on_a_slope, split, x):
    movie, background = on_a_slope
    spot = spot_at(Job(movie, CAMERA, PSF, LocalizeSettings(split=split, check_camera=False)), 1, x, 1520, box=11)
    fit, refitted = spot.refit(PSF)
    for model in (spot.model(), refitted):
        chi2 = np.mean((CAMERA.to_photons(spot.counts) - model) ** 2 / (model + 1))
        assert chi2 == pytest.approx(1, abs=4 * np.sqrt(2 / model.size))
    for name, value in {"x": x, "y": 1520, "photons": 3000, "background": background[15, 44]}.items():
        assert fit[name] == pytest.approx(value, abs=4 * float(fit[f"{name}_error"]))
    assert fit.y_error == pytest.approx(spot.row.y_error, rel=0.1)


def test_a_frames_background_lies_as_the_table_does(on_a_slope):
    movie, background = on_a_slope
    left, right = Job(movie, CAMERA, PSF, LocalizeSettings(split="left-right-mirrored", check_camera=False)).runs
    error = np.sqrt(background.max() / len(movie))  # of a pixel's mean over the frames
    assert np.abs(frame_background(left, 1) - background[:, :32]).mean() < error
    assert np.abs(frame_background(right, 1) - background[:, :31:-1]).mean() < error
    assert not frame_background(left, 32).any()


def test_the_wings_count_as_photons_and_are_not_drawn(movie):
    core = spot_at(Job(movie, CAMERA, PSF), 1, 120, 2950)
    whole = replace(core, wings=0.2, emitters=core.emitters.assign(photons=core.emitters["photons"] / 0.8))
    np.testing.assert_allclose(whole.model(), core.model(), rtol=1e-5)
    assert whole.refit(PSF)[0].photons == pytest.approx(core.refit(PSF)[0].photons / 0.8)
