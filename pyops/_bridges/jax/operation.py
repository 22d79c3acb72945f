"""A Primitive as a parameter of JAX's programs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from pyops._arrays.jax_arrays import Shaped, canonical
from pyops._core.primitive import Primitive
from pyops._core.spec import Spec
from pyops._native.dtypes import ElementType, element_type
from pyops._native.layout import Layout
from pyops._native.records import Value

_T = TypeVar("_T")


class Constant(NamedTuple):
    """A scalar that is part of the program, and reaches the kernel by value."""

    dtype: ElementType
    element: bytes

    @property
    def value(self) -> np.generic:
        scalar: np.generic = np.frombuffer(self.element, self.dtype.numpy)[0]
        return scalar


#: Stands for an input that is one of the operands of JAX's equation.
ARRAY = "array"


@dataclass(frozen=True, repr=False)
class Operation:
    primitive: Primitive = field(compare=False)
    #: For each of its inputs: ARRAY, a Constant or None.
    inputs: tuple[str | Constant | None, ...]
    #: Whether the results are weakly typed.
    is_weak: bool
    #: Compared in the Primitive's place: unlike ``==``, it tells 0.0 from -0.0.
    options: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "options", repr(self.primitive))

    def __repr__(self) -> str:
        return self.options

    @property
    def constants(self) -> list[Constant]:
        return [each for each in self.inputs if isinstance(each, Constant)]

    def without_constants(self) -> "Operation":
        """Return the same, but for taking each Constant as an array."""
        if not self.constants:
            return self
        inputs = tuple(None if each is None else ARRAY for each in self.inputs)
        return Operation(self.primitive, inputs, self.is_weak)

    def spread(self, arrays: Iterable[_T]) -> list[_T | None]:
        """Give an entry for each input, from one for each array."""
        remaining = iter(arrays)
        return [next(remaining) if each == ARRAY else None for each in self.inputs]

    def gathered(self, entries: Iterable[_T]) -> list[_T]:
        """The way back."""
        return [entry for entry, each in zip(entries, self.inputs, strict=True) if each == ARRAY]

    def specs(self, arrays: Sequence[Shaped]) -> list[Spec | None]:
        specs = self.spread(Spec(each.shape, element_type(each.dtype)) for each in arrays)
        return [
            Spec((), each.dtype) if isinstance(each, Constant) else spec
            for each, spec in zip(self.inputs, specs, strict=True)
        ]

    def infer(self, arrays: Sequence[Shaped]) -> Sequence[Spec | None]:
        """Return an entry for each of `Primitive.results`."""
        # Counts, such as the lengths of a batch, have JAX's width.
        results = self.primitive.results_of(self.specs(arrays))
        return tuple(each and each._replace(dtype=canonical(each.dtype, "")) for each in results)

    def record(self, results: Sequence[Spec | None], arrays: Sequence[Shaped]) -> bytes:
        """XLA is asked to lay out every array in C's order."""
        outs = tuple(each and Layout.dense(each.shape, each.dtype) for each in results)
        inputs = [
            Value(each.dtype) if isinstance(each, Constant) else spec and Layout.dense(*spec)
            for each, spec in zip(self.inputs, self.specs(arrays), strict=True)
        ]
        return self.primitive.record_of(outs, inputs)

    def shared_axes(self, arrays: Sequence[Shaped]) -> list[list[int | None]]:
        """For each axis that may be cut, its number in each result and then in each array."""
        results = self.infer(arrays)
        return [
            [axis for axis, spec in zip(each, results, strict=False) if spec is not None]
            + self.gathered(each[len(results) :])
            for each in self.primitive.shared_axes(results, *self.specs(arrays))
        ]
