import pytest

import punctum as pt
from scenes.particles import pores


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pt.write(pores(16).table, "pores.parquet")
    return "pores.parquet"


def test_from_a_table_to_an_average_and_rings(cli, table, tmp_path):
    assert "16 particles within 160 nm" in cli("particles", table, "--diameter", 160).out
    assert len(pt.read("pores_particles_summary.csv")) == 16

    averaged = cli("average", "pores_particles.parquet", "--symmetry", 8, "--where", "pick!=3", "-o", "mean.parquet")
    assert "Averaged 15 of 15 picks, with 8-fold symmetry" in averaged.out
    assert pt.read("mean.parquet").attrs["average"]["symmetry"] == 8
    assert 3 not in pt.read("mean_summary.csv")["pick"].tolist()

    assert "Radius: 53." in cli("rings", "pores_particles.parquet", "-o", "rings.csv").out
    assert pt.read("rings.csv").attrs["rings"]["measured"]["radius"]["value"] == pytest.approx(53.7, abs=0.5)
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "pores_particles_plot.png",
        "mean_plot.png",
        "rings_plot.png",
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("particles", "--diameter in nm, or examples as --similar"),
        ("particles --similar", "--similar needs three or more regions"),
        ("particles --similar --circle 150,150,100", "--similar: the table has 1 picks"),
        ("particles --diameter 0.01", "no particle fits in 0.01 nm"),
        ("average", "no column 'pick'"),
        ("rings --corners 2", "--corners 2 do not fix a ring"),
    ],
)
def test_a_refusal_writes_nothing(cli, table, tmp_path, words, message):
    result = cli(*words.split(), table)
    assert result.status == 2
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == [table]
