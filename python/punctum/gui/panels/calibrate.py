"""The Calibrate panel: from stacks of beads to a 3D PSF."""

from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points

from punctum.calibration import Calibration, calibrate
from punctum.calibration.measured_channel import are_two_views, measured_channel
from punctum.errors import InputError
from punctum.gui import dialogs, layers, overlays
from punctum.gui.commands import command
from punctum.gui.guard import main_window
from punctum.gui.messages import labels_in, without_columns
from punctum.gui.panels.calibrate_camera import CameraFileForm
from punctum.gui.panels.localize import LocalizePanel
from punctum.gui.widgets.camera_form import PIXEL_SIZE_LABEL, CameraForm, PixelSize
from punctum.gui.widgets.fields import Choice, Form, Number, Text, row
from punctum.gui.widgets.layer_fields import LayerTicks
from punctum.gui.widgets.options_form import OptionsForm
from punctum.gui.widgets.panel import Panel
from punctum.gui.widgets.plot import Plot
from punctum.gui.widgets.sheet import Sheet
from punctum.io.movies.channels import Channel, channels_of
from punctum.options.declaration import as_typed
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PUPIL_OPTIONS, PsfOptions
from punctum.support.types import Progress

_USED_COLOUR = "#2fd46b"
_LEFT_OUT_COLOUR = "#ff7f2a"
_RING_WIDTH = 0.015  # of its diameter
_LABEL_HEIGHT = 0.65  # diameters above a ring's centre, and so just clear of it
_LABELS = {
    "z_step": "z step (nm)",
    "model": "Model",
    "size": "Side (pixels)",
    "channel": "Channel to measure",
    "flip_z": "Flip z",
}
_FLIPS = {"if the beads say so": None, "yes": True, "no": False}


class CalibratePanel(Panel):
    """`psf_layer` stands for the calibration: it is unsaved until that is saved."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, labels=labels_in(LocalizeSettings) | _LABELS)
        self.calibration: Calibration | None = None
        self.psf_layer: Layer | None = None
        self.bead_layers: list[Layer] = []
        self._path: Path | None = None
        self._suggestion = Path()

        self.stacks = LayerTicks(self.viewer, layers.is_movie, "a stack of beads", lambda listed: listed[-1:])
        self.pixel_size = PixelSize()
        self.z_step = Number(hint="needed", tip="How far the stage moves between slices")
        self.model = Choice(
            {"spline (any shape)": "spline", "astigmatic Gaussian": "astigmatic", "vectorial (any depth)": "vectorial"}
        )
        self.optics = OptionsForm(PsfOptions, only=PUPIL_OPTIONS)
        self.flip_z = Choice(_FLIPS, tip="A vectorial PSF tells from the beads how z rises away from the glass")
        self.z_scale = Number(hint="1; about 0.8 for oil into water", tip="For a mismatch of refractive indices")
        self.side = Number(hint="to be measured", is_whole=True, tip="An odd number")
        self.parts = OptionsForm(LocalizeSettings, only=["split"])
        self.split = self.parts.fields["split"]
        self.channel = Choice(tip="Both give their PSFs and the map between them, for joint fits")
        self.parts.add(_LABELS["channel"], self.channel)
        self.camera = CameraForm()
        self.camera.show_hints({}, "optional")
        self.camera.show_row(self.camera.fields["read_noise"], False)
        self.summary = Text()
        self.plot = Plot()
        self.sheet = Sheet()
        rows = {
            "Bead stacks": self.stacks,
            PIXEL_SIZE_LABEL: self.pixel_size,
            _LABELS["z_step"]: self.z_step,
            _LABELS["model"]: self.model,
            "Scale of z": self.z_scale,
        }
        self.form = Form(rows)
        self.add(self.form, self.optics, self.parts)
        self.section(
            "More options",
            Form({_LABELS["size"]: self.side, _LABELS["flip_z"]: self.flip_z}),
            self.camera,
            is_expanded=False,
        )
        self.add(self.summary, self.plot, self.sheet)
        self.camera_file = CameraFileForm(self)
        self.section("A camera file from dark frames", self.camera_file, is_expanded=False)
        self.run_button = self.button("Calibrate", self._calibrate)
        self.save_button = self.button("Save\u2026", self._save, "The calibration, and its figure beside it")
        self.use_button = self.button("Use in Localize", self._use, "It is saved first")
        self.pin(row(self.run_button, self.save_button, self.use_button))
        self._offer_saving()

        self.on(self.stacks.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, self._resize)
        self.on(self.split.changed, self._offer_channels)
        self.on(self.model.changed, self._offer_optics)
        self._describe()
        self._offer_channels()
        self._offer_optics()

    def _offer_optics(self) -> None:
        is_vectorial = self.model.value == "vectorial"
        self.optics.setVisible(is_vectorial)
        self.form.show_row(self.z_scale, not is_vectorial)

    def _offer_channels(self) -> None:
        channels = channels_of(self.split.value, (2, 2, 2)) if self.split.value else []  # any shape gives the names
        both = {"both, to fit as one": None} if are_two_views(channels) else {}
        self.channel.offer(both | {str(channel.name): channel.name for channel in channels})
        self.parts.show_row(self.channel, bool(self.split.value))

    def _describe(self) -> None:
        known = [layer for layer in self.stacks.value if layers.pixel_size_of(layer)]
        self.pixel_size.describe(next(iter(known + self.stacks.value), None))

    def _resize(self) -> None:
        """What is typed holds for all the ticked stacks."""
        self.pixel_size.apply(self.viewer)
        for layer in self.stacks.value:
            size = self.pixel_size.value or layers.stated_pixel_size(layer)
            if size != layers.pixel_size_of(layer):
                layers.set_pixel_size(layer, size)

    def _calibrate(self) -> None:
        if self.is_busy:
            return
        stacks = self.stacks.needed()
        size = self.pixel_size.apply(self.viewer) or self.pixel_size.needed()
        z_step = self.z_step.needed()
        for layer in stacks:
            if layers.pixel_size_of(layer) not in (None, size):
                raise InputError(f"{layer.name} has pixels of {layers.pixel_size_of(layer):g} nm, not {size:g} nm.")
        camera_options = self.camera.options(None)
        camera = camera_options.with_pixels_of(size)
        model = self.model.value
        z_scale = None if model == "vectorial" else self.z_scale.value
        optics_numbers = self.optics.given() if model == "vectorial" else {}
        optics = PsfOptions(**optics_numbers).optics_for(model)
        flip_z = self.flip_z.value
        side = self.side.value
        if not self.may_replace(self.psf_layer):
            return
        movies = [layers.pixels_of(layer) for layer in stacks]
        options = {"z_step": z_step, "model": model, "z_scale": z_scale, "size": side, "pixel_size": size}
        options |= optics_numbers | {"flip_z": flip_z, "no_flip_z": flip_z is False}
        part = {"split": self.split.value, "channel": self.channel.value} if self.split.value else {}
        words = _command(stacks, options | as_typed(camera_options) | part)

        def work(progress: Progress) -> Calibration:
            scale = 1 if z_scale is None else z_scale
            psf = calibrate(
                movies,
                camera,
                z_step,
                model,
                optics=optics,
                flip_z=flip_z,
                z_scale=scale,
                size=side,
                progress=progress,
                **part,
            )
            found = psf.calibration
            assert isinstance(found, Calibration)
            return found

        def done(found: Calibration) -> None:
            is_whole = part.get("channel") is None
            self._show(found, stacks, [Channel(0) if is_whole else measured_channel(movie, **part) for movie in movies])
            if words:
                self.set_commands(words, remark=overlays.unfiled(stacks))
            else:
                remark = "No command takes these channels or positions: save each as a stack of its own"
                self.set_commands(remark=remark)

        self.run("Calibrating", work, done)

    def _show(self, found: Calibration, stacks: list[Layer], parts: list[Channel]) -> None:
        """`parts` has the channel that was measured in each stack."""
        for layer in self.bead_layers:
            self.drop(layer)
        for layer in stacks:
            if layers.pixel_size_of(layer) is None:
                layers.set_pixel_size(layer, found.pixel_size)
        beads = found.beads
        best = beads[beads.status == "ok"].photons.idxmax()
        stack = stacks[beads["stack"][best]]
        part = parts[beads["stack"][best]]
        images, (first, top, left) = found.image_of(best, part.frames_among(len(stack.data)))
        images = images.repeat(part.every, axis=0)
        corner = (first * part.every, top + _corner_of(part)[0], left + _corner_of(part)[1])
        psf = overlays.result_over(stack, images, f"{stacks[0].name}_psf", corner, is_unsaved=True, colormap="magma")
        self.psf_layer = self.put(psf, self.psf_layer)
        self.bead_layers = [
            self.put(_bead_layer(found, index, layer, parts[index])) for index, layer in enumerate(stacks)
        ]
        layers.focus(self.viewer, stack)
        slice_in_focus = part.first + part.every * round(beads.focus[best] / found.z_step)
        layers.go_to_frame(self.viewer, stack.data_to_world((slice_in_focus, 0, 0))[0])
        self.calibration = found
        self._path = None
        self._suggestion = layers.suggestion(stacks[0], "_psf.h5")
        self.summary.setText(without_columns(str(found)))
        self.plot.show_figure(found.figure())
        columns = ["status", "photons", "residual", "z_rmse"]
        if len(stacks) > 1:
            columns.append("stack")
        self.sheet.show_table(beads[columns].rename(columns={"z_rmse": "z error (nm)"}), "bead")
        self._offer_saving()
        self.scroll_to(self.summary)
        self.say("Click the figure to enlarge it, and check it before use.")

    def _offer_saving(self) -> None:
        for button in (self.save_button, self.use_button):
            button.setEnabled(self.calibration is not None)

    def _save(self) -> None:
        assert self.calibration and self.psf_layer is not None
        if path := dialogs.psf_path(self, "Save the calibration", self._suggestion):
            self.calibration.save(path, overwrite=True)
            layers.mark_saved(self.psf_layer, path)
            self._path = path
            self.say(f"Saved {path}, and the figure beside it.")

    def _use(self) -> None:
        if self._path is None:
            self._save()
        if self._path is None:
            return
        panels = main_window(self.viewer).findChildren(LocalizePanel)
        if not panels:
            raise InputError(f"Open the Localize panel, and choose {self._path} as its 3D calibration.")
        for panel in panels:
            panel.forms.psf.choose_calibration(self._path)
        self.say(f"Localize now fits in 3D with {self._path.name}.")


def _command(stacks: list[Layer], options: dict[str, Any]) -> list[str] | None:
    """There is none unless the same channel and position were chosen from each file, with all their slices."""
    choices = layers.record(stacks[0]).choices
    if "channel" in choices.keys() & options.keys():  # the command's one option cannot name both
        return None
    if "z" in choices or any(layers.record(layer).choices != choices for layer in stacks):
        return None
    files = [overlays.file_of(layer, "STACK") for layer in stacks]
    return command("calibrate", *files, **options, **choices)


def _corner_of(part: Channel) -> tuple[int, int]:
    """Its first row and column in the stack."""
    left, top, _, _ = part.region or (0, 0, 0, 0)
    return top, left


def _bead_layer(found: Calibration, index: int, stack: Layer, part: Channel) -> Points:
    """A ring on each bead in all slices, with its number and any reason why it was left out."""
    beads = found.beads[found.beads["stack"] == index]
    is_used = (beads.status == "ok").to_numpy()
    side = found.average.samples.shape[1]
    labels = [f"{bead} {status}".removesuffix(" ok") for bead, status in beads.status.items()]
    text = {"string": labels, "color": "white", "size": 9, "translation": (-_LABEL_HEIGHT * side, 0)}
    layer = Points(
        beads[["y", "x"]].to_numpy() / found.pixel_size - 0.5 + _corner_of(part),
        ndim=2,
        name=f"{stack.name} beads",
        size=side,
        face_color="transparent",
        border_color=list(np.where(is_used, _USED_COLOUR, _LEFT_OUT_COLOUR)) or _USED_COLOUR,
        border_width=_RING_WIDTH,
        blending="translucent_no_depth",
        text=text if labels else None,
        **overlays.over(stack, 2),
    )
    layers.record(layer).is_helper = True
    layer.editable = False
    return layers.lies_on(layer, stack)
