"""The times of picks and the filter by density beside Picasso, and of a line's profile beside smappy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import punctum as pt
from bench import peer_analyses, peers
from bench.measure import Row
from bench.peer_analyses import Forms
from bench.race import Task, workspace
from bench.realistic.structures import example
from punctum.clustering import filter_by_density
from punctum.tables.regions import Circle

DIAMETER = 120  # nm, of a pick around an origami
RADIUS, NEIGHBOURS = 5, 10  # of the filter by density
START, END, WIDTH = (400, 500), (600, 500), 500  # nm, of a line across two filaments
GAP = 50  # nm, between those


def run(seed: int) -> Iterator[Row]:
    with workspace():
        for particles in (25, 1200):
            scene, _ = example("grid20", seed, particles)
            scene.table.attrs["camera"] = {"pixel_size": peers.PIXEL_NM}
            yield from _picks(scene.table, scene.centres[:, :2])
        for rows in (20_000, 1_000_000):
            yield from _profile(rows, np.random.default_rng(seed))


def _picks(table: pd.DataFrame, centres: np.ndarray) -> Iterator[Row]:
    """The commands also measure each pick."""
    forms = Forms(table)

    def judge(kept: pd.DataFrame) -> str:
        return f"{len(kept):,} rows"

    programs = {
        "punctum": partial(pt.picks.pick, table, [Circle(x, y, DIAMETER / 2) for x, y in centres]),
        "Picasso": partial(peer_analyses.picasso_picks, forms.picasso, centres, DIAMETER),
    }
    task = Task("Pick each origami", len(table), "rows")
    yield from task.calls(programs, judge)
    picks = {"Shape": "Circle", "Centers": (centres / peers.PIXEL_NM).tolist(), "Diameter": DIAMETER / peers.PIXEL_NM}
    Path("picks.yaml").write_text(yaml.safe_dump(picks))
    yield from task.commands(
        {"punctum": "pick t.parquet --picks picks.yaml", "Picasso": "picasso_pick t.hdf5 picks.yaml"}
    )

    programs = {
        "punctum": partial(filter_by_density, table, RADIUS, NEIGHBOURS),
        "Picasso": partial(peer_analyses.picasso_dense, forms.picasso, RADIUS, NEIGHBOURS),
    }
    task = Task("Filter by density", len(table), "rows")
    yield from task.calls(programs, judge)
    theirs = f"picasso density t.hdf5 {RADIUS / peers.PIXEL_NM}"
    yield from task.commands({"punctum": f"pick t.parquet --density {NEIGHBOURS} {RADIUS}", "Picasso": theirs})


def _profile(rows: int, rng: np.random.Generator) -> Iterator[Row]:
    """Pairs of filaments run along y, a µm apart, in a field of 10 µm."""
    x = 1000 * rng.integers(0, 10, rows) + 500 + GAP * (rng.integers(0, 2, rows) - 0.5) + rng.normal(0, 12, rows)
    table = pd.DataFrame({"frame": np.arange(rows) // 50, "x": x, "y": rng.uniform(0, 10_000, rows)})
    forms = Forms(table := table.assign(x_error=8.0, y_error=8.0))
    programs = {
        "punctum": lambda: np.ptp(pt.profiles.profile(table, START, END, WIDTH, peaks=2).peaks[0].centres),
        "smappy": partial(peer_analyses.smappy_peak_distance, forms.smappy, START, END, WIDTH),
    }
    task = Task("Profile with two peaks", rows, "rows")
    yield from task.calls(programs, lambda distance: f"{distance:.1f} nm apart, for {GAP}")
    start, end = ("{} {}".format(*point) for point in (START, END))
    lines = {
        "punctum": f"profile t.parquet --start {start} --end {end} --width {WIDTH} --peaks 2",
        "smappy": f"smappy_profile t.h5 {WIDTH} {start} {end}",
    }
    yield from task.commands(lines)
