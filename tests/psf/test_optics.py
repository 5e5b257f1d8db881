"""Airy, Born-Wolf and astigmatic models, alone and in pairs, against the NumPy reference."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import punctum as pt
from punctum import _core
from punctum.imaging.parameters import build_scenes
from punctum.simulation import image_gradients
from reference import estimation, models

PIXEL = 110
CAMERA = pt.Camera(PIXEL)
AIRY, BORN_WOLF = pt.Airy(520, 1.3), pt.BornWolf(520, 1.3, 1.515)
ASTIGMATIC = pt.Astigmatic(130, 140, 250, 400, 0.05, -0.08, 0.1, 0.15)
ALPHA, RATE = 2 * np.pi * 1.3 / 520, np.pi * 1.3**2 / (1.515 * 520)
CURVES = [(130, 250, 400, 0.05, 0.1), (140, -250, 400, -0.08, 0.15)]
KINDS = {  # the PSF, its reference, and the ranges of its own parameters
    "gaussian": (pt.Gaussian(120), models.gaussian, {"sigma_x": (90, 150), "sigma_y": (90, 150)}),
    "airy": (AIRY, partial(models.diffraction, alpha=ALPHA), {}),
    "airy with alpha": (AIRY, models.diffraction, {"alpha": (0.011, 0.018)}),
    "born-wolf": (BORN_WOLF, partial(models.diffraction, alpha=ALPHA, phase_per_nm=RATE), {"z": (250, 700)}),
    "born-wolf with alpha": (
        BORN_WOLF,
        partial(models.diffraction, phase_per_nm=RATE),
        {"z": (300, 500), "alpha": (0.014, 0.018)},
    ),
    "astigmatic": (ASTIGMATIC, partial(models.astigmatic, curves=CURVES), {"z": (-400, 400)}),
}


@st.composite
def scenes(draw, kind, sides, spread, pair=False):
    psf, one, ranges = KINDS[kind]
    shape = draw(st.tuples(st.integers(*sides), st.integers(*sides)))
    x, y = (side * PIXEL * (1 + draw(st.floats(-spread, spread))) / 2 for side in shape[::-1])
    ranges = ranges | {"photons": (3000, 3e4), "background": (5, 50)}
    image = partial(one, shape, PIXEL)
    if pair:
        ranges |= {"distance": (1, 600), "angle": (-7, 7), "imbalance": (-0.9, 0.9)}
        ranges |= {"tilt": (0, 3.1)} if "z" in ranges else {}
        image = partial(models.pair, image)
    return psf, shape, image, {"x": x, "y": y} | {name: draw(st.floats(*ends)) for name, ends in ranges.items()}


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_images_derivatives_and_fisher_matrices(simd, kind, pair, data):
    psf, shape, image, values = data.draw(scenes(kind, (1, 6), 1.5, pair))
    mean, slopes = image(**values), models.gradients(image, values, values)
    inside = build_scenes(psf, CAMERA, shape, values)
    index, units = inside.locate(values)
    scales = np.array([1 if name in ("photons", "background") else values["photons"] for name in values]) / units
    assert np.abs(pt.expected_image(psf, CAMERA, shape, **values) - mean).max() < 1e-8 * values["photons"]
    assert np.all(np.abs(image_gradients(psf, CAMERA, shape, values, **values) - slopes) < 1e-6 * scales)
    as_in_fits = replace(psf, accuracy=1e-6) if hasattr(psf, "accuracy") else psf
    inside = build_scenes(as_in_fits, CAMERA, shape, values)
    in_lanes = (inside.model.core, inside.rows, *shape, _core.Precision.float32, 1)
    assert np.abs(_core.means(*in_lanes)[0] - mean).max() < 1e-5 * values["photons"]
    assert np.all(np.abs(_core.gradients(*in_lanes)[0][..., index] / units - slopes) < 2e-5 * scales)
    fisher = pt.fisher_information(psf, CAMERA, shape, values, **values) / np.outer(scales, scales)
    np.testing.assert_allclose(fisher, np.einsum("rci,rcj,rc->ij", *[slopes / scales] * 2, 1 / mean), atol=1e-7)


@pytest.mark.parametrize("kind", list(KINDS)[1:])
@settings(max_examples=2)
@given(data=st.data(), method=st.sampled_from(["mle", "lsq"]))
def test_fits_find_the_optimum_and_its_errors(simd, kind, data, method):
    psf, shape, image, values = data.draw(scenes(kind, (7, 8), 0.2))
    counts = pt.simulate_spots(psf, CAMERA, shape, 1, 1, **values)
    row = pt.fit(counts, psf, CAMERA, values, method, tolerance=0.01).iloc[0]
    best = estimation.fit(counts[0].astype(float), image, values, values, "poisson", method=method)
    assert row.status == "ok"
    for name, error in zip(values, estimation.errors(image, best, values, "poisson", method=method), strict=True):
        assert row[name] == pytest.approx(best[name], abs=0.03 * error)
        assert row[f"{name}_error"] == pytest.approx(error, rel=5e-3)


@pytest.mark.parametrize("accuracy", [1e-3, 1e-5, 1e-8])
def test_the_accuracy_is_kept(accuracy):
    values = {"x": 150, "y": 700, "z": -900, "photons": 1, "background": 0}
    image = pt.expected_image(pt.BornWolf(520, 1.3, 1.515, accuracy=accuracy), CAMERA, (9, 14), **values)
    peak = pt.expected_image(AIRY, CAMERA, (1, 1), photons=1)[0, 0]
    assert np.abs(image - KINDS["born-wolf"][1]((9, 14), PIXEL, **values)).max() < accuracy * peak


def test_a_wide_field_holds_all_the_photons():
    image = pt.expected_image(AIRY, CAMERA, (300, 700), photons=1)
    assert image.min() > 0
    assert 0.997 < image.sum() < 1


@pytest.mark.parametrize(
    ("psf", "z"), [(AIRY, 0), *[(BORN_WOLF, z) for z in (200, 600, 900)], *[(ASTIGMATIC, z) for z in (-500, 0, 400)]]
)
def test_the_scatter_is_the_reported_error(psf, z):
    rng = np.random.default_rng(1)
    truth = dict(zip("xy", (6.5 + rng.uniform(-1, 1, (2, 3000))) * PIXEL, strict=True), z=z)
    table = pt.fit(
        pt.simulate_spots(psf, CAMERA, (13, 13), 3000, rng, photons=3000, background=3, **truth), psf, CAMERA
    )
    assert (table.status == "ok").all()
    for name in set(truth) & set(table):
        assert np.sqrt(np.mean(((table[name] - truth[name]) / table[f"{name}_error"]) ** 2)) == pytest.approx(
            1, abs=0.06
        )
    assert 0.035 < (table.p_value < 0.05).mean() < 0.07


@pytest.mark.parametrize("initial", [None, {"z": -400}, {"z": 0}])
def test_born_wolf_claims_no_side_of_focus(initial):
    image = pt.expected_image(BORN_WOLF, CAMERA, (9, 9), z=-400, photons=3000, background=3)
    table = pt.fit(image, BORN_WOLF, CAMERA, initial=initial)
    assert table.z[0] == pytest.approx(400, abs=1)
    assert table.attrs["settings"]["z_sign"] == "unknown"


def test_born_wolf_in_focus_gives_a_position_but_no_z():
    bound = pt.crlb(BORN_WOLF, CAMERA, (9, 9), photons=1000, background=3)
    assert bound.pop("z") == np.inf
    assert bound == pytest.approx(pt.crlb(AIRY, CAMERA, (9, 9), photons=1000, background=3))
    row = pt.fit(pt.expected_image(AIRY, CAMERA, (9, 9), photons=1000, background=3), BORN_WOLF, CAMERA).iloc[0]
    assert row.status == "ok"
    assert row.z < row.z_error
    assert row.x_error == pytest.approx(bound["x"], rel=0.01)


@pytest.mark.parametrize(
    "psf", [pt.BornWolf(520, 1.3, 1.515, max_z=400), pt.Astigmatic(130, 130, 250, 400, z_range=(-400, 400))]
)
def test_z_beyond_the_range_is_flagged(psf):
    spots = pt.simulate_spots(psf, CAMERA, (13, 13), 50, 1, z=600, photons=3000, background=3)
    assert (pt.fit(spots, psf, CAMERA).status == "at_limit").all()


@pytest.mark.parametrize("fit", [pt.fit, pt.fit_pair])
@pytest.mark.parametrize("psf", [AIRY, BORN_WOLF, ASTIGMATIC])
def test_a_row_depends_on_its_own_spot_alone_and_bad_boxes_are_flagged(simd, psf, fit):
    camera = pt.Camera(PIXEL, read_noise=30, em_gain=300)
    spots = pt.simulate_spots(psf, camera, (7, 8), 40, 1, photons=np.geomspace(20, 5000, 40), background=0.3)
    spots[:4] = np.reshape([0, np.nan, -500, 900.5], (4, 1, 1))
    whole = fit(spots, psf, camera)
    assert (whole.status[:4] != "ok").all()
    for part in (np.arange(40)[::-1], [17], []):
        expected = whole.iloc[part].reset_index(drop=True)
        pd.testing.assert_frame_equal(fit(spots[part], psf, camera), expected, check_exact=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.Airy(0.52, 1.3), "wavelength=0.52 is in nm"),
        (lambda: pt.Airy(520, -1), "na=-1"),
        (lambda: pt.Airy(520, 13), "na=13"),
        (lambda: pt.Airy(520, 1.3, accuracy=0), "accuracy=0"),
        (lambda: pt.BornWolf(520, 1.45, 1.33), "na=1.45 is above the refractive index n=1.33"),
        (lambda: pt.BornWolf(520, 0.5, 0.9), "n=0.9"),
        (lambda: pt.Gaussian(-130), "sigma=-130"),
        (lambda: pt.Astigmatic(130, -140, 250, 400), "sigma0_y=-140"),
        (lambda: pt.Astigmatic(130, 140, 0.25, 0.4), "depth=0.4"),
        (lambda: pt.Astigmatic(130, 140, 250, 400, bx=-1, z_range=(-900, 900)), "z=-900"),
        (lambda: pt.expected_image(AIRY, CAMERA, (7, 7), photons=1, alpha=15.7), "alpha=15.7 is in 1/nm"),
        (lambda: pt.expected_image(AIRY, CAMERA, (7, 7), photons=1, z=5), "'z'"),
        (lambda: pt.expected_image(BORN_WOLF, CAMERA, (7, 7), photons=1, z=1e6), "z=1000000 is too far"),
    ],
)
def test_impossible_optics_are_named(call, message):
    with pytest.raises(ValueError, match=message) as raised:
        call()
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("method", ["mle", "lsq"])
@pytest.mark.parametrize("model", ["spline", "born_wolf"])
def test_fits_end_at_the_focus_of_a_symmetric_psf_where_z_has_no_slope(model, method):
    psf, camera, n = pt.BornWolf(670, 1.4, 1.515), pt.Camera(108), 1000
    spots = pt.simulate_spots(psf, camera, (13, 13), n, 1, photons=1000, background=10)
    free = ["x", "y", "z", "photons", "background", "alpha"]
    if model == "spline":
        planes = pt.expected_image(psf, camera, (21, 21), photons=1, z=np.arange(-600, 601, 25))
        psf, free = pt.Spline(planes, 25, pixel_size=108), free[:-1]
    table = pt.fit(spots, psf, camera, free, method)
    assert (table["status"] == "ok").mean() > 0.99
    assert np.std((table["x"] - 6.5 * 108) / table["x_error"]) == pytest.approx(1, abs=4 / np.sqrt(2 * n))
