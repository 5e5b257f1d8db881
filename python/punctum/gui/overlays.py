"""Layers as the inputs of a job, and its results laid over them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from punctum.errors import InputError
from punctum.gui import layers

_LINES = 4


class LayerTicks(QListWidget):
    """Some of the viewer's layers that `accepts`. `usual` picks among those that the user has not decided on."""

    changed = Signal()

    def __init__(
        self, viewer: Viewer, accepts: Callable[[Layer], bool], what: str, usual: Callable[[list[Layer]], list[Layer]]
    ) -> None:
        super().__init__()
        self._layers, self._accepts, self._what, self._usual = viewer.layers, accepts, what, usual
        self._listed: list[Layer] = []
        self._decided: dict[Layer, bool] = {}
        self.value: list[Layer] = []
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for event in ("inserted", "removed", "reordered", "renamed"):
            getattr(self._layers.events, event).connect(self.refresh, position="last")
        self.itemChanged.connect(self._ticked)
        self.refresh()

    def needed(self) -> list[Layer]:
        if not self.value:
            raise InputError(
                f"Tick {self._what}." if self._listed else f"Open {self._what} first: drop it on the window."
            )
        return self.value

    def refresh(self) -> None:
        self._listed = [layer for layer in self._layers if self._accepts(layer)]
        self._decided = {layer: tick for layer, tick in self._decided.items() if layer in self._layers}
        usual = self._usual(self._listed)
        ticked = [layer for layer in self._listed if self._decided.get(layer, layer in usual)]
        self.clear()
        for layer in self._listed:
            item = QListWidgetItem(layer.name)
            item.setCheckState(Qt.CheckState.Checked if layer in ticked else Qt.CheckState.Unchecked)
            self.addItem(item)
        if not self._listed:
            hint = QListWidgetItem(f"drop {self._what} on the window")
            hint.setFlags(Qt.ItemFlag.NoItemFlags)
            self.addItem(hint)
        self.setFixedHeight(min(self.count(), _LINES) * self.sizeHintForRow(0) + 8)
        self._adopt(ticked)

    def _ticked(self) -> None:
        states = (self.item(index).checkState() == Qt.CheckState.Checked for index in range(self.count()))
        self._decided |= dict(zip(self._listed, states, strict=True))
        self._adopt([layer for layer in self._listed if self._decided[layer]])

    def _adopt(self, ticked: list[Layer]) -> None:
        if ticked != self.value:
            self.value = ticked
            self.changed.emit()


def is_picture(layer: Layer) -> bool:
    """One image, or one stack of them."""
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
    layer: Layer, pixels: Any, name: str, corner: Sequence[int] = (), *, unsaved: bool = False, **style: Any
) -> Image:
    """An image that lies on the pixels of `layer`. It is not offered as an input."""
    style |= over(layer, pixels.ndim, corner)
    result = layers.image_layer(pixels, name, layers.pixel_size_of(layer), unsaved=unsaved, helper=True, **style)
    return layers.lies_on(result, layer)


def contrast(pixels: Any) -> tuple[float, float]:
    """Limits that a few bright pixels do not set."""
    step = max(pixels.size >> 20, 1) | 1
    low, high = map(float, np.quantile(pixels.flat[::step], [0.01, 0.9995]))
    return low, high if high > low else max(float(pixels.max()), low + 1)


def file_of(layer: Layer, otherwise: str) -> Path | str:
    """For a command line."""
    return layers.path_of(layer) or otherwise


def unfiled(inputs: Iterable[Layer | None]) -> str:
    """The remark for a command line some of whose inputs no file holds."""
    names = [layer.name for layer in inputs if layer is not None and not layers.path_of(layer)]
    return f"First save {' and '.join(names)}, and put in the file's name" if names else ""


def refuse_open_files(viewer: Viewer, *paths: Path) -> None:
    """A movie is read from its file for as long as it is open."""
    for layer in filter(layers.is_image, viewer.layers):
        for source in getattr(layers.pixels_of(layer), "files", ()):
            if clash := [path for path in paths if path.exists() and source.exists() and path.samefile(source)]:
                raise InputError(f"{clash[0].name} is open as the layer {layer.name}; give another name.")
