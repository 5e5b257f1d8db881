import numpy as np
import pandas as pd
import pytest

from punctum import kinetics
from punctum.errors import InputError, InputTypeError

TRACES = kinetics.simulate_traces([[0, 0.5], [2, 0]], [0.2, 0.8], 0.05, (4, 200), 0.1, seed=1).round(3)


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for path, traces in zip(paths, np.split(TRACES, 2), strict=True):
        pd.DataFrame(traces.T, columns=["intensity1", "intensity2"]).to_csv(path, index=False)
    return paths


def test_files_of_traces_are_pooled_and_go_through_the_hmm(files):
    result = kinetics.analyze([*files, files[0]], 0.1)
    expected = kinetics.fit_hmm(TRACES, 0.1).table().assign(time_unit="s")
    pd.testing.assert_frame_equal(result.table(), expected)
    assert str(result).startswith("read 4 traces, at 0.1 s a frame\nhidden Markov model")


def test_a_threshold_of_zero_is_a_threshold(files):
    with pytest.raises(InputError, match="no trace shows the start of a dwell"):
        kinetics.analyze(files, threshold=0)


def test_advice_is_spelled_for_its_reader(cli, files, tmp_path):
    assert "give frame_time for seconds" in str(kinetics.analyze(files[0], threshold=0.5))
    assert "give --frame-time for seconds" in cli("dwell", files[0], "--threshold", 0.5, "-o", tmp_path / "a.png").out


def test_an_argument_without_use_is_refused(files):
    with pytest.raises(InputError, match="gamma has no use here") as caught:
        kinetics.analyze(files, gamma=1.2)
    assert caught.value.argument.name == "gamma"


@pytest.mark.parametrize("wrong", [5, [0.1, 0.4]])
def test_only_paths_are_taken_for_files(wrong):
    with pytest.raises(InputTypeError, match="must be a path") as caught:
        kinetics.analyze(wrong)
    assert caught.value.argument.name == "files"
