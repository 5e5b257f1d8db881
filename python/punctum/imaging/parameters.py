"""Turning named parameters in nm into the core's rows of numbers in pixels."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum import _core
from punctum.errors import Argument, InputError, InputTypeError
from punctum.imaging.camera import Camera
from punctum.psf import Model, Psf, Scope
from punctum.psf.pair import PAIR_PARAMETERS, pair_model, pair_names
from punctum.psf.parameters import COMMON_PARAMETERS
from punctum.support import checks
from punctum.support.types import Floats, Indices

BASIC_PARAMETERS = tuple(COMMON_PARAMETERS)

_MAX_VALUES = 2**32  # in one result: 32 GB as float64


def free_names(free: str | Iterable[str] | None, psf: Psf | None = None, pair: bool = False) -> tuple[str, ...]:
    """The checked names of the free parameters. By default they are the geometry, photons and background."""
    if free is None:
        return _default_free(has_depth=isinstance(psf, Psf) and psf.has_depth, pair=pair)
    if not isinstance(free, Iterable):
        raise InputTypeError(Argument("free", free), " must name parameters, such as ('x', 'y')")
    names = (free,) if isinstance(free, str) else tuple(free)
    if not names or len(set(names)) < len(names):
        raise InputError(Argument("free", names), " must name at least one parameter, and each only once")
    return names


def _default_free(has_depth: bool, pair: bool) -> tuple[str, ...]:
    geometry = ["x", "y"]
    if has_depth:
        geometry.append("z")
    if pair:
        geometry += ["distance", "angle"]
    if pair and has_depth:
        geometry.append("tilt")
    return (*geometry, "photons", "background")


def check_optics(psf: Psf, camera: Camera) -> None:
    checks.instance("psf", psf, Psf, "Gaussian(130)")
    checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")


def _check_names(argument: str, names: Iterable[str], psf: Psf, pair: bool) -> None:
    known = BASIC_PARAMETERS + psf.own_names
    if pair:
        known += pair_names(psf)
    for name in names:
        checks.choice(argument, name, known)


def choose_model(
    psf: Psf, camera: Camera, names: Collection[str], scope: Scope | None = None, pair: bool = False
) -> Model:
    check_optics(psf, camera)
    _check_names("parameter", names, psf, pair)
    if pair and scope:
        return pair_model(psf, camera.pixel_size, names, scope)
    return psf.model(camera.pixel_size, names, scope)


def check_values(psf: Psf, values: Mapping[str, ArrayLike], free: Iterable[str], pair: bool) -> dict[str, Floats]:
    """Returns the values as arrays, less z = 0 for a PSF that has no z."""
    values = {name: value for name, value in values.items() if name != "z" or psf.has_depth or np.any(value)}
    _check_names("free", free, psf, pair)
    _check_names("parameter", values, psf, pair)
    declared = {**COMMON_PARAMETERS, **PAIR_PARAMETERS, **psf.own_parameters}
    arrays = {name: declared[name].checked(name, value) for name, value in values.items()}
    if np.any(np.abs(arrays.get("imbalance", 0)) > 1):
        raise InputError(Argument("imbalance", values["imbalance"]), " must be from -1 to 1")
    return arrays


@dataclass(frozen=True)
class Scenes:
    """Emitters to be imaged, one an image."""

    model: Model
    shape: tuple[int, int]
    leading: tuple[int, ...]
    """The shape to which the parameters broadcast."""
    rows: Floats
    """A row for each image, with its parameters in the core's order and units."""

    def locate(self, names: Collection[str]) -> tuple[Indices, Floats]:
        """Where the core keeps these parameters, and in which units."""
        places = [self.model.names.index(name) for name in names]
        units = [self.model.unit(name) for name in names]
        return np.array(places), np.array(units)

    def check_size(self, per_image: int) -> None:
        check_size((*self.leading, per_image))


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _MAX_VALUES:
        raise InputError(f"the result would hold {math.prod(shape):.3g} values, over the limit of {_MAX_VALUES:.3g}")


def common_shape(arrays: Mapping[str, Floats]) -> tuple[int, ...]:
    """The shape to which these parameters broadcast."""
    try:
        return np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"the parameters do not broadcast: {shapes}") from None


def build_scenes(
    psf: Psf, camera: Camera, shape: Any, values: Mapping[str, ArrayLike], free: Iterable[str] = ()
) -> Scenes:
    """x and y default to the image's centre, background to 0 and the PSF's parameters to its own."""
    if np.shape(shape) != (2,):
        raise InputError(Argument("shape", shape), " must be (rows, columns)")
    rows, columns = (checks.whole("shape", side, 1, _core.MAX_IMAGE_SIDE) for side in shape)
    check_optics(psf, camera)
    pair = "distance" in values
    of_a_pair = {*values, *free} & set(pair_names(psf))
    if of_a_pair and not pair:
        example = Argument("distance", 100)
        raise InputTypeError(f"{min(of_a_pair)} belongs to a pair of emitters: give their distance, such as ", example)
    given = check_values(psf, values, free, pair)
    if "photons" not in given:
        example = Argument("photons", 1000)
        raise InputTypeError(Argument("photons"), " is missing: give the emitter's total, such as ", example)
    leading = common_shape(given)
    check_size((*leading, len(given)))
    centre = {"x": columns / 2 * camera.pixel_size, "y": rows / 2 * camera.pixel_size}
    reach = max(half + np.max(np.abs(given.get(axis, half) - half), initial=0) for axis, half in centre.items())
    model = choose_model(psf, camera, [*given, *free], Scope(reach, given), pair)
    complete: dict[str, ArrayLike] = {**centre, "background": 0, **model.own, **given}
    table = np.empty((*leading, len(model.names)))
    for index, name in enumerate(model.names):
        table[..., index] = np.divide(complete[name], model.unit(name))
    return Scenes(model=model, shape=(rows, columns), leading=leading, rows=table.reshape(-1, len(model.names)))
