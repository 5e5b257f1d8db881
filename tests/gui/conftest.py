"""One real viewer on a display of its own, and answers to the dialogs."""

import gc
import os
import sys
import warnings
from pathlib import Path

import pytest

from bench.display import application, lacking

_LACKING = lacking()

if not _LACKING:
    with warnings.catch_warnings():  # napari's models use an option that pydantic has deprecated
        warnings.filterwarnings("ignore", "`json_encoders` is deprecated")
        import napari.components
        import napari.settings


def pytest_pycollect_makemodule(module_path, parent):
    if _LACKING and not os.environ.get("CI"):
        return _Skipped.from_parent(parent, path=module_path)


class _Skipped(pytest.Module):
    def collect(self):
        pytest.skip(f"needs {' and '.join(_LACKING)}")


@pytest.fixture(scope="session")
def display():
    return application()


@pytest.fixture(scope="session")
def shared_viewer(display):
    from punctum.gui.guard import main_window

    viewer = napari.Viewer()
    main_window(viewer).setGeometry(0, 0, 1366, 740)
    gc.freeze()  # napari collects garbage whenever a layer is removed, and would go through all that it has imported
    yield viewer
    gc.unfreeze()
    viewer.close()


class Answers:
    """Stands in for the user. A dialog that has no answer waiting fails the test.

    Append True, False or a text to `replies` for a question, and to `files` a path for a file dialog: None cancels
    it, and ``(path, kind)`` also picks a kind. `asked` collects the questions.
    """

    def __init__(self):
        self.replies, self.files, self.asked, self.unexpected = [], [], [], []

    def _next(self, answers, question):
        if not answers:
            self.unexpected.append(question)
        return answers.pop(0) if answers else None

    def ask(self, parent, question, yes):
        self.asked.append(question)
        return bool(self._next(self.replies, question))

    def enter(self, parent, question):
        self.asked.append(question)
        return self._next(self.replies, question) or ""

    def open_path(self, parent, title, kinds=()):
        path = self._next(self.files, title)
        return path and Path(path)

    def ask_folder(self, parent, suggestion):
        return self.open_path(parent, "a folder")

    def name_to_save(self, parent, title, suggestion, kinds):
        answer = self._next(self.files, title)
        path, kind = answer if isinstance(answer, tuple) else (answer, kinds[0])
        return str(path or ""), kind


@pytest.fixture
def answers(display, monkeypatch):
    from punctum.gui import dialogs

    user = Answers()
    for name in ("ask", "enter", "open_path", "ask_folder", "name_to_save"):
        monkeypatch.setattr(dialogs, name, getattr(user, name))
    yield user
    assert not user.unexpected


@pytest.fixture
def settle(display):
    """Lets Qt handle all that is pending, painting included."""
    from qtpy.QtCore import QEvent
    from qtpy.QtWidgets import QApplication

    def settle():
        for _ in range(2):
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    return settle


@pytest.fixture
def paint(shared_viewer):
    """Without a graphics card the canvas is slow, so it is painted only by ``paint()`` and at the end of each test."""
    canvas = shared_viewer.window._qt_viewer.canvas.native
    canvas.setUpdatesEnabled(False)
    return canvas.grabFramebuffer


@pytest.fixture
def viewer(shared_viewer, answers, settle, paint, monkeypatch):
    """The shared viewer, with no layers. An exception that escapes into Qt fails the test."""
    from punctum.gui import layers

    escaped = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: escaped.append(error))
    yield shared_viewer
    if shared_viewer.layers:
        paint()
    for layer in shared_viewer.layers:
        layers.record(layer).is_unsaved = False
    shared_viewer.layers.clear()
    shared_viewer.dims.ndisplay = 2
    settle()
    gc.freeze()
    if escaped:
        raise escaped[0]


@pytest.fixture
def dock(viewer, settle):
    """``dock(PanelClass)`` makes a panel and shows it in the window until the test ends."""
    panels = []

    def dock(kind):
        panels.append(kind(viewer))
        viewer.window.add_dock_widget(panels[-1], name=f"panel {len(panels)}", add_vertical_stretch=False)
        return panels[-1]

    yield dock
    for panel in panels:
        panel.cancel()
        panel.wait()
        viewer.window.remove_dock_widget(panel)
        panel.deleteLater()
    settle()
