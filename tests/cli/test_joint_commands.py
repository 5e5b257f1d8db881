import pytest
import tifffile

import punctum as pt
from bench.realistic.channels import dyed
from scenes.splitters import SIZE, TWO_DYES, Z_STEP, beads, calibrated, molecules


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_from_beads_and_a_movie_to_dyes(cli, tmp_path):
    tifffile.imwrite("beads.tif", beads("mirrored"))
    tifffile.imwrite("cell.tif", molecules("mirrored")[0])
    done = cli("calibrate", "beads.tif", "--z-step", Z_STEP, "--pixel-size=100", "--split=left-right", "--size", SIZE)
    assert "mirrored, from" in done.out and (tmp_path / "beads_psf.png").exists()
    assert pt.load_psf("beads_psf.h5").describe() == calibrated("mirrored").describe()
    assert "left and right as one" in cli("localize", "cell.tif", "--pixel-size", 100, "--psf", "beads_psf.h5").out
    done = cli("colours", "cell_locs.parquet", "--dye", "AF647=0,25", "--dye", "CF680 = 0.02", "--plot", "dyes.svg")
    assert "crosstalk" in done.out and "AF647" in (tmp_path / "dyes.svg").read_text()
    means = pt.read("cell_locs_colours.parquet").groupby("channel", observed=True)["ratio"].median()
    assert means.to_dict() == pytest.approx(TWO_DYES, abs=0.01)
    assert cli("report", "cell_locs_colours.parquet").status == 0


@pytest.mark.parametrize(
    ("dyes", "message"),
    [
        (["a=0.1", "b"], "of all dyes, or of none"),
        (["a=low"], "AF647=0.18"),
        (["a", "a"], "one name"),
        (["a=18"], "to 1"),
    ],
)
def test_wrong_dyes_are_refused_by_the_name_of_their_option(cli, tmp_path, dyes, message):
    pt.write(dyed(TWO_DYES, 100), "table.parquet")
    done = cli("colours", "table.parquet", *(word for dye in dyes for word in ("--dye", dye)))
    assert done.status == 2 and "--dye" in done.err and message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["table.parquet"]
