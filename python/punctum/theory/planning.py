"""All limits of one set-up side by side, and what it takes to reach a precision."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from punctum import __version__
from punctum.errors import InputError
from punctum.imaging.bounds import crlb
from punctum.psf import BornWolf
from punctum.psf.pair import pair_names
from punctum.support import checks
from punctum.theory.formulas import mortensen, thompson
from punctum.theory.fundamental import flam, resolution_limit
from punctum.theory.profiles import has_profile, spot_radius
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


def limits(setup: Setup, free: Iterable[str] | None = None, noise: str | None = None) -> pd.DataFrame:
    """Standard deviations, with a row for each limit and a column for each parameter.

    The rows "frem" and "prem" are for the distance of a pair; all others are for one emitter alone. A value is NaN
    where a limit says nothing of a parameter, and infinite where the parameter cannot be known. `free` and `noise`
    are as for `crlb`.
    """
    table = pd.DataFrame.from_dict({name: row(setup) for name, row in _rows(setup, free, noise).items()}, "index")
    columns = [*_single_unknowns(setup, free), *(() if setup.distance is None else ("distance",))]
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
    steps, rows = setup.sweep(name, values), []
    for step in steps:
        rows.append(limits(step, free, noise).stack().dropna())
        progress(len(rows), len(steps))
    table = pd.DataFrame([{"_".join(key): value for key, value in row.items()} for row in rows])
    table.insert(0, name, np.asarray(values, float))
    table.attrs = setup.describe(steps) | {"settings": {"free": list(all_unknowns(setup, free)), "noise": noise}}
    table.attrs["version"] = __version__
    return table


def needed(
    setup: Setup, precision: float, name: str = "photons", free: Iterable[str] | None = None, noise: str | None = None
) -> pd.DataFrame:
    """The photons, or the exposure in seconds, at which each of the `limits` of a length falls to `precision` nm.

    More photons leave the background as it is; a longer exposure collects more of both. The answer is infinite
    where even 1e12 times as many are not enough.
    """
    checks.number("precision", precision, above=0)
    now = getattr(setup, checks.choice("name", name, ("photons", "exposure"))) or 1.0
    rows = _rows(setup, free, noise)

    def solve(limit: Limit, length: str) -> float:
        def surplus(log_factor: float) -> float:
            return float(np.log(max(precision / limit(setup.vary(name, now * np.exp(log_factor)))[length], 1e-300)))

        if surplus(_SEARCH[1]) < 0:
            return np.inf
        if surplus(_SEARCH[0]) > 0:
            return 0.0
        return float(now * np.exp(scipy.optimize.brentq(surplus, *_SEARCH, xtol=1e-7)))

    table = limits(setup, free, noise).filter(LENGTHS)
    if table.columns.empty:
        raise InputError(f"free={setup.unknowns(free)} holds no length that could reach {precision:g} nm")
    for row, length in table.stack().dropna().index:
        table.loc[row, length] = solve(rows[row], length)
    return table.dropna(how="all")


@dataclass(frozen=True)
class PixelChoice:
    best: float
    """The pixel size in nm with the lowest limit. It is 0 if the finest pixels tried were the best."""
    limit: float
    """That limit in nm: the rms over x, y and the emitter's place in a pixel, or for a pair that of the distance."""
    good: tuple[float, float]
    """The pixel sizes whose limit is within 5% of it."""
    table: pd.DataFrame
    """Each pixel_size tried, and its limit."""

    def advice(self, setup: Setup) -> str:
        """In two lines, with magnifications if `setup` has one."""
        (finest, coarsest), pitch = self.good, setup.camera.pixel_size * (setup.magnification or 0)

        def size(value: float) -> str:
            return f"{value:.0f} nm" + (f" (magnification {pitch / value:.0f})" if pitch else "")

        good = f"from {size(finest)} to {size(coarsest)}" if finest else f"up to {size(coarsest)}"
        best = f"The best pixel size is {size(self.best)}" if self.best else "On this camera, finer pixels are better"
        return f"{best}: the limit falls to {self.limit:.3g} nm.\nPixels {good} come within 5% of that."


def best_pixel_size(setup: Setup, free: Iterable[str] | None = None, noise: str | None = None) -> PixelChoice:
    """Coarse pixels blur the position, and fine ones each add their read noise.

    Every size tried covers the same field, and sees the same background per area.
    """
    names = all_unknowns(setup, free)
    lengths = [name for name in names if name in (("x", "y") if setup.distance is None else ("distance",))]
    if not lengths:
        raise InputError(f"free={names} must hold x or y, whose limit chooses the pixel size")
    finest = min(max(round(setup.field / (spot_radius(setup.psf, 0, setup.camera.pixel_size) / 40)), 16), 256)
    sizes = setup.field / np.unique(np.geomspace(3, finest, 48).round())[::-1]
    places = (np.arange(4) + 0.5) / 4 - 0.5
    found = []
    for size, step in zip(sizes, replace(setup, box=setup.shape[0]).sweep("pixel_size", sizes), strict=True):
        where = {"x": step.field / 2 + size * places, "y": step.field / 2 + size * places[[1, 3, 0, 2]]}
        bounds = crlb(step.psf, step.camera, step.shape, names, noise, **step.parameters | where)
        found.append(np.sqrt(np.mean([bounds[name] ** 2 for name in lengths])))
    best = int(np.argmin(found))
    if np.isinf(found[best]):
        raise InputError(f"no pixel size is best: at none does the image determine {' and '.join(lengths)}")
    good = sizes[np.array(found) <= 1.05 * found[best]]
    return PixelChoice(
        float(sizes[best]) if best else 0.0,
        float(found[best]),
        (float(good[0]) if good[0] > sizes[0] else 0.0, float(good[-1])),
        pd.DataFrame({"pixel_size": sizes, "limit": found}),
    )


def all_unknowns(setup: Setup, free: Iterable[str] | None) -> tuple[str, ...]:
    """A pair's distance is always one of them."""
    names = setup.unknowns(free)
    return names if setup.distance is None or "distance" in names else (*names, "distance")


def _single_unknowns(setup: Setup, free: Iterable[str] | None) -> tuple[str, ...]:
    """For one emitter of a pair alone."""
    names = setup.unknowns(free)
    return names if setup.distance is None else tuple(n for n in names if n not in pair_names(setup.psf)) or ("x", "y")


def _rows(setup: Setup, free: Iterable[str] | None, noise: str | None) -> dict[str, Limit]:
    """The limits that apply, each as a function of the set-up."""
    checks.instance("setup", setup, Setup, "Setup(Gaussian(130), Camera(pixel_size=100))")
    names, both = _single_unknowns(setup, free), all_unknowns(setup, free)

    def formula(function: Callable[..., Any], *method: str) -> Limit:
        return lambda s: {a: function(s.psf, s.camera, s.photons, s.background, *method, z=s.z, axis=a) for a in "xy"}

    def frem(s: Setup) -> dict[str, Any]:
        return {"distance": resolution_limit(s.psf, s.photons, s.distance or 0, angle=s.angle, tilt=s.tilt, z=s.z)}

    def prem(s: Setup) -> dict[str, Any]:
        return {"distance": crlb(s.psf, s.camera, s.shape, both, noise, **s.parameters)["distance"]}

    rows: dict[str, Limit] = {
        "flam": lambda s: flam(s.psf, s.photons, s.z),
        "plam": lambda s: crlb(s.psf, s.camera, s.shape, names, noise, **s.single().parameters),
        "least_squares": lambda s: sandwich(s.psf, s.camera, s.shape, names, **s.single().parameters).std,
    }
    if not has_profile(setup.psf):
        del rows["flam"]
        return rows if setup.distance is None else rows | {"prem": prem}
    if not (isinstance(setup.psf, BornWolf) and setup.z) and not getattr(setup.psf, "angle", 0):
        rows |= {"thompson": formula(thompson)} | {f"mortensen_{m}": formula(mortensen, m) for m in ("mle", "lsq")}
    return rows if setup.distance is None else rows | {"frem": frem, "prem": prem}
