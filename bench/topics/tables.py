"""Reading and writing tables, beside pandas and the loaders of Picasso and smappy."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench.measure import Row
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


def formats(rows: int) -> Iterator[Row]:
    table, picasso = localizations(rows), partial(peer, "picasso.io")
    some, locs = table[:PEER_CSV_ROWS], []

    def save_picasso() -> None:
        locs[:] = locs or picasso("load_locs", "t.hdf5")
        picasso("save_locs", "theirs.hdf5", *locs)

    def judge(found: Any) -> str:
        return f"x within {np.abs(found['x'] - table['x']).max():.1g} nm" if getattr(found, "attrs", None) else ""

    for name, path, writers, readers in [
        ("Parquet", "t.parquet", {"pandas": partial(table.to_parquet, "theirs")}, {"pandas": pd.read_parquet}),
        ("CSV", "t.csv", {"pandas": partial(some.to_csv, "theirs", index=False)}, {"pandas": pd.read_csv}),
        ("ThunderSTORM", "ts.csv", {}, {"pandas": pd.read_csv, "smappy": partial(peer, "smappy.io.formats", "load")}),
        ("Picasso", "t.hdf5", {"Picasso": save_picasso}, {"Picasso": partial(picasso, "load_locs")}),
        ("ShareLoc", "t.smlm", {}, {}),
    ]:
        ours, share = (
            partial(pt.write, table, path, name.lower(), overwrite=True),
            len(some) / rows if name == "CSV" else 1,
        )
        yield from Task(f"Write {name}", rows, "rows").calls({"punctum": ours} | writers, share=share)
        calls = {program: partial(read, path) for program, read in ({"punctum": pt.read} | readers).items()}
        yield from Task(f"Read {name}", rows, "rows").calls(calls, judge)
    pt.write(table.assign(sigma=np.float32(130)), "ts.csv", "thunderstorm", overwrite=True)  # Picasso needs a width
    yield from Task("Convert ThunderSTORM to Picasso", rows, "rows").commands(
        {"punctum": "convert ts.csv ours.hdf5", "Picasso": "picasso csv2hdf ts.csv -p 100"}
    )


def run() -> Iterator[Row]:
    with workspace():
        for rows in SIZES:
            yield from formats(rows)
