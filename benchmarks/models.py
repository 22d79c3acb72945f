"""Times training steps of other people's models, with and without `pyops.torch.patch`.

The models come from torchvision, transformers and timm, with random weights. The U-Net needs none.
"""

import argparse
import contextlib
import fnmatch
import importlib
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import pyops.torch
from benchmarks import report
from benchmarks.machines import Machine, add_device_argument, machine_for
from benchmarks.measure import time_all
from examples.train_segmentation import UNet

#: The names of the kernels that resize and that pad by copying, torch's and ours.
MOVING = re.compile("upsample|reflection_pad|replication_pad|pyops")


def _made(module: str, name: str, *arguments: object, **options: object) -> nn.Module:
    return cast(nn.Module, getattr(importlib.import_module(module), name)(*arguments, **options))


def _torchvisions(name: str) -> nn.Module:
    return _made("torchvision.models.segmentation", name, weights_backbone=None)


def _transformers(name: str, kind: str, **options: object) -> nn.Module:
    return _made("transformers", name + kind, _made("transformers", f"{name}Config", **options))


def _upernet() -> nn.Module:
    swin = _made("transformers", "SwinConfig", out_indices=[1, 2, 3, 4])
    return _transformers("UperNet", "ForSemanticSegmentation", backbone_config=swin, num_labels=150)


class Model(NamedTuple):
    make: Callable[[], nn.Module]
    shape: tuple[int, ...]
    output: str | None = None  # the key of the result that the loss reads


def _segmenter(name: str, batch: int) -> Model:
    return Model(partial(_torchvisions, name), (batch, 3, 520, 520), "out")


MODELS = {
    "deeplabv3-mobilenet": _segmenter("deeplabv3_mobilenet_v3_large", 32),
    "deeplabv3-resnet50": _segmenter("deeplabv3_resnet50", 16),
    "lraspp": _segmenter("lraspp_mobilenet_v3_large", 32),
    "segformer": Model(
        partial(_transformers, "Segformer", "ForSemanticSegmentation", num_labels=150),
        (16, 3, 512, 512),
        "logits",
    ),
    "upernet": Model(_upernet, (8, 3, 512, 512), "logits"),
    "encodec": Model(partial(_transformers, "Encodec", "Model"), (32, 1, 48000), "audio_values"),
    "efficientnet": Model(
        partial(_made, "timm", "create_model", "tf_efficientnet_b0"), (128, 3, 224, 224)
    ),
    "unet": Model(UNet, (8, 3, 256, 256)),
}
FORMS = "", "-batch-1", "-batch-2", "-compiled", "-deterministic"


def steps(model: Model, form: str, device: str) -> dict[str, Callable[[], Tensor]]:
    """Each is a forward and a backward pass of the same weights, and returns the loss."""
    batch = int(form.removeprefix("-batch-")) if "batch" in form else model.shape[0]
    network = model.make().to(device).train()
    for module in network.modules():
        if batch == 1 and isinstance(module, nn.BatchNorm2d):
            module.eval()  # one pooled cell has no variance
    x = torch.randn(batch, *model.shape[1:], device=device)

    def loss_of(x: Tensor) -> Tensor:
        y = network(x)[model.output] if model.output else network(x)
        if y.dim() == 4 and y.shape[2:] != x.shape[2:]:  # as SegFormer's own loss does
            y = functional.interpolate(y, x.shape[2:], mode="bilinear")
        return cast(Tensor, y.float().square().mean())

    torch.compiler.reset()
    forward = torch.compile(loss_of, dynamic=False) if form == "-compiled" else loss_of

    def step(is_patched: bool) -> Tensor:
        network.zero_grad()
        with (
            pyops.torch.patch() if is_patched else contextlib.nullcontext(),
            torch.autocast(device, torch.bfloat16, device == "cuda"),
        ):
            loss = forward(x)
        loss.backward()
        return loss.detach()

    return {"torch": partial(step, False), "pyops": partial(step, True)}


def kernel_times(step: Callable[[], Tensor]) -> str:
    """The milliseconds of all the GPU's kernels, and of those that move cells."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step().item()
    times = {event.key: event.self_device_time_total / 1e3 for event in profile.key_averages()}
    moving = sum(time for name, time in times.items() if MOVING.search(name))
    return f"{sum(times.values()):.1f} ({moving:.1f})"


def row(name: str, form: str, machine: Machine) -> str:
    torch.use_deterministic_algorithms(form == "-deterministic", warn_only=True)
    calls = steps(MODELS[name], form, "cuda" if machine.on_cuda else "cpu")
    losses = [(torch.manual_seed(0), call())[1] for call in calls.values()]
    torch.testing.assert_close(*losses, rtol=0.02, atol=1e-5)
    theirs, ours = time_all(calls, machine).values()
    kernels = [kernel_times(call) if machine.on_cuda else "" for call in calls.values()]
    cells = (
        name + form,
        f"{theirs * 1e3:.1f}",
        f"{ours * 1e3:.1f}",
        f"{ours / theirs:.2f}",
        *kernels,
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("filters", nargs="*", default=["*"], help="glob patterns for the rows")
    parser.add_argument("--round", type=float, default=0.2, help="seconds for each in a round")
    add_device_argument(parser)
    arguments = parser.parse_args()
    machine = machine_for(arguments.device)
    machine.round_seconds = arguments.round

    print(report.heading(machine.describe()), end="\n\n")
    print("| Step | torch, ms | patched, ms | Times as long | torch's kernels | Patched kernels |")
    print("|---|--:|--:|--:|--:|--:|")
    for form in FORMS:
        for name in MODELS:
            if any(fnmatch.fnmatch(name + form, pattern) for pattern in arguments.filters):
                print(row(name, form, machine), flush=True)


if __name__ == "__main__":
    main()
