import numpy as np
import pytest
from scipy import ndimage, stats

import punctum as pt
from bench import scenes
from punctum.artifacts import detector, find
from punctum.simulation.movies import simulate_movie
from scenes.artifacts import FIRST_SEED, PIXEL, PSF, pair, scene, table_of

PRESETS = [name for name, config in scenes.PRESETS.items() if config.artifacts]


def test_auc_recall_and_false_alarms(monkeypatch):
    """A small sample of what the benchmark measures."""
    alarms, seeds = [], range(4)

    def residual_test(made):
        result = find(made.widefield, made.superres)
        alarms.extend([] if made.kinds else [len(result.regions) > 0])
        return result.error_map

    names = {config: name for name, config in scenes.PRESETS.items()}
    made = {
        (name, seed, faulty): scene(name, seed, faulty=faulty)
        for name in PRESETS
        for seed in seeds
        for faulty in (False, True)
    }
    monkeypatch.setattr(scenes, "make_scene", lambda config, seed, faulty=True: made[names[config], seed, faulty])
    ours, theirs = (
        [scenes.evaluate(method, scenes.PRESETS[name], seeds) for name in PRESETS]
        for method in (residual_test, lambda made: detector(made.widefield, made.superres, **PSF).error_map)
    )
    recall = np.mean([report.recall for report in ours])
    assert np.mean([report.auc for report in ours]) >= 0.92
    assert recall >= 0.68 and recall >= 2 * np.mean([report.recall for report in theirs])
    assert sum(alarms) <= stats.binom.ppf(0.95, len(alarms), 0.05)


def test_chance_gaps_in_sparse_reconstructions_seldom_raise_an_alarm():
    alarms = [len(find(*pair("sparse", seed)).regions) > 0 for seed in range(20)]
    assert sum(alarms) <= stats.binom.ppf(0.95, len(alarms), 0.05)


@pytest.mark.parametrize("kind, name", [("missing", "missing"), ("invented", "invented"), ("displaced", "moved")])
def test_regions_have_the_kind_and_the_place_of_the_artifact(kind, name):
    made = scene(faulty=True, artifacts=(kind,) * 5)
    result = find(made.widefield, made.superres, pixel_size=PIXEL)
    regions = result.regions
    centres = np.array(ndimage.center_of_mass(made.truth > 0, made.truth, range(1, 6))) + 0.5
    distances = np.linalg.norm(regions[["y", "x"]].to_numpy()[:, None] / PIXEL - centres, axis=2)
    assert sorted(distances.argmin(axis=1)) == list(range(5)) and distances.min(axis=1).max() < 3
    assert list(regions["kind"]) == [name] * 5
    assert regions["strength"].is_monotonic_decreasing and regions["strength"].min() > 1
    assert list(np.bincount(result.labels.ravel())[1:]) == list(regions["pixels"])
    peaks = ndimage.maximum(abs(result.error_map), result.labels, regions["region"])
    np.testing.assert_allclose(peaks, regions["strength"] * result.threshold, rtol=1e-6)
    if name != "moved":
        assert np.median(np.sign(result.error_map[made.truth > 0])) == (1 if kind == "missing" else -1)


def test_misalignment_is_reported_and_not_shown_as_an_artifact():
    rng, (rows, columns) = np.random.default_rng(FIRST_SEED), np.indices((600, 600)) - 300
    lines = [
        (abs(rows * np.cos(angle) + columns * np.sin(angle) - offset) < 1) & (np.hypot(rows, columns) < 260)
        for angle, offset in zip(rng.uniform(0, np.pi, 8), rng.uniform(-180, 180, 8), strict=True)
    ]
    perfect = np.sum(lines, axis=0, dtype=float)
    light = ndimage.gaussian_filter(np.roll(perfect, 2, axis=1), 6).reshape(120, 5, 120, 5).sum(axis=(1, 3))
    widefield = rng.poisson(30 + 60 * light)

    result = find(widefield, perfect)
    assert result.shift == pytest.approx((0, 0.4), abs=0.02) and result.regions.empty
    assert result.residual[result.tested].std() < 1.1

    result = find(widefield, perfect - lines[0])
    distance = ndimage.distance_transform_edt(~lines[0])[2::5, 2::5] / 5
    assert result.shift == pytest.approx((0, 0.4), abs=0.02) and set(result.regions["kind"]) == {"missing"}
    assert len(result.regions) == 1 and result.labels[distance < 1].all()
    assert distance[result.labels > 0].max() < 8 * result.sigma  # the reach of the blur and of the pooling


def test_chance_clumps_of_a_sparse_reconstruction_are_not_invented():
    made = scenes.make_scene(scenes.Config(blinks=0.05, artifacts=()), 1)
    assert "invented" not in find(made.widefield, made.superres).regions["kind"].tolist()


def test_an_exact_pair_is_silent():
    superres = scene().superres
    result = find(ndimage.gaussian_filter(superres, 6).reshape(128, 5, 128, 5).sum(axis=(1, 3)), superres)
    assert result.sigma == pytest.approx(1.2, abs=0.01) and result.score > 0.9999
    assert abs(result.error_map).max() < result.threshold / 10


@pytest.mark.parametrize("gain, offset, scale", [(1e-9, 0, 1e12), (300, -1e9, 1e-12)])
def test_units_do_not_matter(gain, offset, scale):
    widefield, superres = pair(faulty=True)
    scaled = find(gain * widefield + offset, scale * superres)
    np.testing.assert_allclose(abs(scaled.error_map), abs(find(widefield, superres).error_map), atol=0.02)


def test_instruction_sets_agree(simd):
    assert find(*pair(faulty=True, artifacts=("missing",) * 5)).regions["kind"].tolist() == ["missing"] * 5


def test_tolerance_and_threshold_are_settings():
    images = pair("mismatch")
    assert find(*images).regions.empty
    assert len(find(*images, tolerance=1).regions) and len(find(*images, threshold=1).regions)


def test_negative_pixels_in_a_reconstruction_are_no_artifact():
    widefield, superres = pair()
    sharpened = ndimage.gaussian_filter(superres, 1) * 2 - ndimage.gaussian_filter(superres, 2)
    assert sharpened.min() < 0 and find(widefield, sharpened).regions.empty


def test_hot_pixels_are_no_artifact():
    widefield, superres = pair()
    spoilt = widefield.copy()
    spoilt[[40, 90, 0], [50, 20, 0]] = 60000, 3000, 9000
    result = find(spoilt, superres)
    assert result.regions.empty and result.score == pytest.approx(find(widefield, superres).score, abs=1e-3)


def test_saturated_pixels_are_not_tested():
    widefield, superres = pair()
    clipped = np.minimum(widefield * 4095 / np.quantile(widefield, 0.97), 4095).astype(np.uint16)
    result = find(clipped, superres)
    assert result.regions.empty and not result.tested[clipped == 4095].any() and result.tested.mean() > 0.5


def test_a_localized_movie_is_held_against_its_own_mean():
    rng = np.random.default_rng(FIRST_SEED)
    molecules = table_of(scene(size=64, n_objects=6, artifacts=())).sample(4000, random_state=0)
    molecules = molecules.assign(frame=rng.integers(0, 1000, len(molecules)), photons=rng.gamma(8, 250, len(molecules)))
    camera = pt.Camera(PIXEL, offset=100, electrons_per_count=1, read_noise=1)
    movie = simulate_movie(
        molecules.sort_values("frame"), pt.Gaussian(130), camera, (1000, 64, 64), background=10, seed=0
    )
    table = pt.localize(movie, camera, threads=1)
    result = find(movie, table)
    assert result.regions.empty and result.fwhm == pytest.approx(130 * 2.355, rel=0.03)
    centre = table.iloc[np.argmin(np.hypot(table["x"] - 3200, table["y"] - 3200))]
    lost = find(movie, table[np.hypot(table["x"] - centre["x"], table["y"] - centre["y"]) > 400]).regions.iloc[0]
    assert lost["kind"] == "missing" and np.hypot(lost["x"] - centre["x"], lost["y"] - centre["y"]) < 400
