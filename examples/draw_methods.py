"""Draws resize's methods. Usage: python examples/draw_methods.py docs/methods.jpg"""

import sys
from typing import Literal, get_args

import numpy as np
from PIL import Image, ImageDraw
from skimage import data

import pyops

SIDE = 150
Method = Literal["nearest", "linear", "cubic", "opencv-cubic", "lanczos", "area"]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    photograph, sheet = data.astronaut(), Image.new("RGB", (6 * SIDE, 2 * SIDE + 20), "white")
    for k, method in enumerate(get_args(Method)):
        eye = pyops.resize(photograph, SIDE, method, axes=(0, 1), start=(90, 192), extent=(22, 22))
        small = pyops.resize(photograph, SIDE, method, axes=(0, 1))
        sheet.paste(Image.fromarray(np.vstack([eye, small])), (k * SIDE, 20))
        ImageDraw.Draw(sheet).text((k * SIDE + 4, 4), method, "black")
    sheet.save(sys.argv[1], quality=90)


if __name__ == "__main__":
    main()
