"""Fisher matrices, and fits by a general-purpose minimizer."""

import numpy as np
from scipy.optimize import minimize

from reference import laws
from reference.models import gradients


def _outer(slopes, weights):
    return np.einsum("rc,rci,rcj->ij", weights, slopes, slopes)


def fisher(image, values, free, law, noise=0):
    return _outer(gradients(image, values, free), laws.weight(law, image(**values), noise))


def errors(image, values, free, law, noise=0, method="mle"):
    if method == "mle":
        return np.sqrt(np.diag(np.linalg.inv(fisher(image, values, free, law, noise))))
    slopes, mean = gradients(image, values, free), image(**values)
    bread = np.linalg.inv(_outer(slopes, np.ones_like(mean)))
    return np.sqrt(np.diag(bread @ _outer(slopes, 1 / laws.weight(law, mean, noise)) @ bread))


def fit(readings, image, start, free, law, noise=0, method="mle"):
    """The best values, sought in units of their standard errors."""
    scale = errors(image, start, free, law, noise)

    def at(steps):
        return start | {name: start[name] + step for name, step in zip(free, steps * scale, strict=True)}

    def cost(steps):
        mean = image(**at(steps))
        if method == "lsq":
            return np.sum((readings - mean) ** 2) / (2 * readings.mean())
        return -laws.log_density(law, readings, np.maximum(mean, 1e-9), noise).sum()

    return at(minimize(cost, np.zeros(len(free)), options={"gtol": 1e-3, "eps": 1e-5}).x)
