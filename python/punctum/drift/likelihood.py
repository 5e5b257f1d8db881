"""The drift under which each blink is likeliest, given the density of all the others."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from punctum._core.drift import density_sums
from punctum.drift.coarse import coarse_path
from punctum.drift.curves import Estimate, Jumps, Smoother, UndeterminedError, jumped, middles, sample
from punctum.support.types import Floats
from punctum.tables.blinks import link_by_errors, mean_of
from punctum.tables.points import Points, typical

_PERIODS = 32  # the number of bins is a multiple of this
_LAG = abs(np.arange(_PERIODS)[:, None] - np.arange(_PERIODS))
_MOST_BINS = 2048
_OWN_TIME = 1 / 32  # blinks closer in time may be one molecule, which would only confirm its own place
_FOLDS, _TILE = 8, 500.0
_TRIAL_BLINKS = 30_000  # the path is found on this many, and only polished on all
_BLURS = ((40, 300), (20, 100), (10, 40), (5, 15), (1, 3))  # nm in the plane and in z, tried in turn
_CLEAR = 5  # standard deviations by which the density must be more peaked than chance
_ASSUMED_ERROR = (10.0, 10.0, 25.0)
_WIDEST = 1.6  # times the median: larger errors are cut to this, which bounds the search
_LEAST_JUMP, _MOST_JUMPS = 25.0, 8
_PROVEN = 4  # times its band: a curve this large is drift, and one twice that vouches for the other axes
_MOST_STEPS = 6
_FEWEST_BLINKS = 20
_TOO_LITTLE = "too few molecules or structures are seen again later in the recording"


@dataclass(frozen=True)
class _Blinks:
    """``positions`` and ``errors`` are ``[axis, blink]``, and time runs from 0 to 1."""

    positions: Floats
    errors: Floats
    time: Floats
    channel: NDArray[np.int64]

    @classmethod
    def of(cls, points: Points, span: int) -> "_Blinks":
        axes, rows = len(points.axes), len(points.table)
        errors = [*points.errors, *(np.full(rows, error) for error in _ASSUMED_ERROR[len(points.errors) : axes])]
        blinks = link_by_errors(points, errors, 0, longest=int(np.clip(span // 200, 1, 16)))
        if len(blinks.detections) < _FEWEST_BLINKS or span < 4:
            raise UndeterminedError(f"the table has only {len(blinks.detections)} blinks in {span} frames")
        means = np.array([mean_of(blinks, *pair) for pair in zip(points.positions, errors, strict=True)])
        if axes == 3 and (flat := ~np.isfinite(means[2, 0])).any():
            means[2, :, flat] = 0, 1e6
        frames, first = points.frames, blinks.first_row
        time = (frames[first] + frames[blinks.last_row] + 1) / (2 * span)
        widths = np.minimum(means[:, 1], np.array([1, 1, np.inf])[:axes, None] * _WIDEST * typical(means[0, 1]))
        return cls(means[:, 0], widths, time, points.channels[0][first])

    def middle(self, count: int) -> "_Blinks":
        """About `count` of them, from a square in the middle of the field, where they keep their neighbours."""
        if len(self.time) <= 1.5 * count:
            return self
        step = len(self.time) // 4096 + 1
        x, y = (axis - np.median(axis[::step]) for axis in self.positions[:2])
        distance = np.maximum(abs(x), abs(y))
        kept = np.flatnonzero(distance <= np.quantile(distance[::step], count / len(self.time)))
        return _Blinks(
            self.positions.take(kept, axis=1), self.errors.take(kept, axis=1), self.time[kept], self.channel[kept]
        )

    def less(self, drift: Floats) -> "_Blinks":
        return replace(self, positions=self.positions - sample(drift, self.time))

    def without(self, jumps: Jumps) -> "_Blinks":
        return replace(self, positions=self.positions - jumped(jumps, self.time)) if jumps else self

    def width(self, blur: float) -> float:
        """Of the widest bell that one of them sees another as."""
        return float(np.hypot(blur, np.sqrt(2) * self.errors[:2].max()))


def from_localizations(points: Points, span: int, max_jump: float, threads: int) -> Estimate:
    blinks = _Blinks.of(points, span)
    bins = _PERIODS * int(np.clip(min(span, len(blinks.time) / 4) // _PERIODS, 2, _MOST_BINS // _PERIODS))
    count = _TRIAL_BLINKS
    while True:
        trial = blinks.middle(count)
        try:
            drift, jumps = _rough(trial, span, max_jump, min(bins, 512), threads)
            drift, blur, enough = _sharpen(trial.without(jumps), drift, threads)
            if len(lasting := _lasting(jumps, drift)) < len(jumps):
                whole = drift + jumped(jumps, middles(drift.shape[1])) - jumped(lasting, middles(drift.shape[1]))
                start, jumps = median_filter(whole, (1, drift.shape[1] // 32 * 2 + 1), mode="nearest"), lasting
                drift, blur, enough = _sharpen(trial.without(jumps), start, threads)
            if enough or trial is blinks:
                break
        except UndeterminedError:
            if trial is blinks:
                raise
        count *= 5

    drift, blinks = sample(drift, middles(bins)), blinks.without(jumps)
    for attempt in range(_MOST_STEPS):  # noqa: B007
        view = _View.of(blinks, drift, blur, threads)
        steps = [view.step(axis) for axis in range(len(drift))]
        before, drift = drift, np.array([step.curve for step in steps])
        # A step that is short against the density's width is as good as linear.
        moved = np.sqrt(np.mean((drift - before) ** 2, axis=1))
        if moved[:2].max() < 0.07 * blinks.width(blur[0]) and moved[-1] < 0.15 * blinks.width(blur[-1]):
            break
    error = np.array([np.full(bins, np.inf) if step.band is None else step.band for step in steps])
    error = np.hypot(error, moved[:, None] * (attempt == _MOST_STEPS - 1))
    # Correcting by a curve that is mostly noise does harm. Such a curve is only added to the band.
    sizes = np.array([step.size for step in steps])
    unproven = sizes < (1 if jumps or sizes.max() > 2 * _PROVEN else _PROVEN)
    error[unproven] = np.hypot(error[unproven], drift[unproven])
    drift[unproven] = 0
    if (cut := view.cut()) is not None:
        raise UndeterminedError(
            f"the recording shows nothing in common across about frame {points.first_frame + cut * span:.0f}; "
            "if the sample jumped there, raise max_jump, or else correct the parts apart"
        )
    if not np.median(error[:2]) < _BLURS[0][0]:
        raise UndeterminedError(_TOO_LITTLE)
    details = {"blinks": len(blinks.time), "blur": list(blur[: len(drift)])}
    return Estimate(
        drift, error, details | {"jumps": [points.first_frame + round(time * span) for time, _ in jumps]}, jumps
    )


def _along(when: Floats, path: Floats, time: Floats) -> Floats:
    """``[axis, time]`` on the straight lines through a path's points, continued at both ends."""
    k = np.clip(np.searchsorted(when, time) - 1, 0, len(when) - 2)
    return np.asarray(path[:, k] + (time - when[k]) * (np.diff(path) / np.diff(when))[:, k])


def _rough(blinks: _Blinks, span: int, max_jump: float, bins: int, threads: int) -> tuple[Floats, Jumps]:
    """The drift to within the widest blur, as sudden jumps and the rest."""
    drift, jumps = np.zeros((len(blinks.positions), bins)), Jumps()
    for _ in range(3):  # another look is sharper where the sample moved far within a window
        steady = blinks.without(jumps).less(drift)
        if not (found := coarse_path(steady.positions, steady.time, steady.channel, max_jump, threads)):
            break
        when, path = found
        usual = median_filter(np.diff(path), (1, 5), mode="mirror")
        steps = np.diff(path) - usual
        sizes = np.hypot(*steps)
        sudden = np.flatnonzero(sizes > max(_LEAST_JUMP, 8 * np.median(sizes)) + np.hypot(*usual))[:_MOST_JUMPS]
        for k in sudden:
            path[:, k + 1 :] -= steps[:, k, None]
        drift[:2] += _along(when, path, middles(bins))
        edges = np.concatenate([[0], when, [1]])
        new = [((when[k] + when[k + 1]) / 2, np.append(steps[:, k], 0)[: len(drift)]) for k in sudden]
        for index, k in enumerate(sudden):
            others = blinks.without(jumps + new[:index] + new[index + 1 :]).less(drift)
            new[index] = _time_of(new[index][1], others, edges[k], edges[k + 3], span, threads), new[index][1]
        jumps += new
        if not new and np.ptp(path, axis=1).max() < 500:
            break

    def sharpness(kept: Jumps) -> float:
        view = _View.of(blinks.without(kept), drift, (_BLURS[0][0], *_BLURS[0]), threads)
        return float(view.curvature[:2].sum())

    # Near either end, one chance match can pass for a jump, though it parts more blinks than it joins.
    return drift, [
        jump
        for i, jump in enumerate(jumps)
        if abs(jump[0] - 0.5) < 0.45 or sharpness(jumps) > sharpness(jumps[:i] + jumps[i + 1 :])
    ]


def _lasting(jumps: Jumps, drift: Floats) -> Jumps:
    """The jumps that the rest of the drift does not take back. The others were windows that matched wrongly."""

    def lasts(when: float, step: Floats) -> bool:
        around = when + np.array([-1, 1]) / _PERIODS
        moved = np.diff(sample(drift, around.clip(0, 1)) + jumped(jumps, around))[:, 0]
        return abs(when - 0.5) < 0.49 and bool(moved @ step > step @ step / 2)

    return [jump for jump in jumps if lasts(*jump)]


def _time_of(step: Floats, blinks: _Blinks, start: float, stop: float, span: int, threads: int) -> float:
    """When, from `start` to `stop`, blinks begin to find more neighbours with the step than without it."""
    bins, blur = min(span, 1 << 15), (20, 20, _BLURS[0][1])
    still = np.zeros((len(step), bins))
    early, late = (
        _View.of(blinks.without([(time, step)]), still, blur, threads).precision[0].sum(axis=0)
        for time in (start, stop)
    )
    first = int(start * bins)
    gain = np.append(0, np.cumsum((late - early)[first : int(stop * bins)]))
    return float(first + round(np.flatnonzero(gain == gain.max()).mean())) / bins


def _sharpen(blinks: _Blinks, drift: Floats, threads: int) -> tuple[Floats, tuple[float, ...], bool]:
    """Sharpens the density step by step. Gives the drift, the blur that tells most, and whether it was ample."""
    best: dict[str, tuple[float, float]] = {}  # for xy and z: the most information so far, and its blur
    settled, clearest = set[str](), 0.0
    for level in _BLURS:
        offered = dict(zip(("xy", "z"), level, strict=True))
        blur = {name: best[name][1] if name in settled else offered[name] for name in offered}
        for _ in range(_MOST_STEPS):
            view = _View.of(blinks, drift, (blur["xy"], blur["xy"], blur["z"]), threads)
            if view.clarity(0) < _CLEAR:
                break
            before, drift = drift, np.array([view.step(axis, final=False).curve for axis in range(len(drift))])
            if all(
                np.std(moved) < 0.2 * max(width, 5) for moved, width in zip(drift - before, view.blur, strict=False)
            ):
                break
        clearest = max(clearest, view.clarity(0))
        for name, axes in {"xy": [0, 1], "z": [2]}.items():
            if name in settled or axes[0] >= len(drift) or view.clarity(axes[0]) < _CLEAR:
                continue
            information = float(np.prod([view.information(axis) for axis in axes]))
            if name in best and information < best[name][0]:
                settled.add(name)
            else:
                best[name] = information, blur[name]
        if len(settled) == len(drift) - 1:
            break
    if "xy" not in best:
        raise UndeterminedError(_TOO_LITTLE)
    return drift, (best["xy"][1], best["xy"][1], best.get("z", (0, _BLURS[0][1]))[1]), clearest > 4 * _CLEAR


@dataclass(frozen=True)
class _Step:
    curve: Floats
    band: Floats | None = None
    size: float = 0
    """The curve's root mean square over its band's, or 0 if a constant explains the readings as well."""


@dataclass(frozen=True)
class _View:
    """The sums of `DensitySums` at one guess of the drift. The first five are ``[axis, fold, bin]``."""

    score: Floats
    precision: Floats
    curvature: Floats
    score_squared: Floats
    curvature_squared: Floats
    partners: Floats
    drift: Floats
    blur: tuple[float, ...]

    @classmethod
    def of(cls, blinks: _Blinks, drift: Floats, blur: tuple[float, ...], threads: int) -> "_View":
        reach = 3.4 * blinks.width(blur[0])
        positions = list(blinks.less(drift).positions)
        terms, partners = density_sums(
            positions,
            list(blinks.errors),
            blinks.channel,
            blinks.time,
            _OWN_TIME,
            blur,
            reach,
            drift.shape[1],
            _PERIODS,
            _FOLDS,
            _TILE,
            threads,
        )
        score, precision, curvature, score_squared, curvature_squared = np.ascontiguousarray(
            terms.transpose(3, 2, 0, 1)
        )
        return cls(score, precision, curvature, score_squared, curvature_squared, partners, drift, blur)

    def clarity(self, axis: int) -> float:
        """The curvature, in standard deviations of what points at random would give. x and y count together."""
        axes = slice(0, 2) if axis < 2 else slice(2, 3)
        return float(
            self.curvature[axes].sum() / np.sqrt(2 * self._clumping * self.curvature_squared[axes].sum() + 1e-300)
        )

    def cut(self) -> float | None:
        """A time that no likeness reaches across, though there is enough on either side of it."""
        pairs, squares = self._both_ways
        shares = np.outer(*[np.maximum(pairs.sum(axis=1), 0)] * 2)
        expected = shares * (_by_lag(pairs) / np.maximum(_by_lag(shares), 1e-300))[_LAG]
        across, expected = (np.array([term[:k, k:].sum() for k in range(1, _PERIODS)]) for term in (pairs, expected))
        variance = 2 * self._clumping * np.maximum(expected, 0) * squares.sum() / pairs.sum()
        before = np.cumsum(pairs.sum(axis=1))[:-1] / pairs.sum()
        broken = (across < expected / 4) & (expected - across > 4 * np.sqrt(variance)) & (abs(before - 0.5) < 0.45)
        return float(np.median(np.flatnonzero(broken)) + 1) / _PERIODS if broken.any() else None

    def information(self, axis: int) -> float:
        return float(max(self.curvature[axis].sum(), 0) ** 2 / (self.score_squared[axis].sum() + 1e-12))

    def step(self, axis: int, final: bool = True) -> _Step:
        """One Newton step towards the likeliest smooth curve."""
        drift, bins = self.drift[axis], self.drift.shape[1]
        if self.clarity(axis) < _CLEAR / 2 or self.curvature[axis].sum() <= 0:
            return _Step(0 * drift if final else drift)
        # A bin's own curvature is too noisy to divide by, so its precision stands in, scaled to the same total.
        lost, total = self._lost(axis), self.precision[axis].sum(axis=0)
        total *= self.curvature[axis][:, ~lost].sum() / total[~lost].sum()
        readings = drift - self.score[axis].sum(axis=0) / np.maximum(total, 1e-300)
        weights = total / (self.score_squared[axis].sum() * self._overdispersions[axis] / total.sum() + 1e-6)
        weights[lost] *= 1e-4 if final else 0.1
        smoother, moves = Smoother.best(readings, weights)

        # A reading is relative to its partners, which move too. Solve for how far they move, period by period.
        member = np.repeat(np.eye(_PERIODS), bins // _PERIODS, axis=1)
        period_weights = member @ weights
        mean = member * weights / np.maximum(period_weights, 1e-300)[:, None]
        partner = self._pairs / self._pairs.sum(axis=1, keepdims=True) @ mean
        alone, echo = smoother(readings), smoother(member)
        coupling = np.eye(_PERIODS) - partner @ echo.T
        curve = alone + _solve(coupling, partner @ (alone - drift), 0.03) @ echo
        curve -= np.average(curve, weights=weights)
        if not final:
            return _Step(curve)

        # The same coupling makes slow errors add up, where molecules are seen again only for a short while.
        # Each fold's scores, sent the same way, show by how much.
        share = self.precision[axis] / np.maximum(self.precision[axis].sum(axis=0), 1e-300)
        noise = self.score[axis] / np.maximum(total, 1e-300) + share * (readings - drift)
        strays = _solve(coupling, partner @ smoother(noise).T, 0.003).T @ echo
        strays -= np.average(strays, axis=1, weights=weights)[:, None]
        wander = (strays**2).sum(axis=0) * _FOLDS / (_FOLDS - 1)
        variance = smoother.variance() + wander
        return _Step(curve, np.sqrt(variance), moves * float(np.sqrt(weights @ curve**2 / (weights @ variance))))

    @cached_property
    def _both_ways(self) -> Floats:
        return (self.partners + self.partners.transpose(1, 0, 2)).transpose(2, 0, 1)

    @cached_property
    def _pairs(self) -> Floats:
        """How firmly each period is tied to each other."""
        pairs = self.partners[..., 0]
        # If molecules are seen only for a while, pairs at long lags are chance, and would hide how loose the chain is.
        beyond = np.cumsum(_by_lag(pairs)[::-1])[::-1]
        kept = np.maximum(pairs, 0) * (beyond >= 0.03 * beyond[0])[_LAG]
        # A few partners drawn by lot can form a closed circle by chance, so they lean on what is usual for their lag.
        ahead = np.arange(_PERIODS) - np.arange(_PERIODS)[:, None] + _PERIODS
        shares = np.outer(kept.sum(axis=1), kept.sum(axis=1))
        rates = np.bincount(ahead.ravel(), kept.ravel()) / (np.bincount(ahead.ravel(), shares.ravel()) + 1e-300)
        count = kept.sum() ** 2 / (self.partners[..., 1].sum() + 1e-300)
        kept += shares * rates[ahead] * 4 * _PERIODS**2 / (count + 1)
        return np.asarray(kept + 1e-6 * kept.mean() + 1e-300)

    def _lost(self, axis: int) -> NDArray[np.bool_]:
        """The bins of the periods whose points lie on no peak of the density."""
        terms = self.curvature, self.precision, self.curvature_squared
        curvature, precision, squares = (term[axis].reshape(_FOLDS, _PERIODS, -1).sum(axis=(0, 2)) for term in terms)
        lost = curvature + 3 * np.sqrt(self._clumping * squares) < curvature.sum() / precision.sum() * precision / 3
        return np.repeat(lost, self.drift.shape[1] // _PERIODS)

    @cached_property
    def _clumping(self) -> float:
        return (self._overdispersions[0] + self._overdispersions[1]) / 2

    @cached_property
    def _overdispersions(self) -> list[float]:
        return [self._overdispersion(axis) for axis in range(len(self.drift))]

    def _overdispersion(self, axis: int) -> float:
        """The variance of a sum of scores, over what it would be if they were independent.

        One molecule's blinks err together, and so may one part of the field. That shows as disagreement between the
        folds over stretches of time, and must not be taken for drift.
        """
        largest = 1.0
        for stretches in (_PERIODS, _PERIODS // 4):
            score, weight = (
                term.reshape(_FOLDS, stretches, -1).sum(axis=2) for term in (self.score[axis], self.precision[axis])
            )
            weight = np.maximum(weight, 1e-300)
            freedom = np.maximum((weight > 1e-300).sum(axis=0) - 1, 0).sum()
            if freedom >= 4:
                misfit = (score**2 / weight).sum() - (score.sum(axis=0) ** 2 / weight.sum(axis=0)).sum()
                independent = self.score_squared[axis].sum() / weight.sum() + 1e-12
                largest = max(largest, misfit / (freedom + np.sqrt(2 * freedom)) / independent)
        return float(largest)


def _by_lag(matrix: Floats) -> Floats:
    return np.asarray(np.bincount(_LAG.ravel(), matrix.ravel()), np.float64)


def _solve(matrix: Floats, target: Floats, weakest: float) -> Floats:
    """Damps the directions that the matrix scales by less than `weakest`, such as a shift of everything."""
    return np.asarray(np.linalg.solve(matrix.T @ matrix + weakest**2 * np.eye(len(matrix)), matrix.T @ target), float)
