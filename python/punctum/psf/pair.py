"""Two emitters with one PSF."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from punctum import _core
from punctum.psf.base import Model, Psf, Scope


def pair_names(psf: Psf) -> tuple[str, ...]:
    """The parameters that a second emitter adds."""
    return ("distance", "angle", "imbalance", *(("tilt",) if "z" in psf.own_names else ()))


def pair_model(psf: Psf, pixel_size: float, names: Collection[str], scope: Scope) -> Model:
    """The emitters lie at (x, y, z) -/+ distance / 2, and have photons * (1 -/+ imbalance)."""
    has_z = "z" in psf.own_names
    half = scope.values.get("distance", np.zeros(())) / 2
    if scope.fitted is None:
        scope = replace(scope, reach=scope.reach + np.max(half, initial=0))
    if "tilt" in scope.values and not scope.frees("tilt"):
        rise, z = half * np.cos(scope.values["tilt"]), scope.values.get("z", 0)
        scope = replace(scope, values={**scope.values, "z": np.stack([z - rise, z + rise])})
    one = psf.model(pixel_size, [name for name in names if name in psf.own_names], scope)
    assert not isinstance(one.core, _core.Pair)
    shared = one.own | {f"_{place}": 0.0 for place in range(len(one.own), 2)}
    own = {"distance": 0, "imbalance": 0, "tilt" if has_z else "_tilt": math.pi / 2, **shared, "angle": 0}
    return replace(one, core=_core.Pair(one.core, has_z), own=own)
