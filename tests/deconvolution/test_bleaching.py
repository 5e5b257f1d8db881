import itertools
import os

import numpy as np
import pytest
from scipy import ndimage, optimize, signal, stats

from bench.blurred import bleach, bleaching_series, error, gaussian
from punctum.deconvolution import Convolution, Matrix, deconvolve_series, estimate_dose, exact_posterior
from punctum.deconvolution.objectives import Objective, project
from punctum.deconvolution.series import Series

PSF = gaussian(2, 2, reach=6)
OPTICS = Convolution(PSF, (36, 36), "dark")
KNOWN = {"brightness": 200, "dose": -np.log(0.9), "background": 0.5}
PAIR = {"brightness": 20, "dose": -np.log(0.8), "background": 0.5}
ERRORS = {
    "joint": (0.213, 0.198, 0.294, 0.157),
    "penalty": (0.218, 0.179, 0.104, 0.105),
    "monotone": (0.232, 0.180, 0.104, 0.102),
    "posterior": (0.126, 0.163, 0.092, 0.095),
}
SCENES = (0.05, 0.3, 2, "ring")


def blurred(image):
    return ndimage.gaussian_filter(image.astype(float), 1, mode="constant", axes=(-2, -1))


def two_pixels(contrast, seed):
    rng, matrix = np.random.default_rng(seed), 0.5 + contrast * np.array([[1, -1], [-1, 1]])
    return rng.poisson(20 * bleach(rng, rng.poisson(6, 2), 0.8, 20) @ matrix + 0.5), Matrix(matrix)


@pytest.mark.parametrize("method", ["monotone", "joint", "penalty"])
def test_gradients_match_finite_differences(method):
    rng = np.random.default_rng(0)
    optics = Convolution(rng.random((3, 2)) + 0.2, (6, 7))
    series = Series(rng.poisson(30, (5, 6, 7)), optics, 10, rng.uniform(0.1, 0.3, (5, 6, 7)), None, 0.5)
    objective = Objective(series, series.counts, method, 0.7, 1)
    deaths, direction = rng.uniform(0.1, 2, (2, *series.input_shape))
    slope = (objective(deaths + 1e-6 * direction)[0] - objective(deaths - 1e-6 * direction)[0]) / 2e-6
    assert np.vdot(objective(deaths)[1], direction) == pytest.approx(slope, rel=1e-6)


def test_the_projection_is_isotonic_regression():
    series = np.random.default_rng(0).normal(np.linspace(1, -1, 17)[:, None], 1, (17, 50))
    expected = [np.maximum(optimize.isotonic_regression(each, increasing=False).x, 0) for each in series.T]
    np.testing.assert_allclose(project(series).T, expected, atol=1e-12)


def test_projected_gradients_reach_the_minimum_of_the_other_solvers():
    counts, optics = two_pixels(0.3, 0)
    for method in ("monotone", "penalty"):
        ours, other = (
            deconvolve_series(counts, optics, 600, method=method, projected=p, **PAIR) for p in (True, False)
        )
        np.testing.assert_allclose(ours.frames, other.frames, atol=0.02)


def test_projected_gradients_stop_by_themselves():
    counts, optics = two_pixels(0.3, 0)
    assert 1 < deconvolve_series(counts, optics, method="monotone", projected=True, **PAIR).iterations < 300


def test_exact_equals_enumeration():
    rng = np.random.default_rng(0)
    matrix, dose, counts = rng.random((3, 2)), rng.uniform(0.2, 1, (3, 2)), rng.poisson([[6], [4], [2]], (3, 3))
    histories = np.array(list(itertools.product(range(4), repeat=6))).reshape(-1, 3, 2)
    chances = stats.poisson.pmf(counts, 3 * (histories * dose / dose.mean()) @ matrix.T + 0.5).prod((1, 2))
    chances *= stats.binom.pmf(histories[:, 1:], histories[:, :-1], np.exp(-dose[:-1])).prod((1, 2))
    chances *= stats.poisson.pmf(histories[:, 0], [1, 2]).prod(1)
    chances /= chances.sum()
    found = exact_posterior(counts, Matrix(matrix), brightness=3, most=3, dose=dose, background=0.5, prior=[1, 2])
    np.testing.assert_allclose(found.probabilities, chances.reshape(4, 4, -1).sum(2), rtol=1e-4)
    np.testing.assert_allclose(found.mean, np.tensordot(chances, histories, 1), rtol=1e-4)
    assert np.array_equal(found.likeliest, histories[chances.argmax()])


def test_unresolved_pixels_split_evenly_but_the_likeliest_history_clumps():
    found = [exact_posterior(*two_pixels(0, seed), most=30, **PAIR) for seed in range(4)]
    split = np.diagonal(np.fliplr(found[0].probabilities), 30 - round(found[0].mean[0].sum()))
    np.testing.assert_allclose(split / split.sum(), 1 / len(split), rtol=1e-9)
    assert np.mean([np.ptp(each.likeliest[0]) / each.likeliest[0].sum() for each in found]) >= 0.95


@pytest.mark.parametrize("contrast", [0, 0.05, 0.2])
@pytest.mark.parametrize(("dose", "moves"), [(PAIR["dose"], 200_000), ([[0.2, 0.25]], 600_000)])
def test_the_sampler_draws_from_the_exact_posterior(contrast, dose, moves):
    case, known = two_pixels(contrast, 1), PAIR | {"dose": dose, "prior": [6, 5]}
    drawn = deconvolve_series(*case, moves, method="posterior", samples=5000, **known)
    exact = exact_posterior(*case, most=30, **known)
    assert np.abs(np.bincount(drawn.samples[:, 0], minlength=31) / 5000 - exact.probabilities.sum(1)).sum() / 2 < 0.06
    np.testing.assert_allclose(drawn.frames, exact.mean, atol=0.25)


@pytest.mark.parametrize(("edges", "shape"), [("open", (1, 2)), ("dark", (3, 4))])
def test_sliding_footprints_give_the_exact_posterior(edges, shape, simd):
    optics, rng = Convolution([[1, 2], [3, 5]], shape, edges), np.random.default_rng(0)
    history = bleach(rng, rng.poisson(0.5, optics.input_shape), 0.6, 3)
    counts = rng.poisson([8 * optics.forward(frame) + 0.5 for frame in history])
    known = {"brightness": 8, "dose": 0.5, "background": 0.5, "prior": 0.4}
    drawn = deconvolve_series(counts, optics, 200_000, method="posterior", samples=5000, **known)
    np.testing.assert_allclose(
        drawn.frames, optics.crop(exact_posterior(counts, optics, most=4, **known).mean), atol=0.06
    )


@pytest.mark.parametrize("method", ERRORS)
@pytest.mark.parametrize("scene", range(4))
def test_images_are_recovered(method, scene):
    errors, totals = [], []
    for seed in range(6 if method == "monotone" or "PUNCTUM_TEST_THOROUGH" in os.environ else 1):
        history, counts = bleaching_series(SCENES[scene], seed)
        found = deconvolve_series(counts, OPTICS, threads=1, method=method, **KNOWN)
        assert found.frames.shape == history.shape and np.all(np.diff(found.frames, axis=0) <= 0)
        errors.append(error(blurred(found.image), blurred(history[0])))
        totals.append(found.image.sum() / history[0].sum())
    assert np.mean(errors) <= 1.3 * ERRORS[method][scene]
    np.testing.assert_allclose(totals, 1, atol=0.05)


def test_intervals_hold_the_truth():
    history, counts = bleaching_series(0.3, 0)
    found = deconvolve_series(counts[:, 6:-6, 6:-6], PSF, 500_000, method="posterior", **KNOWN)
    lower, upper = found.interval(0.9)
    assert np.mean((lower <= history[0]) & (history[0] <= upper)) > 0.9
    assert np.mean(upper - lower) < 1.5


def test_an_uneven_flickering_dose_is_measured_and_undone():
    rng = np.random.default_rng(0)
    dose = np.linspace(0.05, 0.2, 60) * rng.uniform(0.8, 1.2, (40, 1, 1)) * np.ones((60, 1))
    history = bleach(rng, rng.poisson(20, (60, 60)), np.exp(-dose), 40)
    counts = rng.poisson(signal.fftconvolve(50 * dose / dose.mean() * history, PSF[None], "valid") + 3)
    truth, dose = history[0, 6:-6, 6:-6], dose[:, 6:-6, 6:-6]
    assert estimate_dose(counts, background=3).item() == pytest.approx(dose.mean(), rel=0.1)
    measured = estimate_dose(counts, background=3, smoothing=3, by_frame=True)
    assert error(measured, dose) < 0.08
    found, naive = (
        deconvolve_series(counts, PSF, 60, 1, dose=d, brightness=50, background=3).image for d in (measured, None)
    )
    assert error(blurred(found), blurred(truth)) < 0.5 * error(blurred(naive), blurred(truth))


def test_without_brightness_and_dose_the_first_frame_is_sharpened_in_photons():
    history, counts = bleaching_series("ring", 0)
    found = deconvolve_series(counts[:, 6:-6, 6:-6], PSF, background=0.5)
    assert found.dose.item() == pytest.approx(KNOWN["dose"], rel=3 / np.sqrt(150))
    assert error(blurred(found.image / 200), blurred(history[0])) < 0.15


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "joint"}, "needs brightness"),
        ({"method": "best"}, "must be one of"),
        ({"dose": np.ones(3)}, "dose has shape"),
        ({"dose": -1}, "dose=-1"),
        ({"frames": np.ones((1, 20, 20))}, "two images or more"),
        ({"method": "posterior", "brightness": 1e-6}, "is brightness right"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        deconvolve_series(**{"frames": np.ones((5, 20, 20)), "psf": PSF} | changes)


def test_exact_refuses_an_image():
    with pytest.raises(ValueError, match="states"):
        exact_posterior(np.ones((5, 20, 20)), PSF, brightness=1, most=3)


def test_an_offset_that_nobody_stated_is_not_taken_for_emitters():
    history, counts = bleaching_series("ring", 0)
    found = deconvolve_series(counts[:, 6:-6, 6:-6] + 100, PSF, 60)
    assert found.dose.item() == pytest.approx(KNOWN["dose"], rel=3 / np.sqrt(150))
    assert found.image.sum() / 200 == pytest.approx(history[0].sum(), rel=0.05)
    assert estimate_dose(counts + 100, background=0).item() < 0.5 * KNOWN["dose"]


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize("density", [0.05, 2])
def test_an_offset_does_not_lower_the_dose_of_a_movie_that_bleaches_by_half(offset, density):
    rng = np.random.default_rng(0)
    history = bleach(rng, rng.poisson(density, (256, 256)), np.exp(-0.035), 20)
    frames = rng.poisson(200 * ndimage.gaussian_filter(history.astype(float), (0, 2, 2))) + offset
    assert estimate_dose(frames).item() == pytest.approx(0.035, rel=0.15)
