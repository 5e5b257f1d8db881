import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli import options, results
from punctum.cli.groups import option_groups
from punctum.cli.psf_flags import PsfFlags
from punctum.cli.setup_flags import Free, describe_psf, names

if TYPE_CHECKING:
    import pandas as pd

_WIDEST = 255  # pixels: anything larger is a camera frame, not a cropped spot


@option_groups
def fit(
    stack: Annotated[Path, typer.Argument(help="Cropped spots, one a frame, in any movie format.")],
    optics: PsfFlags,
    pixel_size: options.PixelSize = None,
    offset: options.Offset = None,
    electrons_per_count: options.ElectronsPerCount = None,
    read_noise: options.ReadNoise = None,
    em_gain: options.EmGain = None,
    saturation: options.Saturation = None,
    in_photons: Annotated[bool, typer.Option("--in-photons", help="The pixels hold photons, not counts.")] = False,
    method: Annotated[str, typer.Option(metavar="NAME", help="mle, or lsq for least squares.")] = "mle",
    noise: Annotated[str | None, typer.Option(metavar="LAW", help="[default: the one that suits the camera]")] = None,
    free: Free = None,
    initial: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Start of a free parameter, or value of a fixed one. May be repeated."),
    ] = None,
    pair: Annotated[bool, typer.Option("--pair", help="Fit two emitters, and their distance.")] = False,
    channel: options.Channel = None,
    position: options.Position = None,
    z: options.Slice = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The table. [default: STACK_fits.parquet, here]"),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="The picture. [default: beside the table]")] = None,
    show: Annotated[
        str | None, typer.Option(metavar="FRAMES", help="The spots to draw, such as 0,7. [default: best to worst]")
    ] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a stack of cropped spots, and draw data, model and residual.

    Example: punctum fit spots.tif --wavelength 670 --na 1.45 --pixel-size 108 --offset 100 --electrons-per-count 0.46
    """
    import numpy as np

    from punctum import Camera, fitting, open_movie, write
    from punctum.fit_figures import check_rows, draw_fits

    psf, given = optics.psf(), dict(map(_assignment, initial or ()))
    if in_photons and (offset, electrons_per_count) != (None, None):
        raise ValueError("--in-photons leaves no use for --offset and --electrons-per-count; give one or the other")
    if not in_photons and None in (offset, electrons_per_count):
        raise ValueError(
            "counts are not photons: give the camera's --offset and --electrons-per-count, "
            "or --in-photons if the stack has been converted"
        )
    with open_movie(stack, channel=channel, position=position, z=z) as movie:
        output = output or Path(f"{movie.path.resolve().stem}_fits.parquet")
        plot = plot or output.with_suffix(".png")
        results.check_outputs(output, plot, overwrite)
        if show is not None and not all(text.isdecimal() for text in names(show) or ()):
            raise ValueError(f"--show {show!r} must be frame numbers from 0, such as 0,7")
        rows = None if show is None else check_rows(map(int, names(show) or ()), len(movie))
        pixel_size = movie.pixel_size if pixel_size is None else pixel_size
        if pixel_size is None:
            raise ValueError(f"{stack} does not record its pixel size: give --pixel-size in nm")
        em_gain = movie.em_gain if em_gain is None else em_gain
        if in_photons:
            offset, electrons_per_count = 0, max(em_gain or 1, 1)
        camera = Camera(pixel_size, offset, electrons_per_count, read_noise, em_gain, saturation)
        if max(movie.shape[1:]) > _WIDEST:
            raise ValueError(f"{stack} has frames of {movie.shape[1:]}: for whole frames, use `punctum localize`")
        spots = np.asarray(movie)

    solver = fitting.fit_pair if pair else fitting.fit
    table = solver(spots, psf, camera, names(free), method.lower(), noise, given, threads)
    table.insert(0, "frame", np.arange(len(table)))
    write(table, output, overwrite=overwrite)
    results.save_figure(draw_fits(spots, table, psf, camera, rows), plot, overwrite)
    numbers = ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in vars(camera).items() if value)
    print(f"{describe_psf(psf)}\nCamera: {numbers}")
    _summarize(table)
    print(f"\nWrote {output} and {plot}")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().lower().replace("-", "_"), float(value)
    except ValueError:
        raise ValueError(f"--initial {text!r} must be like background=5") from None


def _summarize(table: "pd.DataFrame") -> None:
    import pandas as pd

    settings, counts = table.attrs["settings"], table.status.value_counts()
    verdicts = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
    laws = " or ".join(table.noise.unique()) if "noise" in table else settings["noise"]
    print(f"{len(table)} spots by {settings['method']} under the {laws} law: {verdicts}")
    if "z_sign" in settings:
        print("z is the distance from the focus: one plane does not tell on which side.")
        if "mirror_distance" in table:
            print("The distance is for emitters on one side; the column mirror_distance is for opposite sides.")
    good = table[table.status == "ok"]
    if len(good):
        rows = {
            name: (good[name].median(), good[name].std(), good[f"{name}_error"].median()) for name in settings["free"]
        }
        print()
        results.show(pd.DataFrame(rows, ["median", "scatter", "median error"]).T)
        if (poor := (good.p_value < 0.001).mean()) > 0.5:
            warnings.warn(
                f"{poor:.0%} of the fits have p < 0.001, so their errors are too small: "
                "check the PSF, --electrons-per-count, --em-gain and --read-noise",
                stacklevel=1,
            )
