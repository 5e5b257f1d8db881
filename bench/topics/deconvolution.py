"""Richardson-Lucy on images and volumes, for 12 iterations and stopping by itself, beside 30 of scikit-image's."""

from collections.abc import Iterator
from dataclasses import replace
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
    """The calls take the FFT, as a measured PSF must. The command sees that this PSF is separable."""
    psf = gaussian(*sigmas)
    truth, counts, _ = filaments(shape, psf)

    def ours(separable: bool, iterations: int | None) -> Any:
        return deconvolve(counts, Convolution(psf, shape, separable=separable), iterations).image

    programs = {
        "punctum, stopping by itself": partial(ours, False, None),
        "punctum, separable, stopping by itself": partial(ours, True, None),
        "punctum, 12 iterations": partial(ours, False, 12),
        "scikit-image": partial(peers.richardson_lucy, counts, psf),
    }
    task = Task(name, counts.size, "pixels")
    rows = list(task.calls(programs, lambda image: f"error {error(image, truth):.3f}"))
    yield from (replace(row, task=f"{name}, 12 iterations") for row in rows[2:])
    yield from rows[:2] + rows[3:]
    for path, image in (("image.tif", counts), ("psf.tif", psf.astype("f4"))):
        tifffile.imwrite(path, image, imagej=True, metadata={"axes": "ZYX"[-len(shape) :]})
    lines = {"punctum": "deconvolve image.tif --psf psf.tif", "scikit-image": "skimage image.tif psf.tif"}
    yield from task.commands(lines, lambda: f"error {error(tifffile.imread('image_deconvolved.tif'), truth):.3f}")


def run() -> Iterator[Row]:
    with workspace():
        for name, (sigmas, shapes) in CASES.items():
            for shape in shapes:
                yield from race(name, sigmas, shape)
