from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import punctum as pt
from bench.realistic import motion
from bench.realistic.diffusion import FRAME_TIME, MIXTURE, simulate_diffusing
from punctum.errors import InputError, MissingArgument, PunctumWarning
from punctum.tables.points import Points
from punctum.tracking.estimates import chance_to_stay
from punctum.tracking.jumps import Jumps, Runs

TWO = {"coefficients": (0.02, 4), "fractions": (0.35, 0.65)}


@cache
def mixture():
    return pt.track(simulate_diffusing(0, **MIXTURE | {"frames": 400}), FRAME_TIME)


def with_true_links(table, **options):
    return pt.diffusion(table, FRAME_TIME, by="molecule", **options)


def assert_finds(found, coefficients, fractions=(1,)):
    assert found.coefficients == pytest.approx(coefficients, abs=1e3)  # for their number
    assert (np.abs(found.coefficients - coefficients) < 3.5 * found.coefficient_errors).all()
    assert (np.abs(found.fractions - fractions) <= 3.5 * found.fraction_errors).all()


def test_the_likelihood_is_the_gaussian_s_with_the_full_covariance():
    rng, frames, blur = np.random.default_rng(0), np.array([0, 1, 2, 5, 6, 7]), 0.1
    table = pd.DataFrame({"frame": frames, "track": 0})
    for axis in "xyz":
        table[axis], table[f"{axis}_error"] = rng.normal(0, 100, 6), rng.uniform(10, 60, 6)

    def exact(spread, lateral, axial):
        total = 0
        for axis, factor in zip("xyz", (lateral, lateral, axial), strict=True):
            errors = factor * table[f"{axis}_error"].to_numpy() ** 2
            beside = np.diag(spread * blur - errors[1:-1], 1)
            covariance = np.diag(spread * (np.diff(frames) - 2 * blur) + errors[:-1] + errors[1:]) + beside + beside.T
            total += multivariate_normal(cov=covariance).logpdf(np.diff(table[axis]))
        return total

    at = np.array([5000, 1.3, 0.8])
    found = Jumps.of(Points(table), "track", "xyz", blur).likelihood(Runs(np.array([0]), np.array([5])), at[0], at[1:])
    assert found.value[0] == pytest.approx(exact(*at))
    slopes = [(exact(*at + step) - exact(*at - step)) / (2 * step.sum()) for step in np.diag(1e-5 * at)]
    assert found.score[0] == pytest.approx(slopes, rel=1e-5)


def test_the_chance_to_stay_in_a_slab():
    rng = np.random.default_rng(1)
    stays = np.abs(rng.uniform(-350, 350, 10**5) + rng.normal(0, 300, 10**5)) < 350
    assert chance_to_stay(300, 700) == pytest.approx(stays.mean(), abs=4 * 0.5 / np.sqrt(10**5))


@pytest.mark.parametrize("depth", [700, None])
def test_a_mixture_in_a_slab_from_our_own_links(depth):
    found = pt.diffusion(mixture(), depth=depth)
    assert_finds(found, **TWO)
    assert found.coefficient_errors[1] < 0.08 and found.fraction_errors[0] < 0.02
    assert found.states["jump_share"][0] > found.fractions[0] + 0.05 and not found.error_scale


def test_the_errors_match_the_scatter():
    repeats = 30
    fits = [with_true_links(simulate_diffusing(seed, **TWO, frames=40), states=2) for seed in range(repeats)]
    misses = np.array([[*(fit.coefficients - TWO["coefficients"]), fit.fractions[0] - 0.35] for fit in fits])
    in_errors = misses / [[*fit.coefficient_errors, fit.fraction_errors[0]] for fit in fits]
    assert np.sqrt(np.mean(in_errors**2, axis=0)) == pytest.approx([1, 1, 1], abs=3 / np.sqrt(2 * repeats))


def test_a_crowd_is_not_slowed_unless_its_tracks_are_replaced():
    tracks = pt.track(simulate_diffusing(2, [2], density=1, frames=30), FRAME_TIME)
    truth = with_true_links(tracks).coefficients
    assert pt.diffusion(tracks).coefficients == pytest.approx(truth, rel=0.03)
    assert pt.diffusion(tracks.drop(columns="drawn_track")).coefficients[0] < 0.93 * truth[0]
    assert pt.diffusion(tracks.assign(track=tracks["molecule"])).coefficients == pytest.approx(truth)


def test_rows_taken_out_of_their_tracks_do_not_count():
    tracks = mixture()
    assert_finds(pt.diffusion(tracks.assign(track=tracks["track"].where(tracks["state"] == 1, -1))), [4])


def test_movies_are_pooled_once_their_tracks_have_numbers_of_their_own():
    first = mixture().query("frame < 100")
    second = first.assign(track=first["track"] + 10**6)
    with pytest.raises(InputError, match="renumber it as well as track"):
        pt.diffusion(pd.concat([first, second]), FRAME_TIME)
    pooled = pt.diffusion(pd.concat([first, second.assign(drawn_track=second["drawn_track"] + 10**6)]), FRAME_TIME)
    assert pooled.jumps == 2 * pt.diffusion(first).jumps


def test_one_short_jump_does_not_displace_those_over_every_other_frame():
    table = simulate_diffusing(12, [1], frames=100)
    kept = table[(table["frame"] % 2 == 0) | (table.index == table["frame"].searchsorted(51))]
    found = with_true_links(kept)
    assert_finds(found, [1])
    assert found.jumps > len(kept) / 2


def test_directed_and_confined_motion_are_named():
    table = simulate_diffusing(13, [0.05], frames=100)
    heading = table["molecule"].to_numpy(float)
    way = 30 * table["frame"]
    with pytest.warns(PunctumWarning, match="keep their direction"):
        with_true_links(table.assign(x=table["x"] + way * np.cos(heading), y=table["y"] + way * np.sin(heading)))
    table = simulate_diffusing(13, [1], frames=200, exposure=0, error=1)
    between_walls = table.assign(x=(table["x"] % 1000 - 500).abs(), y=(table["y"] % 1000 - 500).abs())
    with pytest.warns(PunctumWarning, match="turn back"):
        with_true_links(between_walls, exposure=0)


def test_a_frame_time_in_milliseconds_is_noticed():
    with pytest.warns(PunctumWarning, match="lit for 10 seconds"):
        pt.diffusion(simulate_diffusing(14, [1], frames=20), 10, by="molecule")


def test_errors_far_too_small_do_not_pass_for_diffusion():
    table = simulate_diffusing(15, [0.3], frames=200)
    assert_finds(with_true_links(table.assign(x_error=table["x_error"] / 3, y_error=table["y_error"] / 3)), [0.3])


def test_a_pause_in_the_movie_does_not_end_visits():
    table = simulate_diffusing(16, [0.02], lifetime=50, frames=200, density=0.2)
    seen = pt.diffusion(pt.track(table[table["frame"] % 40 < 20], FRAME_TIME)).residence()
    assert seen.rate == pytest.approx(-np.log(1 - 1 / 50) / FRAME_TIME, abs=3.5 * seen.rate_error)


def test_gaps_that_break_visits_are_named_and_can_be_closed():
    table = simulate_diffusing(17, [0.02], lifetime=50, frames=300, missed=0.35)
    with pytest.warns(PunctumWarning, match="blink for longer.*max_gap"):
        pt.diffusion(pt.track(table, FRAME_TIME)).residence()
    seen = pt.diffusion(pt.track(table, FRAME_TIME, max_gap=8)).residence()
    assert seen.rate == pytest.approx(-np.log(1 - 1 / 50) / FRAME_TIME, abs=3.5 * seen.rate_error)


@pytest.mark.parametrize("exposure", [0, 0.004, FRAME_TIME])
def test_blur_is_allowed_for(exposure):
    assert_finds(with_true_links(simulate_diffusing(3, [3], exposure=exposure, frames=200), exposure=exposure), [3])


def test_a_strobe_that_was_not_declared_is_noticed():
    for scene in (TWO, {"coefficients": [3]}):
        with pytest.warns(PunctumWarning, match="strobed"):
            with_true_links(simulate_diffusing(3, **scene, exposure=0.001, frames=200))


@pytest.mark.parametrize(
    ("coefficients", "fractions"), [((0.02, 0.5, 5), (0.3, 0.3, 0.4)), ((0.02, 4), (0.96, 0.04)), ((0,), (1,))]
)
def test_the_number_of_states_is_found(coefficients, fractions):
    assert_finds(with_true_links(simulate_diffusing(4, coefficients, fractions, frames=400)), coefficients, fractions)


def test_molecules_that_switch_add_no_state_and_end_their_visits():
    table = simulate_diffusing(5, **TWO, switching=0.1, lifetime=30, frames=500)
    found = with_true_links(table)
    assert found.fractions[0] == pytest.approx((table["state"] == 0).mean(), abs=1 / np.sqrt(len(table)))
    assert found.coefficients == pytest.approx(TWO["coefficients"], rel=0.12)
    assert found.fractions[0] == pytest.approx(0.35, abs=3.5 * found.fraction_errors[0])
    residence = found.residence(bleaching_rate=-np.log(1 - 1 / 30) / FRAME_TIME)
    assert residence.rate == pytest.approx(-np.log(1 - 0.1 * 0.65) / FRAME_TIME, abs=3.5 * residence.rate_error)


def test_errors_that_are_missing_or_too_small_are_measured():
    table = simulate_diffusing(6, **TWO, frames=400)
    understated = with_true_links(table.assign(x_error=table["x_error"] / 2.5, y_error=table["y_error"] / 2.5))
    assert_finds(understated, **TWO)
    assert understated.error_scale == {"xy": pytest.approx(2.5, rel=0.05)}
    unstated = with_true_links(table.drop(columns=["x_error", "y_error"]))
    assert_finds(unstated, **TWO)
    assert unstated.shared_error == {"xy": pytest.approx(np.sqrt(np.mean(table["x_error"] ** 2)), rel=0.05)}


def test_z_counts_only_where_it_agrees():
    free = simulate_diffusing(7, [4], axes="xyz", frames=200)
    in_slab = simulate_diffusing(7, [4], axes="xyz", frames=400, depth=700)
    membrane = free.assign(z=np.random.default_rng(7).normal(0, free["z_error"]))
    for table, axes in ((free, "xyz"), (in_slab, "xy"), (membrane, "xy"), (free.assign(z=0.0), "xy")):
        found = with_true_links(table)
        assert_finds(found, [4])
        assert found.axes == axes
    assert with_true_links(membrane, axes="xyz").coefficients[0] < 3


def test_each_track_has_its_own_estimate_even_over_gaps():
    table = simulate_diffusing(8, [0.05, 2], [0.5, 0.5], lifetime=60, missed=0.2, frames=400)
    own = with_true_links(table).tracks.set_index("molecule").query("localizations >= 30")
    truth = table.groupby("molecule").agg({"state": "first", "x": "mean", "frame": "max"}).loc[own.index]
    in_errors = (own["coefficient"] - np.take([0.05, 2], truth["state"])) / own["coefficient_error"]
    assert abs(in_errors.median()) < 5 / np.sqrt(len(own))
    assert in_errors.std() == pytest.approx(1, abs=4 / np.sqrt(2 * len(own)))
    assert (own["state"] == truth["state"]).all() and (own["last_frame"] == truth["frame"]).all()
    assert own["x"].to_numpy() == pytest.approx(truth["x"])


def test_residence_allows_for_the_movie_s_end_and_for_bleaching():
    found = pt.diffusion(pt.track(simulate_diffusing(9, **TWO, lifetime=50, frames=80, density=0.5), FRAME_TIME))
    rate = -np.log(1 - 1 / 50) / FRAME_TIME
    seen = found.residence()
    assert seen.rate == pytest.approx(rate, abs=3.5 * seen.rate_error) and seen.visits["censored"].mean() > 0.2
    assert found.residence(rate / 2).time == pytest.approx(1 / (seen.rate - rate / 2))
    assert found.residence(2 * rate).time == np.inf and "over" in str(found.residence(2 * rate))
    with pytest.raises(InputError, match="no molecules are bound"):
        with_true_links(simulate_diffusing(9, [3], frames=20)).residence()


def test_a_blurred_movie():
    (fast, _), (bound, _) = (motion.simulate_moving(seed, own, frames=80) for seed, own in ((0, 4), (1, 0.02)))
    table = pt.localize(np.concatenate([fast, bound], axis=2), motion.CAMERA)
    found = pt.diffusion(pt.track(table, motion.EXPOSURE))
    assert_finds(found, (0.02, 4), (0.5, 0.5))
    assert found.fractions[0] == pytest.approx(0.5, abs=0.035) and not found.error_scale


@pytest.mark.filterwarnings("ignore:the jumps show less motion blur")
def test_real_tracks_give_saspt_s_bound_share(data):
    """saspt 0.4.0 finds 0.255 below 0.5 µm²/s."""
    table = pt.read(data / "tables/exp_spt_tracks/region_0_7ms_trajs.csv", pixel_size=160)
    for tracks in (table, pt.track(table, 0.00748)):
        found = pt.diffusion(tracks, 0.00748, depth=700)
        assert found.coefficients[0] < 0.1 < 1 < found.coefficients[1]
        assert found.fractions[0] == pytest.approx(0.255, abs=0.02)


def test_other_programs_names_and_bad_input():
    table = simulate_diffusing(10, [1], frames=20)
    expected = with_true_links(table).coefficients
    named = table.assign(particle=table["molecule"].map("track {}".format)).sample(frac=1, random_state=0)
    assert pt.diffusion(named, FRAME_TIME).coefficients == pytest.approx(expected)
    with pytest.warns(PunctumWarning, match="in nm"):
        with_true_links(table.assign(x=table["x"] / 1000, y=table["y"] / 1000))
    with pytest.raises(MissingArgument, match="has no tracks"):
        pt.diffusion(table, FRAME_TIME)
    for wrong, words in [
        ({"by": "state"}, "two rows in frame"),
        ({"by": "nothing"}, "names no column"),
        ({"tracks": table.assign(molecule=table.index)}, "no jumps"),
        ({"tracks": table.assign(channel=table["molecule"] % 2)}, "one at a time"),
        ({"exposure": 10}, "longer than the frame"),
        ({"depth": 0.7}, "in nm"),
        ({"states": 0}, "states"),
    ]:
        with pytest.raises(InputError, match=words):
            pt.diffusion(**{"tracks": table, "frame_time": FRAME_TIME, "by": "molecule"} | wrong)


def test_the_command_writes_tracks_states_and_a_figure(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_diffusing(11, **TWO, frames=60)
    pt.write(table, "cell.parquet")
    result = cli("track", "cell.parquet", "--frame-time", FRAME_TIME, "--export", "theirs.csv")
    tracks = pt.read("cell_tracks.parquet")
    found = pt.diffusion(tracks)
    assert result.status == 0 and str(found) in result.out and "Residence time" in result.out
    pd.testing.assert_frame_equal(tracks, pt.track(table, FRAME_TIME))
    assert pd.read_csv("cell_tracks_states.csv")["fraction"].to_numpy() == pytest.approx(found.fractions)
    assert len(pd.read_csv("cell_tracks_summary.csv")) == len(found.tracks)
    assert {"particle", "trajectory", "frame", "x", "y"} <= set(pd.read_csv("theirs.csv"))
    assert (tmp_path / "cell_tracks.png").stat().st_size > 10_000
    assert "--frame-time" in cli("track", "cell.parquet", "--by", "molecule", "-o", "own.parquet").err


def test_the_fitted_curve_holds_the_measured_jumps():
    lengths = pt.diffusion(mixture()).figure().axes[2]
    counts, edges, _ = lengths.patches[0].get_data()
    expected = np.interp(np.sqrt(edges[1:] * edges[:-1]), *lengths.lines[0].get_data())
    assert np.sqrt(np.mean(((counts - expected) ** 2 / expected)[expected > 20])) < 1.6
