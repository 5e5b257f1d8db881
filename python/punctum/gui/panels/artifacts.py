"""The Artifacts panel: reconstructions held against the wide-field image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Layer

from punctum.artifacts import inputs
from punctum.artifacts.assessment import Assessment, Verdict, ranked
from punctum.artifacts.masked_ssim import DetectorSettings
from punctum.artifacts.residual_test import TOLERANCE
from punctum.gui import dialogs, layers, overlays
from punctum.gui.commands import command
from punctum.gui.messages import counted
from punctum.gui.panels.artifact_layers import cover, layers_of
from punctum.gui.widgets.camera_form import PIXEL_SIZE_LABEL, PixelSize
from punctum.gui.widgets.fields import Check, Choice, Form, Number, Text, row
from punctum.gui.widgets.layer_fields import LayerChoice, LayerTicks
from punctum.gui.widgets.panel import Panel
from punctum.gui.widgets.plot import Plot
from punctum.gui.widgets.sheet import Sheet
from punctum.support.types import Progress

_METHODS = {"residual test": "find", "DETECTOR": "detector", "SQUIRREL": "squirrel"}
_DETECTOR = {"spatial_radius": "Radius (pixels)", "range_radius": "Radius (levels)", "window": "Window (pixels)"}
_LABELS = {"method": "Method", "fwhm": "FWHM (nm)", "beads": "Or from beads", "tolerance": "Tolerance", **_DETECTOR}
_FINER = 2  # an image with this many times the wide-field image's pixels is taken for a reconstruction
_REGION_VIEW = 8  # widths of a region that are in view after a click on it


@dataclass(frozen=True)
class Outcome:
    """`places` has each reconstruction's layer, and its slice if that is a stack."""

    assessment: Assessment
    verdicts: dict[str, Verdict]
    widefield: Layer
    places: dict[str, tuple[Layer, int | None]]


class ArtifactsPanel(Panel):
    """The layers in `shown_layers` are those of the reconstruction that is selected in the ranking."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, labels=_LABELS)
        self.outcome: Outcome | None = None
        self.verdict: Verdict | None = None
        self.shown_layers: dict[str, Layer] = {}
        self._is_saved = False
        self._chosen_by_hand: Layer | None = None
        self._make_fields()
        self._lay_out()
        self._connect()
        self._suggest()
        self._describe()
        self._arrange()

    def _make_fields(self) -> None:
        self.widefield = LayerChoice(self.viewer, overlays.is_picture, "an image or a movie", takes_newest=False)
        self.widefield.setToolTip("Or the raw movie, whose mean then serves")
        self.reconstructions = LayerTicks(self.viewer, self._may_be_compared, "a table or an image", self._finer)
        self.pixel_size = PixelSize()
        self.method = Choice(_METHODS, tip="Whose map and ranking")
        self.fwhm = Number(hint="to be fitted", tip="Of the microscope's PSF")
        self.beads = LayerChoice(self.viewer, overlays.is_picture, "an image of beads", is_optional=True)
        self.tolerance = Number(hint=f"{TOLERANCE:g}", tip="By what factor a brightness may be off")
        self.detector = {
            name: Number(hint=f"{getattr(DetectorSettings, name):g}", is_whole=name == "window") for name in _DETECTOR
        }
        self.masked = Check("Weigh by the wide-field image's structure", True)
        self.frames = Check("Plot a table's score against frames")
        self.intermediates = Check("Keep each step's image")

    def _lay_out(self) -> None:
        rows = {"Wide-field": self.widefield, "Reconstructions": self.reconstructions}
        self.add(Form(rows | {PIXEL_SIZE_LABEL: self.pixel_size, _LABELS["method"]: self.method}))
        fields = {"fwhm": self.fwhm, "beads": self.beads, "tolerance": self.tolerance, **self.detector}
        self._options = Form({_LABELS[name]: field for name, field in fields.items()})
        for check in (self.masked, self.frames, self.intermediates):
            self._options.add("", check)
        self.section("More options", self._options, is_expanded=False)
        self.ranking = Sheet(lines=4)
        self.regions = Sheet(lines=5)
        self.summary = Text()
        self.plot = Plot()
        self.frame_plot = Plot()
        self.add(self.ranking, self.summary, self.regions, self.plot, self.frame_plot)
        self.run_button = self.button("Compare", self._compare)
        self.save_button = self.button("Save\u2026", self._save, "The map, the regions and the figure of each")
        self.save_button.setEnabled(False)
        self.pin(row(self.run_button, self.save_button))

    def _connect(self) -> None:
        self.on(self.widefield.activated, lambda: setattr(self, "_chosen_by_hand", self.widefield.value))
        self.on(self.viewer.layers.events.inserted, self._suggest, clear=False)
        self.on(self.widefield.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, lambda: self.pixel_size.apply(self.viewer))
        self.on(self.method.changed, self._arrange)
        self.on(self.ranking.itemSelectionChanged, self._select, clear=False)
        self.on(self.regions.itemSelectionChanged, self._go_to_region, clear=False)

    def _may_be_compared(self, layer: Layer) -> bool:
        if layers.is_table(layer):
            return True
        return overlays.is_picture(layer) and layer is not self.widefield.value and not _is_raw(layer)

    def _finer(self, listed: list[Layer]) -> list[Layer]:
        least = 0 if self.widefield.value is None else _area(self.widefield.value)
        return [layer for layer in listed if layers.is_table(layer) or _area(layer) > _FINER * least]

    def _suggest(self) -> None:
        """Chooses the wide-field image, unless the user has.

        It is the movie behind a table, or else any long one, or the coarsest image while there is nothing to compare.
        """
        pictures = [layer for layer in self.viewer.layers if overlays.is_picture(layer)]
        if not pictures or self._chosen_by_hand in pictures:
            return
        origins = {layers.record(layer).origin for layer in self.viewer.layers if layers.is_table(layer)} - {None}

        def claim(layer: Layer) -> tuple[bool, bool]:
            return layers.record(layer).path in origins, _is_raw(layer)

        self.widefield.offer({layer.name: layer for layer in pictures})
        best = max(reversed(pictures), key=lambda layer: (claim(layer), -_area(layer)))
        finer = self._finer([layer for layer in self.viewer.layers if self._may_be_compared(layer)])
        if claim(best) > claim(self.widefield.value) or not finer:
            self.widefield.value = best

    def _describe(self) -> None:
        self.pixel_size.describe(self.widefield.value, if_unknown="the table's, or not known")
        self.reconstructions.refresh()

    def _arrange(self) -> None:
        for field in (*self.detector.values(), self.masked):
            self._options.show_row(field, self.method.value == "detector")

    def _common_options(self, chosen: list[Layer]) -> dict[str, Any]:
        """The options that an `Assessment` and the command take by the same names."""
        if self.pixel_size.value is None:  # as in the library, a table's camera goes before the file
            recorded = (layers.pixel_size_of(layer) for layer in chosen if layers.is_table(layer))
            self.pixel_size.value = next(filter(None, recorded), None)
        return {
            "method": self.method.value,
            "pixel_size": self.pixel_size.apply(self.viewer),
            "fwhm": self.fwhm.value,
            "tolerance": self.tolerance.value,
            "frames": self.frames.value,
            "intermediates": self.intermediates.value,
        }

    def _compare(self) -> None:
        if self.is_busy:
            return
        wide = self.widefield.needed()
        chosen = self.reconstructions.needed()
        beads = self.beads.value
        options = self._common_options(chosen)
        tuned = {}
        is_masked = True
        if self.method.value == "detector":
            tuned = {name: field.value for name, field in self.detector.items() if field.is_filled}
            is_masked = self.masked.value
        bead_pixels = None if beads is None else layers.pixels_of(beads)
        assessment = Assessment(**options, beads=bead_pixels, settings=DetectorSettings(**tuned, mask=is_masked))
        if not self.may_replace(self.shown_layers.get("error_map")):
            return
        words = _command(wide, chosen, beads, options | tuned | {"no_mask": not is_masked})
        remark = overlays.unfiled([wide, *chosen, beads]) or _remark_on_parts(chosen, beads)
        movie = layers.pixels_of(wide)
        given = [(layer, layers.stem_of(layer.name), _content(layer)) for layer in chosen]

        def work(progress: Progress) -> Outcome:
            groups = []
            places: list[tuple[Layer, int | None]] = []
            for layer, name, content in given:
                parts = inputs.each_image(name, content) if content.ndim == 3 else [content]
                groups.append((name, parts))
                places += [(layer, index if len(parts) > 1 else None) for index in range(len(parts))]
            sources = inputs.numbered(groups)
            verdicts = {verdict.name: verdict for verdict in assessment.verdicts(movie, sources, None, progress)}
            return Outcome(assessment, verdicts, wide, dict(zip(sources, places, strict=True)))

        def done(outcome: Outcome) -> None:
            self._show(outcome)
            self.set_commands(words, remark=remark)

        self.run("Comparing", work, done)

    def _show(self, outcome: Outcome) -> None:
        for layer in self.shown_layers.values():
            self.drop(layer)
        self.outcome = outcome
        self.shown_layers = {}
        self._is_saved = False
        for layer in dict.fromkeys(layer for layer, _ in outcome.places.values() if not layers.is_table(layer)):
            cover(layer, outcome.widefield)
        table = ranked({name: verdict.scores for name, verdict in outcome.verdicts.items()}, outcome.assessment.method)
        self.ranking.show_table(table, "best first")
        self.ranking.selectRow(0)
        self.viewer.layers.selection.active = self.shown_layers.get("error_map")
        self.save_button.setEnabled(True)
        self.viewer.reset_view()

    def _select(self) -> None:
        if self.outcome is None or not self.ranking.selectedItems():
            return
        name = self.ranking.table.index[self.ranking.selectedItems()[0].row()]
        self.verdict = self.outcome.verdicts[name]
        self._show_layers(self.verdict, self.outcome)
        source, index = self.outcome.places[name]
        if index is not None:
            layers.go_to_frame(self.viewer, source.data_to_world((index, 0, 0))[0])
        self._show_regions(self.verdict)

    def _show_layers(self, verdict: Verdict, outcome: Outcome) -> None:
        """The layers that are there get the new values, and so stay shown or hidden as the user left them."""
        made = layers_of(verdict, outcome.widefield, with_intermediates=outcome.assessment.intermediates)
        for key, layer in made.items():
            shown = self.shown_layers.get(key)
            if shown is not None and shown in self.viewer.layers:
                for attribute in ("data", "name", "colormap" if key == "regions" else "contrast_limits"):
                    setattr(shown, attribute, getattr(layer, attribute))
            else:
                layer.visible = key in ("widefield", "error_map", "regions")
                self.shown_layers[key] = self.put(layer)
        layers.record(self.shown_layers["error_map"]).is_unsaved = not self._is_saved
        self.shown_layers["regions"].editable = False

    def _show_regions(self, verdict: Verdict) -> None:
        regions = verdict.found.regions.set_index("region")
        self.regions.show_table(regions.drop(columns=["row", "column"] if "x" in regions else []), "region")
        if regions.empty:
            found = f"{verdict.name} has no region that stands out from the noise."
        else:
            legend = "Red is missing, blue invented and yellow moved. Click one to go there."
            found = f"{verdict.name} has {counted(len(regions), 'region')}. {legend}"
        self.summary.setText("\n".join([found, *verdict.remarks]))
        self.plot.show_figure(verdict.figure())
        self.frame_plot.show_figure(verdict.curve.figure() if verdict.curve else None)

    def _go_to_region(self) -> None:
        if self.verdict is None or not self.regions.selectedItems():
            return
        region = self.verdict.found.regions.iloc[self.regions.selectedItems()[0].row()]
        layer = self.shown_layers["regions"]
        camera = self.viewer.scene.camera
        own_unit = layer.units[-1]
        world_unit = self.viewer.dims.units[-1]
        centre = np.array(layer.data_to_world((region["row"] - 0.5, region["column"] - 0.5)))
        self.viewer.reset_view()
        camera.center = (centre * own_unit).m_as(world_unit) if own_unit.is_compatible_with(world_unit) else centre
        camera.zoom *= max(max(layer.data.shape) / (_REGION_VIEW * math.sqrt(region["pixels"])), 1)

    def _save(self) -> None:
        assert self.outcome
        outcome = self.outcome
        first_layer, _ = next(iter(outcome.places.values()))
        folder = dialogs.ask_folder(self, layers.suggestion(first_layer, ".tif").parent)
        if folder is None:
            return
        paths = [path for name in outcome.verdicts for path in outcome.assessment.files(folder, name)]
        overlays.refuse_open_files(self.viewer, *paths)
        taken = [path.name for path in paths if path.exists()]
        if taken:
            question = f"That folder already has {len(taken)} of these files, such as {taken[0]}. Replace them?"
            if not dialogs.ask(self, question, "Replace"):
                return

        def work(progress: Progress) -> None:
            for done, verdict in enumerate(outcome.verdicts.values()):
                progress(done, len(outcome.verdicts))
                outcome.assessment.save(verdict, folder, overwrite=True)

        def done(_: None) -> None:
            self._is_saved = True
            layers.record(self.shown_layers["error_map"]).is_unsaved = False
            self.say(f"Saved {len(paths)} files in {folder}")

        self.run("Saving", work, done)


def _area(layer: Layer) -> int:
    return math.prod(layer.data.shape[-2:])


def _is_raw(layer: Layer) -> bool:
    return layers.is_movie(layer) and len(layer.data) > inputs.MOST_SLICES


def _content(layer: Layer) -> Any:
    return layers.table_of(layer) if layers.is_table(layer) else layers.pixels_of(layer)


def _command(wide: Layer, reconstructions: list[Layer], beads: Layer | None, options: dict[str, Any]) -> list[str]:
    files = [overlays.file_of(layer, f"SUPERRES{index}") for index, layer in enumerate(reconstructions, 1)]
    return command(
        "artifacts",
        overlays.file_of(wide, "WIDEFIELD"),
        *dict.fromkeys(files),  # the channels of a file name it once
        **options,
        beads=None if beads is None else overlays.file_of(beads, "BEADS"),
        **layers.record(wide).choices,
    )


def _remark_on_parts(reconstructions: list[Layer], beads: Layer | None) -> str:
    """The remark for a command that would read more of a file than was compared. It takes all channels, or one."""
    for layer in (*reconstructions, beads):
        if layer is None or not layers.record(layer).choices:
            continue
        known = layers.record(layer)
        ticked = sum(layers.path_of(other) == known.path for other in reconstructions)
        has_all_channels = known.choices.keys() == {"channel"} and ticked == len(known.channels)
        if layer is beads or not has_all_channels:
            return f"The command reads the whole file, of which {layer.name} is a part"
    return ""
