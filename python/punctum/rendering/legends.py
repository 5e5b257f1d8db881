"""The scale bar, the colour bar and the channels' names. They lie in a band below a picture, and so hide none of it."""

import math
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from PIL import Image, ImageFont

FONT = "DejaVu Sans"
"""It comes with Matplotlib, and so is the same everywhere."""

RULE = (80, 80, 80)
"""The colour of the line that parts the band from the picture."""

# Lengths are in units of the font's size.
_MARGIN = 0.5
_GAP = 1.0
_LINE = 1.25
_BAR = 1 / 3
_RAMP = 9.0
_ROW = _LINE + _BAR + _MARGIN
_MEASURING_SIZE = 100  # pixels; so large that hinting hardly changes a text's length

Colours = NDArray[np.uint8]
WHITE_BAR = np.full((1, 3), 255, np.uint8)


@dataclass(frozen=True)
class Entry:
    """A text, perhaps over a bar that shows `colours` from left to right and is `length` nm long, if that matters."""

    text: str
    ink: str = "white"
    colours: Colours | None = field(default=None, repr=False)
    length: float | None = None

    @property
    def line(self) -> str:
        return " ".join(self.text.splitlines())


@dataclass(frozen=True)
class Placed:
    """Where an entry lies in its band. The text and the bar are centred on `middle`."""

    entry: Entry
    middle: float
    baseline: float
    bar: tuple[float, float, float, float]
    """Its left, right, bottom and top."""


@dataclass(frozen=True)
class Band:
    """Entries that are laid out, in pixels or points from the band's upper left corner."""

    width: float
    height: float
    font_size: float
    places: list[Placed]

    @classmethod
    def of(cls, entries: list[Entry], width: float, nm_per_unit: float, font_size: float) -> "Band":
        """Fills rows from the left, and puts a scale bar at the right. The band is wider than asked if it must be."""
        margin = _MARGIN * font_size
        bars = [_bar_length(entry, nm_per_unit, font_size) for entry in entries]
        texts = [_font(_MEASURING_SIZE).getlength(entry.line) * font_size / _MEASURING_SIZE for entry in entries]
        rooms = np.maximum(bars, texts).tolist()
        width = max(width, max(rooms) + 2 * margin)
        places = []
        left = top = margin
        for entry, bar, room in zip(entries, bars, rooms, strict=True):
            if left > margin and left + room > width - margin:
                left = margin
                top += _ROW * font_size
            if entry.length is not None:
                left = width - margin - room
            middle = left + room / 2
            bar_top = top + _LINE * font_size
            edges = middle - bar / 2, middle + bar / 2, bar_top + _BAR * font_size, bar_top
            places.append(Placed(entry, middle, baseline=top + (_LINE - _BAR) * font_size, bar=edges))
            left += room + _GAP * font_size
        return cls(width, top + _ROW * font_size, font_size, places)

    def pixels(self) -> "Image.Image":
        """The band in RGB, if it was laid out in pixels."""
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (math.ceil(self.width), math.ceil(self.height)))
        pen = ImageDraw.Draw(image)
        pen.line((0, 0, image.width, 0), RULE)
        for place in self.places:
            entry = place.entry
            pen.text((place.middle, place.baseline), entry.line, entry.ink, _font(self.font_size), anchor="ms")
            if entry.colours is not None:
                left, right, bottom, top = place.bar
                size = max(round(right - left), 1), round(bottom - top)
                image.paste(Image.fromarray(entry.colours[None]).resize(size), (round(left), round(top)))
        return image

    def draw(self, ax: "Axes") -> None:
        """Draws the band with real text, into axes of its own size, if it was laid out in points."""
        from matplotlib.patches import Rectangle

        ax.axhline(0, color=np.divide(RULE, 255), linewidth=1)
        for place in self.places:
            entry = place.entry
            ax.text(place.middle, place.baseline, entry.line, ha="center", **_style(entry, self.font_size))
            left, right, bottom, top = place.bar
            if entry.length is not None:
                ax.add_patch(Rectangle((left, top), right - left, bottom - top, facecolor="white", linewidth=0))
            elif entry.colours is not None:
                ax.imshow(entry.colours[None], extent=place.bar, aspect="auto", interpolation="none")
        ax.set(xlim=(0, self.width), ylim=(self.height, 0))


def put_above(ax: "Axes", entries: list[Entry], font_size: float = 9) -> None:
    """Sets entries on the upper edge of a user's axes, whose unit is nm. A scale bar follows their zoom."""
    from matplotlib.offsetbox import AnchoredOffsetbox, HPacker

    for corner, is_scale in (("left", False), ("right", True)):
        boxes = [_box(ax, entry, font_size) for entry in entries if (entry.length is not None) == is_scale]
        if boxes:
            anchored = AnchoredOffsetbox(
                f"lower {corner}",
                child=HPacker(children=boxes, align="top", sep=_GAP * font_size),
                pad=_BAR,
                borderpad=0,
                bbox_to_anchor=(float(is_scale), 1),
                bbox_transform=ax.transAxes,
            )
            anchored.patch.set(facecolor="black", linewidth=0)
            ax.add_artist(anchored)


def _box(ax: "Axes", entry: Entry, font_size: float) -> Any:
    from matplotlib.offsetbox import AuxTransformBox, TextArea, VPacker
    from matplotlib.patches import Rectangle
    from matplotlib.transforms import Affine2D, blended_transform_factory

    text = TextArea(entry.line, textprops=_style(entry, font_size))
    if entry.colours is None:
        return text
    points = Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans
    bar = AuxTransformBox(points if entry.length is None else blended_transform_factory(ax.transData, points))
    step = (entry.length or _RAMP * font_size) / len(entry.colours)
    for index, colour in enumerate(entry.colours / 255):
        bar.add_artist(Rectangle((index * step, 0), step, _BAR * font_size, color=colour, lw=0, antialiased=False))
    return VPacker(children=[text, bar], align="center", sep=_BAR * font_size)


def _style(entry: Entry, font_size: float) -> dict[str, Any]:
    return {"color": entry.ink, "size": font_size, "family": FONT, "parse_math": False}


def _bar_length(entry: Entry, nm_per_unit: float, font_size: float) -> float:
    if entry.length is not None:
        return entry.length / nm_per_unit
    return 0 if entry.colours is None else _RAMP * font_size


@cache
def _font(size: float) -> "ImageFont.FreeTypeFont":
    """Matplotlib is not loaded for it. Where a distribution has moved its fonts, Pillow looks among the system's."""
    from PIL import ImageFont

    package = Path(str(cast(ModuleSpec, find_spec("matplotlib")).origin)).parent
    return ImageFont.truetype(str(package / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"), size)
