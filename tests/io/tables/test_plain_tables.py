"""Tables of no known program. Unless a test says otherwise, they hold one spot at x=3050, y=1050 nm."""

import io

import pandas as pd
import pytest

from punctum.errors import InputError, InputTypeError, MissingArgument
from punctum.io.tables import read, write

SPOT = {"x": 3050, "y": 1050}


@pytest.fixture
def opened(tmp_path):
    def opened(text, encoding="utf-8", **options):
        (tmp_path / "table.txt").write_text(text, encoding)
        table = read(tmp_path / "table.txt", **options)
        assert len(table) == 1
        return pytest.approx(table.iloc[0].to_dict())

    return opened


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("x_nm,y_nm\n3050,1050\n", {}),
        ("id\tX\tY\n-\tµm\t(nm)\n4\t3.05\t1050\n", {"id": 4}),
        ("x\uff08nm\uff09,y\uff08nm\uff09\n3050,1050\n", {}),
        ("x (um),y (um),z (nm)\n3.05,1.05,-250\n", {"z": -250}),
        ("X [µm];Y/μm;Z in microns\n3,05;1,05;-0,25\n", {"z": -250}),
        ("Position X (mm),y_pos [Å]\n0.00305,10500\n", {}),
        ("x_px,y_px,x (nm),y (nm)\n1,2,3050,1050\n", {"x_px": 1, "y_px": 2}),
        ("# x_nm y_nm frame\n  3050.0   1050.0  4\n", {"frame": 4}),
        ("x [nm] y [nm] intensity [photons]\n3050 1050 900\n", {"photons": 900}),
        ('"x [nm]","y [nm]","intensity [photons]"\n3050,1050,900\n', {"photons": 900}),
        ("x_nm,y_nm,intensity (counts),intensity [a.u.]\n3050,1050,900,7\n", {"counts": 900, "intensity [a.u.]": 7}),
        ("x_nm,y_nm,uncertainty_um,precision\n3050,1050,0.01,7\n", {"x_error": 10, "y_error": 10, "precision": 7}),
        ('x_nm, y_nm, channel, cell\n3050, 1050, red, "a b"\n', {"channel": "red", "cell": "a b"}),
        ("id,x_nm,y_nm\n7,3050,1050\n\nTotal,3050,1050\nMean:,3050,1050\nSD\n", {"id": 7}),
        ('"""x [nm]""","""y [nm]"""\n3050,1050\n', {}),
    ],
)
def test_units_are_read_from_the_header(opened, text, others):
    assert opened(text) == SPOT | others


@pytest.mark.parametrize("text", ["frame,x,y,photons\n4,30.5,10.5,900\n", "id,Area,X,Y\n1,9,30.5,10.5\n"])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_no_unit_is_assumed(tmp_path, text, name):
    table = pd.read_csv(io.StringIO(text))
    path = tmp_path / name
    table.to_csv(path, index=False) if name == "a.csv" else table.to_parquet(path)
    with pytest.raises(MissingArgument, match="does not state the unit") as caught:
        read(path)
    assert caught.value.argument.name == "unit"
    assert read(path, unit="pixels", pixel_size=100).iloc[0][["x", "y"]].to_dict() == SPOT


def test_z_is_in_nm_beside_pixels_and_else_in_the_given_unit(opened):
    text = "x,y,z,z_error,sigma\n{},{},{},2,1.5\n"
    in_pixels = opened(text.format(30.5, 10.5, -250), unit="px", pixel_size=100)
    assert in_pixels == SPOT | {"z": -250, "z_error": 2, "sigma": 150}
    assert opened(text.format(3.05, 1.05, -0.25), unit="um") == SPOT | {"z": -250, "z_error": 2000, "sigma": 1500}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("u,v,N\n3.05,1.05,900\n", {"columns": {"u": "x [um]", "V": "y_um", 3: "photons"}}),
        ("u,v,N\n3.05,1.05,900\n", {"columns": "u=x, v=y, N=photons", "unit": "um"}),
        ("Cell 3\nu (um);v (um);N\n3,05;1,05;900\n", {"columns": "x,y,photons"}),
        ("7 3.05 1.05 900\n", {"columns": ["-", "x [um]", "y [um]", "photons"]}),
        ("x [nm],y [nm],N\n3050,1050,900\n", {"columns": {"N": "photons"}}),
        ("x [nm],y [nm],N\n1050,3050,900\n", {"columns": "y,x,photons"}),
        ("x [mils],y [mils],photons\n3050,1050,900\n", {"columns": "1=x [nm],2=y [nm]"}),
    ],
)
def test_the_user_can_name_any_column(opened, text, options):
    assert opened(text, **options) == SPOT | {"photons": 900}


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x [nm],y [nm],z [mils]\n1,2,3\n", {}, r"'z \[mils\]' is in 'mils'"),
        ("x [um],y [um],z\n1,2,3\n", {}, "does not state the unit of z"),
        ("x_nm,y_nm,photons [kHz]\n1,2,3\n", {}, "'kHz'"),
        ("1,2,3\n", {"unit": "nm"}, "without x and y.*columns"),
        ("1,2,3\n", {"columns": "x,y"}, "2 names for 3 columns"),
        ("u,v\n1,2\n", {"columns": "u=x,w=y"}, "'w', which is not in the file"),
        ("x [µm],y [µm]\n1,2\n", {"encoding": "cp1252"}, "Windows-1252"),
        ("x_µm,y_µm\n1,2\n", {"encoding": "cp1252"}, "Windows-1252"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(opened, text, options, cause):
    with pytest.raises(InputError, match=cause):
        opened(text, **options)


def test_our_own_tables_take_no_names_and_keep_a_last_row_called_total(tmp_path):
    table = pd.DataFrame({"movie": [" a", "total"], "x": [1.0, 2.0]})
    write(table, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read(tmp_path / "a.csv"), table)
    with pytest.raises(InputError, match="columns has no use"):
        read(tmp_path / "a.csv", columns={"movie": "y"})
    with pytest.raises(InputTypeError, match="list of names"):
        read(tmp_path / "a.csv", columns=3)


def test_convert_takes_the_names(cli, tmp_path):
    (tmp_path / "a.csv").write_text("u,v\n3.05,1.05\n")
    assert "--columns" in cli("convert", tmp_path / "a.csv", tmp_path / "a.parquet").err
    cli("convert", tmp_path / "a.csv", tmp_path / "a.parquet", "--columns", "u=x [um],v=y [um]")
    assert read(tmp_path / "a.parquet").iloc[0].to_dict() == pytest.approx(SPOT)


@pytest.mark.parametrize(
    "text",
    [
        " ,X,Y\n1,3.05,1.05\nMean,3.05,1.05\nSD,0,0\nMin,3.05,1.05\nMax,3.05,1.05\n",
        " ,Label,X,Y\n1,a.tif,3.05,1.05\n2,Mean,3.05,1.05\n3,SD,0,0\n4,Min,3.05,1.05\n5,Max,3.05,1.05\n",
        "X,Y,\n3.05,1.05,\n3.05,1.05,Total\n",
        "id,X,Y\n1,3.05,1.05\n\nAverage:,3.05,1.05\nStd. Dev.,0,0\nN,1,1\n",
        "protein,X,Y\nMax,3.05,1.05\n",
        "X,Y,quality\n3.05,1.05,average\n",
    ],
    ids=["ImageJ", "ImageJ with labels", "named at the right", "typed", "a label", "a remark"],
)
def test_summaries_are_left_out_and_rows_are_not(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    assert read(path, unit="um")[["x", "y"]].to_dict("records") == [pytest.approx(SPOT)]


def test_a_time_is_no_frame_and_a_background_may_be_per_pixel(opened):
    text = "frame (ms),x_nm,y_nm,background [photons/pixel]\n50,3050,1050,7\n"
    assert opened(text) == SPOT | {"frame (ms)": 50, "background": 7}


@pytest.mark.parametrize("header", ["x_nm,y_nm,p,q,Channel", "x,y,x_error,y_error,channel"])
def test_a_channel_in_another_letter_case_is_the_same(tmp_path, header):
    rows = [f"1,2,9,9,{label}" for label in ("green", "GREEN", "Red", " Green", "red")]
    (path := tmp_path / "table.csv").write_text("\n".join([header, *rows]))
    assert read(path)["channel"].tolist() == ["green", "green", "Red", "green", "Red"]


def test_only_labels_that_we_did_not_write_are_respelled(tmp_path):
    labels = pd.Categorical(["a", "A", "green", "Total"])
    write(pd.DataFrame({"x": 1.0, "y": 2.0, "channel": labels}), path := tmp_path / "table.csv")
    path.write_text(path.read_text().replace("green", "GREEN"))
    assert read(path)["channel"].tolist() == labels.tolist()


@pytest.mark.parametrize("name", ["lab.csv", "lab.parquet"])
def test_our_names_do_not_make_pixels_nanometres(tmp_path, name):
    table = pd.DataFrame({"x": [30.5], "y": 10.5, "x_error": 0.08, "y_error": 0.08})
    (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
    with pytest.raises(MissingArgument, match="does not state the unit"):
        read(tmp_path / name)
    assert read(tmp_path / name, unit="px", pixel_size=100)["x"][0] == pytest.approx(3050)
