"""The residual test: is what the reconstruction cannot explain more than noise?"""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from punctum import __version__
from punctum.artifacts import explanation, robust
from punctum.artifacts.comparison import Comparison, common_fields
from punctum.artifacts.explanation import SmoothFit
from punctum.artifacts.inputs import Superres, Widefield
from punctum.artifacts.registration import Pair, register
from punctum.errors import Argument, InputError
from punctum.support import checks
from punctum.support.filters import Image
from punctum.support.types import Floats, Mask

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.image import AxesImage

TOLERANCE = 2.75
COLOURS = {"missing": "#ff4d3d", "invented": "#2fa8ff", "moved": "#ffd21f"}

# The constants were set on the scenes of bench/scenes.py with seeds below 1000. Lengths are in units of the blur.
_SMOOTHING = 0.6  # of the residual
_POOLING = 1.7  # of its power
_PATTERN = 2.0  # over which it is matched to a moved or a merged structure
_SHIFT_WEIGHT = 3.8  # of those two matches, beside the power
_WIDTH_WEIGHT = 1.5
_PATTERN_FLOOR = 0.1  # of a pattern's mean power, so that empty places match nothing
_NOISE_REACH = 3  # in standard deviations
_HOLE_DEPTH = 1  # the noise's own root mean square, so that a hole weighs no more than any other empty place
_MOST_INVENTED = 5  # times the relief of the reconstruction
_GAP = 25  # how far a chance gap between molecules can reach, in units of the counting noise
_CLUMP = 5  # the same for a chance clump, most of which the reweighting has taken up
_LEAST_SCATTER = 0.9  # of the camera's noise

# The threshold holds up to this many independent places. Beyond, its square grows with their logarithm.
_THRESHOLD = 2.2
_THRESHOLD_PLACES = 1e4
_THRESHOLD_GROWTH = 0.08

# The balance between the signs that names a region. Reweighting hides more of the negative lobe.
_MISSING = 0.8
_INVENTED = -0.3

_FULL_SCALES = {2**bits - 1 for bits in (8, 10, 11, 12, 14, 16)}
_FEWEST_SATURATED = 3  # pixels; fewer may be at a full scale by chance
_LEVELS = np.array([0, 0.3, 0.5, 0.65, 0.75, 0.82, 0.88, 0.93, 0.97, 1])  # quantiles of brightness, to bin the scatter


class RegionsRecord(TypedDict):
    """The ``attrs`` of the table of regions."""

    settings: dict[str, float]
    version: str


@dataclass(frozen=True, eq=False)
class FindResult(Comparison):
    """`score` is the correlation of the blurred reconstruction with the wide-field image less its background.
    `error_map` is the evidence for an artifact: positive where structure is missing, negative where it is invented.

    Attributes
    ----------
    regions : DataFrame
        A row for each patch where the map passes `threshold`, strongest first: its `kind` ("missing", "invented" or
        "moved"), its centre as `row` and `column` and, with a pixel size, as `x` and `y` in nm, its area in `pixels`,
        and its `strength`, the map's peak over the threshold.
    labels : ndarray
        0, or the `region` that a pixel belongs to.
    residual : ndarray
        What stays unexplained, smoothed and in units of its noise.
    background : ndarray
        The part of `widefield` and of `degraded` that was put down to haze.
    """

    regions: pd.DataFrame = field(repr=False)
    labels: NDArray[np.int32] = field(repr=False)
    residual: Image = field(repr=False)
    background: Image = field(repr=False)
    threshold: float
    tolerance: float

    map_label = "evidence: invented < 0 < missing"

    @property
    def flagged(self) -> float:
        """The fraction of the tested area that lies in a region."""
        return np.count_nonzero(self.labels) / np.count_nonzero(self.tested)

    def draw(self, axes: "Axes", under: str | None = "widefield") -> "AxesImage":
        """As `Comparison.draw`, with each region outlined in the colour of its kind."""
        image = super().draw(axes, under)
        y, x = ((np.arange(side) + 0.5) * self._unit() for side in self.labels.shape)
        handles = []
        for kind, group in self.regions.groupby("kind"):
            inside = np.isin(self.labels, group["region"])
            axes.contour(x, y, inside, [0.5], colors=COLOURS[kind], linewidths=1, algorithm="serial")
            handles += axes.plot([], [], color=COLOURS[kind], label=kind)
        if handles:
            axes.legend(handles=handles, loc="upper right", fontsize="x-small", framealpha=0.7, handlelength=1)
        return image

    def _signals(self) -> tuple[Image, Image]:
        return self.widefield - self.background, self.degraded - self.background

    def _colours(self) -> "tuple[str | Colormap, float, float]":
        from matplotlib.colors import LinearSegmentedColormap

        colours = LinearSegmentedColormap.from_list("artifacts", [COLOURS["invented"], "white", COLOURS["missing"]])
        return colours, -2 * self.threshold, 2 * self.threshold

    def _opacity(self, high: float) -> Image:
        return np.clip(np.abs(self.error_map) / self.threshold - 0.8, 0, 0.4)


def find(
    widefield: Widefield,
    superres: Superres,
    *,
    pixel_size: float | None = None,
    tolerance: float = TOLERANCE,
    threshold: float | None = None,
    threads: int | None = None,
) -> FindResult:
    """List the places where structure is missing from a reconstruction, invented by it, or moved.

    The shift, the blur, the background and the noise are all measured on the pair.

    Parameters
    ----------
    widefield : array_like, Movie or path
        The wide-field image, or the raw movie, whose mean then serves.
    superres : array_like, DataFrame or path
        An image of the same field at any magnification, or a table with x and y in nm.
    pixel_size : float, optional
        Of `widefield`, in nm. By default, that of the table's camera or of the file. A table needs one.
    tolerance : float
        A structure may be this many times brighter or dimmer than in the wide-field image without being an artifact.
    threshold : float, optional
        On the map. The default rises with the area, so that under a tenth of sound images get any region.
    threads : int, optional
        By default, the cores that this process may use.

    Raises
    ------
    ValueError
        If the images are unrelated, mirrored, blank, hold NaN, or do not match in size.
    """
    tolerance = checks.number("tolerance", tolerance, least=1)
    if threshold is not None:
        threshold = checks.number("threshold", threshold, above=0)
    return residual_test(register(widefield, superres, pixel_size, threads), tolerance, threshold)


def correlation(pair: Pair, fit: SmoothFit) -> float:
    """Returns the score of `find`."""
    inside = _tested(pair)
    return robust.correlation((pair.wide - fit.background)[inside], (fit.gain * fit.blurred)[inside])


def residual_test(pair: Pair, tolerance: float = TOLERANCE, threshold: float | None = None) -> FindResult:
    """Runs `find` on a pair that is registered."""
    fit = explanation.fit_smooth(pair)
    structure, residual = explanation.reweight(pair, fit, tolerance)
    smooth = pair.blur(residual, _SMOOTHING * pair.sigma)
    noise = _noise(pair, fit, structure, smooth)
    tested = _tested(pair)
    weight = tested / noise
    z = np.maximum(smooth * weight, _lowest_believed(pair, fit, structure, smooth * weight, weight))
    # Few molecules leave gaps and clumps by chance, so light beyond the camera's noise has a Poisson variance too.
    beyond_noise = _GAP * np.maximum(z - _NOISE_REACH, 0) + _CLUMP * np.maximum(-z - _NOISE_REACH, 0)
    by_chance = explanation.counting_noise(pair, fit) * beyond_noise * weight
    evidence = _evidence(pair, fit, structure, z / np.sqrt(1 + by_chance), weight)
    error_map = np.copysign(evidence, pair.blur(z * np.abs(z), pair.sigma)) * tested
    if threshold is None:
        places = np.count_nonzero(tested) / pair.sigma**2
        threshold = _THRESHOLD * math.sqrt(1 + _THRESHOLD_GROWTH * math.log(max(places / _THRESHOLD_PLACES, 1)))
    fields = common_fields(pair, pair.sigma, error_map, fit.gain * fit.blurred + fit.background, tested)
    z = pair.whole_field(z)
    regions, labels = _regions(np.abs(fields["error_map"]) / threshold, z, pair.pixel_size)
    regions.attrs = dict(RegionsRecord(settings={"threshold": threshold, "tolerance": tolerance}, version=__version__))
    return FindResult(
        score=correlation(pair, fit),
        regions=regions,
        labels=labels,
        residual=z,
        background=pair.reference.offset + pair.reference.unit * pair.whole_field(fit.background),
        threshold=threshold,
        tolerance=tolerance,
        **fields,
    )


def _rim(pair: Pair) -> int:
    return math.ceil(3 * pair.sigma)


def _tested(pair: Pair) -> Mask:
    """Leaves out the rim, where light comes in from outside, and the surroundings of saturated pixels."""
    inside = pair.inside(_rim(pair))
    is_brightest = pair.wide == 1
    highest_count = pair.reference.offset + pair.reference.unit
    if highest_count not in _FULL_SCALES or np.count_nonzero(is_brightest) < _FEWEST_SATURATED:
        return inside
    tested = inside & ~ndimage.maximum_filter(is_brightest, 2 * _rim(pair) + 1)
    if not tested.any():
        raise InputError(Argument("widefield"), " is saturated all over")
    return np.asarray(tested)


def _noise(pair: Pair, fit: SmoothFit, structure: Image, smooth: Image) -> Image:
    """The camera's noise in the smoothed residual, raised to the scatter that pixels of each brightness show."""
    width = _SMOOTHING * pair.sigma
    camera = np.sqrt(explanation.smoothed_variance(pair, fit.variance, width))
    level = pair.blur(structure, width) / camera
    values = robust.sample(smooth / camera, _rim(pair))
    levels = robust.sample(level, _rim(pair))
    groups = robust.bins(levels, _LEVELS)
    spreads = np.array([robust.spread(values[group]) for group in groups])
    dark_spread = spreads[:2].mean()
    spreads = np.maximum(spreads, max(_LEAST_SCATTER, dark_spread))
    median_levels = [levels[group[len(group) // 2]] for group in groups]
    return np.asarray(camera * np.interp(level, median_levels, spreads), np.float32)


def _lowest_believed(pair: Pair, fit: SmoothFit, structure: Image, z: Image, weight: Image) -> Image:
    """How far below 0 the residual `z` counts, since only what the reconstruction shows can be invented.

    A deficit of light that lies between the structures, and not on one, is a hole in the background.
    """

    def relief(image: Image) -> Image:
        return image - pair.blur(image, 2 * pair.sigma)

    deficit = np.square(np.minimum(z, 0))
    is_on_structure = pair.blur(deficit * relief(fit.gain * fit.blurred), _POOLING * pair.sigma) > 0
    of_noise = np.where(is_on_structure, np.float32(_NOISE_REACH), np.float32(_HOLE_DEPTH))
    return np.asarray(-of_noise - _MOST_INVENTED * np.maximum(relief(structure), 0) * weight)


def _evidence(pair: Pair, fit: SmoothFit, structure: Image, z: Image, weight: Image) -> Image:
    """The local power of the residual, plus its match to what a moved and a merged structure would leave."""
    unit = max(pair.sigma, 1)  # finer than a pixel, there would be too few of them to pool
    reach = _PATTERN * unit

    def match(*patterns: Image) -> Image:
        weighted = [pattern * weight for pattern in patterns]
        power = pair.blur(np.asarray(sum(map(np.square, weighted))), reach / math.sqrt(2))
        found = sum(np.square(pair.blur(z * pattern, reach)) for pattern in weighted)
        return np.asarray(found / (power + _PATTERN_FLOOR * power.mean() + 1e-30))

    model = fit.gain * fit.blurred
    shifted = match(*np.gradient(structure))
    widened = match(pair.blur(model, pair.sigma) - model)
    power = pair.blur(z * z, _POOLING * unit)
    return np.asarray(np.sqrt(power + _SHIFT_WEIGHT * shifted + _WIDTH_WEIGHT * widened))


def _regions(strength: Image, z: Image, pixel_size: float | None) -> tuple[pd.DataFrame, NDArray[np.int32]]:
    """Returns a row for each patch whose strength is over 1, strongest first, and an image of their numbers."""
    labels, count = ndimage.label(strength > 1, np.ones((3, 3)))
    rows, columns = np.nonzero(labels)
    region = labels[rows, columns] - 1
    signed = z[rows, columns].astype(np.float64)
    peak = np.zeros(count)
    np.maximum.at(peak, region, strength[rows, columns])
    power = signed**2 + 1e-12

    def mean(values: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(region, power * values, count) / np.bincount(region, power, count), np.float64)

    balance = mean(np.sign(signed))  # a moved structure leaves lobes of both signs side by side
    kind = np.select([balance > _MISSING, balance < _INVENTED], ["missing", "invented"], "moved")
    place = {"row": mean(rows + 0.5), "column": mean(columns + 0.5)}
    if pixel_size is not None:
        place = {"x": place["column"] * pixel_size, "y": place["row"] * pixel_size} | place
    table = pd.DataFrame({"kind": kind, **place, "pixels": np.bincount(region, minlength=count), "strength": peak})
    order = np.argsort(-peak, kind="stable")
    table = table.iloc[order].reset_index(drop=True)
    table.insert(0, "region", np.arange(1, count + 1))
    new_labels = np.r_[0, np.argsort(order) + 1].astype(np.int32)
    return table, new_labels[labels]
