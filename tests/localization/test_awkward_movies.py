from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.localization.job import Job
from punctum.simulation.movies import score, simulate_movie
from scenes.spots import EMCCD, SCMOS, UNKNOWN, record, scatter_emitters, score_isolated

PSF = pt.Gaussian(130)
COUNTING = pt.Camera(100, offset=0, electrons_per_count=1, read_noise=0, em_gain=1)


@pytest.mark.parametrize("camera", [COUNTING, replace(EMCCD, read_noise=5)], ids=["counting", "emccd"])
@pytest.mark.parametrize("background", [0, 0.01, 0.1])
@pytest.mark.parametrize("per_frame", [3, 20])
def test_a_dark_background(camera, background, per_frame):
    movie, truth = record(camera, background=background, shape=(1500 // per_frame, 80, 80), per_frame=per_frame)
    for given in (camera, UNKNOWN):
        result = score_isolated(pt.localize(movie, given), truth)
        assert result.scatter("x", "y") == pytest.approx(1, abs=0.1)
        assert result.found["photons"].mean() == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("camera", [SCMOS, EMCCD], ids=["scmos", "emccd"])
@pytest.mark.parametrize(("photons", "background"), [(500, 100), (5000, 2000), (150, 3)])
def test_a_right_camera_is_never_refused(camera, photons, background):
    movie, _ = record(camera, photons=photons, background=background, shape=(60, 56, 72))
    for given in (camera, replace(camera, read_noise=None)):
        assert pt.localize(movie, given).attrs["camera"]["offset"] == camera.offset


@pytest.mark.parametrize(
    ("camera", "given", "message"),
    [
        (SCMOS, {"em_gain": 100}, "em_gain=100"),
        (EMCCD, {"em_gain": 1}, "an EMCCD"),
        (SCMOS, {"read_noise": 15}, "read_noise=15"),
    ],
)
def test_the_wrong_kind_or_read_noise_is_refused(camera, given, message):
    with pytest.raises(ValueError, match=message):
        pt.localize(record(camera, shape=(500, 56, 72))[0], replace(UNKNOWN, **given))


def test_read_noise_cut_off_at_zero_is_not_taken_for_an_emccd():
    camera = replace(SCMOS, offset=0)
    movie, truth = record(camera, background=0.5)
    measured = Job(movie, UNKNOWN).record()["measured"]
    assert measured["kind"] != "emccd"
    assert measured["variance_per_count"]["value"] == pytest.approx(
        1 / 0.48, abs=3 * measured["variance_per_count"]["error"]
    )
    assert score(pt.localize(movie, camera), truth, 100).jaccard > 0.97


@pytest.mark.parametrize("camera", [UNKNOWN, SCMOS])
def test_a_padding_of_zeros_is_no_data(camera):
    movie, truth = record(margin=3)
    padded = np.stack([np.pad(frame, ((16, 0), (0, 16))) for frame in movie])
    padded[::2, 16], padded[::3, :, 71] = 0, 0  # as after registration
    result = score(pt.localize(padded, camera), truth.assign(y=truth["y"] + 1600), 100)
    assert result.jaccard > 0.98
    assert result.found["photons"].median() == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("photons", [4e5, 1e7])
def test_a_deeply_saturated_spot_gives_no_false_rows(photons):
    camera = replace(SCMOS, saturation=4095)
    movie, truth = record(camera, photons=photons, shape=(150, 40, 40), per_frame=1, margin=12)
    assert score(pt.localize(movie, camera, PSF), truth, 50).false <= 3


def test_bright_neighbours_raise_no_ghosts():
    first = scatter_emitters((300, 32, 32), 1, 10000, np.random.default_rng(0), margin=12)
    truth = pd.concat([first, first.assign(x=first["x"] + 600)])
    table = pt.localize(simulate_movie(truth, PSF, SCMOS, (300, 32, 32), 10, 1), SCMOS)
    assert score(table, truth, 50).jaccard > 0.995
    assert table.attrs["psf"]["sigma"] == pytest.approx(130, rel=0.01)


def test_a_psf_far_too_wide_is_named():
    with pytest.warns(UserWarning, match="too wide"):
        pt.localize(record(photons=3000)[0], SCMOS, pt.Gaussian(450))
