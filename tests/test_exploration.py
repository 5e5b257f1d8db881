import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum import exploration, picks
from punctum.exploration import History, between, histogram
from punctum.gui.commands import command
from punctum.picks import Circle, Polygon, Rectangle
from punctum.tables.regions import drawn
from scenes.rings import rings

REGIONS = [
    Polygon([[-50, 0], [2500.5, 0], [0, 4000]]),
    Rectangle(1500, 3000, 1000, 2500),
    Circle(3000, 3000, 900, 400),
]
STEPS = {
    "range": lambda table: exploration.where(table, between("z", -80.5, 1e3)),
    "inside": lambda table: exploration.crop(table, REGIONS),
    "outside": lambda table: exploration.crop(table, REGIONS, outside=True),
    "drift": lambda table: exploration.undrift(table, max_jump=300),
    "merge": lambda table: exploration.merge(table, 0),
    "cluster": lambda table: exploration.cluster(table, 30, 5),
}


@pytest.fixture(scope="module")
def table():
    return rings(drift=60, depth=300)


def repeated(cli, folder, table, step):
    pt.write(table, source := folder / "in.parquet")
    output = [folder / "out.parquet"] if step.command == "convert" else ["-o", folder / "out.parquet"]
    assert cli(*command(step.command, source, *output, **step.options)[1:]).status == 0
    return pt.read(folder / "out.parquet")


@pytest.mark.parametrize("name", STEPS)
def test_a_steps_command_gives_its_table(table, name, cli, tmp_path):
    step = STEPS[name](table)
    assert not step.table.equals(table)
    pd.testing.assert_frame_equal(repeated(cli, tmp_path, table, step), step.table)


def test_the_drift_follows_a_picked_bead(table, cli, tmp_path):
    frame, rng = np.arange(1000), np.random.default_rng(0)
    x, y = rng.normal([[200], [300]], 1, (2, 1000))
    bead = pd.DataFrame({"frame": frame, "x": x + 0.06 * frame, "y": y, "x_error": 1.0, "y_error": 1.0})
    rows = pd.concat([table[bead.columns], bead], ignore_index=True)
    step = exploration.undrift(rows, [Circle(230, 300, 100)])
    assert np.ptp(step.curve["x"]) == pytest.approx(60, abs=3) and step.curve.attrs["method"] == "fiducials"
    pd.testing.assert_frame_equal(repeated(cli, tmp_path, rows, step), step.table)


def test_overlapping_picks_keep_a_row_once_and_the_outside_is_the_rest(table):
    inside, outside = (STEPS[name](table).table for name in ("inside", "outside"))
    assert len(picks.pick(table, REGIONS)) > len(inside) == len(table) - len(outside)


def test_undo_and_redo(table):
    history = History(table).then(corrected := STEPS["drift"](table)).then(merged := STEPS["merge"](corrected.table))
    assert history.undo().table is corrected.table and history.undo().redo().redo().table is merged.table
    start = history.undo().undo().undo()
    assert start.table is table and start.curve is None and history.curve is corrected.curve
    assert len(start.then(STEPS["range"](table)).redo().taken) == 1


def test_steps_that_would_leave_nothing_or_know_nothing_are_refused(table):
    with pytest.raises(ValueError, match="no row would be left"):
        exploration.where(table, between("photons", None, 0))
    with pytest.raises(ValueError, match="cannot be determined"):
        exploration.undrift(table.iloc[::2000])
    with pytest.raises(ValueError, match="lowest or the highest"):
        between("photons", None, None)


def test_a_histogram_ignores_strays_and_gives_whole_numbers_equal_bins():
    values = np.r_[np.random.default_rng(0).normal(10, 1, 9997), 1e9, np.nan, np.inf]
    rows = pd.DataFrame({"error": values, "frame": np.arange(10_000) % 100, "same": 1e20, "flag": values > 10})
    counts, edges = histogram(rows, "error")
    assert edges[-1] < 15 and counts.sum() > 9990
    assert set(histogram(rows, "frame")[0]) == {200}
    assert histogram(rows, "same")[0].max() == histogram(rows, "flag")[0].sum() == 10_000


def test_outlines_drawn_by_hand_become_the_simplest_region():
    box = np.array([[10.04, 20], [50, 20], [50, 40], [10.04, 40]])
    assert drawn(box) == Rectangle(10, 50, 20, 40)
    assert drawn(box, ellipse=True) == Circle(30, 30, 20, 10)
    turned = drawn([[0, -100], [300, 200], [200, 300], [-100, 0]], ellipse=True)
    assert turned.contains(np.array([240, 260, 140, 160]), np.array([240, 260, 60, 40])).tolist() == [1, 0, 1, 0]
