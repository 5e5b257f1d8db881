"""The option that filters a table. Commands hand it to `punctum.selection.select`."""

from typing import Annotated

import typer

Where = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="CONDITION",
        help='Keep only rows that meet it, such as "photons>500" or "100<=frame<200" (with the quotes). Repeatable.',
    ),
]
