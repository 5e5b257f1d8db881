"""The turns that lay an average on itself: finding them, and spreading the particles evenly over them."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from punctum.particles.alignment import NO_TURNS, Aligner
from punctum.particles.blobs import Blobs
from punctum.particles.piling import Excess, Harmonics, Sectors, sites_in_each
from punctum.particles.poses import Poses, Z, all_turns, upright
from punctum.support.types import Floats

ROUND = 32
"""The order that stands for a shape without corners."""

_ORDERS = range(2, 21)  # that are looked for; a shape that is the same after a smaller turn is taken for round
_NARROW = 9  # with more sectors than this, aligning can make up their pattern, so single particles must show it
_PROMINENT = 3.5  # standard errors, which one of the harmonics reaches by chance once in 200 times
_LEAST_TURN = np.radians(100)  # every symmetry has a turn of 120° or more, and such a turn fixes its axis well
_RESEMBLANCE = 0.7  # of an average's score on itself; a turn that scores less is no symmetry even after piling

# Limits on the `Excess`. It is above 1 even for symmetric particles, whose free poses pile more than turns alone do.
_CHANCE = 1.25  # for two sectors: simulated grids give 0.9 to 1.25, and 1.55 or more with one site of twelve missing
_CHANCE_BY_DOUBLING = 0.1  # of the sectors; simulated pores give up to 1.4
_CHANCE_OF_FINER = 1.35  # for the halves of a sector: round shapes give up to 1.3, and blurred corners 1.6
_PLAINLY_UNEVEN = 1.8  # above all that chance gave
_NEARLY_CHANCE = 2.1  # below this, chance makes up a good part of the differences

# A particle that fills half of a shape fits it in many ways, and so would one of a smaller or lopsided shape.
_COMPLETE = 0.6
_FEWEST_PARTICLES = 25  # with which the variance that a mark takes away is as large as its standard error
_FEWEST_SITES = 4  # of a typical particle; any three lie on a circle
_SAME_SITE = 4  # blurs, within which the blobs of one site, or of a pore's corner, lie in different particles
_PROBES = 4000  # places, which give the share that is filled to under 0.01

_NOWHERE = Poses(np.eye(3)[None], np.full((1, 3), 1e30))  # a start from which no climb leads anywhere


@dataclass(frozen=True)
class Symmetry:
    """Turns about z by a part of `order`, and with `has_flip` a half turn about x, once `frame` has moved the average.

    `doubt` is a sentence for the user, or empty.
    """

    order: int = 1
    has_flip: bool = False
    frame: Poses = field(default_factory=Poses.unmoved)
    doubt: str = ""

    @property
    def motions(self) -> Poses:
        turns = Poses.about_z(2 * np.pi * np.arange(self.order) / self.order)
        flip = Poses.turning(np.diag([1.0, -1.0, -1.0])[None])
        return Poses.joined(turns, turns.then(flip)) if self.has_flip else turns

    def least_turned(self, poses: Poses) -> Poses:
        """Of each particle's equivalent poses, the one that turns it least. Its brightness has no say in that."""
        motions = self.motions
        traces = np.einsum("gij,pji->pg", motions.rotations, poses.rotations)
        return poses.then(motions[traces.argmax(axis=1)])


@dataclass(frozen=True)
class SymmetrySearch:
    aligned: Blobs
    aligner: Aligner
    rng: np.random.Generator

    def found(self) -> Symmetry:
        """The highest symmetry from which the particles differ by chance alone, if they are complete enough to tell."""
        frames = [frame for frame, resemblance in self._axes() if resemblance > _RESEMBLANCE]
        candidates = [self._about(frame) for frame in frames]
        best = max(candidates, key=lambda symmetry: (symmetry.order, symmetry.doubt), default=Symmetry())
        if best.order == 1:
            return best
        if self._is_proven(best):
            return self._with_flip(best)
        doubt = (
            f"the particles may be {_adjective(best.order)}, but are too few or too incomplete to prove it. Give the "
            "symmetry if you know it; without one, bright sides pile up, and the average may have ghosts of sites"
        )
        return Symmetry(doubt=doubt)

    def given(self, order: int) -> Symmetry:
        """This order, about the axis that suits it best."""
        if order == 1:
            return Symmetry()
        frames = [frame for frame, _ in self._axes()]
        suited = [frame for frame in frames if self._may_have(frame, order)]
        best = min(suited or frames, key=lambda frame: self._excess(frame, order).ratio)
        if suited:
            return self._with_flip(Symmetry(order, frame=best))
        doubt = f"the particles do not seem to have a {order}-fold symmetry, and imposing it may make up structure"
        return Symmetry(order, frame=best, doubt=doubt)

    def _about(self, frame: Poses) -> Symmetry:
        period = self._period(frame)
        if self._holds(frame, period):
            return Symmetry(period, frame=frame)
        if self._excess(frame, period).ratio > _NEARLY_CHANCE:  # the period was too fine
            lower = (order for order in range(period // 2, 1, -1) if period % order == 0 and self._holds(frame, order))
            return Symmetry(next(lower, 1), frame=frame)
        doubt = (
            f"the particles are nearly {_adjective(period)}. Their parts differ by more than chance, but aligning lays "
            "bright sides on each other, so the average overstates the differences"
        )
        return Symmetry(doubt=doubt)

    def _is_proven(self, symmetry: Symmetry) -> bool:
        """Whether the particles would have shown that they lack a symmetry. Finding no fault with it is not enough."""
        if self.aligned.count < _FEWEST_PARTICLES or np.median(sites_in_each(self.aligned)) < _FEWEST_SITES:
            return False
        if self._completeness(symmetry) < _COMPLETE:
            return False
        # A place that a border cuts shows no gap, so the particles are also cut half a sector further on.
        cut = partial(Sectors.about_z, self.aligned.moved(symmetry.frame), symmetry.order, self.aligner.scale.blur)
        return not any(cut(offset=offset).may_have_unique_part() for offset in (0, 0.5))

    def _completeness(self, symmetry: Symmetry) -> float:
        """The share of the symmetric average, seen along its axis, that a particle fills. Richer ones count more."""
        blobs = self.aligned.moved(symmetry.frame)
        chosen = self.rng.choice(len(blobs.owner), _PROBES, p=blobs.weights / blobs.weights.sum())
        turns = symmetry.motions[self.rng.integers(symmetry.order, size=_PROBES)]
        places = turns.move(blobs.positions[chosen])[:, :2]
        particles = self.rng.permutation(blobs.owner[chosen])
        reach = _SAME_SITE * self.aligner.scale.blur
        # The particle's number is a third axis, along which no other particle is within reach.
        own = KDTree(np.column_stack([blobs.positions[:, :2] / reach, 2 * blobs.owner]))
        distance, _ = own.query(np.column_stack([places / reach, 2 * particles]), distance_upper_bound=1)
        return float(np.isfinite(distance).mean())

    def _period(self, frame: Poses) -> int:
        """The order of the shape, however its parts differ. The strongest harmonics may be of a divisor of it."""
        harmonics = self._harmonics(frame)
        order = max(_ORDERS, key=harmonics.strength)
        while True:
            if order > 3 and harmonics.prominence(order) > _PROMINENT:  # any oval or lopsided shape has the lower ones
                return order
            if order > _NARROW:
                return ROUND
            factors = (2, 3) if order <= 3 else (2,)  # thirds of a narrow sector are too fine to be judged
            factor = next((f for f in factors if self._excess(frame, f, order).ratio < _CHANCE_OF_FINER), None)
            if factor is None:
                return order
            order *= factor

    def _may_have(self, frame: Poses, order: int) -> bool:
        """What the user says stands, unless the particles show another period or are plainly uneven."""
        harmonics = self._harmonics(frame)
        period = max(_ORDERS, key=harmonics.strength)
        shows_another = period % order and order % period and harmonics.prominence(period) > _PROMINENT
        return not (shows_another or self._excess(frame, order).is_above(_PLAINLY_UNEVEN))

    def _harmonics(self, frame: Poses) -> Harmonics:
        return Harmonics.of(self.aligned.moved(frame), 2 * _ORDERS[-1], self.aligner.scale.blur)

    def _holds(self, frame: Poses, order: int) -> bool:
        return self._are_alike(Sectors.about_z(self.aligned.moved(frame), order, self.aligner.scale.blur))

    def _are_alike(self, sectors: Sectors) -> bool:
        limit = _CHANCE + _CHANCE_BY_DOUBLING * np.log2(sectors.order / 2)
        return not (sectors.has_unique_part() or sectors.excess(self.rng).is_above(limit))

    def _excess(self, frame: Poses, order: int, known: int = 1) -> Excess:
        return Sectors.about_z(self.aligned.moved(frame), order, self.aligner.scale.blur, known).excess(self.rng)

    def _axes(self) -> list[tuple[Poses, float]]:
        """Frames whose z axis may be one of symmetry, each with how like itself the average is when turned about it.

        In space there is one near each principal axis, since an axis of symmetry is always one of those.
        """
        turns = all_turns(self.aligner.scale.is_flat)
        vectors = Rotation.from_matrix(turns).as_rotvec()
        is_large = np.linalg.norm(vectors, axis=1) > _LEAST_TURN
        principal = Z[None] if self.aligner.scale.is_flat else principal_axes(self.aligned)
        nearest = abs(vectors @ principal.T).argmax(axis=1)
        motions = [self._onto_itself(self.aligned, turns[is_large & (nearest == i)]) for i in range(len(principal))]
        return [(upright(*_axis_of(motion, self.aligned.centre)), resemblance) for motion, resemblance in motions]

    def _onto_itself(self, aligned: Blobs, turns: Floats) -> tuple[Poses, float]:
        """The best motion near these turns, and its score as a share of that of staying in place."""
        outline = self.aligner.outline(aligned)
        motion, score = self.aligner.fit(outline, _NOWHERE, aligned, turns)
        _, unmoved = self.aligner.fit(outline, Poses.unmoved(), aligned, NO_TURNS)
        return motion, float(score[0] / unmoved[0])

    def _with_flip(self, symmetry: Symmetry) -> Symmetry:
        """Adds the half turn about an axis across z, if the two ends of the average differ by chance alone."""
        if self.aligner.scale.is_flat:
            return symmetry
        aligned = self.aligned.moved(symmetry.frame)
        across = Poses.about_z(np.linspace(0, np.pi, ROUND, endpoint=False)).rotations[:, :, 0]
        motion, resemblance = self._onto_itself(aligned, Rotation.from_rotvec(np.pi * across).as_matrix())
        axis, point = _axis_of(motion, np.zeros(3))
        to_x = Poses.about_z(-np.arctan2(axis[1:2], axis[:1]))
        frame = symmetry.frame.then(Poses(to_x.rotations, -point[2] * Z[None]))
        ends = Sectors.ends(self.aligned.moved(frame), self.aligner.scale.blur, symmetry.order)
        if resemblance < _RESEMBLANCE or not self._are_alike(ends):
            return symmetry
        return replace(symmetry, has_flip=True, frame=frame)


def _adjective(order: int) -> str:
    return "round" if order == ROUND else f"{order}-fold symmetric"


def principal_axes(aligned: Blobs) -> Floats:
    """As rows, from the longest to the shortest. They form a rotation."""
    axes = np.linalg.eigh(np.cov(aligned.positions.T, aweights=aligned.weights, bias=True))[1].T[::-1]
    return np.array([axes[0], axes[1], np.cross(axes[0], axes[1])])


def _axis_of(motion: Poses, near: Floats) -> tuple[Floats, Floats]:
    """The direction of the axis about which a motion turns, upwards, and that point of it which is next to `near`."""
    rotation = motion.rotations[0]
    vector = Rotation.from_matrix(rotation).as_rotvec()
    axis = vector / np.linalg.norm(vector) if vector.any() else Z
    offset = np.linalg.lstsq(np.eye(3) - rotation, motion.move(near)[0] - near, rcond=1e-6)[0]
    return np.copysign(1, axis[2]) * axis, near + offset
