"""The whole way from files to rates: choosing the steps that suit what they hold, and running them."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum._core.kinetics import MAX_COMPONENTS
from punctum.errors import Argument, InputError, InputTypeError, Message
from punctum.kinetics.dwells import dwell_record, find_dwells, seen_share
from punctum.kinetics.exponentials import DwellFit, fit_dwell_times
from punctum.kinetics.hmm import HmmFit, fit_hmm
from punctum.kinetics.pooling import read_pooled
from punctum.kinetics.report import describe_dwells, describe_hmm, draw, lines_of
from punctum.kinetics.traces import Traces, fret_efficiency, normalize_traces, threshold_states
from punctum.support import checks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from punctum.io.naming import ColumnNames
    from punctum.io.traces import Kinetics

_KINDS_IN_WORDS = {
    "dwells": "dwell times",
    "states": "sequences of states",
    "signal": "traces",
    "fret": "FRET traces",
    "pairs": "donor and acceptor traces",
}
_KINDS_WITH_NOISE = ("signal", "fret", "pairs")  # their states have yet to be found


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateAnalysis:
    """The result of `analyze`. Printing it shows the rates."""

    kind: str
    """What the files held: "dwells", "states", "signal", "fret" or "pairs"."""
    frame_time: float | None
    time_unit: str
    """It is "s", "frame" if the frame time is not known, or "unit" if the file's times state no unit."""
    traces: Traces
    """The traces as they were fitted: pairs have become FRET efficiencies. It is empty if the files held dwells."""
    states: Traces
    """The state of each frame of the traces."""
    dwells: pd.DataFrame
    hmm: HmmFit | None
    fits: dict[Hashable, DwellFit]
    """The fit of each state's dwells. Beside `hmm`, whose rates are better, they only describe the visible dwells."""
    failures: dict[Hashable, InputError]
    """Why the other states' dwells could not be fitted."""
    shows_fits: bool
    """Whether `summary` lists `fits`. Beside `hmm` it does so only if a setting of theirs was given."""

    @property
    def seen_visits(self) -> float:
        """The share of the visits to binding sites that lasted long enough to be localized; 1 for other data."""
        if "site" not in self.dwells or "bright" not in self.fits or not self.frame_time:
            return 1.0
        return seen_share(self.fits["bright"].rates * self.frame_time, self.fits["bright"].fractions)

    def paths(self) -> pd.DataFrame:
        """A row a frame: ``trace``, ``frame``, ``signal``, ``state`` and, from `hmm`, the molecule's own ``level``."""
        if not self.traces:
            raise InputError("the input holds dwell times, which have no path of states")
        trace = np.repeat(np.arange(len(self.traces)), [len(each) for each in self.traces])
        frame = np.concatenate([np.arange(len(each)) for each in self.traces])
        state = np.concatenate(self.states)
        paths = pd.DataFrame({"trace": trace, "frame": frame, "signal": np.concatenate(self.traces), "state": state})
        if self.hmm:
            paths["level"] = np.where(state >= 0, self.hmm.own_levels[trace, state], np.nan)
        return paths

    def table(self) -> pd.DataFrame:
        """The rates: a row for each transition of `hmm`, or else for each component of each state."""
        if self.hmm:
            rates = self.hmm.table()
        else:
            rates = pd.concat([fit.table().assign(state=str(state)) for state, fit in self.fits.items()])
            seen = np.where(rates["state"] == "dark", self.seen_visits, 1)
            for name in ("rate", "rate_error", "rate_low", "rate_high"):
                rates[name] /= seen
            rates["lifetime"] *= seen
        return rates.assign(time_unit=self.time_unit).reset_index(drop=True)

    def figure(self, *, range: tuple[float, float] | None = None, log: str | None = None) -> "Figure":
        """A trace with its states, over the dwell times with their fits. The arguments are `plot_histogram`'s."""
        return draw(
            self.fits,
            self.time_unit,
            traces=self.traces,
            states=self.states,
            hmm=self.hmm,
            frame_time=self.frame_time,
            range=range,
            log=log,
        )

    def summary(self) -> Message:
        """What was read, the rates, and the reasons to doubt them."""
        heading = f"read {len(self.traces) or len(self.dwells):,} {_KINDS_IN_WORDS[self.kind]}"
        if self.frame_time:
            heading += f", at {self.frame_time:g} {self.time_unit} a frame"
        lines: list[object] = [heading]
        if self.time_unit == "frame":
            caveat = "  the frame time is not known, so rates are per frame; give "
            lines.append(Message(caveat, Argument("frame_time"), " for seconds"))
        if self.time_unit == "unit":
            caveat = "  the file states no unit of time, so times and rates are in its own; give "
            lines.append(Message(caveat, Argument("unit"), " for seconds"))
        if self.hmm:
            lines.append(describe_hmm(self.hmm, self.time_unit))
        if self.shows_fits:
            if self.traces:
                lines.append("  a visit too short to see joins two dwells, so these lifetimes may be too long")
            lines += [describe_dwells(state, fit, self.time_unit) for state, fit in self.fits.items()]
            lines += self.failures.values()
        if self.seen_visits < 1 and "dark" in self.fits:
            rates = ", ".join(f"{rate:.4g}" for rate in self.fits["dark"].rates / self.seen_visits)
            missed = f"{1 - self.seen_visits:.0%} of the visits"
            lines.append(f"rate of binding, with the {missed} that were too short to see: {rates} /{self.time_unit}")
        return lines_of(lines)

    def __repr__(self) -> str:
        return str(self.summary())


def analyze(
    files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    frame_time: float | None = None,
    *,
    kind: str | None = None,
    column: str | None = None,
    columns: "ColumnNames | None" = None,
    unit: str | None = None,
    traces_in: str | None = None,
    site: str | None = None,
    max_gap: int | None = None,
    states: int | None = None,
    exposure: float | None = None,
    threshold: ArrayLike | None = None,
    bleached: int | None = None,
    normalize: bool = False,
    gamma: float | None = None,
    leakage: float | None = None,
    components: int | None = None,
    min_time: float | None = None,
    max_time: float | None = None,
    continuous: bool = False,
    truncation: str | None = None,
    threads: int | None = None,
) -> RateAnalysis:
    """Rates from files of dwell times, traces, states or localizations, as ``punctum dwell`` finds them.

    Traces go through `fit_hmm` unless `threshold` is given, and each state's dwells through `fit_dwell_times`. An
    argument that has no use for what the files hold is refused.

    Parameters
    ----------
    files : path, or sequence of paths
        They are pooled, and must hold the same kind of data.
    frame_time : float, optional
        In seconds. By default it is the files'; if they have none, rates of traces are per frame.
    kind, column, columns, unit, traces_in
        As for `punctum.io.traces.read_kinetics`.
    site, max_gap
        As for `site_dwells`. With `site`, the files are read as tables of localizations.
    states, exposure, threads
        As for `fit_hmm`.
    threshold : float or sequence of float, optional
        The levels by which `threshold_states` finds the states, in place of `fit_hmm`.
    bleached : int, optional
        As for `find_dwells`, if the states were read or come from `threshold`.
    normalize : bool
        Whether intensities first go through `normalize_traces`.
    gamma, leakage
        As for `fret_efficiency`.
    components, min_time, max_time, continuous, truncation
        As for `fit_dwell_times`.
    """
    paths = _paths(files)
    if frame_time is not None:
        frame_time = checks.number("frame_time", frame_time, above=0)
    # With a hidden Markov model, a fit of the dwells that fails is no error, so their settings are checked here.
    if min_time is not None:
        checks.number("min_time", min_time, least=0)
    if isinstance(components, int):
        checks.whole("components", components, 1, MAX_COMPONENTS)
    reading = {"kind": kind, "column": column, "columns": columns, "unit": unit, "traces_in": traces_in}
    data = read_pooled(paths, frame_time=frame_time, site=site, max_gap=max_gap, **reading)

    frame_time = frame_time or data.frame_time
    is_in_seconds = bool(frame_time) or (data.dwells is not None and not data.in_frames)
    time_unit = ("s" if data.has_unit else "unit") if is_in_seconds else "frame"
    step = frame_time or 1  # the length of a frame in `time_unit`
    has_traces = bool(data.traces)
    uses_hmm = data.kind in _KINDS_WITH_NOISE and threshold is None
    for name, value, has_use in (
        ("states", states, uses_hmm),
        ("exposure", exposure, uses_hmm and is_in_seconds),
        ("threshold", threshold, has_traces),
        ("bleached", bleached, has_traces and not uses_hmm),
        ("normalize", normalize or None, data.kind == "signal"),
        ("gamma", gamma, data.kind == "pairs"),
        ("leakage", leakage, data.kind == "pairs"),
        ("max_gap", max_gap, data.dwells is not None and "site" in data.dwells),
        ("max_time", max_time, not uses_hmm),
    ):
        if value is not None and not has_use:
            if name in ("states", "exposure") and threshold is not None and has_traces:
                raise InputError(Argument(name), " has no use with ", Argument("threshold"), ", which finds the states")
            holds = f"the input holds {_KINDS_IN_WORDS[data.kind]}, with times in {time_unit}"
            raise InputError(Argument(name), f" has no use here: {holds}")

    traces = _signal(data, normalize=normalize, gamma=gamma, leakage=leakage)
    hmm = None
    if uses_hmm:
        if exposure is None and data.exposure and data.frame_time:
            exposure = step * data.exposure / data.frame_time
        hmm = fit_hmm(traces, step, states, exposure=exposure, threads=threads)
        frame_states = hmm.states
    elif threshold is not None:
        frame_states = threshold_states(traces, threshold)
    else:
        frame_states = data.traces

    dwells = _dwells(data, frame_states, step, bleached)
    fits, failures = _fit_states(
        dwells,
        components=components,
        frame_time=frame_time if is_in_seconds else 1,
        min_time=min_time,
        max_time=max_time,
        continuous=continuous,
        truncation=truncation,
    )
    if not fits and not hmm:
        raise next(iter(failures.values()), InputError("no trace shows the start of a dwell"))
    return RateAnalysis(
        kind=data.kind,
        frame_time=frame_time,
        time_unit=time_unit,
        traces=traces,
        states=frame_states,
        dwells=dwells,
        hmm=hmm,
        fits=fits,
        failures=failures,
        shows_fits=hmm is None or any((components, min_time, continuous, truncation)),
    )


def _paths(files: Any) -> list[Path]:
    is_several = isinstance(files, Iterable) and not isinstance(files, str)
    given = list(files) if is_several else [files]
    if not all(isinstance(file, str | os.PathLike) for file in given):
        raise InputTypeError(Argument("files", files), " must be a path or a sequence of paths")
    if not given:
        raise InputError(Argument("files"), " is empty")
    return [Path(file) for file in given]


def _signal(data: "Kinetics", *, normalize: bool, gamma: float | None, leakage: float | None) -> Traces:
    """The traces whose levels tell the states apart."""
    if data.kind == "pairs":
        return fret_efficiency(data.traces, data.acceptors, gamma=1 if gamma is None else gamma, leakage=leakage or 0)
    if normalize:
        return normalize_traces(data.traces)
    return data.traces


def _dwells(data: "Kinetics", frame_states: Traces, step: float, bleached: int | None) -> pd.DataFrame:
    if data.dwells is not None:
        if data.in_frames:
            data.dwells["duration"] *= step
        return data.dwells
    dwells = find_dwells(frame_states, step, names=data.names, bleached=bleached, min_frames=1)
    dwell_record(dwells)["min_frames"] = None  # all runs are here, and the fit sets its own lower limit
    return dwells


def _fit_states(dwells: pd.DataFrame, **settings: Any) -> tuple[dict[Hashable, DwellFit], dict[Hashable, InputError]]:
    """Like `fit_each_state`, but a rare state that cannot be fitted does not cost the others."""
    fits = {}
    failures = {}
    for state, rows in dwells.groupby("state", observed=True):
        try:
            fits[state] = fit_dwell_times(rows, **settings)
        except InputError as error:
            failures[state] = error if state == "" else error.about(f"state {state}")
    return fits, failures
