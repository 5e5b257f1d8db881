"""Aligning particles with no template: each is fitted to the density of the others."""

from dataclasses import dataclass

import numpy as np

from punctum._core import particles as core
from punctum.particles.blobs import Blobs, Scale
from punctum.particles.members import starts_of
from punctum.particles.poses import Poses, all_turns
from punctum.support.types import Floats

NO_TURNS = np.empty((0, 3, 3))

# In rms radii. The ends of a rod lie at 1.73, and a lone mark may lie further out, which is cheap to map in a plane.
_PARTICLE_RADIUS = 2.0
_MAP_RADIUS = {True: 3.5, False: 2.2}
# The floor of the map, in units of the mean density within a particle's radius. With a tenth of that, a site that the
# others still lack pulls its particle out of place, and a young average keeps the distortions of its seed.
_FLOOR = 2.0
_COARSE_BLURS = {True: 1.5, False: 2.0}  # in a plane and in space: what the step between turns moves a blob by
_FOLDS = 4  # a particle is fitted to three quarters of the others, which is nearly as good as to all

_STARTS = 3  # of which the best is kept; about one in five fails at a third of the sites labelled
_FOUNDERS = 48  # the richest particles, among which a start grows; enough to show every site a dozen times
_GROWTH = 1.7  # of the admitted particles in each step
_FEWEST_TRIED = 12  # in a step, of which the best are admitted
_RICHEST_SKIPPED = 0.1  # of the particles, as seeds: the very richest are often two in one pick


@dataclass(frozen=True)
class Aligner:
    """Its poses move particles from around their own centres into one frame."""

    scale: Scale
    threads: int

    def fit(self, blobs: Blobs, poses: Poses, reference: Blobs, turns: Floats | None = None) -> tuple[Poses, Floats]:
        """The best pose of each particle on the reference, and its score. By default all turns are tried."""
        scale = self.scale
        radius = _PARTICLE_RADIUS * scale.rms_radius
        room = np.pi * radius**2 if scale.is_flat else 4 / 3 * np.pi * radius**3
        rows, scores = core.align(
            reference.packed,
            blobs.packed,
            starts_of(blobs.owner, blobs.count),
            (all_turns(scale.is_flat) if turns is None else turns).reshape(-1, 9),
            poses.packed,
            is_flat=scale.is_flat,
            radius=_MAP_RADIUS[scale.is_flat] * scale.rms_radius,
            blur=scale.blur,
            coarse_blur=_COARSE_BLURS[scale.is_flat] * scale.blur,
            floor=_FLOOR / room,
            threads=self.threads,
        )
        return Poses.unpacked(rows), scores

    def refine(
        self, blobs: Blobs, poses: Poses, turns: Floats | None = None, symmetry: Poses | None = None
    ) -> tuple[Poses, Floats]:
        """Fits each fold of the particles to the others in turn. With `symmetry`, those are copied by its motions."""
        if symmetry is None:
            poses = _centred(blobs, poses)
        fold = np.arange(blobs.count) % _FOLDS
        scores = np.zeros(blobs.count)
        for held_out in range(min(_FOLDS, blobs.count)):
            own, others = np.flatnonzero(fold == held_out), np.flatnonzero(fold != held_out)
            reference = _copied(blobs.of(others).moved(poses[others]), symmetry)
            better, scores[own] = self.fit(blobs.of(own), poses[own], reference, turns)
            poses = poses.replaced(own, better)
        return poses, scores

    def from_scratch(self, blobs: Blobs) -> Poses:
        """Grows an average from each of a few seeds among the richest particles, and fits all to the best one."""
        by_richness = np.argsort(-blobs.totals, kind="stable")
        skipped = int(_RICHEST_SKIPPED * blobs.count)
        founders = blobs.of(by_richness[skipped : skipped + _FOUNDERS])
        grown = [self._grow(founders, seed) for seed in range(min(_STARTS, founders.count))]
        best, _ = max(grown, key=lambda start: start[1].sum())
        poses, _ = self.fit(blobs, Poses.unmoved(blobs.count), founders.moved(best))
        poses, _ = self.refine(blobs, poses)
        return self.refine(blobs, poses, NO_TURNS)[0]

    def _grow(self, blobs: Blobs, seed: int) -> tuple[Poses, Floats]:
        """Starts from one particle, and admits those that fit best in growing batches."""
        poses = Poses.unmoved(blobs.count)
        admitted = np.array([seed])
        while len(admitted) < blobs.count:
            waiting = np.setdiff1d(np.arange(blobs.count), admitted)[: max(_FEWEST_TRIED, 2 * len(admitted))]
            poses = poses.replaced(admitted, _centred(blobs.of(admitted), poses[admitted]))
            reference = blobs.of(admitted).moved(poses[admitted])
            found, scores = self.fit(blobs.of(waiting), poses[waiting], reference)
            poses = poses.replaced(waiting, found)
            best = np.argsort(-_surprise(scores, blobs.totals[waiting]), kind="stable")
            admitted = np.append(admitted, waiting[best[: int(np.ceil((_GROWTH - 1) * len(admitted)))]])
        return self.refine(blobs, poses, NO_TURNS)

    def motion_onto(self, moving: Blobs, fixed: Blobs) -> Poses:
        """The one motion that lays an average on another."""
        whole = self.outline(moving)
        to_origin = Poses(np.eye(3)[None], -whole.centre[None])
        return to_origin.then(self.fit(whole.moved(to_origin), Poses.unmoved(), fixed)[0])

    def outline(self, aligned: Blobs) -> Blobs:
        """An average as one particle."""
        return aligned.as_one(most=200, radius=2 * self.scale.blur)


def _surprise(scores: Floats, weights: Floats) -> Floats:
    """By how many sds each particle fits better than most, up to a common factor."""
    return np.asarray((scores - weights * np.median(scores / weights)) / np.sqrt(weights))


def _centred(blobs: Blobs, poses: Poses) -> Poses:
    return Poses(poses.rotations, poses.shifts - blobs.moved(poses).centre)


def _copied(blobs: Blobs, motions: Poses | None) -> Blobs:
    if motions is None:
        return blobs
    positions = blobs.positions @ motions.rotations.transpose(0, 2, 1) + motions.shifts[:, None]
    weights = np.tile(blobs.weights, len(motions))
    return Blobs(positions.reshape(-1, 3), weights, np.zeros(len(weights), np.intp))
