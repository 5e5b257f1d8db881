"""Simulated tables of blinking molecules, for which the truth is known."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.support.checks import MOST_SIMULATED, number, numbers, whole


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
        raise InputError(f"sites has the shape {sites.shape}, but must have a row of x, y and perhaps z for each")
    blinks, frames, rng = whole("blinks", blinks, 0), whole("frames", frames, 1), np.random.default_rng(seed)
    if blinks * number("on_frames", on_frames, least=1) > MOST_SIMULATED:
        raise InputError(f"blinks={blinks} of on_frames={on_frames:g} are over the limit of {MOST_SIMULATED:,} rows")
    lengths = rng.geometric(1 / on_frames, blinks)
    blink = np.repeat(np.arange(blinks), lengths)
    frame = (rng.integers(frames, size=blinks) - np.cumsum(lengths) + lengths)[blink] + np.arange(len(blink))
    order = np.argsort(frame, kind="stable")[: np.count_nonzero(frame < frames)]
    frame, blink = frame[order], blink[order]
    site = rng.integers(len(sites), size=blinks)[blink]
    best, worst = numbers("precision", precision, above=0)
    error = rng.uniform(best, worst, len(frame))
    columns = {"frame": frame}
    for index, axis in enumerate("xyz"[: sites.shape[1]]):
        width = error * (2.5 if axis == "z" else 1)
        moved = 0 if drift is None else numbers("drift", drift)[frame, index]
        columns |= {axis: sites[site, index] + moved + width * rng.standard_normal(len(frame)), f"{axis}_error": width}
    return pd.DataFrame({**columns, "photons": (250 / error) ** 2, "site": site, "blink": blink})


def ring_sites(rings: int, side: float, *, depth: float = 0, seed: int | None = None) -> np.ndarray:
    """Rings of eight sites, 100 nm across like a nuclear pore, in a square of `side` nm and a slab of `depth` nm."""
    rings, rng = whole("rings", rings, 0, MOST_SIMULATED // 8), np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, (rings, 1)) + np.arange(8) * np.pi / 4
    centre = rng.uniform([0.02 * side, 0.02 * side, -depth / 2], [0.98 * side, 0.98 * side, depth / 2], (rings, 1, 3))
    sites = centre + 50 * np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1)
    return np.asarray(sites.reshape(-1, 3)[:, : 3 if depth else 2])
