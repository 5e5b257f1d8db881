"""Deconvolution of a bleaching series: the late frames hold few emitters, and tell where those of the first are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.counts import POISSON, Counts, packed
from punctum.deconvolution.iteration import (
    MOST_ASKED_ITERATIONS,
    IterationSettings,
    Watch,
    best_iterations,
    iterate,
    run,
    warn_if_unfinished,
)
from punctum.deconvolution.objectives import Objective, projected_gradient, quasi_newton
from punctum.deconvolution.operators import Array
from punctum.deconvolution.posterior import sample
from punctum.deconvolution.series import Series, alive
from punctum.errors import Argument, InputError, MissingArgument
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Progress

_MOST_MOVES = 10**11
_MOST_SAMPLES = 10**5
METHODS = ("monotone", "joint", "penalty", "posterior")
_ITERATIONS = 300  # of the methods that hold themselves back


@dataclass(frozen=True)
class SeriesEstimate:
    frames: NDArray[np.float32]
    """The live emitters in each frame and pixel; without `brightness`, the photons that they give in a frame."""
    dose: Array
    """The dose as given or estimated, with an axis of frames and the object's axes, margins included."""
    iterations: int
    """The iterations that were run, or the sampler's moves."""
    samples: NDArray[np.uint16] | None = None
    """The posterior's draws of the first frame."""

    @property
    def image(self) -> NDArray[np.float32]:
        """The sample before it bleached."""
        return np.asarray(self.frames[0])

    def interval(self, level: float = 0.9) -> Array:
        """The lower and the upper end of each pixel's credible interval, shape (2, ...)."""
        if self.samples is None:
            raise InputError("only ", Argument("method", "posterior"), " gives intervals")
        if not 0 < checks.number("level", level) < 1:
            raise InputError(Argument("level", level), " must be between 0 and 1")
        return np.asarray(np.quantile(self.samples, [(1 - level) / 2, (1 + level) / 2], 0, method="inverted_cdf"))


def deconvolve_series(
    frames: ArrayLike,
    psf: Any,
    iterations: int | None = None,
    threads: int | None = None,
    *,
    method: str = "monotone",
    brightness: float | None = None,
    dose: ArrayLike | None = None,
    camera: Camera | None = None,
    z_step: float | None = None,
    background: ArrayLike | None = None,
    penalty: float = 1,
    projected: bool = False,
    prior: ArrayLike | None = None,
    samples: int = 500,
    seed: Any = 0,
    progress: Progress | None = None,
) -> SeriesEstimate:
    """The emitters of a fixed sample, from a movie in which they bleach.

    The idea is from the notes of Andrew York's lab.

    Parameters
    ----------
    frames : array_like, shape (frames, ...)
    psf, camera, z_step, seed, progress
        As for `deconvolve`, for one frame. An operator must be linear.
    background : float or array_like, optional
        As for `estimate_dose`.
    iterations : int, optional
        By default "monotone" stops by itself, "joint" and "penalty" take 300, and "posterior" makes a million moves
        for each 24 x 24 pixels or 1250 emitters.
    method : {"monotone", "joint", "penalty", "posterior"}
        "monotone" only assumes that no pixel gains emitters. "joint" finds the likeliest history, which clumps dense
        samples. "penalty" pulls each pixel towards its mean decay. "posterior" averages over histories and gives
        intervals; it is the best for sparse samples, if `brightness` is right to 5%.
    brightness : float, optional
        Photons from one emitter in one frame, at the mean dose. All but "monotone" need it.
    dose : float or array_like, optional
        Bleaching lifetimes in a frame, so survival is exp(-dose): one number, one for each frame, an image, or an image
        for each frame. Brightness is in proportion to it. By default one number from `estimate_dose`.
    penalty : float
        The weight of "penalty", per emitter squared.
    projected : bool
        Solve by projected gradients in place of Richardson-Lucy or L-BFGS. It is slower.
    prior : float or array_like, optional
        For "posterior", the emitters expected in each pixel. By default flat, at the density that the data show.
    samples : int
        Draws that "posterior" keeps.
    """
    if checks.choice("method", method, METHODS) != "monotone" and brightness is None:
        raise MissingArgument(
            Argument("method", method),
            " counts emitters, so it needs ",
            Argument("brightness"),
            ", the photons of one in a frame",
        )
    threads = checks.thread_count(threads)
    rng = np.random.default_rng(seed)
    penalty = checks.number("penalty", penalty, least=0)
    most = _MOST_MOVES if method == "posterior" else MOST_ASKED_ITERATIONS
    iterations = None if iterations is None else checks.whole("iterations", iterations, 1, most)
    brightness = 1 if brightness is None else brightness
    series = Series(frames, psf, brightness, dose=dose, camera=camera, background=background, z_step=z_step)
    if method == "posterior":
        samples = checks.whole("samples", samples, 1, _MOST_SAMPLES)
        drawn, mean, moves = sample(series, prior=prior, moves=iterations, samples=samples, rng=rng, progress=progress)
        return SeriesEstimate(series.crop(mean), series.dose, moves, samples=series.crop(drawn))

    def objective(counts: Counts) -> Objective:
        return Objective(series, counts, method=method, penalty=penalty, threads=threads)

    def start(counts: Counts) -> Array:
        return np.broadcast_to(series.ending * series.density(counts.signal), series.input_shape)

    def fit(counts: Counts, watch: Watch | None = None) -> Iterator[Array]:
        if not projected:
            first = start(counts).astype(np.float32, order="C")
            yield from iterate(series, counts, first, IterationSettings(threads=threads), watch)
            return
        for x in projected_gradient(objective(counts), start(counts)):
            if watch:
                watch(series.forward(x, threads))
            yield x

    counts = series.counts
    if iterations is None and method == "monotone":
        noisy = counts if isinstance(series.optics, Convolution) else replace(counts, noise=counts.noise or POISSON)
        stop = best_iterations(noisy, fit, lambda deaths: series.crop(alive(deaths))[0], rng, threads, progress)
        iterations = stop.iterations
        warn_if_unfinished(iterations)
    iterations = iterations or _ITERATIONS
    if method == "monotone" or projected:
        deaths = run(fit(counts), iterations, progress)
    else:
        deaths = quasi_newton(objective(counts), start(counts), iterations, progress)
    return SeriesEstimate(packed(series.crop(alive(deaths))), series.dose, iterations)
