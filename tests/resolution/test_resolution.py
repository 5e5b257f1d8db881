import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import brentq

from punctum.merging import merge
from punctum.resolution import check_error_bars, frc, nena
from punctum.simulation.tables import ring_sites, simulate_table

SITES = np.random.default_rng(0).uniform(0, 20_000, (3000, 3))


def scattered(sigma=8, blinks=15_000, seed=1, axes=2, **options):
    return simulate_table(SITES[:, :axes], blinks, 2000, precision=(sigma, sigma), seed=seed, **options)


def theory(sigma, blinks_per_site):
    """Sites at random, each seen once in each of a Poisson number of blinks."""
    return 1 / brentq(lambda q: blinks_per_site / 2 * np.exp(-((2 * np.pi * sigma * q) ** 2)) - 1 / 6, 0, 1)


@pytest.mark.parametrize(("sigma", "stated"), [(2, True), (8, True), (30, True), (1, False), (40, False)])
def test_frc_matches_theory(sigma, stated):
    table = scattered(sigma, on_frames=1)
    result = frc(table if stated else table[["frame", "x", "y"]])
    assert result.resolution == pytest.approx(theory(sigma, 5), rel=0.05)
    assert 0 < result.resolution_error < 0.05 * result.resolution


def test_repeated_blinks_do_not_flatter_frc():
    """Molecules at random, each with five blinks within a few frames. A split by rows would claim 25 nm."""
    rng = np.random.default_rng(2)
    frame = rng.integers(20_000, size=(len(SITES), 1)) + 10 * np.arange(5)
    x, y = (np.repeat(SITES[:, :2], 5, axis=0) + rng.normal(0, 8, (frame.size, 2))).T
    assert not frc(pd.DataFrame({"frame": frame.ravel(), "x": x, "y": y})).resolution < 500


def test_a_bead_and_a_stray_row_leave_frc_alone():
    table = scattered()
    x, y = np.random.default_rng(3).normal(500, 1, (2, 2000))
    bead = pd.DataFrame({"frame": range(2000), "x": x, "y": y, "x_error": 1.0, "y_error": 1.0})
    bead.loc[0, "x"], bead.loc[1, "y"] = 1e9, np.nan
    assert frc(pd.concat([table, bead])).resolution == pytest.approx(frc(table).resolution, rel=0.03)


def test_frc_passes_over_the_dip_of_like_particles():
    result = frc(simulate_table(ring_sites(300, 10_000, seed=1), 30_000, 2000, seed=2))
    assert result.correlation[result.frequency < 1 / 100].min() < 1 / 7 and 20 < result.resolution < 35


@pytest.mark.parametrize("sigma", [0.5, 8, 35])
def test_nena_measures_the_precision(sigma):
    result = nena(scattered(sigma, 5000)[["frame", "x", "y"]])
    assert result.precision == pytest.approx(sigma, abs=4 * result.precision_error)
    assert 0.5 < result.precision_error / (sigma / 2 / result.pairs**0.5) < 3


def test_neighbours_do_not_fool_nena_or_the_error_bars():
    table = simulate_table(ring_sites(150, 3000, seed=1), 20_000, 500, precision=(5, 5), seed=2)
    assert nena(table).precision == pytest.approx(5, rel=0.05)
    assert check_error_bars(table).spread == pytest.approx({"x": 1, "y": 1}, abs=0.05)


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (simulate_table(ring_sites(150, 9000, seed=1), 20_000, 2000, on_frames=1, seed=2), "too few"),
        (scattered(blinks=3), "too few"),
        (scattered(blinks=0), "too few|no x_error"),
        (merge(scattered(blinks=500)), "merged"),
    ],
    ids=["no repeats", "few rows", "empty", "merged"],
)
def test_no_figure_without_repeats(table, note):
    precision, bars = nena(table), check_error_bars(table)
    assert np.isnan(precision.precision) and not bars.spread
    with pytest.raises(ValueError, match=note):
        bars.scale(table)
    for result in (precision, bars, frc(table)):
        result.plot(Figure().subplots())


def test_error_bars_by_axis():
    table = simulate_table(SITES, 10_000, 2000, precision=(3, 15), seed=4)
    wrong = table.assign(y_error=table["y_error"] / 1.6, z_error=table["z_error"] * 2)
    result = check_error_bars(wrong)
    for axis, expected in {"x": 1, "y": 1.6, "z": 0.5}.items():
        assert result.spread[axis] == pytest.approx(expected, abs=4 * result.spread_error[axis])
        assert result.spread_error[axis] < 0.02
    assert check_error_bars(result.scale(wrong)).spread == pytest.approx({"x": 1, "y": 1, "z": 1}, abs=0.005)


def test_vibration_shows_in_the_bright_molecules():
    shaking = np.random.default_rng(5).normal(0, 5, (2000, 2))
    table = simulate_table(SITES[:, :2], 10_000, 2000, precision=(2, 15), drift=shaking, seed=4)
    groups = check_error_bars(table.rename(columns={"photons": "counts"}).assign(photons=np.nan)).by_brightness
    assert groups["counts"].is_monotonic_increasing and groups["x"].iloc[0] < 1.15 and groups["x"].iloc[-1] > 1.5


def test_channels_are_measured_apart():
    sharp, blunt = scattered(4, on_frames=2).assign(channel="a"), scattered(12, seed=2).assign(channel="b")
    both = pd.concat([blunt, sharp])
    for name, alone in (("a", sharp), ("b", blunt)):
        assert nena(both).channels[name].precision == nena(alone).precision
        assert frc(both).channels[name].resolution == pytest.approx(frc(alone).resolution, rel=0.03)
    assert frc(both).resolution == frc(both).channels["b"].resolution
    alternating = scattered(blinks=1000).assign(channel=lambda t: t["frame"] % 2)
    assert np.isnan(nena(alternating).precision)


def test_row_order_and_late_frames_change_nothing():
    table = scattered(blinks=6000)
    other = table.sample(frac=1, random_state=0).assign(frame=lambda t: t["frame"] + 10**10)
    assert frc(other).resolution == frc(table).resolution
    assert nena(other).precision == nena(table).precision
    assert check_error_bars(other).spread == check_error_bars(table).spread


def with_beads(table, beads, frames=2000, seen=1.0):
    rng = np.random.default_rng(7)
    frame = np.tile(np.arange(frames), beads)
    x, y = rng.normal(rng.uniform(0, 20_000, (2, beads)).repeat(frames, axis=1), 1)
    rows = pd.DataFrame({"frame": frame, "x": x, "y": y, "x_error": 0.3, "y_error": 0.3})
    return pd.concat([table, rows[rng.random(len(rows)) < seen]], ignore_index=True)


@pytest.mark.parametrize(
    ("beads", "frames", "seen"),
    [(1, 2000, 1), (30, 2000, 1), (3, 2000, 0.7), (4, 100, 1)],
    ids=["one", "most rows", "flickering", "soon bleached"],
)
def test_beads_do_not_set_the_precision(beads, frames, seen):
    table = with_beads(scattered(10, 2000), beads, frames, seen)
    result = nena(table)
    assert result.precision == pytest.approx(10, abs=4 * result.precision_error)
    assert check_error_bars(table).spread == pytest.approx({"x": 1, "y": 1}, abs=0.1)


def test_a_table_of_beads_alone_has_their_precision():
    result = nena(with_beads(scattered(blinks=10), 3))
    assert result.precision == pytest.approx(1, abs=4 * result.precision_error)


def test_beads_do_not_sharpen_a_sparse_table():
    table = scattered(blinks=3000)
    assert frc(with_beads(table, 10)).resolution == pytest.approx(frc(table).resolution, rel=0.03)


@pytest.mark.parametrize("prepare", [lambda table: table, merge], ids=["raw", "merged"])
def test_a_bead_that_is_missed_in_half_of_the_frames_does_not_set_the_frc(prepare):
    table = scattered(blinks=6000)
    expected = frc(prepare(table)).resolution
    assert frc(prepare(with_beads(table, 1, 2000, 0.5))).resolution == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("every", [1, 2, 3, 6])
def test_a_drifting_bead_is_found_in_any_rhythm_of_the_lasers(every):
    frame = 501 + every * np.arange(210)
    x, y = np.random.default_rng(0).normal(-1000, 10, (2, len(frame)))
    bead = pd.DataFrame({"frame": frame, "x": x + np.linspace(0, 400, len(frame)), "y": y})
    assert nena(pd.concat([scattered(blinks=2000), bead])).beads == len(bead)


def reblinking(places, dark_frames, seed=0):
    """Each molecule blinks five times, and starts at some time in 20,000 frames."""
    rng = np.random.default_rng(seed)
    frame = rng.integers(20_000, size=(len(places), 1)) + rng.exponential(dark_frames, (len(places), 5)).cumsum(axis=1)
    x, y = rng.normal(places.repeat(5, axis=0), 10).T
    return pd.DataFrame({"frame": frame.astype(int).ravel(), "x": x, "y": y, "x_error": 10.0, "y_error": 10.0})


@pytest.mark.parametrize("dark_frames", [400, 2000])
def test_molecules_that_blink_again_much_later_are_no_structure(dark_frames):
    result = frc(reblinking(SITES[:, :2], dark_frames))
    assert np.isnan(result.resolution) and "blink again" in result.note


def test_the_dark_time_does_not_change_a_structures_resolution():
    rng = np.random.default_rng(1)
    places = rng.normal(SITES[rng.integers(1000, size=20_000), :2], 30)
    brief, long = (frc(reblinking(places, dark_frames)).resolution for dark_frames in (5, 500))
    assert long == pytest.approx(brief, rel=0.1)  # four times the scatter between samples of this size


def test_an_outline_is_no_resolution():
    x, y = np.random.default_rng(0).normal(0, 1500, (2, 2000))
    assert "no detail finer" in frc(pd.DataFrame({"frame": np.arange(2000) // 400, "x": x, "y": y})).note
