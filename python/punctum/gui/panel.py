"""What every panel is built on."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.figure import Figure
from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import (
    QApplication,
    QFrame,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from punctum.cli.results import save_figure
from punctum.errors import InputError
from punctum.gui import dialogs, layers
from punctum.gui.commands import quoted
from punctum.gui.fields import Text, parse_number, row
from punctum.gui.guard import guard
from punctum.gui.jobs import Cancelled, Job, noting, sentence
from punctum.io.tables import write
from punctum.io.tables.formats import FORMATS
from punctum.support.types import Progress

Result = TypeVar("Result")

TABLES = {
    "Parquet (*.parquet)": "parquet",
    "CSV (*.csv)": "csv",
    "ThunderSTORM (*.csv)": "thunderstorm",
    "Picasso (*.hdf5)": "picasso",
    "ShareLoc (*.smlm)": "shareloc",
}


class Panel(QWidget):
    """A scrolling column of controls, above a footer for progress, messages, the command line and the main buttons.

    A subclass takes ``napari_viewer``, by that name, and fills the column with `add` and `section`. Everything that the
    user sets off goes through `button` or `on`, which turn an exception into one sentence and the library's warnings
    into notes. Work that may take more than a moment goes through `run`.

    Attributes
    ----------
    viewer : napari.Viewer
    error, status : str
        What the footer says of the last action.
    notes : list of str
        Its warnings.
    commands : list of list of str
        The words of the command lines that repeat it.
    shown, hidden, idle : Signal
        The panel has come to the front, has left it, or has finished a job.
    """

    shown = Signal()
    hidden = Signal()
    idle = Signal()

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self.viewer: Viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)  # a proxy's layers are proxies too
        self.error = self.status = ""
        self.notes: list[str] = []
        self.commands: list[list[str]] = []
        self._job: tuple[Job, Callable[[Any], object], str] | None = None
        self._depth = 0
        self._timer = QTimer(self)
        self._timer.setInterval(40)
        self._timer.timeout.connect(self._poll)

        column, self.scroll_area = QWidget(), QScrollArea()
        self._column = QVBoxLayout(column)
        self._column.setContentsMargins(4, 4, 4, 4)
        self._column.setSpacing(4)
        self._column.addStretch()
        column.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # never wider than the panel
        self.scroll_area.setWidget(column)
        self.scroll_area.setWidgetResizable(True)
        self.scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

        self._status, self._notes, self._error = Text(), Text(colour="#d9a520"), Text(colour="#ff6b6b")
        self._bar, self.cancel_button = QProgressBar(), QPushButton("Cancel")
        self.cancel_button.clicked.connect(self.cancel)
        self._progress = row(self._bar, self.cancel_button)
        self._reveal, self._copy = QPushButton("Show the command line"), QPushButton("Copy")
        self.command_text = QPlainTextEdit()
        self.command_text.setReadOnly(True)
        self.command_text.setFixedHeight(72)
        self._reveal.setCheckable(True)
        self._reveal.toggled.connect(self._show_footer)
        self._copy.clicked.connect(lambda: QApplication.clipboard().setText(self.command_text.toPlainText()))
        self._footer = QVBoxLayout(self)
        self._footer.setContentsMargins(2, 2, 2, 2)
        self._footer.setSpacing(3)
        self._footer.addWidget(self.scroll_area, 1)
        parts = self._progress, self._status, self._notes, self._error, self.command_text, row(self._reveal, self._copy)
        for part in parts:
            self._footer.addWidget(part)
        self._show_footer()
        self.setMinimumWidth(340)
        guard(self.viewer).watch(self)

    def add(self, *widgets: QWidget) -> None:
        """Appends to the column."""
        for widget in widgets:
            self._column.insertWidget(self._column.count() - 1, widget)

    def pin(self, widget: QWidget, stretch: int = 0) -> None:
        """Puts the main buttons at the bottom, where neither scrolling nor a message moves them."""
        self._footer.addWidget(widget, stretch)

    def scroll_to(self, widget: QWidget) -> None:
        """Brings a part of the column to the top, once it has been laid out."""
        QTimer.singleShot(30, self, lambda: self.scroll_area.verticalScrollBar().setValue(widget.y()))

    def section(self, title: str, *widgets: QWidget, expanded: bool = True) -> QCollapsible:
        """Appends a group that folds away."""
        group = QCollapsible(title)
        group.setDuration(0)
        for layout in (group.layout(), group.content().layout()):
            assert layout is not None
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(3)
        for widget in widgets:
            group.addWidget(widget)
        if expanded:
            group.expand(animate=False)
        self.add(group)
        return group

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        """A button, still to be placed, whose action is `guarded`."""
        button = QPushButton(text)
        button.setToolTip(tip)
        self.on(button.clicked, action)
        return button

    def on(self, signal: Any, action: Callable[[], object], *, clear: bool = True) -> None:
        """Calls `action`, `guarded` and without arguments, upon a Qt signal or a napari event."""

        def call(*_: Any) -> None:
            with self.guarded(clear=clear):
                action()

        signal.connect(call)
        if hasattr(signal, "callbacks"):  # napari's events outlive a panel that is closed
            self.destroyed.connect(lambda: signal.disconnect(call))

    @contextmanager
    def guarded(self, *, clear: bool = True) -> Iterator[None]:
        """Shows an exception as one sentence, and warnings as notes. The last ones go first, unless not `clear`."""
        if clear and not self._depth:
            self.error, self.notes = "", []
        self._depth += 1
        try:
            with noting(self.notes):
                yield
        except Exception as error:
            self.error, self.status = sentence(error), ""
            if self.error.startswith("Unexpected"):
                logging.getLogger("punctum").exception(self.error)
        finally:
            self._depth -= 1
            self._show_footer()

    def say(self, status: str) -> None:
        """Tells the outcome in a line or two."""
        self.status = status
        self._show_footer()

    def set_commands(self, *commands: Sequence[str], remark: str = "") -> None:
        """Offers the command lines, made by `commands.command`, that repeat what was done. None withdraws them.

        `remark` is shown above them as a comment, such as "Save the table first".
        """
        self.commands = [list(words) for words in commands]
        comment = [f"# {' '.join(remark.split())}"] if remark else []
        self.command_text.setPlainText("\n".join([*comment, *map(quoted, self.commands)]))
        self._show_footer()

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def job_label(self) -> str | None:
        return self._job[2] if self._job else None

    def run(
        self, label: str, work: Callable[[Progress], Result], done: Callable[[Result], object], *, replace: bool = False
    ) -> None:
        """Calls ``work(progress)`` in the background, and then ``done(result)`` here, both `guarded`.

        `work` must touch no widget or layer: read them first. ``progress(done, total)`` moves the bar, and raises
        `jobs.Cancelled` once the user has cancelled; `done` is then called only if `work` catches that and returns.
        A panel runs one job at a time: another is refused or, with `replace`, takes the place of the first.
        """
        if self._job and not replace:
            raise InputError(f"{self._job[2]} is still under way; wait for it, or cancel it.")
        self.abandon()
        self._job = Job(work), done, label
        self._bar.setRange(0, 0)
        self._timer.start()
        self.say(f"{label}\u2026")

    def cancel(self) -> None:
        if self._job:
            self._job[0].cancelled = True
            self.say("Cancelling\u2026")

    def abandon(self) -> None:
        """Cancels the job, and forgets it at once."""
        if self._job:
            self._job[0].cancelled = True
            self._job = None
            self._timer.stop()
            self.say("")

    def wait(self) -> None:
        """Blocks until the job, and any that it leads to, has ended and been shown. For scripts and tests."""
        while self._job:
            self._job[0].thread.join()
            self._poll()

    def may_replace(self, layer: Layer | None) -> bool:
        """Asks first if the layer is in the viewer and holds an unsaved result."""
        if layer is None or layer not in self.viewer.layers or not layers.record(layer).unsaved:
            return True
        return dialogs.ask(self, f"{layer.name} is not saved. Replace it?", "Replace")

    def put(self, layer: Layer, instead_of: Layer | None = None) -> Layer:
        """Adds a layer, and drops an earlier one without a question: ask `may_replace` before the work starts."""
        self.drop(instead_of)
        self.viewer.add_layer(layer)
        return layer

    def drop(self, layer: Layer | None) -> None:
        """Removes a layer, if it is in the viewer, without a question."""
        if layer is not None and layer in self.viewer.layers:
            layers.record(layer).unsaved = False
            self.viewer.layers.remove(layer)

    def save_table(self, layer: Layer, then: Callable[[Path, dict[str, Any]], object] | None = None) -> None:
        """Asks where, and writes a table layer in the background. `then` gets the path and the options of `write`."""
        table, suggestion = layers.table_of(layer), layers.suggestion(layer, ".parquet")
        if not (target := dialogs.save_target(self, "Save the table", suggestion, tuple(TABLES))):
            return
        path, format = target[0], TABLES[target[1]]
        if not path.exists() and not dialogs.may_write(self, *FORMATS[format].files(path)):
            return
        options: dict[str, Any] = {"format": format}
        if format == "picasso" and layers.pixel_size_of(layer) is None:
            if (size := self.enter("Picasso counts in pixels. The camera's pixel size in nm:", float)) is None:
                return
            options["pixel_size"] = size

        def work(progress: Progress) -> None:
            write(table, path, overwrite=True, **options)
            with suppress(Cancelled):  # too late: the file is there
                progress(1, 1)

        def saved(_: None) -> None:
            for known in map(layers.record, self.viewer.layers):
                if known.path == path:  # its file now holds another table
                    known.path = None
            if layers.table_of(layer) is table:
                layers.mark_saved(layer, path)
            self.say(f"Saved {len(table):,} rows to {path}")
            if then:
                then(path, options)

        self.run("Saving", work, saved)

    def enter(self, question: str, kind: type) -> Any:
        """Asks for a str, an int or a float. None if the user cancels."""
        if not (answer := dialogs.enter(self, question).strip()):
            return None
        return answer if kind is str else parse_number(answer, "the answer", whole=kind is int)

    def save_figure(self, figure: Figure | None, suggestion: str | Path) -> Path | None:
        """Asks where, and writes a PNG, PDF or SVG."""
        if figure is None:
            raise InputError("There is no plot to save yet.")
        if path := dialogs.save_path(self, "Save the plot", suggestion, dialogs.PICTURES):
            save_figure(figure, path, overwrite=True)
            self.say(f"Saved {path}")
        return path

    def _poll(self) -> None:
        if not self._job:
            return
        job, done, label = self._job
        if job.thread.is_alive():
            count, total = job.count
            self._bar.setRange(0, 1000 if total else 0)
            self._bar.setValue(1000 * count // total if total else 0)
            return
        self._job = None
        self._timer.stop()
        self.status = "" if job.wanted else "Cancelled."
        self._show_footer()
        with self.guarded(clear=False):
            self.notes += [note for note in job.notes if note not in self.notes]
            if job.wanted:
                if isinstance(job.error, OSError) and job.error.errno and not job.error.filename:
                    raise OSError(f"{label} failed: {os.strerror(job.error.errno)}")
                if job.error:
                    raise job.error
                done(job.result)
        self.idle.emit()

    def showEvent(self, event: QShowEvent | None) -> None:
        if event and not event.spontaneous():  # as it is when the window is minimized or restored
            self.shown.emit()

    def hideEvent(self, event: QHideEvent | None) -> None:
        if event and not event.spontaneous():
            self.hidden.emit()

    def _show_footer(self) -> None:
        self._status.setText(self.status)
        self._notes.setText(_without_flags("\n".join(self.notes)))
        self._error.setText(_without_flags(self.error))
        self._progress.setVisible(self.busy)
        offered = bool(self.command_text.toPlainText())
        self._reveal.setVisible(offered)
        for part in (self.command_text, self._copy):
            part.setVisible(offered and self._reveal.isChecked())


def _without_flags(text: str) -> str:
    """The library's messages name the command line's options in brackets, which mean nothing here."""
    return re.sub(r" \((--|\w+= in Python)[\w, -]*\)", "", text)
