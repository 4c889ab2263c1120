"""Time models of which the provider takes only a few nodes, untuned, beside plain ONNX Runtime.

    python benchmarks/few_nodes.py [--threads 2]
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(40, 64, 3), nn.ReLU(), nn.Conv1d(64, 64, 3), nn.ReLU())
        self.memory = nn.LSTM(64, 256, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.memory(self.front(x).permute(2, 0, 1))[0]
        return states


def alternating(channels: int, kernel: int, other: Callable[[], nn.Module], groups: int = 1) -> nn.Module:
    """Convolutions, each between two nodes that the provider leaves."""
    return nn.Sequential(*(layer for _ in range(6) for layer in (nn.Conv2d(channels, channels, kernel, padding="same", groups=groups), other())))


MODELS: dict[str, tuple[nn.Module, tuple[int, ...]]] = {
    "two convolutions before an LSTM": (Recurrent(), (1, 40, 200)),
    "3x3 and InstanceNorm in turn": (alternating(32, 3, lambda: nn.InstanceNorm2d(32)), (1, 32, 64, 64)),
    "1x1 of 48 channels and Tanh in turn": (alternating(48, 1, nn.Tanh), (1, 48, 56, 56)),
    "1x1 of 256 channels and Tanh in turn": (alternating(256, 1, nn.Tanh), (1, 256, 28, 28)),
    "1x1 of 256 channels and Elu in turn": (alternating(256, 1, nn.ELU), (1, 256, 14, 14)),
    "3x3 of 16 channels and Tanh in turn": (alternating(16, 3, nn.Tanh), (1, 16, 96, 96)),
    "depthwise 7x7 and Tanh in turn": (alternating(96, 7, nn.Tanh, 96), (1, 96, 28, 28)),
    "products and Tanh in turn": (nn.Sequential(*(layer for _ in range(6) for layer in (nn.Linear(256, 256), nn.Tanh()))), (32, 256)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kerntune", default="target/release/kerntune")
    parser.add_argument("--threads", default="1")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, db = Path(folder, "model.onnx"), Path(folder, "empty.ron")
        db.touch()
        for name, (model, shape) in MODELS.items():
            torch.onnx.export(model.eval(), (torch.zeros(shape),), path, dynamo=False, opset_version=17)
            flags = ["--db", str(db), "--threads", args.threads, "--threshold", "0", "--budget", "1s", "--json"]
            row = json.loads(subprocess.check_output([args.kerntune, "compare", str(path), *flags]).splitlines()[0])
            print(f"{name}: {row['before_us'] / row['after_us']:.2f}× with {row['nodes_taken']} nodes taken", flush=True)


if __name__ == "__main__":
    main()
