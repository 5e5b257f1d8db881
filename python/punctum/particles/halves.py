"""What two halves of the particles have in common: whether anything, and their Fourier ring correlation."""

import numpy as np

from punctum.particles.alignment import Aligner
from punctum.particles.blobs import Blobs
from punctum.particles.poses import Poses
from punctum.resolution.rings import THRESHOLD, Frc
from punctum.support.types import Floats

_SIDE = 512  # pixels; the finest period is then a 128th of the radius
_RINGS = _SIDE // 2
_SMOOTHING = 0.1  # a ring is averaged with those within this share of its frequency, since a particle has few samples
_FILLED = 1 / 8  # of the picture, by a particle; this share of the samples of its spectrum are independent
_CLEAR_OF_NOISE = 4  # standard deviations
_MOST_SCRAMBLED = 40  # particles, among which a shape that can be averaged stands out by many standard errors
_BETTER = 2.5  # standard errors, which pure noise reaches about once in 100 times


def fit_better_than_scrambled(blobs: Blobs, reference: Blobs, aligner: Aligner, rng: np.random.Generator) -> bool:
    """Whether particles fit the average of others better than they do with each blob turned about their centre.

    Aligning makes sharp peaks out of pure noise, and those of two halves can be laid on each other, so the FRC alone
    does not tell.
    """
    real = blobs.of(np.arange(min(blobs.count, _MOST_SCRAMBLED)))
    turns = Poses.about_z(rng.uniform(0, 2 * np.pi, len(real.owner)))
    scrambled = Blobs(turns.move(real.positions), real.weights, real.owner)
    scores = [aligner.fit(some, Poses.unmoved(real.count), reference)[1] for some in (real, scrambled)]
    gains = (scores[0] - scores[1]) / real.totals
    return bool(gains.mean() > _BETTER * gains.std(ddof=1) / np.sqrt(real.count))


def correlate(first: Floats, second: Floats, radius: float) -> Frc:
    """The FRC of two sets of points, seen along z, within `radius` of the origin along x and y.

    A lattice has no power at most frequencies, and its curve dips there. So the resolution is where the curve falls
    below the threshold after it was last well clear of the noise.
    """
    edges = np.linspace(-radius, radius, _SIDE + 1)
    one, other = (np.fft.rfft2(np.histogramdd(points[:, :2], (edges, edges))[0]) for points in (first, second))
    ring = np.rint(np.hypot(np.fft.fftfreq(_SIDE, 1 / _SIDE)[:, None], np.arange(_RINGS + 1))).astype(np.intp).ravel()
    rings = np.arange(1, _RINGS)
    is_averaged = abs(rings - rings[:, None]) <= _SMOOTHING * rings[:, None]
    cross, first_power, second_power = (
        np.bincount(ring, (left * right.conj()).real.ravel())[rings]
        for left, right in ((one, other), (one, one), (other, other))
    )
    correlation = is_averaged @ (cross / np.maximum(np.sqrt(first_power * second_power), 1e-300))
    correlation /= is_averaged.sum(axis=1)
    frequency = rings / (2 * radius)

    noise = 1 / np.sqrt(is_averaged @ (_FILLED * np.pi * rings))
    last_high = rings[correlation > np.maximum(2 * THRESHOLD, np.minimum(_CLEAR_OF_NOISE * noise, 0.9))].max(initial=0)
    below = np.flatnonzero((correlation < THRESHOLD) & (rings > last_high))
    if not last_high or not len(below):
        note = "the halves agree at every scale" if last_high else "the halves share no structure"
        return Frc(frequency=frequency, correlation=correlation, note=note)
    around = [below[0], below[0] - 1]
    crossing = np.interp(THRESHOLD, correlation[around], frequency[around])
    return Frc(resolution=float(1 / crossing), frequency=frequency, correlation=correlation)
