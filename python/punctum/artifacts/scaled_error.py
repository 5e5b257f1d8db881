"""SQUIRREL: Culley et al., Nature Methods 15, 263 (2018)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from punctum.artifacts import robust
from punctum.artifacts.comparison import Comparison, common_fields
from punctum.artifacts.inputs import Superres, Widefield
from punctum.artifacts.projection import NARROWEST
from punctum.artifacts.registration import Pair, register


@dataclass(frozen=True, eq=False)
class SquirrelResult(Comparison):
    """`degraded` is the closest match by least squares, and `error_map` its distance from `widefield`.

    Attributes
    ----------
    rsp : float
        The resolution-scaled Pearson coefficient, which is also the `score`.
    rse : float
        The resolution-scaled error: the root mean square of the map, in the units of the wide-field image.
    """

    rse: float

    map_label = "SQUIRREL error"

    @property
    def rsp(self) -> float:
        return self.score


def squirrel(
    widefield: Widefield,
    superres: Superres,
    *,
    fwhm: float | None = None,
    pixel_size: float | None = None,
    threads: int | None = None,
) -> SquirrelResult:
    """The error map of SQUIRREL, after registration. It counts haze and uneven brightness as errors.

    Parameters
    ----------
    widefield, superres, pixel_size, threads
        As for `find`.
    fwhm : float, optional
        Of the blur, in nm. By default it is fitted.
    """
    pair = register(widefield, superres, pixel_size, threads)
    return scaled_error(pair, None if fwhm is None else pair.sigma_of(fwhm))


def scaled_error(pair: Pair, sigma: float | None) -> SquirrelResult:
    """Runs `squirrel` on a pair that is registered. Without a `sigma` in pixels, the blur is fitted."""

    def misfit(log_sigma: float) -> float:
        return -robust.correlation(pair.wide, pair.projection(math.exp(log_sigma))(pair.fine))

    if sigma is None:
        # The search reaches further up than down, since here haze counts as blur. It ends at 0.2% of sigma.
        bounds = math.log(max(pair.sigma / 2, NARROWEST)), math.log(3 * pair.sigma)
        sigma = math.exp(minimize_scalar(misfit, bounds=bounds, method="bounded", options={"xatol": 2e-3}).x)
    blurred = pair.projection(sigma)(pair.fine)
    rsp = robust.correlation(pair.wide, blurred)
    degraded = (blurred - blurred.mean()) * np.float32(rsp * pair.wide.std() / blurred.std()) + pair.wide.mean()
    error = np.abs(pair.wide - degraded)
    unit = pair.reference.unit
    rse = unit * math.sqrt(np.square(error).mean())
    return SquirrelResult(score=rsp, rse=rse, **common_fields(pair, sigma, unit * error, degraded))
