"""Times ImageNet's augmentation, from a list of decoded images to the normalised batch."""

import argparse
import importlib.util
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

import pyops.torch
from benchmarks import report
from benchmarks.machines import add_device_argument, machine_for
from benchmarks.measure import time_all

SIDE, MEAN, STD = 224, [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def contenders(count: int, device: str) -> dict[str, Callable[[], Tensor]]:
    """The loops are given the boxes, and the others draw their own."""
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 256, (*rng.integers(300, 520, 2), 3), "u1") for _ in range(count)]
    images = [torch.from_numpy(array).to(device) for array in arrays]
    augment = pyops.torch.RandomResizedCrop(
        SIDE, axes=(1, 2), flip=0.5, mean=MEAN, std=STD, permute=(0, 3, 1, 2)
    )
    windows = augment.draw(images)
    boxes = torch.cat([windows.start, windows.start + windows.extent, windows.flip], 1).tolist()
    mean, std = torch.tensor([MEAN, STD], device=device)[..., None, None]

    def by_torch() -> Tensor:
        batch = []
        for image, (top, left, bottom, right, _, flips) in zip(images, boxes, strict=True):
            box = image[None, top:bottom, left:right].permute(0, 3, 1, 2)
            box = box.float() if box.is_cuda else box  # only a CPU resizes uint8
            box = functional.interpolate(box, SIDE, mode="bilinear", antialias=True)
            batch.append(((box.flip(3) if flips else box) - mean).div_(std))
        return torch.cat(batch)

    def by_pillow() -> Tensor:
        batch = []
        for picture, (top, left, bottom, right, _, flips) in zip(pictures, boxes, strict=True):
            box = picture.crop((left, top, right, bottom)).resize(
                (SIDE, SIDE), Image.Resampling.BILINEAR
            )
            box = box.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flips else box
            batch.append((torch.from_numpy(np.array(box)).permute(2, 0, 1) - mean).div_(std))
        return torch.stack(batch)

    loops = {"a loop of `F.interpolate`": by_torch}
    if device == "cpu":
        pictures = [Image.fromarray(array) for array in arrays]
        loops["a loop of Pillow"] = by_pillow
    for loop in loops.values():  # they round to uint8 after each axis
        torch.testing.assert_close(augment(images, windows=windows), loop(), rtol=0, atol=0.02)
    if importlib.util.find_spec("torchvision"):
        v2 = importlib.import_module("torchvision.transforms.v2")
        steps = v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32)
        transform = v2.Compose([*steps, v2.Normalize(MEAN, STD)])
        loops["torchvision"] = lambda: torch.stack([transform(x.permute(2, 0, 1)) for x in images])
    return {
        "pyops": lambda: augment(images),
        "pyops, given the boxes": lambda: augment(images, windows=windows),
        **loops,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recipes", description=__doc__)
    parser.add_argument("--images", type=int, default=256)
    add_device_argument(parser)
    arguments = parser.parse_args()
    machine = machine_for(arguments.device)
    times = time_all(contenders(arguments.images, "cuda" if machine.on_cuda else "cpu"), machine)

    print(report.heading(machine.describe()), end="\n\n")
    print(f"| {arguments.images} images | ms | Times as long |\n|---|--:|--:|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds * 1e3:.2f} | {seconds / times['pyops']:.2f} |")


if __name__ == "__main__":
    main()
