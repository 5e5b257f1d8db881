"""Any stack gives the same rows, a bad box gives a status, and a bad argument gives one line."""

import numpy as np
import pandas as pd
import pytest

import punctum as pt

PSF, CAMERA = pt.Gaussian(130), pt.Camera(100)
BASIC = ("x", "y", "photons", "background")


def simulate(n=50, shape=(7, 9), **parameters):
    return pt.simulate_spots(PSF, CAMERA, shape, n, 1, **{"photons": 600, "background": 3} | parameters)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.reset_index(drop=True), other.reset_index(drop=True), check_exact=True)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "i4", "i8", "u8", "f2", "f8", ">u2", ">f4"])
def test_every_pixel_type(simd, dtype):
    assert_same(pt.fit(simulate().astype(dtype), PSF, CAMERA), pt.fit(simulate(), PSF, CAMERA))


def test_every_memory_order(simd):
    spots = simulate()
    padded = np.zeros((100, 9, 20), "f4")
    padded[::2, 1:8, 1:19:2] = spots
    backwards = spots[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]
    for view in (np.asfortranarray(spots), padded[::2, 1:8, 1:19:2], backwards, spots.tolist()):
        assert_same(pt.fit(view, PSF, CAMERA), pt.fit(spots, PSF, CAMERA))


@pytest.mark.parametrize("shape", [(3, 3), (4, 17), (16, 5), (8, 8), (64, 90)])
def test_any_box_gives_back_a_noise_free_spot(simd, shape):
    truth = {"x": shape[1] * 44, "y": shape[0] * 57, "photons": 5000, "background": 4}
    row = pt.fit(pt.expected_image(PSF, CAMERA, shape, **truth), PSF, CAMERA).iloc[0]
    assert row.status == "ok"
    for name, value in truth.items():
        assert row[name] == pytest.approx(value, abs=0.02 * float(row[f"{name}_error"]))


@pytest.mark.parametrize("method", ["mle", "lsq"])
def test_a_row_depends_on_its_own_spot_alone(simd, method):
    rng = np.random.default_rng(3)
    spots = simulate(3000, photons=10 ** rng.uniform(0, 4, 3000), background=10 ** rng.uniform(-3, 1, 3000))
    spots[::97, 2, 3], spots[::211] = np.nan, 0

    def fit(part, threads=1):
        return pt.fit(part, PSF, CAMERA, (*BASIC, "sigma"), method, threads=threads)

    whole, order = fit(spots), rng.permutation(3000)
    assert_same(fit(spots, threads=3), whole)
    assert_same(fit(spots[order]), whole.iloc[order])
    for part in (slice(0, 1), slice(5, 22), slice(2990, None)):
        assert_same(fit(spots[part]), whole.iloc[part])


def test_a_fixed_value_for_each_spot():
    background = np.linspace(1, 20, 50)
    table = pt.fit(simulate(background=background), PSF, CAMERA, BASIC[:3], initial={"background": background})
    np.testing.assert_allclose(table.background, background, rtol=1e-6)
    assert (table.background_error == 0).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
def test_pixels_without_a_count_are_left_out(simd, bad):
    spots = simulate(photons=5000)
    clean = pt.fit(spots, PSF, CAMERA)
    spots[:, 3, 3] = bad
    table = pt.fit(spots, PSF, CAMERA)
    assert (table.status == "ok").all()
    assert (table.x_error > clean.x_error).all()
    assert (abs(table.x - 450) < 4 * table.x_error).all()


@pytest.mark.parametrize("how", ["stated", "type", "unstated"])
def test_saturation_does_not_bias_the_photons(simd, how):
    level = 65535 if how == "type" else 40000
    spots = np.minimum(simulate(photons=1.5e6, x=430), level).astype("u2")
    table = pt.fit(spots, PSF, pt.Camera(100, saturation=level if how == "stated" else None))
    assert (table.status == "ok").all()
    assert (abs(table.photons - 1.5e6) < 4.5 * table.photons_error).all()
    assert (abs(table.x - 430) < 4.5 * table.x_error).all()


@pytest.mark.parametrize("method", ["mle", "lsq"])
@pytest.mark.parametrize("free", [BASIC, (*BASIC, "sigma")])
@pytest.mark.parametrize("value", [0, 7, 1000, 1000.5, -5, np.nan, np.inf, 1e20])
def test_a_box_with_no_spot_is_never_ok(simd, value, free, method):
    assert pt.fit(np.full((7, 7), value), PSF, CAMERA, free, method).status[0] != "ok"


def test_statuses():
    assert pt.fit(np.ones((2, 2)), PSF, CAMERA).status[0] == "no_data"
    assert pt.fit(np.full((7, 7), 7), PSF, CAMERA).status[0] == "no_spot"
    assert pt.fit(simulate(1, x=-60, photons=1e5), PSF, CAMERA).status[0] == "outside"
    assert pt.fit(simulate(1, sigma=200), PSF, CAMERA, max_iterations=1).status[0] == "not_converged"
    assert pt.fit(simulate(1, (1, 15), photons=1e4), PSF, CAMERA).status[0] != "ok"


def test_no_spots_give_an_empty_table_with_its_columns_and_settings():
    table = pt.fit(np.empty((0, 7, 7)), PSF, CAMERA)
    assert len(table) == 0
    assert list(table) == list(pt.fit(simulate(), PSF, CAMERA))
    assert table.attrs["settings"]["noise"] == "poisson"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"spots": np.ones(7)}, r"spots has shape \(7,\)"),
        ({"spots": np.ones((2, 0, 7))}, "spots of 0 x 7"),
        ({"spots": np.ones((1, 2000, 7))}, "spots of 2000 x 7"),
        ({"spots": np.ones((7, 7), complex)}, "complex"),
        ({"psf": 130}, "psf=130"),
        ({"psf": pt.Gaussian(0.13)}, "sigma=0.13"),
        ({"camera": None}, "camera=None"),
        ({"camera": pt.Camera(100, offset=np.ones((3, 3)))}, "offset map"),
        ({"free": ["x", "width"]}, "'width'"),
        ({"free": []}, "free="),
        ({"free": 4}, "free=4"),
        ({"free": ["x", "y", "photons"]}, "background is not free"),
        ({"free": [*BASIC, "sigma", "sigma_x"]}, "not both"),
        ({"method": "MLE"}, "method='MLE'"),
        ({"noise": "gauss"}, "noise='gauss'"),
        ({"initial": [1, 2]}, r"initial=\[1, 2\]"),
        ({"initial": {"x": [1, 2]}}, r"initial\['x'\]"),
        ({"initial": {"photons": -1}}, "photons=-1"),
        ({"threads": 0}, "threads=0"),
        ({"tolerance": 0}, "tolerance=0"),
        ({"max_iterations": 1.5}, "max_iterations=1.5"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message) as raised:
        pt.fit(**{"spots": simulate(), "psf": PSF, "camera": CAMERA} | arguments)
    assert "\n" not in str(raised.value)
