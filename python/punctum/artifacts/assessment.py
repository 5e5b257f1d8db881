"""Every score, the chosen map and the files, for several reconstructions of one field."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from punctum.artifacts import inputs, ranking
from punctum.artifacts.beads import BeadWidth
from punctum.artifacts.comparison import Comparison
from punctum.artifacts.inputs import Widefield
from punctum.artifacts.masked_ssim import Settings, masked_ssim, psf_sigma
from punctum.artifacts.ranking import SCORE_NAMES, SCORES, FrameScores
from punctum.artifacts.residual_test import COLOURS, TOLERANCE, FindResult, residual_test
from punctum.artifacts.scaled_error import scaled_error
from punctum.errors import InputError
from punctum.io.output import whole_file
from punctum.support import checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Verdict:
    """On one reconstruction. `shown` is the result of the chosen method; the regions are always those of `found`."""

    name: str
    title: str
    shown: Comparison
    found: FindResult
    scores: dict[str, Any]
    curve: FrameScores | None
    remarks: list[str]

    def figure(self) -> "Figure":
        return self.shown.figure(self.title)


@dataclass(frozen=True)
class Assessment:
    """The settings of ``punctum artifacts``."""

    method: str = "find"
    pixel_size: float | None = None
    fwhm: float | None = None
    beads: Widefield | None = None
    tolerance: float | None = None
    settings: Settings = field(default_factory=Settings)
    frames: bool = False
    intermediates: bool = False

    def __post_init__(self) -> None:
        checks.choice("method", self.method, SCORES)
        if self.tolerance is not None:
            checks.number("tolerance", self.tolerance, least=1)

    def verdicts(
        self,
        widefield: Widefield,
        sources: Mapping[str, Any],
        threads: int | None,
        progress: Callable[[int, int], object],
    ) -> Iterator[Verdict]:
        """One at a time, but only once all the reconstructions have been found to fit the field."""
        if self.frames and not all(isinstance(source, pd.DataFrame) for source in sources.values()):
            raise InputError("the score against frames (--frames) needs tables of localizations, not images")
        reference, steps = inputs.reference(widefield, progress), 3 * len(sources)
        pairs = ranking.register_all(reference, sources, self.pixel_size, threads, lambda done: progress(done, steps))
        known = ranking.calibrated(pairs)
        given, width = psf_sigma(known, self.fwhm, self.beads)
        sigma, curves = given or max(pair.sigma for pair in pairs.values()), dict[str, FrameScores]()
        for name, pair in pairs.items() if self.frames else ():
            progress(len(pairs) + len(curves), steps)
            curves[name] = ranking.frame_scores(replace(pair, sigma=given or pair.sigma), sources[name], self.method)
        for done, (name, pair) in enumerate(pairs.items(), 2 * len(pairs)):
            progress(done, steps)
            found = residual_test(pair, self.tolerance or TOLERANCE)
            detected, scaled = masked_ssim(pair, sigma, self.settings), scaled_error(pair, given)
            correlation = found.score if sigma == pair.sigma else SCORES["find"](replace(pair, sigma=sigma))
            scores: dict[str, Any] = {"correlation": correlation, "MASK-SSIM": detected.score}
            scores |= {"RSP": scaled.rsp, "RSE": scaled.rse}
            scores |= {kind: (found.regions["kind"] == kind).sum() for kind in COLOURS}
            scores |= {"flagged": f"{found.flagged:.1%}", "shift x, y": _shift(found.shift, pair.pixel_size)}
            remarks = [_width(width, known.pixel_size)] if width else []
            remarks += [f"{name}: {curves[name].verdict()}"] if curves else []
            title = f"{name}: {SCORE_NAMES[self.method]} {scores[SCORE_NAMES[self.method]]:.3f}"
            shown = {"find": found, "detector": detected, "squirrel": scaled}[self.method]
            yield Verdict(name, title, shown, found, scores, curves.get(name), remarks)

    def files(self, folder: Path, name: str) -> list[Path]:
        """Those that `save` writes."""
        endings = ["artifacts.tif", "artifacts.csv", "artifacts.png", *["frames.png"] * self.frames]
        return [folder / f"{name}_{ending}" for ending in endings]

    def save(self, verdict: Verdict, folder: Path, overwrite: bool) -> None:
        image, regions, *pictures = self.files(folder, verdict.name)
        verdict.shown.save(image, intermediates=self.intermediates, overwrite=overwrite)
        with whole_file(regions, overwrite) as partial:
            verdict.found.regions.to_csv(partial, index=False, float_format="%.2f")
        figures = [verdict.figure(), *([verdict.curve.figure()] if verdict.curve else [])]
        for figure, path in zip(figures, pictures, strict=True):
            with whole_file(path, overwrite) as partial:
                figure.savefig(partial, dpi=120)


def ranked(scores: Mapping[str, dict[str, Any]], method: str) -> pd.DataFrame:
    """The `scores` of some verdicts by name, best first."""
    return pd.DataFrame.from_dict(scores, orient="index").sort_values(SCORE_NAMES[method], ascending=False)


def _width(width: BeadWidth, pixel_size: float | None) -> str:
    unit, beads = "nm" if pixel_size else "pixels", len(width.beads)
    scatter = f" ± {width.spread:.2g} {unit} over {beads} beads" if beads > 1 else f" {unit}, on one bead"
    return f"FWHM: {width.fwhm:.4g}{scatter}"


def _shift(shift: tuple[float, float], pixel_size: float | None) -> str:
    if pixel_size is None:
        return f"{shift[1]:z.2f}, {shift[0]:z.2f} px"
    return f"{shift[1] * pixel_size:z.0f}, {shift[0] * pixel_size:z.0f} nm"
