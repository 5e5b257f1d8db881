"""The times of a split sensor: its calibration, joint fits, whole movies, and telling dyes apart.

punctum is told only the pixel size. smappy is told the camera, and has the threshold with its best Jaccard index.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench import peer_analyses, peers
from bench.measure import Row
from bench.race import Task, workspace
from bench.realistic import channels
from bench.realistic.channels import BIPLANE, DYES
from bench.realistic.scores import score_table
from bench.topics.traces import save_movie
from punctum.localization.joint.search import JointSearch
from punctum.localization.search import Search
from punctum.simulation.samples import BEAD_Z_STEP

CAMERA = pt.Camera(BIPLANE.camera.pixel_size)
SHORT, LONG = 100, 1000  # frames; the short movie is the start of the long one
THRESHOLDS = (4.5, 6, 9, 13, 18)  # smappy's, in photons
FALLING = sorted(DYES, key=DYES.__getitem__, reverse=True)
PEER_SIDE, PEER_SPLINE_SIDE, PEER_REACH = 15, 21, 640  # pixels, pixels and nm
RIVALS = {
    "smappy, one start": "smappy",
    "Picasso, one start, no errors": "picasso-mle-fast",
    "Picasso, no errors": "picasso-mle",
}


def run(seed: int) -> Iterator[Row]:
    with workspace():
        for splitter, beads in ((BIPLANE, 14), (replace(BIPLANE, shape=(256, 256)), 40)):
            yield from _calibration(channels.simulate_beads(splitter, seed, beads), beads)
        stack = channels.simulate_beads(BIPLANE, seed)
        psf = pt.calibrate(stack, CAMERA, BEAD_Z_STEP, split="left-right")
        for spots in (100, 1000):
            yield from _fits(psf, spots, seed)
        yield from _movies(psf, stack, seed)
        for rows in (20_000, 1_000_000):
            yield from _colours(rows)


def _calibration(stack: Any, beads: int) -> Iterator[Row]:
    task = Task("Calibrate two channels", beads, "beads")
    programs = {
        "punctum": partial(pt.calibrate, stack, CAMERA, BEAD_Z_STEP, split="left-right"),
        "smappy": partial(peer_analyses.smappy_two_channel_psf, stack, BEAD_Z_STEP),
    }
    yield from task.calls(programs)
    save_movie("beads.tif", stack, "ZYX")
    lines = {
        "punctum": f"calibrate beads.tif --z-step {BEAD_Z_STEP} --pixel-size {CAMERA.pixel_size} --split left-right",
        "smappy": f"smappy_calibrate_two_channels beads.tif {BEAD_Z_STEP}",
    }
    yield from task.commands(lines)


def _movies(psf: pt.JointPsf, stack: Any, seed: int) -> Iterator[Row]:
    whole, truth = channels.simulate_molecules(BIPLANE, seed, frames=LONG)
    short, truth = whole[:SHORT], truth[truth["frame"] < SHORT]

    def score(found: Any) -> Any:
        """Only the plane is scored, since smappy's z has another zero."""
        if not isinstance(found, pd.DataFrame):
            places = {axis: found[f"{axis}_nm"] + CAMERA.pixel_size / 2 for axis in "xy"}
            errors = {f"{axis}_error": found[f"{axis}_err_nm"] for axis in "xy"}
            found = pd.DataFrame({"frame": found["frame"], "photons": found["photons"], **places, **errors})
        return score_table(found[found["frame"] < SHORT].drop(columns="z", errors="ignore"), truth, BIPLANE.size)

    def judge(found: Any) -> str:
        return f"Jaccard {score(found).jaccard:.1f}%"

    calls, lines = {}, {}
    if peers.available("smappy"):
        theirs = peer_analyses.smappy_two_channel_psf(stack, BEAD_Z_STEP)
        theirs.save("theirs_psf.h5")
        camera = peer_analyses.smappy_camera(BIPLANE.camera)
        localize = partial(peer_analyses.smappy_two_channels, short, theirs.calibration, camera)
        threshold = max(THRESHOLDS, key=lambda level: score(localize(level)).jaccard)
        calls["smappy"] = partial(localize, threshold)
        numbers = " ".join(map(str, [threshold, *camera.values()]))
        lines["smappy"] = f"smappy_two_channels movie.tif theirs_psf.h5 {numbers}"
    pt.save_psf(psf, "psf.h5")
    for frames in (SHORT, LONG):
        save_movie("movie.tif", movie := whole[:frames])
        task = Task("Localize two channels", frames, "frames")
        yield from task.calls({"punctum": partial(pt.localize, movie, CAMERA, psf)} | calls, judge, SHORT / frames)
        ours = f"localize movie.tif --pixel-size {CAMERA.pixel_size} --psf psf.h5"
        yield from task.commands({"punctum": ours} | lines)


def _colours(rows: int) -> Iterator[Row]:
    """Each program is told the number of dyes."""
    table = channels.dyed(DYES, rows)
    given = table.drop(columns="dye")
    forms = peer_analyses.Forms(given)

    def judge(found: Any) -> str:
        names = found["channel"] if isinstance(found, pd.DataFrame) else np.array([None, *FALLING])[found]
        assigned, crosstalk = channels.score_colours(table.assign(channel=names))
        return f"{assigned.mean():.0%} assigned, crosstalk {crosstalk:.1%}"

    task = Task("Tell four dyes apart", rows, "rows")
    programs = {
        "punctum": partial(pt.assign_colours, given, dyes=FALLING[::-1]),
        "smappy": partial(peer_analyses.smappy_colours, forms.smappy, len(DYES)),
    }
    yield from task.calls(programs, judge)
    ours = "colours t.parquet" + "".join(f" --dye {name}" for name in FALLING[::-1])
    yield from task.commands({"punctum": ours, "smappy": f"smappy_colours t.h5 {len(DYES)}"})


def _fits(psf: pt.JointPsf, spots: int, seed: int) -> Iterator[Row]:
    """The peers get our splines and our map, and their boxes ready cut. Ours are larger, and are cut in the call."""
    camera = BIPLANE.camera
    movie, truth = channels.simulate_molecules(BIPLANE, seed, frames=spots // 3)
    truth = truth[channels.is_counted(truth)][:spots]
    frames, places = truth["frame"].to_numpy(), truth[["x", "y"]].to_numpy() / camera.pixel_size
    bound = channels.bounds(BIPLANE, truth)["z"].to_numpy()

    def judge(found: Any) -> str:
        misses = found["z"] - truth["z"].to_numpy()
        in_bounds = (misses - np.nanmedian(misses)) / bound
        is_tame = np.abs(in_bounds) < channels.WILD
        return f"z over the bound {np.sqrt(np.mean(in_bounds[is_tame] ** 2)):.2f}, wild {1 - is_tame.mean():.1%}"

    search = JointSearch.of(psf, *(Search(camera, own.psf, own.shape) for own in psf.channels))
    boxes, link = _boxes(psf, search.cut(camera.to_photons(movie)), frames, places)
    z = np.arange(-PEER_REACH, PEER_REACH + 1, BEAD_Z_STEP)
    image = partial(pt.expected_image, camera=camera, shape=(PEER_SPLINE_SIDE,) * 2, photons=1)
    splines = [peers.spline_coefficients(image(own.psf, z=z - own.focus)) for own in psf.channels]
    programs = {"punctum": lambda: pd.DataFrame(search.fit_at(movie, frames, places, 1).to_columns(0))}
    for program, peer in RIVALS.items():
        programs[program] = partial(peers.fit_two_channels, peer, boxes, splines, BEAD_Z_STEP, link)
    yield from Task("Fit two channels as one", len(truth), "spots").calls(programs, judge)


def _boxes(psf: pt.JointPsf, halves: list[Any], frames: Any, places: Any) -> tuple[Any, Any]:
    """The boxes and the link that `peers.fit_two_channels` takes."""
    pixels = np.floor(places)
    landed = psf.map(pixels + 0.5)
    steps = np.arange(PEER_SIDE) - PEER_SIDE // 2
    boxes = [
        half[frames[:, None, None], (y[:, None] + steps)[:, :, None], (x[:, None] + steps)[:, None]]
        for half, (x, y) in zip(halves, (pixels.astype(int).T, landed.astype(int).T), strict=True)
    ]
    link = np.dstack([np.broadcast_to(psf.map.linear.T, (len(places), 2, 2)), landed % 1 - 0.5])
    return np.stack(boxes, axis=1).astype(np.float32), link
