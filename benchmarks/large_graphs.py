"""Time how long a session takes to load graphs of a usual size and of ten times that, without and with the provider.

    python benchmarks/large_graphs.py [--blocks 50] [KIND...]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

CHANNELS = 32


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int) -> str:
        return self.constant(0.05 * self.random.standard_normal(shape, np.float32))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x: str, kernel: int, group: int = 1) -> str:
        weights = self.weights(CHANNELS, CHANNELS // group, kernel, kernel)
        return self.node("Conv", x, weights, self.weights(CHANNELS), pads=[kernel // 2] * 4, group=group)


def residual(g: Graph, x: str, blocks: int) -> str:
    """One stretch, as deep as the graph."""
    for _ in range(blocks):
        inner = g.node("Relu", g.conv(g.node("Relu", g.conv(x, 1)), 3, CHANNELS))
        x = g.node("Add", x, g.conv(inner, 1))
    return x


def broken(g: Graph, x: str, blocks: int) -> str:
    """A stretch for each block, between nodes that the provider leaves."""
    for _ in range(blocks):
        x = g.node("Elu", g.conv(g.node("Relu", g.conv(x, 3)), 3))
    return x


def wide(g: Graph, x: str, blocks: int) -> str:
    """Every branch's tensor lives until the end."""
    branches = [g.node("Relu", g.conv(g.conv(x, 3), 1)) for _ in range(blocks)]
    return g.node("Concat", *[g.node("Add", one, branches[0]) for one in branches], axis=1)


def transformer(g: Graph, x: str, blocks: int) -> str:
    """Attention and a norm in their parts, which patterns must find."""
    x = g.node("Reshape", x, g.constant([1, -1, CHANNELS]))
    for _ in range(blocks):
        centred = g.node("Sub", x, g.node("ReduceMean", x, axes=[-1]))
        variance = g.node("ReduceMean", g.node("Pow", centred, g.constant(np.float32(2))), axes=[-1])
        y = g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, g.constant(np.float32(1e-5)))))
        q, k, v = (g.node("Reshape", g.node("MatMul", y, g.weights(CHANNELS, CHANNELS)), g.constant([1, -1, 2, 16])) for _ in "qkv")
        scores = g.node("MatMul", g.node("Transpose", q, perm=[0, 2, 1, 3]), g.node("Transpose", k, perm=[0, 2, 3, 1]))
        mixed = g.node("MatMul", g.node("Softmax", scores, axis=-1), g.node("Transpose", v, perm=[0, 2, 1, 3]))
        joined = g.node("Reshape", g.node("Transpose", mixed, perm=[0, 2, 1, 3]), g.constant([1, -1, CHANNELS]))
        x = g.node("Add", x, g.node("MatMul", joined, g.weights(CHANNELS, CHANNELS)))
    return x


def quantised(g: Graph, x: str, blocks: int) -> str:
    """Residual blocks in the QDQ form."""
    encoding = g.constant(np.float32(0.05)), g.constant(np.uint8(128))

    def rounded(y: str) -> str:
        return g.node("DequantizeLinear", g.node("QuantizeLinear", y, *encoding), *encoding)

    def conv(y: str) -> str:
        weights = g.constant(g.random.integers(-127, 128, (CHANNELS, CHANNELS, 3, 3), np.int8))
        return rounded(g.node("Conv", y, g.node("DequantizeLinear", weights, g.constant(np.float32(1e-3))), pads=[1] * 4))

    x = rounded(x)
    for _ in range(blocks):
        x = rounded(g.node("Add", x, conv(conv(x))))
    return x


KINDS: dict[str, Callable[[Graph, str, int], str]] = {kind.__name__: kind for kind in (residual, broken, wide, transformer, quantised)}


def save(kind: str, blocks: int, path: Path) -> int:
    g = Graph()
    output = helper.make_tensor_value_info(KINDS[kind](g, "x", blocks), onnx.TensorProto.FLOAT, None)
    image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, CHANNELS, 16, 16])
    graph = helper.make_graph(g.nodes, kind, [image], [output], g.constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)
    return len(g.nodes)


def load(path: Path, *, with_provider: bool) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if with_provider:
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == "KerntuneExecutionProvider"]
        options.add_provider_for_devices(devices, {"db": "none", "threads": "1"})
    onnxruntime.InferenceSession(path, options, enable_fallback=False)


def least_seconds(path: Path, build: Path) -> list[float]:
    """Of a plain session, one with the provider, and `kerntune workloads`, in turns."""
    contenders: list[Callable[[], object]] = [
        lambda: load(path, with_provider=False),
        lambda: load(path, with_provider=True),
        lambda: subprocess.run([build / "kerntune", "workloads", path], check=True, capture_output=True),
    ]
    least = [float("inf")] * len(contenders)
    for place, contender in [*enumerate(contenders)] * 2:
        began = time.perf_counter()
        contender()
        least[place] = min(least[place], time.perf_counter() - began)
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--blocks", type=int, default=50)
    args = parser.parse_args()
    onnxruntime.register_execution_provider_library("kerntune", str((args.build / "libkerntune.so").resolve()))
    print("| graph | nodes | ONNX Runtime | with the provider | `kerntune workloads` |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for kind in args.kinds:
            nodes, seconds = [], []
            for blocks in args.blocks, 10 * args.blocks:
                nodes.append(save(kind, blocks, path))
                seconds.append(least_seconds(path, args.build))
            cells = [f"{1e3 * small:,.0f} → {1e3 * large:,.0f} ms ({large / small:.0f}×)" for small, large in zip(*seconds, strict=True)]
            print(f"| {kind} | {nodes[0]:,} → {nodes[1]:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
