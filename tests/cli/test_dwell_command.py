import numpy as np
import pandas as pd
import pytest

import punctum as pt
from punctum import kinetics
from punctum.io.traces import read_kinetics

DWELLS = kinetics.simulate_dwells([0.3, 6], [0.7, 0.3], 300, 0.1, seed=1).round(1)
TRACES = kinetics.simulate_traces([[0, 0.5], [2, 0]], [0.2, 0.8], 0.05, (3, 200), 0.1, seed=1).round(3)
LONG = pd.DataFrame(
    {"molecule": np.repeat([1, 2, 3], 200), "time": np.tile(np.arange(200) / 10, 3), "E": TRACES.ravel()}
)
PAIRS = pd.DataFrame({"id": LONG.molecule, "donor": (1 - LONG.E).round(3), "acceptor": LONG.E})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="in.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def csv(table, **settings):
    return table.to_csv(index=False, **settings)


@pytest.mark.parametrize(
    "text",
    [
        csv(DWELLS),
        DWELLS.assign(remarks="run 2").to_csv(),
        "\ufeffDwell times\r\n\r\n"
        + csv(DWELLS.astype({"censored": int}), sep=";", decimal=",", lineterminator="\r\n"),
        csv(pd.DataFrame({"Dwell Time (ms)": DWELLS.duration * 1000, "Complete": ~DWELLS.censored}), sep="\t"),
        "# " + csv(DWELLS, sep=" "),
    ],
    ids=["plain", "index", "spreadsheet", "milliseconds", "spaces"],
)
def test_dwells_as_people_save_them(saved, text):
    found = read_kinetics(saved(text)).dwells
    assert found.duration.tolist() == pytest.approx(DWELLS.duration.tolist())
    assert found.censored.tolist() == DWELLS.censored.tolist()


@pytest.mark.parametrize(
    ("header", "decimal"),
    [("", "."), ("dwell\n", ","), ("My run 3\n\n", "."), ("time\n", "."), ("Dwells\nt_on\n", ".")],
)
def test_a_single_column_of_dwells(saved, header, decimal):
    text = header + "\n".join(map(str, DWELLS.duration)).replace(".", decimal)
    assert read_kinetics(saved(text)).dwells.duration.tolist() == DWELLS.duration.tolist()


@pytest.mark.parametrize(
    ("text", "frame_time"),
    [
        (csv(LONG), 0.1),
        (csv(LONG.sort_values(["time", "molecule"]), sep=";", decimal=","), 0.1),
        (csv(LONG[["time", "E"]]), 0.1),
        (csv(LONG, header=False, sep=" "), 0.1),
        (LONG.pivot(index="time", columns="molecule", values="E").to_csv(), 0.1),
        (csv(pd.DataFrame(TRACES.T), header=False), None),
        (csv(pd.DataFrame(TRACES.T)), None),
        (csv(pd.DataFrame(TRACES), header=False), None),
        (pd.DataFrame(TRACES.T, columns=["a", "b", "c"]).to_csv(), None),
    ],
    ids=["long", "by time", "no ids", "no header", "wide", "columns", "numbered", "rows", "index"],
)
def test_traces_as_people_save_them(saved, text, frame_time):
    found = read_kinetics(saved(text))
    assert np.array_equal(found.traces, TRACES)
    assert found.frame_time == frame_time


@pytest.mark.parametrize(
    "text", [csv(PAIRS), csv(PAIRS[["acceptor", "id", "donor"]]), csv(PAIRS, header=False, sep=" ")], ids=range(3)
)
def test_donors_and_acceptors(saved, text):
    found = read_kinetics(saved(text))
    assert np.array_equal(found.acceptors, TRACES)
    assert np.allclose(found.traces, 1 - TRACES)


def test_a_state_may_be_spelled_in_any_case(saved):
    found = read_kinetics(saved("dwell,state\n3,Bound\n4,free\n5, BOUND\n"))
    assert found.dwells.state.tolist() == ["Bound", "free", "Bound"]


def test_missing_frames_stay_in_their_place(saved):
    for text in (csv(LONG.drop([5, 6])), csv(LONG.assign(E=LONG.E.drop([5, 6])))):
        assert np.flatnonzero(np.isnan(read_kinetics(saved(text)).traces[0])).tolist() == [5, 6]


def test_dwells_give_the_librarys_rates_and_a_figure(cli, saved, tmp_path):
    run = cli("dwell", saved(csv(DWELLS)), "--table", "rates.csv")
    fit = kinetics.fit_dwell_times(DWELLS)
    assert (run.status, run.err) == (0, "")
    assert f"{fit.rates[1]:.4g} +- " in run.out
    assert pt.read("rates.csv").rate.tolist() == pytest.approx(fit.rates)
    assert (tmp_path / "in_dwell.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli("dwell", "in.csv").err


def test_traces_give_the_unbiased_rates_by_default(cli, saved):
    traces = kinetics.simulate_traces([[0, 1 / 0.15], [1 / 0.3, 0]], [0, 1], 0.2, (20, 500), 0.1, seed=2)
    run = cli("dwell", saved(csv(pd.DataFrame(traces.T), header=False)), "--frame-time", 0.1, "--table", "rates.csv")
    assert run.status == 0
    rates = pt.read("rates.csv")
    assert np.all(np.abs(rates.rate - [1 / 0.15, 1 / 0.3]) < 3.5 * rates.rate_error)


def test_named_states_stay_text(cli, saved):
    states = pd.DataFrame({"trace": LONG.molecule, "state": np.where(LONG.E > 0.5, r"$\bad$", "=low")})
    run = cli("dwell", saved(csv(states)))
    assert run.status == 0
    assert r"state $\bad$:" in run.out
    assert "rate (1/frame)" in run.out


@pytest.mark.parametrize(("name", "column"), [("locs.parquet", "cluster"), ("a.csv", "cluster"), ("a.csv", "group")])
def test_sites_of_a_localization_table(cli, name, column):
    site, frame = np.nonzero(TRACES > 0.5)
    table = pd.DataFrame({"frame": frame, "x": 1.0, "y": 1.0, "cluster": site})
    pt.write(table.rename(columns={"cluster": column}), name)
    dark = kinetics.fit_each_state(kinetics.site_dwells(table, 0.1))["dark"]
    assert f"{dark.rates[0]:.4g} +- " in cli("dwell", name, "--frame-time", 0.1).out.split("state dark")[1]


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("", [], "empty"),
        ("dwell\n", [], "empty"),
        ("0.3\n", [], "single dwell"),
        ("0.3\n-0.2\n0.5\n", [], "negative"),
        ("dwell\n0.3\n0.25\n0.5\n", ["--frame-time", 0.1], "off the frame grid"),
        ("dwell\n0.3\noops\n0.5\n", [], "'oops' in data row 2"),
        ("0,3\n0,2\n0,5\n", [], "decimal comma"),
        ("dwell,censored\n3,maybe\n4,no\n", [], "'maybe'"),
        ("dwell\n3\n4\n", ["--states", 2], "--states has no use"),
        ("dwell\n3\n4\n", ["--column", "other"], "its columns: dwell"),
        ("dwell\n3\n4\n", ["--table", "in.csv", "--overwrite"], "one of the inputs"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, saved, tmp_path, text, arguments, cause):
    run = cli("dwell", saved(text), *arguments)
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert cause in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_other_programs_files(cli, data):
    stacked = read_kinetics(next(data.glob("traces/sim_ebfret/*.dat")))
    assert (len(stacked.traces), sum(map(len, stacked.acceptors)), stacked.traces[0][0]) == (350, 39595, 176.03321)
    pair = read_kinetics(next(data.glob("traces/exp_openfret/*669.csv")))
    assert (len(pair.traces[0]), pair.traces[0][0], pair.acceptors[0][0]) == (1500, 41062.97, 3123.70)
    run = cli("dwell", *data.glob("traces/mash_alex_GPL/*.txt"), "--states", 3, "--table", "rates.csv")
    assert "3 FRET traces, at 0.1 s a frame" in run.out
    assert pt.read("rates.csv").from_level.unique() == pytest.approx([0.12, 0.57, 0.92], abs=0.03)


def test_a_threshold_can_leave_out_the_bleached_tails(cli, saved):
    traces = np.pad(TRACES, ((0, 0), (0, 300)), constant_values=0.2)
    path = saved(csv(pd.DataFrame(traces.T, columns=["intensity1", "intensity2", "intensity3"])))
    dark = kinetics.fit_each_state(kinetics.find_dwells(traces > 0.5, 1, bleached=0))[0]
    assert dark.components == 1
    assert f"{dark.rates[0]:.4g} +- " in cli("dwell", path, "--threshold", 0.5, "--bleached", 0).out


def test_a_movie_is_named_as_one(cli, saved):
    assert "extract_traces" in cli("dwell", saved("II*", "movie.tif")).err
