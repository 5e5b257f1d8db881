"""Saved maps, drawings and the command."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure

import punctum as pt
from punctum.artifacts import detector, find
from scenes.artifacts import PIXEL, PSF, pair, scene, table_of


def test_every_step_of_detector_is_saved(tmp_path):
    result, path = detector(*pair(shift=(2.5, 0)), **PSF), tmp_path / "steps.tif"
    result.save(path, intermediates=True)
    with tifffile.TiffFile(path) as file:
        saved, about = (
            dict(zip(file.imagej_metadata["Labels"], file.asarray(), strict=True)),
            file.imagej_metadata["Info"],
        )
    assert set(saved) == {"error_map", "widefield", "degraded", "tested", "edges", "saliency", "mask", "ssim"}
    for name, image in saved.items():
        np.testing.assert_array_equal(image, getattr(result, name))
    assert json.loads(about)["shift"] == list(result.shift) and pt.open_movie(path).pixel_size == PIXEL
    with pytest.raises(FileExistsError):
        result.save(path)


def test_a_result_draws_into_the_callers_axes():
    widefield, superres = pair(faulty=True)
    result, axes = find(widefield[:, :100], superres[:, :500], pixel_size=PIXEL), Figure().subplots()
    np.testing.assert_array_equal(result.draw(axes).get_array(), result.error_map)
    assert axes.get_xlim() == pytest.approx((0, 10)) and axes.get_ylim() == pytest.approx((12.8, 0))
    assert {text.get_text() for text in axes.get_legend().get_texts()} == set(result.regions["kind"])


@pytest.mark.parametrize("kind, brighter", [("missing", 0), ("invented", 1)])
def test_the_overlay_is_red_where_missing_and_green_where_invented(kind, brighter):
    made = scene(faulty=True, artifacts=(kind,) * 5)
    colours = find(made.widefield, made.superres).draw_overlay(Figure().subplots()).get_array()
    assert colours[made.truth > 0][:, brighter].mean() > 1.5 * colours[made.truth > 0][:, 1 - brighter].mean()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("wide.tif", np.float32(scene().widefield))
    tifffile.imwrite("$faulty^$.TIF", np.float32(scene(faulty=True).superres))
    pt.write(table_of(scene()), "sound.csv")
    return tmp_path


def test_the_command_ranks_and_writes(cli, folder):
    run = cli("artifacts", "wide.tif", "$faulty^$.TIF", "sound.csv", "--pixel-size", 100, "-o", "maps")
    assert run.status == 0 and [line.split()[0] for line in run.out.splitlines()[1:3]] == ["sound", "$faulty^$"]
    expected = find("wide.tif", "$faulty^$.TIF", pixel_size=100)
    np.testing.assert_array_equal(tifffile.imread("maps/$faulty^$_artifacts.tif"), expected.error_map)
    pd.testing.assert_frame_equal(pd.read_csv("maps/$faulty^$_artifacts.csv"), expected.regions, atol=0.01)
    assert pd.read_csv("maps/sound_artifacts.csv").empty
    assert (folder / "maps/sound_artifacts.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_plots_frames_and_replaces_nothing_unasked(cli, folder):
    arguments = "artifacts", "wide.tif", "sound.csv", "--frames", "--method", "detector", "--fwhm", 280, "--no-mask"
    (folder / "sound_frames.png").write_text("mine")
    run = cli(*arguments)
    assert run.status == 2 and "--overwrite" in run.err and not list(folder.glob("*_artifacts.*"))
    run = cli(*arguments, "--overwrite")
    assert run.status == 0 and "of 10,000 frames" in run.out and (folder / "sound_frames.png").stat().st_size > 1000
    expected = detector("wide.tif", "sound.csv", fwhm=280, mask=False)
    np.testing.assert_array_equal(tifffile.imread("sound_artifacts.tif"), expected.error_map)


def test_a_refused_pair_leaves_no_map(cli, folder):
    tifffile.imwrite("stack.tif", np.float32([scene().superres, scene().superres[::-1]]), imagej=True)
    run = cli("artifacts", "wide.tif", "stack.tif", "-o", "maps")
    assert run.status == 2 and run.err.count("\n") == 1 and "'stack_2'" in run.err and "mirrored" in run.err
    assert not list(folder.glob("maps/*"))


def test_an_input_is_never_overwritten(cli, folder):
    (folder / "wide.tif").rename("sound_artifacts.tif")
    run = cli("artifacts", "sound_artifacts.tif", "sound.csv", "--overwrite")
    assert run.status == 2 and "one of the inputs" in run.err
