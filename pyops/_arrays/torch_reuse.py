"""The cache of torch's large results on the CPU.

torch has no allocator for single tensors, and cannot resize memory that is not its own. So the
cache holds the storages of the latest results, and hands one out again once nothing else does.
"""

import collections
import contextlib
import sys
from collections.abc import Callable

import torch

from pyops._arrays import reuse
from pyops._arrays import torch_internals as internals

# From the oldest. A thread takes one out to look at it, so no lock is needed.
_storages: collections.deque[torch.UntypedStorage] = collections.deque()
reuse.EMPTIERS.append(_storages.clear)


def _references(storage: object) -> int:
    return sys.getrefcount(storage)


def _take(nbytes: int) -> torch.UntypedStorage | None:
    alone = torch.UntypedStorage()
    with contextlib.suppress(IndexError):
        for _ in range(len(_storages)):
            storage = _storages.popleft()
            if not storage.resizable() or storage.is_shared():
                continue
            if (
                nbytes <= storage.nbytes() <= nbytes + nbytes // 4
                and internals.storage_users(storage) == 1
                and _references(storage) == _references(alone)
            ):
                return storage
            _storages.append(storage)
    return None


def allocated(
    new: Callable[[], torch.Tensor],
    nbytes: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: torch.dtype,
) -> torch.Tensor:
    storage = _take(nbytes)
    if storage is None:
        tensor = new()
    else:
        tensor = internals.empty_on_cpu((0,), (1,), dtype).set_(storage, 0, shape, strides)
    _storages.append(tensor.untyped_storage())
    with contextlib.suppress(IndexError):
        while sum([each.nbytes() for each in _storages.copy()]) > reuse.most_bytes():
            _storages.popleft()
    return tensor
