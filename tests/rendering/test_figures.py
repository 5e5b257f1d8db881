import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

import punctum as pt
from punctum.rendering import picture
from punctum.rendering.palette import glow

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def table():
    """Rows all over 3000 x 2000 nm, on a plane that rises along x."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 3000, 6000), rng.uniform(0, 2000, 6000)
    return pd.DataFrame({"x": x, "y": y, "z": x / 3, "x_error": 4.0, "y_error": 9.0, "z_error": 12.0})


@pytest.mark.parametrize("pixel_size", [10, 200])
@pytest.mark.parametrize("colour", ["z", "channel", None])
def test_the_bars_of_a_png_hide_nothing(table, tmp_path, colour, pixel_size):
    rows = table.assign(channel=np.where(table["y"] < 900, "a", "b")) if colour else table
    drawn = picture(rows, pixel_size, colour=colour)
    drawn.save(tmp_path / "a.png")
    rgb = drawn.rgb().astype(int)
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))
    rounding = 0 if colour else 8  # a palette gives 16 of its shades to the lettering
    assert abs(pixels[: rgb.shape[0], : rgb.shape[1]] - rgb).max() <= rounding
    assert (pixels[rgb.shape[0] :] == 255).all(axis=-1).any()


def test_a_narrow_picture_shows_where_it_ends_and_has_a_bar_that_can_be_seen(table, tmp_path):
    drawn = picture(table, 10, (1000, 1200, 0, 5000), colour="z")
    drawn.save(tmp_path / "a.png")
    drawn.save(tmp_path / "a.svg")
    beside = np.asarray(Image.open(tmp_path / "a.png"))[:500, 20:]
    assert beside.size and (beside == 80).all()
    assert all(part in (tmp_path / "a.svg").read_text("utf-8") for part in (">100 nm<", "fill: #505050"))


def test_the_bars_of_a_plot_lie_outside_its_axes(table):
    figure = Figure()
    ax = figure.subplots()
    picture(table, 20, colour="z").plot(ax)
    figure.draw_without_rendering()
    assert len(ax.artists) == 2 and all(box.get_window_extent().y0 >= ax.bbox.y1 - 0.01 for box in ax.artists)


def test_an_svg_has_real_text_all_pixels_and_a_bar_of_the_right_length(table, tmp_path):
    names = np.where(table["y"] < 900, "<b>&", "$x$")
    drawn = picture(table.assign(channel=names), 10, (0, 3000, 0, 2000))
    drawn.save(tmp_path / "a.svg")
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert {text.text for text in root.iter(f"{SVG}text")} == {"channel", "<b>&", "$x$", "500 nm"}
    (image,) = root.iter(f"{SVG}image")
    png = base64.b64decode(image.get("{http://www.w3.org/1999/xlink}href").split(",")[1])
    np.testing.assert_array_equal(Image.open(io.BytesIO(png)).convert("RGB"), drawn.rgb())
    (bar,) = (path for path in root.iter(f"{SVG}path") if "fill: #ffffff" in path.get("style", ""))
    corners = np.array(re.findall(r"[\d.]+", bar.get("d")), float)
    assert np.ptp(corners[::2]) / float(root.get("width").removesuffix("pt")) == pytest.approx(500 / 3000)


def test_the_command_writes_a_section_as_a_pdf_with_a_font(table, cli, tmp_path):
    pt.write(table, path := tmp_path / "t.parquet")
    line = "--start", 0, 0, "--end", 600, 800, "--width", 200
    result = cli("render", path, "-o", tmp_path / "a.pdf", *line, "--colour-map", "gray", "--pixel-size", 10)
    assert result.status == 0 and "Drew 100 x " in result.out
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content and b"/Width 100" in content


def test_a_colour_map_serves_a_density_a_column_and_one_channel(tmp_path):
    rows = pd.DataFrame({"x": [5.0, 25.0], "y": 5.0, "z": [0, 100]})
    low, high = colormaps["viridis"]([0.0, 1.0], bytes=True)[:, :3]
    density = picture(rows, 10, colour_map="viridis")
    np.testing.assert_array_equal(density.rgb()[0], [high, low, high])
    np.testing.assert_allclose(picture(rows, 10, colour="z", colour_map="viridis").rgb()[0, ::2], [low, high], atol=1)
    density.save(tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.pages[0].colormap[:, -1] // 257, high)
        np.testing.assert_array_equal(file.asarray(), density.image)
    two = rows.assign(channel=["a", "b"])
    np.testing.assert_array_equal(picture(two, 10, channels="b", colour_map="viridis").rgb()[0], [low, low, high])
    with pytest.raises(ValueError, match="cannot tell 2 channels apart"):
        picture(two, 10, colour_map="viridis")


def test_z_colours_span_what_is_in_view(table):
    def ends(rows, *arguments, **options):
        return pytest.approx(picture(rows, 50, *arguments, colour="z", **options).colour_range, abs=12)

    assert ends(table) == (10, 990)
    assert ends(table, (600, 900, 0, 2000)) == (200, 300)
    assert ends(table, (600, 900, 0, 2000), view="yz") == (200, 300)
    assert ends(table, start=(600, 0), end=(900, 0), width=1000) == (200, 300)
    assert ends(table.assign(channel=table["x"] < 300), channels=[True]) == (0, 100)
    assert ends(table, (5000, 6000, 0, 2000)) == (0, 1000)


def test_a_section_is_the_xz_view_of_the_turned_sample(table):
    turned = table.assign(x=100 + 0.6 * table["x"] - 0.8 * table["y"], y=0.8 * table["x"] + 0.6 * table["y"])
    start = np.array([100 + 0.6 * 500 - 0.8 * 1000, 0.8 * 500 + 0.6 * 1000])
    section = picture(turned, 10, start=start, end=start + np.array([600, 800]), width=300, z_range=(100, 600))
    straight = table.assign(x_error=np.hypot(0.6 * 4, 0.8 * 9))
    expected = pt.render(straight, 10, (500, 1500, 850, 1150), view="xz", z_range=(100, 600))
    np.testing.assert_allclose(section.image, expected, atol=1e-4)


def test_a_channel_keeps_its_colour_in_a_section_that_misses_another(table):
    rows = table.assign(channel=np.where(table["y"] < 900, "a", "b"))
    section = picture(rows, 20, start=(0, 1500), end=(3000, 1800))
    assert section.legend == picture(rows, 200).legend
    assert not section.image[0].any() and section.image[1].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour_map": "virdis"}, "try viridis"),
        ({"start": (0, 0)}, "needs both start and end"),
        ({"start": (0, 0), "end": (0, 0)}, "two different"),
        ({"start": (0, 0), "end": (9, 9), "view": "yz"}, "view='yz' cannot go with start"),
        ({"start": (0, 0), "end": (9, 9), "extent": (0, 1, 0, 1)}, "cannot go with start"),
        ({"start": (0, -500), "end": (900, -500)}, "no row with a z lies within"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(ValueError, match=message):
        picture(table, 10, **options)


@pytest.mark.parametrize("count", [240, 256])
def test_the_usual_colours_are_matplotlibs_inferno(count):
    np.testing.assert_array_equal(glow(count), glow(count, "inferno"))
