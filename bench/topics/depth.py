"""3D: fits with errors, calibration on noisy beads, and movies with that calibration, each beside the peers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

import punctum as pt
from bench import peers
from bench.measure import Row, best_time
from bench.race import Task, workspace
from bench.topics import localize

SIZES, PEER_SPOTS, SIDE, STEP = (100, 2**14), 2**11, 13, 20
CAMERA, TRUE = pt.Camera(100), pt.Astigmatic(130, 130, 300, 400)
LIGHT: dict[str, Any] = {"photons": 2000, "background": 10}
RIVALS = {"smappy": "smappy", "Picasso, one start, no errors": "picasso-mle-fast"}


def simulate(psf: Any, n: int) -> tuple[Any, Any, Any]:
    """Spots, their z and its bound."""
    rng = np.random.default_rng(11)
    x, y = (SIDE / 2 + rng.uniform(-0.5, 0.5, (2, n))) * 100
    scene = {"x": x, "y": y, "z": rng.uniform(-400, 400, n), **LIGHT}
    spots = pt.simulate_spots(psf, CAMERA, (SIDE, SIDE), n, rng, **scene).astype(np.uint16)
    return spots, scene["z"], pt.crlb(psf, CAMERA, (SIDE, SIDE), **scene)["z"]


def beads(rows: int, columns: int) -> Any:
    """On a grid, with 20,000 photons a slice, at random heights."""
    rng, z = np.random.default_rng(12), np.arange(-700, 701, STEP)

    def bead() -> Any:
        x, y = 2000 + rng.uniform(-100, 100, 2)
        return pt.expected_image(TRUE, CAMERA, (40, 40), x=x, y=y, z=z + rng.normal(0, 40), photons=20000)

    return rng.poisson(np.block([[bead() for _ in range(columns)] for _ in range(rows)]) + 20).astype(np.uint16)


def accuracy(table: Any, z: Any, bound: Any) -> str:
    n = PEER_SPOTS
    return f"z RMSE / CRLB {np.sqrt(np.nanmean(((np.asarray(table['z'])[:n] - z[:n]) / bound[:n]) ** 2)):.3f}"


def widths_then_z(peer: str, spots: Any) -> dict[str, Any]:
    return {"z": peers.z_from_widths(peer.split("-")[0], peers.fit_rois(peer, spots, elliptic=True), 1.3, 300, 400)}


def fits() -> Iterator[Row]:
    samples = pt.expected_image(TRUE, CAMERA, (21, 21), z=STEP * np.arange(-40, 41), photons=1)
    by_spline = partial(peers.fit_spline, coefficients=peers.spline_coefficients(samples), dz=STEP)
    for n in SIZES:
        spots, z, bound = simulate(TRUE, n)
        for name, psf, rival in [
            ("astigmatic", TRUE, widths_then_z),
            ("a spline", pt.Spline(samples, STEP), by_spline),
        ]:
            programs = {"punctum": partial(pt.fit, spots, psf, CAMERA)}
            programs |= {program: partial(rival, peer, spots[:PEER_SPOTS]) for program, peer in RIVALS.items()}
            judge = partial(accuracy, z=z, bound=bound)
            yield from Task(f"Fit {name}", n, "spots").calls(programs, judge, min(PEER_SPOTS / n, 1))
    turned = pt.Astigmatic(130, 130, 300, 400, angle=0.5)
    spots, *truth = simulate(turned, n)
    seconds, table = best_time(partial(pt.fit, spots, turned, CAMERA))
    yield Row("Fit astigmatic, turned axes", "punctum", seconds, n, accuracy(table, *truth))


def calibrations() -> Iterator[Row]:
    """Picasso takes fifty times as long as smappy. Leaves the files of the last in the working folder."""
    spots, z, bound = simulate(TRUE, SIZES[1])

    def judge(psf: Any) -> str:
        if not hasattr(psf, "with_z_scale"):
            return ""
        table = pt.fit(spots, psf, CAMERA)
        pull, wrong = np.sqrt(np.mean(((table.z - z) / table.z_error) ** 2)), (table.z * z < 0)[np.abs(z) > 3 * bound]
        return f"z RMSE / reported {pull:.3f}, wrong side {wrong.mean():.2%}"

    for grid in ((2, 3), (5, 6)):
        task = Task("Calibrate a spline", grid[0] * grid[1], "beads")
        tifffile.imwrite("beads.tif", stack := beads(*grid))
        programs = {
            "punctum": partial(pt.calibrate, stack, CAMERA, STEP),
            "punctum, astigmatic": partial(pt.calibrate, stack, CAMERA, STEP, "astigmatic"),
            "smappy": partial(peers.calibrate_smappy, stack, STEP),
        }
        yield from task.calls(programs, judge)
        yield from task.commands(
            {
                "punctum": f"calibrate beads.tif --z-step {STEP} --pixel-size 100",
                "smappy": f"smappy calibrate beads.tif --dz {STEP} --out smappy{task.items}.h5",
            }
        )


def movies() -> Iterator[Row]:
    distinct, truth = localize.simulate(20, TRUE, 400)
    judge, calls, lines = partial(localize.accuracy, truth=truth), {}, {}
    for file in Path().glob("smappy30.h5"):
        calls["smappy"], level = localize.tuned("smappy", distinct, truth, roi_size=SIDE, calibration=str(file))
        lines["smappy"] = f"{localize.SMAPPY_FIT} --cal {file} --sigma 1.3 --cutoff-mode absolute --cutoff {level}"
    for frames in (localize.DISTINCT, 1000):
        task = Task("Localize in 3D, 20 spots a frame", frames, "frames")
        ours = partial(pt.localize, localize.lengthened(distinct, frames), CAMERA, pt.load_psf("beads_psf.h5"))
        yield from task.calls({"punctum": ours} | calls, judge, localize.DISTINCT / frames)
        yield from task.commands({"punctum": "localize movie.tif --pixel-size 100 --psf beads_psf.h5"} | lines)


def run() -> Iterator[Row]:
    with workspace():
        yield from fits()
        yield from calibrations()
        yield from movies()
