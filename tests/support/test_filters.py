import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from punctum.support import filters

SIDE, TAPS = st.integers(1, 90), st.integers(1, 40)


@given(SIDE, SIDE, TAPS, TAPS, st.sampled_from(["u2", "f4", "f8"]))
def test_mirrored_correlation_is_scipys(simd, rows, columns, tall, wide, dtype):
    rng = np.random.default_rng(0)
    image, down, across = rng.uniform(0, 100, (columns, rows)).astype(dtype).T, rng.random(tall), rng.random(wide)
    expected = ndimage.correlate1d(ndimage.correlate1d(image.astype(float), down, 0), across, 1)
    np.testing.assert_allclose(filters.correlate(image, down, across), expected, rtol=1e-5)


def random_band(rng, results, width, length):
    starts = np.sort(rng.integers(-2, length, results))
    band = filters.band(starts, width, length, lambda result, pixel: rng.random(pixel.shape))
    dense = np.zeros((results, length))
    np.put_along_axis(dense, band.first[:, None] + np.arange(band.weights.shape[1]), band.weights, 1)
    return band, dense


@given(SIDE, SIDE, st.integers(1, 600), SIDE, TAPS, TAPS)
def test_bands_multiply_as_matrices(simd, rows, columns, new_rows, new_columns, tall, wide):
    rng = np.random.default_rng(0)
    image = rng.random((rows, columns))
    (down, left), (across, right) = random_band(rng, new_rows, tall, rows), random_band(rng, new_columns, wide, columns)
    result = filters.resample(image, down, across, threads=2)
    np.testing.assert_allclose(result, left @ image @ right.T, rtol=1e-5)


def test_blur_does_not_depend_on_the_threads():
    image = np.random.default_rng(0).random((700, 50))
    np.testing.assert_allclose(filters.blur(image, 2), ndimage.gaussian_filter(image, 2, truncate=3), rtol=1e-5)
    np.testing.assert_array_equal(filters.blur(image, 2, threads=3), filters.blur(image, 2))


@pytest.mark.parametrize("first", [[-1, 0], [0, 7], [3, 2]])
def test_a_band_that_leaves_the_image_or_goes_back_is_refused(first):
    band = filters.Band(np.int32(first), np.ones((2, 2), np.float32))
    with pytest.raises(ValueError, match="does not fit"):
        filters.resample(np.ones((8, 8)), band, band)
