"""The program behind ``punctum gui``."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import napari
from napari.qt import get_qapp
from qtpy.QtCore import QtMsgType, qInstallMessageHandler

from punctum.gui.guard import main_window
from punctum.gui.window import install

_NO_DISPLAY = (
    "error: no window can be opened; run this on a desktop or through ssh -X, where Linux needs Qt's libraries "
    "(on Debian or Ubuntu: apt install libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxkbcommon-x11-0)"
)


def main(files: Sequence[Path]) -> None:
    usual = qInstallMessageHandler(_explain_failure)
    application = get_qapp()
    qInstallMessageHandler(usual)
    viewer = napari.Viewer(title="punctum", show=False)
    workbench = install(viewer)
    viewer.show()
    window, screen = main_window(viewer), application.primaryScreen().availableGeometry()
    if window.width() < 1200 or not screen.contains(window.geometry()):
        window.setGeometry(
            screen.adjusted(0, 28, 0, 0) if screen.width() <= 1600 else screen.adjusted(80, 80, -80, -80)
        )
    if files:
        workbench.open_files(files)
    napari.run()


def _explain_failure(kind: QtMsgType, context: object, message: str | None) -> None:
    """Qt aborts the process if it cannot reach a display, after a page of text. No exception gets past it."""
    if kind == QtMsgType.QtFatalMsg:
        print(_NO_DISPLAY, file=sys.stderr, flush=True)
        os._exit(2)
