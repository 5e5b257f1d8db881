"""Fitting the paired beads in both channels at once, as molecules would be."""

import numpy as np
import pandas as pd

from punctum.calibration.beads import Stack
from punctum.calibration.joint.pairs import BeadPairs
from punctum.calibration.measurement import Measurement
from punctum.calibration.refit import added_background
from punctum.fitting.table import STATUSES
from punctum.imaging.camera import Camera
from punctum.localization.joint.search import JointSearch
from punctum.localization.search import Search
from punctum.psf import JointPsf

_COLUMNS = ("bead", "stage_z", "z", "ratio", "status")


def refit_jointly(
    psf: JointPsf, stacks: list[Stack], measured: tuple[Measurement, Measurement], pairs: BeadPairs, threads: int
) -> pd.DataFrame:
    """The table `JointCalibration.slices`. The fits have a free ratio, and no hint of their z."""
    first = measured[0]
    camera = Camera(first.pixel_size)
    search = JointSearch.of(psf, *(Search(camera, own.psf, own.shape) for own in psf.channels))
    raised_by = [np.median([added_background(bead) for bead in own.beads if bead.is_good]) for own in measured]
    beads = first.bead_table().loc[pairs.first].assign(focus=pairs.foci)
    low, high = psf.z_range
    parts = []
    for index, stack in enumerate(stacks):
        own = beads[beads["stack"] == index]
        numbers = own.index.to_numpy()
        foci = own.focus.to_numpy()
        places = own[["x", "y"]].to_numpy() / first.pixel_size
        left_out = {number for channel in measured for number in channel.left_out.get(index, ())}
        for number, counts in enumerate(stack.counts):
            stage_z = first.average.direction * (first.z_step * number - foci)
            is_inside = (low <= stage_z) & (stage_z <= high)
            if number in left_out or not is_inside.any():
                continue
            frames = stack.camera.to_photons(counts).astype(np.float32)[None]
            for pixels, photons in zip(search.cut(frames), raised_by, strict=True):
                pixels += np.float32(photons)
            fits = search.fit_at(frames, np.zeros(is_inside.sum()), places[is_inside], threads).to_columns(0)
            parts.append({"bead": numbers[is_inside], "stage_z": stage_z[is_inside], **fits})
    slices = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS})
    return slices.astype({"status": STATUSES})
