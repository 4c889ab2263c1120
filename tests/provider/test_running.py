"""What a program may do to a session."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from builder import Builder, declared, small_network
from onnx import helper, numpy_helper
from sessions import assert_close, kerntune, noise, operators, ours, session
from torch.nn import functional

SYMBOLIC = ["n", 8, "h", "w"]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


@pytest.mark.parametrize("threads", [1, 2])
def test_calls_from_several_threads_at_once_keep_apart(threads):
    model = small_network(declared_shape=SYMBOLIC)
    feeds = [{"t0": noise(1 + seed % 2, 8, 20 + seed % 3, 24, seed=seed)} for seed in range(12)]
    plain, tested = session(model), ours(model, threads=threads)
    expected = [plain.run(None, feed) for feed in feeds]
    with ThreadPoolExecutor(6) as pool:
        for place, found in enumerate(pool.map(lambda feed: tested.run(None, feed), feeds * 25)):
            assert_close(found, expected[place % len(feeds)])


def test_ever_new_shapes_and_sessions_take_no_more_memory():
    b = Builder()
    model = b.model(b.conv(b.conv(b.input(b.normal(1, 8, 4, 4), SYMBOLIC), 256, 1), 1024, 1))
    tested, used = ours(model), []
    for widths in range(300, 200, -1), range(200, 0, -1):
        for width in widths:
            tested.run(None, {"t0": noise(1, 8, 1, width)})
            ours(model).run(None, b.feed())
        used.append(resident_megabytes())
    # The weights take a megabyte.
    assert used[1] - used[0] < 50


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("kernel", "group"), [(1, 1), (3, 1), (3, 32)])
def test_nan_and_infinity_reach_only_their_windows(odd, kernel, group):
    b = Builder()
    image = b.normal(2, 32, 28, 28)
    image[0, 3, 0, 0] = image[0, 31, 13, 14] = image[1, 0, 27, 5] = odd
    summed = b.conv(b.input(image), 32, kernel, group=group)
    pooled = b.node("MaxPool", b.node("Relu", b.conv("t0", 32, kernel, group=group)), kernel_shape=[2, 2], strides=[2, 2])
    weights, x = [torch.tensor(numpy_helper.to_array(constant)) for constant in b.constants], torch.tensor(image)
    first, second = (functional.conv2d(x.double(), w.double(), c.double(), padding="same", groups=group) for w, c in (weights[:2], weights[2:]))
    tested = ours(b.model(summed, pooled))
    assert operators(tested, taken=False) == []
    expected = [first.float().numpy(), functional.max_pool2d(second.relu(), 2).float().numpy()]
    assert_close(tested.run(None, b.feed()), expected)
    assert all(np.isfinite(output).all() for output in tested.run(None, {"t0": noise(*image.shape)}))


def test_an_empty_batch_gives_empty_outputs():
    for model in small_network(declared_shape=SYMBOLIC), small_network(declared_shape=[0, 8, 12, 12]):
        found = ours(model).run(None, {"t0": noise(0, 8, 12, 12)})
        assert [output.shape for output in found] == [(0, 10), (0, 16, 6, 6)]


def test_a_shape_that_the_model_cannot_take_is_an_error_and_the_session_goes_on():
    b = Builder()
    y = b.conv(b.conv(b.input(b.normal(1, 8, 9, 9), ["n", "c", "h", "w"]), 16, 5, pads=[0] * 4), 16)
    tested = ours(b.model(y))
    for shape in (1, 8, 2, 2), (1, 7, 9, 9), (1, 8, 0, 9):
        with pytest.raises(Exception, match="kerntune: .*Conv_t"):
            tested.run(None, {"t0": noise(*shape)})
    assert_close(tested.run(None, b.feed()), [b.values[y]])


def test_an_output_may_be_bound_to_the_inputs_buffer():
    b = Builder()
    x = b.input(b.normal(1, 16, 10, 10))
    y = b.node("Add", b.conv(b.conv(x, 16), 16), x)
    tested, buffer = ours(b.model(y)), onnxruntime.OrtValue.ortvalue_from_numpy(b.values[x].copy())
    binding = tested.io_binding()
    binding.bind_ortvalue_input(x, buffer)
    binding.bind_ortvalue_output(y, buffer)
    tested.run_with_iobinding(binding)
    assert_close([buffer.numpy()], [b.values[y]])


def test_a_weight_that_is_also_an_input_may_be_overridden():
    model = small_network()
    first = model.graph.initializer[0]
    model.graph.input.append(declared(first.name, noise(), first.dims))
    tested, plain, feed = ours(model), session(model), {"t0": noise(1, 8, 12, 12)}
    for given in feed, feed | {first.name: noise(*first.dims)}:
        assert_close(tested.run(None, given), plain.run(None, given))


def test_inner_shapes_from_before_an_edit_of_the_input_do_no_harm():
    b = Builder()
    x = b.node("Abs", b.conv(b.conv(b.input(b.normal(1, 8, 9, 9)), 16), 16))
    model = onnx.shape_inference.infer_shapes(b.model(b.conv(b.conv(x, 24), 8)))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    tested, feed = ours(model), {"t0": noise(3, 8, 9, 9)}
    assert operators(tested, taken=False) == ["Abs"]
    assert_close(tested.run(None, feed), session(model).run(None, feed))


def test_tensorflows_transposes_around_each_layer_are_taken():
    b = Builder(opset=13)

    def layer(x, compute):
        return b.node("Transpose", compute(b.node("Transpose", x, perm=[0, 3, 1, 2])), perm=[0, 2, 3, 1])

    x = b.node("Pad", b.input(b.normal(1, 17, 17, 3)), [0, 0, 0, 0, 0, 1, 1, 0])
    x = b.node("Relu", b.node("Add", layer(x, lambda x: b.conv(x, 24, strides=[2, 2], pads=[0] * 4, bias=False)), b.normal(24)))
    inner = b.node("Clip", layer(x, lambda x: b.conv(x, 24, group=24, auto_pad="SAME_UPPER")), 0.0, 6.0)
    x = b.node("Concat", x, b.node("Add", x, layer(inner, lambda x: b.conv(x, 24, 1))), axis=3)
    x = layer(x, lambda x: b.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"))
    y = b.node("Add", b.node("MatMul", b.node("ReduceMean", x, axes=[1, 2], keepdims=0), b.normal(48, 10)), b.normal(10))
    onnx.save(b.model(x, y), "model.onnx")
    kerntune("tune", "model.onnx", "--trials", 2)
    for tested in ours("model.onnx", optimise=False), ours("model.onnx", strict=1):
        assert operators(tested, taken=False) == []
        assert_close(tested.run(None, b.feed()), [b.values[x], b.values[y]])


def test_a_branch_reads_our_tensors_and_keeps_its_own_layers():
    b = Builder()
    x, flag = b.input(b.normal(1, 16, 8, 8)), b.input(np.array(True))
    inner = b.node("Relu", b.conv(x, 16))
    outer, weights = b.conv(inner, 16), b.constants[0].name

    def body(name, *nodes):
        return helper.make_graph(nodes, name, [], [declared(name, b.values[x], b.shape(x))])

    first = body("a", helper.make_node("Conv", [inner, weights], ["c"], pads=[1] * 4), helper.make_node("Conv", ["c", weights], ["a"], pads=[1] * 4))
    b.nodes.append(helper.make_node("If", [flag], ["chosen"], then_branch=first, else_branch=body("b", helper.make_node("Neg", [outer], ["b"]))))
    b.values["chosen"] = b.values[x]
    onnx.save(b.model(b.conv(b.conv(b.node("Add", "chosen", inner), 16), 8)), "model.onnx")
    kerntune("tune", "model.onnx", "--trials", 2)
    tested, plain = ours("model.onnx", strict=1), session("model.onnx")
    assert operators(tested, taken=True).count("Conv") == 4
    for feed in b.feed(), b.feed() | {flag: np.array(False)}:
        assert_close(tested.run(None, feed), plain.run(None, feed))


def test_external_weights_are_read_when_the_session_is_made():
    model, feed = small_network(), {"t0": noise(1, 8, 12, 12)}
    expected = session(model).run(None, feed)
    Path("folder").mkdir()
    onnx.save(model, "folder/model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    tested = ours("folder/model.onnx")
    assert operators(tested, taken=False) == []
    assert_close(tested.run(None, feed), expected)


def test_other_types_and_lone_cheap_nodes_stay_with_onnx_runtime():
    b = Builder()
    x = b.input(b.normal(1, 8, 6, 6))
    half = b.node("Relu", b.node("Cast", x, to=onnx.TensorProto.DOUBLE))
    outputs = half, b.node("Sigmoid", b.node("Add", x, x))
    tested = ours(b.model(*outputs))
    assert operators(tested, taken=True) == []
    assert_close(tested.run(None, b.feed()), [b.values[name] for name in outputs])


@pytest.mark.parametrize(("kernel", "taken"), [(1, []), (3, ["Conv"])])
def test_a_convolution_inside_onnx_runtimes_layout_is_taken_only_if_it_saves_much(kernel, taken):
    b = Builder()
    y = b.node("Tanh", b.conv(b.node("Tanh", b.input(b.normal(1, 48, 8, 8))), 48, kernel))
    assert operators(ours(b.model(y)), taken=True) == taken
