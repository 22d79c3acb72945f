"""The calls that are cached: by their operator, then their options, then their signatures."""

import collections
import contextlib
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from pyops._core.call import Run
from pyops._native.plan import CACHE_SIZE as CACHE_SIZE

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_NO_ENTRY: list[Any] = [lambda *operands: False, None]

# A call that has come only once is kept among so many. Ragged data never repeats a shape, and its
# plans would pin the heap's free memory between them.
_NEWEST = 16


class Memo(dict[Hashable, list[Any]]):
    """The calls of one operator with the same options.

    An entry holds a quick test of the operands, once that is needed, and the function to run.
    """

    __slots__ = ("forms", "latest")

    def __init__(self) -> None:
        #: It is tried before any key is made.
        self.latest = _NO_ENTRY
        #: For each form, what prepares a call on operands of other extents.
        self.forms: dict[Hashable, Callable[[Sequence[object]], Run]] = {}


_new: collections.deque[tuple[Memo, Hashable]] = collections.deque()
_repeated: collections.deque[tuple[Memo, Hashable]] = collections.deque()
_seen: set[int] = set()


def size() -> int:
    return len(_new) + len(_repeated)


def remember(memo: Memo, key: Hashable, run: Run) -> None:
    mark = hash((id(memo), key))
    queue, most = (_repeated, CACHE_SIZE - _NEWEST) if mark in _seen else (_new, _NEWEST)
    if len(_seen) >= CACHE_SIZE:
        _seen.clear()
    _seen.add(mark)
    memo[key] = [None, run]
    queue.append((memo, key))
    if len(queue) > most:
        _forget(*queue.popleft())


def _forget(memo: Memo, key: Hashable) -> None:
    if memo.pop(key, None) is memo.latest:
        memo.latest = _NO_ENTRY


def _forget_all() -> None:
    for queue in _new, _repeated:
        while queue:
            _forget(*queue.popleft())


# A child's first call is then prepared, which finds out whether the child is a DataLoader's worker.
os.register_at_fork(after_in_child=_forget_all)


def store(table: dict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    """Add to a table that forgets its oldest entries."""
    table[key] = value
    while len(table) > CACHE_SIZE:
        # Another thread may be changing the dict. A lock would not survive fork.
        with contextlib.suppress(KeyError, RuntimeError):
            del table[next(iter(table))]
    return value
