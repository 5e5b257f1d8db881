import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.gui import layers, markers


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
    layer = viewer.add_layer(layers.table_layer(table, "long", unsaved=False))
    for frame in (2999, 0, 99, 100, 101, 1234):
        viewer.dims.set_point(0, frame)
        assert len(layer.data) <= markers.MOST_ROWS + 6
        assert sorted(layer._view_data[:, 1]) == sorted(table.x[table.frame == frame])
    layers.set_table(layer, table[:0])
    assert not len(layer.data) and layers.unsaved(viewer) == [layer]
