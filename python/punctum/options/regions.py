"""The options that give regions of a table, as a file or as numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.errors import Argument, InputError, Message
from punctum.options.declaration import Option

if TYPE_CHECKING:
    import pandas as pd

    from punctum.tables.regions import Region


@dataclass(frozen=True)
class RegionOptions:
    """Any number of regions. A shape is the text of its numbers, with commas."""

    picks: Annotated[Path | None, Option("Regions: ImageJ's .roi or .zip, or Picasso's .yaml.", metavar="FILE")] = None
    drawn_on: Annotated[Path | None, Option("The image that ImageJ's regions were drawn on.", metavar="TIFF")] = None
    pick_pixel_size: Annotated[
        float | None, Option("Side of a pixel in the file of regions.", metavar="NM", unset="the camera's, for Picasso")
    ] = None
    circle: Annotated[
        list[str] | None,
        Option("A region, in nm; with a radius along y too, an ellipse. Repeatable.", metavar="X,Y,RADIUS"),
    ] = None
    rectangle: Annotated[list[str] | None, Option("A region, in nm. Repeatable.", metavar="X0,X1,Y0,Y1")] = None
    polygon: Annotated[list[str] | None, Option("A region, in nm. Repeatable.", metavar="X,Y,X,Y,...")] = None

    @property
    def is_given(self) -> bool:
        return bool(self.picks or self.circle or self.rectangle or self.polygon)

    @property
    def files(self) -> list[Path]:
        """The files that `shapes` reads."""
        return [path for path in (self.picks, self.drawn_on) if path is not None]

    def shapes(self, table: "pd.DataFrame") -> "list[Region]":
        """The regions of the file, and then the circles, the rectangles and the polygons."""
        shapes = self._from_file(table)
        for kind, texts in (("circle", self.circle), ("rectangle", self.rectangle), ("polygon", self.polygon)):
            for text in texts or ():
                try:
                    shapes.append(_shape(kind, _numbers(text)))
                except InputError as error:
                    raise error.about(Message(Argument(kind), f" {text}")) from None
        return shapes

    def _from_file(self, table: "pd.DataFrame") -> "list[Region]":
        if self.picks is None:
            if self.drawn_on or self.pick_pixel_size is not None:
                stray = Argument("drawn_on" if self.drawn_on else "pick_pixel_size")
                raise InputError(stray, " describes a file of regions; name it with ", Argument("picks"))
            return []
        from punctum.io.picks import read_picks

        try:
            return read_picks(self.picks, table, pixel_size=self.pick_pixel_size, image=self.drawn_on)
        except InputError as error:
            raise error.renamed(pixel_size="pick_pixel_size", image="drawn_on") from None


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError("it must be numbers, with commas between them") from None


def _shape(kind: str, numbers: list[float]) -> "Region":
    from punctum.tables.regions import Circle, Polygon, Rectangle

    if kind == "circle" and len(numbers) in (3, 4):
        return Circle(*numbers)
    if kind == "rectangle" and len(numbers) == 4:
        x0, x1, y0, y1 = numbers
        return Rectangle(x0, x1, y0, y1)
    if kind == "polygon" and len(numbers) % 2 == 0:
        return Polygon(list(zip(numbers[::2], numbers[1::2], strict=True)))
    raise InputError(f"{len(numbers)} numbers make no {kind}")
