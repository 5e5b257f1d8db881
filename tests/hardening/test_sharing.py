"""Several threads at once, and forked workers, neither hang nor change results."""

import pickle

import numpy as np
import pandas as pd
import pytest

import punctum as pt
from hardening.confinement import linux_only, run_module
from scenes import movie_files


@pytest.mark.parametrize("way", ["threads", pytest.param("forks", marks=linux_only)])
def test_jobs_that_run_together_give_what_they_give_alone(way):
    done = run_module("sharing", way)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("container", ["tiff", "compressed npz"])
def test_a_pickled_movie_reads_by_itself(tmp_path, container):
    pixels = movie_files.noise(5, 18, 20)
    with pt.open_movie(movie_files.CONTAINERS[container](tmp_path, pixels)) as movie:
        stored = pickle.dumps(movie)
    pickle.loads(stored).close()
    with pickle.loads(stored) as copy:
        assert np.array_equal(copy[1:], pixels[1:])


def test_undrift_can_be_quiet_without_a_filter():
    table = pd.DataFrame({"frame": [0, 5], "x": [1.0, 900], "y": [2.0, 700]})
    assert "cannot be determined" in pt.undrift(table, warn=False)[1].attrs["note"]
