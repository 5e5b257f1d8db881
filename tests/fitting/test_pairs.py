"""Two emitters."""

import numpy as np
import pytest

import punctum as pt

CAMERA, SHAPE, N = pt.Camera(110), (13, 12), 600  # a scatter is known to 3%
GAUSSIAN, AIRY = pt.Gaussian(130), pt.Airy(520, 1.3)
BORN_WOLF, ASTIGMATIC = pt.BornWolf(520, 1.3, 1.515), pt.Astigmatic(130, 140, 250, 400)
SCENE = {"x": 650, "y": 730, "photons": 4000, "background": 3}
FLAT = ("x", "y", "distance", "angle", "photons", "background")


def simulate(psf, n=N, camera=CAMERA, **values):
    return pt.simulate_spots(psf, camera, SHAPE, n, 1, **SCENE | values)


def assert_honest(table, **truth):
    assert (table.status == "ok").all()
    for name, value in truth.items():
        assert np.sqrt(np.mean(((table[name] - value) / table[f"{name}_error"]) ** 2)) == pytest.approx(1, abs=0.12), (
            name
        )


@pytest.mark.parametrize(
    ("psf", "values"),
    [
        (GAUSSIAN, {"distance": 150}),
        (GAUSSIAN, {"distance": 700}),
        (AIRY, {"distance": 100}),
        (ASTIGMATIC, {"distance": 500, "z": 50, "tilt": 0.9}),
        (ASTIGMATIC, {"distance": 500, "z": -50, "tilt": 2.7}),
        (BORN_WOLF, {"distance": 400, "z": 450, "tilt": 2.0}),
    ],
)
def test_both_positions_and_the_distance_at_any_angle(psf, values):
    angle, tilt = np.linspace(-1.3, 1.3, N), values.get("tilt", np.pi / 2)
    table = pt.fit_pair(simulate(psf, angle=angle, **values), psf, CAMERA)
    direction = {"x": np.sin(tilt) * np.cos(angle), "y": np.sin(tilt) * np.sin(angle), "z": np.cos(tilt)}
    for axis in direction.keys() & table.keys():
        centre, arm = (SCENE | values)[axis], values["distance"] / 2 * direction[axis]
        assert_honest(table, **{f"{axis}1": centre - arm, f"{axis}2": centre + arm})
    assert_honest(table, angle=angle, **SCENE | values)
    bound = pt.crlb(psf, CAMERA, SHAPE, angle=angle, **SCENE | values)["distance"]
    assert np.median(table.distance_error / bound) == pytest.approx(1, abs=0.03)
    assert table.resolved.all()


def test_a_pair_along_the_axis():
    table = pt.fit_pair(simulate(ASTIGMATIC, distance=600, tilt=0), ASTIGMATIC, CAMERA)
    assert_honest(table, distance=600, z=0)


def test_unequal_emitters_and_a_free_width():
    spots = simulate(GAUSSIAN, distance=400, angle=0.4 + np.pi, imbalance=0.4, sigma=110)
    table = pt.fit_pair(spots, GAUSSIAN, CAMERA, (*FLAT, "imbalance", "sigma"))
    assert_honest(table, distance=400, angle=0.4, imbalance=-0.4, sigma=110)


@pytest.mark.parametrize("options", [{"method": "lsq"}, {"noise": "emccd"}])
def test_other_estimators(options):
    camera = pt.Camera(110, 100, 5, 30, 100)
    table = pt.fit_pair(simulate(AIRY, camera=camera, distance=200), AIRY, camera, **options)
    assert_honest(table, distance=200, x1=550)


def test_only_the_distance_is_free():
    fixed = SCENE | {"angle": 2.5}
    table = pt.fit_pair(simulate(GAUSSIAN, distance=120, **fixed), GAUSSIAN, CAMERA, ["distance"], initial=fixed)
    assert_honest(table, distance=120)
    assert (table.angle == 2.5).all()


def test_one_emitter_is_rarely_taken_for_two():
    assert pt.fit_pair(simulate(GAUSSIAN), GAUSSIAN, CAMERA).resolved.mean() < 0.03
    assert pt.crlb(GAUSSIAN, CAMERA, SHAPE, distance=0, **SCENE)["distance"] == np.inf


def test_born_wolf_gives_the_distance_for_either_side_of_focus():
    image = pt.expected_image(BORN_WOLF, CAMERA, SHAPE, distance=900, z=100, tilt=0.5, **SCENE)
    row = pt.fit_pair(image, BORN_WOLF, CAMERA).iloc[0]
    assert row.mirror_distance == pytest.approx(900, abs=2)
    assert row.distance == pytest.approx(np.hypot(900 * np.sin(0.5), 200), abs=2)


def test_an_emitter_outside_the_box_is_flagged():
    spots = simulate(GAUSSIAN, 20, x=150, distance=420, photons=1e5)
    assert (pt.fit_pair(spots, GAUSSIAN, CAMERA).status == "outside").all()


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="angle belongs to a pair"):
        simulate(GAUSSIAN, angle=1)
    with pytest.raises(ValueError, match="'tilt'"):
        simulate(GAUSSIAN, distance=100, tilt=1)
    with pytest.raises(ValueError, match="distance=-1"):
        simulate(GAUSSIAN, distance=-1)
    with pytest.raises(ValueError, match="angle is not free"):
        pt.fit_pair(np.ones(SHAPE), GAUSSIAN, CAMERA, ["distance"], initial=SCENE)
