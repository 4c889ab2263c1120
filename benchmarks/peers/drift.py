"""Measure how far quantised models are from their float originals with kerntune's provider, over how far in ONNX Runtime.

Prints CSV. A distance is the norm of the output's difference over that of the original's output, averaged over the inputs.
`drift` is kerntune's over plain ONNX Runtime's. `drift_exact` is over that of ONNX Runtime with 8-bit products that
don't saturate on AVX2. `error` is the largest of what `kerntune compare` reports on each input.
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from export_models import MODELS


def session(path: Path, *, exact: bool = False, db: str = "") -> ort.InferenceSession:
    """With a `db`, it has the provider."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    if db:
        devices = [device for device in ort.get_ep_devices() if device.ep_name == "KerntuneExecutionProvider"]
        options.add_provider_for_devices(devices, {"threads": "1", "db": db})
    return ort.InferenceSession(path, options, enable_fallback=False)


def like(inputs: dict[str, np.ndarray], seed: int) -> dict[str, np.ndarray]:
    """Other images, or other tokens. The quantiser saw none of them."""
    rng = np.random.default_rng(1000 + seed)
    if "input_ids" in inputs:
        return inputs | {"input_ids": rng.integers(1000, 20000, inputs["input_ids"].shape)}
    return {name: rng.standard_normal(array.shape, dtype=np.float32) for name, array in inputs.items()}


def measure(model: str, args: argparse.Namespace) -> dict[str, float]:
    path = MODELS / f"{model}.onnx"
    feeds = [like(dict(np.load(path.with_suffix(".npz"))), seed) for seed in range(args.inputs)]

    def outputs(session: ort.InferenceSession) -> np.ndarray:
        return np.stack([np.ravel(session.run(None, feed)[0]) for feed in feeds])

    original = outputs(session(MODELS / f"{model.partition('-')[0]}.onnx"))
    found = {"onnxruntime": outputs(session(path)), "exact": outputs(session(path, exact=True))}
    found["kerntune"] = outputs(session(path, db=args.db))
    norms = np.linalg.norm(original, axis=1)
    row = {name: float(np.mean(np.linalg.norm(own - original, axis=1) / norms)) for name, own in found.items()}
    errors = np.abs(found["kerntune"] - found["exact"]).max(axis=1) / np.abs(found["exact"]).max(axis=1)
    ratios = {"drift": row["kerntune"] / row["onnxruntime"], "drift_exact": row["kerntune"] / row["exact"]}
    return row | ratios | {"error": float(errors.max())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", help="names of quantised models that export_models.py has written")
    parser.add_argument("--provider", required=True, type=Path, help="kerntune's shared library")
    parser.add_argument("--db", default="none")
    parser.add_argument("--inputs", type=int, default=32)
    args = parser.parse_args()
    ort.disable_telemetry_events()
    ort.register_execution_provider_library("kerntune", str(args.provider.resolve()))
    out = csv.DictWriter(sys.stdout, ["model", "onnxruntime", "exact", "kerntune", "drift", "drift_exact", "error"])
    out.writeheader()
    for model in args.models:
        out.writerow({"model": model, **{column: f"{value:.3g}" for column, value in measure(model, args).items()}})
        sys.stdout.flush()


if __name__ == "__main__":
    main()
