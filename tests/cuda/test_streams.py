"""A result never races the work that makes its input."""

import numpy as np
import pytest

import pyops
from pyops import cuda
from tests.cases import CALLS
from tests.support.arrays import random_arrays
from tests.support.libraries import DLPack
from tests.support.memory import Interface

pytestmark = pytest.mark.cuda

COUNT = 1000
FLIPPED = list(range(COUNT))[::-1]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def late_range(torch, stream):
    """A tensor of zeros that becomes 0, 1, 2... after some milliseconds of work on `stream`."""
    x = torch.zeros(COUNT, device="cuda")
    values = torch.arange(float(COUNT), device="cuda")
    pyops.flip(x)  # loading a kernel would wait for the device
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        x.copy_(values)
    values.record_stream(stream)
    return x


class Late:
    """Inputs that get their values only after some milliseconds of work on a side stream."""

    def __init__(self, torch, call):
        self.torch = torch
        self.values = random_arrays((30, 101)).map(lambda a: torch.as_tensor(a, device="cuda"))
        self.expected = call(self.values).tolist()  # loading a kernel would wait for the device
        self.tensors = self.values.map(torch.zeros_like)
        self.side = torch.cuda.Stream()
        torch.cuda.synchronize()

    def write(self, copy):
        with self.torch.cuda.stream(self.side):
            self.torch.cuda._sleep(50_000_000)
            for k, value in enumerate(self.values):
                copy(k, value)

    def write_tensors(self):
        self.write(lambda k, value: self.tensors[k].copy_(value))

    def device_arrays(self):
        arrays = self.tensors.map(lambda tensor: cuda.to_device(tensor.cpu()))
        for array, value in zip(arrays, self.values, strict=True):
            pyops.flip(self.torch.zeros_like(value), (), out=array)
        self.torch.cuda.synchronize()
        self.write(lambda k, value: pyops.flip(value, (), out=arrays[k], stream=self.side))
        return arrays


every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@every_call
def test_torchs_current_stream(call, torch):
    late = Late(torch, call)
    late.write_tensors()
    with torch.cuda.stream(late.side):
        assert call(late.tensors).tolist() == late.expected


@every_call
def test_cupys_current_stream(call, torch):
    cupy = pytest.importorskip("cupy")
    late, side = Late(torch, call), cupy.cuda.Stream(non_blocking=True)
    late.side = torch.cuda.ExternalStream(side.ptr)
    arrays = late.tensors.map(cupy.asarray)
    late.write_tensors()
    with side:
        assert call(arrays).tolist() == late.expected


@every_call
def test_the_stream_that_wrote_a_device_array(call, torch):
    late = Late(torch, call)
    assert call(late.device_arrays()).numpy().tolist() == late.expected


@every_call
def test_two_libraries_in_one_call(call, torch):
    late = Late(torch, call)
    out = torch.zeros_like(call(late.values))
    call(late.device_arrays()._replace(y=late.values.y), out=out)
    assert out.tolist() == late.expected


@every_call
def test_inputs_dropped_while_the_kernel_is_queued(call, torch):
    late = Late(torch, call)
    zeros = late.tensors.map(torch.Tensor.cpu)
    arrays = late.values.map(lambda tensor: cuda.to_device(tensor.cpu()))
    late.write_tensors()
    result = call(arrays, stream=late.side)
    del arrays
    zeros.map(cuda.to_device)  # would take the same memory, had it been freed
    assert result.numpy().tolist() == late.expected


@every_call
def test_capture_and_replay(call, torch):
    late, graph = Late(torch, call), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call(late.tensors)
    graph.replay()
    assert result.tolist() != late.expected
    late.write_tensors()
    with torch.cuda.stream(late.side):
        graph.replay()
        assert result.tolist() == late.expected


@pytest.mark.parametrize("owner", ["handle", "torch", "cupy", "pyops"])
@pytest.mark.parametrize("kind", ["torch", "cupy", "interface"])
def test_the_stream_argument(kind, owner, torch):
    cupy = pytest.importorskip("cupy") if "cupy" in (kind, owner) else None
    if owner in ("cupy", "pyops"):
        stream = cupy.cuda.Stream(non_blocking=True) if owner == "cupy" else cuda.Stream()
        side = torch.cuda.ExternalStream(stream.ptr if owner == "cupy" else stream.handle)
    else:
        side = torch.cuda.Stream()
        stream = side if owner == "torch" else side.cuda_stream
    x = late_range(torch, side)
    given = {"torch": lambda: x, "cupy": lambda: cupy.asarray(x), "interface": lambda: Interface(x)}
    result = pyops.flip(given[kind](), stream=stream)
    side.synchronize()
    assert (result.numpy() if kind == "interface" else result).tolist() == FLIPPED
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


def test_a_producer_that_names_its_stream(torch):
    side = torch.cuda.Stream()
    x = late_range(torch, side)
    result = pyops.flip(Interface(x, version=3, stream=side.cuda_stream))
    assert result.numpy().tolist() == FLIPPED


def test_a_dlpack_producer_on_a_side_stream(torch):
    side = torch.cuda.Stream()
    x = late_range(torch, side)
    with torch.cuda.stream(side):
        assert pyops.flip(DLPack(x)).numpy().tolist() == FLIPPED


@pytest.mark.parametrize("reader", ["numpy", "operator", "other stream", "dlpack"])
def test_a_device_array_follows_the_stream_that_wrote_it(reader, torch):
    side, a = torch.cuda.Stream(), cuda.to_device(np.zeros(COUNT, "f4"))
    pyops.flip(a, ())
    pyops.flip(late_range(torch, side), out=a, stream=side)
    read = {
        "numpy": a.numpy,
        "operator": lambda: pyops.flip(a, ()).numpy(),
        "other stream": lambda: pyops.flip(a, (), stream=cuda.Stream()).numpy(),
        "dlpack": lambda: torch.from_dlpack(a),
    }
    assert read[reader]().tolist() == FLIPPED


def test_a_tensor_on_a_side_stream_into_a_device_array(torch):
    side, out = torch.cuda.Stream(), cuda.to_device(np.zeros(COUNT, "f4"))
    x = late_range(torch, side)
    with torch.cuda.stream(side):
        pyops.flip(x, out=out)
    assert out.numpy().tolist() == FLIPPED


def test_device_arrays_during_capture(torch):
    x = torch.zeros(4, device="cuda")
    dropped, refused = cuda.empty(8, "f4"), cuda.empty(8, "f4")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = pyops.pad(pyops.flip(x), 1, constant=7)
        del dropped
        with pytest.raises(pyops.CudaError, match="during graph capture; pass out="):
            pyops.flip(refused, stream=torch.cuda.current_stream())
    x.copy_(torch.arange(4))
    graph.replay()
    assert result.tolist() == [7, 3, 2, 1, 0, 7]


def test_index_sample_in_a_graph(torch):
    x, index = torch.arange(20_000.0, device="cuda"), torch.zeros(3, dtype=int, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="use mode 'fill'"):
            pyops.index_sample(x, index)
        picked = pyops.index_sample(x, index, mode="fill")
        dx = pyops.index_sample_grad(picked, index, x.shape, mode="fill")
    index.copy_(torch.tensor([2, 2, 99_999]))
    graph.replay()
    assert picked.tolist() == [2, 2, 0]
    assert dx[2] == dx.sum() == 4


def test_a_wide_value_survives_graph_replay(torch):
    x, out = cuda.to_device(np.array([b"a"], "S99")), cuda.empty(2, "S99")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pyops.pad(x, (0, 1), constant=b"wide" * 20, out=out, stream=torch.cuda.current_stream())
    for _ in range(2):
        graph.replay()
    torch.cuda.synchronize()
    assert out.numpy().tolist() == [b"a", b"wide" * 20]


def test_tables_and_constants_survive_graph_replay(torch):
    rows = [torch.zeros(1 + n % 7, device="cuda") for n in range(3000)]
    value, image = torch.zeros((), device="cuda"), torch.zeros(1, 2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batch = pyops.pad_batch(rows, constant=value)
        framed = pyops.pad(image, (0, 1), constant=[3, 4], axes=0)
        means = pyops.pad(batch, (0, 1), "mean", axes=1)
        ramp = pyops.pad(image, (0, 1), "linear_ramp", axes=0)
    pyops.pad_batch(rows[::-1])  # would take the first table's memory, had it been freed
    for fill in 8, 15:
        value.fill_(fill)
        for array in (*rows[:2], image):
            array.fill_(1)
        graph.replay()
        assert batch[:3].tolist() == [[1] + [fill] * 6, [1] * 2 + [fill] * 5, [0] * 3 + [fill] * 4]
        assert means[0, -1] == (1 + 6 * fill) / 7
    assert (framed.tolist(), ramp.tolist()) == ([[1, 1], [3, 4]], [[1, 1], [0, 0]])


def test_a_constant_or_a_batch_does_not_wait_for_the_stream(torch):
    side = torch.cuda.Stream()
    rows = [torch.ones(1 + n % 7, device="cuda") for n in range(3000)]

    def calls(x):
        padded = pyops.pad(x[:2], 1, constant=x[5]), pyops.pad(x[:1], 1, constant=[7, 8, 9])
        return *padded, pyops.pad_batch(rows, constant=x[3])[0]

    with torch.cuda.stream(side):
        calls(torch.zeros(COUNT, device="cuda"))  # loading a kernel would wait for the device
    x = late_range(torch, side)
    with torch.cuda.stream(side):
        torch.cuda._sleep(1_000_000_000)
        results = calls(x)
        assert not side.query()
        assert [r.tolist() for r in results] == [[5, 0, 1, 5], [7, 0, 9], [1] + [3] * 6]


def test_a_batch_is_one_launch_and_one_copy(torch):
    rows = [torch.ones(1 + n % 7, device="cuda") for n in range(3000)]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        pyops.pad_batch(rows)
        torch.cuda.synchronize()
    on_device = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    assert len(on_device) == 2


def test_events(torch):
    stream, other, start, end = cuda.Stream(), cuda.Stream(), cuda.Event(), cuda.Event()
    start.record(stream)
    x = late_range(torch, torch.cuda.ExternalStream(stream.handle))
    end.record(stream)
    other.wait_event(end)
    assert pyops.flip(Interface(x), stream=other).numpy().tolist() == FLIPPED
    assert end.query()
    assert start.elapsed_time(end) > 0


@pytest.mark.parametrize(
    ("stream", "error"), [("fast", TypeError), (1.0, TypeError), (-1, ValueError), (7, ValueError)]
)
def test_bad_streams_are_refused(stream, error):
    with pytest.raises(error, match="stream"):
        pyops.flip(cuda.empty(2, "f4"), stream=stream)
