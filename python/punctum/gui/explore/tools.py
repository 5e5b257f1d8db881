"""The panel's groups of controls that filter, pick, correct and measure."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure
from qtpy.QtCore import QTimer

from punctum import clustering, drift, exploration, picks, profiles
from punctum.errors import InputError
from punctum.gui.commands import command
from punctum.gui.explore.controls import Histogram, Span
from punctum.gui.explore.drawings import Drawing
from punctum.gui.explore.subject import spaced
from punctum.gui.fields import Check, Choice, Form, Number, Text, row
from punctum.gui.plot import Plot

if TYPE_CHECKING:
    from punctum.gui.explore.panel import ExplorePanel

_MOST_VALUES = 200
_SHAPES = {
    "Box": ("add_rectangle", "Drag from corner to corner"),
    "Circle": ("add_ellipse", "Drag from corner to corner; Shift keeps it round"),
    "Polygon": ("add_polygon", "Click each corner, and double-click the last"),
    "Freehand": ("add_polygon_lasso", "Drag around the region"),
}


def _figure(draw: Any) -> Figure:
    figure = Figure((4, 2.1), layout="constrained")
    draw(figure.subplots())
    return figure


class Filter(Form):
    """A histogram of any column, and the range or the value to keep."""

    def __init__(self, panel: "ExplorePanel") -> None:
        super().__init__()
        self._panel = panel
        self.column, self.logarithmic, self.text = Choice(), Check("Log counts"), Choice()
        self.span = Span(slider=False)
        self.histogram = Histogram(self.span)
        self.keep_button = panel.button("Keep these rows", self._keep)
        self.add("Column", row(self.column, self.logarithmic))
        for label, field in (
            ("", self.histogram),
            ("From, to", self.span),
            ("Value", self.text),
            ("", self.keep_button),
        ):
            self.add(label, field)
        panel.on(self.column.changed, lambda: self.refresh() if self.column.count() else None)
        panel.on(self.logarithmic.changed, self._count)

    def forget(self) -> None:
        self.column.offer(())

    def refresh(self) -> None:
        table = self._panel.table
        self.column.blockSignals(True)
        first = [name for name in ("x_error", "photons") if name in table]
        self.column.offer(dict.fromkeys([*first, *table.columns]).keys())
        self.column.blockSignals(False)
        self.span.value = None, None
        self._count()

    def _count(self) -> None:
        table, name = self._panel.table, self.column.value
        numeric = table.dtypes[name].kind in "biuf"
        for field in (self.histogram, self.span, self.text):
            self.show_row(field, False)
        empty = not table[name].count()
        self.keep_button.setEnabled(not empty)
        self.keep_button.setText("This column has no values" if empty else "Keep these rows")
        if empty:
            return
        if numeric:
            self.histogram.show_counts(*exploration.histogram(table, name), self.logarithmic.value)
        else:
            counts = table[name].value_counts().head(_MOST_VALUES)
            self.text.offer({f"{value} ({count:,} rows)": str(value) for value, count in counts.items() if count})
        for field in (self.histogram, self.span) if numeric else (self.text,):
            self.show_row(field, True)

    def _keep(self) -> None:
        name = self.column.value
        numeric = self._panel.table.dtypes[name].kind in "biuf"
        condition = exploration.between(name, *self.span.value) if numeric else f"{name}={self.text.value}"
        self._panel.take("Filtering", partial(exploration.where, condition=condition))


class Picks(Form):
    def __init__(self, panel: "ExplorePanel") -> None:
        super().__init__()
        self._panel, self.count = panel, Text()
        self.drawing = Drawing(panel.viewer, "picks", "cyan", self._count)
        self.tools = {name: panel.button(name, partial(self._draw, tool), tip) for name, (tool, tip) in _SHAPES.items()}
        self.inside_button = panel.button("Keep inside", partial(self._crop, False))
        self.outside_button = panel.button("Remove inside", partial(self._crop, True))
        self.measure_button = panel.button("Measure each\u2026", self._measure, "Save a row for each pick")
        self.clear_button = panel.button("Clear", self.drawing.clear)
        adjust = panel.button("Adjust", partial(self._draw, "select"), "Move or resize a pick, or press Delete")
        self.add("", row(*self.tools.values()))
        self.add("", row(self.count, adjust, self.clear_button))
        self.add("", row(self.inside_button, self.outside_button, self.measure_button))
        panel.on(panel.viewer.layers.events.removed, self._count, clear=False)
        self._count()

    def needed(self) -> list[picks.Region]:
        self.drawing.put_down()
        if not (regions := self.drawing.regions()):
            raise InputError("Draw a pick first: choose a shape under Picks, and drag on the picture.")
        return regions

    def _draw(self, tool: str) -> None:
        self._panel.take_up(self.drawing, tool)

    def _count(self) -> None:
        count = len(self.drawing.regions())
        self.count.setText(f"{count} pick{'s' * (count != 1)}")

    def _crop(self, outside: bool) -> None:
        self._panel.take("Picking", partial(exploration.crop, regions=self.needed(), outside=outside))

    def _measure(self) -> None:
        table, regions = self._panel.table, self.needed()

        def measure() -> pd.DataFrame:
            if (picked := picks.pick(table, regions)).empty:
                raise InputError("No row lies in a pick.")
            return clustering.summarize(picked, "pick")

        options = exploration.region_options(regions)
        self._panel.exports.save_rows(
            "picks",
            measure,
            lambda path: self._panel.offer(lambda table: command("pick", table, summary=path, **options)),
        )


class Drift(Form):
    def __init__(self, panel: "ExplorePanel") -> None:
        super().__init__()
        self._panel, self.plot = panel, Plot()
        self.follow = Choice({"The sample itself": False, "All beads": True, "The beads in the picks": "picks"})
        self.max_jump = Number(500, tip="The furthest that the sample moves at once")
        self.run_button = panel.button("Correct the drift", self._correct)
        self.save_button = panel.button("Save the curve\u2026", self._save)
        self.add("Follow", self.follow)
        self.add("Largest jump (nm)", self.max_jump)
        self.add("", row(self.run_button, self.save_button))
        self.add("", self.plot)
        self._curve: pd.DataFrame | None = None

    def refresh(self) -> None:
        curve = self._panel.subject.history.curve
        self.save_button.setEnabled(curve is not None)
        if curve is not self._curve or curve is None:
            self._curve = curve
            self.plot.show_figure(None if curve is None else _figure(partial(drift.plot_drift, curve)))
            self._panel.bring_up(self)

    def _correct(self) -> None:
        fiducials = self._panel.picks.needed() if self.follow.value == "picks" else self.follow.value
        self._panel.take(
            "Measuring the drift", partial(exploration.undrift, fiducials=fiducials, max_jump=self.max_jump.needed())
        )

    def _save(self) -> None:
        step = next(step for step in self._panel.subject.history.taken if step.curve is self._curve)
        self._panel.exports.save_rows(
            "drift", lambda: step.curve, lambda path: self._panel.offer(amended=step, drift=path)
        )


class Merge(Form):
    def __init__(self, panel: "ExplorePanel") -> None:
        self.max_gap = Number(1, whole=True, tip="Frames in a row that a blink may miss")
        self.radius = Number(hint="four standard errors")
        super().__init__({"Longest gap": self.max_gap, "Radius (nm)": self.radius})
        self.run_button = panel.button(
            "Merge each blink into one row",
            lambda: panel.take(
                "Merging", partial(exploration.merge, max_gap=self.max_gap.needed(), radius=self.radius.value)
            ),
            "Correct the drift first",
        )
        self.add("", self.run_button)


class Cluster(Form):
    def __init__(self, panel: "ExplorePanel") -> None:
        self.radius = Number(hint="2.5 times the error", tip="For structures of several sites, above their spacing")
        self.min_points = Number(hint="by the sampling", whole=True, tip="Within the radius of a core point")
        super().__init__({"Radius (nm)": self.radius, "Least points": self.min_points})
        self._panel = panel
        self.run_button = panel.button("Find clusters", self._find, "DBSCAN. Correct the drift first")
        self.save_button = panel.button("Measure each\u2026", self._save, "Save a row for each cluster")
        self.add("", row(self.run_button, self.save_button))

    def refresh(self) -> None:
        self.save_button.setEnabled("cluster" in self._panel.table)

    def _find(self) -> None:
        work = partial(exploration.cluster, radius=self.radius.value, min_points=self.min_points.value)
        self._panel.take("Clustering", work, colour="cluster")

    def _save(self) -> None:
        panel, table, taken = self._panel, self._panel.table, self._panel.subject.history.taken

        def offer(path: Any) -> None:
            if taken and taken[-1].command == "cluster":
                panel.offer(amended=taken[-1], summary=path)
            else:
                panel.set_commands(remark="No command does this; in Python: punctum.clustering.summarize(table)")

        panel.exports.save_rows("clusters", lambda: clustering.summarize(table), offer)


class LineProfile(Form):
    """Follows the newest line, the range of z and the table."""

    def __init__(self, panel: "ExplorePanel") -> None:
        super().__init__()
        self._panel, self.plot, self.text, self._timer = panel, Plot(), Text(), QTimer(self)
        self.result: profiles.Profile | None = None
        self._timer.setSingleShot(True)  # napari must finish an edit before the shapes change again
        self.drawing = Drawing(panel.viewer, "profile", "#ffffff50", self._timer.start)
        self.strip, self.step = Number(100), Number(hint="automatic")
        self.peaks = Choice({"Nothing": 0, "One peak": 1, "Two peaks": 2})
        self.draw_button = panel.button("Draw a line", self._draw, "Drag across the structure")
        self.save_button = panel.button("Save\u2026", self._save)
        self.add("", row(self.draw_button, panel.button("Clear", self.drawing.clear), self.save_button))
        self.add("Width, bin (nm)", row(self.strip, self.step))
        for label, field in (("Fit", self.peaks), ("", self.text), ("", self.plot)):
            self.add(label, field)
        self.strip.label, self.step.label = "the profile's width", "the profile's bin"
        for signal in (self._timer.timeout, self.changed):
            panel.on(signal, self.refresh)

    def refresh_soon(self) -> None:
        if self.drawing.line():
            self._timer.start()

    def refresh(self) -> None:
        self.result = None
        self.plot.show_figure(None)
        self.text.setText("")
        self.save_button.setEnabled(False)
        if (line := self.drawing.line()) is None or (layer := self.drawing.layer) is None:
            return
        if layer.nshapes > 1:
            layer.remove(list(range(layer.nshapes - 1)))
            self._timer.stop()
        self.result = profiles.profile(self._panel.table, *line, **self._options())
        self.drawing.set_width(self.strip.value)
        self.plot.show_figure(_figure(self.result.plot))
        self.text.setText(str(self.result))
        self.save_button.setEnabled(True)
        self._panel.bring_up(self)

    def _options(self) -> dict[str, Any]:
        z_range = self._panel.look.z_range.interval
        return {"width": self.strip.needed(), "step": self.step.value, "z_range": z_range, "peaks": self.peaks.value}

    def _draw(self) -> None:
        self._panel.take_up(self.drawing, "add_line")
        self.drawing.set_width(max(self.strip.needed(), 0.1))

    def _save(self) -> None:
        self.refresh()
        if (result := self.result) is None:
            raise InputError("Draw a line first.")
        options = dict(zip(("start", "end"), map(tuple, self.drawing.line()), strict=True)) | self._options()
        self._panel.exports.save_rows(
            "profile",
            lambda: result.table,
            lambda path: self._panel.offer(lambda table: spaced("profile", table, output=path, **options)),
        )
