"""What looks wrong, in plain sentences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from punctum.errors import Argument, Message
from punctum.io.pixel_sizes import conflicts_in
from punctum.localization.summary import REASONS
from punctum.reporting.analysis import Analysis
from punctum.reporting.words import by_axis, counted, factors_by_axis, figure, listed
from punctum.tables.record import Record, drift_record_of

HONEST = (0.8, 1.2)
"""The scatter over the stated error that passes without remark."""

# These limits are rules of thumb.
_SIGNIFICANT = 3  # standard errors by which a spread must differ from 1
_ASSUMED_PRECISION = 5  # nm of drift that pass without remark if the precision is unknown
_NARROWEST_SIGMA = 70  # nm, for 450 nm light at NA 1.49
_WIDEST_SIGMA = 260  # nm, for far red at NA 0.7
_MISFIT_LEVEL = 1e-3  # the p-value below which a spot does not look like the PSF
_MISFIT_SHARE = 0.1  # a hundred times what chance gives
_FAILED_SHARE = 0.05  # of the spots, dropped for one reason
_FEWEST_FAILED = 10  # fewer leave no holes
_FEWEST_SPIKES = 100  # fewer may be cosmic rays
_ENOUGH_ROWS = 50  # in a stretch of time
_SPARSE = 10  # resolutions per precision; a well-sampled structure has 3 to 5
_FADED = 5  # the change in rate from the first to the last fifth
_BLURRED = 1.3  # the same in precision

Sentences = Iterator[str | Message]


@dataclass(frozen=True)
class Finding:
    """Something that looks wrong. `section` names the part of the page that has the evidence."""

    section: str
    text: str
    message: Message = field(compare=False, repr=False)
    """The same sentence, with arguments that a front end can spell."""

    def __str__(self) -> str:
        return self.text


def findings_of(analysis: Analysis) -> list[Finding]:
    checks: dict[str, Callable[[Analysis], Sentences]] = {
        "drift": _drift,
        "error-bars": _error_bars,
        "camera": _camera,
        "artifacts": _artifacts,
        "resolution": _resolution,
        "course": _course,
        "dropped": _dropped,
    }
    if analysis.is_empty:
        checks = {"dropped": _dropped}
    return [
        Finding(section, str(sentence), Message(sentence))
        for section, check in checks.items()
        for sentence in check(analysis)
    ]


def _as_sentence(phrase: Message) -> Message:
    """Adds a capital and a full stop."""
    first, *rest = phrase.parts
    if isinstance(first, str):
        first = first[:1].upper() + first[1:]
    return Message(first, *rest, ".")


def _drift(analysis: Analysis) -> Sentences:
    if analysis.drift is None:
        if not analysis.was_corrected_before:
            reason = analysis.reasons["drift"]
            yield Message("The drift could not be measured, so the picture may be smeared by it: ", reason, ".")
        return
    if analysis.drift_note:
        yield _as_sentence(analysis.drift_note)
    if jumps := drift_record_of(analysis.drift).get("jumps"):
        yield f"The sample jumped near frame {listed(f'{frame:,}' for frame in sorted(jumps))}."
    precision = analysis.nena.precision if analysis.nena else _ASSUMED_PRECISION
    if not analysis.corrected and max(analysis.drift_sizes.values(), default=0) > precision:
        subject = "Despite its earlier correction, the table still" if analysis.was_corrected_before else "The table"
        yield f"{subject} drifts by {by_axis(analysis.drift_sizes)}, and that smears the picture."


def _error_bars(analysis: Analysis) -> Sentences:
    check = analysis.error_bars
    if not check:
        return
    too_wide = {}
    too_narrow = {}
    for axis, spread in check.spread.items():
        chance = _SIGNIFICANT * check.spread_error[axis]
        if spread > max(HONEST[1], 1 + chance):
            too_wide[axis] = spread
        elif spread < min(HONEST[0], 1 - chance):
            too_narrow[axis] = spread
    for spreads, size, causes in (
        (too_wide, "small", "a wrong gain or PSF, overlapping spots, vibration, or molecules that move"),
        (too_narrow, "large", "a wrong gain, or a formula that is too cautious"),
    ):
        if spreads:
            ratios = factors_by_axis(spreads)
            yield f"The stated errors are too {size}: the real scatter over them is {ratios}. Look for {causes}."


def _camera(analysis: Analysis) -> Sentences:
    yield from conflicts_in(analysis.record)
    table = analysis.table
    if "p_value" in table and pd.api.types.is_numeric_dtype(table["p_value"]):
        share = np.mean(analysis.points.column("p_value") < _MISFIT_LEVEL)
        if share > _MISFIT_SHARE:
            yield (
                f"{share:.0%} of the spots do not look like the PSF (p < {_MISFIT_LEVEL:g}). They may overlap or be "
                "out of focus, or be bright enough to show the model's faults."
            )
    if not analysis.is_from_localize:
        return
    if "counts" in table and table["photons"].isna().all():
        yield Message(
            "The movie does not show how many counts a photon gives, so signals are in camera counts. Positions are "
            "not affected. For photons, give ",
            Argument("em_gain"),
            " or ",
            Argument("electrons_per_count"),
            ".",
        )
    if len(analysis.channel_records) < 2:
        yield from _psf(analysis.record)
        return
    for name, record in analysis.channel_records.items():
        for sentence in _psf(record):
            yield Message(f"Channel {name}: ", sentence)


def _psf(record: Record) -> Sentences:
    origin = record["sources"]["psf"]
    if origin == "assumed":
        yield Message(
            "There were too few spots to measure the PSF, so its width was assumed. Give it with ",
            Argument("sigma"),
            ".",
        )
    elif origin == "measured":
        sigma = float(np.mean(record["psf"]["sigma"]))
        if not _NARROWEST_SIGMA <= sigma <= _WIDEST_SIGMA:
            fault = "narrower than light allows" if sigma < _NARROWEST_SIGMA else "wider than a focused objective gives"
            yield (
                f"The PSF's sigma of {figure(sigma)} nm is {fault}. Check the pixel size of "
                f"{record['camera']['pixel_size']:g} nm, on which every length here depends."
            )


def _artifacts(analysis: Analysis) -> Sentences:
    if analysis.artifacts is None:
        if analysis.has_movie:
            yield Message("The picture could not be held against the movie: ", analysis.reasons["artifacts"], ".")
        return
    regions = analysis.artifacts.regions
    if len(regions):
        kinds = listed(f"{count} {kind}" for kind, count in regions["kind"].value_counts().items())
        yield (
            f"The picture disagrees with the movie's mean in {counted(len(regions), 'place')} ({kinds}), "
            f"over {analysis.artifacts.flagged:.1%} of the field."
        )


def _resolution(analysis: Analysis) -> Sentences:
    if "picture" in analysis.reasons:
        yield Message("The table could not be drawn: ", analysis.reasons["picture"], ".")
    if analysis.frc and analysis.nena and analysis.frc.resolution > _SPARSE * analysis.nena.precision:
        yield (
            f"The resolution of {figure(analysis.frc.resolution)} nm is far coarser than the precision of "
            f"{figure(analysis.nena.precision)} nm would allow. The labels are too sparse, the recording too short, or "
            "the structure moves or has no finer detail."
        )


def _course(analysis: Analysis) -> Sentences:
    course = analysis.course
    if not course:
        return
    rates = course.ends(course.rate)
    if rates and rates[0] > _FADED * rates[1]:
        yield (
            f"Localizations fall from {figure(rates[0])} to {figure(rates[1])} a frame: the dyes bleach, the focus is "
            "lost, or the first frames are crowded."
        )
    if "precision" in course.quartiles and course.rows[-1] >= _ENOUGH_ROWS:
        _, medians, _ = course.quartiles["precision"]
        precisions = course.ends(medians)
        if precisions and precisions[1] > _BLURRED * precisions[0]:
            yield (
                f"The precision worsens from {figure(precisions[0])} to {figure(precisions[1])} nm during the "
                "recording. Check the focus, the laser and the buffer."
            )
    gaps = np.flatnonzero(course.rows == 0)
    if course.rows.mean() > _ENOUGH_ROWS and len(gaps):
        yield (
            f"At least {len(gaps) / len(course.rows):.0%} of the recording has no localizations, first near frame "
            f"{course.edges[gaps[0]]:,.0f}."
        )


def _dropped(analysis: Analysis) -> Sentences:
    if analysis.is_empty:
        yield "The table has no localizations, so there is nothing to draw or to test."
    if analysis.is_from_localize:
        yield from _failed_fits(analysis.record)
    if analysis.strays:
        yield f"The picture leaves out {counted(analysis.strays, 'row')} far from all the others."
    if analysis.unplaced:
        yield f"The table has {counted(analysis.unplaced, 'row')} without a position."


def _failed_fits(record: Record) -> Sentences:
    kept = record["summary"]["kept"]
    dropped = record["summary"]["dropped"]
    for reason in ("no_data", "at_limit", "not_converged", "singular"):
        count = dropped.get(reason, 0)
        if count < _FEWEST_FAILED:
            continue
        share = count / (count + kept)
        if share > _FAILED_SHARE:
            yield f"{share:.0%} of the spots were dropped ({REASONS[reason]}), which may leave holes."
    if record["sources"]["psf"] == "given" and dropped.get("spike", 0) > max(kept, _FEWEST_SPIKES):
        yield "Most spots were dropped as far sharper than the given PSF, which may be too wide."
