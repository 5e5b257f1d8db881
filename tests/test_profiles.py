import numpy as np
import pandas as pd
import pytest
from scipy.signal import find_peaks

import punctum as pt
from punctum.profiles import _prominences, profile

ALONG, ASIDE = np.array([0.6, -0.8]), np.array([0.8, 0.6])
START = np.array([1000.0, 2000.0])
END = START + 200 * ALONG


def walls(centres, sigma, count=4000, seed=0):
    """Lines that cross the profile, 400 nm long, on a tenth as many rows of background."""
    rng = np.random.default_rng(seed)
    along = np.r_[rng.normal(rng.choice(centres, count), sigma), rng.uniform(0, 200, count // 10)]
    x, y = (START + np.outer(along, ALONG) + np.outer(rng.uniform(-200, 200, len(along)), ASIDE)).T
    return pd.DataFrame({"x": x, "y": y})


def test_the_rows_of_a_slanted_strip_are_counted_by_distance_channel_and_depth():
    places = [(5, 0), (15, 49), (15, -49), (15, 51), (-1, 0), (199, 0), (201, 0), (55, 0), (np.nan, 0)]
    x, y = (START + np.array(places) @ [ALONG, ASIDE]).T
    rows = pd.DataFrame({"x": x, "y": y, "z": [0] * 7 + [300, 0], "channel": list("aabaaaaaa")})
    counted = profile(rows, START, END, 100, step=10, z_range=(-100, 100)).table.query("count > 0")
    assert counted.to_numpy().tolist() == [[5, 1, "a"], [15, 1, "a"], [195, 1, "a"], [15, 1, "b"]]


@pytest.mark.parametrize("step", [None, 10])
@pytest.mark.parametrize("centres", [(90,), (80, 120), (88, 112)])
def test_peaks_are_measured_whatever_the_bins(centres, step):
    (peaks,) = profile(walls(centres, 8), START, END, 400, step=step, peaks=len(centres)).peaks
    error = 2 * 8 / np.sqrt(4000 / len(centres))  # twice that of a lone peak, for the overlap and the background
    assert peaks.centres == pytest.approx(centres, abs=3 * error)
    assert peaks.fwhms == pytest.approx([2.355 * 8] * len(centres), abs=3 * 2.355 * error)


@pytest.mark.parametrize("rows", [walls([90], 8, 5), walls([90], 0.01), walls([230], 20), walls([90], 8).iloc[:0]])
def test_no_width_is_given_for_a_peak_that_is_faint_unresolved_or_cut_off(rows):
    assert "cannot be fitted" in str(profile(rows, START, END, 400, peaks=1))


@pytest.mark.parametrize("seed", range(8))
def test_one_peak_is_not_reported_as_two(seed):
    assert profile(walls([90], 12, 500, seed), START, END, 400, peaks=2).peaks == (None,)


def test_bad_lines_are_refused():
    with pytest.raises(ValueError, match="two different"):
        profile(walls([90], 8), START, START)
    with pytest.raises(ValueError, match="limit"):
        profile(walls([90], 8), START, END, step=1e-9)


def test_the_command(cli, tmp_path):
    pt.write(rows := walls([80, 120], 8), path := tmp_path / "t.parquet")
    done = cli("profile", path, "--start", *START, "--end", *END, "--peaks", 2, "--plot", tmp_path / "p.png")
    expected = profile(rows, START, END, peaks=2)
    assert str(expected) in done.out and "nm apart" in done.out and (tmp_path / "p.png").exists()
    pd.testing.assert_frame_equal(pt.read(tmp_path / "t_profile.csv"), expected.table)


def membranes():
    """Two sheets at z = -300 and -200 where x < 1000, and one at 400 beyond."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 2000, (2, 40_000))
    return pd.DataFrame(
        {"x": x, "y": y, "z": rng.normal(np.where(x < 1000, rng.choice([-300, -200], len(x)), 400), 15)}
    )


@pytest.mark.parametrize(
    ("place", "centres"),
    [
        ({"start": (500, 500), "along": "z"}, (-300, -200)),
        ({"start": (1500, 200), "end": (1600, 900), "along": "z"}, (400,)),
        ({"along": "z", "z_range": (-500, 0)}, (-300, -200)),
        ({"start": (500, 500, -500), "end": (500, 500, 0)}, (200, 300)),
    ],
)
def test_profiles_along_z_find_the_membranes(place, centres):
    result = profile(membranes(), width=500, peaks=len(centres), **place)
    error = 15 / np.sqrt(result.counts.sum() / len(centres))
    assert result.peaks[0].centres == pytest.approx(centres, abs=4 * error)
    assert result.peaks[0].fwhms == pytest.approx([2.355 * 15] * len(centres), abs=4 * 2.355 * error)


def test_the_command_counts_along_z_and_along_a_sloping_line(cli, tmp_path):
    rows = pd.DataFrame({"x": [30.0, 30, 30, 900], "y": [0.0, 20, 0, 0], "z": [42.0, 42, -42, 42]})
    pt.write(rows, path := tmp_path / "t.parquet")
    assert cli("profile", path, "--along", "z", "--start", 0, 0, "--step", 10).status == 0
    counted = pd.read_csv(tmp_path / "t_profile.csv").query("count > 0")
    assert counted.to_numpy().tolist() == [[-45, 1], [45, 2]]
    line = "--start", 0, 0, "--end", 60, 0, "--z-ends", 0, 80, "--width", 30, "--step", 10
    assert cli("profile", path, *line, "--overwrite").status == 0
    assert pd.read_csv(tmp_path / "t_profile.csv").query("count > 0").to_numpy().tolist() == [[55, 1]]
    assert "needs both --start and --end" in cli("profile", path, "--overwrite").err


@pytest.mark.parametrize("seed", range(5))
def test_prominences_are_those_of_scipy(seed):
    curve = np.cumsum(np.random.default_rng(seed).normal(size=500))
    maxima, found = find_peaks(curve, prominence=0)
    assert _prominences(curve, maxima) == pytest.approx(found["prominences"])
