"""Abraham et al. (2009), against values computed independently in float64. All are of x, in nm."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import argrelmax

import punctum as pt
from punctum.psf import BornWolf
from punctum.study import PAPER, Estimator, compare

IMAGES = 2000
REFERENCE_ERROR = 0.013  # of the Monte Carlo values below
XY = ("x", "y")
AIRY, GAUSSIAN = PAPER, replace(PAPER, psf=pt.Gaussian(84.225))


def run(setup, free=XY, noise=None, images=IMAGES, **model):
    estimators = [Estimator(m, noise if m == "mle" else None, free, label=m, **model) for m in ("mle", "lsq")]
    table = compare(setup, estimators, n=images, seed=2009, start=3)
    return (row for _, row in table[table.parameter == "x"].iterrows())


def check(row, scatter=None, predicted=None):
    assert row.dropped <= 0.002 * row.fits
    assert abs(row.bias - row.predicted_bias) < 3.5 * row.bias_error  # for some 100 rows at once
    if scatter:
        assert abs(row.scatter - scatter) < 3 * np.hypot(row.scatter_error, REFERENCE_ERROR * scatter)
    if predicted:
        assert row.predicted_scatter == pytest.approx(predicted, rel=1e-3)


def check_both(likelihood, squares, mle, lsq):
    check(likelihood, *mle)
    if lsq:
        check(squares, *lsq)
    else:  # the truth is no minimum of its cost
        assert squares.rmse > 3 * squares.limit


@pytest.mark.parametrize(
    ("setup", "changes", "plam", "mle", "lsq", "sandwich"),
    [
        (AIRY, {"photons": 50}, 13.342, 13.8, 17.5, 15.52),
        (AIRY, {"photons": 100}, 9.434, 9.56, 11.7, 10.98),
        (AIRY, {}, 2.983, 2.97, 3.47, 3.471),
        (GAUSSIAN, {"photons": 50}, 13.040, 13.2, 17.3, 15.58),
        (GAUSSIAN, {"photons": 100}, 9.221, 9.19, 11.7, 11.02),
        (GAUSSIAN, {}, 2.916, 2.93, 3.52, 3.484),
        (AIRY, {"background": 2}, 3.110, 3.10, 3.51, None),
        (AIRY, {"background": 10}, 3.362, 3.37, 3.70, None),
        (AIRY, {"background": 200}, 6.220, 6.25, 6.31, None),
        (GAUSSIAN, {"background": 2}, 3.067, 3.04, 3.49, None),
        (GAUSSIAN, {"background": 10}, 3.346, 3.31, 3.66, None),
        (GAUSSIAN, {"background": 200}, 5.988, 6.00, 6.08, None),
        (AIRY, {"read_noise": 4}, 3.512, 3.51, 3.78, None),
        (AIRY, {"read_noise": 4, "background": 50}, 4.468, 4.42, 4.57, None),
        (AIRY, {"read_noise": 1, "background": 2}, 3.150, 3.16, 3.59, None),
        (AIRY, {"read_noise": 4, "background": 2}, 3.559, 3.53, 3.82, None),
        (AIRY, {"read_noise": 8, "background": 2}, 4.466, 4.45, 4.60, None),
        (AIRY, {"read_noise": 16, "background": 2}, 6.827, 6.82, 6.89, None),
        (AIRY, {"x": -65}, 2.947, 2.96, 4.46, 4.438),
        (GAUSSIAN, {"x": -65}, 2.915, 2.93, 4.26, 4.224),
        (AIRY, {"x": -32.5}, 2.959, 2.99, 4.07, None),
        (GAUSSIAN, {"x": -32.5}, 2.916, 2.89, 3.94, None),
        (AIRY, {"photons": 500, "pixel_size": 65}, 3.507, 3.53, 5.23, None),
        (AIRY, {"photons": 500, "pixel_size": 100}, 3.764, 3.70, 5.22, None),
        (AIRY, {"photons": 500}, 4.219, 4.24, 4.94, None),
        (AIRY, {"photons": 500, "pixel_size": 160}, 4.415, 4.42, 5.16, None),
        (AIRY, {"photons": 500, "pixel_size": 200}, 5.000, 5.00, 5.09, None),
        (AIRY, {"photons": 500, "pixel_size": 240}, 5.634, 5.61, 8.17, None),
    ],
)
def test_the_true_model(setup, changes, plam, mle, lsq, sandwich):
    for name, value in changes.items():
        setup = setup.vary(name, value)
    likelihood, squares = run(setup, noise="poisson_gaussian" if "read_noise" in changes else None)
    assert likelihood.limit == pytest.approx(plam, rel=5e-4)
    check(likelihood, mle, plam)
    check(squares, lsq, sandwich)


def test_the_exact_law_adds_nothing_to_bright_spots():
    setup = AIRY.vary("read_noise", 4).vary("background", 2)
    check(next(run(setup, noise="shifted_poisson")), 3.53, 3.560)


@pytest.mark.parametrize(
    ("setup", "ratio", "mle", "lsq"),
    [
        (GAUSSIAN, 0.5, (3.11, 3.144), None),
        (GAUSSIAN, 0.75, (2.92, 2.932), None),
        (GAUSSIAN, 1.25, (2.89, 2.915), (3.04, 3.076)),
        (GAUSSIAN, 1.5, (2.88, 2.915), (3.04, 3.052)),
        (GAUSSIAN, 2, (2.90, 2.915), (3.00, 3.006)),
        (AIRY, 0.5, (5.21, 4.97), None),
        (AIRY, 0.75, (3.19, 3.181), None),
        (AIRY, 1.25, (3.58, 3.551), (3.24, 3.250)),
        (AIRY, 1.5, (4.35, 4.372), (3.21, 3.238)),
        (AIRY, 2, (4.64, 4.615), (3.24, 3.209)),
    ],
)
def test_the_wrong_width(setup, ratio, mle, lsq):
    check_both(*run(setup, width_ratio=ratio), mle, lsq)


@pytest.mark.parametrize(
    ("photons", "sigma", "mle", "lsq"),
    [
        (100, 84.225, (15.8,), (12.6,)),
        (1000, 84.225, (4.92, 4.915), (3.75, 3.719)),
        (500, 63, (7.26,), None),
        (500, 84.225, (6.92,), (5.33,)),
        (500, 105, (6.81,), (4.58,)),
        (500, 168, (6.65,), (4.48,)),
    ],
)
def test_the_wrong_profile(photons, sigma, mle, lsq):
    check_both(*run(AIRY.vary("photons", photons), psf=pt.Gaussian(sigma)), mle, lsq)


def test_a_free_background_reverses_the_order_for_the_wrong_profile():
    setup, free = AIRY.vary("photons", 500), ("x", "y", "photons", "background")
    for row, value in zip(run(setup, free, psf="gaussian"), (4.574, 5.076), strict=True):
        check(row, value, value)
    found = pt.theory.sandwich(setup.psf, setup.camera, setup.shape, free, "mle", GAUSSIAN.psf, photons=500)
    assert found.estimate["photons"] / 500 == pytest.approx(0.86, abs=0.005)


def test_thompson_against_the_plam_by_pixel_size():
    sizes = [10, 40, 65, 100, 130, 160, 200, 240, 280]
    table = pt.theory.sweep_limits(AIRY.vary("photons", 500), "pixel_size", sizes, XY)
    plam = [3.039, 3.239, 3.507, 3.764, 4.219, 4.415, 5.000, 5.634, 5.088]
    np.testing.assert_allclose(table.plam_x, plam, rtol=5e-4)
    thompson = [3.769, 3.802, 3.859, 3.982, 4.124, 4.296, 4.567, 4.877, 5.221]
    np.testing.assert_allclose(table.thompson_x, thompson, rtol=2e-4)
    np.testing.assert_allclose(table.least_squares_x[:2], [4.964, 5.021], rtol=5e-4)
    np.testing.assert_allclose(table.flam_x, 2.847, rtol=2e-4)


@pytest.mark.parametrize(
    ("z", "index", "lsq", "mle"),
    [(200, 1.515, 14.45, 15.81), (200, 1.33, 14.02, 15.84), (400, 1.515, 9.28, 8.07), (500, 1.515, 6.93, 5.69)],
)
def test_the_alpha_that_fits_a_defocused_spot(z, index, lsq, mle):
    alphas = np.arange(5, 17, 0.01)  # per micrometre; the rings give the likelihood several maxima
    image = pt.expected_image(BornWolf(520, 1.3, index), PAPER.camera, PAPER.shape, photons=1000, z=z)
    models = pt.expected_image(PAPER.psf, PAPER.camera, PAPER.shape, photons=1000, alpha=alphas / 1000)
    assert alphas[np.argmin(((models - image) ** 2).sum(axis=(1, 2)))] == pytest.approx(lsq, abs=0.015)
    assert np.abs(alphas[argrelmax(pt.log_likelihood(image, models, PAPER.camera))] - mle).min() < 0.015


@pytest.mark.parametrize(("free", "product"), [((), 2.23), (("photons", "background"), 1.314)])
def test_the_likeliest_gaussian_depends_on_the_recipe(free, product):
    scene = PAPER.psf, PAPER.camera, PAPER.shape
    found = pt.theory.sandwich(*scene, (*XY, "sigma", *free), "mle", GAUSSIAN.psf, photons=1000)
    assert found.estimate["sigma"] * PAPER.psf.alpha == pytest.approx(product, rel=3e-3)


def test_other_unknowns_cost_a_centred_position_nothing():
    free = (*XY, "photons", "background", "alpha")
    limit = pt.theory.plam(PAPER.psf, PAPER.camera, PAPER.shape, free, photons=1000, background=2)
    assert limit["x"] == pytest.approx(3.110, rel=5e-4)
    assert limit["alpha"] * 1000 == pytest.approx(0.32, abs=0.01)
