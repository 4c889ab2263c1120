"""Export torchvision's networks, with random weights, into a folder: export.py FOLDER.

Beside each NAME.onnx goes NAME.txt, the workload line of every node that a rule covers. Its
shapes are those that `onnx` infers, or where that gives up, those that ONNX Runtime computes.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision

NETWORKS = ["mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "convnext_tiny", "shufflenet_v2_x1_0", "resnet18"]
IMAGE = (1, 3, 224, 224)
POOLS = {"MaxPool": "pool_max", "AveragePool": "pool_avg"}
GLOBAL_POOLS = {"GlobalMaxPool": "adaptive_pool_max", "GlobalAveragePool": "adaptive_pool_avg"}
REDUCTIONS = {"ReduceSum": "reduce_sum", "ReduceMean": "reduce_mean"}
ACTIVATIONS = {
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Sigmoid Mul": "silu",
    "HardSigmoid": "hard_sigmoid",
    "HardSigmoid Mul": "hard_swish",
    "HardSwish": "hard_swish",
    "Gelu": "gelu",
}


class Graph:
    """A model's nodes, and the shapes and values of its tensors at batch 1."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
        del model.graph.value_info[:]
        self.taken: set[str] = set()
        self.nodes = list(model.graph.node)
        self.readers = defaultdict[str, list[onnx.NodeProto]](list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self.inferred = {
            info.name: [extent.dim_value for extent in info.type.tensor_type.shape.dim]
            for info in [*inferred.input, *inferred.value_info]
        }
        names = sorted({name for node in self.nodes for name in node.output} - {model.graph.output[0].name})
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        image = {model.graph.input[0].name: np.zeros(IMAGE, np.float32)}
        self.values = dict(zip(names, session.run(names, image)))
        self.values |= {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def shape(self, name: str) -> list[int]:
        inferred = self.inferred.get(name)
        return inferred if inferred and all(inferred) else list(self.values[name].shape)

    def next_nodes(self, name: str) -> list[onnx.NodeProto]:
        """The fewest nodes after a tensor past which only the last one's output is read. None if they are many."""
        nodes: list[onnx.NodeProto] = []
        waiting = self.readers[name].copy()
        while waiting and len(nodes) < 5:
            nodes.append(waiting.pop(0))
            if not waiting:
                return nodes
            names = {node.output[0] for node in waiting + self.readers[nodes[-1].output[0]]}
            waiting = [node for node in self.nodes if node.output[0] in names]
        return []

    def epilogue(self, layer: onnx.NodeProto, dense: bool) -> str:
        """The keys of the patterns that follow a layer in these networks."""
        keys: dict[str, str] = {}
        name = layer.output[0]
        while (nodes := self.next_nodes(name)) and "clamp" not in keys:
            ops, last = " ".join(node.op_type for node in nodes), nodes[-1]
            others = [other for other in last.input if other != name]
            if ops == "Div Erf Add Mul":
                last, ops = self.next_nodes(last.output[0])[0], "Gelu"
            if ops == "Clip" or (ops == "Relu" and not dense):
                keys["clamp"] = join([self.values[bound].item() for bound in others]) or "0,inf"
            elif ops in ACTIVATIONS and "activation" not in keys:
                keys["activation"] = ACTIVATIONS[ops]
            elif ops == "Transpose" or ops in ("Add", "Mul") and self.shape(others[0])[1:] in ([], [1, 1]):
                pass  # a view, a bias, or a scale
            elif ops == "Add" and dense and "residual" not in keys and last.output[0] not in self.taken:
                keys["residual"] = "after" if "activation" in keys else "before"
                self.taken.add(last.output[0])
            else:
                break
            name = last.output[0]
        return " ".join(f"{key}={value}" for key, value in keys.items())


def join(numbers: Sequence[Any], separator: str = ",") -> str:
    return separator.join(map(str, numbers))


def window(given: dict[str, Any]) -> str:
    keys = {"kernel": "kernel_shape", "stride": "strides", "dilation": "dilations", "pad": "pads"}
    return " ".join(f"{key}={join(given[name])}" for key, name in keys.items() if name in given)


def lines(graph: Graph) -> Iterator[str]:
    """The workloads in ONNX's own layout."""
    for node in graph.nodes:
        op, given = node.op_type, {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if op not in {"Conv", "Gemm", "MatMul", "LayerNormalization", *POOLS, *GLOBAL_POOLS, *REDUCTIONS}:
            continue
        shape = graph.shape(node.input[0])
        image = f"layout=nchw shape={join(shape, 'x')}"
        if op == "Conv" and given.get("group") == shape[1]:
            given["kernel_shape"] = graph.shape(node.input[1])[2:]
            yield f"depthwise_conv {image} {window(given)} {graph.epilogue(node, dense=False)}"
        elif op == "Conv":
            filters, _, *given["kernel_shape"] = graph.shape(node.input[1])
            keys = f"filters={filters} groups={given.get('group', 1)} {window(given)}"
            yield f"nn:conv {image} {keys} {graph.epilogue(node, dense=True)}"
        elif op in ("Gemm", "MatMul"):
            columns = graph.shape(node.input[1])[0 if given.get("transB") else 1]
            yield f"nn:matmul shape={math.prod(shape[:-1])}x{shape[-1]} n={columns} {graph.epilogue(node, dense=True)}"
        elif op == "LayerNormalization" or op == "ReduceMean" and given.get("axes") == [-1]:
            # Of a norm's two means, that of the squares has epsilon added to it.
            after = graph.readers[node.output[0]][0]
            if op == "LayerNormalization" or after.op_type == "Add":
                epsilon = given.get("epsilon") or graph.values[after.input[1]].item()
                yield f"nn:layer_norm shape={math.prod(shape[:-1])}x{shape[-1]} epsilon={epsilon}"
        elif op in POOLS:
            flags = {"ceil": "ceil_mode", "count_include_pad": "count_include_pad"}
            on = " ".join(f"{key}=true" for key, name in flags.items() if given.get(name))
            yield f"{POOLS[op]} {image} {window(given)} {on}"
        elif op in GLOBAL_POOLS:
            yield f"{GLOBAL_POOLS[op]} {image} out=1"
        elif op in REDUCTIONS:
            axes = given["axes"] if "axes" in given else graph.values[node.input[1]].tolist()
            yield f"{REDUCTIONS[op]} shape={join(shape, 'x')} axes={join(axes)}"


def export(name: str, folder: Path) -> None:
    network = torchvision.models.get_model(name).eval()
    image = (torch.zeros(IMAGE),)
    # The older exporter leaves out inner shapes, and gives axes as attributes.
    old, new = folder / f"{name}-opset13.onnx", folder / f"{name}-external.onnx"
    torch.onnx.export(network, image, old, dynamo=False, opset_version=13, input_names=["x"], dynamic_axes={"x": {0: "batch"}})
    torch.onnx.export(network, image, new, dynamo=True, external_data=True, verbose=False)
    model = onnx.load(new, load_external_data=False)
    del model.graph.value_info[:]
    onnx.save(model, new)
    for path in (old, new):
        path.with_suffix(".txt").write_text("\n".join(lines(Graph(path))) + "\n")


if __name__ == "__main__":
    for network_name in NETWORKS:
        export(network_name, Path(sys.argv[1]))
