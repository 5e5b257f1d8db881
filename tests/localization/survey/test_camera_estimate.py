"""The camera's estimate on movies that break its assumptions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import punctum as pt
from punctum._core import noise_moments
from punctum.localization.job import Job
from punctum.localization.summary import describe_camera
from punctum.localization.survey.camera import rough_camera
from punctum.localization.survey.sample import Sample
from punctum.options.localizing import LocalizeSettings
from punctum.simulation.movies import simulate_movie
from scenes.spots import EMCCD, SCMOS, UNKNOWN, record, scatter_emitters

SHAPE = (300, 56, 72)


def assert_gain_is_right(movie, camera, precision):
    measured = Job(movie, UNKNOWN).record()["measured"]
    gain = measured["counts_per_photon"]
    assert measured["kind"] == ("emccd" if camera.excess > 1 else "scmos_or_ccd")
    assert gain["value"] == pytest.approx(1 / camera.photons_per_count, abs=3 * gain["error"])
    assert gain["error"] < precision * gain["value"]


def sharp_crowd():
    rng, shape = np.random.default_rng(2), (100, 64, 64)
    truth = scatter_emitters(shape, 50, 3000, rng)
    return simulate_movie(truth, pt.Airy(420, 1.4), SCMOS, shape, 10, rng, box=25)


@pytest.mark.parametrize(
    "fault",
    [
        lambda rng: rng.normal(0, 4, (SHAPE[0], 1, 1)),
        lambda rng: np.linspace(0, 12, SHAPE[0])[:, None, None],
        lambda rng: rng.normal(0, 5, SHAPE[1:]),
        lambda rng: rng.normal(0, 3, (*SHAPE[:2], 1)) + rng.normal(0, 3, SHAPE[2]),
        lambda rng: 3000 * (rng.random(SHAPE) < 2e-5),
    ],
    ids=["jumping offset", "drifting offset", "fixed pattern", "stripes", "cosmic rays"],
)
def test_the_faults_of_a_sensor_do_not_move_the_gain(fault):
    movie, _ = record(shape=SHAPE, per_frame=6)
    assert_gain_is_right(np.rint(movie + fault(np.random.default_rng(1))), SCMOS, 0.05)


@pytest.mark.parametrize("taps", [[0.07, 0.86, 0.07], [0.15, 0.85, 0]], ids=["both ways", "trailing"])
def test_a_smear_along_rows_is_undone(taps):
    movie, _ = record(EMCCD, shape=(400, 56, 72), per_frame=6)
    assert_gain_is_right(np.rint(ndimage.correlate1d(movie.astype(float), taps, axis=2)), EMCCD, 0.07)


def test_a_sharp_crowd_is_not_noise():
    movie = sharp_crowd()
    rough = rough_camera(Sample(movie, len(movie), True), UNKNOWN)
    assert 0.5 < rough.electrons_per_count / SCMOS.electrons_per_count < 2
    gain = Job(movie, SCMOS).record()["measured"]["variance_per_count"]
    assert gain["value"] == pytest.approx(1 / SCMOS.electrons_per_count, abs=3 * gain["error"])


@pytest.mark.parametrize(
    "smooth",
    [lambda movie: ndimage.gaussian_filter(movie, (0, 1, 1)), lambda movie: ndimage.median_filter(movie, (1, 3, 3))],
    ids=["gaussian", "median"],
)
def test_a_filtered_movie_is_refused_unless_the_check_is_off(smooth):
    movie = smooth(record(shape=(60, 56, 72))[0])
    with pytest.raises(ValueError, match=r"smoothed, median-filtered.*check_camera=False"):
        Job(movie, SCMOS)
    assert Job(movie, SCMOS, settings=LocalizeSettings(check_camera=False)).record()["camera"] == SCMOS.describe()


@pytest.mark.parametrize("factor", [1.4, 1 / 1.4])
def test_a_gain_that_is_well_off_is_told_on_a_long_movie_and_not_on_weak_evidence(factor):
    movie, _ = record(shape=(500, 56, 72), per_frame=10)
    wrong = pt.Camera(100, electrons_per_count=factor * SCMOS.electrons_per_count)
    with pytest.raises(ValueError, match=r"contradicts the given gain.*it shows electrons_per_count=0\.4[6-9]"):
        Job(movie, wrong)
    assert Job(movie[:5], wrong).record()["sources"]["electrons_per_count"] == "given"


def test_dark_frames_give_the_offset_and_the_read_noise():
    movie, _ = record(per_frame=0, background=0, shape=(100, 56, 72))
    found = Job(movie, replace(UNKNOWN, electrons_per_count=0.48)).record()
    assert found["camera"]["offset"] == pytest.approx(100, abs=3 * found["measured"]["offset"]["error"])
    assert found["measured"]["offset"]["error"] < 0.2
    assert found["camera"]["read_noise"] == pytest.approx(1.6, rel=0.02)
    assert found["camera"]["em_gain"] == 1


@pytest.mark.parametrize(
    ("given", "asked"),
    [({}, "electrons_per_count and em_gain .1 for"), ({"em_gain": 1}, "electrons_per_count$")],
)
def test_the_warning_asks_for_all_that_is_missing_and_no_more(given, asked):
    movie, _ = record(
        replace(SCMOS, electrons_per_count=0.2), photons=3000, background=800, shape=(10, 56, 72), margin=4
    )
    with pytest.warns(UserWarning, match=f"To get photons, give {asked}"):
        pt.localize(movie, replace(UNKNOWN, **given), pt.Gaussian(130))


def test_a_measured_em_gain_is_not_called_given():
    described = describe_camera(Job(record(EMCCD)[0], replace(EMCCD, em_gain=None)).record())
    assert "counts per photon (measured)" in described


def test_the_core_removes_a_fixed_pattern_and_keeps_the_variance():
    rng, shape = np.random.default_rng(0), (5, 4000)
    noise = (rng.normal(size=shape) + rng.normal(0, 3, shape[1])).astype(np.float32)
    noise[0, :100] = np.nan
    ones = np.ones(shape, np.float32)
    images = dict.fromkeys(("curvature", "corner", "laplacian"), noise) | dict.fromkeys(
        ("mean", "corner_mean", "centre", "variance"), ones
    )
    sums = np.zeros((noise_moments.VARIANCE_CLASSES * noise_moments.LEAK_CLASSES, noise_moments.SUMS))
    arguments = images | {"leak": 0 * ones, "level": ones[:, 0], "sums": sums}
    noise_moments.add(**arguments, part=np.zeros(shape[1], np.int32))
    pixels, mean, square = sums.sum(axis=0)[:3]
    assert pixels == noise.size - 100
    assert mean / pixels == pytest.approx(1)
    assert square / pixels == pytest.approx(1, abs=4 * np.sqrt(2 / (0.8 * pixels)))
    with pytest.raises(ValueError, match="out of range"):
        noise_moments.add(**arguments, part=np.ones(shape[1], np.int32))
