"""One axis of a resize in a library's standard operators, for export: a matrix of weights.

native/common/resize/stretch.h defines the same weights for the kernels.
"""

import math
from typing import NamedTuple

from pyops._core.libraries import Array, Namespace, Term
from pyops._native.dtypes import FLOAT64, INT64

#: In the order of the ``PYOPS_RESIZE_`` values.
METHODS = "nearest", "linear", "cubic", "opencv-cubic", "lanczos", "area"


def _within(xp: Namespace, x: Array, low: Term, high: Term) -> Array:
    return xp.where(x > low, xp.where(x < high, x, high), low)


def _filtered(xp: Namespace, method: str, x: Array) -> Array:
    """`x` is in widths from the centre."""
    x = xp.abs(x)
    if method == "linear":
        return xp.where(x < 1, 1 - x, 0)
    if method == "lanczos":
        angle = xp.where(x > 1e-9, x, 1e-9) * math.pi
        return xp.where(x < 3, 3 * xp.sin(angle) * xp.sin(angle / 3) / (angle * angle), 0)
    a = -0.5 if method == "cubic" else -0.75
    outer = xp.where(x < 2, a * (x - 1) * (x - 2) * (x - 2), 0)
    return xp.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, outer)


def _beyond(xp: Namespace, distance: Array, width: Array) -> Array:
    """The sum of OpenCV's filter over the cells past an edge, at this distance from the centre.

    Two points give the exact sum of a cubic over any number of equally spaced ones.
    """
    total, first = distance * 0, distance * 0
    for lobe in 1, 2:
        end = _within(xp, -xp.floor(distance + 0.5 - lobe * width), first, math.inf)
        count, middle = end - first, distance + (first + end) / 2
        apart = (xp.abs(count * count - 1) / 12) ** 0.5
        for point in middle - apart, middle + apart:
            total = total + count / 2 * _filtered(xp, "opencv-cubic", point / width)
        first = end
    return total


class Stretch(NamedTuple):
    """Its arrays are float64, with a row for each window or one for all."""

    cells: int  # of the source
    centres: Array  # (B, m, 1)
    step: Array  # (B, 1, 1), as the next two are
    low: Array  # the source's cells that may be read
    high: Array
    is_inside: Array  # (B, m, 1)

    @classmethod
    def of(
        cls,
        xp: Namespace,
        cells: int,
        length: int,
        start: Array,
        extent: Array,
        flip: Array,
        crop_first: bool,
    ) -> "Stretch":
        start, extent, flip = [each.reshape((-1, 1, 1)) for each in (start, extent, flip)]
        is_good = (extent > 0) & (extent < math.inf) & (xp.abs(start) < math.inf)
        start, extent = xp.where(is_good, start, 0), xp.where(is_good, extent, 1)
        size, count = xp.astype(cells, FLOAT64), xp.astype(length, FLOAT64)
        places = xp.astype(xp.arange(0, length), FLOAT64)[:, None] + 0.5
        centres = start + xp.where(flip, count - places, places) * extent / count
        low, high = start * 0, start * 0 + size
        if crop_first:
            low = _within(xp, xp.floor(start), low, high - 1)
            high = _within(xp, -xp.floor(-start - extent), low + 1, high)
        is_inside = is_good & (centres >= 0) & (centres <= size) & (size > 0)
        return cls(cells, xp.where(is_inside, centres, low), extent / count, low, high, is_inside)

    def nearest(self, xp: Namespace) -> Array:
        return xp.astype(_within(xp, xp.floor(self.centres), self.low, self.high - 1), INT64)

    def weights(self, xp: Namespace, method: str, antialias: bool) -> Array:
        """(B, m, n). The rows of cells that are outside are zeros."""
        cells = xp.astype(xp.arange(0, self.cells), FLOAT64)
        offsets = cells + 0.5 - self.centres
        width = xp.where(self.step > 1, self.step, 1) if antialias else self.step * 0 + 1
        if method == "nearest":
            weights = xp.astype(xp.arange(0, self.cells) == self.nearest(xp), FLOAT64)
        elif method == "area":
            half = self.step / 2
            ends = [_within(xp, offsets + side, -half, half) for side in (-0.5, 0.5)]
            weights = ends[1] - ends[0]
        else:
            weights = _filtered(xp, method, offsets / width)
        if method == "opencv-cubic":
            before = _beyond(xp, self.centres - self.low, width)
            after = _beyond(xp, self.high - self.centres, width)
            weights = weights + xp.where(cells == self.low, before, 0)
            weights = weights + xp.where(cells == self.high - 1, after, 0)
        weights = xp.where((cells >= self.low) & (cells < self.high), weights, 0)
        return xp.where(self.is_inside, weights / xp.sum(weights, [2], keepdims=True), 0)


def multiplied(xp: Namespace, x: Array, matrices: Array, axis: int) -> Array:
    """Apply (B, n, m) matrices along an axis. B is 1, or the extent of axis 0."""
    if (dtype := xp.dtype(x)).kind == "complex":
        matrices = xp.astype(matrices, dtype.real_part)
    rows = xp.moveaxis(x, axis, -1)
    rows = rows[..., None, :] if x.ndim < 3 else rows
    product = xp.matmul(rows, xp.astype(matrices[(slice(None), *[None] * (rows.ndim - 3))], dtype))
    return xp.moveaxis(product.reshape((*rows.shape[: x.ndim - 1], matrices.shape[2])), -1, axis)
