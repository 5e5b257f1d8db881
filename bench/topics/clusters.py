"""DBSCAN beside scikit-learn and the dbscan package."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import punctum as pt
from bench.measure import Row
from bench.race import Task, workspace
from punctum.clustering import cluster

SIZES, SIDE, RADIUS, MIN_POINTS = (10_000, 1_000_000), 25_600, 10.0, 10


def run() -> Iterator[Row]:
    with workspace():
        for name, axes, rows_a_site in (
            ("Cluster", "xy", 50),
            ("Cluster, dense", "xy", 5000),
            ("Cluster in 3D", "xyz", 50),
        ):
            for rows in SIZES:
                table, task = _table(rows, rows // rows_a_site, axes), Task(name, rows, "rows")
                positions = np.ascontiguousarray(table.to_numpy())
                programs = {"punctum": partial(_ours, table), "dbscan": partial(_dbscan, positions)}
                if rows == SIZES[0]:  # it keeps every pair of neighbours, which takes gigabytes
                    programs["scikit-learn"] = partial(_scikit_learn, positions)
                yield from task.calls(programs, lambda ids: f"{ids.max() + 1:,} clusters, {np.sum(ids < 0):,} in none")
                if name == "Cluster":
                    pt.write(
                        table.assign(frame=np.arange(rows) // 50, x_error=5.0, y_error=5.0), "t.parquet", overwrite=True
                    )
                    ours = f"cluster t.parquet --radius {RADIUS} --min-points {MIN_POINTS}"
                    yield from task.commands({"punctum": ours, "dbscan": f"dbscan t.parquet {RADIUS} {MIN_POINTS}"})


def _table(rows: int, sites: int, axes: str) -> pd.DataFrame:
    """Sites seen with 5 nm precision, and a tenth of the rows scattered between them, in random order."""
    rng, box = np.random.default_rng(1), np.array([SIDE, SIDE, 600])[: len(axes)]
    positions = (box * rng.random((sites, len(axes))))[rng.integers(sites, size=rows)]
    positions += rng.normal(0, 5, positions.shape)
    positions[::10] = box * rng.random((rows // 10, len(axes)))
    return pd.DataFrame(positions, columns=list(axes))


def _ours(table: pd.DataFrame) -> np.ndarray:
    return cluster(table, RADIUS, MIN_POINTS, threads=1)["cluster"].to_numpy()


def _dbscan(positions: np.ndarray) -> np.ndarray:
    from dbscan import DBSCAN

    return DBSCAN(positions, eps=RADIUS, min_samples=MIN_POINTS)[0]


def _scikit_learn(positions: np.ndarray) -> np.ndarray:
    from sklearn.cluster import DBSCAN

    return DBSCAN(RADIUS, min_samples=MIN_POINTS).fit_predict(positions)
