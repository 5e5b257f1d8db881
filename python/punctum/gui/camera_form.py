"""The numbers of the camera that recorded a movie."""

from typing import Any

from napari.layers import Image

from punctum.gui import layers
from punctum.gui.fields import Form, Number
from punctum.imaging.camera import Camera

_FIELDS = {
    "offset": ("Offset (counts)", "What the camera reads in the dark"),
    "electrons_per_count": ("Electrons per count", "The camera's conversion factor"),
    "read_noise": ("Read noise (e\u207b)", "Electrons rms, at the output amplifier"),
    "em_gain": ("EM gain", "Of an EMCCD; 1 for sCMOS and CCD cameras"),
    "saturation": ("Saturation (counts)", "Pixels this bright are left out"),
}


class CameraForm(Form):
    """All but the pixel size. An empty field shows in grey what is used in its place."""

    def __init__(self) -> None:
        self.fields = {name: Number(tip=tip) for name, (_, tip) in _FIELDS.items()}
        super().__init__({_FIELDS[name][0]: field for name, field in self.fields.items()})

    @property
    def given(self) -> dict[str, Any]:
        return {name: field.value for name, field in self.fields.items()}

    def hint(self, hints: dict[str, str], otherwise: str = "") -> None:
        for name, field in self.fields.items():
            field.setPlaceholderText(hints.get(name, otherwise))


class PixelSize(Number):
    """That of a layer, which is laid out anew when it changes. Empty, it is the file's."""

    def __init__(self) -> None:
        super().__init__(tip="Side of a camera pixel in the sample")
        self._layer: Image | None = None
        self._stated: float | None = None

    def describe(self, layer: Image | None) -> None:
        """Shows this layer's, without a signal."""
        self._layer, size = layer, None if layer is None else layers.pixel_size_of(layer)
        self._stated = None if layer is None else getattr(layers.pixels_of(layer), "pixel_size", None)
        self.setPlaceholderText(f"{self._stated:g} (file)" if self._stated else "needed" * (layer is not None))
        blocked = self.blockSignals(True)
        self.value = None if size == self._stated else size
        self.blockSignals(blocked)

    def apply(self, viewer: Any) -> float | None:
        """Gives it to the layer and to the other channels of its file, and returns it."""
        size = self._stated if self.value is None else Camera(self.value).pixel_size
        if self._layer is not None and size != layers.pixel_size_of(self._layer):
            for layer in layers.channels_of(viewer, self._layer):
                layers.set_pixel_size(layer, size)
            layers.focus(viewer, self._layer)
        return size
