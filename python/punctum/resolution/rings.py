"""Resolution by Fourier ring correlation."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum._core.render import fold
from punctum.support.checks import thread_count, whole
from punctum.support.types import Floats
from punctum.tables.blinks import link_by_distance, link_by_errors
from punctum.tables.points import Points, typical

if TYPE_CHECKING:
    from matplotlib.axes import Axes

THRESHOLD = 1 / 7

_BITS = 10
_RINGS = 2**_BITS // 2
_BLOCKS = 20
_FULL_WEIGHT = 20  # a blink of more frames counts as this many, or one bead would outweigh the sample
_FEWEST_BLINKS = 50
_COARSEST = 250.0  # nm a pixel


@dataclass(frozen=True)
class Frc:
    """The result of `frc`.

    Attributes
    ----------
    resolution : float
        In nm: the period at which the correlation falls below 1/7. NaN if `note` gives a reason.
    resolution_error : float
        The standard deviation between splits.
    frequency, correlation : ndarray
        The curve, against 1/nm.
    channels : dict
        The result for each channel, if there are several. The figures above are then those of the least sharp.
    """

    resolution: float = np.nan
    resolution_error: float = np.nan
    frequency: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    correlation: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    note: str = ""
    channels: dict[Any, "Frc"] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.note:
            return f"FRC resolution: not measured, because {self.note}"
        return f"FRC resolution: {self.resolution:.1f} ± {self.resolution_error:.1f} nm"

    def plot(self, ax: "Axes") -> None:
        ax.axhline(THRESHOLD, color="0.6", linewidth=1)
        for name, result in (self.channels or {None: self}).items():
            label = "not measured" if result.note else f"resolution {result.resolution:.1f} nm"
            ax.plot(
                1000 * result.frequency,
                result.correlation,
                label=f"channel {name}: {label}" if self.channels else label,
            )
        ax.set(xlabel="Spatial frequency (1/µm)", ylabel="Fourier ring correlation", ylim=(-0.1, 1.05))
        ax.set_xlim(left=0)
        for text in ax.legend(frameon=False).get_texts():
            text.set_parse_math(False)


def frc(table: pd.DataFrame, *, splits: int = 4, seed: int = 0, threads: int | None = None) -> Frc:
    """The lateral resolution of a table's picture, by Fourier ring correlation (Nieuwenhuizen et al., 2013).

    The recording is cut into 20 stretches of time, which are dealt into two halves, and no blink is divided. A
    molecule's repeats therefore do not pass for structure, unless they are spread over much of the recording.

    Parameters
    ----------
    table : DataFrame
        Needs frame, x and y. Each channel is measured alone.
    splits : int, default 4
        How many random deals are averaged.
    """
    splits, seed, threads = whole("splits", splits, 2, 1000), whole("seed", seed, 0, 2**64), thread_count(threads)
    points = Points(table)
    blinks = link_by_errors(points, points.errors, 2) if points.errors else link_by_distance(points, 80, 2)
    row, blink = blinks.row.astype(np.intp), blinks.blink.astype(np.intp)
    positions = [position[row] for position in points.positions[:2]]
    weights = np.minimum(_FULL_WEIGHT / blinks.detections, 1)[blink]
    pixel = typical(points.errors[0]) / 2 if points.errors else 5.0

    codes, names = points.channels
    starts = points.frames[blinks.first_row]  # in order of channel, then time
    ends = np.searchsorted(codes[blinks.first_row], np.arange(len(names) + 1))
    results = {}
    for name, first, last in zip(names, ends[:-1], ends[1:], strict=True):
        start = starts[first:last]
        if len(start) < _FEWEST_BLINKS or start[0] == start[-1]:
            results[name] = Frc(note=f"it takes {_FEWEST_BLINKS} blinks, in more than one frame")
            continue
        cuts = np.unique(np.append(start[np.arange(1, _BLOCKS) * len(start) // _BLOCKS], start[start > start[0]][0]))
        cuts = cuts[cuts > start[0]][-(_BLOCKS - 1) :]
        part = (
            slice(*np.searchsorted(codes[row], [names.index(name), names.index(name) + 1]))
            if len(names) > 1
            else slice(None)
        )
        block = np.searchsorted(cuts, start, side="right")[blink[part] - first]
        halves = _Halves([position[part] for position in positions], weights[part], block, len(cuts) + 1, threads)
        results[name] = halves.measure(pixel, splits, seed)
    worst = max(
        results.values(), key=lambda result: np.nan_to_num(result.resolution), default=Frc(note="the table is empty")
    )
    return replace(worst, channels=results if len(results) > 1 else {})


@dataclass(frozen=True)
class _Halves:
    positions: list[Floats]
    weights: Floats
    block: NDArray[np.intp]
    blocks: int
    threads: int

    def measure(self, pixel: float, splits: int, seed: int) -> Frc:
        """Changes the pixel until a period at the threshold spans 4 to 12 of them."""
        rng = np.random.default_rng(seed)
        for _ in range(16):
            spectra = [self._spectra(pixel, rng)]
            ring = _crossing(_correlation(spectra[0]))
            if _RINGS / 6 <= ring <= _RINGS / 2 or pixel > _COARSEST:
                spectra += [self._spectra(pixel, rng) for _ in range(splits - 1)]
                correlation, period = _correlation(np.sum(spectra, axis=0)), 2 * _RINGS * pixel
                curve = Frc(frequency=np.arange(1, _RINGS) / period, correlation=correlation[1:])
                if _RINGS / 20 <= (ring := _crossing(correlation)) < _RINGS:
                    spread = np.std([period / _crossing(_correlation(one)) for one in spectra], ddof=1)
                    return replace(curve, resolution=period / ring, resolution_error=float(spread))
                if pixel > _COARSEST:
                    return replace(curve, note="the halves share no structure")
            pixel *= float(np.clip(_RINGS / 3.5 / ring, 0.25, 2))  # in short steps, lest a dip be taken for the end
        return Frc(note="the halves agree at every scale, or at none")

    def _spectra(self, pixel: float, rng: np.random.Generator) -> Floats:
        """For one deal: the cross power of the halves and the power of each, summed over each ring.

        The field is wrapped around one small square, whose spectrum is an exact sample of the field's. The time
        therefore does not depend on the field's size. Each deal turns the square, and so takes another sample.
        """
        from scipy.fft import rfft2

        coins = rng.integers(2, size=(self.blocks + 1) // 2)  # of two successive blocks, each half gets one
        half = np.column_stack([coins, 1 - coins]).ravel()[self.block]
        images = fold(self.positions, half, self.weights, pixel, rng.uniform(0, np.pi), _BITS)
        a, b = rfft2(images, workers=self.threads).reshape(2, -1)
        order, starts = _rings()
        a, b = a[order], b[order]
        products = a.real * b.real + a.imag * b.imag, a.real**2 + a.imag**2, b.real**2 + b.imag**2
        return np.array([np.add.reduceat(product, starts) for product in products], np.float64)


@cache
def _rings() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places in a flattened spectrum ring by ring, and where each ring starts."""
    ring = (
        np.rint(np.hypot(np.fft.fftfreq(2 * _RINGS, 0.5 / _RINGS)[:, None], np.arange(_RINGS + 1)))
        .astype(np.int16)
        .ravel()
    )
    order = np.argsort(ring, kind="stable")[: np.count_nonzero(ring < _RINGS)]
    return order, np.searchsorted(ring[order], np.arange(_RINGS))


def _correlation(spectra: Floats) -> Floats:
    """Each ring's is averaged with its neighbours' within 4% of its frequency, and with at least two on each side."""
    cross, a, b = spectra
    sums = np.append(0, np.cumsum(cross / np.maximum(np.sqrt(a * b), 1e-300)))
    ring = np.arange(_RINGS)
    reach = np.minimum(np.maximum(ring // 25, 2), ring)
    low, high = ring - reach, np.minimum(ring + reach + 1, _RINGS)
    return np.asarray((sums[high] - sums[low]) / (high - low))


def _crossing(correlation: Floats) -> float:
    """The ring at which the curve falls below the threshold for good, or the number of rings.

    A sample of like particles has no power at some frequencies, and its curve dips there. A dip is passed over if the
    curve comes back to twice the threshold, and well clear of the noise that its far end shows.
    """
    ring = np.arange(1, _RINGS)
    noise = np.sqrt(np.mean((correlation[1:] ** 2 * ring)[2 * _RINGS // 3 :]) / ring)
    last_high = ring[correlation[1:] > np.maximum(2 * THRESHOLD, 5 * noise)].max(initial=0)
    below = ring[(correlation[1:] < THRESHOLD) & (ring > last_high)]
    if not len(below):
        return float(_RINGS)
    before, after = correlation[below[0] - 1 : below[0] + 1]
    return float(below[0] - (THRESHOLD - after) / (before - after))
