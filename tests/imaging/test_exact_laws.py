"""The Poisson-Gaussian and EMCCD laws."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import punctum as pt
from reference import estimation, laws, models

PSF, SHAPE = pt.Gaussian(120), (5, 6)
IMAGE = partial(models.gaussian, SHAPE, 100, sigma=120)
EMCCD = pt.Camera(100, 200, 5, 30, 300)
NOISE_MAP = np.random.default_rng(1).lognormal(0, 0.6, SHAPE)
CAMERAS = [
    *[pt.Camera(100, 100, 0.5, noise) for noise in (0.15, 0.5, 2, 4, NOISE_MAP)],
    *[pt.Camera(100, 200, 5, 30, gain) for gain in (1000, 150, 40, 10)],
]
# The core tabulates a pixel's inverse weight by a parabola through three Chebyshev nodes in each octave of the mean.
# That misses a power p of the mean by |p (p - 1) (p - 2)| / 192 of itself at most, which is 0.2% for p from 0 to 2.
TABLE_ERROR = 2e-3
scenes = st.fixed_dictionaries(
    {
        "x": st.floats(250, 350),
        "y": st.floats(200, 300),
        "photons": st.floats(150, 600),
        "background": st.floats(0.02, 5),
    }
)


def law_of(camera):
    return "emccd" if camera.em_gain else "poisson_gaussian"


@given(camera=st.sampled_from(CAMERAS), values=scenes, brightness=st.sampled_from([0.01, 1, 100]))
def test_likelihoods(camera, values, brightness):
    mean = IMAGE(**values) * brightness
    counts = pt.simulate_spots(
        PSF, camera, SHAPE, 2, 1, **values | {n: values[n] * brightness for n in ("photons", "background")}
    )
    expected = laws.log_density(law_of(camera), camera.to_photons(counts), mean, np.sqrt(camera.read_variance))
    expected -= np.log(camera.em_gain or 1)
    np.testing.assert_allclose(pt.log_likelihood(counts, mean, camera), expected.sum(axis=(1, 2)), atol=1e-4)


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("mean", [0, 0.3, 20])
def test_densities_sum_to_one(camera, mean):
    camera = pt.Camera(100, read_noise=np.mean(camera.read_noise), em_gain=camera.em_gain)
    step = camera.read_noise / 1.5
    counts = np.arange(-8 * camera.read_noise, 8 * camera.read_noise + (3 * mean + 25) * (camera.em_gain or 1), step)
    assert np.exp(pt.log_likelihood(counts[:, None, None], [[mean]], camera)).sum() * step == pytest.approx(1, abs=1e-5)


def test_without_read_noise():
    counts, mean = [[0, 3]], [[0.5, 2]]
    ideal = pt.Camera(100)
    assert pt.log_likelihood(counts, mean, ideal, "poisson_gaussian") == pt.log_likelihood(counts, mean, ideal)
    noiseless, quiet = (pt.Camera(100, read_noise=noise, em_gain=10) for noise in (0, 0.01))
    assert pt.log_likelihood(counts, mean, noiseless) == pytest.approx(pt.log_likelihood([[3]], [[2]], quiet) - 0.5)
    with pytest.raises(ValueError, match="em_gain above 1"):
        pt.log_likelihood(counts, mean, ideal, "emccd")


@pytest.mark.parametrize("camera", CAMERAS)
@settings(max_examples=2)
@given(values=scenes)
def test_fisher_matrices(camera, values):
    expected = estimation.fisher(IMAGE, values, values, law_of(camera), np.sqrt(camera.read_variance))
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    found = pt.fisher_information(PSF, camera, SHAPE, values, **values)
    assert np.all(np.abs(found - expected) < (5e-3 if camera.maps else TABLE_ERROR) * scale)


@pytest.mark.parametrize("camera", CAMERAS)
@settings(max_examples=3)
@given(values=scenes, seed=st.integers(0, 1000))
def test_fits_are_at_the_maximum_of_the_likelihood(simd, camera, values, seed):
    counts, law, free = pt.simulate_spots(PSF, camera, SHAPE, 1, seed, **values), law_of(camera), ("x", "y", "photons")
    row = pt.fit(
        counts, PSF, camera, free, noise=law, initial={"background": values["background"]}, tolerance=0.01
    ).iloc[0]
    found = values | {name: float(row[name]) for name in free}
    readings, noise = camera.to_photons(counts[0]), np.sqrt(camera.read_variance)
    for name, error in pt.crlb(PSF, camera, SHAPE, free, **found).items():
        assert row[f"{name}_error"] == pytest.approx(error, rel=1e-3)
        below, above = (
            laws.log_density(law, readings, IMAGE(**found | {name: found[name] + step * error}), noise).sum()
            for step in (-0.02, 0.02)
        )
        assert abs(above - below) / 0.04 < 0.01  # the distance to the maximum, in standard errors


def test_the_exact_emccd_fit_scatters_a_tenth_less_and_is_the_default():
    spots = pt.simulate_spots(PSF, EMCCD, (7, 7), 20000, 1, photons=50, background=0.1)
    default, fast = pt.fit(spots, PSF, EMCCD), pt.fit(spots, PSF, EMCCD, noise="excess_noise")
    assert default.x.std() / fast.x.std() == pytest.approx(0.9, abs=0.015)
    assert (default.noise == "emccd").mean() > 0.99
    assert default.attrs["settings"]["noise"] == "emccd"
    assert fast.attrs["settings"]["noise"] == "excess_noise"


def test_the_exact_law_has_no_bias_from_clipping():
    camera = pt.Camera(100, read_noise=0.4)
    spots = pt.simulate_spots(PSF, camera, (13, 13), 2000, 1, photons=50, background=0.2)
    assert pt.fit(spots, PSF, camera, noise="poisson_gaussian").background.mean() == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("camera", [EMCCD, pt.Camera(100, read_noise=0.5), pt.Camera(100, read_noise=NOISE_MAP / 2)])
def test_each_spot_gets_the_law_that_it_would_get_alone(simd, camera):
    level = np.random.default_rng(1).permutation(np.geomspace(0.02, 20, 300))
    spots = pt.simulate_spots(PSF, camera, SHAPE, 300, 1, photons=20 + 200 * level, background=level)
    spots[::7, 0, 0] = np.nan
    table = pt.fit(spots, PSF, camera)
    pd.testing.assert_frame_equal(
        pt.fit(spots[:8:-1], PSF, camera)[::-1].set_index(table.index[9:]), table[9:], check_exact=True
    )
    exact = table.noise == law_of(camera)
    assert exact[level < 0.05].any()
    assert not exact[level > 10].any()
    for law, rows in table.groupby("noise", observed=True):
        named = pt.fit(spots[rows.index], PSF, camera, noise=law).set_index(rows.index)
        pd.testing.assert_frame_equal(named, rows.drop(columns="noise"), check_exact=True)


def test_the_exact_law_is_not_chosen_when_the_read_noise_was_left_out():
    spots = pt.simulate_spots(PSF, EMCCD, (9, 9), 200, 1, photons=50, background=0.1)
    assert (pt.fit(spots, PSF, pt.Camera(100, 200, 5, em_gain=300)).noise == "excess_noise").all()
