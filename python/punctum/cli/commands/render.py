"""``punctum render``: a table as a picture."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.options.pictures import RenderOptions


@step(lambda values: ".png" if values["z_step"] is None else ".tif")
def render(
    table: Table,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .png, .pdf, .svg or .tif. [default: TABLE_render.png, or .tif for a volume]",
        ),
    ] = None,
    options: RenderOptions,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a table as a picture.

    A PNG, a PDF or an SVG has a scale bar, and a TIFF knows its pixel size.
    """
    from punctum.file_steps.render import render_file
    from punctum.rendering.pictures import image_format

    output = output or beside(table, "_render.png" if options.z_step is None else "_render.tif")
    image_format(output)
    Outputs(inputs=[table], overwrite=overwrite).claim_file(output)
    drawing = options.for_drawing() | {"threads": threads}
    drawn = render_file(table, output, where=where, saving=options.for_saving(), overwrite=overwrite, **drawing)
    print(f"Drew {' x '.join(map(str, drawn.grid.size))} pixels of {drawn.grid.step[0]:g} nm: {output}")
