import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import punctum as pt
from punctum.drift import undrift
from punctum.merging import merge
from punctum.rendering import render
from punctum.simulation.tables import ring_sites, simulate_table

TABLE = simulate_table(
    ring_sites(40, 3000, depth=400, seed=1), 3000, 500, drift=np.outer(np.arange(500), [0.2, -0.1, 0.3]), seed=2
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pt.write(TABLE, "cell.parquet")
    return tmp_path


def test_the_commands_agree_with_the_functions(cli):
    assert "Drift in z: 1" in cli("undrift", "cell.parquet", "--drift", "drift.csv", "--plot", "drift.png").out
    corrected, drift = undrift(TABLE)
    pd.testing.assert_frame_equal(pt.read("cell_undrifted.parquet"), corrected)
    np.testing.assert_allclose(pt.read("drift.csv"), drift)

    assert (
        cli("merge", "cell_undrifted.parquet", "-o", "blinks.parquet", "--max-gap", 2, "--where", "photons>800").status
        == 0
    )
    blinks = pt.read("blinks.parquet")
    pd.testing.assert_frame_equal(blinks, merge(corrected.query("photons > 800"), 2))
    assert blinks.attrs.keys() == {"undrift", "selection", "merge"}

    assert cli("render", "blinks.parquet", "--pixel-size", 20, "--z-step", 50, "--z-range", -300, 300).status == 0
    np.testing.assert_array_equal(
        tifffile.imread("blinks_render.tif"), render(blinks, 20, z_step=50, z_range=(-300, 300))
    )
    assert cli("render", "blinks.parquet", "--colour", "z", "--extent", 0, 600, 0, 400).status == 0
    with Image.open("blinks_render.png") as image:
        assert image.width == 600 and 400 < image.height < 450  # with the band of the scale bar


def test_resolution(cli, folder):
    pt.write(TABLE.assign(x_error=TABLE["x_error"] / 2), "wrong.parquet")
    done = cli("resolution", "wrong.parquet", "--plot", "figures.svg", "--scaled", "right.parquet")
    assert "FRC resolution: " in done.out and "NeNA precision: 7.8" in done.out and (folder / "figures.svg").exists()
    np.testing.assert_allclose(pt.read("right.parquet")["x_error"], TABLE["x_error"], rtol=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["undrift", "--fiducials"], "no bead"),
        (["undrift", "--bead", "12"], "must be x and y"),
        (["undrift", "-o", "a.csv", "--drift", "a.csv"], "also another output"),
        (["undrift", "--plot", "a.doc"], "must end in"),
        (["merge", "-o", "cell.parquet", "--overwrite"], "one of the inputs"),
        (["merge", "--where", "photons<0"], "no row"),
        (["render", "-o", "a.jpg"], "must end in"),
        (["render", "-o", "a.png", "--z-step", 50, "--pixel-size", 50], "save it as a TIFF"),
        (["render", "--pixel-size", 0.01], "use a pixel size of"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(cli, folder, arguments, message):
    done = cli(arguments[0], "cell.parquet", *arguments[1:])
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1
    assert [path.name for path in folder.iterdir()] == ["cell.parquet"]


def test_regions_on_a_table_without_positions_are_refused_in_words(cli):
    pt.write(TABLE.iloc[:0], "empty.parquet")
    result = cli("pick", "empty.parquet", "--circle", "0,0,900")
    assert result.status == 2
    assert "no row with x and y" in result.err


@pytest.mark.parametrize(("typed", "meant"), [("2.0", 2), ("1e1", 10)])
def test_a_whole_number_may_be_typed_as_a_decimal(cli, typed, meant):
    assert cli("merge", "cell.parquet", "--max-gap", typed).status == 0
    pd.testing.assert_frame_equal(pt.read("cell_merged.parquet"), merge(TABLE, meant))


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("merge --max-gap 2.5", "'2.5' is not a valid whole number"),
        ("merge --max-gap inf", "'inf' is not a valid whole number"),
        ("resolution --seed x", "'x' is not a valid whole number"),
        ("resolution --seed -1.0", "-1 is not in the range"),
        ("render --z-range -300 top", "'top' is not a valid number"),
    ],
)
def test_a_wrong_number_is_named(cli, words, told):
    done = cli(*words.split(), "cell.parquet")
    assert done.status == 2 and told in done.err
