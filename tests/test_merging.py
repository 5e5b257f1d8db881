import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from punctum.merging import merge
from punctum.simulation.tables import simulate_table

SITES = np.random.default_rng(0).uniform(0, 30_000, (5000, 3))


def rows(frame, x, **columns):
    return pd.DataFrame({"frame": frame, "x": x, "y": 0.0, "x_error": 5.0, "y_error": 5.0, **columns})


def test_a_blink_is_weighted_by_its_errors():
    table = rows(
        [7, 8],
        [100.0, 110.0],
        x_error=[3.0, 6.0],
        photons=[900.0, 300.0],
        photons_error=[30.0, 40.0],
        background=[10.0, 12.0],
        counts=np.nan,
        status=pd.Categorical(["ok", "odd"]),
        name=["a", "b"],
    )
    table.attrs = {"camera": {"pixel_size": 100}}
    merged = merge(table)
    assert merged.iloc[0].drop(["status", "name", "counts"]).to_dict() == pytest.approx(
        {
            "frame": 7,
            "x": 102,
            "y": 0,
            "x_error": 7.2**0.5,
            "y_error": 12.5**0.5,
            "photons": 1200,
            "photons_error": 50,
            "background": 11,
            "detections": 2,
            "last_frame": 8,
        }
    )
    assert merged["counts"].isna().all() and merged["name"].tolist() == ["a"]
    assert merged["status"].dtype == table["status"].dtype
    assert merged.attrs["camera"] == {"pixel_size": 100} and "merge" not in table.attrs


@pytest.mark.parametrize(("max_gap", "detections"), [(0, [2, 1, 1]), (1, [3, 1]), (2, [4])])
def test_gaps(max_gap, detections):
    assert merge(rows([0, 1, 3, 6], 5.0), max_gap)["detections"].tolist() == detections


def test_the_reach_follows_the_errors_unless_a_radius_is_given():
    assert len(merge(rows([0, 1], [0.0, 20.0], x_error=1.5, y_error=1.5))) == 2
    assert len(merge(rows([0, 1], [0.0, 20.0]))) == 1
    assert len(merge(rows([0, 1], [0.0, 20.0]), radius=19)) == 2
    assert len(merge(rows([0, 1], 0.0, z=[0.0, 300.0], z_error=20.0))) == 2


def test_rows_of_one_frame_are_never_joined_and_the_loser_takes_its_next():
    merged = merge(rows([0, 0, 1, 1], [0.0, 14.0, 1.0, 6.0]))
    assert merged["x"].tolist() == [0.5, 10] and merged["detections"].tolist() == [2, 2]


def test_channels_are_not_mixed():
    merged = merge(rows([0, 1, 2, 3], 0.0, channel=["red", "green", "red", "green"]))
    assert merged[["channel", "frame", "detections"]].to_numpy().tolist() == [["green", 1, 2], ["red", 0, 2]]


@given(size=st.sampled_from([3, 40, 700]), side=st.sampled_from([300, 5000]), seed=st.integers(0, 99))
def test_every_pair_within_the_radius_is_found(size, side, seed):
    """Against all distances, in frames both sparse and dense enough to be searched in strips."""
    a, b = np.random.default_rng(seed).uniform(-side, side, (2, size, 2))
    table = pd.DataFrame({"frame": np.repeat([0, 1], size), "x": [*a[:, 0], *b[:, 0]], "y": [*a[:, 1], *b[:, 1]]})
    merged = merge(table.assign(photons=np.arange(2 * size) ** 2), radius=60)
    distance = np.linalg.norm(a[:, None] - b, axis=2)
    nearest = distance.argmin(axis=1)
    mutual = [i for i, j in enumerate(nearest) if distance[:, j].argmin() == i and distance[i, j] <= 60]
    joined = merged.query("detections == 2")
    assert {i**2 + (size + nearest[i]) ** 2 for i in mutual} <= set(joined["photons"])
    assert len(joined) <= (distance.min(axis=1) <= 60).sum() and merged["detections"].sum() == 2 * size


@pytest.mark.parametrize("stated", [1, 0.5, None])
def test_blinks_are_recovered_whether_errors_are_right_too_small_or_absent(stated):
    table = simulate_table(SITES[:, :2], 4000, 2000, precision=(7, 9), seed=1)
    errors = ["x_error", "y_error"]
    merged = merge(
        table.assign(**{name: table[name] * stated for name in errors}) if stated else table.drop(columns=errors)
    )
    assert len(merged) == pytest.approx(table["blink"].nunique(), rel=0.005)


def test_merged_errors_are_true():
    merged = merge(simulate_table(SITES, 4000, 2000, seed=2))
    for index, axis in enumerate("xyz"):
        pulls = (merged[axis] - SITES[merged["site"], index]) / merged[f"{axis}_error"]
        assert pulls.std() == pytest.approx(1, abs=4 / (2 * len(merged)) ** 0.5)


def test_row_order_and_late_frames_change_nothing():
    table = simulate_table(SITES[:300, :2] / 30, 3000, 100, seed=3).round({"x": 0, "y": 0})
    other = merge(table.sample(frac=1, random_state=0).assign(frame=lambda t: t["frame"] + 10**10))
    other[["frame", "last_frame"]] -= 10**10
    pd.testing.assert_frame_equal(other, merge(table), check_exact=True)


def test_missing_values():
    table = rows([0, 1, 2, np.nan, 9], [0.0, 2.0, np.nan, 0.0, 1e9], x_error=[5, np.nan, 5, 5, 0])
    merged = merge(table)
    assert merged["x"].tolist() == pytest.approx([1, 1e9]) and merged.attrs["merge"]["dropped"] == 2
    assert merged["x_error"].isna().tolist() == [False, True]
    assert list(merge(table[:0])) == [*table, "detections", "last_frame"]


def test_merging_again_adds_the_detections():
    merged = merge(merge(rows([0, 1, 3, 4], 0.0), 0), 5)
    assert merged[["frame", "last_frame", "detections"]].to_numpy().tolist() == [[0, 4, 4]]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (rows([0.5], 0.0), {}, "'frame' holds 0.5"),
        (rows([0], "a"), {}, "'x' must hold numbers"),
        (rows([0], 0.0).drop(columns="frame"), {}, "no column 'frame'"),
        (rows([0], 0.0).drop(columns="x_error"), {}, "give radius"),
        (rows([0], 0.0), {"max_gap": -1}, "max_gap=-1"),
        (rows([0], 0.0), {"radius": 0}, "radius=0"),
        (rows([0, 1] * 5000, 0.0), {}, "at one place"),
        ({"x": [1]}, {}, "must be a DataFrame"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        merge(table, **options)


@pytest.mark.parametrize("dtype", [np.int64, np.uint16, "Int32", object])
def test_whole_numbers_are_averaged_too(dtype):
    table = rows([7, 8], [100, 111], x_error=[3, 6], photons=[900, 300], background=[10, 13])
    merged = merge(table.astype(np.int64).astype(dtype))
    assert merged.loc[0, ["x", "x_error", "background"]].tolist() == pytest.approx([102.2, 6 / np.sqrt(5), 11.5])
