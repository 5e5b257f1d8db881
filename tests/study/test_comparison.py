import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.psf import Airy, Astigmatic, BornWolf
from punctum.study import Estimator, Setup, compare, paper_figure
from punctum.study.figures import draw_comparison

CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1.5)
SETUP = Setup(pt.Gaussian(130), CAMERA, 2000, 5, box=9)


@pytest.mark.parametrize(
    ("setup", "model"),
    [
        (SETUP, {"free": ("x", "y", "photons", "background", "sigma")}),
        (Setup(Airy(670, 1.4), pt.Camera(100, read_noise=30, em_gain=200), 5000, 5, x=30), {"psf": "gaussian"}),
        (Setup(Astigmatic(130, 130, 250, 400), CAMERA, 5000, 5, z=-200), {}),
        (Setup(BornWolf(520, 1.3, 1.515), CAMERA, 5000, 5, z=-450), {}),
        (Setup(pt.Gaussian(130), CAMERA, 5000, 5, distance=300, angle=0.5), {}),
        (Setup(pt.Gaussian(130), CAMERA, 5000, 5, distance=300), {}),
    ],
)
def test_fits_do_as_predicted(setup, model):
    table = compare(setup, [Estimator(method, **model) for method in ("mle", "lsq")], n=500, seed=1)
    assert table.dropped.max() <= 2
    assert ("distance" in set(table.parameter)) == (setup.distance is not None)
    assert np.all(np.abs(table.scatter - table.predicted_scatter) < 4 * table.scatter_error)
    assert np.all(np.abs(table.bias - table.predicted_bias) < 4 * table.bias_error + 0.1 * table.scatter)
    assert np.all(table.predicted_scatter > 0.999 * table.limit) or model


def test_dropped_fits_are_counted_and_left_out():
    table = compare(SETUP, sweep={"photons": [0, 2000]}, n=300, seed=1).query("parameter == 'x'")
    assert np.all(table.fits + table.dropped == 300)
    assert list(table.dropped > 0) == [True, True, False, False]
    assert np.all(table.rmse < SETUP.field / 2)
    assert list(np.isinf(table.limit)) == [True, True, False, False]
    assert "fits dropped" in draw_comparison(table).axes[0].get_title()


def test_estimators_see_the_same_images_and_a_seed_repeats_them():
    twins = [Estimator(label="one"), Estimator(label="two")]
    first, second = (compare(SETUP, twins, {"read_noise": [1, 3]}, 50, 7, threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(first, second)
    np.testing.assert_array_equal(*(first.scatter[first.estimator == label] for label in ("one", "two")))


def test_a_figure_follows_the_microscope():
    setup = Setup(Airy(670, 1.45), pt.Camera(160, read_noise=50, em_gain=300), 400, 1)
    table = paper_figure(3, setup, n=50, seed=1)
    assert table.attrs["panels"]["Airy, read noise 50"]["settings"]["estimators"]["MLE, exact"]["noise"] == "emccd"
    row = table.query("swept == 'read_noise' and value == 50 and parameter == 'x'").iloc[0]
    assert row.limit == pytest.approx(pt.crlb(setup.psf, setup.camera, (13, 13), "x", photons=400, background=1)["x"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sweep": {"photons": [1], "background": [1]}}, "one name"),
        ({"sweep": {"photons": []}}, "1 to 1000 values"),
        ({"sweep": {"width_ratio": [-1]}}, "width_ratio=-1"),
        ({"estimators": [Estimator(), Estimator()]}, "differ in their labels"),
        ({"n": 1}, "n=1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(SETUP, **arguments)


@pytest.mark.parametrize(("z", "tilt"), [(0, 0.8), (-40, 2.2), (400, -0.8), (400, 0), (-400, 0)])
def test_a_pair_is_compared_with_the_truth_that_its_image_shows(z, tilt):
    setup = Setup(BornWolf(520, 1.3, 1.515), CAMERA, 20_000, 2, box=15, z=z, distance=400, tilt=tilt)
    table = compare(setup, [Estimator()], n=30, seed=1).set_index("parameter")
    lengths = table.loc[["z", "distance"]]
    assert np.all(lengths.bias.abs() < 4 * lengths.bias_error + 0.1 * lengths.scatter)
    assert table.rmse["tilt"] < 3 * table.limit["tilt"]


def test_a_width_that_the_truth_lacks_has_a_mean():
    estimator = Estimator("lsq", psf="gaussian", free=("x", "y", "photons", "sigma"))
    row = compare(Setup(Airy(520, 1.3), CAMERA, 5000), [estimator], n=50, seed=1).iloc[-1]
    assert row.parameter == "sigma" and np.isnan(row.bias) and row["mean"] == pytest.approx(84.2, rel=0.05)


def test_a_figure_frees_the_width_of_either_profile():
    table = paper_figure(1, n=5, seed=1, free=("x", "y", "alpha"))
    assert list(table.groupby("panel", sort=False).parameter.last()) == ["alpha", "sigma"]
