"""Every private name of torch that pyops uses. Each has no public equal, or only a slow one."""

import functools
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

# The helpers of torch.compile's own fast paths.
TensorGuards = _find("_C._dynamo.guards.TensorGuards")
empty_on_cpu = _find("_C._dynamo.guards._empty_strided_cpu")
empty_on_current_gpu = _find("_C._dynamo.guards._empty_strided_cuda")

# Their public forms build a Stream object, and take microseconds. A CPU build has none.
if torch.backends.cuda.is_built():
    current_stream_handle = _find("_C._cuda_getCurrentRawStream")
    current_stream_ids = _find("_C._cuda_getCurrentStream")
    set_stream = _find("_C._cuda_setStream")
