"""What the operators of the pad family have in common."""

from collections.abc import Iterator

from pyops._arguments import holds
from pyops._core.primitive import Primitive
from pyops._core.spec import is_zero
from pyops._native.layout import Layout, Shape
from pyops._native.records import DIM_INFO, MODE_CODES


class Widths(Primitive):
    """Its fields have an entry for each of some last axes."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    modes: tuple[str, ...]

    @property
    def along(self) -> tuple[int, ...]:
        return tuple([axis for axis, *pair, _ in self.each_axis(0) if not all(map(is_zero, pair))])

    def each_axis(self, rank: int) -> Iterator[tuple[int, int, int, str]]:
        """Yield the axis, before, after and mode. With rank 0 the axes count from the end."""
        axes = range(rank - len(self.modes), rank)
        return zip(axes, self.before, self.after, self.modes, strict=True)

    def padded(self, shape: Shape) -> Shape:
        lengths = list(shape)
        if len(shape) < len(self.modes):
            raise ValueError(f"there are widths for {len(self.modes)} axes of shape {shape}")
        for axis, before, after, mode in self.each_axis(len(shape)):
            extent = shape[axis]
            lengths[axis] = extent + before + after
            if holds(lengths[axis] < 0):
                raise _negative_length("gives", axis, extent, before, after)
            if mode != "constant":
                require_source(axis, extent, before, after)
        return tuple(lengths)

    def unpadded(self, shape: Shape) -> Shape:
        """Return the shape from which the widths lead to this one."""
        extents = list(shape)
        for axis, before, after, _ in self.each_axis(len(shape)):
            extents[axis] = shape[axis] - before - after
            if holds(extents[axis] < 0):
                raise _negative_length("leaves", axis, shape[axis], before, after)
        self.padded(tuple(extents))
        return tuple(extents)

    def dims(self, x: Layout, padded: Layout) -> bytes:
        """Pack a ``pyops_dim_info`` for each axis."""
        zeros = (0,) * (len(x.shape) - len(self.modes))
        codes = zeros + tuple([MODE_CODES[mode] for mode in self.modes])
        fields = x.shape, x.strides, padded.strides, zeros + self.before, zeros + self.after, codes
        return b"".join(map(DIM_INFO.pack, *fields, (0,) * len(codes)))


def require_source(axis: int, extent: int, before: int, after: int) -> None:
    """For the modes that copy cells. No test here depends on the sign of a usual width."""
    is_gone = holds(extent <= 0) or holds(extent + before <= 0) or holds(extent + after <= 0)
    if is_gone and (holds(before > 0) or holds(after > 0)):
        raise ValueError(
            f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            + (": the crop comes first, and leaves no cell" if extent else "")
        )


def _negative_length(verb: str, axis: int, extent: int, *pair: int) -> ValueError:
    return ValueError(f"pad_width {pair} {verb} axis {axis} of length {extent} a negative length")
