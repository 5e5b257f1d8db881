"""The picture in napari's canvas: its layers, and the camera that looks at them."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer, Shapes
from napari.utils.colormaps import Colormap

from punctum.gui import layers
from punctum.rendering import Picture
from punctum.rendering.grid import Interval
from punctum.rendering.pictures import GAMMA
from punctum.rendering.screen import Box, Look, Screen

VOLUME = "3D"

_LEAST_WIDTH = 0.7  # of a localization, in pixels of the canvas
_MOST_PIXELS = 3e6
_MOST_VOLUMES = 8


class Stage:
    """Shows a table from above, over the other layers; or as a section or a volume, in their place.

    Attributes
    ----------
    view : str
        "xy", "xz", "yz" or `VOLUME`.
    area : dict
        The range of x and of y that a section or the volume is cut from.
    picture : Picture or None
        What was last drawn.
    """

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._camera = viewer, viewer.scene.camera
        self.view = "xy"
        self.area: Box = {}
        self.picture: Picture | None = None
        self.layer: Image | None = None
        self.volumes: list[Image] = []
        self._hidden: list[Layer] = []
        self._units: dict[Layer, Any] = {}
        self._left: tuple[Any, float, int] = ((0, 0, 0), 1, 0)

    def box(self) -> Box:
        """The part of the sample that is in view."""
        if self.view == VOLUME:
            return self.area
        halves = np.array(self._viewer.canvas.size) / 2 / self._camera.zoom
        down, across = (
            (at - half, at + half) for at, half in zip(self._camera.center[-2:], halves.tolist(), strict=True)
        )
        if self._transposed:
            down, across = across, down
        return self.area | {self.view[0]: across, self.view[1]: down}

    def fit(self, box: Box) -> None:
        """Points the camera at a box, in a view of two axes."""
        spans = np.array([box[axis] for axis in (self.view if self._transposed else self.view[::-1])])
        self._camera.center = (0, *spans.mean(axis=1))
        self._camera.zoom = 0.95 * float((self._viewer.canvas.size / np.ptp(spans, axis=1)).min())

    def turn(self, view: str, area: Box, depth: Interval) -> None:
        """Changes the view. On the way back to "xy", the other layers and the camera are as they were left."""
        before, dims = self.view, self._viewer.dims
        if view == before:
            return
        if before == "xy":
            self._left = self._camera.center, self._camera.zoom, layers.current_frame(self._viewer)
        self.view, self.area = view, {} if view == "xy" else area
        self._remove(*self.volumes)
        self.volumes = []
        if view != "xy":
            self.set_aside(for_volume=view == VOLUME)
        if view == VOLUME:
            self._remove(self.layer)
            self.layer = None
        dims.ndisplay = 3 if view == VOLUME else 2
        if view != VOLUME:
            self._restore_units()
        if view == "xy":
            self._reveal()
            self._camera.center, self._camera.zoom, frame = self._left
            if dims.ndim > 2:
                dims.set_point(-3, frame)
        elif view != VOLUME:
            self.fit(area | {"z": depth})

    def draw(self, screen: Screen, look: Look, ratio: float, see_through: bool) -> None:
        """`ratio` is the screen's pixels to one of the canvas."""
        if self.view == VOLUME:
            return self._show_volume(screen.volume(look, self.area))
        pixel_size = 1 / self._camera.zoom / min(ratio, (_MOST_PIXELS / np.prod(self._viewer.canvas.size)) ** 0.5)
        self.picture = picture = screen.draw(look, self.box(), float(pixel_size), _LEAST_WIDTH / self._camera.zoom)
        if picture is None:
            if self.layer is not None:
                self.layer.data = np.zeros((1, 1, 3), np.uint8)
            return None
        pixels, (x, y), pixel_size = picture.rgb(), picture.grid.origin, picture.grid.step[0]
        if self.layer is None or self.layer not in self._viewer.layers:
            self.layer = layers.image_layer(pixels, "picture", pixel_size, origin=(x, y), helper=True, rgb=True)
            self._insert(self.layer)
        else:
            place = layers.placement(2, pixel_size, (x, y))
            if not np.array_equal(self.layer.scale, place["scale"]):
                self.layer.scale = place["scale"]
            self.layer.translate, self.layer.data = place["translate"], pixels
        enlarged = pixel_size * self._camera.zoom > 1.2 and look.mode != "histogram"
        wanted = "additive" if see_through else "translucent", "linear" if enlarged else "nearest"
        if (self.layer.blending, self.layer.interpolation2d) != wanted:
            self.layer.blending, self.layer.interpolation2d = wanted
        return None

    def set_aside(self, *, for_volume: bool) -> None:
        """Hides the other layers. A volume's depth takes the axis of their frames, which must then count in nm too."""
        others = [layer for layer in self._viewer.layers if layer is not self.layer]
        self._hide(others)
        for layer in others:
            if (
                for_volume
                and layer.ndim > 2
                and layer not in self._units
                and not layer.units[-3].is_compatible_with("nm")
            ):
                self._units[layer] = layer.units
                layer.units = (*layer.units[:-3], "nm", *layer.units[-2:])

    def come_forward(self) -> None:
        """Hides the tables' rings, and lifts the picture over the layers that were added after it."""
        self._hide([layer for layer in self._viewer.layers if layers.record(layer).table is not None])
        stack = self._viewer.layers
        if self.layer in stack:
            above = [index for index, layer in enumerate(stack) if layer.visible and not isinstance(layer, Shapes)]
            if above and above[-1] > stack.index(self.layer):
                selected = set(stack.selection)
                stack.move(stack.index(self.layer), above[-1] + 1)
                stack.selection = selected

    def leave(self) -> None:
        """Gives the canvas back to the other layers."""
        self.turn("xy", {}, (0, 1))
        self._remove(self.layer)
        self._reveal()
        self._restore_units()
        self.layer = self.picture = None

    @property
    def _transposed(self) -> bool:
        return bool(self._viewer.dims.displayed[-2] > self._viewer.dims.displayed[-1])

    def _show_volume(self, picture: Picture | None) -> None:
        """napari has no volumes in colour, so there is a layer for each channel, or for red, green and blue."""
        before, self.volumes, self.picture = self.volumes, [], picture
        self._remove(*before)
        if picture is None:
            return
        if picture.tint is not None:
            top = picture.white_of(picture.image)
            level = np.minimum(picture.image / top, 1)
            parts = [
                (name, level * (picture.tint[..., i] / np.float32(255)) ** (1 / GAMMA), name, 1.0)
                for i, name in enumerate(("red", "green", "blue"))
            ]
        elif picture.channels:
            if len(picture.channels) > _MOST_VOLUMES:
                raise ValueError(f"The 3D view shows up to {_MOST_VOLUMES} channels; untick some.")
            parts = [
                (name, image, Colormap(["black", colour], name=colour), picture.white_of(image))
                for (name, colour), image in zip(picture.legend, picture.image, strict=True)
            ]
        else:
            parts = [("", picture.image, "inferno", picture.white_of(picture.image))]
        (x, y, z), (side, _, thickness) = picture.grid.origin, picture.grid.step
        place = layers.placement(3, side, (x, y)) | {"units": ("nm",) * 3}
        place |= {"scale": (thickness, side, side), "translate": (z + thickness / 2, *place["translate"][1:])}
        for name, image, colours, white in parts:
            style = {"colormap": colours, "contrast_limits": (0, white), "gamma": GAMMA, "blending": "additive"}
            self.volumes.append(
                layers.image_layer(image, f"volume {name}".strip(), side, helper=True, **style, **place)
            )
            self._insert(self.volumes[-1])
        if not before:
            self._camera.angles = (0, 20, 50)
            self._viewer.fit_to_view(layers=self.volumes)

    def _insert(self, layer: Layer) -> None:
        """Below the outlines that are drawn on it, whose tool stays in hand."""
        stack, tool = self._viewer.layers, self._viewer.layers.selection.active
        below = [index + 1 for index, other in enumerate(stack) if not isinstance(other, Shapes)]
        stack.insert(max(below, default=0), layer)
        if isinstance(tool, Shapes) and self.view == "xy":
            stack.selection.active = tool

    def _remove(self, *unwanted: Layer | None) -> None:
        for layer in unwanted:
            if layer is not None and layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _hide(self, others: list[Layer]) -> None:
        for layer in others:
            if layer.visible:
                layer.visible = False
                self._hidden.append(layer)

    def _restore_units(self) -> None:
        while self._units:
            layer, units = self._units.popitem()
            layer.units = units

    def _reveal(self) -> None:
        hidden, self._hidden = self._hidden, []
        for layer in hidden:
            layer.visible = True
