"""Makes small functions from source, where a loop would cost a cached call too much."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pyops._arrays.kind import AnyKind
from pyops._arrays.kinds import SIGNATURES, kind_of
from pyops._core.operands import WEAK_TYPES
from pyops._native.plan import CACHE_SIZE


@functools.lru_cache(CACHE_SIZE)
def _factory(source: str, names: tuple[str, ...]) -> Callable[..., Callable[..., Any]]:
    scope: dict[str, Callable[..., Callable[..., Any]]] = {}
    exec(f"def factory({', '.join(names)}):\n {source}\n return run", scope)
    return scope["factory"]


def generated(
    parameters: str, lines: list[str], names: Mapping[str, object], later: Sequence[str] = ()
) -> Callable[..., Callable[..., Any]]:
    """Return what makes the function from the values of the names in `later`.

    The lines hold nothing of the caller's: every value comes in by a name.
    """
    source = "\n  ".join([f"def run({parameters}):", *lines])
    return functools.partial(_factory(source, (*names, *later)), *names.values())


def matcher(operands: Sequence[object]) -> Callable[..., bool]:
    """Return a test that some operands have the signatures of these. It is quicker than a key."""
    names: dict[str, object] = {}
    tests = []
    groups: dict[AnyKind, list[int]] = {}
    for k, operand in enumerate(operands):
        names[f"type{k}"] = type(operand)
        tests.append(f"type(a{k}) is type{k}")
        kind = kind_of(operand)
        if isinstance(operand, np.ndarray):
            for field, test in ("dtype", "is"), ("shape", "=="), ("strides", "=="):
                names[f"{field}{k}"] = getattr(operand, field)
                tests.append(f"a{k}.{field} {test} {field}{k}")
        elif kind is not None and kind.matcher is not None:
            groups.setdefault(kind, []).append(k)
        elif operand is not None and type(operand) not in WEAK_TYPES:
            names[f"signature_of{k}"] = signature_of = SIGNATURES[type(operand)]
            names[f"signature{k}"] = signature_of(operand)
            tests.append(f"signature_of{k}(a{k}) == signature{k}")
    for kind, places in groups.items():
        assert kind.matcher is not None
        has_numbers = any(type(operand) in WEAK_TYPES for operand in operands)
        own_tests, own_names = kind.matcher({f"a{k}": operands[k] for k in places}, has_numbers)
        tests += own_tests
        names |= own_names
    parameters = ", ".join(f"a{k}" for k in range(len(operands)))
    return generated(parameters, [f"return {' and '.join(tests)}"], names)()
