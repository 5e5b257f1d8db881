import os
from itertools import islice

import numpy as np
import pytest
from scipy import optimize, special

from bench.blurred import error, filaments, fret_densities, gaussian
from punctum.deconvolution import Convolution, Fret, Nonlinear, richardson_lucy
from punctum.deconvolution.counts import Counts
from punctum.deconvolution.iteration import IterationSettings, iterate
from punctum.deconvolution.restoration import flat_start

PSF = gaussian(1.5, 1.5)
IS_THOROUGH = "PUNCTUM_TEST_THOROUGH" in os.environ
STEPS = 1000 if IS_THOROUGH else 150  # of either method


def fret(brightness, seed):
    model, truth = Fret(PSF, (32, 32), radius=1, brightness=brightness, edges="periodic"), fret_densities(seed)
    return model, truth, np.random.default_rng(seed).poisson(model.forward(truth) + 1)


def test_transfer_conserves_the_donors_energy():
    model, truth, _ = fret((1, 1, 1), 0)
    emitted = model.emission(truth)[0]
    assert emitted[:2].sum() == pytest.approx(truth[0].sum(), rel=1e-12)
    assert 0.2 < emitted[1].sum() / truth[0].sum() < 0.8


@pytest.mark.parametrize("options", [{"edges": "periodic"}, {"binning": 2, "closest": 0.7}])
def test_the_way_back_matches_finite_differences(options):
    model, rng = Fret(PSF[:-1], (9, 11), radius=1.2, brightness=(1000, 200, 50), **options), np.random.default_rng(0)
    (x, direction), r = rng.random((2, *model.input_shape)), rng.normal(size=model.output_shape)
    slope = np.vdot(model.forward(x + 1e-5 * direction) - model.forward(x - 1e-5 * direction), r) / 2e-5
    assert np.vdot(model.linearize(x)[1](r, False), direction) == pytest.approx(slope, rel=1e-6)


def test_a_linear_model_gets_the_linear_steps():
    data = filaments((40, 40), PSF)[1] + 20
    blur = Convolution(PSF, data.shape, "periodic")
    disguised = Nonlinear(blur.forward, lambda x, r: blur.adjoint(r), data.shape)
    found, expected = (
        richardson_lucy(data, model, 15, momentum=False, start=data * 0 + 40) for model in (disguised, blur)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_saturating_stage_is_undone():
    truth = 0.1 + filaments((64, 64), PSF)[0].clip(0, 100) / 50
    saturation = Nonlinear(lambda x: 5000 * x / (1 + x), lambda x, r: 5000 * r / (1 + x) ** 2, truth.shape)
    model = Convolution(PSF, truth.shape, "periodic") @ saturation
    data = np.random.default_rng(0).poisson(model.forward(truth))
    assert error(richardson_lucy(data, model), truth) < 0.65 * error(data / (5000 - data), truth)


@pytest.mark.parametrize("brightness", [(1000, 1000, 1000), (1000, 200, 50)])
@pytest.mark.parametrize("seed", range(2 if IS_THOROUGH else 1))
def test_fret_descends_as_far_as_lbfgs_and_finds_the_donors(brightness, seed):
    model, truth, data = fret(brightness, seed)
    counts = Counts.of("image", data, None, 1)
    start = flat_start(model, counts, 1)
    steps = [x.copy() for x in islice(iterate(model, counts, start.copy(), IterationSettings()), STEPS)]
    losses = [counts.loss(model.forward(x), 1) for x in steps]
    assert np.all(np.diff(losses) <= 0)
    assert min(error(x[0], truth[0]) for x in steps[:50]) <= 0.09
    assert error(richardson_lucy(data, model, background=1)[0], truth[0]) <= 0.1

    def objective(flat):
        signal, back = model.linearize(flat.reshape(truth.shape))
        return special.kl_div(data, signal + 1).sum(), back(1 - data / (signal + 1), False).ravel()

    bounds, options = optimize.Bounds(0, np.inf), {"maxiter": STEPS}
    other = optimize.minimize(objective, start.ravel().astype(float), jac=True, bounds=bounds, options=options)
    assert losses[-1] <= 1.01 * other.fun
