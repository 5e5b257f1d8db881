"""The whole report, from a table to the page. No peer writes one."""

from collections.abc import Iterator

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from bench.topics.steps import SIZES, blinking, smooth_drift
from punctum.simulation.movies import simulate_movie
from punctum.simulation.tables import ring_sites

CAMERA = pt.Camera(100)


def reports(rows: int, frames: int, pixels: int, rings: int) -> Iterator[Row]:
    flat, deep = (
        blinking(sites, rows, frames, smooth_drift(frames)[:, : sites.shape[1]])
        for sites in (ring_sites(rings, pixels * CAMERA.pixel_size, depth=depth, seed=1) for depth in (0, 600))
    )
    # One long exposure, since the time to read a movie is the disk's.
    inside = flat[["x", "y"]].gt(0).all(axis=1) & flat[["x", "y"]].lt(pixels * CAMERA.pixel_size).all(axis=1)
    image = simulate_movie(
        flat[inside][::20].assign(frame=0, photons=200), pt.Gaussian(130), CAMERA, (1, pixels, pixels), 100, 3, box=9
    )
    programs = {
        "punctum": lambda: pt.report(flat).html(),
        "punctum, with the artifact map": lambda: pt.report(flat, movie=image).html(),
        "punctum, 3D": lambda: pt.report(deep).html(),
    }
    task = Task("Report", rows, "rows")
    yield from task.calls(programs, lambda page: f"a page of {len(page) / 1e6:.1f} MB")
    pt.write(flat, "t.parquet", overwrite=True)
    yield from task.commands({"punctum": "report t.parquet"})


def run() -> Iterator[Row]:
    with workspace():
        for size in SIZES:
            yield from reports(*size)
