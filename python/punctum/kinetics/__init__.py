"""From movies, traces, states or dwell times to rates that are not biased. Times are seconds, and rates 1/s."""

from punctum.kinetics.analysis import RateAnalysis, analyze
from punctum.kinetics.binding import BindingFit, fit_binding
from punctum.kinetics.count_figure import count_figure, plot_counts
from punctum.kinetics.counting import count_sites, describe_counts
from punctum.kinetics.dwells import find_dwells, site_dwells
from punctum.kinetics.exponentials import DwellFit, fit_dwell_times, fit_each_state
from punctum.kinetics.extraction import MovieTraces, extract_traces
from punctum.kinetics.hmm import HmmFit, fit_hmm
from punctum.kinetics.plots import plot_histogram, plot_survival, plot_trace
from punctum.kinetics.simulation import simulate_dwells, simulate_traces
from punctum.kinetics.step_figure import step_figure
from punctum.kinetics.steps import StepFit, count_steps, fit_steps
from punctum.kinetics.traces import fret_efficiency, normalize_traces, threshold_states

__all__ = [
    "BindingFit",
    "DwellFit",
    "HmmFit",
    "MovieTraces",
    "RateAnalysis",
    "StepFit",
    "analyze",
    "count_figure",
    "count_sites",
    "count_steps",
    "describe_counts",
    "extract_traces",
    "find_dwells",
    "fit_binding",
    "fit_dwell_times",
    "fit_each_state",
    "fit_hmm",
    "fit_steps",
    "fret_efficiency",
    "normalize_traces",
    "plot_counts",
    "plot_histogram",
    "plot_survival",
    "plot_trace",
    "simulate_dwells",
    "simulate_traces",
    "site_dwells",
    "step_figure",
    "threshold_states",
]
