"""The option that divides a movie into channels."""

from typing import Annotated

import typer

Split = Annotated[
    list[str] | None,
    typer.Option(
        metavar="HOW",
        help="Divide the movie into channels: left-right, top-bottom, either with -mirrored, or alternating. "
        "Or once for each channel: NAME:region=X,Y,WIDTH,HEIGHT:frames=FIRST/EVERY:mirror=x",
    ),
]
