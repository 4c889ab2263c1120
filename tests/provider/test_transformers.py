"""Norms, GELU and attention as exporters write them, and their near misses."""

import numpy as np
import pytest
import torch
from builder import Builder
from sessions import assert_close, kerntune, noise, operators, ours, session

LEAST = np.finfo(np.float32).min


def linear(b, x, filters):
    terms = b.shape(x)[-1]
    return b.node("Add", b.normal(filters), b.node("MatMul", x, b.normal(terms, filters, scale=terms**-0.5)))


def norm(b, x, *, centre=True, axes=(-1,), power=2.0, reciprocal=False):
    """It gives the result, and the centred tensor."""
    centred = b.node("Sub", x, b.node("ReduceMean", x, list(axes))) if centre else x
    squares = b.node("Pow", centred, power) if power else b.node("Mul", centred, centred)
    root = b.node("Sqrt", b.node("Add", b.node("ReduceMean", squares, list(axes)), 1e-6))
    divided = b.node("Mul", b.node("Div", 1.0, root), centred) if reciprocal else b.node("Div", centred, root)
    return b.node("Add", b.node("Mul", b.normal(b.shape(x)[-1]), divided), b.normal(b.shape(x)[-1])), centred


def gelu(b, x, divisor=2**0.5):
    return b.node("Mul", b.node("Mul", x, b.node("Add", b.node("Erf", b.node("Div", x, divisor)), 1.0)), 0.5)


def gelu_tanh(b, x):
    inner = b.node("Mul", b.node("Add", x, b.node("Mul", b.node("Pow", x, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return b.node("Mul", b.node("Mul", x, 0.5), b.node("Add", b.node("Tanh", inner), 1.0))


def attention(b, x, mask=None, *, heads=3, kv_heads=3, axis=-1, safe=False):
    """It gives the result, and the softmax."""

    def project(count, order):
        return b.node("Transpose", b.node("Reshape", linear(b, x, 8 * count), [0, 0, count, 8]), perm=order)

    scores = b.node("Div", b.node("MatMul", project(heads, [0, 2, 1, 3]), project(kv_heads, [0, 2, 3, 1])), 8**0.5)
    weights = softmax = b.node("Softmax", b.node("Add", mask, scores) if mask else scores, axis=axis)
    if safe:
        weights = b.node("Where", b.node("IsNaN", softmax), 0.0, softmax)
    mixed = b.node("Transpose", b.node("MatMul", weights, project(kv_heads, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return linear(b, b.node("Reshape", mixed, [0, 0, 8 * heads]), b.shape(x)[-1]), softmax


def left_after_checking(b, *outputs, tolerance=1e-4):
    """The operators that stay with ONNX Runtime, the same whether it simplifies the graph first or not."""
    model, left = b.model(*outputs), []
    for optimise in (False, True):
        tested = ours(model, optimise=optimise, threads=2)
        assert_close(tested.run(None, b.feed()), [b.values[name] for name in outputs], tolerance)
        left.append(set(operators(tested, taken=False)))
    assert left[0] == left[1]
    return left[0]


def tokens(b, symbolic, mean=0.0):
    return b.input(b.normal(2, 7, 20) + np.float32(mean), ["batch", "length", 20] if symbolic else None)


ROOT, CORE = {"Pow", "Sqrt"}, {"MatMul"}
FORMS = {
    "layer_norm": (lambda b, x: norm(b, x)[:1], set()),
    "layer_norm_by_products": (lambda b, x: norm(b, x, axes=[2], power=None, reciprocal=True)[:1], set()),
    "rms_norm": (lambda b, x: norm(b, x, centre=False, reciprocal=True)[:1], set()),
    "norm_of_another_axis": (lambda b, x: norm(b, x, axes=[1])[:1], ROOT),
    "norm_with_a_part_read": (norm, ROOT),
    "gelu": (lambda b, x: [gelu(b, linear(b, x, 9))], set()),
    "gelu_tanh": (lambda b, x: [gelu_tanh(b, x)], set()),
    "gelu_of_another_width": (lambda b, x: [gelu(b, linear(b, x, 9), 1.5)], {"Erf"}),
    "attention": (lambda b, x: attention(b, x)[:1], set()),
    "attention_with_one_head_of_keys": (lambda b, x: attention(b, x, kv_heads=1)[:1], set()),
    "attention_with_a_bias": (lambda b, x: attention(b, x, b.constant(b.normal(3, 7, 7)))[:1], set()),
    "attention_over_the_queries": (lambda b, x: attention(b, x, axis=2)[:1], CORE),
    "attention_with_its_weights_read": (attention, CORE),
}


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_pattern_is_taken_whole_and_a_near_miss_is_right(form, symbolic):
    b, (build, left) = Builder(), FORMS[form]
    assert left_after_checking(b, *build(b, tokens(b, symbolic))) == left


@pytest.mark.usefixtures("claim_all")
def test_fourth_powers_are_no_norm():
    """ONNX Runtime's own simplifications take them for one, so those are off."""
    b = Builder()
    y, _ = norm(b, tokens(b, False), power=4.0)
    assert_close(ours(b.model(y), optimise=False).run(None, b.feed()), [b.values[y]])


def test_what_surrounds_a_near_miss_is_left_for_onnx_runtimes_own_fusion():
    b = Builder()
    x, _ = norm(b, tokens(b, False), axes=[1, 2])
    assert {"Sub", "ReduceMean", "Div"} <= set(operators(ours(b.model(linear(b, linear(b, x, 9), 9))), taken=False))


@pytest.mark.parametrize("shape", [(2, 1, 1, 7), (2, 1, 7, 7), (7, 7), (2, 3, 7, 1)])
@pytest.mark.parametrize(("fill", "safe"), [(LEAST, False), (-np.inf, False), (-np.inf, True), (-1e4, False)])
def test_masks_and_rows_that_are_masked_whole(shape, fill, safe):
    b = Builder()
    mask = np.where(b.normal(*shape) > 0.5, fill, 0).astype(np.float32)
    mask[0] = fill
    assert not left_after_checking(b, attention(b, tokens(b, True), b.input(mask), safe=safe)[0], tolerance=1e-3)


@pytest.mark.usefixtures("claim_all")
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("fill", [LEAST, -np.inf])
def test_onnxs_attention_with_fewer_heads_of_keys_and_a_row_masked_whole(causal, fill):
    b, mask = Builder(opset=23), np.zeros((5, 9), np.float32)
    mask[2], mask[:, 3] = fill, fill
    inputs = [b.input(array) for array in (b.normal(2, 5, 32), b.normal(2, 9, 16), b.normal(2, 9, 6), mask)]
    assert not left_after_checking(b, b.node("Attention", *inputs, q_num_heads=4, kv_num_heads=2, is_causal=causal))


@pytest.mark.usefixtures("claim_all")
def test_a_large_mean():
    b = Builder()
    x = tokens(b, True, mean=1e3)
    outputs = norm(b, x)[0], b.node("LayerNormalization", x, b.normal(20)), b.node("Softmax", x)
    assert not left_after_checking(b, *outputs, tolerance=1e-3)


def test_one_tuned_range_serves_every_length_with_the_projections_as_one_product(tmp_path):
    b = Builder()
    x, mask = tokens(b, True), b.input(b.normal(2, 1, 1, 7), ["batch", 1, 1, "length"])
    x, _ = norm(b, b.node("Add", attention(b, x, mask)[0], x))
    (tmp_path / "m.onnx").write_bytes(b.model(linear(b, gelu(b, linear(b, x, 40)), 20)).SerializeToString())
    dims = "--dim", "batch=1..3", "--dim", "length=1..40"
    assert kerntune("workloads", "m.onnx", *dims).stdout.splitlines() == [
        "nn:matmul shape=1..120x20 n=72",
        "nn:attention shape=1..3x1..40x1..40x24 heads=3 mask=bk",
        "nn:matmul shape=1..120x24 n=20 residual=before",
        "nn:layer_norm shape=1..120x20 epsilon=0.000001",
        "nn:matmul shape=1..120x20 n=40 activation=gelu",
        "nn:matmul shape=1..120x40 n=20",
    ]
    kerntune("tune", "m.onnx", *dims, "--trials", 3)
    tested, plain = ours("m.onnx", strict=1), session("m.onnx")
    for batch, length in (1, 1), (3, 40), (2, 13), (0, 5):
        feed = dict(zip(b.feed(), [noise(batch, length, 20), noise(batch, 1, 1, length)]))
        assert_close(tested.run(None, feed), plain.run(None, feed))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "opset"), [(False, 14), (False, 17), (True, 20)])
def test_pytorchs_encoder_is_taken_whole_as_it_was_tuned(dynamo, opset):
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(32, 4, 48, activation="gelu", batch_first=True, norm_first=dynamo).eval()
    torch.onnx.export(torch.nn.Sequential(layer).eval(), (torch.zeros(2, 9, 32),), "m.onnx", input_names=["x"], dynamo=dynamo, opset_version=opset)
    kerntune("tune", "m.onnx", "--trials", 2)
    tested, feed = ours("m.onnx", strict=1), {"x": noise(2, 9, 32)}
    assert_close(tested.run(None, feed), session("m.onnx").run(None, feed))
    assert not operators(tested, taken=False)
