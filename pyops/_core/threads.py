"""In a worker of torch's DataLoader, takes one thread by default, as torch does."""

import sys

from pyops._native.library import function


def check_for_worker() -> None:
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    if worker_info is not None and worker_info() is not None:
        function("pyops_private_note_worker_process")()
