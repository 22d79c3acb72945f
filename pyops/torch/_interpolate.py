"""`torch.nn.functional.interpolate`, on `pyops.resize`."""

import numbers
from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor

from pyops._arguments import holds
from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state
from pyops._bridges.torch.operators import operators_named
from pyops._core.invoke import invoke
from pyops._core.operands import Operand
from pyops._core.parser import Parsed, Parser
from pyops._core.spec import Spec, is_empty
from pyops._native.dtypes import FLOAT32
from pyops._ops.resize.primitives import Resize
from pyops.torch._functional import HALVES, autocast_widens, looks_channels_last
from pyops.torch._handover import by_handler, by_torch, has_handler, is_foreign

#: By torch's mode, the count of axes and antialiasing: the method, and the name of torch's kernel.
_KERNELS = {
    **{("nearest", k, False): ("nearest", f"upsample_nearest{k}d") for k in (1, 2, 3)},
    **{("nearest-exact", k, False): ("nearest", f"_upsample_nearest_exact{k}d") for k in (1, 2, 3)},
    ("linear", 1, False): ("linear", "upsample_linear1d"),
    ("bilinear", 2, False): ("linear", "upsample_bilinear2d"),
    ("bilinear", 2, True): ("linear", "_upsample_bilinear2d_aa"),
    ("trilinear", 3, False): ("linear", "upsample_trilinear3d"),
    ("bicubic", 2, False): ("opencv-cubic", "upsample_bicubic2d"),
    ("bicubic", 2, True): ("cubic", "_upsample_bicubic2d_aa"),
}
_ALIGNMENTS = {"nearest": "float starts", "nearest-exact": "float centres"}
_FLOATS = frozenset([*HALVES, torch.float32, torch.float64])
_FLAGS = frozenset([bool, type(None)])


class Interpolate(Resize):
    """A resize whose result has torch's strides."""

    channels_last: bool

    name = "interpolate"

    def infer(self, x: Spec, *data: Spec | None) -> Spec:
        channel = self.axes[0] - 1
        order = (*range(channel), *self.axes, channel) if self.channels_last else None
        return self.resized(x, *data)._replace(order=order)


operators_named(Interpolate.name)


@Parser
def _interpolate(
    input: Operand,
    shape: object,
    steps: object,
    mode: object,
    corners: object,
    antialias: object,
    widens: object,
    channels_last: object,
) -> Parsed:
    rank = len(input.shape)
    primitive = Interpolate(
        axes=tuple(range(2, rank)),
        has_batch=False,
        permute=None,
        dtype=FLOAT32 if widens else None,
        normalises=False,
        check=False,
        method=_KERNELS[str(mode), rank - 2, bool(antialias)][0],
        antialias=bool(antialias),
        crop_first=False,
        alignment="corners" if corners else _ALIGNMENTS.get(str(mode), "edges"),
        steps=tuple(cast(Sequence[float], steps)),
        shape=tuple(cast(Sequence[int], shape)),
        channels_last=bool(channels_last),
    )
    return primitive, (input, *[None] * 7)


class Options(NamedTuple):
    """Those of `_interpolate`."""

    shape: Sequence[int]
    steps: Sequence[float]
    mode: str
    corners: bool | None
    antialias: bool
    widens: bool
    channels_last: bool


def _for_each_axis(given: object, count: int, kind: type) -> Sequence[float] | None:
    items = given if isinstance(given, (list, tuple)) else (given,) * count
    for item in items:
        if type(item) not in (int, torch.SymInt) and (
            type(item) is bool or not isinstance(item, kind)
        ):
            return None
    return cast(Sequence[float], items) if len(items) == count else None


def _geometry(
    source: Sequence[int], size: object, scale_factor: object, recomputes: bool | None
) -> tuple[Sequence[int], Sequence[float]] | None:
    """The result's extents, and any steps that do not follow from those."""
    if scale_factor is None:
        shape = None if recomputes else _for_each_axis(size, len(source), numbers.Integral)
        return (cast(Sequence[int], shape), ()) if shape else None
    factors = None if size is not None else _for_each_axis(scale_factor, len(source), numbers.Real)
    if factors is None or not all(0 < factor < 2**31 for factor in factors):
        return None
    # Where it recomputes the factor, torch multiplies in the factor's own type, such as float32.
    pairs = zip(source, factors if recomputes else map(float, factors), strict=True)
    shape = [n * int(f) if float(f).is_integer() else torch.sym_int(n * f) for n, f in pairs]
    return shape, () if recomputes else [1 / float(factor) for factor in factors]


def planned(
    input: Tensor,
    size: object,
    scale_factor: object,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Options | None:
    """None for a call that is torch's: one that it refuses, or that is not plainly ours."""
    if is_foreign(input) or not isinstance(input, Tensor) or torch_state.is_exporting():
        return None
    if type(mode) is not str or not _FLAGS.issuperset(
        map(type, (align_corners, recompute_scale_factor, antialias))
    ):
        return None
    method, kernel = _KERNELS.get((mode, input.dim() - 2, bool(antialias)), ("", ""))
    dtype, is_cpu, source = input.dtype, input.is_cpu, input.shape[2:]
    is_nearest, widens = method == "nearest", bool(kernel) and autocast_widens(input, kernel)
    if (
        not method
        or (is_nearest and align_corners is not None)
        or not (dtype in _FLOATS or (is_nearest and dtype is torch.uint8))
        or (antialias and is_cpu and dtype in HALVES and not widens)
        or (found := _geometry(source, size, scale_factor, recompute_scale_factor)) is None
        or is_empty(input.shape)
        or any(holds(length <= 0) for length in found[0])
    ):
        return None
    shape, steps = found[0], [] if align_corners else [*found[1]]
    for k, (cells, length, step) in enumerate(zip(source, shape, steps, strict=False)):
        # torch's kernels have short cuts for such lengths, and some of those ignore the factor.
        if step not in (1, 0.5) and (length == cells or (is_nearest and length == 2 * cells)):
            if is_nearest or not is_cpu:
                return None
            steps[k] = 0 if method != "opencv-cubic" else step
    if is_nearest and is_cpu and not _is_nearest_alike(source, shape, steps, mode, dtype):
        return None
    channels_last = len(source) > 1 and not internals.in_transform() and looks_channels_last(input)
    return Options(shape, steps, mode, align_corners, antialias, widens, channels_last)


def _is_nearest_alike(
    source: Sequence[int],
    shape: Sequence[int],
    steps: Sequence[float],
    mode: str,
    dtype: torch.dtype,
) -> bool:
    """Whether all of torch's kernels for a CPU pick the cells that those for a GPU do.

    Some compute otherwise: in float64, or from the cells' centres. That shows only where a centre
    lies on an edge, and the step is not exact.
    """
    if mode == "nearest" and dtype is not torch.float64:
        return True
    own = steps or [cells / length for cells, length in zip(source, shape, strict=True)]
    return all(type(step) is float and (step * 64).is_integer() for step in own)


def run(input: Tensor, options: Options) -> Tensor:
    return invoke(_interpolate, (input,), tuple(options), None, None)


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`torch.nn.functional.interpolate`, with a gradient that is fast and deterministic.

    It has torch's values, strides and autocast dtype. It leaves to torch the modes ``"area"`` and
    ``"lanczos"``, integers in the modes that weigh cells, and whatever torch refuses.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> pyops.torch.interpolate(torch.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    arguments = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    if has_handler(input):
        return by_handler(interpolate, input, *arguments)
    options = planned(input, *arguments)
    return by_torch("interpolate", input, *arguments) if options is None else run(input, options)
