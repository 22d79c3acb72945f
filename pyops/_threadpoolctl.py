"""Shows the thread pool to threadpoolctl, whichever of the two is imported first."""

import importlib.util
import sys
from typing import Any

from pyops._config import get_num_threads, set_num_threads
from pyops._native.library import VERSION

_NAME = "threadpoolctl"


def _register(module: Any) -> None:
    if not hasattr(module, "register"):  # it came with 3.2
        return

    class Controller(module.LibController):
        user_api = internal_api = "pyops"
        filename_prefixes = ("libpyops",)
        check_symbols = ("pyops_set_num_threads",)

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            set_num_threads(num_threads)

        def get_version(self) -> str:
            return VERSION

    module.register(Controller)


class _Watcher:
    """An import hook for that one module, which has no other way to learn of a library."""

    searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != _NAME or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._loader.exec_module(module)
        _register(module)


def install() -> None:
    if sys.modules.get(_NAME) is not None:
        _register(sys.modules[_NAME])
    else:
        sys.meta_path.insert(0, _Watcher())
