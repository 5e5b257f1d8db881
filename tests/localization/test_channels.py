import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.kinetics import extract_traces, site_dwells
from punctum.simulation.movies import score, simulate_movie
from scenes.spots import SCMOS

CAMERA, FLAGS = pt.Camera(100, 100, 1, 1, 1), ("--pixel-size", 100, "--offset", 100, "--electrons-per-count", 1)
SHAPE, SIGMAS, BACKGROUNDS = (12, 80, 64), (110, 150), (5, 20)


@pytest.fixture(scope="module")
def scene():
    """The same molecules in two colours, the second 130 nm to the right and half as bright."""
    rng = np.random.default_rng(0)
    x, y = np.mgrid[900:5600:1500, 900:7200:1500].reshape(2, -1) + rng.uniform(-350, 350, (2, 20))
    first = pd.DataFrame({"frame": np.repeat(np.arange(12), 20), "x": np.tile(x, 12), "y": np.tile(y, 12)})
    truths = first.assign(photons=4000), first.assign(x=first["x"] + 130, photons=2000)
    movies = [
        simulate_movie(truth, pt.Gaussian(sigma), CAMERA, SHAPE, background, seed=sigma)
        for truth, sigma, background in zip(truths, SIGMAS, BACKGROUNDS, strict=True)
    ]
    return truths, movies


@pytest.fixture(scope="module")
def mirrored(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("colours") / "split.tif"
    tifffile.imwrite(path, np.concatenate([scene[1][0], scene[1][1][..., ::-1]], axis=2))
    return path


@pytest.fixture(scope="module")
def found(mirrored):
    return pt.localize(mirrored, CAMERA, split="left-right-mirrored")


def check(table, truths, names):
    assert table["channel"].unique().tolist() == names
    for name, truth, sigma, level, record in zip(
        names, truths, SIGMAS, BACKGROUNDS, table.attrs["channels"], strict=True
    ):
        rows = table[table["channel"] == name]
        result = score(rows, truth, 50)
        assert result.jaccard > 0.99
        assert result.scatter("x", "y") == pytest.approx(1, abs=0.15)
        assert record["psf"]["sigma"] == pytest.approx(sigma, rel=0.02)
        assert rows["background"].median() == pytest.approx(level, rel=0.1)
    assert table.attrs["summary"]["kept"] == len(table)


def test_mirrored_halves(scene, found):
    check(found, scene[0], ["left", "right"])


def test_alternating_frames_and_halves_of_an_array(scene):
    truths, (a, b) = scene
    check(pt.localize(np.stack([a, b], 1).reshape(-1, *SHAPE[1:]), CAMERA, split="alternating"), truths, [0, 1])
    check(pt.localize(np.hstack([a, b[:, ::-1]]), CAMERA, split="top-bottom-mirrored"), truths, ["top", "bottom"])


def test_the_channels_of_a_file(scene, cli, tmp_path):
    path = tmp_path / "two.ome.tif"
    tifffile.imwrite(path, np.stack(scene[1], 1), metadata={"axes": "TCYX", "Channel": {"Name": ["red", "far red"]}})
    run = cli("localize", path, *FLAGS, "-o", tmp_path / "two.csv")
    assert "channel far red: 12 frames" in run.out
    check(pt.read(tmp_path / "two.csv"), scene[0], ["red", "far red"])


def test_a_region_counts_within_each_channel(mirrored, found):
    part = pt.localize(mirrored, CAMERA, split="left-right-mirrored", region=(0, 0, 30, 80))
    np.testing.assert_allclose(part["x"], found["x"][found["x"] < 3000], atol=0.01)


def test_camera_maps_and_psfs_go_to_their_channels(mirrored, found):
    ramp = np.broadcast_to(np.arange(128, dtype=np.uint16) * 3, (80, 128))
    camera, psfs = pt.Camera(100, 100 + ramp, 1, 1, 1), [pt.Gaussian(sigma) for sigma in SIGMAS]
    table = pt.localize(tifffile.imread(mirrored) + ramp, camera, psfs, split="left-right-mirrored")
    np.testing.assert_allclose(table["x"], found["x"], atol=1)


def test_views_of_files_and_arrays_agree(mirrored, tmp_path):
    frames, channel = tifffile.imread(mirrored), pt.Channel("a", (3, 5, 20, 30), first=1, every=3, mirror="xy")
    with h5py.File(tmp_path / "movie.h5", "w") as file:
        for movie in (mirrored, frames, file.create_dataset("frames", data=frames)):
            view = pt.split_movie(movie, channel)["a"]
            assert view.shape == (4, 30, 20)
            np.testing.assert_array_equal(view[1:], frames[4::3, 34:4:-1, 22:2:-1])


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("sideways", "must be left-right"),
        ("a:regoin=1", "has the part 'regoin=1'"),
        ("a:region=100,0,64,80", "does not lie within"),
        ("a:frames=12/2", "starts at frame 12"),
        (["a:frames=0/2", "a:frames=1/2"], "one name"),
        (["a:frames=0/2", "b:frames=1/3"], "same step"),
        (["left-right", "alternating"], "combines layouts"),
    ],
)
def test_a_wrong_split_is_named(mirrored, split, message):
    with pytest.raises(ValueError, match=message):
        pt.localize(mirrored, CAMERA, split=split)


def test_the_map_gives_fret_traces_their_acceptor_positions(mirrored):
    views = pt.split_movie(mirrored, "left-right-mirrored")
    to_acceptor = pt.register(mirrored, camera=CAMERA, split="left-right-mirrored", to="right")
    donor = extract_traces(views["left"], camera=CAMERA)
    acceptor = extract_traces(views["right"], to_acceptor.apply(donor.positions), CAMERA)
    np.testing.assert_allclose((acceptor.positions - donor.positions).mean(), [130, 0], atol=1.5)
    np.testing.assert_allclose((acceptor.photons / (acceptor.photons + donor.photons)).mean(axis=1), 1 / 3, atol=0.015)


def test_later_steps_do_not_mix_channels(found, scene, tmp_path):
    with pytest.raises(ValueError, match="2 channels"):
        pt.artifacts.find(scene[1][0], found)
    with pytest.raises(ValueError, match="several channels"):
        site_dwells(found.assign(cluster=0), 0.1)
    for name, format in (("t.hdf5", "picasso"), ("t.csv", "thunderstorm")):
        pt.write(found, tmp_path / name, format)
        assert pt.read(tmp_path / name)["channel"].tolist() == found["channel"].tolist()
    widths = pd.read_csv(tmp_path / "t.csv").groupby("channel")["sigma [nm]"].mean()
    np.testing.assert_allclose(widths, SIGMAS, rtol=0.02)


def test_each_channel_has_its_own_image_and_colour(tmp_path):
    table = pd.DataFrame({"x": [5, 25, 15, 25], "y": 5, "channel": ["a", "a", "b", "b"]})
    np.testing.assert_array_equal(pt.render(table, 10, (0, 30, 0, 10)), [[[1, 0, 1]], [[0, 1, 1]]])
    drawn = pt.rendering.picture(table, 10, (0, 30, 0, 10))
    assert drawn.rgb().tolist() == [[[0, 255, 0], [255, 0, 255], [255, 255, 255]]]
    drawn.save(tmp_path / "two.tif")
    with tifffile.TiffFile(tmp_path / "two.tif") as file:
        assert (file.series[0].axes.replace("Y", ""), file.imagej_metadata["Labels"]) == ("CX", ["a", "b"])
        np.testing.assert_array_equal(file.asarray().ravel(), drawn.image.ravel())


def test_the_report_shows_each_channel(found, mirrored):
    page = pt.report(found.assign(channel=found["channel"].cat.rename_categories({"left": "<left>"}))).html()
    assert '<b style="color: #00ff00">&lt;left&gt;</b>' in page
    assert "<dt>Channel right</dt><dd>240 localizations" in page
    one = pt.report(found[found["channel"] == "right"], movie=mirrored)
    assert one.artifacts.score > 0.95
    assert f"sigma {found.attrs['channels'][1]['psf']['sigma']:.1f}" in one.methods.text


def test_a_real_movie_with_regions_and_alternating_lasers(data):
    split = ["donor:region=0,0,84,256:frames=0/2", "acceptor:region=85,0,84,256:frames=1/2"]
    with pytest.warns(UserWarning, match="channel (donor|acceptor): the movie does not show"):
        table = pt.localize(
            data / "movies/exp_smfret_alex_GPL/2020.tif", pt.Camera(160), split=split, check_camera=False
        )
    assert table["channel"].value_counts().min() > 400
    assert table["frame"].max() == 9


def test_the_traces_of_one_sensor_share_its_camera(tmp_path):
    """The right half alone would be given another gain. With one camera, equal molecules read alike."""
    sites = np.array([(x, y) for x in (800, 2300) for y in (900, 2400)], float)
    both = np.tile(np.vstack([sites, sites + np.array([3200, 0])]), (200, 1))
    truth = pd.DataFrame({"frame": np.repeat(range(200), 8), "x": both[:, 0], "y": both[:, 1], "photons": 2000})
    movie = simulate_movie(truth, pt.Gaussian(130), SCMOS, (200, 32, 64), np.repeat([30, 3], 32), seed=0)
    np.save(tmp_path / "fret.npy", movie)
    unknown = pt.Camera(100, em_gain=1)
    for whole, sensor in ((tmp_path / "fret.npy", None), (movie, movie)):
        views = pt.split_movie(whole, "left-right").values()
        left, right = (extract_traces(view, sites, unknown, pt.Gaussian(130), sensor=sensor).photons for view in views)
        error = np.hypot(left.std(), right.std()) / np.sqrt(left.size)
        assert left.mean() == pytest.approx(right.mean(), abs=4 * error)
