"""A refusal names the option that the user typed, also where the library has another name for it."""

import numpy as np
import pytest

import punctum as pt
from punctum.simulation.tables import ring_sites, simulate_table

OPTICS = "--sigma 130 --pixel-size 100"
IN_PHOTONS = "--offset 0 --electrons-per-count 1"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    pt.write(simulate_table(ring_sites(4, 1000, seed=1), 100, 50, seed=2), "table.parquet")
    np.save("spots.npy", random.poisson(20, (2, 9, 9)))
    np.save("series.npy", random.poisson(200 * 0.7 ** np.arange(6)[:, None, None], (6, 24, 24)))
    np.savetxt("trace.csv", np.repeat([0, 1] * 10, 5) + random.normal(0, 0.1, 100), header="signal")


@pytest.mark.parametrize(
    ("command", "mistake"),
    [
        ("cluster table.parquet --radius 30", "--density 3 -1"),
        ("pick table.parquet", "--density -1 30"),
        ("merge table.parquet", "--where photons"),
        ("convert table.parquet out.csv", "--where colour=red"),
        ("report table.parquet", "--where x>wide"),
        (f"fit spots.npy {OPTICS} {IN_PHOTONS}", "--free x,y,width"),
        (f"fit spots.npy {OPTICS} {IN_PHOTONS}", "--initial width=100"),
        (f"limits {OPTICS}", "--free width"),
        (f"limits {OPTICS}", "--target 0"),
        (f"study {OPTICS}", "--fit-sigma 0"),
        (f"deconvolve series.npy {OPTICS} {IN_PHOTONS} --bleaching", "--uneven -1"),
        ("dwell trace.csv --states 2", "--threshold 0.5"),
    ],
)
def test_the_refusal_names_the_option(cli, command, mistake):
    result = cli(*command.split(), *mistake.split())
    assert result.status == 2
    (line,) = result.err.splitlines()
    assert mistake.split()[0] in line
