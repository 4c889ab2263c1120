"""Writes a small convolutional network to model.onnx, for those who have no model at hand. It needs the `onnx` package."""

import itertools
from pathlib import Path

import numpy as np
import onnx


def save_model(path: str | Path) -> None:
    """Two convolutions, each with a ReLU."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 16, 28, 28] image) => (float[1, 64, 28, 28] features) {
            first = Conv <pads = [1, 1, 1, 1]> (image, w0)
            hidden = Relu (first)
            second = Conv <pads = [1, 1, 1, 1]> (hidden, w1)
            features = Relu (second)
        }""")
    random = np.random.default_rng(0)
    for layer, (channels, filters) in enumerate(itertools.pairwise([16, 32, 64])):
        weights = 0.1 * random.standard_normal((filters, channels, 3, 3), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{layer}"))
    onnx.save(model, path)


if __name__ == "__main__":
    save_model("model.onnx")
