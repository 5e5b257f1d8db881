import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.io.psfs import save_psf
from punctum.simulation.demo import simulate_experiment
from punctum.simulation.movies import score, simulate_movie
from scenes.spots import SCMOS, UNKNOWN, record, scatter_emitters


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("cell.tif", record(sigma=(120, 150))[0])
    return tmp_path / "cell.tif"


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_the_command_and_the_library_agree(cli, path, name):
    flags = "--pixel-size", 100, "--widths", "two", "--frames", "10:", "--region", "4,2,60,50"
    result = cli("localize", path, "-o", name, *flags)
    expected = pt.localize(path, UNKNOWN, free=("sigma_x", "sigma_y"), frames=(10, None), region=(4, 2, 60, 50))
    table = pt.read(name)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert table.attrs == expected.attrs
    assert f"kept     {len(table):,} localizations" in result.out
    assert "counts per photon (measured)" in result.out


def test_nothing_is_replaced_unasked(cli, path):
    assert cli("localize", path, "--pixel-size", 100).status == 0
    again = cli("localize", path, "--pixel-size", 160)
    assert (again.status, "--overwrite" in again.err) == (2, True)
    assert pt.read("cell_locs.parquet").attrs["camera"]["pixel_size"] == 100
    assert cli("localize", path, "--pixel-size", 160, "--overwrite").status == 0
    assert pt.read("cell_locs.parquet").attrs["camera"]["pixel_size"] == 160


def test_the_pixel_size_comes_from_the_file(cli, path):
    pixels = tifffile.imread(path)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(8, 8), metadata={"axes": "TYX", "unit": "um"})
    assert "125 nm pixels (file)" in cli("localize", path, "--em-gain", 1).out


def test_several_movies_get_a_table_each_and_a_bad_one_costs_no_other(cli, path):
    np.save("flat.npy", np.full((4, 20, 20), 7.0) + np.eye(20))
    np.save("other.npy", tifffile.imread(path)[::-1])
    result = cli("localize", path, "flat.npy", "other.npy", "--pixel-size", 100)
    assert (result.status, "flat.npy" in result.err) == (2, True)
    assert len(pt.read("cell_locs.parquet")) == pytest.approx(len(pt.read("other_locs.parquet")), abs=5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--pixel-size"),
        (("--pixel-size", 0.16), "micrometres"),
        (("--pixel-size", 100, "--offset", 400), "--offset 400"),
        (("--pixel-size", 100, "--frames", "1-5"), "START:STOP"),
        (("--pixel-size", 100, "--psf", "psf.h5", "--sigma", 130), "--sigma 130 is of no use with --psf"),
        (("--pixel-size", 100, "--psf", "psf.h5"), "psf.h5"),
        (("--pixel-size", 100, "--z-scale", 0.8), "--psf"),
        (("--pixel-size", 100, "-o", "out.xlsx"), "parquet"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_file(cli, path, flags, message):
    result = cli("localize", path, *flags)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert list(path.parent.iterdir()) == [path]


def test_a_calibration_gives_z_and_a_report_in_3d(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    psf, shape, rng = pt.Astigmatic(130, 130, 300, 400), (200, 48, 56), np.random.default_rng(0)
    truth = scatter_emitters(shape, 1, 4000, rng, margin=8).assign(z=rng.uniform(-300, 300, shape[0]))
    np.save("deep.npy", simulate_movie(truth, psf, SCMOS, shape, 10, rng, box=21))
    save_psf(psf, "psf.h5")
    result = cli("localize", "deep.npy", "--pixel-size", 100, "--psf", "psf.h5", "--z-scale", 0.8, "--report")
    assert (result.status, result.err) == (0, "")
    matched = score(pt.read("deep_locs.parquet"), truth.assign(z=0.8 * truth["z"]), 100)
    assert len(matched.found) > 190
    assert matched.scatter("z") == pytest.approx(1, abs=4 / np.sqrt(2 * len(matched.found)))
    page = Path("deep_locs_report.html").read_text("utf-8")
    assert ("in 3D" in page, "Huang et al., 2008" in page) == (True, True)


def test_a_report_that_cannot_correct_the_drift_says_so_and_keeps_the_raw_table(cli, path):
    Path("cell_locs_undrifted.parquet").write_text("corrected by hand, from beads")
    result = cli("localize", path, "--pixel-size", 100, "--report", "--overwrite")
    assert (result.status, result.err) == (0, "")
    assert "untested drift: too few molecules" in result.out
    assert sorted(file.name for file in Path().glob("cell_*")) == [
        "cell_locs.parquet",
        "cell_locs_render.png",
        "cell_locs_report.html",
        "cell_locs_undrifted.parquet",
    ]
    assert "older    cell_locs_undrifted.parquet is not of this table" in result.out
    pd.testing.assert_frame_equal(pt.read("cell_locs.parquet"), pt.localize(path, UNKNOWN))


@pytest.mark.parametrize("name", ["cell_locs_undrifted.parquet", "cell_locs_render.png", "cell_locs_report.html"])
def test_the_outputs_of_a_report_are_checked_before_the_work(cli, path, name):
    Path(name).write_text("mine")
    result = cli("localize", path, "--pixel-size", 100, "--report")
    assert (result.status, name in result.err, Path(name).read_text()) == (2, True, "mine")
    assert not Path("cell_locs.parquet").exists()


def test_a_movie_without_spots_still_gets_a_page(cli, path):
    np.save("dark.npy", record(per_frame=0, shape=(40, 32, 32))[0])
    assert cli("localize", "dark.npy", "--pixel-size", 100, "--false-rate", 1e-9, "--report").status == 0
    assert "The table has no localizations" in Path("dark_locs_report.html").read_text("utf-8")


def test_a_part_of_a_drifting_movie_ends_corrected_and_agrees_with_its_own_mean(cli, path):
    experiment = simulate_experiment(600, 1)
    experiment.movie[:100, 60:64, 40:80] += 3000  # outside the frames that are asked for
    np.save("star.npy", experiment.movie)
    flags = "--pixel-size", 100, "--frames", "100:", "--region", "20,30,90,70", "--report"
    result = cli("localize", "star.npy", "-o", "star.csv", *flags)
    assert result.status == 0
    assert "It does, within the noise." in Path("star_report.html").read_text("utf-8")
    raw, corrected = pt.read("star.csv"), pt.read("star_undrifted.csv")
    left = raw["x"] - corrected["x"] + 1j * (raw["y"] - corrected["y"]) - experiment.drift[raw["frame"]]
    band = pt.undrift(raw)[1]
    assert np.std(left.to_numpy()) < 2 * np.sqrt(np.mean(band["x_error"] ** 2 + band["y_error"] ** 2)) < 10
    assert "undrift" not in raw.attrs


def test_the_demo_comes_near_the_bound_and_leaves_an_earlier_run_alone(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("punctum_demo").mkdir()
    (earlier := Path("punctum_demo/demo_locs_report.html")).write_text("mine")
    assert "--overwrite" in cli("demo", "-o", "punctum_demo").err
    assert "--save-movie star.png must end in .tif" in cli("demo", "-o", "other", "--save-movie", "star.png").err
    result = cli("demo")
    error, bound = map(float, re.search(r"error +([\d.]+) nm.* bound is ([\d.]+) nm", result.out).groups())
    assert result.status == 0
    assert bound < error < 1.2 * bound  # the bound is that of a fit that knows the true PSF and each z
    assert float(re.search(r"found +([\d.]+)%", result.out)[1]) > 97
    assert float(re.search(r"scatter +([\d.]+)", result.out)[1]) == pytest.approx(1, abs=0.15)
    assert float(re.search(r"([\d.]+) nm per axis is left", result.out)[1]) < bound / 4
    assert earlier.read_text() == "mine"
    assert len(list(Path("punctum_demo_2").iterdir())) == 4
    assert "<h2>Nothing looks wrong</h2>" in Path("punctum_demo_2/demo_locs_report.html").read_text("utf-8")


def test_importing_the_package_and_the_command_line_loads_nothing_heavy():
    code = "import sys, punctum.cli.program; punctum.cli.program.build_program(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pandas", "scipy", "matplotlib", "tifffile", "h5py", "pyarrow", "rich"}


def test_localizing_a_usual_movie_loads_no_library_that_it_does_not_need(path):
    command = [sys.executable, "-X", "importtime", "-m", "punctum", "localize", path, "--pixel-size", "100"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)", log))
    assert "tifffile" in loaded
    assert not loaded & {"scipy", "matplotlib", "h5py"}
