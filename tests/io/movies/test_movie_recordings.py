"""Other groups' files."""

import gzip

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from punctum.io.movies import MovieInfo, open_movie
from scenes.movie_files import cut


def tiffs(paths):
    return np.stack([tifffile.imread(path) for path in paths]).squeeze()


def bare(dtype):
    return lambda paths: np.fromfile(paths[0], dtype)


@pytest.mark.parametrize(
    ("name", "pattern", "shape", "pixel_size", "reference"),
    [
        ("exp_astig3d_tubulin_GPL", "*.tif", (400, 70, 70), None, tiffs),
        ("exp_dstorm_5frames", "*.tif", (5, 128, 128), None, tiffs),
        ("exp_egfp_frames", "*.tif", (150, 135, 135), pytest.approx(533.3, abs=0.1), tiffs),
        ("exp_paint_scmos", "*.raw", (100, 30, 30), None, bare(">u2")),
        ("exp_smfret_alex_GPL", "*.tif", (20, 256, 256), None, tiffs),
        ("exp_spt_pmhc", "*.npz", (10, 128, 128), None, lambda paths: np.load(paths[0])["frames"]),
        ("exp_storm_dax", "*.dax", (5, 256, 256), None, bare(">u2")),
        ("exp_tetrapod_frames", "*.tif", (3, 332, 492), None, tiffs),
        ("fmt_ndtiff3.2_11bit_1", "*.tif", (10, 64, 64), None, tiffs),
        ("sim_dax_300x200", "*.dax", (10, 200, 300), None, bare(">u2")),
        ("sim_picasso_origami", "*.raw", (1000, 32, 32), 160, bare("<u2")),
        ("sim_thunderstorm_dense", "*.tif", (20, 64, 64), 100, tiffs),
    ],
)
def test_movies_open_with_no_option(data, name, pattern, shape, pixel_size, reference):
    folder = data / "movies" / name
    paths = sorted(folder.glob(pattern), key=lambda path: (len(path.name), path.name))
    pixels = reference(paths).reshape(shape)
    assert_array_equal(open_movie(folder), pixels)
    assert_array_equal(open_movie(paths[0]), pixels if len(paths) == 1 else pixels[:1])
    assert open_movie(folder).pixel_size == pixel_size


def test_micro_manager_settings(data):
    expected = MovieInfo(108, None, 0.05, None, (708, 428, 914, 914), 16, "Zyla 4.2 CL 10 Tap")
    assert open_movie(data / "images/exp_widefield_mm").info == expected
    expected = MovieInfo(exposure=1, roi=(438, 562, 30, 30), bit_depth=16, camera="C11440-22CU")
    assert open_movie(data / "movies/exp_paint_scmos").info == expected


def test_ndtiff_channels(data):
    folder = data / "movies/fmt_ndtiffv3.0_test"
    assert_array_equal(open_movie(folder, channel=1), tiffs(folder.glob("*.tif"))[:, 1])


def test_micro_manager_positions_channels_and_slices(data, tmp_path):
    for packed in (data / "movies/fmt_micromanager_ome_multifile").glob("*.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    last = next(tmp_path.glob("*Pos_000_001.ome.tif"))
    with tifffile.TiffFile(last) as tiff:
        pixels = tiff.asarray(key=[2, 6])
    with pytest.raises(ValueError, match=r"4 positions: 0 \(1-Pos_000_000\)"):
        open_movie(tmp_path)
    for movie in (open_movie(last, channel="DAPI", z=0), open_movie(tmp_path, position=3, channel=1, z=0)):
        assert_array_equal(movie, pixels)
        assert movie.files == (last,)
        assert (movie.pixel_size, movie.info.exposure, movie.frame_time) == (None, 0.05, pytest.approx(5, rel=0.2))
    with pytest.warns(UserWarning, match="1 of 2"):
        assert_array_equal(open_movie(cut(last, 0.995).rename(tmp_path / "cell3.tiff"), channel=1, z=0), pixels[:1])
