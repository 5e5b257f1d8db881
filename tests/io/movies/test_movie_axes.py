"""Channels, positions, z and the parts of a series are kept apart from time."""

import itertools

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from punctum.errors import Argument, ChoiceNeeded, InputError
from punctum.io.movies import open_movie
from scenes.movie_files import (
    noise,
    write_frames,
    write_metadata,
    write_ndtiff,
    write_ome_series,
    write_series,
    write_stack,
)
from scenes.movie_files import write_tiff as tiff

TZC = noise(5, 3, 2, 6, 7)
PLACES = list(itertools.product(range(5), range(3), range(2)))
PAGES = TZC.reshape(-1, 6, 7)
CHANNELS = ["Cy5", "GFP_2"]


def stack(folder, **options):
    summary = {"Frames": 5, "Slices": 3, "Channels": 2, "ChNames": CHANNELS}
    return write_stack(folder / "a_MMStack.ome.tif", PAGES, summary, [(c, z, t, 0) for t, z, c in PLACES], **options)


def named_frames(folder, name):
    for (t, z, c), page in zip(PLACES, PAGES, strict=True):
        tiff(folder / name.format(t=t, z=z, c=c, channel=CHANNELS[c]), page)
    write_metadata(folder / "metadata.txt", {"ChNames": CHANNELS}, {})
    return folder


def ome(folder, axes):
    pixels = TZC.transpose(["TZCYX".index(axis) for axis in axes])
    return tiff(folder / "a.ome.tif", pixels, metadata={"axes": axes, "Channel": {"Name": CHANNELS}})


NAMED = {
    "ome": lambda folder: ome(folder, "TZCYX"),
    "ome by channel": lambda folder: ome(folder, "CTZYX"),
    "micro-manager": stack,
    "micro-manager with half an index": lambda folder: stack(folder, indexed=11),
    "ndtiff": lambda folder: write_ndtiff(
        folder, PAGES, [{"time": t, "z": z - 1, "channel": CHANNELS[c]} for t, z, c in PLACES], per_file=8
    ),
    "micro-manager 1 frames": lambda folder: named_frames(folder, "img_{t:09}_{channel}_{z:03}.tif"),
    "micro-manager 2 frames": lambda folder: named_frames(
        folder, "img_channel{c:03}_position000_time{t:09}_z{z:03}.tif"
    ),
}
HYPERSTACKS = NAMED | {
    "imagej": lambda folder: tiff(folder / "a.tif", TZC, imagej=True),
    "imagej with one directory": lambda folder: tiff(folder / "a.tif", TZC, imagej=True, truncate=True),
    "tifffile": lambda folder: tiff(folder / "a.tif", TZC, metadata={"axes": "TZCYX"}),
    "frames with unlabelled time": lambda folder: named_frames(folder, "a_{t}_z{z}_ch{c}.tif"),
}


def choices_offered(path, name, **given):
    with pytest.raises(ChoiceNeeded) as caught:
        open_movie(path, **given)
    assert caught.value.argument == Argument(name)
    return caught.value.choices


@pytest.mark.parametrize("kind", HYPERSTACKS)
def test_a_channel_and_a_slice_must_be_chosen(tmp_path, kind):
    path = HYPERSTACKS[kind](tmp_path)
    channels = choices_offered(path, "channel", z=0)
    assert len(channels) == 2
    for index, channel in enumerate(channels):
        assert_array_equal(open_movie(path, channel=channel, z=0), TZC[:, 0, index])
    assert choices_offered(path, "z", channel=0) == (0, 1, 2)
    with pytest.raises(InputError, match=r"channels: 0.*, 1") as caught:
        open_movie(path, channel=2, z=0)
    assert caught.value.argument == Argument("channel", 2)
    for z, channel in itertools.product(range(3), range(2)):
        assert_array_equal(open_movie(path, channel=channel, z=z), TZC[:, z, channel])


@pytest.mark.parametrize("kind", NAMED)
def test_a_channel_is_chosen_by_name_or_by_its_index_as_typed(tmp_path, kind):
    path = NAMED[kind](tmp_path)
    with pytest.raises(ValueError, match=r"0 \(Cy5\), 1 \(GFP_2\)"):
        open_movie(path, channel="DAPI", z=0)
    for channel in ("GFP_2", "1", np.int64(1)):
        assert_array_equal(open_movie(path, channel=channel, z=2), TZC[:, 2, 1])


def test_a_choice_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(TypeError, match=r"channel=1\.5"):
        open_movie(stack(tmp_path), channel=1.5)


@pytest.mark.parametrize(("name", "options"), [("a.tif", {"imagej": True}), ("a.ome.tif", {}), ("a.tif", {})])
def test_slices_without_time_are_time(tmp_path, name, options):
    path = tiff(tmp_path / name, TZC[0], metadata={"axes": "ZCYX"}, **options)
    assert_array_equal(open_movie(path, channel=1), TZC[0, :, 1])


def test_slices_stay_slices_when_a_time_lapse_stops_at_its_first_point(tmp_path):
    path = write_stack(tmp_path / "a.tif", PAGES[:3], {"Frames": 9, "Slices": 3}, [(0, z, 0, 0) for z in range(3)])
    with pytest.raises(ValueError, match="3 z slices"):
        open_movie(path)


def test_two_unlabelled_axes_are_refused(tmp_path):
    with pytest.raises(ValueError, match="does not say what axis"):
        open_movie(tiff(tmp_path / "a.tif", TZC[:, 0]))


def test_the_images_of_an_ome_file_are_positions(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for index, name in enumerate(["left", "right"]):
            file.write(TZC[:, 0, index], metadata={"axes": "TYX", "Name": name})
    assert choices_offered(tmp_path / "a.ome.tif", "position") == ("left", "right")
    assert_array_equal(open_movie(tmp_path / "a.ome.tif", position="right"), TZC[:, 0, 1])


def test_tiles_of_an_ndtiff_are_positions(tmp_path):
    write_ndtiff(tmp_path / "Full resolution", PAGES, [{"time": t, "row": z, "column": c} for t, z, c in PLACES])
    assert_array_equal(open_movie(tmp_path, position=3), TZC[:, 1, 1])


def test_a_series_is_joined_in_numeric_order_and_its_positions_are_apart(tmp_path):
    movies = {position: noise(24, 6, 7, seed=position) for position in (0, 1, 10)}
    files = {position: write_series(tmp_path, movies[position], 2, position, Positions=11) for position in movies}
    for position, pixels in movies.items():
        for movie in (open_movie(files[position][3]), open_movie(tmp_path, position=position)):
            assert_array_equal(movie, pixels)
            assert list(movie.files) == files[position]
    assert_array_equal(open_movie(files[0][0], position=1), movies[1])
    with pytest.raises(ValueError, match="3 positions: 0, 1, 10"):
        open_movie(tmp_path)


def test_a_picture_saved_beside_a_series_is_not_part_of_it(tmp_path):
    paths = write_series(tmp_path, PAGES, 20)
    for name in ("cell_MMStack_Pos0_2.ome.tif", "cell_MMStack_Pos0_average.tif"):
        tiff(tmp_path / name, PAGES[0])
    assert_array_equal(open_movie(paths[0], position=0), PAGES)


def test_a_position_named_like_a_continuation_stays_apart(tmp_path):
    for position, label in enumerate(["cell", "cell_1"]):
        places = [(0, 0, time, position) for time in range(5)]
        path = write_stack(tmp_path / f"a_MMStack_{label}.ome.tif", TZC[:, 0, position], {"Positions": 2}, places)
    assert_array_equal(open_movie(path), TZC[:, 0, 1])
    assert open_movie(path).files == (path,)


def test_another_acquisition_named_like_a_continuation_stays_apart(tmp_path):
    first = write_stack(tmp_path / "a.ome.tif", PAGES[:5], {"StartTime": "9:00"})
    write_stack(tmp_path / "a_1.ome.tif", PAGES[5:], {"StartTime": "9:30"})
    assert_array_equal(open_movie(first), PAGES[:5])


@pytest.mark.parametrize(
    "options",
    [{"metadata": {"axes": "TYX"}}, {"ome": False}, {"imagej": True, "ome": False, "metadata": {"axes": "TYX"}}],
)
def test_a_rewritten_series_is_joined_by_its_names(tmp_path, options):
    for part in range(15):
        tiff(
            tmp_path / f"a_MMStack_Pos0{f'_{part}' if part else ''}.ome.tif", PAGES[2 * part : 2 * part + 2], **options
        )
    tiff(tmp_path / "a_MMStack_Pos1.ome.tif", PAGES[:2], **options)
    assert_array_equal(open_movie(tmp_path / "a_MMStack_Pos0_2.ome.tif"), PAGES)


def test_whole_movies_with_numbered_names_are_not_a_series(tmp_path):
    for name in ("a.ome.tif", "a_1.ome.tif"):
        tiff(tmp_path / name, PAGES, metadata={"axes": "TYX"})
    assert len(open_movie(tmp_path / "a.ome.tif")) == len(PAGES)


def test_any_file_of_an_ome_series_opens_all_of_it(tmp_path):
    paths = write_ome_series(tmp_path, PAGES, 4)
    movie = open_movie(paths[3])
    assert_array_equal(movie, PAGES)
    assert list(movie.files) == paths


def test_an_ome_companion_file_describes_the_pages(tmp_path):
    with tifffile.TiffFile(ome(tmp_path, "CTZYX")) as file:
        (tmp_path / "a.companion.ome").write_text(file.ome_metadata)
        pages = file.asarray().reshape(PAGES.shape)
    pointer = '<?xml version="1.0"?><OME><BinaryOnly MetadataFile="a.companion.ome"/></OME>'
    path = tiff(tmp_path / "a.ome.tif", pages, description=pointer, metadata=None)
    assert_array_equal(open_movie(path, channel=1, z=1), TZC[:, 1, 1])
    (tmp_path / "a.companion.ome").unlink()
    with pytest.raises(ValueError, match=r"a\.companion\.ome, which is not beside it"):
        open_movie(path)


def test_position_subfolders_of_frames(tmp_path):
    for position in range(2):
        write_frames(tmp_path / f"Pos{position}", TZC[:, 0, position], "img_{:09}_Default_000.tif")
    assert_array_equal(open_movie(tmp_path, position="Pos1"), TZC[:, 0, 1])
    assert_array_equal(open_movie(tmp_path / "Pos0"), TZC[:, 0, 0])


@pytest.mark.parametrize("name", ["{}.tif", "cell2_t{}.TIFF", "cell_z{:04}.tif", "640nm {}00.tif"])
def test_frames_are_in_numeric_order_and_other_files_are_passed_over(tmp_path, name):
    write_frames(tmp_path, PAGES, name, first=1)
    for other in ("._1.tif", "notes.txt", "locs.csv.gz"):
        (tmp_path / other).write_text("not an image")
    assert_array_equal(open_movie(tmp_path), PAGES)


def test_frames_of_two_cells_are_not_one_movie(tmp_path):
    for cell in range(2):
        write_frames(tmp_path, PAGES[:5], f"cell{cell}_{{}}.tif")
    with pytest.raises(ValueError, match="does not say what number 1 in the names is"):
        open_movie(tmp_path)


@pytest.mark.parametrize("options", [{}, {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}])
def test_a_folder_of_several_movies_names_them(tmp_path, options):
    for name in ("cell1.tif", "cell2.tif"):
        tiff(tmp_path / name, PAGES, **options)
    with pytest.raises(ValueError, match=r"several movies; open one of cell1\.tif, cell2\.tif"):
        open_movie(tmp_path)


def test_a_folder_names_its_movies_even_if_the_first_cannot_be_read(tmp_path):
    (tmp_path / "a.nd2").write_bytes(bytes(100))
    tiff(tmp_path / "a.tif", PAGES)
    with pytest.raises(ValueError, match=r"several movies; open one of a\.nd2, a\.tif"):
        open_movie(tmp_path)
