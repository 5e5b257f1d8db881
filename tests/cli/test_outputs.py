"""No command lets an output replace an input or another output, even with --overwrite."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import punctum as pt
from punctum.cli.outputs import Outputs
from punctum.errors import InputError
from punctum.io.psfs import save_psf
from punctum.simulation.tables import simulate_table
from scenes import movie_files

CAMERA = "--pixel-size 100 --offset 0 --electrons-per-count 1"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_table([[500, 500]], 50, 1000, seed=1)
    for name in ("t.parquet", "t.csv", "t_registered.parquet"):
        pt.write(table, name)
    frames = np.random.default_rng(0).poisson(20, (4, 16, 16)).astype(np.uint16)
    for name in ("m.tif", "t_artifacts.tif"):
        tifffile.imwrite(name, frames, photometric="minisblack")
    movie_files.write_raw(Path("raw.raw"), frames)
    save_psf(pt.Astigmatic(130, 130, 300, 400), "psf.h5")
    Path("picks.yaml").write_text("Centers: [[5, 5]]\nDiameter: 1\n")
    for source, links in {
        "m.tif": ("m.parquet", "m.h5"),
        "t.parquet": ("t.png", "t.html"),
        "psf.h5": ("psf.csv", "psf.png", "comparison.csv"),
    }.items():
        for link in links:
            Path(link).hardlink_to(source)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        "artifacts t_artifacts.tif t.parquet --pixel-size 100",
        "calibrate m.tif --z-step 50 -o m.h5",
        "cluster t.parquet --summary t.parquet",
        "convert t.csv t.csv",
        "deconvolve m.tif --sigma 130 -o m.tif",
        "dwell t.csv --table t.csv",
        "exposure --photons 100 --psf psf.h5 -o psf.png",
        f"fit m.tif --sigma 130 {CAMERA} -o m.parquet",
        f"fit m.tif --psf psf.h5 {CAMERA} --plot psf.png",
        "limits --psf psf.h5 --pixel-size 100 -o psf.csv",
        f"localize m.tif {CAMERA} -o m.parquet",
        f"localize raw.raw {CAMERA} --measure-on m.tif -o m.parquet",
        "merge t.parquet -o t.parquet",
        "pick t.parquet --picks picks.yaml -o picks.hdf5",
        "profile t.parquet --start 0 0 --end 900 900 --plot t.png",
        "register t.csv t.csv -o t.csv.json",
        "register t_registered.parquet t.csv --apply t.parquet",
        "render t.parquet -o t.png",
        "report t.parquet -o t.html",
        "resolution t.parquet --scaled t.parquet",
        "study --psf psf.h5 --pixel-size 100 --estimators mle -o .",
        "undrift t.csv t.parquet --drift t.parquet",
    ],
)
def test_an_input_is_never_replaced(cli, line):
    before = contents()
    result = cli(*line.split(), "--overwrite")
    assert (result.status, "is one of the inputs" in result.err) == (2, True), result.err
    assert contents() == before


def test_two_outputs_cannot_share_a_file():
    outputs = Outputs(inputs=[], overwrite=True)
    outputs.claim_table(Path("new.csv"))
    with pytest.raises(InputError, match="also another output"):
        outputs.claim_file(Path("new.csv.json").absolute())
