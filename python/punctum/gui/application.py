"""The program behind ``punctum gui``."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import napari
from napari.qt import get_qapp
from qtpy.QtCore import QRect, QtMsgType, qInstallMessageHandler
from qtpy.QtWidgets import QMainWindow

from punctum.gui.guard import main_window
from punctum.gui.window import install

_BAD_INPUT = 2  # the command line's exit status when the fault lies in the computer
_LEAST_WIDTH = 1200  # screen pixels, for the canvas between napari's dock and ours
_WIDEST_LAPTOP = 1600  # screen pixels; up to this, the window takes the whole screen
_TITLE_BAR = 28  # screen pixels
_MARGIN = 80  # screen pixels around the window on a large screen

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
    _fit_to_screen(main_window(viewer), application.primaryScreen().availableGeometry())
    if files:
        workbench.open_files(files)
    napari.run()


def _fit_to_screen(window: QMainWindow, screen: QRect) -> None:
    """The place that napari remembers is kept if it is wide enough and on the screen."""
    if window.width() >= _LEAST_WIDTH and screen.contains(window.geometry()):
        return
    if screen.width() <= _WIDEST_LAPTOP:
        window.setGeometry(screen.adjusted(0, _TITLE_BAR, 0, 0))
    else:
        window.setGeometry(screen.adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN))


def _explain_failure(kind: QtMsgType, context: object, message: str | None) -> None:
    """Qt aborts the process if it cannot reach a display, after a page of text. No exception gets past it."""
    if kind == QtMsgType.QtFatalMsg:
        print(_NO_DISPLAY, file=sys.stderr, flush=True)
        os._exit(_BAD_INPUT)
