"""Registration, the forms that the images may take, and the pairs that are refused."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import punctum as pt
from punctum.artifacts import detector, find, rank, score_against_frames, squirrel
from punctum.errors import Argument, InputError, MissingArgument
from scenes.artifacts import PIXEL, pair, scene, table_of

METHODS = find, detector, squirrel


@pytest.mark.parametrize("preset", ["plain", "combined", "dim", "sparse", "vesicles"])
@pytest.mark.parametrize("shift", [(32, -32), (-31.5, 0.3), (7.25, 19.6)])
def test_shifts_up_to_a_quarter_of_the_field(preset, shift):
    assert squirrel(*pair(preset, faulty=True, shift=shift)).shift == pytest.approx(shift, abs=0.1)


def test_the_map_of_a_shifted_pair_lies_over_the_wide_field_image():
    made = scene(faulty=True, shift=(20.3, -11.6), artifacts=("missing",) * 3)
    result = find(made.widefield, made.superres)
    assert result.error_map.shape == (128, 128) and not result.tested[:20].any() and not result.tested[:, -12:].any()
    assert not result.error_map[~result.tested].any()
    assert len(result.regions) and set(result.labels[made.truth > 0]) >= set(result.regions["region"])


@pytest.mark.parametrize("magnification", [1, 1.5, 2, 3.3, 8, 13])
def test_any_magnification_of_an_oblong_field(magnification):
    made = scene(magnification=20)
    table, shape = table_of(made), (128, 90)
    fine = [round(side * magnification) for side in shape]
    superres = np.histogram2d(table["y"], table["x"], fine, [(0, side * PIXEL) for side in shape])[0]
    result = find(made.widefield[:, :90], superres)
    assert result.shift == pytest.approx((0, 0), abs=0.06) and result.score > 0.97
    assert result.regions.empty or magnification < 2  # so coarse a grid does move structure


@pytest.mark.parametrize("method", METHODS)
def test_a_table_and_a_movie_serve_as_the_images(method, tmp_path):
    made = scene(faulty=True)
    wobble = np.random.default_rng(0).normal(0, 50, made.widefield.shape)
    tifffile.imwrite(tmp_path / "movie.tif", np.float32([made.widefield + wobble, made.widefield - wobble]))
    pt.write(table_of(made).sample(frac=1, random_state=0), tmp_path / "table.parquet")
    result, expected = method(tmp_path / "movie.tif", tmp_path / "table.parquet"), method(made.widefield, made.superres)
    assert result.pixel_size == PIXEL and result.score == pytest.approx(expected.score, abs=1e-4)
    np.testing.assert_allclose(abs(result.error_map), abs(expected.error_map), atol=0.02 * expected.error_map.max())


def test_a_rendered_tiff_of_a_later_version_is_refused_by_name(tmp_path):
    widefield, superres = pair()
    for name, version in {"unmarked": {}, "current": {"punctum_format": 1}, "later": {"punctum_format": 2}}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.float32(superres), imagej=True, metadata=version)
    assert squirrel(widefield, tmp_path / "unmarked.tif").score == squirrel(widefield, tmp_path / "current.tif").score
    for method in squirrel, rank:
        with pytest.raises(InputError, match=r"later\.tif: format version 2 is newer"):
            method(widefield, tmp_path / "later.tif")


def test_ranking_keeps_the_class_and_the_argument_of_an_error():
    table = table_of(scene())
    table.attrs = {}
    with pytest.raises(MissingArgument, match="reconstruction 'bare'") as caught:
        rank(scene().widefield, {"bare": table})
    assert caught.value.argument == Argument("pixel_size")


def with_value(image, value):
    image = image.copy()
    image[20, 30] = value
    return image


def changed_table(**columns):
    return table_of(scene()).assign(**columns)


REFUSED = [
    ("unrelated", lambda w, s: (w, scene(seed=1).superres)),
    ("unrelated", lambda w, s: (scene("vesicles").widefield, scene("vesicles", 1).superres)),
    ("unrelated", lambda w, s: (np.random.default_rng(0).poisson(100, w.shape), s)),
    ("unrelated", lambda w, s: (-w, s)),
    ("mirrored left to right", lambda w, s: (w, s[:, ::-1])),
    ("mirrored top to bottom", lambda w, s: (w[:, :80], s[::-1, :400])),
    ("mirrored top to bottom", lambda w, s: (w, changed_table(y=lambda table: 12800 - table["y"]))),
    ("transposed", lambda w, s: (w, s.T)),
    ("transposed", lambda w, s: (w[:, :80], s[:, :400].T)),
    ("90 degrees anticlockwise", lambda w, s: (w, np.rot90(s))),
    ("turned against", lambda w, s: (w, ndimage.rotate(s, 1, reshape=False, order=1))),
    ("widefield is blank: every pixel is 7", lambda w, s: (0 * w + 7, s)),
    ("superres is blank", lambda w, s: (w, 0 * s)),
    ("superres is blank", lambda w, s: (w, np.ones((333, 333)))),
    ("superres is blank", lambda w, s: (w, changed_table()[:0])),
    ("widefield has 1 NaN .* row 20, column 30", lambda w, s: (with_value(w, np.nan), s)),
    ("superres has 1 NaN .* row 20, column 30", lambda w, s: (w, with_value(s, np.nan))),
    ("superres has 1 NaN or infinite", lambda w, s: (w, with_value(s, np.inf))),
    (r"superres\['x'\] holds nan", lambda w, s: (w, changed_table(x=np.nan))),
    ("sizes do not match: .*128 x 128 .*640 x 600", lambda w, s: (w, s[:, :600])),
    ("sizes do not match: the two fields differ", lambda w, s: (w, s[:630, :630])),
    ("swapped", lambda w, s: (s, w)),
    (
        "sizes do not match: the table spans",
        lambda w, s: (w, changed_table(x=lambda t: t.x / 100, y=lambda t: t.y / 100)),
    ),
    ("sizes do not match: the table spans", lambda w, s: (w[:40, :40], changed_table())),
    ("widefield has shape", lambda w, s: (np.dstack([w] * 3), s)),
    ("superres has shape", lambda w, s: (w, np.stack([s] * 2))),
    ("without the column 'y'", lambda w, s: (w, changed_table().drop(columns="y"))),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cause, change", REFUSED)
def test_a_pair_that_cannot_be_compared_gets_its_cause(method, cause, change):
    with pytest.raises(ValueError, match=cause):
        method(*change(*pair()))


@pytest.mark.parametrize(
    "method, settings, cause",
    [
        (find, {"tolerance": 0.5}, "tolerance=0.5"),
        (find, {"pixel_size": -1}, "pixel_size=-1"),
        (detector, {"fwhm": 280}, "needs pixel_size"),
        (detector, {"fwhm": 2.8, "pixel_size": 100}, "both are in nm"),
        (detector, {"fwhm": 280, "beads": np.ones((20, 20))}, "not both"),
        (detector, {"window": 4}, "window=4"),
        (detector, {"spatial_radius": 100}, "spatial_radius=100"),
        (squirrel, {"fwhm": 280, "pixel_size": 1}, "both are in nm"),
        (find, {"pixel_size": 0.1}, "pixel_size=0.1 is in nm"),
    ],
)
def test_wrong_settings_are_named(method, settings, cause):
    with pytest.raises(ValueError, match=cause):
        method(*pair(), **settings)


def test_a_table_needs_a_pixel_size():
    table = table_of(scene())
    table.attrs = {}
    with pytest.raises(ValueError, match="give pixel_size"):
        find(scene().widefield, table)
    assert find(scene().widefield, table, pixel_size=PIXEL).score > 0.98


def test_rank_names_the_reconstruction_at_fault():
    with pytest.raises(ValueError, match=r"'second'.*mirrored"):
        rank(scene().widefield, {"first": scene().superres, "second": scene().superres[::-1]})


@pytest.mark.parametrize("method", ["find", "detector", "squirrel"])
def test_the_score_against_frames_shows_when_to_stop(method):
    made = scene(blinks=10, shift=(3.2, -1.0))
    table = table_of(made)
    curve = score_against_frames(made.widefield, table, method=method, steps=8)
    assert curve.table.iloc[-1].tolist()[:2] == [10_000, len(table)]
    assert curve.table["score"].iloc[-1] == pytest.approx(rank(made.widefield, [table], method=method)["score"][0])
    assert curve.table["score"][:5].is_monotonic_increasing and 500 < curve.enough <= 5000
    assert score_against_frames(made.widefield, table[table["frame"] < 100], method=method, steps=8).enough is None


@pytest.mark.parametrize("wrong", [108, 160])
def test_a_wrong_pixel_size_is_named_when_a_table_does_not_fit(wrong):
    with pytest.raises(ValueError, match=f"pixel_size={wrong} nm"):
        find(scene().widefield, table_of(scene()), pixel_size=wrong)


def test_other_kinds_of_reconstruction_are_named():
    with pytest.raises(ValueError, match="greyscale TIFF"):
        find(scene().widefield, "render.PNG")
    with pytest.raises(TypeError, match="one image"):
        rank(*pair())
