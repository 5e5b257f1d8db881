"""All limits of one set-up side by side, and what it takes to reach a precision."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from punctum import __version__
from punctum.errors import Argument, InputError
from punctum.imaging.bounds import crlb
from punctum.psf.pair import pair_names
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory.formulas import mortensen, thompson
from punctum.theory.fundamental import flam, resolution_limit
from punctum.theory.motion import blur_variance, path_errors
from punctum.theory.record import LimitSettings, LimitsRecord
from punctum.theory.sandwich import sandwich
from punctum.theory.setup import Setup

Limit = Callable[[Setup], dict[str, Any]]

TITLES = {
    "flam": "FLAM (ideal detector)",
    "plam": "PLAM (this camera)",
    "least_squares": "Least squares",
    "thompson": "Thompson 2002",
    "mortensen_mle": "Mortensen 2010, MLE",
    "mortensen_lsq": "Mortensen 2010, least squares",
    "frem": "FREM (pair, ideal detector)",
    "prem": "PREM (pair, this camera)",
}
LENGTHS = ("x", "y", "z", "distance")

_SEARCH = np.log([1e-9, 1e12])  # factors on the photons or the exposure
_LOG_TOLERANCE = 1e-7  # of the factor that is found
_BLURS_TRIED = np.array([1e-6, 30])  # for the best exposure, as the variance of the blur over that of the PSF
_TINY = 1e-300  # keeps the logarithm finite where a limit is infinite

# The pixel sizes that are tried divide the field into whole numbers of pixels.
_SIZES_TRIED = 48
_FEWEST_PIXELS = 3
_FINEST_PER_RADIUS = 40  # pixels in the spot's radius: a tenth of its width, where pixelation no longer matters
_MOST_PIXELS = (16, 256)  # the range for the finest grid's side; the upper end bounds the time
_NEARLY_BEST = 1.05
_HIGHEST_MAGNIFICATION = 250  # an objective of 100 with a further lens of 2.5
# The sides in nm of the smaller pixels that such cameras commonly have, for a set-up that states no magnification.
_SMALL_EMCCD_PITCH = 13_000
_SMALL_CMOS_PITCH = 4_600
# Four places in a pixel, no two of which share a row or a column.
_PLACES_IN_X = (np.arange(4) + 0.5) / 4 - 0.5
_PLACES_IN_Y = _PLACES_IN_X[[1, 3, 0, 2]]


def limits(setup: Setup, free: Iterable[str] | None = None, noise: str | None = None) -> pd.DataFrame:
    """Standard deviations, with a row for each limit and a column for each parameter.

    The rows "frem" and "prem" are for the distance of a pair; all others are for one emitter alone. A value is NaN
    where a limit says nothing of a parameter, and infinite where the parameter cannot be known. `free` and `noise`
    are as for `crlb`.
    """
    values = {name: limit(setup) for name, limit in _applicable_limits(setup, free, noise).items()}
    table = pd.DataFrame.from_dict(values, "index")
    columns = list(_single_unknowns(setup, free))
    if setup.distance is not None:
        columns.append("distance")
    return table.reindex(columns=columns).dropna(how="all").rename_axis("limit")


def sweep_limits(
    setup: Setup,
    name: str,
    values: ArrayLike,
    free: Iterable[str] | None = None,
    noise: str | None = None,
    *,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> pd.DataFrame:
    """`limits` with a row for each value of one parameter (see `Setup.vary`), in columns such as "plam_x"."""
    steps = setup.sweep(name, values)
    rows = []
    for step in steps:
        rows.append(limits(step, free, noise).stack().dropna())
        progress(len(rows), len(steps))
    table = pd.DataFrame([{"_".join(key): value for key, value in row.items()} for row in rows])
    table.insert(0, name, np.asarray(values, float))
    settings = LimitSettings(free=list(all_unknowns(setup, free)), noise=noise)
    table.attrs = cast(dict[str, Any], LimitsRecord(**setup.describe(steps), settings=settings, version=__version__))
    return table


def needed(
    setup: Setup, precision: float, name: str = "photons", free: Iterable[str] | None = None, noise: str | None = None
) -> pd.DataFrame:
    """The photons, or the exposure in seconds, at which each of the `limits` of a length falls to `precision` nm.

    More photons leave the background as it is; a longer exposure collects more of both. The answer is infinite
    where even 1e12 times as many are not enough, or where diffusion blurs the spot too much first.
    """
    checks.number("precision", precision, above=0)
    now = getattr(setup, checks.choice("name", name, ("photons", "exposure"))) or 1.0
    rows = _applicable_limits(setup, free, noise)

    def solve(limit: Limit, length: str) -> float:
        def surplus(log_factor: float) -> float:
            reached = limit(setup.vary(name, now * np.exp(log_factor)))[length]
            return float(np.log(max(precision / reached, _TINY)))

        least, most = _SEARCH
        if name == "exposure" and setup.diffusion:
            most = np.log(_best_exposure(setup, lambda step: limit(step)[length]) / now)
        if surplus(most) < 0:
            return np.inf
        if surplus(least) > 0:
            return 0.0
        return float(now * np.exp(scipy.optimize.brentq(surplus, least, most, xtol=_LOG_TOLERANCE)))

    table = limits(setup, free, noise).filter(LENGTHS)
    if table.columns.empty:
        raise InputError(Argument("free", setup.unknowns(free)), f" holds no length that could reach {precision:g} nm")
    for row, length in table.stack().dropna().index:
        table.loc[row, length] = solve(rows[row], length)
    return table.dropna(how="all")


def best_exposure(setup: Setup, free: Iterable[str] | None = None, noise: str | None = None) -> tuple[float, float]:
    """For an emitter that diffuses: the seconds that give the lowest PLAM, and that PLAM in nm, as the rms of x and y.

    The photons and the background per second stay the same. A short exposure has few photons, and a long one blurs.
    """
    plam = _applicable_limits(setup, free, noise)["plam"]
    if not setup.diffusion:
        raise InputError("without ", Argument("diffusion"), " a longer exposure is always better")
    lengths = [name for name in setup.unknowns(free) if name in ("x", "y")]
    if not lengths:
        raise InputError(Argument("free", setup.unknowns(free)), " must hold x or y, whose limit chooses the exposure")

    def lateral(step: Setup) -> float:
        found = plam(step)
        return float(np.sqrt(np.mean([found[name] ** 2 for name in lengths])))

    exposure = _best_exposure(setup, lateral)
    return exposure, lateral(setup.vary("exposure", exposure))


def _best_exposure(setup: Setup, limit: Callable[[Setup], float]) -> float:
    doubling = float(np.max(setup.psf.gaussian_widths())) ** 2 / blur_variance(setup.diffusion or 0, exposure=1)

    def closeness(log_exposure: float) -> float:
        return -1 / limit(setup.vary("exposure", np.exp(log_exposure)))  # it stays finite where a limit does not

    best = scipy.optimize.minimize_scalar(closeness, bounds=np.log(doubling * _BLURS_TRIED), method="bounded")
    return float(np.exp(best.x))


@dataclass(frozen=True)
class PixelChoice:
    best: float
    """The pixel size in nm with the lowest limit, of those that a microscope can give on this camera."""
    limit: float
    """That limit in nm: the rms over x, y and the emitter's place in a pixel, or for a pair that of the distance."""
    good: tuple[float, float]
    """The pixel sizes whose limit is within 5% of it."""
    table: pd.DataFrame
    """Each pixel_size tried, from the finest, and its limit."""

    @property
    def is_finest(self) -> bool:
        """Whether the limit still falls at the finest pixels that were tried."""
        return bool(self.best == self.table["pixel_size"].iloc[0])

    def advice(self, setup: Setup) -> str:
        """Says it in a few lines, with magnifications if `setup` has one."""
        finest, coarsest = self.good
        pitch = setup.camera.pixel_size * (setup.magnification or 0)

        def size(value: float) -> str:
            return f"{value:.0f} nm" + (f" (magnification {pitch / value:.0f})" if pitch else "")

        lines = [
            f"The best pixel size is {size(self.best)}: the limit falls to {self.limit:.3g} nm.",
            f"Pixels from {size(finest)} to {size(coarsest)} come within 5% of that.",
        ]
        if self.is_finest:
            cause = "there is too little read noise to favour coarse pixels"
            if setup.camera.excess > 1:
                cause = "an EMCCD's excess noise fades as a pixel holds fewer photons"
            lines.append(f"That is the finest size tried, up to a magnification of {_HIGHEST_MAGNIFICATION}: {cause}.")
        return "\n".join(lines)


def best_pixel_size(setup: Setup, free: Iterable[str] | None = None, noise: str | None = None) -> PixelChoice:
    """Coarse pixels blur the position, and fine ones each add their read noise.

    Every size tried covers the same field, and sees the same background per area.
    """
    names = all_unknowns(setup, free)
    deciding = ("x", "y") if setup.distance is None else ("distance",)
    lengths = [name for name in names if name in deciding]
    if not lengths:
        raise InputError(Argument("free", names), " must hold x or y, whose limit chooses the pixel size")
    sizes = _pixel_sizes_to_try(setup)
    steps = replace(setup, box=setup.shape[0]).sweep("pixel_size", sizes)
    found = np.array([_limit_over_pixel(step, names, lengths, noise) for step in steps])
    best = int(np.argmin(found))
    if np.isinf(found[best]):
        raise InputError(f"no pixel size is best: at none does the image determine {' and '.join(lengths)}")
    good = sizes[found <= _NEARLY_BEST * found[best]]
    return PixelChoice(
        best=float(sizes[best]),
        limit=float(found[best]),
        good=(float(good[0]), float(good[-1])),
        table=pd.DataFrame({"pixel_size": sizes, "limit": found}),
    )


def _pixel_sizes_to_try(setup: Setup) -> Floats:
    """Returns them from the finest to the coarsest."""
    finest = setup.spot.spot_radius(0, setup.camera.pixel_size) / _FINEST_PER_RADIUS
    low, high = _MOST_PIXELS
    most_pixels = min(max(round(setup.field / finest), low), high)
    most_pixels = max(min(most_pixels, int(setup.field / _finest_possible(setup))), _FEWEST_PIXELS)
    return np.asarray(setup.field / np.unique(np.geomspace(_FEWEST_PIXELS, most_pixels, _SIZES_TRIED).round())[::-1])


def _finest_possible(setup: Setup) -> float:
    """The size in nm of the camera's pixels at the highest magnification, or their present size if that is finer."""
    pitch: float = _SMALL_EMCCD_PITCH if setup.camera.excess > 1 else _SMALL_CMOS_PITCH
    if setup.magnification:
        pitch = setup.camera.pixel_size * setup.magnification
    return min(pitch / _HIGHEST_MAGNIFICATION, setup.camera.pixel_size)


def _limit_over_pixel(setup: Setup, free: tuple[str, ...], lengths: list[str], noise: str | None) -> float:
    """The rms of the limits of `lengths`, over the emitter's place in the central pixel."""
    centre = setup.field / 2
    pixel_size = setup.camera.pixel_size
    places = {"x": centre + pixel_size * _PLACES_IN_X, "y": centre + pixel_size * _PLACES_IN_Y}
    bounds = _in_motion(lambda own: crlb(own.psf, own.camera, own.shape, free, noise, **own.parameters | places), setup)
    return float(np.sqrt(np.mean([bounds[name] ** 2 for name in lengths])))


def all_unknowns(setup: Setup, free: Iterable[str] | None) -> tuple[str, ...]:
    """The free parameters, of which a pair's distance is always one."""
    names = setup.unknowns(free)
    return names if setup.distance is None or "distance" in names else (*names, "distance")


def _single_unknowns(setup: Setup, free: Iterable[str] | None) -> tuple[str, ...]:
    """The free parameters of one emitter of a pair alone."""
    names = setup.unknowns(free)
    if setup.distance is None:
        return names
    return tuple(name for name in names if name not in pair_names(setup.psf)) or ("x", "y")


def _applicable_limits(setup: Setup, free: Iterable[str] | None, noise: str | None) -> dict[str, Limit]:
    """The limits that apply, each as a function of the set-up."""
    checks.instance("setup", setup, Setup, "Setup(Gaussian(130), Camera(pixel_size=100))")
    of_single = _single_unknowns(setup, free)
    of_pair = all_unknowns(setup, free)

    def plam(step: Setup) -> dict[str, Any]:
        return crlb(step.psf, step.camera, step.shape, of_single, noise, **step.single().parameters)

    def least_squares(step: Setup) -> dict[str, Any]:
        return sandwich(step.psf, step.camera, step.shape, of_single, **step.single().parameters).std

    def prem(step: Setup) -> dict[str, Any]:
        return {"distance": crlb(step.psf, step.camera, step.shape, of_pair, noise, **step.parameters)["distance"]}

    psf = setup.psf
    is_pair = setup.distance is not None
    applicable: dict[str, Limit] = {}
    if psf.has_density:
        applicable["flam"] = _flam
    applicable["plam"] = plam
    applicable["least_squares"] = least_squares
    if psf.has_gaussian_widths(setup.z) and not psf.axes_angle:
        applicable["thompson"] = partial(_by_formula, thompson)
        applicable["mortensen_mle"] = partial(_by_formula, partial(mortensen, method="mle"))
        applicable["mortensen_lsq"] = partial(_by_formula, partial(mortensen, method="lsq"))
    if is_pair and psf.has_density:
        applicable["frem"] = _frem
    if is_pair:
        applicable["prem"] = prem
    return {name: partial(_in_motion, limit) for name, limit in applicable.items()}


def _in_motion(limit: Limit, setup: Setup) -> dict[str, Any]:
    """A limit for the blurred spot of an emitter that may diffuse, with the error that its path adds."""
    if setup.diffusion is None:
        return limit(setup)
    added = path_errors(setup.psf, setup.blur)
    return {name: np.hypot(value, added.get(name, 0)) for name, value in limit(setup.still()).items()}


def _flam(setup: Setup) -> dict[str, Any]:
    return flam(setup.psf, setup.photons, setup.z)


def _frem(setup: Setup) -> dict[str, Any]:
    distance = setup.distance or 0
    limit = resolution_limit(setup.psf, setup.photons, distance, angle=setup.angle, tilt=setup.tilt, z=setup.z)
    return {"distance": limit}


def _by_formula(formula: Callable[..., Any], setup: Setup) -> dict[str, Any]:
    spot = setup.psf, setup.camera, setup.photons, setup.background
    return {axis: formula(*spot, z=setup.z, axis=axis) for axis in "xy"}
