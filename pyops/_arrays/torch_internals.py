"""Every private name of torch that pyops uses. Each has no public equal, or only a slow one."""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch


def _find(path: str) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), torch)
    except AttributeError:
        raise ImportError(
            f"pyops needs torch.{path}, which torch {torch.__version__} does not have"
        ) from None


# Who is watching.
in_transform = _find("_C._are_functorch_transforms_active")
dispatch_mode_count = _find("_C._len_torch_dispatch_stack")
function_mode_count = _find("_C._len_torch_function_stack")
is_key_included = _find("_C._dispatch_tls_is_dispatch_key_included")
is_tracing = _find("_C._is_tracing")
no_dispatch_modes = _find("_C._DisableTorchDispatch")
PRE_DISPATCH = _find("_C.DispatchKey.PreDispatch")

# The dispatch keys of a tensor tell every wrapper, lazy form and layout.
dispatch_keys = _find("_C._dispatch_keys")
WRAPPER_KEYS = [
    _find(f"_C.DispatchKey.{name}")
    for name in (
        "Python",
        "ZeroTensor",
        "Functionalize",
        "FuncTorchGradWrapper",
        "FuncTorchBatched",
    )
]
is_legacy_batched = _find("_C._functorch.is_legacy_batchedtensor")
NO_TORCH_FUNCTION = _find("_C._disabled_torch_function_impl")

# It is -1 unless forward mode is on. torch rebinds it, so it is read through its module.
_find("autograd.forward_ad._current_level")
forward_ad = torch.autograd.forward_ad

# Likewise.
_find("autograd.profiler._is_profiler_enabled")
profiler = torch.autograd.profiler
profiled = _find("_C._profiler._RecordFunctionFast")

# What an operator's own derivative is written with.
AFTER_AUTOGRAD = _find("_C._after_autograd_keyset")
DEVICE_KEYS = _find("_C.DispatchKey.CPU"), _find("_C.DispatchKey.CUDA")
below_autograd = _find("_C._AutoDispatchBelowAutograd")
forward_mode = _find("autograd.forward_ad._set_fwd_grad_enabled")
functions_in_transforms = _find("_functorch.utils.enable_single_level_autograd_function")
innermost_transform = _find("_C._functorch.peek_interpreter_stack")
JVP = _find("_C._functorch.TransformType.Jvp")
_BareFunction = _find("autograd.function._SingleLevelFunction")
_find("autograd.Function._backward_cls")


def bare_function(
    name: str, forward: Callable[..., object], backward: Callable[..., object]
) -> Callable[..., object]:
    """Return an autograd.Function's `apply`, less the Python that torch puts around each pass."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    cls: Any = type(name, (_BareFunction,), methods)
    cls._backward_cls.apply = backward
    apply: Callable[..., object] = cls.apply
    return apply


# What the drop-ins have to know.
TRACING_TYPES = (
    _find("_subclasses.FakeTensor"),
    _find("_subclasses.functional_tensor.FunctionalTensor"),
)
has_kernel = _find("_C._dispatch_has_kernel_for_dispatch_key")
_find("Tensor._base")
base_of = attrgetter("_base")


class ConvolutionWidths:
    """A base of convolutions, since TorchScript can call a method but no function on a module."""

    def _widths(self) -> list[int]:
        widths: list[int] = self._reversed_padding_repeated_twice  # type: ignore[attr-defined]
        return widths


_storage_use_count = _find("_C._storage_Use_Count")


def storage_users(storage: torch.UntypedStorage) -> int:
    """How many tensors hold a storage, and one for the Python object."""
    return int(_storage_use_count(storage._cdata))


# The helpers of torch.compile's own fast paths.
TensorGuards = _find("_C._dynamo.guards.TensorGuards")
empty_on_cpu = _find("_C._dynamo.guards._empty_strided_cpu")
empty_on_current_gpu = _find("_C._dynamo.guards._empty_strided_cuda")

# Their public forms build a Stream object, and take microseconds. A CPU build has none.
if torch.backends.cuda.is_built():
    current_stream_handle = _find("_C._cuda_getCurrentRawStream")
    current_stream_ids = _find("_C._cuda_getCurrentStream")
    set_stream = _find("_C._cuda_setStream")
