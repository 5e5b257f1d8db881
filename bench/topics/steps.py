"""Drift correction, merging, rendering, FRC and NeNA. Each program reads and holds the table in its own form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench import peers
from bench.measure import Row
from bench.race import Task, workspace
from punctum.resolution import check_error_bars
from punctum.simulation.tables import ring_sites, simulate_table

# rows, frames, camera pixels a side, rings of sites
SIZES = (20_000, 2000, 64, 60), (1_000_000, 20_000, 256, 3000)


def smooth_drift(frames: int) -> Any:
    time = np.linspace(0, 1, frames)
    return 75 * np.column_stack(
        [1.5 * time + 0.3 * np.sin(9 * time), np.cos(4 * time) + 0.15 * np.sin(23 * time), time**2]
    )


def blinking(sites: Any, rows: int, frames: int, drift: Any = None) -> pd.DataFrame:
    table = simulate_table(sites, rows * 21 // 60, frames, drift=drift, seed=2)[:rows].astype({"photons": np.float32})
    table.attrs["camera"] = {"pixel_size": peers.PIXEL_NM}
    return table


def for_all(table: pd.DataFrame, pixels: int) -> tuple[pd.DataFrame, peers.Locs]:
    """Ours and the adapters', without the truth. Also writes t.parquet, Picasso's t.hdf5 and smappy's t.h5."""
    table = table.drop(columns=["site", "blink"])
    lengths = {
        name.replace("_error", "_err"): table[name].to_numpy() / peers.PIXEL_NM for name in table.filter(regex="^[xy]")
    }
    locs = peers.Locs(lengths | {name: table[name].to_numpy() for name in ("frame", "photons")}, (pixels, pixels))
    for path in ("t.parquet", "t.hdf5"):
        pt.write(table, path, overwrite=True)
    if peers.available("smappy"):
        from smappy.io.hdf5 import save_localizations

        save_localizations("t.h5", locs.smappy)
    return table, locs


def drift(rows: int, frames: int, pixels: int, rings: int, walk: float = 0) -> Iterator[Row]:
    """`walk` is the step of a random walk that is added, in nm a frame."""
    truth = smooth_drift(frames)[:, :2] + np.cumsum(np.random.default_rng(3).normal(0, walk, (frames, 2)), axis=0)
    table, locs = for_all(blinking(ring_sites(rings, pixels * peers.PIXEL_NM, seed=1), rows, frames, truth), pixels)
    task = Task("Drift with a random walk", rows, "") if walk else Task("Drift", rows, "rows")
    segment = frames // (200 if walk else 40)  # the better of the two for AIM

    def judge(found: Any) -> str:
        n = min(len(found), frames)
        return f"{np.sqrt(np.var(found[:n] - truth[:n], axis=0).mean()):.2f} nm"

    programs = {
        "punctum": lambda: pt.undrift(table)[1][["x", "y"]].to_numpy(),
        "Picasso, AIM": lambda: peers.undrift("picasso-aim", locs, segment) * peers.PIXEL_NM,
        "Picasso, RCC": lambda: peers.undrift("picasso-rcc", locs, frames // 20) * peers.PIXEL_NM,
    }
    yield from task.calls(programs, judge)
    if not walk:
        aim = f"picasso aim t.hdf5 -s {segment} -i 0.2 -r 0.6"
        yield from task.commands({"punctum": "undrift t.parquet", "Picasso, AIM": aim})


def merge_and_render(rows: int, frames: int, pixels: int, rings: int) -> Iterator[Row]:
    side, rivals = pixels * peers.PIXEL_NM, {"Picasso": "picasso", "smappy": "smappy"}
    table, locs = for_all(truth := blinking(ring_sites(rings, side, seed=1), rows, frames), pixels)
    task = Task("Merge", rows, "rows")
    programs = {"punctum": partial(pt.merge, table)} | {
        name: partial(peers.link, peer, locs, 0.4) for name, peer in rivals.items()
    }
    yield from task.calls(programs, lambda merged: f"{len(merged):,} of {truth['blink'].nunique():,} blinks")
    # Picasso's command compiles its linker anew each time, for about 5 s.
    yield from task.commands({"punctum": "merge t.parquet", "smappy": "smappy_merge t.h5"})
    for name, mode in (("Render a histogram", "histogram"), ("Render", "gaussian")):
        programs = {"punctum": partial(pt.render, table, 10, (0, side, 0, side), mode=mode)}
        programs |= {
            name: partial(peers.render, peer, locs, gaussian=mode == "gaussian") for name, peer in rivals.items()
        }
        task = Task(name, rows, "rows")
        yield from task.calls(programs, lambda image: f"{image.sum(dtype=float) / rows:.4f} a row")
    yield from task.commands({"punctum": "render t.parquet --pixel-size 10", "smappy": "smappy_render t.h5"})


def resolution(rows: int, frames: int, pixels: int, rings: int) -> Iterator[Row]:
    sites = np.random.default_rng(4).uniform(0, pixels * peers.PIXEL_NM, (8 * rings, 2))
    table, locs = for_all(blinking(sites, rows, frames), pixels)
    programs = {"punctum": lambda: pt.frc(table).resolution, "smappy": lambda: peers.frc_resolution(locs.smappy)}
    yield from Task("FRC", rows, "rows").calls(programs, "{:.1f} nm".format)
    programs = {"punctum": lambda: pt.nena(table).precision, "smappy": lambda: peers.nena_precision(locs.smappy)}
    yield from Task("NeNA", rows, "rows").calls(programs, "{:.2f} nm".format)
    task = Task("Test the error bars", rows, "rows")
    yield from task.calls(
        {"punctum": partial(check_error_bars, table)}, lambda found: f"spread {found.spread['x']:.3f}"
    )
    lines = {"punctum": "resolution t.parquet", "smappy, without the test": "smappy_resolution t.h5"}
    yield from Task("FRC, NeNA and that test", rows, "rows").commands(lines)


def run() -> Iterator[Row]:
    with workspace():
        for step in (drift, merge_and_render, resolution):
            for size in SIZES:
                yield from step(*size)
        yield from drift(*size, walk=0.3)
