"""`localize` knowing only the pixel size, beside peers that are told the camera and have their thresholds tuned."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench import peers
from bench.measure import Row
from bench.race import Task, workspace
from punctum.simulation.movies import score, simulate_movie

SIDE, DISTINCT = 256, 100  # frames that are simulated, scored and given to the peers; a longer movie repeats them
SIZES = DISTINCT, 2000
CAMERA = pt.Camera(peers.PIXEL_NM, offset=100, electrons_per_count=0.5)
THRESHOLDS = {"smappy": (4.5, 6, 9, 13, 18), "picasso-lq": (900, 1400, 2000, 3000)}
SMAPPY_FIT = "smappy fit movie.tif theirs.h5 --pixelsize 0.1 --conversion 0.5 --offset 100 --no-em --raw-frames 0"


def simulate(spots: int, psf: Any, depth: float = 0) -> tuple[Any, pd.DataFrame]:
    rng, n = np.random.default_rng(11), DISTINCT * spots
    x, y = rng.uniform(7, SIDE - 7, (2, n)) * CAMERA.pixel_size  # the peers do not fit at the edge
    truth = pd.DataFrame({"frame": np.arange(n) // spots, "x": x, "y": y, "photons": 1000})
    if depth:
        truth = truth.assign(z=rng.uniform(-depth, depth, n), photons=2000)
    return simulate_movie(truth, psf, CAMERA, (DISTINCT, SIDE, SIDE), 10, rng), truth


def lengthened(distinct: Any, frames: int) -> Any:
    """Also writes movie.tif. The repeats are shuffled, or evenly spaced frames would show molecules that stay lit."""
    rng = np.random.default_rng(0)
    repeats = [rng.permutation(distinct) for _ in range(frames // DISTINCT - 1)]
    movie = np.concatenate([distinct, *repeats])
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    return movie


def scored(found: Any, truth: pd.DataFrame, frames: int = DISTINCT) -> Any:
    unit = 1 if isinstance(found, pd.DataFrame) else peers.PIXEL_NM
    table = pd.DataFrame({"frame": found["frame"], "x": unit * found["x"], "y": unit * found["y"]}).dropna()
    return score(table[table["frame"] < frames], truth[truth["frame"] < frames], CAMERA.pixel_size)


def accuracy(found: Any, truth: pd.DataFrame) -> str:
    result = scored(found, truth)
    return f"Jaccard {result.jaccard:.3f}, RMSE {result.rmse:.1f} nm"


def tuned(peer: str, distinct: Any, truth: pd.DataFrame, **settings: Any) -> tuple[Any, float]:
    """The peer's run on the distinct frames, and the threshold that gives its best Jaccard index."""
    call = partial(peers.localize_movie, peer, offset=100, photons_per_count=0.5, **settings)
    best = max(THRESHOLDS[peer], key=lambda level: scored(call(distinct[:10], level), truth, 10).jaccard)
    return partial(call, distinct, best), best


def run() -> Iterator[Row]:
    with workspace():
        for spots in (50, 200):
            distinct, truth = simulate(spots, pt.Gaussian(130))
            judge, calls, lines = partial(accuracy, truth=truth), {}, {}
            if peers.available("smappy"):
                calls["smappy"], level = tuned("smappy", distinct, truth)
                lines["smappy"] = f"{SMAPPY_FIT} --roisize 7 --sigma 1.3 --cutoff-mode absolute --cutoff {level}"
            if peers.available("picasso"):  # its command compiles for about 6 s each time, and is never the fastest
                calls["Picasso, least squares"], _ = tuned("picasso-lq", distinct, truth)
            for frames in SIZES:
                task = Task(f"Localize, {spots} spots a frame", frames, "frames")
                ours = partial(pt.localize, lengthened(distinct, frames), pt.Camera(CAMERA.pixel_size))
                yield from task.calls({"punctum": ours} | calls, judge, DISTINCT / frames)
                if spots == 50:
                    ours = {"punctum": "localize movie.tif --pixel-size 100"}
                    yield from task.commands(ours | lines, lambda judge=judge: judge(pt.read("movie_locs.parquet")))
