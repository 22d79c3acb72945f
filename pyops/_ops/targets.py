"""The lengths that axes are padded or trimmed to, and the sides on which that is done."""

from collections.abc import Callable, Sequence
from typing import Literal, SupportsIndex, TypeAlias, get_args

from pyops._arguments import as_choice, as_count, holds, per_axis
from pyops._core.spec import largest

Side: TypeAlias = Literal["after", "center", "before"]
Sides: TypeAlias = Side | list[Side] | tuple[Side, ...]
Targets: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | None

_OTHERS_SIDES = {
    **dict.fromkeys(["right", "post", "end", "bottom"], "after"),
    **dict.fromkeys(["left", "pre", "start", "top"], "before"),
    **dict.fromkeys(["centre", "both", "middle"], "center"),
}


def as_side(side: object, choices: Sequence[str] = get_args(Side), name: str = "side") -> str:
    return as_choice(side, name, choices, _OTHERS_SIDES)


def as_targets(
    count: int, shape: object, multiple_of: object
) -> Callable[[Sequence[int]], list[int]]:
    """Return a function from the extents of so many axes to their lengths under `pad_to`."""
    targets = [n if n is None else as_count(n, "shape") for n in per_axis(shape, count, "shape")]
    steps = [as_count(n, "multiple_of") for n in per_axis(multiple_of, count, "multiple_of")]
    if any(n is not None and holds(n < 0) for n in targets):
        raise ValueError(f"shape has a negative extent: {shape!r}")
    if any(type(n) is int and n >= 2**63 for n in targets):
        raise ValueError(f"shape {shape!r} is too large")
    if any(step < 1 for step in steps):
        raise ValueError(f"multiple_of is {multiple_of!r}; expected at least 1")
    return lambda extents: [
        rounded_up(extent if target is None else target, step)
        for extent, target, step in zip(extents, targets, steps, strict=True)
    ]


def rounded_up(length: int, step: int) -> int:
    return length if step == 1 else (length + step - 1) // step * step


def split(added: int, side: str) -> tuple[int, int]:
    """Divide the cells to add or, if negative, to trim. An odd one goes after."""
    if side != "center":
        return (0, added) if side == "after" else (added, 0)
    before = largest(added, 0) // 2 - largest(-added, 0) // 2
    return before, added - before
