"""Export torchvision's networks, with random weights, into a folder: export.py FOLDER.

Beside each NAME.onnx goes NAME.txt, the workload line of every node that a rule covers. Its
shapes are those that `onnx` infers, or where that gives up, those that ONNX Runtime computes.
"""

import sys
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


class Graph:
    """A model's nodes, and the shapes and values of its tensors at batch 1."""

    def __init__(self, path: Path) -> None:
        model = onnx.load(path)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
        del model.graph.value_info[:]
        self.nodes = list(model.graph.node)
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

    def clamp(self, convolution: onnx.NodeProto) -> str:
        readers = [node for node in self.nodes if convolution.output[0] in node.input]
        match [node.op_type for node in readers]:
            case ["Relu"]:
                return "clamp=0,inf"
            case ["Clip"]:
                return "clamp=" + join([self.values[name].item() for name in readers[0].input[1:]])
        return ""


def join(numbers: Sequence[Any]) -> str:
    return ",".join(map(str, numbers))


def window(given: dict[str, Any]) -> str:
    keys = {"kernel": "kernel_shape", "stride": "strides", "dilation": "dilations", "pad": "pads"}
    return " ".join(f"{key}={join(given[name])}" for key, name in keys.items() if name in given)


def lines(graph: Graph) -> Iterator[str]:
    """The workloads in ONNX's own layout."""
    for node in graph.nodes:
        op, given = node.op_type, {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if op not in {"Conv", *POOLS, *GLOBAL_POOLS, *REDUCTIONS}:
            continue
        shape = graph.shape(node.input[0])
        image = f"layout=nchw shape={join(shape)}"
        if op == "Conv" and given.get("group") == shape[1]:
            given["kernel_shape"] = graph.shape(node.input[1])[2:]
            yield f"depthwise_conv {image} {window(given)} {graph.clamp(node)}"
        elif op in POOLS:
            flags = {"ceil": "ceil_mode", "count_include_pad": "count_include_pad"}
            on = " ".join(f"{key}=true" for key, name in flags.items() if given.get(name))
            yield f"{POOLS[op]} {image} {window(given)} {on}"
        elif op in GLOBAL_POOLS:
            yield f"{GLOBAL_POOLS[op]} {image} out=1"
        elif op in REDUCTIONS:
            axes = given["axes"] if "axes" in given else graph.values[node.input[1]].tolist()
            yield f"{REDUCTIONS[op]} shape={join(shape)} axes={join(axes)}"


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
