"""The picture in napari's canvas: its layers, and the camera that looks at them."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer, Shapes
from napari.utils.colormaps import Colormap

from punctum.errors import InputError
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
        self._style: dict[str, str] = {}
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
            self._hide([layer for layer in self._viewer.layers if layer is not self.layer])
        if view == VOLUME:
            self._remove(self.layer)
            self.layer = None
            self._lend_frame_axis()
        dims.ndisplay = 3 if view == VOLUME else 2
        if view != VOLUME:
            self._restore_units()
        if view == "xy":
            self._reveal(rings=False)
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
            self._style = {}
            self._insert(self.layer)
        else:
            place = layers.placement(2, pixel_size, (x, y))
            if not np.array_equal(self.layer.scale, place["scale"]):
                self.layer.scale = place["scale"]
            self.layer.translate, self.layer.data = place["translate"], pixels
        enlarged = pixel_size * self._camera.zoom > 1.2 and look.mode != "histogram"
        style = {"blending": "additive" if see_through else "translucent"}
        style["interpolation2d"] = "linear" if enlarged else "nearest"
        for name, value in style.items() - self._style.items():  # the user's own choice lasts until ours changes
            setattr(self.layer, name, value)
        self._style = style
        return None

    def hide_rings(self) -> None:
        self._hide([layer for layer in self._viewer.layers if layers.record(layer).table is not None])

    def leave(self) -> None:
        """Gives the canvas back to the other layers."""
        self.turn("xy", {}, (0, 1))
        self._remove(self.layer)
        self._reveal(rings=True)
        self.layer = self.picture = None

    @property
    def _transposed(self) -> bool:
        return bool(self._viewer.dims.displayed[-2] > self._viewer.dims.displayed[-1])

    def _show_volume(self, picture: Picture | None) -> None:
        """Layers are slow to add and to remove, so those that are there get the new values if they can."""
        before, self.picture = self.volumes, picture
        parts = [] if picture is None else _volume_parts(picture)
        reused = [layer.name for layer in before if layer in self._viewer.layers] == [part[0] for part in parts]
        if not reused:
            self._remove(*before)
            self.volumes = []
        if picture is None:
            return
        (x, y, z), (side, _, thickness) = picture.grid.origin, picture.grid.step
        place = {"scale": (thickness, side, side), "translate": (z + thickness / 2, y + side / 2, x + side / 2)}
        for index, (name, image, colours, white) in enumerate(parts):
            values: dict[str, Any] = {**place, "colormap": colours, "contrast_limits": (0, white)}
            if reused:
                for key, value in {"data": image, **values}.items():
                    setattr(self.volumes[index], key, value)
            else:
                values |= {"units": ("nm",) * 3, "gamma": GAMMA, "blending": "additive"}
                self.volumes.append(layers.image_layer(image, name, side, helper=True, **values))
                self._insert(self.volumes[-1])
        if not before:
            self._camera.angles = (0, 20, 50)
            self._viewer.fit_to_view(layers=self.volumes)

    def _insert(self, layer: Layer) -> None:
        """Below the outlines that are drawn on it, whose tool stays in hand."""
        stack, tool = self._viewer.layers, self._viewer.layers.selection.active
        below = [index + 1 for index, other in enumerate(stack) if not isinstance(other, Shapes)]
        stack.append(layer)  # inserted further down, it can upset napari's list of layers
        stack.move(len(stack) - 1, max(below, default=0))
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

    def _lend_frame_axis(self) -> None:
        """A volume's depth takes the axis of the frames, and napari wants all layers to agree on its unit."""
        for layer in self._viewer.layers:
            if layer.ndim > 2 and not layer.units[-3].is_compatible_with("nm"):
                self._units[layer] = layer.units
                layer.units = (*layer.units[:-3], "nm", *layer.units[-2:])

    def _restore_units(self) -> None:
        while self._units:
            layer, units = self._units.popitem()
            layer.units = units

    def _reveal(self, *, rings: bool) -> None:
        for layer in [layer for layer in self._hidden if rings or layers.record(layer).table is None]:
            self._hidden.remove(layer)
            layer.visible = True


def _volume_parts(picture: Picture) -> list[tuple[str, Any, Any, float]]:
    """Each layer's name, values, colour map and white. napari has no volumes in colour, so those take three."""
    if picture.tint is not None:
        level = np.minimum(picture.image / picture.white_of(picture.image), 1)
        shares = ((np.arange(256) / 255) ** (1 / GAMMA)).astype(np.float32)[picture.tint]
        return [(f"volume {name}", level * shares[..., i], name, 1) for i, name in enumerate(("red", "green", "blue"))]
    if len(picture.channels) > _MOST_VOLUMES:
        raise InputError(f"The 3D view shows up to {_MOST_VOLUMES} channels; untick some.")
    return [
        (f"volume {name}", image, Colormap(["black", colour], name=colour), picture.white_of(image))
        for (name, colour), image in zip(picture.legend, picture.image, strict=False)
    ] or [("volume", picture.image, "inferno", picture.white_of(picture.image))]
