"""Repeats a call of `pad_batch` on arrays of any count and extents.

The general path spends microseconds on each array, and its shortcuts are for shapes that come
again. These are made once it has accepted the same options and dtypes, and leave to it whatever
they cannot do, so that it alone raises errors.
"""

import functools
import math
import struct
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from pyops._arrays import reuse
from pyops._arrays.batches import READERS, extremes, holds_floats, learn_reader, shape_reader
from pyops._arrays.kind import AnyKind, Memory
from pyops._arrays.kinds import kind_of
from pyops._arrays.numpy_arrays import NUMPY_ARRAYS
from pyops._core import cache
from pyops._core.options import MARSHAL_VERSION, dumps, is_plain
from pyops._core.scalars import encoder
from pyops._native.dtypes import BOOL, FLOAT64, INT64, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.library import function
from pyops._native.plan import CPU
from pyops._native.streams import StreamRef, as_stream
from pyops._ops.batch_primitives import PadBatch
from pyops._ops.rows import could_wrap

_pad_batch = function("pyops_private_pad_batch")

_NUMBERS = {bool, int, float, complex, *[np.dtype(code).type for code in "?bBhHiIlLqQefd"]}

#: From the largest extents among the arrays, those of the result.
Resize = Callable[[Shape], Shape]


class _Shortcut:
    def __init__(
        self,
        batch: PadBatch,
        resize: Resize | None,
        like: Memory,
        source: ElementType,
        stride_unit: int,
        constant: object,
    ) -> None:
        rank = len(like.layout.shape)
        self.batch = batch
        self.dtype = dtype = batch.dtype or source
        self.like = like._replace(array=None)
        self.pointer = like.kind.pointer
        self.current_stream = like.kind.stream_getter(like)
        self.read_shape = shape_reader(rank)
        self.resize = resize and functools.lru_cache(cache.CACHE_SIZE)(resize)
        self.encode = None if constant is None else encoder(constant, dtype, "constant")
        #: Set for lists, whose numbers have to fit the dtype.
        self.require_fit: Callable[[float], object] | None = None
        wanted = batch.wanted
        self.gives_more = any(wanted)
        self.is_numpy = like.kind is NUMPY_ARRAYS
        head = like.device, source.code, stride_unit, dtype.code, *wanted, len(batch.axes)
        self.settings = struct.pack("7q", *head) + batch.packed_axes(rank)
        self.pack = struct.Struct(f"{2 + sum(wanted)}P{1 + rank}q{dtype.size}s").pack

    def allocate(self, shape: Shape, dtype: ElementType, stream: StreamRef | None) -> object:
        if self.is_numpy and math.prod(shape) * dtype.size < reuse.LEAST_BYTES:
            return np.empty(shape, dtype.numpy)
        return self.like.kind.allocator(Layout.dense(shape, dtype), self.like, stream)()

    def takes(self, out: object, shape: Shape, stream: StreamRef | None) -> bool:
        like = self.like
        if stream is not None and (like.device == CPU or stream.device not in (None, like.device)):
            return False
        if out is None:
            return True
        reader = READERS.get(type(out))
        if self.gives_more or kind_of(out) is not like.kind or not (reader and reader.read((out,))):
            return False
        given = like.kind.describe_out(out, "out", stream)
        fits = given.layout.shape == shape and given.layout.dtype == self.dtype
        return (
            fits and given.writable and given.device == like.device and given.layout.is_dense(None)
        )

    def run(self, table: bytes, constant: object, out: object, given_stream: object) -> object:
        shape = self.read_shape(table)
        if self.resize is not None:
            shape = shape[0], *self.resize(shape[1:])
        stream = None if given_stream is None else as_stream(given_stream)
        if (out is not None or stream is not None) and not self.takes(out, shape, stream):
            return None
        if self.require_fit is not None:
            try:
                for extreme in extremes(table):
                    self.require_fit(extreme)
            except OverflowError:
                return None
        fill = b"" if self.encode is None else self.encode(constant)
        handle = self.current_stream() if stream is None else stream.handle
        result = self.allocate(shape, self.dtype, stream) if out is None else out
        if self.gives_more:
            shapes = zip(self.batch.more_shapes(shape), (BOOL, INT64), strict=True)
            results = result, *[self.allocate(s, d, stream) for s, d in shapes if s is not None]
            call = self.pack(handle, *map(self.pointer, results), *shape, fill)
            return None if _pad_batch(self.settings, table, call) else results
        if _pad_batch(self.settings, table, self.pack(handle, self.pointer(result), *shape, fill)):
            return None
        if out is not None and self.like.kind.mark_written is not None:
            self.like.kind.mark_written(out)
        return result


_shortcuts: dict[tuple[Hashable, bytes, object, type], _Shortcut] = {}


def repeat(
    rows: Sequence[object],
    options: tuple[object, ...],
    dtype: object,
    constant: object,
    out: object,
    stream: object,
) -> object:
    """Return None unless a shortcut has given the result."""
    reader = READERS.get(type(rows[0]))
    found = reader and reader.read(rows)
    if not found:
        return None
    try:
        shortcut = _shortcuts.get(
            (found[0], dumps(options, MARSHAL_VERSION), dtype, type(constant))
        )
    except (TypeError, ValueError):
        return None
    return shortcut and shortcut.run(found[1], constant, out, stream)


def remember(
    rows: Sequence[object],
    options: tuple[object, ...],
    dtype: object,
    constant: object,
    define: Callable[[Shape, ElementType], tuple[PadBatch, Resize | None]],
) -> None:
    """Follows a call that succeeded. `define` takes the shape and the dtype of an array."""
    learn_reader(rows[0])
    reader = READERS.get(type(rows[0]))
    is_number = constant is None or type(constant) in _NUMBERS
    found = reader.read(rows) if reader and is_number and is_plain(options) else None
    if not (reader and found):
        return
    kind = kind_of(rows[0])
    first = rows[0] if kind else np.empty(1, (FLOAT64 if holds_floats(found[1]) else INT64).numpy)
    own: AnyKind = kind or NUMPY_ARRAYS
    like = own.describe(first, "arrays[0]", None)
    shape, _, source = like.layout
    if not (shape and source.kind):
        return
    batch, resize = define(shape, source)
    target = batch.dtype or source
    is_unused = constant is not None and "constant" not in batch.modes
    # The general path checks the values of those.
    if is_unused or not target.kind or (kind and could_wrap(source, target)):
        return
    unit = source.size if reader.counts_elements else 1
    shortcut = _Shortcut(batch, resize, like, source, unit, constant)
    if kind is None and target != source:
        shortcut.require_fit = encoder(extremes(found[1])[0], target, "a number")
    key = found[0], dumps(options, MARSHAL_VERSION), dtype, type(constant)
    cache.store(_shortcuts, key, shortcut)
