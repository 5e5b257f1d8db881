"""DBSCAN of a million rows on one core, beside scikit-learn and the dbscan package."""

import os
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

from bench.measure import Row, best_time, one_core
from punctum.clustering import cluster

ROWS, SIDE, RADIUS, MIN_POINTS = 1_000_000, 25_600, 10.0, 10
# scikit-learn keeps every pair of neighbours, which takes gigabytes with fewer sites.
SCENES = [(20_000, "xy", True), (2_000, "xy", True), (20, "xy", False), (20_000, "xyz", True)]


def run() -> Iterator[Row]:
    os.environ["PARLAY_NUM_THREADS"] = "1"  # the dbscan package's
    with one_core():
        for sites, axes, fits_in_memory in SCENES:
            table, task = _table(sites, axes), f"DBSCAN, {sites:,} sites in {len(axes)}D"
            positions = np.ascontiguousarray(table.to_numpy())
            programs = {"punctum": partial(_ours, table)}
            if find_spec("dbscan"):
                programs["dbscan"] = partial(_dbscan, positions)
            if find_spec("sklearn") and fits_in_memory:
                programs["scikit-learn"] = partial(_scikit_learn, positions)
            for name, call in programs.items():
                seconds, labels = best_time(call, budget=2)
                yield Row(task, name, seconds, ROWS, f"{labels.max() + 1:,} clusters, {np.sum(labels < 0):,} in none")


def _table(sites: int, axes: str) -> pd.DataFrame:
    """Sites seen with 5 nm precision, and a tenth of the rows scattered between them, in random order."""
    rng, box = np.random.default_rng(1), np.array([SIDE, SIDE, 600])[: len(axes)]
    positions = (box * rng.random((sites, len(axes))))[rng.integers(sites, size=ROWS)]
    positions += rng.normal(0, 5, positions.shape)
    positions[::10] = box * rng.random((ROWS // 10, len(axes)))
    return pd.DataFrame(positions, columns=list(axes))


def _ours(table: pd.DataFrame) -> np.ndarray:
    return cluster(table, RADIUS, MIN_POINTS, threads=1)["cluster"].to_numpy()


def _dbscan(positions: np.ndarray) -> np.ndarray:
    from dbscan import DBSCAN

    return DBSCAN(positions, eps=RADIUS, min_samples=MIN_POINTS)[0]


def _scikit_learn(positions: np.ndarray) -> np.ndarray:
    from sklearn.cluster import DBSCAN

    return DBSCAN(RADIUS, min_samples=MIN_POINTS).fit_predict(positions)
