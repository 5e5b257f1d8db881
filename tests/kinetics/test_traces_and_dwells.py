import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import punctum as pt
from punctum import kinetics
from punctum.simulation.movies import simulate_movie

PSF, CAMERA = pt.Gaussian(130), pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1.5, em_gain=1)


def rows(table, *names):
    return list(table[[*names, "start", "frames", "censored"]].itertuples(index=False, name=None))


def test_runs_with_unseen_starts_and_ends():
    states = [[0, 0, 1, 1, 1, 0, 1, 1, -1, 0, 0, 1, 1], [], [1, 1, 0, 0, np.nan]]
    table = kinetics.find_dwells(states, 0.5, names=["free", "bound"])
    expected = [(0, "bound", 2, 3, False), (0, "bound", 6, 2, True), (0, "bound", 11, 2, True), (2, "free", 2, 2, True)]
    assert rows(table, "trace", "state") == expected
    assert table.duration.tolist() == [1.5, 1, 1, 1]


def test_a_bleached_tail_censors_the_dwell_before_it():
    table = kinetics.find_dwells([1, 0, 0, 1, 1, 0, 0, 0, -1], 1, bleached=0)
    assert rows(table, "state") == [(0, 1, 2, False), (1, 3, 2, True)]


def test_a_table_brings_its_limits_to_the_fit():
    states = np.cumsum(np.random.default_rng(0).random((200, 300)) < 0.1, axis=1) % 2
    table = kinetics.find_dwells(states, 0.1, min_frames=6)
    for fit in kinetics.fit_each_state(table).values():
        assert abs(fit.rates[0] + 10 * np.log(0.9)) < 3.5 * fit.rate_errors[0]
    with pytest.raises(ValueError, match="no dwell under 6 frames"):
        kinetics.fit_each_state(table, min_frames=2)
    with pytest.raises(ValueError, match="several states"):
        kinetics.fit_dwell_times(table)
    with pytest.raises(ValueError, match="whole numbers"):
        kinetics.find_dwells([0, 0.4, 1], 1)


def test_bright_and_dark_times_of_sites():
    frames = {7: [0, 1, 5, 6, 8, 12], 3: [4, 4, 5, 18, 19], -1: [9, 10]}
    table = pd.DataFrame([(site, frame) for site in frames for frame in frames[site]], columns=["cluster", "frame"])
    table.attrs = {"movie": {"frame_time": 0.1}}
    assert rows(kinetics.site_dwells(table.sample(frac=1, random_state=0)), "site", "state") == [
        (3, "bright", 4, 2, False),
        (3, "dark", 6, 12, False),
        (3, "bright", 18, 2, True),
        (7, "dark", 2, 3, False),
        (7, "bright", 5, 4, False),
        (7, "dark", 9, 3, False),
        (7, "dark", 13, 7, True),
    ]
    with pytest.raises(ValueError, match="no column 'group'"):
        kinetics.site_dwells(table, site="group")


def test_dark_times_as_long_as_the_movie_are_not_cut_short():
    lit = kinetics.simulate_traces([[0, 1 / 150], [2, 0]], [0, 1], 0, (1000, 3000), 0.1, seed=1) > 0.1
    site, frame = np.nonzero(lit)
    fits = kinetics.fit_each_state(kinetics.site_dwells(pd.DataFrame({"cluster": site, "frame": frame}), 0.1))
    for name, rate in (("bright", 2), ("dark", 1 / 150)):
        assert abs(fits[name].rates[0] - rate) < 3.5 * fits[name].rate_errors[0]


def test_thresholds_and_fret():
    assert kinetics.threshold_states([0, 0.5, np.nan, 2], [1, 0.5]).tolist() == [0, 1, -1, 2]
    donor, acceptor = np.repeat([[40, 0.0], [64, 1]], 10, axis=1)
    efficiency = kinetics.fret_efficiency(donor, acceptor, gamma=0.5, leakage=0.1)
    assert efficiency == pytest.approx([0.75] * 10 + [np.nan] * 10, nan_ok=True)
    with pytest.raises(ValueError, match="same lengths"):
        kinetics.fret_efficiency(donor, acceptor[1:])


@pytest.fixture(scope="module")
def blinking():
    places = np.array([(x, y) for x in (230, 1020, 1840, 2610) for y in (510, 1370, 2250)] + [(1400, 1390)], float)
    photons = 600 * kinetics.simulate_traces([[0, 0.5], [2, 0]], [0, 1], 0, (len(places), 1200), 0.1, seed=2)
    site, frame = np.nonzero(photons > 1e-6)
    emitters = pd.DataFrame(
        {"frame": frame, "x": places[site, 0], "y": places[site, 1], "photons": photons[site, frame]}
    )
    return places, photons, simulate_movie(emitters, PSF, CAMERA, (1200, 28, 30), 8, seed=2)


def test_traces_at_given_positions_are_unbiased_beside_neighbours_and_edges(blinking):
    places, photons, movie = blinking
    movie = movie.copy()
    movie[7, 5, 2] = 65535
    errors = kinetics.extract_traces(movie, places, CAMERA, PSF).photons - photons
    assert np.argwhere(np.isnan(errors)).tolist() == [[0, 7]]
    assert np.all(np.abs(np.nanmean(errors, axis=1)) < 4 * np.nanstd(errors, axis=1) / np.sqrt(1200))
    with pytest.raises(ValueError, match="outside the movie"):
        kinetics.extract_traces(movie, [[3100, 5]], CAMERA, PSF)


def test_from_a_movie_to_rates(blinking):
    places, _, movie = blinking
    traces = kinetics.extract_traces(movie, camera=pt.Camera(100, em_gain=1))
    assert len(traces.positions) == len(places)
    assert np.linalg.norm(traces.positions.to_numpy() - places[:, None], axis=2).min(axis=1).max() < 25
    fit = kinetics.fit_hmm(traces.photons, 0.1)
    assert np.all(np.abs(fit.lifetimes - [2, 0.5]) < 3.5 * fit.lifetime_errors)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(("log", "span"), [("", None), ("xy", None), ("y", (1, 9))])
def test_plots_of_a_right_fit_leave_noise_alone(continuous, log, span):
    rng = np.random.default_rng(3)
    times, ends = rng.exponential(rng.choice([0.3, 9], 20_000)), rng.uniform(0, 40, 20_000)
    table = pd.DataFrame({"duration": np.minimum(times, ends), "censored": times > ends})
    fit = kinetics.fit_dwell_times(
        table if continuous else kinetics.simulate_dwells([0.3, 9], [1, 1], 20_000, 0.1, seed=3)
    )
    (left, right), below = Figure().subplots(2, 2)
    kinetics.plot_histogram(fit, left, below[0], range=span, log=log)
    kinetics.plot_survival(fit, right, below[1], range=span, log=log)
    residuals = below[0].lines[1].get_ydata()
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(1, abs=3.5 / np.sqrt(2 * len(residuals)))
    assert np.nanmax(np.abs(below[1].lines[1].get_ydata()[:-50])) < 2 / np.sqrt(20_000)
    assert (left.get_xscale() == "log", right.get_yscale() == "log") == ("x" in log, "y" in log)
    assert span is None or right.get_xlim() == pytest.approx(span)


def test_a_trace_is_drawn_with_its_states():
    ax = Figure().subplots()
    kinetics.plot_trace([1, 3, 9, 8, 2], ax, [0, 0, 1, -1, 0], frame_time=0.5, range=(0.5, 2))
    assert ax.lines[1].get_xydata().ravel() == pytest.approx([0.5, 2, 1, 9, 1.5, np.nan, 2, 2], nan_ok=True)


@pytest.mark.parametrize("initial", [[1], [0, 0]])
def test_a_simulation_needs_a_chance_for_each_state(initial):
    with pytest.raises(ValueError, match="initial must give each state"):
        kinetics.simulate_traces([[0, 1], [1, 0]], [0, 1], 0.1, (2, 10), 0.1, initial=initial)
