import numpy as np
import pandas as pd
import pytest

from punctum.selection import select


@pytest.fixture
def table():
    table = pd.DataFrame(
        {
            "frame": np.arange(5, dtype=np.uint32),
            "photons": np.array([100, 500, 900, np.nan, 0.1], np.float32),
            "status": pd.Categorical(["ok", "edge", "ok", None, "ok"]),
            "Chi square": pd.array([1, 2, None, 4, 5], "Int64"),
            "channel": pd.Categorical([1, 2, 1, 2, 1]),
            "valid": [True, False, True, True, False],
            "background": np.nan,
        }
    )
    table.attrs = {"version": "1"}
    return table


@pytest.mark.parametrize(
    ("conditions", "frames"),
    [
        ("photons>500", [2]),
        (" photons >= 5e2 ", [1, 2]),
        ("500>photons", [0, 4]),
        ("photons=0.1", [4]),
        ("photons!=500", [0, 2, 4]),
        ("1<=frame<3", [1, 2]),
        ("3>frame>=1", [1, 2]),
        ("frame>-1", [0, 1, 2, 3, 4]),
        ("status==ok", [0, 2, 4]),
        ("status!='ok'", [1]),
        ("status=absent", []),
        ("Chi square<5", [0, 1, 3]),
        ("channel>1", [1, 3]),
        ("valid=False", [1, 4]),
        (["status=ok", "photons>1"], [0, 2]),
    ],
)
def test_conditions_choose_rows(table, conditions, frames):
    chosen = select(table, conditions)
    assert chosen.frame.tolist() == frames
    assert chosen.index.tolist() == list(range(len(frames)))


def test_what_was_removed_is_recorded_on_the_result_only(table):
    chosen = select(select(table, "status=ok"), ["photons>1"])
    assert chosen.attrs == {
        "version": "1",
        "selection": [{"condition": "status=ok", "removed": 2}, {"condition": "photons>1", "removed": 1}],
    }
    assert table.attrs == {"version": "1"}
    assert select(table, None) is table


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("photons", "quotes"),
        ("photons>", "must look like"),
        ("photons=>5", "must look like"),
        ("1<frame>3", "must look like"),
        ("fotons>5", "the columns are frame, photons"),
        ("photons>1,5", "'1,5'"),
        ("photons>nan", "needs a number"),
        ("photons>2+3", "needs a number"),
        ("status>ok", "holds no numbers"),
        ("background>5", "has no values"),
    ],
)
def test_a_bad_condition_is_named(table, condition, cause):
    with pytest.raises(ValueError, match=cause) as error:
        select(table, condition)
    assert repr(condition) in str(error.value)
