from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import punctum as pt
from bench.realistic.structures import example, grid, pore, simulate
from punctum.errors import ChoiceNeeded, InputError, PunctumWarning
from scenes.particles import PAINT, STORM, bead, filament, origami, polygon, pores, together

RADIUS = 53.7


def assert_near(rings, **truths):
    """Within three and a half of the stated errors."""
    for name, truth in truths.items():
        assert getattr(rings, name) == pytest.approx(truth, abs=3.5 * getattr(rings, f"{name}_error")), name


@pytest.mark.parametrize("diameter", [145, 200])
def test_noisy_pores_at_low_labelling_however_tight_the_picks(diameter):
    scene, _ = example("rings", 31, particles=80)
    rings = pt.fit_rings(scene.picked(diameter))
    assert rings.radius == pytest.approx(RADIUS, abs=0.6)  # the sd is 0.16 nm; the tight edge takes 2 nm
    assert_near(rings, radius=RADIUS, labelling=scene.labelling)
    assert rings.labelling_error < 0.025
    assert np.isnan(rings.separation)


@pytest.mark.parametrize("tilt", [10, None])
def test_two_rings_that_lean(tilt):
    scene = simulate(pore(), 40, replace(STORM, z_error=15), 6, labelling=0.55, tilt=tilt)
    rings = pt.fit_rings(scene.picked(180))
    assert rings.radius == pytest.approx(RADIUS, abs=0.7 if tilt is None else 0.3)  # on edge, they seem 0.35 nm smaller
    assert_near(rings, separation=50, labelling=scene.labelling)
    assert rings.separation_error < 0.7
    true_tilts = np.degrees(np.arccos(abs(scene.rotations[:, 2, 2])))
    assert abs(rings.table["tilt"] - true_tilts).median() < 2.5
    assert abs(rings.table[scene.axes] - scene.centres).median().max() < 2


def test_another_ring_with_one_copy_a_corner():
    scene = simulate(polygon(9, 110), 20, replace(PAINT, z_error=10), 6, labelling=0.7, pitch=500, gap=400)
    with pytest.warns(PunctumWarning, match="z shows one ring"):
        rings = pt.fit_rings(scene.picked(300), corners=9, copies=1)
    assert_near(rings, radius=110, labelling=scene.labelling)
    assert np.isnan(rings.separation)


def test_corners_that_do_not_show_give_no_labelling():
    smooth = simulate(polygon(200, 50), 30, STORM, 4, labelling=0.1).picked(160)
    for picked, corners in [(smooth, 8), (pores().picked(160), 6)]:
        with pytest.warns(PunctumWarning, match="no labelling is measured"):
            assert np.isnan(pt.fit_rings(picked, corners).labelling)
    assert_near(pt.fit_rings(smooth, corners=0), radius=50)


def test_full_rings_give_a_lower_limit():
    with pytest.warns(PunctumWarning, match="hardly any corner is empty"):
        assert pt.fit_rings(simulate(pore(), 14, STORM, 1).picked(160)).labelling > 0.7


def test_picks_of_other_things_are_left_out():
    others = bead(-500, 0).assign(pick=100), filament((-900, 0), (-900, 160), 100).assign(pick=101)
    with pytest.warns(PunctumWarning) as caught:
        rings = pt.fit_rings(together(pores().picked(160), *others))
    assert len(caught) == 2
    assert rings.table["x"].isna().tolist() == [False] * 40 + [True] * 2
    assert_near(rings, radius=RADIUS, labelling=pores().labelling)


@pytest.mark.filterwarnings("ignore:.* are left out")
def test_other_shapes_are_refused():
    line = filament((0, 0), (1500, 0), 500)
    spots = simulate(grid(1, 1, 1), 10, PAINT, 1).picked(100)
    squares = simulate(grid(4, 3, 20), 8, PAINT, 1).picked(120)
    for picked in (line.assign(pick=line["x"] // 150), spots, squares, origami().picked(120).query("pick < 10")):
        with pytest.raises(InputError, match="do not hold rings"):
            pt.fit_rings(picked)


@pytest.mark.filterwarnings("ignore:1 of 40 picks")
def test_one_channel_is_fitted_and_errors_are_not_needed():
    picked = together(pores().picked(160).assign(channel=1), origami().picked(120).assign(channel=2))
    with pytest.raises(ChoiceNeeded):
        pt.fit_rings(picked)
    rings = pt.fit_rings(picked[["frame", "x", "y", "pick", "channel"]], channel=1)
    assert rings.radius == pytest.approx(RADIUS, abs=0.4)
    assert_near(rings, labelling=pores().labelling)


def test_pores_of_another_simulator(data):
    particles = loadmat(data / "tables/sim_pores_3d/data.mat", simplify_cells=True)["particles"][:12]
    names = ["x", "y", "z", "x_error", "y_error", "z_error"]
    tables = [pd.DataFrame(130 * particle["coords"][:, [0, 1, 2, 4, 4, 9]], columns=names) for particle in particles]
    picked = together(*(table.assign(pick=pick) for pick, table in enumerate(tables)))
    rings = pt.fit_rings(picked, corners=0)
    assert rings.radius == pytest.approx((46.6 + 49.7) / 2, abs=0.5)
    assert rings.separation == pytest.approx(28 + 31, abs=0.8)
