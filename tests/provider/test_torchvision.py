"""Real networks with random weights, from both of PyTorch's exporters."""

import numpy as np
import pytest
import torch
import torchvision
from sessions import assert_close, kerntune, noise, operators, ours, rows, session

pytestmark = pytest.mark.filterwarnings("ignore")

SETTINGS = {
    "googlenet": {"aux_logits": False, "init_weights": False},
    "lraspp_mobilenet_v3_large": {"weights_backbone": None},
    "ssdlite320_mobilenet_v3_large": {"weights_backbone": None, "num_classes": 3},
}


def export(name, size, *, dynamo=False, symbolic=False):
    """Writes model.onnx. The batch statistics are the network's own, so that no layer's values die out."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name, weights=None, **SETTINGS.get(name, {})).eval()
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    with torch.no_grad():
        for norm in norms:
            norm.momentum = 1.0
            norm.bias.normal_(std=0.1)
            norm.train()
        network(torch.randn(4, 3, size, size))
        for norm in norms:
            norm.running_var.add_(0.1 * norm.running_var.mean())
    how = {"verbose": False} if dynamo else {"opset_version": 17}
    if symbolic:
        how["dynamic_axes"] = {"x": {0: "batch", 2: "height", 3: "width"}}
    torch.onnx.export(network.eval(), (torch.randn(1, 3, size, size),), "model.onnx", input_names=["x"], dynamo=dynamo, **how)
    return "model.onnx"


def check(model, shapes, **options):
    tested, plain = ours(model, **options), session(model)
    assert "Conv" in operators(tested, taken=True) and "Conv" not in operators(tested, taken=False)
    for shape in shapes:
        feed = {"x": noise(*shape)}
        assert_close(tested.run(None, feed), plain.run(None, feed), tolerance=1e-3)
    return tested


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0", "squeezenet1_1", "googlenet", "regnet_y_400mf"])
def test_a_classifier_is_taken_whole(name):
    tested = check(export(name, 96), [(1, 3, 96, 96)], threads=2)
    assert operators(tested, taken=False) == []


@pytest.mark.parametrize("name", ["shufflenet_v2_x0_5", "lraspp_mobilenet_v3_large"])
def test_symbolic_shapes_run_strictly_after_tuning(name):
    model = export(name, 64, symbolic=True)
    check(model, [(1, 3, 64, 64), (3, 3, 33, 75), (1, 3, 128, 97)])
    kerntune("tune", model, "--dim", "batch=1..2", "--dim", "height=48..80", "--dim", "width=64", "--trials", 1)
    check(model, [(1, 3, 48, 64), (2, 3, 61, 64), (2, 3, 80, 64)], strict=1)


@pytest.mark.parametrize("name", ["mobilenet_v3_small", "shufflenet_v2_x0_5"])
def test_the_newer_exporter_with_external_weights_runs_strictly_after_tuning(name, tmp_path):
    model = export(name, 96, dynamo=True)
    assert (tmp_path / "model.onnx.data").exists()
    kerntune("tune", model, "--trials", 1)
    assert operators(check(model, [(1, 3, 96, 96)], strict=1), taken=False) == []
    [row] = rows("compare", model, "--budget", "500ms")
    assert 0 < row["error"] < 1e-3 and row["nodes_taken"] > 50


def test_a_detector_finds_the_same_boxes():
    model, feed = export("ssdlite320_mobilenet_v3_large", 320), {"x": noise(1, 3, 320, 320)}
    tested = ours(model)
    assert "Conv" in operators(tested, taken=True) and "Conv" not in operators(tested, taken=False)
    (boxes, scores, _), (plain_boxes, plain_scores, _) = tested.run(None, feed), session(model).run(None, feed)
    assert len(boxes) > 10 and np.ptp(plain_scores) > 1e-2
    assert_close([scores], [plain_scores], tolerance=1e-3)
    # Two boxes whose scores differ by a rounding may change places.
    nearest = np.abs(boxes[:, None] - plain_boxes[None]).max(axis=2).min(axis=1)
    assert np.mean(nearest < 0.1) > 0.98
