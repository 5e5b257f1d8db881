"""Expected images. A model is a function of the image's shape, the pixel size and named parameters in nm."""

from functools import cache

import numpy as np
from scipy.special import j0, j1, ndtr


def _gaussian_axis(pixels, pixel_size, centre, sigma):
    edges = (np.arange(pixels + 1) * pixel_size - centre) / sigma
    return np.where(edges[:-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))


def gaussian(shape, pixel_size, x, y, photons, background, sigma=None, sigma_x=None, sigma_y=None):
    across = _gaussian_axis(shape[1], pixel_size, x, sigma or sigma_x)
    down = _gaussian_axis(shape[0], pixel_size, y, sigma or sigma_y)
    return background + photons * np.outer(down, across)


def gradients(image, values, free):
    """Of `image(**values)` by five-point differences, as (rows, columns, parameters)."""

    def by(name):
        step = {"photons": 1, "background": 1, "alpha": 1e-6, "angle": 1e-3, "tilt": 1e-3, "imbalance": 1e-3}.get(
            name, 0.02
        )
        at = [image(**values | {name: values[name] + k * step}) for k in (-2, -1, 1, 2)]
        return (at[0] - at[3] + 8 * (at[2] - at[1])) / (12 * step)

    return np.stack([by(name) for name in free], axis=-1)


def astigmatic(shape, pixel_size, curves, x, y, z, photons, background):
    """`curves` holds sigma0, focus, depth, a and b for each axis."""
    sigma_x, sigma_y = (
        sigma0 * np.sqrt(np.polyval([b, a, 1, 0, 1], (z - focus) / depth)) for sigma0, focus, depth, a, b in curves
    )
    return gaussian(shape, pixel_size, x, y, photons, background, None, sigma_x, sigma_y)


@cache
def unit_rule(nodes):
    at, weights = np.polynomial.legendre.leggauss(nodes)
    return (at + 1) / 2, weights / 2


def diffraction(shape, pixel_size, x, y, photons, background, alpha, z=0, phase_per_nm=0):
    """Born and Wolf's pupil integral at Gauss-Legendre nodes in each pixel."""
    at, weights = unit_rule(7)
    down, across = ((np.arange(side)[:, None] + at) * pixel_size - c for side, c in zip(shape, (y, x), strict=True))
    radius = alpha * np.hypot(down[:, :, None, None], across)
    if z == 0:
        field = j1(radius + 1e-30) / (radius + 1e-30)
    else:
        rho, pupil = unit_rule(int(radius.max() / 3 + abs(phase_per_nm * z)) + 14)
        field = j0(radius[..., None] * rho) @ (pupil * rho * np.exp(1j * phase_per_nm * z * rho**2))
    density = (alpha * pixel_size * np.abs(field)) ** 2 / np.pi
    return background + photons * np.einsum("ricj,i,j->rc", density, weights, weights)


def pair(one, x, y, photons, background, distance, angle, imbalance=0, tilt=np.pi / 2, **shared):
    """`one` is the image of a single emitter."""
    image = background
    for side in (-1, 1):
        arm = side * distance / 2 * np.array([np.sin(tilt) * np.cos(angle), np.sin(tilt) * np.sin(angle), np.cos(tilt)])
        own = shared | ({"z": shared["z"] + arm[2]} if "z" in shared else {})
        image = image + one(x=x + arm[0], y=y + arm[1], photons=photons * (1 + side * imbalance), background=0, **own)
    return image
