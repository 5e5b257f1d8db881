import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

import punctum as pt
from punctum.clustering import summarize
from punctum.io.picks import read_picks
from punctum.picks import Circle, Polygon, Rectangle, crop, pick
from punctum.simulation.tables import simulate_table

GRID = pd.DataFrame(np.mgrid[5:1000:10, 5:1000:10].reshape(2, -1).T + np.array([0, 0.1]), columns=["x", "y"])
GRID.attrs = {"camera": {"pixel_size": 100}}


def measure(regions):
    """Each region's centre and area."""
    rows = summarize(pick(GRID, regions), "pick")
    return rows[["x", "y", "localizations"]].to_numpy() * [1, 1, 100]


def box(kind, **fields):
    return ImagejRoi(roitype=kind, **{"left": 1, "top": 2, "right": 7, "bottom": 6} | fields)


def test_shapes_select_their_areas():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    shapes = [Circle(500, 400, 300), Rectangle(100, 300, 0, 900), Polygon(600 * square, 200 + 200 * square)]
    expected = [[500, 400, np.pi * 300**2], [200, 450, 200 * 900], [300, 300, 600**2 - 200**2]]
    assert measure(shapes) == pytest.approx(np.array(expected), rel=0.01)


def test_overlapping_picks_are_each_whole_and_a_crop_repeats_nothing():
    shapes = [Rectangle(0, 200, 0, 100), Circle(-50, 0, 1), Rectangle(100, 300, 0, 100)]
    assert pick(GRID, shapes)["pick"].value_counts().to_dict() == {0: 200, 2: 200}
    cropped = crop(GRID, shapes)
    assert len(cropped) == 300 and cropped.attrs["selection"] == pick(GRID, shapes).attrs["selection"]


def test_imagej_regions(tmp_path):
    exact = {"options": ROI_OPTIONS.SUB_PIXEL_RESOLUTION, "xd": 1.5, "yd": 2.5, "widthd": 5, "heightd": 3}
    path = np.array([0, 0, 0, 1, 6, 0, 1, 6, 6, 1, 0, 6, 4, 0, 2, 2, 1, 4, 2, 1, 4, 4, 1, 2, 4, 4], np.float32)
    rois = [
        box(ROI_TYPE.RECT),
        box(ROI_TYPE.OVAL),
        box(ROI_TYPE.RECT, version=228, **exact),
        ImagejRoi.frompoints([[1, 2], [7, 2], [1, 8]]),
        box(ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=len(path)),
    ]
    with zipfile.ZipFile(tmp_path / "RoiSet.ZIP", "w") as archive:
        for index, roi in enumerate(rois):
            archive.writestr(f"{index}.roi", roi.tobytes())
        archive.writestr("__MACOSX/._0.roi", "no region")
    expected = [[400, 400, 24e4], [400, 400, 6e4 * np.pi], [400, 400, 15e4], [300, 400, 18e4], [300, 300, 32e4]]
    assert measure(read_picks(tmp_path / "RoiSet.ZIP", pixel_size=100)) == pytest.approx(np.array(expected), rel=0.02)
    with pytest.raises(ValueError, match="drawn on"):  # the camera's pixel is no safe guess
        pick(GRID, tmp_path / "RoiSet.ZIP")


def test_imagejs_ellipse_is_no_rounded_rectangle(tmp_path):
    angle = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    roi = ImagejRoi.frompoints(5 + np.outer(np.cos(angle), [3, 3]) + np.outer(np.sin(angle), [-1.8, 1.8]))
    roi.subtype = ROI_SUBTYPE.ELLIPSE
    stored = bytearray(roi.tobytes())
    stored[52:56] = struct.pack(">f", 0.6)  # where ImageJ keeps the aspect ratio
    (tmp_path / "a.roi").write_bytes(stored)
    expected = [[500, 500, np.pi * 0.6 * 2 * 300**2]]
    assert measure(read_picks(tmp_path / "a.roi", pixel_size=100)) == pytest.approx(np.array(expected), rel=0.01)


def test_picassos_brush_strokes_that_touch_are_one_pick(tmp_path):
    paths = [[[0.5, 2.5], [4.5, 2.5]], [[7.5, 7.5]], [[2.5, 0.5], [2.5, 4.5]]]
    strokes = [{"Width (nm)": width, "Path": path} for width, path in zip([100, 300, 100], paths, strict=True)]
    (tmp_path / "picks.yaml").write_text(yaml.dump({"Shape": "Brush", "Strokes": strokes}))
    dot = [800, 800, np.pi * 150**2]
    cross = [300, 300, 2 * (400 * 100 + np.pi * 50**2) - 100**2]
    assert measure(tmp_path / "picks.yaml") == pytest.approx(np.array([dot, cross]), rel=0.02)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"Centers": [[3.5, 4.5]], "Diameter": 6}, [400, 500, 9e4 * np.pi]),
        ({"Shape": "Circle", "Centers": [(3.5, 4.5)], "Diameter (nm)": 600}, [400, 500, 9e4 * np.pi]),
        ({"Shape": "Square", "Centers": [[3.5, 4.5]], "Side Length (nm)": 200}, [400, 500, 4e4]),
        ({"Shape": "Box", "Corners": [[[5.5, 0.5], [1.5, 2.5]]]}, [400, 200, 8e4]),
        ({"Shape": "Rectangle", "Center-Axis-Points": [[[2, 2], [5, 6]]], "Width (nm)": 200}, [400, 450, 1e5]),
        ({"Shape": "Polygon", "Vertices": [[[1, 1], [7, 1], [1, 4], [1, 1]], [[0, 0], [1, 1]]]}, [350, 250, 9e4]),
    ],
)
def test_picasso_picks(tmp_path, content, expected):
    (tmp_path / "picks.yaml").write_text(yaml.dump(content))
    assert measure(tmp_path / "picks.yaml") == pytest.approx(np.array([expected]), rel=0.02)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.roi", box(ROI_TYPE.LINE).tobytes(), "line, which encloses no area"),
        ("a.roi", box(ROI_TYPE.RECT, rounded_rect_arc_size=2).tobytes(), "rounded"),
        ("a.roi", box(ROI_TYPE.RECT).tobytes()[:20], "cannot be read"),
        ("a.zip", b"text", "cannot be read"),
        ("a.yaml", b"Frames: 3\n---\nFrames: 4", "no pick file"),
        ("a.yaml", b"Shape: Star", "Star"),
        ("a.yaml", b"Centers: []\nDiameter: 1", "no region"),
        ("a.yaml", b"Centers: [[1, 2]]\nDiameter: -1", "Diameter=-"),
        ("a.txt", b"", "must be ImageJ's"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_picks(tmp_path / name, pixel_size=100)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_table([[3000, 2000], [3400, 2100], [3800, 2600]], 600, 20_000, seed=1)
    pt.write(table, "cell.parquet")
    return table


def test_a_region_drawn_on_a_rendering_picks_what_it_shows(saved, cli):
    assert (
        cli("render", "cell.parquet", "-o", "cell.tif", "--pixel-size", 10, "--extent", 2500, 4000, 1500, 3000).status
        == 0
    )
    image = tifffile.imread("cell.tif")
    row, column = map(int, np.unravel_index(image.argmax(), image.shape))
    box(ROI_TYPE.OVAL, left=column - 8, right=column + 8, top=row - 6, bottom=row + 6).tofile("a.roi")
    assert cli("pick", "cell.parquet", "--picks", "a.roi", "--drawn-on", "cell.tif").status == 0
    picked = pt.read("cell_picked.parquet")
    assert picked["site"].nunique() == 1 and len(picked) == (saved["site"] == picked["site"][0]).sum()
    assert pt.read("cell_picked_summary.csv")["localizations"].tolist() == [len(picked)]


def test_commands_from_clusters_to_rates(saved, cli):
    shapes = (
        "--circle",
        "3000,2000,99",
        "--rectangle",
        "2900,3100,1900,2100",
        "--polygon",
        "3200,2000,3600,2000,3400,2400",
    )
    result = cli("cluster", "cell.parquet", *shapes, "--density", 2, 30)
    assert result.status == 0 and "2 sites" in result.out
    found = pt.read("cell_clustered_summary.csv")
    assert found[["x", "y"]].to_numpy() == pytest.approx(np.array([[3000, 2000], [3400, 2100]]), abs=2)
    assert found["localizations"].sum() == pytest.approx((saved["site"] < 2).sum(), rel=0.01)
    assert cli("dwell", "cell_clustered.parquet", "--frame-time", 0.1, "--components", 1).status == 0
    assert "exists" in cli("cluster", "cell.parquet").err
    assert "repeats" in cli("pick", "cell.parquet", *shapes).out
    assert cli("pick", "cell.parquet", "--density", 50, 8, "-o", "dense.csv").status == 0
    assert 0 < len(pt.read("dense.csv")) < len(saved)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "give regions"),
        (("--circle", "1,2"), "--circle 1,2: 2 numbers"),
        (("--rectangle", "5,1,0,1"), "x1=1"),
        (("--circle", "1,2,3"), "no row lies in a region"),
        (("--density", 9999, 5), "no row has"),
    ],
)
def test_bad_options_write_nothing(saved, cli, tmp_path, arguments, message):
    result = cli("pick", "cell.parquet", *arguments)
    assert result.status == 2 and message in result.err and len(list(tmp_path.iterdir())) == 1
