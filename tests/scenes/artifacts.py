"""Scenes for the tests of the artifact maps. The methods were tuned on seeds below 1000, so these start there."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from bench import scenes

FIRST_SEED = 1000
PIXEL = 100.0
PSF = {"fwhm": 280.0, "pixel_size": PIXEL}


@cache
def scene(preset="plain", seed=0, *, faulty=False, **changes):
    made = scenes.make_scene(replace(scenes.PRESETS[preset], **changes), FIRST_SEED + seed, faulty=faulty)
    made.widefield.flags.writeable = made.superres.flags.writeable = False
    return made


def pair(*arguments, **changes):
    made = scene(*arguments, **changes)
    return made.widefield, made.superres


def table_of(made, frames=10_000):
    """The scene's localizations, at the centres of its fine pixels and in random frames."""
    rows, columns = np.nonzero(made.superres)
    counts = made.superres[rows, columns].astype(int)
    y, x = ((axis.repeat(counts) + 0.5) * PIXEL / made.config.magnification for axis in (rows, columns))
    table = pd.DataFrame({"frame": np.random.default_rng(0).integers(0, frames, len(x)), "x": x, "y": y})
    table.attrs = {"camera": {"pixel_size": PIXEL}}
    return table
