"""The average of many copies of one particle."""

import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from punctum.errors import PunctumWarning
from punctum.particles import figures
from punctum.particles.alignment import NO_TURNS, Aligner
from punctum.particles.blobs import Blobs, reduce_to_blobs
from punctum.particles.halves import correlate, fit_better_than_scrambled
from punctum.particles.members import Members, positions_in_space
from punctum.particles.poses import Poses
from punctum.particles.symmetry import ROUND, Symmetry, SymmetrySearch, principal_axes
from punctum.resolution import Frc
from punctum.support.checks import thread_count, whole
from punctum.support.types import Floats, Mask, Progress
from punctum.tables.record import AverageRecord, inherit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEWEST_PARTICLES = 4  # two for each half
_MOST_SYMMETRY = 64
_PICTURE_RADIUS = 2.5  # rms radii, for the FRC
_STEPS = 4  # of which progress is told
_NO_SHAPE = "the picks fit each other no better than scrambled ones do"


@dataclass(frozen=True)
class Average:
    """The result of `average`.

    Attributes
    ----------
    table : DataFrame
        The rows that were given, in their order, moved into one frame around the origin. Positions are NaN for a row
        that is in no pick, or in one that was left out.
    poses : DataFrame
        A row for each pick. ``x``, ``y`` and ``z`` are where the average's origin lies in the sample. ``angle`` turns
        the average onto the pick, in degrees from x towards y; in 3D, ``turn_x``, ``turn_y`` and ``turn_z`` are that
        rotation's axis times its angle. ``score`` tells how well the pick fits the others, as a share of the median.
    frc : Frc
        Between two halves of the picks that were aligned apart, seen along z.
    symmetry : int
        The order of the symmetry about z that was given or found; 1 for none, and 32 for a shape without corners.
    has_flip : bool
        Whether the average was found to be the same upside down, after a half turn about x.
    """

    table: pd.DataFrame = field(repr=False)
    poses: pd.DataFrame = field(repr=False)
    frc: Frc
    symmetry: int
    has_flip: bool

    @property
    def resolution(self) -> float:
        """In nm, by the FRC."""
        return self.frc.resolution

    def __str__(self) -> str:
        shape = {1: "no symmetry", ROUND: "a round shape"}.get(self.symmetry, f"{self.symmetry}-fold symmetry")
        flip = ", the same upside down" if self.has_flip else ""
        sharpness = f"not measured, because {self.frc.note}" if self.frc.note else f"{self.resolution:.1f} nm"
        return (
            f"Averaged {self.poses['score'].count():,} of {len(self.poses):,} picks, with {shape}{flip}.\n"
            f"FRC resolution between halves that were aligned apart: {sharpness}"
        )

    def figure(self) -> "Figure":
        """The average from above, in 3D also from the side, and the FRC."""
        return figures.average_figure(self.table, self.frc, is_flat="angle" in self.poses)


def average(
    picked: pd.DataFrame,
    *,
    symmetry: int | None = None,
    by: str | None = None,
    channel: Any = None,
    axes: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Average:
    """Lay copies of one particle on each other, with no template. They are turned and shifted, and never mirrored.

    Parameters
    ----------
    picked : DataFrame
        Localizations or blinks with a particle in each pick, as from `find_particles`. Correct the drift first.
    symmetry : int, optional
        The particle is the same after a turn by this part of a circle: 8 for a nuclear pore. By default it is looked
        for, since aligning would lay the sides that happen to be brighter on each other. 1 allows that.
    by : str, optional
        The column that names the picks. By default the first of "pick", "group", "cluster" and "site".
    channel : optional
        The channel to align by, if there are several. The others are moved with it.
    axes : {"xy", "xyz"}, optional
        By default particles are turned in space if z varies. "xy" turns them in the plane and leaves z as it is.
    seed : int, default 0
        Deals the picks into halves.
    """
    order = None if symmetry is None else whole("symmetry", symmetry, 1, _MOST_SYMMETRY)
    rng = np.random.default_rng(whole("seed", seed, 0, 2**64))
    threads = thread_count(threads)
    tell = progress or (lambda done, total: None)
    members = Members.of(picked, by, channel, axes, fewest=_FEWEST_PARTICLES)
    blobs, centres, scale = reduce_to_blobs(members, threads)
    aligner = Aligner(scale, threads)

    is_second = rng.permutation(members.count) % 2 == 1
    apart = _align_apart(blobs, is_second, aligner, tell)
    first_half = blobs.of(np.flatnonzero(~is_second)).moved(apart[~is_second])
    poses, _ = aligner.refine(blobs, apart)
    poses, _ = aligner.refine(blobs, poses)
    tell(3, _STEPS)
    search = SymmetrySearch(blobs.moved(poses), aligner, rng)
    found = search.found() if order is None else search.given(order)
    if found.doubt:
        warnings.warn(PunctumWarning(found.doubt), stacklevel=2)
    poses, scores = _finish(blobs, poses, found, aligner)
    tell(_STEPS, _STEPS)

    apart = found.least_turned(apart.then(aligner.motion_onto(blobs.moved(apart), blobs.moved(poses))))
    blinks = apart[members.owner].move(members.positions - centres[members.owner])
    in_second = is_second[members.owner]
    frc = correlate(blinks[~in_second], blinks[in_second], _PICTURE_RADIUS * scale.rms_radius)
    if found.order != ROUND and not fit_better_than_scrambled(
        blobs.of(np.flatnonzero(is_second)), first_half, aligner, rng
    ):
        frc = replace(frc, resolution=np.nan, note=_NO_SHAPE)
        warnings.warn(PunctumWarning(f"{_NO_SHAPE}, so the average's details may be noise"), stacklevel=2)

    poses = Poses(poses.rotations, poses.move(-centres))
    result = Average(
        _moved_table(members, poses), _pose_table(members, poses, scores), frc, found.order, found.has_flip
    )
    record = AverageRecord(
        by=members.by,
        axes=members.axes,
        particles=members.count,
        symmetry=found.order,
        has_flip=found.has_flip,
        blur=scale.blur,
    )
    inherit(result.table, picked, average=record)
    inherit(result.poses, picked, average=record)
    return result


def _align_apart(blobs: Blobs, is_second: Mask, aligner: Aligner, tell: Progress) -> Poses:
    """Aligns each half on its own, and then moves the second as a whole onto the first."""
    poses = Poses.unmoved(blobs.count)
    averages = []
    for step, is_member in enumerate((~is_second, is_second)):
        tell(step, _STEPS)
        half = blobs.of(np.flatnonzero(is_member))
        poses = poses.replaced(is_member, aligner.from_scratch(half))
        averages.append(half.moved(poses[is_member]))
    tell(2, _STEPS)
    return poses.replaced(is_second, poses[is_second].then(aligner.motion_onto(averages[1], averages[0])))


def _finish(blobs: Blobs, poses: Poses, symmetry: Symmetry, aligner: Aligner) -> tuple[Poses, Floats]:
    """The last rounds, which leave the average with its axis of symmetry along z, or else its length along x."""
    if symmetry.order == 1:
        poses, scores = aligner.refine(blobs, poses, NO_TURNS)
        return poses.then(_along_x(blobs.moved(poses), poses, aligner.scale.is_flat)), scores / blobs.totals
    poses = poses.then(symmetry.frame)
    for turns in (NO_TURNS, None, NO_TURNS):
        poses, scores = aligner.refine(blobs, poses, turns, symmetry.motions)
    if not symmetry.has_flip and poses.rotations[:, 2, 2].mean() < 0:
        poses = poses.then(Poses.turning(np.diag([1.0, -1.0, -1.0])[None]))
    if not symmetry.has_flip:
        poses = poses.then(_squared_up(blobs.moved(poses), symmetry.order))
    return symmetry.least_turned(poses), scores / blobs.totals


def _squared_up(aligned: Blobs, order: int) -> Poses:
    """The turn about z that lays a rectangle's length along x, or puts x between two corners of a polygon."""
    places = aligned.positions[:, 0] + 1j * aligned.positions[:, 1]
    harmonic = (aligned.weights * abs(places) ** 2) @ np.exp(1j * order * np.angle(places))
    return Poses.about_z(np.array([-np.angle(harmonic if order == 2 else -harmonic) / order]))


def _along_x(aligned: Blobs, poses: Poses, is_flat: bool) -> Poses:
    """The turn that lays an average's length along x, and leaves most particles the right way up."""
    axes = principal_axes(aligned)
    if is_flat:
        return Poses.about_z(-np.arctan2(axes[:1, 1], axes[:1, 0]))
    if axes[2] @ poses.rotations[:, :, 2].mean(axis=0) < 0:
        axes[1:] *= -1
    return Poses.turning(axes[None])


def _moved_table(members: Members, poses: Poses) -> pd.DataFrame:
    """The errors are turned too: each becomes the error along the new axis."""
    points = members.points
    is_moved = members.particle_of_row >= 0
    own = poses[members.particle_of_row]
    moved = np.where(is_moved[:, None], own.move(positions_in_space(points, members.axes)), np.nan)
    columns = dict(zip(members.axes, moved.T, strict=False))
    errors = [points.stated_error(axis) for axis in members.axes]
    if all(error is not None for error in errors):
        count = len(errors)
        turned = np.sqrt(np.einsum("nij,jn->in", own.rotations[:, :count, :count] ** 2, np.square(np.array(errors))))
        for axis, error, new in zip(members.axes, errors, turned, strict=True):
            columns[f"{axis}_error"] = np.where(is_moved, new, np.asarray(error))
    return points.table.assign(**columns)


def _pose_table(members: Members, poses: Poses, scores: Floats) -> pd.DataFrame:
    onto_pick = Rotation.from_matrix(poses.rotations).inv()
    columns = dict(zip(members.axes, onto_pick.apply(-poses.shifts).T, strict=False))
    turn = onto_pick.as_rotvec(degrees=True).T
    columns |= {"angle": turn[2]} if members.is_flat else {"turn_x": turn[0], "turn_y": turn[1], "turn_z": turn[2]}
    columns["score"] = scores / max(np.median(scores), np.finfo(float).tiny)
    return members.table_of(columns)
