"""The Localize panel: from a movie to a table."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari import Viewer
from napari.layers import Layer

from punctum.errors import InputError, PunctumWarning
from punctum.gui import layers, reader
from punctum.gui.camera_form import PixelSize
from punctum.gui.fields import Check, Form, LayerChoice, Text, row
from punctum.gui.jobs import Cancelled
from punctum.gui.localize_form import Request, Settings
from punctum.gui.panel import Panel
from punctum.gui.spot import SpotView
from punctum.io.movies.channels import split_movie
from punctum.localization.blocks import to_table
from punctum.localization.inspection import Spot, frame_table, spot_at
from punctum.localization.job import Job
from punctum.localization.summary import describe_camera, describe_dropped
from punctum.support import checks
from punctum.support.types import Progress

_MEASURING = "Measuring the camera and the PSF"
_CLICK = 4  # screen pixels that the mouse may slip
_LARGEST_BOX = 101


class LocalizePanel(Panel):
    """While it is in front, it measures the chosen movie and previews the current frame."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: Layer | None = None
        self.preview_layer: Layer | None = None
        self._request: Request | None = None
        self._measured: Job | None = None
        self._stale, self._previewed, self._outcome = False, 0, ""
        self._source: Layer | None = None
        self._frame: Layer | None = None
        self._clicked: tuple[int, float, float] | None = None
        self._views: tuple[Any, list[Layer], list[Layer]] = (None, [], [])

        self.movie = LayerChoice(self.viewer, layers.is_movie, "a movie")
        self.pixel_size, self.settings, self.spot, self.camera_text = PixelSize(), Settings(), SpotView(), Text()
        self.preview, self.preview_text = Check("Preview on the current frame", True), Text()
        self._top = Form({"Movie": self.movie, "Pixel size (nm)": self.pixel_size})
        self.add(self._top)
        self.section("Camera", self.camera_text, self.settings.camera)
        self.section("PSF", self.settings.psf)
        self.section("More options", self.settings.options, expanded=False)
        self._spot_section = self.section("Spot", self.spot)
        self.run_button = self.button("Localize all frames", self._localize)
        self.save_button = self.button("Save table\u2026", self._save)
        self.pin(row(self.preview, self.preview_text))
        self.pin(row(self.run_button, self.save_button))

        self.on(self.movie.changed, self._choose)
        self.on(self.movie.activated, lambda: layers.focus(self.viewer, self.movie.value), clear=False)
        self.on(self.shown, self._choose, clear=False)
        for form in (self.pixel_size, self.settings.camera, self.settings.psf, self.settings.options):
            self.on(form.changed, self._measure)
        self.on(self.idle, self._catch_up, clear=False)
        self.on(self.preview.changed, self._preview, clear=False)
        self.on(self.hidden, self._preview, clear=False)
        self.on(self.hidden, lambda: self._mark(None), clear=False)
        self.on(self.viewer.dims.events.point, self._follow_frame, clear=False)
        self.on(self.spot.refit_button.clicked, self._refit)
        clicks, callback = self.viewer.mouse_drag_callbacks, self._on_mouse
        clicks.append(callback)
        self.destroyed.connect(lambda: clicks.remove(callback))
        self._choose()

    def inspect(self, x: float, y: float) -> None:
        """Shows the spot at this place in the current frame, as a click does."""
        with self.guarded():
            self._clicked = layers.current_frame(self.viewer), x, y
            if spot := self._spot(None):
                self.spot.show_spot(spot)
                self._mark(spot)
                self._spot_section.expand(animate=False)
                self.scroll_to(self._spot_section)
            else:
                self._mark(None)

    def _choose(self) -> None:
        layer = self.movie.value
        self.pixel_size.describe(layer)
        self.settings.options.show_row(
            self.settings.all_channels, layer is not None and bool(layers.record(layer).channels)
        )
        self._measure()

    def _read_settings(self) -> Request:
        layer = self.movie.needed()
        if (size := self.pixel_size.apply(self.viewer)) is None:
            self.pixel_size.setFocus()
            raise InputError(f"{layer.name} does not state its pixel size: type it in above, in nm.")
        return self.settings.request(layer, size)

    def _measure(self) -> None:
        """Nothing but another measurement is interrupted for this."""
        self._stale = self.busy and self.job_label != _MEASURING
        if self._stale or not self.isVisible():
            return
        request = None
        try:
            request = None if self.movie.value is None else self._read_settings()
        finally:  # what was measured with other settings is not shown beside a complaint about these
            if changed := request is None or request != self._request or not (self._measured or self.busy):
                self._adopt(request, None)
                self.abandon()
        if request and changed:
            self.error = ""
            self.run(_MEASURING, lambda _: request.start(), lambda run: self._show_measured(request, run))
        self._preview()

    def _catch_up(self) -> None:
        """With what was changed during a job, whose outcome is told again afterwards."""
        if self._stale:
            status, error = self.status, self.error
            self._measure()
            self._outcome, self.error = status if self.busy else "", error

    def _show_measured(self, request: Request, run: Job) -> None:
        self._adopt(request, run)
        self.say(self._outcome)
        self._outcome = ""
        for each in run.runs:
            for doubt in each.doubts():
                warnings.warn(PunctumWarning(doubt), stacklevel=1)

    def _adopt(self, request: Request | None, run: Job | None) -> None:
        self._request, self._measured = request, run
        self.settings.show_measured(run)
        described = dict.fromkeys(describe_camera(each.record()) for each in run.runs) if run else {}
        self.camera_text.setText("\n".join(described).replace("+-", "\u00b1"))
        self._mark(None)
        self._lay_out_channels(request if run else None)
        self._preview()

    def _lay_out_channels(self, request: Request | None) -> None:
        """Positions in a split movie count from each channel's corner, so its channels are shown over each other."""
        key = request and request.split and (request.layer, request.choices, request.split, request.pixel_size)
        if (key or None) == self._views[0]:
            return
        (_, views, hidden), self._views = self._views, (None, [], [])
        for layer in views:
            self.drop(layer)
        for layer in hidden:
            layer.visible = True
        if request and key:
            hidden = [layer for layer in self.viewer.layers if layers.is_movie(layer) and layer.visible]
            movies = split_movie(request.movies, request.split)
            views = reader.channel_layers(movies, request.layer.name, {}, request.pixel_size)
            self._views = key, views, hidden
            for layer in hidden:
                layer.visible = False
            for layer in views:
                layers.record(layer).helper = True
                self.viewer.layers.insert(self.viewer.layers.index(request.layer) + 1, layer)
            if layers.current_frame(self.viewer) >= (length := views[-1].data.shape[0]):
                self.viewer.dims.set_point(-3, length // 2)

    def _preview(self) -> None:
        """Adds or removes the layer."""
        if self._measured is None or not (self.preview.value and self.isVisible()):
            layer, self.preview_layer = self.preview_layer, None
            self.preview_text.setText("")
            self.drop(layer)
        elif self.preview_layer is None or self.preview_layer not in self.viewer.layers:
            table = self._preview_table(self._measured)
            self.preview_layer = self._overlay(layers.table_layer(table, "preview", helper=True, colour="cyan"))

    def _follow_frame(self) -> None:
        """napari also moves the slider while it changes its list of layers, which must then be left alone."""
        layer, moved = self.preview_layer, layers.current_frame(self.viewer) != self._previewed
        if moved and self._measured and layer is not None and layer in self.viewer.layers:
            layers.set_table(layer, self._preview_table(self._measured))

    def _preview_table(self, run: Job) -> pd.DataFrame:
        self._previewed = layers.current_frame(self.viewer)
        table = frame_table(run, self._previewed)
        self.preview_text.setText(f"{len(table):,} spot{'s' * (len(table) != 1)}")
        return table

    def _mark(self, spot: Spot | None) -> None:
        """Frames the pixels that the Spot section shows."""
        frame, self._frame = self._frame, None
        self.drop(frame)
        if spot is None or self._clicked is None:
            return self.spot.clear()
        place = pd.DataFrame([{"frame": self._clicked[0], **spot.centre}])
        self._frame = layers.table_layer(place, "clicked spot", helper=True, colour="orange")
        self._frame.symbol, self._frame.size = "square", len(spot.counts) * spot.camera.pixel_size
        self._frame.border_width = 0.03
        self._overlay(self._frame)

    def _overlay(self, layer: Layer) -> Layer:
        """The selection stays, and with it the movie's contrast stays at hand."""
        selected = set(self.viewer.layers.selection)
        self.put(layer)
        self.viewer.layers.selection = selected
        return layer

    def _localize(self) -> None:
        if self.busy and self.job_label != _MEASURING:
            return
        request = self._read_settings()
        earlier = self.result if request.layer is self._source else None
        if not self.may_replace(earlier):
            return
        measured = self._measured if request == self._request else None
        measuring = self._job[0] if self._job and request == self._request else None
        agreed = None if earlier is None else layers.table_of(earlier)

        def work(progress: Progress) -> tuple[Job, pd.DataFrame]:
            run, chunks = measured or (measuring and measuring.outcome()) or request.start(), []
            progress(0, None)
            with suppress(Cancelled):
                for chunk in run.chunks(progress):
                    chunks.append(chunk)
            return run, to_table(chunks, run.record())

        def done(outcome: tuple[Job, pd.DataFrame]) -> None:
            untouched = earlier is not None and layers.table_of(earlier) is agreed
            self._show_result(request, *outcome, earlier if untouched else None)

        self.run("Localizing", work, done, replace=True)

    def _show_result(self, request: Request, run: Job, table: pd.DataFrame, earlier: Layer | None) -> None:
        in_view = self.movie.value in (request.layer, None)
        if in_view and not self._stale:
            self.preview.value = False
            if run is not self._measured:
                self._adopt(request, run)
        layer = layers.lies_on(layers.table_layer(table, f"{request.layer.name}_locs"), request.layer)
        layer.visible, layers.record(layer).set_aside = in_view, not in_view
        self.result, self._source = self.put(layer, earlier), request.layer
        frames = max(each.position - each.start for each in run.runs)
        found = f"{len(table):,} localizations in {frames:,} frames"
        remark = "" if request.path else "Save the movie first"
        if all(each.position == each.stop for each in run.runs):
            self.say(f"{found}; see Explore.\nDropped: {describe_dropped(table.attrs)}.")
        else:
            self.say(f"Cancelled, and kept what was finished: {found}.")
            if not run.has_channels:
                request = replace(request, frames=(run.runs[0].start, run.runs[0].position))
            else:
                remark = "This gives the whole table, not only the part that was finished"
        self.set_commands(request.command(), remark=remark)

    def _save(self) -> None:
        if self.result is None:
            raise InputError("There is no table to save yet: localize first.")
        if self.job_label == _MEASURING:
            self.abandon()
            self._stale = True
        self.save_table(self.result)

    def _on_mouse(self, viewer: Viewer, event: Any) -> Iterator[None]:
        start, position, button = np.array(event.pos), event.position, event.button
        dragged = False
        yield
        while event.type == "mouse_move":
            dragged |= bool(np.abs(event.pos - start).max() > _CLICK)
            yield
        upright = min(viewer.dims.displayed) == viewer.dims.ndim - 2
        if button == 1 and not dragged and upright and self._measured and self.isVisible():
            self.inspect(position[-1], position[-2])

    def _spot(self, box: int | None) -> Spot | None:
        return spot_at(self._measured, *self._clicked, box) if self._measured and self._clicked else None

    def _refit(self) -> None:
        box = self.spot.box.value
        if spot := self._spot(None if box is None else checks.whole("the box", box, 3, _LARGEST_BOX)):
            self.spot.refit(spot)
            self._mark(spot)
            self.scroll_to(self._spot_section)
