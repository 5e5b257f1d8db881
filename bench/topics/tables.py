"""Reading and writing tables, beside pandas and the loader of Picasso."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import punctum as pt
from bench.measure import Row, best_time
from bench.race import Task, workspace

SIZES = 10_000, 1_000_000
PEER_CSV_ROWS = 100_000


def localizations(rows: int) -> pd.DataFrame:
    """The 12 columns of `localize`, with their types and with noise in every digit."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"frame": np.arange(rows) // 50, **{axis: random.uniform(100, 51_200, rows) for axis in "xy"}})
    means = {"x_error": 8, "y_error": 8, "photons": 2000, "photons_error": 60, "background": 30, "background_error": 1}
    for name, mean in means.items():
        table[name] = random.gamma(4, mean / 4, rows).astype(np.float32)
    table["p_value"] = random.random(rows, np.float32)
    table["iterations"] = random.integers(2, 6, rows, np.int32)
    table["status"] = pd.Categorical.from_codes(np.zeros(rows, np.int8), ["ok"])
    table.attrs = {"camera": {"pixel_size": 100.0}}
    return table


def peer(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(module), function)(*arguments)


def as_thunderstorm_writes(table: pd.DataFrame, path: str) -> None:
    """Its own columns, all with the digits of a double, and none of our notes."""
    names = {"x": "x [nm]", "y": "y [nm]", "photons_error": "sigma [nm]", "photons": "intensity [photon]"}
    names |= {"background": "offset [photon]", "y_error": "bkgstd [photon]", "x_error": "uncertainty_xy [nm]"}
    counters = {"id": np.arange(len(table)) + 1, "frame": table["frame"] + 1}
    pyarrow.csv.write_csv(pa.table(counters | {new: table[old].astype(float) for old, new in names.items()}), path)


def formats(rows: int) -> Iterator[Row]:
    """Other programs' formats are read as those programs write them."""
    table, picasso = localizations(rows), partial(peer, "picasso.io")
    some, locs = table[:PEER_CSV_ROWS], []

    def save_picasso() -> None:
        locs[:] = locs or picasso("load_locs", "t.hdf5")
        picasso("save_locs", "theirs.hdf5", *locs)

    def judge(found: Any) -> str:
        x = (
            (found[0]["x"].astype(float) + 0.5) * 100
            if isinstance(found, tuple)
            else found.get("x", found.get("x [nm]"))
        )
        return f"x within {np.abs(x - table['x']).max():.1g} nm"

    for name, path, writers, share in [
        ("Parquet", "t.parquet", {"pandas": partial(table.to_parquet, "theirs")}, 1),
        ("CSV", "t.csv", {"pandas": partial(some.to_csv, "theirs", index=False)}, len(some) / rows),
        ("Picasso", "t.hdf5", {"Picasso": save_picasso}, 1),
    ]:
        ours = partial(pt.write, table, path, overwrite=True)
        yield from Task(f"Write {name}", rows, "rows").calls({"punctum": ours} | writers, share=share)
    as_thunderstorm_writes(table, "ts.csv")
    with h5py.File("t.hdf5", "a") as file:
        del file["punctum"]
    for name, path, program, read in [
        ("Parquet", "t.parquet", "pandas", pd.read_parquet),
        ("CSV", "t.csv", "pandas", pd.read_csv),
        ("ThunderSTORM", "ts.csv", "pandas", pd.read_csv),  # as Picasso reads it; smappy is far slower
        ("Picasso", "t.hdf5", "Picasso", partial(picasso, "load_locs")),
    ]:
        programs = {"punctum": partial(pt.read, path), program: partial(read, path)}
        yield from Task(f"Read {name}", rows, "rows").calls(programs, judge)
    yield from Task("Convert ThunderSTORM to Picasso", rows, "rows").commands(
        {"punctum": "convert ts.csv ours.hdf5 --pixel-size 100", "Picasso": "picasso csv2hdf ts.csv -p 100"}
    )
    for name in ("ThunderSTORM", "ShareLoc"):
        seconds, _ = best_time(partial(pt.write, table, name, name.lower(), overwrite=True), 3, 0.3)
        yield Row(f"Write {name}, {rows:,} rows", "punctum", seconds, rows)
    yield Row(f"Read ShareLoc, {rows:,} rows", "punctum", best_time(partial(pt.read, "ShareLoc"), 3, 0.3)[0], rows)


def run() -> Iterator[Row]:
    with workspace():
        for rows in SIZES:
            yield from formats(rows)
