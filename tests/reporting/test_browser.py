"""The page in headless Chromium. A script added to its end acts as a user would, and writes down what it sees."""

import html
import json
import re
import shutil
import subprocess

import pytest

from punctum.reporting import report
from scenes.rings import rings

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

NAME = '<b>cell & "co" $x^2$ {{ 1 }} µ.csv'
VISIT = """<script>addEventListener("load", () => {
  const box = viewer.getBoundingClientRect(), at = { clientX: box.left + 100, clientY: box.top + 200, bubbles: true };
  const look = () => {
    const image = [...document.querySelectorAll(".level")].find(level => level.style.visibility === "visible");
    const drawn = image.getBoundingClientRect(), scale = drawn.width / (image.naturalWidth * image.dataset.step);
    const [length, unit] = document.querySelector("#scale span").textContent.split(" ");
    return {
      scale, step: Number(image.dataset.step),
      bar: document.querySelector("#scale i").getBoundingClientRect().width / length / (unit === "nm" ? 1 : 1000),
      x: Number(image.dataset.left) + (at.clientX - drawn.left) / scale,
      y: Number(image.dataset.top) + (at.clientY - drawn.top) / scale,
    };
  };
  const seen = { whole: look() };
  for (let i = 0; i < 6; i++) viewer.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: -120 }));
  seen.zoomed = look();
  viewer.dispatchEvent(new PointerEvent("pointerdown", { ...at, buttons: 1 }));
  viewer.dispatchEvent(new PointerEvent("pointermove", { ...at, clientX: at.clientX - 50, buttons: 1 }));
  seen.dragged = look();
  document.getElementById("all").click();
  seen.again = look();
  seen.titles = [document.title, document.querySelector("h1").textContent];
  seen.images = [...document.images].map(image => image.naturalWidth);
  seen.fetched = performance.getEntriesByType("resource").length;
  seen.overflow = document.documentElement.scrollWidth - innerWidth;
  seen.dangling = [...document.querySelectorAll("a[href^='#']")].filter(a => !document.querySelector(a.hash)).length;
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
});</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    page = folder / "page.html"
    table = rings(drift=100, depth=500)
    table[["x", "y"]] += 3000 * (table[["site"]].to_numpy() // 8 % 2)  # a field that needs an overview
    page.write_text(report(table, title=NAME).html() + VISIT, "utf-8")
    flags = "--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"
    command = [CHROMIUM, *flags, f"--user-data-dir={folder}/profile", "--window-size=1280,900", "--dump-dom"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search(r"<pre>(\{.*\})</pre>", dom.stdout)[1]))


def test_the_page_is_whole_in_itself(seen):
    assert len(seen["images"]) == 14
    assert min(seen["images"]) > 0
    assert (seen["fetched"], seen["dangling"]) == (0, 0)
    assert seen["overflow"] <= 0


def test_a_file_name_stays_text(seen):
    assert seen["titles"] == [NAME, NAME]


def test_zooming_keeps_the_place_under_the_pointer_and_brings_finer_pixels(seen):
    whole, zoomed = seen["whole"], seen["zoomed"]
    assert zoomed["scale"] == pytest.approx(8 * whole["scale"], rel=1e-3)
    assert (zoomed["x"], zoomed["y"]) == pytest.approx((whole["x"], whole["y"]), abs=1.5 / whole["scale"])
    assert zoomed["step"] < whole["step"]
    assert seen["again"] == whole


def test_dragging_moves_the_picture_with_the_pointer(seen):
    assert (seen["dragged"]["x"] - seen["zoomed"]["x"]) * seen["zoomed"]["scale"] == pytest.approx(50, abs=1)


@pytest.mark.parametrize("view", ["whole", "zoomed"])
def test_the_scale_bar_is_true(seen, view):
    assert seen[view]["bar"] == pytest.approx(seen[view]["scale"], rel=0.002)
