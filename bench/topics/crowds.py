"""The times of crowded movies, as frames and as whole blinks. No peer here pools frames, or fits spots that overlap."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from bench.realistic.crowds import CROWDS
from bench.realistic.scores import score_sample
from bench.topics.traces import save_movie
from punctum.simulation.samples import Sample, simulate_sample


def run(seed: int) -> Iterator[Row]:
    with workspace():
        for frames in (64, 256):
            sample = simulate_sample(replace(CROWDS["1 a µm² on filaments"], frames=frames), seed)
            pixel_size = sample.scene.camera.pixel_size
            save_movie("movie.tif", sample.movie)
            for name, blinks in (("Localize a crowd", False), ("Localize a crowd as blinks", True)):
                task = Task(name, frames, "frames")
                ours = partial(pt.localize, sample.movie, pt.Camera(pixel_size), blinks=blinks)
                yield from task.calls({"punctum": ours}, partial(_judge, sample))
                yield from task.commands(
                    {"punctum": f"localize movie.tif --pixel-size {pixel_size}" + " --blinks" * blinks}
                )


def _judge(sample: Sample, table: pd.DataFrame) -> str:
    return f"efficiency {score_sample(table, sample).efficiency:.1f}"
