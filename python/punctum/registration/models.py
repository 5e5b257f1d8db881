"""Maps of the plane, fitted to pairs of points and judged on pairs that were left out."""

from dataclasses import dataclass

import numpy as np

from punctum.errors import InputError
from punctum.support.types import Floats

DEGREES = {"shift": 0, "affine": 1, "quadratic": 2, "cubic": 3}
FEWEST_PAIRS = {"shift": 6, "affine": 6, "quadratic": 20, "cubic": 40}

_FOLDS = 10
_BENDS_UNTIL = 1.2  # half-widths of the beads' field; further out, only the linear part goes on


@dataclass(frozen=True, eq=False)
class Polynomial:
    """``terms((points - centre) / scale) @ coefficients``, with the terms 1, u, v, u^2, uv, v^2, u^3 and so on."""

    centre: Floats
    scale: Floats
    coefficients: Floats

    def __post_init__(self) -> None:
        shapes = self.centre.shape, self.scale.shape, self.coefficients.shape
        if shapes not in [((2,), (2,), (terms, 2)) for terms in (3, 6, 10)] or not self.scale.all():
            raise InputError(f"a map cannot have parts of the shapes {shapes}, or a scale of 0")

    def __call__(self, points: Floats) -> Floats:
        result = np.zeros(points.shape)
        for term, coefficient in zip(self.terms(points), self.coefficients, strict=True):
            result += term[:, None] * coefficient
        return result

    def terms(self, points: Floats) -> list[Floats]:
        u, v = ((points - self.centre) / self.scale).T
        near_u, near_v = (np.clip(axis, -_BENDS_UNTIL, _BENDS_UNTIL) for axis in (u, v))
        powers = [(degree - j, j) for degree in (2, 3) for j in range(degree + 1)][: len(self.coefficients) - 3]
        return [np.ones(len(u)), u, v, *(near_u**i * near_v**j for i, j in powers)]

    @property
    def linear(self) -> Floats:
        """The derivatives at the centre, ``[from, to]``."""
        return self.coefficients[1:3] / self.scale[:, None]


def fit_map(moving: Floats, reference: Floats, model: str) -> Polynomial:
    """Least squares with Cauchy weights, since some beads are clumps. A shift keeps a mirror or a quarter turn."""
    low, high, degree = moving.min(axis=0), moving.max(axis=0), max(DEGREES[model], 1)
    count = (degree + 1) * (degree + 2) // 2
    found = Polynomial((low + high) / 2, np.maximum((high - low) / 2, 1), np.zeros((count, 2)))
    design, fixed = np.column_stack(found.terms(moving)), np.zeros((count, 2))
    if model == "shift":
        turn = np.rint(fit_map(moving, reference, "affine").linear)
        fixed[1:] = (turn if np.array_equal(turn @ turn.T, np.eye(2)) else np.eye(2)) * found.scale[:, None]
        reference, design = reference - design @ fixed, design[:, :1]
    root = np.ones((len(moving), 1))
    for _ in range(6):
        solution = np.linalg.lstsq(design * root, reference * root)[0]
        misses = np.hypot(*(design @ solution - reference).T)
        root = 1 / np.sqrt(1 + (misses[:, None] / (2 * np.median(misses) + 1e-6)) ** 2)
    fixed[: len(solution)] = solution
    return Polynomial(found.centre, found.scale, fixed)


def left_out(moving: Floats, reference: Floats, model: str) -> Floats:
    """Each pair's miss, by a map that was fitted without it."""
    fold, misses = np.arange(len(moving)) % _FOLDS, np.empty(moving.shape)
    for out in (fold == index for index in np.unique(fold)):
        misses[out] = fit_map(moving[~out], reference[~out], model)(moving[out]) - reference[out]
    return misses


def simplest(misses: dict[str, Floats]) -> str:
    """The first model that the best does not beat by two standard errors."""
    distances = {model: np.hypot(*miss.T) for model, miss in misses.items()}
    ceiling = 5 * min(np.median(distance) for distance in distances.values()) + 1e-3
    losses = {model: np.clip(distance, 1e-3, ceiling) for model, distance in distances.items()}
    best = min(losses.values(), key=np.mean)
    return next(
        model for model, loss in losses.items() if np.mean(loss - best) <= 2 * np.std(loss - best) / len(best) ** 0.5
    )
