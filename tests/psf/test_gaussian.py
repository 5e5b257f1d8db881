"""Gaussian images, derivatives, likelihoods, Fisher matrices and fits against the NumPy reference."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import punctum as pt
from punctum import _core
from punctum.imaging.noise import choose_law
from reference import estimation, laws, models

PIXEL = 100
BASIC = ("x", "y", "photons", "background")
WIDTHS = [(), ("sigma",), ("sigma_x", "sigma_y")]
CAMERAS = {
    "poisson": pt.Camera(PIXEL, offset=10, electrons_per_count=2),
    "shifted_poisson": pt.Camera(PIXEL, offset=100, electrons_per_count=0.5, read_noise=1.5),
    "excess_noise": pt.Camera(PIXEL, offset=200, electrons_per_count=5, read_noise=40, em_gain=100),
}


@st.composite
def scenes(draw, sides=(1, 12), spread=1.2, photons=(1, 1e5), background=(0, 100)):
    """A PSF, a shape, the reference model, and its parameters in the core's order."""
    shape = draw(st.tuples(st.integers(*sides), st.integers(*sides)))
    own = {name: draw(st.floats(80, 160)) for name in draw(st.sampled_from(WIDTHS))}
    x, y = (side * PIXEL * (1 + draw(st.floats(-spread, spread))) / 2 for side in shape[::-1])
    values = {"x": x, "y": y, "photons": draw(st.floats(*photons)), **own, "background": draw(st.floats(*background))}
    fixed = {} if own else {"sigma_x": 110, "sigma_y": 140}
    psf = pt.Gaussian(120 if own else (110, 140))
    return psf, shape, partial(models.gaussian, shape, PIXEL, **fixed), values


def in_core_units(psf, values):
    model = psf.model(PIXEL, values)
    units = np.array([model.unit(name) for name in model.names])
    return model.core, np.array([list(values.values())]) / units, units


@given(scene=scenes())
def test_images_match_far_into_the_tails(scene):
    psf, shape, image, values = scene
    np.testing.assert_allclose(pt.expected_image(psf, pt.Camera(PIXEL), shape, **values), image(**values), rtol=1e-10)


@pytest.mark.parametrize(("precision", "tolerance"), [("float64", 1e-8), ("float32", 1e-5)])
@given(scene=scenes())
def test_images_and_derivatives(simd, precision, tolerance, scene):
    psf, shape, image, values = scene
    core, rows, units = in_core_units(psf, values)
    arguments = (core, rows, *shape, _core.Precision.__members__[precision], 1)
    scale = values["photons"] + values["background"]
    assert np.abs(_core.means(*arguments)[0] - image(**values)).max() < tolerance * scale
    expected = models.gradients(image, values, values) * units
    scales = np.array([1 if name in ("photons", "background") else scale for name in values])
    assert np.all(np.abs(_core.gradients(*arguments)[0] - expected) < tolerance * scales)


@given(scene=scenes(sides=(3, 12), spread=0.8, background=(0.01, 100)), law=st.sampled_from(list(CAMERAS)))
def test_fisher_matrices(simd, scene, law):
    psf, shape, image, values = scene
    camera = CAMERAS[law]
    expected = estimation.fisher(image, values, values, law, np.sqrt(camera.read_variance))
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    exact = pt.fisher_information(psf, camera, shape, values, law, **values)
    assert np.all(np.abs(exact - expected) < 1e-6 * scale)
    core, rows, units = in_core_units(psf, values)
    fast = _core.fisher(core, rows, *shape, choose_law(law, camera).core_camera(shape), _core.Precision.float32, 1)
    assert np.all(np.abs(fast[0] / np.outer(units, units) - expected) < 3e-4 * scale)


@given(scene=scenes(), law=st.sampled_from(list(CAMERAS)), seed=st.integers(0, 1000))
def test_likelihoods(scene, law, seed):
    psf, shape, image, values = scene
    camera = CAMERAS[law]
    counts = pt.simulate_spots(psf, camera, shape, 2, seed, **values)
    expected = laws.log_density(law, camera.to_photons(counts), image(**values), np.sqrt(camera.read_variance))
    found = pt.log_likelihood(counts, image(**values), camera, law)
    np.testing.assert_allclose(found, expected.sum(axis=(1, 2)), rtol=1e-9, atol=1e-9)


@settings(max_examples=15)
@given(
    scene=scenes(sides=(7, 12), spread=0.2, photons=(1000, 3e4), background=(10, 100)),
    law=st.sampled_from(list(CAMERAS)),
    method=st.sampled_from(["mle", "lsq"]),
    fixed=st.sets(st.sampled_from(BASIC), max_size=3),
    seed=st.integers(0, 1000),
)
def test_fits_find_the_optimum_and_its_errors(simd, scene, law, method, fixed, seed):
    psf, shape, image, values = scene
    camera, free = CAMERAS[law], [name for name in values if name not in fixed]
    counts = pt.simulate_spots(psf, camera, shape, 1, seed, **values)
    initial = {name: values[name] for name in fixed}
    row = pt.fit(counts, psf, camera, free, method, law, initial, tolerance=0.01).iloc[0]
    problem = (free, law, np.sqrt(camera.read_variance), method)
    best = estimation.fit(camera.to_photons(counts[0]), image, values, *problem)
    assert row.status == "ok"
    for name, error in zip(free, estimation.errors(image, best, *problem), strict=True):
        assert row[name] == pytest.approx(best[name], abs=0.02 * error)
        assert row[f"{name}_error"] == pytest.approx(error, rel=3e-3)
    for name in fixed:
        assert (row[name], row[f"{name}_error"]) == (pytest.approx(values[name], rel=1e-6), 0)


@given(x=st.floats(200, 500), photons=st.floats(10, 1e5), background=st.floats(0, 100), sigma=st.floats(70, 200))
def test_precision_never_beats_the_shot_noise_limit(x, photons, background, sigma):
    bound = pt.crlb(pt.Gaussian(sigma), pt.Camera(PIXEL), (7, 7), x=x, photons=photons, background=background)
    assert bound["x"] >= sigma / photons**0.5


def test_bounds_broadcast_and_are_infinite_where_nothing_is_known():
    photons = np.array([[0], [100], [400]])
    bound = pt.crlb(pt.Gaussian(130), pt.Camera(PIXEL), (9, 7), ["x", "y"], photons=photons, x=[340, 350])["x"]
    assert bound.shape == (3, 2)
    assert np.all(bound[0] == np.inf)
    np.testing.assert_allclose(bound[1], 2 * bound[2])


@pytest.mark.parametrize("sigma", [50, 85])
def test_with_no_background_the_farthest_photon_counts(simd, sigma):
    camera, values = pt.Camera(130), {"x": 845, "y": 845, "photons": 200, "background": 0}
    counts = pt.simulate_spots(pt.Airy(520, 1.3), camera, (13, 13), 3, 1, **values)
    table = pt.fit(counts, pt.Gaussian(sigma), camera, ["x"], initial=values, tolerance=0.01)
    grid = np.arange(800, 890, 0.1)
    means = pt.expected_image(pt.Gaussian(sigma), camera, (13, 13), **values | {"x": grid})
    best = grid[laws.log_density("poisson", counts[:, None], means, 0).sum(axis=(2, 3)).argmax(axis=1)]
    np.testing.assert_allclose(table.x, best, atol=0.1)
