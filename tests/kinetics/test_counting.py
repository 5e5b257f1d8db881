"""qPAINT on simulated picks whose numbers of sites are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from bench.realistic.structures import Imaging, grid, simulate
from punctum.errors import InputError, MissingArgument, PunctumWarning
from punctum.kinetics import count_sites


@cache
def picks(sites, count, spread=0.0):
    imaging = Imaging(frames=10_000, blinks=25, spread=spread, strays=0, stuck=0)
    return simulate(grid(sites, 1, 1.25), count, imaging, seed=sites).picked(110)


@pytest.mark.parametrize(("sites", "count"), [(1, 400), (6, 100), (48, 30)])
def test_counts_are_unbiased_and_their_errors_honest(sites, count):
    counts = count_sites(picks(sites, count), 0.1, reference=picks(2, 400), reference_sites=2)
    assert counts["sites"].mean() == pytest.approx(sites, rel=0.04)  # the mean and the calibration are each good to 1%
    error = np.sqrt((counts["sites_error"] ** 2).mean())
    assert counts["sites"].std() == pytest.approx(error, rel=3 / np.sqrt(2 * count))


@pytest.mark.parametrize(("sites", "count"), [(6, 100), (2, 4)])
def test_frames_that_were_cut_out_are_no_dark_time(sites, count):
    with pytest.raises(InputError, match="no pick has a row in the frames"):
        count_sites(picks(sites, count).query("frame < 4000 or frame >= 6000"), 0.1, 40.0)


def test_a_given_dark_time_counts_exactly_known_runs():
    table = pd.DataFrame({"frame": [0, 1, 12, 23, 24], "pick": 0})  # two dark times of 10 frames
    counts = count_sites(table, 0.5, 10.0)
    assert counts["sites"][0] == pytest.approx(10 * np.log(1 + 2 / 16) / 0.5)
    assert counts["dark_times"][0] == 2 and counts["lit"][0] == pytest.approx(0.2)


def test_sites_that_differ_widen_the_errors():
    counts = count_sites(picks(6, 100, 0.5), 0.1, reference=picks(1, 400, 0.5))
    assert counts.attrs["count"]["spread"] == pytest.approx(0.53, abs=0.1)
    assert counts["sites"].std() == pytest.approx(counts["sites_error"].mean(), rel=0.25)


def test_a_table_cut_in_time_gives_the_same_counts():
    table = picks(48, 30).copy()
    table.attrs = {"settings": {"frames": [0, 10_000]}, "movie": {"frame_time": 0.1}}
    whole, part = (count_sites(rows, dark_time=40) for rows in (table, table[table["frame"].between(3000, 6000)]))
    assert part["sites"].mean() == pytest.approx(whole["sites"].mean(), rel=0.04)


@pytest.mark.parametrize("detected", [1, 0.7])
def test_a_pick_with_a_bead_has_no_count(detected):
    frame = np.flatnonzero(np.random.default_rng(0).random(10_000) < detected)
    table = pd.concat([picks(6, 100), pd.DataFrame({"frame": frame, "x": 0.0, "y": 0.0, "pick": 3})])
    with pytest.warns(PunctumWarning, match="1 of 100 picks"):
        counts = count_sites(table, 0.1, 40)
    assert counts["pick"][counts["sites"].isna()].tolist() == [3]


def test_what_cannot_be_counted_is_refused():
    table = picks(6, 100)
    with pytest.raises(MissingArgument, match="dark_time"):
        count_sites(table, 0.1)
    for bad, options, message in [
        (table, {"reference": table}, "not both"),
        (table.assign(channel=table["frame"] % 2), {}, "2 channels"),
        (table.drop(columns="pick"), {}, "pick first"),
        (table.assign(detections=2), {}, "merged"),
        (table[:0], {}, "no row"),
    ]:
        with pytest.raises(InputError, match=message):
            count_sites(bad, 0.1, 40, **options)


def test_the_command_writes_the_counts_and_a_figure(cli, tmp_path):
    pt.write(picks(6, 100), table := tmp_path / "a.parquet")
    pt.write(picks(2, 400), reference := tmp_path / "b.parquet")
    result = cli("count", table, "--frame-time", "0.1", "--reference", reference, "--reference-sites", "2")
    assert "from 400 picks" in result.out and (tmp_path / "a_counts_plot.png").exists()
    assert pt.read(tmp_path / "a_counts.csv")["sites"].mean() == pytest.approx(6, rel=0.04)
