"""The seven figures of Abraham, Ram, Chao, Ward and Ober, Optics Express 17, 23352 (2009), for any microscope."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS, free_names
from punctum.psf import Airy
from punctum.study.comparison import compare
from punctum.study.estimator import Estimator, stand_in
from punctum.study.record import ComparisonRecord, PaperRecord
from punctum.support import checks
from punctum.theory import Setup, flam, thompson
from punctum.theory.profiles import gaussian_widths
from punctum.theory.setup import nearest_odd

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
_PLACES = 13  # across a pixel
_SMALLEST_BOX = 5
# Figure 3 needs some of both, and takes these if the set-up has none.
_READ_NOISE = 4.0
_BACKGROUND = 2
_NOISE_FACTORS = (0.25, 0.5, 1, 2, 3, 4)


@dataclass(frozen=True)
class _Panel:
    title: str
    setup: Setup
    swept: str
    values: ArrayLike
    estimators: tuple[Estimator, ...]


def paper_box(setup: Setup) -> int:
    """The odd number of pixels that comes nearest to the paper's field, in units of the spot's width."""
    return max(nearest_odd(PAPER.field * _relative_width(setup) / setup.camera.pixel_size), _SMALLEST_BOX)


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
            raise InputError(
                Argument(name, getattr(setup, name)), ", but the paper's figures are of one emitter in focus"
            )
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
            _add_formulas(table, panel.setup)
        tables.append(table)
        if progress:
            progress(done, len(panels))
    records = {panel.title: cast(ComparisonRecord, table.attrs) for panel, table in zip(panels, tables, strict=True)}
    result = pd.concat(tables, ignore_index=True)
    result.attrs = cast(dict[str, Any], PaperRecord(title=f"{number}. {FIGURES[number][1]}", seed=seed, panels=records))
    return result


def _add_formulas(table: pd.DataFrame, setup: Setup) -> None:
    """Adds Thompson's formula and the FLAM to a sweep of the pixel size."""
    steps = [setup.vary("pixel_size", size) for size in table.value]
    is_position = table.parameter.isin(["x", "y"])
    formula = [thompson(step.psf, step.camera, step.photons, step.background) for step in steps]
    table["thompson"] = np.where(is_position, formula, np.nan)
    table["flam"] = np.where(is_position, flam(setup.psf, setup.photons)["x"], np.nan)


def _with_own_width(estimator: Estimator, setup: Setup) -> Estimator:
    """A figure fits both profiles, so a free "alpha" or "sigma" is the width of whichever is fitted."""
    width = "alpha" if "alpha" in estimator.fitted(setup.psf).own_names else "sigma"
    free = (width if name in ("alpha", "sigma") else name for name in estimator.free or ())
    return replace(estimator, free=dict.fromkeys(free))


def _panels(number: int, setup: Setup, free: tuple[str, ...]) -> Iterator[_Panel]:
    airy = replace(setup, psf=stand_in(setup.psf, "airy"))
    gaussian = replace(setup, psf=stand_in(setup.psf, "gaussian"))
    both = Estimator("mle", free=free), Estimator("lsq", free=free)
    pixel = setup.camera.pixel_size
    simple_sweeps: dict[int, tuple[str, ArrayLike]] = {
        1: ("photons", _PHOTONS),
        2: ("background", _BACKGROUNDS),
        4: ("x", np.linspace(-pixel / 2, pixel / 2, _PLACES)),
        5: ("width_ratio", _RATIOS),
    }
    if number in simple_sweeps:
        yield _Panel("Airy", airy, *simple_sweeps[number], both)
        yield _Panel("Gaussian", gaussian, *simple_sweeps[number], both)
    elif number == 3:
        yield from _read_noise_panels(airy, free)
    elif number == 6:
        yield from _wrong_profile_panels(airy, both, free)
    else:
        dimmer = _dimmer(airy)
        sizes = np.union1d(np.round(np.multiply(_PIXELS, _relative_width(airy)), 1), pixel)
        yield _Panel(f"Airy, {dimmer.photons:g} photons", dimmer, "pixel_size", sizes, both)


def _read_noise_panels(airy: Setup, free: tuple[str, ...]) -> Iterator[_Panel]:
    exact, fast = ("emccd", "excess_noise") if airy.camera.excess > 1 else ("poisson_gaussian", "shifted_poisson")
    estimators = (
        Estimator("mle", noise=exact, free=free, label="MLE, exact"),
        Estimator("mle", noise=fast, free=free, label="MLE, approximate"),
        Estimator("lsq", free=free),
    )
    stated = 0 if airy.camera.read_noise is None else airy.camera.read_noise
    noise = float(np.asarray(stated).mean()) or _READ_NOISE
    noisy = airy.vary("read_noise", noise)
    yield _Panel(f"Airy, read noise {noise:g}", noisy, "background", _BACKGROUNDS, estimators)
    lit = airy.vary("background", airy.background or _BACKGROUND)
    yield _Panel(
        f"Airy, background {lit.background:g}", lit, "read_noise", noise * np.array(_NOISE_FACTORS), estimators
    )


def _wrong_profile_panels(airy: Setup, estimators: tuple[Estimator, ...], free: tuple[str, ...]) -> Iterator[_Panel]:
    wrong = tuple(replace(estimator, psf="gaussian", label=estimator.name) for estimator in estimators)
    sigma = float(gaussian_widths(airy.psf)[0])
    widths = sigma * np.array(_RATIOS[2:])
    dimmer = _dimmer(airy)
    yield _Panel(f"Fitted sigma {sigma:.0f} nm", airy, "photons", _PHOTONS, wrong)
    yield _Panel(f"{dimmer.photons:g} photons", dimmer, "fit_sigma", widths, wrong)
    if not {"photons", "background"} <= set(free):
        wrong = tuple(replace(estimator, free=dict.fromkeys([*free, *BASIC_PARAMETERS])) for estimator in wrong)
        yield _Panel("The same, photons and background fitted", dimmer, "fit_sigma", widths, wrong)


def _dimmer(setup: Setup) -> Setup:
    return setup.vary("photons", setup.photons / 2)
