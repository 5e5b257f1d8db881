"""The Localize panel's preview in a real window: from a move of the slider until the rings are ready to be painted.

That covers reading the frame from a file, showing it, localizing it and updating the layer. Painting is left out,
because a virtual screen has no graphics card.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

import punctum as pt
from bench import display
from bench.measure import Row, one_core
from punctum.simulation.movies import simulate_movie

FRAMES = 30
SIDE = 512  # pixels
CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=1.5)


def run() -> Iterator[Row]:
    if display.lacking():
        return
    application = display.application()
    import napari

    from punctum.gui import layers
    from punctum.gui.window import install

    viewer = napari.Viewer()
    workbench = install(viewer)
    panel = workbench.show_panel("Localize")
    rng = np.random.default_rng(0)
    for spots in (200, 1000):
        x, y = rng.uniform(0, SIDE * CAMERA.pixel_size, (2, FRAMES * spots))
        truth = pd.DataFrame({"frame": np.repeat(np.arange(FRAMES), spots), "x": x, "y": y, "photons": 1500})
        with tempfile.TemporaryDirectory() as folder, one_core():
            path = Path(folder, "movie.tif")
            tifffile.imwrite(path, simulate_movie(truth, pt.Gaussian(130), CAMERA, (FRAMES, SIDE, SIDE), 10, rng))
            workbench.open_files([path])
            workbench.wait()
            application.processEvents()
            panel.pixel_size.value = CAMERA.pixel_size
            panel.wait()
            times = []
            found = 0
            for frame in range(FRAMES):
                start = time.process_time()
                viewer.dims.set_point(0, frame)
                times.append(time.process_time() - start)
                found += len(layers.table_of(panel.preview_layer))
                application.processEvents()
            viewer.layers.clear()
            application.processEvents()
        note = f"median of {FRAMES} frames; the slowest took {max(times):.3f} s; {found / FRAMES:.0f} spots ringed"
        yield Row(f"Preview of {SIDE} x {SIDE}, {spots} spots", "punctum", float(np.median(times)), accuracy=note)
    viewer.close()
