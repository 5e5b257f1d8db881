"""Two emitters with one PSF."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from punctum import _core
from punctum.psf.base import Model, Psf, Scope
from punctum.psf.parameters import Parameter

PAIR_PARAMETERS = {
    "distance": Parameter("nm", least=0),
    "angle": Parameter("radians"),
    "imbalance": Parameter(""),
    "tilt": Parameter("radians"),
}

FLAT = math.pi / 2
"""The tilt of a pair whose emitters are at one depth."""

_SHARED_PLACES = 2  # the core's pair has room for this many of the PSF's own parameters
_PLACEHOLDER = Parameter("")


def pair_names(psf: Psf) -> tuple[str, ...]:
    """The parameters that a second emitter adds."""
    return tuple(name for name in PAIR_PARAMETERS if name != "tilt" or psf.has_depth)


def pair_model(psf: Psf, pixel_size: float, names: Collection[str], scope: Scope) -> Model:
    """The emitters lie at (x, y, z) -/+ distance / 2, and have photons * (1 -/+ imbalance)."""
    single = psf.model(pixel_size, [name for name in names if name in psf.own_names], _covering_both(scope))
    assert not isinstance(single.core, _core.Pair)
    unused = {f"_{place}": 0.0 for place in range(len(single.own), _SHARED_PLACES)}
    tilt = "tilt" if psf.has_depth else "_tilt"
    own = {"distance": 0, "imbalance": 0, tilt: FLAT, **single.own, **unused, "angle": 0}
    placeholders = {name: _PLACEHOLDER for name in own if name.startswith("_")}
    declared = {**single.declared, **PAIR_PARAMETERS, **placeholders}
    return replace(single, core=_core.Pair(single.core, psf.has_depth), own=own, declared=declared)


def _covering_both(scope: Scope) -> Scope:
    """Widens the scope of the pair's centre to its emitters."""
    half = scope.values.get("distance", np.zeros(())) / 2
    if scope.fitted is None:
        scope = replace(scope, reach=scope.reach + np.max(half, initial=0))
    if "tilt" in scope.values and not scope.frees("tilt"):
        rise = half * np.cos(scope.values["tilt"])
        z = scope.values.get("z", 0)
        scope = replace(scope, values={**scope.values, "z": np.stack([z - rise, z + rise])})
    return scope
