import numpy as np
import pandas as pd
import pytest

import punctum as pt
from bench.realistic.channels import DYES, dyed, score_colours
from punctum.errors import InputError, PunctumWarning
from punctum.tables.points import Points

RISING = sorted(DYES, key=DYES.get)


def found_ratios(table):
    return [dye["ratio"] for dye in table.attrs["colours"]["dyes"]]


@pytest.mark.parametrize("given", [{"ratios": {name: ratio + 0.01 for name, ratio in DYES.items()}}, {"dyes": RISING}])
def test_the_stated_shares_and_crosstalk_are_the_true_ones(given):
    table = dyed(DYES, 20_000)
    result = pt.assign_colours(table, **given)
    assert "channel" not in table and "colours" not in table.attrs
    assigned, crosstalk = score_colours(result)
    assert crosstalk < 0.01
    for dye in result.attrs["colours"]["dyes"]:
        named = result[result["channel"] == dye["name"]]
        assert dye["ratio"] == pytest.approx(DYES[dye["name"]], abs=0.001)
        assert dye["rows"] == len(named)
        assert dye["assigned"] == pytest.approx(
            assigned[dye["name"]], abs=0.025
        )  # 3 errors of 5,000 rows, and the bias
        assert dye["crosstalk"] == pytest.approx((named["dye"] != dye["name"]).mean(), abs=0.003)


@pytest.mark.parametrize("ratios", [[0.3], [0.02, 0.2], sorted(DYES.values())])
def test_the_number_of_dyes_is_found_with_spread_and_dirt(ratios):
    table = dyed({str(ratio): ratio for ratio in ratios}, 6000, spread=0.04)
    table.loc[::50, "ratio"] = np.random.default_rng(0).uniform(0, 1, 120)
    result = pt.assign_colours(table)
    assert found_ratios(result) == pytest.approx(ratios, abs=0.003)
    assert result["channel"][result["ratio"] > 0.6].isna().all()


def test_a_higher_confidence_assigns_fewer_with_less_crosstalk():
    loose, strict = (score_colours(pt.assign_colours(dyed(DYES, 5000), DYES, confidence=p)) for p in (0.6, 0.99))
    assert (strict[0] < loose[0]).all() and strict[1] < loose[1] / 5


def test_a_dye_that_was_not_named_is_reported_and_one_that_is_absent_gets_no_rows():
    table = dyed({"a": 0.05, "b": 0.3}, 3000)
    with pytest.warns(PunctumWarning, match=r"gather at a ratio of 0\.(30|29)"):
        result = pt.assign_colours(table, {"a": 0.05, "absent": 0.6})
    assert result["channel"][table["dye"] == "b"].isna().all()
    assert (result["channel"] == "absent").sum() == 0


def test_unassigned_rows_pass_through_files_and_later_steps(tmp_path):
    table = dyed(DYES, 2000)
    table.loc[:9, "ratio"] = np.nan
    result = pt.assign_colours(table, DYES)
    assert result["channel"][:10].isna().all()
    pd.testing.assert_frame_equal(pt.assign_colours(result, DYES), result)
    for name in ("table.parquet", "table.csv"):
        pt.write(result, tmp_path / name)
        back = pt.read(tmp_path / name)
        pd.testing.assert_series_equal(back["channel"], result["channel"])
        assert back.attrs["colours"] == result.attrs["colours"]
    images = pt.render(result, 200, mode="histogram")
    assert Points(result).channel_names == [*DYES, "unassigned"]
    record = result.attrs["colours"]
    assert images.sum(axis=(1, 2)).tolist() == [*(dye["rows"] for dye in record["dyes"]), record["unassigned"]]


def test_merging_weighs_ratios_by_their_errors():
    blink = dyed(DYES, 2).assign(frame=[0, 1], x=100.0, y=100.0, ratio=[0.1, 0.2], ratio_error=[0.01, 0.02])
    (row,) = pt.merge(blink, radius=50).itertuples()
    assert (row.ratio, row.ratio_error) == pytest.approx((0.12, 0.02 / 5**0.5))


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda table: table.drop(columns="ratio"), {}, "lacks the columns ratio"),
        (lambda table: table.assign(ratio_error=0.0), {}, "the ratio was held"),
        (lambda table: table.assign(channel="left"), {}, "has a column 'channel' already"),
        (lambda table: table[:5], {}, "5 rows have a ratio"),
        (pd.DataFrame.copy, {"ratios": {"a": 18, "b": 2}}, "from 0 to 1"),
        (pd.DataFrame.copy, {"ratios": DYES, "dyes": 4}, "names the dyes already"),
        (pd.DataFrame.copy, {"dyes": ["a", "a"]}, "which all differ"),
        (pd.DataFrame.copy, {"confidence": 95}, "below 1"),
    ],
)
def test_bad_input_is_refused(change, arguments, message):
    with pytest.raises(InputError, match=message):
        pt.assign_colours(change(dyed(DYES, 100)), **arguments)
