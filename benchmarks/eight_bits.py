"""Time each workload in `i8` against the same in `f32`, in turns. Prints the time in floats over that in bytes.

    kerntune workloads depthwise | sed 'p; s/ / dtype=i8 /' > both.txt && kerntune tune both.txt --db t.ron
    python3 benchmarks/eight_bits.py depthwise --db t.ron
"""

import argparse
import subprocess
from statistics import geometric_mean, median

from releases import bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite")
    parser.add_argument("--kerntune", default="target/release/kerntune")
    parser.add_argument("--db", required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    lines = subprocess.run([args.kerntune, "workloads", args.suite], check=True, stdout=subprocess.PIPE, text=True).stdout
    ratios = []
    for floats in lines.splitlines():
        in_bytes = floats.replace(" ", " dtype=i8 ", 1)
        ratios.append(median(bench(args.kerntune, floats, args) / bench(args.kerntune, in_bytes, args) for _ in range(args.rounds)))
        print(f"{ratios[-1]:.2f} {floats}", flush=True)
    print(f"# geomean {geometric_mean(ratios):.2f} min {min(ratios):.2f} of {len(ratios)}")


if __name__ == "__main__":
    main()
