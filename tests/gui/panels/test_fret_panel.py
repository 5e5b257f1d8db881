import numpy as np
import pandas as pd
import tifffile

from bench.realistic.fret import simulate_fret
from punctum.gui import layers
from punctum.gui.panels.fret import FretPanel


def press(panel, button):
    button.click()
    panel.wait()


def test_molecules_are_picked_in_the_movie_rejected_and_saved(dock, viewer, answers, cli, tmp_path):
    tifffile.imwrite(tmp_path / "pairs.tif", simulate_fret(2, frames=40, shape=(96, 96), molecules=45).counts)
    viewer.open(tmp_path / "pairs.tif", plugin="punctum")
    panel = dock(FretPanel)
    press(panel, panel.run_button)
    assert "Pixel size" in panel.error
    panel.pixel_size.value = 110
    press(panel, panel.run_button)
    before = panel.result.selected

    layers.go_to_frame(viewer, 39)
    chosen = np.flatnonzero(before)[3]
    in_acceptor = panel.result.places_in_movie(39)[1, chosen]
    np.testing.assert_allclose(panel.rings.data[len(before) + chosen], in_acceptor[::-1], atol=0.01)
    panel.choose_at(*in_acceptor + 50)
    assert panel.caption.text().startswith(f"Molecule {chosen}: accepted")
    press(panel, panel.reject_button)
    assert panel.molecule == chosen + 1
    assert layers.unsaved(viewer) == [panel.rings]

    answers.files.append(tmp_path / "saved.html")
    press(panel, panel.save_button)
    assert not layers.unsaved(viewer)
    saved = pd.read_csv(tmp_path / "saved_molecules.csv")
    assert saved["reason"][saved["selected"] != before].to_dict() == {chosen: "by hand"}
    assert cli(*panel.commands[0][1:]).status == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "saved_again_molecules.csv"), saved)
