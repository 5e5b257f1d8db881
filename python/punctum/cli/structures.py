"""What the commands for picks and clusters share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.errors import InputError
from punctum.options.declaration import Option

if TYPE_CHECKING:
    import pandas as pd

    from punctum.tables.regions import Region

Density = Annotated[
    tuple[int, float] | None, typer.Option(metavar="N NM", help="Keep only rows with N others within NM.")
]
Axes = Annotated[str | None, typer.Option(metavar="xy|xyz", help="Of distances. [default: with z, if it varies]")]
MaxGap = Annotated[int, typer.Option(metavar="N", help="Frames in a row that a blink may miss.")]
MixChannels = Annotated[bool, typer.Option("--mix-channels", help="Treat all channels as one.")]


@dataclass(frozen=True)
class RegionFlags:
    picks: Annotated[Path | None, Option("Regions: ImageJ's .roi or .zip, or Picasso's .yaml.", metavar="FILE")] = None
    drawn_on: Annotated[Path | None, Option("The image that ImageJ's regions were drawn on.", metavar="TIFF")] = None
    pick_pixel_size: Annotated[
        float | None, Option("Of the pixels in --picks. [default for Picasso: the camera's]", metavar="NM")
    ] = None
    circle: Annotated[
        list[str] | None,
        Option("A region, in nm; with a radius along y too, an ellipse. Repeatable.", metavar="X,Y,RADIUS"),
    ] = None
    rectangle: Annotated[list[str] | None, Option("A region, in nm. Repeatable.", metavar="X0,X1,Y0,Y1")] = None
    polygon: Annotated[list[str] | None, Option("A region, in nm. Repeatable.", metavar="X,Y,X,Y,...")] = None

    @property
    def given(self) -> bool:
        return bool(self.picks or self.circle or self.rectangle or self.polygon)

    def shapes(self, table: "pd.DataFrame") -> "list[Region]":
        """Those of the file, then the typed ones by kind."""
        if self.picks is None and (self.drawn_on or self.pick_pixel_size is not None):
            raise InputError("--drawn-on and --pick-pixel-size describe a file of regions; name it with --picks")
        found = []
        if self.picks:
            from punctum.io.picks import read_picks

            found = read_picks(self.picks, table, pixel_size=self.pick_pixel_size, image=self.drawn_on)
        for kind, texts in (("circle", self.circle), ("rectangle", self.rectangle), ("polygon", self.polygon)):
            for text in texts or ():
                try:
                    found.append(_typed(kind, [float(part) for part in text.split(",")]))
                except ValueError as error:
                    raise InputError(f"--{kind} {text}: {error}") from None
        return found


def _typed(kind: str, values: list[float]) -> "Region":
    from punctum.tables.regions import Circle, Polygon, Rectangle

    match kind, values:
        case "circle", [_, _, _] | [_, _, _, _]:
            return Circle(*values)
        case "rectangle", [x0, x1, y0, y1]:
            return Rectangle(x0, x1, y0, y1)
        case "polygon", _ if len(values) % 2 == 0:
            return Polygon(list(zip(values[::2], values[1::2], strict=True)))
    raise InputError(f"{len(values)} numbers make no {kind}; see --help")


def thinned(
    table: "pd.DataFrame", density: tuple[int, float] | None, threads: int | None, axes: str | None, mix_channels: bool
) -> "pd.DataFrame":
    from punctum.clustering import filter_by_density

    if density is None:
        return table
    kept = filter_by_density(table, density[1], density[0], threads, axes=axes, mix_channels=mix_channels)
    if kept.empty:
        raise InputError(f"no row has {density[0]} others within {density[1]:g} nm")
    return kept


def check_inside(picked: "pd.DataFrame", table: "pd.DataFrame", shapes: "list[Region]") -> None:
    if picked.empty:
        spans = table["x"].min(), table["x"].max(), table["y"].min(), table["y"].max()
        theirs, ours = ("x {:.0f} to {:.0f} and y {:.0f} to {:.0f}".format(*box) for box in (shapes[0].extent, spans))
        raise InputError(f"no row lies in a region: the first spans {theirs} nm, and the table {ours}")
