"""Which CUDA devices there are."""

import ctypes

from pyops._arguments import as_integer
from pyops._native.status import CudaError, call, fetch


def required_device_count() -> int:
    """Return the number of devices, or raise the reason why there are none."""
    return fetch(ctypes.c_int32, "pyops_cuda_device_count")


def device_count() -> int:
    """Return the number of usable CUDA devices. `pyops.show_config` says why it is 0."""
    try:
        return required_device_count()
    except CudaError:
        return 0


def is_available() -> bool:
    """Return whether there is a usable CUDA device."""
    return device_count() > 0


def checked_device(device: int | None) -> int:
    """Return a device's number; ``None`` stands for the current device."""
    count = required_device_count()
    if device is None:
        return fetch(ctypes.c_int32, "pyops_private_cuda_current_device")
    number = as_integer(device, "device")
    if not 0 <= number < count:
        raise ValueError(f"device is {number}, but CUDA devices go from 0 to {count - 1}")
    return number


def synchronize() -> None:
    """Wait for all work on the current CUDA device."""
    call("pyops_private_cuda_synchronize", checked_device(None))


def device_name(device: int) -> str:
    name = ctypes.create_string_buffer(300)
    call("pyops_private_cuda_device_name", device, name, len(name))
    return name.value.decode()
