"""Gaussian fits with errors and p-values, and bounds, beside the peers on the same spots."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tifffile

import punctum as pt
from bench import peers
from bench.measure import Row, best_time
from bench.race import Task, workspace

SIZES, PEER_SPOTS = (100, 2**16), 2**12
CAMERA, SIGMA = pt.Camera(1), 1.3
BASIC = ("x", "y", "photons", "background")


def simulate(side: int, photons: float, background: float, n: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(7)
    x, y = side / 2 + rng.uniform(-0.5, 0.5, (2, n))
    spots = pt.simulate_spots(
        pt.Gaussian(SIGMA), CAMERA, (side, side), n, rng, x=x, y=y, photons=photons, background=background
    )
    return spots.astype(np.uint16), np.stack([x, y])


def accuracy(table: Any, truth: Any) -> str:
    bound = pt.crlb(pt.Gaussian(SIGMA), CAMERA, (7, 7), photons=1000, background=10)["x"]
    found = np.stack([table["x"], table["y"]])[:, :PEER_SPOTS]
    return f"RMSE / CRLB {np.sqrt(np.nanmean((found - truth[:, :PEER_SPOTS]) ** 2)) / bound:.3f}"


def fits(n: int) -> Iterator[Row]:
    """Picasso and smappy cannot fix the width, yet are faster than microEye, which can."""
    spots, truth = simulate(7, 1000, 10, n)
    likelihood = {"Picasso, no errors": "picasso-mle-fast", "Picasso": "picasso-mle", "smappy": "smappy"}
    for name, widths, method, rivals in [
        ("fixed width", (), "mle", {"Picasso, free width, no errors": "picasso-mle-fast", "microEye": "microeye"}),
        ("free width", ("sigma",), "mle", likelihood),
        ("two widths", ("sigma_x", "sigma_y"), "mle", likelihood),
        ("least squares", ("sigma",), "lsq", {"Picasso, no errors": "picasso-lq"}),
    ]:
        start = pt.Gaussian(SIGMA * (1.15 if widths else 1))
        programs = {"punctum": partial(pt.fit, spots, start, CAMERA, BASIC + widths, method)}
        for program, peer in rivals.items():
            settings = {"fit_sigma": peer != "microeye", "elliptic": len(widths) == 2}
            programs[program] = partial(peers.fit_rois, peer, spots[:PEER_SPOTS], **settings)
        task = Task(f"Fit a Gaussian, {name}", n, "spots")
        yield from task.calls(programs, partial(accuracy, truth=truth), min(PEER_SPOTS / n, 1))
    tifffile.imwrite("spots.tif", spots)
    ours = f"fit spots.tif --sigma {1.15 * SIGMA} --pixel-size 1 --in-photons --free {','.join(BASIC)},sigma"
    yield from Task("Fit a Gaussian, free width", n, "spots").commands(
        {"punctum": ours, "smappy": "fit smappy spots.tif"}, lambda: accuracy(pt.read("spots_fits.parquet"), truth)
    )


def bounds(n: int) -> Iterator[Row]:
    def picasso(theta: Any) -> Any:
        from picasso.fitting.precision import _gauss_crlb

        return np.sqrt(_gauss_crlb(theta, 7, False)[:, 1])

    photons, free = np.linspace(500, 2000, n), (*BASIC, "sigma_x", "sigma_y")
    theta = np.tile([0, 3, 3, *[np.hypot(SIGMA, 12**-0.5)] * 2, 10], (n, 1))
    theta[:, 0] = photons
    programs = {
        "punctum": lambda: pt.crlb(pt.Gaussian(SIGMA), CAMERA, (7, 7), free, photons=photons, background=10)["x"],
        "Picasso": partial(picasso, theta),
    }
    yield from Task("Bounds", n, "spots").calls(programs, lambda x: f"{x[0]:.4f} px")


def run() -> Iterator[Row]:
    with workspace():
        for n in SIZES:
            yield from fits(n)
            yield from bounds(n)
        limits = "limits --wavelength 670 --na 1.45 --pixel-size 108 --read-noise 1.5 --background 10 --target 5"
        yield from Task("Limits of a microscope", 0, "runs").commands({"punctum": limits})
    spots = np.tile(simulate(7, 1000, 10, SIZES[1])[0], (16, 1, 1))
    for threads in (2, 1):
        seconds, _ = best_time(
            partial(pt.fit, spots, pt.Gaussian(SIGMA), CAMERA, threads=threads), 5, 1, time.perf_counter
        )
        yield Row("Fit a million spots, wall time", f"punctum, threads={threads}", seconds, len(spots))
