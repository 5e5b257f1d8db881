"""The Calibrate panel: from stacks of beads to a 3D PSF."""

import re
from pathlib import Path

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points

from punctum.calibration import Calibration, calibrate
from punctum.errors import InputError
from punctum.gui import dialogs, layers, overlays
from punctum.gui.camera_form import CameraForm, PixelSize
from punctum.gui.commands import command
from punctum.gui.fields import Choice, Form, Number, Text, row
from punctum.gui.guard import main_window
from punctum.gui.localize import LocalizePanel
from punctum.gui.panel import Panel
from punctum.gui.plot import Plot
from punctum.gui.sheet import Sheet
from punctum.imaging.camera import Camera
from punctum.support.types import Progress

_USED, _LEFT_OUT = "#2fd46b", "#ff7f2a"


class CalibratePanel(Panel):
    """`psf_layer` stands for the calibration: it is unsaved until that is saved."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.calibration: Calibration | None = None
        self.psf_layer: Layer | None = None
        self.bead_layers: list[Layer] = []
        self._path: Path | None = None
        self._suggestion = Path()

        self.stacks = overlays.LayerTicks(self.viewer, layers.is_movie, "a stack of beads", lambda listed: listed[-1:])
        self.pixel_size = PixelSize()
        self.z_step = Number(hint="needed", tip="How far the stage moves between slices")
        self.model = Choice({"spline (any shape)": "spline", "astigmatic Gaussian": "astigmatic"})
        self.z_scale = Number(hint="1; about 0.8 for oil into water", tip="For a mismatch of refractive indices")
        self.side, self.camera = Number(hint="to be measured", whole=True, tip="An odd number"), CameraForm()
        self.camera.hint({}, "optional")
        self.camera.show_row(self.camera.fields["read_noise"], False)
        self.summary, self.plot, self.sheet = Text(), Plot(), Sheet()
        rows = {"Bead stacks": self.stacks, "Pixel size (nm)": self.pixel_size, "z step (nm)": self.z_step}
        self.add(Form(rows | {"Model": self.model, "Scale of z": self.z_scale}))
        self.section("More options", Form({"Side (pixels)": self.side}), self.camera, expanded=False)
        self.add(self.summary, self.plot, self.sheet)
        self.run_button = self.button("Calibrate", self._calibrate)
        self.save_button = self.button("Save\u2026", self._save, "The calibration, and its figure beside it")
        self.use_button = self.button("Use in Localize", self._use, "It is saved first")
        self.pin(row(self.run_button, self.save_button, self.use_button))
        self._offer_saving()

        self.on(self.stacks.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, self._resize)
        self._describe()

    def _describe(self) -> None:
        known = [layer for layer in self.stacks.value if layers.pixel_size_of(layer)]
        self.pixel_size.describe(next(iter(known + self.stacks.value), None))

    def _resize(self) -> None:
        """What is typed holds for all the ticked stacks."""
        self.pixel_size.apply(self.viewer)
        for layer in self.stacks.value:
            stated = getattr(layers.pixels_of(layer), "pixel_size", None)
            if (size := self.pixel_size.value or stated) != layers.pixel_size_of(layer):
                layers.set_pixel_size(layer, size)

    def _calibrate(self) -> None:
        if self.busy:
            return
        stacks = self.stacks.needed()
        size, z_step = self.pixel_size.apply(self.viewer) or self.pixel_size.needed(), self.z_step.needed()
        if other := [layer for layer in stacks if layers.pixel_size_of(layer) not in (None, size)]:
            raise InputError(f"{other[0].name} has pixels of {layers.pixel_size_of(other[0]):g} nm, not {size:g} nm.")
        camera, model, z_scale, side = (
            Camera(size, **self.camera.given),
            self.model.value,
            self.z_scale.value,
            self.side.value,
        )
        if not self.may_replace(self.psf_layer):
            return
        movies, choices = (
            [layers.pixels_of(layer) for layer in stacks],
            [layers.record(each).choices for each in stacks],
        )
        options = {"z_step": z_step, "model": model, "z_scale": z_scale, "size": side, "pixel_size": size}
        files = (overlays.file_of(layer, "STACK") for layer in stacks)
        words = command("calibrate", *files, **options, **self.camera.given, **choices[0])
        one_command = all(each == choices[0] for each in choices) and "z" not in choices[0]

        def work(progress: Progress) -> Calibration:
            scale = 1 if z_scale is None else z_scale
            found = calibrate(movies, camera, z_step, model, z_scale=scale, size=side, progress=progress).calibration
            assert found
            return found

        def done(found: Calibration) -> None:
            self._show(found, stacks)
            if one_command:
                self.set_commands(words, remark=overlays.unfiled(stacks))
            else:
                self.set_commands(
                    remark="No command takes these channels or positions: save each as a stack of its own"
                )

        self.run("Calibrating", work, done)

    def _show(self, found: Calibration, stacks: list[Layer]) -> None:
        for layer in self.bead_layers:
            self.drop(layer)
        for layer in stacks:
            if layers.pixel_size_of(layer) is None:
                layers.set_pixel_size(layer, found.pixel_size)
        beads = found.beads
        best = beads[beads.status == "ok"].photons.idxmax()
        stack = stacks[beads["stack"][best]]
        images, corner = found.image_of(best, len(stack.data))
        psf = overlays.result_over(stack, images, f"{stacks[0].name}_psf", corner, unsaved=True, colormap="magma")
        self.psf_layer = self.put(psf, self.psf_layer)
        self.bead_layers = [self.put(_bead_layer(found, index, layer)) for index, layer in enumerate(stacks)]
        layers.focus(self.viewer, stack)
        self.viewer.dims.set_point(-3, stack.data_to_world((round(beads.focus[best] / found.z_step), 0, 0))[0])
        self.calibration, self._path = found, None
        self._suggestion = layers.suggestion(stacks[0], "_psf.h5")
        self.summary.setText(re.sub(r"(?m)^  (.+?)  +", r"\1: ", str(found)))
        self.plot.show_figure(found.figure())
        columns = ["status", "photons", "residual", "z_rmse", *["stack"] * (len(stacks) > 1)]
        self.sheet.show_table(beads[columns].rename(columns={"z_rmse": "z error (nm)"}), "bead")
        self._offer_saving()
        self.scroll_to(self.summary)
        self.say("Click the figure to enlarge it, and check it before use.")

    def _offer_saving(self) -> None:
        for button in (self.save_button, self.use_button):
            button.setEnabled(self.calibration is not None)

    def _save(self) -> None:
        assert self.calibration and self.psf_layer is not None
        path = dialogs.save_path(self, "Save the calibration", self._suggestion, ("HDF5 (*.h5 *.hdf5)",))
        if path and dialogs.may_write(self, path.with_suffix(".png")):
            self.calibration.save(path, overwrite=True)
            layers.mark_saved(self.psf_layer, path)
            self._path = path
            self.say(f"Saved {path}, and the figure beside it.")

    def _use(self) -> None:
        if self._path is None:
            self._save()
        if self._path is not None:
            panels = main_window(self.viewer).findChildren(LocalizePanel)
            if not panels:
                raise InputError(f"Open the Localize panel, and choose {self._path} as its 3D calibration.")
            for panel in panels:
                panel.settings.calibration.value = self._path
            self.say(f"Localize now fits in 3D with {self._path.name}.")


def _bead_layer(found: Calibration, index: int, stack: Layer) -> Points:
    """A ring on each bead in all slices, with its number and any reason why it was left out."""
    beads = found.beads[found.beads["stack"] == index]
    used, side = (beads.status == "ok").to_numpy(), found.average.samples.shape[1]
    labels = [f"{bead} {status}".removesuffix(" ok") for bead, status in beads.status.items()]
    layer = Points(
        beads[["y", "x"]].to_numpy() / found.pixel_size - 0.5,
        ndim=2,
        name=f"{stack.name} beads",
        size=side,
        face_color="transparent",
        border_color=list(np.where(used, _USED, _LEFT_OUT)) or _USED,
        border_width=0.015,
        blending="translucent_no_depth",
        text={"string": labels, "color": "white", "size": 9, "translation": (-0.65 * side, 0)} if labels else None,
        **overlays.over(stack, 2),
    )
    layers.record(layer).helper, layer.editable = True, False
    return layers.lies_on(layer, stack)
