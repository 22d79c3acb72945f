"""Prints the build, instruction set, threads and devices, or where the C files are."""

import argparse
from pathlib import Path

import pyops
from pyops._native.library import PATH

_FOLDERS = {"cmake-dir": "lib/cmake/pyops", "pkgconfig-dir": "lib/pkgconfig"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pyops", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    for flag, folder in _FOLDERS.items():
        choice.add_argument(
            f"--{flag}", dest="folder", action="store_const", const=folder, help=f"print {folder}"
        )
    folder = parser.parse_args().folder
    if folder is None:
        pyops.show_config()
    else:
        print(Path(PATH).parents[1] / folder)


if __name__ == "__main__":
    main()
