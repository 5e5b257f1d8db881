"""The models and laws that no peer has, and what each exact law costs against its approximation. 13 x 13 pixels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import punctum as pt
from bench.measure import Row, best_time
from bench.race import Task, workspace

SIZES, SIDE, PIXEL = (100, 2**14), 13, 130
GAUSSIAN, AIRY, BORN_WOLF = pt.Gaussian(84.225), pt.Airy(520, 1.3), pt.BornWolf(520, 1.3, 1.515)
IDEAL, SCMOS, EMCCD = pt.Camera(PIXEL), pt.Camera(PIXEL, read_noise=1.5), pt.Camera(PIXEL, read_noise=30, em_gain=300)


def prepare(n: int, psf: Any, camera: Any, **scene: Any) -> tuple[Any, Any]:
    """The fit of n simulated spots, and its judge."""
    rng = np.random.default_rng(0)
    x, y = (SIDE / 2 + rng.uniform(-0.5, 0.5, (2, n))) * PIXEL
    spots = pt.simulate_spots(
        psf, camera, (SIDE, SIDE), n, rng, x=x, y=y, **{"photons": 1000, "background": 10} | scene
    )

    def judge(table: Any) -> str:
        ok = table.status == "ok"
        scatter, error = np.std((table.x - x)[ok]), np.sqrt(np.mean(table.x_error[ok] ** 2))
        return f"x scatter {scatter:.2f} nm, reported {error:.2f}, {ok.mean():.1%} ok"

    return partial(pt.fit_pair if "distance" in scene else pt.fit, spots, psf, camera), judge


def run() -> Iterator[Row]:
    with workspace():
        for n in SIZES:
            for name, psf, camera, noise, scene in [
                ("a Gaussian, 13 x 13", GAUSSIAN, IDEAL, None, {}),
                ("Airy", AIRY, IDEAL, None, {}),
                ("Born-Wolf", BORN_WOLF, IDEAL, None, {"z": np.linspace(100, 500, n)}),
                ("a pair", GAUSSIAN, IDEAL, None, {"distance": 200, "angle": np.linspace(0, np.pi, n)}),
                ("by the exact sCMOS law", GAUSSIAN, SCMOS, "poisson_gaussian", {}),
                ("by the exact EMCCD law", GAUSSIAN, EMCCD, "emccd", {}),
            ]:
                fit, judge = prepare(n, psf, camera, **scene)
                yield from Task(f"Fit {name}", n, "spots").calls({"punctum": partial(fit, noise=noise)}, judge)
        for name, camera, laws in [
            ("Read noise 1.5", SCMOS, ("shifted_poisson", "poisson_gaussian")),
            ("Read noise 4", pt.Camera(PIXEL, read_noise=4), ("shifted_poisson", "poisson_gaussian")),
            ("EMCCD", EMCCD, ("excess_noise", "emccd")),
        ]:
            for photons, background in [(1000, 10), (50, 0.1)]:
                fit, judge = prepare(n, GAUSSIAN, camera, photons=photons, background=background)
                for law in (*laws, None):
                    seconds, table = best_time(partial(fit, noise=law), 3)
                    yield Row(f"{name}, {photons} photons on {background}", law or "default", seconds, n, judge(table))
