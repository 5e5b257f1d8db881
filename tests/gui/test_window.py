from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import tifffile
from npe2 import PluginManifest
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent

import punctum as pt
from punctum.gui import layers
from punctum.gui.guard import main_window
from punctum.gui.window import TABS, install


@pytest.fixture
def window(viewer, settle):
    workbench = install(viewer)
    settle()
    yield workbench
    workbench.wait()
    viewer.window.remove_dock_widget(workbench)
    workbench.deleteLater()
    settle()


def drop(window, *paths):
    dragged = QMimeData()
    dragged.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    buttons = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.viewer.window._qt_viewer.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dragged, *buttons))
    window.wait()


def test_every_panel_is_a_tab_and_a_plugin_widget_and_fits_a_laptop(window, viewer, settle):
    manifest = PluginManifest.from_file(str(files("punctum.gui") / "napari.yaml"))
    assert {widget.display_name for widget in manifest.contributions.widgets} == set(TABS)
    names = {command.title: command.python_name for command in manifest.contributions.commands}
    for name in TABS:
        panel = window.show_panel(name)
        settle()
        assert names[name] == f"{type(panel).__module__.removesuffix('.panel')}:{type(panel).__name__}"
        needed = main_window(viewer).minimumSizeHint()
        assert needed.width() <= 1366 and needed.height() <= 740 and not panel.error


def test_dropped_files_open_with_our_readers_and_a_bad_one_stops_nothing(window, viewer, tmp_path):
    tifffile.imwrite(tmp_path / "two.TIF", np.ones((3, 2, 8, 8), np.uint16), imagej=True, metadata={"axes": "TCYX"})
    (tmp_path / "broken.tif").write_text("not a picture")
    (tmp_path / "theirs.csv").write_text('"frame","x [nm]","y [nm]","intensity [photon]"\n1,250.0,350.0,900\n')
    (tmp_path / "notes.yaml").write_text("a: 1")
    drop(window, *(tmp_path / name for name in ("two.TIF", "broken.tif", "theirs.csv", "notes.yaml", "two.TIF")))
    assert [layer.name for layer in viewer.layers] == ["two 0", "two 1", "theirs"]
    assert "broken.tif" in window.error and "open already" in window.status
    assert layers.pixel_size_of(viewer.layers[0]) is None
    assert viewer.layers[2].data.tolist() == [[0, 350, 250]]


def test_what_a_file_leaves_open_is_asked(window, viewer, answers, tmp_path):
    stack = np.arange(3 * 2 * 8 * 8, dtype=np.uint16).reshape(3, 2, 8, 8)
    tifffile.imwrite(tmp_path / "deep.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    (tmp_path / "plain.csv").write_text("x,y,mass\n1.5,2.5,9\n")
    answers.replies += ["1", "px", "62,5"]
    drop(window, tmp_path / "deep.tif", tmp_path / "plain.csv")
    assert not window.error and not any("Python" in question for question in answers.asked)
    np.testing.assert_array_equal(layers.pixels_of(viewer.layers[0]), stack[:, 1])
    assert layers.record(viewer.layers[0]).choices == {"z": 1}
    assert layers.table_of(viewer.layers[1]).x[0] == pt.read(tmp_path / "plain.csv", unit="px", pixel_size=62.5).x[0]
    explore = window.show_panel("Explore")
    explore.redraw()
    answers.files.append(tmp_path / "in_nm.parquet")
    explore.exports.table_button.click()
    explore.wait()
    assert explore.commands[0][-4:] == ["--unit", "px", "--pixel-size", "62.5"]
    assert not layers.record(viewer.layers["plain"]).choices


@pytest.mark.parametrize("header", ["u,v,N", "x,y,N"])
def test_the_columns_of_any_table_can_be_named(window, viewer, answers, tmp_path, header):
    (tmp_path / "plain.csv").write_text(f"{header}\n1.5,2.5,9\n")
    answers.replies.append("1=x [um], 2=y [um], N=photons")
    drop(window, tmp_path / "plain.csv")
    assert layers.table_of(viewer.layers[0]).to_dict("list") == {"x": [1500], "y": [2500], "photons": [9]}


def test_an_unfinished_run_opens_as_a_table_and_a_later_movie_goes_below_it(window, viewer, tmp_path):
    from punctum.io.tables.unfinished import Piece

    (folder := tmp_path / "run.parquet.unfinished").mkdir()
    pt.write(pd.DataFrame({"frame": [0, 1], "x": 1.0, "y": 2.0}), Piece(folder, "0" * 16, 0, 0, 2).path)
    drop(window, folder)
    assert not window.error and len(layers.table_of(viewer.layers[0])) == 2
    window.show_panel("Explore").redraw()
    np.save(tmp_path / "movie.npy", np.ones((2, 8, 8), np.uint16))
    drop(window, tmp_path / "movie.npy")
    assert [(layer.name, layer.visible) for layer in viewer.layers] == [("movie", True), ("run.parquet", True)]


def test_napari_s_own_save_writes_the_whole_table(window, viewer, answers, tmp_path):
    table = pd.DataFrame({"frame": np.arange(50_000), "x": 1.0, "y": 2.0})
    window.put(layers.table_layer(table, "long"))
    answers.files.append(tmp_path / "long.parquet")
    viewer.window._qt_viewer._save_layers_dialog(selected=True)
    window.wait()
    assert len(pt.read(tmp_path / "long.parquet")) == len(table)
