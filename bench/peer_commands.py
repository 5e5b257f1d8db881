"""The peers from file to file: their own commands, or else the least script that does the job.

`python -m bench.peer_commands NAME ARGUMENT...` runs the function NAME, which imports only what it needs.
"""

import sys
from importlib import import_module
from types import SimpleNamespace
from typing import Any


def picasso(*arguments: str) -> None:
    """Without its look for updates, which would time the network."""
    sys.modules["picasso.updater"] = SimpleNamespace(cli_notify_update=None, check_and_notify=lambda _: None)
    sys.argv[1:] = arguments
    import_module("picasso.__main__").main()


def smappy(command: str, *arguments: str) -> None:
    sys.argv[1:] = arguments
    import_module(f"smappy.cli.{command}").main()


def _draw(values: Any) -> None:
    """Our command also writes a picture, so the script does: a far plainer one."""
    from matplotlib.figure import Figure

    axes = (figure := Figure()).subplots()
    (axes.imshow if values.ndim == 2 else axes.plot)(values)
    figure.savefig("theirs.png")


def fit(peer: str, stack: str) -> None:
    import numpy as np
    import tifffile

    from bench import peers

    np.savez("fits", **peers.fit_rois(peer, spots := tifffile.imread(stack)))
    _draw(spots[0])


def smappy_merge(table: str) -> None:
    from smappy.group import GroupSettings, group
    from smappy.io.hdf5 import load_localizations, save_localizations

    merged = group(load_localizations(table), GroupSettings(dx=40, dt=1), attach_columns=False)[0]
    save_localizations("merged.h5", merged)


def smappy_render(table: str) -> None:
    from smappy.io.hdf5 import load_localizations
    from smappy.render import RenderSettings, save_image

    save_image(load_localizations(table), "theirs.png", 10, RenderSettings(mode="precision"))


def smappy_resolution(table: str) -> None:
    from smappy.io.hdf5 import load_localizations

    from bench import peers

    rows = load_localizations(table)
    print(peers.frc_resolution(rows), peers.nena_precision(rows))


def dbscan(table: str, radius: str, min_points: str) -> None:
    import pandas as pd
    from dbscan import DBSCAN

    rows = pd.read_parquet(table)
    rows["cluster"] = DBSCAN(rows[["x", "y"]].to_numpy().copy(), float(radius), int(min_points))[0]
    rows.to_parquet("theirs.parquet")
    rows.groupby("cluster")[["x", "y"]].agg(["size", "mean", "std"]).to_csv("theirs.csv")


def nanopyx(widefield: str, superres: str) -> None:
    import tifffile

    from bench import peers

    tifffile.imwrite("theirs.tif", found := peers.error_map(tifffile.imread(widefield), tifffile.imread(superres)))
    _draw(found)


def papylio(dwells: str, step: str) -> None:
    import pandas as pd

    from bench import peers

    times = pd.read_csv(dwells).query("censored == 0")["dwell"]
    print(peers.dwell_rates(times.to_numpy(), float(step)))
    _draw(times.value_counts().sort_index())


def hmmlearn(traces: str, step: str) -> None:
    import numpy as np

    from bench import peers

    print(peers.hmm_lifetimes(rows := np.loadtxt(traces, delimiter=",", skiprows=1).T, float(step), (1, 2, 3, 4)))
    _draw(rows[0])


def skimage(image: str, psf: str) -> None:
    import tifffile

    from bench import peers

    tifffile.imwrite("theirs.tif", peers.richardson_lucy(tifffile.imread(image), tifffile.imread(psf)))


def _from_picasso(path: str) -> Any:
    return import_module("picasso.io").load_locs(path)


def _from_smappy(path: str) -> Any:
    return import_module("smappy.io.hdf5").load_localizations(path)


def _save_for_smappy(table: Any, **columns: Any) -> None:
    table.columns.update(columns)
    import_module("smappy.io.hdf5").save_localizations("theirs.h5", table)


def _analyses() -> Any:
    return import_module("bench.peer_analyses")


def picasso_sites(table: str) -> None:
    """Its SMLM clusterer's own command, and a picture."""
    locs, info = _from_picasso(table)
    radius, rows = _analyses().clusterer_radius((locs, info)), _analyses().LEAST_ROWS
    picasso("smlm_cluster", table, str(radius), str(rows), "100", "1", "0")
    _draw(locs["x"].to_numpy()[:100])


def picasso_count(table: str, singles: str) -> None:
    import numpy as np

    np.savetxt("theirs.csv", counts := _analyses().qpaint_counts(_from_picasso(table), _from_picasso(singles)))
    _draw(counts)


def picasso_average(table: str) -> None:
    locs, info = _from_picasso(table)
    aligned = _analyses().picasso_average((locs, info))
    import_module("picasso.io").save_locs("theirs.hdf5", locs.assign(**aligned), info)
    _draw(aligned["x"].to_numpy()[:100])


def picasso_pick(table: str, picks: str) -> None:
    import numpy as np
    from picasso import io

    locs, info = io.load_locs(table)
    centres, _, diameter = io.load_picks(picks)
    picked = _analyses().picasso_picks((locs, info), 100 * np.array(centres), 100 * diameter)
    io.save_locs("theirs.hdf5", picked, info)
    picked.groupby("group").agg(["size", "mean", "std"]).to_csv("theirs.csv")


def picasso_similar(table: str, examples: str, diameter: str) -> None:
    import numpy as np
    from picasso import io

    locs, info = io.load_locs(table)
    centres = _analyses().picasso_similar((locs, info), np.load(examples), float(diameter))
    io.save_locs("theirs.hdf5", _analyses().picasso_picks((locs, info), centres, float(diameter)), info)
    _draw(centres[:, 0])


def smappy_pores(table: str) -> None:
    import numpy as np

    np.savetxt("theirs.csv", centres := _analyses().smappy_pores(_from_smappy(table)))
    _draw(centres[:, 0])


def smappy_rings(table: str) -> None:
    import numpy as np

    np.savetxt("theirs.csv", radii := _analyses().smappy_rings(_from_smappy(table)).radii)
    _draw(radii)


def smappy_profile(table: str, width: str, *ends: str) -> None:
    x0, y0, x1, y1 = map(float, ends)
    print(_analyses().smappy_peak_distance(_from_smappy(table), (x0, y0), (x1, y1), float(width)))


def smappy_colours(table: str, dyes: str) -> None:
    rows = _from_smappy(table)
    _save_for_smappy(rows, channel=_analyses().smappy_colours(rows, int(dyes)))


def smappy_track(table: str, radius: str, frame_time: str) -> None:
    rows = _from_smappy(table)
    tracks = _analyses().smappy_links(rows, float(radius))
    print(_analyses().smappy_states(rows, tracks, float(frame_time)))
    _save_for_smappy(rows, track_id=tracks + 1)
    _draw(tracks[:100])


def smappy_calibrate_two_channels(stack: str, z_step: str) -> None:
    import tifffile

    result = _analyses().smappy_two_channel_psf(slices := tifffile.imread(stack), float(z_step))
    result.save("theirs.h5", overwrite=True)
    _draw(slices[0])


def smappy_two_channels(movie: str, psf: str, threshold: str, *numbers: str) -> None:
    import tifffile
    from smappy.calibrate.dual import load_dual_color_calibration

    camera = dict(zip(("conversion", "offset", "pixelsize_um"), map(float, numbers), strict=True))
    calibration = load_dual_color_calibration(psf)
    _save_for_smappy(_analyses().smappy_two_channels(tifffile.imread(movie), calibration, camera, float(threshold)))


def papylio_traces(movie: str, contrast: str) -> None:
    import numpy as np
    import tifffile

    np.savetxt("theirs.csv", _analyses().papylio_traces(tifffile.imread(movie), float(contrast)), "%.1f")


def quickpbsa(traces: str, unit: str) -> None:
    _draw(_analyses().quickpbsa_steps(traces, float(unit)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
