import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from scenes_of_spots import UNKNOWN, record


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
        (("--pixel-size", 100, "--offset", 400), "offset=400"),
        (("--pixel-size", 100, "--frames", "1-5"), "START:STOP"),
        (("--pixel-size", 100, "-o", "out.xlsx"), "parquet"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_file(cli, path, flags, message):
    result = cli("localize", path, *flags)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert list(path.parent.iterdir()) == [path]


def test_the_demo_reaches_the_bound(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("demo")
    error, bound = map(float, re.search(r"error +([\d.]+) nm.* bound is ([\d.]+) nm", result.out).groups())
    assert result.status == 0
    assert error == pytest.approx(bound, rel=0.05)


def test_importing_the_package_and_the_command_line_loads_nothing_heavy():
    code = "import sys, punctum.cli; punctum.cli._app(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pandas", "scipy", "matplotlib", "tifffile", "h5py", "pyarrow"}
