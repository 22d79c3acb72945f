"""Tells the calls that torch has to see from those that can go straight to the library."""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager

import torch
from torch.jit import is_tracing as is_tracing

from pyops._arrays import torch_internals as internals
from pyops._arrays.kind import Tests
from pyops._arrays.torch_internals import (
    dispatch_keys,
    dispatch_mode_count,
    forward_ad,
    function_mode_count,
    in_transform,
    is_key_included,
    profiler,
)
from pyops._native.plan import CPU

_WRAPPER_KEYS = [
    getattr(torch.DispatchKey, name)
    for name in (
        "Python",
        "ZeroTensor",
        "Functionalize",
        "FuncTorchGradWrapper",
        "FuncTorchBatched",
    )
]

_default_dtype, _grad_enabled = torch.get_default_dtype, torch.is_grad_enabled


def is_recording() -> bool:
    """Whether a transform, a tracer or a dispatch mode is active."""
    return bool(
        dispatch_mode_count()
        or in_transform()
        or is_tracing()
        # Tracing before dispatch always comes with a function mode, which is quicker to look for.
        or (function_mode_count() and is_key_included(torch.DispatchKey.PreDispatch))
    )


def is_watched() -> bool:
    """Whether a call may have to go through the bridge, whatever its tensors are."""
    return is_recording() or forward_ad._current_level >= 0 or profiler._is_profiler_enabled


def is_exporting() -> bool:
    """Whether what is being recorded has to run without pyops."""
    return bool(is_tracing() or torch.compiler.is_exporting())


def device_of(number: int) -> torch.device:
    return torch.device("cpu") if number == CPU else torch.device("cuda", number)


def unwatched() -> AbstractContextManager[object]:
    """Keep the steps that only work out a dtype or a scalar away from every mode."""
    context: AbstractContextManager[object] = internals.no_dispatch_modes()
    return context


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Whether only torch's dispatcher can get at a tensor's cells."""
    keys = dispatch_keys(tensor)
    known = _wrappers.get(number := keys.raw_repr())
    if known is None:
        known = any(map(keys.has, _WRAPPER_KEYS)) or internals.is_legacy_batched(tensor)
        _wrappers[number] = known
    return known


_wrappers: dict[int, bool] = {}


def is_subclass(tensor: torch.Tensor) -> bool:
    """Whether a tensor's type has a say in the type of a result."""
    cls = type(tensor)
    return cls is not torch.Tensor and (
        cls.__torch_function__ is not torch.nn.Parameter.__torch_function__
    )


def has_tangent(tensor: torch.Tensor) -> bool:
    """A transform's tangents are in its wrappers, and do not count."""
    if forward_ad._current_level < 0 or in_transform() or internals.is_legacy_batched(tensor):
        return False
    if internals.is_key_excluded(torch.DispatchKey.ADInplaceOrView):
        return False  # in a dispatch mode, which comes after autograd has taken the tangents
    return forward_ad.unpack_dual(tensor).tangent is not None


def may_have_tangents() -> bool:
    """Within an operator, whether forward mode is what has its turn."""
    transform = internals.innermost_transform()
    return bool(
        forward_ad._current_level >= 0 if transform is None else transform.key().name == "Jvp"
    )


def needs_gradient(tensor: torch.Tensor) -> bool:
    return bool(tensor.requires_grad and _grad_enabled()) or has_tangent(tensor)


def signature(tensor: torch.Tensor) -> tuple[Hashable, ...]:
    if is_recording() or forward_ad._current_level >= 0:
        raise LookupError("a call that torch has to see is never cached")
    return (
        tensor.shape,
        tensor.stride(),
        tensor.__class__,
        dispatch_keys(tensor).raw_repr(),
        tensor.dtype,
        tensor.get_device(),
        tensor.requires_grad and _grad_enabled(),
        _default_dtype(),  # it decides what a Python float makes of an integer tensor
        profiler._is_profiler_enabled,
    )


def matcher(tensors: Mapping[str, torch.Tensor], has_numbers: bool) -> Tests:
    """A quicker equal of comparing signatures, as source code: a call would cost as much."""
    # It checks type, dtype, device, shape, strides, requires_grad, and the dispatch keys of the
    # tensors and the thread but for Python's. A nested tensor would make it abort the process.
    sizes = {"dynamic_dims_sizes": None, "dynamic_dims_strides": None}
    names = {
        "check": internals.TensorGuards(*tensors.values(), **sizes).check,
        "modes": dispatch_mode_count,
        "function_modes": function_mode_count,
        "is_recording": is_recording,
        "forward_ad": forward_ad,
        "profiler": profiler,
    }
    tests = [
        *[f"not {name}.is_nested" for name in tensors],
        f"check({', '.join(tensors)})",
        "not modes()",
        "not (function_modes() and is_recording())",
        "forward_ad._current_level < 0",
        f"profiler._is_profiler_enabled is {profiler._is_profiler_enabled}",
    ]
    if has_numbers:
        names |= {"default_dtype": _default_dtype, "usual_dtype": _default_dtype()}
        tests.append("default_dtype() is usual_dtype")
    if any(tensor.requires_grad for tensor in tensors.values()):
        names["grad_enabled"] = _grad_enabled
        tests.append(f"grad_enabled() is {_grad_enabled()}")
    return tests, names
