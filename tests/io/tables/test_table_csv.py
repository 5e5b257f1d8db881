"""Our CSV as people save it again."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

from punctum.io.tables import read, write

CLEAN = """frame,x,y,x_error,y_error,status,area,note
0,80.125,0.5,1.5,nan,"ok",0.25,"'=1; 2"
1200,1234.75,20480,0.25,0.000025,"ok",3,"a ""b"", µ"
"""
TABLE = pd.DataFrame(
    {
        "frame": [0, 1200],
        "x": [80.125, 1234.75],
        "y": [0.5, 20480],
        "x_error": np.array([1.5, 0.25], "float32"),
        "y_error": np.array([np.nan, 2.5e-5], "float32"),
        "status": pd.Categorical(["ok", "ok"]),
        "area": [0.25, 3],
        "note": ["=1; 2", 'a "b", µ'],
    }
)


def resave(cell=str, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(map(cell, row) for row in csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


def comma(cell):
    return cell.replace(".", ",")


def wrap(line):
    return '"' + line.replace('"', '""') + '"\n'


HEADER, ROWS = CLEAN.split("\n", 1)
RESAVED = {
    "clean": CLEAN,
    "crlf": resave(),
    "cr": resave(lineterminator="\r"),
    "no last line break": CLEAN.rstrip(),
    "bom": "\ufeff" + resave(quoting=csv.QUOTE_ALL),
    "semicolons": resave(delimiter=";"),
    "tabs": resave(delimiter="\t"),
    "decimal comma": resave(comma, delimiter=";"),
    "quoted decimal comma": resave(comma),
    "letter case": CLEAN.replace("frame,x,y,x_error", "FRAME, X ,Y,X Error"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,,,\n  \n,,\n"),
    "quoted empty row": CLEAN + ",".join(['""'] * 8),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": 'Cell 3, "x and y,,,\nsep=,\n\n' + CLEAN,
    "requoted header": wrap(HEADER.replace(",x,", ',"x",')) + ROWS,
    "requoted rows": "".join(map(wrap, CLEAN.splitlines())),
    "float frames": CLEAN.replace("\n0,", "\n0.0,").replace("1200,", "1.2E+03,"),
    "empty for nan": CLEAN.replace("nan", ""),
    "NA for nan": CLEAN.replace("nan", "NA"),
    "requoted names": ",".join(f'"""{name}"""' for name in HEADER.split(",")) + "\n" + ROWS,
    "commented header": "# " + CLEAN,
    "padded rows alone": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "total": CLEAN + "Total,1314.875,,,,,,\n",
    "padding": CLEAN.replace(',"ok",', ' , "ok", '),
}


@pytest.fixture(params=["with sidecar", "alone"])
def reread(request, tmp_path):
    path = tmp_path / "cell.csv"
    if request.param == "with sidecar":
        write(TABLE, path)

    def reread(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read(path)

    return reread


def test_the_file_is_plain_and_reads_without_its_sidecar(tmp_path):
    write(TABLE, tmp_path / "cell.csv")
    assert (tmp_path / "cell.csv").read_text(encoding="utf-8") == CLEAN
    (tmp_path / "cell.csv.json").unlink()
    assert read(tmp_path / "cell.csv").attrs == {}


@pytest.mark.parametrize("variant", RESAVED)
def test_a_resaved_file_gives_the_same_table(reread, variant):
    pd.testing.assert_frame_equal(reread(RESAVED[variant]), TABLE, check_exact=True)


def test_edited_columns_and_categories_are_kept(reread):
    table = reread("y,x,x_error,y_error,status,cell\n1,2,3,4,doubtful,7\n")
    assert table.iloc[0].to_dict() == {"y": 1, "x": 2, "x_error": 3, "y_error": 4, "status": "doubtful", "cell": 7}


@pytest.mark.parametrize("ending", ["", "\n", "\r\n,,,,,,,\r\n"])
def test_a_header_alone_is_a_table_without_rows(reread, ending):
    table = reread(HEADER + ending)
    assert (len(table), list(table), table.frame.dtype) == (0, list(TABLE), "int64")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1200", '"1,200"'), "both commas (1,200) and points"),
        (resave(comma, delimiter=";").replace("1200", "1.200"), "and points (1.200)"),
        ("x;y;x_error;y_error\n1,234;12,500;1;1\n", "1,234 could mark decimals or thousands"),
        (CLEAN.replace("1200", "12.5"), "'frame' has '12.5' in data row 2"),
        (CLEAN.replace("1200", ""), "'frame' has no value in data row 2"),
        (CLEAN.replace("80.125", "#DIV/0!"), "'x' has '#DIV/0!' in data row 1"),
        (CLEAN + CLEAN, "'frame' has 'frame' in data row 3"),
        (CLEAN + "7,8.5", "2 cells under 8 column names: '7,8.5'"),
        ("x,y,x_error,y_error\n1,5,2,5,1,1\n", "6 cells under 4 column names"),
        (CLEAN.replace("area", "X"), "'x' twice"),
        ("", "empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(reread, text, cause):
    with pytest.raises(ValueError, match=rf"cell\.csv: .*{re.escape(cause)}.*$"):
        reread(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused(reread, encoding):
    with pytest.raises(ValueError, match=r"Windows-1252 or UTF-16.*CSV UTF-8"):
        reread(CLEAN, encoding)


@pytest.mark.parametrize(
    "text",
    [
        '"id","frame","x [mils]","y [mils]"\n1,1,2,3\n',
        "frame,x,y,photons,sx,sy,bg,lpx,lpy\n0,1,2,3,4,5,6,7,8\n",  # in pixels
        ROWS,
        "\n\n",
    ],
)
def test_an_unknown_layout_is_refused_even_beside_an_old_sidecar(reread, text):
    with pytest.raises(ValueError, match=r"unknown layout|'mils'|does not state the unit|empty"):
        reread(text)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"format_version": "1"}',
        '{"format_version": 1, "attrs": {}, "columns": {"x": {"dtype": "real"}}}',
    ],
)
def test_a_damaged_sidecar_is_named(tmp_path, text):
    (tmp_path / "cell.csv").write_text("x,y\n1,2\n")
    (tmp_path / "cell.csv.json").write_text(text)
    with pytest.raises(
        ValueError, match=r"cell\.csv\.json: (not a valid description|its format version '1' is not a whole)"
    ):
        read(tmp_path / "cell.csv")


def test_no_text_starts_as_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@A1", "\t1", " =1"]
    write(pd.DataFrame({"=name": texts, "label": pd.Categorical(texts)}), tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").to_dict("list") == {
        name: ["'" + text for text in texts] for name in ("'=name", "label")
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"a": [[1]]}, "write Parquet"),
        ({"a": pd.Series([pd.Timestamp(0, tz="UTC")], dtype=object)}, "write Parquet"),
        ({"a\nb": [1]}, "cannot head a CSV"),
    ],
)
def test_what_a_csv_cannot_hold_is_refused(tmp_path, table, cause):
    with pytest.raises(ValueError, match=cause):
        write(pd.DataFrame(table), tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
