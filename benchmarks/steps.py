"""Times whole training steps, and one small gradient, of converted models beside torch's own."""

import argparse
import copy
import fnmatch
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

import pyops.torch
from benchmarks import report
from benchmarks.machines import Machine, add_device_argument, machine_for
from benchmarks.measure import time_all


def _convolution(inputs: int, outputs: int, size: int, in_convolution: bool) -> list[nn.Module]:
    if in_convolution:
        return [nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect")]
    return [nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size)]


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def generator(in_convolution: bool = False) -> nn.Module:
    """A ResNet generator of nine blocks, as for translating images."""

    def normalised(*layers: nn.Module) -> list[nn.Module]:
        return [*layers, nn.InstanceNorm2d(layers[-1].out_channels), nn.ReLU()]

    def half_block() -> list[nn.Module]:
        return normalised(*_convolution(256, 256, 3, in_convolution))

    layers = normalised(*_convolution(3, 64, 7, in_convolution))
    for width in 64, 128:
        layers += normalised(nn.Conv2d(width, 2 * width, 3, 2, 1))
    layers += [Residual(*half_block(), *half_block()[:-1]) for _ in range(9)]
    for width in 128, 64:
        layers += normalised(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1))
    return nn.Sequential(*layers, *_convolution(64, 3, 7, in_convolution), nn.Tanh())


def alexnet() -> nn.Module:
    layers: list[nn.Module] = []
    for convolution in nn.Conv2d(3, 96, 11, 4), nn.Conv2d(96, 256, 5, padding=2):
        layers += convolution, nn.ReLU(), nn.LocalResponseNorm(5, k=2.0), nn.MaxPool2d(3, 2)
    for inputs, outputs in (256, 384), (384, 384), (384, 256):
        layers += nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()
    layers += nn.MaxPool2d(3, 2), nn.Flatten()
    for inputs in 256 * 6 * 6, 4096:
        layers += nn.Linear(inputs, 4096), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(4096, 1000))


class Step(NamedTuple):
    model: Callable[[], nn.Module]
    batch: int
    side: int
    is_compiled: bool = False


STEPS = {
    "generator-1": Step(generator, 1, 256),
    "generator-16": Step(generator, 16, 256),
    "generator-16-padding-mode": Step(partial(generator, True), 16, 256),
    "generator-16-compiled": Step(generator, 16, 256, True),
    "alexnet-256": Step(alexnet, 256, 227),
    "alexnet-256-compiled": Step(alexnet, 256, 227, True),
}


def training(model: nn.Module, images: Tensor, is_compiled: bool) -> Callable[[], Tensor]:
    optimiser = torch.optim.Adam(model.parameters(), 1e-5)
    forward = torch.compile(model, dynamic=False) if is_compiled else model

    def step() -> Tensor:
        optimiser.zero_grad()
        with torch.autocast(images.device.type, torch.bfloat16, images.is_cuda):
            loss = forward(images).float().square().mean()
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def whole_steps(step: Step, device: str) -> dict[str, Callable[[], Tensor]]:
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.device(device):
        model, images = step.model(), torch.randn(step.batch, 3, step.side, step.side)
    models = {"pyops": pyops.torch.convert(copy.deepcopy(model)), "torch": model}
    return {name: training(each, images, step.is_compiled) for name, each in models.items()}


def small_gradients(
    pad: Callable[[Tensor], Tensor], device: str
) -> dict[str, Callable[[], Tensor]]:
    x = torch.randn(1, 3, 16, 16, device=device, requires_grad=True)
    grad = torch.randn(1, 3, 18, 18, device=device)

    def both_ways(function: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.autograd.grad(function(x), x, grad)[0]

    theirs = partial(nn.functional.pad, pad=(1, 1, 1, 1), mode="reflect")
    return {"pyops": partial(both_ways, pad), "torch": partial(both_ways, theirs)}


def contenders(device: str) -> dict[str, Callable[[], dict[str, Callable[[], Tensor]]]]:
    return {
        "small-pad": partial(
            small_gradients, lambda x: pyops.pad(x, 1, "reflect", axes=(2, 3)), device
        ),
        "small-drop-in": partial(
            small_gradients, partial(pyops.torch.pad, pad=(1, 1, 1, 1), mode="reflect"), device
        ),
        **{name: partial(whole_steps, step, device) for name, step in STEPS.items()},
    }


def row(name: str, calls: dict[str, Callable[[], Tensor]], machine: Machine) -> str:
    torch.testing.assert_close(calls["pyops"](), calls["torch"](), rtol=0.02, atol=1e-5)
    times = time_all(calls, machine)
    ours, theirs = times["pyops"], times["torch"]
    return f"| {name} | {theirs * 1e3:.4g} | {ours * 1e3:.4g} | {ours / theirs:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("filters", nargs="*", default=["*"], help="glob patterns for the rows")
    parser.add_argument("--round", type=float, default=0.2, help="seconds for each in a round")
    add_device_argument(parser)
    arguments = parser.parse_args()
    machine = machine_for(arguments.device)
    machine.round_seconds = arguments.round

    print(report.heading(machine.describe()), end="\n\n")
    print("| Step | torch, ms | converted, ms | Times as long |\n|---|--:|--:|--:|")
    for name, make in contenders("cuda" if machine.on_cuda else "cpu").items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.filters):
            print(row(name, make(), machine), flush=True)


if __name__ == "__main__":
    main()
