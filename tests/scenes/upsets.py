"""Movies on an uneven background, with what upsets one that is learnt: it changes, or emitters stay as it does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

import punctum as pt
from punctum.simulation.movies import simulate_movie
from scenes.spots import SCMOS, scatter_emitters

PSF = pt.Gaussian(130)
SHAPE = (480, 56, 64)
FRAMES = np.arange(SHAPE[0])


@dataclass(frozen=True)
class Scene:
    movie: np.ndarray
    truth: pd.DataFrame
    camera: pt.Camera


def glow(rng, frame_shape=SHAPE[1:], level=60, contrast=0.5, grain=3):
    """A cell's own light, in patches whose sigma is `grain` pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=frame_shape), grain, mode="wrap")
    photons = np.exp(contrast * field / field.std())
    return level * photons / photons.mean()


def fading_glow(rng, shape, **look):
    """Two patterns that fade at different rates, so that no stretch's background is right for another."""
    time = np.linspace(0, 1, shape[0])[:, None, None]
    return glow(rng, shape[1:], **look) * np.exp(-time) + glow(rng, shape[1:], **look) * np.exp(-3 * time) / 2


def _recorded(rng, truth, background, shape=SHAPE, camera=SCMOS):
    return Scene(simulate_movie(truth, PSF, camera, shape, background, rng), truth.reset_index(drop=True), camera)


def _blinks(rng, shape=SHAPE, per_frame=4):
    return scatter_emitters(shape, per_frame, 1500.0, rng, margin=3)


def _lit_by(rng, power, background):
    """Emitters and background follow the laser's power in each frame."""
    truth = _blinks(rng)
    truth["photons"] *= power[truth["frame"]]
    return _recorded(rng, truth[truth["photons"] > 0], power[:, None, None] * background)


def _sites(rng, count, closest):
    """Places in nm, at random but `closest` apart."""
    sites = np.empty((0, 2))
    while len(sites) < count:
        site = 100 * rng.uniform(4, [SHAPE[2] - 9, SHAPE[1] - 4])
        if np.hypot(*(sites - site).T).min(initial=np.inf) > closest:
            sites = np.vstack([sites, site])
    return sites


def _at_sites(sites, is_lit, photons):
    frame, site = np.nonzero(is_lit)
    return pd.DataFrame({"frame": frame, "x": sites[site, 0], "y": sites[site, 1], "photons": photons})


def _drifting(pattern, pixels_per_frame):
    return np.stack([ndimage.shift(pattern, (0, pixels_per_frame * frame), mode="grid-wrap") for frame in FRAMES])


def fading(rng, **look):
    return _recorded(rng, _blinks(rng), fading_glow(rng, SHAPE, **look))


def drifting_sample(rng, **look):
    return _recorded(rng, _blinks(rng), _drifting(glow(rng, **look), 0.01))


def cell_bleaches(rng, **look):
    """The cell's glow falls to a third in 60 frames, above an even light that stays."""
    return _recorded(rng, _blinks(rng), 10 + np.exp(-FRAMES / 60)[:, None, None] * glow(rng, level=200, **look))


def laser_jumps(rng, **look):
    return _lit_by(rng, np.where(FRAMES < 230, 1.0, 3.0), glow(rng, **look))


def laser_pauses(rng, **look):
    return _lit_by(rng, np.where((FRAMES % 200 > 60) & (FRAMES % 200 < 120), 0.0, 1.0), glow(rng, **look))


def shutter_opens_late(rng, **look):
    return _lit_by(rng, np.where(FRAMES < 157, 0.0, 1.0), glow(rng, **look))


def lasers_alternate(rng, **look):
    """Each has a pattern of its own."""
    patterns = np.stack([glow(rng, **look), glow(rng, **look) / 2])
    return _recorded(rng, _blinks(rng), patterns[FRAMES % 2])


def stage_jumps(rng, **look):
    patterns = np.stack([glow(rng, **look), glow(rng, **look)])
    return _recorded(rng, _blinks(rng), patterns[np.where(FRAMES < 230, 0, 1)])


def offset_wanders(rng, **look):
    scene = fading(rng, **look)
    counts = np.rint(10 * np.sin(FRAMES / 30) + rng.normal(0, 3, len(FRAMES)))
    return Scene((scene.movie + counts[:, None, None]).astype(np.uint16), scene.truth, SCMOS)


def camera_maps(rng, **look):
    size = SHAPE[1:]
    camera = pt.Camera(100, rng.normal(100, 8, size), rng.normal(0.48, 0.03, size), rng.lognormal(0.4, 0.5, size), 1)
    return _recorded(rng, _blinks(rng), fading_glow(rng, SHAPE, **look), camera=camera)


def missing_pixels(rng, **look):
    scene = fading(rng, **look)
    movie = scene.movie.astype(np.float32)
    movie[rng.random(SHAPE) < 0.005] = np.nan
    movie[:, :, 40] = np.nan
    movie[FRAMES % 50 == 0] = np.nan
    return Scene(movie, scene.truth[scene.truth["frame"] % 50 != 0], SCMOS)


def padded_edge(rng, **look):
    """Registration has left a strip of zeros, which narrows."""
    scene = fading(rng, **look)
    width = 12 - FRAMES // 50
    movie = np.where(np.arange(SHAPE[2]) < width[:, None, None], 0, scene.movie).astype(np.uint16)
    return Scene(movie, scene.truth[scene.truth["x"] > 100 * width[scene.truth["frame"]]], SCMOS)


def one_frame(rng, **look):
    shape = (1, 200, 200)
    return _recorded(rng, _blinks(rng, shape, 60), glow(rng, shape[1:], **look), shape)


def three_frames(rng, **look):
    shape = (3, 160, 160)
    return _recorded(rng, _blinks(rng, shape, 40), glow(rng, shape[1:], **look), shape)


def still_molecules_bleach(rng, **look):
    """As in single-molecule FRET, at 1.5 molecules a square micrometre."""
    sites = _sites(rng, 40, 400)
    is_lit = FRAMES[:, None] < rng.exponential(300, len(sites))
    return _recorded(rng, _at_sites(sites, is_lit, 800.0), glow(rng, **look))


def long_binding_events(rng, **look):
    """DNA-PAINT on origami: each is lit for half of the time, in events of 100 frames at sites 20 nm apart."""
    origami = _sites(rng, 15, 600)
    event = np.cumsum(rng.random((len(FRAMES), len(origami))) < 0.01, axis=0) + rng.integers(0, 2, len(origami))
    is_lit = event % 2 == 1
    truth = _at_sites(origami, is_lit, 2000.0)
    steps = 20 * rng.integers(-2, 3, (event.max() + 1, len(origami), 2))
    truth[["x", "y"]] += steps[event[is_lit], np.nonzero(is_lit)[1]]
    return _recorded(rng, truth, glow(rng, **look))


def beads_drift(rng, pixels_per_frame=0.01, photons=20_000.0, **look):
    beads = _at_sites(_sites(rng, 5, 1200), np.ones((len(FRAMES), 5), bool), photons)
    beads["x"] += 100 * pixels_per_frame * beads["frame"]
    return _recorded(rng, beads, _drifting(glow(rng, **look), pixels_per_frame))
