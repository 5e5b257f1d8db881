"""The seven figures of Abraham, Ram, Chao, Ward and Ober, Optics Express 17, 23352 (2009), for any microscope."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS, free_names
from punctum.psf import Airy
from punctum.study.comparison import compare
from punctum.study.estimator import Estimator, stand_in
from punctum.support import checks
from punctum.theory import Setup, flam, thompson
from punctum.theory.profiles import gaussian_widths

PAPER = Setup(Airy(520, 1.3), Camera(pixel_size=130), photons=1000, box=13)
"""The paper's microscope."""

FIGURES = {
    1: ("photons", "Maximum likelihood against least squares, by photons"),
    2: ("background", "Maximum likelihood against least squares, by background"),
    3: ("read_noise", "Maximum likelihood against least squares, with read noise"),
    4: ("position", "Maximum likelihood against least squares, by position in the pixel"),
    5: ("wrong_width", "Fits with the wrong width"),
    6: ("wrong_profile", "A Gaussian fitted to an Airy pattern"),
    7: ("pixel_size", "Thompson's formula against the PLAM, by pixel size"),
}
"""By number, a short name and a title."""

_START = 3.0  # nm from the truth
_PHOTONS = (50, 100, 200, 500, 1000, 2000, 5000)
_BACKGROUNDS = (0, 2, 5, 10, 20, 50, 100, 200)
_RATIOS = (0.5, 0.625, 0.75, 0.875, 1, 1.125, 1.25, 1.5, 1.75, 2)
_PIXELS = (10, 20, 40, 65, 80, 100, 115, 130, 145, 160, 180, 200, 240, 280)  # nm, for a spot as wide as the paper's


@dataclass(frozen=True)
class _Panel:
    title: str
    setup: Setup
    swept: str
    values: ArrayLike
    estimators: tuple[Estimator, ...]


def paper_box(setup: Setup) -> int:
    """The odd number of pixels that comes nearest to the paper's field, in units of the spot's width."""
    return max(2 * round((PAPER.field * _relative_width(setup) / setup.camera.pixel_size - 1) / 2) + 1, 5)


def _relative_width(setup: Setup) -> float:
    return float(np.max(gaussian_widths(setup.psf)) / gaussian_widths(PAPER.psf)[0])


def paper_figure(
    number: int,
    setup: Setup = PAPER,
    n: int = 2000,
    seed: int | None = None,
    *,
    free: Iterable[str] = ("x", "y"),
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """The numbers of one of the `FIGURES`, for `figures.draw_comparison`.

    The spots are the Airy pattern and the Gaussian that are as wide as the set-up's PSF in focus. As in the paper,
    only x and y are fitted unless `free` says otherwise; fits start 3 nm from the truth.

    Returns
    -------
    DataFrame
        The columns of `compare`, after the ``panel``, the name of what it has ``swept``, and that one's ``value``.
        Figure 7 adds ``thompson`` and ``flam``.
    """
    checks.whole("number", number, 1, len(FIGURES))
    checks.instance("setup", setup, Setup, "Setup(Airy(520, 1.3), Camera(pixel_size=130))")
    for name in ("z", "distance"):
        if getattr(setup, name):
            raise InputError(f"{name}={getattr(setup, name):g}, but the paper's figures are of one emitter in focus")
    panels = list(_panels(number, replace(setup, box=setup.box or paper_box(setup)), free_names(free)))
    streams = np.random.default_rng(None if seed is None else [seed, number]).spawn(len(panels))
    tables = []
    for done, (panel, rng) in enumerate(zip(panels, streams, strict=True), 1):
        sweep = {panel.swept: panel.values}
        estimators = [_with_own_width(estimator, panel.setup) for estimator in panel.estimators]
        table = compare(panel.setup, estimators, sweep, n, rng, start=_START, threads=threads)
        table = table.rename(columns={panel.swept: "value"})
        table.insert(0, "swept", panel.swept)
        table.insert(0, "panel", panel.title)
        if number == 7:
            steps = [panel.setup.vary("pixel_size", size) for size in table.value]
            is_position = table.parameter.isin(["x", "y"])
            formula = [thompson(step.psf, step.camera, step.photons, step.background) for step in steps]
            table["thompson"] = np.where(is_position, formula, np.nan)
            table["flam"] = np.where(is_position, flam(panel.setup.psf, panel.setup.photons)["x"], np.nan)
        tables.append(table)
        if progress:
            progress(done, len(panels))
    records: dict[str, Any] = {panel.title: table.attrs for panel, table in zip(panels, tables, strict=True)}
    result = pd.concat(tables, ignore_index=True)
    result.attrs = {"title": f"{number}. {FIGURES[number][1]}", "seed": seed, "panels": records}
    return result


def _with_own_width(estimator: Estimator, setup: Setup) -> Estimator:
    """A figure fits both profiles, so a free "alpha" or "sigma" is the width of whichever is fitted."""
    width = "alpha" if isinstance(estimator.fitted(setup.psf), Airy) else "sigma"
    free = (width if name in ("alpha", "sigma") else name for name in estimator.free or ())
    return replace(estimator, free=dict.fromkeys(free))


def _panels(number: int, setup: Setup, free: tuple[str, ...]) -> Iterator[_Panel]:
    airy, gaussian = (replace(setup, psf=stand_in(setup.psf, kind)) for kind in ("airy", "gaussian"))
    both = Estimator("mle", free=free), Estimator("lsq", free=free)
    pixel = setup.camera.pixel_size
    dimmer = airy.vary("photons", setup.photons / 2)
    plain: dict[int, tuple[str, ArrayLike]] = {
        1: ("photons", _PHOTONS),
        2: ("background", _BACKGROUNDS),
        4: ("x", np.linspace(-pixel / 2, pixel / 2, 13)),
        5: ("width_ratio", _RATIOS),
    }
    if number in plain:
        yield _Panel("Airy", airy, *plain[number], both)
        yield _Panel("Gaussian", gaussian, *plain[number], both)
    elif number == 3:
        exact, fast = ("emccd", "excess_noise") if setup.camera.excess > 1 else ("poisson_gaussian", "shifted_poisson")
        laws = Estimator("mle", exact, free, label="MLE, exact"), Estimator("mle", fast, free, label="MLE, approximate")
        noise = float(np.asarray(0 if setup.camera.read_noise is None else setup.camera.read_noise).mean()) or 4.0
        noisy, lit = airy.vary("read_noise", noise), airy.vary("background", setup.background or 2)
        yield _Panel(f"Airy, read noise {noise:g}", noisy, "background", _BACKGROUNDS, (*laws, both[1]))
        noises = noise * np.array([0.25, 0.5, 1, 2, 3, 4])
        yield _Panel(f"Airy, background {lit.background:g}", lit, "read_noise", noises, (*laws, both[1]))
    elif number == 6:
        wrong = tuple(replace(estimator, psf="gaussian", label=estimator.name) for estimator in both)
        sigma = float(gaussian_widths(airy.psf)[0])
        widths = sigma * np.array(_RATIOS[2:])
        yield _Panel(f"Fitted sigma {sigma:.0f} nm", airy, "photons", _PHOTONS, wrong)
        yield _Panel(f"{dimmer.photons:g} photons", dimmer, "fit_sigma", widths, wrong)
        if not {"photons", "background"} <= set(free):
            wrong = tuple(replace(estimator, free=dict.fromkeys([*free, *BASIC_PARAMETERS])) for estimator in wrong)
            yield _Panel("The same, photons and background fitted", dimmer, "fit_sigma", widths, wrong)
    else:
        sizes = np.union1d(np.round(np.multiply(_PIXELS, _relative_width(airy)), 1), pixel)
        yield _Panel(f"Airy, {dimmer.photons:g} photons", dimmer, "pixel_size", sizes, both)
