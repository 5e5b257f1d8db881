from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import punctum as pt
from bench.realistic.structures import example, grid, pose_errors, read_particles, sharpness, simulate
from punctum.errors import ChoiceNeeded, InputError, PunctumWarning
from scenes.particles import PAINT, STORM, bead, origami, polygon, pores, together


def share_within(tolerance, scene, picked, result):
    """`pose_errors` counts a pick that was mirrored or deformed as infinitely far off."""
    return np.mean(pose_errors(scene, picked, result.table) < tolerance)


def test_a_third_of_the_sites_is_enough():
    scene, diameter = example("flat", 21, particles=60)
    picked = scene.picked(diameter)
    result = pt.average(picked)
    assert share_within(3, scene, picked, result) >= 0.93
    assert result.symmetry == 1
    assert 2 < result.resolution < 4  # the blinks' errors are 1.6 nm
    pd.testing.assert_frame_equal(result.table[["frame", "photons", "pick"]], picked[["frame", "photons", "pick"]])


def test_particles_that_lie_every_way_and_their_poses():
    scene, diameter = example("tumbled", 21, particles=12)
    picked = scene.picked(diameter)
    result = pt.average(picked, symmetry=1)
    assert share_within(3, scene, picked, result) >= 0.9
    poses = result.poses.set_index("pick").loc[picked["pick"]]
    turns = Rotation.from_rotvec(poses[["turn_x", "turn_y", "turn_z"]].to_numpy(copy=True), degrees=True)
    back = turns.apply(result.table[scene.axes].to_numpy(copy=True)) + poses[scene.axes].to_numpy()
    np.testing.assert_allclose(back, picked[scene.axes], atol=1e-6)
    errors = ["x_error", "y_error", "z_error"]
    np.testing.assert_allclose((result.table[errors] ** 2).sum(axis=1), (picked[errors] ** 2).sum(axis=1))
    assert result.table["x_error"].mean() > 1.3 * picked["x_error"].mean()  # some of z's is now along x


def test_mirror_images_stay_so_and_score_worst():
    picked = origami().picked(120)
    is_mirrored = picked["pick"] < 6
    result = pt.average(picked.assign(x=picked["x"].mask(is_mirrored, -picked["x"])), symmetry=1)
    scores = result.poses["score"]
    assert scores[:6].median() < scores[6:].quantile(0.1)


def corner_counts(result, corners):
    blinks = pt.merge(result.table.assign(channel=result.table["pick"]))
    angle = np.arctan2(blinks["y"], blinks["x"]) * corners / (2 * np.pi)
    return np.bincount(np.floor(angle).astype(int) % corners)


def test_equal_corners_come_out_equal():
    picked = pores(80).picked(160)
    result = pt.average(picked)
    assert result.symmetry == 8
    counts = corner_counts(result, 8)
    # A corner's blinks have a relative sd of 0.8, which over 80 pores is 9%.
    assert np.ptp(counts) < 5 * 0.09 * counts.mean()


def test_a_site_on_the_axis_is_no_mark():
    assert pt.average(simulate(grid(3, 3, 20), 40, PAINT, 1, labelling=0.85).picked(100)).symmetry == 4


def test_a_ring_without_corners_gets_none():
    scene = simulate(polygon(200, 50), 30, STORM, 4, labelling=0.12)
    result = pt.average(scene.picked(160))
    assert "round" in str(result)


def test_a_missing_site_is_kept_with_a_warning():
    scene = simulate(grid(4, 3, 20)[1:], 60, PAINT, 5, labelling=0.85)
    picked = scene.picked(120)
    with pytest.warns(PunctumWarning, match="2-fold"):
        result = pt.average(picked)
    assert result.symmetry == 1
    assert share_within(3, scene, picked, result) > 0.75  # one in seven lacks the opposite corner too


def test_a_lone_mark_far_from_a_ring_orients_it():
    scene = simulate(np.vstack([polygon(8, 10), [50, 0, 0]]), 60, PAINT, 3, labelling=0.8)
    picked = scene.picked(150)
    with pytest.warns(PunctumWarning, match="nearly"):
        result = pt.average(picked)
    assert share_within(3, scene, picked, result) > 0.6  # one in five lacks the mark


@pytest.mark.parametrize(
    ("design", "particles", "labelling"),
    [
        (grid(4, 3, 20), 30, 0.35),
        (grid(3, 2, 20)[[0, 1, 2, 4]], 30, 0.35),
        (np.delete(grid(3, 3, 15), [4, 5], axis=0), 30, 0.9),
        (polygon(8, 40)[1:], 12, 0.8),
    ],
    ids=["sparse grid", "sparse L", "U", "few open rings"],
)
@pytest.mark.filterwarnings("ignore:the particles (may be|are nearly)")
def test_no_symmetry_is_imposed_that_the_particles_do_not_prove(design, particles, labelling):
    assert pt.average(simulate(design, particles, PAINT, 3, labelling=labelling).picked(120)).symmetry == 1


def test_a_wrong_symmetry_is_doubted():
    with pytest.warns(PunctumWarning, match="do not seem to have a 7-fold"):
        pt.average(pores().picked(160), symmetry=7)


@pytest.mark.parametrize("seed", [0, 2])
def test_noise_has_no_resolution(seed):
    """Aligning makes sharp peaks out of it, by which these two would have an FRC of 5 and 8 nm."""
    rng = np.random.default_rng(seed)
    pick = np.repeat(np.arange(30), 12)
    picked = pd.DataFrame(rng.normal(0, 20, (len(pick), 2)), columns=["x", "y"]).assign(pick=pick)
    with pytest.warns(PunctumWarning, match="no better than scrambled"):
        assert np.isnan(pt.average(picked, symmetry=1).resolution)


def test_other_channels_move_with_the_chosen_one():
    scene = origami(16)
    marks = pd.DataFrame(scene.centres + scene.rotations @ [20, 10, 0], columns=[*"xyz"]).drop(columns="z")
    marks = marks.assign(frame=0, channel="mark", pick=np.arange(len(marks)))
    picked = together(scene.picked(120).assign(channel="frame"), marks)
    with pytest.raises(ChoiceNeeded, match="channel"):
        pt.average(picked)
    moved = pt.average(picked, channel="frame", symmetry=1).table.query("channel == 'mark'")[["x", "y"]]
    assert np.median(np.hypot(*(moved - moved.median()).to_numpy().T)) < 1.5


def test_a_bead_and_rows_of_no_pick_are_left_out():
    picked = origami(16).picked(120)
    table = together(picked, bead(-500, 0).assign(pick=99), picked[:5].assign(pick=-1))
    with pytest.warns(PunctumWarning, match="1 of 17 picks hold a bead"):
        result = pt.average(table, symmetry=1)
    assert result.table["x"].notna().tolist() == (table.index < len(picked)).tolist()
    assert result.poses["score"].isna().tolist() == [False] * 16 + [True]


def test_a_table_without_errors_or_frames():
    picked = origami(16).picked(120)
    result = pt.average(picked[["x", "y", "pick"]].rename(columns={"pick": "group"}), symmetry=1)
    assert share_within(3, origami(16), picked, result) >= 0.8


def test_flat_particles_can_keep_their_z():
    scene = simulate(origami().design, 8, replace(PAINT, z_error=20), 1, labelling=0.7)
    picked = scene.picked(120)
    result = pt.average(picked, axes="xy")
    assert result.table["z"].equals(picked["z"])
    assert "angle" in result.poses


def test_threads_do_not_matter():
    picked = origami().picked(120).query("pick < 10")
    pd.testing.assert_frame_equal(pt.average(picked, threads=1).poses, pt.average(picked, threads=3).poses)


def test_refusals():
    picked = origami().picked(120)
    for table, message in [
        (picked.drop(columns="pick"), "no column 'pick'"),
        (picked.query("pick < 3"), "it takes 4"),
        (picked[:0], "it takes 4"),
        (picked.drop_duplicates("pick"), "no orientation"),
    ]:
        with pytest.raises(InputError, match=message):
            pt.average(table)


def test_real_origami_show_their_logo(data):
    picked = read_particles(data / "tables/exp_origami_logo/tud_dol50_filtered.mat").query("pick < 100")
    aligned = pt.average(picked, symmetry=1).table
    assert sharpness(aligned) < 1800
