"""The times of still molecules: traces beside Papylio, bleaching steps beside quickpbsa, FRET movies and binding."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench import peer_analyses
from bench.measure import Row
from bench.race import Task, workspace
from bench.realistic import fret
from bench.realistic.traces import binding, bleaching
from punctum import kinetics

CAMERA = pt.Camera(fret.CAMERA.pixel_size)
FIELDS = {130: (192, 128), 700: (512, 256)}  # the molecules in 200 frames, and the shape of one channel
CONTRAST = 300  # counts; Papylio's threshold, with which it finds about as many molecules as we do
DYES = (1, 2, 3, 4, 6, 8)
FEW_TRACES = 30  # the small input of `_steps`, and the share of the large one that quickpbsa gets
DYE_PHOTONS = 100


def run(seed: int) -> Iterator[Row]:
    with workspace():
        for molecules, shape in FIELDS.items():
            scene = fret.simulate_fret(seed, shape=shape, molecules=molecules)
            yield from _traces(np.ascontiguousarray(scene.counts[:, :, : shape[1]]), molecules)
            yield from _fret(scene, molecules)
        for traces in (FEW_TRACES, 1800):
            yield from _steps(traces)
        for targets in (300, 3000):
            yield from _binding(targets)


def save_movie(path: str, frames: Any, axes: str = "TYX") -> None:
    tifffile.imwrite(path, frames, imagej=True, metadata={"axes": axes})


def _traces(donors: Any, molecules: int) -> Iterator[Row]:
    programs = {
        "punctum": lambda: kinetics.extract_traces(donors, camera=CAMERA).photons,
        "Papylio": partial(peer_analyses.papylio_traces, donors, CONTRAST),
    }
    task = Task("Traces of 200 frames", molecules, "molecules")
    yield from task.calls(programs, lambda traces: f"{len(traces)} traces")
    save_movie("donors.tif", donors)
    ours = f"traces donors.tif --pixel-size {CAMERA.pixel_size}"
    yield from task.commands({"punctum": ours, "Papylio": f"papylio_traces donors.tif {CONTRAST}"})


def _fret(scene: fret.FretMovie, molecules: int) -> Iterator[Row]:
    """The command also fits the rates, and draws its page."""

    def judge(result: Any) -> str:
        score = fret.score_fret(result, scene)
        return f"{score.selected:.0%} selected, E within {score.error:.3f}"

    task = Task("FRET movie of 200 frames", molecules, "molecules")
    yield from task.calls({"punctum": partial(pt.fret.analyze, scene.counts, CAMERA)}, judge)
    save_movie("pairs.tif", scene.counts)
    yield from task.commands({"punctum": f"fret pairs.tif --pixel-size {CAMERA.pixel_size} --frame-time 0.1"})


def _steps(count: int) -> Iterator[Row]:
    """quickpbsa is told the brightness of a dye. Its script gets only the small input."""
    dyes = np.resize(DYES, count)
    traces = bleaching(dyes, 0)
    pd.DataFrame(traces[:FEW_TRACES]).to_csv("theirs.csv", float_format="%.1f")

    def judge(steps: Any) -> str:
        true = dyes[: len(steps)]
        few, many = (np.mean((steps == true)[is_kind]) for is_kind in (true <= 4, true > 4))
        return f"exact for {few:.0%} with 1 to 4 dyes, {many:.0%} with 6 or 8"

    programs = {
        "punctum": lambda: kinetics.count_steps(traces)["steps"].to_numpy(),
        "quickpbsa": partial(peer_analyses.quickpbsa_steps, "theirs.csv", DYE_PHOTONS),
    }
    task = Task("Bleaching steps", count, "traces")
    yield from task.calls(programs, judge, FEW_TRACES / count)
    pt.write(kinetics.extraction.long_table({"photons": traces.round(1)}, None), "traces.csv", overwrite=True)
    theirs = {"quickpbsa": f"quickpbsa theirs.csv {DYE_PHOTONS}"} if count == FEW_TRACES else {}
    yield from task.commands({"punctum": "steps traces.csv"} | theirs)


def _binding(count: int) -> Iterator[Row]:
    targets, binders = binding(0, count, side=30_000 * np.sqrt(count / 300))
    task = Task("Binding to targets", count, "targets")
    yield from task.calls(
        {"punctum": partial(kinetics.fit_binding, targets, binders, 1)},
        lambda fit: f"on rate {50 * fit.on_rate - 1:+.1%}, off rate {5 * fit.off_rate - 1:+.1%}",
    )
    pt.write(targets, "targets.parquet", overwrite=True)
    pt.write(binders, "binders.parquet", overwrite=True)
    yield from task.commands({"punctum": "binding targets.parquet binders.parquet --frame-time 1"})
