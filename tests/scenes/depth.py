"""3D PSFs computed without punctum, and stacks of beads. Lengths are in nm, and pixels are 100 nm."""

from functools import cache

import numpy as np
from scipy.special import erf

from punctum.psf import Spline

PIXEL = 100


def _gaussian(shape, x, y, sigma_x, sigma_y):
    down, across = (
        np.diff(erf((np.arange(side + 1) * PIXEL - centre[..., None]) / (np.sqrt(2) * sigma[..., None]))) / 2
        for side, centre, sigma in zip(shape, (y, x), (sigma_y, sigma_x), strict=True)
    )
    return down[..., :, None] * across[..., None, :]


def astigmatic(shape, x, y, z):
    x, y, z = np.broadcast_arrays(x, y, z)
    return _gaussian(shape, x, y, *(130 * np.hypot(1, (z - focus) / 400) for focus in (300, -300)))


def double_helix(shape, x, y, z):
    """Two lobes that turn by 150 degrees from -750 to 750 nm."""
    x, y, z = np.broadcast_arrays(x, y, z)
    arm, sigma = 480 * np.exp(1j * np.radians(z / 10 + 20)), 150 * np.hypot(1, z / 1500)
    return sum(_gaussian(shape, x + side * arm.real, y + side * arm.imag, sigma, sigma) for side in (-1, 1)) / 2


def _from_pupil(phase):
    """Scalar diffraction at NA 1.3 and 670 nm, with four points a pixel."""
    axis = np.linspace(-1, 1, 40)
    u, v = np.meshgrid(axis, axis)
    square, wave = u**2 + v**2, 2 * np.pi / 670
    pupil, axial = (square <= 1) * np.exp(1j * phase(u, v)), wave * np.sqrt(np.maximum(1.5**2 - 1.3**2 * square, 0))

    def images(shape, x, y, z):
        x, y, z = np.broadcast_arrays(x, y, z)
        points = [(np.arange(side)[:, None] + [0.2113, 0.7887]).ravel() * PIXEL for side in shape]
        down, across = (
            np.exp(1j * wave * 1.3 * (places - centre[..., None])[..., None] * axis)
            for places, centre in zip(points, (y, x), strict=True)
        )
        light = np.abs(down @ (pupil * np.exp(1j * axial * z[..., None, None])) @ across.mT) ** 2
        scale = (PIXEL * 1.3 * (axis[1] - axis[0]) / 670) ** 2 / np.sum(square <= 1)
        return scale * light.reshape(*x.shape, shape[0], 2, shape[1], 2).mean(axis=(-3, -1))

    return images


cylinder = _from_pupil(lambda u, v: 1.9 * (u**2 - v**2) + 0.9 * u * v + 0.4 * u * (u**2 + v**2))
tetrapod = _from_pupil(lambda u, v: (u**2 - v**2) * (11 - 9 * (u**2 + v**2)))
deep_tetrapod = _from_pupil(lambda u, v: (u**2 - v**2) * (21 - 20 * (u**2 + v**2)))


@cache
def tabulate(images, side, reach, step=25):
    z = np.arange(-reach, reach + 1, step)
    return Spline(images((side, side), side * PIXEL / 2, side * PIXEL / 2, z), step, pixel_size=PIXEL)


def bead_stack(images, places, shape, z, seed=0, photons=20000, background=20):
    """`places` holds each bead's x and y in pixels, and its height above the coverslip in nm."""
    mean = np.full((len(z), *shape), float(background))
    for (x, y, height), count in zip(places, np.broadcast_to(photons, len(places)), strict=True):
        top, left = max(int(y) - 18, 0), max(int(x) - 18, 0)
        part = mean[:, top : top + 37, left : left + 37]
        part += count * images(part.shape[1:], (x - left) * PIXEL, (y - top) * PIXEL, z + height)
    return (np.random.default_rng(seed).poisson(mean) + 100).astype(np.uint16)


def grid(rows, columns, spacing, seed=0):
    rng = np.random.default_rng(seed)
    places = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * spacing + rng.uniform(-1, 1, (rows * columns, 2))
    heights = rng.normal(0, 40, len(places))
    return np.column_stack([places, heights - heights.mean()]), (rows * spacing, columns * spacing)


def molecules(images, side, reach, n, photons=2000, background=10, jitter=0.5, seed=1):
    """Photon counts, and the true x, y and z."""
    rng = np.random.default_rng(seed)
    x, y = (side / 2 + rng.uniform(-jitter, jitter, (2, n))) * PIXEL
    z = rng.uniform(-reach, reach, n)
    return rng.poisson(photons * images((side, side), x, y, z) + background).astype(np.uint16), {"x": x, "y": y, "z": z}
