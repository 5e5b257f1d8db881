import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from punctum.cli import options
from punctum.errors import InputError

if TYPE_CHECKING:
    from punctum.io.traces import Kinetics


class Kind(StrEnum):
    dwells = "dwells"
    traces = "traces"


class Truncation(StrEnum):
    none = "none"
    half_frame = "half_frame"
    free = "free"


class Log(StrEnum):
    none = "none"
    x = "x"
    y = "y"
    xy = "xy"


_HOLDS = {
    "dwells": "dwell times",
    "states": "sequences of states",
    "signal": "traces",
    "fret": "FRET traces",
    "pairs": "donor and acceptor traces",
}


def _seconds(text: str) -> Any:
    return typer.Option(metavar="S", help=text)


def dwell(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Dwell times, traces or states; pooled.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .png, .svg or .pdf. [default: FILE_dwell.png, here]")
    ] = None,
    table: Annotated[Path | None, typer.Option(help="Also write the rates to this .csv or .parquet file.")] = None,
    frame_time: Annotated[float | None, _seconds("From one frame to the next. [default: from the file]")] = None,
    kind: Annotated[Kind | None, typer.Option(help="What the file holds, if its header does not say.")] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column to use: a name, or from 1.")] = None,
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read localizations, with sites in this column.")
    ] = None,
    max_gap: Annotated[
        int | None, typer.Option(metavar="FRAMES", help="Within a site's bright time. [default: 1]")
    ] = None,
    states: Annotated[int | None, typer.Option(metavar="N", help="Of the traces. [default: by BIC]")] = None,
    exposure: Annotated[float | None, _seconds("If it is shorter than the frame time.")] = None,
    threshold: Annotated[list[float] | None, typer.Option(help="Find states by this level, not by the HMM.")] = None,
    bleached: Annotated[
        int | None, typer.Option(metavar="STATE", help="Without the HMM: a trace's last run of it is bleaching.")
    ] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Divide each trace by its bright level.")] = False,
    gamma: Annotated[float | None, typer.Option(help="FRET: the acceptor's yield over the donor's.")] = None,
    leakage: Annotated[float | None, typer.Option(help="FRET: the donor's share in the acceptor's channel.")] = None,
    components: Annotated[int | None, typer.Option(metavar="N", help="Exponentials, 1 to 4. [default: by BIC]")] = None,
    min_time: Annotated[float | None, _seconds("The shortest dwell that counts. [default: 2 frames]")] = None,
    max_time: Annotated[float | None, _seconds("The longest dwell that could be seen.")] = None,
    continuous: Annotated[bool, typer.Option("--continuous", help="Times are not counted in frames.")] = False,
    truncation: Annotated[Truncation | None, typer.Option(help="Papylio's model, with this lower limit.")] = None,
    span: Annotated[tuple[float, float] | None, typer.Option("--range", metavar="S S", help="Of the plots.")] = None,
    log: Annotated[Log | None, typer.Option(help="The plots' logarithmic axes.")] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn dwell times or traces into rates, and draw the fit.

    Traces go through a hidden Markov model, whose rates allow for visits too short to see.
    """
    import pandas as pd

    from punctum import kinetics
    from punctum.cli.results import save_figure
    from punctum.io.tables import write
    from punctum.kinetics import report
    from punctum.support import checks

    output = output or Path(f"{files[0].stem}_dwell.png")
    _check_outputs(files, output, table, overwrite)
    frame_time = frame_time if frame_time is None else checks.number("--frame-time", frame_time, above=0)
    found = _read(files, kind, column, site, max_gap, frame_time)
    step = frame_time or found.frame_time
    unit = "s" if step or (found.dwells is not None and not found.in_frames) else "frame"
    by_hmm = found.kind in ("signal", "fret", "pairs") and not threshold
    for flag, value, applies in (
        ("--states", states, by_hmm),
        ("--exposure", exposure, by_hmm and step),
        ("--threshold", threshold, found.traces),
        ("--bleached", bleached, found.traces and not by_hmm),
        ("--normalize", normalize or None, found.kind == "signal"),
        ("--gamma", gamma, found.kind == "pairs"),
        ("--leakage", leakage, found.kind == "pairs"),
        ("--max-gap", max_gap, found.dwells is not None and "site" in found.dwells),
        ("--max-time", max_time, not by_hmm),
    ):
        if value is not None and not applies:
            raise InputError(f"{flag} has no use here: the input holds {_HOLDS[found.kind]}, with times in {unit}")

    dwells, traces, paths, hmm = found.dwells, found.traces, found.traces, None
    if found.kind == "pairs":
        traces = kinetics.fret_efficiency(
            traces, found.acceptors, gamma=1 if gamma is None else gamma, leakage=leakage or 0
        )
    if normalize:
        traces = kinetics.normalize_traces(traces)
    if by_hmm:
        if exposure is None and step and found.exposure and found.frame_time:
            exposure = step * found.exposure / found.frame_time
        hmm = kinetics.fit_hmm(traces, step or 1, states, exposure=exposure, threads=threads)
        paths = hmm.states
    elif threshold:
        paths = kinetics.threshold_states(traces, threshold)
    if dwells is None:
        dwells = kinetics.find_dwells(paths, step or 1, names=found.names, bleached=bleached, min_frames=1)
        dwells.attrs["min_frames"] = None
    elif found.in_frames:
        dwells["duration"] *= step or 1

    settings: dict[str, Any] = {"min_time": min_time, "max_time": max_time, "continuous": continuous}
    settings |= {"frame_time": step or (1 if unit == "frame" else None), "truncation": truncation and truncation.value}
    fits, failures = {}, []
    for state, rows in dwells.groupby("state", observed=True):
        try:
            fits[state] = kinetics.fit_dwell_times(rows, components, **settings)
        except ValueError as error:  # a rare state does not cost the others
            failures.append(f"state {state}: {error}" if state != "" else str(error))
    if not fits and not hmm:
        raise InputError(failures[0] if failures else "no trace shows the start of a dwell")

    axes = {"range": span} | ({} if log is None else {"log": log.value.replace("none", "")})
    figure = report.draw(fits, unit, traces, paths, hmm, step, **axes)
    print(f"read {len(traces) or len(dwells):,} {_HOLDS[found.kind]}" + (f", at {step:g} s a frame" if step else ""))
    if unit == "frame":
        print("  the frame time is not known, so rates are per frame; give --frame-time for seconds")
    if hmm:
        print(report.describe_hmm(hmm, unit))
    if not hmm or components or min_time or continuous or truncation:
        if traces or "site" in dwells:
            print("  a visit too short to see joins two dwells, so these lifetimes may be too long")
        print(*(report.describe_dwells(state, fit, unit) for state, fit in fits.items()), *failures, sep="\n")
    save_figure(figure, output, overwrite)
    if table:
        rates = hmm.table() if hmm else pd.concat([fit.table().assign(state=str(state)) for state, fit in fits.items()])
        write(rates.assign(time_unit=unit).reset_index(drop=True), table, overwrite=overwrite)
    print("wrote", *filter(None, (output, table)))


def _check_outputs(files: list[Path], figure: Path, table: Path | None, overwrite: bool) -> None:
    from punctum.io.output import check_output
    from punctum.io.tables import TableWriter

    if figure.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--output {figure} must end in .png, .svg or .pdf; for the rates, give --table")
    for path in filter(None, (figure, table)):
        if path.exists() and any(path.samefile(file) for file in files):
            raise InputError(f"{path} is also an input; give another name")
    check_output(figure, overwrite)
    if table:
        TableWriter(table, overwrite=overwrite)


def _read(
    files: list[Path],
    kind: Kind | None,
    column: str | None,
    site: str | None,
    max_gap: int | None,
    frame_time: float | None,
) -> "Kinetics":
    """All the files as one."""
    import pandas as pd

    from punctum.io.movies.names import is_tiff
    from punctum.io.tables import read
    from punctum.io.traces import Kinetics, read_kinetics
    from punctum.kinetics import site_dwells

    def one(path: Path) -> Kinetics:
        if is_tiff(path):
            raise InputError(f"{path} is a movie; punctum.kinetics.extract_traces turns it into traces")
        if site is None and path.suffix.lower() not in (".parquet", ".hdf5"):
            found = read_kinetics(path, kind=kind and kind.value, column=column)
            if found.kind != "localizations":
                return found
        table = read(path)
        name = site or next((name for name in ("cluster", "group", "site") if name in table), "cluster")
        dwells = site_dwells(table, frame_time, site=name, max_gap=1 if max_gap is None else max_gap)
        return Kinetics("dwells", dwells, frame_time=dwells.attrs["frame_time"])

    files = list({path.resolve(): path for path in files}.values())
    first = one(files[0])
    for path in files[1:]:
        other = one(path)
        if (other.kind, other.in_frames, other.names) != (first.kind, first.in_frames, first.names):
            raise InputError(
                f"{path} and {files[0]} differ in what they hold, in its unit or in their states; run them apart"
            )
        if not frame_time and not math.isclose(other.frame_time or 0, first.frame_time or 0, rel_tol=0.005):
            raise InputError(
                f"{path} has a frame time of {other.frame_time}, and {files[0]} of {first.frame_time}; run them apart"
            )
        first.traces += other.traces
        first.acceptors += other.acceptors
        first.dwells = None if first.dwells is None else pd.concat([first.dwells, other.dwells])
    return first
