"""Explore: a table's picture, and the steps that change the table."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from napari import Viewer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QSizePolicy
from superqt import QCollapsible

from punctum.errors import InputError
from punctum.exploration import History, Step
from punctum.gui import layers
from punctum.gui.explore import tools
from punctum.gui.explore.drawings import Drawing
from punctum.gui.explore.exports import Exports
from punctum.gui.explore.look_form import LookForm
from punctum.gui.explore.stage import VOLUME, Stage
from punctum.gui.explore.subject import Subject
from punctum.gui.fields import Form, LayerChoice, Text, row
from punctum.gui.jobs import Job
from punctum.gui.panel import Panel
from punctum.rendering.screen import Box, Look, Screen

_PAUSE = 30  # ms after the camera's last move
_LONG = 300_000  # rows
_STROKE = 1.5  # of a pick, in pixels of the screen
_ACROSS = {"xz": "y", "yz": "x"}


class ExplorePanel(Panel):
    """While it is in front, it draws the chosen table in the canvas."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.stage = Stage(self.viewer)
        self._subject: Subject | None = None
        self._screen: Screen | None = None
        self._coming: tuple[pd.DataFrame, Job] | None = None
        self._colour: str | None = None  # to show the next table by
        self._framed: object = None  # the layer that the camera and the look were last set for
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.setInterval(_PAUSE)

        self.choice, self.steps = LayerChoice(self.viewer, layers.is_table, "a table"), Text()
        self.whole_button = self.button("Show all", self._show_all)
        self.look, self.exports = LookForm(self.whole_button), Exports(self)
        self.filter, self.picks, self.drift = tools.Filter(self), tools.Picks(self), tools.Drift(self)
        self.merge, self.cluster, self.profile = tools.Merge(self), tools.Cluster(self), tools.LineProfile(self)
        self.add(Form({"Table": self.choice}))
        groups = {
            "Picture": self.look,
            "Filter": self.filter,
            "Picks": self.picks,
            "Drift": self.drift,
            "Merge": self.merge,
            "Clusters": self.cluster,
            "Line profile": self.profile,
            "Export options": self.exports,
        }
        self.sections = {name: self.section(name, form, expanded=form is self.look) for name, form in groups.items()}
        for section in self.sections.values():
            section.toggled.connect(partial(self._unfolded, section))
        self.undo_button = self.button("Undo", lambda: self._go(History.undo))
        self.redo_button = self.button("Redo", lambda: self._go(History.redo))
        self.steps.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.pin(row(self.steps, self.undo_button, self.redo_button))
        self.pin(row(self.exports.table_button, self.exports.picture_button, self.exports.report_button))

        self.on(self.choice.changed, self._chosen)
        self.on(self.look.changed, self._pause.start)
        self.on(self.look.z_range.changed, self.profile.refresh_soon)
        camera = self.viewer.scene.camera.events
        for event in (camera.zoom, camera.center, self.viewer.canvas.events.size, self.viewer.dims.events.order):
            self.on(event, self._moved, clear=False)
        self.on(self.shown, self._chosen, clear=False)
        self.on(self._pause.timeout, self.redraw, clear=False)
        self.on(self.hidden, lambda: None if self.isVisible() else self._leave(), clear=False)  # not if minimized
        self.on(self.viewer.events.reset_view, self._went_home, clear=False)
        self.on(self.viewer.dims.events.ndisplay, self._follow_display, clear=False)
        self._show_history()

    @property
    def subject(self) -> Subject:
        layer = self.choice.needed()
        if not (
            self._subject and self._subject.layer is layer and self._subject.history.table is layers.table_of(layer)
        ):
            self._subject = Subject.of(layer)
        return self._subject

    @property
    def table(self) -> pd.DataFrame:
        return self.subject.history.table

    def screen_of_table(self) -> Screen:
        """The controls are brought up to date with the table the first time that it is asked for."""
        subject = self.subject
        if self._screen is None or self._screen.points.table is not subject.history.table:
            coming, self._coming, self._screen = self._coming, None, None
            self._show_history()
            ready = coming[1].outcome() if coming and coming[0] is subject.history.table else None
            self._screen = screen = ready or Screen(subject.history.table)
            afresh, self._framed = self._framed is not subject.source, subject.source
            if afresh:
                self._leave()
                self.stage.hide_rings()
                self.stage.fit(screen.whole)
                self.filter.forget()
                self.status = self.status if self.busy else ""
            self.look.describe(screen, afresh=afresh)
            if self._colour in screen.points.table:
                self.look.colour.value = self._colour
            self._colour = None
            for tool in (self.drift, self.cluster, self.filter, self.profile):
                with self.guarded(clear=False):
                    tool.refresh()
        return self._screen

    def redraw(self) -> None:
        """Brings the canvas up to date. It is called shortly after any change."""
        self._pause.stop()
        if not self.isVisible():
            return
        if self.choice.value is None:
            self._subject = self._screen = self._coming = self._framed = None
            self._show_history()
            return self._leave()
        if self._preparing():
            return self._pause.start()
        try:
            screen = self.screen_of_table()
        except (ValueError, TypeError):
            self._leave()
            raise
        self._turn(screen)
        if self.viewer.dims.ndisplay == 2 or self.stage.view == VOLUME:
            self.stage.draw(screen, self.look.value, self.devicePixelRatioF(), self.look.see_through.value)
        self.look.show_picture(self.stage.picture)
        if self.stage.view == "xy":
            self.picks.drawing.set_width(_STROKE / self.viewer.scene.camera.zoom)
        self.viewer.canvas.overlays.scale_bar.visible = True
        self._pause.stop()

    def take(self, label: str, work: Callable[[pd.DataFrame], Step], colour: str | None = None) -> None:
        """Takes a step in the background. `colour` is the column to show its result by."""
        subject = self.subject
        history = subject.history

        def done(step: Step) -> None:
            if subject.layer not in self.viewer.layers or layers.table_of(subject.layer) is not history.table:
                raise InputError("The table was closed or changed meanwhile, so the step was not taken.")
            self._adopt(subject, history.then(step), colour)
            self.say(step.outcome)

        self.run(label, lambda _: work(history.table), done)

    def take_up(self, drawing: Drawing, tool: str) -> None:
        """Shapes are drawn from above."""
        self.screen_of_table()
        self.look.view.value = "xy"
        self.redraw()
        drawing.take_up(tool)
        self._pause.start()

    def bring_up(self, form: Form) -> None:
        """Scrolls to a group that is open and has grown."""
        for section in self.sections.values():
            if section.isAncestorOf(form) and section.isExpanded():
                self.scroll_to(section)

    def offer(self, last: Callable[[Path], list[str]] | None = None, amended: Step | None = None, **more: Any) -> None:
        """Shows the commands of the steps, and then one on the table that they make. See `Subject.commands`."""
        lines, table, remark = self.subject.commands(amended, **more)
        lines += [last(table)] if last else []
        self.set_commands(*lines, remark=remark if lines else "")

    def _preparing(self) -> bool:
        """A long table is readied on another thread, and the last picture stays meanwhile."""
        table = self.table
        if len(table) < _LONG or (self._screen and self._screen.points.table is table):
            return False
        if self._coming is None or self._coming[0] is not table:
            look = self.look.value if self._framed is self.subject.source else None
            if look and self._colour:
                look = replace(look, colour=self._colour, colour_range=None)
            self._coming = table, Job(lambda _: _prepared(table, look))
            self._show_history()
        return self._coming[1].thread.is_alive()

    def _go(self, move: Callable[[History], History]) -> None:
        if self.busy:
            raise InputError(f"{self.job_label} is still under way; wait for it, or cancel it.")
        self.say("")
        self._adopt(self.subject, move(self.subject.history))

    def _adopt(self, subject: Subject, history: History, colour: str | None = None) -> None:
        self._subject = moved = subject.move_to(history)
        if moved.layer not in self.viewer.layers:
            selected = set(self.viewer.layers.selection)
            self.put(moved.layer)
            self.viewer.layers.selection = selected
        self.choice.value, self._colour = moved.layer, colour
        self._show_history()
        self.redraw()

    def _show_history(self) -> None:
        history = self.subject.history if self.choice.value is not None else None
        self.undo_button.setEnabled(bool(history and history.done))
        self.redo_button.setEnabled(bool(history and history.done < len(history.steps)))
        for section in self.sections.values():
            section.content().setEnabled(history is not None)
        if history is None:
            self.steps.setText("No table")
            return self.set_commands()
        labels = [step.label for step in history.taken]
        self.steps.setText(", ".join([f"{len(history.table):,} rows", *["\u2026"] * (len(labels) > 3), *labels[-3:]]))
        self.offer()

    def _turn(self, screen: Screen) -> None:
        """A section or the volume is cut from the picks' box, or else from the part that was in view."""
        view, stage, slab = self.look.view.value, self.stage, self.look.slab
        if view != stage.view:
            area = stage.area or self._area(screen)
            stage.turn(view, area, self.look.z_range.interval or screen.whole.get("z", (0, 1)))
            self.look.show_row(slab, view in _ACROSS)
            if view in _ACROSS:
                slab.set_limits(area[_ACROSS[view]])
                slab.value = None, None
        if view in _ACROSS:
            stage.area = stage.area | {_ACROSS[view]: slab.interval or slab.limits}

    def _area(self, screen: Screen) -> Box:
        box = self.stage.box()
        if regions := [each.extent for each in self.picks.drawing.regions()]:
            x0, x1, y0, y1 = zip(*regions, strict=True)
            box = {"x": (min(x0), max(x1)), "y": (min(y0), max(y1))}
        cut = screen.within(self.look.value, box) or screen.whole
        return {axis: cut[axis] for axis in "xy"}

    def _leave(self) -> None:
        self.look.view.value = "xy"
        self.look.show_row(self.look.slab, False)
        self.stage.leave()

    def _chosen(self) -> None:
        """No layer may be added or removed while napari is telling of another, so the picture waits."""
        if self.isVisible():
            self.stage.hide_rings()
        self._pause.start()

    def _moved(self) -> None:
        if self.stage.view != VOLUME:
            self._pause.start()

    def _show_all(self) -> None:
        screen = self.screen_of_table()
        if self.stage.view == VOLUME:
            self.viewer.fit_to_view(layers=self.stage.volumes)
        else:
            self.stage.fit(screen.whole)

    def _went_home(self) -> None:
        """napari's home button knows only the part that is drawn, and the stray rows."""
        movies = any(layers.is_image(layer) and layer.visible for layer in self.viewer.layers)
        if self.stage.layer is not None and self._screen and self.viewer.dims.ndisplay == 2 and not movies:
            self.stage.fit(self._screen.whole)

    def _follow_display(self) -> None:
        """napari's own button for 3D."""
        solid = self.viewer.dims.ndisplay == 3
        if self.isVisible() and self._screen and "z" in self._screen.whole and solid != (self.stage.view == VOLUME):
            self.look.view.value = VOLUME if solid else "xy"

    def _unfolded(self, opened: QCollapsible, expanded: bool) -> None:
        """One group is open at a time, so that it fits a small screen."""
        if expanded:
            for section in self.sections.values():
                if section is not opened and section.isExpanded():
                    section.collapse(animate=False)
            self.scroll_to(opened)
        for drawing in (self.picks.drawing, self.profile.drawing):
            drawing.put_down()


def _prepared(table: pd.DataFrame, look: Look | None) -> Screen:
    screen = Screen(table)
    with suppress(ValueError, TypeError):  # the look may name a column that this table lacks
        screen.prepare(look or Look(colour=screen.usual_colour))
    return screen
