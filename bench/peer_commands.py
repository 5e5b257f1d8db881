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


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
