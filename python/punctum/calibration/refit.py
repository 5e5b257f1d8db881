"""Fitting the beads with their own PSF, to find over which range of z it can be trusted."""

import numpy as np
import pandas as pd

from punctum.calibration.averaging import Average
from punctum.calibration.beads import Bead
from punctum.calibration.widths import BACKGROUND
from punctum.errors import InputError
from punctum.fitting import fit
from punctum.imaging.camera import Camera
from punctum.psf import DepthPsf
from punctum.support.filters import Image
from punctum.support.types import Floats, Mask

_TOLERATED_ERROR = 50  # nm by which the typical bead may miss the stage's z, within the usable range
_NEIGHBOURHOOD = 40  # nm around a plane, whose slices judge it; always one step of the stage or more
_FEWEST_PLANES = 3  # in a usable range, which must also cover...
_MOST_RANGES_PER_STACK = 5  # ...such a part of the stack


def refit(
    psf: DepthPsf, beads: list[Bead], mean: Average, *, pixel_size: float, z_step: float, threads: int
) -> pd.DataFrame:
    """Each image of each good bead, fitted as a molecule would be: with no hint of its z."""
    images = []
    owners: list[int] = []
    stage_zs: list[float] = []
    for index, bead in enumerate(beads):
        if not bead.is_good:
            continue
        own, stage_z, is_inside = as_molecule(bead, mean, z_step)
        images.append(own[is_inside])
        owners += [index] * len(images[-1])
        stage_zs += stage_z[is_inside].tolist()
    found = fit(np.concatenate(images), psf, Camera(pixel_size), threads=threads)
    return pd.DataFrame({"bead": owners, "stage_z": stage_zs, "z": found.z, "status": found.status})


def as_molecule(bead: Bead, mean: Average, z_step: float) -> tuple[Image, Floats, Mask]:
    """A bead's images as they are fitted, the stage's z of each, and whether the average reaches there."""
    stage_z = mean.direction * (bead.heights(z_step) - mean.focus)
    is_inside = np.abs(stage_z - mean.z[[0, -1]].mean()) <= (np.ptp(mean.z) + z_step) / 2
    return bead.images + added_background(bead), stage_z, is_inside


def added_background(bead: Bead) -> float:
    """What puts a molecule's background in place of a bead's own, so that a wrong or unknown offset does no harm."""
    return float(BACKGROUND * np.ptp(bead.images) - bead.background)


def usable_range(slices: pd.DataFrame, mean: Average, z_step: float) -> tuple[float, float]:
    """The longest stretch over which most of the beads come back at the stage's z."""
    miss = np.nan_to_num(np.abs(slices.z - slices.stage_z), nan=np.inf)
    is_hit = miss <= max(_TOLERATED_ERROR, z_step / 2)
    is_near = np.abs(slices.stage_z.to_numpy() - mean.z[:, None]) <= max(_NEIGHBOURHOOD, 1.01 * z_step)
    is_usable = np.sum(is_near & is_hit, axis=1) > np.sum(is_near, axis=1) / 2
    starts, stops = np.flatnonzero(np.diff(np.r_[0, is_usable, 0])).reshape(-1, 2).T
    if np.max(stops - starts, initial=0) < max(_FEWEST_PLANES, len(is_usable) / _MOST_RANGES_PER_STACK):
        raise InputError(
            f"the beads' shape does not tell z: fitted back, they miss the stage by {np.median(miss):.0f} nm. "
            "Check that the stack steps through focus with one image a step, with the 3D optics and bright beads"
        )
    longest = np.argmax(stops - starts)
    return float(mean.z[starts[longest]]), float(mean.z[stops[longest] - 1])


def z_rmse(slices: pd.DataFrame, z_range: tuple[float, float]) -> pd.Series:
    """By how much each bead's fits miss the stage within the range."""
    usable = slices[slices.stage_z.between(*z_range)]
    return ((usable.z - usable.stage_z) ** 2).groupby(usable.bead).mean() ** 0.5
