"""The whole report of a million localizations on one core, from the table in memory to the page."""

from collections.abc import Iterator

import numpy as np

from bench.measure import Row, best_time, one_core
from punctum import Camera, Gaussian
from punctum.movie_simulation import simulate_movie
from punctum.reporting import report
from punctum.table_simulation import ring_sites, simulate_table

FRAMES, BLINKS, PIXELS, PIXEL_SIZE = 20_000, 333_333, 256, 100


def run() -> Iterator[Row]:
    time = np.linspace(0, 1, FRAMES)
    drift = 75 * np.column_stack([1.5 * time + 0.3 * np.sin(9 * time), np.cos(4 * time), time**2])
    for task, depth, has_movie in (("2D", 0, False), ("2D, with the artifact map", 0, True), ("3D", 600, False)):
        sites = ring_sites(3000, PIXELS * PIXEL_SIZE, depth=depth, seed=1)
        table = simulate_table(sites, BLINKS, FRAMES, drift=drift[:, : sites.shape[1]], seed=2)
        table.attrs["camera"] = {"pixel_size": PIXEL_SIZE}
        image = None
        if has_movie:  # one long exposure, since the time to read a movie is the disk's
            emitters = table[::20].assign(frame=0, photons=200)
            image = simulate_movie(emitters, Gaussian(130), Camera(PIXEL_SIZE), (1, PIXELS, PIXELS), 100, 3, box=9)
        with one_core():
            seconds, page = best_time(lambda t=table, m=image: report(t, movie=m, threads=1).html(), 3, budget=5)
        yield Row(f"Report, {task}", "punctum", seconds, len(table), f"a page of {len(page) / 1e6:.1f} MB")
