"""Choosing a study's true PSF and its estimators from its options."""

from collections.abc import Sequence
from dataclasses import replace

from punctum.errors import Argument, InputError
from punctum.imaging.noise import LAWS
from punctum.options.psf import PsfOptions, model_name
from punctum.options.setup import SetupOptions
from punctum.psf import Airy, Gaussian, Psf
from punctum.study.estimator import STAND_INS, Estimator
from punctum.study.paper import PAPER
from punctum.support import checks


def with_paper_defaults(optics: PsfOptions, scene: SetupOptions) -> tuple[PsfOptions, SetupOptions]:
    """Fills in the paper's wavelength, NA and pixel size, where no option stands for them."""
    assert isinstance(PAPER.psf, Airy)
    if optics.sigma is None and optics.file is None:
        if optics.wavelength is None:
            optics = replace(optics, wavelength=PAPER.psf.wavelength)
        if optics.na is None:
            optics = replace(optics, na=PAPER.psf.na)
    if scene.pixel_size is None and scene.pitch is None and scene.magnification is None:
        scene = replace(scene, pixel_size=PAPER.camera.pixel_size)
    return optics, scene


def true_and_fitted_psf(
    optics: PsfOptions, *, fit_model: str | None, fit_sigma: float | None
) -> tuple[Psf, Psf | str | None]:
    """The PSF that is simulated, and the one that is fitted as `Estimator` takes it."""
    kind = None if fit_model is None else model_name("fit_model", fit_model)
    if fit_sigma is not None:
        if kind not in (None, "gaussian"):
            problem = f" is of no use to the {kind} model; use "
            raise InputError(Argument("fit_sigma", fit_sigma), problem, Argument("width_ratio"))
        return optics.psf(), Gaussian(checks.number("fit_sigma", fit_sigma, above=0))
    if kind is None or kind in STAND_INS:
        return optics.psf(), kind
    if optics.file is not None:
        problem = " cannot stand in for a calibration; use gaussian or airy"
        raise InputError(Argument("fit_model", fit_model), problem)

    # The options now describe two models, and each takes its own.
    true_psf = optics.only(optics.kind).psf()
    if kind == optics.kind:
        return true_psf, None
    return true_psf, optics.only(kind).psf()


def named_estimators(
    estimators: Sequence[str], *, free: list[str] | None, psf: Psf | str | None, width_ratio: float
) -> list[Estimator]:
    """An estimator for each name: "mle", "lsq", or a noise law, which stands for maximum likelihood under that law."""
    chosen = []
    for name in estimators:
        checks.choice("estimators", name, ("mle", "lsq", *LAWS))
        if name in LAWS:
            chosen.append(Estimator(method="mle", noise=name, free=free, psf=psf, width_ratio=width_ratio))
        else:
            chosen.append(Estimator(method=name, free=free, psf=psf, width_ratio=width_ratio))
    return chosen
