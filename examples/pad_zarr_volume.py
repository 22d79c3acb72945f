"""Pads a Zarr volume that is three times the memory limit of its two workers together."""

import sys
import tempfile
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import pyops

SHAPE, CHUNKS, WIDTH = (1536, 512, 512), (64, 128, 256), 4
MODES: Any = "wrap", "reflect", "edge"
WORKERS, MEMORY_LIMIT = 2, 512 << 20


def stripes(z: Any, y: Any, x: Any) -> Any:
    return z * 7.0 + y // 64 * 3 + x % 2


def main() -> None:
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(WORKERS, memory_limit=MEMORY_LIMIT, **options) as cluster,
        Client(cluster),
    ):
        axes = [da.arange(n, chunks=size) for n, size in zip(SHAPE, CHUNKS, strict=True)]
        stripes(axes[0][:, None, None], axes[1][:, None], axes[2]).to_zarr(f"{folder}/volume.zarr")

        volume = da.from_zarr(f"{folder}/volume.zarr")
        padded = pyops.pad(volume, WIDTH, MODES)
        padded.rechunk(CHUNKS).to_zarr(f"{folder}/padded.zarr")

        corner = da.from_zarr(f"{folder}/padded.zarr")[:9, :9, -9:].compute()
    z, y, x = (np.pad(np.arange(n), WIDTH, m) for n, m in zip(SHAPE, MODES, strict=True))
    if not np.array_equal(corner, stripes(z[:9, None, None], y[:9, None], x[-9:])):
        sys.exit("a corner is wrong")
    times = volume.nbytes / (WORKERS * MEMORY_LIMIT)
    print(f"padded {volume.shape} to {padded.shape}: {times:.0f} times the workers' memory")


if __name__ == "__main__":
    main()
