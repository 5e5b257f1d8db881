"""Two ways to choose a range of numbers."""

import math

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QPointF, QRectF, QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from qtpy.QtWidgets import QHBoxLayout, QWidget
from superqt import QDoubleRangeSlider

from punctum.errors import InputError
from punctum.gui.widgets.fields import Number
from punctum.rendering.grid import Interval

Ends = tuple[float | None, float | None]

_SLIDER_STEPS = 1000  # more than the slider has pixels
_END_WIDTH = 52  # screen pixels, for about six digits
_HISTOGRAM_HEIGHT = 104  # screen pixels
_TICK = 3  # screen pixels, for a tick's length and for the margin below its number
_MOST_INTERVALS = 5  # between ticks
_KEPT_COLOUR = "#4aa3df"


class Span(QWidget):
    """Two numbers, either of which may be left open, with a slider or else some other widget between them."""

    changed = Signal()

    def __init__(self, *, has_slider: bool = True, between: QWidget | None = None) -> None:
        super().__init__()
        self.low = Number()
        self.high = Number()
        self.slider = QDoubleRangeSlider(Qt.Orientation.Horizontal)  # type: ignore[no-untyped-call]
        self.limits: Interval = (0, 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for part in (self.low, self.slider, between, self.high):
            if part is not None:
                layout.addWidget(part)
        if not has_slider:
            self.slider.hide()
        for end in (self.low, self.high):
            end.changed.connect(self._typed)
            if has_slider or between:
                end.setFixedWidth(_END_WIDTH)
        self.slider.setRange(0, _SLIDER_STEPS)
        self.slider.setValue((0, _SLIDER_STEPS))
        self.slider.valueChanged.connect(lambda places: self.choose(*(place / _SLIDER_STEPS for place in places)))

    def set_limits(self, limits: Interval) -> None:
        """Sets what the open ends stand for."""
        self.limits = limits
        for end, limit in zip((self.low, self.high), limits, strict=True):
            end.setPlaceholderText(f"{self._rounded(limit):.10g}")
        self._place_slider()

    @property
    def value(self) -> Ends:
        return self.low.value, self.high.value

    @value.setter
    def value(self, ends: Ends) -> None:
        with QSignalBlocker(self):
            self.low.value, self.high.value = ends
        self.changed.emit()

    @property
    def interval(self) -> Interval | None:
        """The range, with limits in place of open ends. It is None if both ends are open."""
        low, high = self.value
        if low is None and high is None:
            return None
        if low is None:
            low = self.limits[0]
        if high is None:
            high = self.limits[1]
        if low >= high:
            raise InputError(f"{self.low.called} runs from {low:g} to {high:g}, but must start below its end.")
        return low, high

    @property
    def fractions(self) -> Interval:
        """Where the ends lie between the limits."""
        try:
            ends = self.interval or self.limits
        except InputError:
            ends = self.limits
        low, high = np.interp(ends, self.limits, (0, 1)).tolist()
        return low, high

    def choose(self, first: float, last: float) -> None:
        """Sets the ends by fractions of the way between the limits. An end that reaches its limit is open."""
        low, high = map(self._rounded, np.interp([first, last], (0, 1), self.limits).tolist())
        if low < high:
            start = low if first > 0 else None
            end = high if last < 1 else None
            self.value = start, end

    def _rounded(self, value: float) -> float:
        """Rounds to the third digit of the distance between the limits."""
        decimals = 2 - math.floor(math.log10(self.limits[1] - self.limits[0]))
        return round(value, decimals) + 0.0  # the sum turns -0 into 0

    def _typed(self) -> None:
        self._place_slider()
        self.changed.emit()

    def _place_slider(self) -> None:
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                self.slider.setValue(tuple(_SLIDER_STEPS * fraction for fraction in self.fractions))


class Histogram(QWidget):
    """Bars, across which the user drags to set a `Span`. A click opens both its ends."""

    def __init__(self, span: Span) -> None:
        super().__init__()
        self.counts: NDArray[np.intp] = np.zeros(0, np.intp)
        self._span = span
        self._start = 0.0  # of the drag, as a fraction of the width
        self._is_logarithmic = False
        self.setFixedHeight(_HISTOGRAM_HEIGHT)
        self.setCursor(Qt.CursorShape.SizeHorCursor)
        self.setToolTip("Drag across the range to keep")
        span.changed.connect(self.update)

    def show_counts(self, counts: NDArray[np.intp], edges: NDArray[np.float64], *, is_logarithmic: bool) -> None:
        self.counts = counts
        self._is_logarithmic = is_logarithmic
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
        if not self.counts.any():
            return
        baseline = self.height() - self.fontMetrics().height() - _TICK - 1
        with QPainter(self) as painter:
            self._paint_bars(painter, baseline)
            self._paint_axis(painter, baseline)

    def _paint_bars(self, painter: QPainter, baseline: int) -> None:
        heights = np.log1p(self.counts) if self._is_logarithmic else self.counts
        bar_width = self.width() / len(heights)
        first, last = self._span.fractions
        for index, height in enumerate(heights * (baseline / heights.max())):
            is_kept = first <= (index + 0.5) / len(heights) <= last
            bar = QRectF(index * bar_width, baseline - height, bar_width, height)
            painter.fillRect(bar, QColor(_KEPT_COLOUR if is_kept else "gray"))

    def _paint_axis(self, painter: QPainter, baseline: int) -> None:
        from matplotlib.ticker import MaxNLocator

        width = self.width()
        low, high = self._span.limits
        painter.drawLine(0, baseline, width, baseline)
        for tick in MaxNLocator(_MOST_INTERVALS).tick_values(low, high):
            x = (tick - low) / (high - low) * width
            if not 0 <= x <= width:
                continue
            text = f"{tick + 0:.8g}"  # the sum turns -0 into 0
            text_width = self.fontMetrics().horizontalAdvance(text)
            left = min(max(x - text_width / 2, 0), width - text_width)
            painter.drawLine(round(x), baseline, round(x), baseline + _TICK)
            painter.drawText(QPointF(left, self.height() - _TICK), text)
