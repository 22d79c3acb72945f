import os

import hypothesis
import pytest

import pyops
from pyops._native.library import function
from tests.support import libraries, memory

pytest_plugins = ["tests.kernels.reach"]

# JAX would otherwise take most of the GPU's memory at its first use.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# For the tests of sharding.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=250,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--pretend-large",
        action="store_true",
        help="have the CPU share even small arrays among threads, and stream their results",
    )
    parser.addoption(
        "--exact-allocations",
        action="store_true",
        help="for sanitizers: put no guard bytes around arrays, and use no caching allocator",
    )
    parser.addoption("--shard", default="0/1", help="K/N: run every Nth test, from number K")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("--shard").split("/"))
    items[:] = items[first::step]


def pytest_itemcollected(item):
    if item.get_closest_marker("huge"):  # two at once would not fit in memory
        item.add_marker(pytest.mark.xdist_group("huge"))


def pytest_configure(config):
    if config.getoption("--exact-allocations"):
        memory.allocate_exactly()
    function("pyops_private_pretend_large")(config.getoption("--pretend-large"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") is None:
        return
    try:
        pyops.cuda.Event()
    except pyops.CudaError as error:
        if os.environ.get("PYOPS_REQUIRE_CUDA") == "1":
            pytest.fail(f"PYOPS_REQUIRE_CUDA is 1, but {error}", pytrace=False)
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(autouse=True)
def _finish_device_work(request):
    """A fault on the device then shows in the test that caused it."""
    yield
    if request.node.get_closest_marker("cuda") is not None:
        pyops.cuda.synchronize()


def _parameter(value, name, on_cuda):
    return pytest.param(value, id=name, marks=[pytest.mark.cuda] if on_cuda else [])


@pytest.fixture(
    params=[_parameter(memory.Host(), "cpu", False), _parameter(memory.Cuda(), "cuda", True)]
)
def device(request):
    """Each back end, reached in a way that keeps any strides and alignment."""
    return request.param


@pytest.fixture(params=[_parameter(each, each.name, each.on_cuda) for each in libraries.ALL])
def library(request):
    """Each kind of array that pyops takes."""
    if request.param.module:
        pytest.importorskip(request.param.module)
    return request.param


@pytest.fixture(params=[_parameter("cpu", "cpu", False), _parameter("cuda", "cuda", True)])
def place(request):
    """Each device, by the name that torch and JAX give it."""
    return request.param
