import numpy as np
import pandas as pd
from napari.layers import Tracks

import punctum as pt
from bench.realistic.diffusion import FRAME_TIME, simulate_diffusing
from punctum.gui import layers
from punctum.gui.panels.track import TrackPanel


def press(panel, button):
    button.click()
    panel.wait()


def test_tracks_are_shown_saved_and_repeated_by_the_command(dock, viewer, answers, cli, tmp_path):
    pt.write(simulate_diffusing(0, [0.02, 4], [0.5, 0.5], frames=30), tmp_path / "cell.parquet")
    viewer.open(tmp_path / "cell.parquet", plugin="punctum")
    panel = dock(TrackPanel)
    panel.plot.setUpdatesEnabled(False)  # its figure is slow to draw
    press(panel, panel.run_button)
    assert "Frame time" in panel.error

    panel.numbers["frame_time"].value = FRAME_TIME
    press(panel, panel.run_button)
    tracks = layers.table_of(panel.table_layer)
    linked = tracks[tracks.duplicated("track", keep=False)].sort_values(["track", "frame"])
    assert isinstance(panel.tracks_layer, Tracks) and "µm²/s" in panel.summary.text()
    np.testing.assert_array_equal(panel.tracks_layer.data[:, 1:], linked[["frame", "y", "x"]])
    assert cli(*panel.commands[0][1:]).status == 0
    pd.testing.assert_frame_equal(pt.read(tmp_path / "cell_tracks.parquet"), tracks)

    answers.files.append(tmp_path / "saved.parquet")
    press(panel, panel.save_button)
    assert not layers.unsaved(viewer)
    panel.table.value = panel.table_layer
    panel.by.value = "track"
    press(panel, panel.run_button)
    assert not panel.error and len(viewer.layers) == 3
