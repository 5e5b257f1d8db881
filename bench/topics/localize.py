"""`localize` knowing only the pixel size, beside peers that are told the camera and have their thresholds tuned."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench import peers
from bench.measure import Row, best_time, one_core
from punctum.cli import main
from punctum.movie_simulation import score, simulate_movie

FRAMES, SIDE = 5000, 256
DISTINCT = 500  # frames that are simulated, scored and given to the peers; the movie repeats them
CAMERA = pt.Camera(1, offset=100, electrons_per_count=0.5)
THRESHOLDS = {
    "smappy": (4.5, 6, 9, 13, 18),
    "picasso-mle-fast": (900, 1400, 2000, 3000),
    "picasso-lq": (900, 1400, 2000, 3000),
}


def simulate(spots: int) -> tuple[Any, pd.DataFrame]:
    rng = np.random.default_rng(11)
    x, y = rng.uniform(5, SIDE - 5, (2, DISTINCT * spots))  # the peers do not fit at the edge
    truth = pd.DataFrame({"frame": np.repeat(np.arange(DISTINCT), spots), "x": x, "y": y, "photons": 1000})
    return simulate_movie(truth, pt.Gaussian(1.3), CAMERA, (DISTINCT, SIDE, SIDE), 10, rng), truth


def scored(found: Any, truth: pd.DataFrame, frames: int = DISTINCT) -> Any:
    table = pd.DataFrame({name: found[name] for name in ("frame", "x", "y")}).dropna()
    return score(table[table["frame"] < frames], truth[truth["frame"] < frames], 1)


def accuracy(found: Any, truth: pd.DataFrame) -> str:
    result = scored(found, truth)
    return f"Jaccard {result.jaccard:.3f}, RMSE {result.rmse:.3f} px"


def command(*arguments: Any) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        main([*map(str, arguments), "--overwrite"])


def run() -> Iterator[Row]:
    for spots in (50, 200):
        task = f"localize {SIDE} x {SIDE}, {spots} spots a frame"
        distinct, truth = simulate(spots)
        movie = np.tile(distinct, (FRAMES // DISTINCT, 1, 1))
        with one_core(), tempfile.TemporaryDirectory() as folder:
            seconds, table = best_time(partial(pt.localize, movie, pt.Camera(1), threads=1), 3)
            yield Row(task, "punctum", seconds, FRAMES, accuracy(table, truth))

            tiff, output = Path(folder, "movie.tif"), Path(folder, "table.parquet")
            tifffile.imwrite(tiff, movie, imagej=True, metadata={"axes": "TYX"})
            seconds, _ = best_time(
                partial(command, "localize", tiff, "-o", output, "--pixel-size", 1, "--threads", 1), 3
            )
            yield Row(task, "punctum, TIFF to Parquet", seconds, FRAMES, accuracy(pt.read(output), truth))

            for peer in filter(peers.available, THRESHOLDS):
                call = partial(peers.localize_movie, peer, offset=100, photons_per_count=0.5)
                best = max(
                    (scored(call(distinct[:30], level), truth, 30).jaccard, level) for level in THRESHOLDS[peer]
                )[1]
                seconds, found = best_time(partial(call, distinct, best), 2)
                yield Row(task, f"{peer}, threshold {best}", seconds, DISTINCT, accuracy(found, truth))
