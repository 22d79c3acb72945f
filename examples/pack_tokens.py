"""Trains a small model on token lists, with its feed-forward layers on the real tokens alone.

Each row is a prompt that is padded on the left and a completion that is padded on the right, so a
mask says where the tokens are. Attention needs rows of one length, so the tokens are unpacked for
it and packed again after it. With every layer on the padded batch, the model gives the same loss.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

import pyops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, LONGEST, WIDTH, STEPS = (64, 512, 512, 10) if DEVICE == "cuda" else (16, 96, 128, 3)
WORDS, HEADS, LAYERS = 1000, 4, 2

Rearrange = Callable[[Tensor], Tensor]


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor, mask: Tensor, to_rows: Rearrange, from_rows: Rearrange) -> Tensor:
        heads = to_rows(self.project(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        attended = nn.functional.scaled_dot_product_attention(
            query, key, value, mask[:, None, None]
        )
        x = x + from_rows(attended.transpose(1, 2).flatten(2))
        change: Tensor = self.feed_forward(x)
        return x + change


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.position = nn.Embedding(WORDS, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.layers = nn.ModuleList([Layer() for _ in range(LAYERS)])

    def forward(self, ids: Tensor, mask: Tensor, total: int, packs: bool) -> Tensor:
        """Return the mean of each row's tokens."""

        # With the total given and no check, nothing here waits for a GPU.
        def to_rows(x: Tensor) -> Tensor:
            return pyops.unpack(x, mask=mask, check=False) if packs else x

        def from_rows(x: Tensor) -> Tensor:
            return pyops.pack(x, total=total, mask=mask, check=False) if packs else x

        if packs:
            ids, offsets = pyops.pack(ids, total=total, mask=mask, return_offsets=True, check=False)
            positions = pyops.sequence_positions(offsets.diff(), total, check=False)
        else:
            positions = (mask.cumsum(1) - 1).clamp(min=0)
        x: Tensor = self.embedding(ids) + self.position(positions)
        for layer in self.layers:
            x = layer(x, mask, to_rows, from_rows)
        if packs:
            return pyops.segment_reduce(x, reduce="mean", offsets=offsets, check=False)
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def train(ids: Tensor, mask: Tensor, packs: bool) -> tuple[float, float]:
    """Return the last loss, and the seconds that a step took."""
    torch.manual_seed(0)
    model = Model().to(DEVICE)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    batch = ids.to(DEVICE), mask.to(DEVICE), int(mask.sum())
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = model(*batch, packs).square().mean()
        loss.backward()
        optimiser.step()
        last = loss.item()  # waits for the device
        times.append(time.perf_counter() - start)
    return last, min(times)


def main() -> None:
    rng = np.random.default_rng(0)
    prompts, completions = [
        [rng.integers(1, WORDS, count).tolist() for count in rng.geometric(8 / LONGEST, BATCH)]
        for _ in range(2)
    ]
    left = pyops.pad_batch(prompts, LONGEST // 2, side="before", trim="after")
    ids = torch.from_numpy(np.hstack([left, pyops.pad_batch(completions, LONGEST // 2)]))
    mask = ids != 0
    print(f"{mask.float().mean():.0%} of the padded batch is real tokens")
    losses = []
    for name in "padded", "packed":
        loss, seconds = train(ids, mask, name == "packed")
        print(f"{name} on {DEVICE}: loss {loss:.4f}, {seconds * 1e3:.1f} ms a step")
        losses.append(loss)
    if not np.isclose(losses[0], losses[1], rtol=1e-3):
        sys.exit("the losses differ")
    print("the losses agree")


if __name__ == "__main__":
    main()
