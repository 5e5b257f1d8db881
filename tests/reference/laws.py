"""Noise laws. Readings, means and read noise are in photons."""

import numpy as np
from scipy.special import gammaln, i1e, logsumexp, xlogy

from reference.models import unit_rule

EXCESS = {"poisson": 1, "shifted_poisson": 1, "excess_noise": 2, "poisson_gaussian": 1, "emccd": 2}


def _log_poisson(count, mean):
    return xlogy(count, mean) - mean - gammaln(count + 1)


def _log_normal(value, noise):
    return -((value / noise) ** 2) / 2 - np.log(noise * np.sqrt(2 * np.pi))


def _poisson_gaussian(reading, mean, noise):
    reach = int(12 * noise.max()) + 10
    count = np.maximum(np.round(reading) - reach, 0) + np.arange(2 * reach)
    return logsumexp(_log_poisson(count, mean) + _log_normal(reading - count, noise), axis=-1)


def _emccd(reading, mean, noise):
    at, weights = unit_rule(60)
    low, high = np.maximum(reading - 12 * noise, 0), np.maximum(reading, 0) + 12 * noise
    charge = low + (high - low) * at
    z = 2 * np.sqrt(mean * charge)
    lit = z - charge + np.log(np.sqrt(mean / charge) * i1e(z) * (high - low) * weights)
    lit = logsumexp(lit + _log_normal(reading - charge, noise), axis=-1)
    return np.logaddexp(lit, _log_normal(reading, noise)[..., 0]) - mean[..., 0]


EXACT = {"poisson_gaussian": _poisson_gaussian, "emccd": _emccd}


def log_density(law, reading, mean, noise):
    if law in EXACT:
        return EXACT[law](*(np.asarray(value, float)[..., None] for value in (reading, mean, noise)))
    excess = EXCESS[law]
    return _log_poisson(np.maximum(reading + noise**2 / excess, 0) / excess, (mean + noise**2 / excess) / excess)


def _exact_weight(law, mean, noise):
    top = mean + 10 * np.sqrt(2 * mean) + 8 * noise + 20
    if law == "emccd":
        reading = noise * np.sinh(np.linspace(-2.8, np.arcsinh(top / noise), 150))
    else:
        reading = np.arange(-8 * noise, top, noise / 2)
    below, above = (log_density(law, reading, mean * factor, noise) for factor in (0.9999, 1.0001))
    return np.sum(np.exp((below + above) / 2) * ((above - below) / (0.0002 * mean)) ** 2 * np.gradient(reading))


def weight(law, mean, noise):
    if law in EXACT:
        return np.vectorize(_exact_weight)(law, mean, noise)
    return 1 / (EXCESS[law] * mean + noise**2)
