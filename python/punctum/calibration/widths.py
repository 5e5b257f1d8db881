"""The widths of the average bead against z, and the astigmatic curves through them."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import least_squares, leastsq

from punctum.calibration.averaging import Average
from punctum.errors import Argument, InputError
from punctum.psf import Astigmatic
from punctum.support.types import Floats

BACKGROUND = 0.05
"""A typical molecule's background, as a share of its peak. Pixels are weighed as in the fit of such a one."""

_MAX_PLANES = 41  # ample for curves of nine parameters
_LEAST_ANGLE = math.radians(0.5)  # below it, the faster separable model serves as well
_PIXEL_VARIANCE = 1 / 12  # what a pixel's own width adds, in square pixels
_LEAST_VARIANCE = 0.01
_VARIANCE_PER_BRIGHT = 1.4  # a Gaussian's variance over the squared radius of its pixels above half the peak...
_VARIANCE_OF_ONE = 0.3  # ...and a start if that is one pixel

_MOST_MISFIT = 0.35  # empirical: astigmatic beads differ less from a Gaussian, and lobed ones more
_LEAST_ASTIGMATISM = 0.05  # the log of the widths' ratio, which must be reached both ways...
_ASTIGMATIC_PLANES = 0.1  # ...in such a share of the planes
_USUAL_DEPTH = 400  # nm of focal depth, to start from
_LEAST_DEPTH = 20
_SHAPE_PRIOR = 0.02  # draws the higher terms to zero, which a short stack leaves open
_CLOSE_FIT = 0.05  # the rms share by which a cylindrical lens's widths miss their curves


def measure_widths(mean: Average, pixel_size: float) -> tuple[pd.DataFrame, float]:
    """A table of z, sigma_x, sigma_y and a Gaussian's misfit, and the angle of the axes along which the widths lie."""
    planes = np.unique(np.linspace(0, len(mean.z) - 1, _MAX_PLANES).round().astype(int))
    y, x = np.indices(mean.samples.shape[1:]) + 0.5
    background = BACKGROUND * mean.samples.max()
    fits = [_fit_plane(mean.samples[plane], x - mean.centre[0], y - mean.centre[1], background) for plane in planes]
    xx, yy, xy, misfit = np.transpose(fits)

    # The stretch turns twice as fast as the axes do. Squared, it is the same on both sides of the focus.
    stretch = xx - yy + 2j * xy
    angle = float(np.angle(np.sum((stretch / (xx + yy)) ** 2))) / 4
    if abs(angle) <= _LEAST_ANGLE:
        angle = 0.0
    difference = np.real(stretch * np.exp(-2j * angle))
    variances = (xx + yy + [difference, -difference]) / 2 - _PIXEL_VARIANCE
    sigma_x, sigma_y = pixel_size * np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
    return pd.DataFrame({"z": mean.z[planes], "sigma_x": sigma_x, "sigma_y": sigma_y, "misfit": misfit}), angle


def _fit_plane(image: Floats, x: Floats, y: Floats, background: float) -> tuple[float, float, float, float]:
    """The covariances xx, yy and xy of the nearest Gaussian, and its relative residual.

    The fit's a, b and shear form the Cholesky factor of the inverse covariance, which therefore stays positive.
    """
    weights = 1 / np.sqrt(np.maximum(image, 0) + background)

    def residuals(parameters: Floats) -> Floats:
        height, floor, x0, y0, a, b, shear = parameters
        exponent = (a * (x - x0) + shear * (y - y0)) ** 2 + (b * (y - y0)) ** 2
        return np.asarray((height * np.exp(-exponent / 2) + floor - image) * weights).ravel()

    def jacobian(parameters: Floats) -> Floats:
        height, _, x0, y0, a, b, shear = parameters
        dx = x - x0
        dy = y - y0
        u = a * dx + shear * dy
        v = b * dy
        gaussian = np.exp(-(u**2 + v**2) / 2) * weights
        by_u = -height * gaussian * u
        by_v = -height * gaussian * v
        columns = gaussian, weights, -a * by_u, -shear * by_u - b * by_v, by_u * dx, by_v * dy, by_u * dy
        return np.reshape(columns, (len(parameters), -1))

    is_bright = image >= image.max() / 2
    inverse_sigma = 1 / math.sqrt(_VARIANCE_PER_BRIGHT * (x[is_bright].var() + y[is_bright].var()) + _VARIANCE_OF_ONE)
    start = [image.max(), 0, 0, 0, inverse_sigma, inverse_sigma, 0]
    # With its full output, it does not warn of a plane that is far from any Gaussian.
    found, *_ = leastsq(residuals, start, Dfun=jacobian, full_output=True, col_deriv=True, xtol=1e-5, maxfev=100)
    a, b, shear = found[4:]
    factor = np.array([[a, shear], [0, b]])
    flattest = np.eye(2) / (10 * x.size)  # a blank plane gets a width of about three boxes, and not an infinite one
    covariance = np.linalg.inv(factor.T @ factor + flattest)
    misfit = np.linalg.norm(residuals(found) / weights.ravel()) / np.linalg.norm(image)
    return covariance[0, 0], covariance[1, 1], covariance[0, 1], float(misfit)


def fit_astigmatic(widths: pd.DataFrame, angle: float) -> tuple[Astigmatic, float]:
    """The PSF, and the z midway between its foci, which becomes its zero."""
    z = widths.z.to_numpy()
    sigma = widths[["sigma_x", "sigma_y"]].to_numpy().T
    spline = Argument("model", "spline")
    misfit = widths.misfit.median()
    if misfit > _MOST_MISFIT:
        raise InputError(f"the beads differ from a Gaussian by {misfit:.0%}; use ", spline)
    lowest, highest = np.quantile(np.log(sigma[0] / sigma[1]), [_ASTIGMATIC_PLANES, 1 - _ASTIGMATIC_PLANES])
    if min(highest, -lowest) < _LEAST_ASTIGMATISM:
        raise InputError("the beads' two widths do not cross, so they are not astigmatic; use ", spline)

    def residuals(parameters: Floats) -> Floats:
        """The parameters are those of `Astigmatic` in their order, and then the focus."""
        sigma0, (gamma, depth), a, b, focus = np.split(parameters, [2, 4, 6, 8])
        defocus = (z - focus - [[gamma], [-gamma]]) / depth
        variance = sigma0[:, None] ** 2 * (1 + defocus**2 * (1 + defocus * (a[:, None] + defocus * b[:, None])))
        return np.concatenate([(variance / sigma**2 - 1).ravel(), _SHAPE_PRIOR * a, _SHAPE_PRIOR * b])

    focus_x, focus_y = z[np.argmin(sigma, axis=1)]
    start = [*sigma.min(axis=1), (focus_x - focus_y) / 2, _USUAL_DEPTH, 0, 0, 0, 0, 0]
    lower = [1, 1, -np.inf, _LEAST_DEPTH, *[-np.inf] * 5]
    *parameters, focus = least_squares(residuals, start, bounds=(lower, np.inf), x_scale="jac").x
    psf = Astigmatic(*parameters, z_range=(z[0] - focus, z[-1] - focus))
    return replace(psf, angle=angle), float(focus)


def astigmatic_focus(widths: pd.DataFrame) -> float:
    """The z midway between two foci that lie within the stack, or 0 if the widths are not a cylindrical lens's."""
    try:
        psf, focus = fit_astigmatic(widths, 0)
    except InputError:
        return 0
    z = widths.z.to_numpy() - focus
    misses = np.array(psf.widths(z)[:2]) / widths[["sigma_x", "sigma_y"]].to_numpy().T - 1
    fits_closely = np.sqrt(np.mean(misses**2)) < _CLOSE_FIT
    has_both_foci = abs(psf.gamma) < min(-z[0], z[-1])
    return focus if fits_closely and has_both_foci else 0
