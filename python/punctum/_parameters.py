"""From named parameters in nm to the core's rows of numbers in pixels."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _checks, _core
from punctum.camera import Camera
from punctum.psf import Model, Psf

BASIC = ("x", "y", "photons", "background")

_MAX_VALUES = 2**32  # in one result: 32 GB as float64


def free_names(free: str | Iterable[str] | None) -> tuple[str, ...]:
    if free is not None and not isinstance(free, Iterable):
        raise TypeError(f"free={free!r} must name parameters, such as ('x', 'y')")
    names = BASIC if free is None else (free,) if isinstance(free, str) else tuple(free)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"free={names} must name at least one parameter, and each only once")
    return names


def choose_model(psf: Psf, camera: Camera, names: Iterable[str]) -> Model:
    _checks.instance("psf", psf, Psf, "Gaussian(130)")
    _checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
    return psf.model(camera.pixel_size, [_checks.choice("parameter", name, BASIC + psf.own_names) for name in names])


def without_flat_z(psf: Psf, values: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    """Drops z = 0, which every PSF accepts."""
    keeps_z = "z" in getattr(psf, "own_names", ())
    return {name: value for name, value in values.items() if name != "z" or keeps_z or np.any(value)}


def to_core(model: Model, name: str, value: ArrayLike) -> NDArray[np.float64]:
    least = 0 if name in ("photons", "background") else None
    return _checks.numbers(name, value, least=least, above=0 if "sigma" in name else None) / model.unit(name)


@dataclass(frozen=True)
class Scenes:
    """Emitters to be imaged, one an image."""

    model: Model
    shape: tuple[int, int]
    leading: tuple[int, ...]
    """The shape to which the parameters broadcast."""
    rows: NDArray[np.float64]
    """(images, parameters), in the core's order and units."""

    def check_size(self, per_image: int) -> None:
        check_size((*self.leading, per_image))


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _MAX_VALUES:
        raise ValueError(f"the result would hold {math.prod(shape):.3g} values, over the limit of {_MAX_VALUES:.3g}")


def scenes(psf: Psf, camera: Camera, shape: Any, values: Mapping[str, ArrayLike], free: Iterable[str] = ()) -> Scenes:
    """x and y default to the image's centre, background to 0 and the PSF's parameters to its own."""
    if np.shape(shape) != (2,):
        raise ValueError(f"shape={shape!r} must be (rows, columns)")
    rows, columns = (_checks.whole("shape", side, 1, _core.MAX_IMAGE_SIDE) for side in shape)
    values = without_flat_z(psf, values)
    model = choose_model(psf, camera, [*values, *free])
    if "photons" not in values:
        raise TypeError("photons is missing: give the emitter's total, such as photons=1000")
    centre = {"x": columns / 2 * camera.pixel_size, "y": rows / 2 * camera.pixel_size}
    values = {**centre, "background": 0, **model.own, **values}
    arrays = [to_core(model, name, values[name]) for name in model.names]
    try:
        leading = np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        shapes = ", ".join(
            f"{name} {array.shape}" for name, array in zip(model.names, arrays, strict=True) if array.ndim
        )
        raise ValueError(f"the parameters do not broadcast: {shapes}") from None
    check_size((*leading, len(arrays)))
    table = np.stack(np.broadcast_arrays(*arrays), axis=-1).reshape(-1, len(arrays))
    return Scenes(model, (rows, columns), leading, np.ascontiguousarray(table))
