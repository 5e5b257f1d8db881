"""Fitting dwell times with a mixture of exponentials."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum._core.kinetics import MAX_COMPONENTS, Mixture
from punctum.errors import Argument, InputError, InputTypeError, Message
from punctum.kinetics.dwells import dwell_record
from punctum.kinetics.observed import FRAME_ROUNDING, MIN_FRAMES, Observed, observe
from punctum.kinetics.uncertainty import Z95, standard_errors, with_spread
from punctum.support import checks
from punctum.support.types import Floats, Mask

_AT_BOUND = 1e-6  # a logarithm of a rate that is this close to its bound's is on it
_UNLIKELY = 1e-6  # a chance under this is not put down to luck
_TINY = 1e-300  # stands for 0 in a product with an error that may be infinite

# The search for the end of a profile interval, in logarithms of rates and logits of fractions.
_OPEN = 30  # a profile that has not fallen this far from the estimate never will
_LONGEST_FIRST_STEP = 0.5  # a larger standard error says little about the profile's shape
_STIFFNESS = 30  # holds a quantity in place, in units of the likelihood's own curvature
_PROFILE_TOLERANCE = 1e-4  # standard errors
_MOST_PROFILE_STEPS = 40
_LEAST_FALL = 1e-12  # of the log-likelihood; it keeps the next step finite
_MOST_GROWTH = 2  # of the distance, in one step
_OVERSHOOT = 1.1  # until the end is bracketed, a step aims past it
_NEARLY_THERE = 0.95  # but not from this share of the way on

_DWELLS = Argument("dwells")


@dataclass(frozen=True, eq=False, repr=False)
class DwellFit:
    """A mixture of exponentials. Each array has an entry a component, the fastest first.

    Errors are standard errors from the observed information, and infinite where that is singular. Intervals hold 95%
    and come from the profile likelihood; an end that the data leave open is 0, 1 or infinity.
    """

    observed: Observed
    parameters: Floats
    """As the core holds them: logits of the observed fractions, then logarithms of the rates in `observed.unit`."""
    log_likelihood: float
    bic: float
    converged: bool
    fits: dict[int, "DwellFit"] = field(default_factory=dict)
    """Every fit that was tried, by its number of components."""

    @property
    def components(self) -> int:
        return len(self.parameters) // 2

    @property
    def frame_time(self) -> float | None:
        """It is None if the times were taken as continuous."""
        return self.observed.unit if self.observed.is_in_frames else None

    @property
    def min_time(self) -> float:
        return self.observed.lower * self.observed.unit

    @property
    def rates(self) -> Floats:
        return self._to_rates(self.parameters[self.components :])

    @property
    def lifetimes(self) -> Floats:
        return 1 / self.rates

    @property
    def fractions(self) -> Floats:
        """Shares of all events, with those too short or too long to be seen: an extrapolation."""
        return _logistic(self._estimates[0][: self.components])

    @property
    def observed_fractions(self) -> Floats:
        """Shares of the dwells that were fitted."""
        logits = self.parameters[: self.components]
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits)))

    @property
    def rate_errors(self) -> Floats:
        return self.rates * self._estimates[1][self.components :]

    @property
    def fraction_errors(self) -> Floats:
        fractions = self.fractions
        return np.maximum(fractions * (1 - fractions), _TINY) * self._estimates[1][: self.components]

    @cached_property
    def rate_intervals(self) -> Floats:
        """The low and the high end for each component."""
        return self._to_rates(self._profiles(self.components))

    @cached_property
    def fraction_intervals(self) -> Floats:
        """The low and the high end for each component."""
        return _logistic(self._profiles(0)) if self.components > 1 else np.ones((1, 2))

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt the fit, in words."""
        return [str(doubt) for doubt in self.doubts]

    @property
    def doubts(self) -> list[Message]:
        """The `notes`, for a front end to spell."""
        doubts = []
        if not self.converged:
            doubts.append(Message("the fit did not converge"))
        for index, is_at_bound in enumerate(self._is_at_bound):
            number = index + 1
            if is_at_bound:
                doubts.append(
                    Message(f"the rate of component {number} is at its bound: these dwells cannot measure it")
                )
            elif np.isinf(self.rate_intervals[index, 1]) or not self.rate_intervals[index, 0]:
                doubts.append(Message(f"the interval of rate {number} has an open end"))
        if np.isinf(self.rate_errors[~self._is_at_bound]).any():
            doubts.append(Message("the Hessian is singular: the dwells do not support this many components"))
        seen = self.observed
        shortest = (seen.lower + seen.excess.min()) * seen.unit
        if self.survival(shortest) < _UNLIKELY ** (1 / len(seen.excess)):
            problem = f"no dwell is under {shortest:g}, though the fit expects many; "
            doubts.append(
                Message(problem, "if shorter ones could not be seen, give that limit as ", Argument("min_time"))
            )
        return doubts

    def survival(self, times: ArrayLike) -> Floats:
        """The share of the dwells within the limits that last at least these times."""
        seen = self.observed
        rates = np.exp(self.parameters[self.components :])
        excess = np.clip(np.asarray(times, float) / seen.unit - seen.lower, 0, seen.range)[..., None]
        within = (np.exp(-rates * excess) - np.exp(-rates * seen.range)) / -np.expm1(-rates * seen.range)
        return np.asarray(within @ self.observed_fractions)

    def table(self) -> pd.DataFrame:
        """A row a component."""
        return pd.DataFrame(
            {
                "component": np.arange(1, self.components + 1),
                "lifetime": self.lifetimes,
                **with_spread("rate", self.rates, self.rate_errors, self.rate_intervals),
                **with_spread("fraction", self.fractions, self.fraction_errors, self.fraction_intervals),
                "observed_fraction": self.observed_fractions,
            }
        )

    def __repr__(self) -> str:
        shown = (f"{name}={np.array2string(getattr(self, name), precision=4)}" for name in ("rates", "fractions"))
        return f"DwellFit({', '.join(shown)}, bic={self.bic:.1f})"

    def _to_rates(self, logarithms: Floats) -> Floats:
        return np.exp(logarithms) / self.observed.unit

    @property
    def _is_at_bound(self) -> Mask:
        distances = self.parameters[self.components :, None] - np.log(self.observed.rate_bounds)
        return np.asarray(np.abs(distances).min(axis=1) < _AT_BOUND)

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats]:
        """The logits of the fractions and the logarithms of the rates, and their errors."""
        core = self.observed.core
        count = self.components
        values, gradients, _ = zip(*(core.quantity(self.parameters, i) for i in range(2 * count)), strict=True)
        # The fractions sum to 1, so the largest one's logit is held.
        is_free = np.concatenate([np.arange(count) != np.argmax(self.parameters[:count]), ~self._is_at_bound])
        _, _, hessian = core.log_likelihood(self.parameters)
        errors = standard_errors(-hessian[np.ix_(is_free, is_free)], np.array(gradients)[:, is_free])
        errors[count:][self._is_at_bound] = np.inf
        return np.array(values), errors

    def _profiles(self, first: int) -> Floats:
        """The interval of each component's quantity, from index `first` of `_estimates` on."""
        indices = range(first, first + self.components)
        return np.array([[self._profile_end(index, -1), self._profile_end(index, 1)] for index in indices])

    def _profile_end(self, index: int, direction: int) -> float:
        """Where the profile likelihood of one quantity has fallen by 1.92, going in one direction from the estimate."""
        core = self.observed.core
        values, errors = self._estimates
        scale = min(errors[index], _LONGEST_FIRST_STEP)
        peak = core.log_likelihood(self.parameters)[0]  # in the core's unit of time, unlike our own
        start = self.parameters
        distance = Z95 * scale
        inside = 0.0  # the end lies between these two distances
        outside = math.inf
        for _ in range(_MOST_PROFILE_STEPS):
            target = values[index] + direction * distance
            fit = core.climb(start, index, target, _STIFFNESS / scale**2)
            deviations = math.sqrt(2 * max(peak - fit.log_likelihood, _LEAST_FALL))
            if abs(deviations - Z95) < _PROFILE_TOLERANCE or outside - inside < _PROFILE_TOLERANCE * scale:
                break
            if deviations > Z95:
                outside = distance
            elif distance > _OPEN or (index >= self.components and self._passes_bound(target)):
                return direction * math.inf
            else:
                start = fit.parameters
                inside = distance

            is_end_near = outside < math.inf or deviations > _NEARLY_THERE * Z95
            aim = Z95 if is_end_near else _OVERSHOOT * Z95
            distance *= min(aim / deviations, _MOST_GROWTH)
            if not inside < distance < outside:
                distance = (inside + outside) / 2
        return core.quantity(fit.parameters, index)[0]

    def _passes_bound(self, log_rate: float) -> bool:
        slowest, fastest = self.observed.rate_bounds
        return not math.log(slowest) < log_rate < math.log(fastest)


def fit_dwell_times(
    dwells: ArrayLike | pd.DataFrame,
    components: int | Iterable[int] | None = None,
    frame_time: float | None = None,
    censored: ArrayLike | None = None,
    *,
    min_frames: int | None = None,
    min_time: float | None = None,
    max_time: float | None = None,
    continuous: bool = False,
    truncation: str | None = None,
) -> DwellFit:
    """Fit exponentials to dwell times by maximum likelihood. No starting values are needed.

    A visit too short to be seen joins its two neighbours into one dwell, which no fit of dwells can undo. If you have
    the traces, `fit_hmm` is free of that bias.

    Parameters
    ----------
    dwells : array_like or DataFrame
        In seconds; or one state's rows from `find_dwells` or `site_dwells`, which bring their own settings.
    components : int or sequence of int, optional
        From 1 to 4. Of several, and by default of all, the one with the lowest BIC is returned.
    frame_time : float, optional
        The dwells are then whole numbers of frames. By default it is their common step if they clearly have one;
        if not, they are continuous.
    censored : array_like of bool, optional
        True for a dwell whose end was not seen. To leave such dwells out makes slow states look faster.
    min_frames : int, default 2
        Shorter dwells are left out, and the fit allows for it.
    min_time, max_time : float, optional
        Likewise, in seconds and at both ends. Continuous times have no limits by default.
    continuous : bool
        Take the times as exact even if they lie on a grid.
    truncation : {"none", "half_frame", "free"}, optional
        Papylio's model: continuous times, with a lower limit of 0, of half a frame, or of the shortest dwell.
    """
    if isinstance(dwells, pd.DataFrame):
        _check_one_state(dwells)
        if frame_time is None:
            frame_time = dwell_record(dwells).get("frame_time")
        min_frames = _min_frames_of_table(dwells, min_frames, min_time, frame_time)
        if censored is None:
            censored = dwells.get("censored")
        dwells = dwells["duration"]
    observed = observe(
        dwells,
        censored=censored,
        frame_time=frame_time,
        continuous=continuous,
        min_frames=MIN_FRAMES if min_frames is None else min_frames,
        min_time=min_time,
        max_time=max_time,
        truncation=truncation,
    )
    candidates = _component_counts(components, int(np.count_nonzero(~observed.censored)))
    fits = {}
    for count, mixture in enumerate(observed.core.fit(max(candidates)), start=1):
        fits[count] = _scored(mixture, observed, is_limit_free=truncation == "free")
    best = min((fits[count] for count in candidates), key=lambda fit: fit.bic)
    return replace(best, fits=fits)


def fit_each_state(dwells: pd.DataFrame, components: int | None = None, **settings: Any) -> dict[Hashable, DwellFit]:
    """`fit_dwell_times` for each value of a table's column ``state``."""
    if not isinstance(dwells, pd.DataFrame) or "state" not in dwells:
        raise InputTypeError(_DWELLS, " must be a table with a column 'state', as find_dwells returns")
    if dwells.empty:
        raise InputError(_DWELLS, " is empty: no trace shows the start of a dwell")
    fits = {}
    for state, rows in dwells.groupby("state", observed=True):
        try:
            fits[state] = fit_dwell_times(rows, components, **settings)
        except InputError as error:
            raise error.about(f"state {state}") from None
    return fits


def _scored(mixture: Mixture, observed: Observed, *, is_limit_free: bool) -> DwellFit:
    """The core's fit, with its likelihood for times in seconds, and its BIC."""
    log_likelihood = mixture.log_likelihood
    if not observed.is_in_frames:  # a density, unlike a frame's chance, depends on the unit
        _, counts, is_complete = observed.rows
        log_likelihood -= counts[is_complete].sum() * math.log(observed.unit)
    free_parameters = len(mixture.parameters) - 1  # the fractions sum to 1
    if is_limit_free:
        free_parameters += 1
    return DwellFit(
        observed=observed,
        parameters=mixture.parameters,
        log_likelihood=log_likelihood,
        bic=free_parameters * math.log(len(observed.excess)) - 2 * log_likelihood,
        converged=mixture.converged,
    )


def _logistic(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _check_one_state(dwells: pd.DataFrame) -> None:
    if "duration" not in dwells:
        raise InputError(_DWELLS, f" has the columns {list(dwells)[:12]}, but needs 'duration'; or pass one column")
    if "state" in dwells and dwells["state"].nunique() > 1:
        raise InputError(_DWELLS, " holds several states; pass one state's rows, or use fit_each_state")


def _min_frames_of_table(
    dwells: pd.DataFrame, min_frames: int | None, min_time: float | None, frame_time: float | None
) -> int | None:
    """A table's short dwells are gone, so no fit may expect them."""
    least = dwell_record(dwells).get("min_frames")
    if least is None:
        return min_frames
    expects_shorter = (min_frames or least) < least
    if min_time is not None and frame_time:
        expects_shorter |= min_time / frame_time < least - 1 + FRAME_ROUNDING
    if expects_shorter:
        problem = f"the table holds no dwell under {least} frames; to fit those, make it with a lower "
        raise InputError(problem, Argument("min_frames"))
    return least if min_frames is None else min_frames


def _component_counts(components: int | Iterable[int] | None, complete_dwells: int) -> list[int]:
    """The numbers of components to choose from."""
    most = (complete_dwells + 1) // 2  # each parameter needs a dwell
    if components is None:
        return list(range(1, min(most, MAX_COMPONENTS) + 1))
    given = components if isinstance(components, Iterable) and not isinstance(components, str) else [components]
    counts = [checks.whole("components", count, 1, MAX_COMPONENTS) for count in given]
    if not counts or max(counts) > most:
        problem = f" must be from 1 to {most}, since {complete_dwells} dwells are complete"
        raise InputError(Argument("components", components), problem)
    return counts
