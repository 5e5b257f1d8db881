"""The best exposure for details of several sizes, as one table."""

from collections.abc import Sequence

import pandas as pd

from punctum.deconvolution.exposure import best_exposure, fused_snr
from punctum.errors import Argument, InputError
from punctum.psf import Psf
from punctum.support import checks

_USUAL_PERIODS = (4, 2, 1.3)  # times the finest that the optics pass: from easy to barely resolved
_LEAST_CONTRAST = 1e-6  # a transfer below this is the rounding error of one that is 0


def plan_exposure(
    photons: float, psf: Psf | None = None, *, detail: Sequence[float] | None = None, lifetime: float | None = None
) -> pd.DataFrame:
    """The least noisy exposure of a sample that bleaches, for coarse structure and for each size of detail.

    Parameters
    ----------
    photons : float
        Detected from an emitter, on average, until it bleaches.
    psf : Psf, optional
        Without it, the table has only the row "coarse".
    detail : sequence of float, optional
        The periods of the details, in nm. By default there are three, which span what the PSF resolves.
    lifetime : float, optional
        The mean time until an emitter bleaches, in seconds.

    Returns
    -------
    DataFrame
        A row for each size, with the ``contrast`` that the optics leave of it, the best exposure in ``lifetimes`` (and
        in ``seconds``, given `lifetime`), the ``SNR`` of one emitter at that exposure, and the ``SNR fused``.
    """
    if lifetime is not None:
        lifetime = checks.number("lifetime", lifetime, above=0)
    contrasts = {"coarse": 1.0}
    if psf is not None:
        contrasts |= _contrasts(psf, detail)
    elif detail:
        raise InputError(Argument("detail"), " needs ", Argument("psf"))

    rows = {}
    for name, contrast in contrasts.items():
        best = best_exposure(photons, contrast)
        row = {"contrast": contrast, "lifetimes": best.lifetimes}
        if lifetime is not None:
            row["seconds"] = best.lifetimes * lifetime
        row["SNR"] = best.snr
        row["SNR fused"] = float(fused_snr(photons, contrast))
        rows[name] = row
    return pd.DataFrame(rows).T


def _contrasts(psf: Psf, periods: Sequence[float] | None) -> dict[str, float]:
    if not periods:
        periods = [float(f"{psf.finest_period() * times:.2g}") for times in _USUAL_PERIODS]
    contrasts = {}
    for period in periods:
        contrast = psf.transfer_at(checks.number("detail", period, above=0))
        if contrast < _LEAST_CONTRAST:
            problem = f" does not pass optics that resolve {psf.finest_period():.0f} nm"
            raise InputError(Argument("detail", period), problem)
        contrasts[f"{period:g} nm"] = contrast
    return contrasts
