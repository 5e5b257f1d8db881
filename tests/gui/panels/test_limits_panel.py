import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.gui.panels.limits import LimitsPanel


@pytest.fixture
def panel(dock):
    return dock(LimitsPanel)


def fill(panel, **numbers):
    for name, value in numbers.items():
        (panel.psf.fields | panel.fields)[name].value = value
    panel.wait()


def test_nothing_is_assumed_of_the_microscope(panel):
    fill(panel, wavelength=670, na=1.45)
    assert panel.answers is None and "pixel size" in panel.status and not panel.error
    panel.example_button.click()
    panel.wait()
    camera = pt.Camera(108, read_noise=1.5)
    bound = pt.crlb(pt.Airy(670, 1.45), camera, (9, 9), photons=1000, background=10)["x"]
    assert panel.sheet.item(1, 0).text() == "PLAM (this camera)" and panel.sheet.item(1, 1).text() == f"{bound:.3f}"
    mean, simulated = (axes.images[0].get_array() for axes in panel.plot.figure.axes[1:])
    assert mean.shape == (9, 9) and np.std((simulated - mean) / np.sqrt(mean + 1.5**2)) == pytest.approx(1, abs=0.3)


def test_the_command_gives_the_same_curves_and_answers(panel, answers, cli, tmp_path):
    panel.psf.model.value, panel.against.value = "astigmatic", "distance"
    panel.known["background"].value, panel.target.value = True, 20
    fill(panel, sigma=130, gamma=300, depth=400, background=5, z=100, distance=150, angle=30, pixel_size=100)
    answers.files.append(tmp_path / "window.csv")
    panel.save_button.click()
    run = cli(*panel.commands[0][1:], "-o", tmp_path / "command.csv")
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / f"{name}.csv") for name in ("window", "command")))
    last = panel.photon_sheet.rowCount() - 1
    assert panel.photon_sheet.item(last, 4).text() in run.out.partition("Photons for")[2].split()
    assert "distance" in panel.plot.figure.axes[0].get_ylabel()


def test_every_offered_parameter_can_be_plotted_against(panel):
    panel.psf.model.value, panel.noise.value = "astigmatic", "shifted_poisson"
    fill(panel, sigma=130, gamma=300, depth=400, exposure=0.05, magnification=60, read_noise=1, pixel_size=100)
    assert panel.against.count() == 16
    for index in range(panel.against.count()):
        panel.against.setCurrentIndex(index)
        panel.wait()
        assert not panel.error and np.ptp(panel.plot.figure.axes[0].lines[1].get_ydata()) > 0


def test_old_answers_do_not_stand_beside_an_error(panel):
    panel.example_button.click()
    fill(panel, na=-1)
    assert '"NA"' in panel.error and panel.answers is None and not (panel.commands or panel.save_button.isEnabled())
    panel.ends[0].value = 0
    fill(panel, na=1.4)
    assert "No plot against photons: the range" in panel.error and panel.sheet.rowCount() and panel.plot.figure is None


def test_a_molecule_that_diffuses_has_a_best_exposure(panel):
    fill(panel, wavelength=670, na=1.45, pixel_size=108, background=10, exposure=0.02, diffusion=3)
    panel.against.value = "exposure"
    panel.wait()
    limits = panel.answers.curves["plam_x"]
    assert 0 < limits.idxmin() < len(limits) - 1 and "--diffusion" in panel.commands[0]
