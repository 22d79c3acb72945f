"""Hands a call to torch's own function, or to the `__torch_function__` of a subclass or a mode."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import handle_torch_function, has_torch_function_unary

from pyops._arrays import torch_internals as internals
from pyops._arrays import torch_state

#: torch's own functions, which `patch` replaces.
TORCHS = {name: getattr(functional, name) for name in ("interpolate", "pad", "local_response_norm")}


def is_foreign(input: Tensor) -> bool:
    """Whether only torch can run it: a proxy of torch.fx, say, or a sparse or a meta tensor."""
    if type(input) is not Tensor:
        if not isinstance(input, Tensor):
            return bool(torch.overrides.has_torch_function((input,)))
        own = type(input).__torch_dispatch__ is not Tensor.__torch_dispatch__
        if own and not isinstance(input, (internals.FakeTensor, internals.FunctionalTensor)):
            return True
    return bool(
        not (input.is_cpu or (input.is_cuda and torch.version.hip is None))
        or input.layout is not torch.strided
        or input.is_nested
        or input.is_quantized
    )


def _to_handler(function: Callable[..., Tensor], name: str, *arguments: object) -> Tensor:
    """As torch does, it passes by keyword the arguments that have a default."""
    theirs = TORCHS[name]
    count = len(arguments) - len(theirs.__defaults__)
    named = dict(zip(theirs.__code__.co_varnames[count:], arguments[count:], strict=False))
    return handle_torch_function(function, arguments[:1], *arguments[:count], **named)


def by_torch(name: str, input: Tensor, *arguments: object) -> Tensor:
    """A subclass, a mode or a tracer sees the call as one of torch's function, patched or not."""
    if has_torch_function_unary(input):
        return _to_handler(TORCHS[name], name, input, *arguments)
    return TORCHS[name](input, *arguments)


class _StandIn:
    """Equals torch's function, so a handler of that knows it. Others call it, which runs ours."""

    def __init__(self, ours: Callable[..., Tensor]) -> None:
        self._ours, self._theirs = ours, TORCHS[ours.__name__]
        functools.update_wrapper(self, self._theirs, updated=())

    def __call__(self, *arguments: object, **named: object) -> Tensor:
        return self._ours(*arguments, **named)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._theirs or other is self._ours

    def __hash__(self) -> int:
        return hash(self._theirs)


_stand_in = functools.cache(_StandIn)


def has_handler(input: Tensor) -> bool:
    """Whether a subclass or a mode may have its own version of a call that pyops could run."""
    return has_torch_function_unary(input) and not (is_foreign(input) or torch_state.is_exporting())


def by_handler(ours: Callable[..., Tensor], *arguments: object) -> Tensor:
    return _to_handler(_stand_in(ours), ours.__name__, *arguments)
