"""The inputs that panels share. Each has a `value`, which can be set, and a signal `changed`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from napari import Viewer
from napari.layers import Layer
from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from punctum.errors import InputError
from punctum.gui import dialogs


class Text(QLabel):
    """Wrapped, selectable text that is never taken for markup, and takes no room while it is empty."""

    def __init__(self, text: str = "", colour: str | None = None) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)  # a long path must not widen the panel
        if colour:
            self.setStyleSheet(f"color: {colour}")
        self.setText(text)

    def setText(self, text: str | None) -> None:
        super().setText(text or "")
        if not text or self.parent() is not None:  # shown without a parent, it would be a window
            self.setVisible(bool(text))


def parse_number(text: str, label: str, *, whole: bool) -> Any:
    """None for an empty text."""
    if not (text := text.strip().replace("\u2212", "-")):
        return None
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{label} is {text}; write {text.replace(',', '.')} or {text.replace(',', '')}")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise InputError(f"{label} is {text!r}, but must be a {'whole ' * whole}number")
    return int(number) if whole else number


class Number(QLineEdit):
    """A number that may be left empty, and then shows `hint` and has the value None. It takes a decimal comma."""

    changed = Signal()

    def __init__(self, value: float | None = None, hint: str = "", *, whole: bool = False, tip: str = "") -> None:
        super().__init__()
        self.label, self._whole, self._seen = "the field", whole, ""
        self.setPlaceholderText(hint)
        self.setStyleSheet("min-width: 30px")
        self.setToolTip(tip)
        self.value = value
        self.editingFinished.connect(self._finish)

    @property
    def value(self) -> Any:
        """Raises a ValueError that names the field if the text is no number."""
        return parse_number(self.text(), self.label, whole=self._whole)

    @value.setter
    def value(self, value: float | None) -> None:
        self.setText("" if value is None else repr(float(value)).removesuffix(".0"))
        self._finish()

    def needed(self) -> Any:
        """The value, or a ValueError that asks for it."""
        if (value := self.value) is None:
            raise InputError(f"Fill in {self.label}.")
        return value

    def _finish(self) -> None:
        if self.text() != self._seen:
            self._seen = self.text()
            self.changed.emit()


class Check(QCheckBox):
    changed = Signal()

    def __init__(self, text: str, value: bool = False, *, tip: str = "") -> None:
        super().__init__(text)
        self.setChecked(value)
        self.setToolTip(tip)
        self.toggled.connect(self.changed)

    @property
    def value(self) -> bool:
        return self.isChecked()

    @value.setter
    def value(self, value: bool) -> None:
        self.setChecked(value)


class Choice(QComboBox):
    """One of some texts, or of a mapping from labels to values. The first is chosen at the start."""

    changed = Signal()

    def __init__(self, options: Mapping[str, Any] | Iterable[str] = (), *, tip: str = "") -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setToolTip(tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(7)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.offer(options)
        self.currentIndexChanged.connect(self.changed)

    def offer(self, options: Mapping[str, Any] | Iterable[str]) -> None:
        """Replaces the options, and keeps the choice if it is still among them."""
        named = options if isinstance(options, Mapping) else {text: text for text in options}
        before = self.value
        blocked = self.blockSignals(True)
        self.clear()
        self._values = list(named.values())
        self.addItems(list(named))
        self.setCurrentIndex(self._values.index(before) if before in self._values else 0)
        self.blockSignals(blocked)
        if self.value != before:
            self.changed.emit()

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    @value.setter
    def value(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Scrolling the panel must not change a setting that passes under the mouse."""
        if event:
            event.ignore()


class LayerChoice(Choice):
    """One of the viewer's layers that `accepts` (such as `layers.is_movie`), kept up to date.

    `what` names the kind, as in "a movie". With `optional`, the first entry is None. With `newest`, a layer that is
    added becomes the choice.
    """

    def __init__(
        self,
        viewer: Viewer,
        accepts: Callable[[Layer], bool],
        what: str,
        *,
        optional: bool = False,
        newest: bool = True,
    ) -> None:
        super().__init__()
        self._layers, self._accepts, self._what = viewer.layers, accepts, what
        self._optional, self._newest = optional, newest and not optional
        self.setPlaceholderText(f"drop {what} on the window")
        for event in ("reordered", "renamed"):
            getattr(self._layers.events, event).connect(self._refresh)
        self._layers.events.removed.connect(self._removed)
        self._layers.events.inserted.connect(self._inserted, position="last")
        self._refresh()
        if self._newest:
            self.setCurrentIndex(self.count() - 1)

    def needed(self) -> Any:
        """The layer, or a ValueError that asks for one."""
        if self.value is None:
            raise InputError(f"Open {self._what} first: drop it on the window.")
        return self.value

    def _refresh(self) -> None:
        none = {"(none)": None} if self._optional else {}
        self.offer(none | {layer.name: layer for layer in self._layers if self._accepts(layer)})

    def _removed(self) -> None:
        """`changed` waits until napari is done: its layer list breaks if a listener changes it meanwhile."""
        before, blocked = self.value, self.blockSignals(True)
        self._refresh()
        self.blockSignals(blocked)
        if self.value is not before:
            QTimer.singleShot(0, self, self.changed.emit)

    def _inserted(self, event: Any) -> None:
        self._refresh()
        if self._newest and event.value in self._values:
            self.value = event.value


class FileChoice(QPushButton):
    """A button that asks for a file to read, and shows its name. Cancelling the dialog clears it."""

    changed = Signal()

    def __init__(self, title: str, kinds: tuple[str, ...] = (), *, empty: str = "Choose\u2026") -> None:
        super().__init__(empty)
        self._path: Path | None = None
        self._empty = empty
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: setattr(self, "value", dialogs.open_path(self, title, kinds)))

    @property
    def value(self) -> Path | None:
        return self._path

    @value.setter
    def value(self, path: Path | None) -> None:
        self._path = path and Path(path).absolute()
        self.setText(self._path.name.replace("&", "&&") if self._path else self._empty)
        self.changed.emit()


class _Label(QLabel):
    def sizeHint(self) -> QSize:
        """All are as wide as the longest, so that forms line up."""
        return super().sizeHint().expandedTo(QSize(self.fontMetrics().horizontalAdvance("Integration accuracy") + 8, 0))


class Form(QWidget):
    """Labelled fields, one a row. `changed` is emitted when any of them changes."""

    changed = Signal()

    def __init__(self, rows: Mapping[str, QWidget] | None = None) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setVerticalSpacing(3)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for label, field in (rows or {}).items():
            self.add(label, field)

    def add(self, label: str, field: QWidget) -> None:
        """A field with no label takes the whole row."""
        if label:
            self._layout.addRow(_Label(label), field)
        else:
            self._layout.addRow(field)
        for each in (field, *field.findChildren(QWidget)):
            if isinstance(each, Number) and each.label == "the field":
                each.label = f'"{label}"'
            if isinstance(each, Number | Check | Choice | FileChoice):
                each.changed.connect(self.changed)

    def show_row(self, field: QWidget, shown: bool) -> None:
        self._layout.setRowVisible(field, shown)


def row(*widgets: QWidget) -> QWidget:
    """Side by side."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder
