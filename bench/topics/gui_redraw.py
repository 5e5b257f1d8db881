"""Five million localizations redrawn by the Explore panel, from the camera's move to the painted canvas.

A virtual screen has no graphics card, so the processor does the painting too. Each row also gives the time without it.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bench import display
from bench.measure import Row, best_time, one_core

ROWS = 5_000_000
SIDE = 50_000  # nm
VIEWS = (SIDE, 30_000, 20_000, 15_000, 10_000, 7000, 5000, 3000, 2000, 1000, 300)


def _table() -> pd.DataFrame:
    """The rows are in order of frame and at random places, which is the worst order for the caches."""
    rng = np.random.default_rng(0)
    columns = {"frame": np.arange(ROWS) // 250, "channel": rng.integers(2, size=ROWS, dtype=np.int8)}
    for axis, side, error in (("x", SIDE, 10), ("y", SIDE, 10), ("z", 800, 25)):
        columns[axis] = side * rng.random(ROWS, np.float32)
        columns[f"{axis}_error"] = error * (0.5 + rng.random(ROWS, np.float32))
    return pd.DataFrame(columns)


def run() -> Iterator[Row]:
    if display.lacking():
        return
    application = display.application()
    import napari

    from punctum import exploration
    from punctum.gui import layers
    from punctum.gui.guard import main_window
    from punctum.gui.window import install

    viewer = napari.Viewer()
    panel = install(viewer).show_panel("Explore")
    main_window(viewer).setGeometry(0, 0, 1920, 1080)
    application.processEvents()

    def redraw(side: float) -> float:
        """Returns the seconds that passed before the painting."""
        start = time.process_time()
        span = ((SIDE - side) / 2, (SIDE + side) / 2)
        panel.stage.fit({"x": span, "y": span})
        panel.redraw()
        ready = time.process_time() - start
        viewer.window._qt_viewer.canvas.native.repaint()
        return ready

    def first_picture() -> str:
        """Meanwhile the window must go on answering."""
        start = time.process_time()
        before = panel.stage.picture
        longest = 0.0
        while panel.stage.picture is before:
            turn = time.thread_time()
            application.processEvents()
            longest = max(longest, time.thread_time() - turn)
            time.sleep(0.005)
        return f"{time.process_time() - start:.2f} s, holding the window for {longest:.2f} s"

    table = _table()
    cases = {"one colour": ["channel", "z"], "two channels": ["z"], "coloured by depth": ["channel"]}
    for name, unused in cases.items():
        viewer.add_layer(layers.table_layer(table.drop(columns=unused), name, is_unsaved=False))
        viewer.window._qt_viewer.canvas.native.repaint()
        with one_core():
            opening = first_picture()
            panel.take("Filtering", partial(exploration.where, condition="frame>0"))
            panel.wait()
            after_step = first_picture()
            panel.undo_button.click()
            first_picture()
            times = {side: best_time(partial(redraw, side), 3) for side in VIEWS}
        slowest = max(VIEWS[1:], key=lambda side: times[side][0])
        canvas = "{1} x {0} pixels".format(*viewer.canvas.size)
        notes = {
            "whole field": (SIDE, f"{canvas}; the first picture took {opening}, and after a step {after_step}"),
            "zoomed in": (slowest, f"the slowest of {len(VIEWS) - 1} views, {slowest / 1000:g} µm high"),
        }
        for view, (side, note) in notes.items():
            seconds, ready = times[side]
            yield Row(f"Redraw 5M rows, {name}, {view}", "punctum", seconds, ROWS, f"{note}; {ready:.3f} s unpainted")
        viewer.layers.clear()
        panel.redraw()
    viewer.close()
