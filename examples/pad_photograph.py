"""Pads a photograph in the index modes, on the CPU and on a GPU if there is one."""

import sys
from typing import Any

import numpy as np
from skimage import data

import pyops

MODES: tuple[Any, ...] = ("constant", "edge", "reflect", "symmetric", "wrap")
WIDTHS = ((40, 40), (100, 600), (0, 0))  # rows, columns, colours; 600 is wider than the picture


def main() -> None:
    photograph = data.astronaut()
    print(f"photograph: {photograph.shape}, {photograph.dtype}")
    for mode in MODES:
        results = {"CPU": pyops.pad(photograph, WIDTHS, mode)}
        if pyops.cuda.is_available():
            results["CUDA"] = pyops.pad(pyops.cuda.to_device(photograph), WIDTHS, mode).numpy()
        for device, result in results.items():
            if not np.array_equal(result, np.pad(photograph, WIDTHS, mode)):
                sys.exit(f"{mode} on {device} differs from numpy.pad")
            print(f"{mode:9} on {device:4}: {result.shape}, equal to numpy.pad")


if __name__ == "__main__":
    main()
