"""From named parameters in nm to the core's rows of numbers in pixels."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.errors import InputError, InputTypeError
from punctum.imaging.camera import Camera
from punctum.psf import Model, Psf, Scope
from punctum.psf.pair import pair_model, pair_names
from punctum.support import checks

BASIC_PARAMETERS = ("x", "y", "photons", "background")

_MAX_VALUES = 2**32  # in one result: 32 GB as float64


def free_names(free: str | Iterable[str] | None, psf: Psf | None = None, pair: bool = False) -> tuple[str, ...]:
    """By default the position, photons and background."""
    if free is None:
        has_z = "z" in getattr(psf, "own_names", ())
        return (
            "x",
            "y",
            *["z"] * has_z,
            *["distance", "angle"] * pair,
            *["tilt"] * (pair and has_z),
            *BASIC_PARAMETERS[2:],
        )
    if not isinstance(free, Iterable):
        raise InputTypeError(f"free={free!r} must name parameters, such as ('x', 'y')")
    names = (free,) if isinstance(free, str) else tuple(free)
    if not names or len(set(names)) < len(names):
        raise InputError(f"free={names} must name at least one parameter, and each only once")
    return names


def check_optics(psf: Psf, camera: Camera) -> None:
    checks.instance("psf", psf, Psf, "Gaussian(130)")
    checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")


def _check_names(psf: Psf, names: Iterable[str], pair: bool) -> None:
    for name in names:
        checks.choice("parameter", name, BASIC_PARAMETERS + psf.own_names + (pair_names(psf) if pair else ()))


def choose_model(
    psf: Psf, camera: Camera, names: Collection[str], scope: Scope | None = None, pair: bool = False
) -> Model:
    check_optics(psf, camera)
    _check_names(psf, names, pair)
    if pair and scope:
        return pair_model(psf, camera.pixel_size, names, scope)
    return psf.model(camera.pixel_size, names, scope)


def check_values(
    psf: Psf, values: Mapping[str, ArrayLike], free: Iterable[str], pair: bool
) -> dict[str, NDArray[np.float64]]:
    """The values as arrays, less z = 0 for a PSF that has no z."""
    values = {name: value for name, value in values.items() if name != "z" or "z" in psf.own_names or np.any(value)}
    _check_names(psf, (*free, *values), pair)
    arrays = {
        name: checks.numbers(
            name,
            value,
            least=0 if name in ("photons", "background", "distance") else None,
            above=0 if name.startswith(("sigma", "alpha")) else None,
        )
        for name, value in values.items()
    }
    if np.any(np.abs(arrays.get("imbalance", 0)) > 1):
        raise InputError(f"imbalance={values['imbalance']!r:.60} must be from -1 to 1")
    return arrays


@dataclass(frozen=True)
class Scenes:
    """Emitters to be imaged, one an image."""

    model: Model
    shape: tuple[int, int]
    leading: tuple[int, ...]
    """The shape to which the parameters broadcast."""
    rows: NDArray[np.float64]
    """(images, parameters), in the core's order and units."""

    def locate(self, names: Collection[str]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Where the core keeps these parameters, and in which units."""
        return np.array([self.model.names.index(name) for name in names]), np.array([*map(self.model.unit, names)])

    def check_size(self, per_image: int) -> None:
        check_size((*self.leading, per_image))


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _MAX_VALUES:
        raise InputError(f"the result would hold {math.prod(shape):.3g} values, over the limit of {_MAX_VALUES:.3g}")


def build_scenes(
    psf: Psf, camera: Camera, shape: Any, values: Mapping[str, ArrayLike], free: Iterable[str] = ()
) -> Scenes:
    """x and y default to the image's centre, background to 0 and the PSF's parameters to its own."""
    if np.shape(shape) != (2,):
        raise InputError(f"shape={shape!r} must be (rows, columns)")
    rows, columns = (checks.whole("shape", side, 1, _core.MAX_IMAGE_SIDE) for side in shape)
    check_optics(psf, camera)
    pair = "distance" in values
    if not pair and (stray := {*values, *free} & set(pair_names(psf))):
        raise InputTypeError(f"{min(stray)} belongs to a pair of emitters: give their distance, such as distance=100")
    given = check_values(psf, values, free, pair)
    if "photons" not in given:
        raise InputTypeError("photons is missing: give the emitter's total, such as photons=1000")
    try:
        leading = np.broadcast_shapes(*(array.shape for array in given.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in given.items() if array.ndim)
        raise InputError(f"the parameters do not broadcast: {shapes}") from None
    check_size((*leading, len(given)))
    centre = {"x": columns / 2 * camera.pixel_size, "y": rows / 2 * camera.pixel_size}
    reach = max(half + np.max(np.abs(given.get(axis, half) - half), initial=0) for axis, half in centre.items())
    model = choose_model(psf, camera, [*given, *free], Scope(reach, given), pair)
    complete: dict[str, ArrayLike] = {**centre, "background": 0, **model.own, **given}
    table = np.empty((*leading, len(model.names)))
    for index, name in enumerate(model.names):
        table[..., index] = np.divide(complete[name], model.unit(name))
    return Scenes(model, (rows, columns), leading, table.reshape(-1, len(model.names)))
