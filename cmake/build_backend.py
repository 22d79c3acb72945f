"""scikit-build-core's backend, which also asks for nvcc where CUDA is wanted and none is found."""

import ctypes
import os
import shutil
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

_TOOLKIT = "cuda-toolkit[nvcc,cudart,cccl]==13.0.*"
_TOOLKIT_NEEDS = 13000


def _driver_version() -> int:
    """Return the CUDA version that the driver supports, or 0 if there is none."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value


def _has_nvcc() -> bool:
    """Look where Cuda.cmake does."""
    homes = os.getenv("CUDA_HOME"), os.getenv("CUDA_PATH"), "/usr/local/cuda", "/opt/cuda"
    places = [f"{home}/bin/nvcc" for home in homes if home]
    return "CUDACXX" in os.environ or any(map(shutil.which, ["nvcc", *places]))


def cuda_requirements() -> list[str]:
    """With an older driver the toolkit would not serve, and CMake says what to do."""
    setting, driver = os.getenv("PYOPS_CUDA", "AUTO"), _driver_version()
    wanted = driver >= _TOOLKIT_NEEDS or (setting == "ON" and driver == 0)
    return [_TOOLKIT] if wanted and setting != "OFF" and not _has_nvcc() else []


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [*build.get_requires_for_build_wheel(config_settings), *cuda_requirements()]


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return [*build.get_requires_for_build_editable(config_settings), *cuda_requirements()]
