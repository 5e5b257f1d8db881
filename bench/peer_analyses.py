"""Adapters for the peers' analyses: sites, particles, tracks, traces, picks, colours and PSFs.

They take each peer's own form of the data, and answer in our names and in nm. Each imports only what it needs.
Where a peer works in other processes, it gets threads instead: their time is counted, and no start is.
"""

import importlib.util
import inspect
import multiprocessing.dummy
import sys
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench import peers
from bench.peers import PIXEL_NM, Array

PicassoTable = tuple[Any, list[dict[str, Any]]]
"""The rows, and the metadata."""

LEAST_ROWS = 10  # Picasso's default for a site
_GROUP_RADIUS = 20.0  # nm; of the DBSCAN that hands G5M its particles
_CLUSTERER_RADIUS = 2.0  # true errors
_AVERAGE_PIXEL = 2.0  # nm; Picasso's default of 5 cannot show sites that are 6 nm apart
_PORE_PRESET = "n_ring >= 4 and 40 <= radius_nm <= 70 and far_p >= 0.05"  # smappy's own, with its radius of 55 nm


class Forms:
    """One of our tables as each peer holds it, also saved as NAME.parquet, Picasso's NAME.hdf5 and smappy's NAME.h5."""

    def __init__(self, table: Any, name: str = "t") -> None:
        import punctum as pt

        pt.write(table, f"{name}.parquet", overwrite=True)
        self.picasso = _for_picasso(table)
        self.smappy = None
        if peers.available("picasso"):
            import_module("picasso.io").save_locs(f"{name}.hdf5", *self.picasso)
        if peers.available("smappy"):
            self.smappy = _for_smappy(table)
            import_module("smappy.io.hdf5").save_localizations(f"{name}.h5", self.smappy)


def _for_picasso(table: Any) -> PicassoTable:
    lengths = table[["x", "y", "x_error", "y_error"]].set_axis(["x", "y", "lpx", "lpy"], axis=1) / PIXEL_NM
    locs = lengths.assign(photons=table.get("photons", 1), sx=1, sy=1, bg=10, net_gradient=1e4).astype(np.float32)
    locs["frame"] = table["frame"].astype(np.uint32)
    if "pick" in table:
        locs["group"] = table["pick"].astype(np.int32)
    side = int(locs[["x", "y"]].max(axis=None)) + 1
    return locs, [{"Frames": int(table["frame"].max()) + 1, "Height": side, "Width": side, "Pixelsize": PIXEL_NM}]


def _for_smappy(table: Any) -> Any:
    from smappy.locs import Localizations

    names = {"x": "x_nm", "y": "y_nm", "x_error": "xy_err_nm", "photons": "photons"}
    columns = {theirs: table[ours].to_numpy(np.float32) for ours, theirs in names.items() if ours in table}
    columns |= {name: table[name].to_numpy(np.int64) for name in ("frame", "pick") if name in table}
    if "ratio" in table:
        second = table["photons"] * table["ratio"]
        for channel, photons in enumerate((table["photons"] - second, second)):
            columns[f"photons_ch{channel}"] = photons.to_numpy(np.float32)
    return Localizations(columns, {"units": "nm", "pixelsize_nm": PIXEL_NM})


# ---------------------------------------------------------- sites and particles


def g5m_sites(table: PicassoTable) -> Any:
    from picasso import clusterer, g5m

    locs, info = table
    grouped, _ = clusterer.dbscan(locs, _GROUP_RADIUS / PIXEL_NM, LEAST_ROWS)
    centres, _, _ = g5m.g5m(grouped, info, asynch=False, callback_parent=None)
    return _as_sites(centres)


def clusterer_radius(table: PicassoTable) -> float:
    """In pixels."""
    return _CLUSTERER_RADIUS * float(table[0]["lpx"].median())


def clusterer_sites(table: PicassoTable) -> Any:
    from picasso import clusterer

    grouped, _ = clusterer.cluster(table[0], clusterer_radius(table), LEAST_ROWS, True)
    return _as_sites(clusterer.find_cluster_centers(grouped))


def _as_sites(centres: Any) -> Any:
    """All its sites are scored, and its errors are not."""
    return (centres[["x", "y"]] * PIXEL_NM).assign(x_error=1.0, y_error=1.0, blinks=2)


def qpaint_counts(picked: PicassoTable, singles: PicassoTable) -> Array:
    from picasso import postprocess

    def dark_times(locs: Any, info: list[dict[str, Any]]) -> Array:
        picks = [rows for _, rows in locs.groupby("group")]
        return np.asarray(postprocess.pick_kinetics(picks, info, max_dark_time=1)[1])

    return dark_times(*singles).mean() / dark_times(*picked)


def picasso_picks(table: PicassoTable, centres: Array, diameter: float) -> Any:
    """The rows in circles, with a column `group`."""
    import pandas as pd
    from picasso import postprocess

    return pd.concat(postprocess.picked_locs(*table, list(centres / PIXEL_NM), "Circle", diameter / 2 / PIXEL_NM))


def picasso_similar(table: PicassoTable, examples: Array, diameter: float) -> Array:
    """The centres of the particles that are like those around `examples`."""
    from picasso import postprocess

    return PIXEL_NM * np.array(
        postprocess.pick_similar(*table, list(examples / PIXEL_NM), "Circle", diameter / PIXEL_NM)
    )


def picasso_dense(table: PicassoTable, radius: float, neighbours: int) -> Any:
    from picasso import postprocess

    locs = postprocess.compute_local_density(*table, radius / PIXEL_NM)
    return locs[locs["density"] > neighbours]  # a row counts itself


def picasso_average(table: PicassoTable) -> Any:
    from picasso import average

    average.multiprocessing = multiprocessing.dummy
    locs, info = table
    with average.AveragePool(locs, n_workers=1) as pool:
        aligned = average.average(locs.copy(), info, display_pixel_size=_AVERAGE_PIXEL, pool=pool)
    return PIXEL_NM * aligned[["x", "y"]].astype(float)


def smappy_pores(table: Any) -> Array:
    """The centres that its preset for nuclear pores keeps."""
    from smappy import segmentation

    found = segmentation.find_circles(table, "ring", 55, 55)
    segmentation.judge(found, _PORE_PRESET, segmentation.VALUES["ring"])
    return np.array([pore["center"] for pore in found if pore["use"]])


def smappy_rings(table: Any) -> SimpleNamespace:
    """The steps of its NPC analysis on picks: blinks, each pore's corners, and the labelling of all."""
    from smappy.group import GroupSettings, group
    from smappy.plugins import npc

    blinks = group(table, GroupSettings(dx=40, dt=1), attach_columns=False)[0]
    x, y, errors, picks = (np.asarray(blinks[name]) for name in ("x_nm", "y_nm", "xy_err_nm", "pick"))
    order = np.argsort(picks, kind="stable")
    settings = npc.NPCCornersSettings()
    pores = [
        npc.count_corners(x[rows], y[rows], (x[rows].mean(), y[rows].mean()), settings, errors[rows])
        for rows in np.split(order, np.flatnonzero(np.diff(picks[order])) + 1)
    ]
    corners, rows, radii = np.array(
        [[pore[name] for pore in pores] for name in ("n_corners", "n_localizations", "radius_nm")]
    )
    radius = np.nanmedian(radii)
    fitted = npc.joint_efficiency(corners.astype(int), rows.astype(int), errors, settings, radius)
    return SimpleNamespace(radius=radius, labelling=fitted["efficiency"], radii=radii)


# --------------------------------------------------------- profiles and colours


def smappy_peak_distance(table: Any, start: Any, end: Any, width: float) -> float:
    from smappy.plugins import line_profile
    from smappy.regions import Region

    along = line_profile.profiles(table, Region.line(start, end, width))["along"]
    return line_profile.fit_profile(along.values, along.precision, "two_gauss", along.window).values()["distance"]


def smappy_colours(table: Any, dyes: int) -> Array:
    """Each row's dye, numbered from 1 as the second channel's share falls, or 0 if it is in doubt."""
    from smappy.plugins import assign_colors

    ratios = assign_colors.ratios(table)
    modes = assign_colors.find_modes(ratios.r[ratios.valid], dyes)
    return assign_colors.assign_by_probability(ratios.r, ratios.n_eff, modes)[0]


# ----------------------------------------------------------------------- tracks


def trackpy_links(table: Any, radius: float) -> Array:
    import trackpy

    trackpy.quiet()
    return trackpy.link(table[["frame", "x", "y"]], radius)["particle"].sort_index().to_numpy()


def smappy_links(table: Any, radius: float, algorithm: str = "simple") -> Array:
    """A row in no track has -1."""
    from smappy.tracking.link import link_tracks

    settings = {"max_jump_nm": radius, "memory": 0, "algorithm": algorithm, "threads": 1}
    return link_tracks(table["x_nm"], table["y_nm"], table["frame"], **settings)[0] - 1


def smappy_states(table: Any, tracks: Array, frame_time: float) -> tuple[float, float]:
    """The bound share and the free coefficient. Of one to three states, it takes the fit with the best BIC."""
    from smappy.tracking import analysis

    columns = (table[name] for name in ("frame", "x_nm", "y_nm"))
    gathered = analysis.gather(tracks + 1, *columns, err_xy=table["xy_err_nm"], frame_time_s=frame_time)
    jumps = analysis.jumps(gathered)
    best = min((analysis.fit_jumps(*jumps, 2, frame_time, states) for states in (1, 2, 3)), key=lambda fit: fit.bic)
    return _bound_and_free(best.fraction, best.D_um2_per_s)


def saspt_states(tracks: Any, frame_time: float, depth: float) -> tuple[float, float]:
    import matplotlib.cm

    vars(matplotlib.cm).setdefault("get_cmap", matplotlib.colormaps.get_cmap)  # saspt imports this name, which is gone
    import saspt

    settings = {"pixel_size_um": 0.001, "frame_interval": frame_time, "focal_depth": depth / 1000}
    array = saspt.StateArray.from_detections(tracks.copy(), likelihood_type=saspt.RBME, **settings)
    return _bound_and_free(array.posterior_occs.sum(axis=1), array.likelihood.diff_coefs)


def _bound_and_free(shares: Array, coefficients: Array) -> tuple[float, float]:
    is_free = coefficients > 0.3  # µm²/s
    return shares[~is_free].sum(), np.average(coefficients[is_free], weights=shares[is_free])


# ----------------------------------------------------------------------- traces


def papylio_traces(movie: Array, contrast: float) -> Array:
    """Its peaks in the mean of the first frames, and their weighted sums. It follows no drift and fits no background.

    Returns (molecules, frames) in counts. A peak must rise by `contrast` counts.
    """
    import xarray as xr

    peaks = _papylio_file("peak_finding").find_peaks_local_maximum(movie[:20].mean(axis=0), contrast)
    margin = 6  # its boxes have 11 pixels a side
    peaks = peaks[((peaks > margin) & (peaks < np.array(movie.shape[:0:-1]) - margin)).all(axis=1)]
    places = xr.DataArray(peaks[:, None], dims=["molecule", "channel", "dimension"], coords={"dimension": ["x", "y"]})
    return _papylio_file("trace_extraction").extract_traces(_PapylioMovie(movie), places).to_numpy()[:, 0]


class _PapylioMovie(nullcontext[None]):
    """Frames in memory, with what its extraction asks of a movie."""

    def __init__(self, frames: Array) -> None:
        super().__init__()
        self.name = ""
        self.number_of_frames, _, self.width = frames.shape
        self.read_header = lambda: None
        self.read_frames = lambda **_: frames
        self.read_frame = lambda index, **_: frames[index]


def _papylio_file(name: str) -> Any:
    """The package as a whole needs Python 3.9; these files do not."""
    if not (found := importlib.util.find_spec("papylio")):
        raise ModuleNotFoundError("No module named 'papylio'")
    if str(folder := Path(found.origin).parent) not in sys.path:
        sys.path.append(str(folder))
    return import_module(name)


def quickpbsa_steps(path: str, unit: float) -> Array:
    """The dyes in each trace of a file in its own form, or 0 for one that it refuses. It has no call for arrays."""
    for earlier in Path().glob(f"{Path(path).stem}_*.json"):  # it would go on from these
        earlier.unlink()
    result = _quickpbsa().pbsa_file(path, unit / 2, maxiter=30)
    return result.loc[result["type"] == "fluors_full", 0:].max(axis=1).to_numpy()


@cache
def _quickpbsa() -> Any:
    """It needs what NumPy has dropped: two names, ragged arrays, and an array of one number as an integer."""
    from quickpbsa import pbsa
    from quickpbsa.steps_preliminary import preliminary_file
    from quickpbsa.steps_refinement import improve_steps, refinement_file, refinement_lowlevel

    def split(values: Array, places: Array) -> Array:
        return np.fromiter(np.split(values, places), object)

    improve_steps.np = refinement_lowlevel.np = SimpleNamespace(
        **vars(np) | {"float": float, "in1d": np.isin, "split": split}
    )
    exec(inspect.getsource(refinement_file).replace("==K)[0])", "==K)[0][0])"), vars(refinement_file))
    pbsa.improve_steps_file = refinement_file.improve_steps_file
    preliminary_file.mp = refinement_file.mp = multiprocessing.dummy
    return pbsa


# ------------------------------------------------------------------------- PSFs


def uipsf_pupil(stack: Array, dz: float, camera: Any, optics: Any) -> Any:
    """By uiPSF, which comes with smappy and needs PyTorch. It takes our `Camera` and `Optics`."""
    import_module("torch").set_num_threads(1)
    from smappy.calibrate import pupil
    from smappy.metadata import CameraMetadata

    told = pupil.OpticsSettings(
        NA=optics.na, wavelength_nm=optics.wavelength, n_immersion=optics.n_immersion, n_medium=optics.n_sample
    )
    known = CameraMetadata(**smappy_camera(camera))
    stacks = [_bead_stack(stack, dz)]
    return pupil.run_calibration(stacks, False, told, pupil.BeadSettings(), camera=known, save_to="theirs_pupil.h5")


def smappy_camera(camera: Any) -> dict[str, float]:
    return {"conversion": camera.electrons_per_count, "offset": camera.offset, "pixelsize_um": camera.pixel_size / 1000}


def _bead_stack(stack: Array, dz: float) -> Any:
    from smappy.calibrate.input import BeadStack

    return BeadStack(stack, dz * np.arange(len(stack), dtype=float))


def smappy_two_channel_psf(stack: Array, dz: float) -> Any:
    from smappy.calibrate.dual import calibrate_dual

    return calibrate_dual([_bead_stack(stack, dz)])


def smappy_two_channels(movie: Array, calibration: Any, camera: dict[str, float], threshold: float) -> Any:
    """What its plugin "Spline 3D 2C" runs. `camera` is from `smappy_camera`."""
    from smappy.detect import AbsoluteCutoff, DoGFilter, PeakFinder
    from smappy.dualfit import DualChannelEngine
    from smappy.metadata import CameraMetadata
    from smappy.pipeline import FitSettings, drive
    from smappy.plugins.fit import DualModelSettings

    finder = PeakFinder(DoGFilter(1.5), AbsoluteCutoff(threshold), 1, split=(1, movie.shape[2] / 2))
    model = DualModelSettings().model(calibration)
    engine = DualChannelEngine(CameraMetadata(**camera), finder, model, calibration, FitSettings(n_threads=1))
    return drive(engine, [(start, movie[start : start + 200]) for start in range(0, len(movie), 200)], read_ahead=0)
