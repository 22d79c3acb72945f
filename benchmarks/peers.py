"""Other libraries' ways to run a workload."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pyops
from benchmarks.machines import Machine
from tests.support.workload import Function, Workload

#: Returns the call to time, or None if the peer has no such operator on this machine.
Peer = Callable[[Workload, Machine], Callable[[], Any] | None]


def _numpy(work: Workload, machine: Machine) -> Callable[[], Any] | None:
    if work.with_numpy is None or machine.on_cuda:
        return None
    return partial(work.with_numpy, np, *work.inputs)


def _cupy(work: Workload, machine: Machine) -> Callable[[], Any] | None:
    if work.with_numpy is None or not machine.on_cuda:
        return None
    import cupy

    return partial(work.with_numpy, cupy, *map(cupy.from_dlpack, work.inputs))


def _torch(work: Workload, machine: Machine, compiled: bool = False) -> Callable[[], Any] | None:
    if work.with_torch is None:
        return None
    import torch

    with_torch = work.with_torch
    function = partial(with_torch, torch)
    if compiled:
        torch.compiler.reset()
        function = torch.compile(lambda *inputs: with_torch(torch, *inputs), dynamic=False)
    return partial(function, *map(torch.as_tensor, work.inputs))


def under_jit(function: Function, work: Workload, machine: Machine) -> Callable[[], object]:
    """Return the jitted call of a function on the inputs, as JAX's arrays."""
    import jax

    jax.config.update("jax_enable_x64", True)
    if machine.on_cuda:
        inputs = [jax.dlpack.from_dlpack(array) for array in work.inputs]
    else:
        inputs = [jax.device_put(array, jax.devices("cpu")[0]) for array in work.inputs]
    return partial(jax.jit(function), *inputs)


def _jax(work: Workload, machine: Machine) -> Callable[[], Any] | None:
    function = work.with_jax or work.with_numpy
    if function is None:
        return None
    import jax

    return under_jit(partial(function, jax.numpy), work, machine)


def _onnx_runtime(work: Workload, machine: Machine) -> Callable[[], Any] | None:
    node = work.with_onnx
    if node is None or machine.on_cuda:
        return None
    import onnx
    import onnxruntime

    helper = onnx.helper
    feeds = {f"input{k}": array for k, array in enumerate(work.inputs)}
    constants = {f"constant{k}": np.asarray(value) for k, value in enumerate(node.constants)}
    graph = helper.make_graph(
        [helper.make_node(node.op_type, [*feeds, *constants], ["result"], **node.attributes)],
        "case",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feeds.items()
        ],
        [helper.make_empty_tensor_value_info("result")],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = pyops.get_num_threads()
    options.log_severity_level = 4
    runner = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda: runner.run(None, feeds)[0]


def _cudnn(work: Workload, machine: Machine) -> Callable[[], Any] | None:
    return work.with_cudnn(*work.inputs) if work.with_cudnn and machine.on_cuda else None


PEERS: dict[str, Peer] = {
    "numpy": _numpy,
    "cupy": _cupy,
    "torch": _torch,
    "torch.compile": partial(_torch, compiled=True),
    "jax.jit": _jax,
    "onnxruntime": _onnx_runtime,
    "cudnn": _cudnn,
}

#: On a CPU these write into memory that they keep between calls, and so take no page faults.
REUSE_MEMORY = {"onnxruntime", "dali"}
