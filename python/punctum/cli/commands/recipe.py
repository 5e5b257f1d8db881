"""``punctum recipe``: the recipe that made a table."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table


def recipe(
    table: Table,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save it as .yaml. [default: print it]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Give back the recipe that made a table, for punctum run."""
    from punctum.recipes import recipe_of

    Outputs(inputs=[table], overwrite=overwrite).claim_file(output)
    found = recipe_of(table)
    print(found, end="")
    if output:
        found.save(output, overwrite=overwrite)
