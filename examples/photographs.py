"""Photographs that scikit-image ships, as JPEGs of several sizes. The recipes start from these."""

import io

from PIL import Image
from skimage import data


def jpegs(count: int) -> list[bytes]:
    pictures = [
        Image.fromarray(load()) for load in (data.astronaut, data.rocket, data.chelsea, data.coffee)
    ]
    files = []
    for number in range(count):
        picture, scale = pictures[number % len(pictures)], 0.7 + number % 5 / 10
        size = round(picture.width * scale), round(picture.height * scale)
        picture.resize(size).save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    return files


def decode(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file)).convert("RGB")
