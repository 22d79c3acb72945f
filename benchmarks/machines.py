"""The two places where cases run: their arrays, their copy floor and their description."""

import argparse
import math
import platform
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyops
from tests.support.workload import Case

_Bytes = NDArray[np.uint8]

_PACKAGES = ("numpy", "torch", "cupy", "jax", "onnxruntime")


class Machine:
    on_cuda: bool
    xp: Any  # the module of the inputs
    round_seconds: float

    def shape(self, case: Case, key: str = "shape") -> tuple[int, ...]:
        return tuple(case[key])

    def random(self, shape: Sequence[int], dtype: str) -> Any:
        """Normal floats, uniform integers, or booleans that are half true."""
        raise NotImplementedError

    def put(self, values: NDArray[np.generic]) -> Any:
        return self.xp.asarray(values, device="cuda" if self.on_cuda else "cpu")

    def arranged(self, array: Any, case: Case) -> Any:
        """Lay an input out as the case says: channels last, or as a slice of a larger array."""
        shape, options = array.shape, {"dtype": array.dtype, "device": array.device}
        if case.get("channels_last"):
            block = self.xp.empty((shape[0], *shape[2:], shape[1]), **options)
            view = self.xp.moveaxis(block, -1, 1)
        elif case.get("slice") == "offset":
            view = self.xp.empty(math.prod(shape) + 1, **options)[1:].reshape(shape)
        elif case.get("slice") == "rows":
            view = self.xp.empty((*shape[:-1], shape[-1] + 1), **options)[..., 1:]
        else:
            return array
        view[...] = array
        return view

    def indices(self, shape: Sequence[int], limit: int) -> Any:
        raise NotImplementedError

    def copies(self, size: int) -> list[Callable[[], Any]]:
        """Ways to copy `size` bytes into a new array. The fastest is the floor."""
        raise NotImplementedError

    def copies_in_place(self, size: int) -> list[Callable[[], object]]:
        """The same into memory that is used again, where a new array would not do that."""
        return []

    def wait(self, result: Any) -> None:
        if hasattr(result, "block_until_ready"):
            result.block_until_ready()

    def hardware(self) -> str:
        raise NotImplementedError

    def describe(self) -> dict[str, str]:
        versions = {
            name: sys.modules[name].__version__ for name in _PACKAGES if name in sys.modules
        }
        return {
            "hardware": self.hardware(),
            "python": platform.python_version(),
            "pyops": pyops.__version__,
            **versions,
        }


class Cpu(Machine):
    on_cuda = False
    xp = np
    round_seconds = 0.15

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._threads = pyops.get_num_threads()
        self._pool = ThreadPoolExecutor(self._threads)

    def shape(self, case: Case, key: str = "shape") -> tuple[int, ...]:
        first, *rest = case[key]
        return (case.get("cpu_batch", first) if first == case["shape"][0] else first, *rest)

    def random(self, shape: Sequence[int], dtype: str) -> Any:
        if dtype in ("bool", "uint8"):
            return self._rng.integers(0, 2 if dtype == "bool" else 256, shape, np.uint8).view(dtype)
        if "int" in dtype:
            return self.random([*shape[:-1], shape[-1] * np.dtype(dtype).itemsize], "uint8").view(
                dtype
            )
        # A long period is as good as none, and far quicker to make.
        block = self._rng.standard_normal(min(math.prod(shape) + 1, 1_000_003), np.float32).astype(
            dtype
        )
        if block.dtype.kind == "c":
            block.imag = self._rng.standard_normal(block.shape, np.float32)
        values = np.empty(shape, dtype)
        for start in range(0, values.size, block.size):
            part = values.reshape(-1)[start : start + block.size]
            part[...] = block[: part.size]
        return values

    def indices(self, shape: Sequence[int], limit: int) -> Any:
        return self._rng.integers(0, limit, shape)

    def copies(self, size: int) -> list[Callable[[], Any]]:
        return self._copies(size, np.empty_like)

    def copies_in_place(self, size: int) -> list[Callable[[], object]]:
        result = np.ones(size, np.uint8)
        return self._copies(size, lambda source: result)

    def _copies(
        self, size: int, allocate: Callable[[_Bytes], _Bytes]
    ) -> list[Callable[[], object]]:
        source = self.random([size], "uint8")
        step = math.ceil(size / self._threads)
        parts = [slice(start, start + step) for start in range(0, size, step)]

        def on_one_thread() -> _Bytes:
            np.copyto(result := allocate(source), source)
            return result

        def on_all_threads() -> _Bytes:
            result = allocate(source)
            list(self._pool.map(lambda part: np.copyto(result[part], source[part]), parts))
            return result

        return [on_one_thread, on_all_threads]

    def hardware(self) -> str:
        info = Path("/proc/cpuinfo")
        lines = info.read_text().splitlines() if info.exists() else []
        names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
        return f"{names[0] if names else platform.machine()}, {self._threads} threads"


class Cuda(Machine):
    on_cuda = True
    round_seconds = 0.02

    def __init__(self) -> None:
        try:
            import torch
        except ImportError:
            sys.exit("the CUDA cases pass torch tensors; install torch, or use --device cpu")
        self.xp = torch
        torch.manual_seed(0)

    def random(self, shape: Sequence[int], dtype: str) -> Any:
        options = {"dtype": getattr(self.xp, dtype), "device": "cuda"}
        if dtype in ("bool", "uint8"):
            return self.xp.randint(2 if dtype == "bool" else 256, shape, **options)
        if "int" in dtype:
            return self.xp.randint(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, **options)
        return self.xp.randn(shape, **options)

    def indices(self, shape: Sequence[int], limit: int) -> Any:
        return self.xp.randint(limit, shape, device="cuda")

    def copies(self, size: int) -> list[Callable[[], Any]]:
        return [self.random([size], "uint8").clone]

    def wait(self, result: Any) -> None:
        super().wait(result)
        self.xp.cuda.synchronize()

    def hardware(self) -> str:
        return str(self.xp.cuda.get_device_name())


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if there is one")


def machine_for(device: str | None) -> Machine:
    return Cuda() if device == "cuda" or (device is None and pyops.cuda.is_available()) else Cpu()
