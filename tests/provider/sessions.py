"""Sessions with and without the provider, and the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNTUNE_BUILD", ROOT / "target/release")).resolve()
LIBRARY = BUILD / "libkerntune.so"
NAME = "KerntuneExecutionProvider"


def session(model, provider=None, *, optimise=True, threads=1, profile=False, exact=False):
    """With `exact` and `optimise`, ONNX Runtime's 8-bit products don't saturate on AVX2. It then refuses some `i8` tensors."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.enable_profiling = threads, profile
    settings.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    if not optimise:
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if provider is not None:
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
        settings.add_provider_for_devices(devices, {key: str(value) for key, value in provider.items()})
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, settings, enable_fallback=False)


def ours(model, *, optimise=True, threads=1, exact=False, **options):
    return session(model, {"threads": threads, **options}, optimise=optimise, threads=threads, exact=exact)


def operators(session, *, taken):
    """Those of the nodes that the provider took, or of the others."""
    groups = [group for group in session.get_provider_graph_assignment_info() if (group.ep_name == NAME) == taken]
    return [node.op_type for group in groups for node in group.get_nodes()]


def assert_close(found, expected, tolerance=1e-4, least_scale=0.0):
    """Each output's error is measured against its largest finite value."""
    assert len(found) == len(expected)
    for place, (one, other) in enumerate(zip(found, expected)):
        assert (one.shape, one.dtype) == (other.shape, other.dtype), f"output {place}"
        scale = np.abs(other[np.isfinite(other)].astype(float)).max(initial=least_scale)
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * scale, err_msg=f"output {place}")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def kerntune(*arguments, status=0, **variables):
    """Runs the command as in a shell where this Python environment is active."""
    environment = {**os.environ, "VIRTUAL_ENV": sys.prefix, **variables}
    ran = subprocess.run([BUILD / "kerntune", *map(str, arguments)], env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode == status, ran.stderr
    return ran


def rows(*arguments, **keywords):
    return [json.loads(line) for line in kerntune(*arguments, "--json", **keywords).stdout.splitlines()]
