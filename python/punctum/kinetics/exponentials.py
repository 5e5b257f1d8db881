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
from punctum.errors import InputError, InputTypeError
from punctum.kinetics.observed import MIN_FRAMES, Observed, observe
from punctum.support import checks
from punctum.support.types import Floats

Z95 = 1.959964
_OPEN = 30  # a profile that has not fallen this far from the estimate, in logarithms or logits, never will


@dataclass(frozen=True, eq=False, repr=False)
class DwellFit:
    """A mixture of exponentials. Each array has an entry a component, the fastest first.

    Errors are standard errors from the observed information, and infinite where that is singular. Intervals hold 95%
    and come from the profile likelihood; an end that the data leave open is 0, 1 or infinity.
    """

    observed: Observed
    parameters: Floats
    """The core's: logits of the observed fractions, then logarithms of the rates in the observed dwells' unit."""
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
        """None if the times were taken as continuous."""
        return self.observed.unit if self.observed.frames else None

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
        return np.maximum(fractions * (1 - fractions), 1e-300) * self._estimates[1][: self.components]

    @cached_property
    def rate_intervals(self) -> Floats:
        """Shape (components, 2)."""
        return self._to_rates(self._profiles(self.components))

    @cached_property
    def fraction_intervals(self) -> Floats:
        """Shape (components, 2)."""
        return _logistic(self._profiles(0)) if self.components > 1 else np.ones((1, 2))

    @property
    def notes(self) -> list[str]:
        """Reasons to doubt the fit, in words."""
        seen = self.observed
        notes = [] if self.converged else ["the fit did not converge"]
        for number, at_bound in enumerate(self._at_bound, start=1):
            if at_bound:
                notes.append(f"the rate of component {number} is at its bound: these dwells cannot measure it")
            elif np.isinf(self.rate_intervals[number - 1, 1]) or not self.rate_intervals[number - 1, 0]:
                notes.append(f"the interval of rate {number} has an open end")
        if np.isinf(self.rate_errors[~self._at_bound]).any():
            notes.append("the Hessian is singular: the dwells do not support this many components")
        shortest = (seen.lower + seen.excess.min()) * seen.unit
        if self.survival(shortest) < 1e-6 ** (1 / len(seen.excess)):
            notes.append(
                f"no dwell is under {shortest:g}, though the fit expects many; if shorter ones could not be seen, "
                "give that limit as min_time (--min-time)"
            )
        return notes

    def survival(self, times: ArrayLike) -> Floats:
        """The share of the dwells within the limits that last at least these times."""
        seen, rates = self.observed, np.exp(self.parameters[self.components :])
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
    def _at_bound(self) -> Any:
        distances = self.parameters[self.components :, None] - np.log(self.observed.rate_bounds)
        return np.abs(distances).min(axis=1) < 1e-6

    @cached_property
    def _estimates(self) -> tuple[Floats, Floats]:
        """The logits of the fractions and the logarithms of the rates, and their errors."""
        core, count = self.observed.core, self.components
        values, gradients, _ = zip(*(core.quantity(self.parameters, i) for i in range(2 * count)), strict=True)
        free = np.concatenate([np.arange(count) != np.argmax(self.parameters[:count]), ~self._at_bound])
        information = -core.log_likelihood(self.parameters)[2][np.ix_(free, free)]
        errors = standard_errors(information, np.array(gradients)[:, free])
        errors[count:][self._at_bound] = np.inf
        return np.array(values), errors

    def _profiles(self, first: int) -> Floats:
        return np.array([[self._profile_end(first + i, way) for way in (-1, 1)] for i in range(self.components)])

    def _profile_end(self, index: int, way: int) -> float:
        """Where the profile likelihood of one quantity has fallen by 1.92, going one `way` from the estimate."""
        core, estimate, scale = self.observed.core, self._estimates[0][index], min(self._estimates[1][index], 0.5)
        start, inside, outside, reach = self.parameters, 0.0, math.inf, Z95 * scale
        peak = core.log_likelihood(start)[0]  # in the core's unit of time, unlike our own
        for _ in range(40):
            fit = core.climb(start, index, estimate + way * reach, 30 / scale**2)
            fall = math.sqrt(2 * max(peak - fit.log_likelihood, 1e-12))
            if abs(fall - Z95) < 1e-4 or outside - inside < 1e-4 * scale:
                break
            if fall > Z95:
                outside = reach
            elif reach > _OPEN or (index >= self.components and self._passes_bound(estimate + way * reach)):
                return way * math.inf
            else:
                start, inside = fit.parameters, reach
            reach *= min(Z95 / fall, 2) if outside < math.inf or fall > 0.95 * Z95 else min(1.1 * Z95 / fall, 2)
            reach = reach if inside < reach < outside else (inside + outside) / 2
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
        if "duration" not in dwells:
            raise InputError(f"dwells has the columns {list(dwells)[:12]}, but needs 'duration'; or pass one column")
        if "state" in dwells and dwells["state"].nunique() > 1:
            raise InputError("dwells holds several states; pass one state's rows, or use fit_each_state")
        frame_time = dwells.attrs.get("frame_time") if frame_time is None else frame_time
        min_frames = _table_limit(dwells, min_frames, min_time, frame_time)
        dwells, censored = dwells["duration"], dwells.get("censored") if censored is None else censored
    min_frames = MIN_FRAMES if min_frames is None else min_frames
    seen = observe(dwells, censored, frame_time, continuous, min_frames, min_time, max_time, truncation)
    wanted = _wanted(components, int(np.count_nonzero(~seen.censored)))

    def result(fit: Mixture) -> DwellFit:
        _, counts, complete = seen.rows
        value = fit.log_likelihood - (0 if seen.frames else counts[complete].sum() * math.log(seen.unit))
        free = len(fit.parameters) - 1 + (truncation == "free")
        return DwellFit(seen, fit.parameters, value, free * math.log(len(seen.excess)) - 2 * value, fit.converged)

    fits = {count: result(fit) for count, fit in enumerate(seen.core.fit(max(wanted)), start=1)}
    return replace(min((fits[count] for count in wanted), key=lambda fit: fit.bic), fits=fits)


def fit_each_state(dwells: pd.DataFrame, components: int | None = None, **settings: Any) -> dict[Hashable, DwellFit]:
    """`fit_dwell_times` for each value of a table's column ``state``."""
    if not isinstance(dwells, pd.DataFrame) or "state" not in dwells:
        raise InputTypeError("dwells must be a table with a column 'state', as find_dwells returns")
    if dwells.empty:
        raise InputError("dwells is empty: no trace shows the start of a dwell")
    fits = {}
    for state, rows in dwells.groupby("state", observed=True):
        try:
            fits[state] = fit_dwell_times(rows, components, **settings)
        except ValueError as error:
            raise InputError(f"state {state}: {error}") from None
    return fits


def standard_errors(information: Floats, gradients: Floats) -> Floats:
    """Of quantities with these gradients, one a row. Infinite for those that move where the likelihood is flat."""
    curvatures, axes = np.linalg.eigh(information)
    along, flat = (gradients @ axes) ** 2, curvatures < 1e-6
    errors = np.sqrt(along[:, ~flat] @ (1 / curvatures[~flat]))
    return np.where(along[:, flat].sum(axis=1) > 1e-4 * along.sum(axis=1), np.inf, errors)


def with_spread(name: str, values: Floats, errors: Floats, intervals: Floats) -> dict[str, Floats]:
    return {name: values, f"{name}_error": errors, f"{name}_low": intervals[:, 0], f"{name}_high": intervals[:, 1]}


def _logistic(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _table_limit(table: pd.DataFrame, min_frames: int | None, min_time: float | None, step: float | None) -> int | None:
    """A table's short dwells are gone, so no fit may expect them."""
    if (least := table.attrs.get("min_frames")) is None:
        return min_frames
    if (min_frames or least) < least or (min_time is not None and step and min_time / step < least - 1 + 1e-6):
        raise InputError(
            f"the table holds no dwell under {least} frames; to fit those, make it with a lower min_frames"
        )
    return least if min_frames is None else min_frames


def _wanted(components: int | Iterable[int] | None, complete: int) -> list[int]:
    most = (complete + 1) // 2  # each parameter needs a dwell
    if components is None:
        return list(range(1, min(most, MAX_COMPONENTS) + 1))
    given = components if isinstance(components, Iterable) and not isinstance(components, str) else [components]
    wanted = [checks.whole("components", count, 1, MAX_COMPONENTS) for count in given]
    if not wanted or max(wanted) > most:
        raise InputError(f"components={components} must be from 1 to {most}, since {complete} dwells are complete")
    return wanted
