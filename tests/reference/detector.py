"""DETECTOR's steps on two registered images of one shape, in plain float64."""

import numpy as np
from scipy import ndimage


def stretch(image):
    return (image - image.min()) / np.ptp(image)


def mean_shift(image, radius, value_range):
    rows, columns = np.indices(image.shape)
    result = np.empty(image.shape)
    for start in np.ndindex(image.shape):
        point = np.array([*start, image[start]], float)
        for _ in range(20):
            near = (np.hypot(rows - point[0], columns - point[1]) <= radius) & (abs(image - point[2]) <= value_range)
            if not near.any():
                break
            moves = (rows[near] - point[0]).mean(), (columns[near] - point[1]).mean()
            step = np.array([*np.round(moves), image[near].mean() - point[2]])
            point += step
            if step @ step <= 0.25:
                break
        result[start] = point[2]
    return result


def edges(image):
    first, second = np.array([1, 4, 6, 4, 1]) / 16, np.array([1, 0, 4, 0, 6, 0, 4, 0, 1]) / 16
    coarse = ndimage.correlate(image, np.outer(first, first))
    return coarse - ndimage.correlate(coarse, np.outer(second, second))


def similarity(first, second, window):
    def covariance(a, b):
        mean_a, mean_b, mean_product = (ndimage.uniform_filter(image, window) for image in (a, b, a * b))
        return mean_product - mean_a * mean_b

    constant = (0.03 * 255) ** 2
    ratio = (2 * covariance(first, second) + constant) / (
        covariance(first, first) + covariance(second, second) + constant
    )
    return ratio.clip(0, 1)
