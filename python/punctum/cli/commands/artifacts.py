"""`punctum artifacts`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from punctum.cli import options

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    """Find where reconstructions disagree with the wide-field image, and rank them.

    Writes NAME_artifacts.tif (the map), NAME_artifacts.csv (the regions) and NAME_artifacts.png for each.
    """
    from dataclasses import replace

    import pandas as pd

    from punctum import _checks
    from punctum.artifacts import inputs, masked_ssim, ranking, residual_test, scaled_error
    from punctum.io.movies import open_movie
    from punctum.io.output import whole_file

    _checks.choice("method", method, ranking.SCORES)
    tolerance = residual_test.TOLERANCE if tolerance is None else _checks.number("tolerance", tolerance, least=1)
    settings = masked_ssim.Settings(spatial_radius, range_radius, window, mask)
    movie, sources = open_movie(widefield, channel=channel, position=position, z=z), inputs.named(superres)
    if frames and not all(isinstance(source, pd.DataFrame) for source in sources.values()):
        raise ValueError("--frames needs tables of localizations, not images")
    folder = output or superres[0].parent
    endings = ["artifacts.tif", "artifacts.csv", "artifacts.png", *["frames.png"] * frames]
    paths = {(name, ending): folder / f"{name}_{ending}" for name in sources for ending in endings}
    _prepare(folder, paths.values(), [*movie.files, *superres, beads or widefield], overwrite)

    reference = inputs.reference(movie)
    pairs = ranking.register_all(reference, sources, pixel_size, threads)
    known = ranking.calibrated(pairs)
    given, width = masked_ssim.psf_sigma(known, fwhm, beads)
    if width:
        unit = "nm" if known.pixel_size else "pixels"
        scatter = (
            f" ± {width.spread:.2g} {unit} over {len(width.beads)} beads"
            if len(width.beads) > 1
            else f" {unit}, on one bead"
        )
        print(f"FWHM: {width.fwhm:.4g}{scatter}")
    sigma = given or max(pair.sigma for pair in pairs.values())
    curves = {
        name: ranking.frame_scores(replace(pairs[name], sigma=given or pairs[name].sigma), source, method)
        for name, source in sources.items()
        if frames
    }
    rows: dict[str, dict[str, Any]] = {}
    for name, pair in pairs.items():
        found = residual_test.residual_test(pair, tolerance)
        detected, scaled = masked_ssim.masked_ssim(pair, sigma, settings), scaled_error.scaled_error(pair, given)
        correlation = found.score if sigma == pair.sigma else ranking.SCORES["find"](replace(pair, sigma=sigma))
        rows[name] = {"correlation": correlation, "MASK-SSIM": detected.score, "RSP": scaled.rsp, "RSE": scaled.rse}
        rows[name] |= {kind: (found.regions["kind"] == kind).sum() for kind in residual_test.COLOURS}
        rows[name] |= {"flagged": f"{found.flagged:.1%}", "shift x, y": _shift(found.shift, pair.pixel_size)}

        shown = {"find": found, "detector": detected, "squirrel": scaled}[method]
        shown.save(paths[name, "artifacts.tif"], intermediates=intermediates, overwrite=overwrite)
        with whole_file(paths[name, "artifacts.csv"], overwrite) as partial:
            found.regions.to_csv(partial, index=False, float_format="%.2f")
        title = f"{name}: {ranking.SCORE_NAMES[method]} {rows[name][ranking.SCORE_NAMES[method]]:.3f}"
        _save(shown.figure(title), paths[name, "artifacts.png"], overwrite)
        if frames:
            _save(curves[name].figure(), paths[name, "frames.png"], overwrite)

    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.sort_values(ranking.SCORE_NAMES[method], ascending=False).to_string(float_format="{:.4g}".format))
    for name, curve in curves.items():
        print(f"{name}: {curve.verdict()}")
    print(f"Wrote {len(paths)} files to {folder.resolve()}")


def _prepare(folder: Path, paths: Iterable[Path], sources: list[Path], overwrite: bool) -> None:
    from punctum.io.output import check_output

    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if path.exists() and any(map(path.samefile, sources)):
            raise ValueError(f"{path} is one of the inputs; give another folder with --output")
        check_output(path, overwrite)


def _shift(shift: tuple[float, float], pixel_size: float | None) -> str:
    if pixel_size is None:
        return f"{shift[1]:z.2f}, {shift[0]:z.2f} px"
    return f"{shift[1] * pixel_size:z.0f}, {shift[0] * pixel_size:z.0f} nm"


def _save(figure: "Figure", path: Path, overwrite: bool) -> None:
    from punctum.io.output import whole_file

    with whole_file(path, overwrite) as partial:
        figure.savefig(partial, dpi=120)
