"""`fit` with errors and p-values, beside the yardstick and the peers, on the same spots."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import punctum as pt
from bench import peers
from bench.measure import Row, best_time, one_core

CASES = [
    (7, 1000, 10, False),
    (7, 1000, 10, True),
    (7, 200, 2, False),
    (7, 200, 2, True),
    (13, 1000, 10, False),
    (13, 1000, 10, True),
]
SPOTS, PEER_SPOTS = 2**16, 2**13
CAMERA, SIGMA = pt.Camera(1), 1.3
BASIC = ("x", "y", "photons", "background")


def yardstick() -> list[dict[str, Any]]:
    """Compiles the bare fitter for this processor and runs it."""
    if not shutil.which("c++"):
        return []
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "yardstick"), Path(__file__).parents[1] / "yardstick.cpp"
        flags = ["-std=c++20", "-O3", "-march=native", "-mprefer-vector-width=512", "-fno-math-errno"]
        subprocess.run(["c++", *flags, source, "-o", program], check=True)
        return [json.loads(line) for line in subprocess.check_output([program]).splitlines()]


def simulate(side: int, photons: float, background: float, n: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(7)
    x, y = side / 2 + rng.uniform(-0.5, 0.5, (2, n))
    spots = pt.simulate_spots(
        pt.Gaussian(SIGMA), CAMERA, (side, side), n, rng, x=x, y=y, photons=photons, background=background
    )
    return spots.astype(np.uint16), np.stack([x, y])


def accuracy(table: Any, truth: Any, bound: float) -> str:
    found = np.stack([table["x"], table["y"]])[:, :PEER_SPOTS]
    return f"RMSE / CRLB {np.sqrt(np.nanmean((found - truth[:, :PEER_SPOTS]) ** 2)) / bound:.3f}"


def run() -> Iterator[Row]:
    with one_core():
        bare = yardstick()
        for index, (side, photons, background, free_width) in enumerate(CASES):
            task = f"fit {side} x {side}, {photons} on {background} photons, {'free' if free_width else 'fixed'} width"
            spots, truth = simulate(side, photons, background, SPOTS)
            bound = pt.crlb(pt.Gaussian(SIGMA), CAMERA, (side, side), photons=photons, background=background)["x"]
            start = pt.Gaussian(SIGMA * (1.15 if free_width else 1))  # as the yardstick does
            seconds, table = best_time(
                partial(pt.fit, spots, start, CAMERA, BASIC + ("sigma",) * free_width, threads=1), 15
            )
            yield Row(task, "punctum", seconds, SPOTS, accuracy(table, truth, bound))
            if bare:
                yield Row(task, "yardstick (no p-value)", SPOTS / bare[index]["fits_per_second"], SPOTS)
            for peer in filter(peers.available, ("picasso-mle", "smappy") if free_width else ("microeye",)):
                call = partial(peers.fit_rois, peer, fit_sigma=free_width)
                call(spots[:16])
                seconds, table = best_time(partial(call, spots[:PEER_SPOTS]), 3, 1)
                yield Row(task, peer, seconds, PEER_SPOTS, accuracy(table, truth, bound))

    spots = np.tile(simulate(7, 1000, 10, SPOTS)[0], (16, 1, 1))
    for threads in (2, 1):
        call = partial(pt.fit, spots, pt.Gaussian(SIGMA), CAMERA, threads=threads)
        yield Row(
            "fit a million spots, wall time",
            f"punctum, threads={threads}",
            best_time(call, 9, clock=time.perf_counter)[0],
            len(spots),
        )
    call = partial(pt.fit, spots[:100], pt.Gaussian(SIGMA), CAMERA)
    yield Row("fit 100 spots, wall time", "punctum", best_time(call, 200, clock=time.perf_counter)[0], 100)
