"""Every PSF model on the same diffraction-limited spots: what each costs, and what it gets right."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import punctum as pt
from bench.measure import Row, best_time

SPOTS, SHAPE, CAMERA = 16384, (13, 13), pt.Camera(108)
TRUTH, ROUGH = pt.BornWolf(670, 1.4, 1.515), pt.Gaussian(105)
BASIC = ("x", "y", "photons", "background")
SCENES = {
    "in focus, 1,000 photons on 10": (1000, 0),
    "in focus, 20,000 photons on 10": (20_000, 0),
    "within 400 nm of focus, 2,000 photons on 10": (2000, 400),
}


def run() -> Iterator[Row]:
    planes = pt.expected_image(TRUTH, CAMERA, (31, 31), photons=1, z=np.arange(-600, 601, 25))
    models = {
        "Gaussian, free width": (ROUGH, (*BASIC, "sigma")),
        "Airy": (pt.Airy(TRUTH.wavelength, TRUTH.na), None),
        "Born-Wolf": (TRUTH, None),
        "Spline": (pt.Spline(planes, 25, pixel_size=CAMERA.pixel_size), None),
    }
    for task, (photons, depth) in SCENES.items():
        rng = np.random.default_rng(0)
        x, y = (SHAPE[0] / 2 + rng.uniform(-0.5, 0.5, (2, SPOTS))) * CAMERA.pixel_size
        scene = {"x": x, "y": y, "z": rng.uniform(-depth, depth, SPOTS), "photons": photons, "background": 10}
        spots = pt.simulate_spots(TRUTH, CAMERA, SHAPE, SPOTS, rng, **scene)
        bound = np.sqrt(np.mean(pt.crlb(TRUTH, CAMERA, SHAPE, BASIC, **scene)["x"] ** 2))
        measured = pt.Gaussian(pt.fit(spots, ROUGH, CAMERA, (*BASIC, "sigma"))["sigma"].median())
        for name, (psf, free) in ({"Gaussian": (measured, None)} | models).items():
            seconds, table = best_time(partial(pt.fit, spots, psf, CAMERA, free, threads=1), budget=0.5)
            ok = (table["status"] == "ok").to_numpy()
            miss = (table["x"] - x)[ok]
            accuracy = (
                f"x scatter {np.std(miss) / bound:.2f} of the bound, {np.std(miss / table['x_error'][ok]):.2f} of the "
                f"errors; photons {table['photons'][ok].mean() / photons:.2f}; {ok.mean():.1%} ok"
            )
            yield Row(task, name, seconds, SPOTS, accuracy)
