"""The steps from stacks of whole frames to the PSFs of two channels and their map."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from punctum.calibration.averaging import ROUNDS
from punctum.calibration.beads import Stack, part_of
from punctum.calibration.joint.pairs import BeadPairs, pair_channels
from punctum.calibration.joint.refit import refit_jointly
from punctum.calibration.joint.result import JointCalibration
from punctum.calibration.measurement import Measurement, Plan, measure
from punctum.calibration.refit import usable_range, z_rmse
from punctum.errors import Argument, InputError
from punctum.io.movies.channels import Channel
from punctum.psf import Astigmatic, JointPsf, Vectorial
from punctum.psf.joint import JointChannel

_STEPS = 2 * ROUNDS + 1


def calibrate_jointly(
    stacks: list[Stack],
    channels: list[Channel],
    plan: Plan,
    *,
    z_scale: float,
    threads: int,
    progress: Callable[[int, int], object],
) -> JointPsf:
    if plan.model == "astigmatic":
        raise InputError(
            "joint fits need a spline or a vectorial PSF; choose another ",
            Argument("model"),
            ", or one ",
            Argument("channel"),
        )
    shapes = sorted({stack.counts.shape[1:] for stack in stacks})
    if len(shapes) > 1:
        raise InputError(f"the stacks have frames of {shapes}, and one map holds only for the same pixels")
    measured = _measure_both(stacks, channels, plan, progress)
    progress(_STEPS - 1, _STEPS)
    pairs = pair_channels(*measured, threads)
    whole = _joint_psf(channels, measured, pairs, shapes[0])

    slices = refit_jointly(whole, stacks, measured, pairs, threads)
    averages = [own.average.refocused(-channel.focus) for own, channel in zip(measured, whole.channels, strict=True)]
    low, high = np.clip(usable_range(slices, averages[0], plan.z_step), *whole.z_range).tolist()
    psf = whole.within((low, high)).with_z_scale(z_scale)
    first, second = measured
    # The PSF is frozen, and it and its calibration refer to each other.
    vars(psf)["calibration"] = JointCalibration(
        psf=psf,
        beads=_bead_table(whole, measured, pairs).assign(z_rmse=z_rmse(slices, (low, high))),
        slices=slices,
        widths=first.widths.assign(z=first.widths.z + whole.channels[0].focus),
        angle=first.angle,
        average=averages[0],
        second_average=averages[1],
        registration=pairs.registration,
        pixel_size=first.pixel_size,
        z_step=plan.z_step,
        left_out={
            stack: sorted({*first.left_out.get(stack, ()), *second.left_out.get(stack, ())})
            for stack in sorted(first.left_out | second.left_out)
        },
        pupil_misfit=max(first.pupil_misfit or 0, second.pupil_misfit or 0) if plan.optics else None,
    )
    return psf


def _measure_both(
    stacks: list[Stack], channels: list[Channel], plan: Plan, progress: Callable[[int, int], object]
) -> tuple[Measurement, Measurement]:
    """The second has the first's size, so that both count the same share of the light, and its direction of z."""

    def measure_one(index: int, plan: Plan) -> Measurement:
        parts = [part_of(stack, channels, channels[index].name) for stack in stacks]
        try:
            return measure(parts, plan, lambda rounds: progress(index * ROUNDS + rounds, _STEPS))
        except InputError as error:
            raise error.about(f"channel {channels[index].name}") from None

    first = measure_one(0, plan)
    second = measure_one(1, replace(plan, size=first.average.samples.shape[1], flip_z=first.average.direction < 0))
    if isinstance(first.psf, Vectorial) and isinstance(second.psf, Vectorial):
        second = replace(second, psf=replace(second.psf, is_reversed=first.psf.is_reversed))
    return first, second


def _joint_psf(
    channels: list[Channel], measured: tuple[Measurement, Measurement], pairs: BeadPairs, frame_shape: tuple[int, ...]
) -> JointPsf:
    """Over all the z that both channels' stacks cover."""
    joint = []
    for channel, own, focus in zip(channels, measured, (-pairs.gap / 2, pairs.gap / 2), strict=True):
        assert channel.region and not isinstance(own.psf, Astigmatic)
        joint.append(JointChannel(name=str(channel.name), region=channel.region, psf=own.psf, focus=focus))
    first, second = joint
    lows, highs = zip(first.z_range, second.z_range, strict=True)
    rows, columns = frame_shape
    return JointPsf(
        channels=(first, second),
        frame_shape=(rows, columns),
        map=pairs.registration.polynomial.in_units_of(measured[0].pixel_size),
        map_error=pairs.registration.error,
        ratio=pairs.ratio,
        z_range=(max(lows), min(highs)),
    )


def _bead_table(psf: JointPsf, measured: tuple[Measurement, Measurement], pairs: BeadPairs) -> pd.DataFrame:
    """The first channel's beads and then the second's, in the whole frame."""
    tables = []
    for channel, own, paired in zip(psf.channels, measured, (pairs.first, pairs.second), strict=True):
        table = own.bead_table()
        table[["x", "y"]] += own.pixel_size * np.array(channel.region[:2])
        table["focus"] -= own.average.direction * channel.focus
        tables.append(table.assign(channel=channel.name, is_paired=table.index.isin(paired)))
    return pd.concat(tables, ignore_index=True)
