"""How the localizations lie along a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum.errors import InputError
from punctum.rendering.grid import intervals, round_up
from punctum.rendering.palette import channel_colours
from punctum.support.checks import number, numbers, whole
from punctum.support.types import Floats
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS, _MOST_BINS = 100, 100_000
_FWHM = np.sqrt(8 * np.log(2))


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
    counts: NDArray[np.intp]
    channels: tuple[Any, ...]
    peaks: tuple[Peaks | None, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each bin of each channel: ``distance`` of its centre, ``count``, and perhaps ``fitted``."""
        distance = (self.edges[1:] + self.edges[:-1]) / 2
        columns: dict[str, Any] = {"distance": np.tile(distance, len(self.counts)), "count": self.counts.ravel()}
        if len(self.channels) > 1:
            columns["channel"] = [name for name in self.channels for _ in distance]
        if self.peaks:
            columns["fitted"] = np.concatenate([each.fitted if each else distance * np.nan for each in self.peaks])
        return pd.DataFrame(columns)

    def __str__(self) -> str:
        lines = []
        for index, name in enumerate(self.channels):
            found = f": {self.peaks[index] or 'the peaks cannot be fitted'}" if self.peaks else ""
            prefix = f"Channel {name}, " * (len(self.channels) > 1)
            lines.append(f"{prefix}{self.counts[index].sum():,} rows along {self.edges[-1]:.0f} nm{found}")
        return "\n".join(lines)

    def plot(self, ax: "Axes") -> None:
        """In the channels' colours, darkened for white paper."""
        colours = channel_colours(len(self.channels)) / 340 if len(self.channels) > 1 else np.array([[0.2, 0.4, 0.7]])
        for index, colour in enumerate(colours):
            ax.stairs(self.counts[index], self.edges, color=colour, fill=True, alpha=0.45)
            if self.peaks and (peaks := self.peaks[index]):
                ax.plot((self.edges[1:] + self.edges[:-1]) / 2, peaks.fitted, color=colour)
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
        In nm.
    width : float, default 100
        Of the strip, which has the line in its middle.
    step : float, optional
        The length of a bin. By default a round number that gives 40 to 100 of them. The last bin is whole, and so
        may end a little beyond the line.
    z_range : (z0, z1), optional
    peaks : {0, 1, 2}, default 0
        Fit so many Gaussians to each channel, by Poisson likelihood and integrated over each bin. Two are reported
        only if they lie further apart than their mean FWHM.
    """
    points, ends = Points(table), [numbers("start", start), numbers("end", end)]
    if any(each.shape != (2,) for each in ends) or (length := float(np.hypot(*(ends[1] - ends[0])))) == 0:
        raise InputError(f"start={ends[0].tolist()} and end={ends[1].tolist()} must be two different (x, y)")
    width, peaks = number("width", width, above=0), whole("peaks", peaks, 0, 2)
    step = round_up(length / _BINS) if step is None else number("step", step, above=0)
    if (bins := int(np.ceil(length / step - 1e-9))) > _MOST_BINS:
        raise InputError(f"step={step:g} cuts the line into {bins:,} bins, and the limit is {_MOST_BINS:,}")
    (cosine, sine), x, y = (ends[1] - ends[0]) / length, points.column("x"), points.column("y")
    margin = width + step
    near = (x > min(ends[0][0], ends[1][0]) - margin) & (x < max(ends[0][0], ends[1][0]) + margin)
    if z_range is not None:
        ((low, high),) = intervals("z_range", z_range, "(z0, z1)")
        near &= (points.column("z") >= low) & (points.column("z") < high)
    rows = np.flatnonzero(near & np.isfinite(y))
    x, y = x[rows] - ends[0][0], y[rows] - ends[0][1]
    place = (x * cosine + y * sine) / step
    inside = (abs(y * cosine - x * sine) <= width / 2) & (place >= 0) & (place < bins)
    codes, names = points.channels
    names = names or [None]
    counts = np.bincount(codes[rows[inside]] * bins + place[inside].astype(np.intp), minlength=len(names) * bins)
    counts, edges = counts.reshape(-1, bins), np.arange(bins + 1, dtype=np.float64) * step
    return Profile(edges, counts, tuple(names), tuple(_fit(edges, each, peaks) for each in counts) if peaks else ())


def _fit(edges: Floats, counts: NDArray[np.intp], count: int) -> Peaks | None:
    """None if there are too few rows, if the bins do not resolve or contain a peak, or if two do not stand apart."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.optimize import least_squares
    from scipy.signal import find_peaks
    from scipy.special import kl_div, ndtr

    total, step, length = counts.sum(), edges[1], edges[-1]
    if total < 10 * count or len(counts) <= 3 * count + 1:
        return None

    def model(values: Floats) -> Floats:
        areas, centres, sigmas = values[1:].reshape(3, -1, 1)
        return np.asarray(values[0] + (areas * np.diff(ndtr((edges - centres) / sigmas))).sum(axis=0))

    def deviances(values: Floats) -> Floats:
        expected = model(values)
        return np.asarray(np.sign(counts - expected) * np.sqrt(2 * np.maximum(kl_div(counts, expected), 0)))

    smooth = gaussian_filter1d(counts.astype(float), 1.5)
    places, shapes = find_peaks(smooth, prominence=0, width=0)
    if not len(places):
        return None
    tallest = np.argsort(-shapes["prominences"])[:count]
    centres, sigma = (places[tallest] + 0.5) * step, max(shapes["widths"][tallest[0]] / _FWHM, 1) * step
    starts = [centres] * (len(centres) == count) + [centres[0] + sigma * np.array([-0.7, 0.7])] * (count == 2)
    lower = np.array([1e-6, *np.repeat([0, 0, step / 4], count)])
    upper = np.array([np.inf, *np.repeat([np.inf, length, length], count)])
    guesses = (np.r_[np.quantile(smooth, 0.2) + 0.1, [total / count] * count, at, [sigma] * count] for at in starts)
    fits = [
        least_squares(deviances, np.clip(each, lower, upper), bounds=(lower, upper), x_scale="jac") for each in guesses
    ]
    values = min(fits, key=lambda fit: fit.cost).x
    areas, centres, sigmas = values[1:].reshape(3, -1)
    if count == 2 and np.ptp(centres) < _FWHM * sigmas.mean():  # one lopsided peak would fit as well
        return None
    if (
        (areas < max(5, areas.sum() / 20)).any()
        or (sigmas < step / 3).any()
        or (abs(centres - length / 2) + sigmas > length / 2).any()
    ):
        return None
    order = np.argsort(centres)
    return Peaks(tuple(centres[order].tolist()), tuple((_FWHM * sigmas[order]).tolist()), model(values))
