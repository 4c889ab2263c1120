"""Seeded graphs of what convolutional networks use, with shared tensors, inner outputs and nodes that we don't take."""

from functools import partial

import numpy as np
from builder import Builder
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

REFUSALS = (Fail, InvalidArgument, RuntimeException)
CHANNELS = [1, 2, 3, 4, 5, 8, 12, 16, 16, 17, 24, 32, 32, 40, 64]


class RandomGraph(Builder):
    """Each `add_` method adds a pattern after `x`, and gives its result. Only some touch a batch that is not symbolic."""

    def __init__(self, seed, *, symbolic, large=False):
        """Only large feature maps run as chains, a few rows at a time."""
        super().__init__(seed)
        self.most_elements = 600_000 if large else 60_000
        self.opset, self.symbolic, self.pool = self.pick(18, 19, 20, 20), symbolic, []
        axes = self.pick(2, 2, 2, 2, 2, 2, 1, 3)
        image = [self.pick(1, 2, 5, 7, 8, 9, 12, 14, 16, 21) if axes < 3 else self.between(1, 6) for _ in range(axes)]
        if large:
            axes, image = 2, self.pick([self.between(60, 90), self.between(60, 90)], [self.between(2, 9), 900], [700, 8])
        batch, names = self.pick(1, 1, 2, 3), ["d", "h", "w"][-axes:] if self.chance(0.5) else image
        for _ in range(self.pick(1, 1, 2)):
            channels = self.pick(*CHANNELS)
            self.pool.append(self.input(self.normal(batch, channels, *image), ["n", channels, *names] if symbolic else None))
        patterns = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        patterns += [self.add_conv] * 6 + [self.add_activation, self.add_sum, self.add_concat] * 2
        patterns += [self.add_chain] * 15 * large
        for _ in range(self.between(2, 6 if large else 16)):
            self.grow(self.pick(*patterns))
        inner = 0.02 if large else 0.08
        read = {name for node in self.nodes for name in node.input}
        self.outputs = [name for node in self.nodes for name in node.output if self.chance(inner if name in read else 0.9)]
        self.outputs = self.outputs or [self.node("Relu", self.pool[-1])]

    def grow(self, pattern):
        count = len(self.nodes)
        try:
            results = pattern(self.pool[-1] if self.chance(0.7) else self.pick(*self.pool))
        except REFUSALS:
            del self.nodes[count:]
            return
        if all(0 < self.values[name].size <= self.most_elements for node in self.nodes[count:] for name in node.output):
            self.pool += results if isinstance(results, list) else [results]
        else:
            del self.nodes[count:]

    def each_axis(self, x, *choices):
        same = self.pick(*choices)
        return [same if self.chance(0.85) else self.pick(*choices) for _ in self.shape(x)[2:]]

    def axis(self, x):
        rank = len(self.shape(x))
        return (1 if self.chance(0.6) else self.between(int(self.symbolic), rank - 1)) - self.pick(0, 0, rank)

    def window(self, x, kernel):
        given = {"strides": self.each_axis(x, 1, 1, 1, 2, 2, 3)}
        if self.chance(0.15):
            return given | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        pads = [taps // 2 if self.chance(0.8) else self.between(0, taps - 1) for taps in kernel * 2]
        return given | {"pads": pads, "dilations": self.each_axis(x, 1, 1, 1, 1, 1, 2)}

    def by_channel(self, x, **keywords):
        return self.normal(self.shape(x)[1], *[1] * (len(self.shape(x)) - 2), **keywords)

    def add_conv(self, x):
        channels, kernel = self.shape(x)[1], self.each_axis(x, 1, 1, 1, 3, 3, 3, 2, 5, 7)
        group = self.pick(1, 1, 1, channels, self.pick(*[n for n in range(1, channels + 1) if channels % n == 0]))
        filters = self.pick(*CHANNELS) if group == 1 else group * self.pick(1, 1, 1, 2, 3, 8 if group < 9 else 1)
        x = self.conv(x, filters, kernel, group=group, bias=self.chance(0.8), **self.window(x, kernel))
        for _ in range(self.between(0, 3)):
            x = self.pick(self.add_activation, self.add_activation, self.add_norm, self.add_sum, self.add_arithmetic)(x)
        return x

    def add_conv_with_shared_weights(self, x):
        weights = self.constant(self.normal(self.shape(x)[1], self.shape(x)[1], *[1] * (len(self.shape(x)) - 2), scale=0.2))
        return self.node("Conv", self.add_arithmetic(self.node("Conv", x, weights)), weights)

    def add_inverted_residual(self, x):
        channels, wide, strides = self.shape(x)[1], self.pick(16, 24, 48, 72, 96), self.each_axis(x, 1, 1, 2)
        inner = self.conv(self.add_activation(self.conv(x, wide, 1)), wide, self.pick(3, 5), group=wide, strides=strides)
        inner = self.add_activation(inner)
        inner = self.conv(self.add_gate(inner) if self.chance(0.4) else inner, channels, 1)
        return self.node("Add", x, inner) if max(strides) == 1 else inner

    def add_chain(self, x):
        x = self.conv(x, self.pick(24, 32, 40), 1)
        for _ in range(self.between(1, 4)):
            channels, kernel = self.shape(x)[1], self.each_axis(x, 1, 2, 3, 3, 5)
            x = self.pick(
                partial(self.conv, x, channels, kernel, group=channels, **self.window(x, kernel)),
                partial(self.conv, x, self.pick(24, 33, 64), 1, strides=self.each_axis(x, 1, 1, 1, 2)),
                partial(self.pick(self.add_activation, self.add_arithmetic, self.add_sum, self.add_pool), x),
            )()
        return x

    def add_gate(self, x):
        squeezed = self.node("Relu", self.conv(self.node("GlobalAveragePool", x), self.pick(4, 6, 16), 1))
        gate = self.node(self.pick("Sigmoid", "HardSigmoid"), self.conv(squeezed, self.shape(x)[1], 1))
        return self.node("Mul", *self.pick((x, gate), (gate, x)))

    def add_activation(self, x):
        node = self.node
        return self.pick(
            lambda: node("Relu", x),
            lambda: node("Relu", x),
            lambda: node("Clip", x, *self.pick((0.0, 6.0), (-0.5, 0.7), ("", 0.2), (0.1,), (0.5, -0.5))),
            lambda: node(self.pick("Sigmoid", "HardSwish", "HardSigmoid", "LeakyRelu", "Identity", "Dropout"), x),
            lambda: node("LeakyRelu", x, alpha=self.pick(0.1, 0.01, -0.5, 2.0)),
            lambda: node("HardSigmoid", x, alpha=self.pick(1 / 6, 0.3), beta=self.pick(0.5, 0.6)),
            lambda: node("PRelu", x, self.pick(self.by_channel(x), self.normal(1))),
            lambda: node("Mul", x, node("Sigmoid", x)),
            lambda: node("Mul", node("HardSigmoid", x, alpha=self.pick(1 / 6, 0.2)), x),
            lambda: node("Div", node("Mul", x, node("Clip", node("Add", x, 3.0), 0.0, 6.0)), 6.0),
            lambda: node("Mul", node("Mul", x, node("Add", node("Erf", node("Div", x, 2**0.5)), 1.0)), 0.5),
            lambda: node("Gelu", x, approximate=self.pick("none", "tanh")) if self.opset >= 20 else node("Relu", x),
        )()

    def add_norm(self, x):
        scale, bias, mean, spread = (self.normal(self.shape(x)[1]) for _ in range(4))
        return self.node("BatchNormalization", x, scale, bias, mean, spread**2 + 0.5, epsilon=self.pick(1e-5, 0.1))

    def add_arithmetic(self, x):
        some_axes = [self.pick(1, extent) for extent in self.shape(x)[self.between(1, 3) :]]
        other, op = self.pick(self.by_channel(x), self.normal(), self.normal(*some_axes)), self.pick("Add", "Sub", "Mul", "Div")
        if op == "Div":
            return self.node(op, x, np.asarray(np.abs(other) + np.float32(0.5)))
        return self.node(op, *self.pick((x, other), (other, x)))

    def add_sum(self, x):
        def broadcasts(other):
            return all(a == b or 1 in (a, b) for a, b in zip(self.shape(x), self.shape(other)))

        other = self.pick(x, *[name for name in self.pool if broadcasts(name)] * 3)
        other = self.conv(x, self.shape(x)[1], 1) if other == x and self.chance(0.7) else other
        return self.node(self.pick("Add", "Add", "Add", "Sum", "Mul", "Sub"), *self.pick((x, other), (other, x)))

    def add_pool(self, x):
        kernel = self.each_axis(x, 1, 2, 3, 3, 5)
        given = {"kernel_shape": kernel, "strides": self.each_axis(x, 1, 2, 2, 3), "ceil_mode": self.pick(0, 0, 1)}
        given["pads"] = [self.between(0, taps // 2) for taps in kernel * 2]
        if self.symbolic or min(self.shape(x)[2:]) < max(kernel):
            # ONNX leaves open what a window gives that is longer than the padded input.
            given["pads"] = [taps // 2 for taps in kernel * 2]
        if self.chance(0.5):
            return self.node("MaxPool", x, **given)
        return self.node("AveragePool", x, count_include_pad=self.pick(0, 1), **given)

    def add_reduction(self, x):
        if self.chance(0.4):
            return self.node(self.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        rank = len(self.shape(x))
        axes = self.pick(list(range(2, rank)), [self.axis(x)], [1, -1])
        if self.chance(0.3):
            return self.node("Unsqueeze", self.node("ReduceMean", x, axes, keepdims=0), axes)
        return self.node(self.pick("ReduceMean", "ReduceMean", "ReduceSum"), x, axes)

    def add_concat(self, x):
        axis = self.axis(x)
        fitting = [name for name in self.pool if np.array_equal(*(np.delete(self.shape(n), axis) for n in (x, name)))]
        filters = self.pick(*CHANNELS) if axis % len(self.shape(x)) == 1 else self.shape(x)[1]
        parts = [self.pick(*fitting) if self.chance(0.5) else self.conv(x, filters, self.pick(1, 3)) for _ in range(self.between(0, 3))]
        parts.insert(self.between(0, len(parts)), x)
        return [*parts, self.node("Concat", *parts, axis=axis)]

    def add_split(self, x):
        axis = self.axis(x)
        if self.chance(0.5):
            return self.node("Split", x, axis=axis, outputs=2, num_outputs=2)
        first = self.between(0, self.shape(x)[axis])
        return self.node("Split", x, [first, self.shape(x)[axis] - first], axis=axis, outputs=2)

    def add_slice(self, x):
        axis, step = self.axis(x), self.pick(1, 1, 1, 2, -1, -2)
        start, end = self.between(0, self.shape(x)[axis] // 2), self.pick(2**63 - 1, -1, self.shape(x)[axis] // 2 + 1)
        return self.node("Slice", x, *([[start], [end]] if step > 0 else [[end], [start - 1 or -(2**63)]]), [axis], [step])

    def add_shuffle(self, x):
        _, channels, *image = self.shape(x)
        groups = self.pick(*[n for n in (1, 2, 2, 2, 3, 4) if channels % n == 0])
        if self.symbolic:
            shape = self.node("Shape", x)
            ends = self.node("Slice", shape, [0], [1]), self.node("Slice", shape, [2], [9])
            inner = self.node("Concat", ends[0], [groups, channels // groups], ends[1], axis=0)
        else:
            shape, inner = [-1, channels, *image], [0, groups, -1, *image]
        swapped = self.node("Transpose", self.node("Reshape", x, inner), perm=[0, 2, 1, *range(3, 3 + len(image))])
        return self.node("Reshape", swapped, shape)

    def add_pad(self, x):
        mode = self.pick("constant", "constant", "constant", "edge", "reflect", *["wrap"] * (self.opset >= 19))
        least = -1 if mode == "constant" and self.chance(0.2) else 0
        pads = [self.between(least, 2) if axis > self.pick(0, 1, 1, 1) else 0 for axis in [*range(len(self.shape(x)))] * 2]
        x = self.node("Pad", x, pads, *self.pick((), (), (0.0,), (1.5,)), mode=mode)
        return self.pick(self.add_conv, self.add_pool, lambda x: x)(x)

    def add_resize(self, x):
        given = {"mode": self.pick("nearest", "linear"), "nearest_mode": self.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")}
        given["coordinate_transformation_mode"] = self.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
        if self.chance(0.5):
            return self.node("Resize", x, "", np.float32([1, 1, *self.each_axis(x, 2, 2, 3, 0.5, 1.5, 1)]), **given)
        image = self.node("Shape", self.pick(*self.pool), start=2) if self.chance(0.5) else self.each_axis(x, 1, 4, 7, 16)
        return self.node("Resize", x, "", "", self.node("Concat", self.node("Shape", x, end=2), image, axis=0), **given)

    def add_channels_last(self, x):
        channels, rank = self.shape(x)[1], len(self.shape(x))
        x = self.node("Transpose", x, perm=[0, *range(2, rank), 1])
        if self.chance(0.5):
            x = self.node("MatMul", x, self.normal(channels, self.pick(*CHANNELS), scale=channels**-0.5))
        x = self.node("Relu", self.node("Add", x, self.normal(self.shape(x)[-1])))
        return self.node("Transpose", x, perm=[0, rank - 1, *range(1, rank - 1)])

    def add_transpose(self, x):
        first = int(self.symbolic)
        return self.node("Transpose", x, perm=[*range(first), *(first + self.rng.permutation(len(self.shape(x)) - first)).tolist()])

    def add_classifier(self, x):
        rank, x = len(self.shape(x)), self.node("Flatten", self.node("GlobalAveragePool", x) if self.chance(0.5) else x)
        terms, columns, turned = self.shape(x)[1], self.pick(1, 10, 33), self.pick(0, 1)
        weights = self.normal(*[terms, columns][:: 1 - 2 * turned], scale=terms**-0.5)
        bias = self.pick([], [self.normal(columns)], [self.normal(1, columns)], [self.normal()])
        x = self.node("Gemm", x, weights, *bias, transB=turned, alpha=self.pick(1.0, 1.0, 0.5), beta=self.pick(1.0, 1.0, -2.0))
        return self.node("Unsqueeze", self.add_activation(x), list(range(2, rank)))

    def add_foreign_node(self, x):
        return self.node(self.pick("Abs", "Neg", "Softmax", "Tanh", "Elu"), x)
