"""A file's stack of cropped spots, fitted and summed up as the command line and the window do it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, Message, MissingArgument, PunctumWarning
from punctum.fitting import fit, fit_pair
from punctum.imaging.camera import Camera
from punctum.psf import Psf
from punctum.tables.record import record_of

_WIDEST = 255  # pixels: anything larger is a camera frame, not a cropped spot
_POOR_FIT = 0.001  # a p-value that one sound fit in a thousand falls below


def stack_camera(stated: Camera, in_photons: bool) -> Camera:
    """A few spots cannot show the camera's numbers, so they must be stated unless the pixels hold photons."""
    is_stated = [stated.offset is not None, stated.electrons_per_count is not None]
    numbers = Message(Argument("offset"), " and ", Argument("electrons_per_count"))
    switch = Argument("in_photons", True)
    if in_photons:
        if any(is_stated):
            raise InputError(switch, " leaves no use for ", numbers, "; give one or the other")
        return replace(stated, offset=0, electrons_per_count=stated.em_gain or 1)
    if not all(is_stated):
        raise MissingArgument(
            "counts are not photons: give the camera's ", numbers, ", or ", switch, " if the stack has been converted"
        )
    return stated


def read_spots(movie: Any, name: object) -> np.ndarray:
    """Reads the whole stack, unless it holds camera frames."""
    if max(movie.shape[1:]) > _WIDEST:
        raise InputError(f"{name} has frames of {movie.shape[1:]}: for whole frames, use `punctum localize`")
    return np.asarray(movie)


def fit_stack(spots: Any, psf: Psf, camera: Camera, pair: bool = False, **settings: Any) -> pd.DataFrame:
    """`fit` or `fit_pair`, with each spot's place in the stack as its ``frame``."""
    fit_function = fit_pair if pair else fit
    table = fit_function(spots, psf, camera, **settings)
    table.insert(0, "frame", np.arange(len(table)))
    return table


def describe_fits(table: pd.DataFrame) -> str:
    """A few lines on how the spots were fitted, and how the fits ended."""
    settings = record_of(table)["settings"]
    counts = table.status.value_counts()
    verdicts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    laws = " or ".join(table.noise.unique()) if "noise" in table else settings["noise"]
    lines = [f"{len(table)} spots by {settings['method']} under the {laws} law: {verdicts}"]
    if "z_sign" in settings:
        lines.append("z is the distance from the focus: one plane does not tell on which side.")
        if "mirror_distance" in table:
            lines.append("The distance is for emitters on one side; the column mirror_distance is for opposite sides.")
    return "\n".join(lines)


def statistics(table: pd.DataFrame) -> pd.DataFrame | None:
    """Sums up each free parameter over the good fits, if there are any. It warns if most of them fit badly."""
    good = table[table.status == "ok"]
    if not len(good):
        return None
    poor_share = (good.p_value < _POOR_FIT).mean()
    if poor_share > 0.5:
        warning = PunctumWarning(
            f"{poor_share:.0%} of the fits have p < {_POOR_FIT}, so their errors are too small: check the PSF, ",
            Argument("electrons_per_count"),
            ", ",
            Argument("em_gain"),
            " and ",
            Argument("read_noise"),
        )
        warnings.warn(warning, stacklevel=1)
    free = record_of(table)["settings"]["free"]
    rows = {name: (good[name].median(), good[name].std(), good[f"{name}_error"].median()) for name in free}
    return pd.DataFrame(rows, ["median", "scatter", "median error"]).T
