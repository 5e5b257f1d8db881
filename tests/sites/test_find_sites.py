"""Sites in simulated origami, pores and cells, against their truth."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.spatial import KDTree

import punctum as pt
from bench.realistic.structures import Imaging, example, filaments, grid, score_labels, score_sites, simulate
from punctum.errors import InputError, MissingArgument, PunctumWarning
from punctum.sites import Unresolved, finding, site_figure


@cache
def origami(spacing=20, particles=12, **imaging):
    return simulate(grid(4, 3, spacing), particles, Imaging(**imaging), seed=7, labelling=0.85)


def jaccard(scene, table=None, **options):
    _, sites = pt.find_sites(scene.table if table is None else table, **options)
    return score_sites(scene, sites, 5)["jaccard"]


def bead(x, y, *, error, scatter, detected=1.0):
    rng = np.random.default_rng(0)
    frame = np.flatnonzero(rng.random(20_000) < detected)
    drift = 3 * np.sin(frame / 900)
    x, y = rng.normal([x + drift, y + drift], scatter)
    return pd.DataFrame({"frame": frame, "x": x, "y": y, "x_error": error, "y_error": error, "photons": 5e4})


@pytest.mark.parametrize(
    ("name", "least"), [("grid20", 0.96), ("grid10", 0.94), ("wobble", 0.95), ("pairs3d", 0.95), ("brief", 0.90)]
)
def test_sites_are_found_with_honest_errors(name, least):
    scene, tolerance = example(name, seed=11, particles=40)
    labelled, sites = pt.find_sites(scene.table)
    score = score_sites(scene, sites, tolerance)
    assert score["jaccard"] >= least - np.sqrt(least * (1 - least) / len(sites))  # less one standard error
    assert score["pull"] == pytest.approx(1, abs=0.12)  # 0.03 for the sample, and the rest for erring on the safe side
    assert score_labels(scene, labelled) >= 0.88
    assert np.array_equal(sites["localizations"], np.bincount(labelled["site"] + 1)[1:])


@pytest.mark.parametrize(("error", "wobble"), [(3, 0), (1.5, 2.5), (1, 4)])
def test_the_wobble_is_measured(error, wobble):
    scene = origami(error=error, wobble=wobble)
    _, sites = pt.find_sites(scene.table)
    assert sites.attrs["sites"]["channels"][0]["wobble"] == pytest.approx([wobble] * 2, abs=0.5)
    assert score_sites(scene, sites, 5)["jaccard"] > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(x_error=table["x_error"] / 3, y_error=table["y_error"] / 3),
        lambda table: table.assign(x_error=table["x_error"] * 2, y_error=table["y_error"] * 2),
        lambda table: table[["frame", "x", "y"]],
        lambda table: table.assign(z=0.0),
        pt.merge,
        lambda table: pt.merge(table)[["x", "y", "x_error", "y_error"]],
    ],
    ids=["understated", "overstated", "no errors", "flat z", "merged", "no frames"],
)
def test_other_programs_tables_give_the_same_sites(change):
    assert jaccard(origami(), change(origami().table)) > 0.92  # it is 0.97 ± 0.016 with so few sites


@pytest.mark.parametrize(
    "path", [lambda time: 12 * np.sin(2 * np.pi * time), lambda time: 8 * (time > 0.5) - 4], ids=["smooth", "step"]
)
def test_leftover_drift_neither_smears_nor_doubles_sites(path):
    table = origami().table
    drift = path(table["frame"] / 20_000)
    with pytest.warns(PunctumWarning, match="still drifts"):
        labelled, sites = pt.find_sites(table.assign(x=table["x"] + drift))
    assert score_sites(origami(), sites, 5)["jaccard"] > 0.95
    assert sites.attrs["sites"]["channels"][0]["drift"] == pytest.approx(drift.std(), rel=0.1)
    assert labelled["x"].equals(table["x"] + drift)


def test_without_frames_the_rows_of_a_stray_blink_are_no_site():
    with pytest.warns(PunctumWarning, match="without frames"):
        assert jaccard(origami(), origami().table.drop(columns="frame")) > 0.9


def test_a_large_dense_field_is_refused_on_a_sample(monkeypatch):
    fitted = []
    fit = finding.fit_mixture
    monkeypatch.setattr(finding, "fit_mixture", lambda blinks, *more: fitted.append(len(blinks)) or fit(blinks, *more))
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 900, (50_000, 2)), columns=["x", "y"])
    with pytest.raises(Unresolved):
        pt.find_sites(table, precision=5)
    assert max(fitted) < len(table) / 4


def test_a_missing_error_along_z_is_measured():
    scene, _ = example("pairs3d", particles=6)
    _, sites = pt.find_sites(scene.table.drop(columns="z_error"))
    score = score_sites(scene, sites, 5)
    assert score["jaccard"] > 0.94 and score["pull"] == pytest.approx(1, abs=0.2)


def test_well_sampled_sites_with_heavy_tails_stay_whole():
    scene = origami(particles=2, blinks=200, frames=200_000)
    rng = np.random.default_rng(0)
    table = scene.table.copy()
    table[["x", "y"]] += 2 * rng.standard_t(4, (len(table), 2))
    assert jaccard(scene, table) > 0.95


def test_two_sites_lit_at_once_give_no_site_between_them():
    scene = origami(frames=4000)  # a fifth of the blinks meet another
    assert score_sites(scene, pt.find_sites(scene.table)[1], 5)["false"] < 0.04


def test_beads_and_stuck_imagers_are_no_sites():
    scene = origami(stuck=100)
    beads = pd.concat([bead(300, 300, error=0.3, scatter=1.5), bead(600, 600, error=1, scatter=1, detected=0.7)])
    labelled, sites = pt.find_sites(pd.concat([beads, scene.table]))
    assert (labelled["site"].iloc[: len(beads)] == -1).all()
    assert score_sites(scene, sites, 5)["jaccard"] > 0.95 and sites["blinks"].min() > 1
    assert pt.find_sites(beads)[1].empty


def test_a_site_whose_bindings_are_long_is_no_bead():
    frame = np.flatnonzero(np.arange(20_000) % 2000 < 400)
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 5, (len(frame), 2)), columns=["x", "y"]).assign(frame=frame)
    _, sites = pt.find_sites(table, precision=5)
    assert sites["blinks"].tolist() == [10] and sites["localizations"][0] == len(table)


def test_strays_alone_give_hardly_a_site():
    strays = simulate(grid(1, 1, 1), 16, Imaging(strays=2000), seed=0, labelling=0).table
    assert len(pt.find_sites(strays)[1]) <= 3  # of 2,900 strays, which form 30 clumps


@pytest.mark.parametrize(("width", "blinks", "error"), [(0, 1, 3), (0, 10, 3), (30, 2, 3), (25, 3, 10)])
def test_filaments_are_refused(width, blinks, error):
    table = filaments(2, width, Imaging(blinks=blinks, error=error, frames=10**6), seed=3).table
    with pytest.raises(Unresolved, match="continuous structures"):
        pt.find_sites(table)


def test_a_filament_among_origami_is_left_out():
    scene = origami()
    filament = filaments(1, 30, Imaging(blinks=2, frames=10**6, strays=0), seed=3).table
    with pytest.warns(PunctumWarning, match="continuous structures"):
        labelled, sites = pt.find_sites(pd.concat([scene.table, filament.assign(x=filament["x"] + 2000)]))
    assert (labelled["site"][labelled["x"] > 2000] == -1).all()
    assert score_sites(scene, sites, 5)["jaccard"] > 0.95


def test_rounds_resolve_sites_that_one_round_cannot():
    """RESI: two rounds image neighbours 2 nm apart, with rows whose error is over 3 nm."""
    first = origami()
    second = origami(blinks=25)
    later = second.table.assign(x=second.table["x"] + 2, frame=second.table["frame"] + 20_000, channel="b")
    table = pd.concat([first.table.assign(channel="a"), later])
    labelled, sites = pt.find_sites(table)
    a, b = (sites[sites["channel"] == name] for name in "ab")
    assert np.array_equal(labelled["site"].iloc[: len(first.table)], pt.find_sites(first.table)[0]["site"])
    distance, partner = KDTree(b[["x", "y"]]).query(a[["x", "y"]])
    steps = (b["x"].to_numpy()[partner] - a["x"])[distance < 8]
    assert steps.mean() == pytest.approx(2, abs=0.25) and steps.std() < 1  # each site is known to 0.5 nm
    assert len(pt.find_sites(table, mix_channels=True)[1]) == pytest.approx(len(a), abs=6)


def test_neither_the_order_of_rows_nor_the_threads_matter():
    table = origami(10).table
    labelled, sites = pt.find_sites(table, threads=1)
    shuffled, again = pt.find_sites(table.sample(frac=1, random_state=0), threads=3)
    assert np.array_equal(shuffled.sort_index()["site"], labelled["site"])
    pd.testing.assert_frame_equal(again, sites)


def test_awkward_tables():
    table = origami(particles=1).table
    for few in (table[:0], table[:1], table.assign(x=np.nan)):
        labelled, sites = pt.find_sites(few)
        assert sites.empty and {"x_error", "blinks"} <= set(sites) and (labelled["site"] == -1).all()
        assert site_figure(labelled, sites).axes
    damaged = table.astype({"frame": float})
    damaged.loc[:2, "x"] = [np.nan, np.inf, 1e8]
    damaged.loc[3, "frame"] = np.nan
    labelled, sites = pt.find_sites(damaged)
    assert (labelled["site"][:4] == -1).all() and "site" not in damaged
    assert score_sites(origami(particles=1), sites, 5)["jaccard"] > 0.9
    assert len(pt.find_sites(pd.DataFrame({"x": [5.0] * 9, "y": 1.0}), precision=2)[1]) == 1


def test_bad_input_is_named():
    bare = origami().table[["x", "y"]]
    with pytest.raises(MissingArgument, match="give precision"):
        pt.find_sites(bare)
    with pytest.raises(InputError, match="no column 'z'"):
        pt.find_sites(bare, precision=3, axes="xyz")
    with pytest.raises(InputError, match="precision=0"):
        pt.find_sites(bare, precision=0)


def test_clusters_and_dark_times_get_these_sites_by_default():
    scene = origami(spread=0)
    labelled, _ = pt.find_sites(scene.table)
    assert np.array_equal(pt.cluster(scene.table)["cluster"], labelled["site"])
    dwells = pt.kinetics.site_dwells(scene.table, 1.0)
    fit = pt.kinetics.fit_each_state(dwells, components=1)["dark"]
    seen = 20_000 / scene.sites["blinks"].mean()
    assert fit.lifetimes[0] == pytest.approx(seen, rel=0.07)  # 2,200 dark times give it to 2%


def test_the_command_writes_both_tables_and_a_figure(cli, tmp_path):
    pt.write(origami().table, tmp_path / "a.parquet")
    result = cli("sites", tmp_path / "a.parquet")
    labelled, sites = pt.find_sites(origami().table)
    assert f"{len(sites)} sites" in result.out and (tmp_path / "a_sites_plot.png").exists()
    assert np.array_equal(pt.read(tmp_path / "a_sites.parquet")["site"], labelled["site"])
    assert np.allclose(pt.read(tmp_path / "a_sites_summary.csv")["x_error"], sites["x_error"])


def test_picassos_own_table_gives_its_sites(data):
    path = data / "tables/picasso/raw_movie_locs.hdf5"
    header = next(yaml.safe_load_all(path.with_suffix(".yaml").read_text()))
    x, y = (np.array(header[f"Structure.Handle{axis}"].split(","), float) for axis in "XY")
    _, sites = pt.find_sites(pt.read(path))
    distance, site = KDTree(130 * np.column_stack([x, 32 - y])).query(sites[["x", "y"]])
    assert distance.max() < 5 and len(set(site)) == len(sites) > 0.95 * len(x)
