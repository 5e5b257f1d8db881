"""Writing for other programs, and `punctum convert`."""

import json
import re
import zipfile
from contextlib import nullcontext

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

import punctum as pt
from punctum.io.tables import TableWriter, read, write

NAMES = {"thunderstorm": "a.csv", "picasso": "a.hdf5", "shareloc": "a.smlm"}
KINDS = ["2D", "3D", "counts", "bare"]
COUNTS = "the table has no photons"


def localizations(kind="2D", rows=20):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"frame": 3 + np.arange(rows) // 2, "x": random.uniform(50, 4800, rows)})
    table["y"] = random.uniform(50, 3200, rows)
    measured = ["x_error", "y_error", "photons", "photons_error", "background", "p_value"]
    extra = {"3D": ["z", "z_error", "sigma_x", "sigma_y"], "counts": ["counts", "sigma"]}.get(kind, [])
    for name in () if kind == "bare" else measured + extra:
        table[name] = random.uniform(1, 300, rows).astype(float if name == "z" else np.float32)
    if kind == "counts":
        table[["photons", "photons_error", "background"]] *= np.float32("nan")
    if kind != "bare":
        table["status"] = pd.Categorical(["ok"] * rows, ["edge", "ok"])
        table["cell"] = pd.Series(np.resize(["=left", "right"], rows), dtype=object)
        table["cluster"], table["chosen"] = np.arange(rows, dtype=np.int32) - 1, np.arange(rows) % 3 == 0
    movie = {"name": "cell.tif", "shape": [100, 32, 48], "frame_time": None}
    table.attrs = {"camera": {"pixel_size": 100.0}, "psf": {"type": "gaussian", "sigma": 130.0}, "movie": movie}
    return table


def written(table, folder, format):
    write(table, folder / NAMES[format], format)
    return folder / NAMES[format]


@pytest.mark.filterwarnings(f"ignore:{COUNTS}")
@pytest.mark.parametrize("rows", [20, 0])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", NAMES)
def test_the_same_table_comes_back(tmp_path, format, kind, rows):
    table = localizations(kind, rows)
    back = read(written(table, tmp_path, format))
    pd.testing.assert_frame_equal(back, table, rtol=1e-6, atol=1e-4)
    assert back.attrs == table.attrs


@pytest.mark.parametrize("format", NAMES)
def test_chunks_make_the_same_file(tmp_path, format):
    table = localizations()
    with TableWriter(tmp_path / NAMES[format], format) as writer:
        writer.append(table[:7])
        writer.append(table[7:])
        writer.attrs = table.attrs
    pd.testing.assert_frame_equal(read(tmp_path / NAMES[format]), table, rtol=1e-6, atol=1e-4)


def test_thunderstorm_gets_plain_numbers_and_frames_from_1(tmp_path):
    table = pd.DataFrame({"frame": [0, 1], "x": [1.5, 2e10], "y": [1e-7, 3], "x_error": 2.0, "y_error": 4.0})
    table["score"] = [np.nan, -np.inf]
    assert written(table, tmp_path, "thunderstorm").read_text().splitlines() == [
        '"frame","x [nm]","y [nm]","uncertainty_xy [nm]","uncertainty [nm]","x_error [nm]","y_error [nm]","score"',
        "1,1.5,0.0000001,3,3,2,4,NaN",
        "2,20000000000,3,3,3,2,4,-Infinity",
    ]


def as_the_other_program_sees(path):
    if path.suffix == ".csv":
        return pd.read_csv(path)
    with h5py.File(path) as file:
        return pd.DataFrame(file["locs"][()])


def without_our_note(path):
    """As the other program saves it again."""
    if path.suffix == ".csv":
        path.with_suffix(".csv.json").unlink()
    else:
        with h5py.File(path, "a") as file:
            del file["punctum"]
    return path


@pytest.mark.parametrize(("format", "signal"), [("thunderstorm", "intensity [ADU]"), ("picasso", "photons")])
def test_counts_are_the_signal_and_are_marked_as_counts(tmp_path, format, signal):
    table = localizations("counts")
    with pytest.warns(UserWarning, match=COUNTS) if format == "picasso" else nullcontext():
        path = written(table, tmp_path, format)
    assert_allclose(as_the_other_program_sees(path)[signal], table["counts"], rtol=1e-6)
    assert format != "picasso" or "camera counts" in (tmp_path / "a.yaml").read_text()
    back = read(without_our_note(path))
    assert "photons" not in back
    for name in ("frame", "x", "y", "x_error", "y_error", "counts"):
        assert_allclose(back[name], table[name], rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize("format", ["thunderstorm", "picasso"])
def test_what_is_not_known_is_not_written_as_zero(tmp_path, format):
    path = written(localizations("bare"), tmp_path, format)
    assert (as_the_other_program_sees(path) > 0).all(axis=None)  # older versions of Picasso drop an error of 0
    assert not {"photons", "background", "x_error"} & set(read(without_our_note(path)))


@pytest.mark.parametrize("kind", ["astigmatic", "spline"])
@pytest.mark.parametrize(
    ("format", "names", "unit"), [("thunderstorm", ["sigma1 [nm]", "sigma2 [nm]"], 1), ("picasso", ["sx", "sy"], 100)]
)
def test_a_table_in_3d_gets_the_widths_of_its_psf_at_each_z(tmp_path, kind, format, names, unit):
    truth = pt.Astigmatic(130, 140, 200, 400)
    samples = pt.expected_image(truth, pt.Camera(100), (21, 21), photons=1, z=np.arange(-500, 501, 25))
    table = localizations().assign(z=np.linspace(-480, 480, 20))
    table.attrs["psf"] = (pt.Spline(samples, 25) if kind == "spline" else truth).describe()
    path = written(table, tmp_path, format)
    assert_allclose(unit * as_the_other_program_sees(path)[names].T, truth.gaussian_widths(table["z"]), rtol=0.01)
    assert list(read(path)) == list(table)


def test_every_version_of_thunderstorm_finds_its_columns(tmp_path):
    table = localizations().assign(y_error=lambda rows: rows["x_error"])
    path = written(table, tmp_path, "thunderstorm")
    seen = pd.read_csv(path)
    for name in ("uncertainty [nm]", "uncertainty_xy [nm]"):
        assert_allclose(seen[name], table["x_error"], rtol=1e-6)
    assert_allclose(seen["bkgstd [photon]"] ** 2, table["background"], rtol=1e-6)
    assert list(read(path)) == list(table)
    assert not [name for name in read(without_our_note(path)) if "uncertainty" in name]


def test_a_sidecar_replaces_only_a_tables_own(tmp_path):
    table = localizations()
    for name, sidecar in (("keep.hdf5", "keep.yaml"), ("keep.csv", "keep.csv.json")):
        (tmp_path / name).write_text("old")
        (tmp_path / sidecar).write_text('{"laser": 640}')
        with pytest.raises(FileExistsError, match=f"{sidecar} exists and is not marked"):
            write(table, tmp_path / name, overwrite=True)
        assert (tmp_path / sidecar).read_text() == '{"laser": 640}'
    (tmp_path / "keep.yaml").write_text("Frames: 9\nHeight: 32\nWidth: 32\n")  # as Picasso leaves it
    for _ in range(2):
        write(table, tmp_path / "keep.hdf5", overwrite=True)


def test_an_old_sidecar_does_not_change_thunderstorms_own_file(tmp_path):
    path = written(localizations(), tmp_path, "thunderstorm")
    header = "frame,x [nm],y [nm],sigma [nm],intensity [photon],offset [photon],uncertainty_xy [nm]"
    path.write_text(f"{header}\n1,10,20,150,900,5,7\n")
    assert read(path).loc[0, ["frame", "x", "sigma", "photons", "x_error"]].tolist() == [0, 10, 150, 900, 7]


def test_picasso_gets_pixels_from_the_first_centre(tmp_path):
    table = localizations("3D")
    with h5py.File(written(table, tmp_path, "picasso")) as file:
        locs, embedded = file["locs"][()], json.loads(file["metadata"][()])
    assert (locs["frame"].dtype, locs["x"].dtype, locs["frame"][0]) == ("uint32", "float32", 3)
    expected = {"x": table.x / 100 - 0.5, "lpy": table.y_error / 100, "z": table.z, "lpz": table.z_error}
    for name, values in expected.items():
        assert_allclose(locs[name], values, rtol=1e-6)
    assert embedded == [yaml.safe_load((tmp_path / "a.yaml").read_text())]
    assert [embedded[0][key] for key in ("Frames", "Height", "Width", "Pixelsize")] == [100, 32, 48, 100]


def test_what_picasso_would_drop_is_avoided_or_counted(tmp_path):
    table = localizations()
    table.loc[0, "p_value"], table.loc[1, "x"], table.loc[2, "x"] = np.nan, -30, 9000
    with pytest.warns(UserWarning) as caught:
        back = read(written(table, tmp_path, "picasso"))
    assert re.fullmatch("not written.*: p_value", str(caught[0].message))
    assert "skip 1 of 20, in which x is" in str(caught[1].message)
    assert_allclose(back.x, table.x, atol=1e-3)
    assert yaml.safe_load((tmp_path / "a.yaml").read_text())["Width"] == 90


def test_picasso_needs_a_pixel_size_and_leaves_a_raw_movies_header_alone(tmp_path):
    table = pd.DataFrame({"x": [100.0], "y": [100.0], "bg": [3]})
    with pytest.raises(ValueError, match=r"a\.hdf5: .*pixel_size"):
        write(table, tmp_path / "a.hdf5")
    assert not list(tmp_path.iterdir())
    write(table, tmp_path / "a.hdf5", pixel_size=100)
    assert read(tmp_path / "a.hdf5").iloc[0].to_dict() == {"x": 100, "y": 100, "bg_original": 3}
    (tmp_path / "a.raw").touch()
    with pytest.raises(ValueError, match=r"would replace a\.yaml"):
        write(table, tmp_path / "a.hdf5", pixel_size=100, overwrite=True)


@pytest.mark.parametrize("format", NAMES)
def test_writing_leaves_the_table_as_it_was(tmp_path, format):
    write(table := localizations("3D"), tmp_path / NAMES[format], format)
    pd.testing.assert_frame_equal(table, localizations("3D"), check_exact=True)


def test_shareloc_gets_its_four_types_and_strict_json(tmp_path):
    table = localizations("3D")
    table.attrs["measured"] = np.nan
    with zipfile.ZipFile(written(table, tmp_path, "shareloc")) as archive:
        manifest = json.loads(archive.read("manifest.json"), parse_constant=pytest.fail)
    [layout] = manifest["formats"].values()
    assert set(layout["dtype"]) == {"uint8", "uint32", "float32", "float64"}
    assert layout["headers"][:5] == ["frame", "x", "y", "z", "x_precision"]
    assert layout["units"][:5] == ["frame", "nm", "nm", "nm", "nm"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_picasso_loads_every_row(tmp_path, kind):
    picasso = pytest.importorskip("picasso.io")
    table = localizations(kind)
    locs, info = picasso.load_locs(str(written(table, tmp_path, "picasso")))
    assert_allclose((locs[["x", "y"]] + 0.5) * info[0]["Pixelsize"], table[["x", "y"]], rtol=1e-6)
    assert locs.frame.tolist() == table.frame.tolist()

    picasso.save_locs(str(tmp_path / "again.hdf5"), locs, info)
    if kind in ("counts", "bare"):  # Picasso exchanges CSV only with photons
        return
    picasso.export_thunderstorm(str(tmp_path / "again.csv"), locs, info)
    for name in ("again.hdf5", "again.csv"):
        back = read(tmp_path / name, pixel_size=100)
        assert_allclose(back[["frame", "x", "y"]], table[["frame", "x", "y"]], rtol=1e-5)

    picasso.import_ts(str(written(table, tmp_path, "thunderstorm")), 100.0)
    imported, _ = picasso.load_locs(str(tmp_path / "a_locs.hdf5"))
    assert_allclose(np.sort(imported.x) * 100, np.sort(table.x), rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_locan_loads_every_row(tmp_path, kind):
    locan = pytest.importorskip("locan")
    table = localizations(kind)
    for format, load, first in (
        ("shareloc", locan.load_SMLM_file, 0),
        ("thunderstorm", locan.load_thunderstorm_file, 1),
    ):
        loaded = load(written(table, tmp_path, format))
        assert_allclose(loaded.coordinates, table.filter(["x", "y", "z"]), rtol=1e-6)
        assert (loaded.data.frame - first).tolist() == table.frame.tolist()
        if kind in ("2D", "3D"):
            assert_allclose(loaded.data.intensity, table.photons, rtol=1e-6)


def test_convert_filters_and_names_what_it_read(cli, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.hdf5"
    source.write_text("frame,x [nm],y [nm],intensity [photon]\n1,150,250,400\n2,350,450,600\n9,350,450,700\n")
    result = cli("convert", source, output, "--pixel-size", 100, "--where", "photons>500", "--where", "frame<5")
    assert (result.status, result.out) == (0, f"{output}: 1 of 3 rows from ThunderSTORM\n")
    assert read(output).iloc[0].to_dict() == {"frame": 1, "x": 350, "y": 450, "photons": 600}
    assert cli("convert", output, tmp_path / "back.csv", "--format", "thunderstorm").status == 0
    assert pd.read_csv(tmp_path / "back.csv").iloc[0, :3].tolist() == [2, 350, 450]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.csv"], "is one of the inputs"),
        (["in.csv", "--overwrite"], "is one of the inputs"),
        (["out.csv", "--where", "photons>5"], "names no column"),
        (["out.xlsx"], "names no format"),
        (["out.csv", "--format", "smap"], "--format 'smap'"),
        (["out.hdf5"], "--pixel-size"),
        (["out.hdf5", "--pixel-size", "-3"], "--pixel-size -3"),
    ],
)
def test_convert_refuses_in_one_line_and_loses_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("x_nm,y_nm\n1,2\n")
    result = cli("convert", "in.csv", *arguments)
    assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"in.csv": "x_nm,y_nm\n1,2\n"}


@pytest.mark.parametrize("format", NAMES)
def test_whole_nanometres_come_back_exactly(format, tmp_path):
    table = localizations("bare", 200).astype(np.int64)
    write(table, tmp_path / NAMES[format], format)
    pd.testing.assert_frame_equal(read(tmp_path / NAMES[format]), table)


@pytest.mark.parametrize("format", NAMES)
def test_a_file_that_could_not_be_read_back_is_not_written(format, tmp_path):
    table = localizations("bare")
    with pytest.raises(ValueError, match=r"2 row\(s\) have no frame"):
        write(table.assign(frame=table.frame.where(table.frame != 4)), tmp_path / NAMES[format], format)
    assert not list(tmp_path.iterdir())
