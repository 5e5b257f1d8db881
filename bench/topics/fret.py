"""From a FRET movie to efficiencies, corrections and rates, and traces on backgrounds of several kinds.

The topic `traces` times them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

import punctum as pt
from bench.measure import Table
from bench.realistic.fret import CAMERA, FRAME_TIME, RATES, draw, score_fret, simulate_fret
from punctum.simulation.movies import record_movie

FACTORS = {"gamma": 0.8, "leakage": 0.1, "direct": 0.07}
SCENES: dict[str, dict[str, Any]] = {
    "One laser, the map found": {},
    "One laser, a map from beads 200 nm stale": {},
    "Alternating lasers": {"alternating": True} | FACTORS,
    "The same, each dye dark 5% of the time": {"alternating": True, "blinking": 0.05} | FACTORS,
}
MOVIES = 6  # of each scene
GRAINS = {"Even": 0, "A grain of 8 pixels": 8, "A grain of 3 pixels": 3}


def run(seed: int) -> Iterator[Table]:
    yield Table("FRET movies", [_accuracy(name, seed + MOVIES * index) for index, name in enumerate(SCENES)])
    yield Table("Traces of 300 photons on 20", [_on_grain(name, seed) for name in GRAINS])


def _accuracy(name: str, first_seed: int) -> dict[str, str]:
    settings = SCENES[name]
    alternating = settings.get("alternating", False)
    scores, factors, rates = [], [], []
    for seed in range(first_seed, first_seed + MOVIES):
        scene = simulate_fret(seed, **settings)
        beads = pt.register(*scene.beads) if "beads" in name else None
        options = {"channel_map": beads, "alternating": alternating, "frame_time": FRAME_TIME / (1 + alternating)}
        result = pt.fret.analyze(scene.counts, pt.Camera(CAMERA.pixel_size), threads=1, **options)
        scores.append(list(vars(score_fret(result, scene)).values()))
        factors.append([getattr(result, factor) - truth for factor, truth in FACTORS.items()])
        fit = result.switching().fit
        rates.append(1 / fit.lifetimes if len(fit.lifetimes) == 2 else [np.nan, np.nan])
    selected, selected_of_all, junk, error = np.mean(scores, axis=0)
    gamma, leakage, direct = np.abs(factors).max(axis=0)
    up, down = np.nanmean(rates, axis=0) / RATES - 1
    return {
        "Scene": name,
        "Selected; in crowds too": f"{selected:.0%}; {selected_of_all:.0%}",
        "Junk": f"{junk:.1%}",
        "Error of E": f"{error:.3f}",
        "Two states": f"{np.isfinite(rates)[:, 0].sum()} of {MOVIES}",
        "Mean rates": f"{up:+.0%}, {down:+.0%}",
        "Worst gamma; leakage, direct": f"{gamma / FACTORS['gamma']:.1%}; {leakage:.3f}, {direct:.3f}" * alternating,
    }


def _on_grain(name: str, seed: int) -> dict[str, str]:
    """70 molecules on 96 x 96 pixels, of which two in five stay lit for all of the 100 frames."""
    rng = np.random.default_rng(seed)
    shape = (96, 96)
    places = rng.uniform(900, 9600, (70, 2))
    places = places[KDTree(places).query(places, [2])[0][:, 0] > 200]
    photons = 300 * np.clip(rng.exponential(120, (len(places), 1)) - np.arange(100), 0, 1)
    grain = gaussian_filter(rng.normal(size=shape), GRAINS[name])
    background = np.clip(20 + 6 * bool(GRAINS[name]) * grain / grain.std(), 1, None)
    movie = record_movie(np.array([background + draw(shape, places, own, 130) for own in photons.T]), CAMERA, rng)
    errors = pt.kinetics.extract_traces(movie, places, CAMERA, threads=1).photons - photons
    return {"Background": name, "Error of a trace's mean": f"{np.sqrt(np.mean(errors.mean(axis=1) ** 2)):.1f}"}
