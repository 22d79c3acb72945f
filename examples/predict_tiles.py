"""Predicts a Zarr volume in overlapping tiles, a few at a time, beside the same with slices."""

import sys
import tempfile
import time

import numpy as np
import zarr
from numpy.typing import NDArray

import pyops

SHAPE, CHUNKS, TILE, STEP, BATCH = (160, 256, 256), (32, 64, 64), 64, 48, 5

Volume = NDArray[np.float32]

_bell = np.exp(-0.5 * np.linspace(-3, 3, TILE, dtype=np.float32) ** 2)
WEIGHT = _bell[:, None, None] * _bell[:, None] * _bell
STARTS = pyops.tile_starts(SHAPE, TILE, STEP)
GROUPS = np.split(STARTS, range(BATCH, len(STARTS), BATCH))


def model(tiles: Volume) -> Volume:
    return tiles * np.float32(2)


def with_pyops(volume: zarr.Array) -> Volume:
    sums, totals = np.zeros((2, 1, *SHAPE), np.float32)
    for starts in GROUPS:
        tiles = model(pyops.crop(volume, starts, (TILE,) * 3))
        pyops.stitch(tiles, starts, sums, "sum", weight=WEIGHT, out=sums)
    weights = np.broadcast_to(WEIGHT, (len(STARTS), *WEIGHT.shape))
    sums /= pyops.stitch(weights, STARTS, totals, "sum", out=totals)
    return np.squeeze(sums)


def with_slices(volume: zarr.Array) -> Volume:
    sums, totals = np.zeros((2, *SHAPE), np.float32)
    for starts in GROUPS:
        boxes = [tuple([slice(k, k + TILE) for k in start]) for start in starts.tolist()]
        tiles = model(np.stack([np.asarray(volume[(0, *box)]) for box in boxes]))
        for box, tile in zip(boxes, tiles, strict=True):
            sums[box] += tile * WEIGHT
            totals[box] += WEIGHT
    sums /= totals
    return np.squeeze(sums)


def main() -> None:
    cells = np.random.default_rng(0).random((1, *SHAPE), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        volume = zarr.create_array(folder, data=cells, chunks=(1, *CHUNKS))
        for predict in with_slices, with_pyops:
            start = time.perf_counter()
            found = predict(volume)
            print(f"{predict.__name__}: {time.perf_counter() - start:.2f} s")
            if not np.allclose(found, model(cells[0]), rtol=1e-4):
                sys.exit("the prediction is wrong")
    print(f"both predict {len(STARTS)} tiles as the whole volume")


if __name__ == "__main__":
    main()
