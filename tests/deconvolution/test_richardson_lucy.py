import tracemalloc
from itertools import islice

import numpy as np
import pytest
import tifffile
from scipy import ndimage, signal, special

import punctum as pt
from bench.blurred import error, filaments, gaussian
from punctum.deconvolution import Binning, Convolution, Mask, Views, deconvolve, richardson_lucy
from punctum.deconvolution.counts import Counts, measure_noise
from punctum.deconvolution.iteration import IterationSettings, iterate
from punctum.deconvolution.restoration import flat_start

PSF = gaussian(2, 2)


def history(model, data, steps, **settings):
    counts = Counts.of("image", data, None, 0)
    return [
        x.copy()
        for x in islice(iterate(model, counts, flat_start(model, counts, 1), IterationSettings(**settings)), steps)
    ]


def loss(model, x, data):
    return special.kl_div(data, model.forward(x.astype(float))).sum()


def best_error(model, data, truth, steps=90):
    return min(error(model.crop(x), truth) for x in history(model, data, steps))


def textbook(image, psf, steps):
    """With dark surroundings, as scikit-image has it."""
    x = np.full(image.shape, 0.5)
    for _ in range(steps):
        x *= signal.fftconvolve(image / (signal.fftconvolve(x, psf, "same") + 1e-12), np.flip(psf), "same")
    return x


@pytest.mark.parametrize("momentum", [False, True])
def test_the_iteration_follows_its_formula(momentum, simd):
    psf = np.random.default_rng(0).random((4, 5))
    data = filaments((23, 31), psf)[1]
    model = Convolution(psf, data.shape)
    n, x = model.adjoint(np.ones(data.shape)), np.full(model.input_shape, data.mean() - 3.0, float)
    previous = x
    for k in range(1, 9):
        ahead = x * np.clip(x / previous, 1 / 4, 4) ** (momentum * (k - 1) / (k + 2))
        ratio = model.adjoint(data / (model.forward(ahead) + 3)) / n
        previous, x = x, ahead * np.where(n < 1e-3, 1, ratio)
    found = deconvolve(data, psf, 8, background=3, momentum=momentum)
    np.testing.assert_allclose(found.widened, x, rtol=3e-3)


def test_plain_steps_lower_the_loss_and_keep_the_light_and_momentum_is_faster():
    data = filaments((128, 128), PSF)[1]
    model = Convolution(PSF, data.shape)
    plain = history(model, data, 100, momentum=False)
    losses = [loss(model, x, data) for x in plain]
    assert np.all(np.diff(losses) < 0)
    assert model.forward(plain[-1].astype(float)).sum() == pytest.approx(data.sum(dtype=float), rel=1e-5)
    assert loss(model, history(model, data, 30)[-1], data) < losses[-1]


@pytest.mark.parametrize("separable", [True, False])
@pytest.mark.parametrize("iterations", [30, None])
def test_a_constant_image_stays_constant(separable, iterations):
    found = richardson_lucy(np.full((50, 61), 7.0), Convolution(PSF, (50, 61), separable=separable), iterations)
    np.testing.assert_allclose(found, 7, rtol=1e-4)


def test_both_paths_agree_with_the_textbook_away_from_the_edges():
    truth, data, _ = filaments((256, 256), PSF)
    direct, fourier = (
        richardson_lucy(data, Convolution(PSF, data.shape, separable=separable), 30, momentum=False)
        for separable in (True, False)
    )
    assert error(direct, fourier) < 1e-4
    inner, classic = np.s_[8:-8, 8:-8], textbook(data, PSF, 30)
    assert error(direct[inner], truth[inner]) < error(classic[inner], truth[inner]) + 0.002
    inner = np.s_[16:-16, 16:-16]
    assert error(direct[inner], truth[inner]) == pytest.approx(error(classic[inner], truth[inner]), abs=0.002)


@pytest.mark.parametrize("gain", [0.1, 1, 10, 100])
def test_it_stops_near_the_best_iteration(gain):
    truth, data, _ = filaments((256, 256), PSF, gain)
    assert error(richardson_lucy(data, PSF), truth) < 1.15 * best_error(Convolution(PSF, data.shape), data, truth)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1 / 300, 0), (40, 0), (4, 100), (1e9, 0)])
def test_it_stops_as_well_in_any_unit(scale, offset):
    truth, data, _ = filaments((256, 256), PSF)
    gain, base = measure_noise(scale * data + offset)
    assert gain == pytest.approx(scale, rel=0.1)
    assert base == pytest.approx(offset, abs=scale)
    found = richardson_lucy(scale * data + offset, PSF, background=offset)
    assert error(found / scale, truth) < 1.15 * best_error(Convolution(PSF, data.shape), data, truth, 40)


def test_a_large_image_is_judged_where_its_light_is():
    truth = np.ones((1116, 916))
    truth[700:900, 300:500] = filaments((200, 200), PSF, 10)[0]
    data = np.random.default_rng(0).poisson(signal.fftconvolve(truth, PSF, "valid"))
    truth = truth[8:-8, 8:-8]
    assert error(richardson_lucy(data, PSF), truth) < 1.15 * best_error(Convolution(PSF, data.shape), data, truth, 45)


def test_two_views_beat_one():
    psfs = gaussian(1, 4, reach=16), gaussian(4, 1, reach=16)
    truth, first, wide = filaments((256, 256), psfs[0])
    second = np.random.default_rng(1).poisson(signal.fftconvolve(wide, psfs[1], "valid"))
    views = Views(*(Convolution(psf, first.shape) for psf in psfs))
    assert best_error(views, views.join([first, second]), truth, 40) <= 0.23
    assert error(richardson_lucy([first, second], views), truth) < 0.25 < best_error(views.views[0], first, truth, 40)


def test_binning_and_illumination_are_undone():
    truth, _, wide = filaments((96, 96), PSF, 10)
    blur = Convolution(PSF, truth.shape)
    model = Binning(2, truth.shape) @ blur @ Mask(np.broadcast_to(np.linspace(0.3, 2, 112), wide.shape))
    assert error(richardson_lucy(np.random.default_rng(0).poisson(model.forward(wide)), model), truth) < 0.22


@pytest.mark.parametrize("em_gain", [None, 100])
def test_camera_counts_become_photons(em_gain):
    psf, rng = pt.deconvolution.sample_psf(pt.Gaussian(200), 100), np.random.default_rng(0)
    truth, photons, _ = filaments((192, 192), psf, 0.3)
    electrons = rng.gamma(photons, em_gain) if em_gain else photons
    offset = rng.normal(100, 5, photons.shape)
    counts = offset + (electrons + rng.normal(0, 3, photons.shape)) / 0.5
    found = richardson_lucy(counts, pt.Gaussian(200), camera=pt.Camera(100, offset, 0.5, 3, em_gain))
    assert found.mean() == pytest.approx(truth.mean(), rel=0.02)
    assert error(found, truth) < 0.75 * error(photons, truth)


def test_saturated_pixels_may_be_brighter():
    truth = np.ones((41, 41))
    truth[20, 20] = 3e4
    data = np.minimum(signal.fftconvolve(truth, PSF, "same"), 500)
    found = richardson_lucy(data, PSF, 100, camera=pt.Camera(100, saturation=500))
    assert found.sum() == pytest.approx(truth.sum(), rel=0.03)
    assert data.sum() < 0.85 * truth.sum()


def test_a_start_continues_a_run_and_is_left_unchanged():
    data = filaments((40, 50), PSF)[1]
    before, half = data.copy(), deconvolve(data, PSF, 5, momentum=False).widened
    start = half.copy()
    found = richardson_lucy(data, PSF, 5, start=start, momentum=False)
    np.testing.assert_allclose(found, richardson_lucy(data, PSF, 10, momentum=False), rtol=1e-4)
    assert richardson_lucy(data, PSF, start=data).min() > 0
    assert np.array_equal(start, half) and np.array_equal(data, before)


@pytest.mark.parametrize("penalty", [{"tikhonov": 0.01}, {"total_variation": 0.02}])
def test_penalties_hold_back_the_noise(penalty):
    truth = np.full((112, 112), 10.0)
    truth[30:70, 40:90] = 60
    data = np.random.default_rng(0).poisson(signal.fftconvolve(truth, PSF, "valid"))
    free, held = (error(richardson_lucy(data, PSF, 200, **extra), truth[8:-8, 8:-8]) for extra in ({}, penalty))
    assert held < (0.12 if "total_variation" in penalty else 0.5 * free)


@pytest.mark.parametrize(
    "psf",
    [
        PSF * 1e4,
        PSF[:-1, :-1],
        PSF[1:, 1:],
        np.pad(PSF, [(9, 0), (0, 14)]),
        PSF - 1e-4 * (np.arange(17) % 2),
    ],
)
@pytest.mark.parametrize("noise", [0, 2])
def test_odd_input_gives_a_finite_result_in_the_right_place(psf, noise):
    data = np.zeros((61, 70))
    data[12:29, 35:52] = np.random.default_rng(0).poisson(2e4 * PSF)
    found = richardson_lucy(data + np.random.default_rng(1).normal(0, noise, data.shape), psf)
    assert found.shape == data.shape and found.min() >= 0
    assert np.unravel_index(found.argmax(), found.shape) == (20, 43)
    assert found.sum() == pytest.approx(2e4, rel=0.06)


@pytest.mark.parametrize("value", [0, -3])
def test_an_image_without_light_stays_dark(value):
    assert richardson_lucy(np.full((40, 40), value), PSF).max() < 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image": np.pad([[np.nan]], 5)}, r"image holds nan at \(5, 5\)"),
        ({"image": np.ones((0, 3))}, "no pixels"),
        ({"psf": PSF * np.nan}, "psf holds nan"),
        ({"psf": PSF * 0}, "no value above 0"),
        ({"psf": PSF[None]}, "same number of axes"),
        ({"image": np.ones((3, 9, 9))}, "same number of axes"),
        ({"psf": pt.Gaussian(130)}, "needs camera"),
        ({"psf": Mask(np.zeros((11, 11)))}, "must give light"),
        ({"iterations": 0}, "iterations=0"),
        ({"start": np.ones((3, 3))}, "start has shape"),
        ({"background": np.ones(3)}, "background has shape"),
        ({"tikhonov": -1}, "tikhonov=-1"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        richardson_lucy(**{"image": np.ones((11, 11)), "psf": PSF} | changes)


@pytest.mark.parametrize("separable", [True, False])
@pytest.mark.parametrize(("shape", "sigmas"), [((700, 700), (2, 2)), ((32, 128, 128), (2, 1, 1))])
def test_threads_change_nothing_and_memory_stays_within_ten_copies(separable, shape, sigmas):
    data = np.random.default_rng(0).poisson(20, shape).astype(np.uint16)
    tracemalloc.start()
    model = Convolution(gaussian(*sigmas), shape, separable=separable)
    found = richardson_lucy(data, model, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 4 * np.prod(model.input_shape)
    assert np.array_equal(found, richardson_lucy(data, model, threads=2))


def test_the_bars_come_closer_to_their_truth_than_by_the_textbook(data):
    image, psf, truth = (
        tifffile.imread(data / f"images/sim_decon_bars/{name}.tif") for name in ("data", "kernel", "actual")
    )

    def scaled_error(found):  # the image and the truth were each scaled to 16 bits
        return error(found * (np.vdot(found, truth) / np.vdot(found, found)), truth)

    assert scaled_error(richardson_lucy(image, psf, 30)) < scaled_error(textbook(image, psf / psf.sum(), 30))


@pytest.mark.parametrize("kind", ["raw bead", "bead less its mean", "wrapped"])
def test_a_psf_as_it_was_saved(kind):
    truth, data, _ = filaments((128, 128), PSF)
    wide = np.pad(PSF, 12)
    bead = np.random.default_rng(0).poisson(100 + 1e5 * wide)
    psf = {"raw bead": bead, "bead less its mean": bead - 100, "wrapped": np.fft.ifftshift(wide)}[kind]
    assert error(richardson_lucy(data, psf), truth) < 1.15 * error(richardson_lucy(data, PSF), truth)


def test_hot_pixels_do_not_prolong_the_run():
    data = filaments((128, 128), PSF)[1]
    usual = deconvolve(data, PSF).iterations
    data[40, 40] = data[90, 20] = 5000
    assert deconvolve(data, PSF).iterations < 1.5 * usual


def test_views_may_differ_in_the_size_and_origin_of_their_psfs():
    psfs = gaussian(1, 4, reach=16), gaussian(4, 1, reach=16)
    truth, first, wide = filaments((128, 128), psfs[0])
    images = [first, np.random.default_rng(1).poisson(signal.fftconvolve(wide, psfs[1], "valid"))]
    same, cut = (
        richardson_lucy(images, Views(*(Convolution(psf, truth.shape) for psf in pair)), 12)
        for pair in (psfs, (psfs[0][10:], psfs[1][:, :23]))
    )
    assert error(cut, same) < 0.01


@pytest.mark.parametrize("unit", [0.002, 30])
def test_views_stop_as_well_in_any_unit(unit):
    truth, _, wide = filaments((128, 128), PSF)
    blur = Convolution(PSF, truth.shape)
    model = Views(blur, blur)
    data = np.random.default_rng(0).poisson(model.forward(wide))
    found = richardson_lucy(unit * data.reshape(2, 128, 128), model) / unit
    assert error(found, truth) < 1.15 * best_error(model, data, truth, 40)


@pytest.mark.parametrize(("side", "middle"), [(16, 7.5), (17, 8.3), (17, 6.7)])
def test_a_psf_whose_middle_is_between_pixels_does_not_shift_the_result(side, middle):
    def spot(length, centre):
        return np.outer(*2 * [np.exp(-((np.arange(length) - centre) ** 2) / 8)])

    image = np.random.default_rng(0).poisson(2000 * spot(64, 30))
    found = richardson_lucy(image, spot(side, middle), 30)
    np.testing.assert_allclose(ndimage.center_of_mass(found), ndimage.center_of_mass(image), atol=0.03)


def large_bead(level):
    return np.where(np.hypot(*np.ogrid[-32:32, -32:32]) < 15, level, 0.0)


@pytest.mark.parametrize("fault", ["smoothed", "wide PSF"])
def test_a_fit_that_never_stops_improving_is_stopped_before_it_falls_apart(fault):
    truth = large_bead(300 if fault == "smoothed" else 30000) + 100
    data = np.random.default_rng(0).poisson(ndimage.gaussian_filter(truth, 2)).astype(float)
    data, psf = (ndimage.gaussian_filter(data, 0.7), PSF) if fault == "smoothed" else (data, gaussian(3, 2))
    with pytest.warns(UserWarning, match="stopped where the result was steadiest"):
        found = richardson_lucy(data, psf)
    assert error(found, truth) < 1.25 * best_error(Convolution(psf, data.shape), data, truth)


@pytest.mark.parametrize("kind", ["bead", "points"])
@pytest.mark.filterwarnings("ignore:the fit was still improving")
def test_a_sound_image_that_needs_a_long_run_gets_it(kind):
    rng = np.random.default_rng(1)
    truth = large_bead(1e6) + 1e5 if kind == "bead" else 1e3 + 6e5 * (rng.random((64, 64)) < 0.004)
    data = rng.poisson(ndimage.gaussian_filter(truth, 2))
    assert deconvolve(data, PSF).iterations >= 128


def test_a_run_that_reaches_the_most_iterations_says_so():
    truth = np.random.default_rng(0).exponential(1000, (48, 48))  # dense detail, which without noise never ends
    with pytest.warns(UserWarning, match="still improving after 300 iterations"):
        deconvolve(ndimage.gaussian_filter(truth, 2), PSF)


@pytest.mark.parametrize("widening", [1.25, 1.4])
def test_a_psf_that_leaves_a_pattern_is_named_and_does_no_harm(widening):
    rng = np.random.default_rng(0)
    truth = 100 + ndimage.gaussian_filter(5e4 * (rng.random((64, 64)) < 0.007), 0.8)
    data = rng.poisson(ndimage.gaussian_filter(truth, 2))
    with pytest.warns(UserWarning, match="PSF does not describe the image"):
        found = richardson_lucy(data, gaussian(2 * widening, 2))
    assert error(found, truth) < error(data, truth)
