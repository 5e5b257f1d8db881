"""The Fit panel: a stack of cropped spots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from napari import Viewer
from napari.layers import Layer

from punctum.errors import InputError
from punctum.fit_figures import draw_fits, draw_spot, model_image, positions
from punctum.fitting.stack import describe_fits, fit_stack, read_spots, stack_camera, statistics
from punctum.gui import layers
from punctum.gui.camera_form import CameraForm, PixelSize
from punctum.gui.commands import command
from punctum.gui.fields import Check, Form, LayerChoice, Text, row
from punctum.gui.fit_form import FitForm, describe_fit
from punctum.gui.panel import Panel
from punctum.gui.plot import Plot
from punctum.imaging.camera import Camera
from punctum.psf import Psf


@dataclass(frozen=True)
class _Fits:
    spots: Any
    table: pd.DataFrame
    psf: Psf
    camera: Camera


class FitPanel(Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.result: Layer | None = None
        self._fits: _Fits | None = None
        self.stack = LayerChoice(self.viewer, layers.is_movie, "a stack of spots")
        self.pixel_size, self.camera, self.form = PixelSize(), CameraForm(), FitForm()
        self.in_photons = Check("The pixels hold photons, not counts")
        self.plot, self.details, self.summary = Plot(), Text(), Text()
        self.add(Form({"Spots": self.stack, "Pixel size (nm)": self.pixel_size}))
        self.section("Camera", self.in_photons, self.camera)
        self.section("Model", self.form)
        self.previous_button = self.button("Previous", lambda: self._step(-1))
        self.next_button = self.button("Next", lambda: self._step(1))
        self.worst_button = self.button("Worst", self._show_worst, "The spot with the lowest p-value")
        steps = row(self.previous_button, self.next_button, self.worst_button)
        self._results = self.section("Fits", steps, self.plot, self.details, self.summary)
        self._results.hide()
        self.fit_button = self.button("Fit all spots", self._fit)
        self.save_button = self.button("Save table\u2026", self._save)
        self.picture_button = self.button("Save picture\u2026", self._save_picture, "Six spots, from best to worst")
        self.pin(row(self.fit_button, self.save_button, self.picture_button))
        self.on(self.stack.changed, self._describe)
        self.on(self.stack.activated, lambda: layers.focus(self.viewer, self.stack.value))
        self.on(self.in_photons.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, lambda: self.pixel_size.apply(self.viewer))
        self.on(self.viewer.dims.events.point, self._show_spot, clear=False)
        self._describe()

    def _describe(self) -> None:
        self.pixel_size.describe(self.stack.value)
        for name in ("offset", "electrons_per_count"):
            self.camera.show_row(self.camera.fields[name], not self.in_photons.value)
        gain = self._stated_gain()
        hints = {"read_noise": "0", "em_gain": f"{gain:g} (file)" if gain else "1", "saturation": ""}
        self.camera.hint(hints, "needed")

    def _stated_gain(self) -> float | None:
        return None if self.stack.value is None else getattr(layers.pixels_of(self.stack.value), "em_gain", None)

    def _fit(self) -> None:
        layer, given, in_photons = self.stack.needed(), self.camera.given, self.in_photons.value
        size = self.pixel_size.apply(self.viewer) or self.pixel_size.needed()
        for name in ("offset", "electrons_per_count"):
            given[name] = None if in_photons else self.camera.fields[name].needed()
        gain = self._stated_gain() if given["em_gain"] is None else given["em_gain"]
        camera = stack_camera(Camera(size, **given | {"em_gain": gain}), in_photons)
        psf, settings, movie, name = self.form.psf(), self.form.settings(), layers.pixels_of(layer), layer.name
        options = {"pixel_size": self.pixel_size.value, **given, "in_photons": in_photons, **self.form.options()}
        path, choices = layers.path_of(layer), layers.record(layer).choices
        if not self.may_replace(self.result):
            return

        def work(_: object) -> _Fits:
            spots = read_spots(movie, name)
            return _Fits(spots, fit_stack(spots, psf, camera, **settings), psf, camera)

        def done(fits: _Fits) -> None:
            self._fits = fits
            layers.focus(self.viewer, layer)
            self.result = self.put(layers.table_layer(fits.table, f"{name} fits"), self.result)
            layers.lies_on(self.result, layer)
            numbers = statistics(fits.table)
            lines = [
                f"{name}: median {median:.5g}, scatter {scatter:.3g}, median error {error:.3g}"
                for name, median, scatter, error in (() if numbers is None else numbers.itertuples())
            ]
            self.summary.setText("\n".join([describe_fits(fits.table), *lines]))
            self._results.show()
            self._show_spot()
            self.scroll_to(self._results)
            self.set_commands(
                command("fit", path or "STACK", **choices, **options), remark="" if path else "Save the stack first"
            )

        self.run("Fitting", work, done)

    def _needed(self) -> _Fits:
        if self._fits is None:
            raise InputError("Fit the spots first.")
        return self._fits

    def _index(self) -> int:
        return min(max(layers.current_frame(self.viewer), 0), len(self._needed().table) - 1)

    def _step(self, by: int) -> None:
        self.viewer.dims.set_point(-3, (self._index() + by) % len(self._needed().table))

    def _show_worst(self) -> None:
        self.viewer.dims.set_point(-3, int(np.argmin(self._needed().table["p_value"].fillna(-1))))

    def _show_spot(self) -> None:
        if (fits := self._fits) is None or not self.isVisible():
            return
        index = self._index()
        fit, counts = fits.table.iloc[index], fits.spots[index]
        model = model_image(fit, fits.psf, fits.camera, counts.shape)
        self.plot.show_figure(draw_spot(counts, model, fits.camera, positions(fit)))
        self.details.setText(f"Spot {index} of {len(fits.table)}:  {describe_fit(fit)}")

    def _save(self) -> None:
        self._needed()
        self.save_table(self.result)

    def _save_picture(self) -> None:
        fits = self._needed()
        self.save_figure(
            draw_fits(fits.spots, fits.table, fits.psf, fits.camera), layers.suggestion(self.result, ".png")
        )
