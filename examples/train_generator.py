"""Trains a small ResNet generator twice with torch's reflection padding, and twice with pyops's.

On a GPU, torch sums the gradient of that padding with atomics, so its two runs may differ.
"""

import sys
import time
from typing import Any

import torch
from torch import nn

import pyops.torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, SIDE, WIDTH, STEPS = (16, 128, 64, 30) if DEVICE == "cuda" else (2, 16, 4, 4)


def convolution(inputs: int, outputs: int, size: int) -> Any:
    return nn.Sequential(
        nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size), nn.InstanceNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(WIDTH, WIDTH, 3), nn.ReLU(), convolution(WIDTH, WIDTH, 3)
        )

    def forward(self, x: Any) -> Any:
        return x + self.body(x)


def train(with_pyops: bool) -> tuple[Any, float]:
    """Return the trained weights, and the seconds that a step took."""
    torch.manual_seed(0)
    blocks = [Block() for _ in range(4)]
    model = nn.Sequential(convolution(3, WIDTH, 7), nn.ReLU(), *blocks, convolution(WIDTH, 3, 7))
    if with_pyops:
        pyops.torch.convert(model)
    optimiser = torch.optim.Adam(model.to(DEVICE).parameters())
    images = torch.randn(BATCH, 3, SIDE, SIDE, device=DEVICE)
    start = time.perf_counter()
    for _ in range(STEPS):
        optimiser.zero_grad()
        (model(images) - images.flip(1)).square().mean().backward()
        optimiser.step()
    weights = nn.utils.parameters_to_vector(model.parameters()).cpu()  # waits for the device
    return weights, (time.perf_counter() - start) / STEPS


def main() -> None:
    torch.backends.cudnn.deterministic = True
    for name in "torch", "pyops":
        (first, _), (second, seconds) = train(name == "pyops"), train(name == "pyops")
        same = torch.equal(first, second)
        outcome = "the same bits twice" if same else "different bits"
        print(f"{name} on {DEVICE}: {outcome}, {seconds * 1e3:.1f} ms a step")
    if not same:
        sys.exit("the runs with pyops differ")


if __name__ == "__main__":
    main()
