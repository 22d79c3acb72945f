"""Trains a small U-Net twice under `pyops.torch.patch`, and shows that the weights are equal.

The network knows nothing of pyops. Without the patch, torch refuses the gradient of its bicubic
resizing on a GPU in deterministic mode.
"""

import os
import sys

import torch
from torch import Tensor, nn
from torch.nn import functional

import pyops.torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH, CLASSES, STEPS = 16, 4, 10


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, padding_mode="reflect")
    return nn.Sequential(convolution, nn.ReLU())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [block(3, WIDTH, 2), block(WIDTH, WIDTH, 2), block(WIDTH, WIDTH, 2)]
        )
        self.up = nn.ModuleList([block(2 * WIDTH, WIDTH) for _ in range(2)])
        self.classify = nn.Conv2d(WIDTH, CLASSES, 1)

    def forward(self, images: Tensor) -> Tensor:
        levels = [images]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        x = levels.pop()
        for layer in self.up:
            skipped = levels.pop()
            x = functional.interpolate(x, skipped.shape[2:], mode="bilinear")
            x = layer(torch.cat([x, skipped], 1))
        logits: Tensor = functional.interpolate(self.classify(x), images.shape[2:], mode="bicubic")
        return logits


def train() -> Tensor:
    """Return all the weights."""
    torch.manual_seed(0)
    model = UNet().to(DEVICE)
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(STEPS):
        blobs = functional.interpolate(torch.randn(8, CLASSES, 4, 4, device=DEVICE), (60, 76))
        images, labels = blobs[:, 1:] - blobs[:, :1], blobs.argmax(1)
        optimiser.zero_grad()
        loss = functional.cross_entropy(
            model(images).movedim(1, -1).flatten(0, 2), labels.flatten()
        )
        loss.backward()
        optimiser.step()
    print(f"loss {loss.item():.6f} after {STEPS} steps on {DEVICE}")
    return nn.utils.parameters_to_vector(model.parameters())


def main() -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    with pyops.torch.patch():
        if not torch.equal(train(), train()):
            sys.exit("the weights differ")
    print("the weights are equal")


if __name__ == "__main__":
    main()
