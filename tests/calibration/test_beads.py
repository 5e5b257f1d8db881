from functools import cache

import numpy as np
import pytest
import tifffile

import punctum as pt
from punctum.calibration import calibrate
from punctum.io.psfs import load_psf
from scenes import depth as scenes

CAMERA, IDEAL = pt.Camera(100, offset=100), pt.Camera(100)
Z = np.arange(-600, 701, 25.0)  # the focus is not in the middle
PLACES, SHAPE = scenes.grid(2, 3, 30)


@cache
def stack():
    return scenes.bead_stack(scenes.astigmatic, PLACES, SHAPE, Z)


def assert_tells_z(psf, images=scenes.astigmatic, side=13, reach=400, photons=2000, n=2000, zero=8):
    """The scatter is within 10% of the reported error, and under 1% of fits are on the wrong side of focus."""
    spots, truth = scenes.molecules(images, side, reach, n, photons)
    table, z = pt.fit(spots, psf, IDEAL), truth["z"]
    ok = table.status == "ok"
    offset = np.median(table.z - z)
    assert ok.mean() > 0.99
    assert abs(offset) < zero
    assert np.std(((table.z - offset - z) / table.z_error)[ok]) == pytest.approx(1, abs=0.1)
    assert np.mean(((table.z - offset) * z < 0)[np.abs(z) > 3 * table.z_error]) < 0.01
    return table, truth


@pytest.mark.parametrize("model", ["spline", "astigmatic"])
def test_noisy_beads_give_honest_z(model):
    psf = calibrate(stack(), CAMERA, 25, model)
    table, truth = assert_tells_z(psf)
    assert table.photons.mean() == pytest.approx(2000, rel=0.02)
    assert max(abs(np.mean(table[axis] - truth[axis])) for axis in "xy") < 1.5
    beads = psf.calibration.beads.assign(cell=lambda b: b.x // 3000 * 2 + b.y // 3000).sort_values("cell")
    np.testing.assert_allclose(beads[["x", "y"]], 100 * PLACES[:, :2], atol=2)
    np.testing.assert_allclose(beads.focus, 600 - PLACES[:, 2], atol=8)


@pytest.mark.parametrize(
    ("images", "z", "spacing", "side", "reach", "photons"),
    [
        (scenes.cylinder, Z, 34, 15, 400, 2000),
        (scenes.double_helix, np.arange(-750, 751, 50.0), 40, 21, 600, 2000),
        (scenes.tetrapod, np.arange(-1500, 1501, 50.0), 44, 25, 1200, 5000),
    ],
)
def test_a_spline_takes_any_shape(images, z, spacing, side, reach, photons):
    psf = calibrate(scenes.bead_stack(images, *scenes.grid(2, 2, spacing), z, photons=50000), CAMERA, z[1] - z[0])
    assert list(psf.calibration.beads.status) == ["ok"] * 4
    assert_tells_z(psf, images, side, reach, photons, 1000, zero=40)


@pytest.mark.parametrize("z", [np.arange(-2000, 2001, 100.0), np.arange(-1200, 1801, 100.0)])
def test_a_tetrapod_is_in_focus_between_its_sharpest_planes(z):
    counts = scenes.bead_stack(scenes.deep_tetrapod, [[22.3, 21.6, 0]], (44, 44), z, photons=100000)
    assert calibrate(counts, CAMERA, 100).calibration.beads.focus[0] == pytest.approx(-z[0], abs=20)


@pytest.mark.parametrize("model", ["spline", "astigmatic"])
def test_both_models_put_zero_midway_between_the_foci(model):
    true = pt.Astigmatic(130, 130, 300, 400, 0.1, 0.1, 0.05, 0.05)
    counts = pt.simulate_spots(true, CAMERA, (31, 33), len(Z), 0, x=1630, y=1470, z=Z, photons=1e5, background=20)
    assert calibrate(counts, CAMERA, 25, model).calibration.beads.focus[0] == pytest.approx(-Z[0], abs=5)


@pytest.mark.parametrize("angle", [0.4, -0.7])
def test_the_curves_and_the_angle_come_back(angle):
    true = pt.Astigmatic(125, 140, -250, 450, angle=angle)
    counts = pt.simulate_spots(true, CAMERA, (31, 33), len(Z), 0, x=1630, y=1470, z=Z, photons=1e5, background=20)
    psf = calibrate(counts, CAMERA, 25, "astigmatic")
    assert psf.angle == pytest.approx(angle, abs=0.01)
    np.testing.assert_allclose(psf.widths(Z[4:-8])[:2], true.widths(Z[4:-8])[:2], rtol=0.015)


def test_bad_beads_are_rejected_by_reason():
    places, shape = scenes.grid(3, 4, 30)
    extra = [places[0] + [2, 1, 0], places[4] + [9, 0, 0], [2.5, 30, 0]]
    counts = scenes.bead_stack(scenes.astigmatic, np.vstack([places, extra]), shape, Z).astype(np.float32)
    counts[10, 44, 104], counts[:, 60, 60] = np.nan, 9000
    counts[:, 60:, 90:] = np.minimum(counts[:, 60:, 90:], 1000)
    psf = calibrate(counts, CAMERA, 25)
    verdicts = psf.calibration.beads.status.value_counts().to_dict()
    assert verdicts == {"ok": 8, "crowded": 2, "unlike": 1, "border": 1, "missing": 1, "saturated": 1}
    assert_tells_z(psf)


def test_bleaching_a_tilted_background_and_spikes_leave_no_trace():
    counts = (stack() - 120.0) * np.exp(-Z / 3000)[:, None, None] + 120 + np.arange(SHAPE[1]) / 2
    counts[:, 15, 19] += 500
    counts[30, 49, 41] += 9000
    psf = calibrate(counts, CAMERA, 25)
    assert list(psf.calibration.beads.status) == ["ok"] * 6
    table, truth = assert_tells_z(psf)
    for side in (truth["z"] < -200, truth["z"] > 200):
        assert table.photons[side].mean() == pytest.approx(2000, rel=0.03)


def test_stacks_of_other_sizes_and_focus_are_joined():
    other = scenes.bead_stack(scenes.astigmatic, *scenes.grid(1, 2, 34), np.arange(-850, 560, 25.0), seed=3)
    psf = calibrate([stack(), other], CAMERA, 25)
    beads = psf.calibration.beads
    assert list(beads.status) == ["ok"] * 8
    np.testing.assert_allclose(beads.groupby("stack").focus.mean(), [600, 850], atol=8)
    assert_tells_z(psf)


@pytest.mark.parametrize("step", [5, 100])
@pytest.mark.parametrize("model", ["spline", "astigmatic"])
def test_one_bead_in_fine_or_coarse_steps(step, model):
    z = np.arange(-600, 601, step)
    counts = scenes.bead_stack(scenes.astigmatic, [[15.2, 17.9, 0]], (32, 36), z, photons=2000 * step)
    psf = calibrate(counts, IDEAL, step, model)  # the offset is not needed
    assert len(psf.calibration.beads) == 1
    assert psf.z_range == pytest.approx((-600, 600), abs=30)
    assert_tells_z(psf)


def test_the_usable_range_ends_where_the_shape_stops_changing():
    counts = scenes.bead_stack(scenes.astigmatic, PLACES * [1, 1, 0], SHAPE, np.minimum(np.arange(-600, 1001, 25), 450))
    psf = calibrate(counts, CAMERA, 25)
    assert psf.z_range[0] == pytest.approx(-600, abs=30)
    assert 350 < psf.z_range[1] < 650


@pytest.mark.parametrize(
    ("places", "z", "options", "words"),
    [
        ([], Z, {}, "no beads were found"),
        ([[1.5, 16, 0]], Z, {}, "1 too near the border"),
        ([[13, 16, 0], [20, 16, 0]], Z, {}, "too near another"),
        ([[16, 16, 0]], Z[:3], {}, "3 slice"),
        ([[16, 16, 0]], 0 * Z, {}, "does not tell z"),
        ([[16, 16, 0]], 0 * Z, {"model": "astigmatic"}, "not astigmatic"),
        ([[16, 16, 0]], Z / 2 + 700, {}, "steps through their focus"),
        ([[16, 16, 0]], Z, {"z_step": 0.025}, "z_step=0.025 is in nm"),
        ([[16, 16, 0]], Z, {"model": "zernike"}, "model='zernike'"),
        ([[16, 16, 0]], Z, {"size": 41}, "41 x 41"),
    ],
)
def test_what_is_missing_is_said(places, z, options, words):
    with pytest.raises(ValueError, match=words):
        calibrate(scenes.bead_stack(scenes.astigmatic, places, (32, 32), z), CAMERA, **{"z_step": 25} | options)


GLOW = np.random.default_rng(0).poisson(
    50 + 30 * np.exp(-np.sum(np.square(np.indices((64, 64)) - 32), 0) / 800), (41, 64, 64)
)


@pytest.mark.parametrize("counts", [GLOW, np.zeros((9, 20, 20)), np.full((9, 20, 20), np.nan), np.ones((9, 1, 1))])
def test_a_blank_stack_has_no_beads(counts):
    with pytest.raises(ValueError, match="no beads were found"):
        calibrate(counts, CAMERA, 25)


def test_the_command_writes_the_psf_and_its_figure(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("beads.tif", stack(), imagej=True, metadata={"axes": "ZYX"})
    assert "--pixel-size" in cli("calibrate", "beads.tif", "--z-step", 25).err
    arguments = "calibrate", "beads.tif", "--z-step", 25, "--pixel-size", 100, "--offset", 100, "--z-scale", 0.8
    assert "6 of 6 used" in cli(*arguments).out
    assert (tmp_path / "beads_psf.png").read_bytes()[1:4] == b"PNG"
    assert load_psf("beads_psf.h5").describe() == calibrate(stack(), CAMERA, 25, z_scale=0.8).describe()
    assert "--overwrite" in cli(*arguments).err
    tifffile.imwrite("twice.tif", np.stack([stack()] * 2), imagej=True, metadata={"axes": "TZYX"})
    assert "save one time point" in cli("calibrate", "twice.tif", "--z-step", 25).err


@pytest.mark.parametrize(
    ("name", "pixel_size", "step", "model", "span", "rmse"),
    [
        ("exp_astig_bead_GPL/calibration.tif", 65, 10, "spline", 790, 8),
        ("exp_astig_bead_GPL/calibration.tif", 65, 10, "astigmatic", 700, 20),
        ("exp_widefield_psf/psf_wl520nm_z300nm_x130nm_na0.85_n1.0.tif", 130, 300, "spline", 6000, 30),
    ],
)
def test_recorded_beads_come_back_at_the_stage(data, name, pixel_size, step, model, span, rmse):
    psf = calibrate(data / "beads" / name, pt.Camera(pixel_size), step, model)
    assert np.ptp(psf.z_range) > span
    assert psf.calibration.beads.z_rmse.max() < rmse


def test_saving_spares_a_strangers_picture(tmp_path):
    picture = tmp_path / "psf.png"
    picture.write_text("mine")
    with pytest.raises(FileExistsError, match="not marked as punctum's"):
        calibrate(stack(), CAMERA, 25, "astigmatic").calibration.save(tmp_path / "psf.h5", overwrite=True)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(picture, "mine")]
