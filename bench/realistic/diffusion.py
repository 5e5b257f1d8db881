"""Tables of molecules that diffuse, and the score of their links. Lengths are in nm, times in s, and D in µm²/s."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.support.types import Floats, Indices

FRAME_TIME = 0.01

MIXTURE = {"coefficients": (0.02, 4), "fractions": (0.35, 0.65), "depth": 700, "density": 0.075}
"""About 30,000 rows of a protein of which 35% is bound, seen in the depth of focus."""

_MOMENTS = 16  # at which an exposure is sampled
_NM_PER_MICROMETRE = 1000
_HEIGHT = 4000  # in which molecules move along z
_LEAD = 5  # lifetimes before the first frame, in which the sample reaches its steady state
_ERROR_SCATTER = 0.35  # between rows, in the logarithm
_AXIAL_ERRORS = 2.5  # times the lateral ones


def simulate_diffusing(
    seed: int,
    coefficients: Sequence[float],
    fractions: Sequence[float] | None = None,
    *,
    exposure: float = FRAME_TIME,
    frames: int = 1000,
    side: float = 20_000,
    density: float = 0.05,
    lifetime: float = 8,
    error: float = 25,
    depth: float | None = None,
    missed: float = 0,
    false: float = 0,
    switching: float = 0,
    axes: str = "xy",
) -> pd.DataFrame:
    """A table of frame, positions and errors, with the truth in ``molecule`` (-1 for a false row) and ``state``.

    Molecules light up at random and last `lifetime` frames on average. About `density` are seen in a
    µm² and frame, and `fractions` are their shares at any moment. With `depth` they are seen only in a slab that thick.
    The share `missed` of the rows is lost, and `false` times as many rows as are left are strewn at random. Molecules
    start in a square of `side` and may leave it, since walls would shorten their jumps. In each frame a molecule draws
    its state anew with the chance `switching`.
    """
    rng = np.random.default_rng(seed)
    lead = int(_LEAD * lifetime)
    slab = depth or _HEIGHT
    count = round(density * (side / _NM_PER_MICROMETRE) ** 2 * (frames + lead) / lifetime * _HEIGHT / slab)
    lengths = rng.geometric(1 / lifetime, count)
    molecule = np.repeat(np.arange(count), lengths)
    first_row = np.repeat(lengths.cumsum() - lengths, lengths)
    frame = rng.integers(-lead, frames, count)[molecule] + np.arange(len(molecule)) - first_row

    is_drawn = (first_row == np.arange(len(molecule))) | (rng.random(len(molecule)) < switching)
    state = rng.choice(len(coefficients), is_drawn.sum(), p=fractions)[is_drawn.cumsum() - 1]

    paths = _paths(rng, np.take(coefficients, state), exposure)
    before = paths[:, -1].cumsum(axis=0) - paths[:, -1]
    box = np.array([side, side, _HEIGHT])
    places = rng.uniform(0, box, (count, 3))[molecule] + before - before[first_row] + paths.mean(axis=1)
    rows = pd.DataFrame(places, columns=[*"xyz"]).assign(frame=frame, molecule=molecule, state=state)
    is_seen = rows["frame"].between(0, frames - 1) & (rng.random(len(rows)) >= missed)
    if depth:
        rows["z"] %= _HEIGHT
        is_seen &= (rows["z"] - _HEIGHT / 2).abs() <= depth / 2

    strays = round(false * is_seen.sum())
    strewn = pd.DataFrame(rng.uniform(0, (side, side, slab), (strays, 3)), columns=[*"xyz"])
    strewn = strewn.assign(z=strewn["z"] + (_HEIGHT - slab) / 2, frame=rng.integers(0, frames, strays))
    rows = pd.concat([rows[is_seen], strewn.assign(molecule=-1, state=-1)]).sample(frac=1, random_state=rng)
    errors = error * rng.lognormal(0, _ERROR_SCATTER, len(rows))
    for axis in axes:
        rows[f"{axis}_error"] = errors * (_AXIAL_ERRORS if axis == "z" else 1)
        rows[axis] = rng.normal(rows[axis], rows[f"{axis}_error"])
    rows = rows if "z" in axes else rows.drop(columns="z")
    return rows.sort_values("frame", kind="stable", ignore_index=True)


def _paths(rng: np.random.Generator, coefficients: Floats, exposure: float) -> Floats:
    """Brownian paths from the end of the last exposure, at the moments of the next: ``[row, moment, axis]``."""
    waits = np.full(_MOMENTS, exposure / _MOMENTS)
    waits[0] += FRAME_TIME - exposure
    scales = _NM_PER_MICROMETRE * np.sqrt(2 * np.multiply.outer(coefficients, waits))
    return (scales[..., None] * rng.standard_normal((*scales.shape, 3))).cumsum(axis=1)


def link_score(table: pd.DataFrame, tracks: ArrayLike, longest_lag: int = 1) -> float:
    """The Jaccard index of the links against the true ones, among those over at most `longest_lag` frames."""
    frames = table["frame"].to_numpy()

    def links(labels: Indices) -> Indices:
        order = np.lexsort((frames, labels))
        earlier, later = order[:-1], order[1:]
        is_link = (labels[earlier] == labels[later]) & (labels[earlier] >= 0)
        return (earlier * len(frames) + later)[is_link & (frames[later] - frames[earlier] <= longest_lag)]

    found, true = links(np.asarray(tracks)), links(table["molecule"].to_numpy())
    return len(np.intersect1d(found, true)) / len(np.union1d(found, true))
