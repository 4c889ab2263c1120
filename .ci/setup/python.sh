#!/usr/bin/env bash
# Installs PyTorch and onnx, the second opinions of the tests, and what the Python examples tune, into target/python.
set -euo pipefail
cd "$(dirname "$0")/../.."
python3 -m venv target/python
target/python/bin/pip install -q --no-compile numpy onnx onnxruntime onnxscript torch torchvision ruff==0.17.8 mypy \
    pytest numba pyopencl jax
