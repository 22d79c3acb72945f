"""Every private name of torch that pyops uses. Each has no public equal, or only a slow one.

One that a version of torch lacks costs only the feature that uses it.
"""

import functools
from collections.abc import Callable
from operator import attrgetter
from typing import Any, NoReturn

import torch


class Missing:
    """Stands for a name that torch does not have. It is false, and any use of it is an error."""

    def __init__(self, path: str) -> None:
        self.message = f"this needs torch.{path}, which torch {torch.__version__} does not have"

    def __bool__(self) -> bool:
        return False

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ImportError(self.message)

    __getattr__ = __rand__ = __call__


def _find(path: str) -> Any:
    try:
        return functools.reduce(getattr, path.split("."), torch)
    except AttributeError:
        return Missing(path)


# Every call asks these who is watching. The dispatch keys of a tensor tell each wrapper and layout.
in_transform = _find("_C._are_functorch_transforms_active")
dispatch_mode_count = _find("_C._len_torch_dispatch_stack")
function_mode_count = _find("_C._len_torch_function_stack")
dispatch_keys = _find("_C._dispatch_keys")
is_legacy_batched = _find("_C._functorch.is_legacy_batchedtensor")

# torch rebinds these two, so they are read through their modules. The first is -1 unless forward
# mode is on.
_find("autograd.forward_ad._current_level")
_find("autograd.profiler._is_profiler_enabled")
forward_ad, profiler = torch.autograd.forward_ad, torch.autograd.profiler

# For tracers and modes.
is_key_included = _find("_C._dispatch_tls_is_dispatch_key_included")
is_key_excluded = _find("_C._dispatch_tls_is_dispatch_key_excluded")
no_dispatch_modes = _find("_C._DisableTorchDispatch")
assume = _find("_check")
FakeTensor = _find("_subclasses.FakeTensor")
FunctionalTensor = _find("_subclasses.functional_tensor.FunctionalTensor")
_find("Tensor._base")
base_of = attrgetter("_base")

# What an operator's own derivative is written with.
AFTER_AUTOGRAD = _find("_C._after_autograd_keyset")
below_autograd = _find("_C._AutoDispatchBelowAutograd")
forward_mode = _find("autograd.forward_ad._set_fwd_grad_enabled")
functions_in_transforms = _find("_functorch.utils.enable_single_level_autograd_function")
innermost_transform = _find("_C._functorch.peek_interpreter_stack")
_BareFunction = _find("autograd.function._SingleLevelFunction")
_find("autograd.Function._backward_cls")


def bare_function(
    name: str, forward: Callable[..., object], backward: Callable[..., object]
) -> Callable[..., object]:
    """Return an autograd.Function's `apply`, less the Python that torch puts around each pass."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    cls: Any = type(name, (_BareFunction or _BareFunction(),), methods)
    cls._backward_cls.apply = backward
    apply: Callable[..., object] = cls.apply
    return apply


# For the drop-ins.
has_kernel = _find("_C._dispatch_has_kernel_for_dispatch_key")


class ConvolutionWidths:
    """A base of convolutions, since TorchScript can call a method but no function on a module."""

    def _widths(self) -> list[int]:
        widths: list[int] = self._reversed_padding_repeated_twice  # type: ignore[attr-defined]
        return widths


_set_strategy = _find("_C._dynamo.eval_frame.set_code_exec_strategy")
_Strategy = _find("_C._dynamo.eval_frame._FrameExecStrategy")
_Action = _find("_C._dynamo.eval_frame._FrameAction")


def keep_in_graph(function: Callable[..., object]) -> None:
    """Have torch.compile record a function's calls like those of torch's, and never look inside.

    `allow_in_graph` alone would take away a graph's way out. If a back end refuses any call in it,
    as it does one with a tensor for an extent, that would raise where it otherwise runs eagerly.
    """
    rules = _find("_dynamo.trace_rules.manual_torch_name_rule_map")
    recorded = _find("_dynamo.trace_rules.TorchInGraphFunctionVariable")
    forget_rules = _find("_dynamo.trace_rules.clear_lru_cache")
    if rules and recorded and forget_rules:
        rules[f"{function.__globals__['__name__']}.{function.__name__}"] = recorded
        forget_rules()
    else:
        torch.compiler.allow_in_graph(function)
    if _set_strategy and _Strategy and _Action:
        _set_strategy(function.__code__, _Strategy(_Action.SKIP, _Action.SKIP))


# These only save microseconds, and the public forms stand in for them.
TensorGuards = _find("_C._dynamo.guards.TensorGuards")
empty_on_cpu = _find("_C._dynamo.guards._empty_strided_cpu")
empty_on_current_gpu = _find("_C._dynamo.guards._empty_strided_cuda")
current_stream_handle = _find("_C._cuda_getCurrentRawStream") or (
    lambda device: torch.cuda.current_stream(device).cuda_stream
)
