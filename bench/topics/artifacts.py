"""The artifact maps beside NanoPyx's: their speed, their growth with the field, and what they find.

`python -m bench.topics.artifacts` prints the long evaluation of docs/artifacts.md.
"""

import contextlib
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from bench import peers, scenes
from bench.measure import Row, best_time, one_core
from punctum import artifacts

FIRST_SEED = 2000  # the methods were tuned on seeds below 1000, with the presets as they are
PRESETS = {name: config for name, config in scenes.PRESETS.items() if config.artifacts}
_OTHER_MICROSCOPES: list[dict[str, Any]] = [
    {"psf_fwhm": 2.3, "magnification": 8, "size": 144, "camera": (0.5, 400.0, 1.0), "shift": (-3.3, 1.6)},
    {"psf_fwhm": 3.3, "magnification": 4, "size": 112, "camera": (5.0, 50.0, 10.0), "precision": 0.2},
]


def run_method(name: str, scene: scenes.Scene) -> artifacts.Comparison:
    """DETECTOR is told the true PSF. None is told the shift."""
    settings = {"fwhm": 100 * scene.config.psf_fwhm, "pixel_size": 100} if name == "detector" else {}
    return getattr(artifacts, name)(scene.widefield, scene.superres, threads=1, **settings)


def nanopyx(scene: scenes.Scene) -> Callable[[], tuple[Any, float, float]]:
    with contextlib.redirect_stdout(io.StringIO()):
        from nanopyx.methods.squirrel.error_map import calculate_error_map
    # It lays the first pixels' centres on each other, where we lay their corners.
    aligned = ndimage.shift(scene.superres, -(scene.config.magnification - 1) / 2, np.float32, order=1)
    return partial(calculate_error_map, scene.widefield.astype(np.float32), aligned)


def quality(name: str, config: scenes.Config, seeds: range) -> list[float]:
    """AUC, recall where half the sound scenes are silent and, for find, recall and false alarms as it is set."""
    found, alarms = [], []

    def error_map(scene: scenes.Scene) -> Any:
        result = run_method(name, scene)
        if isinstance(result, artifacts.FindResult):
            found.extend(scenes.artifact_peaks(result.labels, scene) > 0)
            alarms.extend([] if scene.kinds else [len(result.regions) > 0])
        return result.error_map

    report = scenes.evaluate(error_map, config, seeds)
    return [report.auc, report.recall, *([np.mean(found), np.mean(alarms)] if alarms else [])]


def tiled(scene: scenes.Scene, times: int) -> scenes.Scene:
    """Mirrored copies side by side, so that the structures go on across the seams."""
    wide, fine = (
        np.pad(image, (0, (times - 1) * len(image)), "symmetric") for image in (scene.widefield, scene.superres)
    )
    return replace(scene, widefield=wide, superres=fine)


def run() -> Iterator[Row]:
    methods = "find", "detector", "squirrel"
    scene = scenes.make_scene(scenes.Config(size=256, magnification=10, n_objects=28), FIRST_SEED)
    scene = replace(scene, superres=scene.superres.astype(np.float32))
    with one_core():
        task = "Error map, 256 x 256, magnification 10"
        for name in methods:
            seconds, result = best_time(partial(run_method, name, scene))
            yield Row(task, name, seconds, accuracy=f"AUC {scenes.pixel_scores(result.error_map, scene)[0]:.2f}")
        if peers.available("nanopyx"):
            seconds, (error_map, _, _) = best_time(nanopyx(scene))
            yield Row(task, "NanoPyx", seconds, accuracy=f"AUC {scenes.pixel_scores(error_map, scene)[0]:.2f}")
        for times in (1, 4, 8):
            large = tiled(scene, times)
            for name in methods:
                seconds, _ = best_time(partial(run_method, name, large), budget=1)
                yield Row(f"Pixels a second: {name}", f"{256 * times} x {256 * times}", seconds, large.widefield.size)


def main() -> None:
    print("| Scenes | find: AUC, recall | as set: recall, false alarms | DETECTOR | SQUIRREL |\n|---|---|---|---|---|")
    groups = {"presets": (PRESETS, 100)}
    for index, changes in enumerate(_OTHER_MICROSCOPES, 1):
        groups[f"microscope {index}"] = {name: replace(config, **changes) for name, config in PRESETS.items()}, 10
    for group, (configs, count) in groups.items():
        rows = {}
        for name, config in configs.items():
            seeds = range(FIRST_SEED, FIRST_SEED + count)
            rows[name] = quality("find", config, seeds) + [
                value for method in ("detector", "squirrel") for value in quality(method, config, seeds[:20])
            ]
        for name, row in (rows | {f"mean of {group}": np.mean(list(rows.values()), axis=0)}).items():
            print(f"| {name} |", *(f"{a:.3f}, {b:.3f} |" for a, b in np.reshape(row, (-1, 2))), flush=True)


if __name__ == "__main__":
    main()
