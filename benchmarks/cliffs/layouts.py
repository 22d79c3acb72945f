"""Seeded random cases, for layouts that nobody tuned for."""

import math
import random
from collections.abc import Callable

import numpy as np

from tests.support.workload import Case

# The bytes that a case reads and writes: several times what the caches hold.
CUDA_BYTES, CPU_BYTES = 600 << 20, 128 << 20

INDEX_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
MOVED = ["uint8", "float16", "float32", "float64", "complex128"]
FLOATS = ["float16", "float32", "float32", "float64"]
SIGNED = ["float16", "float32", "float64", "complex64", "complex128"]


def _size(dtype: str) -> int:
    return np.dtype(dtype).itemsize


class _Generator(random.Random):
    """An operator's method returns its case's fields, and the bytes that one item moves.

    An item is one index along the first axis, which is left out of the shapes until it is known.
    """

    def between(self, low: int, high: int) -> int:
        """As likely in any one octave as in another."""
        return int(math.exp(self.uniform(math.log(low), math.log(high + 1))))

    def array(self, dtypes: list[str], kinds: list[str]) -> tuple[Case, list[int]]:
        """Returns the case so far, and its spatial axes."""
        kind = self.choice(kinds)
        case: Case = {
            "dtype": self.choice(dtypes),
            "slice": self.choice([None, None, "offset", "rows"]),
        }
        plane = [self.between(3, 300), self.between(3, 300)]
        if kind == "rows":
            return case | {"shape": [self.between(2, 100_000)]}, [1]
        if kind == "volumes":
            return case | {"shape": [self.between(4, 100) for _ in range(3)]}, [1, 2, 3]
        if kind == "pixels":
            image = [self.between(16, 2000), self.between(16, 2000), 3]
            return case | {"dtype": "uint8", "shape": image}, [1, 2]
        shape = [self.between(3, 128), *plane]
        if kind == "channels last":
            return case | {"shape": shape, "channels_last": True, "slice": None}, [2, 3]
        return case | {"shape": shape}, [2, 3]

    def any_array(self, dtypes: list[str]) -> tuple[Case, list[int]]:
        kinds = ["rows", "rows", "planes", "planes", "volumes", "channels last"]
        return self.array(dtypes, kinds + ["pixels"] * ("uint8" in dtypes))

    def pad(self, dtypes: list[str] = MOVED) -> tuple[Case, float]:
        case, axes = self.any_array(dtypes)
        mode = self.choice(INDEX_MODES)
        # The gradient of a wide constant pad would skip most of the bytes that it is credited with.
        is_wide = self.random() < 0.25 and (dtypes is MOVED or mode != "constant")
        pads = [[0, 0] for _ in range(len(case["shape"]) + 1)]
        for axis in axes:
            most = 2 * case["shape"][axis - 1] if is_wide and len(axes) < 3 else 4
            pads[axis] = [self.randint(0, most), self.randint(1, most)]
        padded = [n + sum(pair) for n, pair in zip(case["shape"], pads[1:], strict=True)]
        cells = math.prod(case["shape"]) + math.prod(padded)
        return case | {"pads": pads, "mode": mode}, cells * _size(case["dtype"])

    def pad_grad(self) -> tuple[Case, float]:
        return self.pad(FLOATS)

    def flip(self) -> tuple[Case, float]:
        case, _ = self.any_array(MOVED)
        rank = len(case["shape"]) + 1
        axes = sorted({self.randrange(1, rank), self.randrange(rank)})
        return case | {"axis": axes}, 2 * math.prod(case["shape"]) * _size(case["dtype"])

    def broadcast(self, case: Case) -> list[int]:
        """With the first axis, as -1."""
        is_whole = self.random() < 0.4
        return [n if is_whole or self.random() < 0.5 else 1 for n in [-1, *case["shape"]]]

    def where(self) -> tuple[Case, float]:
        case, _ = self.any_array(MOVED)
        cond, other = self.broadcast(case), self.choice([None, self.broadcast(case)])
        cells = 2 * math.prod(case["shape"]) + max(-math.prod(other or [0]), 0)
        moved = cells * _size(case["dtype"]) + max(-math.prod(cond), 0)
        return case | {"cond": cond, "other": other, "scalar": 100}, moved

    def where_grad(self) -> tuple[Case, float]:
        case, moved = self.where()
        dtype = self.choice(FLOATS)
        return case | {"dtype": dtype}, moved * _size(dtype) / _size(case["dtype"])

    def abs(self, arrays: int = 2) -> tuple[Case, float]:
        case, _ = self.any_array(SIGNED)
        cells = arrays - 0.5 * ("complex" in case["dtype"])
        return case, cells * math.prod(case["shape"]) * _size(case["dtype"])

    def abs_grad(self) -> tuple[Case, float]:
        return self.abs(3)

    def index_sample(self, dtypes: list[str] = MOVED) -> tuple[Case, float]:
        case, _ = self.array(dtypes, ["rows"])
        (width,), size = case["shape"], _size(case["dtype"])
        picks = self.between(max(width // 100, 1), 2 * width)
        read = min(width * size, picks * 32) if dtypes is MOVED else width * size
        return case | {"picks": picks}, read + picks * (size + 8)

    def index_sample_grad(self) -> tuple[Case, float]:
        return self.index_sample(FLOATS)

    def lrn(self, arrays: int = 2) -> tuple[Case, float]:
        case, _ = self.array(["float16", "float32", "float32"], ["planes", "channels last"])
        case["shape"][0] = self.between(3, 512)
        case["shape"][1:] = [min(n, 112) for n in case["shape"][1:]]
        moved = arrays * math.prod(case["shape"]) * _size(case["dtype"])
        return case | {"window": self.randint(3, 11), "channel_axis": 1}, moved

    def lrn_grad(self) -> tuple[Case, float]:
        return self.lrn(3)


def random_cases(seed: int, count: int = 220) -> list[Case]:
    """The operators take turns."""
    generator = _Generator(seed)
    operators = [
        *("pad", "pad_grad", "flip", "where", "where_grad", "abs", "abs_grad"),
        *("index_sample", "index_sample_grad", "lrn", "lrn_grad"),
    ]
    cases: list[Case] = []
    while len(cases) < count:
        operator = operators[len(cases) % len(operators)]
        make: Callable[[], tuple[Case, float]] = getattr(generator, operator)
        case, item_bytes = make()
        if item_bytes > CPU_BYTES / 3:
            continue
        items = round(CUDA_BYTES / item_bytes)
        case["shape"] = [items, *case["shape"]]
        for key in "cond", "other":
            if case.get(key) and case[key][0] == -1:
                case[key][0] = items
        name = f"{operator.replace('_', '-')}-{len(cases)}"
        batch = round(CPU_BYTES / item_bytes)
        cases.append({"name": name, "op": operator, "size": "large", "cpu_batch": batch, **case})
    return cases
