"""Wrote the files beside it, when it was run with release 0.1.0. It is kept as a record: do not run it again.

All data are simulated. `expected.json` holds what was in memory before each file was written, so that no expected
value comes from a reader of punctum's. The files ``table_v1.*`` and ``psf_v1.h5`` were written apart from this script,
and the tests state their content.
"""

# ruff: noqa: I001 (it imports a module that has moved since)
import dataclasses
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import punctum as pt
from punctum.kinetics import site_dwells
from punctum.movie_simulation import simulate_movie
from punctum.psf import WidthCurves
from punctum.psf.astigmatic import Curve

HERE = Path(__file__).parent
CAMERA = pt.Camera(pixel_size=100, offset=100, electrons_per_count=0.5, read_noise=1.5)
GAUSSIAN = pt.Gaussian(130)
ASTIGMATIC = pt.Astigmatic(130, 140, 200, 400, 0.01, 0.02, 0.03, 0.04, angle=0.1, z_range=(-500, 450), z_scale=0.8)
FRAMES = 12
RANDOM = np.random.default_rng(1)

expected = {}


def content(table):
    """A table as plain lists. Text has the type "text", since its name depends on the version of pandas."""
    columns = {}
    for name, values in table.items():
        column = {"dtype": str(values.dtype), "values": [None if pd.isna(value) else value for value in values]}
        if column["dtype"] == "category":
            column["categories"] = values.cat.categories.tolist()
        elif column["dtype"] in ("str", "object"):
            column["dtype"] = "text"
        columns[name] = column
    return {"columns": columns, "record": table.attrs}


def write_table(table, name, format=None):
    expected[name] = content(table)
    pt.write(table, HERE / name, format)


def movie_of_two_spots(psf):
    """One spot in each half of the image, both drifting."""
    frame = np.repeat(np.arange(FRAMES), 2)
    x = np.tile([1010.0, 3030.0], FRAMES) + 2 * frame
    emitters = pd.DataFrame({"frame": frame, "x": x, "y": 1020.0 - frame, "photons": 4000.0})
    if psf is ASTIGMATIC:
        emitters["z"] = np.tile([-100.0, 150.0], FRAMES)
    return simulate_movie(emitters, psf, CAMERA, (FRAMES, 20, 40), 10, RANDOM)


def write_map():
    beads = RANDOM.uniform(0, 2e4, (24, 2))
    seen = beads * 1.002 + [40, -25] + 1e-7 * beads**2 + RANDOM.normal(0, 1, beads.shape)
    moving = pd.DataFrame({"x": beads[:, 0], "y": beads[:, 1], "z": 0.0, "channel": "right"})
    reference = pd.DataFrame({"x": seen[:, 0], "y": seen[:, 1], "z": 30.0, "channel": "left"})
    found = pt.register(moving, reference, model="quadratic")
    expected["map.json"] = {
        **vars(found),
        "pairs": found.pairs.to_dict("list"),
        "polynomial": vars(found.polynomial),
        "mapped": found.polynomial(found.pairs[["x", "y"]].to_numpy()),
    }
    found.save(HERE / "map.json")
    return found


def write_tables(channel_map):
    depth = pt.localize(movie_of_two_spots(ASTIGMATIC), CAMERA, ASTIGMATIC, frames=(0, 3))
    channels = pt.localize(movie_of_two_spots(GAUSSIAN), CAMERA, GAUSSIAN, split="left-right")
    steady, drift = pt.undrift(channel_map.apply(channels), fiducials=[[1020, 1015]])
    selected = pt.selection.select(steady, ["frame!=3", "frame!=4", "frame!=8", "frame!=9"])
    analysed = pt.cluster(pt.merge(selected), radius=30, min_points=2)
    dwells = site_dwells(pt.cluster(selected, radius=30, min_points=2), 0.05, max_gap=0)
    few = pt.selection.select(channels, "frame<2")
    for name, table in {"depth": depth, "channels": few, "analysed": analysed, "drift": drift}.items():
        write_table(table, f"{name}.parquet")
        write_table(table, f"{name}.csv")
    write_table(dwells, "dwells.csv")
    for name, table in {"depth": depth, "analysed": analysed}.items():
        write_table(table, f"{name}_picasso.hdf5")
        write_table(table, f"{name}_thunderstorm.csv", "thunderstorm")
        write_table(table, f"{name}_shareloc.smlm")
    return channels


def write_psfs():
    z, y, x = np.ogrid[-3:4, -4:5, -5:6]
    samples = np.exp(-(x**2) / (3 + 0.5 * z) - y**2 / (3 - 0.5 * z))
    samples /= samples.sum(axis=(1, 2), keepdims=True)
    heights = np.arange(-400.0, 401, 50)
    beads = pd.DataFrame({"frame": np.arange(len(heights)), "x": 1510.0, "y": 1490.0, "z": heights, "photons": 5e4})
    stack = simulate_movie(beads, ASTIGMATIC, CAMERA, (len(heights), 30, 30), 10, RANDOM, box=25)
    psfs = {
        "astigmatic": ASTIGMATIC,
        "spline": pt.Spline(samples, 100, -310, (5.4, 4.6), (-250, 200), pixel_size=100, z_scale=0.9),
        "width_curves": WidthCurves(
            Curve(200, 400, (1.7, 0.1, 1.6)), Curve(-210, 420, (1.8, 0, 1.9)), (-400, 380), angle=0.05, z_scale=0.7
        ),
        "calibrated": pt.calibrate(stack, CAMERA, 50, model="astigmatic"),
    }
    for name, psf in psfs.items():
        expected[f"psf_{name}.h5"] = {"class": type(psf).__name__, "fields": dataclasses.asdict(psf)}
        pt.save_psf(psf, HERE / f"psf_{name}.h5")


def write_stopped_run(name, split):
    """The run is interrupted when all its frames are done, but its table is not written."""
    movie = movie_of_two_spots(GAUSSIAN)[:4]
    np.save(path := HERE / "movie.npy", movie)

    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        pt.localize_to_file(path, HERE / name, CAMERA, GAUSSIAN, split=split, progress=interrupt)
    path.unlink()
    folder = HERE / f"{name}.unfinished"
    table = pt.localize(movie, CAMERA, GAUSSIAN, split=split)
    table.attrs = json.loads(pq.read_metadata(max(folder.glob("*.parquet"))).metadata[b"punctum"])["attrs"]
    del table.attrs["piece"]
    expected[folder.name] = content(table)


def write_picture(table):
    picture = pt.rendering.picture(table[table["channel"] == "left"], pixel_size=10, extent=(960, 1080, 980, 1060))
    expected["rendered.tif"] = {"image": picture.image, "pixel_size": 10, "corner": [960, 980]}
    picture.save(HERE / "rendered.tif")


if __name__ == "__main__":
    write_picture(write_tables(write_map()))
    write_psfs()
    write_stopped_run("one_channel.parquet", None)
    write_stopped_run("two_channels.parquet", "left-right")
    lines = [f'"{name}": {json.dumps(entry, default=lambda array: array.tolist())}' for name, entry in expected.items()]
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
