"""Nodes at the edges of what ONNX allows, which the random graphs don't reach. The provider must take each one, or leave it."""

import numpy as np
import pytest
from builder import Builder
from sessions import assert_close, operators, ours

INF, NAN = np.inf, np.nan


def floats(*values):
    return np.array(values, np.float32)


def by_channel(*values):
    return floats(*values).reshape(-1, 1, 1)


def shape_arithmetic(b, x):
    channels = b.node("Gather", b.node("Shape", x), np.array(-3))
    half = b.node("Unsqueeze", b.node("Div", b.node("Add", channels, np.array(1)), np.array(2)), [0])
    return b.node("Slice", x, b.node("Div", b.node("Sub", [0], half), [2]), b.node("Mul", half, [2]), [1])


def pooled_up(b, x):
    """ONNX's inference keeps a last window that ONNX Runtime drops."""
    pooled = b.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    return b.conv(b.node("Abs", pooled), 4)


# The operator set, the input's shape, and what follows the input.
CASES = {
    "long_filter": (17, (1, 1, 4000), lambda b, x: b.conv(x, 6, 1024, strides=[256])),
    "long_depthwise": (17, (1, 4, 700), lambda b, x: b.conv(x, 4, 301, group=4)),
    "wide_depthwise": (17, (1, 4, 14, 14), lambda b, x: b.conv(x, 4, 31, group=4)),
    "patches": (17, (1, 3, 64, 64), lambda b, x: b.conv(x, 8, 32, strides=[32, 32], pads=[0] * 4)),
    "atrous": (17, (1, 16, 9, 9), lambda b, x: b.conv(x, 16, dilations=[36, 36], pads=[36] * 4)),
    "atrous_depthwise": (17, (1, 16, 9, 9), lambda b, x: b.conv(x, 16, group=16, dilations=[36, 36], pads=[36] * 4)),
    "causal": (17, (1, 8, 50), lambda b, x: b.conv(x, 8, 2, dilations=[4096], pads=[4096, 0])),
    "only_padding": (17, (1, 8, 3, 3), lambda b, x: b.conv(x, 8, 1, pads=[3, 2, 1, 4])),
    "only_padding_depthwise": (17, (1, 8, 3, 3), lambda b, x: b.conv(x, 8, group=8, pads=[5] * 4)),
    "long_stride": (17, (1, 8, 5, 5), lambda b, x: b.conv(x, 8, strides=[1000, 70000])),
    "same_with_a_long_stride": (17, (1, 4, 12, 11), lambda b, x: b.conv(x, 4, 1, strides=[4, 6], auto_pad="SAME_LOWER")),
    "large_multiplier": (17, (1, 2, 5, 5), lambda b, x: b.conv(x, 600, group=2)),
    "one_channel": (17, (1, 1, 5, 5), lambda b, x: b.conv(b.conv(x, 70), 1)),
    "many_terms": (17, (1, 150_000), lambda b, x: b.node("MatMul", x, b.normal(150_000, 3, scale=0.003))),
    "large_pool": (17, (1, 2, 300, 300), lambda b, x: b.node("AveragePool", x, kernel_shape=[300, 290])),
    "pyramid_pool": (17, (1, 8, 5, 5), lambda b, x: b.node("MaxPool", x, kernel_shape=[13, 13], pads=[6] * 4)),
    "same_pool": (17, (1, 8, 7, 6), lambda b, x: b.node("AveragePool", x, kernel_shape=[3, 2], strides=[2, 1], auto_pad="SAME_LOWER")),
    "same_pool_with_ceil": (17, (1, 8, 8, 6), lambda b, x: b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER", ceil_mode=1)),
    "dropped_window": (17, (1, 4, 5, 5), pooled_up),
    "vector_product": (17, (5,), lambda b, x: b.node("Relu", b.node("MatMul", x, b.normal(5, 3)))),
    "product_of_rank_7": (17, (2, 1, 2, 1, 2, 3, 5), lambda b, x: b.node("MatMul", x, b.normal(5, 3))),
    "gemm_adds_its_input": (17, (4, 4), lambda b, x: b.node("Relu", b.node("Gemm", x, b.normal(4, 4), x, transA=1, alpha=2.0))),
    "gemm_adds_a_column": (17, (4, 6), lambda b, x: b.node("Gemm", x, b.normal(6, 4), b.normal(4, 1))),
    "gemm_ignores_its_addend": (17, (4, 6), lambda b, x: b.node("Gemm", x, b.normal(6, 2), floats(NAN, INF), beta=0.0)),
    "rank_9": (17, (2,) * 9, lambda b, x: b.node("Add", b.node("Transpose", x), b.normal(2, 1, 2, 1, 2, 1, 2))),
    "rank_40": (17, (1,) * 38 + (2, 3), lambda b, x: b.node("Relu", x)),
    "scalar": (17, (), lambda b, x: b.node("Add", b.node("Sigmoid", x), b.normal(2, 3))),
    "to_a_scalar": (11, (2, 3, 4), lambda b, x: b.node("Mul", x, b.node("ReduceMean", x, keepdims=0))),
    "bias_adds_an_axis": (17, (1, 4, 3, 3), lambda b, x: b.node("Add", b.conv(x, 4), b.normal(1, 1, 4, 1, 1))),
    "bias_widens_one_channel": (17, (1, 4, 3, 3), lambda b, x: b.node("Add", b.conv(x, 1), b.normal(5, 1, 1))),
    "bias_along_the_width": (17, (1, 4, 4, 4), lambda b, x: b.node("Mul", b.conv(x, 4), b.normal(4))),
    "residual_widens_the_image": (17, (2, 4, 3, 3), lambda b, x: b.node("Add", b.conv(x, 4, pads=[0] * 4), x)),
    "infinite_scale": (17, (1, 3, 4, 4), lambda b, x: b.node("Mul", b.conv(x, 3), by_channel(INF, -INF, 0))),
    "division_by_zero": (17, (1, 3, 4, 4), lambda b, x: b.node("Div", b.conv(x, 3), by_channel(0, 1, 2))),
    "infinite_bias": (17, (1, 3, 4, 4), lambda b, x: b.node("Sigmoid", b.node("Add", b.conv(x, 3), by_channel(INF, -INF, 0)))),
    "infinite_clip": (17, (1, 3, 4, 4), lambda b, x: b.node("Clip", b.conv(x, 3), -INF, INF)),
    "disjoint_clips": (17, (1, 3, 4, 4), lambda b, x: b.node("Clip", b.node("Clip", b.conv(x, 3), 0.0, 1.0), 2.0, 3.0)),
    "clip_below_relu": (17, (1, 3, 4, 4), lambda b, x: b.node("Clip", b.node("Relu", b.conv(x, 3, group=3)), -2.0, -1.0)),
    "pad_of_minus_infinity": (17, (1, 3, 4, 4), lambda b, x: b.node("MaxPool", b.node("Pad", x, [0, 0, 1, 1] * 2, -INF), kernel_shape=[2, 2])),
    "pad_of_zeros_before_max": (17, (1, 3, 4, 4), lambda b, x: b.node("MaxPool", b.node("Pad", x, [0, 0, 1, 1] * 2), kernel_shape=[2, 2])),
    "pad_of_some_axes": (18, (1, 3, 4, 4), lambda b, x: b.conv(b.node("Pad", x, [1, 0, 2, 3], "", [-1, 2]), 4)),
    "pad_of_the_batch": (17, (1, 3, 4, 4), lambda b, x: b.conv(b.node("Pad", x, [1, 1, 0, 0, 0, 2, 1, 1]), 4)),
    "crop_and_reflect": (17, (1, 3, 6, 6), lambda b, x: b.node("Pad", x, [0, 0, -1, 2, 0, 0, 2, -2], mode="reflect")),
    "empty_part": (17, (1, 3, 4, 4), lambda b, x: b.conv(b.node("Concat", b.node("Slice", x, [2], [2], [1]), x, b.normal(1, 0, 4, 4), axis=1), 4)),
    "empty_mean": (17, (2, 0, 3), lambda b, x: b.node("ReduceSum", x, [1])),
    "empty_reshape": (17, (0, 4), lambda b, x: b.node("Reshape", x, [4, 0], allowzero=1)),
    "many_parts": (17, (1, 200, 2), lambda b, x: b.node("Concat", *b.node("Split", x, [1] * 200, axis=1, outputs=200)[::-1], axis=2)),
    "space_to_depth": (17, (1, 3, 6, 6), lambda b, x: b.conv(b.node("Concat", *(b.node("Slice", x, [at % 2, at // 2], [99, 99], [2, 3], [2, 2]) for at in range(4)), axis=1), 8)),
    "longest_step": (17, (3, 5), lambda b, x: b.node("Slice", x, [1, -1], [2**63 - 1, -(2**63)], [0, 1], [2**63 - 1, 1 - 2**63])),
    "slice_of_int32": (17, (3, 5), lambda b, x: b.node("Slice", x, np.int32([1]), np.int32([2**31 - 1]), np.int32([-1]))),
    "shape_arithmetic": (17, (1, 9, 2, 2), shape_arithmetic),
    "flatten_at_the_ends": (17, (2, 3, 4), lambda b, x: b.node("Add", b.node("Flatten", x, axis=0), b.node("Flatten", x, axis=3))),
    "resize_of_channels": (17, (1, 3, 4, 4), lambda b, x: b.node("Resize", x, "", floats(2, 1.5, 1, 1))),
    "resize_by_a_little": (17, (1, 3, 4, 4), lambda b, x: b.node("Resize", x, "", floats(1, 1, 1.2, 2), mode="linear")),
    "resize_from_one_pixel": (11, (1, 3, 1, 1), lambda b, x: b.node("Resize", x, floats(), floats(), [1, 3, 5, 7], mode="linear", coordinate_transformation_mode="align_corners")),
    "resize_for_tensorflow": (11, (1, 3, 5, 5), lambda b, x: b.node("Resize", x, floats(), floats(1, 1, 2, 0.6), coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor")),
    "resize_channels_last": (13, (1, 4, 5, 3), lambda b, x: b.node("Resize", x, "", "", [1, 9, 7, 3], mode="linear")),
    "old_resize": (10, (1, 3, 4, 4), lambda b, x: b.node("Relu", b.node("Resize", x, floats(1, 1, 2, 2), mode="linear"))),
    "old_pad": (9, (1, 3, 4, 4), lambda b, x: b.conv(b.node("Pad", x, pads=[0, 0, 1, 2, 0, 0, 0, 1], value=2.5), 4)),
    "old_slice": (9, (1, 6, 4, 4), lambda b, x: b.node("Slice", x, starts=[1, -3], ends=[99, -1], axes=[1, 3])),
    "old_clip": (7, (1, 3, 4, 4), lambda b, x: b.node("Dropout", b.node("Clip", b.conv(x, 4), max=0.5), ratio=0.3)),
    "old_split": (11, (1, 6, 1, 4), lambda b, x: b.node("Unsqueeze", b.node("Squeeze", b.node("Split", x, split=[2, 4], axis=1, outputs=2)[1]), axes=[-1, 0])),
    "old_norm": (7, (2, 3, 2, 2), lambda b, x: b.node("Relu", b.node("BatchNormalization", x, *(b.normal(3, 2, 2) ** 2 for _ in range(4)), spatial=0))),
    "norm_of_rows": (17, (5, 3), lambda b, x: b.node("BatchNormalization", b.node("MatMul", x, b.normal(3, 4)), *(b.normal(4) ** 2 for _ in range(4)))),
    "norm_across_a_product": (17, (2, 4, 3), lambda b, x: b.node("BatchNormalization", b.node("MatMul", x, b.normal(3, 4)), *(b.normal(4) ** 2 for _ in range(4)))),
    "only_constants": (17, (2, 3), lambda b, x: b.node("Max", x, b.node("Relu", b.node("Add", b.normal(3), b.normal(2, 1))))),
}  # fmt: skip
LEFT = {"many_terms", "rank_40", "same_with_a_long_stride"}


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("name", CASES)
def test_a_corner_agrees(name, symbolic):
    opset, shape, build = CASES[name]
    b = Builder(opset=opset)
    y = build(b, b.input(b.normal(*shape), [f"d{axis}" for axis in range(len(shape))] if symbolic else None))
    tested = ours(b.model(y), optimise=False, threads=2)
    assert operators(tested, taken=True) or name in LEFT
    assert_close(tested.run(None, b.feed()), [b.values[y]])


@pytest.mark.usefixtures("claim_all")
def test_a_window_longer_than_a_fixed_input_stays_with_onnx_runtime():
    b = Builder()
    y = b.node("MaxPool", b.conv(b.input(b.normal(1, 4, 1, 1)), 4), kernel_shape=[2, 2], strides=[2, 2])
    tested = ours(b.model(y))
    assert operators(tested, taken=False) == ["MaxPool"]
    assert_close(tested.run(None, b.feed()), [b.values[y]])
