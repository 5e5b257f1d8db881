"""How the likelihood of the blinks changes about one guess of the drift, and the Newton step that follows from it.

Each blink is scored under the density of the others. Time is cut finely into bins, which have a value of the drift
each, and coarsely into periods, between which it is counted which blinks are whose neighbours. The field is dealt into
folds, whose disagreement shows how noisy a sum is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from punctum._core.drift import density_sums
from punctum.drift.curves import TINY, Smoother
from punctum.drift.timed_blinks import TimedBlinks
from punctum.support.types import Floats, Indices, Mask

PERIODS = 32
"""The number of bins is a multiple of this."""

CLEAR = 5
"""The density must be more peaked than chance by this many standard deviations."""

Blur = tuple[float, float, float]
"""The sigmas in nm by which the density is widened along x, y and z."""

WIDEST_BLUR: Blur = (40, 40, 300)
"""It covers the error of the coarse path in the plane, and a drift in z that has not been measured yet."""

_LAG = abs(np.arange(PERIODS)[:, None] - np.arange(PERIODS))
_SIGNED_LAG = np.arange(PERIODS) - np.arange(PERIODS)[:, None] + PERIODS
_IDENTITY = np.eye(PERIODS)
_STRETCHES = (_IDENTITY, np.repeat(np.eye(PERIODS // 4), 4, axis=0))  # [period, stretch]: of one period, and of four
_OWN_TIME = 1 / 32  # blinks closer in time may be one molecule, which would only confirm its own place
_FOLDS = 8
_TILE = 500.0  # nm; the squares that are dealt into folds are far wider than a molecule's blinks scatter
_REACH = 3.4  # sigmas, at which a kernel has fallen to 0.3%

# These limits are empirical. Each trades false alarms on sparse samples against missing a real fault.
_BROKEN_SHARE = 1 / 4  # of the expected likeness, below which a recording is broken at some time...
_BROKEN_SIGMAS = 4  # ...if the shortfall is so significant,
_BROKEN_WITHIN = 0.45  # ...and no further from the middle of the likeness than this
_LOST_RATIO = 3  # a period is lost if its curvature is so many times less than usual...
_LOST_SIGMAS = 3  # ...even with so many standard deviations added
_CHANCE_TAIL = 0.03  # the share of the ties, at the longest lags, that is put down to chance
_PRIOR_PAIRS = 4  # for each two periods, so many pairs are assumed to behave as is usual for their lag

_LOST_WEIGHT = 0.1  # a lost period may yet be drawn back while the path is sought...
_FINAL_LOST_WEIGHT = 1e-4  # ...but it must not narrow the band at the end
_STEP_DAMPING = 0.03  # keeps a step short along what the data hardly fix
_BAND_DAMPING = 0.003  # less, so that the band shows that looseness
_FEWEST_DEGREES = 4  # of freedom, from which to judge the folds' disagreement


@dataclass(frozen=True)
class AxisStep:
    """The drift along one axis after a Newton step, with its standard error in each bin."""

    curve: Floats
    band: Floats
    significance: float
    """The curve's root mean square over its band's, or 0 if a constant explains the readings as well."""


@dataclass(frozen=True)
class _PartnerMeans:
    """Averages curves over the times of each period's neighbours."""

    ties: Floats
    """``[period, period of a neighbour]``, with rows that add up to 1."""
    shares: Floats
    """``[period, bin in it]``, likewise."""

    def __call__(self, curves: Floats) -> Floats:
        """From ``[bin, curve]`` to ``[period, curve]``."""
        period_means = self.shares[:, None] @ curves.reshape(*self.shares.shape, -1)
        return np.asarray(self.ties @ period_means[:, 0])


@dataclass(frozen=True)
class _Solution:
    """A Newton step, and the parts of it that its band is worked out from."""

    curve: Floats
    has_drift: bool
    smoother: Smoother
    readings: Floats
    bin_curvature: Floats
    partner_means: _PartnerMeans
    responses: Floats
    """``[period, bin]``: how the smoothed curve answers when a period's readings rise by 1."""
    coupling: Floats


@dataclass(frozen=True)
class Scores:
    """The core's `DensitySums` at one guess of the drift. The first two are ``[axis, fold, bin]``."""

    fine_score: Floats
    fine_precision: Floats
    score: Floats
    """``[axis, fold, period]``, as are the next four."""
    precision: Floats
    curvature: Floats
    score_squared: Floats
    curvature_squared: Floats
    partners: Floats
    """``[period, period of a neighbour, 2]``: the lateral curvature, and its square."""
    drift: Floats
    blur: Blur

    @classmethod
    def of(cls, blinks: TimedBlinks, drift: Floats, blur: Blur, threads: int) -> "Scores":
        by_bin, by_period, partners = density_sums(
            list(blinks.without_drift(drift).positions),
            list(blinks.errors),
            layer=blinks.channel,
            time=blinks.time,
            own_time=_OWN_TIME,
            blur=blur,
            reach=_REACH * blinks.widest_kernel(blur[0]),
            bins=drift.shape[1],
            periods=PERIODS,
            folds=_FOLDS,
            tile=_TILE,
            threads=threads,
        )
        fine_score, fine_precision = by_bin.reshape(-1, len(drift), _FOLDS, drift.shape[1])
        score, precision, curvature, score_squared, curvature_squared = by_period.reshape(
            -1, len(drift), _FOLDS, PERIODS
        )
        return cls(
            fine_score=fine_score,
            fine_precision=fine_precision,
            score=score,
            precision=precision,
            curvature=curvature,
            score_squared=score_squared,
            curvature_squared=curvature_squared,
            partners=partners.reshape(PERIODS, PERIODS, 2),
            drift=drift,
            blur=blur,
        )

    def clarity(self, axis: int) -> float:
        """The curvature, in standard deviations of what points at random would give. x and y count together."""
        return self._clarities[axis == 2]

    @cached_property
    def _clarities(self) -> list[float]:
        """In the plane, and along z."""
        curvature, squares = (
            np.add.reduceat(term.sum(axis=(1, 2)), range(0, len(term), 2))
            for term in (self.curvature, self.curvature_squared)
        )
        return list(curvature / np.sqrt(2 * self._lateral_overdispersion * squares + TINY))

    def information(self, axis: int) -> float:
        """The inverse variance with which the scores would measure a shift along this axis."""
        return float(max(self.curvature[axis].sum(), 0) ** 2 / (self.score_squared[axis].sum() + 1e-12))

    def break_time(self) -> float | None:
        """A time that no likeness reaches across, though there is enough on either side of it."""
        likeness, squares = (self.partners + self.partners.transpose(1, 0, 2)).transpose(2, 0, 1)
        by_period = np.maximum(likeness.sum(axis=1), 0)
        shares = np.outer(by_period, by_period)
        usual = shares * (_sum_by_lag(likeness) / np.maximum(_sum_by_lag(shares), TINY))[_LAG]
        found = _sum_across(likeness)
        expected = _sum_across(usual)
        variance = 2 * self._lateral_overdispersion * np.maximum(expected, 0) * squares.sum() / likeness.sum()
        share_before = np.cumsum(likeness.sum(axis=1))[:-1] / likeness.sum()
        is_broken = (
            (found < _BROKEN_SHARE * expected)
            & (expected - found > _BROKEN_SIGMAS * np.sqrt(variance))
            & (abs(share_before - 0.5) < _BROKEN_WITHIN)
        )
        if not is_broken.any():
            return None
        return float(np.median(np.flatnonzero(is_broken)) + 1) / PERIODS

    def trial_step(self, axis: int) -> Floats:
        """The drift after a Newton step towards the likeliest smooth curve, if the axis tells anything."""
        if not self._is_informative(axis):
            return np.asarray(self.drift[axis])
        return self._solve(axis, _LOST_WEIGHT).curve

    def final_step(self, axis: int) -> AxisStep:
        """The same step with its band. An axis that tells nothing gets no drift, and an infinite band."""
        if not self._is_informative(axis):
            return AxisStep(curve=0 * self.drift[axis], band=np.full(self.drift.shape[1], np.inf), significance=0)
        solution = self._solve(axis, _FINAL_LOST_WEIGHT)
        variance = solution.smoother.variance() + self._slow_variance(axis, solution)
        significance = 0.0
        if solution.has_drift:
            weights = solution.smoother.weights
            significance = float(np.sqrt(weights @ solution.curve**2 / (weights @ variance)))
        return AxisStep(curve=solution.curve, band=np.sqrt(variance), significance=significance)

    def _is_informative(self, axis: int) -> bool:
        return not (self.clarity(axis) < CLEAR / 2 or self.curvature[axis].sum() <= 0)

    def _solve(self, axis: int, lost_weight: float) -> _Solution:
        drift = self.drift[axis]
        is_lost = self._is_lost(axis)
        # A bin's own curvature is too noisy to divide by, so its precision stands in, scaled to the same total.
        scale = self.curvature[axis][:, ~is_lost].sum() / self.precision[axis][:, ~is_lost].sum()
        bin_curvature = scale * self.fine_precision[axis].sum(axis=0)
        readings = drift - self.fine_score[axis].sum(axis=0) / np.maximum(bin_curvature, TINY)
        variance_per_curvature = self.score_squared[axis].sum() * self._overdispersions[axis] / bin_curvature.sum()
        weights = bin_curvature / (variance_per_curvature + 1e-6)
        by_period = weights.reshape(PERIODS, -1)
        by_period[is_lost] *= lost_weight
        smoother, has_drift = Smoother.best(readings, weights)

        # A reading is relative to its partners, which move too. Solve for how far they move, period by period.
        shares = by_period / np.maximum(by_period.sum(axis=1, keepdims=True), TINY)
        partner_means = _PartnerMeans(ties=self._ties, shares=shares)
        uncoupled = smoother(readings)
        responses = smoother(np.repeat(_IDENTITY, len(drift) // PERIODS, axis=0).T)
        coupling = _IDENTITY - partner_means(responses.T)
        moved = _solve_damped(coupling, partner_means((uncoupled - drift)[:, None]), _STEP_DAMPING)
        curve = uncoupled + moved[:, 0] @ responses
        curve -= weights @ curve / weights.sum()
        return _Solution(
            curve=curve,
            has_drift=has_drift,
            smoother=smoother,
            readings=readings,
            bin_curvature=bin_curvature,
            partner_means=partner_means,
            responses=responses,
            coupling=coupling,
        )

    def _slow_variance(self, axis: int, solution: _Solution) -> Floats:
        """The variance that the coupling adds in each bin.

        Where molecules are seen again only for a short while, slow errors add up. Each fold's scores, sent the same
        way as the readings, show by how much.
        """
        fold_shares = self.fine_precision[axis] / np.maximum(self.fine_precision[axis].sum(axis=0), TINY)
        common = fold_shares * (solution.readings - self.drift[axis])
        noise = self.fine_score[axis] / np.maximum(solution.bin_curvature, TINY) + common
        partner_noise = solution.partner_means(solution.smoother(noise).T)
        errors = _solve_damped(solution.coupling, partner_noise, _BAND_DAMPING).T @ solution.responses
        errors -= np.average(errors, axis=1, weights=solution.smoother.weights)[:, None]
        return np.asarray((errors**2).sum(axis=0) * _FOLDS / (_FOLDS - 1))

    @cached_property
    def _ties(self) -> Floats:
        """How firmly each period is tied to each other, as shares of its ties."""
        likeness = self.partners[..., 0]
        # If molecules are seen only for a while, pairs at long lags are chance, and would hide how loose the chain is.
        from_lag_on = np.cumsum(_sum_by_lag(likeness)[::-1])[::-1]
        is_real_lag = from_lag_on >= _CHANCE_TAIL * from_lag_on[0]
        ties = np.where(is_real_lag[_LAG], np.maximum(likeness, 0), 0)
        # A few partners drawn by lot can form a closed circle by chance, so they lean on what is usual for their lag.
        totals = ties.sum(axis=1)
        shares = totals[:, None] * totals
        rates = _sum_by_lag(ties, _SIGNED_LAG) / (_sum_by_lag(shares, _SIGNED_LAG) + TINY)
        effective_pairs = totals.sum() ** 2 / (self.partners[..., 1].sum() + TINY)
        ties += shares * rates[_SIGNED_LAG] * (_PRIOR_PAIRS * PERIODS**2 / (effective_pairs + 1))
        ties += 1e-6 * ties.mean() + TINY  # no period is left without any tie
        return np.asarray(ties / ties.sum(axis=1, keepdims=True))

    def _is_lost(self, axis: int) -> Mask:
        """For each period, whether its points lie on no peak of the density."""
        curvature = self.curvature[axis].sum(axis=0)
        precision = self.precision[axis].sum(axis=0)
        noise = np.sqrt(self._lateral_overdispersion * self.curvature_squared[axis].sum(axis=0))
        usual = curvature.sum() / precision.sum() * precision
        return np.asarray(curvature + _LOST_SIGMAS * noise < usual / _LOST_RATIO)

    @cached_property
    def _lateral_overdispersion(self) -> float:
        return (self._overdispersions[0] + self._overdispersions[1]) / 2

    @cached_property
    def _overdispersions(self) -> list[float]:
        """For each axis, the variance of a sum of scores, over what it would be if they were independent.

        One molecule's blinks err together, and so may one part of the field. That shows as disagreement between the
        folds over stretches of time, and must not be taken for drift.
        """
        largest = np.ones(len(self.drift))
        independent = self.score_squared.sum(axis=(1, 2)) / np.maximum(self.precision.sum(axis=(1, 2)), TINY) + 1e-12
        for stretches in _STRETCHES:
            score = self.score @ stretches
            weight = np.maximum(self.precision @ stretches, TINY)
            degrees = np.maximum((weight > TINY).sum(axis=1) - 1, 0).sum(axis=1)
            misfit = ((score**2 / weight).sum(axis=1) - score.sum(axis=1) ** 2 / weight.sum(axis=1)).sum(axis=1)
            chance_misfit = degrees + np.sqrt(2 * degrees)  # a chi-square's mean and one standard deviation
            chance_misfit[degrees < _FEWEST_DEGREES] = np.inf
            largest = np.maximum(largest, misfit / chance_misfit / independent)
        return list(largest.tolist())


def _sum_by_lag(matrix: Floats, lag: Indices = _LAG) -> Floats:
    return np.asarray(np.bincount(lag.ravel(), matrix.ravel()), np.float64)


def _sum_across(matrix: Floats) -> Floats:
    """For each boundary between periods, the sum over the pairs of periods that it parts."""
    from_column_on = np.cumsum(matrix[:, ::-1], axis=1)[:, ::-1]
    return np.cumsum(from_column_on, axis=0).diagonal(1)


def _solve_damped(matrix: Floats, target: Floats, weakest: float) -> Floats:
    """Damps the directions that the matrix scales by less than `weakest`, such as a shift of everything."""
    return np.asarray(np.linalg.solve(matrix.T @ matrix + weakest**2 * _IDENTITY, matrix.T @ target), float)
