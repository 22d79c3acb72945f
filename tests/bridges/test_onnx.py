"""pyops.onnx on ONNX's own node tests, from the installed package."""

from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
from onnx.backend.test.loader import load_model_tests  # noqa: E402
from onnx.reference import ReferenceEvaluator  # noqa: E402

import pyops.onnx  # noqa: E402

NAMES = [operator.__name__ for operator in pyops.onnx.OPERATORS]


def evaluate(model, inputs):
    evaluator = ReferenceEvaluator(model, new_ops=pyops.onnx.OPERATORS)
    assert all(type(node) in pyops.onnx.OPERATORS for node in evaluator.rt_nodes_)
    return evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))


def data_sets(case):
    if case.model_dir is None:
        return case.data_sets
    read = lambda paths: [onnx.numpy_helper.to_array(onnx.load_tensor(p)) for p in sorted(paths)]  # noqa: E731
    folders = Path(case.model_dir).glob("test_data_set_*")
    return [(read(f.glob("input_*.pb")), read(f.glob("output_*.pb"))) for f in folders]


@pytest.mark.filterwarnings("ignore")
def test_onnxs_node_tests():
    seen = set()
    for case in load_model_tests(kind="node"):
        model = case.model or onnx.load(Path(case.model_dir) / "model.onnx")
        if len(model.graph.node) != 1 or model.graph.node[0].op_type not in NAMES:
            continue
        if case.name.endswith("_mul"):  # ScatterElements has no product here
            continue
        seen.add(model.graph.node[0].op_type)
        for inputs, outputs in data_sets(case):
            if "_mean" in case.name and inputs[0].dtype.kind in "iu":
                with pytest.raises(TypeError, match="ScatterElements") as error:
                    evaluate(model, inputs)
                assert f"has dtype {inputs[0].dtype}" in str(error.value.__cause__)
                continue
            for actual, expected in zip(evaluate(model, inputs), outputs, strict=True):
                np.testing.assert_allclose(actual, expected, 1e-5, strict=True, err_msg=case.name)
    assert seen == set(NAMES)


def run_node(op_type, inputs, opset=19, **attributes):
    helper = onnx.helper
    names = [f"input{k}" for k in range(len(inputs))]
    values = [helper.make_empty_tensor_value_info(name) for name in (*names, "result")]
    node = helper.make_node(op_type, names, ["result"], **attributes)
    graph = helper.make_graph([node], "test", values[:-1], values[-1:])
    return evaluate(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), inputs
    )[0]


def test_what_those_tests_leave_out():
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    assert run_node("Pad", [x[0]], 2, pads=[1, -1], value=9.0).tolist() == [9, 1, 2]
    assert run_node("Pad", [x[0], np.array([-1, 2])], mode="reflect").tolist() == [2, 3, 2, 3]
    assert run_node("GatherElements", [x, np.array([[2, 0]])], axis=1).tolist() == [[3, 1]]
    normalised = run_node("LRN", [x[:1, :, None]], size=2, alpha=2.0, beta=1.0)
    np.testing.assert_allclose(normalised.ravel(), [1 / 6, 1 / 7, 0.3], 1e-6)


@pytest.mark.parametrize("dtype", [object, str])
def test_string_tensors(dtype):
    words, others = np.array(["a", "cat"], dtype), np.array(["elephants", ""], dtype)
    for result, expected in [
        (run_node("Where", [np.array([False, True]), words, others]), ["elephants", "cat"]),
        (run_node("GatherElements", [words, np.array([1, 1, 0])]), ["cat", "cat", "a"]),
        (run_node("Pad", [words, np.array([1, 0])]), ["", "a", "cat"]),
        (run_node("Pad", [words, np.array([0, 1])], mode="edge"), ["a", "cat", "cat"]),
        (run_node("Pad", [words, np.array([0, 1]), np.array("[PAD]", dtype)]), [*words, "[PAD]"]),
    ]:
        assert result.tolist() == expected
