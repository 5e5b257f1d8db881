import numpy as np
import pytest

from punctum import _core
from punctum.kinetics import (
    find_dwells,
    fit_each_state,
    fit_hmm,
    fret_efficiency,
    normalize_traces,
    simulate_traces,
    threshold_states,
)
from punctum.kinetics.frame_model import FrameModel, Process
from punctum.kinetics.readings import Readings
from punctum.kinetics.traces import join

RATES = [[0, 1 / 20], [1 / 5, 0]]


def two_states(noise, seed=1, shape=(50, 500), **settings):
    return simulate_traces(RATES, [0, 1], noise, shape, 1, seed=seed, **settings)


def assert_within_errors(fit, rates):
    assert fit.rates.shape == np.shape(rates)
    assert np.all(np.abs(fit.rates - rates) <= 3.5 * fit.rate_errors + 1e-9), fit.rates


@pytest.mark.parametrize(("lifetimes", "noise"), [((5, 20), 0.1), ((5, 20), 0.2), ((5, 20), 0.35), ((1.5, 3), 0.2)])
def test_missed_visits_do_not_bias_the_rates(lifetimes, noise):
    rates = [[0, 10 / lifetimes[0]], [10 / lifetimes[1], 0]]
    fits = [fit_hmm(simulate_traces(rates, [0, 1], noise, (400, 500), 0.1, seed=seed), 0.1, 2) for seed in range(6)]
    assert np.mean([fit.lifetimes for fit in fits], axis=0) == pytest.approx(np.divide(lifetimes, 10), rel=0.03)
    assert all(fit.notes == [] and fit.exposure == 0.1 for fit in fits)


def test_they_do_bias_the_dwells_of_a_threshold():
    states = threshold_states(two_states(0.1, shape=(400, 500)), 0.5)
    assert fit_each_state(find_dwells(states, 1), 1)[0].lifetimes[0] > 1.08 * 20


def test_errors_match_the_scatter():
    fits = [fit_hmm(two_states(0.25, seed, (10, 400)), 1, 2) for seed in range(40)]
    pulls = np.array([(fit.lifetimes - [20, 5]) / fit.lifetime_errors for fit in fits])
    assert pulls.std(axis=0) == pytest.approx(1, abs=3 / np.sqrt(2 * 40))
    assert np.mean([fit.rate_intervals[1, 0, 0] < 0.2 < fit.rate_intervals[1, 0, 1] for fit in fits]) > 0.84


def test_three_states_are_found_and_decoded():
    rates, levels = [[0, 0.1, 0], [0.2, 0, 0.1], [0.02, 0.05, 0]], np.array([0.1, 0.5, 0.9])
    clean = simulate_traces(rates, levels, 0, (30, 500), 1, seed=2)
    fit = fit_hmm(clean + np.random.default_rng(2).normal(0, 0.07, clean.shape), 1)
    assert_within_errors(fit, rates)
    assert fit.levels == pytest.approx(levels, abs=0.005)
    assert np.mean(np.abs(levels[fit.states] - clean) < 0.21) > 0.97


def test_bleaching_becomes_a_state_of_its_own():
    rates = np.array([[0, 0, 0.05], [0, 0, 0], [0.2, 0.02, 0]])
    fit = fit_hmm(simulate_traces(rates, [0, 0, 1], 0.2, (60, 400), 1, initial=[4, 0, 1], seed=3), 1)
    order = [*np.argsort(fit.lifetimes[:2]), 2]
    assert_within_errors(fit, rates[np.ix_(order, order)])


def spoiled(kind, rng):
    clean = two_states(0).clip(0, 1)
    noisy = clean + rng.normal(0, 0.15, clean.shape)
    lit = np.arange(500) < rng.exponential(400, (50, 1))
    return {
        "poisson": lambda: rng.poisson(2 + 10 * clean),
        "clipped": lambda: noisy.clip(0),
        "spikes and gaps": lambda: noisy + rng.choice([0, 50, np.nan], clean.shape, p=[0.95, 0.002, 0.048]),
        "short exposure": lambda: two_states(0.15, exposure=0.01),
        "unequal brightness": lambda: normalize_traces(clean * rng.uniform(0.7, 1.5, (50, 1)) + noisy - clean),
        "bleaching fret": lambda: fret_efficiency(
            *(lit * share + rng.normal(0, 0.1, clean.shape) for share in (0.8 - 0.6 * clean, 0.2 + 0.6 * clean))
        ),
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["poisson", "clipped", "spikes and gaps", "short exposure", "unequal brightness", "bleaching fret"]
)
def test_real_noise_adds_no_state_and_no_bias(kind):
    assert_within_errors(fit_hmm(spoiled(kind, np.random.default_rng(4)), 1), RATES)


def test_noise_alone_is_one_state():
    fit = fit_hmm(np.random.default_rng(5).normal(size=5000), 1)
    assert (fit.lifetimes.tolist(), fit.notes) == ([np.inf], ["the traces show one state, and no switching"])


def test_ragged_traces_and_threads():
    traces = [trace[: 5 * index] for index, trace in enumerate(two_states(0.2, shape=(300, 1500)))]
    traces[9][3] = np.nan
    one, two = (fit_hmm(traces, 1, 2, threads=threads) for threads in (1, 2))
    assert np.array_equal(one.rates, two.rates)
    assert list(map(len, one.states)) == list(map(len, traces))
    assert np.flatnonzero(one.states[9] < 0).tolist() == [3]


@pytest.mark.parametrize("count", [2, 4])
def test_the_gradient_matches_differences(count):
    rng, traces = np.random.default_rng(6), two_states(0.2, shape=(3, 400)).clip(0, 1.1)
    traces[0, 5] = np.nan
    model = FrameModel(Readings.of(join("traces", traces)), 0.7, 1)
    each = rng.uniform([[3.5], [0.1], [-1], [0.3]], [[4.5], [0.5], [1], [0.7]], (4, count))
    process = Process(rng.uniform(0.2, 0.6, (count, count)) * (1 - np.eye(count)), np.linspace(20, 450, count), *each)
    at = process.pack()
    values = [
        [model.log_likelihood(process.unpack(at + way * step))[0] for way in (-1, 1)] for step in 1e-5 * np.eye(len(at))
    ]
    assert model.log_likelihood(process)[1].pack() == pytest.approx(np.diff(values).ravel() / 2e-5, rel=1e-4, abs=1e-5)


def test_coarser_bins_keep_the_likelihood():
    fine = Readings.of(join("traces", two_states(0.2, shape=(10, 400))))
    coarse = fine.coarsened(20)
    assert len(coarse.centres) < len(fine.centres) / 10
    levels = (np.array([0, 1]) - fine.origin) / fine.width
    process = Process(0.3 - 0.3 * np.eye(2), levels, *np.outer([np.log(0.2 / fine.width), 0.1, 0, 0.7], [1, 1]))
    values = [FrameModel(readings, 1, 1).log_likelihood(process)[0] for readings in (fine, coarse)]
    # Rounding moves a frame's term by about width / (sigma sqrt(12)), which is 0.13 here; this is five deviations.
    assert values[1] == pytest.approx(values[0], abs=5 * 0.13 * np.sqrt(4000))


def test_the_core_multiplies_the_matrices():
    rng = np.random.default_rng(7)
    table, symbols, initial = rng.uniform(0, 0.01, (5, 3, 3)), rng.integers(0, 5, 900, np.uint16), np.ones(3) / 3
    expected, row = 0, initial
    for matrix in table[symbols]:
        row = row @ matrix
        expected, row = expected + np.log(row.sum()), row / row.sum()
    assert _core.kinetics.chain_likelihood(initial, table, symbols, np.array([0, 900]), 1)[0] == pytest.approx(expected)
    with pytest.raises(ValueError, match="beyond the table"):
        _core.kinetics.chain_likelihood(initial, table[:4], symbols, np.array([0, 900]), 1)


@pytest.mark.parametrize(
    ("traces", "settings", "cause"),
    [
        ([], {}, "empty"),
        ([1, 2, 3], {}, "3 usable frames"),
        (np.ones(50), {}, "no switching"),
        (np.ones((2, 3, 50)), {}, "shape"),
        (np.arange(50), {"states": 7}, "states=7"),
        (np.arange(50), {"exposure": 2}, "at most frame_time"),
    ],
)
def test_bad_input_names_its_cause(traces, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fit_hmm(traces, 1, **settings)


def test_each_molecule_has_its_own_levels_and_noise():
    rng = np.random.default_rng(8)
    levels, noise = rng.normal([0.3, 0.7], 0.05, (40, 2)), 0.05 * rng.lognormal(0, 0.25, (40, 1))
    clean = levels[:, :1] + np.diff(levels) * two_states(0, shape=(40, 400))
    fit = fit_hmm(clean + noise * rng.normal(size=clean.shape), 1)
    assert_within_errors(fit, RATES)
    assert fit.describes_traces
    assert np.std(fit.own_levels - levels) < 3 * 0.05 / np.sqrt(50)  # the rarer state has about 50 whole frames
    assert np.corrcoef(fit.own_noise[:, 0], noise[:, 0])[0, 1] > 0.9


def test_groups_of_static_molecules_stay_states():
    rng = np.random.default_rng(9)
    traces = np.repeat([0.25, 0.55, 0.9], 12)[:, None] + rng.normal(0, 0.02, (36, 1)) + rng.normal(0, 0.06, (36, 100))
    assert fit_hmm(traces, 1).levels == pytest.approx([0.25, 0.55, 0.9], abs=4 * 0.02 / np.sqrt(12))


@pytest.mark.parametrize("clean", [np.repeat(np.arange(20), 25), np.arange(2000) // 20 % 2], ids=["stairs", "clock"])
def test_a_model_that_does_not_describe_the_traces_says_so(clean):
    fit = fit_hmm(clean + np.random.default_rng(10).normal(0, 0.1, len(clean)), 1)
    assert not fit.describes_traces
    assert fit.notes[0].startswith("the model does not describe")
    assert not any("no switching" in note for note in fit.notes)
