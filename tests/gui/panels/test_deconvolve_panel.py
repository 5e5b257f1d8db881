import numpy as np
import pytest
import tifffile

from bench.blurred import bleaching_series, gaussian
from punctum.gui import layers
from punctum.gui.panels import deconvolve
from punctum.gui.panels.deconvolve import DeconvolvePanel
from punctum.io.hyperstack import read_hyperstack

NOISE = np.random.default_rng(0).poisson(50, (5, 20, 24)).astype(np.uint16)


@pytest.fixture
def panel(dock):
    return dock(DeconvolvePanel)


@pytest.fixture
def drop(viewer, tmp_path):
    def drop(name, pixels, axes, pixel_size=100, **metadata):
        metadata |= {"axes": axes, "unit": "um"}
        tifffile.imwrite(tmp_path / name, pixels, imagej=True, resolution=(1e3 / pixel_size,) * 2, metadata=metadata)
        return viewer.open(tmp_path / name, plugin="punctum")[0]

    return drop


@pytest.fixture
def repeated(panel, cli, tmp_path):
    """Runs the panel, and then its command line."""

    def repeated():
        run(panel)
        assert not panel.error and cli(*panel.commands[0][1:], "-o", tmp_path / "command.tif").status == 0
        return tifffile.imread(tmp_path / "command.tif")

    return repeated


def run(panel):
    panel.run_button.click()
    panel.wait()


def gaussian_model(panel, sigma=130):
    panel.psf.model.value, panel.psf.fields["sigma"].value = "gaussian", sigma


def test_a_stack_is_what_the_user_says_it_is(panel, drop, repeated, answers, tmp_path):
    source = drop("a.tif", NOISE, "TYX", spacing=0.25)
    panel.psf.model.value, panel.iterations.value = "astigmatic", 3
    for name, value in {"sigma": 130, "gamma": 200, "depth": 400}.items():
        panel.psf.fields[name].value = value
    run(panel)
    assert panel.error == "Choose what the 5 images of a are."
    panel.role.value = "volume"
    np.testing.assert_array_equal(repeated(), panel.result_layer.data)
    assert "3D" in panel.summary.text() and panel.image.value is source
    assert panel.result_layer.data_to_world((2, 3, 4)) == source.data_to_world((2, 3, 4)) == (2, 350, 450)

    answers.files += [tmp_path / "a.tif", tmp_path / "window"]
    answers.replies.append(True)
    panel.save_button.click()
    assert "is open" in panel.error
    panel.save_button.click()
    panel.wait()
    saved = read_hyperstack(tmp_path / "window.tif")
    assert (saved.axes, saved.pixel_size, saved.z_step) == ("ZYX", 100, 250) and not layers.unsaved(panel.viewer)
    np.testing.assert_array_equal(saved.pixels, panel.result_layer.data)


def test_a_layer_serves_as_the_psf_at_the_images_pixel_size(panel, drop, repeated):
    source, psf = drop("a.tif", NOISE, "ZYX"), gaussian(1, 1).astype("f4")
    panel.role.value, panel.camera.fields["offset"].value, panel.numbers["tikhonov"].value = "planes", 10, 0.001
    panel.psf_layer.value = drop("coarse.tif", psf, "YX", 160)
    run(panel)
    assert panel.image.value is source and "coarse has pixels of 160 nm" in panel.error
    panel.psf_layer.value = drop("psf.tif", psf, "YX")
    np.testing.assert_array_equal(repeated(), panel.result_layer.data)


@pytest.mark.parametrize("method", ["monotone", "fusion"])
def test_a_bleaching_series(panel, drop, repeated, method):
    drop("a.tif", bleaching_series("ring", 0)[1][:, 6:-6, 6:-6].astype(np.uint16), "TYX")
    gaussian_model(panel, 200)
    panel.numbers["tikhonov"].value = 0.01  # hidden from here on, and so not passed
    panel.role.value, panel.method.value, panel.iterations.value = "bleaching", method, 5
    panel.numbers["brightness"].value, panel.background.value = 200, 0.5
    np.testing.assert_array_equal(repeated(), panel.result_layer.data)


def test_a_channel_is_that_channel_of_the_commands_result(panel, drop, repeated):
    drop("a.tif", np.stack([NOISE, 2 * NOISE], 1), "TCYX")
    gaussian_model(panel)
    panel.role.value, panel.iterations.value = "planes", 2
    np.testing.assert_array_equal(repeated()[:, 1], panel.result_layer.data)
    assert "all the channels" in panel.command_text.toPlainText()


def test_each_run_keeps_its_layer_and_its_command(panel, viewer):
    source = viewer.add_image(NOISE[0])
    gaussian_model(panel)
    run(panel)
    assert "Pixel size" in panel.error
    panel.pixel_size.value = 80
    for panel.iterations.value in (2, 3):
        run(panel)
    first, second = layers.unsaved(viewer)
    assert first.data_to_world((0, 0)) == source.data_to_world((0, 0)) == (40, 40) and panel.result_layer is second
    viewer.layers.selection.active = first
    assert "--iterations 2" in panel.command_text.toPlainText()


def test_a_long_run_can_be_cancelled_and_too_large_a_one_is_left_to_the_command(panel, drop, viewer, monkeypatch):
    source = drop("a.tif", NOISE[0], "YX")
    gaussian_model(panel)
    panel.iterations.value = 10**8
    panel.run_button.click()
    panel.cancel_button.click()
    panel.wait()
    assert list(viewer.layers) == [source] and panel.status == "Cancelled."
    monkeypatch.setattr(deconvolve, "MOST_PIXELS", 100)
    run(panel)
    assert "command line" in panel.error and panel.commands and not panel.is_busy
