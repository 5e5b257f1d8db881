"""The Artifacts panel: reconstructions held against the wide-field image."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from napari import Viewer
from napari.layers import Labels, Layer
from napari.utils import Colormap, DirectLabelColormap

from punctum.artifacts import FindResult, inputs
from punctum.artifacts.assessment import Assessment, Verdict, ranked
from punctum.artifacts.masked_ssim import Settings
from punctum.artifacts.residual_test import COLOURS, TOLERANCE
from punctum.gui import dialogs, layers, overlays
from punctum.gui.camera_form import PixelSize
from punctum.gui.commands import command
from punctum.gui.fields import Check, Choice, Form, LayerChoice, Number, Text, row
from punctum.gui.panel import Panel
from punctum.gui.plot import Plot
from punctum.gui.sheet import Sheet
from punctum.support.types import Progress

_METHODS = {"residual test": "find", "DETECTOR": "detector", "SQUIRREL": "squirrel"}
_DETECTOR = {"spatial_radius": "Radius (pixels)", "range_radius": "Radius (levels)", "window": "Window (pixels)"}
_RAMP = {"invented": (0.5, 0), "missing": (0, 0.5)}  # opacities, from the lowest value up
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
        super().__init__(napari_viewer)
        self.outcome: Outcome | None = None
        self.verdict: Verdict | None = None
        self.shown_layers: dict[str, Layer] = {}
        self._saved = False
        self._chosen_by_hand: Layer | None = None

        self.widefield = LayerChoice(self.viewer, overlays.is_picture, "an image or a movie", newest=False)
        self.widefield.setToolTip("Or the raw movie, whose mean then serves")
        self.reconstructions = overlays.LayerTicks(
            self.viewer, self._may_be_compared, "a table or an image", self._finer
        )
        self.pixel_size, self.method = PixelSize(), Choice(_METHODS, tip="Whose map and ranking")
        self.fwhm = Number(hint="to be fitted", tip="Of the microscope's PSF")
        self.beads = LayerChoice(self.viewer, overlays.is_picture, "an image of beads", optional=True)
        self.tolerance = Number(hint=f"{TOLERANCE:g}", tip="By what factor a brightness may be off")
        self.detector = {
            name: Number(hint=f"{getattr(Settings, name):g}", whole=name == "window") for name in _DETECTOR
        }
        self.masked = Check("Weigh by the wide-field image's structure", True)
        self.frames, self.intermediates = Check("Plot a table's score against frames"), Check("Keep each step's image")
        rows = {"Wide-field": self.widefield, "Reconstructions": self.reconstructions}
        self.add(Form(rows | {"Pixel size (nm)": self.pixel_size, "Method": self.method}))
        self._options = Form({"FWHM (nm)": self.fwhm, "Or from beads": self.beads, "Tolerance": self.tolerance})
        for name, field in self.detector.items():
            self._options.add(_DETECTOR[name], field)
        for check in (self.masked, self.frames, self.intermediates):
            self._options.add("", check)
        self.section("More options", self._options, expanded=False)
        self.ranking, self.regions, self.summary, self.plot, self.frame_plot = (
            Sheet(4),
            Sheet(5),
            Text(),
            Plot(),
            Plot(),
        )
        self.add(self.ranking, self.summary, self.regions, self.plot, self.frame_plot)
        self.run_button = self.button("Compare", self._compare)
        self.save_button = self.button("Save\u2026", self._save, "The map, the regions and the figure of each")
        self.save_button.setEnabled(False)
        self.pin(row(self.run_button, self.save_button))

        self.on(self.widefield.activated, lambda: setattr(self, "_chosen_by_hand", self.widefield.value))
        self.on(self.viewer.layers.events.inserted, self._suggest, clear=False)
        self.on(self.widefield.changed, self._describe)
        self.on(self.shown, self._describe, clear=False)
        self.on(self.pixel_size.changed, lambda: self.pixel_size.apply(self.viewer))
        self.on(self.method.changed, self._arrange)
        self.on(self.ranking.itemSelectionChanged, self._select, clear=False)
        self.on(self.regions.itemSelectionChanged, self._go_to_region, clear=False)
        self._suggest()
        self._describe()
        self._arrange()

    def _may_be_compared(self, layer: Layer) -> bool:
        if layers.is_table(layer):
            return True
        return overlays.is_picture(layer) and layer is not self.widefield.value and not _is_raw(layer)

    def _finer(self, listed: list[Layer]) -> list[Layer]:
        least = 0 if self.widefield.value is None else _area(self.widefield.value)
        return [layer for layer in listed if layers.is_table(layer) or _area(layer) > 2 * least]

    def _suggest(self) -> None:
        """The movie behind a table, or else any long one, or the coarsest image while there is nothing to compare."""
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
        self.pixel_size.describe(self.widefield.value)
        if self.pixel_size.placeholderText() == "needed":
            self.pixel_size.setPlaceholderText("the table's, or not known")
        self.reconstructions.refresh()

    def _arrange(self) -> None:
        for field in (*self.detector.values(), self.masked):
            self._options.show_row(field, self.method.value == "detector")

    def _compare(self) -> None:
        if self.busy:
            return
        wide, chosen, beads = self.widefield.needed(), self.reconstructions.needed(), self.beads.value
        if self.pixel_size.value is None:  # as in the library, a table's camera goes before the file
            recorded = (layers.pixel_size_of(layer) for layer in chosen if layers.is_table(layer))
            self.pixel_size.value = next(filter(None, recorded), None)
        options: dict[str, Any] = {"method": self.method.value, "pixel_size": self.pixel_size.apply(self.viewer)}
        options |= {name: getattr(self, name).value for name in ("fwhm", "tolerance", "frames", "intermediates")}
        tuned = {name: field.value for name, field in self.detector.items() if self.method.value == "detector"}
        tuned = {name: value for name, value in tuned.items() if value is not None}
        mask = self.masked.value or self.method.value != "detector"
        settings = Settings(**tuned, mask=mask)
        assessment = Assessment(**options, beads=None if beads is None else layers.pixels_of(beads), settings=settings)
        if not self.may_replace(self.shown_layers.get("error_map")):
            return
        files = dict.fromkeys(overlays.file_of(layer, f"SUPERRES{index}") for index, layer in enumerate(chosen, 1))
        options |= tuned | {"no_mask": not mask, "beads": None if beads is None else overlays.file_of(beads, "BEADS")}
        words = command(
            "artifacts", overlays.file_of(wide, "WIDEFIELD"), *files, **options, **layers.record(wide).choices
        )
        remark = overlays.unfiled([wide, *chosen, beads]) or _partial(chosen, beads)
        movie = layers.pixels_of(wide)
        given = [(layer, layers.stem_of(layer.name), _content(layer)) for layer in chosen]

        def work(progress: Progress) -> Outcome:
            groups = [(name, inputs.each_image(name, data) if data.ndim == 3 else [data]) for _, name, data in given]
            sources = inputs.numbered(groups)
            places = [
                (layer, index if len(parts) > 1 else None)
                for (layer, _, _), (_, parts) in zip(given, groups, strict=True)
                for index in range(len(parts))
            ]
            verdicts = {verdict.name: verdict for verdict in assessment.verdicts(movie, sources, None, progress)}
            return Outcome(assessment, verdicts, wide, dict(zip(sources, places, strict=True)))

        def done(outcome: Outcome) -> None:
            self._show(outcome)
            self.set_commands(words, remark=remark)

        self.run("Comparing", work, done)

    def _show(self, outcome: Outcome) -> None:
        for layer in self.shown_layers.values():
            self.drop(layer)
        self.outcome, self.shown_layers, self._saved = outcome, {}, False
        for layer in dict.fromkeys(layer for layer, _ in outcome.places.values() if not layers.is_table(layer)):
            _cover(layer, outcome.widefield)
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
        verdict = self.verdict = self.outcome.verdicts[name]
        made = _layers_of(verdict, self.outcome.widefield, self.outcome.assessment.intermediates)
        for key, layer in made.items():
            if (shown := self.shown_layers.get(key)) is not None and shown in self.viewer.layers:
                for attribute in ("data", "name", "colormap" if key == "regions" else "contrast_limits"):
                    setattr(shown, attribute, getattr(layer, attribute))
            else:
                layer.visible = key in ("widefield", "error_map", "regions")
                self.shown_layers[key] = self.put(layer)
        layers.record(self.shown_layers["error_map"]).unsaved = not self._saved
        self.shown_layers["regions"].editable = False
        source, index = self.outcome.places[name]
        if index is not None:
            self.viewer.dims.set_point(-3, source.data_to_world((index, 0, 0))[0])

        regions = verdict.found.regions.set_index("region")
        self.regions.show_table(regions.drop(columns=["row", "column"] if "x" in regions else []), "region")
        count = f"{len(regions)} region{'s' * (len(regions) != 1)}"
        key = "Red is missing, blue invented and yellow moved. Click one to go there."
        found = (
            f"{name} has {count}. {key}" if len(regions) else f"{name} has no region that stands out from the noise."
        )
        self.summary.setText("\n".join([found, *verdict.remarks]))
        self.plot.show_figure(verdict.figure())
        self.frame_plot.show_figure(verdict.curve.figure() if verdict.curve else None)

    def _go_to_region(self) -> None:
        if self.verdict is None or not self.regions.selectedItems():
            return
        region = self.verdict.found.regions.iloc[self.regions.selectedItems()[0].row()]
        layer, camera = self.shown_layers["regions"], self.viewer.scene.camera
        own, world = layer.units[-1], self.viewer.dims.units[-1]
        centre = np.array(layer.data_to_world((region["row"] - 0.5, region["column"] - 0.5)))
        self.viewer.reset_view()
        camera.center = (centre * own).m_as(world) if own.is_compatible_with(world) else centre
        camera.zoom *= max(max(layer.data.shape) / (_REGION_VIEW * math.sqrt(region["pixels"])), 1)

    def _save(self) -> None:
        assert self.outcome
        outcome = self.outcome
        folder = dialogs.ask_folder(self, layers.suggestion(next(iter(outcome.places.values()))[0], ".tif").parent)
        if folder is None:
            return
        paths = [path for name in outcome.verdicts for path in outcome.assessment.files(folder, name)]
        overlays.refuse_open_files(self.viewer, *paths)
        taken = [path.name for path in paths if path.exists()]
        question = f"That folder already has {len(taken)} of these files, such as {''.join(taken[:1])}. Replace them?"
        if taken and not dialogs.ask(self, question, "Replace"):
            return

        def work(progress: Progress) -> None:
            for done, verdict in enumerate(outcome.verdicts.values()):
                progress(done, len(outcome.verdicts))
                outcome.assessment.save(verdict, folder, overwrite=True)

        def done(_: None) -> None:
            self._saved = True
            layers.record(self.shown_layers["error_map"]).unsaved = False
            self.say(f"Saved {len(paths)} files in {folder}")

        self.run("Saving", work, done)


def _area(layer: Layer) -> int:
    return math.prod(layer.data.shape[-2:])


def _is_raw(layer: Layer) -> bool:
    return layers.is_movie(layer) and len(layer.data) > inputs.MOST_SLICES


def _content(layer: Layer) -> Any:
    return layers.table_of(layer) if layers.is_table(layer) else layers.pixels_of(layer)


def _partial(reconstructions: list[Layer], beads: Layer | None) -> str:
    """The remark for a command that would read more of a file than was compared. It takes all channels, or one."""
    for layer in (*reconstructions, beads):
        if layer is not None and (known := layers.record(layer)).choices:
            ticked = sum(layers.path_of(other) == known.path for other in reconstructions)
            if layer is beads or known.choices.keys() != {"channel"} or ticked != len(known.channels):
                return f"The command reads the whole file, of which {layer.name} is a part"
    return ""


def _cover(layer: Layer, widefield: Layer) -> None:
    """Lays out an image that has been found to show the same field."""
    ratio, lead = np.divide(widefield.data.shape[-2:], layer.data.shape[-2:]), layer.ndim - 2
    side = widefield.scale[-2:] * ratio
    size = layers.pixel_size_of(widefield)
    layers.record(layer).pixel_size = size and size * float(ratio[1])
    layer.scale = (*layer.scale[:lead], *side)
    layer.translate = (*layer.translate[:lead], *(widefield.translate[-2:] + (side - widefield.scale[-2:]) / 2))
    layer.units = (*layer.units[:lead], *widefield.units[-2:])
    layer.affine = overlays.over(widefield, 2)["affine"]


def _layers_of(verdict: Verdict, widefield: Layer, intermediates: bool) -> dict[str, Layer]:
    """From the bottom up, by the names of `Comparison.images`."""
    images, found = verdict.shown.images(), verdict.found
    error_map = images.pop("error_map")
    titles = {"widefield": f"{widefield.name} as compared", "degraded": f"{verdict.name} blurred"}
    titles |= {key: f"{verdict.name} {key}" for key in images if intermediates and key not in titles}
    made: dict[str, Layer] = {
        key: overlays.result_over(widefield, images[key], title, contrast_limits=overlays.contrast(images[key]))
        for key, title in titles.items()
    }
    fine = verdict.shown.superres
    made["superres"] = layers.image_layer(
        fine, f"{verdict.name} as compared", helper=True, contrast_limits=overlays.contrast(fine)
    )
    _cover(made["superres"], widefield)
    if isinstance(verdict.shown, FindResult):
        limits, stops = (-2 * found.threshold, 2 * found.threshold), [0, 0.3, 0.7, 1]
        colours = [to_rgba(COLOURS[kind], alpha) for kind, alphas in _RAMP.items() for alpha in alphas]
    else:
        limits, stops, colours = (0, float(error_map.max()) or 1), [0, 1], [to_rgba("red", 0), to_rgba("yellow")]
    ramp = Colormap(colours, controls=stops, name="evidence" if len(stops) > 2 else "error")
    made["error_map"] = overlays.result_over(
        widefield,
        error_map,
        f"{verdict.name} map",
        colormap=ramp,
        contrast_limits=limits,
        blending="translucent_no_depth",
    )
    kinds = {None: "transparent"} | dict(zip(found.regions["region"], found.regions["kind"].map(COLOURS), strict=True))
    made["regions"] = regions = Labels(
        found.labels,
        name=f"{verdict.name} regions",
        colormap=DirectLabelColormap(color_dict=kinds),
        opacity=1,
        blending="translucent_no_depth",
        **overlays.over(widefield, 2),
    )
    regions.contour, layers.record(regions).helper = 1, True
    return {key: layers.lies_on(layer, widefield) for key, layer in made.items()}
