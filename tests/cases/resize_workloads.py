"""The benchmark's resizes. Their reference is torch's interpolate, in float32."""

import numpy as np

import pyops
from tests.support.workload import Workload

_LINEAR = "linear", "bilinear", "trilinear"


def dtype_for(row, machine):
    return row["dtype"] if machine.on_cuda or "16" not in row["dtype"] else "float32"


def _interpolate(row):
    mode = {"nearest": "nearest-exact", "cubic": "bicubic"}.get(row["method"])
    options = {"mode": mode or _LINEAR[len(row["extents"]) - 1], "antialias": row["antialias"]}
    return lambda torch, x: torch.nn.functional.interpolate(x, row["extents"], **options)


def in_float32(function):
    def reference(xp, *inputs):
        import torch

        first, *others = map(torch.as_tensor, inputs)
        result = function(torch, first.float(), *others).to(first.dtype)
        return result.numpy() if xp is np else result

    return reference


def _options(row):
    return {"axes": tuple(range(-len(row["extents"]), 0)), "antialias": row["antialias"]}


def tolerance_for(dtype):
    return 1e-4 if dtype == "float32" else 1e-2


def resize_workload(row, machine):
    dtype, extents, options = dtype_for(row, machine), tuple(row["extents"]), _options(row)
    return Workload(
        inputs=[machine.random(machine.shape(row), dtype)],
        ours=lambda x, out=None: pyops.resize(x, extents, row["method"], **options, out=out),
        reference=in_float32(_interpolate(row)),
        with_torch=_interpolate(row),
        tolerance=tolerance_for(dtype),
    )


def resize_grad_workload(row, machine):
    dtype, shape, options = dtype_for(row, machine), machine.shape(row), _options(row)
    extents, rank = row["extents"], len(row["extents"])

    def with_torch(torch, grad):
        name = {"nearest": "_upsample_nearest_exact", "cubic": "upsample_bicubic"}.get(
            row["method"]
        )
        name = f"{name or 'upsample_' + _LINEAR[rank - 1]}{rank}d"
        name = f"_{name}_aa" if row["antialias"] else name
        corners = [False] * (row["method"] != "nearest")
        return getattr(torch.ops.aten, f"{name}_backward")(grad, extents, shape, *corners)

    return Workload(
        inputs=[machine.random((*shape[:-rank], *extents), dtype)],
        ours=lambda grad, out=None: pyops.resize_grad(
            grad, shape, row["method"], **options, out=out
        ),
        reference=in_float32(with_torch),
        with_torch=with_torch,
        tolerance=tolerance_for(dtype),
        peer_tolerance=0.5,  # torch sums half types in their own precision
    )


def boxes(count, height, width):
    """The starts and the extents of torchvision's RandomResizedCrop, and flips."""
    rng, found = np.random.default_rng(0), []
    while len(found) < count:
        area, ratio = height * width * rng.uniform(0.08, 1), (4 / 3) ** rng.uniform(-1, 1)
        rows, columns = round((area / ratio) ** 0.5), round((area * ratio) ** 0.5)
        if rows <= height and columns <= width:
            found.append(
                [*rng.integers(0, [height - rows + 1, width - columns + 1]), rows, columns]
            )
    start, extent = np.hsplit(np.array(found), 2)
    return start.copy(), extent.copy(), (rng.random((count, 2)) < 0.5) & [False, True]


def resized_crop_workload(row, machine):
    shape, extents = machine.shape(row), tuple(row["extents"])
    start, extent, flip = boxes(*shape[:3])
    statistics = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
    dtype, interpolate = row["to"] if machine.on_cuda else "float32", _interpolate(row)

    def looped(torch, x, *data, wide=machine.on_cuda):
        """torch resizes bytes only on a CPU."""
        mean, std = [each[:, None, None] for each in data[3:]]
        result = x.new_empty((len(x), 3, *extents), dtype=getattr(torch, dtype))
        for k, ((top, left), (rows, columns)) in enumerate(zip(start, extent, strict=True)):
            box = x[None, k, top : top + rows, left : left + columns].permute(0, 3, 1, 2)
            cells = (
                interpolate(torch, box.float()).clamp(0, 255) if wide else interpolate(torch, box)
            )
            result[k] = ((cells.flip(-1) if flip[k, 1] else cells) - mean) / std
        return result

    def reference(xp, *inputs):
        import torch

        result = looped(torch, *map(torch.as_tensor, inputs), wide=True)
        return result.numpy() if xp is np else result

    def ours(x, start, extent, flip, mean, std, out=None):
        data = {"start": start, "extent": extent, "flip": flip, "mean": mean, "std": std}
        options = {"crop_first": True, "dtype": dtype, "permute": (0, 3, 1, 2), "check": False}
        return pyops.resize(x, extents, row["method"], axes=(1, 2), **data, **options, out=out)

    def torch_loop(work, on):
        import torch

        inputs = [*map(torch.as_tensor, work.inputs)]
        return lambda: looped(torch, *inputs)

    return Workload(
        inputs=[
            machine.random(shape, "uint8"),
            *map(machine.put, (start, extent, flip, *statistics)),
        ],
        ours=ours,
        reference=reference,
        tolerance=1e-2 if dtype == "bfloat16" else 2e-3,
        peer_tolerance=0.25,  # torch rounds and clamps bytes after each axis
        bytes_read=lambda *inputs: int(extent.prod(1).sum()) * shape[3],
        own_peers={"torch loop": torch_loop},
    )
