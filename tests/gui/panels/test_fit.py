import shlex

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.gui import layers, reader
from punctum.gui.panels.fit import FitPanel

CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5, read_noise=2)
AIRY = pt.Airy(670, 1.45)


@pytest.fixture
def panel(dock, viewer, tmp_path, settle):
    spots = pt.simulate_spots(AIRY, CAMERA, (9, 11), 12, seed=0, photons=2000, background=5)
    spots[8, 1, 1] += 400
    np.save(tmp_path / "spots.npy", spots)
    viewer.layers.extend(reader.open_layers(tmp_path / "spots.npy"))
    panel = dock(FitPanel)
    settle()
    panel.form.model.value = "airy"
    optics = panel.form.profile.fields
    panel.pixel_size.value, optics["wavelength"].value, optics["na"].value = 100, 670, 1.45
    for name in ("offset", "electrons_per_count", "read_noise"):
        panel.camera.fields[name].value = getattr(CAMERA, name)
    return panel


def fitted(panel):
    panel.fit_button.click()
    panel.wait()
    assert not panel.error
    return layers.table_of(panel.result)


def test_defaults_are_pythons_and_the_spots_can_be_stepped_through_and_exported(panel, viewer, answers, tmp_path):
    table = fitted(panel)
    expected = pt.fit(np.load(tmp_path / "spots.npy"), AIRY, CAMERA)
    pd.testing.assert_frame_equal(table.drop(columns="frame"), expected, check_exact=True)
    assert table.attrs == expected.attrs
    panel.worst_button.click()
    assert layers.current_frame(viewer) == 8
    panel.next_button.click()
    assert panel.details.text().startswith("Spot 9 ") and f"{table.x[9]:.1f}" in panel.details.text()
    data = panel.plot.figure.axes[0].images[0].get_array()
    np.testing.assert_allclose(data, CAMERA.to_photons(np.load(tmp_path / "spots.npy")[9]))

    answers.files += [tmp_path / "fits.csv", tmp_path / "fits"]
    panel.save_button.click()
    panel.wait()
    panel.picture_button.click()
    assert len(pt.read(tmp_path / "fits.csv")) == 12 and (tmp_path / "fits.png").stat().st_size


def test_the_command_repeats_every_setting(panel, cli, tmp_path):
    form = panel.form
    form.profile.fields["accuracy"].value, form.noise.value, form.method.value, form.pair.value = (
        1e-3,
        "poisson",
        "lsq",
        True,
    )
    form.free["background"].value, form.values["background"].value, form.free["alpha"].value = False, 5, True
    table = fitted(panel)
    assert table.attrs["psf"]["accuracy"] == 1e-3 and (table.background_error == 0).all() and "distance" in table
    assert cli(*shlex.split(panel.command_text.toPlainText())[1:], "-o", tmp_path / "again.parquet").status == 0
    again = pt.read(tmp_path / "again.parquet")
    pd.testing.assert_frame_equal(table, again, check_exact=True)
    assert table.attrs == again.attrs


def test_counts_are_not_taken_for_photons(panel):
    panel.camera.fields["offset"].value = None
    panel.fit_button.click()
    assert "Offset" in panel.error and not panel.is_busy
    panel.in_photons.value = True
    assert fitted(panel).attrs["camera"]["offset"] == 0 and "--in-photons" in panel.commands[0]
