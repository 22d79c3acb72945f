"""Hands a call to an integration where its arrays cannot simply be read and written.

A route is a module with a function for each operator that it serves. That takes the arguments of
the operator's ``prepare`` function, without the call.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

_Prepare = TypeVar("_Prepare", bound=Callable[..., Any])

_names: dict[Callable[..., Any], str] = {}


class Route(NamedTuple):
    #: ``run(arguments, out, stream)``
    run: Callable[..., Any]
    #: ``repeater(result, arrays)`` may give a function of like arrays that does the same, faster.
    repeater: Callable[..., Callable[..., Any] | None] | None


def routed(name: str) -> Callable[[_Prepare], _Prepare]:
    """Say which function of a route stands in for a ``prepare`` function."""

    def register(prepare: _Prepare) -> _Prepare:
        _names[prepare] = name
        return prepare

    return register


def find_route(prepare: Callable[..., Any], arrays: Sequence[Any]) -> Route | None:
    """Return None for the general path, which may refuse."""
    types = set(map(type, arrays))
    if _has_instance(types, "dask.array", "Array"):
        module = "pyops._dask"
    elif _has_instance(types, "torch", "Tensor") and _torch_needs_route(arrays):
        module = "pyops._torch.functions"
    else:
        return None
    route = importlib.import_module(module)
    function = getattr(route, _names.get(prepare, ""), None)
    return function and Route(partial(route.run, function), getattr(route, "repeater", None))


def _has_instance(types: set[type], module: str, name: str) -> bool:
    cls = getattr(sys.modules.get(module), name, None)
    return cls is not None and any(issubclass(each, cls) for each in types)


def _torch_needs_route(arrays: Sequence[Any]) -> bool:
    from pyops._arrays.torch_arrays import needs_route

    return needs_route(arrays)
