"""Draws one photograph in every mode. Usage: python examples/draw_modes.py docs/modes.jpg"""

import sys
from typing import Any

from PIL import Image, ImageDraw
from skimage import data

import pyops

# "empty" is left out, since its pads are not meant to be seen.
PANELS: dict[str, dict[str, Any]] = {
    "constant": {"constant": (235, 180, 40)},
    **{mode: {"mode": mode} for mode in ("edge", "reflect", "symmetric", "wrap")},
    "edge and wrap": {"mode": ("edge", "wrap")},
    **{mode: {"mode": mode} for mode in ("linear_ramp", "maximum", "minimum", "mean", "median")},
    "reflect, odd": {"mode": "reflect", "reflect_type": "odd"},
}
COLUMNS, WIDTH, MARGIN = 6, 40, 18


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # As floats, since an odd reflection of bytes would wrap around.
    photograph = data.astronaut()[::5, ::5].astype("f4")
    side = len(photograph) + 2 * WIDTH + MARGIN
    sheet = Image.new("RGB", (COLUMNS * side - MARGIN, len(PANELS) // COLUMNS * side), "white")
    for number, (title, options) in enumerate(PANELS.items()):
        padded = pyops.pad(photograph, WIDTH, axes=(0, 1), **options)
        left, top = number % COLUMNS * side, number // COLUMNS * side
        ImageDraw.Draw(sheet).text((left, top + 2), title, "black", font_size=13)
        sheet.paste(Image.fromarray(padded.clip(0, 255).astype("u1")), (left, top + MARGIN))
    sheet.save(sys.argv[1], quality=85)


if __name__ == "__main__":
    main()
