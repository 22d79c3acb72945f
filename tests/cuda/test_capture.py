"""Nothing that pyops does on the side spoils the capture of a CUDA graph."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyops
from pyops import cuda

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.cuda

# Each takes a float32 tensor of three cells, and a function that makes an operand from a list.
WITH_HOST_OPERANDS = {
    "a condition": lambda x, make: pyops.where(make([True, False, True]), x, -1.0),
    "a side": lambda x, make: pyops.where(x > 1, x, make([7.0, 8.0, 9.0])),
    "a side of integers": lambda x, make: pyops.where(x > 1, make([7, 8, 9]), x),
    "where_grad": lambda x, make: pyops.where_grad(x, make([True, False, True]), ())[0],
    "abs_grad": lambda x, make: pyops.abs_grad(make([7.0, 8.0, 9.0]), x),
    "indices": lambda x, make: pyops.index_sample(x, make([2, 0, 5]), mode="fill"),
    "many indices": lambda x, make: pyops.index_sample(x, make([2, 0] * 9000), mode="fill"),
    "a table": lambda x, make: pyops.index_sample(make([7.0, 8.0]), x.long(), mode="wrap"),
    "index_sample_grad": lambda x, make: pyops.index_sample_grad(
        x, make([2, 0, 2]), (4,), mode="fill"
    ),
    "lrn_grad": lambda x, make: pyops.lrn_grad(make([7.0, 8.0, 9.0]), x, 3, 1.0, axis=0),
    "a row": lambda x, make: pyops.pad_batch([x, make([7.0]), []]),
    "a constant": lambda x, make: pyops.pad(x, 1, constant=make([5.0, 6.0, 7.0, 8.0, 9.0])),
    "a long constant": lambda x, make: pyops.pad(x, (0, 8997), constant=make([5.0, 6.0] * 4500)),
}


@pytest.mark.parametrize("call", WITH_HOST_OPERANDS.values(), ids=WITH_HOST_OPERANDS)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_list_operand_is_captured_with_the_values_that_it_had(call, requires_grad):
    x = torch.zeros(3, device="cuda", requires_grad=requires_grad)
    lists, graph = [], torch.cuda.CUDAGraph()

    def make(values):
        lists.append(values)
        return values

    call(x, list)  # loads the kernels
    with torch.cuda.graph(graph):
        result = call(x, make)
    for values in lists:
        values.reverse()
    for values in [1.0, -2.0, 3.0], [4.0, 5.0, -1.0]:
        call(x, lambda v: [type(v[0])(1)] * len(v))  # would take the list's memory, were it free
        x.detach().copy_(torch.tensor(values))
        graph.replay()
        assert result.tolist() == call(x, list).tolist()


def _leave_memory_pending():
    """Memory that another library has seen is freed only after a wait for the whole device."""
    cuda.synchronize()
    arrays = [cuda.empty(100 << 20, "u1") for _ in range(3)]
    for array in arrays:
        array.__dlpack__()


@pytest.mark.parametrize("error_mode", ["global", "thread_local"])
def test_another_thread_makes_device_arrays_meanwhile(error_mode):
    x, graph = torch.zeros(3, device="cuda"), torch.cuda.CUDAGraph()
    source, stream = cuda.to_device(np.float32([1, 2, 3])), cuda.Stream()
    pyops.flip(source, stream=stream)
    pyops.flip(x)

    def work():
        cuda.empty(1 << 20, "u1")
        return pyops.flip(source, stream=stream)

    _leave_memory_pending()
    with ThreadPoolExecutor(1) as pool, torch.cuda.graph(graph, capture_error_mode=error_mode):
        first = pyops.flip(x)
        made = pool.submit(work).result()
        result = pyops.pad(first, 1)
    x.copy_(torch.arange(3))
    graph.replay()
    assert result.tolist() == [0, 2, 1, 0, 0]
    assert made.numpy().tolist() == [3, 2, 1]
