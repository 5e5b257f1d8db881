import numpy as np
import pytest
import tifffile

import punctum as pt
from punctum.artifacts import find, rank
from punctum.gui import layers
from punctum.gui.panels.artifacts import ArtifactsPanel
from scenes.artifacts import scene, table_of


def compare(panel):
    panel.run_button.click()
    panel.wait()


def corners(layer):
    ends = [-0.5] * layer.ndim, np.subtract(layer.data.shape, 0.5)
    return np.array([layer.data_to_world(end)[-2:] for end in ends])


@pytest.fixture
def panel(dock):
    panel = dock(ArtifactsPanel)
    panel.plot.setUpdatesEnabled(False)  # its figure is slow to draw, and is drawn when it is saved
    return panel


def test_a_table_against_a_movie_gives_what_the_command_gives(panel, viewer, answers, cli, tmp_path):
    made = scene(faulty=True)
    tifffile.imwrite(tmp_path / "movie.tif", np.float32([made.widefield * k for k in (0.5, 1, 1, 1, 1.5)]))
    pt.write(table_of(made), tmp_path / "locs.parquet")
    _, movie = viewer.open([tmp_path / "locs.parquet", tmp_path / "movie.tif"], plugin="punctum")
    panel.method.value, panel.masked.value, panel.detector["window"].value = "detector", False, 5
    compare(panel)
    for layer in (movie, *panel.shown_layers.values()):
        assert corners(layer) == pytest.approx(np.array([[0, 0], [12800, 12800]]))
    panel.regions.selectRow(1)
    assert viewer.scene.camera.center[1:] == pytest.approx(tuple(panel.verdict.found.regions.loc[1, ["y", "x"]]))

    assert cli(*panel.commands[0][1:]).status == 0
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "locs_artifacts.tif"), panel.shown_layers["error_map"].data
    )
    regions = (tmp_path / "locs_artifacts.csv").read_text()
    (tmp_path / "locs_artifacts.csv").write_text("mine")
    answers.files += [tmp_path] * 2
    for agrees, content in ((False, "mine"), (True, regions)):
        answers.replies.append(agrees)
        panel.save_button.click()
        panel.wait()
        assert (tmp_path / "locs_artifacts.csv").read_text() == content and bool(layers.unsaved(viewer)) != agrees


def test_a_stack_is_ranked_and_laid_over_the_wide_field_image(panel, viewer, answers):
    faulty = scene(faulty=True)
    stack = viewer.add_image(np.float32([faulty.superres, scene().superres]), name="a/b")
    wide = viewer.add_image(faulty.widefield, scale=(0.1, 0.1), translate=(3, 5), units="um")
    compare(panel)
    assert list(panel.ranking.table.index) == ["a_b_2", "a_b_1"] and layers.current_frame(viewer) == 1
    assert "First save" in panel.command_text.toPlainText()
    panel.ranking.selectRow(1)
    expected = find(faulty.widefield, np.float32(faulty.superres))
    np.testing.assert_array_equal(panel.shown_layers["regions"].data, expected.labels)
    assert len(viewer.layers) == 2 + len(panel.shown_layers) and layers.current_frame(viewer) == 0
    for layer in (stack, *panel.shown_layers.values()):
        assert corners(layer) == pytest.approx(corners(wide)) and layer.units[-1] == wide.units[-1]
    panel.regions.selectRow(0)
    place = panel.verdict.found.regions.loc[0, ["y", "x"]] + np.array([2950, 4950])
    assert (viewer.scene.camera.center[1:] * viewer.dims.units[-1]).m_as("nm") == pytest.approx(tuple(place))
    before = panel.outcome
    answers.replies.append(False)
    compare(panel)
    assert panel.outcome is before


def test_a_table_without_a_camera_needs_the_pixel_size(panel, viewer):
    table = table_of(scene())
    table.attrs = {}
    compare(panel)
    assert "drop it on the window" in panel.error
    viewer.add_layer(layers.table_layer(table, "locs"))
    viewer.add_image(scene().widefield)
    compare(panel)
    assert "pixel" in panel.error and len(viewer.layers) == 2
    panel.pixel_size.value, panel.frames.value = 100, True
    compare(panel)
    assert "of 10,000 frames" in panel.summary.text() and panel.frame_plot.figure


def test_a_raw_movie_is_taken_for_the_wide_field_image(dock, viewer):
    viewer.add_image(np.zeros((20, 16, 16)))
    movie = viewer.add_image(np.zeros((300, 64, 64), np.uint8))
    table = viewer.add_layer(layers.table_layer(table_of(scene())[:9], "locs"))
    panel = dock(ArtifactsPanel)
    assert panel.widefield.value is movie and panel.reconstructions.value == [table]


def test_recorded_reconstructions_in_channels_are_ranked(panel, viewer, data):
    files = [data / "images/exp_squirrel_pair_GPL" / name for name in ("widefield.tif", "superres.tif")]
    viewer.open(files[::-1], plugin="punctum")
    compare(panel)
    assert list(panel.ranking.table.correlation) == pytest.approx(list(rank(*files).score))
    assert panel.commands[0][2:5] == [*map(str, files), "--method"] and "#" not in panel.command_text.toPlainText()
