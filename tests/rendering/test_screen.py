import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import punctum as pt
from punctum.rendering import picture, screen
from punctum.rendering.screen import Look, Screen
from punctum.simulation.tables import ring_sites, simulate_table

BOX = {"x": (400, 1200), "y": (200, 800)}


@pytest.fixture(scope="module")
def table():
    rows = simulate_table(ring_sites(60, 2000, depth=400, seed=0), 15_000, 500, seed=1)
    return rows.assign(channel=np.array(["a", "b", "c"])[rows["site"] % 3])


def exported(table, look, drawn, box=BOX):
    """What `picture` makes of the same pixels."""
    across, down = drawn.grid.extent[:2], drawn.grid.extent[2:]
    spans = box | {look.view[0]: across, look.view[1]: down}
    arguments = vars(look) | ({} if look.view == "xy" else {"z_range": down})
    return picture(table, drawn.grid.step[0], (*spans["x"], *spans["y"]), **arguments)


LOOKS = [
    Look(),
    Look(channels=("c", "a"), brightness=2),
    Look(colour="z", z_range=(-100, 50)),
    Look(colour="time", channels=("b",), sigma=12),
    Look(colour="site", colour_range=(0, 500), view="xz"),
    Look(view="yz", mode="histogram"),
    Look(mode="histogram", colour="z", z_range=(0, 200), channels=("a",)),
]


@pytest.mark.parametrize("look", LOOKS)
def test_the_screen_shows_what_is_exported(table, look):
    drawn = Screen(table).draw(look, BOX, 8)
    expected = exported(table, look, drawn)
    assert drawn.image.sum() > 300 and drawn.legend == expected.legend
    np.testing.assert_allclose(drawn.image, expected.image, atol=1e-3)
    assert np.abs(drawn.rgb().astype(int) - expected.rgb()).max() <= 2


@pytest.mark.parametrize("look", LOOKS[:5])
def test_too_many_gaussians_become_a_blurred_histogram_that_looks_the_same(table, look, monkeypatch):
    monkeypatch.setattr(screen, "_MOST_GAUSSIANS", 100)
    drawn = Screen(table).draw(look, BOX, 8)
    expected = exported(table, look, drawn)
    assert not np.allclose(drawn.image, expected.image, atol=1e-3)
    assert drawn.image.sum() == pytest.approx(expected.image.sum(), rel=0.03)  # rows at the edges differ
    assert np.corrcoef(drawn.rgb().ravel(), expected.rgb().ravel())[0, 1] > 0.98


def test_a_lone_row_is_widened_in_place_unless_a_histogram_is_asked_for():
    lone = Screen(pd.DataFrame({"x": [0, 505, 1000], "y": [0, 305, 1000]}))
    box = {"x": (400, 600), "y": (200, 400)}
    image = lone.draw(Look(), box, 10, least_width=10).image
    offsets = np.arange(20) - 10
    assert image.sum() == pytest.approx(1) and image.argmax() == 10 * 20 + 10
    assert image.sum(axis=0) @ offsets**2 == pytest.approx(1, abs=0.01)
    assert lone.draw(Look(mode="histogram"), box, 10, least_width=10).image.max() == 1


def test_strays_and_missing_values_neither_shrink_nor_break_the_view(table):
    rows = table.copy()
    rows.loc[:5, "x"] = [1e12, -1e9, np.nan, np.inf, -np.inf, np.nan]
    rows.loc[6:8, "z"] = np.nan
    whole = Screen(rows)
    assert -100 < whole.whole["x"][0] < 100 and 1900 < whole.whole["x"][1] < 2100
    plane = {axis: whole.whole[axis] for axis in "xy"}
    assert whole.draw(Look(mode="histogram"), plane, 20).image.sum() == len(rows) - 6
    assert whole.draw(Look(), {"x": (0, 100), "y": (1e6, 2e6)}, 20) is None
    with pytest.raises(ValueError, match="nothing to draw"):
        Screen(rows.iloc[:0])


def test_a_volume_holds_the_rows_of_its_box(table):
    volume = Screen(table).volume(Look(mode="histogram", z_range=(-50, 100)), BOX)
    inside = table.query("400 <= x < 1200 and 200 <= y < 800 and -50 <= z < 100")
    assert volume.image.sum(axis=(1, 2, 3)).tolist() == inside["channel"].value_counts().sort_index().tolist()


def test_chosen_channels_keep_their_colours_and_brightness_only_changes_the_showing(table, cli, tmp_path):
    everything, one = picture(table, 10), picture(table, 10, channels=["b"], brightness=2)
    assert one.legend == everything.legend[1:2]
    np.testing.assert_array_equal(one.image[0], everything.image[1])
    np.testing.assert_array_equal(one.rgb(4), picture(table, 10, channels="b").rgb(2))
    pt.write(table, path := tmp_path / "t.parquet")
    options = "--pixel-size", 10, "--channel", "b", "--brightness", 2, "--no-scale-bar"
    assert cli("render", path, *options).status == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "t_render.png"), one.rgb())
    assert cli("render", path, "-o", tmp_path / "b.tif", *options).status == 0
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), one.image[0])
    assert "none is named d" in cli("render", path, "--channel", "d", "--overwrite").err


def test_clusters_with_successive_numbers_get_distinct_hues_and_the_rest_is_grey():
    rows = pd.DataFrame({"x": np.arange(40) * 10 + 5, "y": 5, "cluster": np.arange(40) - 1})
    drawn = picture(rows, 10, colour="cluster")
    tints = drawn.tint[0].astype(int)
    assert len(set(tints[0])) == 1 and not drawn.caption
    assert np.abs(np.diff(tints[1:], axis=0)).max(axis=1).min() > 100
