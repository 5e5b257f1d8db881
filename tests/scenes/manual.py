"""What the docs' examples expect their reader to bring: simulated files, and variables."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import tifffile
import yaml
from roifile import ImagejRoi
from scipy.ndimage import gaussian_filter

import punctum as pt
from bench.realistic import deep, sensors, structures
from bench.realistic.channels import dyed
from bench.realistic.diffusion import MIXTURE, simulate_diffusing
from bench.realistic.fret import simulate_fret
from punctum import kinetics
from punctum.simulation.demo import simulate_experiment
from punctum.simulation.movies import simulate_movie
from punctum.simulation.samples import simulate_beads, simulate_sample
from punctum.simulation.tables import simulate_table
from scenes import depth, splitters
from scenes.particles import pores
from scenes.rings import FRAMES, rings
from scenes.spots import SCMOS, record

PSF = pt.Gaussian(130)
RATES = [[0, 1.0], [0.7, 0]]


def stack(path, frames, axes="TYX", **metadata):
    metadata = {"axes": axes, "unit": "um", **metadata}
    tifffile.imwrite(path, np.asarray(frames), imagej=True, resolution=(10, 10), metadata=metadata)


@cache
def movie():
    return simulate_experiment(300, 0).movie


@cache
def table(drift=60):
    """Rings that drift, and a bead."""
    bead = simulate_table([[400, 500]], 1, 1).loc[[0] * FRAMES].assign(frame=np.arange(FRAMES), site=-1)
    bead[["x", "y"]] += np.outer(np.linspace(0, drift, FRAMES), [1, 0]) + np.random.default_rng(0).normal(
        0, 2, (FRAMES, 2)
    )
    bead[["z", "z_error"]] = 0.0, 5.0
    rows = pd.concat([rings(drift=drift, depth=300), bead.drop(columns="blink")], ignore_index=True)
    rows.attrs = {"camera": {"pixel_size": 100}, "movie": {"frame_time": 0.1}}
    return rows


def still_table():
    """Without drift, so that its sites are resolved."""
    return table(drift=0).drop(columns="site")


def origami_picks(sites):
    picks = structures.simulate(structures.grid(sites, 1, 5), 9, structures.Imaging(), seed=0).picked(110)
    picks.attrs = table().attrs
    return picks


@cache
def diffusing():
    return simulate_diffusing(0, **MIXTURE | {"frames": 40})


def beads_in_depth(seed):
    return depth.bead_stack(depth.astigmatic, *depth.grid(1, 2, 40, seed), np.arange(-600, 601, 20), seed)


def two_halves(per_frame, frames, mirrored, still):
    """The same emitters on both halves of a sensor, a little shifted."""
    rng = np.random.default_rng(0)
    places = 1000 * (np.indices((5, 6)).reshape(2, -1).T + 0.8) + rng.uniform(-220, 220, (30, 2))
    chosen = np.concatenate([rng.permutation(30)[:per_frame] for _ in range(frames)])
    left = pd.DataFrame(places[chosen], columns=["x", "y"]).assign(frame=np.repeat(np.arange(frames), per_frame))
    left["photons"] = 3000 if still else 1500
    right = left.assign(x=12_800 - left.x - 60 if mirrored else left.x + 6460, y=left.y + 40)
    return simulate_movie(pd.concat([left, right]), PSF, SCMOS, (frames, 70, 128), 10, rng)


def switching(traces, frames):
    return kinetics.simulate_traces(RATES, [400, 2000], 30, (traces, frames), 0.1, seed=0)


def switching_movie():
    photons = switching(9, 300)
    x, y = np.repeat(1200 * np.indices((3, 3)).reshape(2, -1) + 1200, 300, axis=1)
    emitters = pd.DataFrame({"frame": np.tile(np.arange(300), 9), "x": x, "y": y, "photons": photons.ravel()})
    return simulate_movie(emitters, PSF, SCMOS, (300, 48, 48), 10, 0)


def blurred(side, frames=None):
    """Sparse emitters that bleach."""
    rng = np.random.default_rng(0)
    lives = rng.exponential(3, (side, side)) * (rng.random((side, side)) < 0.1)
    images = [rng.poisson(gaussian_filter(200.0 * (lives > time), 1.3) + 0.5) for time in range(frames or 1)]
    return np.array(images if frames else images[0], np.uint16)


@cache
def pair():
    """A movie's mean, its table, and the table's picture on a grid four times as fine."""
    localized = pt.localize(movie(), SCMOS)
    return movie().mean(axis=0, dtype=np.float32), localized, pt.render(localized, 25).astype(np.float32)


def picture(path):
    tifffile.imwrite(path, pair()[2], imagej=True, resolution=(40, 40), metadata={"unit": "um"})


def several_positions(path):
    path.mkdir()
    with tifffile.TiffWriter(path / "cell.ome.tif") as writer:
        for _ in range(3):
            writer.write(np.ones((4, 2, 2, 8, 8), np.uint16), metadata={"axes": "TZCYX"}, photometric="minisblack")


def day(path):
    path.mkdir()
    (path.parent / "tables").mkdir()
    for seed in range(2):
        tifffile.imwrite(path / f"cell{seed}.ome.tif", record(seed=seed)[0], metadata={"axes": "TYX"})


def traces(path):
    for number, trace in enumerate(switching(3, 500)):
        pd.DataFrame({"time": 0.1 * np.arange(500), "intensity": trace}).to_csv(f"mol{number}.txt", index=False)


def dwells():
    return kinetics.simulate_dwells([0.5, 4], [0.6, 0.4], 2000, 0.1, seed=0)


def gaussian_kernel(sigma):
    return gaussian_filter(np.pad([[1.0]], 6), sigma)


FILES = {
    "cell.tif": lambda path: stack(path, movie()),
    "movie.tif": lambda path: stack(path, movie()),
    "cell_MMStack_Pos0.ome.tif": lambda path: tifffile.imwrite(path, movie(), metadata={"axes": "TYX"}),
    "two_colours.ome.tif": lambda path: tifffile.imwrite(
        path, np.stack([movie()[:9]] * 2, 1), metadata={"axes": "TCYX", "Channel": {"Name": ["Cy3", "Cy5"]}}
    ),
    "acquisition": several_positions,
    "day1": day,
    "recipe.yaml": lambda path: path.write_text("steps: [{localize: {pixel_size: 100}}, undrift, merge, render]"),
    "spots.tif": lambda path: tifffile.imwrite(
        path, pt.simulate_spots(pt.Airy(670, 1.45), SCMOS, (9, 9), 50, 0, photons=1000, background=5).astype(np.uint16)
    ),
    "cell.parquet": lambda path: pt.write(table(), path),
    "table.parquet": lambda path: pt.write(pair()[1], path),
    "cell.csv": lambda path: pt.write(pair()[1], path),
    "thunderstorm.csv": lambda path: pt.write(pair()[1], path, "thunderstorm"),
    "clustered.parquet": lambda path: pt.write(pt.cluster(still_table()), path),
    "cell_picks.yaml": lambda path: path.write_text(yaml.dump({"Centers": [[24, 24]], "Diameter": 30})),
    "RoiSet.zip": lambda path: ImagejRoi.frompoints([[5, 5], [45, 5], [25, 45]]).tofile(path),
    "widefield.tif": lambda path: stack(path, pair()[0], "YX"),
    "superres.tif": picture,
    "single.tif": picture,
    "multi.tif": picture,
    "beads.tif": lambda path: tifffile.imwrite(path, beads_in_depth(0)),
    "beads1.tif": lambda path: tifffile.imwrite(path, beads_in_depth(1)),
    "beads2.tif": lambda path: tifffile.imwrite(path, beads_in_depth(2)),
    "dwells.csv": lambda path: dwells().to_csv(path, index=False),
    "mol*.txt": traces,
}
SENSOR = sensors.scmos((48, 48), np.random.default_rng(0))
FILES_BY_PAGE = {
    "camera-file": {
        "dark.tif": lambda path: tifffile.imwrite(path, SENSOR.dark(50, np.random.default_rng(1))),
        "lit.tif": lambda path: tifffile.imwrite(path, SENSOR.lit(100, 100, np.random.default_rng(2))),
        "cell.tif": lambda path: tifffile.imwrite(path, SENSOR.blinks(20, np.random.default_rng(3))[0]),
    },
    # Their examples give a pixel size, so their movie records none.
    "README": {"cell.tif": lambda path: tifffile.imwrite(path, movie())},
    "localize": {"cell.tif": lambda path: tifffile.imwrite(path, movie())},
    "fret": {
        "pairs.tif": lambda path: stack(path, simulate_fret(0, frames=20, shape=(80, 80), molecules=30).counts),
        "spots.tif": lambda path: stack(path, switching_movie()[:40]),
    },
    "recipes": {"day1": lambda path: (path.mkdir(), tifffile.imwrite(path / "cell.tif", movie()))},
    "tracking": {"cell.parquet": lambda path: pt.write(diffusing(), path)},
    "3d": {
        "movie.tif": lambda path: tifffile.imwrite(path, depth.molecules(depth.astigmatic, 32, 400, 200)[0] + 100),
    },
    "depth": {
        "beads.tif": lambda path: tifffile.imwrite(path, simulate_beads(deep.DEEP, 0)[::3, :38, :38]),
        "cell.tif": lambda path: tifffile.imwrite(path, simulate_sample(replace(deep.DEEP, frames=80), 0).movie),
    },
    "artifacts": {"beads.tif": lambda path: stack(path, two_halves(4, 1, False, True)[0], "YX")},
    "clusters": {"cell.parquet": lambda path: pt.write(still_table(), path)},
    "sites": {
        "cell.parquet": lambda path: pt.write(still_table(), path),
        "picked.parquet": lambda path: pt.write(origami_picks(12), path),
        "singles.parquet": lambda path: pt.write(origami_picks(1), path),
    },
    "colours": {
        "beads.tif": lambda path: stack(path, two_halves(30, 20, True, True)),
        "cell.tif": lambda path: stack(path, two_halves(5, 300, True, False)),
    },
    "joint": {
        "beads.tif": lambda path: stack(path, splitters.beads("roomy")),
        "cell.tif": lambda path: stack(path, splitters.molecules("roomy")[0]),
        "cell.parquet": lambda path: pt.write(dyed(splitters.TWO_DYES, 200), path),
    },
    "deconvolution": {
        "cell.tif": lambda path: stack(path, blurred(64), "YX"),
        "movie.tif": lambda path: stack(path, blurred(32, 8)),
    },
    "kinetics": {"movie.tif": lambda path: stack(path, switching_movie())},
}

VARIABLES = {
    "tracking": lambda: {"table": diffusing(), "theirs": diffusing().rename(columns={"molecule": "TRACK_ID"})},
    "3d": lambda: {"spots": depth.molecules(depth.astigmatic, 13, 400, 100)[0] + 100},
    "artifacts": lambda: dict(zip(("widefield", "table", "image"), pair(), strict=True)),
    "clusters": lambda: {"table": still_table(), "frame_time": 0.1},
    "deconvolution": lambda: {
        **dict.fromkeys(("image", "a", "b"), blurred(64)),
        **{name: gaussian_kernel(1.3) for name in ("psf", "psf_a", "psf_b")},
        "fine_psf": gaussian_kernel(2.6),
        "frames": blurred(24, 6),
        "channels": blurred(24, 3),
    },
    "drift": lambda: {"table": table()},
    "kinetics": lambda: {"dwells": dwells()["duration"], "cut_off": dwells()["censored"]},
    "joint": lambda: {"table": dyed(splitters.TWO_DYES, 200)},
    "movies": lambda: {"buffer": np.empty((64, 128, 128), np.uint16)},
    "particles": lambda: {"table": pores(24).table, "examples": pores(24).picked(160).query("pick < 4")},
    "render": lambda: {"table": table()},
    "report": lambda: {"table": pair()[1]},
    "resolution": lambda: {"table": table()},
    "sites": lambda: {"table": still_table(), "picked": origami_picks(12), "singles": origami_picks(1)},
    "tables": lambda: {"chunks": [table()[:100], table()[100:]]},
}
