import numpy as np
import pandas as pd
import pytest
from qtpy.QtTest import QTest

import punctum as pt
from punctum.gui import layers, reader
from punctum.gui.panels.particles import ParticlesPanel
from scenes.particles import pores

SCENE = pores(16)


@pytest.fixture
def panel(dock, viewer, tmp_path):
    pt.write(SCENE.table, tmp_path / "pores.parquet")
    viewer.layers.extend(reader.open_layers(tmp_path / "pores.parquet"))
    panel = dock(ParticlesPanel)
    QTest.qWait(1)
    panel.redraw()
    return panel


def press(panel, button):
    button.click()
    panel.wait()
    assert not panel.error


def test_picks_are_found_rejected_and_measured(panel, viewer, answers, cli, tmp_path):
    panel.particles.fields["diameter"].value = 160
    press(panel, panel.particles_button)
    review = panel.review
    for button in (review.next_button, review.reject_button, review.reject_button, review.previous_button):
        press(panel, button)
    assert review.details.text().startswith("Pick 2, 3 of 16")
    assert not {1, 2} & set(panel.table["pick"])
    press(panel, review.reject_button)  # which now says Keep
    assert set(panel.table["pick"]) == set(range(16)) - {1}
    place = panel.table.query("pick == 2")[["y", "x"]].mean()
    np.testing.assert_allclose(viewer.scene.camera.center[-2:], place)

    panel.rings.fields["corners"].value = 0
    press(panel, panel.rings_button)
    answers.files.append(tmp_path / "saved.csv")
    for words in panel.commands:
        assert cli(*words[1:]).status == 0
    press(panel, panel.rings.save_button)
    pd.testing.assert_frame_equal(pt.read(tmp_path / "saved.csv"), pt.read(tmp_path / "pores_step2_rings.csv"))

    panel.count.fields["dark_time"].value = 100
    panel.count.fields["frame_time"].value = 0.1
    press(panel, panel.count_button)
    assert len(panel.count.outcome.rows) == 15

    panel.average.fields["symmetry"].value = 8
    press(panel, panel.average_button)
    assert review.current == panel.average_result.poses.set_index("pick")["score"].idxmin()
    aligned = panel.average_result.table
    press(panel, panel.open_button)
    assert layers.table_of(panel.choice.value) is aligned


def test_sites_examples_and_what_is_missing(panel):
    for button, error in [(panel.average_button, "no column 'pick'"), (panel.similar_button, "Draw examples")]:
        button.click()
        panel.wait()
        assert error in panel.error

    press(panel, panel.sites_button)
    assert len(panel.sites.outcome.rows) == len(panel.review.order) == panel.table["site"].max() + 1
    press(panel, panel.undo_button)
    assert panel.sites.outcome is None

    press(panel, panel.examples_button)
    panel.pick_drawing.layer.add_ellipses([np.array([[y, x], [80, 80]]) for x, y, _ in SCENE.centres[:4]])
    press(panel, panel.similar_button)
    assert panel.table["pick"].nunique() >= 14
    assert "--similar" in panel.commands[0]
