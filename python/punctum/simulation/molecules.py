"""Where a sample's molecules lie, and when they are lit. Lengths are in nm, and `size` is the field's x and y."""

import numpy as np
import pandas as pd

from punctum.simulation.tables import frames_of_blinks
from punctum.support.types import Floats

_SITES = 20_000

_FILAMENTS = 14
_FILAMENT_RADIUS = 25  # that of a microtubule with its antibodies
_FILAMENT_SPAN = (0.04, 0.96)  # the part of the field's side within which they run

_GRID_START = 800
_GRID_END = 600  # from the far edge
_GRID_JITTER = 200

_ON_FRAMES = 2.5  # the mean length of a blink
_FLUX_SPREAD = 0.3  # the standard deviation of its logarithm, between blinks


def filament_sites(rng: np.random.Generator, size: Floats, z_reach: float) -> Floats:
    """Rows of x, y and z on the walls of bent tubes, whose axes are quadratic Bézier curves."""
    along = rng.uniform(0, 1, (_FILAMENTS, _SITES // _FILAMENTS, 1))
    lateral = rng.uniform(*_FILAMENT_SPAN, (_FILAMENTS, 3, 2)) * size
    axial = rng.uniform(-z_reach, z_reach, (_FILAMENTS, 3))
    start, control, end = np.split(np.dstack([lateral, axial]), 3, axis=1)
    axis = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end
    outward = rng.normal(size=axis.shape)
    sites = axis + _FILAMENT_RADIUS * outward / np.linalg.norm(outward, axis=-1, keepdims=True)
    return np.asarray(sites.reshape(-1, 3).clip([0, 0, -z_reach], [*size, z_reach]))


def uniform_sites(rng: np.random.Generator, size: Floats, z_reach: float) -> Floats:
    """Rows of x, y and z throughout a slab."""
    return rng.uniform([0, 0, -z_reach], [*size, z_reach], (_SITES, 3))


def blinking(
    rng: np.random.Generator, sites: Floats, *, frames: int, lit_per_frame: float, flux: float
) -> pd.DataFrame:
    """A row for each blink and each frame in which it is lit, for a part of the frame or for all of it.

    `flux` is the mean number of photons in a whole frame. The columns are frame, x, y, z, photons and blink.
    """
    blinks = int(lit_per_frame * frames / (_ON_FRAMES + 1))  # on average, a blink touches one frame more than it lasts
    start = rng.uniform(0, frames, blinks)
    end = np.minimum(start + rng.exponential(_ON_FRAMES, blinks), frames)
    first_frames = np.floor(start).astype(int)
    lengths = np.ceil(end).astype(int) - first_frames
    blink = np.repeat(np.arange(blinks), lengths)
    frame = frames_of_blinks(first_frames, lengths)
    lit_share = np.minimum(end[blink], frame + 1) - np.maximum(start[blink], frame)
    x, y, z = sites[rng.integers(0, len(sites), blinks)][blink].T
    brightness = rng.lognormal(-(_FLUX_SPREAD**2) / 2, _FLUX_SPREAD, blinks)
    photons = lit_share * flux * brightness[blink]
    return pd.DataFrame({"frame": frame, "x": x, "y": y, "z": z, "photons": photons, "blink": blink})


def always_lit(rng: np.random.Generator, size: Floats, *, frames: int, spacing: float, flux: float) -> pd.DataFrame:
    """Molecules in focus on a loose grid, with a row of frame, x, y, z and photons for each in every frame."""
    lines = [np.arange(_GRID_START, side - _GRID_END, spacing) for side in size]
    grid = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)
    places = grid + rng.uniform(-_GRID_JITTER, _GRID_JITTER, grid.shape)
    x, y = np.tile(places, (frames, 1)).T
    frame = np.repeat(np.arange(frames), len(places))
    return pd.DataFrame({"frame": frame, "x": x, "y": y, "z": 0.0, "photons": float(flux)})
