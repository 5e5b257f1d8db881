"""The artifact maps beside NanoPyx's: their speed, their growth with the field, and what they find.

`python -m bench.topics.artifacts` prints the long evaluation of docs/artifacts.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage

from bench import peers, scenes
from bench.measure import Row, best_time
from bench.race import Task, workspace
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


def error_map(name: str, scene: scenes.Scene) -> Any:
    return run_method(name, scene).error_map


def quality(name: str, config: scenes.Config, seeds: range) -> list[float]:
    """AUC, recall where half the sound scenes are silent and, for find, recall and false alarms as it is set."""
    found, alarms = [], []

    def noted_map(scene: scenes.Scene) -> Any:
        result = run_method(name, scene)
        if isinstance(result, artifacts.FindResult):
            found.extend(scenes.artifact_peaks(result.labels, scene) > 0)
            alarms.extend([] if scene.kinds else [len(result.regions) > 0])
        return result.error_map

    report = scenes.evaluate(noted_map, config, seeds)
    return [report.auc, report.recall, *([np.mean(found), np.mean(alarms)] if alarms else [])]


def tiled(scene: scenes.Scene, times: int) -> scenes.Scene:
    """Mirrored copies side by side, so that the structures go on across the seams."""
    wide, fine = (
        np.pad(image, (0, (times - 1) * len(image)), "symmetric") for image in (scene.widefield, scene.superres)
    )
    return replace(scene, widefield=wide, superres=fine)


def run() -> Iterator[Row]:
    with workspace():
        for side in (96, 256):
            config = scenes.Config(size=side, n_objects=side // 9, artifacts=scenes.KINDS * (1 + side // 128))
            scene = scenes.make_scene(config, FIRST_SEED)
            scene = replace(scene, superres=scene.superres.astype(np.float32))
            aligned = ndimage.shift(scene.superres, -(config.magnification - 1) / 2, order=1)  # as NanoPyx expects
            programs = {
                f"punctum, {name}": partial(error_map, name, scene) for name in ("find", "detector", "squirrel")
            }
            programs["NanoPyx"] = partial(peers.error_map, scene.widefield, aligned)
            task = Task("Artifact map", side**2, "pixels")
            yield from task.calls(
                programs, lambda found, scene=scene: f"AUC {scenes.pixel_scores(found, scene)[0]:.2f}"
            )
            for name, image in {"wide": scene.widefield, "fine": scene.superres, "aligned": aligned}.items():
                tifffile.imwrite(f"{name}.tif", image.astype(np.float32))
            yield from task.commands(
                {"punctum": "artifacts wide.tif fine.tif", "NanoPyx": "nanopyx wide.tif aligned.tif"}
            )
        large = tiled(scene, 4)
        for name in ("find", "detector", "squirrel"):
            seconds, _ = best_time(partial(run_method, name, large), 1)
            yield Row("Artifact map, 1024 x 1024", f"punctum, {name}", seconds, large.widefield.size)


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
