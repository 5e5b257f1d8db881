"""Scale bars and legends, drawn into an image's own pixels."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

GREYS = 16
"""A palette ends in this many steps from black to white, for the lettering."""

# The lettering grows with the image, but stays legible in a small one.
_LETTERS_ACROSS = 45
_LETTERS_DOWN = 9
_SMALLEST_FONT = 9  # pixels
_DIMMING = 0.4  # of the image under a stamp


def stamp(image: Image.Image, corner: str, lines: Sequence[tuple[str, str]], bar: Image.Image | None = None) -> None:
    """Draws lines of text, each with its colour, over a `bar` of one row of pixels. `corner` is "left" or "right"."""
    size = max(min(image.width / _LETTERS_ACROSS, image.height / _LETTERS_DOWN), _SMALLEST_FONT)
    ink = _ink(lines, bar, size)
    margin = round(size / 2)
    left = margin if corner == "left" else image.width - margin - ink.width
    top = image.height - margin - ink.height
    tile = image.crop((left, top, left + ink.width, top + ink.height)).point(lambda level: round(_DIMMING * level))
    if image.mode == "RGB":
        tile.paste(ink, mask=ink)
    else:
        greys = ink.getchannel("A").point(lambda cover: round(cover / 255 * (GREYS - 1)))
        covered = greys.point(lambda grey: 255 if grey else 0)
        tile.paste(greys.point(lambda grey: 256 - GREYS + grey), mask=covered)
    image.paste(tile, (left, top))


def _ink(lines: Sequence[tuple[str, str]], bar: Image.Image | None, size: float) -> Image.Image:
    """The text and the bar on a transparent ground, in a font of this size."""
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
    pad = round(size / 4)
    pitch = round(size * 1.25)
    thickness = round(size * (1 / 3))
    width = math.ceil(max(bar.width if bar else 0, *(font.getlength(text) for text, _ in lines))) + 2 * pad
    height = len(lines) * pitch + 2 * pad
    if bar:
        height += pad + thickness
    ink = Image.new("RGBA", (width, height))
    for place, (text, colour) in enumerate(lines):
        one_line = " ".join(text.splitlines())
        ImageDraw.Draw(ink).text((width / 2, pad + place * pitch), one_line, fill=colour, font=font, anchor="ma")
    if bar:
        ink.paste(bar.resize((bar.width, thickness)), ((width - bar.width) // 2, height - pad - thickness))
    return ink
