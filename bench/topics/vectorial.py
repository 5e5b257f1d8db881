"""The times of a vectorial PSF: fitted to beads, and learnt on blinks. The topic `pupil` has their accuracy.

uiPSF runs if PyTorch is installed, and on the few beads only, for which it takes half a minute.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import punctum as pt
from bench.measure import Row
from bench.peer_analyses import uipsf_pupil
from bench.race import Task, workspace
from bench.realistic import deep
from bench.topics.pupil import fit_pupil, learn
from bench.topics.traces import save_movie
from punctum.simulation.samples import BEAD_Z_STEP, simulate_beads, simulate_sample

SCENE = deep.DEEP
BEADS = 6  # in one simulated stack


def run(seed: int) -> Iterator[Row]:
    optics = SCENE.optics.pupil.optics
    pixel = f"--pixel-size {SCENE.camera.pixel_size}"
    told = f"--wavelength {optics.wavelength} --na {optics.na}"
    told += f" --index {optics.n_immersion} --sample-index {optics.n_sample}"
    with workspace():
        for stacks in (1, 5):
            beads = np.hstack([simulate_beads(SCENE, seed + stack) for stack in range(stacks)])
            task = Task("Calibrate a vectorial PSF", BEADS * stacks, "beads")
            yield from task.calls(
                {"punctum": partial(fit_pupil, beads, SCENE)},
                lambda psf: f"z within {psf.calibration.beads.z_rmse.median():.1f} nm",
            )
            if stacks == 1:
                yield from task.calls({"uiPSF": partial(uipsf_pupil, beads, BEAD_Z_STEP, SCENE.camera, optics)})
            save_movie("beads.tif", beads, "ZYX")
            ours = f"calibrate beads.tif --z-step {BEAD_Z_STEP} --model vectorial {pixel} {told}"
            yield from task.commands({"punctum": ours})

        start = pt.load_psf("beads_psf.h5")
        for frames in (200, 2000):
            sample = simulate_sample(deep.with_sample_aberrations(replace(SCENE, frames=frames), seed), seed)
            task = Task("Learn a PSF on blinks", frames, "frames")
            yield from task.calls(
                {"punctum": partial(learn, sample.movie, SCENE, start)},
                lambda psf, sample=sample: f"z off by up to {deep.score_depths(sample, psf).bias:.1f} nm",
            )
            save_movie("movie.tif", sample.movie)
            yield from task.commands({"punctum": f"learn movie.tif --psf beads_psf.h5 {pixel}"})
