"""What looks wrong, in plain sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from punctum.localization.summary import REASONS
from punctum.reporting.analysis import Analysis
from punctum.reporting.words import by_axis, counted, figure, listed

HONEST = (0.8, 1.2)
"""The scatter over the stated error that passes without remark."""

_USUAL_SIGMA = (70, 260)  # nm: from 450 nm light at NA 1.49, to far red at NA 0.7
_MISFIT_LEVEL, _MISFIT_SHARE = 1e-3, 0.1
_FAILED_SHARE = 0.05
_ENOUGH_ROWS = 50  # in a stretch of time
_SPARSE = 10  # resolutions per precision; a well-sampled structure has 3 to 5
_FADED, _BLURRED = 5, 1.3  # the change from the first to the last fifth, in rate and in precision


@dataclass(frozen=True)
class Finding:
    """`section` names the part of the page that has the evidence."""

    section: str
    text: str

    def __str__(self) -> str:
        return self.text


def findings_of(seen: Analysis) -> list[Finding]:
    if seen.empty:
        nothing = "The table has no localizations, so there is nothing to draw or to test."
        return [Finding("dropped", text) for text in (nothing, *_dropped(seen))]
    checks = {
        "drift": _drift,
        "error-bars": _error_bars,
        "camera": _camera,
        "artifacts": _artifacts,
        "resolution": _resolution,
        "course": _course,
        "dropped": _dropped,
    }
    return [Finding(section, text) for section, check in checks.items() for text in check(seen)]


def _drift(seen: Analysis) -> Iterator[str]:
    if seen.drift is None:
        if not seen.corrected_before:
            yield f"The drift could not be measured, so the picture may be smeared by it: {seen.skipped['drift']}."
        return
    if note := seen.drift.attrs["note"]:
        yield f"{note[0].upper()}{note[1:]}."
    if jumps := seen.drift.attrs.get("jumps"):
        yield f"The sample jumped near frame {listed(f'{frame:,}' for frame in sorted(jumps))}."
    precision = seen.nena.precision if seen.nena else 5
    if not seen.corrected and max(seen.drift_sizes.values(), default=0) > precision:
        still = "Despite its earlier correction, the table still" if seen.corrected_before else "The table"
        yield f"{still} drifts by {by_axis(seen.drift_sizes)}, and that smears the picture."


def _error_bars(seen: Analysis) -> Iterator[str]:
    if not (bars := seen.error_bars):
        return
    large = {axis: by for axis, by in bars.spread.items() if by > max(HONEST[1], 1 + 3 * bars.spread_error[axis])}
    small = {axis: by for axis, by in bars.spread.items() if by < min(HONEST[0], 1 - 3 * bars.spread_error[axis])}
    for spreads, size, causes in (
        (large, "small", "a wrong gain or PSF, overlapping spots, vibration, or molecules that move"),
        (small, "large", "a wrong gain, or a formula that is too cautious"),
    ):
        if spreads:
            times = listed(f"{by:.2f} in {axis}" for axis, by in spreads.items())
            yield f"The stated errors are too {size}: the real scatter over them is {times}. Look for {causes}."


def _camera(seen: Analysis) -> Iterator[str]:
    table, attrs = seen.table, seen.attrs
    if "p_value" in table and pd.api.types.is_numeric_dtype(table["p_value"]):
        share = np.mean(seen.points.column("p_value") < _MISFIT_LEVEL)
        if share > _MISFIT_SHARE:
            yield (
                f"{share:.0%} of the spots do not look like the PSF (p < {_MISFIT_LEVEL:g}). They may overlap or be "
                "out of focus, or be bright enough to show the model's faults."
            )
    if not seen.own:
        return
    if "counts" in table and table["photons"].isna().all():
        yield (
            "The movie does not show how many counts a photon gives, so signals are in camera counts. Positions are "
            "not affected. For photons, give --em-gain or --electrons-per-count."
        )
    if len(seen.records) < 2:
        yield from _psf(attrs)
    else:
        yield from (f"Channel {name}: {text}" for name, record in seen.records.items() for text in _psf(record))


def _psf(attrs: Mapping[Any, Any]) -> Iterator[str]:
    if attrs["sources"]["psf"] == "assumed":
        yield "There were too few spots to measure the PSF, so its width was assumed. Give it with --sigma."
    elif attrs["sources"]["psf"] == "measured":
        sigma = float(np.mean(attrs["psf"]["sigma"]))
        if not _USUAL_SIGMA[0] <= sigma <= _USUAL_SIGMA[1]:
            kind = "narrower than light allows" if sigma < _USUAL_SIGMA[0] else "wider than a focused objective gives"
            yield (
                f"The PSF's sigma of {figure(sigma)} nm is {kind}. Check the pixel size of "
                f"{attrs['camera']['pixel_size']:g} nm, on which every length here depends."
            )


def _artifacts(seen: Analysis) -> Iterator[str]:
    if seen.artifacts is None:
        if seen.has_movie:
            yield f"The picture could not be held against the movie: {seen.skipped['artifacts']}."
    elif len(regions := seen.artifacts.regions):
        kinds = listed(f"{count} {kind}" for kind, count in regions["kind"].value_counts().items())
        yield (
            f"The picture disagrees with the movie's mean in {counted(len(regions), 'place')} ({kinds}), "
            f"over {seen.artifacts.flagged:.1%} of the field."
        )


def _resolution(seen: Analysis) -> Iterator[str]:
    if "picture" in seen.skipped:
        yield f"The table could not be drawn: {seen.skipped['picture']}."
    if seen.frc and seen.nena and seen.frc.resolution > _SPARSE * seen.nena.precision:
        yield (
            f"The resolution of {figure(seen.frc.resolution)} nm is far coarser than the precision of "
            f"{figure(seen.nena.precision)} nm would allow. The labels are too sparse, the recording too short, or "
            "the structure moves or has no finer detail."
        )


def _course(seen: Analysis) -> Iterator[str]:
    if not (course := seen.course):
        return
    if (ends := course.ends(course.rate)) and ends[0] > _FADED * ends[1]:
        yield (
            f"Localizations fall from {figure(ends[0])} to {figure(ends[1])} a frame: the dyes bleach, the focus is "
            "lost, or the first frames are crowded."
        )
    if "precision" in course.quartiles and course.rows[-1] >= _ENOUGH_ROWS:
        ends = course.ends(course.quartiles["precision"][1])
        if ends and ends[1] > _BLURRED * ends[0]:
            yield (
                f"The precision worsens from {figure(ends[0])} to {figure(ends[1])} nm during the recording. Check "
                "the focus, the laser and the buffer."
            )
    if course.rows.mean() > _ENOUGH_ROWS and len(gaps := np.flatnonzero(course.rows == 0)):
        yield (
            f"At least {len(gaps) / len(course.rows):.0%} of the recording has no localizations, first near frame "
            f"{course.edges[gaps[0]]:,.0f}."
        )


def _dropped(seen: Analysis) -> Iterator[str]:
    if seen.own:
        summary = seen.attrs["summary"]
        for reason in ("no_data", "at_limit", "not_converged", "singular"):
            count = summary["dropped"].get(reason, 0)
            if count >= 10 and (share := count / (count + summary["kept"])) > _FAILED_SHARE:
                yield f"{share:.0%} of the spots were dropped ({REASONS[reason]}), which may leave holes."
        if seen.attrs["sources"]["psf"] == "given" and summary["dropped"].get("spike", 0) > max(summary["kept"], 100):
            yield "Most spots were dropped as far sharper than the given PSF, which may be too wide."
    if seen.strays:
        yield f"The picture leaves out {counted(seen.strays, 'row')} far from all the others."
    if seen.unplaced:
        yield f"The table has {counted(seen.unplaced, 'row')} without a position."
