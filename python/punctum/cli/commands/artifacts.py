"""``punctum artifacts``: maps of where reconstructions contradict a wide-field image."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from punctum.cli.messages import text_of
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, PixelSizeOnly, Threads
from punctum.cli.steps import step
from punctum.options.series import SeriesOptions


@step("", input="superres", keys={"widefield": "widefield"})
def artifacts(
    widefield: Annotated[Path, Positional(help="The wide-field image, or the raw movie, whose mean then serves.")],
    superres: Annotated[list[Path], Positional(help="Images, stacks of them, or tables of localizations.")],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="[default: that of the first SUPERRES]")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="Whose map and ranking: find, detector or squirrel.")] = "find",
    camera: PixelSizeOnly,
    fwhm: Annotated[float | None, Option(metavar="NM", help="The width of the PSF. [default: fitted]")] = None,
    beads: Annotated[Path | None, Option(metavar="FILE", help="An image or z-stack to measure it on.")] = None,
    tolerance: Annotated[
        float | None, Option(metavar="FACTOR", help="find: how far off a brightness may be. [default: 2.75]")
    ] = None,
    spatial_radius: Annotated[float, Option(metavar="PIXELS", help="detector: the mean shift's reach.")] = 5,
    range_radius: Annotated[float, Option(metavar="LEVELS", help="detector: the same in brightness.")] = 5,
    window: Annotated[int, Option(metavar="PIXELS", help="detector: the similarity's window.")] = 3,
    mask: Annotated[bool, Option(help="detector: weigh by the wide-field image's structure.")] = True,
    intermediates: Annotated[bool, Option("--intermediates", help="Add each step's image to the TIFF.")] = False,
    frames: Annotated[
        bool, Option("--against-frames", "--frames", help="Also plot each table's score against frames.")
    ] = False,
    series: SeriesOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find where reconstructions and a wide-field image disagree.

    Ranks the reconstructions, and writes NAME_artifacts.tif (the map), NAME_artifacts.csv (the regions) and
    NAME_artifacts.png for each.
    """
    from punctum.artifacts import inputs, masked_ssim
    from punctum.artifacts.assessment import Assessment, ranked
    from punctum.io.movies import open_movie

    assessment = Assessment(
        method=method,
        pixel_size=camera.pixel_size,
        fwhm=fwhm,
        beads=beads,
        tolerance=tolerance,
        settings=masked_ssim.DetectorSettings(spatial_radius, range_radius, window, mask),
        frames=frames,
        intermediates=intermediates,
    )
    movie = open_movie(widefield, **series.choices)
    sources = inputs.named(superres)
    folder = output or superres[0].parent
    paths = [path for name in sources for path in assessment.files(folder, name)]
    outputs = Outputs(inputs=[*movie.files, *superres, beads], overwrite=overwrite)
    outputs.claim_folder(folder)
    for path in paths:
        outputs.claim_file(path)
    for name in sources:
        image, *_, curve = replace(assessment, frames=True).files(folder, name)
        outputs.retire(curve, goes_with=image)

    scores = {}
    remarks: list[str] = []
    with progress_bar("Comparing") as progress:
        for verdict in assessment.verdicts(movie, sources, threads, progress):
            assessment.save(verdict, folder, overwrite)
            scores[verdict.name] = verdict.scores
            remarks += map(text_of, verdict.remarks)
    print(ranked(scores, method).to_string(float_format="{:.4g}".format))
    for remark in dict.fromkeys(remarks):
        print(remark)
    print(f"Wrote {len(paths)} files to {folder.resolve()}")
