"""A file's stack of cropped spots, fitted and summed up as the command line and the window do it."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.fitting import fit, fit_pair
from punctum.imaging.camera import Camera
from punctum.psf import Airy, BornWolf, Psf

_WIDEST = 255  # pixels: anything larger is a camera frame, not a cropped spot


def stack_camera(stated: Camera, in_photons: bool) -> Camera:
    """A few spots cannot show the camera's numbers, so they must be stated unless the pixels hold photons."""
    known = [stated.offset is not None, stated.electrons_per_count is not None]
    if in_photons and any(known):
        raise InputError("--in-photons leaves no use for --offset and --electrons-per-count; give one or the other")
    if not in_photons and not all(known):
        raise InputError(
            "counts are not photons: give the camera's --offset and --electrons-per-count, "
            "or --in-photons if the stack has been converted"
        )
    return replace(stated, offset=0, electrons_per_count=stated.em_gain or 1) if in_photons else stated


def with_accuracy(psf: Psf, accuracy: float | None) -> Psf:
    """Only diffraction patterns are integrated numerically."""
    if accuracy is None:
        return psf
    if not isinstance(psf, Airy | BornWolf):
        raise InputError(f"--accuracy {accuracy:g} is for airy and born-wolf; other models are integrated exactly")
    return replace(psf, accuracy=accuracy)


def read_spots(movie: Any, name: object) -> np.ndarray:
    if max(movie.shape[1:]) > _WIDEST:
        raise InputError(f"{name} has frames of {movie.shape[1:]}: for whole frames, use `punctum localize`")
    return np.asarray(movie)


def fit_stack(spots: Any, psf: Psf, camera: Camera, pair: bool = False, **settings: Any) -> pd.DataFrame:
    """`fit` or `fit_pair`, with each spot's place in the stack as its ``frame``."""
    table = (fit_pair if pair else fit)(spots, psf, camera, **settings)
    table.insert(0, "frame", np.arange(len(table)))
    return table


def describe_fits(table: pd.DataFrame) -> str:
    settings, counts = table.attrs["settings"], table.status.value_counts()
    verdicts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    laws = " or ".join(table.noise.unique()) if "noise" in table else settings["noise"]
    lines = [f"{len(table)} spots by {settings['method']} under the {laws} law: {verdicts}"]
    if "z_sign" in settings:
        lines.append("z is the distance from the focus: one plane does not tell on which side.")
        if "mirror_distance" in table:
            lines.append("The distance is for emitters on one side; the column mirror_distance is for opposite sides.")
    return "\n".join(lines)


def statistics(table: pd.DataFrame) -> pd.DataFrame | None:
    """Of each free parameter over the good fits, if there are any. Warns if most of them fit badly."""
    good = table[table.status == "ok"]
    if not len(good):
        return None
    if (poor := (good.p_value < 0.001).mean()) > 0.5:
        warnings.warn(
            f"{poor:.0%} of the fits have p < 0.001, so their errors are too small: "
            "check the PSF, --electrons-per-count, --em-gain and --read-noise",
            stacklevel=1,
        )
    free = table.attrs["settings"]["free"]
    rows = {name: (good[name].median(), good[name].std(), good[f"{name}_error"].median()) for name in free}
    return pd.DataFrame(rows, ["median", "scatter", "median error"]).T
