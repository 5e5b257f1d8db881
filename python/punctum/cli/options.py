"""Options that several commands share."""

from typing import Annotated

import typer

PixelSize = Annotated[float | None, typer.Option(metavar="NM", help="Side of a camera pixel in the sample.")]
Offset = Annotated[float | None, typer.Option(metavar="COUNTS", help="What the camera reads in the dark.")]
ElectronsPerCount = Annotated[float | None, typer.Option(metavar="E", help="The camera's conversion factor.")]
ReadNoise = Annotated[float | None, typer.Option(metavar="E", help="Electrons rms, at the output amplifier.")]
EmGain = Annotated[float | None, typer.Option(metavar="GAIN", help="Of an EMCCD; 1 for sCMOS and CCD cameras.")]
Saturation = Annotated[float | None, typer.Option(metavar="COUNTS", help="Pixels this bright are left out.")]

Channel = Annotated[str | None, typer.Option(metavar="NAME", help="Which channel of the file: a name, or from 0.")]
Position = Annotated[str | None, typer.Option(metavar="NAME", help="Which stage position: a name, or from 0.")]
Slice = Annotated[int | None, typer.Option("--z", metavar="N", help="Which z slice, from 0.")]

Threads = Annotated[int | None, typer.Option(metavar="N", help="Results do not depend on it. [default: all cores]")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Of the random numbers.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]

Free = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="The unknowns, with commas. [default: x,y,photons,background, and z in 3D]"),
]
Sweep = Annotated[
    str | None,
    typer.Option(metavar="NAME=VALUES", help="Vary one number: photons=100,300,1000 or FROM:TO[:STEPS][:log]."),
]
