"""Statistics that a few wrong pixels do not move."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from punctum.support.filters import Image
from punctum.support.types import Floats, Indices

SIGMA_PER_MAD = 1.4826
"""The standard deviation of a normal distribution, over its median absolute deviation."""

_SAMPLE = 1 << 18  # pixels; more would hardly move a median
_BINS = np.r_[np.linspace(0, 0.75, 7), np.linspace(0.75, 1, 13)[1:]]  # most pixels are empty, and say little


def sample(image: Image, rim: int = 0) -> Image:
    """The pixels inside the rim, as a row; of a large image, an even selection that is enough for a statistic."""
    inner = image[rim : image.shape[0] - rim, rim : image.shape[1] - rim]
    step = int(np.sqrt(inner.size / _SAMPLE)) or 1
    return inner[::step, ::step].ravel()


def spread(values: NDArray[Any]) -> float:
    """The standard deviation about zero, from the median magnitude."""
    return SIGMA_PER_MAD * float(np.partition(np.abs(values), values.size // 2)[values.size // 2])


def correlation(first: Image, second: Image) -> float:
    """Returns Pearson's coefficient, or 0 if either image is constant."""
    a, b = (np.subtract(image, image.mean(dtype=np.float64), dtype=np.float64).ravel() for image in (first, second))
    norm = np.sqrt((a @ a) * (b @ b))
    return float(np.clip(a @ b / norm, -1, 1)) if norm else 0.0


def regress(target: Image, columns: Image, weights: Image | None = None) -> Floats:
    """The weighted least-squares coefficients of the rows of `columns`."""
    weighted = columns if weights is None else columns * weights
    return np.asarray(np.linalg.lstsq((weighted @ columns.T).astype(np.float64), weighted @ target, rcond=1e-7)[0])


def bins(level: Image, edges: Floats = _BINS) -> list[Indices]:
    """Indices that split `level` at those quantiles, each bin in rising order. None is empty."""
    cuts = np.unique((edges[1:-1] * level.size).astype(int))
    return np.split(np.argsort(level), cuts[cuts > 0])


def fit_variance(noise: Image, level: Image, terms: Sequence[Image], rim: int) -> list[float]:
    """Non-negative k such that the variance of `noise` is the sum of k[i] * terms[i], over bins of `level`."""
    groups = bins(sample(level, rim))
    values = sample(noise, rim)
    columns = np.stack([sample(term, rim) for term in terms])
    variances = np.array([spread(values[group]) ** 2 for group in groups])
    design = np.array([columns[:, group].mean(axis=1, dtype=np.float64) for group in groups])
    # Each bin counts by its relative error. The floors only keep a variance or a term of 0 from being divided by.
    design /= np.maximum(variances, 1e-6 * variances.max() + 1e-30)[:, None]
    norms = np.linalg.norm(design, axis=0) + 1e-300
    return [float(k) for k in nnls(design / norms, np.ones(len(groups)))[0] / norms]
