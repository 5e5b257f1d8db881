"""Sites fitted to blinks, and the scatter that the blinks' errors leave out."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from punctum._core import sites as core
from punctum.sites.blinks import Blinks
from punctum.support.types import Floats, Mask

_LEAST_ERROR = 1 / 3  # of the typical one: a long blink is no better placed than this, as drift and dipoles see to
_SAMPLED_BLINKS = 2500  # which give the wobble to about 3%
_TILE = 150  # typical errors; the sample is made of whole tiles, whose edges cut one site in 20
_WIDENING = 1.3  # from one trial of the scan to the next; the search for sites forgives about half of it
_MOST_WOBBLE = 10.0  # nm, which two antibodies span; a wider patch is several molecules
_REFINEMENTS = 3
_SETTLED = 0.03  # the change of a blink's whole error, relative to it, at which the wobble is left as it is
_GOLDEN_RATIO = (1 + np.sqrt(5)) / 2


@dataclass(frozen=True)
class Mixture:
    """Positions and errors have the shape (axes, sites), and `blink_errors` (axes, blinks). All are in nm."""

    positions: Floats
    errors: Floats
    labels: NDArray[np.int32]
    """Each blink's site, or -1."""
    blink_errors: Floats
    """With the wobble."""
    score: float
    """The log-likelihood, less the price of the sites."""

    def __len__(self) -> int:
        return int(self.positions.shape[1])

    def keep(self, is_kept: Mask) -> "Mixture":
        """Only these sites, numbered anew. The blinks of the others belong to none."""
        new_label = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)
        return replace(
            self, positions=self.positions[:, is_kept], errors=self.errors[:, is_kept], labels=new_label[self.labels]
        )


def fit_mixture(blinks: Blinks, wobble: Floats, threads: int) -> Mixture:
    """`wobble` is the standard deviation, along each axis, that is added to each blink's error."""
    errors = np.hypot(blinks.errors, wobble[:, None])
    unit = typical_error(errors)[:, None]
    errors = np.maximum(errors, _LEAST_ERROR * unit)
    is_fitted = ~blinks.is_blend
    places, place_errors, labels, score = core.find(
        list(np.ascontiguousarray(blinks.positions / unit)),
        list(np.ascontiguousarray(errors / unit)),
        is_fitted,
        threads,
    )
    score -= is_fitted.sum() * np.log(unit).sum()  # from a density in typical errors to one in nm
    return Mixture(places.T * unit, place_errors.T * unit, labels, errors, score)


def measure_wobble(blinks: Blinks, threads: int) -> Floats:
    """How much more the blinks of a site scatter than their errors say, as a standard deviation along each axis.

    Sites that are split for want of it would hide it, so it is first raised in steps while the fit gains. The scan ends
    at the first peak, since a later one takes whole particles for sites.
    """
    typical = typical_error(blinks.errors)
    sample = _sample(blinks, _TILE * typical[0])
    most = max(_MOST_WOBBLE / typical[0], 1) * typical
    wobble = np.zeros_like(typical)
    best = fit_mixture(sample, wobble, threads)
    while True:
        wider = np.sqrt(_WIDENING**2 * (typical**2 + wobble**2) - typical**2)
        if wider[0] > most[0]:
            break
        trial = fit_mixture(sample, wider, threads)
        if trial.score <= best.score:
            break
        wobble, best = wider, trial

    for _ in range(_REFINEMENTS):
        before = wobble
        wobble = np.minimum(_match_scatter(sample, best, wobble), most)
        if np.allclose(np.hypot(typical, wobble), np.hypot(typical, before), rtol=_SETTLED, atol=0):
            break
        best = fit_mixture(sample, wobble, threads)
    return wobble


def typical_error(errors: Floats) -> Floats:
    """The median error along each axis. x and y share theirs."""
    return _pool_lateral(np.median(errors, axis=1))


def _pool_lateral(values: Floats) -> Floats:
    return np.concatenate([np.full(2, values[:2].mean()), values[2:]])


def _sample(blinks: Blinks, side: float) -> Blinks:
    """The blinks of some square tiles from all over the field."""
    if len(blinks) <= _SAMPLED_BLINKS:
        return blinks
    column, row = np.floor(blinks.positions[:2] / side)
    turn = (column * _GOLDEN_RATIO + row * np.sqrt(2)) % 1  # irrational steps spread the first tiles evenly
    return blinks[turn <= np.partition(turn, _SAMPLED_BLINKS)[_SAMPLED_BLINKS]]


def _match_scatter(blinks: Blinks, mixture: Mixture, wobble: Floats) -> Floats:
    """One step of Fisher scoring for the variance that brings the blinks' chi-square about their sites to its mean."""
    is_member = (mixture.labels >= 0) & ~blinks.is_blend
    site = mixture.labels[is_member]
    weights = mixture.blink_errors[:, is_member] ** -2.0
    squares = (blinks.positions[:, is_member] - mixture.positions[:, site]) ** 2
    freedom = 1 - weights / np.array([np.bincount(site, along_axis)[site] for along_axis in weights])
    excess = _pool_lateral((weights * (weights * squares - freedom)).sum(axis=1))
    information = _pool_lateral(((weights * freedom) ** 2).sum(axis=1))
    step = np.divide(excess, information, out=np.zeros_like(excess), where=information > 0)
    return np.sqrt(np.maximum(wobble**2 + step, 0))
