"""From stacks of bead images to a 3D PSF."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from punctum.calibration.averaging import ROUNDS, Average, average
from punctum.calibration.beads import Bead, find_beads, read_stack
from punctum.calibration.result import Calibration
from punctum.calibration.widths import BACKGROUND, astigmatic_focus, fit_astigmatic, measure_widths
from punctum.errors import InputError
from punctum.fitting import fit
from punctum.imaging.camera import Camera
from punctum.psf import Astigmatic, Spline
from punctum.psf.depth import check_z_scale
from punctum.psf.spline import MAX_SIDE
from punctum.support import checks

__all__ = ["Calibration", "calibrate"]

_TOLERATED_ERROR = 50  # nm by which the typical bead may miss the stage's z, within the usable range

_LONGEST_STEP = 100_000  # nm


def calibrate(
    bead_stack: Any,
    camera: Camera | None,
    z_step: float,
    model: str = "spline",
    *,
    z_scale: float = 1,
    size: int | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Spline | Astigmatic:
    """Measure a 3D PSF on beads.

    Beads are found, aligned in x, y and z, and averaged. Those that are saturated, crowded, at the border or unlike
    the others are left out. z rises with the slice number, and is 0 in focus.

    Parameters
    ----------
    bead_stack : array_like of shape (slices, rows, columns), path, or a list of those
        Camera counts, with one image at each position of the stage. Stacks may differ in size and focus.
    camera : Camera or None
        Only the pixel size is needed, and with None it is taken from the file.
    z_step : float
        How far the stage moves from one slice to the next, in nm.
    model : {"spline", "astigmatic"}
        A spline takes any shape. An astigmatic Gaussian has the angle of its axes fitted too.
    z_scale : float
        The factor for refractive-index mismatch: about 0.8 for an oil objective and a sample in water.
    size : int, optional
        The odd side of the PSF in pixels. By default it holds the light, as far as the beads' spacing allows.
    progress : callable, optional
        Called with the steps done and their greatest number.

    Returns
    -------
    Spline or Astigmatic
        Its `z_range` is where the beads come back at the stage's z. Its `calibration` has each bead's residual
        and verdict, and draws the figure.
    """
    checks.choice("model", model, ("spline", "astigmatic"))
    if (z_step := checks.number("z_step", z_step, above=0)) < 1:
        raise InputError(f"z_step={z_step:g} is in nm; if you meant micrometres, multiply by 1000")
    if z_step > _LONGEST_STEP:
        raise InputError(f"z_step={z_step:g} must be at most {_LONGEST_STEP:,} nm")
    z_scale, threads = check_z_scale(z_scale), checks.thread_count(threads)
    if size is not None and checks.whole("size", size, 7, MAX_SIDE) % 2 == 0:
        raise InputError(f"size={size} must be odd")
    given, stacks = _stacks(bead_stack), []
    steps = len(given) + ROUNDS + 1
    for one in given:
        stacks.append(read_stack(one, camera))
        progress(len(stacks), steps)
    if len(sizes := {stack.camera.pixel_size for stack in stacks}) > 1:
        raise InputError(f"the stacks have different pixel sizes, {sorted(sizes)} nm; calibrate them apart")
    pixel_size = sizes.pop()

    beads = find_beads(stacks, size)
    mean = average(
        [bead for bead in beads if bead.status == "ok"], z_step, lambda turn: progress(len(stacks) + turn, steps)
    )
    widths, angle = measure_widths(mean, pixel_size)
    psf: Spline | Astigmatic
    if model == "spline":
        focus = astigmatic_focus(widths)  # so that both models of one lens have one zero
        psf = Spline(mean.samples, mean.z[1] - mean.z[0], mean.z[0] - focus, mean.centre, pixel_size=pixel_size)
    else:
        psf, focus = fit_astigmatic(widths, angle)
    mean, widths = mean.refocused(focus), widths.assign(z=widths.z - focus)
    progress(steps - 1, steps)
    slices = _refit(psf, beads, mean, pixel_size, z_step, threads)
    z_range = _usable_range(slices, mean, z_step)
    psf = replace(psf, z_range=z_range).with_z_scale(z_scale)
    table = _bead_table(beads, slices, mean, pixel_size, z_range)
    vars(psf)["calibration"] = Calibration(psf, table, slices, widths, angle, mean, pixel_size, z_step)
    return psf


def _stacks(bead_stack: Any) -> list[Any]:
    if isinstance(bead_stack, list | tuple):
        if not bead_stack:
            raise InputError("bead_stack is empty; give at least one stack")
        if isinstance(bead_stack[0], str | os.PathLike) or np.ndim(bead_stack[0]) >= 3:
            return list(bead_stack)
    return list(bead_stack) if getattr(bead_stack, "ndim", 3) == 4 and len(bead_stack) else [bead_stack]


def _refit(
    psf: Spline | Astigmatic, beads: list[Bead], mean: Average, pixel_size: float, z_step: float, threads: int
) -> pd.DataFrame:
    """Each image of each good bead, fitted as a molecule would be: with no hint of its z."""
    images, owners, stages = [], [], []
    for index, bead in enumerate(beads):
        if bead.status != "ok":
            continue
        stage = z_step * np.arange(len(bead.images)) - bead.z - mean.focus
        inside = np.abs(stage - mean.z[[0, -1]].mean()) <= (np.ptp(mean.z) + z_step) / 2
        # On a molecule's background in place of its own, so that a wrong or unknown offset does no harm.
        images.append(bead.images[inside] + (BACKGROUND * np.ptp(bead.images) - bead.background))
        owners += [index] * len(images[-1])
        stages += stage[inside].tolist()
    found = fit(np.concatenate(images), psf, Camera(pixel_size), threads=threads)
    return pd.DataFrame({"bead": owners, "stage_z": stages, "z": found.z, "status": found.status})


def _usable_range(slices: pd.DataFrame, mean: Average, z_step: float) -> tuple[float, float]:
    """The longest stretch over which the beads come back at the stage's z."""
    stage, miss = slices.stage_z.to_numpy(), np.nan_to_num(np.abs(slices.z - slices.stage_z), nan=np.inf)
    tolerance = max(_TOLERATED_ERROR, z_step / 2)
    near = np.abs(stage - mean.z[:, None]) <= max(40, 1.01 * z_step)
    good = np.sum(near & (miss <= tolerance), axis=1) > np.sum(near, axis=1) / 2
    starts, stops = np.flatnonzero(np.diff(np.r_[0, good, 0])).reshape(-1, 2).T
    if np.max(stops - starts, initial=0) < max(3, len(good) / 5):
        raise InputError(
            f"the beads' shape does not tell z: fitted back, they miss the stage by {np.median(miss):.0f} nm. "
            "Check that the stack steps through focus with one image a step, with the 3D optics and bright beads"
        )
    longest = np.argmax(stops - starts)
    return float(mean.z[starts[longest]]), float(mean.z[stops[longest] - 1])


def _bead_table(
    beads: list[Bead], slices: pd.DataFrame, mean: Average, pixel_size: float, z_range: tuple[float, float]
) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "stack": bead.stack,
            "x": (bead.column + bead.x + mean.centre[0] - mean.samples.shape[2] // 2) * pixel_size,
            "y": (bead.row + bead.y + mean.centre[1] - mean.samples.shape[1] // 2) * pixel_size,
            "focus": np.nan if np.isnan(bead.residual) else bead.z + mean.focus,
            "photons": np.nan if np.isnan(bead.residual) else bead.brightness * mean.total,
            "residual": bead.residual,
            "misfit": bead.misfit,
            "status": bead.status,
        }
        for bead in beads
    )
    usable = slices[slices.stage_z.between(*z_range)]
    table["z_rmse"] = np.sqrt(((usable.z - usable.stage_z) ** 2).groupby(usable.bead).mean())
    return table
