"""Arrays without memory, and the checks that operators make of them."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, cast

from pyops._arguments import holds as holds
from pyops._native.dtypes import ElementType
from pyops._native.layout import Order, Shape


class Spec(NamedTuple):
    """A shape, a dtype and an order. Under torch's compiler the extents may be symbolic."""

    shape: Shape
    dtype: ElementType
    order: Order = None

    @classmethod
    def like(cls, shape: Shape, dtype: ElementType, *others: "Spec") -> "Spec":
        """Take the order of the first of `others` that has this shape."""
        for other in others:
            if other.shape is shape or not differ(other.shape, shape):
                return cls(shape, dtype, other.order)
        return cls(shape, dtype)


class Ragged(NamedTuple):
    """The Specs of a list of arrays, in brief."""

    length: int
    largest: Shape  # each axis's extent
    uneven: int  # a bit for each axis on which the extents differ
    has_empty: bool
    dtypes: Sequence[ElementType]  # each once, from that of the first array
    items: Callable[[], Sequence[Spec]]  # for the message of a check that fails

    @classmethod
    def of(cls, name: str, specs: Sequence["Spec | Ragged"]) -> "Ragged":
        if isinstance(specs[0], Ragged):
            return specs[0]
        items = cast(Sequence[Spec], specs)
        rank = len(items[0].shape)
        for k, spec in enumerate(items):
            if len(spec.shape) != rank:
                raise ValueError(
                    f"{name}[{k}] has rank {len(spec.shape)}, but {name}[0] has {rank}"
                )
        axes = [*zip(*[spec.shape for spec in items], strict=True)]
        # A symbolic extent may differ, and nothing is asked of it here.
        is_uneven = [{*map(type, own)} != {int} or min(own) < max(own) for own in axes]
        return cls(
            len(items),
            tuple([largest(*own) for own in axes]),
            sum(bit << axis for axis, bit in enumerate(is_uneven)),
            any(map(is_empty, axes)),
            [*dict.fromkeys([spec.dtype for spec in items])],
            lambda: items,
        )

    def require_even(self, name: str, axes: Iterable[int], verb: str, offset: int = 0) -> None:
        """Messages add `offset` to an axis's number."""
        for axis in axes:
            extents = [each.shape[axis] for each in self.items()] if self.uneven >> axis & 1 else []
            for k, extent in enumerate(extents):
                if holds(extent != extents[0]):
                    raise ValueError(
                        f"{name}[{k}] has length {extent} on axis {axis + offset}, which is not "
                        f"{verb}, but {name}[0] has {extents[0]}"
                    )


def is_zero(count: int) -> bool:
    """It asks nothing of a symbolic count."""
    return type(count) is int and count == 0


def is_empty(shape: Shape) -> bool:
    return any(holds(extent == 0) for extent in shape)


def differ(shape: Shape, other: Shape) -> bool:
    return len(shape) != len(other) or any(holds(m != n) for m, n in zip(shape, other, strict=True))


def broadcast_shape(**shapes: Shape) -> Shape:
    rank = max(map(len, shapes.values()))
    result = [1] * rank
    for shape in shapes.values():
        for axis, extent in enumerate(shape, rank - len(shape)):
            if holds(result[axis] == 1):
                result[axis] = extent
            elif holds(extent != result[axis]) and holds(extent != 1):
                listed = ", ".join(f"{name} {each}" for name, each in shapes.items())
                raise ValueError(f"shapes do not broadcast: {listed}")
    return tuple(result)


def broadcasts_to(shape: Shape, full: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(full), strict=False)
    return len(shape) <= len(full) and not any(
        holds(own != n) and holds(own != 1) for own, n in pairs
    )


def _assumes_maxima() -> bool:
    """torch 2.7 picks one of two symbols by the example, and an exported program never checks."""
    return bool(sys.modules["torch"].__version__ < "2.8")


def largest(first: int, *others: int) -> int:
    """``max``, but of symbolic extents it is symbolic, and assumes nothing about them."""
    for other in others:
        if isinstance(first, int) and isinstance(other, int):
            first = max(first, other)
        elif hasattr(first, "ndim") or hasattr(other, "ndim") or _assumes_maxima():
            # torch.jit.trace's extents are tensors.
            first = (first + other + abs(first - other)) // 2
        else:
            symbol, rest = (other, first) if isinstance(first, int) else (first, other)
            first = symbol.__sym_max__(rest)
    return first


def require_number(name: str, dtype: ElementType, kinds: str = "") -> ElementType:
    """Return the dtype in native byte order. Its kind must be one of the words in `kinds`."""
    if not dtype.kind or (kinds and dtype.kind not in kinds):
        expected = " or ".join(kinds.split()) or "numeric"
        raise TypeError(f"{name} has dtype {dtype}; expected a supported {expected} dtype")
    return dtype.native
