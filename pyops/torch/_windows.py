"""What the modules that draw a random window from each sample have in common."""

import pickle
import sys
from collections.abc import Sequence
from itertools import chain
from multiprocessing.reduction import ForkingPickler
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import get_worker_info

from pyops._arguments import as_integer, as_items, as_real, as_shape, per_axis
from pyops._arrays.kind import HostArray
from pyops._bridges.torch.terms import moved
from pyops._core.options import plain
from pyops._ops.lists import only_picked

#: A batch, or a list of tensors, ndarrays or Pillow images.
Input: TypeAlias = Tensor | HostArray | Sequence[object]
Sources: TypeAlias = Tensor | HostArray | list[Tensor | HostArray]
Values: TypeAlias = float | Sequence[float] | Tensor | None


class Windows(NamedTuple):
    """The windows of a batch. Each field has a row for each, and a column for each of `axes`."""

    start: Tensor
    extent: Tensor
    flip: Tensor


Windows.__module__ = "pyops.torch"


def frozen(value: object, name: str) -> object:
    """Make an option plain numbers, which no cast or move of a model changes."""
    given = plain(value.detach() if isinstance(value, Tensor) else value, name)
    return (
        tuple([frozen(each, name) for each in given]) if isinstance(given, (list, tuple)) else given
    )


def _as_array(item: object, number: int) -> Tensor | HostArray:
    if isinstance(item, (Tensor, np.ndarray)):
        return item
    if not isinstance(item, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        kind = type(item).__name__
        raise TypeError(
            f"input[{number}] is a {kind}; expected a tensor, an ndarray or a Pillow image"
        )
    if getattr(item, "mode", "") in ("P", "PA"):
        raise ValueError(
            f"input[{number}] has a palette; pass its .convert('RGB'), or its labels as an array"
        )
    return np.asarray(item)


class RandomWindows(nn.Module):
    def __init__(
        self,
        size: int | Sequence[int],
        axes: Sequence[int] | None,
        flip: float | Sequence[float],
        mean: Values,
        std: Values,
        dtype: torch.dtype | None,
        permute: Sequence[int] | None,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        named = None if axes is None else as_items(plain(axes, "axes"))
        self.axes = None if named is None else tuple([as_integer(each, "axes") for each in named])
        count = len(self.cut_axes)
        self.size = as_shape(per_axis(plain(size, "size"), count, "size"), "size")
        given = plain(flip, "flip")
        chances = given if isinstance(given, (list, tuple)) else [0] * (count - 1) + [given]
        self.flip = tuple([as_real(each, "flip") for each in per_axis(chances, count, "flip")])
        if not all(0 <= each <= 1 for each in self.flip):
            raise ValueError(f"flip is {flip!r}; expected probabilities from 0 to 1")
        self.mean, self.std = frozen(mean, "mean"), frozen(std, "std")
        if (np.asarray(self.std) == 0).any():
            raise ValueError(f"std is {self.std!r}; a cell cannot be divided by 0")
        self.dtype, self.generator = dtype, generator
        self.permute = cast(Sequence[int] | None, frozen(permute, "permute"))

    def __init_subclass__(cls) -> None:
        # A spawned worker cannot open a generator that multiprocessing has pickled in its own way.
        ForkingPickler.register(cls, lambda module: (pickle.loads, (pickle.dumps(module),)))

    #: The seed of the DataLoader's worker that `generator` has been combined with.
    _worker_seed: int | None = None

    @property
    def cut_axes(self) -> tuple[int, ...]:
        return (-2, -1) if self.axes is None else self.axes

    def draw(self, input: Input, samples: Tensor | None = None) -> Windows:
        """Return the windows for `forward`, so that another module can cut the labels alike."""
        return self._draw(*self._sources(input, samples))

    def forward(
        self, input: Input, samples: Tensor | None = None, *, windows: Windows | None = None
    ) -> Tensor:
        """`samples` picks the batch from a whole data set. On a GPU it is clamped, not checked."""
        sources, samples = self._sources(input, samples)
        windows = (
            self._draw(sources, samples) if windows is None else self._given(Windows(*windows))
        )
        # NumPy has no bfloat16, which is computed in float32 in any case.
        is_tensor = isinstance(sources[0] if isinstance(sources, list) else sources, Tensor)
        dtype = self.dtype if is_tensor or self.dtype is not torch.bfloat16 else torch.float32
        result = self._cut(
            sources,
            windows,
            axes=self.cut_axes,
            samples=samples,
            flip=windows.flip,
            mean=self.mean,
            std=self.std,
            dtype=dtype,
            permute=self.permute,
        )
        return result if isinstance(result, Tensor) else torch.from_numpy(result).to(self.dtype)

    def _boxes(
        self, extents: Sequence[int] | Tensor, count: int, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """Return the starts and the extents. A list's own `extents` have a row for each window."""
        raise NotImplementedError

    def _given(self, windows: Windows) -> Windows:
        """Return the caller's windows, if this module can cut them."""
        return windows

    def _cut(self, sources: Sources, windows: Windows, **options: object) -> Tensor | HostArray:
        raise NotImplementedError

    def _draws(self, device: torch.device) -> dict[str, object]:
        """The keywords of torch's random functions. The compiler takes no generator, even None."""
        if self.generator is None:
            return {"device": device}
        worker = get_worker_info()
        if worker is not None and worker.seed != self._worker_seed:
            # Each worker of each epoch starts with a copy of the same generator.
            own = torch.randint(2**62, (), device=device, generator=self.generator).item()
            self.generator.manual_seed((own + worker.seed) % 2**64)
            self._worker_seed = worker.seed
        return {"device": device, "generator": self.generator}

    def _sources(self, input: Input, samples: Tensor | None) -> tuple[Sources, Tensor | None]:
        if isinstance(input, (Tensor, np.ndarray)):
            if self.axes is None and input.ndim == 3:
                raise ValueError(
                    f"input has shape {tuple(input.shape)}, which may be one image or a batch; "
                    "pass input[None] for one image, or axes=(1, 2) for a batch of planes"
                )
            self._require_layout(tuple(input.shape), "input")
            return input, samples
        if not isinstance(input, (list, tuple)):
            raise TypeError(
                f"input has type {type(input).__name__}; expected a batch, or a list of samples"
            )
        if not input:
            raise ValueError("input is an empty list")
        picks: object = samples
        if samples is not None and not torch.compiler.is_compiling():
            input, picks = only_picked(input, samples, not getattr(samples, "is_cuda", False), None)
        sources = [_as_array(item, k) for k, item in enumerate(input)]
        self._require_layout((1, *sources[0].shape), "a batch of input[0]")
        return sources, cast(Tensor | None, picks)

    def _require_layout(self, shape: tuple[int, ...], name: str) -> None:
        if any(not 0 < axis + len(shape) * (axis < 0) < len(shape) for axis in self.cut_axes):
            raise ValueError(
                f"{name} has shape {shape}; expected a batch axis, and the axes {self.cut_axes}"
            )
        if (
            self.axes is None
            and len(shape) > 3
            and shape[-1] <= 4
            and shape[-1] < self.size[-1]
            and shape[1] > 4
        ):
            raise ValueError(
                f"{name} has shape {shape}, which looks channels-last; give axes=(1, 2) for that, "
                "or axes=(-2, -1) to cut the last two all the same"
            )

    def _draw(self, sources: Sources, samples: Tensor | None) -> Windows:
        first = sources[0] if isinstance(sources, list) else sources
        device = first.device if isinstance(first, Tensor) else torch.device("cpu")
        device = device if self.generator is None else self.generator.device
        picked = sources if samples is None else samples
        count = picked.shape[0] if isinstance(picked, Tensor) else len(picked)
        if isinstance(sources, list):
            extents = self._extents(sources, samples, device)
        else:
            extents = [sources.shape[axis] for axis in self.cut_axes]
        start, extent = self._boxes(extents, count, device)
        if not (self.training and any(self.flip)):
            return Windows(start, extent, torch.zeros_like(start, dtype=torch.bool))
        draws = torch.rand((count, len(self.flip)), **self._draws(device))
        flips = [draws[:, k] < chance for k, chance in enumerate(self.flip)]
        return Windows(start, extent, torch.stack(flips, 1))

    def _extents(
        self, sources: list[Tensor | HostArray], samples: Tensor | None, device: torch.device
    ) -> Tensor:
        shapes = [each.shape for each in sources]
        for k, shape in enumerate(shapes):
            if len(shape) != len(shapes[0]):
                raise ValueError(
                    f"input[{k}] has shape {tuple(shape)}, but input[0] has {tuple(shapes[0])}"
                )
        axes = [axis - (axis > 0) for axis in self.cut_axes]
        if torch.compiler.is_compiling():
            extents = torch.tensor([[each[k] for k in axes] for each in shapes], device=device)
        else:
            table = np.fromiter(chain.from_iterable(shapes), np.int64).reshape(len(shapes), -1)
            extents = moved(torch.from_numpy(table.take(axes, 1)), device, None)
        if samples is None:
            return extents
        count = len(shapes)
        return extents[torch.as_tensor(samples).to(device).long().clamp(-count, count - 1)]
