"""Scale bars and legends, drawn into an image's own pixels."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

GREYS = 16
"""A palette ends in this many steps from black to white, for the lettering."""


def stamp(image: Image.Image, corner: str, lines: Sequence[tuple[str, str]], bar: Image.Image | None = None) -> None:
    """Lines of text, each with its colour, over a `bar`, which is a row of pixels. `corner` is "left" or "right"."""
    size = max(min(image.width / 45, image.height / 9), 9)
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
    pad, pitch, margin, thickness = (round(size * share) for share in (0.25, 1.25, 0.5, 1 / 3))
    width = math.ceil(max(bar.width if bar else 0, *(font.getlength(text) for text, _ in lines))) + 2 * pad
    ink = Image.new("RGBA", (width, len(lines) * pitch + (pad + thickness if bar else 0) + 2 * pad))
    for place, (text, colour) in enumerate(lines):
        ImageDraw.Draw(ink).text((width / 2, pad + place * pitch), " ".join(text.splitlines()), colour, font, "ma")
    if bar:
        ink.paste(bar.resize((bar.width, thickness)), ((width - bar.width) // 2, ink.height - pad - thickness))

    left, top = margin if corner == "left" else image.width - margin - width, image.height - margin - ink.height
    tile = image.crop((left, top, left + width, top + ink.height)).point(lambda level: round(0.4 * level))
    if image.mode == "RGB":
        tile.paste(ink, mask=ink)
    else:
        greys = ink.getchannel("A").point(lambda cover: round(cover / 255 * (GREYS - 1)))
        tile.paste(greys.point(lambda grey: 256 - GREYS + grey), mask=greys.point(lambda grey: 255 * (grey > 0)))
    image.paste(tile, (left, top))
