"""Richardson-Lucy that finds when to stop, beside scikit-image's 30 iterations, on images and volumes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import tifffile

from bench import peers
from bench.blurred import error, filaments, gaussian
from bench.measure import Row
from bench.race import Task, workspace
from punctum.deconvolution import Convolution, deconvolve

CASES = {
    "Deconvolve an image": ((2, 2), [(256, 256), (2048, 2048)]),
    "Deconvolve a volume": ((3, 1.5, 1.5), [(32, 64, 64), (64, 256, 256)]),
}


def race(name: str, sigmas: tuple[float, ...], shape: tuple[int, ...]) -> Iterator[Row]:
    """The first row takes the FFT, as scikit-image does and as a measured PSF needs. The command finds a Gaussian."""
    psf = gaussian(*sigmas)
    truth, counts, _ = filaments(shape, psf)

    def ours(separable: bool, iterations: int | None) -> Any:
        return deconvolve(counts, Convolution(psf, shape, separable=separable), iterations).image

    programs = {
        "punctum": partial(ours, False, None),
        "punctum, 12 iterations": partial(ours, False, 12),
        "punctum, separable": partial(ours, True, None),
        "scikit-image": partial(peers.richardson_lucy, counts, psf),
    }
    task = Task(name, counts.size, "pixels")
    yield from task.calls(programs, lambda image: f"error {error(image, truth):.3f}")
    for path, image in (("image.tif", counts), ("psf.tif", psf.astype("f4"))):
        tifffile.imwrite(path, image, imagej=True, metadata={"axes": "ZYX"[-len(shape) :]})
    lines = {"punctum": "deconvolve image.tif --psf psf.tif", "scikit-image": "skimage image.tif psf.tif"}
    yield from task.commands(lines, lambda: f"error {error(tifffile.imread('image_deconvolved.tif'), truth):.3f}")


def run() -> Iterator[Row]:
    with workspace():
        for name, (sigmas, shapes) in CASES.items():
            for shape in shapes:
                yield from race(name, sigmas, shape)
