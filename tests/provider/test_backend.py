"""ONNX's own backend tests of each operator that the provider takes."""

import importlib
import pkgutil
import re

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as cases
from sessions import operators, ours, session

OPERATORS = """
    Add Attention AveragePool BatchNormalization Clip Concat Conv Div Dropout Expand Flatten Gather Gelu Gemm
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity LayerNormalization LeakyRelu MatMul MaxPool Mul Neg Pad
    PRelu ReduceMean ReduceSum Relu Reshape Resize RMSNormalization Sigmoid Slice Softmax Split Squeeze Sub Sum Transpose
    Unsqueeze
""".split()  # noqa: SIM905
QUANTISED = "ConvInteger DequantizeLinear DynamicQuantizeLinear MatMulInteger QLinearConv QLinearMatMul QuantizeLinear".split()  # noqa: SIM905
WITH_DATA_ONLY = ("Add", "Concat", "Div", "Mul", "Sub", "Sum")
# The cases that stay with ONNX Runtime even when their weights and settings are constants.
LEFT = re.compile(
    "pool_.d_dilations_(count|same)|argmax|training|dropout.*mask|min_greater|matmul_(3d|4d|bcast|1d_3d|1d_1d)|noop($|_example)"
    "|cubic|crop_and|antialias|not_larger|not_smaller|half_pixel_symmetric|test_sum_(example|one)|test_gather_"
    "|attention.*(bool|past|softcap|qk_matmul|nonpad|window(?!_default))"
    "|quantizelinear_(axis|blocked|u?int16)|dynamicquantizelinear|qlinearmatmul_(3D|.*float16)"
)
# ONNX's reference counts the taps that `ceil_mode` pushes past the padding. ONNX Runtime and PyTorch don't.
WRONG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
# Matrix products of other ranks are part of an operator set that ONNX Runtime doesn't have yet. It refuses padded keys too.
TOO_NEW, NEWEST_OPSET = re.compile("gemm_linear|gemm_high_rank|padded_kv"), 25


def collect():
    """Making every operator's cases would take a minute, so only our operators' modules are imported."""
    wanted = {operator.lower() for operator in OPERATORS + QUANTISED} | {"batchnorm"}
    for module in pkgutil.iter_modules(cases.__path__):
        if module.name.replace("_", "") in wanted:
            importlib.import_module(f"{cases.__name__}.{module.name}")
    return [case for case in cases._NodeTestCases if is_ours(case) and not TOO_NEW.search(case.name)]


def is_ours(case):
    nodes, (inputs, outputs) = case.model.graph.node, case.data_sets[0]
    if len(nodes) == 1 and nodes[0].op_type in QUANTISED:
        # A session takes and gives only NumPy's own types.
        return all(isinstance(array, np.ndarray | np.generic) and array.dtype.isbuiltin == 1 for array in [*inputs, *outputs])
    return len(nodes) == 1 and nodes[0].op_type in OPERATORS and getattr(inputs[0], "dtype", None) == np.float32


CASES = collect()


def prepared(case, constants):
    model, (inputs, _) = onnx.ModelProto(), case.data_sets[0]
    model.CopyFrom(case.model)
    model.opset_import[0].version = min(model.opset_import[0].version, NEWEST_OPSET)
    model.ir_version = min(model.ir_version, 12)
    if model.graph.node[0].op_type == "LayerNormalization":  # We leave one whose statistics are read.
        del model.graph.node[0].output[1:], model.graph.output[1:]
    feed = {info.name: np.asarray(array) for info, array in zip(model.graph.input, inputs)}
    if constants:
        for info in model.graph.input[1:]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(feed.pop(info.name), info.name))
        del model.graph.input[1:]
    return model, feed


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES} == {*OPERATORS, *QUANTISED}


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("constants", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_backend_case_passes(case, constants):
    (model, feed), operator = prepared(case, constants), case.model.graph.node[0].op_type
    if case.name == "test_convinteger_with_padding" and not constants:
        pytest.skip("its weights are inputs, so it is left, and ONNX Runtime takes no zero point for each filter")
    tested = ours(model, optimise=False)
    found, expected = tested.run(None, feed), case.data_sets[0][1][: len(model.graph.output)]
    is_taken = operators(tested, taken=True) == [operator]
    if constants or len(feed) == 1 or operator in WITH_DATA_ONLY:
        assert is_taken != bool(LEFT.search(case.name))
    if "training_dropout" in case.name:
        return
    if not is_taken or case.name == WRONG:
        expected = session(model, optimise=False).run(None, feed)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=case.rtol, atol=max(case.atol, 1e-6), strict=True)
