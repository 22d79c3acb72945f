"""An operator's schema: the Primitive's inputs, and then its fields.

An input that may be a number has a twin, ``Scalar? NAME_scalar``. At most one of the two is given.
"""

import dataclasses
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import torch

from pyops._arrays.torch_arrays import element_type_of, torch_dtype
from pyops._bridges.torch.terms import Term
from pyops._core.primitive import Primitive
from pyops._native.dtypes import ElementType

_TYPES: dict[object, str] = {
    bool: "bool",
    int: "SymInt",
    float: "float",
    complex: "Scalar",
    str: "str",
    ElementType: "ScalarType",
}


def _type_of(hint: object) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return _TYPES[type(parts[0])]
    if origin is tuple:
        return f"{_type_of(parts[0])}[]"
    if origin in (Union, UnionType):
        first, *others = {_type_of(part) for part in parts if part is not NoneType}
        return ("Scalar" if others else first) + "?" * (NoneType in parts)
    return _TYPES[hint]


def _to_torch(field: object) -> object:
    if type(field) is tuple:
        return list(field)
    return torch_dtype(field.native) if type(field) is ElementType else field


def _from_torch(argument: object) -> object:
    if isinstance(argument, list):
        return tuple(argument)
    return element_type_of(argument) if isinstance(argument, torch.dtype) else argument


class Schema:
    def __init__(self, cls: type[Primitive]) -> None:
        self.cls = cls
        self.fields = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
        self.is_variadic = cls.inputs[0][0] == "*"
        self.has_twin = [name in cls.scalars for name in cls.inputs]
        #: The arguments before this one are inputs.
        self.first_field = len(cls.inputs) + sum(self.has_twin)

    def __str__(self) -> str:
        cls, arguments = self.cls, []
        for name in cls.inputs:
            if name in cls.scalars:
                arguments += [f"Tensor? {name}", f"Scalar? {name}_scalar"]
            elif name[0] == "*":
                arguments.append(f"Tensor[] {name[1:]}")
            else:
                arguments.append(f"Tensor{'?' * (name in cls.optional)} {name}")
        hints = get_type_hints(cls)
        arguments += [f"{_type_of(hints[name])} {name}" for name in self.fields]
        results = ", ".join(f"Tensor {name}" for name in cls.results)
        return f"({', '.join(arguments)}) -> " + (f"({results})" if cls.results[1:] else "Tensor")

    def arguments(self, primitive: Primitive, inputs: Sequence[Term | None]) -> list[object]:
        entries: list[object] = list(inputs)
        if self.is_variadic:
            count = len(inputs) - len(self.has_twin) + 1
            entries[:count] = [entries[:count]]
        arguments: list[object] = []
        for entry, has_twin in zip(entries, self.has_twin, strict=True):
            if has_twin:
                arguments += (entry, None) if isinstance(entry, torch.Tensor) else (None, entry)
            else:
                arguments.append(entry)
        return arguments + [_to_torch(getattr(primitive, name)) for name in self.fields]

    def entries(self, arguments: Sequence[Any]) -> list[Any]:
        """Return what was given for each of `Primitive.inputs`."""
        entries, place = [], 0
        for has_twin in self.has_twin:
            entries.append(arguments[place + (has_twin and arguments[place] is None)])
            place += 1 + has_twin
        return entries

    def inputs(self, arguments: Sequence[Any]) -> list[Any]:
        entries = self.entries(arguments)
        return [*entries[0], *entries[1:]] if self.is_variadic else entries

    def primitive(self, arguments: Sequence[object]) -> Primitive:
        fields = map(_from_torch, arguments[self.first_field :])
        return self.cls(**dict(zip(self.fields, fields, strict=True)))
