"""Seeded random calls on views and mixed dtypes, with those of NumPy and torch."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

import pyops
from benchmarks.cliffs.listed import Cliff, Shape
from benchmarks.machines import Machine

CPU_CELLS, CUDA_CELLS = 2_000_000, 24_000_000
DTYPES = ["uint8", "int32", "int64", "float16", "float32", "float32", "float64"]

#: What a view takes of an axis, and the length that the axis needs to leave `n`.
CUTS: dict[str, tuple[slice, Callable[[int], int]]] = {
    ":": (slice(None), lambda n: n),
    "1:": (slice(1, None), lambda n: n + 1),
    "::2": (slice(None, None, 2), lambda n: 2 * n),
}


class _Calls(random.Random):
    def __init__(self, seed: str, machine: Machine) -> None:
        super().__init__(seed)
        self.machine = machine
        rank, cells = self.randint(2, 4), CUDA_CELLS if machine.on_cuda else CPU_CELLS
        lengths = [round(2 ** self.uniform(1.5, 17 / (rank - 1))) for _ in range(rank - 1)]
        self.shape: Shape = tuple(self.sample([*lengths, cells // math.prod(lengths)], rank))
        self.order = self.sample(range(rank), rank)
        self.axis = self.randrange(rank)

    def view(self, dtype: str, may_broadcast: bool = False) -> tuple[str, object]:
        """Return a description and a view. Most views of one call have the same order in memory."""
        rank = len(self.shape)
        order = self.order if self.random() < 0.7 else self.sample(range(rank), rank)
        lengths = [1 if may_broadcast and self.random() < 0.2 else self.shape[k] for k in order]
        cuts = self.choices(list(CUTS), [5, 2, 1], k=rank)
        whole = [CUTS[cut][1](n) for cut, n in zip(cuts, lengths, strict=True)]
        part = self.machine.random(whole, dtype)[tuple(CUTS[cut][0] for cut in cuts)]
        text = f"{dtype} {'x'.join(map(str, whole))}[{', '.join(cuts)}] to {order}"
        return text, self.machine.xp.moveaxis(part, list(range(rank)), order)

    def abs(self) -> Cliff:
        text, x = self.view(self.choice([*DTYPES[1:], "complex64"]))
        return Cliff(f"abs of {text}", [x], pyops.abs, np.abs, torch.abs)

    def flip(self) -> Cliff:
        text, x = self.view(self.choice(DTYPES))
        return Cliff(
            f"flip {self.axis} of {text}",
            [x],
            lambda x: pyops.flip(x, self.axis),
            lambda x: np.flip(x, self.axis).copy("K"),
            lambda x: torch.flip(x, [self.axis]),
        )

    def roll(self) -> Cliff:
        text, x = self.view(self.choice(DTYPES))
        return Cliff(
            f"roll {self.axis} of {text}",
            [x],
            lambda x: pyops.roll(x, 2, self.axis),
            lambda x: np.roll(x, 2, self.axis),
            lambda x: torch.roll(x, 2, self.axis),
        )

    def transpose(self) -> Cliff:
        text, x = self.view(self.choice(DTYPES))
        axes = self.sample(self.order, len(self.order))
        return Cliff(
            f"transpose {axes} of {text}",
            [x],
            lambda x: pyops.transpose(x, axes),
            lambda x: x.transpose(axes).copy(),
            lambda x: x.permute(axes).clone(memory_format=torch.contiguous_format),
        )

    def pad(self) -> Cliff:
        text, x = self.view(self.choice(DTYPES))
        widths = [(self.randrange(3), self.randrange(3)) for _ in self.shape]
        return Cliff(
            f"pad {widths} of {text}",
            [x],
            lambda x: pyops.pad(x, widths),
            lambda x: np.pad(x, widths),
            lambda x: torch.nn.functional.pad(x, sum(reversed(widths), ())),
        )

    def where(self) -> Cliff:
        # The pairs that NumPy and torch promote alike.
        family = self.choice([["uint8", "int32", "int64"], ["uint8", *DTYPES[3:]]])
        dtypes = self.choice(["bool", "bool", "bool", "uint8"]), *self.choices(family, k=2)
        texts, inputs = zip(*map(self.view, dtypes, [True, False, True]), strict=True)
        return Cliff(
            f"where of {'; '.join(texts)}",
            list(inputs),
            pyops.where,
            np.where,
            lambda condition, x, y: torch.where(condition.bool(), x, y),
        )

    def index_sample(self) -> Cliff:
        text, x = self.view(self.choice(DTYPES))
        lengths = [n if self.random() < 0.6 else 1 for n in self.shape]
        lengths[self.axis] = picks = math.ceil(self.shape[self.axis] * self.uniform(0.2, 1.5))
        full = [picks if k == self.axis else n for k, n in enumerate(self.shape)]
        return Cliff(
            f"index_sample {self.axis} by {lengths} of {text}",
            [x, self.machine.indices(lengths, self.shape[self.axis])],
            partial(pyops.index_sample, axis=self.axis, mode="fill"),
            lambda x, index: np.take_along_axis(x, index, self.axis),
            lambda x, index: torch.gather(x, self.axis, index.expand(full)),
        )


def random_cliffs(seed: int, count: int, machine: Machine) -> Iterator[Cliff]:
    """The operators take turns. A call's number stands first in its name."""
    kinds = ["abs", "flip", "roll", "transpose", "pad", "where", "where", "index_sample"]
    for k in range(count):
        cliff: Cliff = getattr(_Calls(f"{seed} {k}", machine), kinds[k % len(kinds)])()
        yield cliff._replace(name=f"{k} {cliff.name}")
