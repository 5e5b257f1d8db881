"""`punctum artifacts`."""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options
from punctum.errors import InputError


def artifacts(
    widefield: Annotated[Path, typer.Argument(help="The wide-field image, or the raw movie, whose mean then serves.")],
    superres: Annotated[list[Path], typer.Argument(help="Images, stacks of them, or tables of localizations.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="[default: that of the first SUPERRES]")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Whose map and ranking: find, detector or squirrel.")
    ] = "find",
    pixel_size: options.PixelSize = None,
    fwhm: Annotated[float | None, typer.Option(metavar="NM", help="Of the PSF.  [default: fitted]")] = None,
    beads: Annotated[Path | None, typer.Option(metavar="FILE", help="An image or z-stack to measure it on.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="find: how far off a brightness may be.  [default: 2.75]")
    ] = None,
    spatial_radius: Annotated[float, typer.Option(metavar="PIXELS", help="detector: of the mean shift.")] = 5,
    range_radius: Annotated[float, typer.Option(metavar="LEVELS", help="detector: of the mean shift.")] = 5,
    window: Annotated[int, typer.Option(metavar="PIXELS", help="detector: of the similarity.")] = 3,
    mask: Annotated[bool, typer.Option(help="detector: weigh by the wide-field image's structure.")] = True,
    intermediates: Annotated[bool, typer.Option("--intermediates", help="Add each step's image to the TIFF.")] = False,
    frames: Annotated[bool, typer.Option("--frames", help="Also plot each table's score against frames.")] = False,
    channel: options.Channel = None,
    position: options.Position = None,
    z: options.Slice = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find where reconstructions and a wide-field image disagree.

    Ranks the reconstructions, and writes NAME_artifacts.tif (the map), NAME_artifacts.csv (the regions) and
    NAME_artifacts.png for each.
    """
    from punctum.artifacts import inputs, masked_ssim
    from punctum.artifacts.assessment import Assessment, ranked
    from punctum.cli.progress import progress_bar
    from punctum.io.movies import open_movie
    from punctum.io.output import check_output

    settings = masked_ssim.Settings(spatial_radius, range_radius, window, mask)
    assessment = Assessment(method, pixel_size, fwhm, beads, tolerance, settings, frames, intermediates)
    movie, sources = open_movie(widefield, channel=channel, position=position, z=z), inputs.named(superres)
    folder = output or superres[0].parent
    paths = [path for name in sources for path in assessment.files(folder, name)]
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if path.exists() and any(map(path.samefile, [*movie.files, *superres, beads or widefield])):
            raise InputError(f"{path} is one of the inputs; give another folder with --output")
        check_output(path, overwrite)

    rows, remarks = {}, dict[str, None]()
    with progress_bar("Comparing") as progress:
        for verdict in assessment.verdicts(movie, sources, threads, progress):
            assessment.save(verdict, folder, overwrite)
            rows[verdict.name] = verdict.scores
            remarks |= dict.fromkeys(verdict.remarks)
    print(ranked(rows, method).to_string(float_format="{:.4g}".format), *remarks, sep="\n")
    print(f"Wrote {len(paths)} files to {folder.resolve()}")
