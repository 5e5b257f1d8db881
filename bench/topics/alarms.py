"""How often the report finds fault with a sound sample, and what it says of recorded movies."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import punctum as pt
from bench.measure import Table
from bench.realistic.scenes import localize_by_default
from bench.realistic.sound import sound_movie, sound_table
from punctum.reporting import Report

SAMPLES = 60  # of each kind
FIRST_WORDS = 7  # of a finding, by which it is listed

# Each movie's place among the test data, and its pixel size, which is a usual one where the source states none.
RECORDED = {
    "exp_astig3d_tubulin_GPL/tubulins.tif": 65,
    "exp_dstorm_5frames/images.tif": 133,
    "exp_egfp_frames": 160,
    "exp_storm_dax/test_bg_sub.dax": 160,
    "exp_tetrapod_frames": 110,
    "sim_dax_300x200/test_300x200.dax": 160,
    "sim_picasso_origami/testdata.raw": 160,
    "sim_thunderstorm_dense/ArtificialDataset_demo1.tif": 100,
}


def beginnings(result: Report) -> list[str]:
    return [" ".join(finding.text.split()[:FIRST_WORDS]) for finding in result.findings]


def tally(kind: str, results: Iterable[Report]) -> dict[str, str]:
    found = [beginnings(result) for result in results]
    which = Counter(text for texts in found for text in texts)
    return {
        "Sound samples": kind,
        "With a finding": f"{np.count_nonzero(list(map(len, found)))} of {len(found)}",
        "Which": "; ".join(f"{text} ({count})" for text, count in which.most_common()),
    }


def recorded_movies(data: Path) -> Table:
    lines = []
    for name, pixel_size in RECORDED.items():
        movie = pt.open_movie(data / "movies" / name)[:]
        beads = data / "beads/exp_astig_bead_GPL/calibration.tif"
        psf = pt.calibrate(beads, pt.Camera(pixel_size), 10) if "astig3d" in name else None
        result = pt.report(localize_by_default(movie, pixel_size, psf), movie=movie, threads=1)
        lines.append({"Movie": name.split("/")[0], "Findings": "; ".join(beginnings(result))})
    return Table("Other groups' movies, given only the pixel size:", lines)


def run(seed: int) -> Iterator[Table]:
    seeds = range(1000 * seed, 1000 * seed + SAMPLES)
    movies = (pt.report(table, movie=movie, threads=1) for movie, table in map(sound_movie, seeds))
    tables = (pt.report(table, threads=1) for table in map(sound_table, seeds))
    lines = [tally("Movies, localized by default", movies), tally("Long tables", tables)]
    yield Table(f"False alarms of the report, from seed {seeds.start}:", lines)
    if data := os.environ.get("PUNCTUM_TEST_DATA"):
        yield recorded_movies(Path(data))
