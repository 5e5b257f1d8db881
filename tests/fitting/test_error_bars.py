"""Reported errors against the real scatter, and p-values against their level."""

import numpy as np
import pytest

import punctum as pt

N = 8000
STANDARD_ERRORS = 4  # chance alone then fails one of this file's hundred comparisons with a probability under 1%
LEVEL = 0.05
LEVEL_ACCURACY = 0.1  # the p-value matches only two moments of its statistic; we ask for its level to this share
PSF = pt.Gaussian(130)
BASIC = ("x", "y", "photons", "background")


def simulate_and_fit(camera, photons, background, side=7, **options):
    rng = np.random.default_rng(1)
    x, y = (side / 2 + rng.uniform(-0.5, 0.5, (2, N))) * camera.pixel_size
    spots = pt.simulate_spots(PSF, camera, (side, side), N, rng, x=x, y=y, photons=photons, background=background)
    table = pt.fit(spots, PSF, camera, **options).assign(true_x=x, true_y=y, true_photons=photons, true_sigma=130)
    assert (table.status == "ok").mean() > 0.995
    return table[table.status == "ok"]


def assert_honest(table, names=("x", "y")):
    """The scatter equals the reported error, within its sampling error and the first term beyond the Fisher matrix.

    A position is a first moment divided by the photons. If those are uncertain by a share e, the quotient has a
    variance that is 1 + 3 e^2 times that of first order, and so a scatter that is 1 + 1.5 e^2 times.
    """
    sampling = STANDARD_ERRORS / np.sqrt(2 * len(table))
    second_order = 1.5 * np.mean((table.photons_error / table.true_photons) ** 2)
    for name in names:
        misses = table[name] - table[f"true_{name}"]
        ratio = np.sqrt(np.mean(misses**2) / np.mean(table[f"{name}_error"] ** 2))
        assert 1 - sampling < ratio < 1 + second_order + sampling


def assert_rejects_at_its_level(table):
    sampling = STANDARD_ERRORS * np.sqrt(LEVEL * (1 - LEVEL) / len(table))
    assert (table.p_value < LEVEL).mean() == pytest.approx(LEVEL, abs=sampling + LEVEL_ACCURACY * LEVEL)


@pytest.mark.parametrize("photons", [100, 1000, 100_000])
@pytest.mark.parametrize("background", [0, 0.05, 1, 10])
@pytest.mark.parametrize("side", [7, 11])
def test_poisson_fits(photons, background, side):
    table = simulate_and_fit(pt.Camera(100), photons, background, side)
    assert_honest(table)
    assert_rejects_at_its_level(table)


def test_a_free_width(simd):
    table = simulate_and_fit(pt.Camera(100), 2000, 5, 9, free=(*BASIC, "sigma"))
    assert_honest(table, ("x", "y", "photons", "sigma"))
    assert_rejects_at_its_level(table)


def scmos(shape):
    rng = np.random.default_rng(2)
    return pt.Camera(100, rng.normal(100, 5, shape), rng.uniform(0.4, 0.6, shape), rng.lognormal(0.4, 0.6, shape))


@pytest.mark.parametrize("method", ["mle", "lsq"])
@pytest.mark.parametrize(
    "camera",
    [pt.Camera(100), scmos((7, 7)), scmos((N, 7, 7)), pt.Camera(100, 200, 5, 40, 100)],
    ids=["ideal", "one map", "a map a spot", "emccd"],
)
def test_cameras_and_estimators(camera, method):
    table = simulate_and_fit(camera, 1000, 5, method=method)
    assert_honest(table, ("x", "y", "photons"))
    assert_rejects_at_its_level(table)


def test_a_wrong_width_is_rejected():
    spots = pt.simulate_spots(pt.Gaussian(170), pt.Camera(100), (9, 9), 200, 1, photons=3000, background=5)
    assert (pt.fit(spots, PSF, pt.Camera(100)).p_value < 0.05).mean() > 0.95


@pytest.mark.parametrize("camera", [pt.Camera(100, 100, 0.5, 2), pt.Camera(100, 200, 5, 40, 100)])
def test_simulated_counts_have_the_cameras_mean_and_variance(camera):
    photons = camera.to_photons(pt.simulate_spots(PSF, camera, (10, 10), 1000, 1, photons=0, background=3))
    variance = camera.excess * 3 + camera.read_variance
    assert photons.mean() == pytest.approx(3, abs=4 * np.sqrt(variance / photons.size))
    assert photons.var() == pytest.approx(variance, rel=4 * np.sqrt(4 / photons.size))
