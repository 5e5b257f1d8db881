"""Counting binding sites by how often they are visited (qPAINT; Jungmann et al. 2016)."""

import warnings

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, MissingArgument, PunctumWarning
from punctum.kinetics.dwells import dwell_record, site_dwells
from punctum.support import checks
from punctum.tables.blinks import STEADY
from punctum.tables.labels import label_column
from punctum.tables.points import Points
from punctum.tables.record import CountRecord, inherit, record_of

_HARMLESS_PAUSE = 0.02  # of the movie, by which it lowers the counts
_FEWEST_PAUSES = 50  # that tell how long one may be; with as many picks, it is telling that there are fewer
_PAUSE_BY_CHANCE = 1e-6  # that a whole table is refused for one


def count_sites(
    picked: pd.DataFrame,
    frame_time: float | None = None,
    dark_time: float | None = None,
    *,
    reference: pd.DataFrame | None = None,
    reference_sites: float = 1,
    by: str | None = None,
    max_gap: int = 1,
) -> pd.DataFrame:
    """How many binding sites each pick holds: with n sites, its dark times are n times as short as one site's.

    Parameters
    ----------
    picked : DataFrame
        Localizations of one channel that are not merged, with ``frame`` and the pick of each.
    frame_time : float, optional
        In seconds. By default the movie's, if the table records it.
    dark_time : float, optional
        The mean dark time of one site in seconds, as it is measured: bindings too brief to see do not end it.
    reference : DataFrame, optional
        In place of `dark_time`: picks that each hold `reference_sites` sites, from the same movie or one like it.
    by : str, optional
        The column that names the picks. By default the first of "pick", "group", "cluster" and "site".
    max_gap : int, default 1
        This many frames without a localization do not end a bright time.

    Returns
    -------
    DataFrame
        A row a pick: its name, ``x``, ``y``, ``sites`` with ``sites_error``, the pick's own ``dark_time``, the number
        of ``dark_times`` behind it, and the share of the movie for which it was ``lit``. A pick that is hardly ever
        dark, as with a bead, has no count. ``attrs["count"]`` holds the calibration.
    """
    if dark_time is not None and reference is not None:
        raise InputError("give either ", Argument("dark_time"), " or ", Argument("reference"), ", and not both")
    reference_sites = checks.number("reference_sites", reference_sites, above=0)
    if reference is not None:
        try:
            calibration = _calibrate(_binding_rates(reference, frame_time, by, max_gap), reference_sites)
        except InputError as error:
            raise error.about(Argument("reference")) from None
    elif dark_time is not None:
        dark_time = checks.number("dark_time", dark_time, above=0)
        calibration = CountRecord(dark_time=dark_time, dark_time_error=0.0, spread=0.0, reference_picks=0)
    else:
        of_one_site = " of one site, or picks with a known number of sites as "
        raise MissingArgument("give the ", Argument("dark_time"), of_one_site, Argument("reference"))

    counts = _binding_rates(picked, frame_time, by, max_gap)
    rate = counts.pop("rate")
    sites = rate * calibration["dark_time"]
    variance = (counts.pop("rate_error") * calibration["dark_time"]) ** 2
    variance += (rate * calibration["dark_time_error"]) ** 2 + sites * calibration["spread"] ** 2
    counts.insert(3, "sites", sites)
    counts.insert(4, "sites_error", np.sqrt(variance))
    counts.insert(5, "dark_time", 1 / rate.where(rate > 0))
    inherit(counts, picked, count=calibration)
    if sites.isna().any():
        message = f"{sites.isna().sum():,} of {len(sites):,} picks are hardly ever dark, and have no count"
        warnings.warn(PunctumWarning(message, "; they hold a bead, or need less imager"), stacklevel=2)
    return counts


def describe_counts(counts: pd.DataFrame) -> list[str]:
    """Two lines on the result of `count_sites`: the calibration, and the counts."""
    calibration = record_of(counts)["count"]
    dark_time = f"Dark time of one site: {calibration['dark_time']:.4g}"
    if calibration["reference_picks"]:
        dark_time += f" ± {calibration['dark_time_error']:.2g} s, from {calibration['reference_picks']:,} picks"
    else:
        dark_time += " s, as given"
    counted = counts.dropna(subset="sites")
    if counted.empty:
        return [dark_time, "No pick could be counted"]
    median = counted[["sites", "sites_error"]].median()
    outcome = f"a median of {median['sites']:.3g} sites, each count to about {median['sites_error']:.2g}"
    return [dark_time, f"{len(counted):,} picks with {outcome}"]


def _binding_rates(table: pd.DataFrame, frame_time: float | None, by: str | None, max_gap: int) -> pd.DataFrame:
    """For each pick, the rate per second at which it lights up while dark.

    Dark times of whole frames are geometric from any length on, so leaving out the short ones biases nothing. Their
    plain mean would be too long by that length, and would miss the dark time that the movie's end cuts off.
    """
    points = Points(table)
    points.need_one_channel("counting, which needs each imager's own dark time,")
    by = label_column(table, by)
    _refuse_missing_frames(points, table[by].nunique())
    # The table's own end counts, and not the movie's: it may have been cut since.
    stop = points.first_frame + points.frame_span
    dwells = site_dwells(table, frame_time, site=by, max_gap=max_gap, stop=stop if stop > 0 else None)
    record = dwell_record(dwells)

    places = pd.DataFrame({axis: points.column(axis) if axis in table else np.nan for axis in "xy"}, table.index)
    rows = places.assign(frame=points.frames).groupby(table[by].to_numpy(), observed=True)
    picks = rows[["x", "y"]].mean().drop(-1, errors="ignore")
    dark = dwells[dwells["state"] == "dark"].groupby("site", observed=True)
    runs = dark.size().reindex(picks.index, fill_value=0)
    totals = dark[["frames", "censored"]].sum().reindex(picks.index, fill_value=0)
    ended = runs - totals["censored"]
    waited = totals["frames"] - runs * record["min_frames"]  # frames in which a binding could have come, and did not
    lit = 1 - (totals["frames"] + rows["frame"].min().reindex(picks.index)) / points.frame_span

    waited = waited.where((waited > 0) & (lit <= STEADY))
    rate = np.log1p(ended / waited)
    rate_error = np.sqrt(ended.clip(lower=1) / (waited * (waited + ended)))
    seconds = record["frame_time"]
    picks = picks.assign(rate=rate / seconds, rate_error=rate_error / seconds, dark_times=ended, lit=lit)
    return picks.rename_axis(by).reset_index()


def _refuse_missing_frames(points: Points, picks: int) -> None:
    """Frames that were cut out, or that lie between two joined movies, would pass for a dark time of every pick."""
    frames = np.unique(points.frames[points.frames >= 0])
    pauses = np.diff(frames) - 1
    if len(frames) < _FEWEST_PAUSES or pauses.max() < _HARMLESS_PAUSE * points.frame_span:
        return
    others = np.sort(pauses)[:-1]
    if np.count_nonzero(others) < _FEWEST_PAUSES and picks < _FEWEST_PAUSES:
        return
    # Pauses are exponential, but those within bindings are shorter. Weighed by their lengths, these hardly count.
    mean = np.sum(others**2.0) / max(2 * others.sum(), 1)
    if pauses.max() > mean * np.log(len(frames) / _PAUSE_BY_CHANCE):
        first = points.first_frame + frames[pauses.argmax()] + 1
        raise InputError(
            f"no pick has a row in the frames {first} to {first + pauses.max() - 1}, which would pass for a dark time; "
            "count the frames before or after them, or number the frames without a gap"
        )


def _calibrate(picks: pd.DataFrame, sites_each: float) -> CountRecord:
    """One site's dark time, and how much the sites' rates differ, from the picks' scatter beyond their errors."""
    picks = picks.dropna(subset="rate")
    if not picks["dark_times"].sum():
        raise InputError("no pick has a whole dark time")
    rate = float(picks["rate"].mean())
    from_chance = float((picks["rate_error"] ** 2).mean())
    scatter = float(np.fmax(picks["rate"].var(), from_chance))
    dark_time = sites_each / rate
    return CountRecord(
        dark_time=dark_time,
        dark_time_error=dark_time * float(np.sqrt(scatter / len(picks))) / rate,
        spread=float(np.sqrt((scatter - from_chance) * sites_each)) / rate,
        reference_picks=len(picks),
    )
