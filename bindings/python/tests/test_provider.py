"""The provider in the package's own library."""

import numpy as np
import pytest

import kerntune

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
X = np.random.default_rng(0).standard_normal((1, 16, 14, 14), np.float32)


@pytest.fixture
def model(folder, monkeypatch):
    monkeypatch.setenv("KERNTUNE_CLAIM", "all")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 16, 14, 14] x) => (float[1, 16, 12, 12] y) { y = Conv (x, w) }""")
    weights = np.random.default_rng(1).standard_normal((16, 16, 3, 3), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, "net.onnx")
    return folder / "net.onnx"


def test_a_tuned_model_runs_in_a_strict_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with pytest.raises(kerntune.UsageError, match="nn:conv"):
        kerntune.InferenceSession(model, options, strict=True)
    kerntune.tune(model, trials=1)
    wanted = onnxruntime.InferenceSession(model, options).run(None, {"x": X})[0]
    for source in (model, model.read_bytes()):
        session = kerntune.InferenceSession(source, options, strict=True)
        assert isinstance(session, onnxruntime.InferenceSession) and session.get_providers()[0] == kerntune.get_ep_name()
        np.testing.assert_allclose(session.run(None, {"x": X})[0], wanted, atol=1e-3)
    assert not options.has_providers()
    with pytest.raises(kerntune.UsageError, match="sess_options has 1"):
        kerntune.InferenceSession(model, options, threads=2)
    assert kerntune.InferenceSession(model, threads=2).get_session_options().intra_op_num_threads == 2


def test_a_bad_option_is_an_error_and_no_fallback(model):
    with pytest.raises(kerntune.UsageError, match="there is no option `stirct`"):
        kerntune.InferenceSession(model, stirct=True)


def test_the_command_finds_this_environments_onnx_runtime(model, command):
    (row,) = command("compare", model, "--budget", "1s")
    assert row["error"] < 1e-3
