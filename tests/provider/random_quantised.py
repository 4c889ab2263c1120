"""Seeded quantised graphs in all three forms, whose right bytes leave no doubt.

Either all scales are powers of two, so that floats are exact, or each is drawn until no result is near a tie.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper
from random_graphs import CHANNELS, REFUSALS, RandomGraph

MICROSOFT = "com.microsoft"
# A layer with more is left to ONNX Runtime.
MOST_TERMS = 1 << 15
TABLES = "Abs Elu Erf HardSigmoid HardSwish LeakyRelu Neg Relu Sigmoid Softplus Softsign Tanh".split()  # noqa: SIM905


class Bytes(NamedTuple):
    """The names of a tensor, its scale and its zero point."""

    name: str
    scale: str
    zero: str


class Doubt(Exception):
    """A pattern doesn't suit its input, or every scale that was tried leaves a result near a tie."""


class RandomQuantised(RandomGraph):
    """Each `then_` method adds a pattern after some bytes, and gives its result in bytes."""

    def __init__(self, seed, *, symbolic=False, large=False):
        super(RandomGraph, self).__init__(seed)
        self.symbolic, self.is_exact = symbolic, large or self.chance(0.4)
        self.dtype, self.operator_share = self.pick(np.uint8, np.uint8, np.int8), self.pick(0, 0, 0.5, 1)
        self.most_elements, self.floats, self.dequantised = 2_000_000 if large else 40_000 if self.is_exact else 2500, [], {}
        image = [self.between(100, 130)] * 2 if large else [self.between(3, 9) for _ in range(self.pick(2, 2, 2, 2, 1))]
        shape = [self.pick(1, 1, 2), self.pick(3, 3, 4, 8, 17), *image]
        self.pool = [self.quantise(self.input(self.normal(*shape), ["n", *shape[1:]] if symbolic else None), exactly=True)]
        patterns = [getattr(self, name) for name in dir(self) if name.startswith("then_")]
        patterns += [self.then_conv] * 5 + [self.then_sum, self.then_table, self.then_move] * 2
        for _ in range(self.between(2, 4 if large else 9)):
            self.extend(self.then_chain if large and self.chance(0.7) else self.pick(*patterns))
        read = {name for node in self.nodes for name in node.input}
        ends = [x for x in self.pool if x.name not in read or self.chance(0.05)]
        self.outputs = [x.name if self.chance(0.3) else self.real(x) for x in ends] + self.floats
        self.outputs = list(dict.fromkeys(self.outputs))

    def extend(self, pattern):
        before = list(self.nodes), list(self.floats), dict(self.dequantised)
        try:
            result = pattern(self.pool[-1] if self.chance(0.7) else self.pick(*self.pool))
            if 0 < self.values[result.name].size <= self.most_elements:
                return self.pool.append(result)
        except (Doubt, *REFUSALS):
            pass
        self.nodes, self.floats, self.dequantised = before

    def wrapped(self, *parts):
        model = super().wrapped(*parts)
        model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        return model

    def step(self, span):
        """A scale for values that lie so far apart."""
        step = np.maximum(span, 1e-2) / 255 * self.rng.uniform(0.7, 1.3, np.shape(span))
        return np.asarray(2 ** np.round(np.log2(step)) if self.is_exact else step, np.float32)

    def quantise(self, x, like=None, *, exactly=False):
        """With `exactly`, every runtime has the same floats."""
        if like:
            return Bytes(self.node("QuantizeLinear", x, like.scale, like.zero), like.scale, like.zero)
        values = self.values[x]
        low, high = values.min(initial=0), values.max(initial=0)
        for _ in range(30):
            scale = self.step(high - low)
            if self.is_exact or exactly or np.abs(values / scale % 1 - 0.5).min(initial=1) > 4e-4:
                dtype = self.dtype if self.chance(0.95) else self.pick(np.uint8, np.int8)
                zero = np.array(np.clip(-low / scale + self.pick(0, 0, 3), 0, 255) // 1 + np.iinfo(dtype).min).astype(dtype)
                return self.quantise(x, Bytes("", self.constant(scale), self.constant(zero)))
        raise Doubt

    def real(self, x):
        """Readers mostly share a `DequantizeLinear`, as in a file."""
        if x not in self.dequantised or self.chance(0.2):
            self.dequantised[x] = self.node("DequantizeLinear", *x)
        return self.dequantised[x]

    def as_operator(self, start, result, op, inputs, tensors, **attributes):
        """May replace the nodes from `start` on by one operator, whose tensors have one type."""
        types = {self.values[x.name].dtype for x in [*tensors, result]}
        if len(types) == 1 and self.chance(self.operator_share):
            gone = {name for node in self.nodes[start:] for name in node.output}
            self.dequantised = {x: name for x, name in self.dequantised.items() if name not in gone}
            domain = "" if op in ("QLinearConv", "QLinearMatMul") else MICROSOFT
            self.nodes[start:] = [helper.make_node(op, inputs, [result.name], name=f"{op}_{result.name}", domain=domain, **attributes)]
        return result

    def weights(self, shape, axis, *, dtype=None, most=127):
        dtype = dtype or self.pick(np.int8, np.int8, self.dtype)
        channels, middle = self.pick((), (shape[axis],)), np.iinfo(dtype).min + 128
        scales = self.step(np.full(channels, 4 * (np.prod(shape) / shape[axis]) ** -0.5))
        zeros = np.full(channels, middle + self.pick(0, 0, 0, 0, 5, -9), dtype)
        return Bytes(*map(self.constant, ((middle + self.rng.integers(-most, most + 1, shape)).astype(dtype), scales, zeros)))

    def biases(self, x, weights, filters):
        """The bias for a float operator, and for a quantised one."""
        scales, whole = self.values[x.scale] * self.values[weights.scale], self.rng.integers(-3000, 3000, filters, np.int32)
        floats = self.constant(np.float32(whole * scales)) if self.chance(0.2) else self.node("DequantizeLinear", whole, np.asarray(scales), axis=0)
        return self.pick(([], []), *[([floats], [self.constant(whole)])] * 3)

    def clamped(self, y):
        """Gives whether the tensor is still the operator's own."""
        if self.chance(0.05):
            self.floats.append(y)
            return y, False
        clamps = [lambda: self.node("Relu", y), lambda: self.node("Clip", y, *self.pick((0.0, 6.0), (-0.5, 0.75), ("", 0.25)))]
        return (y, True) if self.chance(0.6) else (self.pick(*clamps)(), False)

    def conv_parts(self, x):
        channels, kernel = self.shape(x)[1], self.each_axis(x, 1, 1, 1, 3, 3, 3, 2, 5)
        group = self.pick(1, 1, channels, self.pick(*[n for n in range(1, channels + 1) if channels % n == 0]))
        filters = self.pick(*CHANNELS) if group == 1 else group * self.pick(1, 1, 1, 2)
        window = {"strides": self.each_axis(x, 1, 1, 1, 2), "pads": [taps // 2 for taps in kernel * 2], "group": group}
        return [filters, channels // group, *kernel], window

    def then_conv(self, x, parts=None):
        (shape, window), start = parts or self.conv_parts(x.name), len(self.nodes)
        weights = self.weights(shape, 0)
        floats, whole = self.biases(x, weights, shape[0])
        y, is_own = self.clamped(self.node("Conv", self.real(x), self.node("DequantizeLinear", *weights, axis=0), *floats, **window))
        if self.chance(0.1):
            y, is_own = self.node("Neg" if self.is_exact else "LeakyRelu", y), False
        y = self.quantise(y)
        return self.as_operator(start, y, "QLinearConv", [*x, *weights, *y[1:], *whole], [x], **window) if is_own else y

    def then_chain(self, x):
        ones, wide = [1] * (len(self.shape(x.name)) - 2), self.pick(32, 40)
        x = self.then_conv(x, ([wide, self.shape(x.name)[1], *ones], {}))
        x = self.pick(self.then_table, self.then_max_pool, lambda x: x)(x)
        x = self.then_conv(x, ([wide, 1, *[3] * len(ones)], {"group": wide, "pads": ones * 2, "strides": self.each_axis(x.name, 1, 1, 2)}))
        return self.then_conv(x, ([self.pick(8, 24), wide, *ones], {}))

    def then_product(self, x):
        start, terms, columns = len(self.nodes), self.shape(x.name)[-1], self.pick(1, 7, 16)
        weights = self.weights([terms, columns], 1)
        y = self.quantise(self.node("MatMul", self.real(x), self.node("DequantizeLinear", *weights, axis=1)))
        return self.as_operator(start, y, "QLinearMatMul", [*x, *weights, *y[1:]], [x])

    def then_classifier(self, x):
        if np.prod(self.shape(x.name)[1:]) > MOST_TERMS:
            raise Doubt
        rank, x = len(self.shape(x.name)), x._replace(name=self.node("Flatten", x.name))
        start, turned, columns = len(self.nodes), self.pick(0, 1), self.pick(1, 10, 33)
        weights = self.weights([self.shape(x.name)[1], columns][:: 1 - 2 * turned], 1 - turned)
        (floats, whole), alpha = self.biases(x, weights, columns), self.pick(1.0, 1.0, 0.5)
        y = self.node("Gemm", self.real(x), self.node("DequantizeLinear", *weights, axis=1 - turned), *floats, transB=turned, alpha=alpha, beta=alpha)
        y = self.quantise(y)
        y = self.as_operator(start, y, "QGemm", [*x, *weights, *(whole or [""]), *y[1:]], [x], transB=turned, alpha=alpha)
        return y._replace(name=self.node("Unsqueeze", y.name, list(range(2, rank))))

    def then_dynamic(self, x):
        if self.is_exact:
            raise Doubt
        (shape, window), is_conv = self.conv_parts(x.name), self.chance(0.5)
        x, scale, zero = self.node("DynamicQuantizeLinear", self.real(x), outputs=3)
        # With more, ONNX Runtime's sums would saturate.
        weights = self.weights(shape if is_conv else [self.shape(x)[-1], shape[0]], int(not is_conv), dtype=self.pick(np.uint8, np.int8), most=60)
        scales, zeros = self.values[weights.scale], self.values[weights.zero]
        if is_conv:
            sums = self.node("ConvInteger", x, weights.name, zero, np.array(zeros.flat[0]), **window)
            scales = scales.reshape(-1, *[1] * (len(shape) - 2))
        else:
            sums = self.node("MatMulInteger", x, weights.name, zero, zeros)
        y = self.node("Mul", self.node("Cast", sums, to=TensorProto.FLOAT), self.node("Mul", scale, scales))
        y = self.node("Add", y, self.by_channel(y) if is_conv else self.normal(shape[0]))
        self.floats += [self.pick(scale, sums)] if self.chance(0.1) else []
        return self.quantise(self.clamped(y)[0])

    def then_table(self, x):
        start, op = len(self.nodes), self.pick(*["Abs", "Neg", "Relu"] if self.is_exact else TABLES, "Sigmoid")
        y = self.node(op, self.real(x))
        if self.chance(0.3):
            y, op = self.pick(lambda: self.node("Tanh", y), lambda: self.node("Sub", 0.25, y), lambda: self.node("Clip", y, 0.0, 0.5))(), ""
        y = self.quantise(y)
        if op in ("LeakyRelu", "Sigmoid"):
            self.as_operator(start, y, f"QLinear{op}", [*x, *y[1:]], [x])
        return self.then_sum(x, y, "Mul") if self.chance(0.5) else y

    def then_sum(self, x, other=None, op=None):
        def broadcasts(other):
            return all(a == b or 1 in (a, b) for a, b in zip(self.shape(x.name), self.shape(other.name)))

        if not other and self.chance(0.25):
            values = self.pick(self.by_channel(x.name), self.normal()) * 30 + 60
            other = Bytes(*map(self.constant, (np.array(values.clip(0, 127), self.dtype), self.step(4.0), np.array(60, self.dtype))))
        other = other or self.pick(*filter(broadcasts, self.pool))
        start, op, (a, b) = len(self.nodes), op or self.pick("Add", "Add", "Mul", "Sub"), self.pick((x, other), (other, x))
        y, is_own = self.clamped(self.node(op, self.real(a), self.real(b)))
        y = self.quantise(y)
        return self.as_operator(start, y, f"QLinear{op}", [*a, *b, *y[1:]], [a, b]) if is_own and op != "Sub" else y

    def then_batch_norm(self, x):
        if self.is_exact:
            raise Doubt
        channels = self.shape(x.name)[1]
        scales, biases = self.normal(channels), self.normal(channels)
        if self.chance(0.7):
            scales = self.node("DequantizeLinear", *self.weights([channels], 0), axis=0)
            biases = self.node("DequantizeLinear", self.rng.integers(-3000, 3000, channels, np.int32), 1e-3)
        y = self.node("BatchNormalization", self.real(x), scales, biases, self.normal(channels), np.abs(self.normal(channels)) + 0.5)
        return self.quantise(self.clamped(y)[0])

    def then_concat(self, x):
        fitting = [y for y in self.pool if np.array_equal(*(np.delete(self.shape(z.name), 1) for z in (x, y)))]
        pointwise = [self.pick(*CHANNELS), self.shape(x.name)[1], *[1] * (len(self.shape(x.name)) - 2)], {}
        parts = [self.pick(*fitting) if self.chance(0.5) else self.then_conv(x, pointwise) for _ in range(self.between(1, 3))]
        start = len(self.nodes)
        y = self.quantise(self.node("Concat", *map(self.real, parts), axis=1), parts[0] if self.is_exact and self.chance(0.5) else None)
        return self.as_operator(start, y, "QLinearConcat", [*y[1:], *[name for part in parts for name in part]], parts, axis=1)

    def then_max_pool(self, x):
        kernel = self.each_axis(x.name, 2, 3)
        window = {"kernel_shape": kernel, "strides": self.each_axis(x.name, 1, 2), "pads": [taps // 2 for taps in kernel * 2]}
        return self.then_move(x, lambda x: self.node("MaxPool", x, **window))

    def then_average(self, x):
        if self.is_exact:
            raise Doubt
        start, axes = len(self.nodes), len(self.shape(x.name)) - 2
        window = {"kernel_shape": [3] * axes, "pads": [self.pick(0, 1)] * 2 * axes, "count_include_pad": self.pick(0, 1)}
        op, attributes = self.pick(("GlobalAveragePool", {}), ("AveragePool", window), ("ReduceMean", {}), ("Softmax", {"axis": 1}))
        if op == "AveragePool" and min(self.shape(x.name)[2:]) < 3:
            raise Doubt
        y = self.node(op, self.real(x), *[[-1]] * (op == "ReduceMean"), **attributes)
        has_no_tie = op == "AveragePool" and (window["count_include_pad"] or not window["pads"][0])
        y = self.quantise(y, x if has_no_tie and self.chance(0.6) else None)
        attributes |= {"opset": 13} if op == "Softmax" else {}
        return y if op == "ReduceMean" else self.as_operator(start, y, f"QLinear{op}", [*x, *y[1:]], [x], **attributes)

    def then_move(self, x, move=None):
        rank = len(self.shape(x.name))
        pads = [self.between(0, 2) if axis > 1 else 0 for axis in [*range(rank)] * 2]
        move = move or self.pick(
            self.add_shuffle,
            self.add_slice,
            self.add_transpose,
            lambda x: self.pick(*self.add_split(x)),
            lambda x: self.node("Pad", x, pads, mode=self.pick("constant", "edge")),
            lambda x: self.node("Resize", x, "", np.float32([1, 1, *[2] * (rank - 2)])),
        )
        if self.chance(self.operator_share):
            return x._replace(name=move(x.name))
        return self.quantise(move(self.real(x)), self.pick(x, x, None))
