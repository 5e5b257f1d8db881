"""The scatter of a site's blinks that their errors leave out: of the label, of leftover drift, of faulty fits."""

import numpy as np

from punctum.sites.blinks import Blinks
from punctum.sites.mixture import PRICE, Mixture, fit_mixture, pool_lateral, typical_error
from punctum.support.types import Floats

_SAMPLED_BLINKS = 2500  # which give the wobble to about 3%
_MOST_SAMPLED = 10_000
_TILE = 150  # typical errors; the sample is made of whole tiles, whose edges cut one site in 20
_WIDENING = 1.3  # from one trial of the scan to the next; the search for sites forgives about half of it
_MOST_WOBBLE = 10.0  # nm, which two antibodies span; a wider patch is several molecules
_BROAD = 20  # times the largest wobble: the side of a square in which no site can pass for the background
_REFINEMENTS = 3
_SETTLED = 0.03  # the change of a blink's whole error, relative to it, at which the wobble is left as it is
_GOLDEN_RATIO = (1 + np.sqrt(5)) / 2


def measure_wobble(blinks: Blinks, threads: int) -> Floats:
    """How much more the blinks of a site scatter than their errors say, as a standard deviation along each axis.

    Sites that are split for want of it would hide it, so it is first raised in steps while the fit gains. The scan ends
    at the first peak, since a later one takes whole particles for sites.
    """
    typical = typical_error(blinks.errors)
    sample = sample_tiles(blinks, _TILE * typical[0], _SAMPLED_BLINKS)
    most = max(_MOST_WOBBLE / typical[0], 1) * typical
    broad = _broad_density(sample, _BROAD * most[0])
    wobble = np.zeros_like(typical)
    best = fit_mixture(sample, wobble, threads)
    while True:
        wider = np.sqrt(_WIDENING**2 * (typical**2 + wobble**2) - typical**2)
        if wider[0] > most[0]:
            break
        trial = fit_mixture(sample, wider, threads)
        if _score(trial, sample, broad) <= _score(best, sample, broad):
            break
        wobble, best = wider, trial

    for _ in range(_REFINEMENTS):
        before = wobble
        wobble = np.minimum(_match_scatter(sample, best, wobble), most)
        if np.allclose(np.hypot(typical, wobble), np.hypot(typical, before), rtol=_SETTLED, atol=0):
            break
        best = fit_mixture(sample, wobble, threads)
    return wobble


def _score(mixture: Mixture, blinks: Blinks, broad: Floats) -> float:
    """The log-likelihood less the price of the sites, on a background that is shaped alike for every wobble."""
    is_fitted = ~blinks.is_blend
    unexplained = (np.count_nonzero(mixture.labels[is_fitted] < 0) + 1) / (is_fitted.sum() + 1)
    return float(np.log(mixture.explained + unexplained * broad)[is_fitted].sum() - PRICE * len(mixture))


def _broad_density(blinks: Blinks, side: float) -> Floats:
    """The density of the blinks in the square that each lies in, with a Gaussian profile along z."""
    column, row = np.floor(blinks.positions[:2] / side)
    _, square, counts = np.unique(column + 1j * row, return_inverse=True, return_counts=True)
    density = counts[square] / side**2
    for z, error in zip(blinks.positions[2:], blinks.errors[2:], strict=True):
        variance = z.var() + error**2
        density *= np.exp(-((z - z.mean()) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    return np.asarray(density)


def sample_tiles(blinks: Blinks, side: float, count: int) -> Blinks:
    """About `count` blinks, in square tiles from all over the field. Those of a very full tile are thinned in time."""
    if len(blinks) <= count:
        return blinks
    column, row = np.floor(blinks.positions[:2] / side)
    turn = (column * _GOLDEN_RATIO + row * np.sqrt(2)) % 1  # irrational steps spread the first tiles evenly
    chosen = np.flatnonzero(turn <= np.partition(turn, count)[count])
    chosen = chosen[np.lexsort((blinks.positions[0, chosen], blinks.first[chosen]))]
    return blinks[chosen[:: len(chosen) // _MOST_SAMPLED + 1]]


def _match_scatter(blinks: Blinks, mixture: Mixture, wobble: Floats) -> Floats:
    """One step of Fisher scoring for the variance that brings the blinks' chi-square about their sites to its mean."""
    is_member = (mixture.labels >= 0) & ~blinks.is_blend
    site = mixture.labels[is_member]
    weights = mixture.blink_errors[:, is_member] ** -2.0
    squares = (blinks.positions[:, is_member] - mixture.positions[:, site]) ** 2
    freedom = 1 - weights / np.array([np.bincount(site, along_axis)[site] for along_axis in weights])
    excess = pool_lateral((weights * (weights * squares - freedom)).sum(axis=1))
    information = pool_lateral(((weights * freedom) ** 2).sum(axis=1))
    step = np.divide(excess, information, out=np.zeros_like(excess), where=information > 0)
    return np.sqrt(np.maximum(wobble**2 + step, 0))
