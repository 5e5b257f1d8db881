"""The clock is the test's own: each pause of the follower lets the camera write some more."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile

import punctum as pt
from punctum.io.movies import Movie
from punctum.localization.localizer import Localizer
from scenes.movie_files import write_series
from scenes.spots import SCMOS, UNKNOWN, assert_same_table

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


def test_after_a_pause_that_was_too_long_the_same_command_goes_on(cli, acquire, frames):
    acquire(iter(()))
    command = "localize", "new.tif", "--follow", "--wait", 3, "--pixel-size", 100, "--measure-on", 100
    for count in (100, 200):
        tifffile.imwrite("new.tif", frames[:count])
        assert cli(*command).status == 0
        assert_same_table(pt.read("new_locs.parquet"), pt.localize("new.tif", UNKNOWN, measure_on=100))
    tifffile.imwrite("new.tif", frames[100:])  # another recording under the same name
    assert "new_locs.parquet exists" in cli(*command).err


def test_following_again_never_leaves_less_than_there_was(cli, acquire, frames):
    def record(count):
        tifffile.imwrite("new.tif", frames[:count].reshape(-1, 2, 64, 96), imagej=True, metadata={"axes": "TCYX"})

    acquire(iter(()))
    record(40)
    known = "--sigma", 130, "--offset", 100, "--electrons-per-count", 0.48, "--read-noise", 1.6, "--em-gain", 1
    command = "localize", "new.tif", "--follow", "--pixel-size", 100, "--measure-on", 10, "-o", "out.parquet", *known
    assert cli(*command, "--report").status == 0
    before = {file: file.read_bytes() for file in Path().glob("out*")}
    assert "is the report of an earlier" in cli(*command).err
    assert "out.parquet exists" in cli(*command, "--report", "--channel", 0).err
    record(30)
    assert "is of 40 frames, and the movie now has 30" in cli(*command, "--report").err
    assert {file: file.read_bytes() for file in before} == before


def test_a_movie_that_never_comes_is_an_error(cli, acquire):
    acquire(iter(()))
    result = cli("localize", "new.tif", "--follow", "--pixel-size", 100)
    assert (result.status, "No such file" in result.err) == (2, True)


def test_a_frame_that_is_filled_in_late_is_not_lost(acquire, frames):
    def out_of_order():
        mapped = np.lib.format.open_memmap("new.npy", "w+", frames.dtype, frames[:100].shape)
        for part in (slice(50), slice(51, 80), slice(80, 100), 50):
            mapped[part] = frames[part]
            mapped.flush()
            yield

    seen = acquire(out_of_order())
    pt.localize_to_file("new.npy", "new_locs.parquet", SCMOS, follow=3, measure_on=20)
    assert set(range(79)) - set(seen[1]["frame"]) == {50}
    assert_same_table(pt.read("new_locs.parquet"), pt.localize("new.npy", SCMOS, measure_on=20))


def test_a_read_that_fails_meanwhile_is_tried_again(acquire, frames, monkeypatch):
    acquire(append_pages(frames, "new.tif"))
    read, failures = Movie.read, [ValueError("the file is damaged")]

    def failing_once(movie, start, *rest):
        if start > 100 and failures:
            raise failures.pop()
        return read(movie, start, *rest)

    monkeypatch.setattr(Movie, "read", failing_once)
    with pytest.warns(UserWarning, match="damaged; trying again"):
        pt.localize_to_file("new.tif", "new_locs.parquet", SCMOS, follow=3, measure_on=20)
    assert_same_table(pt.read("new_locs.parquet"), pt.localize("new.tif", SCMOS, measure_on=20))


def test_channels_that_are_described_last_reach_the_table_and_the_report(cli, acquire, frames):
    def described_last():
        yield from append_pages(frames[:80], "new.tif")
        tifffile.imwrite("new.tif", frames[:80].reshape(40, 2, 64, 96), imagej=True, metadata={"axes": "TCYX"})

    acquire(described_last())
    known = "--offset", 100, "--electrons-per-count", 0.48, "--read-noise", 1.6, "--em-gain", 1
    result = cli("localize", "new.tif", "--follow", "--pixel-size", 100, "--measure-on", 20, "--report", *known)
    assert (result.status, Path("new_locs_report.html").exists()) == (0, True)
    assert_same_table(pt.read("new_locs.parquet"), pt.localize("new.tif", SCMOS, measure_on=20))


@pytest.mark.parametrize(("option", "message"), [(("--wait", -1), "--wait"), (("-o", "new.txt"), "names no format")])
def test_bad_options_are_refused_before_the_wait(cli, acquire, option, message):
    acquire(steps := iter([1]))
    result = cli("localize", "new.tif", "--follow", "--pixel-size", 100, *option)
    assert (result.status, message in result.err, list(steps)) == (2, True, [1])


@pytest.mark.parametrize("name", ["new", "new/cell_MMStack_Pos0.ome.tif"])
def test_a_part_that_grows_but_cannot_be_read_yet_is_waited_for(acquire, frames, name):
    Path("new").mkdir()
    second = write_series(Path("new"), frames[:40], 20)[1]
    whole = second.read_bytes()
    second.write_bytes(b"")

    def readable_last():
        for size in range(1, 10):
            second.write_bytes(bytes(size))
            yield
        second.write_bytes(whole)

    acquire(readable_last())
    attrs = pt.localize_to_file(name, "new_locs.parquet", SCMOS, follow=3, measure_on=10)
    assert attrs["settings"]["frames"] == [0, 40]
