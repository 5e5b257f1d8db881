"""`punctum localize` takes every PSF that `punctum fit` takes."""

import numpy as np
import pytest

import punctum as pt
from punctum.io.psfs import save_psf
from punctum.psf import Airy, BornWolf

CAMERA = "--pixel-size 100 --offset 0 --electrons-per-count 1"
ASTIGMATIC = pt.Astigmatic(130, 130, 300, 400)
FRAMES = 6
SIDE = 31
PSFS = {
    "--sigma 130": pt.Gaussian(130),
    "--sigma 120 --sigma-y 160": pt.Gaussian((120, 160)),
    "--wavelength 670 --na 1.3": Airy(670, 1.3),
    "--model born-wolf --wavelength 670 --na 1.3 --index 1.515": BornWolf(670, 1.3, 1.515),
    "--sigma 130 --gamma 300 --depth 400": ASTIGMATIC,
    "--psf psf.h5": ASTIGMATIC,
}


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_psf(ASTIGMATIC, "psf.h5")
    return lambda line: cli(*line.split())


def one_emitter(psf):
    """A movie with an emitter in the middle of each frame."""
    depth = {"z": 150} if isinstance(psf, BornWolf | pt.Astigmatic) else {}
    return pt.simulate_spots(psf, pt.Camera(100), (SIDE, SIDE), FRAMES, seed=1, photons=2000, background=20, **depth)


def assert_found(rows):
    assert rows["frame"].tolist() == list(range(FRAMES))
    for axis in "xy":
        assert (np.abs(rows[axis] - 100 * SIDE / 2) < 4.5 * rows[f"{axis}_error"]).all()


@pytest.mark.parametrize("options", PSFS)
def test_the_same_options_give_the_same_psf(run, options):
    np.save("movie.npy", one_emitter(PSFS[options]))
    for command in ("fit", "localize --no-check-camera"):
        result = run(f"{command} movie.npy {CAMERA} {options}")
        assert result.status == 0, result.err
    table = pt.read("movie_locs.parquet")
    assert table.attrs["psf"] == pt.read("movie_fits.parquet").attrs["psf"]
    assert table.attrs["psf"]["type"] == PSFS[options].describe()["type"]
    assert_found(table)


@pytest.mark.parametrize(
    ("options", "psfs"),
    [
        ("--wavelength 670 --na 1.3", [Airy(670, 1.3), Airy(670, 1.3)]),
        ("--wavelength 520 --wavelength 670 --na 1.3", [Airy(520, 1.3), Airy(670, 1.3)]),
        ("--sigma 110 --sigma 140 --sigma-y 160", [pt.Gaussian((110, 160)), pt.Gaussian((140, 160))]),
        ("--psf psf.h5 --psf psf.h5", [ASTIGMATIC, ASTIGMATIC]),
    ],
)
def test_an_option_is_given_once_or_for_each_channel(run, options, psfs):
    np.save("movie.npy", np.concatenate([one_emitter(psf) for psf in psfs], axis=2))
    result = run(f"localize movie.npy {CAMERA} --no-check-camera --split left-right {options}")
    assert result.status == 0, result.err
    table = pt.read("movie_locs.parquet")
    for record, psf in zip(table.attrs["channels"], psfs, strict=True):
        assert record["psf"] == psf.describe()
        assert_found(table[table["channel"] == record["channel"]["name"]])


def test_uneven_repeats_are_refused(run):
    result = run("localize movie.npy --sigma 1 --sigma 2 --sigma 3 --sigma-y 1 --sigma-y 2")
    assert (result.status, "--sigma-y is given 2 times" in result.err) == (2, True)
