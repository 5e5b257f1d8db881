"""The widths of the average bead against z, and the astigmatic curves through them."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from punctum.calibration.averaging import Average
from punctum.errors import InputError
from punctum.psf import Astigmatic
from punctum.support.types import Floats

_MAX_PLANES = 41
_LEAST_ANGLE = math.radians(0.5)  # below it, the faster separable model serves as well
BACKGROUND = 0.05  # of the peak: pixels are weighed as in the fit of a typical molecule


def measure_widths(mean: Average, pixel_size: float) -> tuple[pd.DataFrame, float]:
    """z, sigma_x, sigma_y and the misfit of a Gaussian; and the angle of the axes along which the widths lie."""
    planes = np.unique(np.linspace(0, len(mean.z) - 1, _MAX_PLANES).round().astype(int))
    y, x = np.indices(mean.samples.shape[1:]) + 0.5
    fits = [
        _fit_plane(mean.samples[plane], x - mean.centre[0], y - mean.centre[1], BACKGROUND * mean.samples.max())
        for plane in planes
    ]
    xx, yy, xy, misfit = np.transpose(fits)
    stretch = xx - yy + 2j * xy  # turns twice as fast as the axes do
    angle = float(np.angle(np.sum((stretch / (xx + yy)) ** 2))) / 4
    angle *= abs(angle) > _LEAST_ANGLE
    along = np.real(stretch * np.exp(-2j * angle))
    sigma = pixel_size * np.sqrt(np.maximum((xx + yy + [along, -along]) / 2 - 1 / 12, 0.01))
    return pd.DataFrame({"z": mean.z[planes], "sigma_x": sigma[0], "sigma_y": sigma[1], "misfit": misfit}), angle


def _fit_plane(image: Floats, x: Floats, y: Floats, background: float) -> tuple[float, float, float, float]:
    """The covariance of the nearest Gaussian, and its relative residual."""
    weights = 1 / np.sqrt(np.maximum(image, 0) + background)

    def rest(values: Floats) -> Floats:
        height, floor, x0, y0, a, b, shear = values
        exponent = (a * (x - x0) + shear * (y - y0)) ** 2 + (b * (y - y0)) ** 2
        return np.asarray((height * np.exp(-exponent / 2) + floor - image) * weights).ravel()

    def slopes(values: Floats) -> Floats:
        height, _, x0, y0, a, b, shear = values
        dx, dy = x - x0, y - y0
        u, v = a * dx + shear * dy, b * dy
        bell = np.exp(-(u**2 + v**2) / 2) * weights
        by_u, by_v = -height * bell * u, -height * bell * v
        columns = bell, weights, -a * by_u, -shear * by_u - b * by_v, by_u * dx, by_v * dy, by_u * dy
        return np.reshape(columns, (len(values), -1)).T

    bright = image >= image.max() / 2
    inverse = 1 / math.sqrt(1.4 * (x[bright].var() + y[bright].var()) + 0.3)
    start = [image.max(), 0, 0, 0, inverse, inverse, 0]
    found = least_squares(rest, start, slopes, method="lm", xtol=1e-5, max_nfev=100)
    a, b, shear = found.x[4:]
    factor = np.array([[a, shear], [0, b]])
    covariance = np.linalg.inv(factor.T @ factor + np.eye(2) / (10 * x.size))
    misfit = np.linalg.norm(found.fun / weights.ravel()) / np.linalg.norm(image)
    return covariance[0, 0], covariance[1, 1], covariance[0, 1], float(misfit)


def fit_astigmatic(widths: pd.DataFrame, angle: float) -> tuple[Astigmatic, float]:
    """The PSF, and the z midway between its foci, which becomes its zero."""
    z, sigma = widths.z.to_numpy(), widths[["sigma_x", "sigma_y"]].to_numpy().T
    if (misfit := widths.misfit.median()) > 0.35:
        raise InputError(f"the beads differ from a Gaussian by {misfit:.0%}; use model='spline' (--model spline)")
    ratio = np.log(sigma[0] / sigma[1])
    if min(np.quantile(ratio, 0.9), -np.quantile(ratio, 0.1)) < 0.05:
        raise InputError("the beads' two widths do not cross, so they are not astigmatic; use model='spline'")

    def rest(values: Floats) -> Floats:
        sigma0, (gamma, depth), a, b, focus = np.split(values, [2, 4, 6, 8])
        u = (z - focus - [[gamma], [-gamma]]) / depth
        square = sigma0[:, None] ** 2 * (1 + u**2 * (1 + u * (a[:, None] + u * b[:, None])))
        return np.concatenate([(square / sigma**2 - 1).ravel(), 0.02 * a, 0.02 * b])  # which a short stack leaves open

    narrowest = z[np.argmin(sigma, axis=1)]
    start = [*sigma.min(axis=1), (narrowest[0] - narrowest[1]) / 2, 400, 0, 0, 0, 0, 0]
    lower = [1, 1, -np.inf, 20, *[-np.inf] * 5]
    *values, focus = least_squares(rest, start, bounds=(lower, np.inf), x_scale="jac").x
    psf = Astigmatic(*values, z_range=(z[0] - focus, z[-1] - focus))
    return replace(psf, angle=angle), float(focus)


def astigmatic_focus(widths: pd.DataFrame) -> float:
    """The z midway between two foci that lie within the stack, or 0 if the widths are not a cylindrical lens's."""
    try:
        psf, focus = fit_astigmatic(widths, 0)
    except ValueError:
        return 0
    z = widths.z.to_numpy() - focus
    misses = np.array(psf.widths(z)[:2]) / widths[["sigma_x", "sigma_y"]].to_numpy().T - 1
    return focus if np.sqrt(np.mean(misses**2)) < 0.05 and abs(psf.gamma) < min(-z[0], z[-1]) else 0
