"""Filters a picture with fixed kernels, then lets a small net learn eight 5x5 kernels of its own."""

import argparse
import sys
from pathlib import Path

import numpy as np

import gonet
from gonet import image, nn, viz
from gonet.extras import require

SIDE, PATCHES, LONGEST_SIDE = 32, 3000, 640
DIRECTIONS = 4  # of a streak: across, down, and the two diagonals


def read_picture(path: Path | None) -> np.ndarray:
    """RGB from 0 to 1, upright, and no larger than a figure can show."""
    require("matplotlib", "This script")
    from PIL import Image, ImageOps  # which comes with Matplotlib

    if path is None:
        return require("sklearn.datasets", "The sample picture").load_sample_image("china.jpg") / 255
    picture = ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if min(picture.size) < SIDE:
        raise gonet.GonetError(f"{path} is too small or too narrow: give at least {SIDE}x{SIDE} pixels")
    paper = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(paper, picture.convert("RGBA")))[..., :3] / 255


def draw_fixed_filters(picture: np.ndarray, backend: str | None, path: Path) -> None:
    grey = image.luminance(picture)
    views = {"original": picture, "luminance": grey}
    for name in image.KERNELS:
        filtered = image.apply_filter(grey, name, "valid", backend)
        views[name] = 0.5 + filtered / 2 if "edges" in name else filtered
    views["contrast normalised"] = 0.5 + image.normalize_contrast(grey, 9, backend) / 4
    views["4x4 max pooling"] = image.pool(grey, 4, backend=backend)
    viz.save(viz.gallery(list(views.values()), list(views), columns=3, limits=(0, 1), inches=3.6), path)


def streaked_patches(grey: np.ndarray, count: int, backend: str | None) -> tuple[np.ndarray, np.ndarray]:
    """(count, 1, 32, 32) patches of the picture with motion blur, and the direction of each one's blur."""
    rng, across = np.random.default_rng(0), np.outer(np.eye(5)[2], np.ones(5))
    grainy = np.pad(grey, 2, mode="edge")
    grainy += rng.normal(0, 0.02, grainy.shape)  # so that even a clear sky shows its streaks
    kernels = across, across.T, np.eye(5), np.eye(5)[::-1]
    blurred = [image.apply_filter(grainy, kernel / 5, "valid", backend) for kernel in kernels]
    labels = rng.integers(DIRECTIONS, size=count)
    tops, lefts = (rng.integers(length - SIDE + 1, size=count) for length in grey.shape)
    patches = [
        image.normalize_contrast(blurred[label][top : top + SIDE, left : left + SIDE])
        for label, top, left in zip(labels, tops, lefts, strict=True)
    ]
    return np.stack(patches)[:, None], labels


def learn_filters(picture: np.ndarray, backend: str | None, patches: int, out: Path) -> None:
    grey = image.luminance(picture)
    # The held-out patches come from the picture turned on its side, so the net has seen none of them.
    train, test = streaked_patches(grey, patches, backend), streaked_patches(grey.T, patches // 5, backend)
    layers = [
        nn.Conv(8, 5, "valid", relu=True, gain=0.1),
        nn.MaxPool(2),
        nn.GlobalAverage(),
        nn.Dense(DIRECTIONS),
    ]
    net = nn.Network(layers, (1, SIDE, SIDE), backend=backend)
    print(net)
    optimizer = nn.AdamW(0.03, weight_decay=0.1)
    history = gonet.fit(net, *train, validation=test, optimizer=optimizer, batch=32, epochs=5, progress=False)
    print(
        f"It tells the direction of motion blur in {history[-1]['validation']['accuracy']:.1%} of new patches"
    )
    viz.save(viz.filters(net), out / "learned-filters.png")
    side = min(grey.shape)
    top, left = ((length - side) // 2 for length in grey.shape)
    small = image.pool(grey[top : top + side, left : left + side], side // SIDE, "average", backend)
    sample = image.normalize_contrast(small[-SIDE:, :SIDE])[None]
    viz.save(viz.feature_maps(net, sample), out / "feature-maps.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="default: a photograph from scikit-learn")
    parser.add_argument(
        "--out", type=Path, default=Path("runs", "image-filters"), help="default: %(default)s"
    )
    parser.add_argument("--backend", choices=("auto", "numpy", "cupy"))
    args = parser.parse_args()
    try:
        picture = read_picture(args.picture)
        args.out.mkdir(parents=True, exist_ok=True)
        draw_fixed_filters(picture, args.backend, args.out / "fixed-filters.png")
        learn_filters(picture, args.backend, PATCHES, args.out)
    except (gonet.GonetError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Wrote fixed-filters.png, learned-filters.png and feature-maps.png in {args.out}")


if __name__ == "__main__":
    main()
