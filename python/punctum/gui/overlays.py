"""Layers as the inputs of a task, and its results laid over them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer

from punctum.errors import InputError
from punctum.gui import layers

_CONTRAST_SAMPLES = 2**20  # pixels; more would be slower to sort, and give the same limits
_CONTRAST_QUANTILES = (0.01, 0.9995)


def is_picture(layer: Layer) -> bool:
    """Whether the layer holds one image, or one stack of them."""
    return layers.is_image(layer) and layer.ndim <= 3


def over(layer: Layer, ndim: int, corner: Sequence[int] = ()) -> dict[str, Any]:
    """The placement of a layer whose pixels are those of the last `ndim` axes of this one, from the index `corner`."""
    start = np.zeros(ndim) if not corner else np.asarray(corner)
    return {
        "scale": layer.scale[-ndim:],
        "translate": layer.translate[-ndim:] + start * layer.scale[-ndim:],
        "units": layer.units[-ndim:],
        "axis_labels": layers.AXES[-ndim:],
        "affine": layer.affine.set_slice(range(layer.ndim - ndim, layer.ndim)).affine_matrix,
    }


def result_over(
    layer: Layer, pixels: Any, name: str, corner: Sequence[int] = (), *, is_unsaved: bool = False, **style: Any
) -> Image:
    """An image that lies on the pixels of `layer`. It is not offered as an input."""
    style |= over(layer, pixels.ndim, corner)
    result = layers.image_layer(
        pixels, name, layers.pixel_size_of(layer), is_unsaved=is_unsaved, is_helper=True, **style
    )
    return layers.lies_on(result, layer)


def contrast(pixels: Any) -> tuple[float, float]:
    """Limits that a few bright pixels do not set."""
    step = max(pixels.size // _CONTRAST_SAMPLES, 1) | 1  # an odd step does not keep to a few columns
    low, high = map(float, np.quantile(pixels.flat[::step], _CONTRAST_QUANTILES))
    if high <= low:
        high = max(float(pixels.max()), low + 1)
    return low, high


def file_of(layer: Layer, otherwise: str) -> Path | str:
    """The layer's file for a command line, or the word that stands for it if it has none."""
    return layers.path_of(layer) or otherwise


def unfiled(inputs: Iterable[Layer | None]) -> str:
    """The remark for a command line some of whose inputs no file holds."""
    names = [layer.name for layer in inputs if layer is not None and not layers.path_of(layer)]
    return f"First save {' and '.join(names)}, and put in the file's name" if names else ""


def refuse_open_files(viewer: Viewer, *paths: Path) -> None:
    """A movie is read from its file for as long as it is open."""
    for layer in filter(layers.is_image, viewer.layers):
        for source in getattr(layers.pixels_of(layer), "files", ()):
            for path in paths:
                if path.exists() and source.exists() and path.samefile(source):
                    raise InputError(f"{path.name} is open as the layer {layer.name}; give another name.")
