import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from scipy.interpolate import CubicSpline
from scipy.io import savemat

import punctum as pt
from punctum.io.psfs import load_psf, save_psf
from punctum.psf import WidthCurves
from scenes import depth as scenes

CAMERA = pt.Camera(100)
Z = np.arange(-500, 601, 50)
SAMPLES = scenes.cylinder((15, 15), 750, 750, Z)  # it has no symmetry that could hide a swap or a flip
THUNDERSTORM = """!!cz.cuni.lf1.lge.ThunderSTORM.calibration.{}Calibration {{a1: {a}, a2: {a}, angle: 0.3,
  b1: {b}, b2: {b}, c1: 200.0, c2: -220.0, d1: {d}, d2: {d}, name: Huang '08, w01: 2.8, w02: 3.0}}
"""
DAOSTORM = THUNDERSTORM.format("Daostorm", a=0.1, b=0.02, d=450.0)
NAMELESS = DAOSTORM.replace("name: Huang '08, ", "")
IN_SIGMAS = NAMELESS.replace("w01: 2.8, w02: 3.0", "w01: 1.4, w02: 1.5") + "# w0 = sigma\n"  # the same widths


def image(psf, z, side=15):
    return pt.expected_image(psf, CAMERA, (side, side), z=z, photons=1)


def pieces(samples):
    """[slice, row, column, power of z, of y, of x]"""
    for axis in range(3):
        powers = CubicSpline(np.arange(samples.shape[axis]), samples, axis).c[::-1]
        samples = np.moveaxis(powers, (0, 1), (-1, axis))
    return samples.astype(np.float32)


def assert_has_samples(psf, samples, z):
    np.testing.assert_allclose(image(psf, z), np.maximum(samples / samples.sum(axis=(1, 2)).max(), 0), atol=1e-6)


def sampled_gaussian(sigma_1, sigma_2, angle=0):
    y, x = np.indices((15, 15)) - 7
    first, second = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    return np.exp(-((first / sigma_1) ** 2 + (second / sigma_2) ** 2) / 2) / (2 * np.pi * sigma_1 * sigma_2)


@pytest.mark.parametrize(
    "psf",
    [
        scenes.tabulate(scenes.astigmatic, 21, 600).with_z_scale(0.79),
        pt.Astigmatic(120, 140, 250, 400, 0.1, angle=0.6).with_z_scale(0.79),
        WidthCurves((200, 400, (2, 0, 2)), (-200, 300, (2, 0, 2, 0.1)), (-500, 400), angle=0.2),
    ],
)
def test_our_file_keeps_everything(tmp_path, psf):
    save_psf(psf, path := tmp_path / "psf.h5")
    assert load_psf(path).describe() == psf.describe()
    assert np.array_equal(image(load_psf(path), 123), image(psf, 123))
    np.testing.assert_allclose(image(load_psf(path, z_scale=1), 100), image(psf, 100 * psf.z_scale), atol=1e-7)
    with pytest.raises(FileExistsError):
        save_psf(psf, path)
    with h5py.File(path, "a") as file:
        file.attrs["version"] = 2
    with pytest.raises(ValueError, match="version 2"):
        load_psf(path)


def test_a_file_of_the_first_version_still_reads():
    psf = load_psf(Path(__file__).parents[2] / "released" / "0.1.0" / "psf_v1.h5")
    assert (psf.z_scale, psf.pixel_size, psf.z_range) == (0.8, 100, (-320, 320))
    np.testing.assert_allclose(image(psf, 160, 9), scenes.astigmatic((9, 9), 450, 450, 200), atol=1e-7)


def test_picasso_curves_have_their_z_reversed_and_scaled(tmp_path):
    z = np.linspace(-500, 500, 21)
    x, y = (np.polyfit(z, 1.4 * np.hypot(1, (z - focus) / 400), 6) for focus in (230, -200))
    entries = {"X Coefficients": x.tolist(), "Y Coefficients": y.tolist(), "Magnification factor": 0.79}
    text = yaml.dump(entries | {"Number of frames": 101, "Step size in nm": 10.0, "Frame bounds": (0, 100)})
    (path := tmp_path / "calibration.yaml").write_text(text)
    psf = load_psf(path)
    assert psf.z_scale == 0.79
    assert psf.z_range == pytest.approx((-395, 395))
    expected = sampled_gaussian(np.polyval(x, 300), np.polyval(y, 300))
    np.testing.assert_allclose(image(psf, -300 * 0.79), expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize(
    ("text", "width"),
    [
        (DAOSTORM, lambda z, w0: w0 / 2 * np.sqrt(np.polyval([0.02, 0.1, 1, 0, 1], z / 450))),
        (NAMELESS + "# w0 = 2 sigma", lambda z, w0: w0 / 2 * np.sqrt(np.polyval([0.02, 0.1, 1, 0, 1], z / 450))),
        (IN_SIGMAS, lambda z, w0: w0 / 2 * np.sqrt(np.polyval([0.02, 0.1, 1, 0, 1], z / 450))),
        (THUNDERSTORM.format("Polynomial", a="4E-6", b=1.4, d="1.0E-9"), lambda z, _: 1.4 + 4e-6 * z**2 + 1e-9 * z**3),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_thunderstorm_curves(tmp_path, text, width, encoding):
    (path := tmp_path / "CAL.YML").write_text(text, encoding, newline="\r\n")
    expected = sampled_gaussian(width(250 - 200, 2.8), width(250 + 220, 3), 0.3)
    np.testing.assert_allclose(image(load_psf(path), 250), expected, atol=1e-3 * expected.max())


def test_the_meaning_of_an_old_thunderstorms_w0_is_not_guessed(tmp_path):
    (path := tmp_path / "old.yaml").write_text(NAMELESS)
    with pytest.raises(ValueError, match=r"is 2\.80 pixels, add the line '# w0 = sigma'.* 1\.40, add '# w0 = 2 sigma'"):
        load_psf(path)


def test_picasso_spline(tmp_path):
    settings = {"model": "spline-3d", "z_center": 11, "z_init": 10, "z_step_nm": 50, "magnification_factor": 0.8}
    with h5py.File(path := tmp_path / "spline_calib.hdf5", "w") as file:
        file["coefficients"] = pieces(30 * SAMPLES).reshape(64, 14, 14, len(Z) - 1)
        file.attrs["metadata"] = json.dumps(settings | {"photon_scale": 30 * SAMPLES.sum(axis=(1, 2)).max()})
    assert_has_samples(load_psf(path), SAMPLES, 0.8 * Z)


def smap_spline(samples):
    cell = np.empty(1, object)
    cell[0] = pieces(samples).transpose(1, 2, 0, 3, 5, 4).reshape(14, 14, -1, 64)
    return {"coeff": cell, "dz": 50, "z0": 10, "x0": 8, "mirror": 0}


@pytest.mark.parametrize("layout", ["plain", "mirrored", "stand-alone", "7.3"])
def test_smap_spline(tmp_path, layout):
    path, spline = tmp_path / "beads_3dcal.mat", smap_spline(SAMPLES[..., :: -1 if layout == "mirrored" else 1])
    if layout == "7.3":
        with h5py.File(path, "w", userblock_size=512) as file:
            file["#refs#/a"] = spline.pop("coeff")[0].T
            file["SXY/cspline/coeff"] = np.array([[file["#refs#/a"].ref]], h5py.ref_dtype)
            file.update({f"SXY/cspline/{name}": [[value]] for name, value in spline.items()} | {"SXY/EMon": [[0]]})
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    else:
        entry = {"cspline": spline, "EMon": layout == "mirrored"}
        savemat(path, entry if layout == "stand-alone" else {"SXY": entry})
    assert_has_samples(load_psf(path), SAMPLES, Z)


def test_smap_channels_are_not_guessed(tmp_path):
    savemat(path := tmp_path / "two.mat", {"SXY": np.array([(smap_spline(SAMPLES),)] * 2, [("cspline", object)])})
    with pytest.raises(ValueError, match="2 channels or regions"):
        load_psf(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a 3D calibration"),
        (b"II*\0\x08\xff\xfe", "not a 3D calibration"),
        (b"Frames: 10", "not a 3D calibration"),
        (b"MATLAB 5.0 MAT-file, cut", "damaged|truncated"),
        (b"X Coefficients: [1, 2]", "7 number"),
        (DAOSTORM.replace("c1: 200.0,", "").encode(), "lacks 'c1'"),
        (DAOSTORM.replace("200.0", "200,5").encode(), "decimal comma"),
        (DAOSTORM.replace("Daostorm", "DoubleDefocus").encode(), "DoubleDefocusCalibration is not supported"),
        (DAOSTORM.partition(" ")[2].encode(), "first line"),
    ],
)
def test_other_files_get_one_line(tmp_path, content, words):
    (path := tmp_path / "psf.yaml").write_bytes(content)
    with pytest.raises(ValueError, match=words) as error:
        load_psf(path)
    assert str(error.value).startswith(str(path))
    assert "\n" not in str(error.value)


def test_a_cut_file_is_named(tmp_path):
    save_psf(pt.Spline(SAMPLES, 50), path := tmp_path / "psf.h5")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ValueError, match=r"psf\.h5: the file is damaged"):
        load_psf(path)


def test_picasso_curves_need_no_magnification_factor(tmp_path):
    text = "X Coefficients: [0, 0, 0, 0, 2e-6, 1e-3, 1.5]\nY Coefficients: [0, 0, 0, 0, 2e-6, -1e-3, 1.5]"
    (path := tmp_path / "calib.yaml").write_text(text)
    assert load_psf(path).z_scale == 1
