"""Simulated tables of blinking molecules, for which the truth is known."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.support.checks import MOST_SIMULATED, number, numbers, whole

_AXIAL_ERROR_RATIO = 2.5  # as is usual with astigmatism
_ERROR_OF_ONE_PHOTON = 250  # nm; it gives each row the photons that suit its error
_RING_SITES = 8
_RING_RADIUS = 50  # nm
_RING_SPAN = (0.02, 0.98)  # the part of the square's side on which centres lie


def simulate_table(
    sites: ArrayLike,
    blinks: int,
    frames: int,
    *,
    on_frames: float = 3,
    precision: tuple[float, float] = (6, 10),
    drift: ArrayLike | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Localizations of blinks at random sites and times, in order of frame.

    Parameters
    ----------
    sites : array_like, shape (n, 2) or (n, 3)
        In nm.
    on_frames : float, default 3
        The mean of a blink's length, which is geometric.
    precision : (low, high)
        Each row's error is uniform between these, in nm. In z it is 2.5 times that.
    drift : array_like, shape (frames, axes), optional
        Added to the positions.

    Returns
    -------
    DataFrame
        frame, the positions, their errors and photons, and the truth in ``site`` and ``blink``.
    """
    sites = numbers("sites", sites)
    if sites.ndim != 2 or sites.shape[1] not in (2, 3) or not len(sites):
        raise InputError(
            Argument("sites"), f" has the shape {sites.shape}, but must have a row of x, y and perhaps z for each"
        )
    blinks = whole("blinks", blinks, 0)
    frames = whole("frames", frames, 1)
    rng = np.random.default_rng(seed)
    if blinks * number("on_frames", on_frames, least=1) > MOST_SIMULATED:
        limit = f" are over the limit of {MOST_SIMULATED:,} rows"
        raise InputError(Argument("blinks", blinks), " of ", Argument("on_frames", on_frames), limit)

    lengths = rng.geometric(1 / on_frames, blinks)
    blink = np.repeat(np.arange(blinks), lengths)
    frame = frames_of_blinks(rng.integers(frames, size=blinks), lengths)
    order = np.argsort(frame, kind="stable")[: np.count_nonzero(frame < frames)]
    frame, blink = frame[order], blink[order]
    site = rng.integers(len(sites), size=blinks)[blink]
    best, worst = numbers("precision", precision, above=0)
    error = rng.uniform(best, worst, len(frame))
    columns = {"frame": frame}
    for index, axis in enumerate("xyz"[: sites.shape[1]]):
        width = error * _AXIAL_ERROR_RATIO if axis == "z" else error
        moved = 0 if drift is None else numbers("drift", drift)[frame, index]
        columns[axis] = sites[site, index] + moved + width * rng.standard_normal(len(frame))
        columns[f"{axis}_error"] = width
    return pd.DataFrame({**columns, "photons": (_ERROR_OF_ONE_PHOTON / error) ** 2, "site": site, "blink": blink})


def frames_of_blinks(first_frames: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The frames in which the blinks are on, blink after blink."""
    first_rows = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(first_frames - first_rows, lengths) + np.arange(lengths.sum()))


def ring_sites(rings: int, side: float, *, depth: float = 0, seed: int | None = None) -> np.ndarray:
    """Rings of eight sites, 100 nm across like a nuclear pore, in a square of `side` nm and a slab of `depth` nm."""
    rings = whole("rings", rings, 0, MOST_SIMULATED // _RING_SITES)
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, (rings, 1)) + np.arange(_RING_SITES) * 2 * np.pi / _RING_SITES
    low, high = (share * side for share in _RING_SPAN)
    centre = rng.uniform([low, low, -depth / 2], [high, high, depth / 2], (rings, 1, 3))
    sites = centre + _RING_RADIUS * np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=-1)
    axes = 3 if depth else 2
    return np.asarray(sites.reshape(-1, 3)[:, :axes])
