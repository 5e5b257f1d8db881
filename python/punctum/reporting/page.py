"""The HTML file. The template escapes every value, so users' text stays text."""

from collections import Counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from punctum import __version__
from punctum.localization.summary import REASONS, describe_camera, describe_psf
from punctum.reporting import figures, words
from punctum.reporting.analysis import Analysis
from punctum.reporting.findings import HONEST, Finding
from punctum.reporting.methods import Methods

_OVERVIEW_SIDE = 900


def page_of(seen: Analysis, findings: list[Finding], methods: Methods) -> str:
    templates = Environment(loader=PackageLoader("punctum.reporting"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"figure": words.figure, "by_axis": words.by_axis, "counted": words.counted}
    return templates.get_template("page.html").render(
        seen=seen,
        findings=findings,
        methods=methods,
        plots=figures.plots_of(seen),
        view=_view(seen),
        instrument=_instrument(seen),
        channels=_channels(seen),
        dropped=_dropped(seen),
        honest=HONEST,
        version=__version__,
    )


def _instrument(seen: Analysis) -> dict[str, str]:
    records = {f", channel {name}": record for name, record in seen.records.items()} or {"": seen.attrs}
    return {
        part + channel: describe(record).replace("+-", "±")
        for channel, record in records.items()
        for part, describe in (("Camera", describe_camera), ("PSF", describe_psf))
        if seen.own
    }


def _channels(seen: Analysis) -> dict[str, str]:
    """Each channel's own figures, where there are several."""
    codes, names = seen.points.channels
    lines = {}
    for index, name in enumerate(names if len(names) > 1 else ()):
        rows = codes == index
        figures = {
            f"median {quantity.label[0].lower()}{quantity.label[1:]}": np.median(values)
            for key, quantity in seen.quantities.items()
            if key != "z" and len(values := quantity.values[rows & np.isfinite(quantity.values)])
        }
        if seen.nena and name in seen.nena.channels:
            figures["NeNA precision (nm)"] = seen.nena.channels[name].precision
        if seen.frc and name in seen.frc.channels:
            figures["FRC resolution (nm)"] = seen.frc.channels[name].resolution
        known = (f"{label} {words.figure(value)}" for label, value in figures.items() if np.isfinite(value))
        lines[f"Channel {name}"] = ", ".join([words.counted(int(rows.sum()), "localization"), *known])
    return lines


def _view(seen: Analysis) -> dict[str, Any] | None:
    """The picture twice: a browser would shrink the full one to near blackness, so a coarse one is shown from afar."""
    if seen.picture is None:
        return None
    levels = filter(None, [seen.overview(_OVERVIEW_SIDE), seen.picture])
    return {
        "levels": [(level.grid, figures.image_url(level.rgb())) for level in levels],
        "colour_bar": figures.colour_bar() if seen.picture.colour else None,
    }


def _dropped(seen: Analysis) -> list[tuple[str, str, int]]:
    """The step, the reason and the count."""
    attrs = seen.attrs
    fits = attrs["summary"]["dropped"] if seen.own else {}
    rows = [("Fitting", REASONS.get(reason, reason), count) for reason, count in Counter(fits).most_common()]
    rows += [("Filtering", f"not {step['condition']}", step["removed"]) for step in attrs.get("selection", ())]
    rows += [("Merging", "no frame or position", attrs.get("merge", {}).get("dropped", 0))]
    rows += [("Drawing", "no position", seen.unplaced), ("Drawing", "far from all the others", seen.strays)]
    return [row for row in rows if row[2]]
