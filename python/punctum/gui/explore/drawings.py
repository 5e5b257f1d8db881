"""What the user draws on the picture."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Shapes

from punctum import exploration, picks
from punctum.gui import layers
from punctum.tables.regions import drawn


class Drawing:
    """A layer of shapes, which appears when a tool is first taken up. `changed` is called after each finished edit."""

    def __init__(self, viewer: Viewer, name: str, colour: str, changed: Callable[[], object]) -> None:
        self._viewer, self._name, self._colour, self._changed = viewer, name, colour, changed
        self._layer: Shapes | None = None

    @property
    def layer(self) -> Shapes | None:
        return self._layer if self._layer is not None and self._layer in self._viewer.layers else None

    def take_up(self, tool: str) -> Shapes:
        """`tool` is a mode of napari's shapes, such as "add_line"."""
        if (layer := self.layer) is None:
            layer = self._layer = Shapes(
                ndim=2,
                name=self._name,
                units=("nm", "nm"),
                face_color="transparent",
                edge_color=self._colour,
                opacity=1,
                blending="translucent_no_depth",
            )
            layers.record(layer).helper = True
            layer.events.data.connect(self._edited)
            self._viewer.add_layer(layer)
        layer.visible, self._viewer.layers.selection.active = True, layer
        layer.mode = tool
        return layer

    def put_down(self) -> None:
        """Dragging pans again."""
        if (layer := self.layer) is not None:
            layer.mode = "pan_zoom"

    def clear(self) -> None:
        if (layer := self.layer) is not None:
            self._viewer.layers.remove(layer)
        self._changed()

    def set_width(self, width: float) -> None:
        """Of the strokes, in nm."""
        if (layer := self.layer) is not None and not np.allclose(
            [layer.current_edge_width, *layer.edge_width], width, rtol=0.01
        ):
            layer.current_edge_width = layer.edge_width = width

    def regions(self) -> list[picks.Region]:
        """Shapes without an area, such as a stray click leaves, are passed over."""
        found = []
        for kind, corners in self._shapes():
            if kind not in ("line", "path"):
                with suppress(ValueError):
                    found.append(drawn(corners, ellipse=kind == "ellipse"))
        return exploration.by_kind(found)

    def line(self) -> Any:
        """The (x, y) of both ends of the newest line, to 0.1 nm, or None."""
        lines = [corners.round(1).tolist() for kind, corners in self._shapes() if kind == "line"]
        return lines[-1] if lines else None

    def _shapes(self) -> list[tuple[str, Any]]:
        if (layer := self.layer) is None:
            return []
        return [(kind, np.array(data, float)[:, ::-1]) for kind, data in zip(layer.shape_type, layer.data, strict=True)]

    def _edited(self, event: Any) -> None:
        if event.action in ("added", "changed", "removed"):
            self._changed()
