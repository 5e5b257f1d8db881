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
from punctum.artifacts.masked_ssim import DetectorSettings, masked_ssim, psf_sigma
from punctum.artifacts.ranking import SCORE_NAMES, SCORES, FrameScores
from punctum.artifacts.registration import Pair
from punctum.artifacts.residual_test import COLOURS, TOLERANCE, FindResult, residual_test
from punctum.artifacts.scaled_error import scaled_error
from punctum.errors import Argument, InputError
from punctum.io.figures import save_figure
from punctum.io.output import whole_file
from punctum.support import checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 120


@dataclass(frozen=True)
class Verdict:
    """What was found in one reconstruction. `shown` is the chosen method's result; regions are those of `found`."""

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
    settings: DetectorSettings = field(default_factory=DetectorSettings)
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
        """Yields a verdict at a time, but only once all the reconstructions have been found to fit the field."""
        if self.frames and not all(isinstance(source, pd.DataFrame) for source in sources.values()):
            raise InputError(
                "the score against frames (", Argument("frames"), ") needs tables of localizations, not images"
            )
        reference = inputs.reference(widefield, progress)
        steps = 3 * len(sources)  # Each is registered, scored against frames, and judged.
        pairs = ranking.register_all(reference, sources, self.pixel_size, threads, lambda done: progress(done, steps))
        calibrated = ranking.calibrated(pairs)
        given_sigma, width = psf_sigma(calibrated, self.fwhm, self.beads)
        common_sigma = given_sigma or max(pair.sigma for pair in pairs.values())
        remarks = [_width_text(width, calibrated.pixel_size)] if width else []

        curves: dict[str, FrameScores] = {}
        if self.frames:
            for name, pair in pairs.items():
                progress(len(pairs) + len(curves), steps)
                blurred = replace(pair, sigma=given_sigma or pair.sigma)
                curves[name] = ranking.frame_scores(blurred, sources[name], self.method)
        for done, (name, pair) in enumerate(pairs.items(), 2 * len(pairs)):
            progress(done, steps)
            yield self._verdict(
                name, pair, common_sigma=common_sigma, given_sigma=given_sigma, curve=curves.get(name), remarks=remarks
            )

    def _verdict(
        self,
        name: str,
        pair: Pair,
        *,
        common_sigma: float,
        given_sigma: float | None,
        curve: FrameScores | None,
        remarks: list[str],
    ) -> Verdict:
        found = residual_test(pair, self.tolerance or TOLERANCE)
        detected = masked_ssim(pair, common_sigma, self.settings)
        scaled = scaled_error(pair, given_sigma)
        correlation = found.score
        if common_sigma != pair.sigma:
            correlation = SCORES["find"](replace(pair, sigma=common_sigma))
        scores: dict[str, Any] = {
            "correlation": correlation,
            "MASK-SSIM": detected.score,
            "RSP": scaled.rsp,
            "RSE": scaled.rse,
            **{kind: (found.regions["kind"] == kind).sum() for kind in COLOURS},
            "flagged": f"{found.flagged:.1%}",
            "shift x, y": _shift_text(found.shift, pair.pixel_size),
        }
        own_remarks = [f"{name}: {curve.verdict()}"] if curve else []
        score_name = SCORE_NAMES[self.method]
        return Verdict(
            name=name,
            title=f"{name}: {score_name} {scores[score_name]:.3f}",
            shown={"find": found, "detector": detected, "squirrel": scaled}[self.method],
            found=found,
            scores=scores,
            curve=curve,
            remarks=remarks + own_remarks,
        )

    def files(self, folder: Path, name: str) -> list[Path]:
        """Returns the paths that `save` writes."""
        endings = ["artifacts.tif", "artifacts.csv", "artifacts.png"]
        if self.frames:
            endings.append("frames.png")
        return [folder / f"{name}_{ending}" for ending in endings]

    def save(self, verdict: Verdict, folder: Path, overwrite: bool) -> None:
        image, regions, *pictures = self.files(folder, verdict.name)
        verdict.shown.save(image, intermediates=self.intermediates, overwrite=overwrite)
        with whole_file(regions, overwrite) as partial:
            verdict.found.regions.to_csv(partial, index=False, float_format="%.2f")
        figures = [verdict.figure()]
        if verdict.curve:
            figures.append(verdict.curve.figure())
        for figure, path in zip(figures, pictures, strict=True):
            save_figure(figure, path, overwrite=overwrite, dpi=_DPI)


def ranked(scores: Mapping[str, dict[str, Any]], method: str) -> pd.DataFrame:
    """The `scores` of some verdicts by name, best first."""
    return pd.DataFrame.from_dict(scores, orient="index").sort_values(SCORE_NAMES[method], ascending=False)


def _width_text(width: BeadWidth, pixel_size: float | None) -> str:
    unit = "nm" if pixel_size else "pixels"
    beads = len(width.beads)
    scatter = f" ± {width.spread:.2g} {unit} over {beads} beads" if beads > 1 else f" {unit}, on one bead"
    return f"FWHM: {width.fwhm:.4g}{scatter}"


def _shift_text(shift: tuple[float, float], pixel_size: float | None) -> str:
    if pixel_size is None:
        return f"{shift[1]:z.2f}, {shift[0]:z.2f} px"
    return f"{shift[1] * pixel_size:z.0f}, {shift[0] * pixel_size:z.0f} nm"
