import pickle

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import punctum as pt
from punctum import _core
from punctum.imaging.parameters import build_scenes
from punctum.psf import Spline
from punctum.simulation import image_gradients
from scenes import depth as scenes

CAMERA = pt.Camera(100)
SPLINE = scenes.tabulate(scenes.astigmatic, 21, 600)
TURNED = pt.Astigmatic(120, 140, 250, 400, 0.1, -0.05, 0.02, 0.03, angle=0.6)
SCENE = {"x": 571.0, "y": 432.0, "z": 163.0, "photons": 900.0, "background": 3.0}


def assert_honest(table, truth, allowance=0.03):
    """Scatter over reported error is 1, within four of its standard errors and the bound's own shortfall."""
    ok = (table.status == "ok").to_numpy()
    assert ok.mean() > 0.99
    for axis, values in truth.items():
        pulls = ((table[axis] - values) / table[f"{axis}_error"])[ok]
        assert np.sqrt(np.mean(pulls**2)) == pytest.approx(1, abs=allowance + 4 / np.sqrt(2 * len(pulls))), axis


def test_the_spline_is_the_natural_cubic_through_its_samples():
    samples = np.random.default_rng(0).uniform(0.8, 1.2, (6, 9, 11)) / 99
    psf = Spline(samples, 40, -70, centre=(5.2, 4.9))
    expected = CubicSpline(psf.z, samples, bc_type="natural")(-51)
    expected = CubicSpline(np.arange(9) + 0.5, expected, bc_type="natural")(np.arange(5) + 0.5 - 2.33 + 4.9)
    expected = CubicSpline(np.arange(11) + 0.5, expected, 1, "natural")(np.arange(7) + 0.5 - 3.81 + 5.2)
    assert pt.expected_image(psf, CAMERA, (5, 7), x=381, y=233, z=-51, photons=1) == pytest.approx(expected, rel=1e-6)


def test_a_turned_gaussian_matches_a_fine_quadrature():
    nodes, weights = np.polynomial.legendre.leggauss(8)
    dy, dx = (((np.arange(n)[:, None] + (nodes + 1) / 2) * 100).ravel() - SCENE[a] for n, a in ((9, "y"), (12, "x")))
    turned = (dx + 1j * dy[:, None]) * np.exp(-0.6j)
    sigma_x, sigma_y = TURNED.widths(SCENE["z"])[:2]
    density = np.exp(-((turned.real / sigma_x) ** 2 + (turned.imag / sigma_y) ** 2) / 2) / (
        2 * np.pi * sigma_x * sigma_y
    )
    expected = 3 + 900 * 50**2 * np.einsum("aibj,i,j->ab", density.reshape(9, 8, 12, 8), weights, weights)
    assert pt.expected_image(TURNED, CAMERA, (9, 12), **SCENE) == pytest.approx(expected, abs=2e-5 * expected.max())


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
def test_gradients_match_differences(psf):
    gradients = image_gradients(psf, CAMERA, (9, 12), list(SCENE), **SCENE)
    for index, name in enumerate(SCENE):
        low, high = pt.expected_image(psf, CAMERA, (9, 12), **SCENE | {name: SCENE[name] + np.array([-1e-3, 1e-3])})
        assert gradients[..., index] == pytest.approx((high - low) / 2e-3, abs=1e-6)


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
@pytest.mark.parametrize("shape", [(1, 1), (13, 13), (7, 41)])
def test_lanes_agree_with_doubles_wherever_the_emitter_is(simd, psf, shape):
    x, y, z = np.random.default_rng(0).uniform([-2000, -2000, -500], [6000, 3000, 500], (200, 3)).T
    scene = build_scenes(psf, CAMERA, shape, {"x": x, "y": y, "z": z, "photons": 1})
    single, double = (
        _core.gradients(scene.model.core, scene.rows, *shape, precision, 1)
        for precision in (_core.Precision.float32, _core.Precision.float64)
    )
    np.testing.assert_allclose(single, double, atol=1e-6)


@pytest.mark.parametrize("precision", [_core.Precision.float32, _core.Precision.float64])
def test_a_spline_is_zero_beyond_its_support(simd, precision):
    far = [-1e30, -1e9, -40, -13.1, 26.1, 60, 1e9, np.inf, np.nan]
    rows = np.array([[*place, 1000, z, 2] for a in far for place in ((a, 6), (6, a)) for z in (0, -1e9, 1e9, np.nan)])
    assert np.all(_core.means(SPLINE.model(100, ()).core, rows, 13, 13, precision, 1) == 2)


def test_the_bound_of_a_spline_is_that_of_the_psf_it_samples():
    scene = {"z": np.linspace(-500, 500, 9), "x": 620, "photons": 2000, "background": 10}
    tabulated, exact = (pt.crlb(p, CAMERA, (13, 13), **scene) for p in (SPLINE, pt.Astigmatic(130, 130, 300, 400)))
    for name, bound in exact.items():
        assert tabulated[name] == pytest.approx(bound, rel=0.01)


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
@pytest.mark.parametrize(
    ("camera", "options"),
    [
        (CAMERA, {"method": "lsq"}),
        (pt.Camera(100, 100, 0.5, 2), {"noise": "shifted_poisson"}),
        (pt.Camera(100, 100, 0.5, 2), {"noise": "poisson_gaussian"}),
        (pt.Camera(100, 100, 10, 40, 200), {"noise": "excess_noise"}),
        (pt.Camera(100, 100, 10, 40, 200), {"noise": "emccd"}),
    ],
)
def test_errors_are_honest_with_every_law(psf, camera, options):
    truth = scenes.molecules(scenes.astigmatic, 13, 350, 1500)[1]
    spots = pt.simulate_spots(psf, camera, (13, 13), 1500, 2, photons=4000, background=3, **truth)
    assert_honest(pt.fit(spots, psf, camera, **options), truth)


@pytest.mark.parametrize(
    ("images", "table", "side", "reach", "photons", "jitter"),
    [
        (scenes.astigmatic, (21, 600), 17, 400, 2000, 3),
        (scenes.cylinder, (23, 800, 50), 15, 500, 4000, 1),
        (scenes.double_helix, (29, 750), 21, 650, 2000, 2),
        (scenes.tetrapod, (33, 1500, 50), 25, 1300, 8000, 2),
    ],
)
def test_the_search_finds_any_shape_off_centre(simd, images, table, side, reach, photons, jitter):
    spots, truth = scenes.molecules(images, side, reach, 400, photons, jitter=jitter)
    assert_honest(pt.fit(spots, scenes.tabulate(images, *table), CAMERA), truth)


def test_weak_astigmatism_still_finds_the_side_of_focus():
    psf, z = pt.Astigmatic(130, 130, 60, 400), np.resize([-450, 450], 1000)
    table = pt.fit(pt.simulate_spots(psf, CAMERA, (15, 15), 1000, 0, z=z, photons=3000, background=5), psf, CAMERA)
    assert np.mean(table.z * z < 0) < 0.01


def test_two_lobes_start_well_from_a_given_or_fixed_z():
    psf = scenes.tabulate(scenes.double_helix, 29, 750)
    spots, truth = scenes.molecules(scenes.double_helix, 21, 600, 400)
    assert_honest(pt.fit(spots, psf, CAMERA, initial={"z": truth["z"] + 100}), truth)
    fixed = pt.fit(spots, psf, CAMERA, ("x", "y", "photons", "background"), initial={"z": truth.pop("z")})
    assert_honest(fixed, truth)


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
def test_a_row_does_not_depend_on_the_other_spots(simd, psf):
    spots = scenes.molecules(scenes.astigmatic, 13, 400, 100, 500, jitter=3)[0].astype(np.float32)
    spots[3], spots[5], spots[7, 6, 6], spots[9] = np.nan, 0, np.inf, -5
    order = np.random.default_rng(0).permutation(100)
    shuffled = pt.fit(spots[order], psf, CAMERA, threads=2).set_index(order).sort_index()
    assert shuffled.equals(pt.fit(spots, psf, CAMERA, threads=1))
    assert list(shuffled.status[[3, 5, 7]]) == ["no_data", "no_spot", "ok"]


@pytest.mark.parametrize(
    "psf",
    [
        scenes.tabulate(scenes.astigmatic, 21, 400),
        pt.Astigmatic(130, 130, 300, 400, z_range=(-400, 400)),
        pt.Astigmatic(130, 130, 300, 400, z_range=(-400, 400), angle=0.01),
    ],
)
def test_emitters_beyond_the_range_or_without_light_are_flagged(psf):
    rng = np.random.default_rng(0)
    beyond = rng.poisson(4000 * scenes.astigmatic((15, 15), 750, 750, np.resize([-600, 600], 400)) + 10)
    assert set(pt.fit(beyond, psf, CAMERA).status) == {"at_limit"}
    faint = pt.fit(scenes.molecules(scenes.astigmatic, 13, 400, 1000, photons=3)[0], psf, CAMERA)
    kept = faint[faint.status == "ok"]
    errors = kept.filter(like="_error").to_numpy()
    assert np.all(np.isfinite(errors) & (errors > 0))
    assert kept.z.abs().max() < 400
    assert np.median(kept.z_error) > 150


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
def test_a_pair_is_resolved_in_three_dimensions(psf):
    pair = {"distance": 500, "angle": 0.4, "tilt": 1.0, "z": 50}
    spots = pt.simulate_spots(psf, CAMERA, (17, 17), 300, 0, photons=5000, background=5, **pair)
    assert_honest(pt.fit_pair(spots, psf, CAMERA), {"distance": 500, "z": 50}, allowance=0.05)


@pytest.mark.parametrize("psf", [SPLINE, TURNED])
def test_the_factor_for_index_mismatch_scales_z_once_and_is_recorded(psf):
    spots = pt.simulate_spots(psf, CAMERA, (13, 13), 50, 0, **SCENE)
    scaled = pickle.loads(pickle.dumps(psf.with_z_scale(0.5).with_z_scale(0.8)))
    plain, table = (pt.fit(spots, one, CAMERA, tolerance=1e-3) for one in (psf, scaled))
    np.testing.assert_allclose(table[["z", "z_error"]], 0.8 * plain[["z", "z_error"]], rtol=1e-3)
    assert table.attrs["psf"]["z_scale"] == 0.8


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Spline(np.ones((5, 5)), 10), "samples has shape"),
        (lambda: Spline(np.ones((5, 5, 5)), 10), "sums to 25"),
        (lambda: Spline(SPLINE.samples, 25, z_range=(-700, 0)), "z_range=-700"),
        (lambda: pt.expected_image(SPLINE, CAMERA, (9, 9), z=900, photons=1), "z=900"),
        (lambda: pt.fit(np.ones((9, 9)), SPLINE, pt.Camera(130)), "pixels of 100 nm"),
        (lambda: pt.Astigmatic(130, 130, 300, 400, angle=45), "radians"),
        (lambda: SPLINE.with_z_scale(80), "z_scale=80"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()
