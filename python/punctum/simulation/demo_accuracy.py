"""How near the demo's result comes to its truth."""

import numpy as np
import pandas as pd

from punctum.imaging.bounds import crlb
from punctum.simulation.demo import CAMERA, Experiment
from punctum.simulation.movies import score
from punctum.support.types import Mask

_BRIGHT = 1000  # photons, which a dye gives in a quarter of a frame; one that is lit for an instant cannot be found
_MATCH = 250  # nm within which a row belongs to an emitter, as in the 2016 SMLM challenge
_ISOLATED = 800  # nm to the nearest neighbour, at which the two spots no longer meet
_FRAME_SPACING = 1e4  # nm; so that emitters of different frames are never neighbours
_BOX = (13, 13)  # wider than the fit's, so that the bound is one that no fit can pass


def describe_accuracy(table: pd.DataFrame, drift: pd.DataFrame | None, experiment: Experiment) -> str:
    """Sets the raw table and its measured drift against the truth and against the Cramér-Rao bound."""
    truth = experiment.truth.assign(is_isolated=_is_isolated(experiment.truth))
    overall = score(table, truth, _MATCH)
    is_bright = overall.truth["photons"] >= _BRIGHT
    bright_share = is_bright.sum() / (truth["photons"] >= _BRIGHT).sum()

    # Coma moves all spots alike by a few nm, which no movie can tell and no picture shows.
    centred = table.assign(**{axis: table[axis] - np.median(overall.deviation(axis)) for axis in "xy"})
    is_judged = is_bright & overall.truth["is_isolated"]
    alone = score(centred, overall.truth[is_judged], _MATCH)
    return (
        f"against the truth ({len(truth):,} emitters, {1 / float(CAMERA.photons_per_count):.3g} counts per photon, "
        "an aberrated PSF, an uneven background)\n"
        f"  found    {bright_share:.1%} of those with {_BRIGHT:,} photons or more, and "
        f"{len(overall.found) / len(truth):.1%} of all; {overall.false:,} rows are false\n"
        f"  error    {alone.rmse / np.sqrt(2):.2f} nm per axis for such emitters, where isolated; "
        f"the Cramer-Rao bound is {_rms_bound(alone.truth, experiment):.2f} nm\n"
        f"  scatter  {alone.scatter('x', 'y'):.2f} times the reported errors\n"
        f"  photons  {alone.found['photons'].sum() / alone.truth['photons'].sum():.2f} times the true count\n"
        f"  drift    {_describe_drift(drift, experiment)}"
    )


def _is_isolated(truth: pd.DataFrame) -> Mask:
    from scipy.spatial import KDTree

    points = np.column_stack([truth["x"], truth["y"], truth["frame"] * _FRAME_SPACING])
    distances, _ = KDTree(points).query(points, 2)  # the nearest point is the emitter itself
    return np.asarray(distances[:, 1] > _ISOLATED)


def _rms_bound(emitters: pd.DataFrame, experiment: Experiment) -> float:
    """For a fit that knows the true PSF, and each emitter's z."""
    column, row = (emitters[["x", "y"]].to_numpy() // CAMERA.pixel_size).astype(int).T
    bounds = crlb(
        experiment.spots.as_psf(),
        CAMERA,
        _BOX,
        free=("x", "y", "photons", "background"),
        noise="shifted_poisson",
        z=emitters["z"].to_numpy(),
        photons=emitters["photons"].to_numpy(),
        background=experiment.haze.levels[emitters["frame"]] * experiment.haze.pattern[row, column],
    )
    return float(np.sqrt(np.mean(np.square([bounds["x"], bounds["y"]]))))


def _describe_drift(drift: pd.DataFrame | None, experiment: Experiment) -> str:
    if drift is None:
        return "not measured"
    miss = (drift["x"] + 1j * drift["y"]).to_numpy() - experiment.drift[drift["frame"]]
    left = np.std(miss) / np.sqrt(2)
    before = np.std(experiment.drift) / np.sqrt(2)
    return f"{left:.2f} nm per axis is left of {before:.1f} nm rms"
