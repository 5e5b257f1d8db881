import json
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from punctum.io.tables import TableWriter, read, write

FILES = Path(__file__).parents[2] / "released" / "0.1.0"


@pytest.fixture(params=["parquet", "csv"])
def path(request, tmp_path):
    return tmp_path / f"table.{request.param}"


def localizations():
    """The content of the version-1 files."""
    table = pd.DataFrame(
        {
            "frame": np.array([0, 12, 70000], "int64"),
            "x": [80.125, 1234.5678901234567, 655359.999],
            "y": [0.1, 20480.0, 655000.25],
            "x_error": np.array([1.5, 0.1, 12.3], "float32"),
            "y_error": np.array([1.25, np.nan, 11.7], "float32"),
            "photons": np.array([1000, 250.5, 1e5], "float32"),
            "p_value": np.array([0.5, 1e-30, 1], "float32"),
            "iterations": np.array([3, 4, 20], "int32"),
            "status": pd.Categorical(["ok", "ok", "at_bound"], ["ok", "not_converged", "at_bound"]),
            "note": ["=1+1", 'a "b", 5 µm', None],
        }
    )
    table.attrs = {"camera": {"pixel_size": 160.0, "em_gain": None}, "settings": {"box": [7, 9]}, "version": "0.1.0"}
    return table


def assert_same(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert actual.attrs == expected.attrs


def round_trip(table, path):
    write(table, path, overwrite=True)
    return read(path)


@pytest.mark.parametrize("rows", [3, 1, 0])
def test_round_trip(path, rows):
    table = localizations()[:rows]
    assert_same(round_trip(table, path), table)


@pytest.mark.parametrize("name", ["table_v1.parquet", "table_v1.csv"])
def test_files_of_version_1_still_open(name):
    assert_same(read(FILES / name), localizations())


COLUMNS = {
    "bool": pd.Series([True, False]),
    "uint64": pd.Series([0, 2**64 - 1], dtype="uint64"),
    "int8": pd.Series([-128, 127], dtype="int8"),
    "float16": pd.Series([0.1, np.nan], dtype="float16"),
    "infinite": pd.Series([np.inf, -np.inf]),
    "Int64": pd.Series([2**62 + 1, None], dtype="Int64"),
    "Float32": pd.Series([0.1, None], dtype="Float32"),
    "boolean": pd.Series([True, None], dtype="boolean"),
    "string": pd.Series(["", None], dtype="string"),
    "text_like_numbers": pd.Series(["007", "nan"]),
    "object": pd.Series(["NA", None], dtype=object),
    "object_flags": pd.Series([True, None], dtype=object),
    "nothing": pd.Series([None, None], dtype=object),
    "numbered": pd.Series(pd.Categorical([3, None], [5, 3], ordered=True)),
    "formulas": pd.Series(pd.Categorical(["-a", None], ["=b", "-a"])),
    "time": pd.Series(pd.to_datetime(["2024-01-02 03:04:05.678", None])),
    "zoned": pd.Series(pd.to_datetime(["2024-01-02 03:04:05", None]).tz_localize("UTC")),
    "duration": pd.Series(pd.to_timedelta([1.5, None], unit="s")),
}


@pytest.mark.parametrize("rows", [2, 0])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_the_users_keeps_its_type(path, name, rows):
    for table in pd.DataFrame({"x": [1.0, 2.0], name: COLUMNS[name]}), pd.DataFrame({name: COLUMNS[name]}):
        assert_same(round_trip(table[:rows], path), table[:rows])


@given(st.lists(st.tuples(st.floats(), st.floats(width=32), st.text(), st.text("'=-@ \t\r\n\",;a")), min_size=1))
def test_any_number_and_any_text_comes_back(path, rows):
    table = pd.DataFrame(rows, columns=["x", "y", "X", '=a,"b"']).astype({"y": "float32"})
    assert_same(round_trip(table, path), table)


def test_the_result_can_be_changed_in_place(path):
    table = round_trip(localizations(), path)
    table.loc[0, ["frame", "x", "status"]] = [5, 1.0, "at_bound"]
    assert table.loc[0, ["frame", "x", "status"]].tolist() == [5, 1.0, "at_bound"]


def test_big_endian_and_strided_arrays_are_written(path):
    with TableWriter(path) as writer:
        writer.append({"x": np.array([1, 2], ">f8"), "y": np.arange(4.0)[::2]})
    assert_same(read(path), pd.DataFrame({"x": [1.0, 2.0], "y": [0.0, 2.0]}))


def test_only_a_named_index_is_saved(path):
    table = localizations()
    assert_same(round_trip(table[1:], path), table[1:].reset_index(drop=True))
    assert_same(round_trip(table.set_index("frame"), path), table)


def test_attrs_become_plain_json(path):
    table = localizations()
    table.attrs = {"a": (np.float32(0.5), np.int64(2), np.True_), "b": {np.int8(1): Path("m.tif")}, "c": np.eye(1)}
    table.attrs["d"] = np.nan
    attrs = round_trip(table, path).attrs
    assert np.isnan(attrs.pop("d"))
    assert attrs == {"a": [0.5, 2, True], "b": {"1": "m.tif"}, "c": [[1.0]]}


def test_the_format_comes_from_the_argument_or_the_extension(tmp_path):
    for name, format in ("a.CSV", None), ("b.Parquet", None), ("c.txt", "csv"), ("d.csv", "parquet"):
        write(localizations(), tmp_path / name, format)
        assert (tmp_path / name).read_bytes()[:4] == (b"fram" if name[0] in "ac" else b"PAR1")
        assert_same(read(tmp_path / name), localizations())
    for name, format in ("e.xlsx", None), ("e.csv", "excel"):
        with pytest.raises(ValueError, match=f"{name}.*parquet.*csv"):
            TableWriter(tmp_path / name, format)


@pytest.mark.parametrize("taken", ["a.csv", "a.csv.json"])
def test_the_writer_checks_all_its_files_at_once(tmp_path, taken):
    (tmp_path / taken).write_text("old")
    with pytest.raises(FileExistsError, match=re.escape(f"{taken} exists")):
        TableWriter(tmp_path / "a.csv")


def test_chunks_are_gathered_and_their_arrays_may_be_reused(path):
    sizes = [0, *[1] * 300, 100_000, 0, 40_000, 7]
    buffer, start = np.empty(100_000), 0
    with TableWriter(path) as writer:
        for size in sizes:
            buffer[:size] = np.arange(start, start + size)
            writer.append({"x": buffer[:size]})
            start += size
        writer.attrs["rows"] = start
        assert not path.exists()
        assert sum(file.stat().st_size for file in path.parent.iterdir()) > 500_000  # rows do not pile up in memory
    table = read(path)
    np.testing.assert_array_equal(table.x, np.arange(sum(sizes)))
    assert table.attrs == {"rows": sum(sizes)}
    assert path.suffix == ".csv" or pq.read_metadata(path).num_row_groups == 2


def test_chunks_may_differ_in_column_order_text_width_and_categories(path):
    with TableWriter(path) as writer:
        writer.append({"x": np.array([])})
        writer.append({"note": np.array(["a"]), "status": pd.Categorical(["ok"])})
        writer.append({"status": pd.Categorical(["bad"]), "note": np.array(["longer"])})
    expected = pd.DataFrame({"note": ["a", "longer"], "status": pd.Categorical(["ok", "bad"], ["ok", "bad"])})
    assert_same(read(path), expected)


def test_a_writer_without_chunks_leaves_an_empty_table(path):
    with TableWriter(path) as writer:
        pass
    assert read(path).to_dict("list") == {"x": [], "y": []}
    with pytest.raises(ValueError, match="only inside"):
        writer.append(localizations())


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [
        ({"y": np.ones(2)}, r"columns \['y'\]"),
        ({"x": np.ones(2, "float32")}, "'x' is float32.*was float64"),
        ({"x": np.ones(2), "y": np.ones(3)}, "differ in length"),
        ({"x": np.ones((2, 2))}, "column 'x'"),
        ({"x": np.array(["a", 1], object)}, "column 'x'"),
        ({"x": pd.cut([1, 2], 2)}, "categories must be text or numbers"),
        ({0: np.ones(2)}, "rename 0"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "rename 'x'"),
        ({}, "no columns"),
    ],
)
def test_a_bad_chunk_is_named_and_leaves_no_file(path, chunk, cause):
    with pytest.raises(ValueError, match=f"{path.name}: .*{cause}"), TableWriter(path) as writer:
        writer.append({"x": np.ones(2)})
        writer.append(chunk)
    assert not list(path.parent.iterdir())


def test_an_interrupt_or_bad_attrs_keep_the_old_table(path):
    write(localizations(), path)
    before = set(path.parent.iterdir())
    with pytest.raises(KeyboardInterrupt), TableWriter(path, overwrite=True) as writer:
        writer.append({"x": np.ones(2)})
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match=r"attrs\['a'\] is a set"), TableWriter(path, overwrite=True) as writer:
        writer.attrs = {"a": {1}}
    assert set(path.parent.iterdir()) == before
    assert_same(read(path), localizations())


def test_a_newer_version_is_refused(tmp_path):
    newer = json.dumps({"format_version": 2})
    pq.write_table(pa.table({"x": [1.0], "y": [2.0]}, metadata={"punctum": newer}), tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "a.csv.json").write_text(newer)
    for name in "a.parquet", "a.csv":
        with pytest.raises(ValueError, match=f"{name}.*version 2 is newer.*upgrade"):
            read(tmp_path / name)


def test_a_parquet_file_of_others_opens_if_it_has_our_names(tmp_path):
    table = pd.DataFrame({"x": [1.0], "y": [2.0], "x_error": [3.0], "y_error": [3.0], "n": [3]})
    table.to_parquet(tmp_path / "a.parquet")
    assert_same(read(tmp_path / "a.parquet"), table)
    table[["x", "n"]].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"a\.parquet.*without x and y"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize(("size", "cause"), [(0, "empty"), (4, "cut off"), (-20, "cut off")])
def test_a_cut_parquet_file_is_refused(tmp_path, size, cause):
    (tmp_path / "a.parquet").write_bytes((FILES / "table_v1.parquet").read_bytes()[:size])
    with pytest.raises(ValueError, match=f"a.parquet: .*{cause}"):
        read(tmp_path / "a.parquet")


def test_pandas_opens_both_formats_with_its_defaults(path):
    write(localizations(), path)
    table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    expected = localizations().drop(columns="note").astype({"status": str})
    pd.testing.assert_frame_equal(table.drop(columns="note").astype({"status": str}), expected, check_dtype=False)


def test_parquet_holds_lists_dates_and_bytes(tmp_path):
    table = pd.DataFrame({"list": [[1], [2, 3]], "day": [date(2024, 1, 2), None], "bytes": [b"a", b""]})
    assert_same(round_trip(table, tmp_path / "a.parquet"), table)
