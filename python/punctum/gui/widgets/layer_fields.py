"""The fields that choose among a viewer's layers, and follow them as they come and go."""

from collections.abc import Callable
from typing import Any

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Qt, QTimer, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from punctum.errors import MissingArgument
from punctum.gui.widgets.fields import Choice

_MOST_LINES = 4  # of a list; a longer one scrolls
_LIST_MARGINS = 8  # screen pixels


class LayerChoice(Choice):
    """One of the viewer's layers that `accepts` (such as `layers.is_movie`).

    `what` names the kind, as in "a movie". If it `is_optional`, the first entry is None. Otherwise, if it
    `takes_newest`, a layer that is added becomes the choice.
    """

    def __init__(
        self,
        viewer: Viewer,
        accepts: Callable[[Layer], bool],
        what: str,
        *,
        is_optional: bool = False,
        takes_newest: bool = True,
    ) -> None:
        super().__init__()
        self._layers = viewer.layers
        self._accepts = accepts
        self._what = what
        self._is_optional = is_optional
        self._takes_newest = takes_newest and not is_optional
        self.setPlaceholderText(f"drop {what} on the window")
        self._layers.events.reordered.connect(self._refresh)
        self._layers.events.renamed.connect(self._refresh)
        self._layers.events.removed.connect(self._removed)
        self._layers.events.inserted.connect(self._inserted, position="last")
        self._refresh()
        if self._takes_newest:
            self.setCurrentIndex(self.count() - 1)

    def needed(self) -> Any:
        """Returns the layer, or raises an error that asks for one."""
        if self.value is None:
            raise MissingArgument(f"Open {self._what} first: drop it on the window.")
        return self.value

    def _refresh(self) -> None:
        none = {"(none)": None} if self._is_optional else {}
        self.offer(none | {layer.name: layer for layer in self._layers if self._accepts(layer)})

    def _removed(self) -> None:
        """`changed` waits until napari is done: its layer list breaks if a listener changes it meanwhile."""
        before = self.value
        with QSignalBlocker(self):
            self._refresh()
        if self.value is not before:
            QTimer.singleShot(0, self, self.changed.emit)

    def _inserted(self, event: Any) -> None:
        self._refresh()
        if self._takes_newest and event.value in self._values:
            self.value = event.value


class LayerTicks(QListWidget):
    """Some of the viewer's layers that `accepts`. `usual` picks among those that the user has not decided on."""

    changed = Signal()

    def __init__(
        self, viewer: Viewer, accepts: Callable[[Layer], bool], what: str, usual: Callable[[list[Layer]], list[Layer]]
    ) -> None:
        super().__init__()
        self._layers = viewer.layers
        self._accepts = accepts
        self._what = what
        self._usual = usual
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
        """Returns the ticked layers, or raises an error that asks for one."""
        if self.value:
            return self.value
        if self._listed:
            raise MissingArgument(f"Tick {self._what}.")
        raise MissingArgument(f"Open {self._what} first: drop it on the window.")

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
        self.setFixedHeight(min(self.count(), _MOST_LINES) * self.sizeHintForRow(0) + _LIST_MARGINS)
        self._adopt(ticked)

    def _ticked(self) -> None:
        states = (self.item(index).checkState() == Qt.CheckState.Checked for index in range(self.count()))
        self._decided |= dict(zip(self._listed, states, strict=True))
        self._adopt([layer for layer in self._listed if self._decided[layer]])

    def _adopt(self, ticked: list[Layer]) -> None:
        if ticked != self.value:
            self.value = ticked
            self.changed.emit()
