"""3D fits with errors beside the peers, on the same spots; and z with a PSF calibrated from noisy beads."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import punctum as pt
from bench import peers
from bench.measure import Row, best_time, one_core
from punctum.calibration import calibrate
from punctum.psf import Spline

SPOTS, PEER_SPOTS, SIDE, STEP = 2**15, 2**12, 13, 20
CAMERA, TRUE = pt.Camera(100), pt.Astigmatic(130, 130, 300, 400)
LIGHT: dict[str, Any] = {"photons": 2000, "background": 10}


def simulate(psf: Any) -> tuple[Any, Any, Any]:
    """Spots, their z and its bound."""
    rng = np.random.default_rng(11)
    x, y = (SIDE / 2 + rng.uniform(-0.5, 0.5, (2, SPOTS))) * 100
    scene = {"x": x, "y": y, "z": rng.uniform(-400, 400, SPOTS), **LIGHT}
    spots = pt.simulate_spots(psf, CAMERA, (SIDE, SIDE), SPOTS, rng, **scene).astype(np.uint16)
    return spots, scene["z"], pt.crlb(psf, CAMERA, (SIDE, SIDE), **scene)["z"]


def beads() -> Any:
    """Six beads of 20,000 photons a slice, at random heights."""
    rng, z = np.random.default_rng(12), np.arange(-700, 701, STEP)
    places = (np.indices((3, 2)).reshape(2, -1).T + 0.5) * 3000 + rng.uniform(-100, 100, (6, 2))
    mean = sum(
        pt.expected_image(TRUE, CAMERA, (60, 90), x=x, y=y, z=z + rng.normal(0, 40), photons=20000) for x, y in places
    )
    return rng.poisson(mean + 20).astype(np.uint16)


def accuracy(found: Any, z: Any, bound: Any) -> str:
    n = PEER_SPOTS
    return f"z RMSE / CRLB {np.sqrt(np.nanmean(((np.asarray(found)[:n] - z[:n]) / bound[:n]) ** 2)):.3f}"


def widths_then_z(peer: str, spots: Any) -> dict[str, Any]:
    return {"z": peers.z_from_widths(peer.split("-")[0], peers.fit_rois(peer, spots, elliptic=True), 1.3, 300, 400)}


def run() -> Iterator[Row]:
    samples = pt.expected_image(TRUE, CAMERA, (21, 21), z=STEP * np.arange(-40, 41), photons=1)
    spots, z, bound = simulate(TRUE)
    with one_core():
        for task, psf, rival in [
            ("spline, 13 x 13", Spline(samples, STEP), partial(peers.fit_spline, dz=STEP)),
            ("astigmatic, 13 x 13", TRUE, widths_then_z),
        ]:
            seconds, table = best_time(partial(pt.fit, spots, psf, CAMERA, threads=1), 9)
            yield Row(task, "punctum", seconds, SPOTS, accuracy(table.z, z, bound))
            extra = {"coefficients": peers.spline_coefficients(samples)} if isinstance(psf, Spline) else {}
            for peer in filter(peers.available, peers.SPLINE_PEERS):
                rival(peer, spots[:16], **extra)
                seconds, table = best_time(partial(rival, peer, spots[:PEER_SPOTS], **extra), 3, 1)
                yield Row(task, peer, seconds, PEER_SPOTS, accuracy(table["z"], z, bound))

        turned = pt.Astigmatic(130, 130, 300, 400, angle=0.5)
        others, *truth = simulate(turned)
        seconds, table = best_time(partial(pt.fit, others, turned, CAMERA, threads=1), 9)
        yield Row("astigmatic with turned axes, 13 x 13", "punctum", seconds, SPOTS, accuracy(table.z, *truth))

        for model in ("spline", "astigmatic"):
            seconds, psf = best_time(partial(calibrate, beads(), CAMERA, STEP, model, threads=1), 2)
            table = pt.fit(spots, psf, CAMERA, threads=1)
            pull = np.sqrt(np.mean(((table.z - z) / table.z_error) ** 2))
            wrong = np.mean((table.z * z < 0)[np.abs(z) > 3 * bound])
            verdict = f"z RMSE / reported {pull:.3f}, wrong side {wrong:.2%}"
            yield Row(f"calibrate 6 beads in 71 slices, {model}", "punctum", seconds, accuracy=verdict)
