"""Write models with the right type and shape of their tensors: shapes.py FOLDER [MODEL.onnx NAME=N...].

Beside each NAME.onnx goes NAME.shapes, with a line of type, shape and name for each tensor. With no
model given, they are ONNX's own cases for each operator, ONNX Runtime's operators, and a small network
in each form that its quantiser writes. No model declares an inner or an output shape, so all must be inferred.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime import quantization

RANDOM = np.random.default_rng(0)

# A node, where each input is a type and a shape, and `-` is left out. Then the count of outputs, and the attributes.
QUANTISED = "u8:2x6x5x4 f32: u8:"
RUNTIME_NODES: list[tuple[str, str, int, dict[str, Any]]] = [
    ("Attention", "f32:2x5x8 f32:8x24 f32:24", 1, {"num_heads": 2}),
    ("Attention", "f32:2x5x8 f32:8x20 f32:20", 1, {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4]}),
    ("QAttention", "u8:2x5x8 i8:8x24 f32:24 f32: f32:", 1, {"num_heads": 2}),
    ("MultiHeadAttention", "f32:2x5x8 f32:2x7x8 f32:2x7x12", 1, {"num_heads": 2}),
    ("MultiHeadAttention", "f32:2x5x8 f32:2x2x7x4 f32:2x2x7x4", 1, {"num_heads": 2}),
    ("EmbedLayerNormalization", "i32:2x5 - f32:9x8 f32:7x8 - f32:8 f32:8", 3, {}),
    ("SkipLayerNormalization", "f32:2x5x8 f32:2x5x8 f32:8", 1, {}),
    ("BiasGelu", "f32:2x5x8 f32:8", 1, {}),
    ("FusedMatMul", "f32:3x5x2 f32:3x7x5", 1, {"transA": 1, "transB": 1}),
    ("FusedMatMul", "f32:2x3x5 f32:5x3x7", 1, {"transBatchA": 1, "transBatchB": 1}),
    ("FusedGemm", "f32:2x5 f32:7x5", 1, {"transB": 1, "activation": "Relu"}),
    ("FusedConv", "f32:1x4x9x8 f32:6x4x3x3", 1, {"strides": [2, 1], "activation": "Relu"}),
    ("DynamicQuantizeMatMul", "f32:2x3x5 i8:5x7 f32:", 1, {}),
    ("MatMulIntegerToFloat", "u8:2x3x5 i8:5x7 f32: f32:", 1, {}),
    ("MatMulNBits", "f32:2x3x32 u8:7x1x16 f32:7", 1, {"K": 32, "N": 7, "bits": 4, "block_size": 32}),
    ("GatherBlockQuantized", "u8:9x16 i32:2x3 f32:9x1", 1, {"block_size": 32}),
    ("QGemm", "u8:2x5 f32: u8: u8:5x7 f32: u8:", 1, {}),
    ("QLinearAveragePool", f"{QUANTISED} f32: u8:", 1, {"kernel_shape": [2, 3], "channels_last": 1}),
    ("QLinearGlobalAveragePool", f"{QUANTISED} f32: u8:", 1, {"channels_last": 1}),
    ("QLinearConv", f"{QUANTISED} u8:7x4x3x2 f32: u8: f32: u8:", 1, {"channels_last": 1}),
    ("NhwcMaxPool", "u8:2x6x5x4", 1, {"kernel_shape": [2, 3], "strides": [2, 1]}),
]
TYPES = {"f32": np.float32, "u8": np.uint8, "i8": np.int8, "i32": np.int32}

NETWORK = """
<ir_version: 9, opset_import: ["": 17]>
network (float[1,4,10,12] x) => (float[1,5] y) {
    a = Conv <pads = [1,1,1,1]> (x, stem)
    b = Conv <group = 8, pads = [1,1,1,1]> (a, depthwise)
    c = LeakyRelu(b)
    d = Add(a, c)
    e = GlobalAveragePool(d)
    f = Sigmoid(e)
    g = Mul(d, f)
    h = Concat <axis = 1> (g, a)
    i = AveragePool <kernel_shape = [2,2], strides = [2,2]> (h)
    j = MatMul(i, matrix)
    k = Flatten(j)
    l = Gemm <transB = 1> (k, dense, bias)
    y = Softmax(l)
}"""
WEIGHTS = {"stem": (8, 4, 3, 3), "depthwise": (8, 1, 3, 3), "matrix": (6, 3), "dense": (5, 240), "bias": (5,)}


def write(path: Path, model: onnx.ModelProto, tensors: dict[str, Any]) -> None:
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    onnx.save(model, path.with_name(path.name + ".onnx"))
    lines = [
        f"{helper.np_dtype_to_tensor_dtype(tensor.dtype)} {','.join(map(str, tensor.shape))} {name}\n"
        for name, tensor in tensors.items()
        if isinstance(tensor, np.ndarray | np.generic)
    ]
    path.with_name(path.name + ".shapes").write_text("".join(lines))


def run(model: onnx.ModelProto, feeds: dict[str, Any]) -> dict[str, Any]:
    """Every tensor that a node gives."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del probed.graph.output[:]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return dict(zip(names, onnxruntime.InferenceSession(probed.SerializeToString(), options).run(names, feeds)))


def onnx_cases(folder: Path) -> None:
    """Their inputs become constants, as shapes and axes are in a real model."""
    for case in collect_testcases(None):  # type: ignore[arg-type]
        assert case.model and case.data_sets
        graph = case.model.graph
        inputs, outputs = ([numpy_helper.to_array(t) if isinstance(t, onnx.TensorProto) else t for t in s] for s in case.data_sets[0])
        if all(isinstance(t, np.ndarray | np.generic) and t.dtype.kind not in "OU" for t in inputs):
            graph.initializer.extend(numpy_helper.from_array(np.asarray(t), info.name) for info, t in zip(graph.input, inputs))
            del graph.input[:]
            write(folder / case.name, case.model, {info.name: t for info, t in zip(graph.output, outputs)})


def runtime_cases(folder: Path) -> None:
    for number, (op, inputs, count, attributes) in enumerate(RUNTIME_NODES):
        names = ["" if text == "-" else f"in{at}" for at, text in enumerate(inputs.split())]
        constants = [
            numpy_helper.from_array(np.ones([int(n) for n in text.split(":")[1].split("x") if n], TYPES[text.split(":")[0]]), name)
            for name, text in zip(names, inputs.split())
            if name
        ]
        node = helper.make_node(op, names, [f"out{at}" for at in range(count)], domain="com.microsoft", **attributes)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(helper.make_graph([node], op, [], [], constants), opset_imports=opsets, ir_version=9)
        write(folder / f"runtime_{number}_{op}", model, run(model, {}))


def quantised_cases(folder: Path) -> None:
    network = onnx.parser.parse_model(NETWORK)
    network.graph.initializer.extend(numpy_helper.from_array(RANDOM.standard_normal(s, np.float32), n) for n, s in WEIGHTS.items())
    feeds = {"x": RANDOM.standard_normal((1, 4, 10, 12), np.float32)}
    plain, quantised = folder / "plain.tmp", folder / "quantised.tmp"

    class Inputs(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.rest: Iterator[dict[str, Any]] = iter([feeds])

        def get_next(self) -> dict[str, Any] | None:
            return next(self.rest, None)

    for form in ("QDQ", "QOperator", "dynamic"):
        onnx.save(network, plain)
        if form == "dynamic":
            quantization.quantize_dynamic(plain, quantised, weight_type=quantization.QuantType.QUInt8)
        else:
            kind = quantization.QuantFormat[form]
            quantization.quantize_static(plain, quantised, Inputs(), kind, activation_type=quantization.QuantType.QUInt8)
        model = onnx.load(quantised)
        write(folder / f"quantised_{form}", model, run(model, feeds))


def own_model(folder: Path, path: Path, dims: dict[str, int]) -> None:
    """Feeds it ones, at the extents given."""
    model, feeds = onnx.load(path), {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        for extent in tensor.shape.dim:
            extent.dim_value = extent.dim_value or dims[extent.dim_param]
        feeds[info.name] = np.ones([e.dim_value for e in tensor.shape.dim], helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    write(folder / path.stem, model, run(model, feeds))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    out = Path(sys.argv[1])
    if len(sys.argv) > 2:
        own_model(out, Path(sys.argv[2]), {name: int(n) for name, n in (pair.rsplit("=", 1) for pair in sys.argv[3:])})
    else:
        runtime_cases(out)
        quantised_cases(out)
        onnx_cases(out)
