"""Letterboxes images of unequal sizes into one batch, and moves their boxes to match."""

import sys

import numpy as np

import pyops
from examples.photographs import decode, jpegs

SIDE, GREY = 320, 114


def main() -> None:
    images = [np.array(decode(file)) for file in jpegs(6)]
    sizes = np.array([image.shape[:2] for image in images])
    corners = np.stack([sizes // 5, sizes // 2], 1)  # a box in each: top left, and bottom right
    for image, ((top, left), (bottom, right)) in zip(images, corners, strict=True):
        image[top:bottom, left:right] = 0, 255, 0

    # The window is the square around the image. What lies outside the image is the constant.
    extent = sizes.max(1, keepdims=True) * [1, 1]
    start = (sizes - extent) / 2
    batch = pyops.resize(images, SIDE, constant=GREY, axes=(1, 2), start=start, extent=extent)
    moved = (corners - start[:, None]) * (SIDE / extent[:, None])

    for image, box in zip(batch, moved, strict=True):
        green = np.argwhere((image == (0, 255, 0)).all(2))
        if abs(box - [green.min(0), green.max(0) + 1]).max() > 2:
            sys.exit("a box is not where its object is")
    print(f"a batch of {batch.shape}, whose boxes are where their objects are")


if __name__ == "__main__":
    main()
