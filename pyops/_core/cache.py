"""The calls that are remembered: by their operator, then their options, then their signatures."""

import collections
import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias, TypeVar

from pyops._core.call import Run
from pyops._native.plan import CACHE_SIZE as CACHE_SIZE

#: A test of the operands, and the function that repeats the call.
Entry: TypeAlias = tuple[Callable[..., bool], Run]

#: Repeats a call on operands of other extents. It gives None if more than those has changed.
Resize: TypeAlias = Callable[[Sequence[object]], object]

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_NO_ENTRY: Entry = (lambda *operands: False), (lambda operands, out: None)


class Memo(dict[Hashable, Entry]):
    """The calls of one operator with the same options."""

    #: It is tried before any key is made.
    latest = _NO_ENTRY

    #: The first operand's type and the others' signatures, and the function for calls with those.
    resized: tuple[object, Resize | None] = None, None


_entries: collections.deque[tuple[Memo, Hashable]] = collections.deque()
_seen: set[int] = set()


def size() -> int:
    return len(_entries)


def has_come_before(memo: Memo, key: Hashable) -> bool:
    """Only a call that comes again is worth a shortcut: ragged data never repeats a shape."""
    mark = hash((id(memo), key))
    if mark in _seen:
        return True
    if len(_seen) >= CACHE_SIZE:
        _seen.clear()
    _seen.add(mark)
    return False


def remember(memo: Memo, key: Hashable, entry: Entry) -> None:
    memo[key] = entry
    _entries.append((memo, key))
    if len(_entries) > CACHE_SIZE:
        oldest, its_key = _entries.popleft()
        if oldest.pop(its_key, None) is oldest.latest:
            oldest.latest = _NO_ENTRY


def store(table: dict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    """Add to a table that forgets its oldest entries."""
    table[key] = value
    while len(table) > CACHE_SIZE:
        # Another thread may be changing the dict. A lock would not survive fork.
        with contextlib.suppress(KeyError, RuntimeError):
            del table[next(iter(table))]
    return value
