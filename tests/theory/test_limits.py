import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import punctum as pt
from punctum import theory
from punctum.psf import Airy, Astigmatic, BornWolf
from punctum.theory import Setup

CASES = json.loads((Path(__file__).parents[1] / "reference" / "values.json").read_text())["cases"]
GAUSSIAN, AIRY, BORN_WOLF = pt.Gaussian(130), Airy(520, 1.3), BornWolf(520, 1.3, 1.515)
ASTIGMATIC = Astigmatic(130, 140, 250, 400, 0.05, -0.08, 0.1, 0.15)
CAMERA = pt.Camera(100)


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["kind"] in ("flam", "thompson", "mortensen", "resolution")], ids=lambda c: c["id"]
)
def test_reference_values(case):
    kinds = {"gaussian": pt.Gaussian, "airy": Airy, "born_wolf": BornWolf, "astigmatic": Astigmatic}
    psf = kinds[case["psf"]["type"]](**{name: value for name, value in case["psf"].items() if name != "type"})
    camera, values = case["camera"] and pt.Camera(**case["camera"]), case["parameters"]
    if case["kind"] == "flam":
        found = {name: theory.flam(psf, **values)[name] for name in case["free"]}
    elif case["kind"] == "thompson":
        found = theory.thompson(psf, camera, **values)
    elif case["kind"] == "mortensen":
        found = {method: theory.mortensen(psf, camera, **values, method=method) for method in case["expected"]}
    else:
        options = {name: case[name] for name in ("shape", "free", "noise")}
        found = theory.resolution_limit(psf, camera=camera, **options, **values)
    assert found == pytest.approx(case["expected"], rel=case["rtol"])


def test_every_limit_takes_arrays():
    photons, other = np.array([[100], [900]]), np.array([50, 200, 400])
    for limit in (
        lambda n, v: theory.flam(BORN_WOLF, n, v)["z"],
        lambda n, v: theory.thompson(ASTIGMATIC, CAMERA, n, 3, z=v, axis="y"),
        lambda n, v: theory.mortensen(GAUSSIAN, CAMERA, n, v),
        lambda n, v: theory.resolution_limit(AIRY, n, v),
        lambda n, v: theory.resolution_limit(GAUSSIAN, n, v, CAMERA, (11, 11), background=1),
        lambda n, v: theory.sandwich(GAUSSIAN, CAMERA, (7, 9), photons=n, background=v).std["x"],
        lambda n, v: theory.sandwich(AIRY, CAMERA, (7, 9), fitted=GAUSSIAN, photons=n, background=v / 100).std["x"],
    ):
        assert isinstance(limit(900, 50), float)
        np.testing.assert_allclose(limit(photons, other), np.vectorize(limit)(photons, other), rtol=1e-5)


def test_a_limit_that_does_not_exist_is_infinite():
    assert theory.flam(BORN_WOLF, 1000)["z"] == np.inf
    assert theory.flam(AIRY, 0)["x"] == np.inf
    assert theory.thompson(GAUSSIAN, CAMERA, 0, 0) == theory.mortensen(GAUSSIAN, CAMERA, 0, 5) == np.inf
    for psf in (GAUSSIAN, AIRY):
        assert theory.resolution_limit(psf, 1000, 0) == theory.resolution_limit(psf, 1000, 0, CAMERA) == np.inf
    in_focus = theory.sandwich(BORN_WOLF, CAMERA, (9, 9), photons=1000, background=1).std
    assert in_focus["z"] == np.inf
    assert in_focus["x"] == pytest.approx(
        theory.sandwich(AIRY, CAMERA, (9, 9), photons=1000, background=1).std["x"], 1e-4
    )
    saddle = theory.sandwich(
        pt.Gaussian(84), pt.Camera(130), (13, 13), ("x", "y"), "lsq", pt.Gaussian(42), photons=1000
    )
    assert saddle.std["x"] == np.inf
    assert np.isnan(saddle.estimate["x"])
    assert theory.needed(Setup(BORN_WOLF, CAMERA, background=1), 10).loc["plam", "z"] == np.inf


@pytest.mark.parametrize(
    ("psf", "pair"),
    [
        (pt.Gaussian((100, 150)), {"distance": 120, "angle": 0.7}),
        (ASTIGMATIC, {"distance": 300, "angle": 2, "tilt": 0.6, "z": 100}),
        (ASTIGMATIC, {"distance": 300, "tilt": 0}),
    ],
)
def test_fine_pixels_reach_the_fundamental_limits(psf, pair):
    camera, shape = pt.Camera(8), (301, 301)
    practical = theory.resolution_limit(psf, 1000, camera=camera, shape=shape, **pair)
    assert practical == pytest.approx(theory.resolution_limit(psf, 1000, **pair), rel=1e-3)
    ideal = theory.flam(psf, 1000, pair.get("z", 0))
    assert pt.crlb(psf, camera, shape, list(ideal), photons=1000, z=pair.get("z", 0)) == pytest.approx(ideal, rel=1e-3)


@pytest.mark.parametrize("pair", [{"distance": 200, "tilt": 0.8, "z": 300}, {"distance": 400, "tilt": 0, "z": 50}])
def test_a_wide_detector_nears_the_frem_of_a_born_wolf_pair(pair):
    # What falls off the detector goes as one over its width, and is extrapolated away.
    narrow, wide = (
        theory.resolution_limit(BORN_WOLF, 1000, camera=pt.Camera(12), shape=(side, side), **pair) ** -2
        for side in (250, 500)
    )
    assert (2 * wide - narrow) ** -0.5 == pytest.approx(theory.resolution_limit(BORN_WOLF, 1000, **pair), rel=0.01)


def test_the_frem_of_near_and_far_pairs():
    assert theory.resolution_limit(GAUSSIAN, 100, 1) == pytest.approx(2 * 130**2 / 10, rel=1e-4)
    near = theory.resolution_limit(AIRY, 100, [0.01, 1])
    assert near[0] / near[1] == pytest.approx(10, rel=0.01)
    for psf in (GAUSSIAN, AIRY):
        far = theory.resolution_limit(psf, 100, [2000, 15_000, 1e9]) / theory.flam(psf, 100)["x"] / np.sqrt(2)
        assert np.all(np.abs(far - 1) <= [0.05, 0.01, 1e-6])


@given(sigma=st.floats(80, 250), photons=st.floats(10, 1e5), background=st.floats(0, 100), noise=st.floats(0, 5))
def test_the_limits_are_ordered(sigma, photons, background, noise):
    table = theory.limits(Setup(pt.Gaussian(sigma), pt.Camera(100, read_noise=noise), photons, background)).x
    assert table.flam <= table.plam <= table.least_squares * 1.001
    assert table.thompson <= table.mortensen_lsq


@pytest.mark.parametrize("background", [0.5, 5, 500])
def test_mortensen_agrees_with_the_plam_and_the_sandwich(background):
    table = theory.limits(Setup(GAUSSIAN, CAMERA, 1000, background, box=15)).x
    assert [table.mortensen_mle, table.mortensen_lsq] == pytest.approx([table.plam, table.least_squares], rel=1e-3)


@pytest.mark.parametrize("tau", [1e-3, 1, 999, 1001, 1e12])
def test_mortensen_keeps_its_digits_on_any_background(tau):
    area = 130**2 + 100**2 / 12
    efficiency = quad(lambda u: -np.log(u) * u / (u + tau), 0, 1, epsabs=0)[0]
    found = theory.mortensen(GAUSSIAN, CAMERA, 1, tau * 100**2 / (2 * np.pi * area))
    assert found == pytest.approx(np.sqrt(area / efficiency), rel=1e-6)


def test_the_sandwich_of_the_likelihood_is_its_inverse_fisher_matrix():
    camera, values = pt.Camera(100, read_noise=40, em_gain=200), {"x": 410, "photons": 800, "background": 4}
    fisher = pt.fisher_information(GAUSSIAN, camera, (7, 9), noise="excess_noise", **values)
    for fitted in (None, GAUSSIAN):
        found = theory.sandwich(GAUSSIAN, camera, (7, 9), method="mle", fitted=fitted, **values)
        np.testing.assert_allclose(found.covariance @ fisher, np.eye(4), atol=1e-3)


@pytest.mark.parametrize("name", ["photons", "exposure"])
def test_what_is_needed_reaches_the_target(name):
    setup = Setup(ASTIGMATIC, pt.Camera(100, read_noise=1.5), 500, 10, z=100, distance=150, exposure=0.02)
    table = theory.needed(setup, 5, name)
    assert len(table) == 8
    for (limit, length), amount in table.stack().dropna().items():
        assert theory.limits(setup.vary(name, amount)).loc[limit, length] == pytest.approx(5, rel=1e-5)


def test_read_noise_sets_the_best_pixel_size():
    quiet, noisy, noisier = (
        theory.best_pixel_size(Setup(GAUSSIAN, pt.Camera(100, read_noise=noise), 500, 2, box=15)) for noise in (0, 2, 8)
    )
    assert (quiet.is_finest, noisy.is_finest, quiet.best) == (True, False, quiet.good[0])
    assert noisy.good[0] < noisy.best < noisy.good[1]
    sizes = np.arange(50, 400)
    formula = [theory.mortensen(GAUSSIAN, pt.Camera(a, read_noise=2), 500, 2 * (a / 100) ** 2) for a in sizes]
    assert noisy.best == pytest.approx(sizes[np.argmin(formula)], rel=0.15)
    assert noisy.limit == pytest.approx(min(formula), rel=0.01)
    assert noisier.best > noisy.best


@pytest.mark.parametrize(("magnification", "finest"), [(100, 64), (None, 52)])
def test_the_best_pixel_of_an_emccd_is_one_that_a_microscope_can_have(magnification, finest):
    setup = Setup(AIRY, pt.Camera(160, read_noise=30, em_gain=100), 1000, 50, magnification=magnification)
    choice = theory.best_pixel_size(setup)
    assert finest <= choice.best < 1.1 * finest
    assert "excess noise" in choice.advice(setup)


def test_varying_the_optics_keeps_the_sample():
    setup = Setup(AIRY, CAMERA, 1000, 8, box=10, exposure=0.1, magnification=65)
    finer = replace(setup, camera=pt.Camera(50), background=2, box=20, magnification=130)
    assert setup.vary("magnification", 130) == setup.vary("pixel_size", 50) == finer
    assert setup.vary("exposure", 0.2) == replace(setup, photons=2000, background=16, exposure=0.2)
    assert setup.vary("na", 1).psf == Airy(520, 1)
    assert len({step.shape for step in Setup(BORN_WOLF, CAMERA).sweep("z", [0, 900])}) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.flam(AIRY, -5), "photons=-5"),
        (lambda: theory.flam(AIRY, 5, z=[0, 200]), "z=200 needs a PSF that changes with depth"),
        (lambda: theory.flam(BORN_WOLF, 5, z=1e6), "z=1e\\+06"),
        (lambda: theory.flam(AIRY, [1, 2], [0, 0, 0]), "do not broadcast"),
        (lambda: theory.thompson(BORN_WOLF, CAMERA, 5, z=200), "z=200"),
        (lambda: theory.thompson(pt.Gaussian(0.13), CAMERA, 5), "sigma=0.13"),
        (lambda: theory.mortensen(AIRY, CAMERA, 5, 1, "best"), "method='best'"),
        (lambda: theory.resolution_limit(AIRY, 5, -1), "distance=-1"),
        (lambda: theory.resolution_limit(AIRY, 5, 1, background=3), "background=3 needs a camera"),
        (lambda: theory.resolution_limit(AIRY, 5, 1, tilt=0.5), "tilt=0.5"),
        (lambda: Setup(AIRY, CAMERA).vary("sigma", 100), "'sigma' must be one of"),
        (lambda: Setup(AIRY, CAMERA).vary("exposure", 1), "to vary the exposure"),
        (lambda: Setup(AIRY, CAMERA, box=7, x=400), "x=400"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("z", "tilt", "name"), [(400, 0, "angle"), (400, np.pi, "angle"), (0, 0, "tilt")])
def test_a_turn_that_leaves_the_image_as_it_is_has_no_limit(z, tilt, name):
    scene = pt.BornWolf(520, 1.3, 1.515), pt.Camera(100), (15, 15), ("x", name)
    values = {"photons": [1, 5000, 1e9], "background": 2, "distance": 300, "z": z}
    for limit in (pt.crlb, lambda *scene, **values: theory.sandwich(*scene, **values).std):
        along_the_axis = limit(*scene, tilt=tilt, **values)
        assert np.isinf(along_the_axis[name]).all() and np.isfinite(along_the_axis["x"]).all()
        assert np.isfinite(limit(*scene, tilt=abs(tilt - 1e-3), **values)[name]).all()


def test_a_sweep_of_the_pixel_size_keeps_the_emitter_on_a_centre():
    table = theory.sweep_limits(Setup(AIRY, pt.Camera(100), 1000, 5), "pixel_size", np.arange(100, 301, 20))
    assert table.plam_x.pct_change().min() > -0.01  # the field is kept only as nearly as whole pixels can
