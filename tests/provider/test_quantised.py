"""Quantised models: random graphs, what ONNX Runtime's quantiser writes, and near misses of its patterns."""

import contextlib
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from builder import Builder, small_network
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.capi import onnxruntime_pybind11_state
from random_graphs import REFUSALS
from random_quantised import RandomQuantised
from sessions import NAME, assert_close, kerntune, noise, operators, ours, rows, session
from test_random import SEEDS

LAYERS = {"Conv", "Gemm", "MatMul", "QGemm", "QLinearConv", "QLinearMatMul"}


def check(graph, tested):
    for _ in range(2):
        for name, found in zip(graph.outputs, tested.run(None, graph.feed()), strict=True):
            assert_close([found], [graph.values[name]], tolerance=1e-5, least_scale=1e-3)


def optimised(graph, model):
    """The settings under which plain ONNX Runtime is right, if any. It merges some pairs of scales, and its kernels round otherwise."""
    for exact in True, False:
        with contextlib.suppress(AssertionError, onnxruntime_pybind11_state.NotImplemented, *REFUSALS):
            check(graph, session(model, exact=exact))
            return {"exact": exact}
    return None


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_a_random_graph_has_the_right_bytes(seed):
    graph = RandomQuantised(seed, symbolic=seed % 3 == 0, large=seed % 15 == 1)
    model = graph.model(*graph.outputs)
    onnx.save(model, "model.onnx")
    settings = graph.chance(0.5) and optimised(graph, model)
    tested = ours(model, threads=graph.pick(1, 1, 2, 3), **settings or {"optimise": False})
    assert settings or not LAYERS & set(operators(tested, taken=False))
    check(graph, tested)


@pytest.mark.parametrize("seed", SEEDS[::15])
def test_a_file_lists_each_layer_that_a_session_asks_for(seed):
    graph = RandomQuantised(seed + 10**6)
    onnx.save(graph.model(*graph.outputs), "model.onnx")
    if not (settings := optimised(graph, "model.onnx")):
        pytest.skip("plain ONNX Runtime fails on it")
    check(graph, ours("model.onnx", misses="misses.txt", **settings))
    misses = Path("misses.txt")
    texts = (misses.read_text(), kerntune("workloads", "model.onnx").stdout) if misses.exists() and misses.read_text() else ("", "")
    # These keys are no part of a record's.
    asked, listed = ({re.sub(r" (clamp|in_zero|out_zero)=\S+| *#.*", "", line) for line in text.splitlines()} for text in texts)
    assert {line for line in asked if "nn:conv" in line or "nn:matmul" in line or "depthwise" in line} <= listed


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"t0": noise(1, 8, 12, 12, seed=seed)} for seed in range(3))

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("form", ["QDQ QUInt8", "QDQ QInt8", "QOperator QUInt8", "QOperator QInt8", "dynamic QInt8"])
def test_what_the_quantiser_writes_is_tuned_taken_whole_and_compared(form):
    (form, kind), feed = form.split(), {"t0": noise(1, 8, 12, 12)}
    onnx.save(small_network(), "floats.onnx")
    if form == "dynamic":
        quantization.quantize_dynamic("floats.onnx", "model.onnx")
    else:
        kinds = {"activation_type": quantization.QuantType[kind], "per_channel": kind == "QUInt8"}
        quantization.quantize_static("floats.onnx", "model.onnx", Images(), quantization.QuantFormat[form], **kinds)
    kerntune("tune", "model.onnx", "--trials", 1)
    tested = ours("model.onnx", strict=1)
    assert operators(tested, taken=False) == []
    plain = session("model.onnx", optimise=form != "QDQ", exact=form == "dynamic" or kind == "QUInt8")
    assert_close(tested.run(None, feed), plain.run(None, feed), tolerance=0.02)
    [row] = rows("compare", "model.onnx", "--budget", "100ms")
    assert row["error"] < 0.02 and row["nodes_taken"] > 10


def pair(b, x, scale=2**-4, zero=128, dtype=np.uint8, **attributes):
    scale, zero = b.constant(np.array(scale, np.float32)) if not isinstance(scale, str) else scale, b.constant(np.array(zero, dtype))
    return b.node("DequantizeLinear", b.node("QuantizeLinear", x, scale, zero, **attributes), scale, zero, **attributes)


def conv(b, x, *bias, axis=0, weights=None, scale=2**-9, **attributes):
    weights = weights or b.rng.integers(-127, 128, (8, 8, 3, 3), np.int8)
    scales = np.float32(scale * 2 ** b.rng.integers(0, 2, 8))
    return b.node("Conv", x, b.node("DequantizeLinear", weights, scales, np.zeros(8, np.int8), axis=axis), *bias, pads=[1] * 4, **attributes)


NEAR_MISSES = {
    "scales along the input's channels": lambda b, x: pair(b, conv(b, x, axis=1)),
    "an input with a scale for each channel": lambda b, x: pair(b, conv(b, pair(b, x, [2**-4, 2**-3] * 4, [128] * 8))),
    "a scale that the caller gives": lambda b, x: pair(b, conv(b, pair(b, x, b.input(np.array(0.125, np.float32))))),
    "weights that the caller gives": lambda b, x: pair(b, conv(b, x, weights=b.input(b.rng.integers(-99, 99, (8, 8, 3, 3), np.int8)))),
    "an input in 16 bits": lambda b, x: pair(b, conv(b, pair(b, x, dtype=np.uint16))),
    "a negative scale": lambda b, x: pair(b, b.node("MaxPool", pair(b, x, -(2**-4)), kernel_shape=[2, 2])),
    "an output in 16 bits": lambda b, x: pair(b, conv(b, x), dtype=np.int16),
    "an output that is also read in floats": lambda b, x: b.node("Add", y := conv(b, x), pair(b, y)),
    "bounds that the caller gives": lambda b, x: pair(b, b.node("Clip", conv(b, x), b.input(np.array(0.5, np.float32)))),
    "a bias with a scale of its own": lambda b, x: pair(b, conv(b, x, b.node("DequantizeLinear", np.arange(8, dtype=np.int32), 0.25))),
    "a bias past 32 bits": lambda b, x: pair(b, conv(b, x, np.float32(range(8)), scale=2**-40)),
    "a bias that fills 32 bits": lambda b, x: pair(b, conv(b, x, np.full(8, 2 - 2**-20, np.float32), scale=2**-26)),
}


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("miss", NEAR_MISSES)
def test_a_near_miss_gives_the_right_result(miss):
    b = Builder(opset=21)
    x = pair(b, conv(b, pair(b, b.input(b.normal(1, 8, 6, 6)))))
    y = pair(b, conv(b, pair(b, NEAR_MISSES[miss](b, x))))
    tested = ours(b.model(y), optimise=False)
    assert operators(tested, taken=True).count("Conv") >= 1
    np.testing.assert_array_equal(tested.run(None, b.feed())[0], b.values[y])


@pytest.mark.usefixtures("claim_all")
def test_an_operator_that_is_left_stays_in_8_bits():
    b = Builder()
    x = pair(b, conv(b, pair(b, conv(b, pair(b, b.input(b.normal(1, 8, 6, 6)))))))
    y = pair(b, b.node("Relu", b.node("MatMul", x, x)), 2**-2, 0)
    y = pair(b, conv(b, pair(b, conv(b, y))))
    tested = session(b.model(y), {"threads": 1}, profile=True, exact=True)
    np.testing.assert_array_equal(tested.run(None, b.feed())[0], b.values[y])
    events = [event["args"] for event in json.loads(Path(tested.end_profiling()).read_text()) if event["cat"] == "Node"]
    assert [event["op_name"] for event in events if event["provider"] != NAME] == ["QLinearMatMul"]


def dynamic(b, quantised, columns=16):
    x, scale, zero = quantised
    sums = b.node("MatMulInteger", x, b.rng.integers(-64, 65, (b.shape(x)[-1], columns), np.int8), zero, np.zeros(columns, np.int8))
    scaled = b.node("Mul", b.node("Cast", sums, to=TensorProto.FLOAT), b.node("Mul", scale, np.abs(b.normal(columns, scale=0.01))))
    return b.node("Add", b.normal(columns), scaled)


def test_wide_layers_are_taken_whole_by_default():
    b = Builder()
    x = pair(b, b.input(b.normal(1, 32, 8, 8)))
    for _ in range(2):
        weights = b.node("DequantizeLinear", b.rng.integers(-127, 128, (32, 32, 3, 3), np.int8), 2**-10)
        x = pair(b, b.node("Conv", x, weights, pads=[1] * 4))
    tested = ours(b.model(x))
    assert operators(tested, taken=False) == []
    np.testing.assert_array_equal(tested.run(None, b.feed())[0], b.values[x])


def test_floats_are_taken_beside_a_lone_8_bit_layer():
    b = Builder()
    x = b.conv(b.node("Relu", b.conv(b.input(b.normal(1, 16, 12, 12)), 32)), 32)
    y = dynamic(b, b.node("DynamicQuantizeLinear", b.node("Flatten", b.node("GlobalMaxPool", x)), outputs=3))
    tested = ours(b.model(y))
    assert operators(tested, taken=True).count("Conv") == 2 and "MatMulInteger" in operators(tested, taken=False)
    assert_close(tested.run(None, b.feed()), [b.values[y]], tolerance=0.02)


def test_thin_layers_between_nodes_that_are_left_are_left_too():
    b = Builder()
    x = pair(b, b.node("Sin", b.input(b.normal(1, 8, 20, 20))))
    for _ in range(2):
        x = pair(b, b.node("Conv", x, b.node("DequantizeLinear", b.rng.integers(-64, 65, (8, 8, 1, 1), np.int8), 2**-7)))
    assert operators(ours(b.model(b.node("Sin", x))), taken=True) == []


@pytest.mark.usefixtures("claim_all")
def test_dynamic_products_are_joined_and_fused_as_float_ones_are():
    b = Builder()
    x = b.input(b.normal(2, 5, 16), ["batch", "tokens", 16])
    quantised = b.node("DynamicQuantizeLinear", x, outputs=3)
    projections = [dynamic(b, quantised, columns) for columns in (16, 8, 24)]
    wide = b.node("Gelu", dynamic(b, b.node("DynamicQuantizeLinear", b.node("Neg", x), outputs=3)))
    summed = b.node("Add", dynamic(b, b.node("DynamicQuantizeLinear", b.node("Relu", x), outputs=3)), x)
    outputs = [*projections, wide, summed]
    onnx.save(b.model(*outputs), "model.onnx")
    listed = kerntune("workloads", "model.onnx", "--dim", "batch=2", "--dim", "tokens=5").stdout
    tested = ours("model.onnx", misses="misses.txt")
    assert_close(tested.run(None, b.feed()), [b.values[name] for name in outputs], tolerance=1e-5)
    lines = [line.partition(" #")[0].strip() for line in listed.splitlines()]
    assert sorted(lines) == sorted(Path("misses.txt").read_text().splitlines()) and len(lines) == 3
    assert "n=48" in lines[0] and "activation=gelu" in lines[1] and "residual=before" in lines[2]
