import numpy as np
import pytest

from gonet import GonetError, image
from tests.backends import on

PICTURE = np.random.default_rng(0).integers(256, size=(23, 17, 3), dtype=np.uint8)


def test_the_blur_example():
    blurred = image.apply_filter([[2, 2, 4], [2, 2, 5], [5, 5, 5]], "blur", "valid")
    assert blurred.shape == (1, 1) and blurred[0, 0] == pytest.approx(32 / 9)


@on("fp32")
@pytest.mark.parametrize(
    "kernel", [*image.KERNELS, np.arange(25).reshape(5, 5) / 300], ids=lambda k: str(k)[:9]
)
def test_filters_agree_with_scipy(backend, kernel, monkeypatch):
    ndimage = pytest.importorskip("scipy.ndimage")
    monkeypatch.setattr(image, "BAND_POINTS", 100)  # five bands, and the last is short
    weight = image.KERNELS[kernel] if isinstance(kernel, str) else kernel
    expected, edge = (
        ndimage.correlate(PICTURE.astype(float), weight[..., None], mode="constant"),
        len(weight) // 2,
    )
    # Sums of up to 25 terms, of up to 1,275, in float32.
    np.testing.assert_allclose(image.apply_filter(PICTURE, kernel, backend=backend), expected, atol=1e-3)
    inner = image.apply_filter(PICTURE[..., 0], kernel, "valid", backend)
    np.testing.assert_allclose(inner, expected[edge:-edge, edge:-edge, 0], atol=1e-3)


def test_luminance_and_pooling():
    assert image.luminance([[[255, 0, 0, 9], [255, 255, 255, 9]]])[0] == pytest.approx([76.245, 255])
    grid = np.arange(15).reshape(3, 5)
    assert image.pool(grid).tolist() == [[6, 8]] and image.pool(grid, kind="average").tolist() == [[3, 5]]


@pytest.mark.parametrize("window", [None, 5])
def test_contrast_normalisation_forgets_brightness_and_contrast(window):
    normal = image.normalize_contrast(PICTURE, window)
    np.testing.assert_allclose(image.normalize_contrast(PICTURE / 10 + 50, window), normal, atol=1e-4)
    assert abs(normal.mean()) < 0.02 and 0.9 < normal.std() < 1.01
    assert not image.normalize_contrast(np.full((9, 9), 0.3), window).any()


@pytest.mark.parametrize(
    "arguments",
    [
        (PICTURE, "emboss"),
        (PICTURE, np.ones((2, 2))),
        (PICTURE, np.ones((3, 1))),
        (PICTURE.T, "blur"),
        ([1], "blur"),
    ],
)
def test_bad_input_is_named(arguments):
    with pytest.raises(GonetError):
        image.apply_filter(*arguments)
