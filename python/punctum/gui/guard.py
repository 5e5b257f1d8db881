"""What a viewer needs once it holds our layers, above all the questions before an unsaved result is lost."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol
from weakref import WeakSet

from napari import Viewer
from napari.layers import Layer
from napari.utils.notifications import notification_manager, show_info
from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QMainWindow

from punctum.gui import dialogs, layers


class Worker(Protocol):
    """Something whose work would be lost if the window closed, as a panel's would."""

    @property
    def is_busy(self) -> bool: ...


def main_window(viewer: Viewer) -> QMainWindow:
    """napari has no public name for it."""
    window: QMainWindow = viewer.window._qt_window
    return window


def guard(viewer: Viewer) -> "Guard":
    """The viewer's one guard."""
    return main_window(viewer).findChild(Guard) or Guard(viewer)


class Guard(QObject):
    """Asks before the window closes on unsaved layers or running tasks, and when an unsaved layer is deleted."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._window = main_window(viewer)
        self._workers: WeakSet[Worker] = WeakSet()
        self._deleted: list[Any] = []
        super().__init__(self._window)
        self._window.installEventFilter(self)
        viewer.layers.events.removed.connect(self._removed)
        layers.follow_frames(viewer)
        self._told: WeakSet[Layer] = WeakSet()
        canvas = viewer.window._qt_viewer.canvas
        if update := getattr(canvas, "_update_world_units", None):
            canvas._update_world_units = partial(self._update_units, update)

    def watch(self, worker: Worker) -> None:
        self._workers.add(worker)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is None or event.type() != QEvent.Type.Close:
            return False
        names = ", ".join(layer.name for layer in layers.unsaved(self._viewer))
        losses = []
        if names:
            losses.append(f"Not saved: {names}.")
        if any(worker.is_busy for worker in self._workers):
            losses.append("A job is still running.")
        if losses and not dialogs.ask(self._window, f"{' '.join(losses)} Close all the same?", "Close"):
            event.ignore()
            return True
        self._deleted.clear()
        return False

    def _update_units(self, update: Callable[[], None]) -> None:
        """napari would speak of inconsistent units after each change to the layers. This says once what to do."""
        unplaced = layers.unplaced(self._viewer)
        if not unplaced:
            return update()
        with notification_manager.notification_ready.blocker():
            update()
        for layer in unplaced:
            if layers.is_image(layer) and layer not in self._told:
                self._told.add(layer)
                name = layer.name.replace("<", "\u2039")  # the notice would take it for markup
                show_info(f"Type in the pixel size of {name}. Until then it does not line up with the other layers.")

    def _removed(self, event: Any) -> None:
        """napari cannot be stopped from deleting a layer, so it is put back if the user says so."""
        if layers.record(event.value).is_unsaved:
            self._deleted.append(event.value)
            QTimer.singleShot(0, self._confirm)

    def _confirm(self) -> None:
        deleted = [layer for layer in self._deleted if layer not in self._viewer.layers]
        self._deleted = []
        names = ", ".join(layer.name for layer in deleted)
        if deleted and not dialogs.ask(self._window, f"Not saved: {names}. Delete all the same?", "Delete"):
            self._viewer.layers.extend(deleted)
