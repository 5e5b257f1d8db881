"""What each model and each exact law costs, against the Gaussian and the approximation. One core, 13 x 13 pixels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Row, best_time

SPOTS, SIDE, PIXEL = 16384, 13, 130
GAUSSIAN, AIRY, BORN_WOLF = pt.Gaussian(84.225), pt.Airy(520, 1.3), pt.BornWolf(520, 1.3, 1.515)


def _row(task: str, program: str, psf: Any, camera: Any, noise: str | None = None, **scene: Any) -> Row:
    rng = np.random.default_rng(0)
    x, y = (SIDE / 2 + rng.uniform(-0.5, 0.5, (2, SPOTS))) * PIXEL
    spots = pt.simulate_spots(psf, camera, (SIDE, SIDE), SPOTS, rng, x=x, y=y, **scene)
    fit = pt.fit_pair if "distance" in scene else pt.fit
    seconds, table = best_time(partial(fit, spots, psf, camera, noise=noise, threads=1), budget=1)
    ok = table.status == "ok"
    scatter, error = np.std((table.x - x)[ok]), np.sqrt(np.mean(table.x_error[ok] ** 2))
    return Row(task, program, seconds, SPOTS, f"x scatter {scatter:.2f} nm, reported {error:.2f}, {ok.mean():.1%} ok")


def run() -> Iterator[Row]:
    model = partial(_row, "1000 photons on 10", camera=pt.Camera(PIXEL), photons=1000, background=10)
    yield model("Gaussian", GAUSSIAN)
    yield model("Astigmatic", pt.Astigmatic(130, 130, 250, 400), z=np.linspace(-400, 400, SPOTS))
    yield model("Airy", AIRY)
    yield model("Born-Wolf", BORN_WOLF, z=np.linspace(100, 500, SPOTS))
    yield model("Gaussian pair", GAUSSIAN, distance=200, angle=np.linspace(0, np.pi, SPOTS))
    for task, camera, laws in [
        ("read noise 1.5", pt.Camera(PIXEL, read_noise=1.5), ("shifted_poisson", "poisson_gaussian")),
        ("read noise 4", pt.Camera(PIXEL, read_noise=4), ("shifted_poisson", "poisson_gaussian")),
        ("EMCCD", pt.Camera(PIXEL, read_noise=30, em_gain=300), ("excess_noise", "emccd")),
    ]:
        for photons, background in [(1000, 10), (50, 0.1)]:
            name = f"{task}, {photons} photons on {background}"
            for law in (*laws, None):
                yield _row(name, law or "default", GAUSSIAN, camera, law, photons=photons, background=background)
