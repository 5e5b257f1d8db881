"""Drift correction, merging, rendering and FRC of a million localizations on one core."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bench import peers
from bench.measure import Row, best_time, one_core
from punctum.drift import undrift
from punctum.merging import merge
from punctum.rendering import render
from punctum.resolution import check_error_bars, frc, nena
from punctum.table_simulation import ring_sites, simulate_table

FRAMES, BLINKS, SHAPE = 20_000, 333_333, (256, 256)
SIDE = SHAPE[0] * peers.PIXEL_NM
SITES = ring_sites(3000, SIDE, seed=1)


def run() -> Iterator[Row]:
    with one_core():
        yield from _drift()
        yield from _merge_and_render()
        yield from _resolution()


def _table(sites: np.ndarray, drift: np.ndarray | None = None) -> tuple[pd.DataFrame, peers.Table, int]:
    """Ours, the same in the adapters' form, and the true number of blinks."""
    table = simulate_table(sites, BLINKS, FRAMES, drift=drift, seed=2)
    theirs = {
        name.replace("_error", "_err"): table[name].to_numpy() / peers.PIXEL_NM
        for name in ("x", "y", "x_error", "y_error")
    }
    theirs |= {"frame": table["frame"].to_numpy(), "photons": table["photons"].to_numpy()}
    return table.drop(columns=["site", "blink"]), theirs, table["blink"].nunique()


def _race(
    task: str, rows: int, ours: Callable[[], Any], theirs: dict[str, Callable[[], Any]], judge: Callable[[Any], str]
) -> Iterator[Row]:
    for program, call in {"punctum": ours, **theirs}.items():
        if program == "punctum" or peers.available(program.split()[0]):
            seconds, result = best_time(call, repeats=7, budget=2)
            if seconds > 2 and program.startswith("picasso"):  # that run was spent compiling
                seconds, result = best_time(call, repeats=7, budget=2)
            yield Row(task, program, seconds, rows, judge(result))


def _drift() -> Iterator[Row]:
    time = np.linspace(0, 1, FRAMES)
    smooth = 75 * np.column_stack([1.5 * time + 0.3 * np.sin(9 * time), np.cos(4 * time) + 0.15 * np.sin(23 * time)])
    walk = smooth + np.cumsum(np.random.default_rng(3).normal(0, 0.3, smooth.shape), axis=0)
    rivals = {
        "smooth": (("picasso-aim", 500), ("picasso-aim", 100), ("picasso-rcc", 1000), ("smappy-rcc", 1000)),
        "rough": (("picasso-aim", 500), ("picasso-aim", 100)),
    }
    for name, truth in {"smooth": smooth, "rough": walk}.items():
        table, theirs, _ = _table(SITES, truth)

        def peer(program: str, segment: int, theirs: peers.Table = theirs) -> np.ndarray:
            return peers.undrift(program, theirs, SHAPE, segment) * peers.PIXEL_NM

        yield from _race(
            f"Drift, {name}",
            len(table),
            lambda table=table: undrift(table, threads=1)[1][["x", "y"]].to_numpy(),
            {f"{program} ({segment} frames)": partial(peer, program, segment) for program, segment in rivals[name]},
            lambda found, truth=truth: f"{np.sqrt(np.var(found - truth, axis=0).mean()):.2f} nm",
        )


def _merge_and_render() -> Iterator[Row]:
    table, theirs, blinks = _table(SITES)
    rivals = {peer: partial(peers.link, peer, theirs, SHAPE, 0.4) for peer in peers.TABLE_PEERS}
    yield from _race(
        "Merge", len(table), partial(merge, table), rivals, lambda merged: f"{len(merged['x']):,} of {blinks:,} blinks"
    )
    for mode in ("gaussian", "histogram"):
        ours = partial(render, table, 10, (0, SIDE, 0, SIDE), mode=mode, threads=1)
        rivals = {
            peer: partial(peers.render, peer, theirs, SHAPE, gaussian=mode == "gaussian") for peer in peers.TABLE_PEERS
        }
        yield from _race(
            f"Render, {mode}, 2560 x 2560",
            len(table),
            ours,
            rivals,
            lambda image: f"{image.sum(dtype=float) / len(table):.4f} a row",
        )


def _resolution() -> Iterator[Row]:
    table, theirs, _ = _table(np.random.default_rng(4).uniform(0, SIDE, SITES.shape))
    rivals = {
        "smappy": lambda: peers.frc_resolution("smappy", theirs, SHAPE) * peers.PIXEL_NM
    }  # Picasso's takes minutes
    yield from _race("FRC", len(table), lambda: frc(table, threads=1).resolution, rivals, "{:.1f} nm".format)
    yield from _race("NeNA", len(table), lambda: nena(table).precision, {}, "{:.2f} nm".format)
    yield from _race(
        "Test of the error bars", len(table), lambda: check_error_bars(table).spread["x"], {}, "spread {:.3f}".format
    )
