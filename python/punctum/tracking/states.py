"""Choosing the number of states, and whether the stated errors can be believed."""

import math
from dataclasses import replace

import numpy as np

from punctum.support.types import Floats
from punctum.tracking.jumps import Jumps
from punctum.tracking.mixture import Fit, Mixture, fit_mixture
from punctum.tracking.pieces import SIZES, Pieces

MOST_STATES = 6

_MOST_PIECES = 20_000  # on which the choices are made; any state that is admitted shows in far fewer
_ROUGHLY = 0.25  # the gain of a round in log likelihood at which a trial ends; far below the price of a state
_SLOWEST_PART = 0.1  # of the pieces, from whose jumps the errors of a table without any are first guessed
_LEAST_SQUARE = 1e-6  # nm²; keeps the logarithm of a jump of zero finite

# Wrong links invent states that are small, or close to a true one. These limits are empirical.
_LEAST_SHARE = 0.08  # of the jumps
_LEAST_RATIO = 2  # of two coefficients
_APART = 10  # a state may be smaller if the variance of its jumps differs so many times from every other's

_FIRST_SWITCHING = 0.02  # the weight with which the pieces that switch start out

_NEARLY_STILL = 4  # a state shows the errors if its motion adds at most so many times their variance to a jump
_MOST_UNDERSTATED = 5  # no program's errors are too small by a larger factor
_TOLERATED = 1.1  # a factor on the errors within which those of the table are kept


def choose_mixture(jumps: Jumps, states: int | None) -> Fit:
    """A rough fit, with the number of states that is given or that the tracks show."""
    pieces = Pieces.of(jumps, most=_MOST_PIECES)
    is_free = np.zeros(2, bool)
    is_free[: len(jumps.is_stated)] = np.logical_not(jumps.is_stated)
    guessed_variance = max(np.quantile(pieces.mean_squares, _SLOWEST_PART) / 2, _LEAST_SQUARE)
    factors = np.where(is_free, guessed_variance, 1.0)
    stated = Mixture(np.zeros(1), np.ones((1, SIZES)), factors, is_free)
    fit = _with_states(pieces, stated, states)
    rescaled = _with_measured_errors(fit)
    if rescaled is None:
        return fit
    return _with_states(pieces, rescaled, states)


def _with_states(pieces: Pieces, errors: Mixture, states: int | None) -> Fit:
    """Adds states for as long as the Bayesian information criterion asks for them, and they can be real."""
    sizes = int(np.count_nonzero(np.bincount(pieces.sizes)))
    fit = _with_switches(fit_mixture(pieces, _start(pieces, errors, states or 1), _ROUGHLY))
    while states is None and fit.mixture.states < MOST_STATES:
        richer = fit_mixture(pieces, _start(pieces, errors, fit.mixture.states + 1), _ROUGHLY)
        if not _is_credible(richer):
            break
        richer = _with_switches(richer)
        if not (_is_worth(richer, fit, 1 + sizes) and _is_credible(richer)):
            break
        fit = richer
    return fit


def _with_switches(fit: Fit) -> Fit:
    """The fit with pieces that switch between its states, if the tracks show such. They would pass for a state."""
    if fit.mixture.states == 1:
        return fit
    weights = np.vstack([(1 - _FIRST_SWITCHING) * fit.mixture.weights, np.full(SIZES, _FIRST_SWITCHING)])
    switching = fit_mixture(replace(fit.pieces, may_switch=True), replace(fit.mixture, weights=weights), _ROUGHLY)
    return switching if _is_worth(switching, fit, 1) else fit


def _start(pieces: Pieces, errors: Mixture, states: int) -> Mixture:
    """States whose jumps are evenly spaced on a logarithmic scale, over the range that the pieces span."""
    noise = errors.factors[0] * pieces.noise
    squares = np.maximum(pieces.mean_squares, noise)
    low, high = np.quantile(squares, [0.01, 0.999])
    variances = np.geomspace(low, max(high, _LEAST_RATIO * low), 2 * states + 1)[1::2]
    spreads = (variances - noise) / pieces.jumps.seen_time
    return replace(errors, spreads=spreads, weights=np.full((states, SIZES), 1 / states))


def _is_worth(richer: Fit, plain: Fit, parameters: int) -> bool:
    return richer.log_likelihood - plain.log_likelihood > parameters * math.log(len(plain.pieces) + 1) / 2


def _is_credible(fit: Fit) -> bool:
    spreads = fit.mixture.spreads
    if (spreads[1:] <= _LEAST_RATIO * spreads[:-1]).any():
        return False
    variances = _motions(fit) + fit.mixture.factors[0] * fit.pieces.noise
    is_step_wide = variances[1:] > _APART * variances[:-1]
    is_apart = np.append(is_step_wide, True) & np.append(True, is_step_wide)
    is_large = fit.jump_counts >= _LEAST_SHARE * fit.jump_counts.sum()
    return bool((is_large | is_apart).all())


def _motions(fit: Fit) -> Floats:
    """The variance that each state's motion adds to a jump."""
    return fit.mixture.spreads * fit.pieces.jumps.seen_time


def _with_measured_errors(fit: Fit) -> Mixture | None:
    """The mixture with a factor on the stated errors, if molecules that hardly move show that those are wrong.

    Errors that are too small would otherwise pass for slow diffusion. Fast molecules cannot show this: in them, wrong
    links look like errors too.
    """
    jumps = fit.pieces.jumps
    if not any(jumps.is_stated) or 1 + _motion_over_noise(fit) > (1 + _NEARLY_STILL) * _MOST_UNDERSTATED**2:
        return None
    is_free = np.arange(2) < len(jumps.is_stated)
    freed = fit_mixture(fit.pieces, replace(fit.mixture, is_free=is_free), _ROUGHLY)
    scales = np.sqrt(freed.mixture.factors[is_free & ~fit.mixture.is_free])
    is_shown = _motion_over_noise(freed) <= _NEARLY_STILL and _is_worth(freed, fit, len(scales))
    return freed.mixture if is_shown and np.abs(np.log(scales)).max() > math.log(_TOLERATED) else None


def _motion_over_noise(fit: Fit) -> float:
    """In the jumps of the slowest state, as a ratio of variances."""
    return float(_motions(fit)[0] / (fit.mixture.factors[0] * fit.pieces.noise))
