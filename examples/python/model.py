"""Tunes an ONNX model, and runs it in ONNX Runtime with kerntune's provider. It makes a small one, with the `onnx` package."""

import itertools

import kerntune
import numpy as np
import onnx
import onnxruntime

random = np.random.default_rng(0)
image = random.standard_normal((1, 16, 28, 28), np.float32)


def save_model(path: str) -> None:
    """Two convolutions, each with a ReLU."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 16, 28, 28] image) => (float[1, 64, 28, 28] features) {
            first = Conv <pads = [1, 1, 1, 1]> (image, w0)
            hidden = Relu (first)
            second = Conv <pads = [1, 1, 1, 1]> (hidden, w1)
            features = Relu (second)
        }""")
    for layer, (channels, filters) in enumerate(itertools.pairwise([16, 32, 64])):
        weights = 0.1 * random.standard_normal((filters, channels, 3, 3), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{layer}"))
    onnx.save(model, path)


if __name__ == "__main__":
    save_model("net.onnx")
    print(kerntune.tune("net.onnx", threads=1))
    (ours,) = kerntune.InferenceSession("net.onnx", threads=1, strict=True).run(None, {"image": image})
    (theirs,) = onnxruntime.InferenceSession("net.onnx").run(None, {"image": image})
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    print("the outputs agree with ONNX Runtime's own")
