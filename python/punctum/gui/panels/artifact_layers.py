"""The layers that show a comparison with the wide-field image."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from napari.layers import Image, Labels, Layer
from napari.utils import Colormap, DirectLabelColormap

from punctum.artifacts import FindResult
from punctum.artifacts.assessment import Verdict
from punctum.artifacts.residual_test import COLOURS
from punctum.gui import layers, overlays

_EVIDENCE_RANGE = 2  # the map's colours span this many thresholds, either way
_EVIDENCE_RAMP = (  # each stop's place, kind and opacity; weak evidence is left clear
    (0, "invented", 0.5),
    (0.3, "invented", 0),
    (0.7, "missing", 0),
    (1, "missing", 0.5),
)


def cover(layer: Layer, widefield: Layer) -> None:
    """Lays an image over the wide-field image, whose field it has been found to show."""
    ratio = np.divide(widefield.data.shape[-2:], layer.data.shape[-2:])
    side = widefield.scale[-2:] * ratio
    first_centre = widefield.translate[-2:] + (side - widefield.scale[-2:]) / 2
    size = layers.pixel_size_of(widefield)
    layers.record(layer).pixel_size = None if size is None else size * float(ratio[1])
    layer.scale = (*layer.scale[:-2], *side)
    layer.translate = (*layer.translate[:-2], *first_centre)
    layer.units = (*layer.units[:-2], *widefield.units[-2:])
    layer.affine = overlays.over(widefield, 2)["affine"]


def layers_of(verdict: Verdict, widefield: Layer, *, with_intermediates: bool) -> dict[str, Layer]:
    """Makes the layers from the bottom up, by the names of `Comparison.images`."""
    images = verdict.shown.images()
    error_map = images.pop("error_map")
    titles = {"widefield": f"{widefield.name} as compared", "degraded": f"{verdict.name} blurred"}
    if with_intermediates:
        titles |= {key: f"{verdict.name} {key}" for key in images if key not in titles}
    made: dict[str, Layer] = {
        key: overlays.result_over(widefield, images[key], title, contrast_limits=overlays.contrast(images[key]))
        for key, title in titles.items()
    }
    superres = verdict.shown.superres
    made["superres"] = layers.image_layer(
        superres, f"{verdict.name} as compared", is_helper=True, contrast_limits=overlays.contrast(superres)
    )
    cover(made["superres"], widefield)
    made["error_map"] = _map_layer(verdict, error_map, widefield)
    made["regions"] = _regions_layer(verdict, widefield)
    return {key: layers.lies_on(layer, widefield) for key, layer in made.items()}


def _map_layer(verdict: Verdict, error_map: Any, widefield: Layer) -> Image:
    if isinstance(verdict.shown, FindResult):
        reach = _EVIDENCE_RANGE * verdict.found.threshold
        limits = (-reach, reach)
        colours = [to_rgba(COLOURS[kind], opacity) for _, kind, opacity in _EVIDENCE_RAMP]
        ramp = Colormap(colours, controls=[place for place, _, _ in _EVIDENCE_RAMP], name="evidence")
    else:
        limits = (0, float(error_map.max()) or 1)
        ramp = Colormap([to_rgba("red", 0), to_rgba("yellow")], controls=[0, 1], name="error")
    name = f"{verdict.name} map"
    return overlays.result_over(
        widefield, error_map, name, colormap=ramp, contrast_limits=limits, blending="translucent_no_depth"
    )


def _regions_layer(verdict: Verdict, widefield: Layer) -> Labels:
    regions = verdict.found.regions
    colours = {None: "transparent"} | dict(zip(regions["region"], regions["kind"].map(COLOURS), strict=True))
    layer = Labels(
        verdict.found.labels,
        name=f"{verdict.name} regions",
        colormap=DirectLabelColormap(color_dict=colours),
        opacity=1,
        blending="translucent_no_depth",
        **overlays.over(widefield, 2),
    )
    layer.contour = 1
    layers.record(layer).is_helper = True
    return layer
