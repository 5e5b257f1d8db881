import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit

from punctum.kinetics import fit_dwell_times, simulate_dwells
from punctum.kinetics.observed import observe

CASES = {
    "fast": ([1.5], [1]),
    "slow": ([100], [1]),
    "two": ([3, 60], [0.7, 0.3]),
    "three": ([2, 15, 120], [0.5, 0.3, 0.2]),
}
each_case = pytest.mark.parametrize(("lifetimes", "fractions"), CASES.values(), ids=CASES)


def plain_likelihood(times, censored, rates, fractions, frames, lower, upper=np.inf):
    """Dwell by dwell, in the shares of all events."""
    t, k, a = np.asarray(times)[:, None], np.asarray(rates), np.asarray(fractions)

    def at_least(n):
        return np.exp(-k * n) * (np.expm1(k) / k if frames else 1) @ a

    density = at_least(t) - at_least(t + 1) if frames else k * np.exp(-k * t) @ a
    return np.log(np.where(censored, at_least(t), density) / (at_least(lower) - at_least(upper + frames))).sum()


def continuous_dwells(n, seed):
    rng = np.random.default_rng(seed)
    return rng.exponential(rng.choice([0.3, 6], n, p=[0.7, 0.3]))


def test_worked_example():
    fit = fit_dwell_times([2, 2, 3, 4, 4, 6, 9, 15, 5, 12], frame_time=1, censored=[0] * 8 + [1] * 2)
    assert (*fit.rates, fit.log_likelihood, fit.bic) == pytest.approx((0.174353387, -21.98349397, 46.26957303))


@each_case
def test_a_thousand_dwells_give_no_bias_and_honest_intervals(lifetimes, fractions):
    rates, count, fits = 1 / np.array(lifetimes), len(lifetimes), []
    seen = np.multiply(fractions, -np.expm1(-rates) * np.exp(-rates) / rates)
    for seed in range(400):
        fits.append(fit := fit_dwell_times(simulate_dwells(lifetimes, fractions, 1000, 1, seed=seed), count))
        assert fit.log_likelihood > fit.observed.core.climb(np.log([*seen, *rates])).log_likelihood - 1e-4

    def of(name):
        return np.array([getattr(fit, name) for fit in fits])

    assert np.median(of("lifetimes"), axis=0) == pytest.approx(lifetimes, rel=0.03)
    covered = [np.abs(np.log(of("rates") / rates)) < 1.96 * of("rate_errors") / of("rates")]
    covered.append((of("rate_intervals")[..., 0] < rates) & (rates < of("rate_intervals")[..., 1]))
    if count > 1:
        found, intervals = of("fractions"), of("fraction_intervals")
        covered.append(np.abs(logit(found) - logit(fractions)) < 1.96 * of("fraction_errors") / (found * (1 - found)))
        covered.append((intervals[..., 0] < fractions) & (fractions < intervals[..., 1]))
    coverage = np.mean(covered, axis=1)
    assert np.all((coverage >= 0.91) & (coverage <= 0.99)), coverage


@each_case
@pytest.mark.parametrize("n", [1000, 100_000])
def test_bic_finds_the_components(lifetimes, fractions, n):
    fits = [fit_dwell_times(simulate_dwells(lifetimes, fractions, n, 1, seed=seed)) for seed in range(100)]
    right = [fit for fit in fits if fit.components == len(lifetimes)]
    assert len(right) >= 95
    if n > 1000:
        assert np.median([fit.lifetimes for fit in right], axis=0) == pytest.approx(lifetimes, rel=0.005)
    assert list(right[0].fits) == [1, 2, 3, 4]
    assert right[0].bic == min(fit.bic for fit in right[0].fits.values())
    assert right[0].notes == []


@pytest.mark.parametrize("frames", [True, False])
@pytest.mark.parametrize("upper", [np.inf, 60])
def test_likelihood_derivatives_and_em(frames, upper):
    table = simulate_dwells([3, 40], [0.6, 0.4], 3000, 1, seed=1)
    times = table.duration.to_numpy() + (0 if frames else np.random.default_rng(0).random(3000))
    censored = table.censored.to_numpy() & (upper == np.inf)
    fit = fit_dwell_times(times, 2, 1, censored, min_time=3, max_time=upper, continuous=not frames)
    kept = (times >= 3) & (times <= upper)
    plain = plain_likelihood(times[kept], censored[kept], fit.rates, fit.fractions, frames, 3, upper)
    assert fit.log_likelihood == pytest.approx(plain, abs=1e-4)

    core, at = fit.observed.core, fit.parameters + np.array([0.5, 0, 0.4, -0.6])
    for function in (core.log_likelihood, lambda at: core.quantity(at, 0)):
        _, gradient, hessian = function(at)
        for index, step in enumerate(1e-5 * np.eye(4)):
            above, below = function(at + step), function(at - step)
            assert gradient[index] == pytest.approx((above[0] - below[0]) / 2e-5, rel=1e-5)
            assert not hessian.size or hessian[index] == pytest.approx((above[1] - below[1]) / 2e-5, rel=1e-5)
    values = [core.log_likelihood(at := core.em_step(at))[0] for _ in range(20)]
    assert np.all(np.diff(values) > -1e-9)


def test_profile_intervals_end_where_the_likelihood_has_fallen():
    table = simulate_dwells([3, 30], [0.7, 0.3], 300, 1, seed=2)
    fit = fit_dwell_times(table, 2)

    def fall(parts, start):
        def cost(free):
            fast, slow, share = parts(*free)
            return -plain_likelihood(table.duration, table.censored, [fast, slow], [share, 1 - share], True, 2)

        return 2 * (minimize(cost, start, method="Nelder-Mead").fun + fit.log_likelihood)

    for end in fit.rate_intervals[0]:
        assert fall(lambda a, b, end=end: (end, np.exp(a), expit(b)), [-3, 1]) == pytest.approx(3.841, abs=0.005)
    for end in fit.fraction_intervals[0]:
        assert fall(lambda a, b, end=end: (np.exp(a), np.exp(b), end), [-1, -3]) == pytest.approx(3.841, abs=0.005)


def test_continuous_times_cut_at_both_ends():
    fit = fit_dwell_times(continuous_dwells(100_000, 3), min_time=0.2, max_time=8)
    assert np.all(np.abs(fit.rates - [1 / 0.3, 1 / 6]) < 3.5 * fit.rate_errors)
    assert np.all(np.abs(fit.fractions - [0.7, 0.3]) < 3.5 * fit.fraction_errors)


@pytest.mark.parametrize(("truncation", "lower"), [("none", 0), ("half_frame", 0.05), ("free", 0.2)])
def test_papylios_settings(truncation, lower):
    times = simulate_dwells([1], [1], 500, 0.1, seed=4).duration
    fit = fit_dwell_times(times, 1, 0.1, truncation=truncation)
    assert (fit.min_time, *fit.lifetimes) == pytest.approx((lower, times.mean() - lower))
    best = minimize_scalar(lambda k: -plain_likelihood(times, False, [k], [1], False, lower), bounds=(0.1, 5))
    assert fit.bic == pytest.approx(2 * best.fun + (1 + (truncation == "free")) * np.log(500))


@pytest.mark.parametrize(("step", "digits"), [(0.1, 17), (1 / 30, 3)])
def test_the_frame_time_is_found_on_the_dwells(step, digits):
    table = simulate_dwells([4 * step], [1], 500, step, seed=5)
    fit = fit_dwell_times(table.duration.round(digits), censored=table.censored)
    assert fit.rates == pytest.approx(fit_dwell_times(table).rates, rel=1e-3)
    assert fit_dwell_times(continuous_dwells(500, 5)).frame_time is None


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize("upper", [np.inf, 15])
def test_intervals_of_many_continuous_dwells_span_two_errors_each_way(scale, upper):
    fit = fit_dwell_times(scale * continuous_dwells(20_000, 8), max_time=scale * upper)
    assert np.diff(fit.rate_intervals).ravel() == pytest.approx(3.92 * fit.rate_errors, rel=0.01)
    assert np.diff(fit.fraction_intervals).ravel() == pytest.approx(3.92 * fit.fraction_errors, rel=0.01)


def test_the_unit_of_time_does_not_matter():
    times = continuous_dwells(2000, 6)
    assert fit_dwell_times(times * 1e-9).rates == pytest.approx(fit_dwell_times(times).rates * 1e9)


def test_what_cannot_be_measured_is_said():
    stuck = simulate_dwells([3, 1e9], [0.8, 0.2], 1000, 1, seed=7)
    fit = fit_dwell_times(stuck)
    assert (fit.rate_intervals[1, 0], fit.rate_errors[1]) == (0, np.inf)
    assert "component 2 is at its bound" in fit.notes[0]
    assert fit_dwell_times(simulate_dwells([9], [1], 1000, 1, seed=7), 4).notes
    times = continuous_dwells(1000, 7)
    assert "min_time" in fit_dwell_times(times[times > 0.5]).notes[-1]


def test_the_callers_array_is_left_alone():
    times = np.array([2.0, 3, 7, 4])
    observe(times, frame_time=1)
    assert times.tolist() == [2, 3, 7, 4]


@pytest.mark.parametrize(
    ("dwells", "settings", "cause"),
    [
        ([], {}, "empty"),
        ([0.4], {}, "single dwell"),
        ([1, -0.5, 2], {}, "dwell 2 of 3 is -0.5, which is negative"),
        ([1, np.nan], {}, "NaN"),
        ([0.2, 0.35, 0.5], {"frame_time": 0.1}, "0.35 s, which is off the frame grid"),
        ([3, 4], {"censored": [1, 1]}, "all 2 dwells are censored"),
        ([3, 4], {"censored": [1]}, "censored has 1 entries"),
        ([3, 4], {"censored": [0, 2]}, "censored holds 2"),
        ([2, 2, 1], {"frame_time": 1}, "too fast"),
        ([0, 0], {}, "too fast"),
        ([1, 1, 5], {"frame_time": 1}, "1 of the 3 dwells"),
        ([3, 4, 5], {"components": 5}, "components=5"),
        ([3, 4, 5], {"components": 3}, "3 dwells are complete"),
        ([3, 4, 5], {"censored": [0, 0, 1], "max_time": 9}, "complete dwells only"),
        ([3, 4, 5], {"truncation": "half_frame"}, "needs frame_time"),
        ([[3, 4], [5, 6]], {}, "shape"),
    ],
)
def test_bad_input_names_its_cause(dwells, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fit_dwell_times(dwells, **settings)


@pytest.mark.parametrize("frame_time", [None, 1 / 30])
@pytest.mark.parametrize("jitter", [False, True])
def test_rounded_or_jittering_times_are_still_frames(jitter, frame_time):
    table = simulate_dwells([0.1, 2], [0.7, 0.3], 2000, 1 / 30, seed=3)
    times = table.duration.to_numpy()
    times = times + np.random.default_rng(0).normal(0, 2e-4, len(times)) if jitter else times.round(2)
    fit = fit_dwell_times(times, frame_time=frame_time, censored=table.censored)
    assert fit.rates == pytest.approx(fit_dwell_times(table).rates, rel=1e-3)


def test_a_frame_time_that_does_not_suit_the_dwells_is_refused():
    with pytest.raises(ValueError, match=r"multiple of 0\.1 s"):
        fit_dwell_times(simulate_dwells([1], [1], 200, 0.1, seed=3), frame_time=0.05)
    with pytest.raises(ValueError, match="off the frame grid"):
        fit_dwell_times([0.2, 0.31, 0.5], frame_time=0.1)
