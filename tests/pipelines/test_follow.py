"""The clock is the test's own: each pause of the follower lets the camera write some more."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.localization.localizer import Localizer
from scenes_of_spots import SCMOS, UNKNOWN, assert_same_table

FOLDER = Path("new_locs.parquet.unfinished")


@pytest.fixture
def acquire(monkeypatch, tmp_path):
    """Takes a generator that writes a movie in steps, and returns the tables that were there between them."""
    monkeypatch.chdir(tmp_path)
    clock, seen = SimpleNamespace(now=0.0), []

    def start(steps):
        def sleep(seconds):
            clock.now += seconds
            if any(FOLDER.glob("*.parquet")):
                seen.append(pt.read(FOLDER))
            next(steps, None)

        monkeypatch.setattr(
            "punctum.pipelines.following.time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep)
        )
        return seen

    return start


def copy_slowly(source, name, steps=9):
    """In pieces that end anywhere, as a program that streams a file does."""
    yield
    with Path(name).open("wb", buffering=0) as file:
        for part in np.array_split(np.fromfile(source, np.uint8), steps):
            file.write(part)
            yield


def append_pages(frames, name):
    with tifffile.TiffWriter(name) as writer:
        for part in np.array_split(frames, 8):
            for frame in part:
                writer.write(frame, metadata=None)
            writer.filehandle.flush()
            yield


def fill_in(frames, name):
    """The whole file is made first. A step ends in the middle of a frame."""
    mapped = np.lib.format.open_memmap(name, "w+", frames.dtype, frames.shape)
    for part in np.array_split(np.arange(frames.size), 7):
        mapped.flat[part] = frames.flat[part]
        mapped.flush()
        yield


def add_files(frames, name):
    Path(name).mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(f"{name}/frame{number:04}.tif", frame)
        if number % 70 == 0:
            yield


@pytest.mark.parametrize(
    ("name", "writer"), [("new.tif", append_pages), ("new.npy", fill_in), ("new", add_files), ("new.tif", None)]
)
def test_rows_appear_while_the_movie_is_written_and_end_as_the_batch_has_them(cli, acquire, path, frames, name, writer):
    seen = acquire(writer(frames, name) if writer else copy_slowly(path, name))
    result = cli("localize", name, "--follow", "--wait", 3, "--pixel-size", 100)
    assert (result.status, result.err) == (0, "")
    assert_same_table(pt.read("new_locs.parquet"), pt.localize(name, UNKNOWN))
    assert len({len(table) for table in seen}) >= 3
    early = pt.localize(name, UNKNOWN, measure_on=seen[0].attrs["settings"]["measure_on"])
    for table in seen:
        pd.testing.assert_frame_equal(table, early[early["frame"] < table.attrs["settings"]["frames"][1]])
    assert not FOLDER.exists()


@pytest.mark.parametrize("split", [None, "alternating"])
def test_with_measure_on_no_frame_is_localized_twice(acquire, frames, monkeypatch, split):
    acquire(append_pages(frames, "new.tif"))
    work, counts = Localizer.__call__, []
    with monkeypatch.context() as patch:
        patch.setattr(Localizer, "__call__", lambda *given: counts.append(len(given[1])) or work(*given))
        pt.localize_to_file("new.tif", "new_locs.parquet", SCMOS, follow=3, measure_on=60, split=split)
    assert sum(counts) == len(frames)
    assert_same_table(pt.read("new_locs.parquet"), pt.localize("new.tif", SCMOS, measure_on=60, split=split))


def test_a_movie_that_never_comes_is_an_error(cli, acquire):
    acquire(iter(()))
    result = cli("localize", "new.tif", "--follow", "--pixel-size", 100)
    assert (result.status, "No such file" in result.err) == (2, True)
