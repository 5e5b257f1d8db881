"""What the user draws on the picture."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Shapes

from punctum import exploration, picks
from punctum.errors import InputError
from punctum.gui import layers
from punctum.tables.regions import drawn

_SAME_WIDTH = 0.01  # a smaller relative change cannot be seen, and setting a width is slow


class Drawing:
    """A layer of shapes, which appears when a tool is first taken up. `changed` is called after each finished edit."""

    def __init__(self, viewer: Viewer, name: str, colour: str, changed: Callable[[], object]) -> None:
        self._viewer = viewer
        self._name = name
        self._colour = colour
        self._changed = changed
        self._layer: Shapes | None = None

    @property
    def layer(self) -> Shapes | None:
        return self._layer if self._layer is not None and self._layer in self._viewer.layers else None

    def take_up(self, tool: str) -> Shapes:
        """`tool` is a mode of napari's shapes, such as "add_line"."""
        layer = self.layer
        if layer is None:
            layer = Shapes(
                ndim=2,
                name=self._name,
                units=("nm", "nm"),
                face_color="transparent",
                edge_color=self._colour,
                opacity=1,
                blending="translucent_no_depth",
            )
            self._layer = layer
            layers.record(layer).is_helper = True
            layer.events.data.connect(self._edited)
            self._viewer.add_layer(layer)
        layer.visible = True
        self._viewer.layers.selection.active = layer
        layer.mode = tool
        return layer

    def put_down(self) -> None:
        """Dragging pans again."""
        if self.layer is not None:
            self.layer.mode = "pan_zoom"

    def clear(self) -> None:
        if self.layer is not None:
            self._viewer.layers.remove(self.layer)
        self._changed()

    def set_width(self, width: float) -> None:
        """Sets the width of the strokes, in nm."""
        layer = self.layer
        if layer is not None and not np.allclose(
            [layer.current_edge_width, *layer.edge_width], width, rtol=_SAME_WIDTH
        ):
            layer.current_edge_width = width
            layer.edge_width = width

    def regions(self) -> list[picks.Region]:
        """Shapes without an area, such as a stray click leaves, are passed over."""
        found = []
        for kind, corners in self._shapes():
            if kind not in ("line", "path"):
                with suppress(InputError):
                    found.append(drawn(corners, ellipse=kind == "ellipse"))
        return exploration.by_kind(found)

    def line(self) -> Any:
        """The (x, y) of both ends of the newest line, to 0.1 nm, or None."""
        lines = [corners.round(1).tolist() for kind, corners in self._shapes() if kind == "line"]
        return lines[-1] if lines else None

    def _shapes(self) -> list[tuple[str, Any]]:
        """Each shape's kind, and its corners as (x, y)."""
        layer = self.layer
        if layer is None:
            return []
        return [(kind, np.array(data, float)[:, ::-1]) for kind, data in zip(layer.shape_type, layer.data, strict=True)]

    def _edited(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._changed()
