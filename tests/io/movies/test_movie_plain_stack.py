import numpy as np
import pytest
import tifffile

import punctum as pt


@pytest.mark.parametrize(
    "options", [{"imagej": True}, {"imagej": True, "truncate": True, "byteorder": ">"}, {"ome": True}]
)
def test_a_stack_that_tifffile_labels_as_channels_is_a_movie(tmp_path, options):
    pixels = np.random.default_rng(0).integers(4000, size=(200, 31, 47), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "plain.tif", pixels, **options)
    np.testing.assert_array_equal(pt.open_movie(tmp_path / "plain.tif"), pixels)


def test_such_a_stack_gives_its_whole_frames_when_cut(tmp_path):
    path, pixels = tmp_path / "cut.tif", np.ones((200, 32, 48), np.uint16)
    tifffile.imwrite(path, pixels, imagej=True, truncate=True, byteorder=">")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.warns(UserWarning, match="119 of 200"):
        assert len(pt.open_movie(path)) == 119


def test_a_few_channels_stay_channels(tmp_path):
    tifffile.imwrite(tmp_path / "two.tif", np.ones((2, 31, 47), np.uint16), imagej=True)
    with pytest.raises(ValueError, match="2 channels"):
        pt.open_movie(tmp_path / "two.tif")
