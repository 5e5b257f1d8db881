"""Two ways to choose a range of numbers."""

import math

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QHBoxLayout, QWidget
from superqt import QDoubleRangeSlider

from punctum.errors import InputError
from punctum.gui.fields import Number
from punctum.rendering.grid import Interval

Ends = tuple[float | None, float | None]


class Span(QWidget):
    """Two numbers, either of which may be left open, with a slider or else some other widget between them."""

    changed = Signal()

    def __init__(self, *, slider: bool = True, between: QWidget | None = None) -> None:
        super().__init__()
        self.low, self.high = Number(), Number()
        self.slider = QDoubleRangeSlider(Qt.Orientation.Horizontal)  # type: ignore[no-untyped-call]
        self.limits: Interval = (0, 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for part in (self.low, self.slider, *([between] if between else []), self.high):
            layout.addWidget(part)
        if not slider:
            self.slider.hide()
        for end in (self.low, self.high):
            end.changed.connect(self._typed)
            if slider or between:
                end.setFixedWidth(52)
        self.slider.setRange(0, 1000)
        self.slider.setValue((0, 1000))
        self.slider.valueChanged.connect(lambda places: self.choose(places[0] / 1000, places[1] / 1000))

    def set_limits(self, limits: Interval) -> None:
        """What the open ends stand for."""
        self.limits = limits
        for end, limit in zip((self.low, self.high), limits, strict=True):
            end.setPlaceholderText(f"{self._rounded(limit):.10g}")
        self._place_slider()

    @property
    def value(self) -> Ends:
        return self.low.value, self.high.value

    @value.setter
    def value(self, ends: Ends) -> None:
        blocked = self.blockSignals(True)
        self.low.value, self.high.value = ends
        self.blockSignals(blocked)
        self.changed.emit()

    @property
    def interval(self) -> Interval | None:
        """None if both ends are open."""
        low, high = self.value
        if low is None and high is None:
            return None
        low, high = self.limits[0] if low is None else low, self.limits[1] if high is None else high
        if low >= high:
            raise InputError(f"{self.low.label} runs from {low:g} to {high:g}, but must start below its end.")
        return low, high

    @property
    def fractions(self) -> Interval:
        """Where the ends lie between the limits."""
        try:
            ends = self.interval or self.limits
        except ValueError:
            ends = self.limits
        low, high = np.interp(ends, self.limits, (0, 1)).tolist()
        return low, high

    def choose(self, first: float, last: float) -> None:
        """By fractions of the way between the limits. An end that reaches its limit is open."""
        low, high = map(self._rounded, np.interp([first, last], (0, 1), self.limits).tolist())
        if low < high:
            self.value = low if first > 0 else None, high if last < 1 else None

    def _rounded(self, value: float) -> float:
        return round(value, 2 - math.floor(math.log10(self.limits[1] - self.limits[0]))) + 0.0

    def _typed(self) -> None:
        self._place_slider()
        self.changed.emit()

    def _place_slider(self) -> None:
        if not self.slider.isSliderDown():
            self.slider.blockSignals(True)
            self.slider.setValue(tuple(1000 * each for each in self.fractions))
            self.slider.blockSignals(False)


class Histogram(QWidget):
    """Bars, across which the user drags to set a `Span`. A click opens both its ends."""

    def __init__(self, span: Span) -> None:
        super().__init__()
        self.counts: NDArray[np.intp] = np.zeros(0, np.intp)
        self._span, self._start, self._logarithmic = span, 0.0, False
        self.setFixedHeight(104)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setToolTip("Drag across the range to keep")
        span.changed.connect(self.update)

    def show_counts(self, counts: NDArray[np.intp], edges: NDArray[np.float64], logarithmic: bool) -> None:
        self.counts, self._logarithmic = counts, logarithmic
        self._span.set_limits((float(edges[0]), float(edges[-1])))
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._start = event.position().x() / self.width()
            self._span.value = None, None

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._span.choose(*sorted([self._start, event.position().x() / self.width()]))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        from matplotlib.ticker import MaxNLocator

        if not self.counts.any():
            return
        metrics, width, (low, high) = self.fontMetrics(), self.width(), self._span.limits
        floor, (first, last) = self.height() - metrics.height() - 4, self._span.fractions
        heights, side = np.log1p(self.counts) if self._logarithmic else self.counts, width / len(self.counts)
        with QPainter(self) as painter:
            for index, height in enumerate(heights * (floor / heights.max())):
                kept = first <= (index + 0.5) / len(heights) <= last
                painter.fillRect(
                    QRectF(index * side, floor - height, side, height), QColor("#4aa3df" if kept else "gray")
                )
            painter.drawLine(0, floor, width, floor)
            for tick in MaxNLocator(5).tick_values(low, high):
                if 0 <= (x := (tick - low) / (high - low) * width) <= width:
                    size = metrics.horizontalAdvance(text := f"{tick + 0:.8g}")
                    painter.drawLine(round(x), floor, round(x), floor + 3)
                    painter.drawText(QPointF(min(max(x - size / 2, 0), width - size), self.height() - 3), text)
