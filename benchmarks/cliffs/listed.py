"""Ordinary calls on views and mixed dtypes, with those of NumPy and torch that they replace."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import pyops
from benchmarks.machines import Machine
from pyops._ops.modes import IndexMode
from tests.support.workload import Function

#: The most that a call should take, over the faster of its peers.
TARGET = 1.25

#: The same for a deterministic gradient on a GPU, whose peer uses atomics.
DETERMINISTIC_TARGET = 3.0

Shape = tuple[int, ...]


class Cliff(NamedTuple):
    name: str
    inputs: list[object]
    ours: Function
    with_numpy: Function | None
    with_torch: Function | None
    target: float = TARGET


def _pad_grad(name: str, grad: object, mode: IndexMode) -> Cliff:
    import torch

    def with_torch(grad: torch.Tensor) -> object:
        if mode == "constant":
            return grad[1:-1, 1:-1].clone()
        x = grad[None, 1:-1, 1:-1]
        return torch.ops.aten.reflection_pad2d_backward(grad[None], x, [1] * 4)[0]

    with_numpy = (lambda grad: grad[1:-1, 1:-1].copy("K")) if mode == "constant" else None
    return Cliff(name, [grad], lambda grad: pyops.pad_grad(grad, 1, mode), with_numpy, with_torch)


def _where(name: str, *inputs: object) -> Cliff:
    import torch

    def with_torch(condition: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> object:
        return torch.where(condition.bool(), x, y)

    return Cliff(f"`where` {name}", list(inputs), pyops.where, np.where, with_torch)


def _moves(name: str, x: object, rank: int) -> Iterator[Cliff]:
    import torch

    yield Cliff(f"`abs` of {name}", [x], pyops.abs, np.abs, torch.abs)
    yield Cliff(
        f"`flip` of {name}",
        [x],
        lambda x: pyops.flip(x, -1),
        lambda x: np.flip(x, -1).copy("K"),
        lambda x: torch.flip(x, [-1]),
    )
    yield Cliff(
        f"`pad` of {name}",
        [x],
        lambda x: pyops.pad(x, 1, axes=(-2, -1)),
        lambda x: np.pad(x, [(0, 0)] * (rank - 2) + [(1, 1)] * 2),
        lambda x: torch.nn.functional.pad(x, [1] * 4),
    )


def views(machine: Machine, n: int) -> Iterator[Cliff]:
    import torch

    x, y, mask = (machine.random((n, n), dtype) for dtype in ("float32", "float32", "bool"))
    yield from _moves("`x[:, 1:].T`", x[:, 1:].T, 2)
    yield _where("on that layout", mask[:, 1:].T, x[:, 1:].T, y[:, 1:].T)
    yield _pad_grad("`pad_grad` on that layout", x[:, 1:].T, "constant")
    yield _pad_grad("`pad_grad` on that layout, reflect", x[:, 1:].T, "reflect")
    images = machine.random((n * n // 100_000, 56, 56, 64), "float32")
    yield from _moves("32 of 64 channels, last", machine.xp.moveaxis(images, -1, 1)[:, :32], 4)
    yield _where("of `x.T` and `y`", mask, x.T, y)
    yield _where("under `mask.T`", mask.T, x, y)
    first = machine.random((len(images), 64, 56, 56), "float32")
    last = machine.xp.moveaxis(images, -1, 1)
    yield _where("of channels first and last", first > 0, first, last)
    yield Cliff(
        "`abs` of `x.T` into a C-ordered `out`",
        [x.T, machine.xp.empty_like(x)],
        lambda x, out: pyops.abs(x, out=out),
        lambda x, out: np.abs(x, out=out),
        lambda x, out: torch.abs(x, out=out),
    )
    for name, picks in [("", n), (", half as many picks", n // 2)]:
        yield Cliff(
            f"`index_sample` of `x.T`{name}",
            [x.T, machine.indices((n, picks), n)],
            partial(pyops.index_sample, mode="fill"),
            lambda x, index: np.take_along_axis(x, index, 1),
            lambda x, index: torch.gather(x, 1, index),
        )


def casts(machine: Machine, n: int) -> Iterator[Cliff]:
    x, y, mask = (machine.random((n, n), dtype) for dtype in ("float32", "float32", "bool"))
    for dtype in ["float16", "uint8", "float64"]:
        yield _where(f"of {dtype} and float32", mask, machine.random((n, n), dtype), y)
    yield _where("of int64 and NaN", mask, machine.random((n, n), "int64"), float("nan"))
    yield _where("under a float condition", x * mask, x, y)
    if not machine.on_cuda:
        yield Cliff("`abs` of big-endian float32", [x.astype(">f4")], pyops.abs, np.abs, None)


def _picks(machine: Machine, name: str, shape: Shape, picks: Shape, axis: int) -> Iterator[Cliff]:
    import torch

    x, index = machine.random(shape, "float32"), machine.indices(picks, shape[axis])
    full = (*shape[:axis], picks[axis], *shape[axis + 1 :])
    yield Cliff(
        f"`index_sample` of {name}",
        [x, index],
        partial(pyops.index_sample, axis=axis, mode="fill"),
        lambda x, index: np.take_along_axis(x, index, axis),
        lambda x, index: torch.gather(x, axis, index.expand(full)),
    )
    # Small integers, whose sums are the same in any order.
    grad = machine.xp.round(machine.random(full, "float32") * 4)
    for deterministic in [True, False] if machine.on_cuda else [True]:
        yield Cliff(
            "its gradient" + ", `deterministic=False`" * (not deterministic),
            [grad, index],
            partial(
                pyops.index_sample_grad,
                x_shape=shape,
                axis=axis,
                mode="fill",
                deterministic=deterministic,
            ),
            None,
            lambda grad, index: grad.new_zeros(shape).scatter_add_(axis, index.expand(full), grad),
            DETERMINISTIC_TARGET if deterministic and machine.on_cuda else TARGET,
        )


def rows(machine: Machine, n: int) -> Iterator[Cliff]:
    scale = n * n // 2000**2
    yield from _picks(machine, "rows of 50,000 by 256", (50_000, 256), (8192 * scale, 1), 0)
    yield from _picks(machine, "512 of 1,024 tokens", (16, 1024, 256), (16, 512, 1), 1)
    yield from _picks(machine, "rows of 20,000 by 16", (20_000, 16), (200_000 * scale, 1), 0)
    yield from _picks(machine, "rows of 8 by 128", (8, 128), (32_768 * scale, 1), 0)
    pixels = 4 * scale, 1, 256, 256
    yield from _picks(machine, "one class of 21", (pixels[0], 21, *pixels[2:]), pixels, 1)


def listed(machine: Machine) -> Iterator[Cliff]:
    for kind in views, casts, rows:
        yield from kind(machine, 4000 if machine.on_cuda else 2000)
