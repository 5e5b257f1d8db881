import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

import punctum as pt
from punctum.clustering import cluster, filter_by_density, summarize
from punctum.kinetics import site_dwells
from punctum.simulation.tables import simulate_table
from scenes.spots import origami_sites


def lattice(count, axes=2, step=200.0):
    return np.column_stack([*np.divmod(np.arange(count), 20), np.arange(count) % 3])[:, :axes] * step


def scene(kind, axes):
    rng = np.random.default_rng(1)
    if kind == "whole numbers":  # repeated points, and many distances of exactly the radius
        return rng.integers(-40, 40, (3000, axes)) // (1 if axes == 2 else 4) * 5.0
    if kind == "even":
        return rng.uniform(-1, 1, (9000, axes)) * (400 if axes == 2 else 100)
    return rng.uniform(0, 150, (40, axes))[rng.integers(40, size=4000)] + rng.normal(0, 2, (4000, axes))


@pytest.mark.parametrize("min_points", [1, 5, 30])
@pytest.mark.parametrize("axes", ["xy", "xyz"])
@pytest.mark.parametrize("kind", ["whole numbers", "even", "dense"])
def test_core_points_and_their_clusters_are_scikit_learns_in_any_order(kind, axes, min_points):
    positions = scene(kind, len(axes))
    table = pd.DataFrame(positions, columns=list(axes))
    theirs = DBSCAN(10, min_samples=min_points).fit(positions)
    core, ours = theirs.core_sample_indices_, cluster(table, 10, min_points, threads=1)["cluster"].to_numpy()
    assert np.array_equal(filter_by_density(table.reset_index(), 10, min_points - 1)["index"], core)
    assert np.array_equal(pd.factorize(ours[core])[0], pd.factorize(theirs.labels_[core])[0])
    assert np.array_equal(ours < 0, theirs.labels_ < 0)
    shuffled = cluster(table.sample(frac=1, random_state=2), 10, min_points, threads=3)
    assert np.array_equal(shuffled.sort_index()["cluster"], ours)
    if kind != "whole numbers" and len(core):
        nearest = KDTree(positions[core]).query(positions[ours >= 0])[1]
        assert np.array_equal(ours[ours >= 0], ours[core][nearest])


@pytest.mark.parametrize(("gap", "clusters"), [(10.001, 2), (9.999, 1)])
def test_dense_clouds_that_nearly_touch(gap, clusters):
    """All pairs would be 10^10 comparisons, and 80 GB to store."""
    along = np.random.default_rng(0).uniform(0, 3, 200_000)
    aside = np.arange(len(along)) % 2 * gap / np.sqrt(2)
    table = pd.DataFrame({"x": along + aside, "y": along - aside})
    assert set(cluster(table, 10, 10)["cluster"]) == set(range(clusters))


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("blinks_a_site", [15, 1000])
def test_a_molecule_is_one_cluster_however_often_it_blinks(axes, blinks_a_site):
    table = simulate_table(lattice(40, axes), 40 * blinks_a_site, 100_000, precision=(4, 10), seed=3)
    labelled = cluster(table)
    found = summarize(labelled)
    assert len(found) == 40 and (labelled["cluster"] >= 0).mean() > 0.95
    assert found["blinks"].sum() == pytest.approx(40 * blinks_a_site, rel=0.04)
    assert found["localizations"].sum() == (labelled["cluster"] >= 0).sum()


@pytest.mark.parametrize("shared", [0, 15])
def test_the_centres_errors_are_honest_even_if_a_blinks_frames_share_an_error(shared):
    sites = lattice(600, 3)
    table = simulate_table(sites, 600 * 30, 20_000, seed=4)
    table[["x", "y", "z"]] += np.random.default_rng(5).normal(0, shared, (600 * 30, 3))[table["blink"]]
    found = summarize(table, "site")
    pulls = (found[["x", "y", "z"]].to_numpy() - sites) / found[["x_error", "y_error", "z_error"]].to_numpy()
    assert pulls.std() == pytest.approx(1, abs=0.12)  # 0.05 for the sample, and the rest for erring on the safe side
    assert found["rms_radius"].mean() == pytest.approx(np.sqrt(2 * (8**2 + 4**2 / 12 + shared**2)), rel=0.05)


def test_a_merged_table_gives_the_same_rows():
    table = simulate_table(lattice(30), 600, 5000, seed=6)
    direct, merged = (summarize(rows, "site").drop(columns="rms_radius") for rows in (table, pt.merge(table)))
    pd.testing.assert_frame_equal(direct, merged)


def test_channels_are_kept_apart_unless_asked():
    red = simulate_table(lattice(10), 300, 5000, seed=7)
    blue = simulate_table(lattice(10), 300, 5000, precision=(2, 3), seed=8)
    table = pd.concat([red.assign(channel="red"), blue.assign(channel="blue")])
    labelled = cluster(table)
    assert summarize(labelled)["channel"].tolist() == ["blue"] * 10 + ["red"] * 10
    assert np.array_equal(labelled["cluster"][len(red) :], cluster(blue)["cluster"])
    mixed = cluster(table, 20, mix_channels=True)
    assert len(summarize(mixed, mix_channels=True)) == 10 and len(summarize(mixed)) == 20
    pair = pd.DataFrame({"x": 0.0, "y": 0.0, "channel": [0, 1]})
    assert filter_by_density(pair, 1, 1).empty and len(filter_by_density(pair, 1, 1, mix_channels=True)) == 2


def test_labels_give_the_dwells_of_the_true_sites():
    table = simulate_table(lattice(20), 1000, 20_000, seed=9)
    ours, true = site_dwells(cluster(table), 0.1), site_dwells(table, 0.1, site="site")
    means = [dwells.groupby("state", observed=True)["duration"].mean().to_numpy() for dwells in (ours, true)]
    assert means[0] == pytest.approx(means[1], rel=0.02)


@pytest.mark.filterwarnings("ignore:the movie does not show the camera")  # its 600 spots give the gain to 9%
def test_the_defaults_find_the_origami_sites(data):
    folder = data / "movies/sim_picasso_origami"
    sites, frames_lit = origami_sites(folder)
    table = pt.localize(folder / "testdata.raw", pt.Camera(160))
    found = summarize(cluster(table))
    distance, site = KDTree(sites).query(found[["x", "y"]])
    assert len(set(site[distance < 5])) > 0.95 * np.sum(frames_lit >= 3)
    assert len(set(site[distance < 5])) > 0.93 * len(found) and np.median(distance) < 1


def test_awkward_tables():
    table = simulate_table(lattice(3), 90, 1000, seed=10)
    for empty in (cluster(table[:0]), cluster(table, 1e-3, 5)):
        assert summarize(empty).empty and "blinks" in summarize(empty)
    assert len(summarize(cluster(table[["x", "y"]], 20))) == 3
    assert len(summarize(cluster(table[["frame", "x", "y"]], 20))) == 3
    table.loc[:4, "x"] = [np.nan, np.inf, -np.inf, np.nan, 1e8]
    assert (cluster(table)["cluster"][:5] == -1).all() and "cluster" not in table
    tower = pd.DataFrame({"x": 0.0, "y": 0.0, "z": [0.0, 0, 90, 90]})
    assert [cluster(tower, 5, 2, axes=axes)["cluster"].max() for axes in (None, "xy")] == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 0}, "radius=0"),
        ({"radius": 1e-12}, "times the radius"),
        ({"radius": 5, "min_points": 0}, "min_points=0"),
        ({"radius": 5, "axes": "xyz"}, "no column 'z'"),
        ({}, "give radius"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cluster(pd.DataFrame({"x": [1.0, 2], "y": 0.0}), **options)


def test_a_flat_channel_is_clustered_beside_one_with_z():
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(40)[:, None] * [300, 100, 10], 30, axis=0) + rng.normal(0, 3, (1200, 3))
    deep = pd.DataFrame(places, columns=["x", "y", "z"]).assign(channel="a")
    found = pt.cluster(pd.concat([deep, deep.assign(z=np.nan, channel="b")]), radius=12, min_points=5)
    assert [channel["clusters"] for channel in found.attrs["cluster"]["channels"]] == [40, 40]
