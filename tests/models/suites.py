"""Print measure/workloads/networks.txt: suites.py KERNTUNE FOLDER.

The folder holds the models that benchmarks/peers/export_models.py writes, under the names below.
"""

import json
import subprocess
import sys
from pathlib import Path

NETWORKS = (
    "resnet18 resnet50 googlenet squeezenet1_1 mobilenet_v2 mobilenet_v3_small mobilenet_v3_large "
    "shufflenet_v2_x1_0 efficientnet_b0 convnext_tiny vit_b_32 minilm"
)
DIMS = {"minilm": ["--dim", "batch_size=1", "--dim", "sequence_length=128"]}

if __name__ == "__main__":
    print("# Every layer that a rule covers in whole networks, at batch 1. tests/models/suites.py writes this file.")
    print("# The vision networks are torchvision's at 224 x 224, and minilm is all-MiniLM-L6-v2 on 128 tokens.")
    print("# A layer that a network repeats is listed each time.")
    for name in NETWORKS.split():
        model = Path(sys.argv[2]) / f"{name}.onnx"
        rows = subprocess.check_output([sys.argv[1], "workloads", "--json", str(model), *DIMS.get(name, [])], text=True)
        print(f"\n# nn:{name}")
        for row in map(json.loads, rows.splitlines()):
            print(f"{row['workload']}\n" * row["count"], end="")
