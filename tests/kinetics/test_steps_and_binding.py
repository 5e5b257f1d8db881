import numpy as np
import pandas as pd
import pytest

import punctum as pt
from bench.realistic.traces import binding, bleaching
from punctum import kinetics
from punctum.errors import InputError


@pytest.mark.parametrize(("scale", "background"), [(1, 0), (1e-3, 7)])
def test_dyes_are_counted_in_any_unit(scale, background):
    dyes = np.repeat(np.arange(5), 30)
    steps = kinetics.count_steps(scale * bleaching(dyes, 1) + background)["steps"]
    assert not steps[dyes == 0].any()
    assert np.mean(steps == dyes) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(dyes))


def test_a_double_step_counts_two_and_a_blink_none():
    clean = np.repeat([[3, 1, 1, 0, 0], [1, 0, 1, 0, 0], [2, 1, 2, 1, 0], [1, 2, 1, 0, 0]], 30, axis=1)
    traces = np.random.default_rng(2).normal(clean, 0.1)
    traces[1, 5] = np.nan
    assert kinetics.count_steps(traces)["steps"].tolist() == [3, 1, 2, 2]


def test_binding_rates_keep_the_targets_that_never_bind():
    fit = kinetics.fit_binding(*binding(3), frame_time=1)
    assert fit.on_rate == pytest.approx(1 / 50, rel=0.1)
    assert fit.off_rate == pytest.approx(1 / 5, rel=0.1)
    assert (fit.active, fit.colocalized) == pytest.approx((0.7, 0.7), abs=3 * np.sqrt(0.21 / 300))


def test_binding_follows_an_offset_and_drift():
    targets, binders = binding(4, 150, 500, 20_000)
    still = kinetics.fit_binding(targets, binders, 1)
    moved = kinetics.fit_binding(targets, binders.assign(x=binders["x"] + 200 + 1.5 * binders["frame"]), 1)
    assert moved.offset == pytest.approx(950, abs=30)
    assert (moved.on_rate, moved.off_rate) == pytest.approx((still.on_rate, still.off_rate), rel=0.03)


@pytest.mark.parametrize(("dark", "bound", "missed"), [(200, 50, 0.15), (5, 5, 0)])
def test_missed_binders_do_not_split_visits_nor_quick_returns_join_them(dark, bound, missed):
    rng = np.random.default_rng(5)
    rates = [[0, 1 / dark], [1 / bound, 0]]
    is_bound = kinetics.simulate_traces(rates, [0, 1], 0.01, (100, 15 * (dark + bound)), 1, seed=5) > 0.5
    target, frame = np.nonzero(is_bound & (rng.random(is_bound.shape) >= missed))
    targets = pd.DataFrame(rng.uniform(0, 30_000, (100, 2)), columns=["x", "y"])
    binders = (targets.iloc[target] + rng.normal(0, 20, (len(target), 2))).assign(frame=frame)
    fit = kinetics.fit_binding(targets, binders.reset_index(drop=True), 1)
    assert (fit.on_rate, fit.off_rate) == pytest.approx((1 / dark, 1 / bound), rel=4 / np.sqrt(1500))


def test_binding_refuses_localizations_as_targets_and_unrelated_binders():
    targets, binders = binding(7, 100, 300, 15_000)
    with pytest.raises(InputError, match="needs a row a target"):
        kinetics.fit_binding(pd.concat([targets, targets + 5]), binders, 1)
    for radius in (70, 390):
        with pytest.raises(InputError, match="no more visits"):
            kinetics.fit_binding(binding(8, 100, 300, 15_000)[0], binders, 1, radius=radius)


def test_dark_times_of_sites_allow_for_missed_visits(tmp_path):
    times = np.random.default_rng(4).exponential([100, 2], (4000, 2)).cumsum()
    frames = np.concatenate(list(map(np.arange, *np.rint(times).astype(int).reshape(-1, 2).T)))
    pt.write(pd.DataFrame({"frame": frames, "x": 0.0, "y": 0.0, "site": 0}), tmp_path / "sites.parquet")
    rates = kinetics.analyze(tmp_path / "sites.parquet", 1).table().set_index("state")
    assert rates.loc["dark", "rate"] == pytest.approx(1 / 100, rel=4 / np.sqrt(3000))


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(bleaching(np.full(12, 2), 5).T).add_prefix("molecule ").to_csv("t.csv", index=False)
    cli("steps", "t.csv")
    assert pd.read_csv("t_steps.csv")["steps"].median() == 2
    for name, table in zip(("a.parquet", "b.parquet"), binding(6, 30, 300, 10_000), strict=True):
        pt.write(table, name)
    cli("binding", "a.parquet", "b.parquet", "--frame-time", "0.1")
    assert len(pd.read_csv("b_binding.csv")) == 30
    traces = kinetics.simulate_traces([[0, 0.1], [0.1, 0]], [0, 1], 0.1, (2, 300), 1, seed=7)
    pd.DataFrame(traces.T).add_prefix("molecule ").to_csv("s.csv", index=False)
    cli("dwell", "s.csv", "--kind", "traces", "--states", "2", "--paths", "p.csv", "--dwells", "d.csv")
    paths = pd.read_csv("p.csv")
    assert np.mean(paths["state"] == (traces.ravel() > 0.5)) > 0.97
    assert len(pd.read_csv("d.csv")) == np.count_nonzero(np.diff(paths["state"].to_numpy().reshape(2, -1)))


def test_dyes_that_never_bleach_are_not_taken_for_background():
    levels = np.repeat([[1, 0]] * 4 + [[0.7, 0.7], [1.3, 1.3], [1.25, 1.25]] * 2, 50, axis=1)
    with pytest.warns(UserWarning, match="do not bleach fully"):
        assert kinetics.count_steps(np.random.default_rng(8).normal(levels, 0.1))["steps"].tolist() == [1] * 10
