"""Scale jitter, crop and flip for images and their labels, from one draw.

Usage: python -m examples.segmentation_recipe [docs/labels.jpg]
"""

import sys

import numpy as np
from PIL import Image

import pyops
from examples.photographs import decode, jpegs

SIDE, COUNT, OUTSIDE = 128, 8, 255
COLOURS = np.array([[68, 1, 84], [49, 104, 142], [53, 183, 121], [253, 231, 37], [255] * 3], "u1")


def main() -> None:
    images = [np.asarray(decode(file)) for file in jpegs(COUNT)]
    labels = [(image.mean(2) // 64).astype("u1") for image in images]  # four classes of brightness

    # A larger window shrinks the image, and may reach outside it.
    rng, sizes = np.random.default_rng(3), np.array([each.shape for each in labels])
    extent = sizes.min(1, keepdims=True) * rng.uniform(0.5, 1.5, (COUNT, 1)) * [1, 1]
    start = rng.random((COUNT, 2)) * (sizes - extent)
    flip = rng.random((COUNT, 2)) < [0, 0.5]

    batch = pyops.resize(images, SIDE, axes=(1, 2), start=start, extent=extent, flip=flip)
    targets = pyops.resize(
        labels, SIDE, "nearest", OUTSIDE, axes=(1, 2), start=start, extent=extent, flip=flip
    )

    is_inside = targets != OUTSIDE
    agree = (batch.mean(3) // 64 == targets)[is_inside].mean()
    if agree < 0.8 or batch[~is_inside].any():
        sys.exit("the labels do not follow the images")
    print(f"the labels follow the images, and {1 - is_inside.mean():.0%} of them are outside")
    if sys.argv[1:]:
        rows = [np.hstack([*each]) for each in (batch, COLOURS[np.minimum(targets, 4)])]
        Image.fromarray(np.vstack(rows)).save(sys.argv[1], quality=85)


if __name__ == "__main__":
    main()
