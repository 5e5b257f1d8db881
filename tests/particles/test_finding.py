from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import punctum as pt
from bench.realistic.structures import example, grid, score_particles, simulate
from punctum._core.particles import find_discs
from punctum.errors import InputError, MissingArgument
from punctum.picks import Circle, pick
from scenes.particles import PAINT, bead, filament, origami, pores, together


def centres_of(picked):
    return picked.groupby("pick")[["x", "y"]].mean().to_numpy()


def test_crowded_pores_are_picked_whole():
    scene, diameter = example("crowd", 11, particles=100)
    picked = pt.find_particles(scene.table, diameter)
    assert score_particles(scene, picked) >= 0.94
    assert picked.attrs["particles"] == {"diameter": diameter, "found": picked["pick"].max() + 1}
    assert picked.attrs["selection"][-1]["removed"] == len(scene.table) - len(picked)


def test_beads_stuck_imagers_and_filaments_are_no_particles():
    scene = origami()
    others = [bead(-500, 300), filament((-900, 0), (-1500, 2000), 1000), filament((0, -400), (2000, -500), 4000)]
    picked = pt.find_particles(together(scene.table, *others), 120)
    assert centres_of(picked).min() > 0
    assert score_particles(scene, picked) == 1


@pytest.mark.parametrize("density", [0, 30, 300, 3000])
def test_background_alone_holds_no_particle(density):
    rng = np.random.default_rng(density)
    table = pd.DataFrame(rng.uniform(0, 4000, (16 * density, 2)), columns=["x", "y"])
    picked = pt.find_particles(table, 100)
    assert picked.empty
    assert "pick" in picked


def test_examples_choose_among_two_kinds():
    large = pores()
    small = simulate(grid(2, 2, 15), 30, PAINT, 2).table
    table = together(large.table, small.assign(x=small["x"] - 2500))
    assert (centres_of(pt.find_particles(table, 160))[:, 0] < 0).sum() >= 28
    examples = pick(table, [Circle(x, y, 80) for x, y, _ in large.centres[:6]])
    picked = pt.find_particles(table, like=examples)
    assert centres_of(picked).min() > 0
    assert score_particles(large, picked) > 0.85


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[["frame", "x", "y"]],
        lambda table: table.assign(channel=np.where(table["frame"] < 2000, "a", "b")),
        lambda table: together(table, table[:3].assign(x=[np.nan, 1e9, -1e9])),
        pt.merge,
    ],
    ids=["no errors", "channels", "stray rows", "merged"],
)
def test_any_table_will_do(change):
    picked = pt.find_particles(change(origami().table), 120)
    assert picked["pick"].nunique() == len(origami().centres)


def test_without_frames_the_rows_of_a_stray_blink_are_no_particle():
    table = simulate(grid(4, 3, 20), 9, replace(PAINT, strays=30, stuck=0), 1).table
    assert pt.find_particles(table.drop(columns="frame"), 120)["pick"].nunique() == 9


def test_the_order_of_rows_and_the_threads_do_not_matter():
    table = pores().table
    shuffled = pt.find_particles(table.sample(frac=1, random_state=0), 160, threads=3)
    np.testing.assert_allclose(centres_of(shuffled), centres_of(pt.find_particles(table, 160, threads=1)))


def test_refusals():
    table = origami().table
    with pytest.raises(MissingArgument, match="diameter"):
        pt.find_particles(table)
    with pytest.raises(InputError, match="too small"):
        pt.find_particles(table, 1e-9)
    with pytest.raises(InputError, match=r"like: .* it takes 3"):
        pt.find_particles(table, like=origami().picked(120).query("pick < 2"))


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("corner", [-500.0, 1e9])
def test_the_discs_of_a_place_are_those_that_a_tree_finds(count, corner):
    rng = np.random.default_rng(0)
    centres, places = (corner + rng.uniform(0, 1000, (size, 2)) for size in (count, 5000))
    expected = KDTree(centres).query(places, k=2, distance_upper_bound=40)[1]
    assert (find_discs(centres, 40, places) == np.where(expected < count, expected, -1)).all()
    assert (find_discs(centres, 40, np.array([[np.nan, 0], [np.inf, -np.inf]])) == -1).all()
