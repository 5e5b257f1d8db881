"""How the localizations lie along a line, or along z."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.rendering.grid import Interval, Region, intervals, round_up
from punctum.rendering.palette import channel_colours
from punctum.rendering.strips import Strip
from punctum.support.checks import choice, number, numbers, whole
from punctum.support.filters import blur
from punctum.support.types import Floats, Indices
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_BINS = 100  # at most, since their length is rounded up
_MOST_BINS = 100_000
_DEPTH_MARGIN = 0.1  # of the rows' range of z, on either side, so that no peak is cut off
_LEAST_DEPTH_MARGIN = 10  # nm
_FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
_SINGLE_COLOUR = (0.2, 0.4, 0.7)
_DARKENED_WHITE = 340  # dividing by this and not by 255 darkens a colour by a quarter

_FEWEST_ROWS_PER_PEAK = 10
_SMOOTHING = 1.5  # bins; steadies the first guess against counting noise
_BACKGROUND_QUANTILE = 0.2  # of the bins, as a first guess that the peaks do not lift
_SPLIT = 0.7  # sigmas to either side, at which two peaks start where one is seen
_LEAST_BACKGROUND = 1e-6  # counts a bin; the deviance needs a positive mean
_VANISHING = 1e-4  # a smaller deviance is mostly rounding
_NARROWEST_FIT = 4  # a fitted sigma is at least a bin over this
_NARROWEST_RESOLVED = 3  # a sigma below a bin over this is not resolved
_LEAST_AREA = 5  # rows in a peak
_MOST_AREA_RATIO = 20  # of all peaks to one; a smaller peak is a flaw in the other's shape


@dataclass(frozen=True)
class Peaks:
    """Gaussians on a flat background. Lengths are in nm from the line's start, or z, and `fitted` is counts per bin."""

    centres: tuple[float, ...]
    fwhms: tuple[float, ...]
    fitted: Floats

    def __str__(self) -> str:
        widths = f"FWHM {' and '.join(f'{width:.1f}' for width in self.fwhms)} nm"
        if len(self.centres) == 1:
            return f"a peak at {self.centres[0]:.1f} nm, {widths}"
        return f"peaks {self.centres[1] - self.centres[0]:.1f} nm apart, {widths}"


@dataclass(frozen=True)
class Profile:
    """The result of `profile`: ``counts[channel, bin]`` between `edges`, and each channel's `peaks` if asked for.

    `axis` says what the edges are: "distance" from the line's start, or "z".
    """

    edges: Floats
    counts: Indices
    channels: tuple[Any, ...]
    peaks: tuple[Peaks | None, ...] = ()
    axis: str = "distance"

    @property
    def _distances(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def table(self) -> pd.DataFrame:
        """A row for each bin of each channel: its centre's ``distance`` or ``z``, ``count``, perhaps ``fitted``."""
        distance = self._distances
        columns: dict[str, Any] = {self.axis: np.tile(distance, len(self.counts)), "count": self.counts.ravel()}
        if len(self.channels) > 1:
            columns["channel"] = [name for name in self.channels for _ in distance]
        if self.peaks:
            unfitted = np.full(len(distance), np.nan)
            columns["fitted"] = np.concatenate([peaks.fitted if peaks else unfitted for peaks in self.peaks])
        return pd.DataFrame(columns)

    def __str__(self) -> str:
        lines = []
        first, last = self.edges[[0, -1]]
        reach = f"with z from {first:.0f} to {last:.0f} nm" if self.axis == "z" else f"along {last:.0f} nm"
        for index, name in enumerate(self.channels):
            found = f": {self.peaks[index] or 'the peaks cannot be fitted'}" if self.peaks else ""
            prefix = f"Channel {name}, " if len(self.channels) > 1 else ""
            lines.append(f"{prefix}{self.counts[index].sum():,} rows {reach}{found}")
        return "\n".join(lines)

    def plot(self, ax: "Axes") -> None:
        """Draws the counts and the peaks in the channels' colours, darkened for white paper."""
        if len(self.channels) > 1:
            colours = channel_colours(len(self.channels)) / _DARKENED_WHITE
        else:
            colours = np.array([_SINGLE_COLOUR])
        for index, colour in enumerate(colours):
            ax.stairs(self.counts[index], self.edges, color=colour, fill=True, alpha=0.45)
            peaks = self.peaks[index] if self.peaks else None
            if peaks:
                ax.plot(self._distances, peaks.fitted, color=colour)
        label = "z (nm)" if self.axis == "z" else "Distance (nm)"
        ax.set(xlabel=label, ylabel=f"Rows per {self.edges[1] - self.edges[0]:g} nm", xlim=self.edges[[0, -1]])


def profile(
    table: pd.DataFrame,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    width: float = 100,
    *,
    along: str = "line",
    step: float | None = None,
    z_range: Sequence[float] | None = None,
    peaks: int = 0,
) -> Profile:
    """Count the rows of each channel along a line or along z. No rendering comes between to widen a peak.

    Parameters
    ----------
    table : DataFrame
    start, end : (x, y) or (x, y, z)
        The ends of the line, in nm.
    width : float, default 100
        The width of the strip, which has the line in its middle. If the ends have a z, the diameter of a cylinder.
    along : {"line", "z"}
        With "z", the rows of the strip are counted by depth. Without an `end` it is a disc around `start`, and without
        either it is the whole table.
    step : float, optional
        The length of a bin. By default a round number that gives 40 to 100 of them. The last bin is whole, and so
        may end a little beyond the line.
    z_range : (z0, z1), optional
        Count only the rows with z0 <= z < z1.
    peaks : {0, 1, 2}, default 0
        Fit so many Gaussians to each channel, by Poisson likelihood and integrated over each bin. Two are reported
        only if they lie further apart than their mean FWHM.
    """
    points = Points(table)
    peaks = whole("peaks", peaks, 0, 2)
    depths = None if z_range is None else intervals("z_range", z_range, "(z0, z1)")[0]
    if choice("along", along, ("line", "z")) == "z":
        rows = _in_depths(points, _rows_around(points, start, end, width), depths)
        places = points.column("z")[rows]
        edges = _edges(depths or _depths_of(places), step, is_aligned=depths is None)
    else:
        strip = Strip.asked(start, end, width)
        edges = _edges((0, strip.length), step, is_aligned=False)
        rows, places = strip.rows_in(points, beyond=edges[1])
        is_kept = np.isin(rows, _in_depths(points, rows, depths))
        rows, places = rows[is_kept], places[is_kept]

    names = points.channel_names or [None]
    bins = len(edges) - 1
    is_inside = (places >= edges[0]) & (places < edges[-1])
    cells = points.channel_codes[rows[is_inside]] * bins + np.searchsorted(edges, places[is_inside], "right") - 1
    counts = np.bincount(cells, minlength=len(names) * bins).reshape(-1, bins)
    fitted = tuple(_fit_peaks(edges, channel_counts, peaks) for channel_counts in counts) if peaks else ()
    return Profile(edges, counts, tuple(names), fitted, axis="z" if along == "z" else "distance")


def _edges(span: Interval, step: float | None, *, is_aligned: bool) -> Floats:
    """The edges of whole bins that cover `span`. If it `is_aligned`, they are multiples of the step."""
    low, high = span
    step = round_up((high - low) / _DEFAULT_BINS) if step is None else number("step", step, above=0)
    if is_aligned:
        low = np.floor(low / step) * step
    bins = np.ceil((high - low) / step - 1e-9)  # rounding must not add a bin
    if bins > _MOST_BINS:
        raise InputError(
            Argument("step", step), f" cuts the line into {bins:,.0f} bins, and the limit is {_MOST_BINS:,}"
        )
    return low + np.arange(max(bins, 1) + 1, dtype=np.float64) * step


def _rows_around(points: Points, start: ArrayLike | None, end: ArrayLike | None, width: float) -> Indices:
    """The rows in the strip along a line, in the disc around a point, or anywhere."""
    if end is not None:
        return Strip.asked(start, end, width).rows_in(points)[0]
    if start is None:
        return np.arange(len(points.table))
    centre = numbers("start", start)
    if centre.shape != (2,):
        raise InputError(Argument("start", centre.tolist()), " must be (x, y)")
    distances = np.hypot(points.column("x") - centre[0], points.column("y") - centre[1])
    return np.flatnonzero(distances <= number("width", width, above=0) / 2)


def _in_depths(points: Points, rows: Indices, depths: Interval | None) -> Indices:
    if depths is None:
        return rows
    z = points.column("z")[rows]
    return rows[(z >= depths[0]) & (z < depths[1])]


def _depths_of(z: Floats) -> Interval:
    """A range that holds all of these but strays."""
    bulk = Region(Points(pd.DataFrame({"z": z})), "z", bounds={}, z_step=None).bulk("z")
    if bulk is None:
        raise InputError("no row with a z lies there, so there is no profile along z")
    margin = max(_DEPTH_MARGIN * (bulk[1] - bulk[0]), _LEAST_DEPTH_MARGIN)
    return bulk[0] - margin, bulk[1] + margin


def _fit_peaks(edges: Floats, counts: Indices, peaks: int) -> Peaks | None:
    """Fits Gaussians on a background, whose parameters are the background and then the areas, centres and sigmas.

    Gives None if there are too few rows, if the bins do not resolve or contain a peak, or if two do not stand apart.
    """
    from scipy.optimize import least_squares
    from scipy.special import kl_div, ndtr

    origin = edges[0]
    edges = edges - origin
    step = edges[1]
    length = edges[-1]
    if counts.sum() < _FEWEST_ROWS_PER_PEAK * peaks or len(counts) <= 3 * peaks + 1:
        return None

    def model(parameters: Floats) -> Floats:
        areas, centres, sigmas = parameters[1:].reshape(3, -1, 1)
        return np.asarray(parameters[0] + (areas * np.diff(ndtr((edges - centres) / sigmas))).sum(axis=0))

    def deviances(parameters: Floats) -> Floats:
        expected = model(parameters)
        return np.asarray(np.sign(counts - expected) * np.sqrt(2 * np.maximum(kl_div(counts, expected), 0)))

    def slopes(parameters: Floats) -> Floats:
        """Of the deviances, as ``[bin, parameter]``."""
        areas, centres, sigmas = parameters[1:].reshape(3, -1, 1)
        scaled = (edges - centres) / sigmas
        heights = areas / sigmas * np.exp(-(scaled**2) / 2) / np.sqrt(2 * np.pi)
        of_model = np.diff([edges / step, *ndtr(scaled), *-heights, *(-heights * scaled)])
        expected, residuals = model(parameters), deviances(parameters)
        by_mean = -(expected**-0.5)  # the limit as a deviance vanishes
        np.divide(1 - counts / expected, residuals, out=by_mean, where=abs(residuals) > _VANISHING)
        return np.asarray((by_mean * of_model).T)

    lower = np.array([_LEAST_BACKGROUND, *np.repeat([0, 0, step / _NARROWEST_FIT], peaks)])
    upper = np.array([np.inf, *np.repeat([np.inf, length, length], peaks)])
    fits = [
        least_squares(deviances, np.clip(guess, lower, upper), slopes, bounds=(lower, upper), x_scale="jac")
        for guess in _first_guesses(counts, step, peaks)
    ]
    if not fits:
        return None
    best = min(fits, key=lambda fit: fit.cost).x
    areas, centres, sigmas = best[1:].reshape(3, -1)

    # One lopsided peak would fit as well as two that overlap.
    do_overlap = peaks == 2 and np.ptp(centres) < _FWHM_PER_SIGMA * sigmas.mean()
    is_faint = areas < max(_LEAST_AREA, areas.sum() / _MOST_AREA_RATIO)
    is_unresolved = sigmas < step / _NARROWEST_RESOLVED
    is_cut_off = abs(centres - length / 2) + sigmas > length / 2
    if do_overlap or (is_faint | is_unresolved | is_cut_off).any():
        return None
    order = np.argsort(centres)
    fwhms = _FWHM_PER_SIGMA * sigmas[order]
    return Peaks(centres=tuple((origin + centres[order]).tolist()), fwhms=tuple(fwhms.tolist()), fitted=model(best))


def _first_guesses(counts: Indices, step: float, peaks: int) -> list[Floats]:
    """Parameters to start from: the most prominent maxima, and for two peaks also the two flanks of the first."""
    smooth = blur(counts[None].astype(np.float32), _SMOOTHING)[0].astype(np.float64)
    is_maximum = (smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] >= smooth[2:])
    maxima = 1 + np.flatnonzero(is_maximum)
    if not len(maxima):
        return []
    prominences = _prominences(smooth, maxima)
    tallest = np.argsort(-prominences)[:peaks]
    centres = (maxima[tallest] + 0.5) * step
    first = int(maxima[tallest[0]])
    start, stop = _span_above(smooth, first, smooth[first] - prominences[tallest[0]] / 2)
    sigma = max((stop - start) / _FWHM_PER_SIGMA, 1) * step
    placings = []
    if len(centres) == peaks:
        placings.append(centres)
    if peaks == 2:
        placings.append((start + stop) / 2 * step + sigma * np.array([-_SPLIT, _SPLIT]))
    background = np.quantile(smooth, _BACKGROUND_QUANTILE) + 0.1  # clear of its bound
    areas = np.full(peaks, counts.sum() / peaks)
    # The width may be that of two peaks together. Started so wide, they would merge.
    sigmas = [min(sigma, np.ptp(placing) / 2) if peaks == 2 else sigma for placing in placings]
    return [
        np.r_[background, areas, placing, np.full(peaks, own)] for placing, own in zip(placings, sigmas, strict=True)
    ]


def _prominences(curve: Floats, maxima: Indices) -> Floats:
    """How far each maximum stands above the lowest way to a higher one, or to the curve's end.

    `scipy.signal` has this, but takes longer to load than a whole profile does.
    """
    heights = curve[maxima]
    dips = np.minimum.reduceat(curve, np.append(0, maxima))  # before each maximum, and after the last
    before = _lowest_since_higher(heights, dips[:-1])
    after = _lowest_since_higher(heights[::-1], dips[:0:-1])[::-1]
    return np.asarray(heights - np.maximum(before, after))


def _lowest_since_higher(heights: Floats, dips: Floats) -> list[float]:
    """For each maximum, the lowest of the dips since the last one that was higher."""
    lowest = dips.tolist()
    unsurpassed: list[int] = []
    for index, height in enumerate(heights):
        while unsurpassed and heights[unsurpassed[-1]] <= height:
            lowest[index] = min(lowest[index], lowest[unsurpassed.pop()])
        unsurpassed.append(index)
    return list(lowest)


def _span_above(curve: Floats, maximum: int, level: float) -> tuple[int, int]:
    """Where the part of the curve that lies above a level, around a maximum, starts and stops."""
    before, after = (int(np.argmax(flank <= level)) for flank in (curve[maximum::-1], curve[maximum:]))
    return maximum - before + 1, maximum + after
