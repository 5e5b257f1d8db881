"""The Movie object, and what holds for every container."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_array_equal

from punctum.io.movies import MovieInfo, open_movie
from scenes.movie_files import CONTAINERS, noise

PIXELS = noise(9, 31, 47)
PIXELS[4, 10, 30] = 60000


@pytest.fixture
def movie(tmp_path):
    return open_movie(CONTAINERS["big-endian"](tmp_path, PIXELS))


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_array_by_file_and_by_folder(tmp_path, container):
    for path in (CONTAINERS[container](tmp_path, PIXELS), tmp_path):
        with open_movie(str(path)) as movie:
            assert (movie.shape, movie.ndim, len(movie), movie.path) == (PIXELS.shape, 3, 9, path)
            assert_array_equal(np.asarray(movie), PIXELS, strict=True)
            assert_array_equal(movie[::-2], PIXELS[::-2], strict=True)
            assert set(movie.files) == set(tmp_path.iterdir())
            assert movie.pixel_size is None


@pytest.mark.parametrize("container", ["tiff", "big-endian", "pages", "deflate", "big-endian raw", "npy", "npz"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i4", "f4", "f8"])
def test_pixels_keep_their_type_and_sign(tmp_path, container, dtype):
    pixels = (noise(5, 6, 7, dtype=int) - 250).astype(dtype)
    assert_array_equal(open_movie(CONTAINERS[container](tmp_path, pixels))[:], pixels, strict=True)


@pytest.mark.parametrize("container", ["tiff", "imagej", "ome", "npy", "npz"])
def test_a_single_image_is_one_frame(tmp_path, container):
    pixels = PIXELS[:1] if container in ("imagej", "ome") else PIXELS[0]
    assert_array_equal(open_movie(CONTAINERS[container](tmp_path, pixels)), PIXELS[:1], strict=True)


@given(key=basic_indices(PIXELS.shape, allow_newaxis=True))
def test_indexing_is_numpys(movie, key):
    assert_array_equal(movie[key], PIXELS[key], strict=True)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[[5, 0, 5]],
        np.s_[np.arange(9) % 2 == 0],
        np.s_[[1, 2], [3, 4], [5, 6]],
        np.s_[2, :, [1, 2]],
        np.s_[:, [1, 2], [3, 4]],
        np.s_[3:3, 2:5],
        np.s_[..., 1, 2, 3],
        np.s_[np.int64(-1)],
        np.s_[[]],
    ],
)
def test_lists_and_masks_index_as_in_numpy(movie, key):
    assert_array_equal(movie[key], PIXELS[key], strict=True)


def test_a_frame_past_the_end_is_an_index_error(movie):
    with pytest.raises(IndexError):
        movie[9]


def test_iteration_gives_the_frames(movie):
    assert_array_equal(list(movie), PIXELS)


@given(start=st.integers(0, 10), length=st.integers(0, 6))
def test_read_fills_the_start_of_a_buffer(movie, start, length):
    buffer = np.zeros((6, 31, 47), np.uint16)
    frames = movie.read(start, start + length, out=buffer)
    assert_array_equal(frames, PIXELS[start : start + length])
    assert_array_equal(buffer[: len(frames)], frames)
    assert not buffer[len(frames) :].any()


@pytest.mark.parametrize(
    "out", [PIXELS[:2].copy(), PIXELS.astype("f4"), PIXELS.astype(">u2"), PIXELS.copy("F"), PIXELS[:, :30].copy()]
)
def test_an_unfit_buffer_is_refused(movie, out):
    with pytest.raises(ValueError, match=r"out must be .* uint16 array of shape \(3, 31, 47\)"):
        movie.read(0, 3, out=out)


@pytest.mark.parametrize("container", ["pages", "lzw", "micro-manager", "compressed npz"])
def test_threads_can_read_at_once(tmp_path, container):
    movie = open_movie(CONTAINERS[container](tmp_path, PIXELS))
    starts = list(range(8)) * 10
    with ThreadPoolExecutor(4) as pool:
        chunks = list(pool.map(lambda start: movie.read(start, start + 2), starts))
    assert_array_equal(chunks, [PIXELS[start : start + 2] for start in starts])


@pytest.mark.parametrize(("container", "megabytes"), [("big-endian", 16), ("pages", 16), ("raw", 16), ("npz", 55)])
def test_a_movie_of_79_megabytes_is_never_all_in_memory(tmp_path, container, megabytes):
    pixels = np.broadcast_to(np.arange(600, dtype=np.uint16)[:, None, None], (600, 256, 256))
    path = CONTAINERS[container](tmp_path, pixels)
    tracemalloc.start()
    movie = open_movie(path)
    corners = [frame[0, 0] for frame in movie], movie[:, :2, :2][:, 0, 0], [movie[599][0, 0]] * 600
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(corners, [range(600), range(600), [599] * 600])
    assert peak < megabytes * 1e6


def test_a_movie_need_not_be_closed(tmp_path, recwarn):
    movie = open_movie(CONTAINERS["npz"](tmp_path, PIXELS))
    movie.itself = movie
    del movie
    gc.collect()
    assert not recwarn


def test_a_closed_movie_says_so(movie):
    movie.close()
    with pytest.raises(ValueError, match=r"M\.TIF: the movie is closed"):
        movie[0]


def test_a_movie_outlives_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    movie = open_movie(CONTAINERS["raw"](tmp_path, PIXELS).name)
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(movie, PIXELS)


def test_repr_gives_the_size_and_what_is_known(movie):
    movie.info = MovieInfo(pixel_size=108.0)
    assert repr(movie) == "<Movie 'M.TIF': 9 frames of 31 x 47 uint16, pixel_size=108.0>"
