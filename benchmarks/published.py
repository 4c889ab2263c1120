"""Run published models from Hugging Face through the provider, beside plain ONNX Runtime.

    pip install torch transformers onnx onnxruntime
    python benchmarks/published.py rank
    python benchmarks/published.py time distilbert/distilbert-base-uncased facebook/dinov2-small

`rank` orders some sentences by their likeness to each of them with all-MiniLM-L6-v2, with and without the provider, and
fails if an order differs. `time` exports each model with PyTorch, tunes it, and prints what `kerntune compare` finds.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

SENTENCES = [
    "How do I make a convolution faster?",
    "Tile sizes decide how well a kernel uses the cache.",
    "The compiler unrolled the inner loop four times.",
    "She planted tomatoes along the southern wall of the garden.",
    "Water the seedlings early, before the sun is high.",
    "The night train to Vienna leaves at nine.",
    "Tickets for the sleeper car sold out weeks before the holidays began, so we drove.",
    "Rain.",
]


def rank(build: Path) -> None:
    onnxruntime.register_execution_provider_library("kerntune", str(build / "libkerntune.so"))
    ours = onnxruntime.SessionOptions()
    ours.add_provider_for_devices([one for one in onnxruntime.get_ep_devices() if "Kerntune" in one.ep_name], {"db": "none"})
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    feed = dict(tokenizer(SENTENCES, padding=True, return_tensors="np", return_token_type_ids=True))
    model, likenesses = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), []
    for options in None, ours:
        tokens = onnxruntime.InferenceSession(model, options, enable_fallback=False).run(None, feed)[0]
        sums = (tokens * feed["attention_mask"][..., None]).sum(1)
        units = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        likenesses.append(units @ units.T)
    plain, found = likenesses
    same = (plain.argsort() == found.argsort()).all(axis=1)
    print(f"{same.sum()} of {len(same)} orders are the same; the likenesses differ by up to {abs(plain - found).max():.1e}")
    sys.exit(not same.all())


class LastState(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        state: torch.Tensor = self.model(**dict(zip(self.names, inputs))).last_hidden_state
        return state


def export(name: str, path: Path) -> list[str]:
    """A text model keeps its length symbolic. It gives the flags that fix it."""
    model = transformers.AutoModel.from_pretrained(name).eval()
    model.config.use_cache = False
    if model.main_input_name == "pixel_values":
        inputs, axes, flags = {"pixel_values": torch.zeros(1, 3, 224, 224)}, {}, []
    else:
        inputs = {"input_ids": torch.ones(1, 16, dtype=torch.int64), "attention_mask": (torch.arange(16) < 12).long()[None]}
        axes, flags = {key: {1: "length"} for key in inputs}, ["--dim", "length=128"]
    if not path.exists():
        torch.onnx.export(LastState(model, list(inputs)).eval(), tuple(inputs.values()), path, input_names=list(inputs),
                          dynamic_axes=axes, dynamo=False, opset_version=17)
    return flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=["rank", "time"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--build", type=Path, default="target/release")
    parser.add_argument("--folder", type=Path, default="target/published", help="where the exports are kept")
    parser.add_argument("--budget", default="10s", help="for tuning each model")
    args = parser.parse_args()
    if args.figure == "rank":
        rank(args.build.resolve())
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.models:
        path = args.folder / f"{name.replace('/', '-')}.onnx"
        flags = [*export(name, path), "--db", str(path.with_suffix(".ron")), "--json"]
        subprocess.run([args.build / "kerntune", "tune", path, *flags, "--budget", args.budget], check=True, stdout=subprocess.DEVNULL)
        row = json.loads(subprocess.check_output([args.build / "kerntune", "compare", path, *flags]).splitlines()[0])
        before, after = row["before_us"] / 1e3, row["after_us"] / 1e3
        print(f"{name}: {before:.1f} ms plain, {after:.1f} ms with the provider ({before / after:.2f}×), error {row['error']:.1e}", flush=True)


if __name__ == "__main__":
    main()
