"""A result holds only its own cells, memory stays flat, and a freed tensor is an error."""

import io
import sys
import threading

import numpy as np
import pytest

import pyops
from tests.support.process import run_python


def test_a_saved_tensor_holds_no_other_result():
    torch = pytest.importorskip("torch")
    pyops.flip(torch.full((10 << 20,), 7.0))
    result = pyops.flip(torch.zeros(33 << 18))
    assert result.untyped_storage().nbytes() == result.nbytes
    torch.save(result, file := io.BytesIO())
    assert len(file.getvalue()) < result.nbytes + 10_000


@pytest.mark.parametrize("kept", [0, 1100])
def test_a_view_of_a_storage_that_has_shrunk_is_refused(kept, place):
    torch = pytest.importorskip("torch")
    base = torch.ones(2000, device=place)
    view, other = base[1000:], torch.ones(1000, device=place)
    calls = [
        lambda: pyops.flip(view),
        lambda: pyops.flip(view[:500:2]),
        lambda: pyops.abs(other, out=view),
        lambda: pyops.pad_batch([other, view]),
    ][: 3 if kept else None]
    for call in calls * 3:
        call()
    base.untyped_storage().resize_(kept * 4)
    for call in calls:
        with pytest.raises((TypeError, RuntimeError), match=r"no memory of its own|out of bounds"):
            call()


def test_lists_that_another_thread_changes():
    rows, is_done = [[1] * 50 for _ in range(20)], threading.Event()

    def change():
        while not is_done.is_set():
            for row in rows:
                (
                    row.clear(),
                    row.extend([int("1001") - 1000] * 900),
                    row.__delitem__(slice(50, None)),
                )

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    (thread := threading.Thread(target=change)).start()
    try:
        found = {cell for _ in range(2000) for cell in np.unique(pyops.pad_batch(rows)).tolist()}
    finally:
        is_done.set(), thread.join(), sys.setswitchinterval(interval)
    assert found <= {0, 1}


WORKERS = """
import ctypes, torch, pyops
from pyops._native.status import fetch
class Threads(torch.utils.data.Dataset):
    def __len__(self):
        return 1
    def __getitem__(self, k):
        pyops.flip(torch.ones(3))
        return fetch(ctypes.c_int32, "pyops_get_num_threads")  # as the kernels see it
pyops.flip(torch.ones(3)), pyops.flip(torch.ones(3))
loader = torch.utils.data.DataLoader(Threads(), num_workers=1, multiprocessing_context="fork")
first = next(iter(loader)).item()
pyops.set_num_threads(3)
print(first, next(iter(loader)).item())
"""


@pytest.mark.parametrize(
    ("variables", "expected"), [({}, "1 3"), ({"PYOPS_NUM_THREADS": "2"}, "2 3")]
)
def test_a_dataloaders_worker_takes_one_thread_unless_more_are_set(variables, expected):
    pytest.importorskip("torch")
    assert run_python(WORKERS, **variables) == expected
