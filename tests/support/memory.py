"""Arrays with chosen strides and alignment on either back end, between guard bytes."""

import contextlib
import os

import numpy as np

import pyops
from tests.support.data import as_bytes

GUARD_BYTES = 256
GUARD_VALUE = 0xA5


def allocate_exactly():
    """From now on an array ends where its allocation does, so a sanitizer sees any step past it."""
    global GUARD_BYTES
    GUARD_BYTES = 0
    os.environ.update(PYTORCH_NO_CUDA_MEMORY_CACHING="1", XLA_PYTHON_CLIENT_ALLOCATOR="platform")
    with contextlib.suppress(ImportError):
        import cupy

        cupy.cuda.set_allocator(None)


def _arrange(shape, size, arrangement):
    """Return the strides, and how far the lowest address is from a multiple of 256."""
    order = list(reversed(range(len(shape))))
    if arrangement == "fortran":
        order.reverse()
    if arrangement == "permuted":
        order = order[1::2] + order[::2]
    strides, step = [0] * len(shape), size * (2 if arrangement == "every other" else 1)
    for axis in order:
        strides[axis] = -step if arrangement == "reversed" else step
        step *= max(shape[axis], 1) + (3 if arrangement == "pitched" and axis == order[0] else 0)
    skews = {"offset by an element": size, "offset by a byte": 1, "offset by a vector": 16}
    return tuple(strides), skews.get(arrangement, 0)


ARRANGEMENTS = (
    "dense",
    "offset by an element",
    "offset by a byte",
    "fortran",
    "permuted",
    "reversed",
    "pitched",
    "every other",
)


class Placed:
    """A copy of some values on a device. `array` is what to pass to pyops."""

    def __init__(self, device, values, arrangement="dense"):
        self._device = device
        self.shape, self.dtype = values.shape, values.dtype
        self.strides, skew = _arrange(values.shape, values.itemsize, arrangement)
        reaches = [max(n - 1, 0) * s for n, s in zip(self.shape, self.strides, strict=True)]
        self.offset = GUARD_BYTES + skew - sum(reach for reach in reaches if reach < 0)
        size = self.offset + sum(r for r in reaches if r > 0) + values.itemsize + GUARD_BYTES
        block = np.full(size, GUARD_VALUE, np.uint8)
        as_bytes(self.view(block))[...] = as_bytes(values)
        self._block = device.upload(block)
        self.array = device.view(self._block, self)

    def view(self, block):
        return np.ndarray(self.shape, self.dtype, block, self.offset, self.strides)

    def read(self):
        """Return the values, having checked that no byte around or between them was written."""
        block = self._device.download(self._block).copy()
        values = as_bytes(self.view(block)).copy().view(self.dtype)
        as_bytes(self.view(block))[...] = bytes([GUARD_VALUE]) * self.dtype.itemsize
        assert (block == GUARD_VALUE).all(), "a guard byte was overwritten"
        return values


class Device:
    def place(self, values, arrangement="dense"):
        return Placed(self, np.asarray(values), arrangement)

    def put(self, values, arrangement="dense"):
        return self.place(values, arrangement).array

    def broadcast(self, values, shape):
        placed = self.place(values)
        strides = np.broadcast_to(np.array(values), shape).strides
        placed.shape, placed.strides = shape, strides
        return self.view(placed._block, placed)


class Host(Device):
    on_cuda = False

    def upload(self, block):
        if GUARD_BYTES == 0:
            return block
        memory = np.empty(block.size + 256, np.uint8)
        aligned = memory[-memory.ctypes.data % 256 :][: block.size]
        aligned[...] = block
        return aligned

    def view(self, block, placed):
        return placed.view(block)

    def download(self, array):
        assert type(array) is np.ndarray
        return array


class Interface:
    """A producer of ``__cuda_array_interface__`` and nothing else."""

    def __init__(self, owner, **changes):
        self.owner = owner
        self.__cuda_array_interface__ = {**owner.__cuda_array_interface__, **changes}


class Cuda(Device):
    on_cuda = True

    def upload(self, block):
        return pyops.cuda.to_device(block)

    def view(self, block, placed):
        pointer = block.__cuda_array_interface__["data"][0] + placed.offset
        dtype = placed.dtype
        return Interface(
            block,
            shape=placed.shape,
            strides=placed.strides,
            # The protocol has no way to say bfloat16; NumPy takes its name.
            typestr=dtype.name if dtype.isbuiltin == 2 else dtype.str,
            data=(pointer, False),
            **({"descr": dtype.descr} if dtype.names else {}),
        )

    def download(self, array):
        assert type(array) is pyops.cuda.DeviceArray
        return array.numpy()
