"""Image filters, as the conv layer computes them. An image is (height, width) or (height, width, colours)."""

import numpy as np
from numpy.typing import ArrayLike

from gonet import nn
from gonet.backend import Backend
from gonet.errors import GonetError

KERNELS = {
    "blur": np.full((3, 3), 1 / 9),
    "sharpen": np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], float),
    "edges": np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]], float),
    "horizontal edges": np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]], float),
    "vertical edges": np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], float),
}
LUMINANCE = (0.299, 0.587, 0.114)  # of red, green and blue, as in ITU-R BT.601
POOLS = {"max": nn.MaxPool, "average": nn.AveragePool}
BAND_POINTS = 1 << 18  # a large picture is filtered in bands, which bounds the memory for its patches


def apply_filter(
    image: ArrayLike, kernel: str | ArrayLike, padding: str = "same", backend: str | Backend | None = None
) -> np.ndarray:
    """Each colour's cross-correlation with a square kernel of odd size, or one of KERNELS by name.

    `padding` is "same" (zeros around the image) or "valid" (none). The result is float32, and not clipped.
    """
    if isinstance(kernel, str) and kernel not in KERNELS:
        raise GonetError(f"{kernel!r} is no kernel: choose from {', '.join(KERNELS)}, or give an array")
    weight = KERNELS[kernel] if isinstance(kernel, str) else np.asarray(kernel, float)
    if weight.ndim != 2 or len(weight) != len(weight.T):
        raise GonetError(f"the kernel is {weight.shape}: give a square one")
    pixels, margin = _checked(image), len(weight) - 1
    _, height, width = nn.Conv(1, len(weight), padding).output_shape((1, *pixels.shape[:2]))
    rows = min(height, max(1, BAND_POINTS // width))
    around = margin // 2 * (padding == "same")
    planes = np.pad(_planes(pixels), [(0, 0), (0, 0), (around, around + -height % rows), (around, around)])
    net = nn.Network(
        [nn.Conv(1, len(weight), "valid")],
        (1, rows + margin, width + margin),
        backend=backend,
        precision="fp32",
        weights={"0.weight": weight[None, None], "0.bias": [0]},
    )
    bands = [net.predict(planes[:, :, top : top + rows + margin]) for top in range(0, height, rows)]
    return _image(np.concatenate(bands, axis=2)[:, :, :height], pixels.ndim)


def pool(
    image: ArrayLike, size: int = 2, kind: str = "max", backend: str | Backend | None = None
) -> np.ndarray:
    """The "max" or the "average" of each `size` x `size` block."""
    if kind not in POOLS:
        raise GonetError(f"{kind!r} is no kind of pooling: choose from {', '.join(POOLS)}")
    planes = _planes(pixels := _checked(image))
    net = nn.Network([POOLS[kind](size)], planes.shape[1:], backend=backend, precision="fp32")
    return _image(net.predict(planes), pixels.ndim)


def luminance(image: ArrayLike) -> np.ndarray:
    """(height, width), from RGB or from grey. An alpha channel is ignored."""
    pixels = np.atleast_3d(_checked(image))
    return pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3] @ np.array(LUMINANCE, np.float32)


def normalize_contrast(
    image: ArrayLike, window: int | None = None, backend: str | Backend | None = None
) -> np.ndarray:
    """Each colour with a mean of 0 and a deviation of 1: over the image, or in a `window` around each pixel.

    A window is never amplified by more than the average one, so that flat areas stay flat.
    """
    pixels = _checked(image).astype(float)
    pixels -= pixels.mean(axis=(0, 1))
    if window is None:
        deviation = pixels.std(axis=(0, 1))
    else:
        box = np.ones((max(window, 0),) * 2)
        inside = apply_filter(np.ones_like(pixels), box, backend=backend)  # fewer at the border
        pixels -= apply_filter(pixels, box, backend=backend) / inside
        deviation = np.sqrt(apply_filter(pixels**2, box, backend=backend) / inside)
        deviation = np.maximum(deviation, deviation.mean(axis=(0, 1)))
    return (pixels / np.where(deviation > 0, deviation, 1)).astype(np.float32)


def _checked(image: ArrayLike) -> np.ndarray:
    pixels = np.asarray(image)
    is_image = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_image or not pixels.size or pixels.dtype.kind not in "biuf":
        raise GonetError(
            f"the image is {pixels.dtype} {pixels.shape}: give numbers, as (height, width[, 1 to 4 colours])"
        )
    return pixels.astype(np.float32, copy=False)


def _planes(pixels: np.ndarray) -> np.ndarray:
    """(colours, 1, height, width): a batch with each colour as a sample."""
    return np.moveaxis(np.atleast_3d(pixels), 2, 0)[:, None]


def _image(planes: np.ndarray, dimensions: int) -> np.ndarray:
    return planes[0, 0] if dimensions == 2 else np.moveaxis(planes[:, 0], 0, 2)
