import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.gui import layers, markers
from punctum.gui.guard import guard


def test_a_localization_lies_on_its_pixel(viewer, tmp_path):
    movie = np.zeros((3, 32, 48), np.uint16)
    movie[1, 10, 30] = 1000
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(tmp_path / "m.tif", movie, imagej=True, resolution=(8, 8), metadata=metadata)
    pt.write(pd.DataFrame({"frame": [1], "x": [30.5 * 125], "y": [10.5 * 125]}), tmp_path / "t.parquet")
    image, points = viewer.open([tmp_path / "m.tif", tmp_path / "t.parquet"], plugin="punctum")
    assert image.world_to_data(points.data_to_world(points.data[0])) == pytest.approx([1, 10, 30])
    assert image.data_to_world((0, -0.5, -0.5)) == pytest.approx([0, 0, 0])
    assert layers.pixel_size_of(image) == 125 and layers.path_of(points) == tmp_path / "t.parquet"
    assert not isinstance(layers.pixels_of(image), np.ndarray) and not layers.unsaved(viewer)


def test_a_pixel_size_is_never_guessed(viewer):
    layer = viewer.add_layer(layers.image_layer(np.zeros((2, 4, 4)), "m"))
    assert layers.pixel_size_of(layer) is None
    layers.set_pixel_size(layer, 80)
    assert layer.data_to_world((1, 0, 1)) == pytest.approx([1, 40, 120])
    assert layers.pixel_size_of(viewer.add_image(np.zeros((4, 4)), scale=(0.1, 0.1), units="um")) == pytest.approx(100)


def test_a_long_table_follows_the_slider_with_few_rows_in_the_layer(viewer):
    random = np.random.default_rng(0)
    rows = 300_000
    table = pd.DataFrame({"frame": random.integers(0, 3000, rows), "x": random.random(rows), "y": random.random(rows)})
    layers.follow_frames(viewer)
    layer = viewer.add_layer(layers.table_layer(table, "long", is_unsaved=False))
    for frame in (2999, 0, 99, 100, 101, 1234):
        viewer.dims.set_point(0, frame)
        assert len(layer.data) <= markers.MOST_ROWS + 6
        assert sorted(layer._view_data[:, 1]) == sorted(table.x[table.frame == frame])
    layers.set_table(layer, table[:0])
    assert not len(layer.data) and layers.unsaved(viewer) == [layer]


def long_table(rows=25_000):
    table = pd.DataFrame({"frame": np.arange(rows) // 10, "x": np.arange(rows) * 0.5, "y": 7.0, "photons": 900.0})
    table["channel"], table.loc[5, "x"] = pd.Categorical(["a", "b"] * (rows // 2)), np.nan
    return table


def test_however_napari_saves_a_table_it_is_whole(viewer, tmp_path):
    from napari.layers._layer_actions import _duplicate_layer

    table = long_table()
    pt.write(table, tmp_path / "long.parquet")
    (layer,) = viewer.open(tmp_path / "long.parquet", plugin="punctum")
    layer.save(tmp_path / "one.csv")
    _duplicate_layer(viewer.layers)
    twin = viewer.layers[1]
    viewer.dims.set_point(0, 2400)
    assert len(twin.data) == len(layer.data) < len(table) and len(twin._view_data) == 10 and not twin.editable
    viewer.layers.save(tmp_path / "all")
    for name in ("one.csv", "all/long.csv", "all/long copy.csv"):
        saved = pd.read_csv(tmp_path / name)[table.columns]
        pd.testing.assert_frame_equal(saved, table, check_dtype=False, check_categorical=False)
    np.testing.assert_array_equal(pt.read(tmp_path / "one.csv", unit="nm")["x"], table["x"])
    layers.set_table(layer, table[:0])
    layer.save(tmp_path / "none.csv")
    assert pd.read_csv(tmp_path / "none.csv").empty and layers.table_of(twin) is not layers.table_of(layer)


def test_a_missing_pixel_size_is_asked_for_once(viewer, paint):
    from napari.utils.notifications import notification_manager

    guard(viewer)
    notices = []
    notification_manager.notification_ready.connect(listen := lambda notice: notices.append(notice.message))
    viewer.add_layer(layers.image_layer(np.zeros((2, 4, 4)), "<b>raw"))
    for name in "ab":
        viewer.add_layer(layers.table_layer(long_table(10), name, is_unsaved=False))
        paint()
    notification_manager.notification_ready.disconnect(listen)
    assert len(notices) == 1 and "pixel size of \u2039b>raw" in notices[0]


def test_a_frame_without_rows_shows_no_ring(viewer):
    guard(viewer)
    viewer.canvas.overlays.scale_bar.visible = False
    table = pd.DataFrame({"frame": [0, 2], "x": [-900.0, 900], "y": [-900.0, 900]})
    viewer.add_layer(layers.table_layer(table, "gap", is_unsaved=False))
    for frame in (0, 1, 2):
        viewer.dims.set_point(0, frame)
        assert viewer.screenshot(flash=False)[..., :3].any() == (frame != 1)
