"""Richardson-Lucy beside scikit-image's 30 iterations, on a large image and a volume."""

import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from bench.blurred import error, filaments, gaussian
from bench.measure import Row, best_time, one_core
from punctum.deconvolution import Convolution, deconvolve

CASES = [((2048, 2048), (2, 2)), ((64, 256, 256), (3, 1.5, 1.5))]


def run() -> Iterator[Row]:
    for shape, sigmas in CASES:
        psf, size = gaussian(*sigmas), " x ".join(map(str, shape))
        truth, counts, _ = filaments(shape, psf)

        def ours(separable: bool, iterations: int | None, threads: int, psf=psf, counts=counts):
            return deconvolve(counts, Convolution(psf, counts.shape, separable=separable), iterations, threads)

        peer = None
        if find_spec("skimage"):
            from skimage.restoration import richardson_lucy

            with one_core():
                peer = best_time(partial(richardson_lucy, counts, psf.astype("f4"), num_iter=30, clip=False), 2, 8)
        for separable, path in ((True, "separable"), (False, "FFT")):
            task = f"deconvolve {size}, {path}"
            for iterations, note in ((12, ""), (None, ", found by itself")):
                with one_core():
                    seconds, found = best_time(partial(ours, separable, iterations, 1), 3, 2)
                program = f"punctum, {found.iterations} iterations{note}"
                yield Row(task, program, seconds, accuracy=f"error {error(found.image, truth):.3f}")
            seconds, _ = best_time(partial(ours, separable, 12, 2), 3, 2, time.perf_counter)
            yield Row(task, "punctum, 12 iterations, two threads", seconds)
            if peer:
                yield Row(task, "scikit-image, 30 iterations", peer[0], accuracy=f"error {error(peer[1], truth):.3f}")
