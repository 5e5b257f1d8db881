"""The Deconvolve panel: a sharper image, stack or bleaching series."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from matplotlib.figure import Figure
from napari import Viewer
from napari.layers import Layer

from punctum.deconvolution.bleaching import METHODS
from punctum.deconvolution.figures import draw_restoration
from punctum.deconvolution.hyperstacks import Plan, Recipe, labelled
from punctum.errors import InputError
from punctum.gui import dialogs, layers, overlays
from punctum.gui.camera_form import CameraForm, PixelSize
from punctum.gui.commands import command
from punctum.gui.fields import Check, Choice, Form, LayerChoice, Number, Text, row
from punctum.gui.panel import Panel
from punctum.gui.plot import Plot
from punctum.gui.psf_form import PsfForm
from punctum.imaging.camera import Camera
from punctum.io.hyperstack import Hyperstack, read_hyperstack, write_hyperstack
from punctum.io.movies.names import is_tiff
from punctum.support.types import Progress

MOST_PIXELS = 2**29
"""Of an image whose result is held in memory. The command writes a larger one to disk as it goes."""

_ROLES = {
    "Choose\u2026": None,
    "z slices, taken together": "volume",
    "separate planes or frames": "planes",
    "one sample as it bleaches": "bleaching",
}
_FOR_IMAGES = {
    "tikhonov": ("Tikhonov", "0; try 0.001", "A penalty on bright peaks"),
    "total_variation": ("Total variation", "0; try 0.003", "A penalty on ripples"),
}
_FOR_SERIES = {
    "brightness": ("Brightness", "photons", "Of one emitter in a frame. With it, the result counts emitters."),
    "dose": ("Dose", "to be measured", "Bleaching lifetimes in a frame"),
    "uneven": ("Uneven (pixels)", "one dose", "Measure a dose that varies over this width"),
}


@dataclass(frozen=True)
class Result:
    stack: Hyperstack
    summary: str
    figure: Figure
    suggestion: Path
    commands: list[list[str]]
    remark: str


class DeconvolvePanel(Panel):
    """Each run adds a layer, so that settings can be compared. The panel shows and saves the one last selected."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.results: WeakKeyDictionary[Layer, Result] = WeakKeyDictionary()
        self._psfs: WeakSet[Layer] = WeakSet()
        self.result_layer: Layer | None = None

        self.image = LayerChoice(self.viewer, overlays.is_picture, "an image or a stack")
        self.role, self.pixel_size = Choice(_ROLES), PixelSize()
        self.z_step = Number(hint="the file's", tip="From one slice to the next")
        self._top = Form(
            {
                "Image": self.image,
                "Its images are": self.role,
                "Pixel size (nm)": self.pixel_size,
                "z step (nm)": self.z_step,
            }
        )
        self.psf = PsfForm({"an image of it, or of a bead": "layer"})
        self.psf_layer = LayerChoice(self.viewer, overlays.is_picture, "an image of the PSF", optional=True)
        self.psf.add("Layer", self.psf_layer)
        self.iterations = Number(hint="until it would fit noise", whole=True)
        self.background = Number(hint="0", tip="Photons per pixel that are not the object's")
        self.method, self.flicker = Choice([*METHODS, "fusion"]), Check("Measure a dose for each frame")
        described = _FOR_IMAGES | _FOR_SERIES
        self.numbers = {name: Number(hint=hint, tip=tip) for name, (_, hint, tip) in described.items()}
        self._options = Form({"Iterations": self.iterations, "Background": self.background, "Method": self.method})
        for name, field in self.numbers.items():
            self._options.add(described[name][0], field)
        self._options.add("", self.flicker)
        self.camera, self.summary, self.plot = CameraForm(), Text(), Plot()
        self.camera.hint({}, "optional")
        self.add(self._top, self.psf)
        self.section("Camera", self.camera, expanded=False)
        self.section("More options", self._options, expanded=False)
        self.add(self.summary, self.plot)
        self.run_button, self.save_button = (
            self.button("Deconvolve", self._deconvolve),
            self.button("Save\u2026", self._save),
        )
        self.save_plot_button = self.button("Save plot\u2026", self._save_plot)
        self.pin(row(self.run_button, self.save_button, self.save_plot_button))

        self.on(self.image.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, lambda: self.pixel_size.apply(self.viewer))
        self.on(self.psf_layer.changed, self._step_aside)
        for choice in (self.role, self.psf.model):
            self.on(choice.changed, self._arrange)
        for event in (self.viewer.layers.selection.events.active, self.viewer.layers.events.removed):
            self.on(event, self._follow_selection, clear=False)
        self._describe()
        self._show(None)

    def _describe(self) -> None:
        self.pixel_size.describe(self.image.value)
        self._arrange()

    def _step_aside(self) -> None:
        """A PSF that was opened last has become the image, and covers it."""
        if (psf := self.psf_layer.value) is None:
            return
        self._psfs.add(psf)
        others = [layer for layer in self.viewer.layers if overlays.is_picture(layer) and layer not in self._psfs]
        if others and self.image.value is psf:
            self.image.value = others[-1]
        psf.visible, self.image.value.visible = False, True

    def _several(self) -> bool:
        return self.image.value is not None and math.prod(self.image.value.data.shape[:-2]) > 1

    def _arrange(self) -> None:
        role = self.role.value if self._several() else None
        self._top.show_row(self.role, self._several())
        self._top.show_row(self.z_step, role == "volume")
        self.psf.show_row(self.psf_layer, self.psf.model.value == "layer")
        if self.pixel_size.placeholderText() in ("needed", "optional"):
            self.pixel_size.setPlaceholderText("optional" if self.psf.model.value == "layer" else "needed")
        for name, field in (self.numbers | {"method": self.method, "flicker": self.flicker}).items():
            self._options.show_row(field, (name in _FOR_IMAGES) != (role == "bleaching"))
        self.background.setPlaceholderText("to be measured" if role == "bleaching" else "0")

    def _settings(self, layer: Layer) -> dict[str, Any]:
        """Those of a `Recipe` that the user has made."""
        role = self.role.value if self._several() else None
        if self._several() and role is None:
            raise InputError(f"Choose what the {len(layer.data):,} images of {layer.name} are.")
        fields = {"iterations": self.iterations, "background": self.background}
        fields |= {name: self.numbers[name] for name in (_FOR_SERIES if role == "bleaching" else _FOR_IMAGES)}
        settings = {name: value for name, field in fields.items() if (value := field.value) is not None}
        if role == "bleaching":
            settings |= {"method": self.method.value, "flicker": self.flicker.value}
        return settings | ({role: True} if role else {})

    def _deconvolve(self) -> None:
        if self.busy:
            return
        layer, size = self.image.needed(), self.pixel_size.apply(self.viewer)
        settings = self._settings(layer)
        recipe, z_step = Recipe(**settings), self.z_step.value if "volume" in settings else None
        camera = Camera(size or 1, **self.camera.given)
        if (measured := self.psf_layer.value if self.psf.model.value == "layer" else None) is not None:
            if measured is layer:
                raise InputError(f"{layer.name} cannot be its own PSF.")
            optics, read_psf = {"psf": overlays.file_of(measured, "PSF")}, _reader(measured, "Z", None)
        elif self.psf.model.value == "layer":
            raise InputError("Choose the layer that shows the PSF, or a model for it.")
        else:
            optics, read_psf = self.psf.options(), self.psf.flags().psf
            size = size or self.pixel_size.needed()

        choices = layers.record(layer).choices
        options = optics | settings | {"pixel_size": size, "z_step": z_step} | self.camera.given
        words = command("deconvolve", overlays.file_of(layer, "IMAGE"), **options, position=choices.get("position"))
        commands, remark = [words], overlays.unfiled([layer, measured])
        if "z" in choices or (measured is not None and layers.record(measured).choices):
            commands, remark = [], "No command takes this part of a file: save it as a stack of its own"
        elif "channel" in choices:
            remark = remark or f"This treats all the channels, of which the layer is {choices['channel']}"
        elif sum(map(is_tiff, getattr(layers.pixels_of(layer), "files", ()))) > 1 and Path(words[2]).is_file():
            remark = remark or "The layer spans several files, and unless they are OME-TIFFs this takes only one"
        if layer.data.size > MOST_PIXELS:
            self.set_commands(*commands, remark=remark)
            raise InputError(f"{layer.name} has more than {MOST_PIXELS:,} pixels; the command line below can take it.")
        read_image = _reader(layer, "Z" if recipe.volume else "T", z_step, seek_z_step=recipe.volume)
        name, psf_name = layer.name, "" if measured is None else measured.name
        suggestion = layers.suggestion(layer, "_deconvolved.tif")

        def work(progress: Progress) -> Result:
            plan = Plan(read_image(), recipe, name)
            stack, notes = plan.restore_all(plan.kernels(read_psf(), psf_name), camera, progress)
            shown = slice(None) if recipe.volume else slice(0, 1)
            figure = draw_restoration(plan.stack.pixels[shown], stack.pixels[shown], size)
            summary = notes[0] if len(notes) == 1 else f"{len(notes)} planes; the first: {notes[0]}"
            return Result(stack, summary, figure, suggestion, commands, remark)

        self.run("Deconvolving", work, lambda result: self._add(layer, result))

    def _add(self, source: Layer, result: Result) -> None:
        pixels = result.stack.pixels[0] if len(result.stack.pixels) == 1 else result.stack.pixels
        style = {"colormap": source.colormap, "blending": source.blending, "contrast_limits": overlays.contrast(pixels)}
        layer = overlays.result_over(source, pixels, f"{source.name}_deconvolved", unsaved=True, **style)
        layer.contrast_limits_range = (0, max(float(pixels.max()), style["contrast_limits"][1]))
        self.results[layer] = result
        self.put(layer)
        self._show(layer)
        self.say("To compare, click the eye beside the new layer's name.")

    def _follow_selection(self) -> None:
        present = [layer for layer in self.results if layer in self.viewer.layers]
        wanted = (self.viewer.layers.selection.active, self.result_layer, *reversed(present))
        if (layer := next((layer for layer in wanted if layer in present), None)) is not self.result_layer:
            self._show(layer)

    def _show(self, layer: Layer | None) -> None:
        self.result_layer, result = layer, None if layer is None else self.results[layer]
        self.summary.setText(result.summary if result else "")
        self.plot.show_figure(result.figure if result else None)
        self.set_commands(*(result.commands if result else ()), remark=result.remark if result else "")
        for button in (self.save_button, self.save_plot_button):
            button.setEnabled(result is not None)

    def _save(self) -> None:
        layer = self.result_layer
        stack, suggestion = self.results[layer].stack, self.results[layer].suggestion
        if not (path := dialogs.save_path(self, "Save the result", suggestion, ("TIFF (*.tif *.tiff)",))):
            return
        overlays.refuse_open_files(self.viewer, path)

        def work(_: Progress) -> None:
            with write_hyperstack(path, stack, 0 if len(stack.pixels) == 1 else None, overwrite=True) as pixels:
                pixels[...] = stack.pixels

        def done(_: None) -> None:
            layers.mark_saved(layer, path)
            self.say(f"Saved {path}")

        self.run("Saving", work, done)

    def _save_plot(self) -> None:
        self.save_figure(self.plot.figure, self.results[self.result_layer].suggestion.with_suffix(".png"))


def _reader(layer: Layer, axis: str, z_step: float | None, seek_z_step: bool = True) -> Callable[[], Any]:
    """Reads a layer as a stack along `axis`, on any thread. A `z_step` that is not given is the file's."""
    pixels, size, path = layers.pixels_of(layer), layers.pixel_size_of(layer), layers.path_of(layer)
    position = layers.record(layer).choices.get("position")

    def read() -> Hyperstack:
        step = z_step
        if step is None and path and seek_z_step:
            with suppress(ValueError):
                step = read_hyperstack(path, position if isinstance(position, int) else None).z_step
        return labelled(np.asarray(pixels).reshape(-1, *pixels.shape[-2:]), f"{axis}YX", size, step)

    return read
