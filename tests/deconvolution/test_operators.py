import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal, sparse

from bench.blurred import gaussian
from punctum import Airy, BornWolf, Gaussian
from punctum.deconvolution import Binning, Convolution, Linear, Mask, Matrix, Views, bead_psf, sample_psf

SIDES = st.lists(st.tuples(st.integers(1, 6), st.integers(6, 37)), min_size=1, max_size=4)


def random(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def outer(*sides):
    return np.einsum(*(part for axis, side in enumerate(sides) for part in (random(side, seed=axis) + 0.1, [axis])))


def assert_adjoint(operator):
    x, r = random(*operator.input_shape, seed=1), random(*operator.output_shape, seed=2)
    forward, back = operator.forward(x).astype(float), operator.adjoint(r).astype(float)
    assert np.vdot(forward, r) == pytest.approx(np.vdot(x, back), rel=1e-5)


@pytest.mark.parametrize("edges", ["open", "dark", "periodic"])
@given(sides=SIDES, separable=st.booleans())
def test_convolution_is_scipys_and_has_its_adjoint(edges, sides, separable):
    size, shape = zip(*sides, strict=True)
    shape = shape if len(shape) < 4 else (6, 7, 8, 9)
    psf = outer(*size) if separable else random(*size)
    operator = Convolution(psf, shape, edges, origin=[side // 2 for side in size])
    x, psf = random(*operator.input_shape, seed=3), psf / psf.sum()
    if edges == "periodic":
        expected = ndimage.convolve(x, psf, mode="wrap")
    else:
        expected = signal.convolve(x, psf, "valid" if edges == "open" else "full")
    np.testing.assert_allclose(operator.forward(x), expected, atol=1e-5)
    assert_adjoint(operator)


@pytest.mark.parametrize(("size", "shape"), [((6, 9), (701, 403)), ((5, 4, 7), (21, 131, 150)), ((9, 9), (3, 4))])
def test_both_paths_agree_in_blocks_and_threads(size, shape, simd):
    direct, fourier = (Convolution(outer(*size), shape, separable=separable) for separable in (True, False))
    assert direct.separable and not fourier.separable
    x, r = random(*direct.input_shape), random(*shape)
    np.testing.assert_allclose(direct.forward(x, 2), fourier.forward(x, 2), atol=1e-5)
    np.testing.assert_allclose(direct.adjoint(r, 2), fourier.adjoint(r, 2), atol=1e-5)


def test_every_other_operator_has_its_adjoint():
    blur, other = Convolution(random(4, 5), (21, 15)), Convolution(outer(4, 5), (21, 15))
    binning, mask = Binning((3, 5), (21, 15)), Mask(random(24, 19) > 0.3)
    dense, scattered = (
        Matrix(random(8, 21), (7, 3)),
        Matrix(sparse.random(9, 456, 0.1, random_state=0), (24, 19), (3, 3)),
    )
    rolled = Linear(lambda x: np.roll(x, 2), lambda r: np.roll(r, -2), (24, 19))
    chain = dense @ binning @ blur @ mask
    for operator in (binning, mask, dense, scattered, rolled, chain, Views(chain, other, scattered) @ rolled):
        assert_adjoint(operator)
    assert binning.forward(np.ones((21, 15))).tolist() == [[15] * 3] * 7


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Binning(2, (5, 4)), "must divide"),
        (lambda: Mask([1, -1]), "weights holds -1"),
        (lambda: Matrix(sparse.csr_array([[1, -2.0]])), "matrix holds -2"),
        (lambda: Matrix(np.ones((2, 3)), (2, 2)), "cannot map"),
        (lambda: Mask([1, 1]) @ Mask([1, 1, 1]), "cannot follow"),
        (lambda: Views(Mask([1, 1]), Mask([1])), "one shape"),
        (lambda: Convolution(np.ones(3), (8,), origin=[3]), "origin"),
        (lambda: Convolution(np.ones(9), (8,), "dark"), "must fit"),
        (lambda: sample_psf(Gaussian(130), 100, 200), "two axes"),
        (lambda: sample_psf(BornWolf(520, 1.4, 1.515), 100, 0.2), "micrometres"),
    ],
)
def test_impossible_operators_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_models_are_sampled_centred():
    psf = sample_psf(Gaussian((200, 100)), 100)
    assert Convolution(psf, (30, 30)).separable
    offsets = np.arange(17) - 8
    assert [psf.sum(0) @ offsets**2, psf.sum(1) @ offsets**2] == pytest.approx([4 + 1 / 12, 1 + 1 / 12], rel=1e-3)
    stack = sample_psf(BornWolf(520, 1.4, 1.515), 100, 200, (6, 64, 64))
    focus = sample_psf(Airy(520, 1.4), 100)
    assert len(stack) == 11
    assert np.unravel_index(stack.argmax(), stack.shape) == tuple(side // 2 for side in stack.shape)
    assert stack[5].max() / stack[5].sum() == pytest.approx(focus.max(), rel=0.01)


def test_a_bead_loses_its_pedestal_and_a_computed_psf_nothing():
    psf = gaussian(2, 2, reach=15)
    bead = bead_psf(np.random.default_rng(0).poisson(100 + 3e5 * psf))
    assert np.abs(bead / bead.sum() - psf).sum() < 0.03
    for computed in (psf, np.ones((9, 9)), sample_psf(Airy(520, 1.4), 65)):
        assert np.array_equal(bead_psf(computed), computed)
