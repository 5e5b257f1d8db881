from pathlib import Path

import numpy as np
import pytest
import tifffile

import punctum as pt
from bench.blurred import bleaching_series, error, filaments, gaussian
from punctum.deconvolution import richardson_lucy, sample_psf
from punctum.io.hyperstack import read_hyperstack
from punctum.io.psfs import save_psf
from punctum.psf import Spline
from scenes.vendor_files import write_czi

PSF, DEEP = gaussian(1, 1).astype("f4"), gaussian(1, 1, 1).astype("f4")
IMAGEJ = {"imagej": True, "resolution": (10, 10), "metadata": {"unit": "um", "spacing": 0.25, "finterval": 2.0}}
OME = {"ome": True, "metadata": {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.25}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("psf.tif", PSF)
    save("deep.tif", DEEP)


def save(name, pixels, axes=None, metadata=None, **options):
    metadata = (metadata or {}) | ({"axes": axes} if axes else {})
    tifffile.imwrite(name, pixels, metadata=metadata, **{"photometric": "minisblack"} | options)
    return pixels


def noise(*shape):
    return np.random.default_rng(0).poisson(50, shape).astype(np.uint16)


@pytest.mark.parametrize(
    ("axes", "flavour"), [("TZCYX", IMAGEJ), ("CTZYX", OME), ("ZCTYX", OME | {"compression": "zlib"})]
)
def test_a_hyperstack_keeps_its_axes_and_calibration(cli, axes, flavour):
    pixels = save("a.tif", noise(*({"T": 2, "Z": 5, "C": 3, "Y": 12, "X": 14}[a] for a in axes)), axes, **flavour)
    assert cli("deconvolve", "a.tif", "--psf", "deep.tif", "--iterations", 4).status == 0
    found = read_hyperstack(Path("a_deconvolved.tif"))
    assert (found.axes, found.pixels.shape, found.pixel_size, found.z_step) == (axes, pixels.shape, 100, 250)
    one = tuple({"T": 1, "C": 2}.get(letter, slice(None)) for letter in axes)
    np.testing.assert_allclose(found.pixels[one], richardson_lucy(pixels[one], DEEP, 4), rtol=1e-5)


def test_each_channel_may_have_its_psf_and_colour_is_channels(cli):
    pixels = save("a.tif", noise(20, 22, 3), photometric="rgb")
    psfs = save("three.tif", np.stack([gaussian(s, s, reach=4) for s in (0.7, 1, 1.3)]).astype("f4"), "CYX")
    assert cli("deconvolve", "a.tif", "--psf", "three.tif", "--iterations", 3, "-o", "b.tif").status == 0
    np.testing.assert_allclose(tifffile.imread("b.tif")[..., 2], richardson_lucy(pixels[..., 2], psfs[2], 3), rtol=1e-5)


def test_the_optics_and_the_camera_are_enough(cli):
    truth, photons, _ = filaments((10, 24, 24), sample_psf(pt.BornWolf(520, 1.4, 1.515), 100, 250, (10, 24, 24)), 10)
    save("a.tif", (2 * photons + 100).astype(np.uint16), "ZYX", **IMAGEJ)
    camera = ("--offset", 100, "--electrons-per-count", 0.5)
    result = cli("deconvolve", "a.tif", "--wavelength", 520, "--na", 1.4, "--index", 1.515, *camera)
    assert "3D" in result.out
    assert error(tifffile.imread("a_deconvolved.tif"), truth) < 0.8 * error(photons, truth)


def test_a_calibration_serves_as_the_psf(cli):
    psf = gaussian(1.5, 1, 1.3, reach=4)
    save_psf(Spline(psf / psf[4].sum(), 250), "psf.h5")
    pixels = save("a.tif", noise(6, 20, 20), "ZYX", **IMAGEJ)
    assert cli("deconvolve", "a.tif", "--psf", "psf.h5", "--iterations", 5).status == 0
    np.testing.assert_allclose(tifffile.imread("a_deconvolved.tif"), richardson_lucy(pixels, psf, 5), rtol=0.01)


def test_other_formats_single_planes_and_units_beyond_ascii_are_read(cli):
    pixels = noise(20, 20)
    np.save("a.npy", pixels)
    save("b.tif", pixels[None])
    tifffile.imwrite(
        "c.tif", pixels, description="ImageJ=1.53\nunit=\u00b5m\n".encode(), metadata=None, resolution=(10, 10)
    )
    for name in ("a.npy", "b.tif", "c.tif"):
        assert cli("deconvolve", name, "--psf", "psf.tif", "-o", "out.tif", "--overwrite").status == 0
        np.testing.assert_allclose(tifffile.imread("out.tif").squeeze(), richardson_lucy(pixels, PSF), rtol=1e-5)
    assert read_hyperstack(Path("out.tif")).pixel_size == 100


@pytest.mark.parametrize(("times", "axes"), [(3, "TCYX"), (1, "CYX")])
def test_a_vendors_hyperstack_becomes_imagejs(cli, times, axes):
    pytest.importorskip("czifile")
    pixels = noise(times, 1, 2, 12, 14)
    write_czi(Path("a.czi"), pixels)
    assert cli("deconvolve", "a.czi", "--psf", "psf.tif", "--iterations", 3).status == 0
    found = read_hyperstack(Path("a_deconvolved.tif"))
    assert found.axes == axes
    np.testing.assert_allclose(
        found.pixels.reshape(pixels.shape)[-1, 0, 1], richardson_lucy(pixels[-1, 0, 1], PSF, 3), rtol=1e-5
    )


def test_planes_written_one_by_one_are_a_stack(cli):
    for plane in (pixels := noise(3, 20, 20)):
        tifffile.imwrite("a.tif", plane, append=True)
    assert "--planes" in cli("deconvolve", "a.tif", "--psf", "psf.tif").err
    assert cli("deconvolve", "a.tif", "--psf", "psf.tif", "--planes").status == 0
    np.testing.assert_allclose(tifffile.imread("a_deconvolved.tif")[2], richardson_lucy(pixels[2], PSF), rtol=1e-5)


@pytest.mark.parametrize("axes", ["TYX", "ZYX"])
def test_a_bleaching_series_is_sharpened_or_fused(cli, axes):
    history, counts = bleaching_series("ring", 0)
    save("a.tif", counts[:, 6:-6, 6:-6].astype(np.uint16), axes, **IMAGEJ)
    common = ("deconvolve", "a.tif", "--sigma", 200, "--bleaching", "--background", 0.5, "--brightness", 200)
    assert cli(*common, "-o", "b.tif").status == cli(*common, "-o", "c.tif", "--method", "fusion").status == 0
    frames, fused = tifffile.imread("b.tif"), tifffile.imread("c.tif")
    assert (frames.shape, fused.shape) == (history.shape, (24, 24))
    assert error(frames[0], history[0]) < 0.8 * error(fused, history[0])
    assert fused.sum() == pytest.approx(history[0].sum(), rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.tif"], "give either a file as --psf"),
        (["a.tif", "--psf", "deep.tif"], "same number of axes"),
        (["a.tif", "--sigma", 130], "give --pixel-size"),
        (["deep.tif", "--sigma", 130], "three axes"),
        (["deep.tif", "--wavelength", 520, "--na", 1.4, "--index", 1.5, "--pixel-size", 100], "z step (--z-step)"),
        (["a.tif", "--psf", "deep.tif", "--volume"], "needs a stack"),
        (["deep.tif", "--psf", "deep.tif", "--volume", "--planes"], "not both"),
        (["fine.tif", "--psf", "fine.tif", "--pixel-size", 65], "has pixels of 100 nm"),
        (["nan.tif", "--psf", "psf.tif"], "t=1: image holds nan"),
        (["a.tif", "--psf", "psf.tif", "--dose", 1], "no use without --bleaching"),
        (["a.tif", "--psf", "psf.tif", "--bleaching"], "needs a series"),
        (["a.tif", "--psf", "psf.tif", "-o", "deep.tif"], "exists"),
        (["a.tif", "--psf", "psf.tif", "-o", "a.tif", "--overwrite"], "is one of the inputs"),
        (["cut.tif", "--psf", "deep.tif"], "cut.tif"),
        (["none.tif", "--psf", "psf.tif"], "none.tif"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(cli, tmp_path, arguments, message):
    save("a.tif", noise(20, 20))
    save("fine.tif", PSF, "YX", **IMAGEJ)
    save("nan.tif", np.stack([PSF, PSF * np.nan]), "TYX")
    save("cut.tif", noise(9, 20, 20), "ZYX", **IMAGEJ)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:4000])
    before = set(tmp_path.iterdir())
    result = cli("deconvolve", *arguments)
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert set(tmp_path.iterdir()) == before


def test_exposure_prints_and_plots(cli, tmp_path):
    result = cli("exposure", "--photons", 1000, "--lifetime", 2, "--wavelength", 520, "--na", 1.4)
    assert result.out.splitlines()[2].split() == ["coarse", "1.000", "0.05477", "0.1095", "5.198", "5.579"]
    assert (tmp_path / "exposure.png").read_bytes().startswith(b"\x89PNG")
    assert "exists" in cli("exposure", "--photons", 1000).err
    assert "--photons 0" in cli("exposure", "--photons", 0, "-o", "b.png").err
    assert (
        "does not pass"
        in cli("exposure", "--photons", 9, "--wavelength", 520, "--na", 1, "--detail", 99, "-o", "b.png").err
    )
