"""Trains a small network on images that stay on the device as uint8, with one `crop` a step.

That call picks the batch, pads, crops, mirrors and normalises it, and puts its channels first. The
plain torch way does the same in a dozen operators. The images are tiles of three photographs.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from skimage import data
from torch import Tensor, nn

import pyops.torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, STEPS = (512, 200) if DEVICE == "cuda" else (128, 40)
SIDE, PADDING = 32, 4
MEAN, STD = (torch.tensor(each, device=DEVICE) for each in ([125.0, 100, 80], [60.0, 55, 50]))

Augment = Callable[[Tensor, Tensor], Tensor]


def data_set() -> tuple[Tensor, Tensor]:
    """Each photograph is one source of 1,000 windows."""
    rng, photographs = np.random.default_rng(0), [data.astronaut(), data.coffee(), data.rocket()]
    tiles = [
        pyops.crop(each[None], rng.integers(0, 360, (1000, 2)), SIDE, axes=(1, 2))
        for each in photographs
    ]
    labels = torch.arange(3, device=DEVICE).repeat_interleave(1000)
    return torch.from_numpy(np.concatenate(tiles)).to(DEVICE), labels


def with_torch(images: Tensor, samples: Tensor) -> Tensor:
    batch = (images[samples] - MEAN) / STD
    padded = nn.functional.pad(batch.permute(0, 3, 1, 2), [PADDING] * 4, "reflect")
    cells = torch.arange(SIDE, device=DEVICE)
    top, left = torch.randint(2 * PADDING + 1, (2, len(samples), 1), device=DEVICE)
    is_mirrored = torch.rand(len(samples), 1, device=DEVICE) < 0.5
    rows, columns = top + cells, left + torch.where(is_mirrored, cells.flip(0), cells)
    each = torch.arange(len(samples), device=DEVICE)[:, None, None]
    return padded[each, :, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2).contiguous()


def rate(step: Callable[[], Tensor]) -> float:
    """Return the images a second. Reading a result waits for the device."""
    step().sum().item()
    start = time.perf_counter()
    for _ in range(STEPS - 1):
        step()
    step().sum().item()
    return BATCH * STEPS / (time.perf_counter() - start)


def train(name: str, augment: Augment, images: Tensor, labels: Tensor) -> None:
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 2, 2), nn.ReLU()
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 3)).to(
        DEVICE
    )
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)

    def step() -> Tensor:
        samples = torch.randint(len(images), (BATCH,), device=DEVICE)
        loss = nn.functional.cross_entropy(model(augment(images, samples)), labels[samples])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    step()
    alone = rate(lambda: augment(images, torch.randint(len(images), (BATCH,), device=DEVICE)))
    print(f"{name} on {DEVICE}: {rate(step):,.0f} images a second; {alone:,.0f} to augment alone")
    if not (loss := step().item()) < 0.7:
        sys.exit(f"it did not learn: the loss is {loss:.2f}")


def main() -> None:
    fused = pyops.torch.RandomCrop(
        SIDE, PADDING, "reflect", axes=(1, 2), flip=0.5, mean=MEAN, std=STD, permute=(0, 3, 1, 2)
    )
    images, labels = data_set()
    train("torch", with_torch, images, labels)
    train("pyops", fused.to(DEVICE), images, labels)


if __name__ == "__main__":
    main()
