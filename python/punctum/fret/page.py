"""The HTML file. The template escapes every value, so users' text stays text."""

from functools import partial

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from punctum import __version__
from punctum.errors import Speller, spelled
from punctum.fret import plots
from punctum.fret.result import FretAnalysis
from punctum.fret.switching import Switching
from punctum.reporting.figures import Draw, plot_urls

_INCHES = (3.9, 2.9)  # three plots fill a row
_EXAMPLES = 3


def page_of(result: FretAnalysis, switching: Switching | None, title: str, speller: Speller) -> str:
    drawings: dict[str, Draw] = {
        "histogram": partial(plots.plot_histogram, result),
        "spread": partial(plots.plot_stoichiometry if result.is_alternating else plots.plot_brightness, result),
        "field": partial(plots.plot_field, result),
        "survival": partial(plots.plot_survival, result),
        "drift": partial(plots.plot_drift, result),
    }
    if switching:
        drawings["transitions"] = partial(plots.plot_transitions, switching.transitions(result.efficiency))
    examples = _examples(result)
    drawings |= {f"molecule {row}": partial(plots.plot_photons, result, row) for row in examples}
    doubts = [*result.doubts, *(switching.fit.doubts if switching else ())]

    loader = ChoiceLoader([PackageLoader("punctum.fret"), PackageLoader("punctum.reporting")])  # that has the head
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template("fret.html").render(
        title=title,
        result=result,
        facts={subject: fact.replace("+-", "±") for subject, fact in result.facts().items()},
        doubts=[spelled(doubt, speller) for doubt in doubts],
        plots=plot_urls(drawings, _INCHES),
        examples=examples,
        switching=switching,
        rates=switching.fit.table().to_dict("records") if switching else [],
        version=__version__,
    )


def _examples(result: FretAnalysis) -> list[int]:
    """Selected molecules of low, middling and high efficiency."""
    rows = result.molecules["efficiency"][result.selected].sort_values().index
    if rows.empty:
        return []
    return list(dict.fromkeys(rows[((np.arange(_EXAMPLES) + 0.5) / _EXAMPLES * len(rows)).astype(int)]))
