"""An exported program holds only standard operators, and gives the values of an eager call."""

import io

import numpy as np
import pytest

from tests import cases
from tests.bridges.test_agreement import all_at_once, chosen_samples, facts
from tests.bridges.test_torch_tracing import Calling
from tests.support.arrays import Arrays, Traced, random_arrays

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::torch.jit.TracerWarning"
)


def traced_if_standard(case, function, tensors):
    """An operator without a gradient may have no standard form."""
    try:
        return torch.jit.trace(Calling(function), tuple(tensors), check_trace=False)
    except NotImplementedError as error:
        if case.differentiable or "standard operators" not in str(error):
            raise
        return None


def assert_close(case, actual, eager):
    """torch's own operators do not all keep the bits of a NaN."""
    case.compare(*[each.masked_fill(each.isnan(), 1).cpu().numpy() for each in (actual, eager)])


@pytest.mark.parametrize("case", cases.ALL, ids=lambda case: case.name)
def test_each_sample_in_standard_operators(case, place):
    for sample in chosen_samples(case):
        function, tensors = all_at_once(case, [sample], place)
        if traced := traced_if_standard(case, function, tensors):
            assert "pyops::" not in str(traced.inlined_graph)
            (actual,), (eager,) = traced(*tensors), function(*tensors)
            assert facts(actual) == facts(eager), sample
            assert_close(case, actual, eager)


def every_call():
    """One module of all the calls that have a gradient, and two sets of inputs."""
    calls = [cases.CALLS[name] for name in cases.calls_of(lambda case: case.differentiable)]
    module = Calling(lambda *tensors: tuple([call(Traced(*tensors)) for call in calls])).eval()
    return module, *(tuple(random_arrays((3, 7), seed=k).map(torch.as_tensor)) for k in (0, 1))


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    import pyops.torch  # noqa: F401

    module, example, other = every_call()
    program = torch.export.export(module, example, strict=strict)
    assert not [node for node in program.graph.nodes if "pyops" in str(node.target)]
    torch.testing.assert_close(program.module()(*other), module(*other))


def run_onnx(module, example, others, dynamo, **options):
    runtime = pytest.importorskip("onnxruntime")
    if dynamo:
        pytest.importorskip("onnxscript")
        program = torch.onnx.export(module, example, dynamo=True, verbose=False, **options)
        model = program.model_proto.SerializeToString()
    else:
        pytest.importorskip("onnx")
        torch.onnx.export(module, example, file := io.BytesIO(), dynamo=False, **options)
        model = file.getvalue()
    session = runtime.InferenceSession(model, providers=["CPUExecutionProvider"])
    given = [dict(zip(options["input_names"], other, strict=True)) for other in others]
    used = [each.name for each in session.get_inputs()]
    return [session.run(None, {name: own[name].numpy() for name in used}) for own in given]


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_runtime(dynamo):
    module, example, other = every_call()
    [results] = run_onnx(module, example, [other], dynamo, input_names=list(Arrays._fields))
    for actual, eager in zip(results, module(*other), strict=True):
        np.testing.assert_allclose(actual, eager.numpy(), 1e-5, 1e-6, strict=True)


def test_what_has_no_standard_form_is_refused_by_name():
    import pyops

    with pytest.raises(NotImplementedError, match=r"median.*standard operators|standard.*median"):
        torch.export.export(
            Calling(lambda x: pyops.pad(x, 1, "median")), (torch.ones(3),), strict=False
        )
    with pytest.raises(TypeError, match=r"torch\.fx"):
        torch.fx.symbolic_trace(lambda x: pyops.flip(x))
