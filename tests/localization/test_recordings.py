"""Other groups' movies."""

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.localization.summary import describe_camera
from punctum.simulation.movies import score
from scenes.spots import origami_sites, score_isolated

pytestmark = pytest.mark.filterwarnings("ignore:the movie does not show")


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("exp_astig3d_tubulin_GPL", 4000),
        ("exp_dstorm_5frames", 4),
        ("exp_egfp_frames", 8000),
        ("exp_paint_scmos", 250),
        ("exp_spt_pmhc", 150),
        ("exp_storm_dax", 1400),
        ("exp_tetrapod_frames", 100),
    ],
)
def test_the_pixel_size_alone_gives_a_table(data, cli, tmp_path, name, least):
    assert cli("localize", data / "movies" / name, "--pixel-size", 160, "-o", tmp_path / "out.parquet").status == 0
    table = pt.read(tmp_path / "out.parquet")
    assert len(table) >= least
    assert table[["x_error", "y_error"]].gt(0).all(axis=None)
    assert table["x_error"].median() < 80


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("exp_paint_scmos", 2.08),
        ("exp_astig3d_tubulin_GPL", 0.6),
        ("sim_dax_300x200", 1),
        ("sim_picasso_origami", 1),
        ("sim_thunderstorm_dense", 4.12),
    ],
)
def test_the_measured_gain_is_the_stated_one(data, name, stated):
    camera = pt.Camera(pt.open_movie(data / "movies" / name).pixel_size or 160)
    gain = pt.localize(data / "movies" / name, camera).attrs["measured"]["variance_per_count"]
    assert gain["value"] == pytest.approx(stated, abs=2 * gain["error"] + 0.08 * stated)


def test_the_median_filtered_fret_movie_is_refused_and_has_one_camera_if_it_is_forced(data):
    movie = data / "movies" / "exp_smfret_alex_GPL" / "2020.tif"
    with pytest.raises(ValueError, match="median-filtered"):
        pt.localize(movie, pt.Camera(160))
    thirds = [pt.Channel(name, region=(85 * index, 0, 85, 256)) for index, name in enumerate("abc")]
    with pytest.warns(UserWarning, match="does not show"):
        table = pt.localize(movie, pt.Camera(160), split=thirds, check_camera=False)
    first, *others = (channel["camera"] for channel in table.attrs["channels"])
    assert others == [first, first]
    assert len(table) > 1000


def test_only_what_is_missing_is_asked_for(data):
    movie = data / "movies" / "exp_dstorm_5frames" / "images.tif"
    with pytest.warns(UserWarning, match="To get photons, give electrons_per_count and em_gain"):
        pt.localize(movie, pt.Camera(133.5))
    with pytest.warns(UserWarning, match="To get photons, give em_gain$"):
        table = pt.localize(movie, pt.Camera(133.5, electrons_per_count=5))
    assert "counts per photon not determined" in describe_camera(table.attrs)


def test_rapidstorm_finds_no_molecule_that_we_miss(data):
    folder = data / "movies" / "exp_dstorm_5frames"
    theirs = pd.DataFrame(np.loadtxt(folder / "rapidSTORM_from_images.txt")[:4, :3], columns=["x", "y", "frame"])
    table = pt.localize(folder / "images.tif", pt.Camera(133.5))
    assert score(table, theirs + np.array([66.75, 66.75, 0]), 100).missed == 0


def test_the_simulated_dax_movie_matches_its_truth(data):
    folder = data / "movies" / "sim_dax_300x200"
    rows = np.fromfile(folder / "test_300x200_olist.bin", "<f4", 18000, offset=16).reshape(-1, 18)
    truth = pd.DataFrame(
        {"frame": rows[:, 13].view("<i4") - 1, "x": 160 * (rows[:, 0] - 0.5), "y": 160 * (rows[:, 1] - 0.5)}
    )
    table = pt.localize(folder, pt.Camera(160))
    isolated = score_isolated(table, truth, 1200)
    assert score(table, truth, 160).jaccard > 0.98
    assert isolated.scatter("x", "y") == pytest.approx(1, abs=0.1)
    assert isolated.found["photons"].mean() == pytest.approx(3140, rel=0.1)


def test_the_simulated_origami_movie_matches_its_sites(data):
    folder = data / "movies" / "sim_picasso_origami"
    sites, _ = origami_sites(folder)
    table = pt.localize(folder, pt.Camera(160))
    distance = np.linalg.norm(table[["x", "y"]].to_numpy()[:, None] - sites, axis=2).min(axis=1)
    assert np.median(distance / table["x_error"]) == pytest.approx(1.18, abs=0.2)  # the median of a Rayleigh law


def test_the_dense_thunderstorm_movie_matches_its_truth(data):
    folder = data / "movies" / "sim_thunderstorm_dense"
    truth = pd.read_csv(folder / "positions_demo1.csv").rename(columns={"x [nm]": "x", "y [nm]": "y"})
    result = score(
        pt.localize(folder / "ArtificialDataset_demo1.tif", pt.Camera(100)), truth.assign(frame=truth["frame"] - 1), 100
    )
    assert len(result.found) > 0.7 * len(truth)
    assert result.false < 0.03 * len(result.found)
    assert abs(result.deviation("x").mean()) < 5
