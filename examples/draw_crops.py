"""Draws one augmented batch. Usage: python examples/draw_crops.py docs/crops.jpg"""

import sys

import numpy as np
from PIL import Image
from skimage import data

import pyops

ROWS, COLUMNS, SIDE, REACH, MARGIN = 2, 8, 112, 40, 3


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    photographs = [data.astronaut()[::4, ::4], data.rocket()[::3, ::3]]
    rng, count = np.random.default_rng(1), ROWS * COLUMNS
    samples = np.arange(count) // COLUMNS
    room = np.array([each.shape[:2] for each in photographs])[samples] - SIDE
    start = rng.integers(-REACH, room + REACH + 1)
    flip = rng.random((count, 2)) < [0, 0.5]
    batch = pyops.crop(photographs, start, SIDE, "reflect", axes=(1, 2), samples=samples, flip=flip)
    framed = pyops.pad(batch, MARGIN, constant=255, axes=(1, 2))
    sheet = pyops.transpose(framed.reshape(ROWS, COLUMNS, *framed.shape[1:]), (0, 2, 1, 3, 4))
    Image.fromarray(sheet.reshape(ROWS * len(framed[0]), -1, 3)).save(sys.argv[1], quality=85)


if __name__ == "__main__":
    main()
