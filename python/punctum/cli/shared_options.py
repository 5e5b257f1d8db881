"""Arguments and options that several commands take, and that belong to no group of `punctum.options`."""

from pathlib import Path
from typing import Annotated

from punctum.cli.groups import Only
from punctum.cli.parsing import Option, Positional
from punctum.options.camera import CameraOptions
from punctum.options.declaration import AXES, FROM_ZERO

Table = Annotated[Path, Positional(metavar="TABLE", help="A table of localizations.")]
PixelSizeOnly = Annotated[CameraOptions, Only("pixel_size")]

Threads = Annotated[int | None, Option(metavar="N", help="Results do not depend on it. [default: all cores]")]
"""A command need not pass it on: `punctum.cli.invocation` makes it the default of all that the command calls."""
Plot = Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf. [default: OUTPUT_plot.png]")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The seed of the random numbers."), FROM_ZERO]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]

Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="CONDITION",
        help='Keep only rows that meet it, such as "photons>500" or "100<=frame<200" (with the quotes). Repeatable.',
    ),
]
Axes = Annotated[
    str | None, Option(metavar="xy|xyz", help="The axes of distances. [default: with z, if it varies]"), AXES
]
MaxGap = Annotated[int, Option(metavar="N", help="Frames in a row that a blink may miss."), FROM_ZERO]
By = Annotated[str | None, Option(metavar="COLUMN", help="It names the picks. [default: pick, group, cluster or site]")]
MixChannels = Annotated[bool, Option("--mix-channels", help="Treat all channels as one.")]

Free = Annotated[
    str | None,
    Option(metavar="NAMES", help="The unknowns, with commas. [default: x,y,photons,background, and z in 3D]"),
]
Sweep = Annotated[
    str | None,
    Option(metavar="NAME=VALUES", help="Vary one number: photons=100,300,1000 or FROM:TO[:STEPS][:log]."),
]


def listed(text: str | None) -> list[str] | None:
    """The words of an option that takes a list with commas, spelled as Python's names are."""
    if text is None:
        return None
    return text.lower().replace(",", " ").replace("-", "_").split()
