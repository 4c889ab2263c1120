"""Builds a model node by node. Plain ONNX Runtime computes each node by itself, which gives its shapes and a reference."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sessions import session


def declared(name, array, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


class Builder:
    def __init__(self, seed=0, opset=20):
        self.rng, self.opset = np.random.default_rng(seed), opset
        self.nodes, self.inputs, self.constants, self.values = [], [], [], {}

    def named(self, array):
        name = f"t{len(self.values)}"
        self.values[name] = np.asarray(array)
        return name

    def shape(self, name):
        return list(self.values[name].shape)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share):
        return self.rng.random() < share

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def normal(self, *shape, scale=1.0):
        return np.asarray(scale * self.rng.standard_normal(shape), np.float32)

    def input(self, array, shape=None):
        name = self.named(array)
        self.inputs.append(declared(name, array, shape or array.shape))
        return name

    def constant(self, value):
        """A list is of int64, and a number is a float32."""
        if not isinstance(value, np.ndarray):
            value = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        name = self.named(value)
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def node(self, op, *inputs, outputs=1, **attributes):
        """An input that is no name becomes a constant."""
        inputs = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        names = [f"t{len(self.values) + place}" for place in range(outputs)]
        node = helper.make_node(op, inputs, names, name=f"{op}_{names[0]}", **attributes)
        feed = {name: self.values[name] for name in inputs if name}
        ends = [onnx.ValueInfoProto(name=name) for name in names]
        alone = self.wrapped([node], [declared(*pair) for pair in feed.items()], ends, [])
        for array in session(alone, optimise=False).run(None, feed):
            self.named(array)
        self.nodes.append(node)
        return names[0] if outputs == 1 else names

    def conv(self, x, filters, kernel=3, *, group=1, bias=True, **attributes):
        _, channels, *image = self.shape(x)
        kernel = [kernel] * len(image) if isinstance(kernel, int) else kernel
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [taps // 2 for taps in kernel] * 2)
        weights = self.normal(filters, channels // group, *kernel, scale=(channels // group * np.prod(kernel)) ** -0.5)
        return self.node("Conv", x, weights, *[self.normal(filters, scale=0.3)] * bias, group=group, **attributes)

    def wrapped(self, nodes, inputs, outputs, constants):
        graph = helper.make_graph(nodes, "graph", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def model(self, *outputs):
        ends = [declared(name, self.values[name], [None] * self.values[name].ndim) for name in outputs]
        return self.wrapped(self.nodes, self.inputs, ends, self.constants)

    def feed(self):
        return {info.name: self.values[info.name] for info in self.inputs}


def small_network(shape=(1, 8, 12, 12), declared_shape=None, seed=0):
    """A stem, an inverted residual, a pool and a classifier. Its input is `t0`."""
    b = Builder(seed)
    x = b.node("Relu", b.conv(b.input(b.normal(*shape), declared_shape), 16))
    wide = b.node("Clip", b.conv(x, 48, 1), 0.0, 6.0)
    x = b.node("Add", x, b.conv(b.node("Clip", b.conv(wide, 48, group=48), 0.0, 6.0), 16, 1))
    pooled = b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    scores = b.node("Gemm", b.node("Flatten", b.node("GlobalAveragePool", pooled)), b.normal(10, 16), b.normal(10), transB=1)
    return b.model(scores, pooled)
