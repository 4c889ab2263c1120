"""Tunes an ONNX model, and runs it in ONNX Runtime with kerntune's provider. It makes a small one, with the `onnx` package."""

import kerntune
import numpy as np
import onnxruntime
from network import save_model

random = np.random.default_rng(1)
image = random.standard_normal((1, 16, 28, 28), np.float32)

if __name__ == "__main__":
    save_model("net.onnx")
    print(kerntune.tune("net.onnx", threads=1))
    (ours,) = kerntune.InferenceSession("net.onnx", threads=1, strict=True).run(None, {"image": image})
    (theirs,) = onnxruntime.InferenceSession("net.onnx").run(None, {"image": image})
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    print("the outputs agree with ONNX Runtime's own")
