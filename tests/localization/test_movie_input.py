import tracemalloc

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.io.movies import MovieInfo
from punctum.localization.job import Job
from punctum.simulation.movies import simulate_movie
from scenes.movie_files import CONTAINERS
from scenes.spots import SCMOS, UNKNOWN, record, score_isolated
from scenes.upsets import fading_glow

PSF = pt.Gaussian(130)


@pytest.fixture(scope="module")
def movie():
    return record(background=fading_glow(np.random.default_rng(0), (300, 56, 72), level=10, grain=5))[0]


@pytest.fixture(scope="module")
def whole(movie):
    return pt.localize(movie, UNKNOWN, threads=1)


def test_a_part_keeps_the_movies_coordinates(movie, whole):
    part = pt.localize(movie, UNKNOWN, frames=(100, 200), region=(20, 5, 30, 40))
    expected = whole.query("100 <= frame < 200 and 2000 <= x < 5000 and 500 <= y < 4500").reset_index(drop=True)
    assert len(part) > 50
    pd.testing.assert_frame_equal(part, expected, check_exact=True)


@pytest.mark.parametrize(
    "form",
    [
        lambda movie: movie,
        np.asfortranarray,
        lambda movie: movie.astype(">u2"),
        lambda movie: movie.astype(np.int64),
        lambda movie: movie.astype(np.float64),
        iter,
    ],
)
def test_threads_and_the_form_of_the_movie_change_nothing(movie, whole, form):
    pd.testing.assert_frame_equal(pt.localize(form(movie), UNKNOWN, threads=3), whole, check_exact=True)


@pytest.mark.parametrize("frames", [(0, 300), (20, 250), (40, 41), (159, 300), (160, 161), (290, 300)])
@pytest.mark.parametrize("block", [1, 7, 1000])
def test_a_stream_longer_than_its_sample_is_measured_on_its_first_frames(movie, monkeypatch, frames, block):
    expected = pt.localize(movie, SCMOS, PSF, frames=frames, measure_on=40)
    monkeypatch.setattr("punctum.localization.source._BLOCK_PIXELS", block * movie[0].size)
    monkeypatch.setattr("punctum.localization.source.SAMPLE_PIXELS", 40 * movie[0].size)
    buffer = np.empty_like(movie[0])
    reusing = (np.copyto(buffer, frame) or buffer for frame in movie)
    table = pt.localize(reusing, SCMOS, PSF, threads=1, frames=frames)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


@pytest.mark.parametrize("block", [1, 33])
def test_a_file_in_blocks_of_any_size_gives_the_arrays_table(movie, whole, monkeypatch, tmp_path, block):
    np.save(tmp_path / "movie.npy", movie)
    monkeypatch.setattr("punctum.localization.source._BLOCK_PIXELS", block * movie[0].size)
    pd.testing.assert_frame_equal(pt.localize(tmp_path / "movie.npy", UNKNOWN, threads=2), whole, check_exact=True)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_table(container, tmp_path):
    pixels = record(shape=(12, 31, 47), per_frame=2)[0]
    pixels[:, 7, 40] += 900
    table = pt.localize(CONTAINERS[container](tmp_path, pixels), SCMOS, PSF)
    assert len(table) > 15
    pd.testing.assert_frame_equal(table, pt.localize(pixels, SCMOS, PSF), check_exact=True)


def test_x_follows_columns_and_keeps_its_digits_in_the_far_corner():
    truth = pd.DataFrame({"frame": 0, "x": [3050.0, 409_301.234], "y": [1050.0, 1_502.345], "photons": 3e5})
    frame = simulate_movie(truth, PSF, SCMOS, (1, 24, 4096), 10, 0)
    table = pt.localize(frame, SCMOS, PSF)
    near = pt.localize(frame[:, :, 4000:], SCMOS, PSF)
    assert np.abs(score_isolated(table, truth).deviation("x")).max() < 4 * table["x_error"].max()
    assert table["y"].to_numpy() == pytest.approx([1050, 1502.345], abs=4 * float(table["y_error"].max()))
    assert table["x"][1] - 400_000 == pytest.approx(near["x"][0], abs=1e-3 * float(table["x_error"][1]))


def test_memory_does_not_grow_with_the_movie(movie):
    def peak(repeats):
        tracemalloc.start()
        rows = sum(
            len(chunk["x"]) for chunk in Job((frame for _ in range(repeats) for frame in movie), SCMOS, PSF).chunks()
        )
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return rows, size

    (short_rows, short), (long_rows, long) = peak(30), peak(90)
    assert long_rows == pytest.approx(3 * short_rows, rel=0.01)
    assert long < 1.1 * short


def test_maps_are_cropped_by_the_files_region_or_refused(tmp_path):
    rng = np.random.default_rng(0)
    sensor = pt.Camera(100, rng.normal(100, 5, (64, 64)), 0.5, 1.5)
    pixels = record(sensor.crop(8, 16, 48, 32), shape=(20, 32, 48))[0]
    np.save(tmp_path / "cut.npy", pixels)
    with pytest.raises(ValueError, match=r"\(64, 64\).*\(32, 48\).*camera\.crop"):
        pt.localize(tmp_path / "cut.npy", sensor, PSF)
    with pt.open_movie(tmp_path / "cut.npy") as placed:
        placed.info = MovieInfo(roi=(8, 16, 48, 32))
        pd.testing.assert_frame_equal(
            pt.localize(placed, sensor, PSF), pt.localize(pixels, sensor.crop(8, 16, 48, 32), PSF)
        )


def test_progress_ends_at_the_total(movie):
    calls = []
    pt.localize(movie, SCMOS, frames=range(10, 50), progress=lambda *call: calls.append(call))
    assert calls[-1] == (40, 40)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"camera": None}, "pixel size"),
        ({"camera": 100}, "camera=100 must be a Camera"),
        ({"psf": 130}, "psf=130 must be"),
        ({"frames": (300, 400)}, "frames: start=300"),
        ({"frames": (5, 5)}, "frames: stop=5"),
        ({"frames": 7}, "frames=7"),
        ({"region": (60, 0, 20, 20)}, "region: width=20"),
        ({"frame": (0, 5)}, "no setting frame="),
        ({"box": 8}, "box=8"),
        ({"false_rate": 5}, "false_rate=5"),
        ({"free": "sigmaa"}, "sigmaa"),
        ({"movie": np.zeros((2, 3, 9, 9))}, r"\(2, 3, 9, 9\)"),
        ({"movie": np.zeros((0, 9, 9))}, "no frames"),
        ({"movie": iter([np.ones((9, 9)), np.ones((9, 8))])}, r"frame 1 .*\(9, 8\)"),
    ],
)
def test_a_wrong_argument_is_named(movie, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pt.localize(**{"movie": movie, "camera": UNKNOWN} | arguments)


def test_localize_is_also_a_name_of_its_package():
    assert pt.localization.localize is pt.localize
