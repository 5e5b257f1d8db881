"""Two channels fitted as one: biplane and four dyes, on the usual microscope and on others.

punctum is told only the pixel size, and calibrates on one simulated stack of beads. The topic `two_channels` times it.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Table
from bench.race import workspace
from bench.realistic import channels
from bench.realistic.channels import BIPLANE, DYES, RATIOMETRIC, JointScore, Splitter
from bench.realistic.scores import by_frame, describe, match, scatter_over_error, score_table
from bench.topics.blinks import TABLES
from punctum.simulation.samples import BEAD_Z_STEP

OTHER_MICROSCOPES = 5
SAMPLES: dict[str, dict[str, Any]] = {
    "usual": {},
    "uneven background": {"contrast": 0.3},
    "five times as dense": {"density": 0.2},
}
CROWD: dict[str, Any] = {"density": 1.0, "frames": 48}


def run(seed: int) -> Iterator[Table]:
    with workspace():
        yield Table("Biplane", [line for scene in _scenes(BIPLANE, seed) for line in _biplane(*scene)])
        yield Table("Four dyes", [line for scene in _scenes(RATIOMETRIC, seed) for line in _four_dyes(*scene)])
        yield Table("Crowds", [*_crowd("biplane", BIPLANE, seed), *_crowd("four dyes", RATIOMETRIC, seed, DYES)])


def _calibrated(splitter: Splitter, seed: int) -> pt.JointPsf:
    beads = channels.simulate_beads(splitter, seed)
    return pt.calibrate(beads, pt.Camera(splitter.camera.pixel_size), BEAD_Z_STEP, split="left-right")


def _scenes(usual: Splitter, seed: int) -> Iterator[tuple[str, Splitter, int, dict[str, Any]]]:
    for name, sample in SAMPLES.items():
        yield name, usual, seed, sample
    yield "a background of 5 in the second channel", replace(usual, backgrounds=(20, 5)), seed, {}
    for number in range(OTHER_MICROSCOPES * seed, OTHER_MICROSCOPES * (seed + 1)):
        other = channels.random_splitter(usual, number)
        kind = ", EMCCD" * bool(other.camera.excess > 1) + ", mirrored" * bool(other.zoom[0] < 0)
        yield f"microscope {number}{kind}", other, number, {}


def _accuracy(score: JointScore) -> dict[str, str]:
    return {
        "Found": f"{score.found:.1%}",
        "Found of all": f"{score.found_of_all:.1%}",
        "Extra": f"{score.extra:.1%}",
        "Wild": f"{score.wild:.1%}",
        "x, y, z over the bound": "{x:.2f}, {y:.2f}, {z:.2f}".format(**score.over_bound),
        "Scatter over error": f"{score.over_error.min():.2f} to {score.over_error.max():.2f}",
    }


def _biplane(name: str, splitter: Splitter, seed: int, sample: dict[str, Any]) -> Iterator[dict[str, str]]:
    movie, truth = channels.simulate_molecules(splitter, seed, **sample)
    psf = _calibrated(splitter, seed)
    for one_dye, blinks in ((False, False), (True, False), (False, True), (True, True)):
        table = pt.localize(movie, pt.Camera(splitter.camera.pixel_size), psf, one_dye=one_dye, blinks=blinks)
        score = channels.score_jointly(table, truth, splitter, holds_ratio=one_dye)
        heading = {"Scene": name, "Rows": "blinks" if blinks else "frames", "Ratio": "held" if one_dye else "free"}
        yield heading | _accuracy(score)


def _four_dyes(name: str, splitter: Splitter, seed: int, sample: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Only the dyes' number and order are given."""
    movie, truth = channels.simulate_molecules(splitter, seed, DYES, **sample)
    localize = partial(pt.localize, movie, pt.Camera(splitter.camera.pixel_size), _calibrated(splitter, seed))
    frames = localize()
    for kind, rows in {"frames": frames, "merged": pt.merge(frames), "blinks": localize(blinks=True)}.items():
        table = pt.assign_colours(rows, dyes=sorted(DYES, key=DYES.__getitem__))
        score = channels.score_jointly(table, truth, splitter)
        assigned, crosstalk = channels.score_colours(score.rows)
        miss = max(abs(dye["ratio"] - DYES[dye["name"]]) for dye in table.attrs["colours"]["dyes"])
        bound = score.rows["ratio_bound"]
        at_the_bound = np.random.default_rng(seed).normal(score.rows["dye"].map(DYES), bound)
        ideal = pt.assign_colours(score.rows.assign(ratio=at_the_bound, ratio_error=bound), DYES)
        yield {"Scene": name, "Rows": kind, **_accuracy(score)} | {
            "Assigned; the least dye": f"{score.rows['channel'].notna().mean():.0%}; {assigned.min():.0%}",
            "Assigned at the bound": f"{ideal['channel'].notna().mean():.0%}",
            "Crosstalk": f"{crosstalk:.1%}",
            "Worst ratio": f"{miss:.3f}",
        }


def _crowd(name: str, splitter: Splitter, seed: int, dyes: dict[str, float] | None = None) -> Iterator[dict[str, str]]:
    """All molecules count, by the rule of the topic `blinks`."""
    movie, truth = channels.simulate_molecules(splitter, seed, dyes, **CROWD)
    psf = _calibrated(splitter, seed)
    for kind, settings in TABLES.items():
        start = time.process_time()
        table = pt.localize(movie, pt.Camera(splitter.camera.pixel_size), psf, threads=1, **settings)
        seconds = time.process_time() - start
        score = score_table(table, truth, splitter.size, dimmest_share=0)
        rows = by_frame(table) if "last_frame" in table else table
        pairs = match(rows, truth)
        rows = rows.iloc[pairs.found]
        in_errors = (rows["ratio"] - truth["ratio"].to_numpy()[pairs.true]) / rows["ratio_error"]
        cells = describe(score)
        del cells["Photons"]
        yield {"Scene": name, "Table": kind, **cells} | {
            "The ratio's scatter over error": f"{scatter_over_error(in_errors.to_numpy()):.2f}",
            "Wild": f"{score.wild:.1%}",
            "Frames a second": f"{len(movie) / seconds:,.1f}",
        }
