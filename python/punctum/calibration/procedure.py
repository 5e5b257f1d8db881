"""`calibrate`: checks its arguments, and runs the steps from the stacks to the PSF."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from punctum.calibration.averaging import ROUNDS
from punctum.calibration.beads import part_of, read_stack
from punctum.calibration.measured_channel import are_two_views
from punctum.calibration.measurement import Plan, measure
from punctum.calibration.refit import refit, usable_range, z_rmse
from punctum.calibration.result import Calibration
from punctum.errors import Argument, InputError, MissingArgument
from punctum.imaging.camera import Camera
from punctum.io.movies.channels import Split, parts_of
from punctum.psf import Astigmatic, JointPsf, Optics, Spline, Vectorial
from punctum.psf.depth import check_z_scale
from punctum.psf.spline import MAX_SIDE
from punctum.support import checks

_SHORTEST_STEP = 1  # nm; a smaller number was meant as micrometres
_LONGEST_STEP = 100_000  # nm
_SMALLEST_SIZE = 7  # pixels; a smaller box does not hold a focused spot


def calibrate(
    bead_stack: Any,
    camera: Camera | None,
    z_step: float,
    model: str = "spline",
    *,
    optics: Optics | None = None,
    flip_z: bool | None = None,
    z_scale: float = 1,
    size: int | None = None,
    split: Split | None = None,
    channel: Any = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Spline | Astigmatic | Vectorial | JointPsf:
    """Measure a 3D PSF on beads.

    Beads are found, aligned in x, y and z, and averaged. Those that are saturated, crowded, at the border or unlike
    the others are left out, and so are slices that are out of step with the stage. z is 0 in focus.

    Parameters
    ----------
    bead_stack : array_like of shape (slices, rows, columns), path, or a list of those
        Camera counts, with one image at each position of the stage. Stacks may differ in size and focus.
    camera : Camera or None
        Only the pixel size is needed, and with None it is taken from the file.
    z_step : float
        How far the stage moves from one slice to the next, in nm.
    model : {"spline", "astigmatic", "vectorial"}
        A spline takes any shape. An astigmatic Gaussian has the angle of its axes fitted too. A vectorial PSF is a
        pupil with aberrations, whose `at_stage` gives the PSF at any depth in the sample.
    optics : Optics, optional
        The vectorial model needs them. The beads must lie on the glass, in a medium of the sample's index.
    flip_z : bool, optional
        Whether z falls as the slice number rises. It must, if z is to rise away from the glass and the focus moved
        into the sample. By default the vectorial model tells that from the beads, and the others do not flip.
    z_scale : float
        The factor for refractive-index mismatch: about 0.8 for an oil objective and a sample in water.
    size : int, optional
        The odd side of the PSF in pixels. By default it holds the light, as far as the beads' spacing allows.
    split, channel : optional
        For a stack that holds several channels or focal planes: their layout as in `localize`, and the one to measure.
        Without `channel`, two parts of the frame are both measured, with the map between them, for joint fits.
    progress : callable, optional
        Called with the steps done and their greatest number.

    Returns
    -------
    Spline, Astigmatic, Vectorial or JointPsf
        Its `z_range` is where the beads come back at the stage's z. Its `calibration` has each bead's residual
        and verdict, and draws the figure.
    """
    z_step = _check_z_step(z_step)
    z_scale = check_z_scale(z_scale)
    _check_model(model, optics, z_scale)
    if flip_z is not None:
        checks.instance("flip_z", flip_z, bool, "True")
    threads = checks.thread_count(threads)
    if size is not None and checks.whole("size", size, _SMALLEST_SIZE, MAX_SIDE) % 2 == 0:
        raise InputError(Argument("size", size), " must be odd")

    plan = Plan(z_step=z_step, model=model, optics=optics, flip_z=flip_z, size=size)
    stacks = [read_stack(source, camera) for source in _as_list(bead_stack)]
    channels = [part for part, _ in parts_of({0: stacks[0].counts}, split)]
    if channel is None and are_two_views(channels):
        from punctum.calibration.joint import calibrate_jointly

        return calibrate_jointly(stacks, channels, plan, z_scale=z_scale, threads=threads, progress=progress)

    steps = ROUNDS + 1
    found = measure([part_of(stack, split, channel) for stack in stacks], plan, lambda rounds: progress(rounds, steps))
    progress(steps - 1, steps)
    slices = refit(found.psf, found.beads, found.average, pixel_size=found.pixel_size, z_step=z_step, threads=threads)
    z_range = usable_range(slices, found.average, z_step)
    psf = replace(found.psf, z_range=z_range).with_z_scale(z_scale)
    # The PSF is frozen, and it and its calibration refer to each other.
    vars(psf)["calibration"] = Calibration(
        psf=psf,
        beads=found.bead_table().assign(z_rmse=z_rmse(slices, z_range)),
        slices=slices,
        widths=found.widths,
        angle=found.angle,
        average=found.average,
        pixel_size=found.pixel_size,
        z_step=z_step,
        left_out=found.left_out,
        pupil_misfit=found.pupil_misfit,
    )
    return psf


def _check_model(model: str, optics: Optics | None, z_scale: float) -> None:
    checks.choice("model", model, ("spline", "astigmatic", "vectorial"))
    if model != "vectorial":
        if optics is not None:
            raise InputError(Argument("optics"), " serve only ", Argument("model", "vectorial"))
        return
    if optics is None:
        raise MissingArgument(
            "the vectorial model needs ", Argument("optics"), ", as in Optics(680, 1.45, 1.518, 1.33)"
        )
    Vectorial(optics).with_z_scale(z_scale)  # refuses either before the work


def _check_z_step(z_step: float) -> float:
    z_step = checks.number("z_step", z_step, above=0)
    if z_step < _SHORTEST_STEP:
        raise InputError(Argument("z_step", z_step), " is in nm; if you meant micrometres, multiply by 1000")
    if z_step > _LONGEST_STEP:
        raise InputError(Argument("z_step", z_step), f" must be at most {_LONGEST_STEP:,} nm")
    return z_step


def _as_list(bead_stack: Any) -> list[Any]:
    """The stacks, whether one was given or several."""
    if isinstance(bead_stack, list | tuple):
        if not bead_stack:
            raise InputError(Argument("bead_stack"), " is empty; give at least one stack")
        is_several = isinstance(bead_stack[0], str | os.PathLike) or np.ndim(bead_stack[0]) >= 3
    else:
        is_several = getattr(bead_stack, "ndim", 3) == 4 and len(bead_stack) > 0
    return list(bead_stack) if is_several else [bead_stack]
