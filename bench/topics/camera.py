"""Camera files from simulated sensors: the errors of the gain and the maps, and what they do for a table."""

from collections.abc import Iterator

import numpy as np

import punctum as pt
from bench.measure import Table
from bench.realistic.sensors import PIXEL_SIZE, TrueSensor, emccd, scmos
from punctum.simulation.movies import score

SHAPE = (96, 96)
SENSORS = 6  # for each line
# The kind, the light, the photons of each lit movie, and the frames of the dark one and of each lit one.
CASES = [
    ("sCMOS", "even", (100, 500, 2000), 1000, 100),
    ("sCMOS", "beam", (1000,), 1000, 100),
    ("sCMOS", "sample", (1000,), 1000, 100),
    ("sCMOS", "beam", (1000,), 100, 20),
    ("EMCCD", "even", (30, 200), 200, 100),
    ("EMCCD", "sample", (100,), 200, 100),
]


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def errors_of(found: pt.sensors.CameraCalibration, true: TrueSensor) -> dict[str, float]:
    """Those of the offset and the read noise are over the error of a plain mean and a plain standard deviation."""
    sensor, is_sound = found.sensor, ~true.is_hot
    noise = np.sqrt(true.read_noise**2 + true.stripes**2 + 1 / 12)
    return {
        "gain": sensor.typical_gain / np.median(true.gain) - 1,
        "gain map": rms((sensor.gain / true.gain - 1)[is_sound]),
        "offset": rms((sensor.offset - true.offset)[is_sound]) / rms(noise) * found.dark_frames**0.5,
        "noise": rms((sensor.read_noise / noise - 1)[is_sound]) * (2 * found.dark_frames) ** 0.5,
        "wrong": np.count_nonzero(sensor.hot_pixels != true.is_hot),
    }


def accuracy(rng: np.random.Generator) -> Table:
    lines = []
    for kind, light, levels, dark, lit in CASES:
        errors = []
        for _ in range(SENSORS):
            true = scmos(SHAPE, rng, rng.uniform(1, 4)) if kind == "sCMOS" else emccd(SHAPE, rng, rng.uniform(8, 40))
            movies = [true.lit(lit, photons, rng, light) for photons in levels]
            em_gain = 1 if lit < 100 else None  # so few pixels and frames need not show the kind of camera
            found = pt.calibrate_camera(true.dark(dark, rng), movies, em_gain=em_gain, threads=1)
            errors.append(errors_of(found, true))
        worst = {name: max(abs(own[name]) for own in errors) for name in errors[0]}
        lines.append(
            {
                "Sensor, light": f"{kind}, {light}",
                "Dark; lit frames": f"{dark}; {len(levels)} x {lit}",
                "Gain": f"{worst['gain']:.2%}",
                "Each pixel's gain": f"{worst['gain map']:.2%}",
                "Offset": f"{worst['offset']:.2f}",
                "Read noise": f"{worst['noise']:.2f}",
                "Hot pixels wrong": f"{worst['wrong']}",
            }
        )
    return Table(f"Camera files: the worst error of {SENSORS} sensors", lines)


def tables(rng: np.random.Generator) -> Table:
    true = scmos(SHAPE, rng)
    part = true.part(20, 10, 64, 64)
    noise = np.sqrt((part.read_noise / part.gain) ** 2 + part.dark_current)
    dark = true.dark(1000, rng)
    cameras = {
        "Measured on the movie": pt.Camera(PIXEL_SIZE),
        "Dark frames": pt.calibrate_camera(dark).camera(PIXEL_SIZE),
        "Dark and lit frames": pt.calibrate_camera(dark, true.lit(100, 1000, rng, "beam")).camera(PIXEL_SIZE),
        "The true maps": pt.Camera(PIXEL_SIZE, part.offset + part.gain * part.dark_current, 1 / part.gain, noise),
    }
    movie, truth = part.blinks(1000, rng, photons=200, background=2)
    lines = []
    for name, camera in cameras.items():
        found = score(pt.localize(movie, camera, threads=1), truth, 150)
        lines.append(
            {
                "Camera": name,
                "Jaccard": f"{found.jaccard:.3f}",
                "RMSE, nm": f"{found.rmse:.2f}",
                "Scatter over the errors": f"{found.scatter('x', 'y'):.2f}",
                "Photons over the truth": f"{np.median(found.found.photons / found.truth.photons):.3f}",
            }
        )
    return Table("Molecules of 200 photons on a background of 2, on part of an sCMOS", lines)


def run(seed: int) -> Iterator[Table]:
    rng = np.random.default_rng(seed)
    yield accuracy(rng)
    yield tables(rng)
