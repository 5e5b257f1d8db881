"""Whether the like parts of an average really differ, or only because aligning has laid bright sides on each other.

The particles are cut into equal sectors, and shuffled ones are made from the sectors of different particles. These
are symmetric by construction. If their average comes out as uneven as that of the real ones, when both are turned
onto each other in the same way, then chance explains the differences between the real ones' sectors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from punctum.particles.blobs import Blobs, blob_labels
from punctum.particles.members import starts_of
from punctum.support.types import Floats, Indices, Mask

_BLURS_IN_CELL = 3  # a cell is as wide as a site of the average
_MOST_PARTICLES = 400  # fix the unevenness to a few percent
_ROUNDS = 8  # of turning, after which it has levelled off
_STRAYS = 0.02  # the floor of a cell's density, as a share of that of a typical blob's cell
_SLIGHT = 0.1  # an unevenness that tells no side from another; it is added to all, so that ratios stay finite
_SHUFFLES = 8
_APART = 0.8  # site radii from the middle between two places, below which one blob may take both
_PRESENT = 0.4  # the weight of a dim site; how much brighter one is tells nothing of the symmetry
_STEADIER = 0.3  # the share of the variance that a mark takes away; an axis that is slightly off takes less
_SURE = 4  # standard errors, which one of a hundred cells reaches by chance once in 300 times
_SIGMAS = 2  # by which a ratio must pass a limit...
_MOST_DOUBT = 0.5  # ...unless that is more than this, lest a few particles pass for symmetric whatever their shape


@dataclass(frozen=True)
class Excess:
    """How many times as uneven the real average is as shuffled ones, and the sd of that ratio by chance."""

    ratio: float
    sd: float

    def is_above(self, limit: float) -> bool:
        return self.ratio > limit + min(_SIGMAS * self.sd, _MOST_DOUBT)


@dataclass(frozen=True)
class Sectors:
    """Each blob's sector, of `order`, and its cell within that sector."""

    blobs: Blobs
    sector: Indices
    cell: Indices
    order: int
    folded: Floats
    """The blobs' places once the sectors lie on each other, in units of a site's radius."""
    is_apart: Mask
    """Whether a blob's like places in other sectors are far enough off to be blobs of their own."""

    @classmethod
    def about_z(cls, aligned: Blobs, order: int, blur: float, known: int = 1, offset: float = 0) -> "Sectors":
        """If a symmetry of the order `known` is taken for granted, its sectors are laid on each other and cut again.

        The borders lie where the fewest blobs do, or `offset` sectors from there.
        """
        blobs = _some(aligned)
        radii = np.hypot(*blobs.positions.T[:2]) / (_BLURS_IN_CELL * blur)
        blobs = _without(blobs, radii < 1)
        around = _angles(blobs, order * known)
        harmonic = np.sum(blobs.weights * np.exp(2j * np.pi * around))
        around += offset + 0.5 - np.angle(harmonic) / (2 * np.pi)
        cell = _cells(blobs, around % 1, blobs.positions[:, 2], order * known, blur)
        is_apart = radii * np.sin(np.pi / (order * known)) > _APART
        # The two ends are laid on each other too, since aligning may have chosen the one that a chance gap is in.
        folded = _folded(blobs, around % 1, abs(blobs.positions[:, 2]), order * known, blur)
        return cls(blobs, np.floor(around).astype(np.intp) % order, cell, order, folded, is_apart)

    @classmethod
    def ends(cls, aligned: Blobs, blur: float, known: int) -> "Sectors":
        """The two ends along z, which a half turn about x swaps."""
        blobs = _some(aligned)
        z = blobs.positions[:, 2]
        is_apart = abs(z) > _APART * _BLURS_IN_CELL * blur
        within = _angles(blobs, known) * np.sign(z) % 1
        cell = _cells(blobs, within, abs(z), known, blur)
        return cls(blobs, (z > 0).astype(np.intp), cell, 2, _folded(blobs, within, abs(z), known, blur), is_apart)

    def excess(self, rng: np.random.Generator) -> Excess:
        pieces = self.blobs.owner * self.order + self.sector
        count = self.blobs.count * self.order
        by_chance = np.array([self._unevenness(rng.permutation(count)[pieces]) for _ in range(_SHUFFLES)])
        return Excess(self._unevenness(pieces) / by_chance.mean(), by_chance.std(ddof=1) / by_chance.mean())

    def has_unique_part(self) -> bool:
        """Whether some place is filled, or empty, in too steady a number of each particle's sectors, as by one mark.

        Independent sectors would add their variances. Shuffled particles pile a mark almost as well as real ones do,
        so the unevenness shows it poorly.
        """
        is_steady, sigmas, _ = self._steadiness()
        return bool(np.any(is_steady & (sigmas > _SURE)))

    def may_have_unique_part(self) -> bool:
        """Whether a place that most particles fill seems so steady, even if chance could explain that."""
        is_steady, _, filled = self._steadiness()
        return bool(np.any(is_steady & (filled > 0.5)))

    def _steadiness(self) -> tuple[Mask, Floats, Floats]:
        """For each place: whether it is too steady, by how many standard errors, and how many sectors fill it."""
        place = blob_labels(self.folded, np.zeros(len(self.folded), np.intp), threads=1)
        shape = (self.blobs.count, self.order, place.max() + 1)
        index = np.ravel_multi_index((self.blobs.owner, self.sector, place), shape)
        weights = np.bincount(index, self.is_apart * self.blobs.weights, minlength=np.prod(shape)).reshape(shape)
        contents = np.minimum(weights, _PRESENT)
        offsets = contents - contents.mean(axis=(0, 1))
        if_independent = np.sum(offsets**2, axis=1)
        lack = if_independent - offsets.sum(axis=1) ** 2
        is_steady = lack.sum(axis=0) > _STEADIER * if_independent.sum(axis=0)
        sigmas = lack.sum(axis=0) / np.maximum(np.linalg.norm(lack - lack.mean(axis=0), axis=0), 1e-300)
        return is_steady, sigmas, contents.sum(axis=1).mean(axis=0) / _PRESENT

    def _unevenness(self, piece: Indices) -> float:
        """Turns each half of the particles onto the other in turn, and measures how far the average is from even.

        The measure is the divergence of the even density from it, which heeds an empty place most: chance makes a
        site dim, and only a real gap leaves it empty.
        """
        order, weights, cells = self.order, self.blobs.weights, self.cell.max() + 1
        particle, sector = np.divmod(piece, order)
        contents = csr_array((weights, (particle, sector * cells + self.cell)), shape=(self.blobs.count, order * cells))
        halves = [contents[::2], contents[1::2]]
        floor = _STRAYS * np.average(np.bincount(self.cell, weights)[self.cell], weights=weights) / (2 * order)
        turned_sectors = (np.arange(order)[:, None] + np.arange(order)) % order

        def density_of(half: int) -> Floats:
            own = halves[half]
            turned = (own.indices + np.repeat(turns[half], np.diff(own.indptr)) * cells) % (order * cells)
            return np.asarray(np.bincount(turned, own.data, minlength=order * cells), np.float64).reshape(order, cells)

        turns = [np.zeros(half.shape[0], np.intp) for half in halves]
        for own, other in [(0, 1), (1, 0)] * _ROUNDS:
            scores = np.log(density_of(other) + floor)[turned_sectors].reshape(order, -1)
            turns[own] = (halves[own] @ scores.T).argmax(axis=1)
        density = density_of(0) + density_of(1) + 2 * floor
        even = density.mean(axis=0)
        return float(np.sum(even * np.log(even / density)) / self.blobs.count + _SLIGHT)


@dataclass(frozen=True)
class Harmonics:
    """The power of each particle's harmonics about z, above that of their neighbours. Piling has no part in it."""

    peaks: Floats
    """By particle, and by harmonic from 1."""

    @classmethod
    def of(cls, aligned: Blobs, count: int, blur: float) -> "Harmonics":
        blobs = _some(aligned)
        shell = _cells(blobs, np.zeros(len(blobs.owner)), blobs.positions[:, 2], 1, blur)
        keys, own_shell = np.unique(blobs.owner * (shell.max() + 1) + shell, return_inverse=True)
        waves = np.exp(2j * np.pi * np.outer(_angles(blobs, 1), np.arange(1, count + 1)))
        sums = csr_array((blobs.weights, (own_shell, np.arange(len(shell))))) @ waves
        power = np.add.reduceat(abs(sums) ** 2, starts_of(keys // (shell.max() + 1), blobs.count)[:-1])
        return cls(-np.diff(np.pad(power, ((0, 0), (1, 1)), mode="edge"), 2) / 2)

    def strength(self, order: int) -> float:
        """Of the multiples of an order. Those of a divisor include them, so it is weighed by the share left out."""
        return float(self.peaks[:, order - 1 :: order].sum() * (1 - 1 / order))

    def prominence(self, order: int) -> float:
        """By how many standard errors this harmonic stands out."""
        peaks = self.peaks[:, order - 1]
        return float(peaks.sum() / max(np.linalg.norm(peaks - peaks.mean()), 1e-300))


def sites_in_each(blobs: Blobs) -> Indices:
    """How many of each particle's blobs are no strays."""
    return np.bincount(blobs.owner[blobs.weights >= _PRESENT], minlength=blobs.count)


def _some(aligned: Blobs) -> Blobs:
    return aligned.of(np.arange(min(aligned.count, _MOST_PARTICLES)))


def _without(blobs: Blobs, is_on_axis: Mask) -> Blobs:
    """A site on the axis belongs to no sector, though noise puts it in one."""
    return Blobs(blobs.positions, np.where(is_on_axis, 1e-9, blobs.weights), blobs.owner)


def _angles(blobs: Blobs, order: int) -> Floats:
    """About z, in sectors."""
    return np.asarray(np.arctan2(blobs.positions[:, 1], blobs.positions[:, 0]) * order / (2 * np.pi))


def _folded(blobs: Blobs, within_sector: Floats, height: Floats, order: int, blur: float) -> Floats:
    places = np.hypot(*blobs.positions.T[:2]) * np.exp(2j * np.pi * within_sector / order)
    return np.column_stack([places.real, places.imag, height]) / (_BLURS_IN_CELL * blur)


def _cells(blobs: Blobs, within_sector: Floats, height: Floats, order: int, blur: float) -> Indices:
    side = _BLURS_IN_CELL * blur
    shell = np.floor(np.hypot(*blobs.positions.T[:2]) / side)
    cells_in_arc = np.maximum(np.rint(2 * np.pi * (shell + 0.5) / order), 1)
    places = np.column_stack([shell, np.floor(within_sector * cells_in_arc), np.floor(height / side)])
    return np.asarray(np.unique(places, axis=0, return_inverse=True)[1])
