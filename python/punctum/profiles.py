"""How the localizations lie along a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.rendering.grid import intervals, round_up
from punctum.rendering.palette import channel_colours
from punctum.support.checks import number, numbers, whole
from punctum.support.types import Floats, Indices
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_BINS = 100  # at most, since their length is rounded up
_MOST_BINS = 100_000
_FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))
_SINGLE_COLOUR = (0.2, 0.4, 0.7)
_DARKENED_WHITE = 340  # dividing by this and not by 255 darkens a colour by a quarter

_FEWEST_ROWS_PER_PEAK = 10
_SMOOTHING = 1.5  # bins; steadies the first guess against counting noise
_BACKGROUND_QUANTILE = 0.2  # of the bins, as a first guess that the peaks do not lift
_SPLIT = 0.7  # sigmas to either side, at which two peaks start where one is seen
_LEAST_BACKGROUND = 1e-6  # counts a bin; the deviance needs a positive mean
_NARROWEST_FIT = 4  # a fitted sigma is at least a bin over this
_NARROWEST_RESOLVED = 3  # a sigma below a bin over this is not resolved
_LEAST_AREA = 5  # rows in a peak
_MOST_AREA_RATIO = 20  # of all peaks to one; a smaller peak is a flaw in the other's shape


@dataclass(frozen=True)
class Peaks:
    """Gaussians on a flat background. Lengths are in nm from the line's start, and `fitted` is counts per bin."""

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
    """The result of `profile`: ``counts[channel, bin]`` between `edges`, and each channel's `peaks` if asked for."""

    edges: Floats
    counts: Indices
    channels: tuple[Any, ...]
    peaks: tuple[Peaks | None, ...] = ()

    @property
    def _distances(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def table(self) -> pd.DataFrame:
        """A row for each bin of each channel: ``distance`` of its centre, ``count``, and perhaps ``fitted``."""
        distance = self._distances
        columns: dict[str, Any] = {"distance": np.tile(distance, len(self.counts)), "count": self.counts.ravel()}
        if len(self.channels) > 1:
            columns["channel"] = [name for name in self.channels for _ in distance]
        if self.peaks:
            unfitted = np.full(len(distance), np.nan)
            columns["fitted"] = np.concatenate([peaks.fitted if peaks else unfitted for peaks in self.peaks])
        return pd.DataFrame(columns)

    def __str__(self) -> str:
        lines = []
        for index, name in enumerate(self.channels):
            found = f": {self.peaks[index] or 'the peaks cannot be fitted'}" if self.peaks else ""
            prefix = f"Channel {name}, " if len(self.channels) > 1 else ""
            lines.append(f"{prefix}{self.counts[index].sum():,} rows along {self.edges[-1]:.0f} nm{found}")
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
        ax.set(xlabel="Distance (nm)", ylabel=f"Rows per {self.edges[1]:g} nm", xlim=self.edges[[0, -1]])


def profile(
    table: pd.DataFrame,
    start: ArrayLike,
    end: ArrayLike,
    width: float = 100,
    *,
    step: float | None = None,
    z_range: Sequence[float] | None = None,
    peaks: int = 0,
) -> Profile:
    """Count the rows of each channel along a line. The rows themselves are counted, so no rendering widens a peak.

    Parameters
    ----------
    table : DataFrame
    start, end : (x, y)
        The ends of the line, in nm.
    width : float, default 100
        The width of the strip, which has the line in its middle.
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
    start, end = _check_ends(start, end)
    length = float(np.hypot(*(end - start)))
    width = number("width", width, above=0)
    peaks = whole("peaks", peaks, 0, 2)
    step = round_up(length / _DEFAULT_BINS) if step is None else number("step", step, above=0)
    bins = int(np.ceil(length / step - 1e-9))  # rounding must not add a bin
    if bins > _MOST_BINS:
        raise InputError(Argument("step", step), f" cuts the line into {bins:,} bins, and the limit is {_MOST_BINS:,}")

    margin = width + step
    rows = _rows_within(points, min(start[0], end[0]) - margin, max(start[0], end[0]) + margin, z_range)
    x = points.column("x")[rows] - start[0]
    y = points.column("y")[rows] - start[1]
    cosine, sine = (end - start) / length
    bins_along = (x * cosine + y * sine) / step
    is_inside = (abs(y * cosine - x * sine) <= width / 2) & (bins_along >= 0) & (bins_along < bins)

    names = points.channel_names or [None]
    cells = points.channel_codes[rows[is_inside]] * bins + bins_along[is_inside].astype(np.intp)
    counts = np.bincount(cells, minlength=len(names) * bins).reshape(-1, bins)
    edges = np.arange(bins + 1, dtype=np.float64) * step
    fitted = tuple(_fit_peaks(edges, channel_counts, peaks) for channel_counts in counts) if peaks else ()
    return Profile(edges=edges, counts=counts, channels=tuple(names), peaks=fitted)


def _check_ends(start: ArrayLike, end: ArrayLike) -> tuple[Floats, Floats]:
    start = numbers("start", start)
    end = numbers("end", end)
    if start.shape != (2,) or end.shape != (2,) or (start == end).all():
        raise InputError(
            Argument("start", start.tolist()), " and ", Argument("end", end.tolist()), " must be two different (x, y)"
        )
    return start, end


def _rows_within(points: Points, left: float, right: float, z_range: Sequence[float] | None) -> Indices:
    """The rows with a position between two x, and in the range of z."""
    x = points.column("x")
    is_within = (x > left) & (x < right) & np.isfinite(points.column("y"))
    if z_range is not None:
        low, high = intervals("z_range", z_range, "(z0, z1)")[0]
        z = points.column("z")
        is_within &= (z >= low) & (z < high)
    return np.flatnonzero(is_within)


def _fit_peaks(edges: Floats, counts: Indices, peaks: int) -> Peaks | None:
    """Fits Gaussians on a background, whose parameters are the background and then the areas, centres and sigmas.

    Gives None if there are too few rows, if the bins do not resolve or contain a peak, or if two do not stand apart.
    """
    from scipy.optimize import least_squares
    from scipy.special import kl_div, ndtr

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

    lower = np.array([_LEAST_BACKGROUND, *np.repeat([0, 0, step / _NARROWEST_FIT], peaks)])
    upper = np.array([np.inf, *np.repeat([np.inf, length, length], peaks)])
    fits = [
        least_squares(deviances, np.clip(guess, lower, upper), bounds=(lower, upper), x_scale="jac")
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
    return Peaks(centres=tuple(centres[order].tolist()), fwhms=tuple(fwhms.tolist()), fitted=model(best))


def _first_guesses(counts: Indices, step: float, peaks: int) -> list[Floats]:
    """Parameters to start from: the most prominent maxima, and for two peaks also the two flanks of the first."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    smooth = gaussian_filter1d(counts.astype(float), _SMOOTHING)
    maxima, shapes = find_peaks(smooth, prominence=0, width=0)
    if not len(maxima):
        return []
    tallest = np.argsort(-shapes["prominences"])[:peaks]
    centres = (maxima[tallest] + 0.5) * step
    sigma = max(shapes["widths"][tallest[0]] / _FWHM_PER_SIGMA, 1) * step
    placings = []
    if len(centres) == peaks:
        placings.append(centres)
    if peaks == 2:
        placings.append(centres[0] + sigma * np.array([-_SPLIT, _SPLIT]))
    background = np.quantile(smooth, _BACKGROUND_QUANTILE) + 0.1  # clear of its bound
    areas = np.full(peaks, counts.sum() / peaks)
    return [np.r_[background, areas, placing, np.full(peaks, sigma)] for placing in placings]
