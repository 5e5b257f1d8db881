"""Two channels in the window, from the beads to the dyes."""

import shlex

import pandas as pd
import tifffile

import punctum as pt
from bench.realistic.channels import dyed
from punctum.gui import layers, reader
from punctum.gui.explore import ExplorePanel
from punctum.gui.panels.calibrate import CalibratePanel
from punctum.gui.panels.localize import LocalizePanel
from scenes.splitters import SIZE, TWO_DYES, Z_STEP, beads, calibrated, molecules


def open_stack(viewer, path, frames):
    tifffile.imwrite(path, frames, imagej=True, resolution=(10, 10), metadata={"axes": "TYX", "unit": "um"})
    viewer.layers.extend(reader.open_layers(path))


def press(panel, button):
    button.click()
    panel.wait()
    assert not panel.error


def test_both_channels_are_calibrated_unless_one_is_chosen(dock, viewer, tmp_path):
    open_stack(viewer, tmp_path / "beads.tif", beads("mirrored"))
    panel = dock(CalibratePanel)
    panel.plot.setUpdatesEnabled(False)
    panel.z_step.value, panel.side.value, panel.split.value = Z_STEP, SIZE, "left-right"
    press(panel, panel.run_button)
    assert panel.calibration.psf.describe() == calibrated("mirrored").describe()
    assert len(panel.bead_layers[0].data) == len(panel.calibration.beads)
    assert "--split" in panel.commands[0] and "--channel" not in panel.commands[0]


def test_a_joint_psf_shows_the_channels_over_each_other_and_gives_one_table(dock, viewer, settle, cli, tmp_path):
    pt.save_psf(calibrated("biplane"), tmp_path / "psf.h5")
    open_stack(viewer, tmp_path / "cell.tif", molecules("biplane")[0])
    panel = dock(LocalizePanel)
    panel.forms.psf.choose_calibration(tmp_path / "psf.h5")
    panel.forms.fields["one_dye"].value = True
    settle()
    panel.wait()
    assert {"left", "right"} <= {layer.name.split()[-1] for layer in viewer.layers if layer.visible}
    press(panel, panel.run_button)
    table = layers.table_of(panel.result)
    assert table["ratio"].nunique() == 1
    assert cli(*panel.commands[0][1:], "-o", tmp_path / "command.parquet").status == 0
    pd.testing.assert_frame_equal(table, pt.read(tmp_path / "command.parquet"))


def test_dyes_are_assigned_and_drawn(dock, viewer, settle, cli, tmp_path):
    panel = dock(ExplorePanel)
    pt.write(dyed(TWO_DYES, 500), tmp_path / "cell.parquet")
    viewer.layers.extend(reader.open_layers(tmp_path / "cell.parquet"))
    settle()
    panel.colours.dyes.setText("CF680=0,02, AF647=0.25")
    press(panel, panel.colours.run_button)
    assert list(panel.table["channel"].cat.categories) == list(TWO_DYES)
    assert panel.colours.plot.figure is not None
    words = shlex.split(panel.command_text.toPlainText())
    assert cli(*words[1:], "-o", tmp_path / "command.parquet").status == 0
    pd.testing.assert_frame_equal(panel.table, pt.read(tmp_path / "command.parquet"))
