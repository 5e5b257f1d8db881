"""Reading and writing a million localizations, beside pandas' defaults."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import punctum as pt
from bench.measure import Row, best_time, one_core

ROWS = 1_000_000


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


def run() -> Iterator[Row]:
    table = localizations(ROWS)
    tasks = [
        ("Parquet", "parquet", partial(table.to_parquet, index=False), pd.read_parquet),
        ("CSV", "csv", partial(table.to_csv, index=False), pd.read_csv),
        ("ThunderSTORM", "thunderstorm", None, pd.read_csv),
        ("Picasso", "picasso", None, None),
        ("ShareLoc", "shareloc", None, None),
    ]
    with one_core(), tempfile.TemporaryDirectory() as folder:
        for name, format, their_write, their_read in tasks:
            path = Path(folder, format)
            seconds, _ = best_time(partial(pt.write, table, path, format, overwrite=True))
            yield Row(f"write {name}", "punctum", seconds, ROWS)
            if their_write:
                yield Row(f"write {name}", "pandas", best_time(partial(their_write, Path(folder, "theirs")))[0], ROWS)
            for program, read in (("punctum", pt.read), ("pandas", their_read)):
                if read:
                    seconds, back = best_time(partial(read, path))
                    error = np.abs(back["x" if "x" in back else "x [nm]"] - table["x"]).max()
                    yield Row(f"read {name}", program, seconds, ROWS, f"x within {error:.1g} nm")
