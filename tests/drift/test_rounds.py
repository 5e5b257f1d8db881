import numpy as np
import pandas as pd
import pytest

import punctum as pt
from bench.realistic.sound import bead
from punctum.drift import DriftWarning
from punctum.simulation.tables import ring_sites, simulate_table

FRAMES = 1000
SITES = ring_sites(60, 8000, depth=300, seed=0)


def recorded(sites, start, speed, seed):
    drift = np.add(start, np.linspace(0, 1, FRAMES)[:, None] * speed)
    return simulate_table(sites, 4000, FRAMES, drift=drift[:, : sites.shape[1]], seed=seed)


def test_rounds_lose_their_own_drift_and_are_laid_over_the_first():
    rounds = {"b": recorded(SITES, 0, [60, 0, 0], 1), "a": recorded(SITES, [2345, -1234, 90], [-40, 80, 30], 2)}
    table, drift = pt.undrift(rounds)
    misses = (table[["x", "y", "z"]] - SITES[table["site"]]).groupby(table["channel"], observed=True)
    assert abs(misses.mean().diff().iloc[1]).max() < 1.5
    assert misses.std()[["x", "y"]].max(axis=None) < 8.4  # the noise alone gives 8.1
    assert table["channel"].cat.categories.tolist() == ["b", "a"]
    assert drift["frame"].tolist() == list(range(2 * FRAMES))
    before = pd.concat(rounds.values())["x"].to_numpy()
    np.testing.assert_allclose(before - drift["x"].to_numpy()[table["frame"]], table["x"], atol=1e-6)


def test_beads_align_rounds_of_different_targets(cli, tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / "actin.parquet", tmp_path / "tubulin.parquet"]
    places, frames = np.tile(rng.uniform(0, 8000, (3, 2)), (FRAMES, 1)), np.repeat(np.arange(FRAMES), 3)
    for seed, (path, start) in enumerate(zip(paths, ([0, 0, 0], [403, 77, 0]), strict=True)):
        x, y = (places + start[:2] + rng.normal(0, 3, places.shape)).T
        beads = pd.DataFrame({"frame": frames, "x": x, "y": y, "x_error": 3.0, "y_error": 3.0})
        pt.write(pd.concat([recorded(ring_sites(60, 8000, seed=seed), start, [0, 0, 0], seed), beads]), path)
    assert "Round tubulin lay" in cli("undrift", *paths).out
    shift = pt.read(tmp_path / "actin_undrifted.parquet").attrs["undrift"]["rounds"][1]["shift"]
    np.testing.assert_allclose(shift, [403, 77], atol=1)


def test_a_long_blink_in_each_round_is_no_bead():
    rounds = [simulate_table(SITES[[site], :2], 1, 20, on_frames=50, seed=2) for site in (0, 100)]
    with pytest.warns(DriftWarning):
        table, _ = pt.undrift(rounds, same_field=True)
    np.testing.assert_array_equal(table["x"], pd.concat(rounds)["x"])


def test_an_unrelated_round_carries_on_only_if_the_stage_stayed_put():
    rounds = [recorded(ring_sites(60, 8000, seed=seed), [50 * seed, 0, 0], [50, 0, 0], seed) for seed in (1, 2)]
    _, drift = pt.undrift(rounds, same_field=True)
    np.testing.assert_allclose(drift["x"], np.linspace(-25, 75, 2 * FRAMES), atol=4)


@pytest.mark.parametrize("beads", [0, 1])
def test_unrelated_cells_are_not_joined(cli, tmp_path, beads):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for seed, path in enumerate(paths):
        own = [bead(np.random.default_rng(seed), np.full((FRAMES, 2), 1000 + 3000 * seed))] * beads
        pt.write(pd.concat([recorded(ring_sites(60, 8000, seed=seed), 0, [50, 0, 0], seed), *own]), path)
    result = cli("undrift", *paths)
    assert result.status == 2 and "round b shares no beads or structure" in result.err and "--same-field" in result.err
    assert sorted(tmp_path.iterdir()) == paths
