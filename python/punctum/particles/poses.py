"""Rigid motions, many at a time."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from punctum.support.types import Floats

Z = np.array([0.0, 0.0, 1.0])

_FLAT_TURNS = 72  # a step of 5° moves the rim of a particle by about the blur of the coarse map
_SOLID_TURNS = 1200  # no rotation is then over 20° from one of them
_SPIRAL = (np.sqrt(2), 1.533751168755204)  # the two constants of the super-Fibonacci spiral (Alexa, 2022)


@dataclass(frozen=True)
class Poses:
    """Pose i moves a point p to ``rotations[i] @ p + shifts[i]``. One pose combines with any number of others."""

    rotations: Floats
    shifts: Floats

    @classmethod
    def unmoved(cls, count: int = 1) -> "Poses":
        return cls.turning(np.tile(np.eye(3), (count, 1, 1)))

    @classmethod
    def turning(cls, rotations: Floats, centre: Floats | float = 0.0) -> "Poses":
        """Rotations about a point."""
        point = np.broadcast_to(centre, 3)
        return cls(rotations, point - rotations @ point)

    @classmethod
    def about_z(cls, angles: Floats) -> "Poses":
        return cls.turning(Rotation.from_rotvec(np.outer(angles, Z)).as_matrix())

    @classmethod
    def unpacked(cls, rows: Floats) -> "Poses":
        return cls(rows[:, :9].reshape(-1, 3, 3), rows[:, 9:])

    @classmethod
    def joined(cls, *parts: "Poses") -> "Poses":
        return cls.unpacked(np.vstack([part.packed for part in parts]))

    @property
    def packed(self) -> Floats:
        """As the core takes them."""
        return np.column_stack([self.rotations.reshape(-1, 9), self.shifts])

    def __len__(self) -> int:
        return len(self.shifts)

    def __getitem__(self, chosen: Any) -> "Poses":
        return Poses(self.rotations[chosen], self.shifts[chosen])

    def move(self, points: Floats) -> Floats:
        return np.asarray(np.einsum("...ij,...j->...i", self.rotations, points) + self.shifts)

    def then(self, later: "Poses") -> "Poses":
        return Poses(later.rotations @ self.rotations, later.move(self.shifts))

    def replaced(self, chosen: Any, others: "Poses") -> "Poses":
        rows = self.packed
        rows[chosen] = others.packed
        return Poses.unpacked(rows)


@cache
def all_turns(is_flat: bool) -> Floats:
    """Rotations that cover those of the plane, or of space, evenly. None of them mirrors."""
    if is_flat:
        return Poses.about_z(2 * np.pi * np.arange(_FLAT_TURNS) / _FLAT_TURNS).rotations
    steps = np.arange(_SOLID_TURNS) + 0.5
    inner = np.sqrt(steps / _SOLID_TURNS) * np.exp(2j * np.pi * steps / _SPIRAL[0])
    outer = np.sqrt(1 - steps / _SOLID_TURNS) * np.exp(2j * np.pi * steps / _SPIRAL[1])
    return np.asarray(Rotation.from_quat(np.column_stack([inner.imag, inner.real, outer.imag, outer.real])).as_matrix())


def upright(axis: Floats, centre: Floats) -> Poses:
    """The motion that takes a point to the origin, and an axis to z by the shortest way."""
    rotation = Rotation.align_vectors(Z, axis)[0].as_matrix()
    return Poses(rotation[None], -(rotation @ centre)[None])
