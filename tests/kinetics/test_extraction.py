"""Traces of molecules that drift, crowd and lie on an uneven background."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import punctum as pt
from bench.realistic.fret import CAMERA, draw
from punctum.io.traces import read_kinetics
from punctum.kinetics import extract_traces
from punctum.simulation.movies import record_movie

SHAPE = (48, 56)
FRAMES = 100
PHOTONS = 600
PSF = pt.Gaussian(130)
GRID = [(x, y) for x in range(1000, 5000, 900) for y in range(1000, 4500, 900)]
PLACES = GRID + np.random.default_rng(0).uniform(-250, 250, (len(GRID), 2))
DRIFT = np.linspace([0, 0], [400, -300], FRAMES)


def film(drift, background=8, photons=PHOTONS):
    photons = np.broadcast_to(photons, (len(PLACES), FRAMES)).T
    light = [background + draw(SHAPE, PLACES + shift, own, 130) for shift, own in zip(drift, photons, strict=True)]
    return record_movie(np.array(light), CAMERA, np.random.default_rng(1))


def assert_steady(photons):
    """Each fifth of the movie reads the truth, but for the 1% that drift within a fit and the tails may cost."""
    fifths = photons.reshape(len(photons), 5, -1).mean(axis=(0, 2))
    assert np.abs(fifths - PHOTONS).max() < 4 * photons.std() / np.sqrt(photons.size / 5) + 0.01 * PHOTONS


@pytest.fixture(scope="module")
def drifting():
    return film(DRIFT)


@pytest.mark.parametrize("moment", [0, 50])
def test_drift_is_followed_from_the_moment_of_the_positions(drifting, moment):
    found = extract_traces(drifting, PLACES + DRIFT[moment], CAMERA, PSF)
    assert np.abs(found.drift - (DRIFT - DRIFT[moment])).max() < 15
    assert_steady(found.photons)


def test_a_jump_is_followed():
    jump = np.where(np.arange(FRAMES)[:, None] < 60, 0, [500, 200])
    found = extract_traces(film(jump), PLACES, CAMERA, PSF)
    assert np.abs(found.drift - jump)[[20, 80]].max() < 15
    assert_steady(found.photons[:, np.r_[:50, 70:FRAMES]])


def test_drift_may_be_given_or_left_out(drifting):
    assert_steady(extract_traces(drifting, PLACES, CAMERA, PSF, drift=DRIFT).photons)
    assert extract_traces(drifting, PLACES, CAMERA, PSF, drift=False).photons[:, -10:].mean() < PHOTONS / 2
    with pytest.raises(ValueError, match=r"must be \(100, 2\)"):
        extract_traces(drifting, PLACES, CAMERA, PSF, drift=DRIFT[1:])


def test_molecules_that_were_not_asked_for_and_a_hill_of_background_add_nothing():
    hill = 8 + draw(SHAPE, np.array([[3000, 2500]]), 60_000, 2000)
    movie = film(0 * DRIFT, hill)
    found = extract_traces(movie, PLACES[::2], CAMERA, PSF)
    assert not found.drift.any()
    assert_steady(found.photons)
    assert_steady(extract_traces(iter(movie), PLACES, CAMERA, PSF).photons)


def test_the_command_finds_the_molecules_and_writes_what_dwell_reads(cli, drifting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("movie.tif", drifting)
    run = cli("traces", "movie.tif", "--pixel-size", 110, "--frame-time", 0.1)
    assert f"{len(PLACES)} traces of 100 frames" in run.out
    found = pd.read_csv("movie_traces_molecules.csv")[["x", "y"]].to_numpy()
    assert np.linalg.norm(found - PLACES[:, None], axis=2).min(axis=1).max() < 20
    read = read_kinetics("movie_traces.csv")
    assert (len(read.traces), read.frame_time) == (len(PLACES), pytest.approx(0.1))


def test_the_grain_of_the_background_is_taken_out_and_steady_molecules_are_not():
    """The smooth background alone would leave this grain in the traces, at about 100 photons."""
    grain = gaussian_filter(np.random.default_rng(2).normal(size=(96, 96)), 3)
    light = np.clip(30 + 8 * grain / grain.std(), 0, None) + draw(grain.shape, 2 * PLACES, PHOTONS, 130)
    movie = record_movie(np.tile(light, (40, 1, 1)), CAMERA, np.random.default_rng(1))
    empty = 2 * PLACES[:-1] + 900
    means = extract_traces(movie, np.vstack([2 * PLACES, empty]), CAMERA, PSF).photons.mean(axis=1)
    assert np.sqrt(np.mean(means[len(PLACES) :] ** 2)) < 40
    assert means[: len(PLACES)].min() > PHOTONS / 2
