import json

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.simulation.tables import ring_sites, simulate_table

SIDE, NOISE = 50_000, 5
FLOOR = NOISE * np.sqrt(2) * 1.1774  # the median distance between two noisy copies


def table(points):
    return pd.DataFrame(points, columns=["x", "y"])


def turned(degrees, scale=1.0, mirror=1):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return lambda p: (p - SIDE / 2) * [mirror, 1] @ (scale * np.array([[c, s], [-s, c]])) + SIDE / 2 + [1200, -700]


def bent(p):
    u, v = (p / SIDE - 0.5).T
    return turned(1)(p) + 600 * np.column_stack([u * v, u * u])


def beads(truth, shared=150, alone=60, seed=0):
    rng = np.random.default_rng(seed)
    both, ours, theirs = (rng.uniform(0, SIDE, (n, 2)) for n in (shared, alone, alone))
    sides = np.vstack([both, ours]), truth(np.vstack([both, theirs]))
    return [table(rng.permutation(side + rng.normal(0, NOISE, side.shape))) for side in sides]


@pytest.fixture(scope="module")
def found():
    return pt.register(*beads(bent))


@pytest.mark.parametrize(
    ("truth", "model"),
    [
        (turned(0), "shift"),
        (turned(0, mirror=-1), "shift"),
        (turned(4, 1.02), "affine"),
        (turned(-3, mirror=-1), "affine"),
        (turned(130, 1.6), "affine"),
        (bent, "quadratic"),
    ],
)
def test_the_map_and_its_model_are_found_without_a_guess(truth, model):
    result = pt.register(*beads(truth))
    probe = np.random.default_rng(1).uniform(0.1 * SIDE, 0.9 * SIDE, (200, 2))
    assert result.model == model
    assert 147 <= len(result.pairs) <= 151
    assert np.hypot(*(result.apply(table(probe)).to_numpy() - truth(probe)).T).mean() < 3
    assert np.hypot(*(result.inverse().apply(table(truth(probe))).to_numpy() - probe).T).mean() < 3


def test_the_error_is_that_of_new_beads(found):
    assert found.error == pytest.approx(FLOOR, rel=3 * 0.72 / np.sqrt(150))
    assert found.errors["affine"] > 3 * found.error


@pytest.mark.parametrize(("shared", "alone"), [(7, 0), (12, 6), (60, 120), (2000, 500)])
def test_few_many_and_mostly_unpaired_beads(shared, alone):
    result = pt.register(*beads(turned(3, mirror=-1), shared, alone))
    assert result.mirrored
    assert 0.95 * shared <= len(result.pairs) <= 1.02 * shared


@pytest.mark.parametrize("count", [7, 20, 300])
def test_unrelated_beads_get_no_map(count):
    with pytest.raises(ValueError, match="no better than by chance"):
        pt.register(*beads(turned(0), 0, count))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_too_few_beads_get_no_map(count):
    with pytest.raises(ValueError, match=f"too few beads: moving has {count}"):
        pt.register(*beads(turned(0), count, 0))


def test_a_regular_grid_is_ambiguous():
    rng = np.random.default_rng(0)
    grid = np.mgrid[:10, :10].reshape(2, -1).T * 2000.0
    with pytest.raises(ValueError, match="several ways"):
        pt.register(*(table(grid + shift + rng.normal(0, NOISE, grid.shape)) for shift in (0, 700)))


def test_beads_in_a_line_get_no_map():
    line = np.random.default_rng(0).uniform(0, SIDE, (80, 1)) * [1, 0]
    with pytest.raises(ValueError, match="one line"):
        pt.register(table(line), table(line + 500))


def test_it_says_where_it_extrapolates(found):
    probe = table([[SIDE / 2, SIDE / 2], [-5000, 0], [np.nan, 0]])
    assert found.extrapolates(probe).tolist() == [False, True, False]
    assert found.apply(probe).attrs["registration"][0]["extrapolated"] == 1


def test_only_the_moving_channel_moves_and_only_once():
    red, green = beads(turned(90))
    both = pd.concat([green.assign(channel="green"), red.assign(channel="red")], ignore_index=True)
    both = both.assign(x_error=1.0, y_error=2.0)
    result = pt.register(both)
    moved = result.apply(both)
    assert result.channels == ("red", "green")
    assert moved[: len(green)].equals(both[: len(green)])
    np.testing.assert_allclose(moved[["x", "y"]][len(green) :], turned(90)(red.to_numpy()), atol=3)
    np.testing.assert_allclose(moved[["x_error", "y_error"]].iloc[-1], [2, 1])
    with pytest.raises(ValueError, match="already"):
        result.apply(moved)
    with pytest.raises(ValueError, match="the map's reference"):
        result.apply(both[: len(green)])
    with pytest.raises(ValueError, match="channels green, red; choose one"):
        pt.register(red, green).apply(both)


def test_a_map_and_its_inverse_cancel_and_a_saved_table_remembers(tmp_path):
    red = beads(bent)[0].round()
    result = pt.register(red, red + 512)
    pt.write(result.apply(red), tmp_path / "moved.parquet")
    moved = pt.read(tmp_path / "moved.parquet")
    np.testing.assert_allclose(result.inverse().apply(moved), red, atol=1e-6)
    with pytest.raises(ValueError, match="already"):
        result.apply(moved)


def test_a_difference_in_focus_is_taken_out():
    rng = np.random.default_rng(0)
    red, green = (side.assign(z=z + rng.normal(0, 10, len(side))) for side, z in zip(beads(bent), (80, 0), strict=True))
    assert pt.register(red, green).apply(red)["z"].mean() == pytest.approx(0, abs=5)


def test_the_file_gives_the_same_map(found, tmp_path):
    found.save(path := tmp_path / "map.json")
    probe = beads(bent)[0]
    assert pt.load_map(path).apply(probe).equals(found.apply(probe))
    record = json.loads(path.read_text())
    cut = record | {"polynomial": record["polynomial"] | {"coefficients": [[1, 2]]}}
    for text, message in [(record | {"version": 2}, "version 2"), ([], "not a map"), (cut, "damaged")]:
        path.write_text(json.dumps(text))
        with pytest.raises(ValueError, match=message):
            pt.load_map(path)


def test_the_command_saves_draws_and_applies(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    red, green = beads(bent)
    for name, rows in {"red": red, "green": green, "other": beads(bent, seed=1)[0]}.items():
        pt.write(rows, f"{name}.csv")
    assert "quadratic" in cli("register", "red.csv", "green.csv", "--plot", "map.svg").out
    assert "extrapolated" in (tmp_path / "map.svg").read_text()
    assert cli("register", "red_map.json", "--apply", "red.csv").status == 0
    assert np.median(abs(pt.read("red_registered.parquet") - bent(red.to_numpy()))) < 2
    assert cli("register", "other.csv", "green.csv").status == 2
    assert not (tmp_path / "other_map.json").exists()


def test_real_beads_do_better_than_an_affine_map(data):
    folder = data / "beads/exp_two_colour_beads"
    result = pt.register(folder / "rapidSTORM_beads_red.txt", folder / "rapidSTORM_beads_green.txt")
    assert len(result.pairs) >= 245
    assert result.error <= result.errors["affine"] < 19


def test_pooled_recordings_of_different_lengths_keep_all_their_beads():
    rng = np.random.default_rng(0)
    places = np.repeat(rng.uniform(0, SIDE, (60, 2)), [600] * 5 + [20] * 55, axis=0)
    moving, reference = (table(p + rng.normal(0, NOISE, p.shape)) for p in (places, turned(2)(places)))
    assert len(pt.register(moving, reference).pairs) == 60


def test_the_way_back_must_name_its_channel_and_a_missing_error_spares_the_other():
    places = np.random.default_rng(0).uniform(0, SIDE, (60, 2))
    red, green = table(places).assign(channel="red"), table(places + 500).assign(channel="green")
    there = pt.register(red, green)
    both = pd.concat([red, green], ignore_index=True).assign(x_error=5.0, y_error=np.nan)
    moved = there.apply(both)
    with pytest.raises(ValueError, match=r"with channel$"):
        there.inverse().apply(moved)
    np.testing.assert_allclose(there.inverse().apply(moved, "red")["x"], both["x"], atol=1e-3)
    assert (moved["x_error"] == 5).all()


def two_colours(truth):
    """Both channels show the same drifting rings, and `truth` takes the first's positions to the second's."""
    drift = np.linspace([0, 0], [400, 100], 1000)
    first, second = (simulate_table(ring_sites(80, SIDE, seed=0), 3000, 1000, drift=drift, seed=s) for s in (1, 2))
    second[["x", "y"]] = truth(second[["x", "y"]].to_numpy())
    return pd.concat([first.assign(channel=0), second.assign(channel=1)], ignore_index=True)


def test_a_shift_gives_the_same_before_and_after_the_drift_is_out():
    rows, channel_map = two_colours(turned(0)), pt.register(*beads(turned(0))).inverse()
    before, after = pt.undrift(channel_map.apply(rows, 1))[0], channel_map.apply(pt.undrift(rows)[0], 1)
    assert (before[["x", "y"]] - after[["x", "y"]]).std().max() < 0.5


def test_a_turn_is_refused_after_the_channels_lost_one_drift():
    rows, channel_map = two_colours(turned(3)), pt.register(*beads(turned(3))).inverse()
    with pytest.raises(ValueError, match="as it was before, and then correct the drift"):
        channel_map.apply(pt.undrift(rows)[0], 1)
    alone = channel_map.apply(pt.undrift(rows[rows["channel"] == 1])[0])
    assert (alone[["x", "y"]] - ring_sites(80, SIDE, seed=0)[alone["site"]]).std().max() < 8.4  # the noise gives 8.1


def test_rounds_that_were_aligned_are_not_moved_again():
    rounds = [rows.drop(columns="channel") for _, rows in two_colours(turned(0)).groupby("channel")]
    with pytest.raises(ValueError, match="laid over each other"):
        pt.register(*beads(turned(0))).inverse().apply(pt.undrift(rounds)[0], 1)


def test_a_table_must_be_localized_as_the_beads_were(tmp_path):
    def recorded(rows, pixel_size=100, mirror="x"):
        rows = rows.assign(channel="right")
        channel = pt.Channel("right", (256, 0, 256, 256), mirror=mirror).describe()
        rows.attrs = {"camera": {"pixel_size": pixel_size}, "channels": [{"channel": channel}]}
        return rows

    moving, reference = beads(bent)
    pt.register(recorded(moving), reference).save(tmp_path / "map.json")
    channel_map = pt.load_map(tmp_path / "map.json")
    assert len(channel_map.apply(recorded(moving))) == len(moving)
    for change, cause in (({"pixel_size": 108}, "pixel size 100"), ({"mirror": ""}, "mirroring x")):
        with pytest.raises(ValueError, match=cause):
            channel_map.apply(recorded(moving, **change))


def test_beads_in_one_corner_do_not_map_the_whole_field():
    rng = np.random.default_rng(0)
    places = rng.uniform(0, SIDE / 20, (12, 2))
    channel_map = pt.register(*(table(rng.normal(side, NOISE)) for side in (places, turned(2)(places))))
    with pytest.raises(ValueError, match="so far from the beads"):
        channel_map.apply(beads(bent)[0])


def test_a_few_rough_pairs_make_no_map_with_an_unusual_magnification():
    def with_seven_pairs(scale):
        rng = np.random.default_rng(10)
        moving, reference = rng.uniform(0, 10_000, (2, 33, 2))
        reference[:7] = moving[:7] + rng.normal(0, 20, (7, 2))
        return table(moving), table(scale * reference)

    assert len(pt.register(*with_seven_pairs(1)).pairs) >= 7
    with pytest.raises(ValueError, match="no better than by chance"):
        pt.register(*with_seven_pairs(0.85))
