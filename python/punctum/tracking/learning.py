"""Learning from a table how far its molecules jump, and how many go on, by expectation maximization.

The jumps are a mixture of Gaussians, which are called kinds here. The kinds serve only to weigh links: `diffusion`
fits the molecules' states afresh, from whole pieces of tracks.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from punctum._core import tracking as core
from punctum.support.types import Mask
from punctum.tracking.inputs import SQUARE_NM_PER_SQUARE_MICROMETRE
from punctum.tracking.spots import Spots

_FASTEST = 100 * SQUARE_NM_PER_SQUARE_MICROMETRE  # per second; a free protein in water
_REACH_SIGMAS = 4.5  # one jump in 25,000 is longer
_FEWEST_SIGMAS = 3  # in the search's reach, or a kind's tail cannot be seen
_MOST_STRANGERS = 12  # of one frame within the reach; further out, no link could be told from chance
_SPARSE_QUANTILE = 0.1  # of the densities; it sets the reach, which shrinks where the rows are denser
_POOR_QUANTILE = 0.95  # of the errors; it widens the reach
_SURVEYED = 20_000  # spots at most, from which those quantiles are taken
_LEAST_ODDS = 1e-3  # all the candidates below it hold fewer than one link in 1,000

_FIRST_SAMPLE = 2000  # spots, in which a kind with 1% of the jumps still shows
_SECOND_SAMPLE = 6000  # spots, which give a width to about 2%
_ROUNDS_ON_ALL = 2  # they leave a tenth of the sample's chance error, which would else pass into the coefficients
_RUNG = 10  # the ratio of the variances of the kinds from which the search starts
_NARROWEST = 10.0  # nm; the narrowest of those kinds, unless the errors are larger
_FIRST_SHARE = 0.5  # of the spots are at first taken to go on
_FIRST_GAP_SHARE = 0.1  # of those that go on are at first taken to miss one frame more

_MOST_ROUNDS = 40
_ROUNDS_BEFORE_PRUNING = 4
_SWEEPS = 4  # of the belief propagation in a round, which goes on from the last round's
_LAST_SWEEPS = 12  # more change fewer than one link in 1,000, even in a crowd
_SETTLED = 0.05  # the squared change of a kind in a round, in standard errors
_ALIKE = 2.5  # two kinds whose variances differ by less become one; left apart, they fatten the tail of a Gaussian
_GROWTH = 1.25  # of the widths during the rounds, for which the search leaves room
_PRICE_OF_GAPS = 1  # in log likelihood; Akaike's, for one parameter
_LEAST_SURENESS = 0.1  # a kind whose links are on average less probable imitates the strangers


class Kind(NamedTuple):
    """One Gaussian of the jumps over `lag` frames. The variances are in nm² along one axis, without the errors."""

    lag: int
    share: float
    """Of all spots, the share that goes on by such a jump."""
    lateral: float
    axial: float


@dataclass(frozen=True)
class Search:
    """How far apart linked spots can be, given the frame time and the density."""

    furthest: float
    """In nm."""
    typical_noise: float
    poor_noise: float
    """The variances that the errors of two typical and of two poor spots add to a jump."""

    @classmethod
    def among(cls, spots: Spots, frame_time: float) -> Self:
        some = slice(None, None, len(spots) // _SURVEYED + 1)
        errors = np.maximum(spots.errors[0][some], spots.errors[1][some])
        typical, poor = 2 * np.quantile(errors, [0.5, _POOR_QUANTILE]) ** 2
        by_speed = _REACH_SIGMAS * math.sqrt(2 * _FASTEST * frame_time + poor)
        by_crowding = math.sqrt(_MOST_STRANGERS / (math.pi * np.quantile(spots.density[some], _SPARSE_QUANTILE)))
        return cls(min(by_speed, by_crowding), typical, poor)

    @property
    def broadest(self) -> float:
        return (self.furthest / _FEWEST_SIGMAS) ** 2

    def linker(self, spots: Spots, kinds: list[Kind], *, margin: float = 1, least_odds: float = 0) -> core.Linker:
        """The candidates within reach of these kinds, even if their widths were to grow by the factor `margin`."""
        reaches = [0.0] * max(kind.lag for kind in kinds)
        for kind in kinds:
            reach = min(margin * _REACH_SIGMAS * math.sqrt(kind.lateral + self.poor_noise), self.furthest)
            reaches[kind.lag - 1] = max(reaches[kind.lag - 1], reach)
        return core.Linker(
            spots.positions, spots.errors, spots.frames, spots.density, kinds, reaches, _MOST_STRANGERS, least_odds
        )


def weigh_links(spots: Spots, frame_time: float, max_gap: int) -> tuple[list[Kind], core.Linker | None]:
    """The kinds of jump that the spots show, and the probability of each link. Without any kind there is no linker."""
    search = Search.among(spots, frame_time * spots.stride)
    kinds = _learn_kinds(spots, search, max_gap)
    if not kinds:
        return kinds, None
    linker = search.linker(spots, kinds, least_odds=_LEAST_ODDS)
    kinds, tallies = _polish(linker, kinds, spots, search)
    # A broad kind can pass for real in a sample, since the strangers that it links would else be births and ends.
    while (suspect := _suspect(kinds, tallies)) is not None:
        with_it = _log_likelihood(linker, kinds, spots)
        fewer = [kind for kind in kinds if kind is not suspect]
        linker.reweigh(fewer)
        fewer, tallies = _polish(linker, fewer, spots, search)
        if _log_likelihood(linker, fewer, spots) < with_it - math.log(len(spots)):
            linker.reweigh(kinds)
            linker.propagate(_LAST_SWEEPS)
            break
        kinds = fewer
    return kinds, linker


def _polish(
    linker: core.Linker, kinds: list[Kind], spots: Spots, search: Search
) -> tuple[list[Kind], list[core.JumpTally]]:
    """Refines the kinds on all spots, and leaves the linker settled on the result."""
    is_counted = spots.is_before_end
    for _ in range(_ROUNDS_ON_ALL):
        linker.propagate(2 * _SWEEPS)
        tallies = linker.tally(is_counted)
        kinds = _updated(kinds, tallies, int(np.count_nonzero(is_counted)), search)
        linker.reweigh(kinds)
    linker.propagate(_LAST_SWEEPS)
    return kinds, tallies


def _suspect(kinds: list[Kind], tallies: list[core.JumpTally]) -> Kind | None:
    """The broadest of several kinds at the shortest lag, if its links are on average less likely than not."""
    direct = [(kind, tally) for kind, tally in zip(kinds, tallies, strict=True) if kind.lag == kinds[0].lag]
    kind, tally = max(direct, key=lambda pair: pair[0].lateral)
    return kind if len(direct) > 1 and tally.squares < tally.links / 2 else None


def _log_likelihood(linker: core.Linker, kinds: list[Kind], spots: Spots) -> float:
    """Without a constant. The odds compare with each spot being born, in a Poisson process, and ending at once."""
    ending = 1 - sum(kind.share for kind in kinds)
    return linker.log_total_odds() + int(np.count_nonzero(spots.is_before_end)) * (2 * math.log(ending) - ending)


def _learn_kinds(spots: Spots, search: Search, max_gap: int) -> list[Kind]:
    """A small sample is searched widely, at the shortest lag. A larger one refines what was found, and adds gaps."""
    if spots.frames[0] == spots.frames[-1]:
        return []
    kinds = _refine(_ladder(search), search, *spots.sample(_FIRST_SAMPLE, max_lag=1))
    if not kinds:
        return []
    kinds = [kind for missed in range(max_gap + 1) for kind in _over_gap(kinds, missed)]
    return _refine(kinds, search, *spots.sample(_SECOND_SAMPLE, max_lag=max_gap + 1))


def _ladder(search: Search) -> list[Kind]:
    """Kinds of all widths between successive frames, with equal shares."""
    narrowest = max(search.typical_noise, _NARROWEST**2)
    rungs = max(math.ceil(math.log(search.broadest / narrowest, _RUNG)), 1)
    variances = search.broadest / float(_RUNG) ** np.arange(0.5, rungs + 1)
    return [Kind(1, _FIRST_SHARE / len(variances), variance, variance) for variance in variances]


def _over_gap(kinds: list[Kind], missed: int) -> list[Kind]:
    """A first guess at the jumps over so many missed frames. The shares for all gaps add up to those of `kinds`."""
    part = (1 - _FIRST_GAP_SHARE) * _FIRST_GAP_SHARE**missed
    lag = missed + 1
    return [Kind(lag, part * kind.share, lag * kind.lateral, lag * kind.axial) for kind in kinds]


def _refine(kinds: list[Kind], search: Search, spots: Spots, is_counted: Mask) -> list[Kind]:
    linker = search.linker(spots, kinds, margin=_GROWTH)
    counted = int(np.count_nonzero(is_counted))
    for round_ in range(_MOST_ROUNDS):
        linker.propagate(_SWEEPS)
        tallies = linker.tally(is_counted)
        updated = _updated(kinds, tallies, counted, search)
        change = sum(_change(*parts, counted) for parts in zip(kinds, updated, tallies, strict=True))
        if round_ >= _ROUNDS_BEFORE_PRUNING:
            updated = _join_alike(_prune(updated, tallies, counted), search)
            if not updated or (len(updated) == len(kinds) and change < _SETTLED * len(kinds)):
                return updated
        kinds = updated
        linker.reweigh(kinds)
    return kinds


def _updated(kinds: list[Kind], tallies: list[core.JumpTally], spots: int, search: Search) -> list[Kind]:
    """The kinds after one step of Fisher scoring. One spot more is counted, so that ending stays possible."""

    def stepped(variance: float, score: float, information: float) -> float:
        return max(variance + score / information, 0) if information else variance

    return [
        Kind(
            lag=kind.lag,
            share=tally.links / (spots + 1),
            lateral=min(stepped(kind.lateral, tally.lateral_score, tally.lateral_information), search.broadest),
            axial=stepped(kind.axial, tally.axial_score, tally.axial_information),
        )
        for kind, tally in zip(kinds, tallies, strict=True)
    ]


def _change(before: Kind, after: Kind, tally: core.JumpTally, spots: int) -> float:
    of_share = (spots * (after.share - before.share)) ** 2 / (tally.links + 1)
    of_lateral = (after.lateral - before.lateral) ** 2 * tally.lateral_information
    return of_share + of_lateral + (after.axial - before.axial) ** 2 * tally.axial_information


def _prune(kinds: list[Kind], tallies: list[core.JumpTally], spots: int) -> list[Kind]:
    """Drops the weakest kind of each lag if it is not needed. The others may be, once it has gone."""
    gains = [tally.evidence - tally.links for tally in tallies]
    lags = [kind.lag for kind in kinds]
    # The Bayesian information criterion's price for a share and a width. The last kind for a gap costs less, since
    # gaps are expected.
    prices = [_PRICE_OF_GAPS if lag > min(lags) and lags.count(lag) == 1 else math.log(spots) for lag in lags]
    weak = [
        index
        for index, tally in enumerate(tallies)
        if gains[index] < prices[index] or tally.squares < _LEAST_SURENESS * tally.links
    ]
    weakest = {kinds[index].lag: index for index in sorted(weak, key=lambda index: -gains[index])}
    return [kind for index, kind in enumerate(kinds) if index not in weakest.values()]


def _join_alike(kinds: list[Kind], search: Search) -> list[Kind]:
    """The kinds in order of lag and width, with any that are nearly the same as one."""
    kinds = sorted(kinds, key=lambda kind: (kind.lag, kind.lateral))
    noise = search.typical_noise
    for index, (narrow, broad) in enumerate(pairwise(kinds)):
        if narrow.lag == broad.lag and broad.lateral + noise < _ALIKE * (narrow.lateral + noise):
            share = narrow.share + broad.share
            part = broad.share / share if share else 0
            lateral = narrow.lateral + part * (broad.lateral - narrow.lateral)
            axial = narrow.axial + part * (broad.axial - narrow.axial)
            return _join_alike([*kinds[:index], Kind(broad.lag, share, lateral, axial), *kinds[index + 2 :]], search)
    return kinds
