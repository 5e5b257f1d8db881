"""Bleaching spots, and binders at targets, with known answers. Times are frames and lengths nm."""

import numpy as np
import pandas as pd

from punctum.support.types import Floats, Indices


def bleaching(dyes: Indices, seed: int) -> Floats:
    """600 frames of spots with these numbers of dyes, of 100 photons each, on an EMCCD.

    Brightness varies by 10% between the dyes, and as much again between the spots.
    """
    rng = np.random.default_rng(seed)
    shape = len(dyes), dyes.max()
    lit = np.clip(rng.exponential(100, shape)[..., None] - np.arange(600), 0, 1)
    is_present = np.arange(dyes.max()) < dyes[:, None]
    brightness = 100 * rng.lognormal(0, 0.1, shape) * rng.lognormal(0, 0.1, (len(dyes), 1)) * is_present
    photons = rng.poisson(np.einsum("sd,sdf->sf", brightness, lit))
    return rng.gamma(photons) + rng.normal(0, 15, photons.shape)


def binding(
    seed: int, targets: int = 300, frames: int = 1000, side: float = 30_000, others: float = 0.07
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """70% of the targets have dark times of 50 frames and visits of 5. Other binders land anywhere, `others` a µm²."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, side, (targets, 2))
    active = places[: int(0.7 * targets)]
    times = rng.exponential([50, 5], (len(active), frames // 10, 2)).reshape(len(active), -1).cumsum(axis=1) - 200
    strays = int(others * side**2 / 1e6 * frames / 5)
    landings = rng.uniform(0, frames, strays)
    on = np.rint(np.append(times[:, ::2], landings)).clip(0, frames).astype(int)
    off = np.rint(np.append(times[:, 1::2], landings + rng.exponential(5, strays))).clip(0, frames).astype(int)
    where = np.repeat(np.vstack([np.repeat(active, frames // 10, 0), rng.uniform(0, side, (strays, 2))]), off - on, 0)
    binders = pd.DataFrame(rng.normal(where, 20), columns=["x", "y"])
    binders = binders.assign(frame=np.concatenate(list(map(np.arange, on, off))), x_error=20.0, y_error=20.0)
    return pd.DataFrame(rng.normal(places, 10), columns=["x", "y"]).assign(x_error=10.0, y_error=10.0), binders
