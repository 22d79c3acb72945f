"""Puts pyops behind torch.nn.functional, for the calls that it finishes sooner."""

import contextlib
import functools
import logging
import math
import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.compiler import config
from torch.nn import functional

from pyops._arguments import holds
from pyops._arrays import torch_state
from pyops._core.spec import is_empty
from pyops._native.library import VERSION
from pyops.torch import _functional, _interpolate
from pyops.torch._functional import torch_takes
from pyops.torch._handover import TORCHS, by_handler, by_torch, has_handler, is_foreign

logger = logging.getLogger("pyops")

# In a model, a call and its gradient cost the host up to 400 us more than torch's do, which
# queued work mostly hides. From these counts of cells a call is taken: on a GPU, and on a CPU. On
# a GPU they are about where the kernels save that much, so that a waiting GPU loses little.
_LEAST_CELLS = {
    "nearest": (16 << 20, 1 << 16),
    "weighted": (16 << 20, 1 << 16),
    "constant": (32 << 20, 1 << 21),
    "copied": (8 << 20, 1 << 17),
    "normalised": (1 << 16, 1 << 12),
}

# Reading a width from a GPU leaves it idle, so that it hides none of the host's time. A pad then
# has to be so many times as large.
_AFTER_A_WAIT = 8

# On a GPU a thread of torch's resizes a pixel of every plane, which is slow even for small ones.
_MANY_PLANES = 4096

# On a CPU torch's simplest resizes are ahead until their arrays leave the cache.
_CACHED_CELLS = 8 << 20

_FLOATS = torch.float32, torch.float64, torch.float16, torch.bfloat16
_WIDTHS = frozenset([int, torch.SymInt])


@functools.cache
def _note(name: str, mode: object, is_taken: bool, reason: str) -> bool:
    kind = f"{name} in mode {mode!r}" if mode else name
    logger.info("%s runs in %s: %s", kind, "pyops" if is_taken else "torch", reason)
    return is_taken


def _is_checkpointed(input: Tensor) -> bool:
    """Whether saved tensors go to a hook, which may drop them and later repeat the call.

    That may be after `unpatch`, and torch's own pads and LRN save other tensors than ours.
    """
    if not (input.requires_grad and torch.is_grad_enabled()) or torch.compiler.is_compiling():
        return False
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def _marked(function: Callable[..., Tensor], input: Tensor, *arguments: object) -> Tensor:
    """A checkpoint that repeats this call unpatched then raises, and mixes up no tensors."""
    if not (torch.are_deterministic_algorithms_enabled() and _is_checkpointed(input)):
        return function(input, *arguments)
    mark = torch.empty(0, requires_grad=True, device="cpu").sin()  # saves what torch never does
    result = function(input, *arguments)
    if result.grad_fn is not None:
        result.grad_fn.metadata["pyops"] = mark
    return result


def _takes(
    name: str, mode: str, work: str, input: Tensor, cells: int | None, is_simple: bool = False
) -> bool:
    """`cells` counts the larger of the input and the result, or is None if the call is not ours."""
    if cells is None or type(mode) is not str:
        return _note(name, str(mode), False, "pyops does not run this form of it")
    if torch.are_deterministic_algorithms_enabled() and work not in ("nearest", "constant"):
        return _note(name, mode, True, "its gradient has to be deterministic")
    # What the compiler makes badly is the gradient of a resize.
    is_compiled = torch_state.is_recording() and torch.compiler.is_compiling()
    if is_compiled and (work in ("constant", "copied") or not torch_state.needs_gradient(input)):
        return _note(name, mode, False, "the compiler fuses it")
    if type(cells) is int and cells < _LEAST_CELLS[work][input.is_cpu]:
        return _note(name, mode, False, "it is small")
    if work in ("copied", "normalised") and _is_checkpointed(input):
        return _note(name, mode, False, "a checkpoint may repeat it")
    if is_simple:
        return _note(name, mode, False, "it is simple, and fits the cache")
    return _note(name, mode, True, "it is large")


def _is_simple(shape: Sequence[int], shrinks: bool, channels_last: bool) -> bool:
    """With two taps to an axis, these are signals, many channels last, and images that shrink."""
    if len(shape) != 4:
        return len(shape) == 3
    return shape[1] >= 16 if channels_last else shrinks and shape[1] <= 4


def interpolate(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    arguments = size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
    if has_handler(input):
        return by_handler(interpolate, input, *arguments)
    options, cells, is_simple = _interpolate.planned(input, *arguments), None, False
    work = "nearest" if str(mode).startswith("nearest") else "weighted"
    if options is not None:
        planes = input.shape[0] * input.shape[1]
        cells = planes * math.prod(options.shape)
        if type(cells) is int:
            is_slow = work == "weighted" and input.is_cuda and planes >= _MANY_PLANES
            shrinks = cells < input.numel()
            cells = max(cells, input.numel(), _LEAST_CELLS[work][0] * is_slow)
            if input.is_cpu and mode != "bicubic" and not antialias and cells < _CACHED_CELLS:
                is_simple = _is_simple(input.shape, shrinks, options.channels_last)
    if _takes("interpolate", mode, work, input, cells, is_simple) and options is not None:
        return _interpolate.run(input, options)
    return by_torch("interpolate", input, *arguments)


def _is_plain(input: Tensor) -> bool:
    return (
        isinstance(input, Tensor)
        and not is_foreign(input)
        and input.dtype in _FLOATS
        and not torch_state.is_exporting()
        and not is_empty(input.shape)
    )


def _padded_cells(input: Tensor, pad: Sequence[int], mode: str, value: float | None) -> int | None:
    """None unless torch surely takes the call, and gives a new tensor."""
    if not (
        _is_plain(input)
        and isinstance(pad, (list, tuple))
        and _WIDTHS.issuperset(map(type, pad))
        and len(pad) % 2 == 0 < len(pad) <= 2 * input.dim()
        and mode in ("constant", "reflect", "replicate", "circular")
        and (
            value is None
            or (type(value) in (int, float) and value == 0)
            or (
                mode == "constant"
                and type(value) in (int, float)
                and not 65504 < abs(value) < math.inf
            )
        )
        and not (mode in ("constant", "circular") and any(holds(width < 0) for width in pad))
        and torch_takes(input, pad, mode, value)
    ):
        return None
    shape = [*input.shape]
    for k, width in enumerate(pad):
        if holds(-width >= input.shape[-1 - k // 2]):
            return None
        shape[-1 - k // 2] += width
    return None if any(holds(extent <= 0) for extent in shape) else math.prod(shape)


def _waits_for(pad: Sequence[int | Tensor]) -> bool:
    return type(pad) in (tuple, list) and any(getattr(each, "is_cuda", False) for each in pad)


def _width(given: int | Tensor) -> int:
    """torch reads a tensor of one integer in the same way."""
    if isinstance(given, Tensor) and given.dim() == 0 and given.dtype in (torch.int32, torch.int64):
        return int(given)
    return given


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    if has_handler(input):
        return by_handler(PATCHED["pad"], input, pad, mode, value)
    work = "copied" if mode in ("reflect", "replicate") else "constant"
    if type(input) is Tensor and not torch_state.is_recording():
        # A model has many small pads, for which even a look at the arguments costs too much.
        cells, least = input.numel(), _LEAST_CELLS[work][input.is_cpu]
        is_small = cells < least or (cells < least * _AFTER_A_WAIT and _waits_for(pad))
        if is_small and not _takes("pad", mode, work, input, 0):
            return by_torch("pad", input, pad, mode, value)
        pad = [*map(_width, pad)] if type(pad) in (tuple, list) else pad
    if _takes("pad", mode, work, input, _padded_cells(input, pad, mode, value)):
        run = functools.partial(_marked, _functional.pad) if work == "copied" else _functional.pad
        return run(input, pad, mode, value)
    return by_torch("pad", input, pad, mode, value)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    if has_handler(input):
        return by_handler(local_response_norm, input, size, alpha, beta, k)
    is_ours = (
        _is_plain(input)
        and input.dim() >= 3
        and (input.is_cuda or input.dtype.itemsize > 2)
        and type(size) is int
        and size > 0
        and all(type(each) in (int, float) and 0 <= each < math.inf for each in (alpha, beta, k))
        and k > 0
        and input.is_contiguous()  # torch's own views may fail on others
    )
    if not _takes(
        "local_response_norm", "", "normalised", input, input.numel() if is_ours else None
    ):
        return by_torch("local_response_norm", input, size, alpha, beta, k)
    widens = input.dtype.itemsize == 2 and torch.is_autocast_enabled("cuda")  # as its power does
    x = input.float() if widens else input
    return _marked(_functional.local_response_norm, x, size, alpha, beta, k)


#: They go by the names of torch's, so that a trace or a pickle which names one needs no pyops.
PATCHED: dict[str, Callable[..., Tensor]] = {
    name: functools.wraps(theirs)(globals()[name]) for name, theirs in TORCHS.items()
}

#: So the compiler's caches on disk cannot tell a patched graph from another, but for this tag.
_TAG = f" patched by pyops {VERSION}"

_lock = threading.Lock()
_depth = 0


def patch() -> contextlib.AbstractContextManager[object]:
    """Put pyops behind `pad`, `interpolate` and `local_response_norm` of `torch.nn.functional`.

    That holds for the whole process until `unpatch`, or until the end of ``with patch():``. It may
    be nested. The functions accept and refuse what torch's do, and hand to torch any call that it
    finishes sooner. Under `torch.use_deterministic_algorithms` they keep every call whose gradient
    torch would vary, slow down or refuse. The logger ``pyops`` says at INFO which they take.

    Examples
    --------
    >>> import torch, pyops.torch
    >>> with pyops.torch.patch():
    ...     torch.nn.Upsample(scale_factor=2, mode="bicubic")(torch.ones(8, 3, 64, 64)).shape
    torch.Size([8, 3, 128, 128])
    """
    global _depth
    with _lock:
        _depth += 1
        vars(functional).update(PATCHED)
        config.cache_key_tag = config.cache_key_tag.removesuffix(_TAG) + _TAG
    undo = contextlib.ExitStack()
    undo.callback(unpatch)
    return undo


def unpatch() -> None:
    """Undo the latest `patch`. After the last, torch is as it was."""
    global _depth
    with _lock:
        if _depth == 1:
            vars(functional).update(TORCHS)
            config.cache_key_tag = config.cache_key_tag.removesuffix(_TAG)
        _depth = max(_depth - 1, 0)
