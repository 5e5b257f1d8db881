"""python -m hardening.sharing WAY does the same jobs alone, and then in "threads" or in "forks" at the same time."""

import faulthandler
import multiprocessing
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import punctum as pt
from hardening.samples import MOVIES
from punctum import deconvolution, kinetics
from punctum.simulation.movies import simulate_movie
from punctum.simulation.tables import ring_sites, simulate_table
from scenes import movie_files, vendor_files
from scenes.particles import origami

PIXELS = movie_files.noise(24, 96, 96)  # more than a file's buffer holds
ORDERS = (1, 1, -1)  # in which each worker goes through the jobs
PSF = pt.Gaussian(130)
# The core keeps tables for the last camera, and series for the last PSFs, so those that run together differ in both.
CAMERAS = [pt.Camera(100, 100, 1, 1.5), pt.Camera(100, 100, 5, 30, em_gain=100)]


def analyses(folder):
    rng = np.random.default_rng(0)
    table = simulate_table(ring_sites(20, 4000, seed=0), 3000, 200, drift=np.linspace([0, 0], [60, 30], 200), seed=0)
    emitters = pd.DataFrame(rng.uniform(500, 4300, (120, 2)), columns=["x", "y"])
    movie = simulate_movie(emitters.assign(frame=np.arange(120) // 3, photons=2e3), PSF, CAMERAS[0], (40, 48, 48), 9, 0)
    shared = pt.open_movie(movie_files.write_numpy(folder / "spots.npz", movie, np.savez_compressed))
    dwells, trace = rng.geometric(0.1, 2000) * 0.1, rng.normal(np.repeat(np.arange(60) % 2, 20), 0.2)
    pt.write(table, folder / "table.csv")
    found = {
        "localize": lambda: pt.localize(shared, CAMERAS[0], PSF, threads=2),
        "read": lambda: pt.read(folder / "table.csv"),
        "render": lambda: pt.render(table, 20, threads=2),
        "undrift": lambda: pt.undrift(table, threads=2)[0],
        "merge": lambda: pt.merge(table),
        "frc": lambda: pt.frc(table, threads=2).correlation,
        "cluster": lambda: pt.cluster(table, radius=25, threads=2),
        "sites": lambda: pt.find_sites(origami(12).table, threads=2)[0],
        "average": lambda: pt.average(origami(12).picked(120), symmetry=1, threads=2).table,
        "deconvolve": lambda: deconvolution.richardson_lucy(PIXELS[0], PIXELS[1, :25, :25], 3, threads=2),
        "dwells": lambda: kinetics.fit_dwell_times(dwells, 1, 0.1).rates,
        "hmm": lambda: kinetics.fit_hmm(trace, 0.1, 2, threads=2).rates,
    }
    for psf, camera, noise in zip(
        (PSF, pt.BornWolf(600, 1.3, 1.5)), CAMERAS, ("poisson_gaussian", "emccd"), strict=True
    ):
        spots = pt.simulate_spots(psf, camera, (7, 7), 1500, 0, photons=300, background=1)
        found[f"fit {noise}"] = partial(pt.fit, spots, psf, camera, noise=noise, threads=2)
    return found


def open_movies(folder):
    writers = {name: movie_files.CONTAINERS[name] for name in ("tiff", "deflate", "npz", "compressed npz")}
    if "czifile" in MOVIES:
        writers["czi"] = lambda folder, pixels: vendor_files.write_czi(folder / "m.czi", pixels[:, None, None])
    if "zarr" in MOVIES:
        writers["zarr"] = lambda folder, pixels: vendor_files.write_zarr(folder / "m.zarr", pixels, "tyx")
    found = {}
    for name, write in writers.items():
        (folder / name).mkdir()
        found[name] = pt.open_movie(write(folder / name, PIXELS))
    return found


def frame_by_frame(movie):
    return np.array([movie[index] for index in range(len(movie))])


def results(jobs, order=1, start=None):
    if start:
        start.wait()
    found = {name: jobs[name]() for name in list(jobs)[::order]}
    tables = {name: result for name, result in found.items() if isinstance(result, pd.DataFrame)}
    return found | {name: table.select_dtypes("number").to_numpy(float) for name, table in tables.items()}


def compare(found, alone):
    wrong = [name for name in alone if not np.array_equal(found[name], alone[name], equal_nan=True)]
    assert not wrong, wrong


def in_threads(jobs, movies):
    """The threads come first, so that they race to build whatever is built on first use."""
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(len(ORDERS)) as pool:
        together = list(pool.map(partial(results, jobs, start=threading.Barrier(len(ORDERS))), ORDERS))
    alone = results(jobs)
    for found in together:
        compare(found, alone)
    compare(alone, dict.fromkeys(movies, PIXELS))


def in_forks(jobs, movies):
    """The parent has computed, and goes on beside its children."""
    alone, forks = results(jobs), multiprocessing.get_context("fork")
    start = forks.Barrier(len(ORDERS))

    def work(order):
        compare(results(jobs, order, start), alone)

    children = [forks.Process(target=work, args=[order], daemon=True) for order in ORDERS[1:]]
    for child in children:
        child.start()
    work(ORDERS[0])
    for child in children:
        child.join()
        assert child.exitcode == 0
    for name, movie in movies.items():  # a child reads between two reads of its parent's
        before = movie[0]
        (child := forks.Process(target=frame_by_frame, args=[movie], daemon=True)).start()
        child.join()
        assert np.array_equal([before, *movie[1:]], PIXELS), name
    with forks.Pool(2) as pool:  # which pickles the movies
        compare(
            dict(zip(movies, pool.map(frame_by_frame, movies.values()), strict=True)), dict.fromkeys(movies, PIXELS)
        )


def main(way):
    faulthandler.dump_traceback_later(300, exit=True)
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        movies = open_movies(Path(folder))
        jobs = analyses(Path(folder)) | {name: partial(frame_by_frame, movie) for name, movie in movies.items()}
        {"threads": in_threads, "forks": in_forks}[way](jobs, movies)
        for movie in movies.values():
            movie.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
