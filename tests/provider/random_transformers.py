"""Seeded stacks of norms, attention and feed-forward layers, as exporters write them and with near misses of those patterns."""

import numpy as np
from builder import Builder


class RandomTransformer(Builder):
    """Its tensors are [batch, tokens, width]. The symbolic extents have the names that `RandomGraph` gives them."""

    def __init__(self, seed, *, symbolic):
        super().__init__(seed)
        self.opset, self.symbolic = self.pick(18, 20, 23), symbolic
        self.heads, self.head = self.pick(1, 2, 3, 4), self.pick(1, 4, 8, 10, 16, 32)
        self.width, batch, tokens = self.heads * self.head, self.pick(1, 1, 2, 3), self.pick(1, 2, 7, 16, 33, 70)
        x = self.input(self.normal(batch, tokens, self.width), ["n", "w", self.width] if symbolic else None)
        self.memory = self.input(self.normal(batch, self.pick(1, 5, 40), self.width), ["n", "h", self.width] if symbolic else None)
        for _ in range(self.between(1, 3)):
            inner = self.pick(self.attention, self.attention, self.feed_forward)(self.norm(x) if self.chance(0.5) else x)
            x = self.node("Add", *self.pick((x, inner), (inner, x)))
            x = self.norm(x) if self.chance(0.5) else x
        if self.chance(0.4):
            x = self.node("Softmax", self.linear(self.node("Gather", x, np.array(self.pick(0, -1)), axis=1), 5), axis=self.pick(0, -1))
        share = self.pick(0, 0, 0.05)
        self.outputs = [x, *(node.output[0] for node in self.nodes[:-1] if self.chance(share))]

    def linear(self, x, columns):
        terms = self.shape(x)[-1]
        x = self.node("MatMul", x, self.normal(terms, columns, scale=terms**-0.5))
        return self.node("Add", *self.pick((x, self.normal(columns)), (self.normal(columns), x))) if self.chance(0.8) else x

    def norm(self, x):
        node, scale, bias, epsilon = self.node, self.normal(self.width), self.normal(self.width), self.pick(1e-2, 0.1)
        if self.chance(0.3):
            return node("LayerNormalization", x, scale, *[bias] * self.pick(0, 1), epsilon=epsilon, axis=self.pick(-1, 2))
        if self.opset >= 23 and self.chance(0.3):
            return node("RMSNormalization", x, scale, epsilon=epsilon)
        axes = self.pick([-1], [-1], [-1], [2], [1], [1, 2])
        centred = node("Sub", x, node("ReduceMean", x, axes)) if self.chance(0.6) else x
        squared = self.pick(centred, centred, centred, x)
        squares = node("Pow", squared, self.pick(2.0, 2.0, 2.0, 4.0)) if self.chance(0.7) else node("Mul", squared, squared)
        root = node("Sqrt", node("Add", node("ReduceMean", squares, axes), epsilon))
        x = self.pick(
            lambda: node("Div", centred, root),
            lambda: node("Mul", centred, node("Reciprocal", root)),
            lambda: node("Mul", node("Div", 1.0, root), centred),
        )()
        x = node("Mul", *self.pick((x, scale), (scale, x))) if self.chance(0.8) else x
        return node("Add", x, bias) if self.chance(0.6) else x

    def feed_forward(self, x):
        node, wide = self.node, self.linear(x, self.pick(8, 33, 64))

        def by_tanh():
            cubic = node("Add", wide, node("Mul", node("Pow", wide, 3.0), self.pick(0.044715, 0.044715, 0.05)))
            return node("Mul", node("Mul", wide, 0.5), node("Add", node("Tanh", node("Mul", cubic, (2 / np.pi) ** 0.5)), 1.0))

        activated = self.pick(
            by_tanh,
            lambda: node("Mul", node("Mul", wide, node("Add", node("Erf", node("Div", wide, self.pick(2**0.5, 2**0.5, 1.5))), 1.0)), 0.5),
            lambda: node("Mul", node("Mul", wide, node("Sigmoid", wide)), self.linear(x, self.shape(wide)[-1])),
            lambda: node("Relu", wide),
        )()
        return self.linear(activated, self.width)

    def attention(self, x):
        node, source = self.node, self.pick(x, x, self.memory)
        if source == x and self.chance(0.4):
            q, k, v = node("Split", self.linear(x, 3 * self.width), axis=-1, outputs=3, num_outputs=3)
        else:
            q, k, v = self.linear(x, self.width), self.linear(source, self.width), self.linear(source, self.width)
        if self.opset >= 23 and self.chance(0.5):
            causal = self.pick(0, 1) if source == x else 0
            return self.linear(node("Attention", q, k, v, q_num_heads=self.heads, kv_num_heads=self.heads, is_causal=causal), self.width)
        q, k, v = (node("Reshape", part, [0, 0, self.heads, self.head]) for part in (q, k, v))
        # One head of keys may serve all the queries' heads.
        k = node("Slice", k, [0], [1], [2]) if self.chance(0.15) else k
        q, k, v = node("Transpose", q, perm=[0, 2, 1, 3]), node("Transpose", k, perm=[0, 2, 3, 1]), node("Transpose", v, perm=[0, 2, 1, 3])
        q = self.rotated(q) if self.head > 1 and self.chance(0.2) else q
        scores = self.pick(
            lambda: node("Div", node("MatMul", q, k), self.head**0.5),
            lambda: node("MatMul", node("Mul", q, self.head**-0.25), node("Mul", k, self.head**-0.25)),
            lambda: node("Mul", -0.2, node("MatMul", q, k)),
        )()
        if self.chance(0.6):
            mask = self.mask(source, scores)
            scores = node("Add", *self.pick((scores, mask), (mask, scores)))
        mixed = node("MatMul", node("Softmax", scores, axis=self.pick(-1, -1, 3, 3, 2)), v)
        return self.linear(node("Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1]), self.width)

    def rotated(self, x):
        first, second = self.node("Split", x, axis=-1, outputs=2, num_outputs=2)
        turned = self.node("Concat", self.node("Neg", second), first, axis=-1)
        return self.node("Add", self.node("Mul", x, self.normal(self.head)), self.node("Mul", turned, self.normal(self.head)))

    def mask(self, source, scores):
        if self.symbolic or self.chance(0.4):
            by_key = self.node("Unsqueeze", self.node("ReduceMean", source, [2], keepdims=0), [1, 2])
            return self.node("Expand", by_key, self.node("Shape", scores)) if self.chance(0.3) else by_key
        mask = self.normal(*[self.pick(1, extent) for extent in self.shape(scores)[self.between(0, 3) :]])
        if mask.ndim > 1:
            hidden = self.rng.random(mask.shape) < 0.3
            hidden[..., 0] = hidden[..., 0, :] = False
            mask[hidden] = self.pick(-np.inf, -1e4, np.finfo(np.float32).min)
        return mask
