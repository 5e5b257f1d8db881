"""Particles as a few blobs each, which is what they are aligned by."""

from dataclasses import dataclass

import numpy as np

from punctum._core import particles as core
from punctum.errors import InputError
from punctum.particles.members import Members, means_by, starts_of
from punctum.particles.poses import Poses
from punctum.support.types import Floats, Indices, Mask

# A blob is blurred by a part of the particles' rms radius, which bounds the maps' sizes, or by its error if more.
_BLURS_IN_RADIUS = {"xy": 16, "xyz": 12}
_ERRORS_IN_BLUR = 0.8  # a blob's mean is surer than one blink

_ERRORS_IN_BLOB = 2.4  # from its centre to its edge, which holds 94% of a site's blinks
_BLURS_IN_BLOB = 1.5  # the map cannot tell closer blinks apart
_MOST_BLINKS = 2000  # of one particle; more do not improve its pose, and the time for blobs grows with their square
_HALF_WEIGHT = 0.7  # of a typical blob's blinks: a stray counts little, and a bright site hardly more than a dim one
_FURTHEST = 4  # rms radii from its centre; a blink further out is no part of a particle


@dataclass(frozen=True)
class Blobs:
    """The blobs of some particles, in the order of these."""

    positions: Floats
    weights: Floats
    owner: Indices

    @property
    def count(self) -> int:
        """Of the particles."""
        return int(self.owner[-1]) + 1

    @property
    def packed(self) -> Floats:
        return np.column_stack([self.positions, self.weights])

    @property
    def totals(self) -> Floats:
        """The weight of each particle."""
        return np.asarray(np.bincount(self.owner, self.weights), np.float64)

    @property
    def centre(self) -> Floats:
        return np.asarray(np.average(self.positions, axis=0, weights=self.weights))

    def of(self, particles: Indices) -> "Blobs":
        """Those of some particles, which are numbered anew in the order given."""
        starts = starts_of(self.owner, self.count)
        sizes = np.diff(starts)[particles]
        owner = np.repeat(np.arange(len(particles)), sizes)
        chosen = np.arange(len(owner)) + (starts[particles] - (np.cumsum(sizes) - sizes))[owner]
        return Blobs(self.positions[chosen], self.weights[chosen], owner)

    def moved(self, poses: Poses) -> "Blobs":
        """With a pose for each particle, or one for all."""
        own = poses if len(poses) == 1 else poses[self.owner]
        return Blobs(own.move(self.positions), self.weights, self.owner)

    def as_one(self, most: int, radius: float) -> "Blobs":
        """One particle for all: the `most` heaviest blobs of this radius among the blobs."""
        stride = len(self.owner) // (2 * _MOST_BLINKS) + 1
        positions, weights = self.positions[::stride], self.weights[::stride]
        labels = blob_labels(positions / radius, np.zeros(len(weights), np.intp), threads=1)
        sums = np.asarray(np.bincount(labels, weights), np.float64)
        kept = np.argsort(-sums, kind="stable")[:most]
        return Blobs(means_by(labels, positions, weights)[kept], sums[kept], np.zeros(len(kept), np.intp))


@dataclass(frozen=True)
class Scale:
    """The lengths in nm at which particles are compared."""

    rms_radius: float
    blur: float
    is_flat: bool


def reduce_to_blobs(members: Members, threads: int) -> tuple[Blobs, Floats, Scale]:
    """Each particle's blobs around its own centre, those centres, and the scale."""
    middles = _medians(members)
    offsets = members.positions - middles[members.owner]
    means = means_by(members.owner, offsets, np.ones(len(offsets)))
    squares = np.sum((offsets - means[members.owner]) ** 2, axis=1)
    sizes = np.diff(members.starts)
    rms_radius = float(np.sqrt(np.median(np.repeat(np.bincount(members.owner, squares) / sizes, sizes))))
    if not 0 < rms_radius < np.inf:
        raise InputError("most picks hold a single blink or a single place, which has no orientation")
    lateral, axial = np.median(members.errors, axis=0)
    blur = max(rms_radius / _BLURS_IN_RADIUS[members.axes], min(_ERRORS_IN_BLUR * lateral, rms_radius))

    radii = np.maximum(_ERRORS_IN_BLOB * np.array([lateral, lateral, axial]), _BLURS_IN_BLOB * blur)
    is_kept = _evenly_thinned(members)
    owner = members.owner[is_kept]
    offsets = offsets[is_kept]
    labels = blob_labels(offsets / radii, owner, threads)
    variances = members.errors[is_kept, 0] ** 2 + (blur / 2) ** 2  # no blink is as good as a tiny error claims
    positions = means_by(labels, offsets, 1 / variances)
    blinks = np.bincount(labels)
    weights = blinks / (blinks + _HALF_WEIGHT * np.median(blinks[labels]))
    owner_of_blob = np.zeros(len(blinks), np.intp)
    owner_of_blob[labels] = owner

    is_near = np.linalg.norm(positions, axis=1) < _FURTHEST * rms_radius
    weights = np.where(is_near, weights, np.finfo(np.float32).tiny)
    centres = means_by(owner_of_blob, positions, weights)
    blobs = Blobs(positions - centres[owner_of_blob], weights, owner_of_blob)
    return blobs, middles + centres, Scale(rms_radius, blur, members.is_flat)


def _medians(members: Members) -> Floats:
    middle = (members.starts[:-1] + members.starts[1:]) // 2
    return np.column_stack([values[np.lexsort((values, members.owner))][middle] for values in members.positions.T])


def _evenly_thinned(members: Members) -> Mask:
    strides = -(-np.diff(members.starts) // _MOST_BLINKS)
    rank = np.arange(len(members.owner)) - members.starts[members.owner]
    return np.asarray(rank % strides[members.owner] == 0)


def blob_labels(scaled: Floats, owner: Indices, threads: int) -> Indices:
    """Each point's blob, numbered through all particles. A blob has a radius of 1."""
    starts = starts_of(owner, owner[-1] + 1)
    labels = core.gather_blobs(np.ascontiguousarray(scaled), starts, threads).astype(np.intp)
    counts = np.maximum.reduceat(labels, starts[:-1]) + 1
    return np.asarray(labels + (np.cumsum(counts) - counts)[owner])
