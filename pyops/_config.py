"""Settings of the whole library, and a report of them."""

import ctypes

from pyops._arguments import as_integer
from pyops._core.threads import check_for_worker
from pyops._native import library
from pyops._native.devices import device_name, required_device_count
from pyops._native.status import CudaError, call, fetch


def set_num_threads(n: int) -> None:
    """Set the most threads that one CPU call uses, the caller's included.

    Parameters
    ----------
    n : int
        From 1 to 1024. The default is ``PYOPS_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the
        number of cores that the process may run on. In a worker of torch's DataLoader that last
        number is 1.

    Examples
    --------
    >>> before = pyops.get_num_threads()
    >>> pyops.set_num_threads(3)
    >>> pyops.get_num_threads()
    3
    >>> pyops.set_num_threads(before)
    """
    count = as_integer(n, "n")
    if ctypes.c_int32(count).value != count:
        raise ValueError(f"the number of threads is {count}, which is out of range")
    call("pyops_set_num_threads", count)


def get_num_threads() -> int:
    """Return the most threads that one CPU call uses. See `set_num_threads`."""
    check_for_worker()
    return fetch(ctypes.c_int32, "pyops_get_num_threads")


def empty_cache() -> None:
    """Free the host memory that is kept for later results.

    An ndarray of 32 MiB or more reuses the memory of one that was freed within the last second.
    pyops keeps up to ``PYOPS_CACHE_MB`` MiB for that: by default 1/32 of what the process may use.

    Examples
    --------
    >>> pyops.empty_cache()
    """
    library.function("pyops_private_empty_cache")()


def show_config() -> None:
    """Print the version, the CPU's instruction set and threads, and the state of CUDA."""
    isa = ctypes.c_char_p()
    call("pyops_private_cpu_isa", ctypes.byref(isa))
    print(f"pyops {library.VERSION} ({library.PATH})")
    print(f"CPU: {(isa.value or b'').decode()}, {get_num_threads()} threads")
    print(f"CUDA build: {library.text('pyops_private_cuda_build') or 'none'}")
    try:
        for device in range(required_device_count()):
            print(f"CUDA device {device}: {device_name(device)}")
    except CudaError as error:
        print(f"CUDA is unavailable: {error}")
