"""Arrays without memory, and the checks that operators make of them."""

from typing import NamedTuple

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
        return cls(shape, dtype, next((o.order for o in others if o.shape == shape), None))


def broadcast_shape(**shapes: Shape) -> Shape:
    rank = max(map(len, shapes.values()))
    result = [1] * rank
    for shape in shapes.values():
        for axis, extent in enumerate(shape, rank - len(shape)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent != 1 and extent != result[axis]:
                listed = ", ".join(f"{name} {each}" for name, each in shapes.items())
                raise ValueError(f"shapes do not broadcast: {listed}")
    return tuple(result)


def broadcasts_to(shape: Shape, full: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(full), strict=False)
    return len(shape) <= len(full) and all(own == 1 or own == n for own, n in pairs)


def largest(first: int, *others: int) -> int:
    """``max``, but of symbolic extents it is symbolic, and assumes nothing about them."""
    for other in others:
        if isinstance(first, int) and isinstance(other, int):
            first = max(first, other)
        elif hasattr(first, "ndim") or hasattr(other, "ndim"):  # torch.jit.trace's are tensors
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
