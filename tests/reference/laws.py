"""Noise laws. Readings, means and read noise are in photons."""

import numpy as np
from scipy.special import gammaln, xlogy

EXCESS = {"poisson": 1, "shifted_poisson": 1, "excess_noise": 2}


def log_density(law, reading, mean, noise):
    excess = EXCESS[law]
    count, expected = np.maximum(reading + noise**2 / excess, 0) / excess, (mean + noise**2 / excess) / excess
    return xlogy(count, expected) - expected - gammaln(count + 1)


def weight(law, mean, noise):
    return 1 / (EXCESS[law] * mean + noise**2)
