"""The settings of the picture."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QSlider, QWidget

from punctum.errors import InputError
from punctum.gui.explore.controls import Span
from punctum.gui.explore.stage import VOLUME
from punctum.gui.fields import Check, Choice, Form, Number, row
from punctum.rendering import Picture
from punctum.rendering.palette import HUES, channel_colours, hues
from punctum.rendering.screen import Look, Screen

_VIEWS = {"From above": "xy", "xz section": "xz", "yz section": "yz", "3D": VOLUME}
_MOST_TICKS = 24


def numeric_columns(table: pd.DataFrame) -> list[str]:
    return [name for name, dtype in table.dtypes.items() if dtype.kind in "biuf"]


class LookForm(Form):
    """Shows only the rows that apply to the table."""

    def __init__(self, whole_button: QWidget) -> None:
        super().__init__()
        self.view, self.colour = Choice(_VIEWS), Choice()
        self.mode = Choice({"Gaussians": None, "Histogram": "histogram"})
        self.sigma = Number(hint="each error", tip="One width in nm for all, in place of each row's error")
        self.z_range, self.slab = Span(), Span()
        self.see_through = Check("Show the movie through it")
        self.brightness = QSlider(Qt.Orientation.Horizontal)
        self.brightness.setRange(-30, 30)
        self.brightness.setToolTip("In the middle, 0.5% of the lit pixels in view saturate")
        self.brightness.valueChanged.connect(self.changed)
        self.ticks: dict[Any, Check] = {}
        self._names: list[Any] = []
        self._channels, self._ramp = QWidget(), QLabel()
        self._grid = QGridLayout(self._channels)
        self._grid.setContentsMargins(0, 0, 0, 0)
        shades = (hues()[: HUES + 1 : (HUES - 1) // 15] * 255).astype(np.uint8)
        stops = ", ".join(
            f"stop:{i / (len(shades) - 1):.3f} #{shade.tobytes().hex()}" for i, shade in enumerate(shades)
        )
        self._ramp.setStyleSheet(f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {stops})")
        self.colour_range = Span(slider=False, between=self._ramp)
        rows = {
            "View": self.view,
            "z (nm)": self.z_range,
            "Slab (nm)": self.slab,
            "Colour by": self.colour,
            "Colour range": self.colour_range,
            "Channels": self._channels,
            "Brightness": self.brightness,
            "Draw as": row(self.mode, self.sigma),
            "": row(self.see_through, whole_button),
        }
        for label, field in rows.items():
            self.add(label, field)
        self.mode.setMinimumContentsLength(7)
        self.sigma.label = "the Gaussians' width"
        self.slab.setToolTip("The range of the third axis that the section holds")
        self.colour.changed.connect(lambda: setattr(self.colour_range, "value", (None, None)))
        self.mode.changed.connect(lambda: self.sigma.setEnabled(self.mode.value is None))
        for field in (self.view, self.z_range, self.slab, self.colour_range, self._channels):
            self.show_row(field, False)

    def describe(self, screen: Screen, *, afresh: bool) -> None:
        """Offers what this table has. With `afresh`, the choices for the last one are dropped."""
        table, names, deep = screen.points.table, screen.points.channels[1], "z" in screen.whole
        self.show_row(self.view, deep)
        self.show_row(self.z_range, deep)
        if deep:
            self.z_range.set_limits(screen.whole["z"])
        else:
            self.view.value = "xy"
        if afresh or not deep:
            self.z_range.value = None, None
        colours: dict[str, str | None] = {"Channel" if len(names) > 1 else "Density": None}
        colours |= {
            label: name for label, name, has in (("Depth", "z", deep), ("Time", "frame", "frame" in table)) if has
        }
        self.colour.offer(
            colours | {name: name for name in numeric_columns(table) if name not in ("z", "frame", "channel")}
        )
        if afresh:
            self.colour.value = screen.usual_colour
            self.colour_range.value = None, None
        self.sigma.setPlaceholderText("each error" if screen.points.errors else "one pixel")
        if afresh or list(map(str, names)) != list(map(str, self._names)):
            self._offer_channels(names)

    def show_picture(self, picture: Picture | None) -> None:
        """Shows the ends of the colour bar that were chosen for it."""
        self.show_row(self.colour_range, bool(picture and picture.caption))
        if picture and picture.caption and self.colour_range.value == (None, None):
            low, high = picture.colour_range
            self.colour_range.set_limits((low, high if high > low else low + 1))

    @property
    def value(self) -> Look:
        shown = tuple(name for name, tick in self.ticks.items() if tick.value)
        if self.ticks and not shown:
            raise InputError("Tick at least one channel.")
        return Look(
            "xy" if self.view.value == VOLUME else self.view.value,
            self.mode.value,
            None if self.mode.value else self.sigma.value,
            self.colour.value,
            self.colour_range.interval if self.colour.value else None,
            self.z_range.interval,
            shown if len(shown) < len(self.ticks) else None,
            round(2 ** (self.brightness.value() / 10), 2),
        )

    def _offer_channels(self, names: list[Any]) -> None:
        for tick in self.ticks.values():
            tick.hide()
            tick.deleteLater()
        self._names, self.ticks = names, {}
        if 1 < len(names) <= _MOST_TICKS:
            across = max(min(24 // (max(len(str(name)) for name in names) + 4), 4), 1)
            for index, (name, colour) in enumerate(zip(names, channel_colours(len(names)), strict=True)):
                tick = self.ticks[name] = Check(str(name)[:26].replace("&", "&&"), True)
                tick.setStyleSheet(f"color: #{colour.tobytes().hex()}")
                tick.changed.connect(self.changed)
                self._grid.addWidget(tick, *divmod(index, across))
        self.show_row(self._channels, bool(self.ticks))
