"""Tables are read with few copies, and still own their columns."""

import numpy as np
import pandas as pd
import pytest

from punctum.io.tables import TableWriter, read, write
from punctum.io.tables.formats import FORMATS
from punctum.io.tables.programs.records import to_columns, to_records


def test_columns_read_from_one_are_changed_apart(tmp_path):
    (path := tmp_path / "t.csv").write_text("frame,x [nm],y [nm],uncertainty [nm]\n1,10,20,5\n2,30,40,6\n")
    table = read(path)
    table.loc[0, "x_error"] = 9
    assert table["x_error"].tolist() == [9, 6]
    assert table["y_error"].tolist() == [5, 6]


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_many_labels_and_missing_ones_come_back(tmp_path, name):
    labels = pd.Categorical([None, *(f"site {n}" for n in range(300))])[::-1]
    write(table := pd.DataFrame({"x": np.arange(301.0), "y": 0.0, "label": labels}), tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), table)


def test_unknown_columns_get_the_same_types_with_padding(tmp_path):
    (path := tmp_path / "t.csv").write_text("x [nm], y [nm], track, score\n1, 2, 7, 0.5\n3, 4, 8, 1\n")
    table = read(path)
    assert (table["track"].dtype, table["score"].dtype) == (np.int64, np.float64)
    assert table["track"].tolist() == [7, 8]


def test_records_are_transposed_over_several_blocks():
    columns = {"x": np.arange(50_001.0), "frame": np.arange(50_001, dtype=np.uint32)}
    records = to_records(columns, np.dtype([("x", ">f8"), ("frame", "<u4")]))
    assert records[-1].tolist() == (50_000, 50_000)
    for name, values in to_columns(records).items():
        np.testing.assert_array_equal(values, columns[name], strict=True)


@pytest.mark.parametrize("format", FORMATS)
def test_a_large_chunks_arrays_may_be_filled_again(tmp_path, format):
    values = np.full(140_000, 100.0)
    with TableWriter(tmp_path / "t", format) as writer:
        writer.attrs = {"camera": {"pixel_size": 100}}
        writer.append({"x": values, "y": values})
        values[:] = 200
    assert (read(tmp_path / "t")["x"] == 100).all()
