"""Expected images. A model is a function of the image's shape, the pixel size and named parameters in nm."""

import numpy as np
from scipy.special import ndtr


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
        step = {"photons": 1, "background": 1, "alpha": 1e-6, "angle": 1e-3, "tilt": 1e-3}.get(name, 0.02)
        at = [image(**values | {name: values[name] + k * step}) for k in (-2, -1, 1, 2)]
        return (at[0] - at[3] + 8 * (at[2] - at[1])) / (12 * step)

    return np.stack([by(name) for name in free], axis=-1)
