import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import punctum as pt
from bench.realistic.sound import bead
from punctum.drift import DriftWarning, plot_drift, undrift
from punctum.drift.curves import Smoother, running_median
from punctum.merging import merge
from punctum.simulation.molecules import blinking, filament_sites
from punctum.simulation.tables import ring_sites, simulate_table
from scenes.spots import origami_sites

FRAMES = 2000
TIME = np.linspace(0, 1, FRAMES)
PATH = 75 * np.column_stack([1.5 * TIME + 0.3 * np.sin(9 * TIME), np.cos(4 * TIME), 4 * TIME**2])
RINGS = ring_sites(150, 8000, depth=500, seed=1)


def rings(drift, blinks=8000, seed=2):
    return simulate_table(RINGS[:, : drift.shape[1]], blinks, FRAMES, drift=drift, seed=seed)


def misses(table, drift, truth):
    """The root mean square of the drift's error at the table's frames: in nm, and in its own standard errors."""
    axes = list("xyz"[: truth.shape[1]])
    found = drift.loc[table["frame"]]
    error = found[axes].to_numpy() - truth[table["frame"]]
    error -= error.mean(axis=0)
    return np.sqrt(np.mean(error**2)), np.sqrt(
        np.mean((error / found[[f"{axis}_error" for axis in axes]].to_numpy()) ** 2)
    )


def test_drift_in_three_dimensions(simd):
    table = rings(PATH)
    corrected, drift = undrift(table)
    nm, errors = misses(table, drift, PATH)
    assert nm < 0.8 and 0.5 < errors < 1.5
    assert drift["frame"].tolist() == drift.index.tolist() == list(range(FRAMES))
    np.testing.assert_allclose(
        table[["x", "y", "z"]] - corrected[["x", "y", "z"]], drift.loc[table["frame"], ["x", "y", "z"]], atol=1e-9
    )
    assert corrected["x"].mean() == pytest.approx(table["x"].mean())
    assert corrected.attrs["undrift"]["status"] == "corrected" and not table.attrs


@pytest.mark.parametrize(
    ("truth", "limit"),
    [
        (15 * PATH[:, :2], 1.5),
        (np.cumsum(np.random.default_rng(0).normal(0, 0.6, (FRAMES, 2)), axis=0), 1.5),
        (PATH[:, :2] + np.outer(TIME > 0.61, [300, -150]), 1),
    ],
    ids=["micrometres", "random walk", "jump"],
)
def test_the_smoothness_follows_the_data(truth, limit):
    table = rings(truth)
    nm, errors = misses(table, undrift(table)[1], truth)
    assert nm < limit and 0.5 < errors < 2


def test_a_large_table_is_searched_in_part_and_polished_whole():
    table = simulate_table(ring_sites(1000, 15_000, seed=1), 60_000, FRAMES, on_frames=1.5, drift=PATH, seed=3)
    drift = undrift(table, threads=1)[1]
    assert misses(table, drift, PATH[:, :2])[0] < 0.25
    pd.testing.assert_frame_equal(undrift(table, threads=3)[1], drift, check_exact=True)


def moved(start, stop, step):
    return np.outer((np.arange(FRAMES) >= start) & (np.arange(FRAMES) < stop), step)


def with_beads(table, truth, count):
    rng = np.random.default_rng(8)
    return pd.concat([table, *(bead(rng, rng.uniform(0, 8000, 2) + truth) for _ in range(count))], ignore_index=True)


@pytest.mark.parametrize(
    ("jumps", "count"),
    [
        (moved(1000, FRAMES, [3000, -900]), 0),
        (moved(1000, FRAMES, [3000, -900]), 3),
        (moved(60, FRAMES, [0, 700]), 0),
        (moved(1970, FRAMES, [900, 0]), 3),
        (moved(700, 900, [900, 0]), 0),
        (moved(700, 740, [200, 0]), 1),
        (moved(1200, FRAMES, [80, 0]), 2),
    ],
    ids=["far", "far, by beads", "early", "late, by beads", "and back", "briefly, by one bead", "slight, by beads"],
)
def test_a_jump_of_any_size_is_taken_out(jumps, count):
    truth = PATH[:, :2] + jumps
    drift = undrift(with_beads(rings(truth), truth, count), fiducials=count > 0)[1]
    assert drift.attrs["jumps"] == (1 + np.flatnonzero(np.diff(jumps, axis=0).any(axis=1))).tolist()
    assert np.std(drift[["x", "y"]] - truth, axis=0).max() < 1


@pytest.mark.parametrize(("count", "cause"), [(0, "nothing in common across"), (3, "both before and after")])
def test_a_move_to_another_field_is_refused(count, cause):
    truth = PATH[:, :2] + moved(1000, FRAMES, [30_000, 0])
    table = with_beads(rings(truth), truth, count)
    with pytest.warns(DriftWarning, match=f"{cause} (about )?frame (9[5-9]|10[0-4])[0-9];") as caught:
        corrected, drift = undrift(table, fiducials=count > 0)
    assert corrected["x"].equals(table["x"])
    assert drift.attrs["note"] == str(caught[0].message)


def test_frames_that_fit_nothing_have_no_known_drift():
    table = rings(PATH[:, :2])
    is_noise = table["frame"].between(1500, 1600)
    table.loc[is_noise, ["x", "y"]] = np.random.default_rng(0).uniform(0, 8000, (is_noise.sum(), 2))
    with pytest.warns(DriftWarning, match=r"frames 1(49|50)\d to 1(59|60)\d show nothing in common"):
        drift = undrift(table)[1]
    assert np.isinf(drift.loc[1550, "x_error"]) and misses(table[~is_noise], drift, PATH[:, :2])[0] < 1
    plot_drift(drift, Figure().subplots())


def test_beads_that_bleach_halfway_do_not_correct_the_rest():
    table = with_beads(rings(PATH[:, :2], 500), PATH[:1100, :2], 2)
    with pytest.warns(DriftWarning, match="no bead is seen after frame 1099"):
        assert undrift(table, fiducials=True)[0]["x"].equals(table["x"])


def test_a_lone_bead_that_is_loose_is_refused():
    table = with_beads(rings(PATH[:, :2], 3000), PATH[:, :2] + 40 * np.sin(5 * TIME)[:, None], 1)
    with pytest.warns(DriftWarning, match="may be loose"):
        assert undrift(table, fiducials=True)[1].attrs["status"] == "undetermined"


def test_mirrored_channels_do_not_share_a_drift():
    first, second = rings(PATH[:, :2], 3000), rings(PATH[:, :2], 3000, seed=3)
    table = pd.concat([first.assign(channel="a"), second.assign(channel="b", x=8000 - second["x"])], ignore_index=True)
    with pytest.warns(DriftWarning, match="apply their map first"):
        assert undrift(table)[0]["x"].equals(table["x"])


def bursts(sites, truth, life, seed):
    """Each molecule blinks about six times within `life` frames, and never again."""
    rng = np.random.default_rng(seed)
    molecule = np.repeat(np.arange(len(sites)), rng.geometric(1 / 6, len(sites)))
    frame = (rng.integers(FRAMES, size=len(sites))[molecule] + rng.exponential(life, len(molecule))).astype(int)
    molecule, frame = molecule[frame < FRAMES], frame[frame < FRAMES]
    x, y = (sites[molecule] + truth[frame] + rng.normal(0, 8, (len(frame), 2))).T
    return pd.DataFrame({"frame": frame, "x": x, "y": y, "x_error": 8.0, "y_error": 8.0})


@pytest.mark.parametrize("size", [0, 1])
def test_molecules_that_are_seen_only_for_a_while(size):
    truth = size * PATH[:, :2]
    table = bursts(np.random.default_rng(0).uniform(0, 15_000, (4000, 2)), truth, 80, seed=1)
    nm, errors = misses(table, undrift(table)[1], truth)
    assert nm <= 2 * size and errors < 2


@pytest.mark.parametrize("seed", range(4))
def test_data_without_drift_is_left_as_it_is(seed):
    rng = np.random.default_rng(seed)
    along, line = rng.uniform(0, 5000, 3000), rng.integers(10, size=3000)
    filaments = np.column_stack([np.where(line % 2, along, 500 * line), np.where(line % 2, 500 * line, along)])
    for table in (
        rings(0 * PATH, seed=seed),
        bursts(filaments + rng.normal(0, 10, (3000, 2)), 0 * PATH[:, :2], 15, seed),
    ):
        corrected, drift = undrift(table)
        pd.testing.assert_frame_equal(corrected, table)
        assert drift.attrs["status"] == "none found" and drift["x_error"].between(0.01, 10).all()


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("sites", [5, 100, 1000, 100_000])
def test_sparse_data_with_a_gap(sites, size):
    """A band that holds the truth, or a refusal. No jump to zero, and no harm where nothing drifted."""
    truth = size * PATH[:, :2]
    places = np.random.default_rng(0).uniform(0, 20_000, (sites, 2))
    table = simulate_table(places, 400, FRAMES, on_frames=1, drift=truth, seed=4).query("not 900 <= frame < 1200")
    with warnings.catch_warnings(action="ignore", category=DriftWarning):
        corrected, drift = undrift(table)
    nm, errors = misses(table, drift, truth)
    assert errors < 2 and drift["x"].diff().abs().max() < 2
    if size == 0 or drift.attrs["status"] == "undetermined":
        pd.testing.assert_frame_equal(corrected, table)
    if sites <= 100:
        assert nm <= 3 * size
        assert size == 0 or drift.loc[1050, "x_error"] > drift.loc[500, "x_error"]


@pytest.mark.parametrize("seed", [50, 140])
def test_a_path_through_chance_neighbours_is_not_applied(seed):
    """Sparse filaments that keep still, on which the search finds a jump."""
    rng = np.random.default_rng(seed)
    frames, side = int(rng.integers(200, 1000)), rng.uniform(5000, 10_000)
    sites = filament_sites(rng, np.array([side, side]), 300)
    truth = blinking(rng, sites, frames=frames, lit_per_frame=10 ** rng.uniform(0, 1.1), flux=1)
    rng.normal(size=2)
    error = rng.uniform(4, 12)
    table = truth[["frame"]].assign(x=rng.normal(truth["x"], error), y=rng.normal(truth["y"], error))
    assert undrift(table.assign(x_error=error, y_error=error), warn=False)[0]["x"].equals(table["x"])


@pytest.mark.parametrize("rows", [0, 1, 30, 20_000])
def test_points_at_random_determine_nothing(rows):
    table = simulate_table(
        np.random.default_rng(0).uniform(0, 20_000, (10**6, 2)), 7000, FRAMES, seed=5
    ).drop_duplicates("site")[:rows]
    with pytest.warns(DriftWarning, match="cannot be determined"):
        corrected, drift = undrift(table)
    pd.testing.assert_frame_equal(corrected, table)
    assert np.isinf(drift["x_error"]).all() and not drift["x"].any()
    plot_drift(drift, Figure().subplots())


def test_row_order_and_late_frames_change_nothing():
    table = rings(PATH[:, :2], 3000)
    corrected, drift = undrift(table)
    other, late = undrift(table.sample(frac=1, random_state=0).assign(frame=lambda t: t["frame"] + 10**10))
    np.testing.assert_array_equal(late.drop(columns="frame"), drift.drop(columns="frame"))
    np.testing.assert_array_equal(other["x"].sort_index(), corrected["x"])
    assert late.index[0] == drift.index[0] + 10**10


def test_channels_share_one_drift():
    first, second = rings(PATH[:, :2], 3000), rings(PATH[:, :2], 3000, seed=3)
    second = second.assign(x=second["x"] + 15, channel="b").query("frame > 1000")  # as from chromatic aberration
    table = pd.concat([first.assign(channel="a"), second], ignore_index=True)
    assert misses(table, undrift(table)[1], PATH[:, :2])[0] < 1


def test_tables_without_errors_or_with_holes():
    table = rings(PATH).drop(columns=["x_error", "y_error", "z_error"])
    holed = table.astype({"frame": float, "x": np.float32})
    holed.loc[::50, "x"], holed.loc[1::50, "z"], holed.loc[2, "frame"], holed.loc[3, "y"] = np.nan, np.nan, np.nan, 1e9
    corrected, drift = undrift(holed)
    assert misses(table, drift, PATH)[0] < 1
    assert corrected.isna().equals(holed.isna()) and corrected.dtypes.equals(holed.dtypes)
    assert corrected.loc[2, "y"] == holed.loc[2, "y"]


def beads(truth):
    """One that bleaches, one that comes late and is missed at times, and one that is loose."""
    rng, parts = np.random.default_rng(6), []
    for x, frame, loose in (
        (9000, np.arange(1300), 0),
        (10_000, np.arange(700, FRAMES), 0),
        (11_000, np.arange(FRAMES), 25),
    ):
        frame = frame[(rng.random(len(frame)) > 0.1) & (abs(frame - 1000) > 20)]
        place = (
            np.array([x, 500, 0])
            + truth[frame]
            + rng.normal(0, 2, (len(frame), 3))
            + loose * np.sin(frame / 50)[:, None]
        )
        parts.append(pd.DataFrame(place, columns=list("xyz")).assign(frame=frame))
    return pd.concat([*parts, rings(truth, 2000)[["frame", "x", "y", "z"]]], ignore_index=True)


def test_fiducials():
    table = beads(PATH)
    drift = undrift(table, fiducials=True)[1]
    scatter = {round(bead["x"], -3): bead["scatter"] for bead in drift.attrs["fiducials"]}
    assert scatter.keys() == {9000, 10_000, 11_000} and scatter[11_000] > 5 * scatter[9000]
    assert misses(table, drift, PATH)[0] < 1
    nm, errors = misses(table, undrift(table, fiducials=[(9100, 500), (10_000, 400)])[1], PATH)
    assert nm < 0.5 and errors < 2
    shuffled = undrift(table.sample(frac=1, random_state=0), fiducials=True)[1]
    pd.testing.assert_frame_equal(shuffled, drift, check_exact=True)


def test_missing_fiducials():
    with pytest.warns(DriftWarning, match="no bead"):
        undrift(rings(PATH, 500), fiducials=True)
    with pytest.raises(ValueError, match=r"\(50000, 0\), but no bead"):
        undrift(beads(PATH), fiducials=[(50_000, 0)])


@pytest.mark.parametrize("fiducials", [True, False])
@pytest.mark.parametrize("speed", [0, 0.1])
def test_positions_without_noise(fiducials, speed):
    frame = np.repeat(np.arange(500), 3)
    table = pd.DataFrame({"frame": frame, "x": np.tile([0, 2000, 5000], 500) + speed * frame, "y": 100.0})
    drift = undrift(table, fiducials=fiducials)[1]
    np.testing.assert_allclose(drift["x"], speed * (np.arange(500) - 249.5), atol=0.5)


def test_stray_frame_numbers_cost_nothing():
    table = rings(PATH[:, :2], 3000)
    strays = table[:3].assign(frame=[-(10**6), 19_000_000, 10**9])
    corrected, drift = undrift(pd.concat([table, strays]))
    pd.testing.assert_frame_equal(drift, undrift(table)[1])
    pd.testing.assert_frame_equal(corrected[-3:], strays)


@pytest.mark.parametrize(("later", "cause"), [(10**7, "no rows between the frames"), (10**9, "the limit is")])
def test_two_recordings_far_apart_in_time_are_refused(later, cause):
    table = rings(PATH[:, :2], 300)
    with pytest.raises(ValueError, match=cause):
        undrift(pd.concat([table, table.assign(frame=table["frame"] + later)]))


def test_the_smoother_against_dense_algebra():
    rng = np.random.default_rng(0)
    weights, readings, unit = rng.uniform(0, 2, 30), rng.normal(size=30), np.eye(30)
    slope, bend = np.diff(unit, axis=0), np.diff(unit, 2, axis=0)
    inverse = np.linalg.inv(np.diag(weights) + 3 * slope.T @ slope + 50 * bend.T @ bend)
    smoother, centre = Smoother(weights, 3, 50), unit - weights / weights.sum()
    np.testing.assert_allclose(smoother(readings), inverse @ (weights * readings))
    np.testing.assert_allclose(smoother.variance(), np.diag(centre @ inverse @ centre.T))


@pytest.mark.parametrize(("step", "wave"), [(0.1, 0), (2, 0), (0, 1), (0, 100)])
def test_the_best_smoother_has_the_most_evidence_by_dense_algebra(step, wave):
    rng = np.random.default_rng(0)
    weights, unit = rng.uniform(0, 2, 200), np.eye(200)
    truth = np.cumsum(rng.normal(0, step, 200)) + wave * np.sin(np.arange(200) / 20)
    readings = truth + rng.normal(size=200) / np.sqrt(weights)
    slope, bend = np.diff(unit, axis=0), np.diff(unit[1:, 1:], axis=0)

    def evidence(penalties):
        tension, stiffness = penalties
        prior = tension * unit[1:, 1:] + stiffness * bend.T @ bend
        normal, pull = np.diag(weights) + slope.T @ prior @ slope, weights * readings
        misfit = pull @ (readings - np.linalg.solve(normal, pull))
        return (np.linalg.slogdet(prior)[1] - np.linalg.slogdet(normal)[1] - misfit) / 2

    widths = 200 / 2 ** np.arange(0, 11, 0.5)
    rivals = [(width**2, 0) for width in widths] + [(width**4 / 200**2, width**4) for width in widths]
    smoother, has_drift = Smoother.best(readings, weights)
    assert has_drift
    assert [smoother.tension, smoother.stiffness] == pytest.approx(max(weights.mean() * np.array(rivals), key=evidence))


@pytest.mark.parametrize("fiducials", [True, False])
def test_real_beads_agree_with_their_authors_curve(data, fiducials):
    folder = data / "tables/exp_fiducial_drift"
    theirs = pd.read_csv(folder / "drift_curve.dat", index_col="frame")
    corrected, drift = undrift(pd.read_csv(folder / "fiducials.dat"), fiducials=fiducials)
    assert (drift.loc[theirs.index, ["x", "y"]].to_numpy() - theirs.to_numpy()).std(axis=0).max() < 2
    assert corrected.query("region_id == 1")[["x", "y"]].std().max() < 4.5


def test_real_sparse_drift_agrees_with_the_microscopes_own(data):
    theirs = pd.read_csv(data / "tables/exp_nstorm_drift/nstormfull.txt", sep="\t")
    table = theirs.rename(columns={"Frame": "frame", "X": "x", "Y": "y", "Channel Name": "channel"})
    corrected = undrift(table)[0]
    assert (table["y"] - table["Yc"]).std() > 150
    assert (corrected["y"] - table["Yc"]).std() < 20 and (corrected["x"] - table["Xc"]).std() < 20


@pytest.mark.filterwarnings("ignore:the movie does not show the camera")  # its 600 spots give the gain to 9%
def test_origami_sites_are_resolved_by_default(data):
    folder = data / "movies/sim_picasso_origami"
    sites, _ = origami_sites(folder)
    blinks = merge(undrift(pt.localize(folder / "testdata.raw", pt.Camera(160)))[0])
    distance = np.linalg.norm(blinks[["x", "y"]].to_numpy()[:, None] - sites, axis=2)
    assert np.median(distance.min(axis=1)) < 2.5 and np.mean(distance.min(axis=0) < 5) > 0.75


def test_one_chance_match_is_no_jump(data):
    table = pt.read(data / "tables/formats/Nanoimager_dstorm_data.csv")
    _, drift = undrift(table[table["channel"] == 1])
    assert not drift.attrs["jumps"]
    assert np.ptp(drift["x"]) < 20


@pytest.mark.parametrize(
    ("step", "frames"),
    [([0, 0, 300], [900]), ([0, 0, -600], [700, 760]), ([70, 0, 0], [1200, 1215]), ([200, 0, 400], [1000])],
    ids=["in z", "in z and back", "small and brief", "along x and z"],
)
def test_steps_that_the_coarse_path_misses_are_taken_out_at_their_frames(step, frames):
    is_moved = np.searchsorted(frames, np.arange(FRAMES), side="right") == 1
    truth = PATH + np.outer(is_moved, step)
    _, drift = undrift(rings(truth))
    error = drift[["x", "y", "z"]].to_numpy() - truth
    assert drift.attrs["jumps"] == pytest.approx(frames, abs=1)
    assert np.count_nonzero(np.linalg.norm(error - np.median(error, axis=0), axis=1) > 25) <= len(frames)


def test_a_drift_in_z_of_over_a_micrometre():
    truth = PATH + np.outer(TIME, [0, 0, 1200])
    table = rings(truth)
    assert misses(table, undrift(table)[1], truth)[0] < 1.5


@pytest.mark.parametrize(("bins", "reach"), [(1, 2), (2, 2), (50, 0), (50, 7), (50, 30)])
def test_the_running_median_against_numpy(bins, reach):
    curves = np.random.default_rng(0).integers(20, size=(2, bins)).astype(float)
    padded = np.pad(curves, [(0, 0), (reach, reach)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=1)
    np.testing.assert_array_equal(running_median(curves, reach), np.median(windows, axis=2))
