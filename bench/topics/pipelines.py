"""Whether two cores keep up with a large camera, by the wall clock; and memory against a movie's length."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench.measure import Row, best_time
from bench.race import Task, workspace
from bench.topics.localize import CAMERA, DISTINCT, simulate
from punctum.simulation.movies import score, simulate_movie

SIDE, SPOTS, FRAMES, SIMULATED = 2048, 1000, 1000, 10
SHIFT = 11  # pixels from one repeat to the next
UNKNOWN = pt.Camera(CAMERA.pixel_size)


def write_repeated(frames: np.ndarray, length: int) -> None:
    """Each repeat is shifted, or its molecules would come back at their places and pass for a changing background."""
    pages = (np.roll(frames[index % len(frames)], index // len(frames) * SHIFT, (0, 1)) for index in range(length))
    tifffile.imwrite("movie.tif", pages, shape=(length, *frames.shape[1:]), dtype=frames.dtype, bigtiff=True)


def large_camera() -> Iterator[Row]:
    rng = np.random.default_rng(5)
    x, y = rng.uniform(0, SIDE * CAMERA.pixel_size, (2, SIMULATED * SPOTS))
    truth = pd.DataFrame({"frame": np.arange(len(x)) // SPOTS, "x": x, "y": y, "photons": 1000})
    frames = simulate_movie(truth, pt.Gaussian(130), CAMERA, (SIMULATED, SIDE, SIDE), 10, rng)
    wall = partial(best_time, repeats=2, budget=30, clock=time.perf_counter)

    def row(program: str, seconds: float, count: int, table: pd.DataFrame) -> Row:
        jaccard = score(table[table["frame"] < SIMULATED], truth, CAMERA.pixel_size).jaccard
        return Row(f"{SIDE} x {SIDE}, {SPOTS} spots a frame", program, seconds, count, f"Jaccard {jaccard:.3f}")

    for program, deliveries in (("Live, frame by frame", frames), ("Live, two at a time", np.split(frames, 5))):
        live = pt.Live(UNKNOWN, measure_on=frames)
        first = pd.concat(map(live.feed, deliveries))
        seconds, _ = wall(lambda live=live, given=deliveries: [live.feed(part) for _ in range(10) for part in given])
        yield row(program, seconds, 10 * SIMULATED, first)
    write_repeated(frames, FRAMES)
    os.sync()  # or writing these 8 GB out would compete with reading them
    seconds, _ = wall(partial(pt.localize_to_file, "movie.tif", "table.parquet", UNKNOWN, overwrite=True))
    yield row("TIFF to Parquet, with the measurement", seconds, FRAMES, pt.read("table.parquet"))


def run() -> Iterator[Row]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield from large_camera()
    with workspace():
        frames = simulate(50, pt.Gaussian(130))[0]
        for length in (20 * DISTINCT, 200 * DISTINCT):
            write_repeated(frames, length)
            task = Task(f"Memory at {length:,} frames of 256 x 256", length, "")
            yield from task.commands({"punctum": "localize movie.tif --pixel-size 100"})
