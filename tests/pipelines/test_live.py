import tracemalloc
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum.localization.stretches import TEACHING_FRAMES
from scenes.spots import SCMOS, UNKNOWN, assert_same_table, record

PSF = pt.Gaussian(130)
NUMPY_DATA = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)


def gather(live, deliveries):
    table = pd.concat([*map(live.feed, deliveries), live.finish()], ignore_index=True)
    table.attrs = live.attrs
    return table


def assert_as_batch(live, table, *arguments, **settings):
    expected = pt.localize(*arguments, **({"measure_on": live.measure_on} | settings))
    assert_same_table(table, expected)


def test_with_a_known_camera_each_frame_gets_its_rows_at_once(frames):
    live, buffer, parts = pt.Live(SCMOS, PSF), np.empty_like(frames[0]), []
    for number, frame in enumerate(frames[:40]):
        buffer[:] = frame
        parts.append(live.feed(buffer))
        assert set(parts[-1]["frame"]) == {number}
    table = pd.concat(parts, ignore_index=True)
    table.attrs = live.attrs
    assert_as_batch(live, table, frames[:40], SCMOS, PSF)


@pytest.mark.parametrize("group", [1, 7, 400])
def test_an_unknown_camera_is_measured_on_the_first_frames_however_they_come(frames, group):
    live = pt.Live(UNKNOWN, free="sigma")
    table = gather(live, np.split(frames, range(group, len(frames), group)))
    assert live.measure_on in (100, 200, 400)
    assert_as_batch(live, table, frames, UNKNOWN, free="sigma")


def test_an_earlier_recording_gives_rows_from_the_first_frame(frames, path):
    live, later = pt.Live(UNKNOWN, measure_on=path), record(shape=(5, 64, 96), per_frame=6, seed=1)[0]
    table = gather(live, later)
    assert (table.attrs["settings"]["measure_on"], table["frame"].nunique()) == ("cell.tif", 5)
    assert table.attrs["camera"] == pt.localize(path, UNKNOWN).attrs["camera"]
    assert_as_batch(live, table, later, UNKNOWN)
    with pytest.raises(ValueError, match=r"measure_on has frames of \(64, 96\), and the movie of \(64, 90\)"):
        pt.localize(later[..., :90], UNKNOWN, measure_on=path)


def test_frames_before_the_shutter_opens_do_not_fix_the_psf(frames):
    dark = record(photons=0.001, background=0.01, shape=(150, 64, 96))[0]
    live = pt.Live(UNKNOWN)
    gather(live, np.concatenate([dark, frames]))
    assert live.measure_on > 150
    error = live.attrs["measured"]["sigma"]["error"]
    assert live.attrs["psf"]["sigma"] == pytest.approx(130, abs=4 * error)


def test_a_recording_that_ends_early_loses_no_frames(frames):
    live = pt.Live(SCMOS)
    assert all(live.feed(frame).empty for frame in frames[:30])
    assert live.attrs == {}
    assert_as_batch(live, gather(live, []), frames[:30], SCMOS)


@pytest.mark.parametrize("split", ["left-right-mirrored", "alternating"])
def test_channels_are_split_as_in_a_batch(frames, split):
    live = pt.Live(SCMOS, split=split, measure_on=51)
    table = gather(live, [*frames[:60], frames[60:63], frames[63:330], *frames[330:]])
    attrs, table = table.attrs, table.sort_values(["channel", "frame"], kind="stable", ignore_index=True)
    table.attrs = attrs
    assert_as_batch(live, table, frames, SCMOS, split=split)


def test_a_wrong_frame_is_refused_and_the_next_goes_on(frames):
    live = pt.Live(SCMOS, PSF)
    live.feed(frames[0])
    with pytest.raises(ValueError, match=r"shape \(64, 90\), but must be \(64, 96\)"):
        live.feed(frames[1, :, :90])
    assert set(live.feed(frames[1])["frame"]) == {1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"boxx": 7}, "boxx"), ({"frames": (0, 5)}, "frames"), ({"measure_on": 0}, "measure_on")],
)
def test_wrong_settings_are_refused_before_the_first_frame(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pt.Live(UNKNOWN, **settings)


@pytest.mark.parametrize(("split", "first"), [("left-right", 0), ("alternating", 1)])
def test_known_channels_get_their_rows_once_each_has_a_frame(frames, split, first):
    live = pt.Live([SCMOS, SCMOS], [PSF, PSF], split=split)
    assert [live.feed(frame).empty for frame in frames[:4]] == [number < first for number in range(4)]


def test_an_earlier_recording_may_be_an_iterator_but_not_several_channels(frames):
    assert_same_table(*(gather(pt.Live(SCMOS, measure_on=kind(frames[:20])), frames[:3]) for kind in (iter, np.array)))
    with pytest.raises(ValueError, match="measure_on has 2 channels"):
        pt.Live(SCMOS, measure_on={"red": frames, "green": frames})


def test_an_interrupted_measurement_loses_and_repeats_no_frame(frames, monkeypatch):
    live = pt.Live(SCMOS, measure_on=10)
    live.feed(frames[:9])
    with monkeypatch.context() as patch:
        patch.setattr("punctum.localization.localizer.Localizer.__call__", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            live.feed(frames[9])
    assert_as_batch(live, gather(live, frames[9:15]), frames[:15], SCMOS)


@pytest.mark.parametrize("measure_on", [1, 3, 50, 170, 239])
@pytest.mark.parametrize("group", [1, 37, 210])
def test_the_background_of_later_stretches_is_the_batchs(frames, measure_on, group):
    live = pt.Live(SCMOS, PSF, measure_on=measure_on)
    assert_as_batch(live, gather(live, np.split(frames, range(group, len(frames), group))), frames, SCMOS, PSF)


@pytest.mark.parametrize("lost", [slice(80, 81), slice(70, 200), slice(159, 161), slice(160, 400)])
def test_frames_that_were_interrupted_teach_nothing(frames, monkeypatch, lost):
    """Stretches begin at frames 80, 160 and 320. The camera has gone on, so other frames come in their place."""
    live = pt.Live(SCMOS, PSF, measure_on=10)
    before = live.feed(frames[: lost.start])
    with monkeypatch.context() as patch:
        patch.setattr("punctum.localization.run.Run.accept", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            live.feed(frames[lost, ::-1])
    table = pd.concat([before, gather(live, frames[lost.start :])], ignore_index=True)
    table.attrs = live.attrs
    assert_as_batch(live, table, frames, SCMOS, PSF)


def test_padded_frames_of_several_types_teach_alike(frames):
    padded = frames.copy()
    padded[:, :, :7] = 0
    for movie in (frames, padded):
        live = pt.Live(SCMOS, PSF, measure_on=20)
        deliveries = [part.astype(kind) for part, kind in zip(np.split(movie, 8), 4 * ["u2", "f4"], strict=True)]
        assert_as_batch(live, gather(live, deliveries), movie, SCMOS, PSF)


def test_only_the_frames_that_will_teach_are_kept(frames):
    live = pt.Live(SCMOS, PSF, measure_on=10)
    live.feed(frames[:10])
    tracemalloc.start()
    most = 0
    for number in range(500):
        live.feed(frames[number % len(frames)])
        arrays = tracemalloc.take_snapshot().filter_traces([NUMPY_DATA]) if number % 160 == 149 else None
        most = max(most, sum(trace.size for trace in arrays.traces) if arrays else 0)
    tracemalloc.stop()
    assert TEACHING_FRAMES / 2 < most / frames[0].nbytes < TEACHING_FRAMES + 8
