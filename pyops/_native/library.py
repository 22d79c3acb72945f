"""Finds and loads the shared library."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import cast

from pyops._native.prototypes import PROTOTYPES

VERSION = "0.3.0"


def _find() -> str:
    # In a checkout, and in an editable install, this package's own folder holds no library.
    own_folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    for folder in (own_folder, *(os.path.join(entry, "pyops") for entry in sys.path)):
        path = os.path.abspath(os.path.join(folder, "lib", "libpyops.so"))
        if os.path.isfile(path):
            return path
    raise ImportError("libpyops.so was not found; build it with `pip install .` in the checkout")


def _load(path: str) -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(path)
        number = loaded.pyops_version()
    except (OSError, AttributeError) as error:
        raise ImportError(f"{path} cannot be used ({error}); install pyops again") from error
    version = f"{number // 10000}.{number // 100 % 100}.{number % 100}"
    if version != VERSION:
        raise ImportError(f"{path} is version {version}, not {VERSION}; install pyops again")
    return loaded


PATH = _find()
_library = _load(PATH)


@functools.cache
def function(name: str) -> Callable[..., int]:
    """Return a C function with its prototype set. Calling it releases the GIL."""
    try:
        bound = _library[name]
    except AttributeError:
        message = f"{PATH} has no {name}, so it is from another build; install pyops again"
        raise ImportError(message) from None
    bound.restype, bound.argtypes = PROTOTYPES[name]  # type: ignore[assignment]
    return bound


def text(name: str) -> str:
    """Call a C function that takes nothing and returns a string."""
    return cast(bytes, function(name)()).decode(errors="replace")
