"""punctum limits, study and fit."""

import numpy as np
import pytest
import tifffile
from matplotlib.figure import Figure

import punctum as pt
from punctum.fit_figures import draw_fits, model_image
from punctum.fitting import fit_pair
from punctum.psf import Airy, BornWolf

PAPER = "--wavelength 520 --na 1.3 --pixel-size 130 --box 13 --free x,y"
COUNTS = "--pixel-size 100 --offset 100 --electrons-per-count 0.5"
CAMERA = pt.Camera(100, offset=100, electrons_per_count=0.5)
GAUSSIAN = pt.Gaussian(130)


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spots = pt.simulate_spots(GAUSSIAN, CAMERA, (9, 11), 200, seed=1, photons=1000, background=5)
    tifffile.imwrite("spots.tif", spots.astype(np.uint16))
    return lambda line: cli(*line.split())


def first_numbers(printed, title):
    return [float(line.removeprefix(title).split()[0]) for line in printed.splitlines() if line.startswith(title)]


def test_limits_are_printed_with_the_photons_for_a_target(run):
    printed = run(f"limits {PAPER} --photons 500 --target 5").out
    assert first_numbers(printed, "FLAM (ideal detector)") == [2.847, 162.1]
    assert first_numbers(printed, "PLAM (this camera)") == pytest.approx([4.219, 356.0], rel=1e-3)
    assert first_numbers(printed, "Thompson 2002")[0] == 4.124


def test_pitch_and_rates_give_the_same_limits(run):
    direct = run("limits --sigma 130 --pixel-size 65 --photons 500 --background 2")
    rates = "--pitch 6.5 --magnification 100 --photon-rate 10000 --background-rate 40 --exposure 0.05"
    assert direct.status == 0
    assert run(f"limits --sigma 130 {rates}").out == direct.out
    assert "(magnification " in run(f"limits --sigma 130 {rates} --read-noise 2 --best-pixel-size").out


def test_a_sweep_writes_a_table_and_a_plot_and_replaces_nothing(run, tmp_path):
    line = "limits --model BornWolf --wavelength 520 --na 1.3 --index 1.515 --pixel-size 100 --photons 2000"
    assert run(f"{line} --sweep z=0:400:3").status == 0
    table = pt.read("limits.csv")
    assert list(table.z) == [0, 200, 400]
    assert [table.flam_z[0], table.flam_z[2]] == [np.inf, pytest.approx(7.749, rel=2e-3)]
    assert (tmp_path / "limits.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in run(f"{line} --sweep z=0,100").err
    assert len(pt.read("limits.csv")) == 3


def test_a_sweep_is_reported_in_the_units_typed(run):
    assert run("limits --sigma 100 --sigma-y 150 --pixel-size 100 --distance 50 --sweep angle=0,90").status == 0
    table = pt.read("limits.csv")
    assert list(table.angle_degrees) == [0, 90]
    assert table.frem_distance[0] == pytest.approx(13.39134534, rel=1e-5)
    assert table.frem_distance[1] == pytest.approx(pt.theory.resolution_limit(pt.Gaussian(150), 1000, 50), rel=1e-5)


@pytest.mark.parametrize("command", ["limits", "study", "fit spots.tif --in-photons"])
@pytest.mark.parametrize(
    ("optics", "value"),
    [
        ("--wavelength 520 --na 1.45 --index 1.33", "1.45"),
        ("--model born-wolf --wavelength 520 --na 1.45 --index 1.33", "1.45"),
        ("--model gaussian --wavelength 520 --na 1.45 --index 1.33", "1.45"),
        ("--wavelength 520 --na 14", "14"),
        ("--wavelength 0.52 --na 1.3", "0.52"),
        ("--sigma -130", "-130"),
        ("--sigma 0.13", "0.13"),
        ("--sigma 130 --model airy", "130"),
        ("--model lorentz", "lorentz"),
    ],
)
def test_impossible_optics_get_one_line(run, tmp_path, command, optics, value):
    result = run(f"{command} --pixel-size 100 {optics}")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert value in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["spots.tif"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("limits --sigma 130", "--pixel-size"),
        ("limits --pixel-size 100", "--wavelength and --na"),
        ("limits --sigma 130 --pitch 6500 --magnification 60", "--pitch 6500"),
        ("limits --sigma 130 --pixel-size 100 --photon-rate 5", "--exposure"),
        ("limits --sigma 130 --pixel-size 100 --z 300", "--z 300"),
        ("limits --sigma 130 --pixel-size 100 --sweep photons", "must be like"),
        ("limits --sigma 130 --pixel-size 100 --sweep colour=1,2", "'colour'"),
        ("limits --sigma 130 --pixel-size 100 --sweep photons=0:10:5:log", "above 0"),
        ("limits --sigma 130 --pixel-size 100 --sweep photons=1:10:1e9", "1000000000"),
        ("limits --wavelength 520 --na 1.2 --index 1.33 --pixel-size 100 --sweep na=1.2,1.45", "--na 1.45"),
        ("limits --sigma 130 --pixel-size 100 --free photons --target 5", "no length"),
        ("study --figures 8", "'8'"),
        ("study --figures 1 --sweep photons=1,2", "one kind"),
        ("study --estimators best", "'best'"),
        ("study -o spots.tif", "spots.tif"),
        ("fit spots.tif --sigma 130 --pixel-size 100", "counts are not photons"),
        ("fit spots.tif --sigma 130 --pixel-size 100 --offset 100", "counts are not photons"),
        ("fit spots.tif --sigma 130 --in-photons", "--pixel-size"),
        (f"fit spots.tif --sigma 130 {COUNTS} --show 200", "spot=200"),
        (f"fit spots.tif --sigma 130 {COUNTS} --plot fits.doc", "fits.doc"),
        (f"fit spots.tif --sigma 130 {COUNTS} --initial background", "background=5"),
    ],
)
def test_bad_options_get_one_line(run, tmp_path, line, message):
    result = run(line)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["spots.tif"]


def test_the_study_writes_seven_figures_with_their_numbers(run, tmp_path):
    assert run("study --images 20").status == 0
    tables = [pt.read(path) for path in sorted((tmp_path / "study").glob("*.csv"))]
    assert len(tables) == len(list((tmp_path / "study").glob("*.png"))) == 7
    assert all((table.fits + table.dropped == 20).all() for table in tables)
    assert set(tables[2].estimator) == {"MLE, exact", "MLE, approximate", "LSQ"}
    row = tables[6].query("value == 130").iloc[0]
    assert [row.limit, row.thompson, row.flam] == pytest.approx([4.219, 4.124, 2.847], rel=3e-4)
    assert "--overwrite" in run("study --images 20 --figures 7").err


def test_a_comparison_of_ones_own(run, tmp_path):
    assert (
        run("study --fit-model gaussian --estimators lsq --free x,y --sweep photons=500,1000 --images 50").status == 0
    )
    table = pt.read("study/comparison.csv").query("parameter == 'x' and photons == 1000")
    assert list(table.predicted_scatter) == pytest.approx([3.719], rel=1e-3)
    assert (tmp_path / "study" / "comparison.png").exists()


def test_fit_writes_photons_and_a_picture(run, tmp_path):
    result = run(f"fit spots.tif --sigma 130 {COUNTS} --free x,y,photons --initial background=5")
    assert (result.status, result.err) == (0, "")
    table = pt.read("spots_fits.parquet")
    assert list(table.frame) == list(range(200))
    for name, truth in (("x", 550), ("y", 450), ("photons", 1000)):
        assert abs(table[name].mean() - truth) < 4 * table[name].sem()
    assert (tmp_path / "spots_fits.png").exists()


def test_fit_warns_of_a_camera_that_the_noise_contradicts(run):
    assert "p < 0.001" in run("fit spots.tif --sigma 130 --pixel-size 100 --offset 100 --electrons-per-count 5").err


def test_fit_of_pairs(run):
    pairs = pt.simulate_spots(Airy(520, 1.3), pt.Camera(100), (11, 11), 30, 1, photons=3000, background=2, distance=250)
    np.save("pairs.npy", pairs)
    assert run("fit pairs.npy --pair --wavelength 520 --na 1.3 --pixel-size 100 --in-photons -o out.csv").status == 0
    distance = pt.read("out.csv").distance
    assert abs(distance.mean() - 250) < 4 * distance.sem()


@pytest.mark.parametrize(
    ("psf", "solver", "truth"),
    [
        (GAUSSIAN, pt.fit, {"x": 510}),
        (BornWolf(520, 1.3, 1.515), pt.fit, {"z": -400}),
        (GAUSSIAN, fit_pair, {"distance": 300, "angle": 1}),
    ],
)
def test_the_model_of_a_fit_is_the_image_that_it_fitted(psf, solver, truth):
    image = pt.expected_image(psf, CAMERA, (9, 11), photons=5000, background=5, **truth)
    row = solver(100 + 2 * image, psf, CAMERA).iloc[0]
    np.testing.assert_allclose(model_image(row, psf, CAMERA, (9, 11)), image, rtol=5e-3)


def test_the_picture_shows_residuals_in_standard_deviations_and_failed_fits():
    camera = pt.Camera(100, offset=np.arange(3 * 81).reshape(3, 9, 9), read_noise=30, em_gain=100)
    spots = pt.simulate_spots(GAUSSIAN, camera, (9, 9), 3, seed=1, photons=2000, background=10)
    spots[1] = np.nan
    figure = Figure()
    assert draw_fits(spots, pt.fit(spots, GAUSSIAN, camera), GAUSSIAN, camera, figure=figure) is figure
    (sheet,) = figure.axes
    assert [text.get_text() for text in sheet.texts if "\n" in text.get_text()][2].startswith("spot 1: no_data")
    residuals = np.array([image.get_array() for image in sheet.images[2:10:5]])  # a spot has three images and two bars
    assert residuals.std() == pytest.approx(1, abs=4 / np.sqrt(2 * residuals.size))


def test_a_sweep_states_the_box_that_it_used(run):
    optics = "--sigma 130 --pixel-size 100 --sweep sigma=130,300"
    assert "25 x 25 pixels" in run(f"limits {optics}").out
    assert "25 x 25 pixels" in run(f"study {optics} --images 5").out
    assert pt.read("limits.csv").attrs["scene"]["box"] == 25


def test_the_options_of_a_gaussian_can_be_swept(run):
    run("limits --model gaussian --wavelength 520 --na 1.3 --pixel-size 100 --sweep wavelength=520,780 -o a.csv")
    table = pt.read("a.csv")
    assert list(table.wavelength) == [520, 780] and table.flam_x[1] == pytest.approx(1.5 * table.flam_x[0])
    run("limits --sigma 130 --sigma-y 200 --pixel-size 100 --photons 100 --sweep sigma=100,150 -o b.csv")
    np.testing.assert_allclose(pt.read("b.csv")[["flam_x", "flam_y"]], [[10, 20], [15, 20]])


def test_a_born_wolf_pair_is_said_to_have_two_distances(run):
    values = {"photons": 5000, "background": 2, "z": 0, "distance": 400, "tilt": 0.8}
    np.save("pair.npy", pt.simulate_spots(BornWolf(520, 1.3, 1.515), CAMERA, (13, 13), 1, seed=1, **values))
    optics = "--model born-wolf --wavelength 520 --na 1.3 --index 1.515"
    assert "mirror_distance" in run(f"fit pair.npy {optics} {COUNTS} --pair").out
    assert pt.read("pair_fits.parquet").mirror_distance[0] == pytest.approx(400, abs=50)
