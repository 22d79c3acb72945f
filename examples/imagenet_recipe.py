"""ImageNet's recipe in a DataLoader, beside the same in Pillow and torch.

Each image is decoded, cut to a random box, resized, flipped and normalised. Then a box of it is
erased, and another is taken from the next image (CutMix). Evaluation resizes and takes the centre.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

import pyops.torch
from examples.photographs import decode, jpegs

SIDE, BATCH, CLASSES = 224, 32, 4
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]

Sample = tuple[bytes | Image.Image, int]
Collate = Callable[[list[Sample]], tuple[Tensor, Tensor]]

augment = pyops.torch.RandomResizedCrop(
    SIDE, axes=(1, 2), flip=0.5, mean=MEAN, std=STD, permute=(0, 3, 1, 2)
)


def decoded(samples: Sequence[Sample]) -> list[Image.Image]:
    return [decode(each) if isinstance(each, bytes) else each for each, _ in samples]


def random_boxes(count: int, chance: float) -> tuple[Tensor, Tensor]:
    """Starts and extents. A box that is not wanted has no cells."""
    extent = torch.randint(SIDE // 8, SIDE // 2, (count, 2)) * (torch.rand(count, 1) < chance)
    return (torch.rand(count, 2) * (SIDE - extent)).long(), extent


def mixed_labels(samples: Sequence[Sample], extent: Tensor) -> Tensor:
    labels = torch.eye(CLASSES)[[label for _, label in samples]]
    return labels.lerp(labels.roll(1, 0), extent.prod(1, keepdim=True) / SIDE**2)


def with_pyops(samples: list[Sample]) -> tuple[Tensor, Tensor]:
    batch = augment(decoded(samples))
    pyops.erase(batch, *random_boxes(len(batch), 0.25), axes=(2, 3), out=batch)
    start, extent = random_boxes(len(batch), 1)
    pyops.erase(batch, start, extent, pyops.roll(batch, 1, 0), axes=(2, 3), out=batch)
    return batch, mixed_labels(samples, extent)


def with_pillow(samples: list[Sample]) -> tuple[Tensor, Tensor]:
    """It draws the same boxes, so that the results can be compared."""
    images, (mean, std) = decoded(samples), torch.tensor([MEAN, STD])[..., None, None]
    shapes = [np.broadcast_to(np.uint8(0), (each.height, each.width, 3)) for each in images]
    windows = torch.cat(augment.draw(shapes), 1).tolist()
    batch = torch.empty(len(images), 3, SIDE, SIDE)
    for cells, image, (y, x, rows, columns, _, flips) in zip(batch, images, windows, strict=True):
        box = image.crop((x, y, x + columns, y + rows)).resize(
            (SIDE, SIDE), Image.Resampling.BILINEAR
        )
        box = box.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flips else box
        torch.div(torch.from_numpy(np.array(box)).permute(2, 0, 1) - mean, std, out=cells)
    for k, (y, x, rows, columns) in enumerate(
        torch.cat(random_boxes(len(batch), 0.25), 1).tolist()
    ):
        batch[k, :, y : y + rows, x : x + columns] = 0
    others, boxes = batch.roll(1, 0), random_boxes(len(batch), 1)
    for k, (y, x, rows, columns) in enumerate(torch.cat(boxes, 1).tolist()):
        batch[k, :, y : y + rows, x : x + columns] = others[k, :, y : y + rows, x : x + columns]
    return batch, mixed_labels(samples, boxes[1])


def epoch(samples: list[Sample], collate: Collate) -> tuple[float, Tensor]:
    """Return the images a second, and the last batch."""
    torch.manual_seed(0)
    loader = DataLoader(cast(Dataset[Sample], samples), BATCH, num_workers=2, collate_fn=collate)
    start = time.perf_counter()
    for batch, _ in loader:
        last = batch
    return len(samples) / (time.perf_counter() - start), last


def main() -> None:
    files = jpegs(20)
    for name, images in {"with": files, "without": [*map(decode, files)]}.items():
        samples: list[Sample] = [(images[k % len(images)], k % CLASSES) for k in range(12 * BATCH)]
        (ours, found), (theirs, expected) = epoch(samples, with_pyops), epoch(samples, with_pillow)
        if not torch.allclose(found, expected, atol=0.02):
            sys.exit("the batches differ")
        print(f"{name} decoding: {ours:.0f} images a second; Pillow and torch, {theirs:.0f}")
    print("for evaluation:", tuple(augment.eval()([*map(decode, files)]).shape))


if __name__ == "__main__":
    main()
